"""What an operator can ask of a job, and each reason to refuse. Slots are at 1000, 2000 and so on."""

import pytest
from msgspec.structs import replace

from quzenixd.core.model import events
from quzenixd.core.model.decision import Earlier, LockQueue, Ping, Stop
from quzenixd.core.model.domain_events import (
    AlreadyMended,
    AttemptFinished,
    IncidentAcknowledged,
    RunAccepted,
    RunsCancelled,
    StartRepeated,
)
from quzenixd.core.model.events import AckRequested, CancelRequested, RetryRequested, RunRequested, StartRequested
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import Cancelled, EarlierStep, Inapplicable, InWindow, JobBusy, LockBusy, Paused
from quzenixd.core.model.runs import Run
from tests.rules.record import COMMAND, DAEMON, NODE, WATCHED, Record, job_with, parent_tried

WEEK = 7 * 86400


def idle(**keys):
    return Record(**{"schedule": "@every 1000s"} | keys)


def failed(**keys):
    return idle(**keys).tick(1000).finish(1010, 1)


def retrying(**keys):
    return idle(**keys).tick(1000).finish(1010, 75)


@pytest.mark.parametrize("event", [RunRequested, StartRequested, RetryRequested, events.RerunRequested])
@pytest.mark.parametrize(
    ("facts", "problem"),
    [({"listed": False}, "unlisted"), ({"job": job_with(**WATCHED)}, "watched"), ({"stopping": True}, "stopping")],
)
def test_a_process_that_cannot_run_the_job_refuses(event, facts, problem):
    assert idle().given(**facts).send(50, event, "ada") == Inapplicable(problem)


@pytest.mark.parametrize("event", [StartRequested, RetryRequested, events.RerunRequested])
def test_what_counts_as_scheduled_is_refused_for_a_disabled_job(event):
    assert idle(enabled=False).send(50, event, "ada") == Inapplicable("not_scheduled")


def test_start_needs_no_daemon_to_have_seen_the_job():
    assert Record(COMMAND).on(50, StartRequested, "ada").states() == ["running"]


@pytest.mark.parametrize("event", [StartRequested, RetryRequested])
def test_a_pause_refuses_start_and_retry(event):
    assert idle().on(40, events.PauseRequested, "bob", None).send(50, event, "ada") == Inapplicable("paused")


@pytest.mark.parametrize(
    ("make", "event", "asked_as", "attempt"),
    [
        (failed, RunRequested, "manual", 1),
        (failed, StartRequested, "start", 1),
        (failed, RetryRequested, "retry", 1),
        (retrying, RetryRequested, "retry", 2),
    ],
)
@pytest.mark.parametrize(("process", "owner"), [(DAEMON, None), (COMMAND, "command")])
def test_a_request_is_accepted_also_in_a_window_and_a_command_keeps_its_run(
    make, event, asked_as, attempt, process, owner
):
    record = make(window=(1015, 2500)).given(process=process, free_permits=0).on(1020, event, "ada")
    run = record.runs[-1]
    assert record.said(RunAccepted) == [RunAccepted(run.id, attempt, asked_as, "ada")] and run.owner == owner
    assert (run.ignores_windows, run.forced) == (1, 0)
    assert record.given(free_permits=1).tick(1020).runs[-1].state == "running"


@pytest.mark.parametrize(
    ("lock", "queue", "refusal"),
    [
        ({"lock": "disk"}, LockQueue(), None),
        ({"lock": "disk"}, LockQueue(1, 1), LockBusy("disk")),
        ({"lock": "disk"}, LockQueue(taken=True), LockBusy("disk")),
        ({}, LockQueue(1, 1), None),
    ],
)
def test_run_does_not_wait_for_a_shared_lock(lock, queue, refusal):
    assert idle(**lock).given(lock_queue=queue).send(50, RunRequested, "ada") == refusal


def test_a_busy_job_names_its_oldest_run():
    record = idle(overlap="queue").tick(1000, 2000)
    assert record.send(2010, StartRequested, "ada") == JobBusy(record.runs[0].id, 1000, "running")


def test_a_key_that_has_started_a_run_names_it_also_after_its_end():
    record = idle().on(50, StartRequested, "ada", request_key="deploy").finish(60)
    record.on(70, StartRequested, "ada", request_key="deploy")
    assert record.said(StartRepeated) == [StartRepeated(record.runs[0].id)] and len(record.runs) == 1


@pytest.mark.parametrize(
    ("event", "is_failing", "refusal"),
    [
        (StartRequested, False, Inapplicable("follows")),
        (RunRequested, False, None),
        (RunRequested, True, EarlierStep("parent", "failing")),
    ],
)
def test_a_child_is_started_out_of_turn_only_by_force(event, is_failing, refusal):
    earlier = parent_tried(None, is_failing=is_failing)
    assert Record(after="parent").given(earlier=earlier).send(50, event, "ada") == refusal
    (run,) = Record(after="parent").given(earlier=earlier).on(50, event, "ada", force=True).runs
    assert (run.state, run.forced) == ("running", 1)


