"""`needs`. The job has a slot every 100 s, and so has "dump", which it needs."""

import pytest
from msgspec.structs import replace

from quzenixd.core.model.decision import Needed, PassLock
from quzenixd.core.model.events import RetryRequested, RunRequested, StartRequested
from quzenixd.core.model.job_state import Incident, JobState, Pause, Undone
from quzenixd.core.model.reasons import Cancelled, HeldBack, InWindow, JobBusy, NeedUnmet, NotScheduled, Superseded
from quzenixd.core.model.runs import Wait
from quzenixd.core.model.troubles import NotYetWell
from quzenixd.core.policy import needs
from tests.rules.record import COMMAND, Record, job_with

INCIDENT = Incident("id", 0, NotYetWell(False), 0, 0, 0)
FAILED = Undone(100, "failed", Cancelled(), "owed")
HELD = Undone(100, "skipped", HeldBack("head", "failed"), "told in its own way")
EXCUSED = Undone(100, "skipped", InWindow("night"), "excused")
BUSY = Undone(200, "skipped", JobBusy("run", 100, "running"), "excused")
TOLD = "told in its own way"


def dump(at_work=None, name="dump", **fields):
    usual = {
        "schedule": "@every 100s",
        "active": 1,
        "cursor": 100,
        "done_slot": 100,
        "records": 1,
        "notify": "team,ops",
    }
    return Needed(JobState(name, **usual | fields), at_work)


def child(**fields):
    return dump(**{"schedule": "@after head"} | fields)


def head(at_work=None, **fields):
    return dump(at_work, "head", **fields)


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        ([dump()], None),
        ([dump(cursor=50, done_slot=0)], ("at_work", "owed")),
        ([dump(100, done_slot=None)], ("at_work", "owed")),
        ([dump(100, incident=INCIDENT)], ("at_work", TOLD)),
        ([dump(100, pauses=(Pause(0, 999, "ada"),))], ("at_work", "excused")),
        ([dump(awaited=100)], ("at_work", "owed")),
        ([dump(0)], None),  # the rerun of an older slot
        ([dump(done_slot=None)], ("no_slot", "owed")),
        ([dump(active=0, records=0, cursor=0)], ("no_slot", "owed")),
        ([dump(active=0, cursor=0)], ("skipped", "excused")),
        ([dump(undone=FAILED)], ("failed", "owed")),
        ([dump(undone=FAILED, incident=INCIDENT)], ("failed", TOLD)),
        ([dump(undone=FAILED, incident=replace(INCIDENT, healed=True))], ("failed", "owed")),
        ([dump(undone=FAILED, incident=INCIDENT, notify="ops")], ("failed", "owed")),
        ([dump(undone=Undone(100, "missed", NotScheduled(), "owed"))], ("missed", "owed")),
        ([dump(undone=EXCUSED)], ("skipped", "excused")),
        ([dump(failed_key="key")], ("failed", "owed")),
        ([dump(undone=BUSY, cursor=200)], None),
        ([dump(undone=replace(BUSY, reason=Superseded()), cursor=200)], None),
        ([dump(undone=BUSY, cursor=200, failed_key="key")], ("skipped", "excused")),
        ([dump(undone=BUSY, cursor=200, done_slot=0)], ("skipped", "excused")),
        ([dump(undone=BUSY, cursor=200, done_slot=None)], ("skipped", "excused")),
        ([child(undone=replace(HELD, slot=200)), head(undone=BUSY, cursor=200)], None),
        ([child(), head()], None),
        ([child(), head(100)], ("at_work", "owed")),
        ([child(), head(cursor=0)], ("at_work", "owed")),
        ([child(undone=HELD), head(undone=FAILED, incident=INCIDENT)], ("skipped", TOLD)),
        ([child(undone=HELD), head(undone=EXCUSED)], ("skipped", "excused")),
        ([child(undone=FAILED), head(undone=EXCUSED)], ("failed", "owed")),
    ],
)
def test_how_a_needed_job_stands(chain, expected):
    found = needs.most_in_the_way(job_with(needs=["dump"], notify=["team"]), 100, [chain], 100)
    assert found == (expected and NeedUnmet("dump", *expected))


