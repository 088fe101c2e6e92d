"""A commit that took effect, though the database answered with an error, counts once."""

import pytest

HOURLY = {"schedule": "@hourly", "flap_seconds": 0}


@pytest.fixture(params=["took effect", "did not"])
def doubtful(stage, request):
    """doubtful() makes the next commit that writes a job's row end in an error."""

    def arm():
        stage.next_commit_fails = request.param

    yield arm
    assert stage.next_commit_fails is None


def test_a_slot_starts_once_and_is_not_taken_for_interrupted(stage, doubtful):
    stage.start({"a": HOURLY | {"idempotent": False}})
    doubtful()
    assert stage.run(30).record("a") == [("succeeded", 1)] and len(stage.starts) == 1


def test_a_failure_counts_once_and_is_logged_pinged_and_told_once(stage, doubtful):
    stage.behaviour = lambda *_: (5, 1)
    stage.start({"a": HOURLY | {"ping_fail_url": "http://watcher/fail"}}).run(3)
    doubtful()
    assert stage.run(30).state("a")["failures"] == 1 and stage.hook.events() == ["failed"]
    assert len(stage.pings) == [event["event"] for event in stage.log].count("run_finished") == 1


@pytest.mark.parametrize("verb", ["run", "start"])
def test_a_verb_starts_one_run_and_names_it(stage, doubtful, verb):
    stage.start({"a": HOURLY | {"overlap": "allow"}}).run(5)
    doubtful()
    answer = stage.ask(verb, "a")
    assert [seen.run_id for seen in stage.run(30).starts[1:]] == [answer["run_id"]]


def test_a_failure_ping_counts_once(stage, doubtful):
    stage.start({"w": HOURLY | {"ping_key": "k" * 24, "notify_after_failures": 2}}, web={}).run(5)
    doubtful()
    assert stage.ping("w", 1).run(30).record("w") == [("failed", 1)] and not stage.hook.alerts
