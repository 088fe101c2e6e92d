"""The oracle objects to a scheduler that lacks a guard for reruns, needs, names, windows or files, and not to one that has it."""

import asyncio
from contextlib import closing

import pytest

from quzenixd.core.model.runs import Attempt
from tests.oracle import idling, verdict
from tests.oracle.scenes import TOP
from tests.oracle.world import World
from tests.sim.attempts import FILE

SHARED = TOP | {"database": "postgresql://localhost/jobs"}
WHOLE = Attempt("success", 0, files={FILE: 900})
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


def cancelling_a_rerun_under_its_step(world):
    """The copy fails in the rerun alone, after the cancel."""
    copies = iter([0, 1])
    world.behaviour = lambda name, _: (50, next(copies, 0) if name == "copy" else 0)
    jobs = {"dump": {"command": "work", "schedule": "40 21 * * *"}, "copy": {"command": "work", "after": "dump"}}
    world.deploy(TOP | {"jobs": jobs})
    world.start_daemon("a")
    world.run(700).type("rerun", "dump", at="2027-12-31T21:40:00+00:00")
    world.run(70).type("cancel", "dump")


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
    world.behaviour = lambda job, _: (100, 0) if job == "copy" else (5, WHOLE)
    dump, copy = OFTEN | {"expect_file": "/dump"}, {"command": "work", "after": "dump"}
    world.deploy(TOP | {"jobs": {"dump": dump, "copy": copy}})
    world.start_daemon("a")
    world.run(550).type("run", "dump")


def renaming_a_dump_under_a_copy(world):
    dumping_under_a_copy(world)
    export = OFTEN | {"expect_file": "/dump", "renamed_from": "dump"}
    world.run(20).deploy(TOP | {"jobs": {"export": export, "copy": {"command": "work", "after": "export"}}})


def _with_files(*results):
    """Only `dump` writes files, with these results at first."""
    results = iter(results)
    return lambda job, _: (5, next(results, WHOLE) if job == "dump" else 0)


def rerunning_without_an_old_file(world):
    world.behaviour = _with_files(1)
    dump = OFTEN | {"expect_file": "/dump-${slot:%R}", "schedule": "*/20 * * * *"}  # so that only its file counts
    world.deploy(TOP | {"jobs": {"dump": dump, "copy": OFTEN | {"needs": "dump"}}})
    world.start_daemon("a")
    world.run(1900).type("rerun", "copy", at="2027-12-31T21:40:00+00:00")


def rerunning_a_slot_whose_need_failed(world):
    uploads = iter([1])
    world.behaviour = lambda job, _: (5, next(uploads, 0) if job == "upload" else 0)
    world.deploy(TOP | {"jobs": {"upload": OFTEN, "clean": OFTEN | {"needs": "upload"}}})
    world.start_daemon("a")
    world.run(1900).type("rerun", "clean", at="2027-12-31T21:40:00+00:00")


def spoiling_the_file_of_a_needed_jobs_parent(world):
    world.behaviour = _with_files(WHOLE, 1)
    jobs = {"dump": OFTEN | {"expect_file": "/dump"}, "check": {"command": "work", "after": "dump"}}
    world.deploy(TOP | {"jobs": jobs | {"copy": OFTEN | {"schedule": "50 21 * * *", "needs": "check"}}})
    world.start_daemon("a")
    world.run(600).type("run", "dump")


def restoring_over_a_broken_trial(world):
    world.behaviour = _with_files(WHOLE, 1)
    copy = OFTEN | {"schedule": "50 21 * * *", "needs": "dump"}
    world.deploy(TOP | {"jobs": {"dump": OFTEN | {"expect_file": "/dump"}, "copy": copy}})
    world.start_daemon("a")
    restore = world.run(600).back_up()
    world.type("run", "dump")
    world.run(60).end_daemon("a", "is stopped")
    restore()
    world.start_daemon("a")


def retrying_an_old_slot_after_a_downtime(world):
    """The slot of 21:40 fails, and that of 21:50 is lost. The next is a day away."""
    results = iter([1])
    world.behaviour = lambda *_: (5, next(results, 0))
    patient = {"retry_on": "any", "retry_delay_seconds": 700, "catch_up_seconds": 0, "grace_seconds": 420}
    world.deploy(TOP | {"jobs": {"dump": OFTEN | patient | {"schedule": "40,50 21 * * *"}}})
    world.start_daemon("a")
    world.run(600).end_daemon("a", "is stopped")
    world.run(1500).start_daemon("a")


