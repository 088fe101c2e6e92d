"""What follows an attempt, and what an operator's request does to a run."""

import pytest
from msgspec.structs import replace

from quzenixd.core.model import events, reasons
from quzenixd.core.model.decision import LockQueue, PassLock, Ping, Start, Stop, WaitForPermit
from quzenixd.core.model.records import Attempt, Run
from quzenixd.store import documents
from tests.rules.record import Record

HOURLY = {"schedule": "@every 3600s"}
HTTP = {"url": "http://localhost/", "jitter": 0}
POST = HTTP | {"method": "POST"}
MAYBE_DONE = reasons.MaybeDone(reasons.TimedOut(30))


def started(**keys):
    """Its first attempt began at 3600."""
    return Record(**HOURLY | keys).tick(3600)


@pytest.mark.parametrize(
    ("keys", "result", "state", "reason"),
    [
        ({}, 0, "succeeded", None),
        ({}, 75, "waiting", None),
        ({}, 1, "failed", reasons.NotRetried(1, (75,))),
        ({"retry_on": "any"}, 1, "waiting", None),
        ({"retry_on": "any", "idempotent": False}, 1, "failed", reasons.NotIdempotent()),
        ({"max_retries": 0}, 75, "failed", reasons.AttemptsUsed(1, 1)),
        ({"max_elapsed_seconds": 30}, 75, "failed", reasons.OutOfTime(30)),
        ({"retry_on": "any"}, Attempt("cancelled"), "cancelled", reasons.Cancelled()),
        (HTTP | {"retry_on": "transient"}, Attempt("http_status", status=503), "waiting", None),
        (
            HTTP | {"retry_on": "transient"},
            Attempt("http_status", status=404),
            "failed",
            reasons.NotRetried(404, ("transient",), http=True),
        ),
        (HTTP | {"retry_on": "4xx"}, Attempt("http_status", status=404), "waiting", None),
        (POST, Attempt("timeout", detail=reasons.TimedOut(30)), "waiting", None),
        (POST, Attempt("timeout", detail=MAYBE_DONE), "failed", reasons.NotSentAgain()),
        (POST | {"min_duration_seconds": 20}, Attempt("success", status=200), "failed", reasons.NotSentAgain()),
        (HTTP | {"min_duration_seconds": 20}, Attempt("success", status=200), "waiting", None),
        (POST | {"retry_on": "timeout"}, Attempt("timeout", detail=MAYBE_DONE), "failed", reasons.NotSentAgain()),
        (POST | {"idempotent": True}, Attempt("timeout", detail=MAYBE_DONE), "waiting", None),
        (POST | {"idempotent": False}, Attempt("timeout", detail=MAYBE_DONE), "failed", reasons.NotIdempotent()),
    ],
)
def test_what_follows_the_first_attempt(keys, result, state, reason):
    (run,) = started(**keys).finish(3610, result).runs
    assert (run.state, run.reason, run.open, run.owner) == (state, reason, state == "waiting", None)


@pytest.mark.parametrize(
    ("keys", "starts"),
    [
        ({"backoff": "fixed"}, [0, 70, 140, 210]),
        ({"backoff": "linear"}, [0, 70, 200, 390]),
        ({"backoff": "exponential"}, [0, 70, 200, 450]),
        ({"backoff": "exponential", "max_retry_delay_seconds": 100}, [0, 70, 180, 290]),
        ({"backoff": "fixed", "retry_delay_from": "start"}, [0, 60, 120, 180]),
        ({"backoff": "fixed", "max_elapsed_seconds": 150}, [0, 70, 140]),
    ],
)
def test_when_attempts_start_if_each_fails_after_ten_seconds(keys, starts):
    record = started(**{"retry_delay_seconds": 60, "retry_delay_from": "end", "jitter": 0} | keys)
    while (run := record.runs[0]).live:
        record.finish(run.started_at + 10, 75)
        record.follow_until(record.runs[0].due_at or 0)
    assert [effect.run.started_at - 3600 for effect in record.effects if isinstance(effect, Start)] == starts
    assert record.state.failures == 1


