"""Jobs that report by ping. Slots are at 1000, 2000 and so on, and the grace is 300 s."""

import pytest

from quzenixd.core.model import troubles
from quzenixd.core.model.domain_events import AttemptFinished
from quzenixd.core.model.events import EndPinged, PauseRequested, StartPinged
from quzenixd.core.model.reasons import ExitCode, Interrupted, InWindow, JobBusy, NoPing, NotScheduled, SingleAttempt
from quzenixd.core.model.runs import Downtime
from tests.rules.record import WATCHED, Record

SHUT = InWindow("shut")


def watched(**keys):
    return Record(**{"schedule": "@every 1000s", "grace_seconds": 300} | WATCHED | keys)


@pytest.mark.parametrize(
    ("keys", "now", "slot", "extra"),
    [
        pytest.param({}, 1010, 1000, 0, id="after its slot"),
        pytest.param({}, 940, 1000, 0, id="a minute early"),
        pytest.param({}, 939, 939, 1, id="earlier still"),
        pytest.param({"grace_seconds": 20}, 979, 979, 1, id="earlier than the grace is long"),
        pytest.param({"window": (990, 1100)}, 980, 980, 1, id="before a slot in a window"),
        pytest.param({"window": (1100, 1200)}, 980, 1000, 0, id="before a slot outside the window"),
        pytest.param({"schedule": "@manual"}, 500, 500, 0, id="with no schedule"),
    ],
)
def test_which_slot_a_ping_is_for(keys, now, slot, extra):
    record = watched(**keys).on(now, EndPinged, 0)
    (run,) = record.runs
    assert (run.trigger, run.state, run.scheduled_at, run.extra) == ("ping", "succeeded", slot, extra)


def test_a_slot_whose_ping_came_early_is_not_awaited():
    assert not watched().on(950, EndPinged, 0).follow_until(1999).alerts


def test_a_ping_in_a_pause_takes_no_slot():
    assert watched().on(900, PauseRequested, "ada", 500).on(990, EndPinged, 0).runs[0].scheduled_at == 990


@pytest.mark.parametrize(
    ("pings", "extra"),
    [
        pytest.param([(1010, 0), (1500, 0)], 1, id="after a success"),
        pytest.param([(1010, 1), (1500, 0)], 0, id="after a failure"),
        pytest.param([(1500, 0)], 0, id="after silence"),
        pytest.param([(940, 0), (1010, 1), (1500, 0)], 1, id="after an early success and a failure"),
        pytest.param([(939, 0), (1010, 1), (1500, 0)], 0, id="after a success for no slot and a failure"),
        pytest.param([(500, 1), (600, 0)], 1, id="before the first slot"),
    ],
)
def test_only_a_slots_first_success_is_no_extra(pings, extra):
    record = watched()
    for now, exit_code in pings:
        record.follow_until(now).on(now, EndPinged, exit_code)
    assert record.runs[-1].extra == extra


def test_a_failure_is_reported_with_its_exit_code_and_output():
    record = watched().on(1000, StartPinged).on(1020, EndPinged, 3, b"the end", left_out=100)
    (attempt,) = [each.attempt for each in record.said(AttemptFinished)]
    assert (attempt.outcome, attempt.output, attempt.output_offset) == ("exit_code", b"the end", 100)
    assert (attempt.output_bytes, attempt.started_at, attempt.finished_at, attempt.duration) == (107, 1000, 1020, 20)
    assert record.runs[0].reason == SingleAttempt(ExitCode(3), reported=True)


def test_a_success_with_no_start_is_never_too_fast():
    assert watched(min_duration_seconds=5).on(1000, EndPinged, 0).states() == ["succeeded"]


@pytest.mark.parametrize(
    ("keys", "starts", "states"),
    [
        pytest.param({}, [(0, None), (9, None)], "running", id="the client tries again"),
        pytest.param({}, [(0, None), (10, None)], "failed running", id="a second start"),
        pytest.param({"overlap": "allow"}, [(0, None), (1, None)], "running running", id="runs may overlap"),
        pytest.param({}, [(0, "a"), (50, "a")], "running", id="the same rid"),
        pytest.param({}, [(0, "a"), (1, "b")], "running running", id="another rid"),
        pytest.param({}, [(0, "a"), (20, "b"), (40, "c"), (45, None)], "running " * 3, id="soon after the newest"),
        pytest.param({}, [(0, "a"), (301, "b")], "failed running", id="the first has been reported as hanging"),
        pytest.param({}, [(n, str(n)) for n in range(11)], "failed" + " running" * 10, id="the eleventh"),
    ],
)
def test_what_a_start_does_to_the_runs_under_way(keys, starts, states):
    record = watched(**keys)
    for seconds, rid in starts:
        record.follow_until(1000 + seconds).on(1000 + seconds, StartPinged, rid)
    assert record.states() == states.split()
    ends = [(each.attempt.outcome, each.attempt.cause) for each in record.said(AttemptFinished)]
    assert ends == [("interrupted", Interrupted("new_start"))] * states.count("failed")