def forcing_a_step_on_any_node(world):
    world.behaviour = lambda *_: (5, 0)
    world.deploy(SHARED | {"jobs": {"dump": OFTEN | {"nodes": ["a"]}, "copy": {"command": "work", "after": "dump"}}})
    world.start_daemon("a")
    world.start_daemon("b")
    world.run(600)
    for _ in range(6):
        world.run(100).type("start", "copy", force="true")


def trying_a_step_on_any_node(world):
    world.behaviour = lambda *_: (5, 0)
    world.deploy(SHARED | {"jobs": {"dump": OFTEN | {"nodes": ["a"]}, "copy": {"command": "work", "after": "dump"}}})
    world.start_daemon("a")
    world.start_daemon("b")
    world.run(600)
    for _ in range(6):
        world.run(100).type("run", "copy")


def retrying_as_a_lost_node_comes_back(world):
    seconds = iter([500])
    world.behaviour = lambda *_: (next(seconds, 5), 0)
    copy = {"command": "work", "schedule": "40 21 * * *", "finally": "tidy", "nodes": ["a"]}
    world.deploy(SHARED | {"lock_timeout_seconds": 60, "jobs": {"copy": copy, "other": OFTEN}})
    world.start_daemon("a")
    world.start_daemon("b")
    world.run(700).end_daemon("a", "is killed with its holder")
    world.run(130).type("retry", "copy")
    world.start_daemon("a")


def dumping_past_the_next_slot(world):
    seconds = {"shop": 1300, "crm": 1290}
    world.behaviour = lambda job, _: (seconds.pop(job, 5), 0)
    world.deploy(
        TOP | {"jobs": {"shop": OFTEN, "crm": OFTEN, "copy": {"command": "work", "after": "shop", "needs": "crm"}}}
    )
    world.start_daemon("a")
    world.run(1000)


def moving_a_chain_to_another_node(world):
    def on(node):
        dump, copy = OFTEN | {"schedule": "40 21 * * *", "expect_file": "/dump"}, {"command": "work", "after": "dump"}
        return SHARED | {"jobs": {"dump": dump | {"nodes": node}, "copy": copy | {"nodes": node}}}

    copies = iter([1])
    world.behaviour = lambda job, _: (5, WHOLE if job == "dump" else next(copies, 0))
    world.deploy(on("a"))
    for node in "ab":
        world.start_daemon(node)
    world.run(700).deploy(on("b"))
    world.run(100).type("retry", "copy")


def catching_up_together(world):
    world.behaviour, backlog = lambda *_: (5, 0), OFTEN | {"catch_up": "all", "catch_up_seconds": 7200}
    world.deploy(TOP | {"jobs": {"dump": backlog, "copy": backlog | {"needs": "dump"}}})
    world.start_daemon("a")
    world.run(60).end_daemon("a", "is stopped")
    world.run(3300).start_daemon("a")


def _changing_parent(world, before, after):
    """The edit comes while `dump` is at work on the slot of 21:40."""
    world.behaviour, daily = lambda job, _: (100 if job == "dump" else 5, 0), {"schedule": "40 21 * * *"}
    bills = [{"command": "work"} | ({"after": parent} if parent else daily) for parent in (before, after)]
    world.deploy(TOP | {"jobs": {"dump": OFTEN | daily, "bill": bills[0]}})
    world.start_daemon("a")
    world.run(550).deploy(TOP | {"jobs": {"dump": OFTEN | daily, "bill": bills[1]}})


def joining_a_parent(world):
    _changing_parent(world, None, "dump")


def leaving_a_parent(world):
    _changing_parent(world, "dump", None)


def leaving_a_parent_in_a_downtime(world):
    world.behaviour = lambda *_: (5, 0)
    dump, step = {"command": "work", "schedule": "40 * * * *"}, {"command": "work", "grace_seconds": 200}
    world.deploy(TOP | {"jobs": {"dump": dump, "copy": step | {"after": "dump"}}})
    world.start_daemon("a")
    world.run(700).end_daemon("a", "stops")
    world.run(3600).deploy(TOP | {"jobs": {"dump": dump | {"timeout_seconds": 500}, "copy": dump | step}})
    world.start_daemon("a")


