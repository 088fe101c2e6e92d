"""What a start, a reload or a removal does to a job's stored state. Slots are at 100, 200 and so on."""

from dataclasses import replace

import pytest
from msgspec import structs

from quzenixd.core.calendar.schedule import INSTANT
from quzenixd.core.model import events, reasons
from quzenixd.core.model.domain_events import IncidentClosed, LastFailureNotification, OneOffPassed, SlotsLost
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import InWindow, KindChanged, NoPing, NotScheduled, Paused, Removed
from quzenixd.core.model.runs import Attempt
from quzenixd.core.model.troubles import SlotsOwed
from tests.rules.record import COMMAND, DAEMON, NODE, WATCHED, Record, job_with

ONE_OFF, ITS_TIME = "@at 1971-01-01 00:00", 365 * 86400


def test_the_state_keeps_what_a_node_without_the_job_must_know():
    record = Record(grace_seconds=40, notify=["ops", "boss"], timezone="Europe/Berlin")
    state = record.state
    assert (state.active, state.schedule, state.timezone) == (1, record.job.slots.text, "Europe/Berlin")
    assert (state.digest, state.grace_seconds, state.notify) == (record.job.digest, 40, "ops,boss")


@pytest.mark.parametrize(
    ("facts", "active"),
    [({}, 1), ({"process": COMMAND}, 0), ({"listed": False}, 0), ({"job": job_with(enabled=False)}, 0)],
)
def test_only_a_daemon_that_has_the_job_enabled_schedules_it(facts, active):
    for event in (events.Configured, events.Tick):
        assert Record().given(state=JobState("a"), **facts).decide(5, event).state.active == active


@pytest.mark.parametrize(("configured", "wakeup"), [(True, 30), (False, 100)])
def test_a_tick_can_stand_for_a_reload(configured, wakeup):
    record = Record().given(job=job_with(schedule="@every 30s"))
    assert record.decide(5, events.Tick, configured).next_wakeup == wakeup


def test_a_daemon_takes_a_wrapped_name_over():
    record = Record(COMMAND).on(5, events.WrapCalled).finish(6).given(process=DAEMON).on(150, events.Configured)
    assert (record.state.wrapped, record.next_wakeup) == (0, 200)


@pytest.mark.parametrize(("now", "fate"), [(159, "running"), (160, NotScheduled())])
def test_the_old_schedules_slot_runs_only_if_it_is_on_time(now, fate):
    assert Record().reload(now, schedule="@daily").fates() == [(100, 1, fate)]


def test_a_slot_that_is_on_time_is_missed_if_the_job_stops_running_here():
    assert Record().remove(100).fates() == [(100, 1, NotScheduled())]
    assert Record().reload(100, schedule="@daily", **WATCHED).fates() == [(100, 1, NotScheduled())]


def test_a_reload_that_leaves_the_schedule_alone_still_catches_up():
    assert Record().reload(190, max_retries=0).states() == ["running"]


def test_a_new_schedule_ends_the_backlog_and_what_was_due():
    record = Record(catch_up="all").tick(250).finish(251).given(job=job_with(schedule="@daily", catch_up="all"))
    state = record.decide(270, events.Configured).state
    assert (state.backlog_until, state.owed_since, record.fates()[1:]) == (None, None, [(200, 1, NotScheduled())])


@pytest.mark.parametrize(
    ("fault", "has_schedule", "wakeup"), [("no", False, 100), ("no", True, 30), (None, False, None)]
)
def test_the_stored_slots_go_on_while_the_schedule_cannot_be_read(fault, has_schedule, wakeup):
    job = job_with(schedule="@every 30s")
    job = replace(job, fault=fault, slots=job.slots if has_schedule else JobState("a").slots)
    assert Record().given(job=job).on(5, events.Configured).next_wakeup == wakeup


@pytest.mark.parametrize(("now", "passed"), [(ITS_TIME - 1, []), (ITS_TIME, [OneOffPassed(ITS_TIME)])])
def test_a_one_off_that_is_added_after_its_time_is_reported(now, passed):
    assert Record(schedule="@daily").reload(now, schedule=ONE_OFF).said(OneOffPassed) == passed


def test_a_one_off_that_the_job_has_had_is_not_reported():
    assert not Record(schedule=ONE_OFF).reload(ITS_TIME + 80, schedule=[ONE_OFF, "@daily"]).said(OneOffPassed)
    assert (
        not Record(schedule=ONE_OFF)
        .tick(ITS_TIME)
        .remove(ITS_TIME + 10)
        .given(listed=True)
        .reload(ITS_TIME + 80)
        .said(OneOffPassed)
    )


def test_a_one_off_that_passed_while_the_job_was_away_is_reported():
    assert Record(schedule=ONE_OFF).remove(50).given(listed=True).reload(ITS_TIME + 80).said(OneOffPassed) == [
        OneOffPassed(ITS_TIME)
    ]


def test_a_job_that_becomes_watched_finishes_its_attempt_and_starts_nothing_more():
    record = Record(overlap="queue").tick(100, 200).reload(210, **WATCHED)
    assert record.states() == ["running", "cancelled"] and record.runs[1].reason == KindChanged(watched=True)
    assert (record.finish(220, 75).runs[0].state, record.runs[0].reason) == ("cancelled", KindChanged(watched=True))


