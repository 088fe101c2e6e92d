"""What a daemon takes as its config. Unlike `check`, it needs every secret, and root needs files that are root's."""

import gc
from collections.abc import Collection, Mapping
from pathlib import Path

from quzenixd.config import last_good
from quzenixd.config.load import Loaded, load
from quzenixd.config.settings import Config
from quzenixd.config.sources import RULES, Sources
from quzenixd.config.unit_variables import UnitVariables
from quzenixd.core.model.job import Job
from quzenixd.errors import BadConfig, Problem
from quzenixd.host.state_folder import StateFolder
from quzenixd.text import concerns, timing

WOULD_REJECT = Problem("", 0, "", "The running daemon would reject this config:")


def _strictly(sources: Sources, before: Sources | None) -> Loaded:
    gc.disable()  # a collection over a large config's tree would pause every thread
    try:
        loaded = load(sources)
    finally:
        gc.enable()
    if problems := loaded.objections() + (loaded.emptied(before) if before else []):
        raise BadConfig(*problems)
    return loaded


def at_start(path: Path, folder: StateFolder) -> tuple[Loaded, BadConfig | None]:
    """Returns the file, or else the last good config and what is wrong with the file."""
    before = last_good.sources(folder)
    try:
        return _strictly(Sources(path), before), None
    except BadConfig as error:
        if loaded := last_good.recall(folder):
            return loaded, error
        # Root may not trust the copy, and a new rule must not stop the jobs even then.
        if before and before.rules < RULES and not (from_file := load(Sources(path), lenient=True)).objections():
            return from_file, error
        raise


def one_offs_that_never_run(old: Mapping[str, Job], new: Config, now: float) -> list[str]:
    warnings = []
    for name, job in new.jobs.items():
        if "@at" in job.slots.text and job.enabled:
            added = job.slots.added_one_offs(old[name].slots) if name in old else job.slots.one_offs
            passed = [instant for instant in added if instant <= now]
            warnings += [f"{name}: {timing.one_off_passed(job, instant)}" for instant in passed]
    return warnings


def on_trial(sources: Sources, unit: UnitVariables) -> tuple[Config, list[str]]:
    """Raises BadConfig if a reload would, but for what a restart mends. That is returned as warnings."""
    try:
        loaded = _with_unit(sources, None, unit)
    except BadConfig as error:
        raise BadConfig(WOULD_REJECT, *error.problems) from None
    return loaded.config, [str(problem) for problem in _outdated(loaded.variables, unit)]


def _with_unit(sources: Sources, before: Sources | None, unit: UnitVariables) -> Loaded:
    try:
        return _strictly(sources, before)
    except BadConfig as error:  # a variable that is missing may be one that the next start gets
        raise BadConfig(*error.problems, *_outdated(["*"], unit)) from None


def _outdated(used: Collection[str], unit: UnitVariables) -> list[Problem]:
    return [Problem(str(path), 0, "", concerns.NEEDS_RESTART) for path in unit.outdated_by(used)]


def at_reload(path: Path, in_force: Loaded, unit: UnitVariables) -> Loaded:
    loaded = _with_unit(Sources(path), in_force.sources, unit)
    if problems := _outdated(loaded.variables, unit):
        raise BadConfig(*problems)
    old, new = in_force.config, loaded.config
    if fixed := [key for key in ("database", "node") if getattr(new, key) != getattr(old, key)]:
        raise BadConfig(*(Problem(str(path), 0, key, "a change here needs a restart of the daemon") for key in fixed))
    return loaded