async def _nothing(*_):
    return None


async def _as_it_is(_chains, _tx, before):
    return before


NO_FORMER_CHAIN = ("quzenixd.scheduler.chains.Chains.with_former_chain", _as_it_is)

CASES = [
    (joining_a_parent, ("a",), ("quzenixd.store.chains.latest_try", _nothing), "a slot ran twice"),
    (leaving_a_parent, ("a",), NO_FORMER_CHAIN, "an owed step"),
    (leaving_a_parent_in_a_downtime, ("a",), NO_FORMER_CHAIN, "an owed step, across an edit"),
    (
        rerunning_without_an_old_file,
        ("a",),
        ("quzenixd.core.policy.dated_files.has_a_file_for_each_slot", lambda _: False),
        "a step ran without a needed file of its own slot",
    ),
    (
        spoiling_the_file_of_a_needed_jobs_parent,
        ("a",),
        ("quzenixd.core.policy.replaced_files.in_the_way", lambda *_: None),
        "a step ran on a file that a later attempt had replaced",
    ),
    (
        catching_up_together,
        ("a",),
        ("quzenixd.core.rules.backlog.can_wait", lambda _: False),
        "a backlog lost a slot to a needed job's catching up",
    ),
    (
        adding_a_window_in_a_downtime,
        ("a",),
        ("quzenixd.core.rules.window_edits.has_new_windows", lambda _: False),
        "an owed slot, across an edit",
    ),
    (
        dumping_under_a_copy,
        ("a",),
        ("quzenixd.core.policy.rewritten_files.was_rewritten", lambda *_: False),
        "a failure",
    ),
    (
        rerunning_without_a_need,
        ("a",),
        ("quzenixd.store.chains.NeedUnmet", bytes),
        "a step of a rerun that an unmet need skipped",
    ),
    (
        restoring_over_a_broken_trial,
        ("a",),
        ("quzenixd.store.lineage.note_restore", lambda _: asyncio.sleep(0)),
        "a step ran on a file that a later attempt had replaced",
    ),
    (
        retrying_an_old_slot_after_a_downtime,
        ("a",),
        ("quzenixd.core.rules.ledger.has_told_of_a_later_slot", lambda *_: False),
        "recovered with no cause",
    ),
    (
        renaming_a_dump_under_a_copy,
        ("a",),
        ("quzenixd.scheduler.earlier_jobs.under_new_names", lambda job, _: job),
        "a failure",
    ),
    (
        forcing_a_step_on_any_node,
        ("a", "b"),
        ("quzenixd.core.policy.gate.node_of_parent", lambda *_: None),
        "a forced step ran away from its parent's node",
    ),
    (
        trying_a_step_on_any_node,
        ("a", "b"),
        ("quzenixd.core.rules.requests._is_away_from_parent", lambda *_: False),
        "a trial ran away from its parent's node",
    ),
    (
        retrying_as_a_lost_node_comes_back,
        ("a", "b"),
        ("quzenixd.core.rules.locks._is_no_cleanup", lambda _: True),
        "a clean-up came after a later attempt",
    ),
    (
        rerunning_a_slot_whose_need_failed,
        ("a",),
        ("quzenixd.scheduler.needs.unmet_in_the_same_slot", lambda *_: None),
        "a step ran behind a needed job that had failed in its slot",
    ),
    (
        cancelling_a_rerun_under_its_step,
        ("a",),
        ("quzenixd.core.rules.reruns._tell_failure", lambda *_: None),
        "a failed rerun",
    ),
    (
        needing_a_job_elsewhere,
        ("a", "b"),
        ("quzenixd.scheduler.needs.Dependents.to_wake_for", lambda *_: ()),
        "a slot slept on after its needs were met",
    ),
    (
        dumping_past_the_next_slot,
        ("a",),
        ("quzenixd.core.policy.needs._has_only_run_late", lambda *_: False),
        "a step was left behind a needed job that only ran late",
    ),
    (
        moving_a_chain_to_another_node,
        ("a", "b"),
        ("quzenixd.core.policy.replaced_files.in_the_way", lambda *_: None),
        "a step ran away from its parent's file",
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
