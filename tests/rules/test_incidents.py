"""When a person is told. Slots are at 100, 200 and so on, and each run takes a second."""

import pytest

from quzenixd.core.model import events, troubles
from quzenixd.core.model.decision import LockQueue
from tests.rules.record import Record


def played(results, **keys):
    """`results` has a letter for each slot: s succeeds and f fails."""
    record = Record(**keys)
    for number, letter in enumerate(results, 1):
        record.follow_until(100 * number).finish(100 * number + 1, int(letter == "f"))
    return record


@pytest.mark.parametrize(
    ("keys", "results", "alerts"),
    [
        ({}, "sss", []),
        ({}, "fff", [(101, "opened")]),
        ({}, "ffss", [(101, "opened"), (301, "recovered")]),
        ({}, "fsfs", [(101, "opened"), (201, "recovered"), (301, "opened"), (401, "recovered")]),
        ({"notify_after_failures": 3}, "ffsffs", []),
        ({"notify_after_failures": 3}, "ffffs", [(301, "opened"), (501, "recovered")]),
        ({"remind_after_seconds": 250}, "fffffff", [(101, "opened"), (351, "reminder"), (601, "reminder")]),
        ({"remind_every_failures": 2}, "fffff", [(101, "opened"), (201, "reminder"), (401, "reminder")]),
        (
            {"flap_seconds": 250},
            "fsfsfssss",
            [(101, "opened"), (201, "recovered"), (301, "opened"), (751, "recovered")],
        ),
        ({"flap_seconds": 50}, "fsfs", [(101, "opened"), (201, "recovered"), (301, "opened"), (401, "recovered")]),
    ],
)
def test_alerts_for_a_series_of_runs(keys, results, alerts):
    record = played(results, **keys)
    assert record.alerts == alerts
    assert record.state.failures == len(results) - len(results.rstrip("f"))
    assert record.state.recent == results


@pytest.mark.parametrize(
    ("event", "facts", "reminded_at"),
    [
        (events.Tick, (), 86_400 + 3601),
        (events.AckRequested, ("ada",), 86_500 + 7 * 86_400),
        (events.PauseRequested, ("ada", 5000), 86_500 + 5000),
    ],
)
def test_what_puts_a_reminder_off(event, facts, reminded_at):
    record = Record(schedule="0 0 2 1 *", remind_after_seconds=3600).tick(86_400).finish(86_401, 1)
    record.send(86_500, event, *facts)
    assert record.follow_until(reminded_at).alerts == [(86_401, "opened"), (reminded_at, "reminder")]


def test_a_run_by_hand_neither_opens_nor_closes_an_incident():
    record = played("f")
    record.send(110, events.RunRequested, "ada")
    assert record.finish(111).alerts == [(101, "opened")] and record.state.failures == 1
    record.send(120, events.RetryRequested, "ada")
    assert record.finish(121).alerts[1:] == [(121, "recovered")]


@pytest.mark.parametrize(
    ("keys", "queue", "free_permits", "at", "trouble"),
    [
        ({}, None, 0, 140, troubles.NotStarted(100, "turn")),
        ({"lock": "disk"}, LockQueue(1, 1), 1, 140, troubles.NotStarted(100, "lock", "disk")),
        ({}, None, 1, 140, troubles.Hanging(1, "here", 100, 40)),
        ({"warn_after_seconds": 15}, None, 1, 115, troubles.Hanging(1, "here", 100, 15)),
        ({"ping_key": "k" * 24}, None, 1, 140, troubles.PingOverdue(100)),
    ],
)
def test_what_is_overdue_after_a_grace_of_forty_seconds(keys, queue, free_permits, at, trouble):
    record = Record(grace_seconds=40, **keys)
    record.lock_queue, record.free_permits = queue, free_permits
    assert record.follow_until(199).state.incident.trouble == trouble
    assert record.follow_until(999).alerts == [(at, "opened")]


def test_an_attempt_may_take_three_times_its_recent_longest():
    record = Record(schedule="@every 1000s", grace_seconds=40).tick(1000).finish(1030)
    assert record.follow_until(2999).alerts == [(2090, "opened")]


def test_an_incident_keeps_its_start_and_notes_when_its_cause_changes():
    incident = played("ff").follow_until(300).finish(301, 9).state.incident
    assert (incident.since, incident.cause_since) == (101, 301)


@pytest.mark.parametrize(("later", "is_told"), [([], True), (["@at 1972-01-01 00:00"], False)])
def test_the_failure_of_a_last_slot_does_not_wait_for_a_threshold(later, is_told):
    slot = 365 * 86400
    record = Record(schedule=["@at 1971-01-01 00:00", *later], notify_after_failures=3).tick(slot)
    assert record.finish(slot + 10, 1).alerts == [(slot + 10, "opened")] * is_told
