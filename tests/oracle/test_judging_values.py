"""The oracle objects when a value that an operator has set gives way to a default."""

from contextlib import closing

import pytest

from quzenixd.service import actions
from tests.oracle import idling, verdict
from tests.oracle.scenes import TOP
from tests.oracle.world import World


def job(default, **keys):
    return {"command": "work", "params": {"MODE": {"default": default}}} | keys


def begin(world, jobs):
    world.behaviour = lambda *_: (100, 0)
    world.deploy(TOP | {"jobs": jobs})
    world.start_daemon("a")
    return world.run(60)


def a_child_has_another_default(world):
    begin(world, {"dump": job("due", schedule="@manual"), "copy": job("all", after="dump")})
    world.type("start", "dump", **{"set.MODE": "due"})


def the_default_changes_while_the_run_waits(world):
    keys = {"schedule": "@manual", "lock": "disk"}
    begin(world, {"dump": job("due", **keys), "copy": job("due", **keys)}).type("start", "copy")
    world.run(10).type("start", "dump", **{"set.MODE": "due"})
    world.run(10).deploy(TOP | {"jobs": {"dump": job("all", **keys), "copy": job("due", **keys)}})


@pytest.mark.parametrize("is_guarded", [True, False])
@pytest.mark.parametrize("scene", [a_child_has_another_default, the_default_changes_while_the_run_waits])
def test_a_value_that_was_set_must_arrive(scene, is_guarded, tmp_path, monkeypatch):
    idling.stretch(monkeypatch)
    if not is_guarded:
        monkeypatch.setattr(actions, "_not_the_default_below", lambda *_: ())
        monkeypatch.setattr("quzenixd.core.rules.requests._keep_values", lambda *_: None)
    with closing(World(tmp_path, 0, ("a",))) as world:
        scene(world)
        kinds = {breach.kind for breach in verdict.breaches(world.run(900).finish())}
    if is_guarded:
        assert not kinds
    else:
        assert "a value that was set did not arrive" in kinds
