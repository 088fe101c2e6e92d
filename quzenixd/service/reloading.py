"""What a reload is about to change, for the one who asked for it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from quzenixd.config import accepting
from quzenixd.config.load import Loaded
from quzenixd.config.renames import as_recorded, carried_over, differences
from quzenixd.config.settings import Config
from quzenixd.core.model.job import Job
from quzenixd.core.model.names import Names
from quzenixd.core.policy.renaming import Outlook
from quzenixd.errors import Unavailable
from quzenixd.scheduler import renames
from quzenixd.scheduler.engine import Engine
from quzenixd.service.answers import Reloaded
from quzenixd.text import timing
from quzenixd.text.renames import notes

_DATABASE_SECONDS = 5


async def foresee(engine: Engine, config: Config) -> Outlook:
    """A reload does not wait for a database that is away. Each `renamed_from` is then taken at its word."""
    if not engine.health.database_is_away:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_DATABASE_SECONDS):
                return await renames.foresee(engine.database, config, engine.config.jobs, engine.clock.now())
    keys = {job.renamed_from: name for name, job in config.jobs.items() if job.renamed_from}
    moves = {former: name for former, name in keys.items() if former in engine.config.jobs}
    return Outlook((engine.renames.names or Names()).after(moves, []), moves)


async def answer(engine: Engine, loaded: Loaded, outlook: Outlook) -> Reloaded:
    """Builds the answer to a reload. Call this while the earlier config is still in force."""
    running = {each.job.name for each in engine.runner.on_record() if not each.run.is_asking}
    # Comparing many jobs on the loop would make the ones that come due meanwhile late.
    return await asyncio.to_thread(_compare, engine.config, loaded, outlook, running, engine.clock.now())


def _compare(earlier: Config, loaded: Loaded, outlook: Outlook, running: set[str], now: float) -> Reloaded:
    new = as_recorded(loaded.config, outlook.names)
    old = carried_over(earlier.jobs, new)
    running = {new.former_names.get(name, name) for name in running}
    warnings = loaded.warnings + accepting.one_offs_that_never_run(old, new, now) + _left_running(running, old, new)
    sentences = notes(outlook, loaded.config.jobs, new.timezone, now)
    return Reloaded(len(new.jobs), warnings, *differences(old, new.jobs), outlook.renamed, sentences)


def _left_running(running: set[str], old: Mapping[str, Job], new: Config) -> list[str]:
    """Returns warnings about the jobs that this config removes or disables in the middle of an attempt."""
    dropped = [name for name in running & old.keys() if old[name].enabled and not new.job_or_stand_in(name).enabled]
    return [timing.dropped_but_running(name) for name in sorted(dropped)]
