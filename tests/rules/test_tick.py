"""Which process does what for a job, and when it looks again. Slots are at 100, 200 and so on."""

import pytest

from quzenixd.core.model import events, troubles
from quzenixd.core.model.decision import LockQueue, WaitForPermit
from quzenixd.core.model.runs import Downtime, Run
from tests.rules.record import COMMAND, DAEMON, NODE, WATCHED, Record, job_with


@pytest.mark.parametrize(
    ("facts", "states", "wakeup", "stored"),
    [
        pytest.param({}, ["running"], 200, 200, id="a daemon"),
        pytest.param({"free_permits": 0}, ["waiting"], 200, 0, id="with no permit"),
        pytest.param({"stopping": True}, [], None, 0, id="one that stops"),
        pytest.param({"listed": False}, [], None, 0, id="one that does not list the job"),
        pytest.param({"job": job_with(enabled=False)}, [], None, 0, id="one that has it disabled"),
        pytest.param({"process": COMMAND}, [], None, 0, id="a command"),
    ],
)
def test_what_one_process_leaves_undone_invites_the_others(facts, states, wakeup, stored):
    record = Record().given(**facts).tick(100)
    assert (record.states(), record.next_wakeup, record.state.wake_at) == (states, wakeup, stored)


def test_nobody_is_invited_to_a_job_that_is_disabled_everywhere():
    assert Record(enabled=False).state.wake_at is None


@pytest.mark.parametrize(
    ("process", "keys", "fields", "starts"),
    [
        pytest.param(DAEMON, {}, {"owner": "command"}, False, id="a command's own"),
        pytest.param(COMMAND, {}, {"owner": "command"}, True, id="in that command"),
        pytest.param(COMMAND, {}, {}, False, id="a daemon's, in a command"),
        pytest.param(NODE, {}, {}, True, id="for any node"),
        pytest.param(NODE, {"nodes": ["here"]}, {}, True, id="for this node"),
        pytest.param(NODE, {"nodes": ["there"]}, {}, False, id="for another node"),
        pytest.param(NODE, {"nodes": ["here", "there"]}, {"pinned_to": "there"}, False, id="for another's boot"),
        pytest.param(DAEMON, {"nodes": ["there"]}, {}, True, id="with only one node"),
        pytest.param(DAEMON, {"enabled": False}, {}, False, id="disabled here"),
        pytest.param(DAEMON, WATCHED, {}, False, id="watched here"),
    ],
)
def test_a_run_that_may_not_start_here_is_left_to_the_others(process, keys, fields, starts):
    waiting = Run("id", "a", "schedule", 10, 10, 0, **fields)
    record = Record().given(process=process, job=job_with(**keys), runs=[waiting]).tick(50)
    assert record.states() == ["running" if starts else "waiting"] and not record.said(WaitForPermit)
    assert starts or record.state.wake_at == 0


def test_each_start_takes_a_permit():
    runs = [Run(str(slot), "a", "schedule", slot, slot, 0) for slot in (10, 20, 30)]
    record = Record(overlap="allow").given(runs=runs, free_permits=2).tick(50)
    assert record.states() == ["running", "running", "waiting"] and record.said(WaitForPermit)


@pytest.mark.parametrize(
    ("make", "wakeup"),
    [
        pytest.param(lambda: Record().tick(100).finish(110, 75), 170, id="a retry"),
        pytest.param(lambda: Record().tick(100).finish(190, 75), 200, id="a slot before the retry"),
        pytest.param(lambda: Record(overlap="queue").tick(100, 200), 300, id="a slot in the queue"),
        pytest.param(lambda: Record(lock="x").given(lock_queue=LockQueue(1, 1)).tick(100), 200, id="a shared lock"),
        pytest.param(lambda: Record().on(10, events.PauseRequested, "ada", 500).tick(100), 200, id="a long pause"),
        pytest.param(lambda: Record(window=(150, 900)).tick(100).finish(110, 75).tick(170), 200, id="a long window"),
        pytest.param(lambda: Record(schedule="@manual"), None, id="nothing"),
    ],
)
def test_the_next_look_is_at_the_first_thing_that_comes_due(make, wakeup):
    record = make()
    assert record.next_wakeup == record.state.wake_at == wakeup


