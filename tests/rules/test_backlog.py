"""`catch_up: all`. Slots are at 100, 200 and so on."""

import pytest

from quzenixd.core.model import events, troubles
from quzenixd.core.model.decision import ChainProgress
from quzenixd.core.model.reasons import FellBehind, InWindow, NotScheduled, Paused
from quzenixd.core.model.runs import Downtime
from tests.rules.record import Record


def back_at(now, **keys):
    return Record(catch_up="all", **keys).tick(now)


def finish_chain(record, now):
    return record.given(chain_progress=ChainProgress(record.state.root_run, going_on=False)).finish(now)


@pytest.mark.parametrize(("now", "is_behind"), [(100, False), (159, False), (160, True)])
def test_a_slot_begins_a_backlog_only_if_it_is_a_minute_late(now, is_behind):
    record = back_at(now)
    (run,) = record.runs
    assert (run.trigger, run.state) == ("schedule", "running")
    assert record.state.backlog_until == (now if is_behind else None)
    assert record.state.root_run == run.root_run == (run.id if is_behind else None)


def test_two_slots_are_a_backlog_however_young():
    assert back_at(25, schedule="@every 10s").slots() == [(10, 1, "running")]


def test_every_slot_runs_in_order_and_then_the_job_is_on_time_again():
    record = finish_chain(finish_chain(back_at(350), 351), 352).tick(353)
    assert record.slots() == [(100, 1, "succeeded"), (200, 1, "succeeded"), (300, 1, "running")]
    assert record.state.backlog_until == 350
    finish_chain(record, 354)
    assert (record.state.backlog_until, record.state.root_run, record.next_wakeup) == (None, None, 400)


def test_a_slot_that_was_young_enough_runs_however_long_its_turn_takes():
    record = finish_chain(back_at(450, catch_up_seconds=150), 900)
    assert record.fates() == [(100, 2, NotScheduled()), (300, 1, "succeeded"), (400, 1, "running")]


def test_the_slot_of_the_very_moment_belongs_to_the_backlog():
    record = finish_chain(back_at(200, catch_up_seconds=150), 790)
    assert record.fates() == [(100, 1, "succeeded"), (200, 1, "running")]
    record = finish_chain(back_at(200), 201)
    assert record.runs[1].root_run == record.runs[1].id


def test_slots_that_come_due_meanwhile_follow_by_the_same_rule():
    record = finish_chain(finish_chain(back_at(250, catch_up_seconds=150), 790), 791)
    assert record.fates()[2:] == [(300, 4, FellBehind()), (700, 1, "running")]


def test_overlap_skips_a_slot_only_if_the_job_is_not_catching_up():
    assert back_at(100).tick(200).states() == ["running", "skipped"]
    record = back_at(170).tick(200)
    assert record.states() == ["running"]
    assert finish_chain(record, 210).slots()[1:] == [(200, 1, "running")]


def test_a_slot_that_is_on_time_does_not_wait_for_the_last_chain():
    record = back_at(170).finish(171).tick(200)
    assert (record.states(), record.state.backlog_until) == (["succeeded", "running"], None)


@pytest.mark.parametrize(
    ("downtime", "expected"),
    [
        pytest.param((360, 661), [(200, 2, NotScheduled()), (400, 1, "running")], id="longer than catch_up_seconds"),
        pytest.param((361, 661), [(200, 1, "running")], id="just short enough"),
        pytest.param((0, 350), [(200, 1, "running")], id="the one that began the backlog"),
        pytest.param((360, 700), [(200, 1, "running")], id="not over by this clock"),
    ],
)
def test_a_long_downtime_spoils_the_backlog(downtime, expected):
    record = back_at(350, catch_up_seconds=300).given(downtime=Downtime(*downtime, "died"))
    assert finish_chain(record, 661).fates()[1:] == expected


def test_slots_in_a_window_are_skipped_in_their_turn():
    record = finish_chain(back_at(300, window=(150, 250)), 300)
    assert record.fates() == [(100, 1, "succeeded"), (200, 1, InWindow("shut")), (300, 1, "running")]


def test_a_backlog_that_is_all_in_a_window_is_over_at_once():
    record = back_at(350, window=(50, 360))
    assert (record.fates(), record.state.backlog_until) == ([(100, 3, InWindow("shut"))], None)


def test_the_backlog_lasts_as_long_as_its_last_chain():
    record = back_at(350, window=(150, 340)).tick(351)
    assert (record.states(), record.state.backlog_until) == (["running", "skipped"], 350)


def test_a_chain_that_is_stuck_makes_the_job_overdue():
    record = back_at(250, grace_seconds=40).finish(251).follow_until(299)
    assert record.states() == ["succeeded"] and record.alerts == [(291, "opened")]
    assert record.state.incident.trouble == troubles.NotStarted(251, "chain")


def test_a_pause_ends_the_catching_up():
    record = back_at(350).on(355, events.PauseRequested, "ada", 100).tick(400)
    assert record.fates()[1:] == [(200, 2, NotScheduled()), (400, 1, Paused("ada"))]


def test_a_reload_to_newest_ends_the_backlog():
    record = back_at(350).finish(351).reload(360, catch_up="newest")
    assert (record.slots()[1:], record.state.backlog_until) == ([(200, 1, "missed"), (300, 1, "running")], None)


@pytest.mark.parametrize(("now", "states"), [(399, ["waiting"]), (400, ["skipped"])])
def test_a_slots_wait_is_ended_by_a_new_slot_and_not_by_the_rest_of_the_backlog(now, states):
    record = Record(catch_up="all", only_if="x", wait_seconds=900).tick(350).answer(351, 1).tick(now)
    assert record.states() == states