def test_a_job_that_is_no_longer_watched_expects_no_ping():
    record = Record(**WATCHED).on(100, events.StartPinged).given(job=job_with()).on(110, events.Configured)
    assert (record.states(), record.runs[0].reason) == (["cancelled"], KindChanged(watched=False))
    record = Record(**WATCHED).tick(100).given(job=job_with()).on(110, events.Configured)
    assert (record.fates(), record.state.owed_since) == ([(100, 1, NoPing())], None)


def test_a_reload_leaves_a_watched_jobs_run_and_its_awaited_ping_alone():
    assert Record(**WATCHED).on(100, events.StartPinged).reload(110).states() == ["running"]
    assert Record(**WATCHED).tick(100).reload(110).state.awaited == 100


def test_a_removed_job_finishes_its_attempt_and_is_told_of_at_once_what_it_loses():
    record = Record(overlap="queue").tick(100, 200).remove(210)
    assert (record.states(), record.runs[1].reason) == (["running", "cancelled"], Removed())
    assert (record.said(SlotsLost), record.state.debt) == ([SlotsLost(SlotsOwed(1, 200, 200, Removed()))], None)


def test_a_failure_after_the_removal_is_one_message_with_no_retry_and_no_incident():
    record = Record(notify_after_failures=3).tick(100).remove(110).finish(120, Attempt("exit_code", 75, output=b"no"))
    (told,) = record.said(LastFailureNotification)
    assert (told.run_id, told.trouble.reason, told.output) == (record.runs[0].id, Removed(), "no")
    assert (record.states(), record.alerts) == (["failed"], [])


def test_a_removed_watched_job_waits_for_nothing():
    assert Record(**WATCHED).on(100, events.StartPinged).remove(110).fates() == [(100, 1, Removed())]
    assert Record(**WATCHED).tick(100).remove(110).fates() == [(100, 1, NoPing())]


def test_a_removal_closes_the_incident_and_a_job_that_comes_back_is_judged_anew():
    record = Record(warn_after_seconds=10).tick(100, 110)
    incident = record.state.incident
    assert record.remove(120).said(IncidentClosed) == [IncidentClosed(incident.id, Removed())]
    assert record.given(listed=True).reload(130).alerts == [(110, "opened"), (120, "closed"), (130, "opened")]


def test_a_removal_that_a_later_reload_has_undone_changes_nothing():
    assert Record().tick(100).finish(101, 75).on(110, events.Dropped).states() == ["waiting"]


def test_a_removed_job_forgets_its_boots_and_its_chain():
    state = Record(schedule="@reboot").stored(root_run="root").remove(10).state
    assert (state.boots, state.root_run, state.active) == (None, None, 0)


def rebooted(record, now):
    return record.given(process=structs.replace(record.process, boot_id="next")).on(now, events.Configured)


def test_a_job_runs_once_at_each_boot_after_the_one_in_which_it_was_added():
    record = Record(NODE, schedule="@reboot").reload(20)
    assert not record.runs
    (run,) = rebooted(record.given(free_permits=0), 50).reload(60).runs
    assert (run.trigger, run.scheduled_at, run.node, run.pinned_to) == ("schedule", 50, "here", "here")


def test_two_machines_that_boot_at_one_instant_get_a_slot_each():
    record = Record(NODE, schedule="@reboot", overlap="allow").stored(boots={"here": "boot", "there": "old"})
    rebooted(record, 50).given(process=structs.replace(NODE, node="there", machine="there")).reload(50)
    assert [run.scheduled_at for run in record.runs] == [50, 50 + 2 * INSTANT]
    assert record.state.boots == {"here": "next", "there": "boot"}


@pytest.mark.parametrize(
    ("process", "nodes", "runs"), [(NODE, ["there"], 0), (NODE, ["here"], 1), (DAEMON, ["there"], 1)]
)
def test_only_the_boot_of_one_of_its_nodes_counts(process, nodes, runs):
    assert len(rebooted(Record(process, schedule="@reboot", nodes=nodes), 50).runs) == runs


def test_the_boots_run_stands_in_for_the_slots_of_the_downtime():
    record = rebooted(Record(schedule=["@reboot", "@every 100s"]), 210)
    assert record.fates() == [(100, 2, NotScheduled()), (210, 1, "running")]


def test_a_boot_in_a_pause_or_a_window_is_skipped():
    paused = rebooted(Record(schedule="@reboot").on(10, events.PauseRequested, "ada", None), 50)
    assert (paused.fates(), paused.states()) == ([(50, 1, Paused("ada"))], ["skipped"])
    assert rebooted(Record(schedule="@reboot", window=(40, 60)), 50).fates() == [(50, 1, InWindow("shut"))]


def test_a_job_that_gets_reboot_back_only_learns_the_boot():
    record = Record(schedule="@reboot").reload(10, schedule="@daily").given(job=job_with(schedule="@reboot"))
    assert not rebooted(record, 50).runs


def test_a_disabled_job_starts_only_what_is_run_by_hand():
    record = Record(enabled=False)
    assert record.send(10, events.StartRequested, "ada") == reasons.Inapplicable("not_scheduled")
    assert record.on(20, events.RunRequested, "ada").states() == ["running"]


@pytest.mark.parametrize("key", ["quiet_during", "skip_during"])
def test_the_state_keeps_the_names_of_the_jobs_windows(key):
    record = Record()
    assert getattr(record.state, key) is None
    record.given(job=replace(record.job, **{key: ("night", "sunday")})).on(5, events.Configured)
    assert getattr(record.state, key) == "night,sunday"