def test_a_slot_is_not_skipped_behind_a_retry_that_gives_up():
    record = Record(max_elapsed_seconds=80).tick(100).finish(110, 75).tick(200)
    assert record.states() == ["failed", "running"]


@pytest.mark.parametrize(
    ("keys", "downtime", "now", "state"),
    [
        pytest.param({}, (1010, 1111), 1111, "missed", id="longer than catch_up_seconds"),
        pytest.param({}, (1010, 1110), 1110, "running", id="just as long"),
        pytest.param({"catch_up_seconds": 0}, (1010, 1069), 1069, "running", id="less than a minute"),
        pytest.param({"catch_up_seconds": 0}, (1010, 1070), 1070, "missed", id="a minute"),
        pytest.param({}, (500, 1050), 1050, "running", id="mostly before the slot"),
        pytest.param({}, (1010, 1500), 1499, "running", id="not over by this clock"),
        pytest.param({"window": (1005, 1450)}, (1010, 1500), 1500, "running", id="mostly in a window"),
        pytest.param({"window": (1005, 1350)}, (1010, 1500), 1500, "missed", id="long after the window"),
    ],
)
def test_a_slot_that_waited_through_a_downtime(keys, downtime, now, state):
    record = Record(**{"schedule": "@every 1000s", "catch_up_seconds": 100} | keys).given(free_permits=0).tick(1000)
    (run,) = record.given(free_permits=1, downtime=Downtime(*downtime, "asleep")).tick(now).runs
    assert (run.state, run.reason and run.reason.cause) == (state, "asleep" if state == "missed" else None)


@pytest.mark.parametrize(("trigger", "process"), [("start", DAEMON), ("schedule", COMMAND)])
def test_downtime_spoils_only_a_slot_and_only_in_its_daemon(trigger, process):
    record = Record(schedule="@daily").given(runs=[Run("id", "a", trigger, 10, 10, 0)], free_permits=0)
    assert record.given(process=process, downtime=Downtime(20, 9000, "died")).tick(9000).states() == ["waiting"]


def unattended(record):
    """Seen by a node that does not list it."""
    return record.given(job=job_with(), listed=False, unattended=True)


@pytest.mark.parametrize(
    ("make", "since"),
    [
        pytest.param(lambda record: record, 100, id="its next slot"),
        pytest.param(lambda record: record.tick(100).finish(110, 75), 170, id="a retry"),
        pytest.param(lambda record: record.tick(105), 105, id="an attempt"),
        pytest.param(lambda record: record.given(free_permits=0).tick(105), 100, id="a slot that waits"),
        pytest.param(lambda record: record.on(10, events.PauseRequested, "ada", 240), 300, id="after a pause"),
    ],
)
def test_a_job_whose_nodes_are_down_is_overdue_after_its_own_grace(make, since):
    record = unattended(make(Record(grace_seconds=40))).tick(111).follow_until(999)
    assert record.alerts == [(since + 40, "opened")] and record.state.incident.trouble == troubles.Unattended(since)


def test_the_node_that_watches_over_it_also_reminds():
    record = unattended(Record(grace_seconds=40)).given(job=job_with(remind_after_seconds=500))
    assert record.tick(50).follow_until(999).alerts == [(140, "opened"), (640, "reminder")]


@pytest.mark.parametrize("facts", [{"stopping": True}, {"unattended": False}])
def test_a_node_does_not_watch_over_it_while_it_stops_or_another_is_up(facts):
    assert not unattended(Record()).given(**facts).tick(9000).alerts


def test_nobody_watches_over_a_job_that_has_no_slots_or_is_removed():
    assert unattended(Record(schedule="@manual")).tick(9000).next_wakeup is None
    assert not unattended(Record().remove(50)).tick(9000).alerts


def test_a_node_that_has_the_job_disabled_leaves_its_trouble_as_it_is():
    record = unattended(Record()).given(job=job_with(enabled=False), listed=True).tick(9000, 9001)
    assert (record.state.incident.trouble, record.alerts) == (troubles.Unattended(100), [(9000, "opened")])
