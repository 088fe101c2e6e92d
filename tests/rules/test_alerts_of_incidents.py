"""What an incident says, and how it follows the job. Slots are at 1000, 2000 and so on, and the grace is 300 s."""

import pytest

from quzenixd.core.model import events, reasons, troubles
from quzenixd.core.model.domain_events import IncidentNotification, OutputNotification, SlotsLost
from quzenixd.core.model.job_state import Incident
from quzenixd.core.model.runs import Attempt, Downtime
from quzenixd.core.model.troubles import FailedAttempt, NotStarted, NotYetWell, SlotsOwed
from tests.rules.record import COMMAND, DAEMON, WATCHED, Record

STEPS = [{"after_seconds": 100, "notify": "ops"}, {"after_seconds": 200, "notify": "boss"}]


def idle(**keys):
    return Record(**{"schedule": "@every 1000s", "grace_seconds": 300} | keys)


def failed(**keys):
    return idle(**keys).tick(1000).finish(1010, 1)


def test_an_incident_tells_the_story_of_the_run():
    record = idle().tick(1000).finish(1010, 75).tick(1070)
    (run,) = record.finish(1075, Attempt("exit_code", 3, output=b"bad \xff\n", output_bytes=900)).runs
    attempts = (FailedAttempt(1, 1000, 10, reasons.ExitCode(75)), FailedAttempt(2, 1070, 5, reasons.ExitCode(3)))
    trouble = troubles.RunFailed(1000, run.reason, reasons.ExitCode(3), attempts, run.id, 900)
    (told,) = record.said(IncidentNotification)
    assert told.incident == record.state.incident == Incident(told.alert_id, 1075, trouble, 1075, 1075, 1075, "bad �")
    assert run.failure is None


def test_a_further_failure_brings_it_up_to_date_without_a_word():
    record = failed().tick(2000).finish(2010, Attempt("exit_code", 1, output=b"again"))
    incident = record.state.incident
    assert (incident.trouble.slot, incident.output, incident.troubled_at) == (2000, "again", 2010)
    assert (incident.cause_since, incident.told_at, len(record.alerts)) == (1010, 1010, 1)


def test_each_message_has_its_own_id_and_names_the_run_that_brought_it_about():
    record = idle(remind_every_failures=2).follow_until(1400).finish(1400, 1).tick(2000).finish(2010, 1)
    told = record.tick(3000).finish(3010).said(IncidentNotification)
    first, second, third = (run.id for run in record.runs)
    expected = [("opened", None), ("opened", first), ("reminder", second), ("recovered", third)]
    assert [(each.kind, each.run_id) for each in told] == expected and len({each.alert_id for each in told}) == 4
    assert [each.incident.told_at for each in told] == [1300, 1400, 2010, 2010]
    assert failed().said(IncidentNotification)[0].run_id is not None


@pytest.mark.parametrize(
    ("event", "facts", "is_reminded"),
    [(events.AckRequested, ("ada",), False), (events.PauseRequested, ("ada", 50), False), (events.Tick, (), True)],
)
def test_an_ack_or_a_pause_also_stops_the_reminder_by_count(event, facts, is_reminded):
    record = failed(remind_every_failures=2).tick(2000).on(2005, event, *facts).finish(2010, 1)
    assert record.alerts[1:] == [(2010, "reminder")] * is_reminded


def test_the_failure_that_opens_an_incident_is_no_reminder_too():
    assert failed(remind_every_failures=1).alerts == [(1010, "opened")]


@pytest.mark.parametrize(
    ("notify", "output", "is_told"), [(True, b"done\n", True), (True, b" \n", False), (False, b"done\n", False)]
)
def test_what_a_successful_run_printed_is_told_on_request(notify, output, is_told):
    record = idle(notify_on_output=notify).tick(1000).finish(1010, Attempt("success", output=output))
    told = [(each.run_id, each.slot, each.attempt.output) for each in record.said(OutputNotification)]
    assert told == [(record.runs[0].id, 1000, output)] * is_told


def test_the_last_ten_durations_are_kept():
    record = idle().stored(durations="1 2 3 4 5 6 7 8 9 10").tick(1000).finish(1010.6)
    assert record.state.durations == "2 3 4 5 6 7 8 9 10 11"


@pytest.mark.parametrize(("recovered_at", "flapping"), [(910, False), (911, True), (1010, True), (1011, False)])
def test_an_incident_soon_after_a_recovery_is_flapping(recovered_at, flapping):
    record = idle(flap_seconds=100).stored(recovered_at=recovered_at).tick(1000).finish(1010, 1)
    assert record.state.incident.flapping == flapping


def flapping(**keys):
    """It has failed at 1010 and succeeded at 1030, and counts as well from 1510."""
    record = idle(flap_seconds=500, **keys).stored(recovered_at=900).tick(1000).finish(1010, 1)
    return record.on(1020, events.RetryRequested, "ada").finish(1030)


