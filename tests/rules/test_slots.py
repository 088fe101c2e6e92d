"""What becomes of each slot. A row of `slots()` is its first slot, how many it stands for, and its state."""

import pytest

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model import reasons
from quzenixd.core.model.domain_events import SlotsPassed
from quzenixd.core.model.events import Configured, Dropped, PauseRequested, ResumeRequested, RunRequested
from quzenixd.core.model.runs import Downtime
from tests.rules.record import WATCHED, Record, job_with


@pytest.mark.parametrize(
    ("catch_up_seconds", "first_look", "expected"),
    [
        pytest.param(0, 99, [], id="before the slot"),
        pytest.param(0, 100, [(100, 1, "running")], id="on time"),
        pytest.param(0, 104, [(100, 1, "running")], id="a little late"),
        pytest.param(0, 170, [(100, 1, "missed")], id="late, with no catching up"),
        pytest.param(70, 170, [(100, 1, "running")], id="just young enough"),
        pytest.param(69, 170, [(100, 1, "missed")], id="just too old"),
        pytest.param(90, 470, [(100, 3, "missed"), (400, 1, "running")], id="only the newest catches up"),
        pytest.param(0, 470, [(100, 4, "missed")], id="all missed, in one record"),
    ],
)
def test_slots_that_have_passed(catch_up_seconds, first_look, expected):
    record = Record(catch_up_seconds=catch_up_seconds).tick(first_look, first_look)
    assert record.slots() == expected
    assert record.state.cursor == max(first_look // 100 * 100, 1)


@pytest.mark.parametrize(
    ("overlap", "expected"),
    [
        ("skip", [(100, 1, "running"), (200, 3, "skipped")]),
        ("queue", [(100, 1, "running"), (200, 2, "skipped"), (400, 1, "waiting")]),
        ("allow", [(slot, 1, "running") for slot in (100, 200, 300, 400)]),
    ],
)
def test_slots_that_find_the_job_busy(overlap, expected):
    assert Record(overlap=overlap).tick(100, 200, 300, 400).slots() == expected


def test_at_most_ten_runs_go_side_by_side():
    record = Record(overlap="allow").tick(*range(100, 1300, 100))
    assert record.slots()[9:] == [(1000, 1, "running"), (1100, 2, "skipped")]


def test_a_run_by_hand_costs_no_slot():
    record = Record()
    record.send(90, RunRequested, "ada")
    assert record.tick(100).slots()[1:] == [(100, 1, "waiting")]
    assert record.finish(110).slots()[1:] == [(100, 1, "running")]


@pytest.mark.parametrize(
    ("seconds", "resumed_at", "looks", "expected"),
    [
        pytest.param(200, None, [100, 200, 250, 300], [(100, 2, "skipped"), (300, 1, "running")], id="seen as it goes"),
        pytest.param(200, None, [300], [(100, 2, "skipped"), (300, 1, "running")], id="seen afterwards"),
        pytest.param(None, 250, [260], [(100, 2, "skipped")], id="resumed, and nothing catches up"),
        pytest.param(20, None, [100], [(100, 1, "running")], id="over before the slot"),
    ],
)
def test_slots_in_a_pause_that_begins_at_50(seconds, resumed_at, looks, expected):
    record = Record(catch_up_seconds=3600)
    record.send(50, PauseRequested, "ada", seconds, "new disk")
    if resumed_at:
        record.send(resumed_at, ResumeRequested, "ada")
    assert record.tick(*looks).slots() == expected
    assert {run.reason for run in record.runs if run.state == "skipped"} <= {reasons.Paused("ada", "new disk")}


@pytest.mark.parametrize(
    ("downtime", "cause"),
    [(None, None), (Downtime(50, 170, "died"), "died"), (Downtime(10, 20, "died"), None)],
    ids=["none is known", "the slot fell into it", "an earlier one"],
)
def test_a_missed_slot_has_the_cause_of_its_downtime(downtime, cause):
    record = Record(catch_up_seconds=0)
    record.downtime = downtime
    assert [run.reason for run in record.tick(170).runs] == [reasons.NotScheduled(cause)]


def test_a_new_schedule_counts_from_its_reload():
    record = Record()
    record.job = job_with(schedule="@every 30s")
    record.send(95, Configured)
    assert (record.slots(), record.next_wakeup) == ([], 120)


def test_a_job_that_was_dropped_owes_nothing_when_it_comes_back():
    record = Record(catch_up_seconds=3600)
    record.job = job_with(enabled=False)
    record.send(50, Dropped)
    assert record.tick(100).next_wakeup is None
    record.job = job_with(catch_up_seconds=3600)
    record.send(450, Configured)
    assert (record.slots(), record.next_wakeup) == ([], 500)


SHUT, MISSED = reasons.InWindow("shut"), reasons.NotScheduled()


@pytest.mark.parametrize(
    ("window", "catch_up_seconds", "expected"),
    [
        ((150, 350), 3600, [(100, 1, MISSED), (200, 2, SHUT), (400, 1, "running")]),
        ((250, 450), 3600, [(100, 1, MISSED), (200, 1, "running"), (300, 2, SHUT)]),
        ((250, 450), 270, [(100, 1, MISSED), (200, 1, "running"), (300, 2, SHUT)]),
        ((250, 450), 269, [(100, 2, MISSED), (300, 2, SHUT)]),
        ((150, 450), 3600, [(100, 1, "running"), (200, 3, SHUT)]),
        ((50, 450), 3600, [(100, 4, SHUT)]),
        ((150, 350), 0, [(100, 1, MISSED), (200, 2, SHUT), (400, 1, MISSED)]),
    ],
)
def test_at_470_the_newest_slot_outside_the_window_catches_up(window, catch_up_seconds, expected):
    record = Record(window=window, catch_up_seconds=catch_up_seconds).tick(470)
    assert record.fates() == expected
    assert {(run.reason, run.state) for run in record.runs if run.reason} <= {(SHUT, "skipped"), (MISSED, "missed")}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        pytest.param(None, (150, 350), [(100, 3, MISSED), (400, 1, "running")], id="a new window"),
        pytest.param(None, (350, 450), [(100, 4, MISSED)], id="a new window over the newest slot"),
        pytest.param((50, 250), (50, 450), [(100, 2, SHUT), (300, 2, MISSED)], id="a longer window"),
        pytest.param((50, 450), (50, 999), [(100, 4, SHUT)], id="a longer window that covers no more of them"),
        pytest.param((50, 450), (50, 350), [(100, 3, SHUT), (400, 1, "running")], id="a shorter window"),
        pytest.param(None, (500, 999), [(100, 3, MISSED), (400, 1, "running")], id="a window that is still to come"),
    ],
)
def test_a_window_excuses_only_the_slots_that_came_while_the_job_had_it(before, after, expected):
    assert Record(window=before).reload(470, window=after).fates() == expected


