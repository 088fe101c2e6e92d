"""What the job "a" makes of each slot that its parent ends."""

import pytest

from quzenixd.core.model import events, reasons
from quzenixd.core.model.decision import Earlier, EarlierJob, Try
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import HeldBack
from quzenixd.core.model.runs import ParentResult, Run
from tests.rules.record import NODE, Record, parent_tried


def child(**keys):
    return Record(after="parent", **keys)


def ended(record, slot, *, last=None, parent="parent", key=None, **result):
    """The child hears of it 10 s after the slot."""
    last = last or slot
    result = ParentResult("a", parent, (last - slot) // 100 + 1, slot, last, **result)
    return record.on(last + 10, events.ParentEnded, result, key)


def test_a_success_gives_one_run_for_the_same_slot_with_what_the_parent_hands_down():
    record = child().given(earlier=None)
    (run,) = ended(record, 100, key="old-key", node="there", root_run="root", rerun=1, behind_rerun=1, forced=2).runs
    assert (run.trigger, run.scheduled_at, run.key, run.pinned_to) == ("after", 100, "old-key", "there")
    assert (run.root_run, run.rerun, run.behind_rerun, run.forced) == ("root", 1, 1, 2)


def test_the_cursor_follows_the_parents_newest_slot():
    assert ended(ended(child(), 200), 100, rerun=1).state.cursor == 200
    assert ended(child(), 200, parent="former").state.cursor == 1


def test_a_child_that_no_daemon_has_seen_runs_too():
    assert ended(child().given(state=JobState("a")), 100).states() == ["running"]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: child().on(50, events.PauseRequested, "ada", 500), reasons.Paused("ada")),
        (lambda: child(enabled=False), reasons.Disabled()),
        (lambda: child().remove(50), reasons.Removed()),
        (lambda: child().reload(50, after="another"), reasons.ParentChanged()),
    ],
)
def test_why_a_child_skips_a_slot_that_its_parent_has_done(make, reason):
    (record,) = ended(make(), 100).runs
    assert (record.trigger, record.state, record.reason, record.open) == ("after", "skipped", reason, 0)


def test_a_window_only_delays_a_child():
    record = ended(child(window=(50, 300)), 100)
    assert (record.states(), record.next_wakeup) == (["waiting"], 300)
    assert record.tick(300).states() == ["running"]


@pytest.mark.parametrize(
    ("result", "counts"), [("failed", [1, 2]), ("cancelled", [1, 2]), ("skipped", [3]), ("missed", [3])]
)
def test_only_slots_that_had_no_run_in_the_parent_share_a_record(result, counts):
    reason = HeldBack("parent", result)
    record = ended(ended(child(), 100, reason=reason), 200, last=300, reason=reason)
    assert [(run.slots, run.reason) for run in record.runs] == [(count, reason) for count in counts]
    assert record.runs[-1].last_slot == 300 and not record.follow_until(9000).alerts


def test_a_failed_rerun_of_the_parent_is_recorded_as_a_rerun():
    record = ended(child(), 100, rerun=1, reason=HeldBack("parent", "failed"))
    assert (record.runs[0].rerun, record.state.failed_slot, record.state.today) == (1, None, "")


@pytest.mark.parametrize(
    ("keys", "result", "states"),
    [
        ({}, {}, ["running", "skipped", "waiting"]),
        ({"overlap": "skip"}, {}, ["running", "skipped", "skipped"]),
        ({"overlap": "allow"}, {}, ["running", "running", "running"]),
        ({"overlap": "skip"}, {"rerun": 1}, ["running", "waiting", "waiting"]),
        ({"overlap": "skip"}, {"behind_rerun": 1}, ["running", "waiting", "waiting"]),
    ],
)
def test_slots_that_find_the_child_busy(keys, result, states):
    record = ended(ended(ended(child(**keys), 100), 200, **result), 300, **result)
    assert record.states() == states


def test_a_process_that_does_not_know_the_childs_overlap_loses_no_slot():
    record = ended(child(overlap="skip"), 100).given(listed=False)
    assert ended(record, 200).states() == ["running", "waiting"]


@pytest.mark.parametrize(
    ("fields", "last", "is_added"),
    [
        pytest.param({}, 100, False, id="it waits with that slot"),
        pytest.param({}, 200, True, id="the result is for more slots"),
        pytest.param({"scheduled_at": 50}, 100, True, id="another slot"),
        pytest.param({"attempt": 1}, 100, True, id="it has made an attempt"),
        pytest.param({"trigger": "manual"}, 100, True, id="a run by hand"),
    ],
)
def test_a_second_result_for_a_slot_that_waits_adds_nothing(fields, last, is_added):
    waiting = Run(**{"trigger": "after", "scheduled_at": 100} | fields, id="first", job="a", last_slot=100, era=0)
    record = child().given(runs=[waiting], free_permits=0)
    assert len(ended(record, 100, last=last, reason=HeldBack("parent", "missed")).runs) == 1 + is_added