def test_a_step_does_not_wait_for_a_catch_up_that_waits_for_it():
    catching_up = [dump(cursor=0, backlog_until=100, root_run="run")]
    assert needs.most_in_the_way(job_with(after="dump"), 100, [catching_up], 100) is None
    assert needs.most_in_the_way(job_with(), 100, [catching_up], 100).problem == "at_work"


@pytest.mark.parametrize("done_slot", [100, None])
def test_a_step_waits_for_a_catch_up_that_has_not_reached_its_slot(done_slot):
    catching_up = [dump(backlog_until=300, root_run="run", done_slot=done_slot)]
    assert needs.most_in_the_way(job_with(after="other"), 300, [catching_up], 300).problem == "at_work"


def test_of_several_one_at_work_comes_first_and_then_the_one_that_nobody_has_heard_of():
    chains = [[dump(name="a", undone=EXCUSED)], [dump(name="b", undone=FAILED)], [dump(100, "c")]]
    assert [needs.most_in_the_way(job_with(), 100, chains[:count], 100).job for count in (1, 2, 3)] == ["a", "b", "c"]


def needing(needed, **keys):
    return Record(needs=["dump"], **keys).given(needed=[[needed]])


def test_it_waits_for_a_job_at_work_with_no_lock_and_no_deadline_and_looks_again_each_minute():
    record = needing(dump(100), lock="disk", grace_seconds=5).tick(100, 110)
    assert (record.runs[0].wait, record.runs[0].lock) == (Wait(NeedUnmet("dump", "at_work")), None)
    assert (record.next_wakeup, record.alerts, record.said(PassLock)) == (120, [], [])
    assert record.given(needed=[[dump()]]).tick(115).started() == [1] and record.runs[0].wait is None


@pytest.mark.parametrize(("facts", "is_owed"), [({"undone": FAILED}, True), ({"undone": EXCUSED}, False)])
def test_anything_else_skips_the_slot_which_is_owed_unless_that_one_was_excused(facts, is_owed):
    record = needing(dump(**facts), grace_seconds=50).tick(100).follow_until(190)
    assert record.states() == ["skipped"] and not record.started()
    assert record.alerts == [(150, "opened")] * is_owed


def test_a_failure_that_the_same_people_have_heard_of_is_not_told_again():
    record = needing(dump(undone=FAILED, incident=INCIDENT), grace_seconds=50, notify=["team"]).tick(100, 190)
    assert record.fates() == [(100, 1, NeedUnmet("dump", "failed", TOLD))] and not record.alerts


def test_wait_seconds_count_from_the_first_not_now():
    record = needing(dump(100), wait_seconds=30).tick(100).given(needed=[[dump(undone=FAILED)]]).tick(110)
    assert (record.runs[0].wait.since, record.next_wakeup) == (110, 120)
    assert record.tick(120).next_wakeup == 140
    assert record.given(needed=[[dump(100)]]).tick(140).states() == ["waiting"]
    assert record.given(needed=[[dump(undone=FAILED)]]).tick(150).states() == ["skipped"]


def test_needs_and_the_condition_share_one_wait():
    record = needing(dump(undone=FAILED), wait_seconds=30, only_if="ready").tick(100)
    assert not record.started()
    assert record.given(needed=[[dump()]]).tick(129).answer(130, 1).states() == ["skipped"]


def test_a_wait_for_a_job_at_work_ends_at_the_next_slot():
    record = needing(dump(100, cursor=200)).tick(100, 200)
    assert record.fates() == [(100, 1, NeedUnmet("dump", "at_work")), (200, 1, "waiting")] and record.state.debt


