"""A series of reruns. It is asked for at 500, for the slots 100 and 200. The job's own next slot is at 1000."""

import pytest

from quzenixd.core.model import events
from quzenixd.core.model.decision import ChainProgress, NextRerun
from quzenixd.core.model.domain_events import FailedRerun, RerunNotification, RunsCancelled, SeriesBegun, SeriesEnded
from quzenixd.core.model.job_state import Series
from quzenixd.core.model.reasons import AlreadyRerunning, EarlierStep
from quzenixd.core.model.runs import Attempt, Run
from tests.rules.record import WATCHED, Record, parent_tried

FAILED = FailedRerun("child", "its-run", Attempt("exit_code", 1))


def idle(**keys):
    return Record(**{"schedule": "@every 1000s"} | keys)


def asked(record=None, **options):
    return (record or idle()).on(500, events.RerunRequested, "ada", slots=(100, 200), **options)


def offer(record, now, slot, *, succeeded=False):
    """The store has looked the next slot up."""
    return record.given(next_rerun=NextRerun(record.state.series.id, slot, "old-key", "there", succeeded)).tick(now)


def end_chain(record, now, **how):
    progress = ChainProgress(record.state.root_run, going_on=False, **how)
    return record.given(chain_progress=progress, next_rerun=None).tick(now)


def endings(record):
    return [each.series.ending for each in record.said(SeriesEnded)]


@pytest.mark.parametrize("option", ["even_if_done", "ignores_windows", "force"])
def test_a_series_remembers_what_was_asked_and_its_runs_inherit_it(option):
    record = asked(**{option: True})
    series = record.state.series
    forced, ignores_windows = option == "force", option == "ignores_windows"
    assert series == Series(series.id, "ada", 500, 2, option == "even_if_done", ignores_windows, forced=forced)
    assert record.said(SeriesBegun) == [SeriesBegun(series, (100, 200))] and record.next_wakeup == 500
    (run,) = offer(record.given(free_permits=0), 500, 100).runs
    assert (run.trigger, run.rerun, run.key, run.pinned_to) == ("rerun", 1, "old-key", "there")
    assert (run.forced, run.ignores_windows) == (forced, ignores_windows)


def test_each_slot_waits_for_the_chain_of_the_one_before():
    record = offer(asked(), 500, 100)
    assert record.state.root_run == record.runs[0].root_run == record.runs[0].id and record.next_wakeup == 560
    offer(record.finish(510), 511, 200)
    for progress in (ChainProgress(record.state.root_run, going_on=True), ChainProgress("another", going_on=False)):
        assert record.given(chain_progress=progress).tick(520).next_wakeup == 580 and len(record.runs) == 1
    offer(end_chain(record, 530), 530, 200)
    assert (record.state.series.begun, record.state.series.slot, endings(record)) == (2, 200, [])
    end_chain(record.finish(540), 540)
    assert record.slots() == [(100, 1, "succeeded"), (200, 1, "succeeded")]
    assert (endings(record), record.next_wakeup) == (["finished"], 1000)


def test_a_failure_in_the_chain_ends_the_series_with_one_message_and_no_incident():
    record = end_chain(offer(asked(), 500, 100).finish(510, 1), 510, failed=FAILED).tick(511)
    (told,) = record.said(RerunNotification)
    assert (told.series.id, told.failed, endings(record)) == (record.state.series.id, FAILED, ["failed"])
    assert (record.alerts, record.state.failures) == ([], 0)


def test_a_cancel_in_the_chain_ends_the_series_without_a_message():
    record = end_chain(offer(asked(), 500, 100).finish(510), 510, cancelled=True)
    assert endings(record) == ["cancelled"] and not record.said(RerunNotification)


@pytest.mark.parametrize(
    "stop",
    [
        pytest.param(lambda record: record.on(511, events.CancelRequested, "bob"), id="cancelled"),
        pytest.param(lambda record: record.reload(511, enabled=False).on(511, events.Dropped), id="disabled"),
    ],
)
def test_a_step_that_outlives_its_series_is_told_of_once_if_it_fails(stop):
    record = stop(offer(asked(), 500, 100).finish(510))
    progress = ChainProgress(record.runs[0].id, going_on=True, failed=FAILED)
    record.given(chain_progress=progress, next_rerun=None).tick(520).tick(521)
    assert [told.failed for told in record.said(RerunNotification)] == [FAILED]
    assert endings(record) == ["cancelled"]


def test_a_removed_job_follows_no_chain():
    assert offer(asked(), 500, 100).finish(510).remove(511).state.root_run is None


def test_a_failure_in_the_chain_of_a_catch_up_is_no_failed_rerun():
    record = end_chain(Record(catch_up="all").tick(170).finish(171), 171, failed=FAILED)
    assert record.state.root_run is None and not record.said(RerunNotification)


@pytest.mark.parametrize(("even_if_done", "states", "wakeup"), [(False, [], 500), (True, ["running"], 560)])
def test_a_slot_that_has_succeeded_meanwhile_is_left_out(even_if_done, states, wakeup):
    record = offer(asked(even_if_done=even_if_done), 500, 100, succeeded=True)
    assert (record.states(), record.next_wakeup, record.state.series.begun) == (states, wakeup, 1)


