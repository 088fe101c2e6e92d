"""Lets a daemon open, escalate and close the incidents of wrapped commands, which other processes run."""

import asyncio
from contextlib import suppress

from quzenixd.config.settings import InForce
from quzenixd.errors import Unavailable
from quzenixd.scheduler.inbox import Inbox
from quzenixd.store import scans
from quzenixd.store.database import Database

_POLL_SECONDS = 10


async def follow(in_force: InForce, database: Database, inbox: Inbox) -> None:
    """A job is woken when it has changed. Its decision then says when to wake the job next."""
    seen: set[tuple[str, float]] = set()
    template = in_force.config.template
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        if template is not in_force.config.template:  # a reload may have moved the deadlines
            seen, template = set(), in_force.config.template
        with suppress(Unavailable):
            async with database.reading() as tx:
                found = await scans.wrapped_with_deadline(tx, all_have_an_age=bool(template.max_age_seconds))
            for name, _ in sorted(found - seen):
                inbox.submit(name)
            seen = found