@pytest.mark.parametrize(
    ("started", "ended", "expected"),
    [
        (["a", "b"], "a", [("a", "succeeded"), ("b", "running")]),
        (["a", "b", "c"], None, [("a", "running"), ("b", "running"), ("c", "succeeded")]),
        ([None], "a", [("a", "succeeded")]),
        (["a"], "b", [("a", "running"), ("b", "succeeded")]),
    ],
)
def test_an_end_is_matched_to_its_start_by_the_rid(started, ended, expected):
    record = watched()
    for rid in started:
        record.on(1000, StartPinged, rid)
    assert [(run.key, run.state) for run in record.on(1020, EndPinged, 0, rid=ended).runs] == expected


@pytest.mark.parametrize(("seconds", "runs"), [(1799, 1), (1800, 2)])
def test_a_rid_is_remembered_for_half_an_hour(seconds, runs):
    record = watched(schedule="@manual").on(5000, EndPinged, 0, rid="a").on(5000 + seconds, EndPinged, 0, rid="a")
    assert len(record.runs) == runs


def test_a_success_after_a_failure_of_the_same_rid_is_news():
    assert watched().on(1000, EndPinged, 1, rid="a").on(1001, EndPinged, 0, rid="a").states() == ["failed", "succeeded"]


def test_a_slot_with_no_ping_is_missed_when_its_grace_is_over():
    record = watched().tick(1000)
    assert (record.runs, record.next_wakeup) == ([], 1300)
    assert record.tick(1300).fates() == [(1000, 1, NoPing())] and record.states() == ["missed"]
    assert record.alerts == [(1300, "opened")] and record.next_wakeup == 2000


def test_a_slot_with_no_ping_is_missed_when_the_next_one_comes():
    record = watched(grace_seconds=1500).follow_until(2000)
    assert (record.fates(), record.state.awaited) == ([(1000, 1, NoPing())], 2000)
    assert record.follow_until(2999).alerts == [(2500, "opened")]


@pytest.mark.parametrize(
    ("window", "fates", "awaited"),
    [
        (None, [(1000, 2, NotScheduled())], 3000),
        ((2500, 3500), [(1000, 1, NotScheduled()), (3000, 1, SHUT)], 2000),
        ((500, 3500), [(1000, 3, SHUT)], None),
    ],
)
def test_after_downtime_the_newest_slot_outside_the_windows_is_awaited(window, fates, awaited):
    record = watched(window=window).tick(3100)
    assert (record.fates(), record.state.awaited) == (fates, awaited)


def test_a_slot_is_skipped_while_a_run_is_under_way_unless_that_hangs():
    record = watched(warn_after_seconds=5000).on(1000, StartPinged).follow_until(2000)
    assert record.fates()[1:] == [(2000, 1, JobBusy(record.runs[0].id, 1000, "running"))]
    assert record.states()[1:] == ["skipped"]
    assert watched().on(1000, StartPinged).follow_until(2000).state.awaited == 2000


@pytest.mark.parametrize(
    ("downtime", "overdue_at"),
    [
        pytest.param((1100, 1200), 1500, id="the grace counts again from the start"),
        pytest.param((900, 1200), 1500, id="the slot fell into it"),
        pytest.param((500, 900), 1300, id="it was over before the slot"),
    ],
)
def test_a_daemon_that_is_down_hears_no_ping(downtime, overdue_at):
    since, until = downtime
    record = watched().follow_until(since).given(downtime=Downtime(since, until, "stopped")).tick(until)
    assert record.stored(updated_at=until).follow_until(1999).alerts == [(overdue_at, "opened")]
    assert record.runs[0].finished_at == overdue_at


def test_restarts_put_the_alert_off_only_until_the_daemon_has_been_up_for_twice_the_grace():
    record = watched().tick(1000)
    for since in (1200, 1410):
        record.given(downtime=Downtime(since, since + 10, "died")).tick(since + 10).stored(updated_at=since + 10)
        record.tick(since + 20)
    assert record.follow_until(1999).alerts == [(1000 + 2 * 300 + 2 * 10, "opened")]


@pytest.mark.parametrize(
    ("keys", "downtime", "overdue_at"),
    [
        pytest.param({}, (1100, 1400), 1700, id="its end may have come meanwhile"),
        pytest.param({"warn_after_seconds": 200}, (1100, 1400), 1600, id="with a short warn_after_seconds"),
        pytest.param({"warn_after_seconds": 600}, (1100, 1400), 1700, id="with a long one"),
        pytest.param({"warn_after_seconds": 600}, (1100, 1200), 1600, id="it has time left anyway"),
        pytest.param({}, (1300, 1400), 1400, id="it was overdue before"),
    ],
)
def test_a_run_under_way_gets_time_after_a_downtime(keys, downtime, overdue_at):
    record = watched(**keys).on(1000, StartPinged).given(downtime=Downtime(*downtime, "died")).tick(downtime[1])
    assert record.follow_until(1999).alerts == [(overdue_at, "opened")]
    assert isinstance(record.state.incident.trouble, troubles.Hanging)


def test_the_grace_of_an_awaited_ping_begins_again_when_the_run_before_it_ends():
    record = watched().on(1000, StartPinged).follow_until(2000).on(2100, EndPinged, 0)
    assert (record.state.awaited, record.state.owed_since, record.next_wakeup) == (2000, 2100, 2400)


def test_a_ping_after_a_slot_in_a_window_is_an_extra():
    assert watched(window=(900, 1100)).on(1500, EndPinged, 0).runs[-1].extra == 1
