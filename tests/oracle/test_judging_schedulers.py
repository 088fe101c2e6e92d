"""The oracle objects to a scheduler that lacks a guard for reruns, needs, names, windows or files, and not to one that has it."""

from contextlib import closing

import pytest

from quzenixd.core.model.runs import Attempt
from tests.oracle import idling, verdict
from tests.oracle.scenes import TOP
from tests.oracle.world import World
from tests.sim.attempts import FILE

SHARED = TOP | {"database": "postgresql://localhost/jobs"}
OFTEN = {"command": "work", "schedule": "@every 20m"}


def rerunning_without_a_need(world):
    """The dump of 21:40 fails, and is run again. The needed job has had no slot."""
    results = iter([1])
    world.behaviour = lambda *_: (5, next(results, 0))
    jobs = {
        "other": {"command": "work", "schedule": "@manual"},
        "dump": {"command": "work", "schedule": "40 21 * * *"},
        "copy": {"command": "work", "after": "dump", "needs": "other"},
    }
    world.deploy(TOP | {"jobs": jobs})
    world.start_daemon("a")
    world.run(700).type("rerun", "dump", at="2027-12-31T21:40:00+00:00")


def needing_a_job_elsewhere(world):
    world.behaviour = lambda job, _: (10 if job == "crm" else 1, 0)
    jobs = {
        "shop": OFTEN | {"nodes": "a"},
        "crm": OFTEN | {"nodes": "b"},
        "copy": {"command": "work", "after": "shop", "needs": "crm"},
    }
    world.deploy(SHARED | {"jobs": jobs})
    for node in "ab":
        world.start_daemon(node)


def reusing_a_name(world):
    world.behaviour = lambda *_: (5, 0)
    world.deploy(SHARED | {"jobs": {"old": OFTEN}})
    for node in "ab":
        world.start_daemon(node)
    world.run(60).deploy(SHARED | {"jobs": {"new": OFTEN | {"renamed_from": "old"}}}, ["a"])
    world.run(200).reuse_name(SHARED | {"jobs": {"new": OFTEN}}, "old", "a")


def adding_a_window_in_a_downtime(world):
    """It covers the slot of 21:40, which has passed by then."""
    top, job = TOP | {"windows": {"late": [{"from": "21:35", "to": "21:45"}]}}, OFTEN | {"schedule": "40 9,21 * * *"}
    world.deploy(top | {"jobs": {"dump": job}})
    world.start_daemon("a")
    world.run(60).end_daemon("a", "is killed")
    world.run(900).deploy(top | {"jobs": {"dump": job | {"skip_during": ["late"]}}})
    world.start_daemon("a")


def dumping_under_a_copy(world):
    world.behaviour = lambda job, _: (100, 0) if job == "copy" else (5, Attempt("success", 0, files={FILE: 900}))
    dump, copy = OFTEN | {"expect_file": "/dump"}, {"command": "work", "after": "dump"}
    world.deploy(TOP | {"jobs": {"dump": dump, "copy": copy}})
    world.start_daemon("a")
    world.run(550).type("run", "dump")


CASES = [
    (
        adding_a_window_in_a_downtime,
        ("a",),
        ("quzenixd.core.rules.window_edits.has_new_windows", lambda _: False),
        "an owed slot, across an edit",
    ),
    (
        dumping_under_a_copy,
        ("a",),
        ("quzenixd.core.policy.replaced_files.was_rewritten", lambda *_: False),
        "a failure",
    ),
    (
        rerunning_without_a_need,
        ("a",),
        ("quzenixd.store.chains.NeedUnmet", bytes),
        "a step of a rerun that an unmet need skipped",
    ),
    (
        needing_a_job_elsewhere,
        ("a", "b"),
        ("quzenixd.scheduler.needs.Dependents.to_wake_for", lambda *_: ()),
        "a slot slept on after its needs were met",
    ),
    (
        reusing_a_name,
        ("a", "b"),
        ("quzenixd.core.model.names.Names.meant_at", lambda names, _: names.present),
        "a slot ran twice",
    ),
]


@pytest.mark.parametrize("is_guarded", [True, False])
@pytest.mark.parametrize(("scene", "nodes", "unguarded", "kind"), CASES, ids=[case[0].__name__ for case in CASES])
def test_it_notices_a_missing_guard(tmp_path, monkeypatch, scene, nodes, unguarded, kind, is_guarded):
    idling.stretch(monkeypatch)
    if not is_guarded:
        monkeypatch.setattr(*unguarded)
    with closing(World(tmp_path, 0, nodes)) as world:
        scene(world)
        found = [each.kind for each in verdict.breaches(world.run(1500).finish())]
    assert not found if is_guarded else kind in found
