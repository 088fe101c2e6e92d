"""`plan` against what the real engine then does."""

from collections import Counter

import pytest

from quzenixd.core.model.job_state import JobState
from quzenixd.core.plan import planning, rehearsal
from quzenixd.service.plan import Known, plan
from tests.sim.stage import at

WINDOWS = {"windows": {"w": [{"from": "12:40", "to": "13:20"}, {"from": "15:00:30", "to": "15:10"}]}}
JOBS = {
    "dump": {"schedule": "*/30 * * * *", "lock": "disk", "skip_during": "w"},
    "copy": {"after": "dump", "lock": "disk", "skip_during": "w"},
    "prune": {"after": "copy"},
    "scan": {"schedule": "3-59/20 * * * *", "lock": "disk", "overlap": "queue"},
    "slow": {"schedule": "*/5 * * * *"},
    "queued": {"schedule": "*/5 * * * *", "overlap": "queue"},
    "many": {"schedule": "*/5 * * * *", "overlap": "allow"},
    "late": {"schedule": "7 * * * *", "timeout_seconds": 100, "retry_on": "any", "max_retries": 1},
    "tail": {"after": "late"},
}
SECONDS = {
    "dump": 407,
    "copy": 611,
    "prune": 13,
    "scan": 503,
    "slow": 421,
    "queued": 727,
    "many": 727,
    "late": 211,
    "tail": 1,
}
KNOWN = Known({name: JobState(name, durations=str(seconds)) for name, seconds in SECONDS.items()}, [])


def planned(stage, old, new, seconds, known=KNOWN):
    before = old and stage.configure(old, **WINDOWS).config
    return plan(before, stage.configure(new, **WINDOWS).config, known, stage.now, seconds, lambda _: None)


@pytest.mark.usefixtures("seldom_polls")
def test_the_plan_and_the_simulation_agree(stage):
    seconds = 5 * 3600 + 10
    answer = planned(stage, None, JOBS, seconds)
    stage.behaviour = lambda job, attempt: (SECONDS[job], 0)
    stage.start().run(seconds)

    runs = Counter(seen.job for seen in stage.starts if seen.attempt == 1)
    skipped = {name: sum(count for state, count in stage.record(name) if state == "skipped") for name in JOBS}
    assert {job.name: (job.runs, job.skipped) for job in answer.jobs} == {
        name: (runs[name], skipped[name]) for name in JOBS
    }
    assert all(skipped[name] for name in ("dump", "prune", "slow", "queued", "tail"))
    waits = [seen.at - seen.slot for seen in stage.starts if seen.job == "scan"]
    (scan,) = (job for job in answer.jobs if job.name == "scan")
    assert scan.longest_wait_seconds == pytest.approx(max(waits), abs=1) and max(waits) > 300


@pytest.mark.parametrize("start", ["2027-01-04T12:00:07", "2027-03-25T23:59:59"])
def test_days_that_are_not_played_again_come_out_the_same(stage, monkeypatch, start):
    stage.set_clock(start)
    jobs = {name: JOBS[name] | {"timezone": "Europe/Berlin"} for name in JOBS} | {"w": {"schedule": "0 3 * * mon"}}
    quick = planned(stage, None, jobs, 6 * 86400)
    monkeypatch.setattr(rehearsal, "_shape", lambda *_: None)
    assert planned(stage, None, jobs, 6 * 86400) == quick


def test_it_names_what_changes_and_the_gaps_but_no_value(stage):
    old = {"a": {"schedule": "0 * * * *", "env": {"TOKEN": "old-secret"}}, "gone": {"schedule": "@daily"}}
    new = {"a": {"schedule": "0,30 */2 * * *", "env": {"TOKEN": "new-secret"}}, "fresh": {"schedule": "20 12 * * *"}}
    answer = planned(stage, old, new, 86400, Known({"a": JobState("a", durations="600 1200")}, []))
    assert (answer.added, answer.removed, answer.changed) == (["fresh"], ["gone"], ["a"])
    assert "a changes (schedule, env), and gains 12 slots and loses 12." in answer.sentences
    assert [(gap.since[11:19], gap.to[11:19]) for gap in answer.quiet[:2]] == [
        ("12:45:00", "14:00:00"),
        ("14:15:00", "14:30:00"),
    ]
    assert answer.sentences[-1].endswith(": fresh.") and "secret" not in str(answer)


def test_a_large_config_looks_less_far_ahead_and_says_so(stage, monkeypatch):
    monkeypatch.setattr(planning, "MOST_SLOTS", 1000)
    answer = planned(stage, None, {"a": {"schedule": "@every 2s"}}, 7 * 86400)
    assert 900 < answer.jobs[0].runs <= 1000 and "less than 7 d" in answer.sentences[1]
    assert at(answer.until[:19]) - stage.now < 2000


def test_a_short_gap_is_not_offered_for_a_reboot(stage):
    said = " ".join(planned(stage, None, {"a": {"schedule": "@every 3s"}}, 3600).sentences)
    assert "suit a reboot" not in said and "No gap is as long as the 10 min" in said
    assert "suit a reboot" in " ".join(planned(stage, None, {"a": {"schedule": "@hourly"}}, 7200).sentences)


def test_it_says_what_it_assumes_of_a_condition_and_which_slots_move(stage):
    moving = {"schedule": "0 13,14 * * mon", "skip_during": "sundays", "in_window": "after"}
    jobs = {
        "asks": {"schedule": "@daily", "only_if": "x"},
        "stays": moving,
        "moves": moving | {"schedule": "0 6 * * sun"},
    }
    config = stage.configure(jobs, windows={"sundays": {"days": "sun"}}).config
    said = plan(None, config, Known({}, []), stage.now, 7 * 86400, lambda _: None).sentences
    assert "These have a condition, which is assumed to say go: asks." in said
    assert [line for line in said if "window" in line] == [
        "moves has a slot in a window, which moves from Sun 2027-01-10 06:00:00 UTC to Mon 2027-01-11 06:00:00 UTC."
    ]