def test_a_result_from_a_former_owner_changes_nothing():
    record = started(retry_on="any", retry_delay_seconds=0)
    former = record.runs[0].token
    record.send(3610, events.OwnerGone, former)
    before = repr((record.state, record.runs))
    record.send(3611, events.AttemptEnded, former, Attempt("success"), record.job)
    assert repr((record.state, record.runs)) == before and record.runs[0].attempt == 2


@pytest.mark.parametrize(
    ("keys", "state"), [({"retry_on": "interrupted"}, "waiting"), ({}, "failed"), ({"idempotent": False}, "failed")]
)
def test_an_attempt_whose_owner_is_gone(keys, state):
    record = started(**keys)
    record.send(3610, events.OwnerGone, record.runs[0].token)
    assert record.runs[0].state == state
    assert record.happened[0].attempt.cause == reasons.Interrupted("death")


@pytest.mark.parametrize(
    ("queue", "free_permits", "effect", "ticket"),
    [
        pytest.param(LockQueue(), 1, Start, 1, id="free"),
        pytest.param(LockQueue(), 0, WaitForPermit, 1, id="no place"),
        pytest.param(LockQueue(first=4, last=6), 1, None, 7, id="others are ahead"),
        pytest.param(LockQueue(taken=True), 1, None, 1, id="taken since before a reload"),
    ],
)
def test_a_start_at_a_shared_lock(queue, free_permits, effect, ticket):
    record = Record(lock="disk")
    record.lock_queue, record.free_permits = queue, free_permits
    record.tick(100)
    assert {type(each) for each in record.effects} == {effect} - {None}
    assert record.runs[0].ticket == ticket


def test_a_run_keeps_its_lock_between_attempts_and_passes_it_at_its_end():
    record = started(lock="disk", max_retries=1)
    record.lock_queue = LockQueue(first=1, last=1)
    assert PassLock("disk") not in record.finish(3610, 75).effects
    assert record.follow_until(3700).finish(3710, 75).effects[-1] == PassLock("disk")
    assert (record.runs[0].lock, record.runs[0].ticket) == (None, None)


@pytest.mark.parametrize(("results", "pinged"), [([0], "start ok"), ([75, 0], "start ok"), ([75, 1], "start fail")])
def test_a_run_pings_once_at_its_start_and_once_at_its_end(results, pinged):
    urls = {"ping_start_url": "http://w/start", "ping_url": "http://w/ok", "ping_fail_url": "http://w/fail"}
    record = started(retry_delay_seconds=0, **urls)
    for result in results:
        record.finish(3610, result)
    assert [effect.url[9:] for effect in record.effects if isinstance(effect, Ping)] == pinged.split()


def idle():
    return Record(**HOURLY).tick(3500)


def failed():
    return started().finish(3610, 1)


def retrying():
    return started().finish(3610, 75)


def paused():
    record = idle()
    record.send(3500, events.PauseRequested, "ada", None)
    return record


@pytest.mark.parametrize(
    ("make", "event", "refusal", "runs"),
    [
        (idle, events.RunRequested, None, "manual running 1"),
        (started, events.RunRequested, reasons.JobBusy, "schedule running 1"),
        (retrying, events.RunRequested, reasons.JobBusy, "schedule waiting 1"),
        (paused, events.RunRequested, None, "manual running 1"),
        (idle, events.StartRequested, None, "start running 1"),
        (started, events.StartRequested, reasons.JobBusy, "schedule running 1"),
        (paused, events.StartRequested, reasons.Inapplicable, ""),
        (idle, events.RetryRequested, reasons.Inapplicable, ""),
        (failed, events.RetryRequested, None, "schedule failed 1, retry running 1"),
        (started, events.RetryRequested, reasons.JobBusy, "schedule running 1"),
        (retrying, events.RetryRequested, None, "schedule running 2"),
        (paused, events.RetryRequested, reasons.Inapplicable, ""),
        (idle, events.CancelRequested, reasons.Inapplicable, ""),
        (retrying, events.CancelRequested, None, "schedule cancelled 1"),
        (idle, events.AckRequested, reasons.Inapplicable, ""),
    ],
)
def test_an_operators_request(make, event, refusal, runs):
    record = make()
    now = max([3500, *(run.started_at + 11 for run in record.runs)])
    refused = record.send(now, event, "ada")
    assert (refused and type(refused)) == refusal
    assert ", ".join(f"{run.trigger} {run.state} {run.attempt}" for run in record.runs) == runs


