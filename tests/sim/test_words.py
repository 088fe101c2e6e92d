"""What a person reads in `why`."""

import pytest

from quzenixd.core.model.runs import Attempt

MINUTELY = {"schedule": "* * * * *", "catch_up_seconds": 0}


def test_why_shows_the_end_of_the_output_the_command_and_the_runbook(stage):
    stage.behaviour = lambda *_: (0, 1)
    job = MINUTELY | {"command": "cd /srv\ntar cf new.tar data", "runbook": "https://wiki.example.org/backup"}
    story = stage.start({"a": job}).run(5).why("a")
    assert f"The end of its output:\n  | {stage.runs('a')[0]['id']}/1\n" in story
    assert story.endswith("  | cd /srv\n  | tar cf new.tar data\nRunbook: https://wiki.example.org/backup")


def test_why_shows_the_condition_and_the_clean_up_with_no_secret(stage):
    job = MINUTELY | {"only_if": "ask --password hunter22", "command": "work", "finally": "tidy"}
    story = stage.start({"a": job}).run(5).why("a")
    assert story.endswith("Only if:\n  | ask --password ***\nWhat it does:\n  | work\nFinally:\n  | tidy")


@pytest.mark.parametrize(("status", "lead"), [(502, "If the work was not done"), (500, "After a fix")])
def test_an_alert_advises_a_look_before_a_post_of_unknown_fate_is_sent_again(stage, status, lead):
    stage.behaviour = lambda *_: (0, Attempt("http_status", status=status))
    stage.start({"a": MINUTELY | {"url": "http://localhost/", "method": "POST", "max_retries": 0}}).run(5)
    assert f"\n{lead}: quzenixd retry a" in stage.hook.alerts[0].text


def test_a_run_that_retry_started_is_told_of_in_a_whole_sentence(stage):
    stage.behaviour = lambda *_: (0, Attempt("success") if stage.starts else 1)
    stage.start({"a": MINUTELY}).run(5).ask("retry", "a")
    assert "12:00:00 UTC (10 s ago), started with `retry` (ada), succeeded" in stage.run(5).why("a")


def lose_the_database(stage):
    stage.disk_full = True
    stage.run(200).disk_full = False


def set_the_clock_forward(stage):
    stage.offset += 200


@pytest.mark.parametrize(
    ("upset", "reason"),
    [
        (lambda stage: stage.stop().run(200).start(), "the daemon was stopped"),
        (lambda stage: stage.crash().run(200).start(), "the daemon had died, or its machine was down"),
        (lambda stage: stage.suspend(200), "the machine was asleep, or the daemon was frozen"),
        (lose_the_database, "the database was not available"),
        (set_the_clock_forward, "the clock jumped forward"),
    ],
)
def test_a_missed_slot_names_its_cause(stage, upset, reason):
    upset(stage.start({"a": MINUTELY}).run(15))
    assert {run["reason"] for run in stage.run(15).runs("a") if run["state"] == "missed"} == {reason}
