"""Nodes whose configs differ, as they do during a roll-out."""

import pytest

JOB = {"schedule": "* * * * *", "grace_seconds": 300}


@pytest.fixture
def node(stage):
    stage.shared = True
    return lambda name, jobs: stage.start(jobs, node=name, lock_timeout_seconds=20).process


def reload(stage, process, jobs):
    stage.process = process
    stage.reload(jobs, node=process.node, lock_timeout_seconds=20).run(3)


@pytest.mark.parametrize("how", ["stop", "crash"])
def test_the_only_node_that_lists_a_job_can_restart_and_the_job_loses_nothing(stage, node, how):
    stage.behaviour = lambda job, _: (0, {"tick": 0, "failing": 1, "retrying": 75}[job])
    jobs = {"tick": JOB, "failing": JOB, "retrying": JOB | {"retry_delay_seconds": 100}}
    a, b = node("a", {}), node("b", jobs)
    getattr(stage.run(10), how)(process=b).run(60).stop(process=a)
    node("a", {})
    stage.run(60)
    node("b", jobs)
    assert stage.run(5).record("tick") == [("succeeded", 1), ("missed", 1), ("succeeded", 1)]
    assert stage.runs("retrying")[0]["attempt"] == 2 and stage.hook.events("failing") == ["failed"]


def test_a_job_that_only_a_stopped_node_lists_is_overdue_and_recovers(stage, node):
    node("a", {})
    node("b", {"tick": JOB})
    assert stage.run(10).stop().run(340).hook.events() == []
    assert "the nodes that list it are down" in stage.run(20).hook.alerts[0].text
    node("b", {"tick": JOB})
    assert stage.run(5).hook.events() == ["overdue", "recovered"]


@pytest.mark.parametrize(
    ("before", "after", "active"),
    [
        ({"x": JOB}, {}, 0),
        ({}, {"x": JOB | {"enabled": False}}, 0),
        ({}, {"other": JOB}, 1),
        ({"x": JOB | {"enabled": False}}, {"x": JOB | {"enabled": False}}, 1),
    ],
)
def test_while_a_node_is_down_it_takes_a_config_that_says_so_to_remove_its_job(stage, node, before, after, active):
    a = node("a", before)
    node("b", {"x": JOB})
    reload(stage.run(5).stop().run(5), a, after)
    assert stage.state("x")["active"] == active


def test_a_job_goes_when_the_last_node_drops_it(stage, node):
    a, b = node("a", {"x": JOB}), node("b", {"x": JOB})
    reload(stage, a, {})
    assert stage.stop(process=b).run(5).state("x")["active"]
    node("b", {})
    assert not stage.run(5).state("x")["active"]


@pytest.mark.parametrize("listed_on_both", [True, False])
@pytest.mark.parametrize("waiting_for", ["its turn", "a retry", "its end"])
def test_a_job_whose_node_is_gone_holds_up_no_other_at_a_shared_lock(stage, node, listed_on_both, waiting_for):
    behaviours = {"first": (30, 0), "pinned": {"a retry": (0, 75), "its end": (999, 0)}.get(waiting_for, (0, 0))}
    stage.behaviour = lambda job, _: behaviours.get(job, (0, 0))
    jobs = {"first": {"schedule": "1 * * * *", "nodes": "a"}, "later": {"schedule": "3 * * * *", "nodes": "a"}}
    pinned = {"pinned": {"schedule": "@every 61s", "nodes": "b", "retry_delay_seconds": 900}}
    jobs, pinned = ({name: job | {"lock": "disk"} for name, job in each.items()} for each in (jobs, pinned))
    node("a", jobs | pinned if listed_on_both else jobs)
    node("b", jobs | pinned)
    stage.run(85).crash()
    for seen in stage.active:  # the machine is gone, and its commands with it
        seen.ends = min(seen.ends, stage.loop.time()) if seen.job == "pinned" else seen.ends
    assert stage.run(120).record("later") == [("succeeded", 1)]
