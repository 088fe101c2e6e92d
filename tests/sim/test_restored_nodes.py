"""Nodes whose shared database goes back in time, and what must not be taken for that."""

from collections import Counter

import pytest

from quzenixd.store import owners

JOBS = {"tick": {"schedule": "* * * * *"}, "by-hand": {"schedule": "0 0 1 1 *"}}


@pytest.fixture
def node(stage):
    stage.shared = True
    stage.behaviour = lambda job, _: (1000 if job == "by-hand" else 0, 0)
    return lambda name: stage.start(JOBS, node=name, lock_timeout_seconds=60).process


def restores(stage):
    return [alert for alert in stage.hook.alerts if "older copy" in alert.text]


def assert_nothing_ran_twice(stage):
    assert max(Counter((seen.job, seen.slot) for seen in stage.starts).values()) == 1
    assert not stage.violations


@pytest.mark.parametrize(("before_a_slot", "missed"), [(0.01, 3), (30, 2)])
def test_running_nodes_repair_one_restore_once_and_the_next_one_too(stage, node, before_a_slot, missed):
    node("a"), node("b")
    for count in (1, 2):
        restore = stage.run(10).back_up()
        stage.run(180 - stage.now % 60 - before_a_slot)
        restore()
        stage.run(70)
        assert [run["slots"] for run in stage.runs("tick") if run["state"] == "missed"] == [missed] * count
        assert len(stage.hook.alerts) == len(restores(stage)) == count
        assert stage.runs("tick")[-1]["state"] == "succeeded"
    assert_nothing_ran_twice(stage)


@pytest.mark.parametrize("copy_knows_the_processes", [True, False])
def test_stopped_nodes_repair_it_once_however_late_one_starts(stage, node, copy_knows_the_processes):
    a, b = node("a"), node("b")
    restore = stage.run(10).back_up()
    if not copy_knows_the_processes:
        stage.stop(process=a).stop(process=b)
        a, b = node("a"), node("b")
    stage.run(130).stop(process=a).run(60).stop(process=b)
    restore()
    node("a")
    stage.run(200)
    node("b")
    stage.run(60).stop()
    node("b")
    (alert,) = restores(stage.run(5))
    assert "tick" in alert.text.split() and stage.record("tick").count(("missed", 3)) == 1
    assert_nothing_ran_twice(stage)


@pytest.mark.parametrize("copy_knows_the_run", [True, False])
@pytest.mark.parametrize("notices_first", [True, False])
def test_an_attempt_under_way_is_ended_and_on_record(stage, node, copy_knows_the_run, notices_first):
    a, b = node("a"), node("b")
    restore = None if copy_knows_the_run else stage.run(5).back_up()
    stage.ask("start", "by-hand")
    restore = restore or stage.run(5).back_up()
    late = a if notices_first else b
    stage.run(130)
    late.frozen = True
    restore()
    stage.run(5)
    late.frozen = False
    stage.run(40)
    (seen,) = [seen for seen in stage.starts if seen.job == "by-hand"]
    (run,) = stage.runs("by-hand")
    assert (run["id"], run["state"], run["node"]) == (seen.run_id, "cancelled", "b")
    assert seen.over_at < stage.loop.time()
    assert len(restores(stage)) == 1
    assert sum("by-hand" in alert.text.split() for alert in stage.hook.alerts) == 1


def test_a_new_node_a_wiped_folder_and_pruned_owners_are_no_restore(stage, node, monkeypatch):
    monkeypatch.setattr(owners, "_PAST_DAEMONS_KEPT", 0)
    node("a")
    stage.run(70).stop().query("DELETE FROM listings")  # an owner that lists jobs is kept
    for _ in range(3):
        node("b")
        stage.run(60).stop()
    assert not stage.query("SELECT 1 FROM owners WHERE node = 'a'")
    assert len(stage.query("SELECT 1 FROM last_commits")) == 2
    node("a")
    stage.run(60).stop().node_witnesses.clear()
    node("a")
    assert not stage.run(60).hook.alerts


@pytest.mark.parametrize("fault", ["did not", "took effect"])
def test_a_commit_without_an_answer_is_no_restore(stage, node, fault):
    node("a")
    stage.run(10).next_commit_fails = fault
    stage.run(60).stop()
    node("a")
    assert stage.next_commit_fails is None and not stage.run(60).hook.alerts


def test_a_dump_from_before_the_upgrade_is_a_restore(stage, node):
    node("a")
    stage.run(70).stop().query("UPDATE lineage SET id = NULL")  # as 2.0.0 has it
    restore = stage.back_up()
    stage.node_witnesses.clear()
    stage.current_databases.clear()
    node("a")
    assert not restores(stage.run(70).stop())
    restore()
    node("a")
    assert len(restores(stage.run(70))) == 1
    assert_nothing_ran_twice(stage)


@pytest.mark.parametrize(("is_at_work", "told"), [(True, 0), (False, 1)])
def test_another_database_is_no_restore_if_its_own_nodes_are_at_work(stage, node, is_at_work, told):
    node("elsewhere")
    to_the_other = stage.run(70).stop().back_up()
    stage.query("UPDATE lineage SET id = NULL")  # which makes it another database
    node("a")
    stage.run(70).stop()
    to_the_other()
    if is_at_work:
        node("elsewhere")
    node("a")
    assert len(restores(stage.run(70))) == told


def test_the_alert_has_the_name_that_a_job_got_after_the_copy_was_made(stage, node):
    node("a")
    restore = stage.run(10).back_up()
    stage.run(130).stop()
    restore()
    stage.start({"tock": JOBS["tick"] | {"renamed_from": "tick"}}, node="a", lock_timeout_seconds=60)
    (alert,) = restores(stage.run(5))
    assert {"tick", "tock"} & set(alert.text.split()) == {"tock"}