@pytest.mark.parametrize(("then", "alerts"), [(dump(200, cursor=200), [(200, "opened")]), (dump(cursor=200), [])])
def test_a_later_slot_that_only_waits_does_not_mean_that_the_job_is_running_again(then, alerts):
    record = needing(dump(undone=FAILED), grace_seconds=100).tick(100).given(needed=[[then]]).tick(200)
    assert record.alerts == alerts


def test_a_queued_slot_is_judged_only_when_its_turn_comes():
    record = needing(dump(), overlap="queue").tick(100).given(needed=[[dump(cursor=200, undone=FAILED)]]).tick(200)
    assert record.states() == ["running", "waiting"] and record.runs[1].wait is None


def test_a_retry_is_judged_when_it_is_due_and_then_ends_with_its_own_failure():
    record = needing(dump(), retry_delay_seconds=10).tick(100).given(needed=[[dump(undone=FAILED)]]).finish(101, 75)
    assert record.states() == ["waiting"] and record.tick(111).states() == ["failed"]


def test_with_no_daemon_start_does_not_wait_for_a_slot_that_nobody_will_claim():
    record = needing(dump(cursor=0)).given(process=COMMAND)
    assert record.send(150, StartRequested, "ada") == NeedUnmet("dump", "at_work")


def test_by_hand_run_looks_once_retry_is_refused_and_force_passes():
    assert needing(dump(100)).on(10, RunRequested, "ada").states() == ["skipped"]
    record = needing(dump(undone=FAILED)).tick(100)
    assert record.send(110, RetryRequested, "ada") == NeedUnmet("dump", "failed")
    assert record.on(111, RetryRequested, "ada", force=True).started() == [1]
    assert needing(dump(undone=FAILED)).on(10, StartRequested, "ada").states() == ["skipped"]
    assert (
        needing(dump(undone=FAILED)).tick(100).given(needed=[[dump(100)]]).on(110, RetryRequested, "ada").runs[1].wait
    )


def test_the_ledger_keeps_the_newest_slot_for_those_who_need_the_job():
    record = Record().tick(100).finish(101, 1)
    assert record.state.undone == Undone(100, "failed", record.runs[0].reason, "owed")
    assert record.on(110, RetryRequested, "ada").finish(111).state.undone is None
    record.tick(200, 300).finish(301)
    assert (record.state.undone.slot, record.state.undone.standing, record.state.done_slot) == (300, "excused", 200)
    assert record.tick(400).finish(401).state.undone is None


def test_once_the_needed_job_has_succeeded_the_run_waits_for_nothing_but_its_turn():
    record = needing(dump(undone=FAILED), wait_seconds=30).tick(100)
    assert record.given(needed=[[dump()]], free_permits=0).tick(110).runs[0].wait is None


def test_only_skips_for_one_reason_share_a_record():
    record = needing(dump(undone=FAILED, cursor=1000)).tick(100, 200)
    record.given(needed=[[dump(undone=EXCUSED, cursor=1000)]]).tick(300)
    assert (record.slots(), record.state.records) == ([(100, 2, "skipped"), (300, 1, "skipped")], 2)
    assert [run.open for run in record.runs] == [0, 1]


@pytest.mark.parametrize(
    ("own", "above", "problem"),
    [
        (None, None, None),
        ("succeeded", "succeeded", None),
        ("succeeded", "failed", None),
        ("failed", "succeeded", "failed"),
        ("cancelled", None, "cancelled"),
        ("running", None, "at_work"),
        ("failed", "waiting", "at_work"),
    ],
)
def test_an_old_slot_needs_the_same_slot_of_a_job_with_its_schedule(own, above, problem):
    unmet = needs.unmet_in_the_same_slot("dump", 100, [own, above])
    assert unmet == (problem and NeedUnmet("dump", problem, slot=None if problem == "at_work" else 100))