@pytest.mark.parametrize("change", [{"schedule": "@daily"}, {"enabled": False}])
def test_nor_does_a_new_window_excuse_slots_when_it_comes_with_another_change(change):
    record = Record()
    record.job = job_with(window=(50, 500), **change)
    record.on(470, Configured if record.job.enabled else Dropped)
    assert record.fates() == [(100, 4, MISSED)]


def test_a_window_that_an_earlier_release_did_not_store_still_excuses():
    record = Record(window=(50, 500)).stored(notify=None, windows=None)
    assert record.reload(470).fates() == [(100, 4, SHUT)]


def test_a_window_over_several_days_is_one_record():
    record = Record(schedule="@hourly", window=(50, 3 * 86400 + 50)).tick(3 * 86400)
    assert record.fates() == [(3600, 72, SHUT)] and record.runs[0].last_slot == 3 * 86400


def test_after_a_very_long_downtime_the_later_slots_count_as_outside_the_window():
    record = Record(schedule="0 12 * * *", window=(50, 300 * 86400), catch_up_seconds=0).tick(250 * 86400)
    assert [(run.slots, run.reason) for run in record.runs] == [(200, SHUT), (50, MISSED)]


def test_slots_that_pass_are_reported_and_their_record_says_where_and_when():
    record = Record(window=(50, 500)).tick(210, 310)
    (row,) = record.runs
    spans = [Span(2, 100, 200), Span.of(300)]
    assert record.said(SlotsPassed) == [SlotsPassed(row.id, "skipped", span, SHUT) for span in spans]
    assert (row.trigger, row.last_slot, row.finished_at, row.node, row.rerun) == ("schedule", 300, 310, "here", 0)


def test_each_downtime_has_a_record_of_its_own():
    record = Record(catch_up_seconds=0).tick(170, 270)
    assert record.slots() == [(100, 1, "missed"), (200, 1, "missed")] and record.state.records == 2


def test_a_record_of_skips_ends_with_the_next_row():
    record = Record(window=(50, 250)).tick(100).on(150, RunRequested, "ada").tick(200)
    assert record.states() == ["skipped", "running", "skipped"]


def test_a_record_of_skips_does_not_reach_over_a_slot_that_it_lacks():
    assert Record(window=(50, 350)).tick(100).stored(cursor=200).tick(300).states() == ["skipped", "skipped"]


@pytest.mark.parametrize(
    ("since", "until", "cause"), [(200, 270, "died"), (201, 270, None), (50, 100, "died"), (50, 99, None)]
)
def test_a_downtime_explains_the_slots_that_it_touches(since, until, cause):
    record = Record(catch_up_seconds=0).given(downtime=Downtime(since, until, "died"))
    assert record.tick(270).fates() == [(100, 2, reasons.NotScheduled(cause))]


def test_slots_that_are_superseded_share_a_record_and_the_newest_waits():
    record = Record(overlap="queue").tick(100, 200, 300, 400)
    _, skipped, waiting = record.runs
    assert (skipped.reason, skipped.last_slot, skipped.finished_at) == (reasons.Superseded(), 300, 400)
    assert (waiting.trigger, waiting.scheduled_at, waiting.last_slot) == ("schedule", 400, 400)
    assert [(each.result, each.span.first) for each in record.said(SlotsPassed)] == [("skipped", 200), ("skipped", 300)]


def test_a_pause_that_takes_the_next_slot_skips_the_one_that_waits_but_not_a_retry():
    record = Record(overlap="queue").tick(100, 200).finish(210, 75).on(220, PauseRequested, "ada", 500).tick(310)
    assert record.fates() == [(100, 1, "waiting"), (200, 1, reasons.Paused("ada")), (300, 1, reasons.Paused("ada"))]
    assert (record.runs[1].finished_at, record.runs[1].open) == (310, 0)


def test_a_pause_that_takes_the_next_slot_skips_the_one_whose_ping_is_awaited():
    record = Record(**WATCHED).tick(100).on(150, PauseRequested, "ada", 500).tick(200)
    assert (record.slots(), record.state.awaited) == ([(100, 2, "skipped")], None)


def test_a_job_that_is_removed_has_no_slots_in_its_pause():
    record = Record().on(10, PauseRequested, "ada", 500).remove(50).on(350, ResumeRequested, "ada")
    assert not record.runs


def test_nothing_is_due_once_the_slot_that_waited_is_given_up():
    record = Record(schedule="@every 1000s", catch_up_seconds=0).given(free_permits=0).tick(1000)
    assert record.given(downtime=Downtime(1010, 1500, "died")).tick(1500).state.owed_since is None
