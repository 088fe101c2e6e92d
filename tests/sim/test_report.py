"""The review of a period."""

import pytest

from quzenixd.scheduler import past_days
from quzenixd.store import period_totals

DAILY = {"schedule": "0 13 * * *", "grace_seconds": "1d"}


def days(stage, count):
    """From noon to noon, with the daemon asleep outside the job's hour."""
    for _ in range(count):
        stage.suspend(3590)
        stage.run(400).suspend(86400 - 3990)
    return stage.run(5)


def taking(stage, *seconds):
    stage.behaviour = lambda *_: (seconds[min(len(stage.starts), len(seconds) - 1)], 0)
    return stage


def kinds(stage, **given):
    return [finding["kind"] for finding in stage.ask("report", **given)["findings"]]


def test_a_healthy_fleet_gives_no_findings(stage):
    jobs = {"a": DAILY, "b": {"after": "a"}, "m": {"schedule": "@manual"}, "soon": {"schedule": "@at 2030-01-01 00:00"}}
    jobs |= {"off": DAILY | {"enabled": False}, "w": DAILY | {"skip_during": "weekend"}}
    taking(stage, 10).start(jobs, windows={"weekend": {"days": "sat-sun"}})
    assert kinds(stage) == [] and kinds(days(stage, 9)) == []


@pytest.mark.parametrize(
    ("keys", "durations", "found"),
    [
        ({}, [10, 10, 10, 10, 20], ["slower"]),
        ({}, [10, 10, 10, 10, 14], []),
        ({"timeout_seconds": 100}, [80], ["near_timeout"]),
        ({"timeout_seconds": 100}, [79], []),
        ({"timeout_seconds": 100}, [10, 10, 101, 10], ["failing"]),
        ({"schedule": "0,1 13 * * *"}, [50], ["near_next_slot"]),
        ({"schedule": "0,1 13 * * *"}, [70], ["losing_slots", "near_next_slot"]),
        ({"schedule": "0 0 1 6 *"}, [1], ["never_ran"]),
    ],
)
def test_what_makes_a_finding(stage, keys, durations, found):
    assert kinds(days(taking(stage, *durations).start({"a": DAILY | keys}), 8)) == found


def test_retries_and_a_long_pause_are_findings(stage):
    stage.behaviour = lambda job, attempt: (1, 75 if attempt == 1 else 0)
    days(stage.start({"a": DAILY, "b": DAILY}), 1).ask("pause", "b", forever="true")
    assert [finding["text"] for finding in days(stage, 8).ask("report")["findings"]] == [
        "a passed only on a retry in 7 of 7 successful runs.",
        "b has been paused for 8 d.",
    ]


@pytest.fixture
def stored(monkeypatch):
    """Returns a check that stored sums give each usual period's report, and that they are what adding up gives."""
    monkeypatch.setattr(past_days, "_ROWS_WORTH_STORING", 400)
    monkeypatch.setattr(past_days, "_JOBS_AT_ONCE", 7)
    added, add_up = [], period_totals.add_up
    monkeypatch.setattr(period_totals, "add_up", lambda *given: added.extend(given[2]) or add_up(*given))

    async def nothing(*_):
        return ()

    def check(stage, but=()):
        for days in past_days.USUAL_PERIODS:
            added.clear()
            report = stage.ask("report", since=f"{days}d")
            assert added == list(but)
            with monkeypatch.context() as patched:
                patched.setattr(period_totals, "stored", nothing)
                assert stage.ask("report", since=f"{days}d") == report and added
        return {job["name"]: job["runs"] for job in report["jobs"]}

    return check


FLEET = {"a": DAILY, "b": DAILY, "rare": DAILY | {"schedule": "0 13 * * tue"}}
FLEET |= {f"idle-{number}": {"schedule": "@manual"} for number in range(20)}


def with_a_past(stage, jobs=FLEET):
    days(taking(stage, 10, 20, 40).start(jobs), 2).stop().suspend(40 * 86400)
    return days(stage.start(), 3).reload(jobs).run(20)


def test_stored_sums_serve_today_and_tomorrow_and_then_go(stage, stored):
    runs = stored(with_a_past(stage))
    stage.suspend(3550)
    assert stored(stage.run(400))["a"] == runs["a"] + 1  # yesterday has left the jobs' rows
    stage.suspend(40000)
    assert stored(stage.run(1))["a"] == runs["a"] + 1  # midnight has passed
    stage.run(3700)
    assert len(stage.query("SELECT DISTINCT first, today FROM period_totals")) == 2 * len(past_days.USUAL_PERIODS)


def test_stored_sums_follow_a_rename_a_forget_and_a_new_job(stage, stored):
    runs = stored(with_a_past(stage))
    jobs = {name: job for name, job in FLEET.items() if name not in ("a", "b")}
    stage.reload(jobs | {"b": DAILY, "c": {"schedule": "@manual"}}).run(20).ask("forget", "a")
    stage.reload(jobs | {"a": DAILY, "c": DAILY | {"renamed_from": "b"}}).run(2)
    after = stored(stage, but=["a"])
    assert (after["a"], after["c"], "b" in after) == (0, runs["b"], False)
    assert stored(stage.run(20)) == after


def test_stored_sums_do_not_outlast_a_correction_of_the_clock(stage, stored):
    runs = stored(with_a_past(stage))
    stage.offset -= 3 * 86400
    stage.run(5)
    stage.offset += 3 * 86400
    assert stored(stage.run(5), but=sorted(FLEET)) == runs


def test_a_small_history_stores_no_sums(stage):
    assert not with_a_past(stage).query("SELECT 1 FROM period_totals")


def test_the_figures_hold_for_400_days_whatever_is_pruned(stage):
    days(stage.start({"a": DAILY | {"keep_runs": 1}}), 3).stop().suspend(380 * 86400)
    days(stage.start(), 2)
    assert len(stage.runs("a")) <= 2
    for since, runs, missed in (("400d", 5, 380), ("30d", 2, 380), ("1d", 1, 0)):
        (figures,) = stage.ask("report", since=since)["jobs"]
        assert (figures["runs"], figures["missed"]) == (runs, missed)


@pytest.mark.usefixtures("seldom_polls")
def test_one_of_several_nodes_sends_the_report_once_also_after_downtime(stage):
    stage.shared, top = True, {"report": {"schedule": "*/10 * * * *", "notify": "hook"}}
    stage.behaviour = lambda *_: (1, 1)
    first = stage.run(10).start({"a": {"schedule": "* * * * *", "notify": []}}, node="a", **top).process
    stage.start({"a": {"schedule": "* * * * *", "notify": []}}, node="b", **top).run(700)
    assert stage.hook.events() == ["report"] and not stage.mail.messages
    assert stage.hook.alerts[0].text.startswith("a has an open incident: exit code 1.")
    assert stage.stop().stop(process=first).run(3000).start().run(5).hook.events() == ["report"] * 2


def test_status_names_slots_that_were_lost_lately(stage):
    stage.start({"a": DAILY | {"catch_up_seconds": 0}}).stop().run(7200).start()
    assert stage.status("a")["notes"] == ["it has lost the slot of 2027-01-04 13:00:00 UTC, and has not run since"]
    stage.ask("start", "a")
    assert stage.status("a")["notes"] == ["it has lost 1 slot lately, the last now"]
    stage.ask("pause", "a", forever="true")
    stage.suspend(86400)
    assert stage.run(5).status("a")["notes"] == []
