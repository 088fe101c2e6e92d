"""Lets a daemon escalate and close the incidents of wrapped commands, which other processes open."""

import asyncio
from contextlib import suppress

from quzenixd.config.settings import InForce
from quzenixd.errors import Unavailable
from quzenixd.scheduler.inbox import Inbox
from quzenixd.store import history
from quzenixd.store.database import Database

_POLL_SECONDS = 10


async def follow(in_force: InForce, database: Database, inbox: Inbox) -> None:
    """A job is woken when it has changed. Its decision then says when to wake the job next."""
    seen: set[tuple[str, float]] = set()
    steps = in_force.config.template.escalate
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        if steps != in_force.config.template.escalate:
            seen, steps = set(), in_force.config.template.escalate
        with suppress(Unavailable):
            async with database.reading() as tx:
                found = await history.wrapped_with_incident(tx)
            for name, _ in sorted(found - seen):
                inbox.submit(name)
            seen = found
