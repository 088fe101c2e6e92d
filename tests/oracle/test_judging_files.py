"""The oracle objects when `retry` vouches for, or a step runs on, a file that a later attempt has replaced."""

from contextlib import closing
from itertools import chain, repeat

import pytest

from quzenixd.core.model.reasons import BadFile
from quzenixd.core.model.runs import Attempt
from tests.oracle import idling, verdict
from tests.oracle.diary import CLEANUP_FAILURE
from tests.oracle.scenes import TOP
from tests.oracle.world import World
from tests.sim.attempts import FILE

WHOLE, SHRUNK = (Attempt("success", 0, files={FILE: size}) for size in (900, 10))
DUMP = {"command": "work", "schedule": "@every 20m", "expect_file": "/dump"}


def begin(world, keys, results, cleanups=()):
    results, cleanups = chain(results, repeat(WHOLE)), chain(cleanups, repeat(0))
    world.behaviour, world.step_behaviour = lambda *_: (5, next(results)), lambda *_: (5, next(cleanups))
    world.deploy(TOP | {"jobs": {"dump": DUMP | keys}})
    world.start_daemon("a")
    return world.run(1800)


def cleaning_after_a_broken_trial(world):
    begin(world, {"finally": "tidy"}, [WHOLE, WHOLE, 1], [0, CLEANUP_FAILURE]).type("run", "dump")
    world.run(60).type("retry", "dump")


def accepting_after_other_values(world):
    begin(world, {"params": {"MODE": {"default": "due"}}}, [WHOLE, SHRUNK]).type("start", "dump", **{"set.MODE": "all"})
    world.run(60).type("retry", "dump", accept="true")


@pytest.mark.parametrize("is_guarded", [True, False])
@pytest.mark.parametrize(
    ("scene", "kind"),
    [
        (cleaning_after_a_broken_trial, "the file of a broken attempt was accepted"),
        (accepting_after_other_values, "the file of a run with other values was accepted"),
    ],
)
def test_it_notices_a_scheduler_that_forgets_no_file(tmp_path, monkeypatch, scene, kind, is_guarded):
    idling.stretch(monkeypatch)
    if not is_guarded:
        monkeypatch.setattr("quzenixd.core.rules.runs._forget_spoilt_files", lambda *_: None)
    with closing(World(tmp_path, 0, ("a",))) as world:
        scene(world)
        found = [each.kind for each in verdict.breaches(world.run(600).finish())]
    assert [kind in each for each in found] == ([] if is_guarded else [True])


@pytest.mark.parametrize("is_guarded", [True, False])
def test_it_notices_a_scheduler_that_accepts_the_file_of_the_day_before(tmp_path, monkeypatch, is_guarded):
    idling.stretch(monkeypatch)
    if not is_guarded:
        monkeypatch.setattr("quzenixd.core.policy.retry.can_be_accepted", lambda cause: isinstance(cause, BadFile))
    unwritten = Attempt("file", 0, detail=BadFile(FILE, "not_written"))
    with closing(World(tmp_path, 0, ("a",))) as world:
        begin(world, {}, [WHOLE, unwritten]).type("retry", "dump", accept="true")
        found = [each.kind for each in verdict.breaches(world.run(600).finish())]
    assert ["had not written was accepted" in each for each in found] == ([] if is_guarded else [True])


