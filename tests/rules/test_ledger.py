"""What a job owes, and when a person hears of it. Slots are at 1000, 2000 and so on, and the grace is 300 s."""

from dataclasses import replace

import pytest

from quzenixd.core.model import events, reasons
from quzenixd.core.model.domain_events import SlotsLost
from quzenixd.core.model.job_state import Debt
from quzenixd.core.model.runs import Downtime, Run
from quzenixd.core.model.troubles import SlotsOwed
from quzenixd.core.rules import ledger
from tests.rules.record import WATCHED, Record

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


@pytest.mark.parametrize(("seconds", "alerts"), [(100, [(1400, "opened")]), (1000, [])])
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


CAUSE = reasons.ExitCode(1)
EXCUSED = [
    reasons.Paused("ada"),
    reasons.InWindow("night"),
    reasons.Disabled(),
    reasons.Cancelled("ada"),
    reasons.JobBusy("id", 0, "running"),
    reasons.Superseded(),
    reasons.DoneAhead(0),
]
TOLD_OTHERWISE = [reasons.HeldBack("parent", "failed"), reasons.Restored()]
OWED = [
    *(MISSED, reasons.FellBehind(), reasons.NoPing(), reasons.ProcessGone(), reasons.Removed()),
    *(reasons.KindChanged(True), reasons.ParentChanged(), reasons.Worded("why"), reasons.AttemptsUsed(1, 1)),
    *(reasons.NotRetried(1, ()), reasons.OutOfTime(9), reasons.SingleAttempt(CAUSE)),
    *(reasons.NotIdempotent(), reasons.NotSentAgain(), reasons.MovedToThePast(0)),
]


@pytest.mark.parametrize(
    ("standing", "examples"), [("excused", EXCUSED), ("told in its own way", TOLD_OTHERWISE), ("owed", OWED)]
)
def test_only_the_operators_choice_excuses_a_slot(standing, examples):
    assert {ledger.standing(reason) for reason in examples} == {standing}


def test_the_debt_grows_by_each_slot_that_is_missed():
    debt = back_at(2100, grace_seconds=9000).tick(4100).state.debt
    assert debt == Debt(SlotsOwed(4, 1000, 4000, MISSED), told=False)


def with_rerun(record, now, slot, **fields):
    record.runs.append(Run(f"rerun at {now}", "a", "rerun", slot, slot, 0, rerun=1, **fields))
    return record.tick(now)


@pytest.mark.parametrize(("slot", "is_paid"), [(1000, False), (2000, True)])
def test_a_rerun_of_the_newest_owed_slot_pays_the_debt(slot, is_paid):
    record = with_rerun(back_at(2100, grace_seconds=9000), 2110, slot).finish(2120)
    assert (record.state.debt is None) == is_paid and not lost(record)


@pytest.mark.parametrize("trigger", ["rerun", "manual"])
def test_a_run_that_does_not_count_is_never_owed(trigger):
    record = back_at(500).given(runs=[Run("id", "a", trigger, 10, 10, 0)]).remove(510)
    assert record.states() == ["cancelled"] and not lost(record)


def test_a_run_by_hand_does_no_slot():
    record = back_at(1000).finish(1001, 1).on(1010, events.RunRequested, "ada").finish(1020)
    assert (record.state.done_slot, record.state.failed_slot, record.state.failed_key) == (
        None,
        1000,
        record.runs[0].id,
    )


def test_a_rerun_of_an_older_slot_mends_nothing():
    record = back_at(1000).finish(1001).tick(2000).finish(2001).tick(3000).finish(3001, 1)
    state = with_rerun(record, 3010, 1000).finish(3020).state
    assert (state.done_slot, state.failed_slot, state.failed_key) == (2000, 3000, record.runs[2].id)


def test_a_success_clears_the_slot_that_retry_was_for():
    state = back_at(1000).finish(1001, 1).stored(failed_pinned_to="there").tick(2000).finish(2001).state
    assert (state.failed_slot, state.failed_key, state.failed_pinned_to) == (None, None, None)


@pytest.mark.parametrize(("key", "expected"), [(None, "rerun at 1030"), ("its own", "its own")])
def test_a_mended_slot_that_fails_again_can_be_retried_again(key, expected):
    record = with_rerun(back_at(1000).finish(1001, 1), 1010, 1000).finish(1020)
    assert with_rerun(record, 1030, 1000, key=key).finish(1040, 1).state.failed_key == expected


def test_a_failed_rerun_of_another_slot_is_not_what_retry_is_for():
    record = with_rerun(back_at(1000).finish(1001, 1), 1010, 1005).finish(1020, 1)
    assert (record.state.failed_slot, record.state.failed_key) == (1000, record.runs[0].id)


def test_retry_remembers_the_key_and_the_node_of_the_slot():
    record = back_at(500).given(runs=[Run("id", "a", "after", 10, 10, 0, key="old", pinned_to="there")])
    state = record.tick(500).finish(510, 1).state
    assert (state.failed_slot, state.failed_key, state.failed_pinned_to) == (10, "old", "there")


@pytest.mark.parametrize(("slot", "failed_slot"), [(1000, None), (1001, 1001)])
def test_retry_is_not_for_a_slot_that_has_succeeded(slot, failed_slot):
    record = back_at(1000).finish(1001).given(runs=[Run("id", "a", "after", slot, slot, 0)])
    assert record.tick(1010).finish(1020, 1).state.failed_slot == failed_slot