@pytest.mark.parametrize(
    ("process", "parents_node", "keys", "is_refused"),
    [
        (NODE, "there", {}, True),
        (NODE, "here", {}, False),
        (NODE, "there", {"nodes": ["here"]}, False),
        (NODE, "there", {"url": "http://127.0.0.1:1/"}, False),
        (DAEMON, "there", {}, False),
    ],
)
def test_a_trial_of_a_command_is_refused_away_from_its_parents_files(process, parents_node, keys, is_refused):
    tried = parent_tried("succeeded", node=parents_node)
    earlier = Earlier(tried.slots, [replace(tried.jobs[0], done_slot=100)])
    refusal = Record(process, after="parent", **keys).given(earlier=earlier).send(150, RunRequested, "ada")
    assert refusal == (EarlierStep("parent", "elsewhere") if is_refused else None)
    forced = Record(process, after="parent", **keys).given(earlier=earlier).on(150, RunRequested, "ada", force=True)
    assert forced.states() == ["running"]


def test_a_trial_is_refused_behind_a_job_whose_need_was_not_met():
    tried = parent_tried(None)
    earlier = Earlier(tried.slots, [replace(tried.jobs[0], lacks_a_need=True)])
    record = Record(after="parent").given(earlier=earlier)
    assert record.send(150, RunRequested, "ada") == EarlierStep("parent", "lacks_a_need")
    assert record.on(150, RunRequested, "ada", force=True).states() == ["running"]


def test_retry_of_a_step_behind_a_forced_one_keeps_what_was_waived():
    waiting = Run("id", "a", "after", 100, 100, 0, attempt=1, due_at=900, forced=2)
    assert Record(after="parent").given(runs=[waiting]).on(500, RetryRequested, "ada").runs[0].forced == 2


def test_retry_runs_the_failed_slot_again_with_its_key_and_on_its_node():
    record = failed().stored(failed_pinned_to="there").on(1020, RetryRequested, "ada")
    first, again = record.runs
    assert (again.scheduled_at, again.key, again.pinned_to) == (1000, first.id, "there")
    assert record.finish(1030, 1).on(1040, RetryRequested, "ada").runs[2].key == first.id


def test_retry_starts_a_slot_that_a_window_holds_but_not_one_that_waits_for_its_turn():
    record = idle(window=(1005, 1500)).given(free_permits=0).tick(1000)
    assert record.send(1002, RetryRequested, "ada") == JobBusy(record.runs[0].id, 1000, "waiting")
    assert record.on(1010, RetryRequested, "ada").runs[0].due_at is None
    assert record.given(free_permits=1).tick(1010).states() == ["running"]


def test_two_people_can_type_retry_also_if_runs_may_overlap():
    record = failed(overlap="allow").on(1020, RetryRequested, "ada")
    assert record.send(1021, RetryRequested, "bob") == JobBusy(record.runs[1].id, 1000, "running")


@pytest.mark.parametrize(("trigger", "slot"), [("manual", 1000), ("start", 1015)])
def test_retry_may_overlap_with_what_is_not_its_slot(trigger, slot):
    record = failed(overlap="allow")
    record.runs.append(Run("other", "a", trigger, slot, slot, 0, "running", attempt=1))
    assert record.on(1020, RetryRequested, "ada").runs[-1].trigger == "retry"


@pytest.mark.parametrize(
    ("make", "about", "is_open"),
    [
        (failed, lambda record: record.runs[0].id, True),
        (failed, lambda record: record.state.incident.id, True),
        (retrying, lambda record: record.runs[0].id, True),
        (failed, lambda record: "an older one", False),
        (lambda: idle().tick(1000), lambda record: record.runs[0].id, False),
    ],
)
def test_retry_can_be_bound_to_one_failure(make, about, is_open):
    record = make()
    refusal = record.send(1020, RetryRequested, "ada", about=about(record))
    assert refusal == (None if is_open else Inapplicable("other_failure"))


def mended(**keys):
    record = failed(**keys)
    record.runs.append(Run("again", "a", "rerun", 1000, 1000, 0, rerun=1))
    return record.tick(1020).finish(1030)


def test_after_a_successful_rerun_retry_only_closes_the_incident():
    record = mended(ping_url="http://w/ok").stored(recent="csf").on(1040, RetryRequested, "ada")
    assert record.said(AlreadyMended) == [AlreadyMended(1000)] and len(record.runs) == 2
    assert record.alerts == [(1010, "opened"), (1040, "mended")] and record.said(Ping) == [Ping("http://w/ok")]
    state = record.state
    assert (state.failures, state.recent, state.incident, state.recovered_at) == (0, "css", None, 1040)
    assert record.send(1050, RetryRequested, "ada") == Inapplicable("nothing_to_retry")