def test_a_job_that_is_settling_is_not_reminded_of():
    record = flapping(remind_after_seconds=100).follow_until(1999)
    assert record.alerts == [(1010, "opened"), (1510, "recovered")] and record.next_wakeup == 2000


def test_a_job_that_is_settling_can_become_overdue():
    record = flapping().given(free_permits=0).on(1100, events.StartRequested, "ada").follow_until(1999)
    assert (record.state.incident.trouble, record.state.incident.healed) == (NotStarted(1100, "turn"), False)
    assert record.alerts == [(1010, "opened")]


def test_a_success_is_no_recovery_while_another_run_hangs():
    record = idle(overlap="allow").follow_until(2000)
    record.finish(2010, run=record.runs[1])
    assert record.alerts == [(1300, "opened")] and not record.state.incident.healed
    assert record.finish(2020).alerts[1:] == [(2020, "recovered")]


def test_each_of_two_attempts_has_its_deadline():
    record = idle(overlap="allow").on(900, events.StartRequested, "ada").tick(1000)
    assert record.next_wakeup == 1200
    assert [run.warned for run in record.tick(1200, 1300).runs] == [1, 1]


def test_a_run_by_hand_never_hangs_but_the_slot_behind_it_is_overdue():
    record = idle().on(500, events.RunRequested, "ada").follow_until(1999)
    assert record.alerts == [(1300, "opened")] and record.state.incident.trouble == NotStarted(1000, "run_by_hand")


def test_downtime_gives_neither_a_command_nor_its_start_more_time():
    for permits in (0, 1):
        record = idle().given(free_permits=permits).tick(1000).given(downtime=Downtime(1100, 1200, "died"))
        assert record.tick(1200).follow_until(1999).alerts == [(1300, "opened")]


def test_an_overdue_start_says_if_a_window_holds_it_now():
    record = idle(window=(1200, 1500)).given(free_permits=0).follow_until(1300)
    assert record.state.incident.trouble == NotStarted(1000, "window")


def test_an_overdue_start_says_if_nothing_waits():
    assert idle().stored(owed_since=50).tick(350).state.incident.trouble == NotStarted(50, "nothing")


def test_processes_that_cannot_be_ended_open_an_incident_unless_the_job_is_gone():
    record = idle().tick(1000)
    record.on(1010, events.KillFailed, record.runs[0].token, (7, 8)).follow_until(1999)
    assert record.state.incident.trouble == troubles.Unkillable(1, "here", (7, 8)) and record.runs[0].warned == 1
    assert record.state.incident.output == ""
    record = idle().tick(1000).remove(1005)
    assert not record.on(1010, events.KillFailed, record.runs[0].token, (7,)).alerts


def never_started():
    return idle().given(free_permits=0).follow_until(1300)


def missed():
    return idle(catch_up_seconds=0).tick(1400)


@pytest.mark.parametrize(
    ("make", "trouble", "since"),
    [
        pytest.param(lambda: never_started().tick(1400), NotStarted(1000, "turn"), 1300, id="it still waits"),
        pytest.param(lambda: never_started().given(free_permits=1).tick(1400), NotYetWell(False), 1400, id="it starts"),
        pytest.param(
            lambda: never_started().on(1400, events.CancelRequested, "ada"),
            NotYetWell(True),
            1400,
            id="it is cancelled",
        ),
        pytest.param(
            lambda: never_started().on(1300, events.CancelRequested, "ada"), NotYetWell(True), 1300, id="at once"
        ),
        pytest.param(
            lambda: never_started().on(1400, events.CancelRequested, "ada").tick(2000),
            NotYetWell(False),
            2000,
            id="the next slot has come",
        ),
        pytest.param(
            lambda: never_started().on(1400, events.CancelRequested, "ada").tick(2000, 2300),
            NotStarted(2000, "turn"),
            2300,
            id="that is overdue too",
        ),
        pytest.param(
            lambda: missed().tick(2400), SlotsOwed(2, 1000, 2000, reasons.NotScheduled()), 1400, id="more are missed"
        ),
        pytest.param(
            lambda: missed().given(free_permits=0).tick(2000), NotYetWell(False), 2000, id="a slot waits after them"
        ),
    ],
)
def test_an_overdue_incident_says_what_is_true_now(make, trouble, since):
    record = make()
    assert (record.state.incident.trouble, record.state.incident.cause_since, len(record.alerts)) == (trouble, since, 1)


def test_a_watched_job_that_stays_silent_is_one_alert():
    record = idle(**WATCHED).follow_until(3999)
    assert record.alerts == [(1300, "opened")] and not record.said(SlotsLost)