def test_retry_is_not_for_a_watched_jobs_slot():
    assert back_at(1000, **WATCHED).tick(1300).state.failed_slot is None


@pytest.mark.parametrize(
    ("first_key", "fields", "key"),
    [
        pytest.param(None, {"key": "first"}, None, id="it has the id of the run"),
        pytest.param("old", {"key": "old"}, None, id="they share an older key"),
        pytest.param(None, {"key": "another"}, "another", id="another slot's"),
        pytest.param(None, {"key": "first", "attempt": 1}, "first", id="it has been sent already"),
        pytest.param(None, {"key": "first", "rerun": 0}, "first", id="it is no rerun"),
    ],
)
def test_a_slot_keeps_its_key_only_until_it_succeeds(first_key, fields, key):
    running = Run("first", "a", "after", 10, 10, 0, "running", attempt=1, started_at=10, key=first_key)
    waiting = Run("second", "a", "after", 10, 10, 0, **{"rerun": 1} | fields)
    assert back_at(500).given(runs=[running, waiting]).finish(510).runs[1].key == key


def test_a_ping_pays_for_every_slot_before_it():
    record = back_at(1000, **WATCHED | {"grace_seconds": 9000}).tick(2000).on(2010, events.EndPinged, 0)
    assert (record.state.debt, record.state.owed_since) == (None, None)


def test_a_slot_behind_a_running_one_is_not_overdue_however_often_it_is_replaced():
    record = back_at(1000, overlap="queue", grace_seconds=1500, warn_after_seconds=9000)
    assert not record.follow_until(5999).alerts


def test_a_slot_that_never_gets_its_turn_is_overdue_however_often_it_is_replaced():
    record = back_at(500, overlap="queue", grace_seconds=2500).given(free_permits=0)
    assert record.follow_until(5999).alerts == [(3500, "opened")]


@pytest.mark.parametrize(("now", "fate"), [(2060, reasons.Superseded()), (2061, reasons.NotScheduled("died"))])
def test_a_queued_slot_whose_grace_ran_out_a_minute_before_anybody_looked_is_missed(now, fate):
    record = back_at(500, overlap="queue", grace_seconds=1000, catch_up_seconds=9000).given(free_permits=0).tick(1000)
    first, _ = record.given(downtime=Downtime(1500, now, "died")).tick(now).runs
    is_missed = fate != reasons.Superseded()
    assert (first.reason, first.state, first.open) == (fate, "missed" if is_missed else "skipped", not is_missed)
    assert record.state.owed_since == (now if is_missed else 1000)


@pytest.mark.parametrize(("event", "permits"), [(events.RunRequested, 1), (events.RetryRequested, 0)])
def test_neither_a_run_by_hand_nor_a_retry_that_cannot_start_means_that_the_job_is_running_again(event, permits):
    record = back_at(1100).given(free_permits=permits).on(1110, event, "ada").follow_until(1300)
    assert record.alerts == [(1300, "opened")] and not lost(record)


def test_the_start_of_an_older_slot_pays_for_no_later_one():
    record = back_at(1100)
    record.runs.append(Run("older", "a", "after", 10, 10, 0))
    assert record.tick(1110).state.debt.owed == SlotsOwed(1, 1000, 1000, MISSED)


@pytest.mark.parametrize("is_told_first", [True, False])
def test_the_success_of_an_older_slot_ends_no_incident_about_a_later_one(is_told_first):
    record = back_at(1000, retry_on="any", retry_delay_seconds=1).finish(1001, 1)
    record.tick(2400 if is_told_first else 2100).finish(2401 if is_told_first else 2101).tick(2402)
    assert [kind for _, kind in record.alerts] == ["opened"] and record.state.incident.trouble.last == 2000
    assert [kind for _, kind in record.tick(3000).finish(3001).alerts] == ["opened", "recovered"]


def test_a_watched_jobs_lost_slots_wait_for_the_grace_of_the_ping_that_is_awaited():
    assert back_at(3100, **WATCHED).follow_until(3999).alerts == [(3400, "opened")]


def test_a_pause_leaves_a_watched_jobs_debt():
    record = back_at(1000, **WATCHED, grace_seconds=1500).tick(2000).on(2100, events.PauseRequested, "ada", None)
    assert record.follow_until(2999).alerts == [(2500, "opened")]


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda record: record.on(600, events.RunRequested, "ada").tick(1000), id="behind a run"),
        pytest.param(lambda record: record.given(free_permits=0).follow_until(1300), id="a person knows"),
    ],
)
def test_an_overdue_slot_is_only_superseded_if_its_wait_has_been_watched(make):
    assert make(back_at(500, overlap="queue")).tick(2000).runs[-2].reason == reasons.Superseded()


@pytest.mark.parametrize("resumed_at", [None, 1250])
def test_a_pause_stops_the_grace_of_a_waiting_slot_and_does_not_begin_it_again(resumed_at):
    record = back_at(1)
    record.free_permits = 0
    record.tick(1000).send(1200, events.PauseRequested, "ada", 200)
    if resumed_at:
        record.send(resumed_at, events.ResumeRequested, "ada")
    assert record.follow_until(1999).alerts == [((resumed_at or 1400) + 100, "opened")]
