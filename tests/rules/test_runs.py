"""What follows an attempt, and what an operator's request does to a run."""

import pytest
from msgspec.structs import replace

from quzenixd.core.model import events, reasons
from quzenixd.core.model.decision import LockQueue, PassLock, Ping, Start, Stop, WaitForPermit
from quzenixd.core.model.domain_events import AttemptFinished, LateResult, RunFinished
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.store import documents
from tests.rules.record import COMMAND, Record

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
    for _ in starts:
        record.finish(record.runs[0].started_at + 10, 75)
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
    assert record.effects[1:] == [Stop(replace(record.effects[0].run, cancelled_by="ada"), True), PassLock("disk")]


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
    assert is_sent_again or record.state.incident.trouble.cause == reasons.MaybeDone(cause)


def test_a_post_that_timed_out_before_it_was_sent_is_sent_when_its_turn_comes():
    record = started(**POST).finish(3610, Attempt("timeout", detail=reasons.TimedOut(30)))
    record.runs[0].failure = documents.failure(documents.write(record.runs[0].failure))
    assert record.tick(3660).runs[0].attempt == 2


def test_each_attempt_and_the_end_of_the_run_are_reported():
    record = Record(**HOURLY).tick(3605).finish(3610, 75).tick(3670).finish(3680)
    (run,) = record.runs
    told = [(e.run_id, e.attempt.number, e.attempt.node, e.retry_in, e.late) for e in record.said(AttemptFinished)]
    assert told == [(run.id, 1, "here", 60, 5), (run.id, 2, "here", None, None)]
    assert record.said(RunFinished) == [RunFinished(run.id, "succeeded", 2, None)]
    assert (run.finished_at, run.due_at, record.state.records) == (3680, None, 1)


def test_a_run_that_gives_up_is_reported_with_its_reason():
    record = started(max_retries=0).finish(3610, 75)
    assert record.said(RunFinished) == [RunFinished(record.runs[0].id, "failed", 1, reasons.AttemptsUsed(1, 1))]


def test_only_a_scheduled_slot_can_be_late():
    record = idle().on(3500, events.StartRequested, "ada").finish(3510)
    assert record.said(AttemptFinished)[0].late is None


def test_a_retry_that_is_due_at_once_says_so():
    assert started(retry_delay_seconds=0).finish(3610, 75).said(AttemptFinished)[0].retry_in == 0


def test_a_result_that_is_written_late_keeps_its_own_time():
    record = started()
    attempt = Attempt("success", started_at=3600, finished_at=3610, duration=10)
    state = record.on(3900, events.AttemptEnded, record.runs[0].token, attempt, record.job).state
    assert record.runs[0].finished_at == state.last_run_at == state.last_success_at == 3610
    assert (state.last_duration, state.last_success_digest) == (10, record.job.digest)


def test_a_result_that_comes_too_late_is_reported():
    record = started()
    token = record.runs[0].token
    record.finish(3610).on(3620, events.AttemptEnded, token, Attempt("timeout"), record.job)
    assert record.said(LateResult) == [LateResult(token.run_id, 1, "timeout")]


@pytest.mark.parametrize(("results", "letter"), [([0], "s"), ([75, 0], "r"), ([75, 1], "f")])
def test_the_last_twenty_results_are_kept(results, letter):
    record = started(retry_delay_seconds=0).stored(recent="x" + "y" * 19)
    for result in results:
        record.finish(3610, result)
    assert record.state.recent == "y" * 19 + letter
    assert record.state.last_success_at == (None if letter == "f" else 3610)


def test_an_attempts_process_is_known_until_the_next_attempt():
    record = started()
    assert record.on(3601, events.ProcessStarted, record.runs[0].token, "pid 7").runs[0].process == "pid 7"
    (run,) = record.finish(3610, 75).tick(3670).runs
    assert (run.process, run.due_at, run.owner) == (None, None, "daemon")


@pytest.mark.parametrize(
    ("seconds", "outcome", "detail"), [(19, "too_fast", reasons.TooFast(20)), (20, "success", None)]
)
def test_a_success_that_comes_too_soon_is_a_failure(seconds, outcome, detail):
    (finished,) = started(min_duration_seconds=20).finish(3600 + seconds).said(AttemptFinished)
    assert (finished.attempt.outcome, finished.attempt.detail) == (outcome, detail)