def test_each_step_of_an_escalation_is_told_once():
    record = failed(escalate=STEPS).follow_until(1999)
    assert record.alerts == [(1010, "opened"), (1110, "escalated"), (1210, "escalated")]
    told = [(each.earlier_escalations, each.incident.escalations) for each in record.said(IncidentNotification)]
    assert told == [(0, 0), (0, 1), (1, 2)]


def test_steps_that_are_due_together_are_one_alert():
    record = failed(escalate=STEPS).tick(1500)
    assert record.alerts[1:] == [(1500, "escalated")] and record.state.incident.escalations == 2


def wrapped(**keys):
    return Record(COMMAND, **keys).on(1000, events.WrapCalled).finish(1010, 1)


@pytest.mark.parametrize(
    ("facts", "escalated_at"),
    [({"process": DAEMON}, [1110, 1210]), ({"process": DAEMON, "stopping": True}, []), ({}, [])],
)
def test_a_daemon_escalates_for_a_wrapped_command(facts, escalated_at):
    record = wrapped(escalate=STEPS).given(listed=False, **facts).tick(1020).follow_until(1999)
    assert record.alerts[1:] == [(at, "escalated") for at in escalated_at]


@pytest.mark.parametrize(
    ("keys", "kind"), [({"escalate": STEPS}, "escalated"), ({"remind_after_seconds": 100}, "reminder")]
)
@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_wrapped_commands_next_call_may_still_spare_the_alert(keys, kind, exit_code):
    record = wrapped(**keys).on(2000, events.WrapCalled).finish(2010, exit_code)
    assert record.alerts[1:] == [(2010, kind if exit_code else "recovered")]


def test_a_daemon_keeps_a_wrapped_commands_age_and_leaves_out_a_pause():
    def called():
        return Record(COMMAND, max_age_seconds=500).on(1000, events.WrapCalled).finish(1010)

    record = called().given(process=DAEMON, listed=False).tick(1020).follow_until(1999)
    assert record.alerts == [(1510, "opened")]
    record = (
        called()
        .given(process=DAEMON, listed=False)
        .on(1100, events.PauseRequested, "ada", 200)
        .tick(1100)
        .follow_until(1999)
    )
    assert record.alerts == [(1710, "opened")]


def test_a_daemon_tells_of_a_call_of_wrap_that_died_before_its_start():
    record = Record(COMMAND, grace_seconds=300).given(free_permits=0).on(1000, events.WrapCalled)
    record.on(1005, events.OwnerGone, record.runs[0].token)
    assert record.given(process=DAEMON, listed=False).tick(1020).follow_until(1999).alerts == [(1300, "opened")]


def test_a_scheduled_job_is_escalated_also_while_it_runs():
    record = failed(escalate=STEPS).on(1020, events.RetryRequested, "ada").follow_until(1110)
    assert record.alerts[1:] == [(1110, "escalated")]


def test_a_daemon_sends_a_wrapped_commands_delayed_recovery_but_not_during_a_call():
    def settling():
        record = Record(COMMAND, flap_seconds=500).stored(recovered_at=900).on(1000, events.WrapCalled).finish(1010, 1)
        return record.on(1020, events.WrapCalled).finish(1030)

    record = settling().given(process=DAEMON, listed=False).tick(1040).follow_until(1999)
    assert record.alerts[1:] == [(1510, "recovered")]
    record = settling().on(1500, events.WrapCalled).given(process=DAEMON, listed=False).tick(1510)
    assert record.alerts[1:] == []


def test_a_job_that_is_failing_stays_so_although_its_next_slot_is_overdue():
    record = failed().given(free_permits=0).follow_until(2999)
    assert isinstance(record.state.incident.trouble, troubles.RunFailed) and len(record.alerts) == 1


def test_a_slot_behind_a_scheduled_run_waits_for_its_turn():
    record = idle(overlap="queue", warn_after_seconds=9000).follow_until(2300)
    assert record.state.incident.trouble == NotStarted(2000, "turn")


def test_a_retry_that_hangs_is_noticed_like_a_first_attempt():
    assert idle().tick(1000).finish(1010, 75).follow_until(1999).alerts == [(1370, "opened")]


def test_a_command_also_keeps_an_overdue_incident_true():
    record = never_started().given(process=COMMAND).on(1400, events.CancelRequested, "ada")
    assert record.state.incident.trouble == NotYetWell(cancelled=True)


def test_slots_that_are_missed_during_an_overdue_incident_are_told_calmly_and_then_become_its_cause():
    record = idle(catch_up_seconds=0).given(free_permits=0).follow_until(1300).on(1400, events.CancelRequested, "ada")
    owed = SlotsOwed(1, 2000, 2000, reasons.NotScheduled())
    assert record.tick(2400).said(SlotsLost) == [SlotsLost(owed)]
    assert record.tick(2410).state.incident.trouble == owed