def test_a_slot_that_was_looked_up_for_another_series_does_not_run():
    record = asked().given(next_rerun=NextRerun("another", 100, None, None, False)).tick(501)
    assert (record.runs, record.next_wakeup) == ([], 501)


@pytest.mark.parametrize(
    ("slot", "state", "begun", "wakeup"),
    [
        (100, "running", 0, 1000),
        (100, "failed", 0, 501),
        (100, "skipped", 1, 561),
        (100, "missed", 1, 561),
        (300, "running", 1, 561),
    ],
)
def test_another_run_of_the_same_slot_decides_first(slot, state, begun, wakeup):
    record = asked(idle(overlap="allow")).given(runs=[Run("other", "a", "retry", slot, slot, 0, state)])
    assert (offer(record, 501, 100).state.series.begun, record.next_wakeup) == (begun, wakeup)


@pytest.mark.parametrize(("ignores_windows", "states", "wakeup"), [(False, [], 700), (True, ["running"], 560)])
def test_a_window_holds_a_range_but_not_a_single_slot(ignores_windows, states, wakeup):
    record = offer(asked(idle(window=(400, 700)), ignores_windows=ignores_windows), 500, 100)
    assert (record.states(), record.next_wakeup) == (states, wakeup)


def test_a_pause_holds_the_series():
    record = offer(asked(idle().on(400, events.PauseRequested, "ada", 300)), 500, 100)
    assert (record.runs, record.next_wakeup) == ([], 700)
    assert record.tick(700).states() == ["running"]


def test_the_series_waits_while_the_job_is_busy():
    record = offer(asked(idle().on(400, events.StartRequested, "ada")), 500, 100)
    assert record.states() == ["running"] and record.finish(510).slots()[1:] == [(100, 1, "running")]


def test_the_series_waits_for_the_chain_of_a_catch_up():
    record = Record(catch_up="all", schedule="@every 200s").tick(450)
    assert asked(record).state.root_run == record.runs[0].id


def test_a_job_has_one_series_at_a_time():
    assert asked().send(501, events.RerunRequested, "bob", slots=(100,)) == AlreadyRerunning("ada")


def test_a_new_series_does_not_wait_for_the_chain_of_a_cancelled_one():
    record = offer(asked(), 500, 100).finish(500).on(500, events.CancelRequested, "ada").given(next_rerun=None)
    assert offer(asked(record), 500, 200).states() == ["succeeded", "running"]


@pytest.mark.parametrize(
    ("earlier", "force", "refusal"),
    [
        (parent_tried("succeeded"), False, None),
        (parent_tried("failed"), False, EarlierStep("parent", "failed")),
        (parent_tried("succeeded", is_failing=True), False, EarlierStep("parent", "failing")),
        (parent_tried("failed", is_failing=True), True, None),
    ],
)
def test_a_rerun_of_a_child_asks_the_gate_about_its_first_slot(earlier, force, refusal):
    record = Record(after="parent").given(earlier=earlier)
    assert record.send(500, events.RerunRequested, "ada", force, (100, 5000)) == refusal


@pytest.mark.parametrize(
    ("target", "ended", "cancelled"),
    [(None, True, "rerun"), ("series", True, "rerun"), ("rerun", True, "rerun"), ("start", False, "start")],
)
def test_cancel_ends_the_series_and_leaves_a_run_beside_it(target, ended, cancelled):
    record = offer(asked(idle(overlap="allow")), 500, 100).on(501, events.StartRequested, "ada")
    ids = {"series": record.state.series.id} | {run.trigger: run.id for run in record.runs}
    record.on(502, events.CancelRequested, "bob", ids.get(target))
    assert endings(record) == ["cancelled"] * ended and record.said(RunsCancelled) == [RunsCancelled(1, False)]
    assert [run.trigger for run in record.runs if run.cancelled_by] == [cancelled]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda record: record.remove(600), id="removed"),
        pytest.param(lambda record: record.reload(600, **WATCHED), id="now watched"),
        pytest.param(lambda record: record.on(600, events.DatabaseRestored), id="restored"),
    ],
)
def test_what_else_cancels_a_series(change):
    assert endings(change(asked())) == ["cancelled"]


def test_a_failure_ends_the_series_at_once_although_another_branch_of_the_chain_goes_on():
    record = offer(asked(), 500, 100).finish(510)
    root_run = record.state.root_run
    record.given(chain_progress=ChainProgress(root_run, going_on=True, failed=FAILED)).tick(520)
    assert (endings(record), record.state.root_run) == (["failed"], root_run)


@pytest.mark.parametrize(("skipped", "going_on", "incomplete"), [(True, False, 1), (True, True, 0), (False, False, 0)])
def test_a_slot_in_which_a_step_did_not_run_is_counted_when_its_chain_has_ended(skipped, going_on, incomplete):
    record = offer(asked(), 500, 100).finish(510).given(next_rerun=None)
    record.given(chain_progress=ChainProgress(record.state.root_run, going_on, skipped=skipped)).tick(520, 521)
    assert (record.state.series.incomplete, endings(record)) == (incomplete, [])