def test_a_running_attempt_is_cancelled_only_once_it_has_ended_and_however_it_fails():
    record = started()
    record.send(3605, events.CancelRequested, "ada")
    assert record.runs[0].state == "running" and isinstance(record.effects[-1], Stop)
    assert record.finish(3606, 75).runs[0].reason == reasons.Cancelled("ada") and not record.state.failures


def test_the_time_in_a_pause_does_not_count_against_max_elapsed():
    record = started(max_elapsed_seconds=100).finish(3610, 75)
    record.send(3620, events.PauseRequested, "ada", 1000)
    assert record.follow_until(4619).runs[0].attempt == 1
    assert record.follow_until(4620).runs[0].attempt == 2


def test_an_adopted_attempt_is_the_same_attempt_under_a_new_owner():
    record = started()
    former = record.runs[0].token
    record.process = replace(record.process, owner="successor")
    record.send(3610, events.Adopted, former)
    record.send(3611, events.OwnerGone, former)
    assert record.runs[0].token == replace(former, owner="successor") and record.runs[0].started_at == 3600
    assert record.finish(3620).slots() == [(3600, 1, "succeeded")]


def test_a_forced_cancel_gives_the_lock_up_at_once():
    record = started(lock="disk")
    record.send(3605, events.CancelRequested, "ada", None, True)
    assert record.runs[0].state == "cancelled" and not record.state.failures
    assert record.effects[1:] == [PassLock("disk"), Stop(record.runs[0], at_once=True)]


def test_runs_that_have_piled_up_start_at_most_ten_side_by_side():
    record = Record(overlap="allow")
    record.runs = [Run(f"run-{slot}", "a", "after", slot, slot, 0, behind_rerun=1, seq=slot) for slot in range(1, 13)]
    assert [run.state for run in record.tick(20).runs] == ["running"] * 10 + ["waiting"] * 2
    assert [run.state for run in record.finish(21).runs] == ["succeeded"] + ["running"] * 10 + ["waiting"]


@pytest.mark.parametrize(
    ("keys", "cause", "is_sent_again"),
    [
        (POST, reasons.HttpStatus(504), False),
        (POST, reasons.TimedOut(30), False),
        (POST, reasons.Interrupted("stop"), False),
        (POST, reasons.NetworkError("closed"), False),
        (POST, reasons.NetworkError("system", "connection reset by peer"), False),
        (POST, reasons.BadRedirect(302, "drops_body"), False),
        (POST, reasons.NetworkError("system", "connection refused"), True),
        (POST, reasons.NetworkError("dns"), True),
        (POST, reasons.HttpStatus(503), True),
        (POST | {"idempotent": True}, reasons.HttpStatus(504), True),
        (HTTP, reasons.HttpStatus(504), True),
    ],
)
def test_a_retry_that_2_0_0_left_waiting_is_judged_by_its_cause(keys, cause, is_sent_again):
    record = started(**keys).finish(3610, Attempt("http_status", status=500))
    stored = {"at": 3610, "cause": cause, "attempts": [], "output": ""}
    record.runs[0].failure = documents.failure(documents.write(stored))
    (run,) = record.tick(3660).runs
    assert (run.attempt, run.reason) == ((2, None) if is_sent_again else (1, reasons.NotSentAgain()))


def test_a_post_that_timed_out_before_it_was_sent_is_sent_when_its_turn_comes():
    record = started(**POST).finish(3610, Attempt("timeout", detail=reasons.TimedOut(30)))
    record.runs[0].failure = documents.failure(documents.write(record.runs[0].failure))
    assert record.tick(3660).runs[0].attempt == 2
