"""The page's buttons and its coming day, against what the daemon then really does."""

import re
from typing import get_args, get_type_hints

import pytest

from quzenixd.core.model import reasons
from quzenixd.errors import Error
from quzenixd.service import browsing, coming_day, status
from quzenixd.service.verbs import Service
from quzenixd.web.auth import Access
from quzenixd.web.pages import buttons
from tests.sim.stage import at

CHAIN = {"dump": {"schedule": "@hourly"}, "copy": {"after": "dump", "lock": "disk"}, "prune": {"after": "copy"}}


def shown(stage, job):
    source = stage.source()
    access = Access("ada", "all", Service(stage.source, stage.engine))
    (it,) = stage.wait(status.overview(source, job)).jobs
    live, _ = stage.wait(browsing.under_way(source, job))
    records = [run for run, _ in stage.wait(browsing.page(source, job, 20)).runs]
    return stage.wait(buttons.of_job(access, it, live, records, source.now))


def is_accepted(stage, verb, job, parameters):
    try:
        stage.ask(verb, job, **parameters)
    except Error:
        return False
    return True


@pytest.mark.parametrize("trouble", ["none", "dump fails", "copy is cancelled", "copy is paused", "copy runs"])
def test_a_button_can_do_what_its_verb_can_and_asking_changes_nothing(stage, trouble):
    stage.behaviour = lambda job, _: (100 if job == "copy" else 1, int(job == "dump" and trouble == "dump fails"))
    stage.start(CHAIN).run(200 if trouble == "none" else 10)
    if trouble in ("copy is cancelled", "copy is paused"):
        stage.ask("cancel", "copy")
    if trouble == "copy is paused":
        stage.ask("pause", "copy")
    stage.behaviour = lambda *_: (100, 0)
    stage.run(20)

    before = stage.query("SELECT * FROM jobs"), stage.query("SELECT * FROM runs")
    at_first = {job: shown(stage, job) for job in CHAIN}
    assert (stage.query("SELECT * FROM jobs"), stage.query("SELECT * FROM runs")) == before
    if trouble == "copy is cancelled":
        assert at_first["copy"]["retry"].why_not is None
    if trouble == "dump fails":
        assert {at_first["prune"][verb].warning for verb in ("run", "start", "retry")} == {
            "prune comes after dump, which is failing"
        }
    for job in reversed(CHAIN) if trouble == "dump fails" else ("copy", "prune", "dump"):
        for verb in ("retry", "ack", "run", "cancel", "start"):
            button = shown(stage, job)[verb]
            if button.warning:
                assert not is_accepted(stage, verb, job, {}), (job, verb)
            assert is_accepted(stage, verb, job, button.parameters) == (button.why_not is None), (job, verb)
            stage.run(0.5)


def test_no_refusal_names_a_flag_or_a_command(stage):
    job = stage.configure(CHAIN).config.jobs["copy"]
    refusals = [reasons.AlreadyRerunning("ada"), reasons.LockBusy("disk")]
    for kind, known in ((reasons.Inapplicable, ()), (reasons.EarlierStep, ("dump",)), (reasons.NeedUnmet, ("dump",))):
        refusals += [kind(*known, problem) for problem in get_args(get_type_hints(kind)["problem"])]
    sentences = [buttons.why(refusal, job) for refusal in refusals]
    assert len(sentences) > 20 and [each for each in sentences if re.search("`|--|quzenixd", each)] == []


def test_run_again_takes_the_slots_that_a_pause_skipped_and_their_row_then_says_so(stage):
    stage.start({"a": {"schedule": "@hourly"}}).run(10).ask("pause", "a", **{"for": "150m"})
    stage.run(150 * 60 + 5)
    (row, _), *_ = stage.wait(browsing.page(stage.source(), "a", 20)).runs
    parameters = shown(stage, "a")["rerun", row.id].parameters
    assert len(stage.ask("rerun", "a", **parameters)["slots"]) == row.slots == 2
    assert stage.wait(browsing.page(stage.run(10).source(), "a", 20)).run_again[row.id] == {"succeeded": 2}
    assert stage.ask("rerun", "a", **parameters)["slots"] == []


def test_a_slot_that_was_run_again_is_no_longer_lost(stage):
    stage.start({"a": {"schedule": "@hourly", "catch_up_seconds": "50m"}}).run(10).stop()
    stage.suspend(3 * 3600 + 600)
    stage.start().run(10)
    assert "has lost 2 slots" in stage.why("a")
    stage.ask("rerun", "a", at="2027-01-04 13:00")
    assert "has lost 1 slot " in stage.run(10).why("a")
    stage.ask("rerun", "a", at="2027-01-04 14:00")
    assert "has lost" not in stage.run(10).why("a")


def test_why_names_a_delivered_reminder(stage):
    stage.behaviour = lambda *_: (1, 1)
    stage.start({"a": {"schedule": "0 12 * * *", "remind_after_seconds": "1h"}}).run(3700)
    assert re.search('hook accepted "a failed', stage.why("a")) and re.search(
        'hook accepted "a is still', stage.why("a")
    )


@pytest.mark.parametrize("schedule", ["0 14 * * *", "*/2 * * * *"])
@pytest.mark.parametrize("looked_at", ["12:30", "14:30"])
@pytest.mark.usefixtures("seldom_polls")
def test_the_coming_day_says_when_each_step_really_starts(stage, schedule, looked_at):
    jobs = {
        "dump": {"schedule": schedule},
        "copy": {"after": "dump", "skip_during": "busy"},
        "prune": {"after": "copy"},
        "mail": {"after": "dump"},
        "never": {"after": "dump"},
    }
    stage.behaviour = lambda *_: (1, 0)
    stage.start(jobs, windows={"busy": {"from": "12:10", "to": "15:00"}}).run(20)
    stage.ask("pause", "never", forever="true")
    stage.run(at(f"2027-01-04T{looked_at}:30") - stage.now).ask("pause", "mail", **{"for": "25m"})
    view = stage.wait(status.overview(stage.source()))
    foreseen = {each.name: each.at for each in stage.wait(coming_day.rehearsed(view, coming_day.coming_day(view).jobs))}
    assert foreseen.keys() == {"dump", "copy", "prune", "mail"}

    now = stage.now
    stage.run(max(foreseen.values()) - now + 10)
    sql = "SELECT job, min(attempts.started_at) FROM attempts JOIN runs ON run = seq WHERE attempts.started_at > ? GROUP BY job"
    assert dict(stage.query(sql, now)) == pytest.approx(foreseen, abs=2)