@pytest.mark.parametrize("is_guarded", [True, False])
@pytest.mark.parametrize("tie", [{"after": "dump"}, {"needs": "dump", "schedule": "@manual"}])
@pytest.mark.parametrize(("verb", "options", "result"), [("run", {}, 1), ("start", {"set.MODE": "all"}, WHOLE)])
def test_it_notices_a_step_that_runs_on_a_replaced_file(tmp_path, monkeypatch, tie, verb, options, result, is_guarded):
    idling.stretch(monkeypatch)
    if not is_guarded:
        monkeypatch.setattr("quzenixd.core.policy.replaced_files.in_the_way", lambda *_: None)
    dump = DUMP | {"schedule": "@manual", "params": {"MODE": {"default": "due"}}}
    copy = {"command": "work", "retry_delay_seconds": 300} | tie
    results = iter([WHOLE, 75, result, 0])
    with closing(World(tmp_path, 0, ("a",))) as world:
        world.behaviour = lambda *_: (5, next(results))
        world.deploy(TOP | {"jobs": {"dump": dump, "copy": copy}})
        world.start_daemon("a")
        world.run(10).type("start", "dump")
        if "needs" in tie:
            world.run(10).type("start", "copy")
        world.run(60).type(verb, "dump", **options)
        found = [each.kind for each in verdict.breaches(world.run(900).finish())]
    assert ["a step ran on a file" in each for each in found] == ([] if is_guarded else [True])


@pytest.mark.parametrize("is_guarded", [True, False])
def test_it_notices_a_step_that_runs_on_the_file_of_an_older_slot(tmp_path, monkeypatch, is_guarded):
    idling.stretch(monkeypatch)
    if not is_guarded:
        monkeypatch.setattr("quzenixd.core.policy.replaced_files.in_the_way", lambda *_: None)
    results = chain([WHOLE, 0, WHOLE, 1, WHOLE], repeat(0))
    with closing(World(tmp_path, 0, ("a",))) as world:
        world.behaviour = lambda *_: (5, next(results))
        world.deploy(TOP | {"jobs": {"dump": DUMP, "copy": {"command": "work", "after": "dump"}}})
        world.start_daemon("a")
        world.run(1800).type("rerun", "dump", at="2027-12-31T21:40:00+00:00")
        world.run(60).type("retry", "copy")
        found = [each.kind for each in verdict.breaches(world.run(60).finish())]
    assert ["a step ran on a file" in each for each in found] == ([] if is_guarded else [True])


@pytest.mark.parametrize("is_guarded", [True, False])
def test_it_notices_a_step_that_runs_on_a_file_that_was_emptied(tmp_path, monkeypatch, is_guarded):
    idling.stretch(monkeypatch)
    if not is_guarded:
        monkeypatch.setattr("quzenixd.core.policy.inputs.of_run", lambda *_: ())
    results = iter([WHOLE, 1, 0])
    with closing(World(tmp_path, 0, ("a",))) as world:
        world.behaviour = lambda *_: (5, next(results))
        jobs = {"dump": DUMP | {"schedule": "@manual"}, "copy": {"command": "work", "after": "dump", "max_retries": 0}}
        world.deploy(TOP | {"jobs": jobs})
        world.start_daemon("a")
        world.run(10).type("start", "dump")
        world.run(60).empty_file("dump")
        world.run(60).type("retry", "copy")
        found = [each.kind for each in verdict.breaches(world.run(600).finish())]
    assert found == ([] if is_guarded else ["a step ran on a file that had been emptied"])


@pytest.mark.parametrize("is_guarded", [True, False])
def test_it_notices_work_that_is_repeated_for_a_cancelled_clean_up(tmp_path, monkeypatch, is_guarded):
    idling.stretch(monkeypatch)
    if not is_guarded:
        monkeypatch.setattr("quzenixd.core.rules.ledger.note_unfinished", lambda *_: None)
    cleanups = iter([100, 5])
    with closing(World(tmp_path, 0, ("a",))) as world:
        world.behaviour, world.step_behaviour = lambda *_: (5, WHOLE), lambda *_: (next(cleanups), 0)
        world.deploy(TOP | {"jobs": {"dump": DUMP | {"schedule": "@manual", "finally": "tidy"}}})
        world.start_daemon("a")
        world.run(10).type("start", "dump")
        world.run(30).type("cancel", "dump", force="true")
        world.run(60).type("retry", "dump")
        found = [each.kind for each in verdict.breaches(world.run(600).finish())]
    assert found == ([] if is_guarded else ["retry repeated the work for a failed clean-up"])