@pytest.mark.parametrize(("newest_try", "result"), [("failed", "failed"), ("cancelled", "cancelled")])
def test_the_gate_holds_back_a_slot_that_its_parent_has_tried_again_in_vain(newest_try, result):
    record = ended(child().given(earlier=parent_tried("running")), 100)
    assert (record.states(), record.next_wakeup, record.state.owed_since) == (["waiting"], 170, 110)
    record.given(earlier=parent_tried(newest_try)).tick(170)
    assert (record.states(), record.runs[0].reason, record.next_wakeup) == (
        ["skipped"],
        HeldBack("parent", result),
        170,
    )


def test_a_retry_that_is_held_back_has_failed():
    record = ended(child(), 100).finish(120, 75).given(earlier=parent_tried("failed")).tick(180)
    assert (record.states(), record.runs[0].reason) == (["failed"], HeldBack("parent", "failed"))


def test_a_rerun_of_a_slot_that_the_parent_never_tried_is_held_back_as_missed():
    record = child().given(runs=[Run("id", "a", "rerun", 100, 100, 0, rerun=1)], earlier=parent_tried(None))
    assert record.tick(500).runs[0].reason == HeldBack("parent", "missed")


@pytest.mark.parametrize(
    ("keys", "ran_on", "state"),
    [
        ({}, "here", "running"),
        ({}, "there", "waiting"),
        ({"nodes": ["here"]}, "there", "running"),
        ({"url": "http://localhost/"}, "there", "running"),
    ],
)
def test_a_command_runs_where_its_parents_newest_try_ran_unless_it_names_nodes(keys, ran_on, state):
    record = Record(NODE, after="parent", **keys).given(earlier=parent_tried("succeeded", node=ran_on))
    assert ended(record, 100, node="a third").states() == [state]


@pytest.mark.parametrize(
    ("event", "done_slot", "state"),
    [
        (events.StartRequested, 100, "waiting"),
        (events.StartRequested, None, "running"),
        (events.RunRequested, 100, "running"),
    ],
)
def test_a_start_with_no_slot_of_the_parents_goes_where_that_last_succeeded(event, done_slot, state):
    parent = EarlierJob("parent", True, False, {100: Try("succeeded", "there")}, done_slot=done_slot)
    record = Record(NODE, after="parent").given(earlier=Earlier(frozenset(), [parent]))
    assert record.on(200, event, "ada", force=True).states() == [state]


@pytest.mark.parametrize(
    ("head", "slots"),
    [
        (lambda record: record, [200]),
        (lambda record: record.tick(200), []),
        (lambda record: record.on(50, events.PauseRequested, "ada", 500), []),
        (lambda record: record.remove(50), []),
    ],
)
def test_a_child_that_leaves_loses_the_newest_slot_that_its_chain_has_yet_to_take(head, slots):
    record = child().given(former_chain=[head(Record()).state]).reload(250, after="another")
    assert record.fates() == [(slot, 1, reasons.ParentChanged()) for slot in slots]


def test_a_child_with_another_parent_loses_the_slots_that_wait():
    record = ended(ended(child(), 100), 200).reload(250, after="another")
    assert record.fates() == [(100, 1, "running"), (200, 1, reasons.ParentChanged())]
    assert (record.runs[1].state, record.state.former_parent) == ("skipped", "parent")


def test_a_child_with_another_time_zone_keeps_them():
    record = ended(ended(child(), 100), 200).reload(250, timezone="Europe/Berlin")
    assert (record.states(), record.state.former_parent) == (["running", "waiting"], None)


def test_a_failing_parent_does_not_hold_a_slot_that_it_has_done():
    record = child().given(earlier=parent_tried("succeeded", is_failing=True))
    assert ended(record, 100).states() == ["running"]


def test_slots_join_the_queue_behind_a_rerun_until_the_child_has_caught_up():
    record = ended(ended(child(overlap="skip"), 100, behind_rerun=1), 200, behind_rerun=1).finish(305)
    assert ended(record, 300).states() == ["succeeded", "running", "waiting"]


@pytest.mark.parametrize(("rerun", "root_run"), [(1, "root"), (0, None)])
def test_a_step_that_is_skipped_is_on_record_for_the_rerun_that_it_belongs_to(rerun, root_run):
    assert ended(child(enabled=False), 100, rerun=rerun, root_run="root").runs[0].root_run == root_run
