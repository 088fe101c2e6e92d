"""What a job owes, and when a person hears of it. Slots are at 1000, 2000 and so on, and the grace is 300 s."""

from dataclasses import replace

import pytest

from quzenixd.core.model import events, reasons
from quzenixd.core.model.domain_events import SlotsLost
from quzenixd.core.model.troubles import SlotsOwed
from tests.rules.record import Record

MISSED = reasons.NotScheduled()


def back_at(now, **keys):
    return Record(**{"schedule": "@every 1000s", "grace_seconds": 300, "catch_up_seconds": 0} | keys).tick(now)


def lost(record):
    return [each.owed for each in record.happened if isinstance(each, SlotsLost)]


@pytest.mark.parametrize(
    ("now", "keys", "opened_at", "calmly"),
    [
        (1100, {}, 1300, []),
        (2500, {}, 2500, []),
        (1100, {"grace_seconds": 1001}, None, []),
        (1100, {"grace_seconds": 1000}, None, [SlotsOwed(1, 1000, 1000, MISSED)]),
        (3010, {}, None, [SlotsOwed(2, 1000, 2000, MISSED)]),
        (3010, {"grace_seconds": 2011}, None, []),
        (3500, {"catch_up": "all", "catch_up_seconds": 1600}, None, [SlotsOwed(1, 1000, 1000, MISSED)]),
    ],
)
def test_a_missed_slot_is_told_when_its_grace_is_over_unless_a_later_one_has_started(now, keys, opened_at, calmly):
    record = back_at(now, **keys).follow_until(max(now, 2000))
    assert record.alerts == ([(opened_at, "opened")] if opened_at else []) and lost(record) == calmly


def test_slots_that_an_incident_has_told_of_are_not_told_again():
    record = back_at(2500).tick(3500, 4000).finish(4001)
    assert record.alerts == [(2500, "opened"), (4001, "recovered")] and not lost(record) and not record.state.debt


def test_a_job_that_is_failing_already_has_its_lost_slots_told_calmly_and_once():
    record = back_at(1000).finish(1001, 1).tick(2500, 3500)
    assert record.alerts == [(1001, "opened")] and lost(record) == [SlotsOwed(1, 2000, 2000, MISSED)]


def test_a_pause_leaves_the_debt():
    record = back_at(1100)
    record.send(1110, events.PauseRequested, "ada", None)
    assert record.follow_until(9000).alerts == [(1300, "opened")]


@pytest.mark.parametrize(("seconds", "first"), [(500, "running"), (1500, "skipped")])
def test_a_slot_that_waits_runs_after_a_pause_unless_that_takes_the_next_one_too(seconds, first):
    record = back_at(900)
    record.send(1000, events.PauseRequested, "ada", seconds)
    assert record.follow_until(1001 + seconds).runs[0].state == first and not record.alerts


@pytest.mark.parametrize(("seconds", "alerts"), [(100, [(1500, "opened")]), (1000, [])])
def test_a_ping_is_awaited_through_a_pause_unless_that_takes_the_next_slot_too(seconds, alerts):
    record = back_at(1000, ping_key="k" * 24)
    record.send(1100, events.PauseRequested, "ada", seconds)
    assert record.follow_until(2999).alerts == alerts


@pytest.mark.parametrize(
    ("make", "slot"),
    [
        (lambda: back_at(2500), 2000),
        (lambda: back_at(1000).finish(1001, 1).tick(2500), 2000),
        (lambda: back_at(2010).finish(2011), None),
        (lambda: back_at(1000, overlap="allow").tick(2000).finish(2001, 1).finish(2002), None),
        (lambda: back_at(1000, overlap="allow").tick(2000).finish(2001).finish(2002, 1), 2000),
        (lambda: back_at(1000).tick(2000).finish(2001), None),
        (lambda: back_at(1000).tick(2000).finish(2001, 1), 1000),
    ],
)
def test_retry_is_for_the_newest_slot_that_was_not_done_if_no_later_one_has_succeeded(make, slot):
    record = make()
    assert record.send(2600, events.RetryRequested, "ada") == (
        None if slot else reasons.Inapplicable("nothing_to_retry")
    )
    assert [run.scheduled_at for run in record.runs if run.trigger == "retry"] == ([slot] if slot else [])


def test_a_failure_after_an_overdue_alert_is_told_once_for_the_incident():
    record = (
        back_at(1000, notify_after_failures=3).follow_until(1400).finish(1400, 1).follow_until(2400).finish(2400, 1)
    )
    assert record.alerts == [(1300, "opened"), (1400, "opened")]


def test_one_key_starts_one_run():
    record = back_at(500, overlap="allow")
    for key in ("one", "one", "two", None, None):
        record.send(600, events.StartRequested, "ada", False, key)
    assert [run.request_key for run in record.runs] == ["one", "two", None, None]


def test_a_slot_that_is_lost_after_others_were_told_is_told_too():
    record = back_at(1, catch_up="all", catch_up_seconds=1600)
    record.free_permits = 0
    record.tick(3500).send(3501, events.Configured)
    record.job = replace(record.job, enabled=False)
    record.send(3600, events.Dropped)
    assert [(owed.first, owed.last) for owed in lost(record)] == [(1000, 1000), (2000, 3000)]


@pytest.mark.parametrize(("grace", "state", "told"), [(300, "missed", 1), (2000, "skipped", 0)])
def test_a_slot_that_waited_past_its_grace_unnoticed_is_not_excused_by_the_next(grace, state, told):
    record = back_at(1, overlap="queue", grace_seconds=grace, catch_up_seconds=5000)
    record.free_permits = 0
    record.tick(1000).free_permits = 1
    assert record.tick(2100).slots() == [(1000, 1, state), (2000, 1, "running")]
    assert len(lost(record)) == told and not record.alerts