def test_a_quick_failure_keeps_its_own_outcome():
    assert started(min_duration_seconds=20).finish(3601, 1).said(AttemptFinished)[0].attempt.outcome == "exit_code"


@pytest.mark.parametrize(("now", "reason"), [(3701, None), (3702, reasons.OutOfTime(100))])
def test_a_retry_that_starts_late_has_one_second_beyond_its_budget(now, reason):
    assert started(max_elapsed_seconds=100).finish(3610, 75).tick(now).runs[0].reason == reason


def test_a_reload_ends_a_retry_only_when_its_turn_comes():
    record = retrying().reload(3620, max_retries=0)
    assert record.states() == ["waiting"]
    assert (record.tick(3670).states(), record.runs[0].reason) == (["failed"], reasons.AttemptsUsed(1, 1))


def test_jitter_spreads_the_waits_over_its_whole_range():
    waits = [started(jitter=0.5).finish(3610, 75).runs[0].due_at - 3610 for _ in range(40)]
    assert 30 <= min(waits) < 50 and 70 < max(waits) <= 90


def test_a_failure_keeps_the_end_of_its_output_and_its_last_attempts():
    record = started(max_retries=30, retry_delay_seconds=0)
    for _ in range(26):
        record.finish(3610, Attempt("exit_code", 75, output=b"a" + b"b" * 4000))
    failure = record.runs[0].failure
    assert [each.number for each in failure.attempts] == list(range(2, 27))
    assert (failure.output, failure.output_bytes) == ("b" * 4000, 0)


def test_a_run_by_hand_has_one_attempt():
    (run,) = idle().on(3500, events.RunRequested, "ada").finish(3510, 75).runs
    assert (run.state, run.reason) == ("failed", reasons.SingleAttempt(reasons.ExitCode(75)))


def wrapped():
    return Record(COMMAND, retry_on="any").on(3600, events.WrapCalled)


def retried_by_a_command():
    return failed().given(process=COMMAND, free_permits=0).on(3615, events.RetryRequested, "ada")


@pytest.mark.parametrize(
    ("make", "state", "reason"),
    [
        (wrapped, "failed", reasons.ProcessGone()),
        (lambda: wrapped().finish(3610, 1), "failed", reasons.ProcessGone()),
        (lambda: Record(COMMAND).given(free_permits=0).on(3600, events.WrapCalled), "cancelled", reasons.ProcessGone()),
        (retried_by_a_command, "waiting", None),
        (lambda: started(**POST), "failed", reasons.NotSentAgain()),
    ],
)
def test_what_becomes_of_a_run_whose_process_is_gone(make, state, reason):
    record = make()
    run = record.on(3620, events.OwnerGone, record.runs[-1].token).runs[-1]
    assert (run.state, run.reason, run.owner) == (state, reason, None)


@pytest.mark.parametrize(("keys", "state"), [({"method": "PUT"}, "failed"), ({"idempotent": True}, "waiting")])
def test_another_method_does_not_allow_a_post_of_unknown_fate_to_be_repeated(keys, state):
    record = started(**POST).reload(3605, **keys).finish(3610, Attempt("timeout", detail=MAYBE_DONE))
    assert record.states() == [state]


def test_a_wrapped_command_keeps_its_run_between_attempts():
    (run,) = wrapped().finish(3610, 1).runs
    assert (run.state, run.owner) == ("waiting", "command")


@pytest.mark.parametrize(("now", "times"), [(3610, (3600, 3610, 10)), (3590, (3590, 3590, 0))])
def test_what_is_left_of_an_attempt_is_recorded_with_the_times_of_its_run(now, times):
    record = started()
    record.on(now, events.OwnerGone, record.runs[0].token, Attempt("interrupted", output=b"so far"))
    (attempt,) = [each.attempt for each in record.said(AttemptFinished)]
    assert (attempt.started_at, attempt.finished_at, attempt.duration) == times and attempt.output == b"so far"


def test_status_shows_how_long_a_failed_attempt_took():
    assert failed().state.last_duration == 10


def test_a_success_after_the_jobs_removal_fetches_no_ping_url():
    assert not started(ping_url="http://w/ok").remove(3605).finish(3610).said(Ping)
