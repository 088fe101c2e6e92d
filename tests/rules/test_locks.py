"""Whose turn it is, at the job's own lock and at the shared lock "disk"."""

import pytest

from quzenixd.core.model import events
from quzenixd.core.model.decision import LockQueue, PassLock
from quzenixd.core.model.reasons import JobBusy
from quzenixd.core.model.runs import Downtime, Run
from tests.rules.record import DAEMON, NODE, Record, job_with


def run(trigger="schedule", slot=10, **fields):
    return Run(f"{trigger} {slot} {fields}", "a", trigger, slot, slot, 0, **fields)


RERUN = run("rerun", rerun=1)


@pytest.mark.parametrize(
    ("overlap", "process", "runs", "states"),
    [
        pytest.param("skip", DAEMON, [run(), run(slot=20)], "running waiting", id="the oldest first"),
        pytest.param("skip", DAEMON, [run(), run(slot=20, state="running")], "waiting running", id="one is running"),
        pytest.param("skip", DAEMON, [RERUN, run(slot=20)], "waiting running", id="a rerun gives way"),
        pytest.param("skip", NODE, [run(pinned_to="there"), run(slot=20)], "waiting running", id="for another node"),
        pytest.param("skip", NODE, [run("after", pinned_to="there"), run()], "waiting running", id="or its parent's"),
        pytest.param("skip", NODE, [run(pinned_to="here"), run(slot=20)], "running waiting", id="for this node"),
        pytest.param("skip", DAEMON, [run(pinned_to="there"), run(slot=20)], "running waiting", id="only one node"),
        pytest.param("skip", NODE, [run(pinned_to="there", due_at=51), run()], "waiting waiting", id="not yet due"),
        pytest.param("skip", NODE, [run(pinned_to="there", due_at=50), run()], "waiting running", id="just due"),
        pytest.param("allow", DAEMON, [run(), run(slot=20)], "running running", id="side by side"),
        pytest.param("allow", DAEMON, [run(), run("retry")], "running waiting", id="but not for one slot"),
        pytest.param("allow", DAEMON, [run(), run("manual")], "running running", id="a run by hand has no slot"),
        pytest.param("allow", DAEMON, [run("manual"), run()], "running running", id="also if it is first"),
    ],
)
def test_which_of_a_jobs_runs_starts(overlap, process, runs, states):
    assert Record(process, overlap=overlap).given(runs=runs).tick(50).states() == states.split()


@pytest.mark.parametrize(
    ("make", "doing"),
    [
        (lambda: Record().tick(100), "running"),
        (lambda: Record().tick(100).finish(190, 75), "retrying"),
        (lambda: Record().given(free_permits=0).tick(100), "waiting"),
    ],
)
def test_a_skipped_slot_says_what_the_job_was_busy_with(make, doing):
    first, second = make().tick(200).runs
    assert second.reason == JobBusy(first.id, 100, doing)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (LockQueue(), LockQueue(1, 1)),
        (LockQueue(4, 6), LockQueue(4, 7)),
        (LockQueue(None, 2, taken=True), LockQueue(3, 3, taken=True)),
    ],
)
def test_a_run_draws_the_next_ticket_and_only_one(before, after):
    record = Record(lock="disk").given(lock_queue=before, free_permits=0)
    assert record.decide(100, events.Tick).lock_queue == after
    (waiting,) = record.given(lock_queue=after).tick(101).runs
    assert (waiting.lock, waiting.ticket, waiting.node) == ("disk", after.last, "here")
    assert not record.said(PassLock)


def queued(**keys):
    """Its slot 100 has ticket 2."""
    return Record(lock="disk", **keys).given(lock_queue=LockQueue(1, 1)).tick(100)


@pytest.mark.parametrize(
    ("change", "lock"),
    [
        pytest.param(lambda record: record.on(110, events.PauseRequested, "ada", 50), None, id="a pause"),
        pytest.param(lambda record: record.reload(110, window=(105, 150)), None, id="a window"),
        pytest.param(lambda record: record.on(110, events.CancelRequested, "ada"), None, id="a cancel"),
        pytest.param(lambda record: record.given(downtime=Downtime(101, 9000, "died")).tick(9000), None, id="missed"),
        pytest.param(lambda record: record.given(job=job_with()).tick(110), None, id="no lock any more"),
        pytest.param(lambda record: record.reload(110, lock="net"), "net", id="another lock"),
    ],
)
def test_what_makes_a_waiting_run_leave_the_queue(change, lock):
    record = change(queued())
    assert (record.said(PassLock), record.runs[0].lock) == ([PassLock("disk")], lock)


def test_a_rerun_that_gives_way_leaves_the_queue():
    runs = [run("rerun", rerun=1, lock="disk", ticket=1), run(slot=20)]
    assert Record(lock="disk").given(runs=runs, lock_queue=LockQueue(1, 1)).tick(50).runs[0].lock is None


def test_a_newer_slot_inherits_the_turn_of_the_one_that_it_replaces():
    record = queued(overlap="queue").given(lock_queue=LockQueue(1, 9)).tick(200)
    assert [(each.lock, each.ticket) for each in record.runs] == [(None, None), ("disk", 2)]
    assert record.runs[1].node == "here" and not record.said(PassLock)


def test_an_attempt_also_holds_a_lock_that_a_reload_gave_its_job():
    record = Record(lock="disk").tick(100).reload(105, lock="net").finish(110)
    assert record.said(PassLock) == [PassLock("net"), PassLock("disk")]


@pytest.mark.parametrize(
    ("keys", "fields", "unattended", "keeps_it"),
    [
        pytest.param({"nodes": ["gone"]}, {"node": "here"}, False, True, id="its node is up"),
        pytest.param({}, {"state": "running"}, False, True, id="running, and another node will take it over"),
        pytest.param({}, {"state": "running"}, True, False, id="running, and no node that is up has the job"),
        pytest.param({}, {}, False, True, id="any node can start it"),
        pytest.param({"nodes": ["gone", "here"]}, {}, False, True, id="one of its nodes is up"),
        pytest.param({"nodes": ["gone"]}, {}, False, False, id="all of its nodes are down"),
        pytest.param({}, {"pinned_to": "gone"}, False, False, id="pinned to a node that is down"),
        pytest.param({}, {"trigger": "after", "pinned_to": "gone"}, False, False, id="its parent's node is down"),
        pytest.param({}, {"pinned_to": "here"}, False, True, id="pinned to a node that is up"),
        pytest.param({"enabled": False}, {}, False, False, id="not enabled here"),
    ],
)
def test_a_run_that_only_a_dead_node_could_go_on_with_leaves_the_queue(keys, fields, unattended, keeps_it):
    behind = run(slot=20, node="gone", pinned_to="gone", lock="disk", ticket=2)
    runs = [run(**{"node": "gone"} | fields, lock="disk", ticket=1), behind]
    record = Record(NODE, lock="disk", **keys).given(runs=runs, unattended=unattended)
    record.decide(50, events.NodesDown, frozenset(["here"]))
    assert [each.lock for each in record.runs] == ["disk" if keeps_it else None, None]
