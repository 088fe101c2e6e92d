"""Short histories that are written out, each for one feature. All begin at 21:31:20."""

from itertools import chain, repeat

from quzenixd.core.model.runs import Attempt
from tests.oracle.diary import CLEANUP_FAILURE
from tests.sim.attempts import FILE

TOP = {
    "timezone": "UTC",
    "node": "a",
    "windows": {},
    "shutdown_grace_seconds": 0,
    "channels": {"mail": {"type": "webhook", "url": "http://localhost/"}},
    "defaults": {"grace_seconds": 420, "flap_seconds": 0},
}
_OFTEN = {"schedule": "@every 20m"}


def _begin(world, jobs, **top):
    world.deploy(TOP | top | {"jobs": {name: {"command": "work"} | job for name, job in jobs.items()}})
    world.start_daemon("a")


def _in_turn(*results, then=0):
    results = chain(results, repeat(then))
    return lambda *_: (5, next(results))


def waiting(world):
    """The condition of `copy` says no from 21:55 to 22:25. `other` shares its lock, and comes a minute later."""
    since = world.now + 1420
    world.step_behaviour = lambda *_: (0.2, int(since < world.now < since + 1800))
    copy = _OFTEN | {
        "only_if": "ready",
        "wait_seconds": 1500,
        "lock": "disk",
        "ping_url": "http://localhost/copy/success",
    }
    other = {"schedule": "1,21,41 * * * *", "lock": "disk"}
    _begin(world, {"copy": copy, "prune": {"after": "copy"}, "other": other})
    world.run(5400)


def never_ready(world):
    """Its daily slots are skipped for two days."""
    world.step_behaviour, world.longest_sleep = _in_turn(then=1), 3600
    _begin(world, {"copy": {"schedule": "40 21 * * *", "only_if": "ready", "wait_seconds": 300}})
    for _ in range(2):
        world.run(1200).move_clock(86400 - 1200.5, asleep=True)
    world.run(1200)


def needing(world):
    """`dump` fails at 22:00, which only its second failure would tell. At 22:40 it is paused."""
    world.behaviour = lambda job, _: (5, int(job == "dump" and world.now % 3600 < 60))
    _begin(world, {"dump": _OFTEN | {"notify_after_failures": 2}, "copy": _OFTEN | {"needs": ["dump"]}})
    world.run(3600).type("pause", "dump", for_="1200")
    world.run(2400)


def ageing(world):
    world.behaviour = _in_turn(0, 1, 1)
    _begin(world, {"dump": _OFTEN | {"max_age_seconds": 3000, "notify_after_failures": 3}})
    world.run(5400)


def no_more_calls(world):
    """Cron calls `wrap` once, beside a daemon."""
    _begin(world, {}, defaults=TOP["defaults"] | {"max_age_seconds": 1500})
    world.wait(world.wrap())
    world.run(2400)


def never_met(world):
    """`dump` keeps failing and tells nobody. A slot's grace ends just as the next one begins to wait."""
    world.behaviour = _in_turn(then=1)
    _begin(world, {"dump": _OFTEN | {"notify": []}, "copy": _OFTEN | {"needs": ["dump"], "grace_seconds": 1200}})
    world.run(6000)


def mending_a_need(world):
    """`dump` fails at 21:40, so `copy` skips that slot. Then `retry` mends `dump` alone."""
    world.behaviour = _in_turn(1)
    _begin(world, {"dump": _OFTEN, "copy": _OFTEN | {"needs": ["dump"]}})
    world.run(700).type("retry", "dump")
    world.run(600)


def cleaning(world):
    """At 22:00 the clean-up fails, and `retry` mends that. At 22:20 both the work and the clean-up fail."""
    world.behaviour, world.step_behaviour = _in_turn(0, 0, 0, 0, 1), _in_turn(0, CLEANUP_FAILURE, 0, CLEANUP_FAILURE)
    _begin(world, {"dump": _OFTEN | {"finally": "tidy"}, "copy": {"after": "dump"}})
    world.run(2100).type("retry", "dump")
    world.run(2700)


def cleaning_late(world):
    """At 21:40 the clean-up fails. `retry` is still repeating it at 22:00."""
    steps = chain([(5, CLEANUP_FAILURE), (120, 0)], repeat((5, 0)))
    world.behaviour, world.step_behaviour = _in_turn(), lambda *_: next(steps)
    _begin(world, {"dump": _OFTEN | {"finally": "tidy", "notify_on_output": True}})
    world.run(1660).type("retry", "dump")
    world.run(2400)


def accepting_after_a_trial(world):
    """The file of 22:00 has shrunk. `run` then fails, so that file is gone by the time of `retry --accept`."""
    whole, shrunk = (Attempt("success", 0, files={FILE: size}) for size in (900, 10))
    world.behaviour = _in_turn(whole, shrunk, 1, then=whole)
    _begin(world, {"dump": _OFTEN | {"expect_file": "/dump"}})
    world.run(1800).type("run", "dump")
    world.run(60).type("retry", "dump", accept="true")
    world.run(1800)


def warning(world):
    """Three warnings in a row come with files of three sizes. The fourth file has shrunk, and is accepted."""
    warnings = (Attempt("success", 3, warning=1, files={FILE: size}) for size in (900, 910, 920))
    world.behaviour = _in_turn(*warnings, then=Attempt("success", 0, files={FILE: 10}))
    _begin(world, {"dump": _OFTEN | {"warning_codes": [3], "expect_file": "/dump"}})
    world.run(4500).type("retry", "dump", accept="true")
    world.run(1200)


def setting_values(world):
    """The second of two starts with another value fails."""
    world.behaviour, params = _in_turn(0, 0, 1), {"params": {"MODE": {"default": "due"}}}
    dump = {"schedule": "@manual", "ping_url": "http://localhost/dump/success"} | params
    _begin(world, {"dump": dump, "copy": {"after": "dump"} | params, "prune": {"after": "dump"}})
    for _ in range(2):
        world.run(600).type("start", "dump", **{"set.MODE": "all"})
    world.run(600)


def sleeping(world):
    """The machine sleeps for two hours, in an attempt of one minute."""
    world.behaviour = lambda *_: (60, 0)
    _begin(world, {"dump": {"schedule": "40 21 * * *"}})
    world.run(550).move_clock(7200, asleep=True)
    world.run(600)


def asked_late(world):
    """A rerun keeps the slot of 22:00 waiting for longer than its grace. Only then does its condition say no."""
    world.behaviour = lambda *_: (5 if world.now % 3600 < 3000 else 900, 0)
    world.step_behaviour = lambda *_: (0.2, int(world.now % 3600 < 1200))
    _begin(world, {"copy": _OFTEN | {"only_if": "ready"}})
    world.run(1500).type("rerun", "copy", at="2027-12-31T21:40:00+00:00")
    world.run(1200)


def changing_zone(world):
    """At 21:50 both jobs get a zone an hour away. `pay` has just run, and the time of `bill` is then past."""
    jobs = {"pay": {"schedule": "40 21,22 * * *"}, "bill": {"schedule": "20 22 * * *"}}
    _begin(world, jobs)
    world.run(1120)
    zones = {"pay": "Atlantic/Cape_Verde", "bill": "Europe/Berlin"}
    moved = {name: job | {"command": "work", "timezone": zones[name]} for name, job in jobs.items()}
    world.deploy(TOP | {"jobs": moved})
    world.run(4000)