def test_it_also_clears_a_failure_that_opened_no_incident():
    record = mended(notify_after_failures=2).on(1040, RetryRequested, "ada")
    assert (record.state.failures, record.alerts) == (0, [])


def test_with_no_failed_slot_there_is_nothing_to_retry():
    assert idle().stored(failures=1).send(50, RetryRequested, "ada") == Inapplicable("nothing_to_retry")
    assert Record(after="parent").send(50, RetryRequested, "ada") == Inapplicable("nothing_to_retry_in_chain")


def test_cancel_is_for_the_current_run_and_the_queue_goes_on():
    record = idle(overlap="queue").tick(1000, 2000).on(2010, CancelRequested, "ada")
    assert [run.cancelled_by for run in record.runs] == ["ada", None]
    assert record.said(Stop) == [Stop(record.runs[0])]
    assert record.said(RunsCancelled) == [RunsCancelled(1, have_ended=False)]


def test_cancel_can_name_a_run_in_the_queue():
    record = idle(overlap="queue").tick(1000, 2000)
    record.on(2010, CancelRequested, "ada", record.runs[1].id)
    assert record.fates() == [(1000, 1, "running"), (2000, 1, Cancelled("ada"))]
    assert record.said(RunsCancelled) == [RunsCancelled(1, have_ended=True)]
    assert record.send(2020, CancelRequested, "ada", record.runs[1].id) == Inapplicable("run_ended")
    assert idle().send(50, CancelRequested, "ada") == Inapplicable("no_run")


def test_cancel_ends_a_watched_run_at_once_since_there_is_nothing_to_stop():
    record = idle(**WATCHED).on(1000, events.StartPinged).on(1010, CancelRequested, "ada")
    assert record.states() == ["cancelled"] and not record.said(Stop)


def test_a_forced_cancel_records_the_attempt():
    (finished,) = idle().tick(1000).on(1010, CancelRequested, "ada", force=True).said(AttemptFinished)
    assert (finished.attempt.outcome, finished.attempt.cause, finished.attempt.duration) == (
        "cancelled",
        Cancelled(),
        10,
    )


def test_ack_lasts_a_week_and_keeps_an_earlier_note():
    record = failed()
    opened = record.state.incident.id
    incident = record.on(1020, AckRequested, "ada", "on it", opened).on(1030, AckRequested, "bob").state.incident
    assert (incident.acked_by, incident.ack_note, incident.acked_until) == ("bob", "on it", 1030 + WEEK)
    assert record.said(IncidentAcknowledged) == [
        IncidentAcknowledged(opened, "ada", WEEK, "on it"),
        IncidentAcknowledged(opened, "bob", WEEK),
    ]


def test_ack_needs_the_open_incident():
    assert idle().send(50, AckRequested, "ada") == Inapplicable("no_incident")
    assert failed().send(1020, AckRequested, "ada", incident_id="an older one") == Inapplicable("other_incident")


def wrapped(**keys):
    return Record(COMMAND, **keys).on(50, events.WrapCalled)


def test_a_call_of_wrap_is_a_run_of_a_job_with_no_slots():
    record = Record(COMMAND, timezone="Europe/Berlin").given(state=JobState("a", "@daily")).on(50, events.WrapCalled)
    (run,) = record.runs
    assert (run.trigger, run.scheduled_at, run.state, run.owner) == ("wrap", 50, "running", "command")
    assert record.said(RunAccepted) == [RunAccepted(run.id, 1, "wrap", None)]
    state = record.state
    assert (state.active, state.wrapped, state.schedule, state.timezone) == (1, 1, "", "Europe/Berlin")


def test_wrap_cannot_take_the_name_of_a_scheduled_job():
    assert idle().given(process=COMMAND).send(50, events.WrapCalled) == Inapplicable("name_taken")


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (wrapped, lambda first: JobBusy(first.id, 50, "running")),
        (lambda: wrapped(window=(55, 99)).finish(51), lambda _: InWindow("shut")),
        (lambda: wrapped().finish(51).on(52, events.PauseRequested, "ada", 99), lambda _: Paused("ada")),
    ],
)
def test_why_a_call_of_wrap_is_skipped(make, reason):
    first, second = make().on(60, events.WrapCalled).runs
    assert (second.trigger, second.scheduled_at, second.state, second.reason) == ("wrap", 60, "skipped", reason(first))


def test_retry_makes_a_waiting_retry_due_now():
    assert retrying().given(free_permits=0).on(1020, RetryRequested, "ada").runs[0].due_at == 1020
