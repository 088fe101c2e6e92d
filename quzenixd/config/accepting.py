"""What a daemon takes as its config. Unlike `check`, it needs every secret, and root needs files that are root's."""

import gc
from pathlib import Path

from quzenixd.config import last_good
from quzenixd.config.load import Loaded, load
from quzenixd.config.settings import Config
from quzenixd.config.sources import Sources
from quzenixd.errors import BadConfig, Problem
from quzenixd.host.state_folder import StateFolder
from quzenixd.text import timing


def _strictly(path: Path, before: Sources | None) -> Loaded:
    gc.disable()  # a collection over a large config's tree would pause every thread
    try:
        loaded = load(Sources(path))
    finally:
        gc.freeze()
        gc.enable()
    if problems := loaded.objections() + (loaded.emptied(before) if before else []):
        raise BadConfig(*problems)
    return loaded


def at_start(path: Path, folder: StateFolder) -> tuple[Loaded, BadConfig | None]:
    """The file, or else the last good config and what is wrong with the file."""
    try:
        return _strictly(path, last_good.sources(folder)), None
    except BadConfig as error:
        if (loaded := last_good.recall(folder)) is None:
            raise
        return loaded, error


def one_offs_that_never_run(old: Config, new: Config, now: float) -> list[str]:
    warnings = []
    for name, job in new.jobs.items():
        if "@at" in job.slots.text and job.enabled:
            known = old.jobs[name].slots.one_offs if name in old.jobs else []
            passed = [instant for instant in job.slots.one_offs if instant <= now and instant not in known]
            warnings += [f"{name}: {timing.one_off_passed(job, instant)}" for instant in passed]
    return warnings


def at_reload(path: Path, in_force: Loaded) -> tuple[Loaded, dict[str, list[str]]]:
    """The file, and the jobs that it adds, changes and removes."""
    loaded = _strictly(path, in_force.sources)
    old, new = in_force.config, loaded.config
    if fixed := [key for key in ("database", "node") if getattr(new, key) != getattr(old, key)]:
        raise BadConfig(*(Problem(str(path), 0, key, "a change here needs a restart of the daemon") for key in fixed))
    return loaded, {
        "added": [name for name in new.jobs if name not in old.jobs],
        "changed": [name for name, job in new.jobs.items() if old.jobs.get(name, job) != job],
        "removed": [name for name in old.jobs if name not in new.jobs],
    }
