"""Gives the first alert of an incident what has changed since the job's last success."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from quzenixd.core.model.alerts import Alert
from quzenixd.errors import Unavailable
from quzenixd.store import fingerprints
from quzenixd.store.database import Database
from quzenixd.text import changes, incident_alerts

_FIRST_TO_A_CHANNEL = ("failed", "overdue", "escalated")


class RecentChanges:
    def __init__(self, database: Database, wait_for_fingerprints: Callable[[str], Awaitable[None]]) -> None:
        self._database, self._wait_for_fingerprints = database, wait_for_fingerprints

    async def add_to(self, alert: Alert) -> None:
        if not (alert.facts and alert.job and alert.event in _FIRST_TO_A_CHANNEL):
            return
        facts = incident_alerts.facts_of(alert)
        if facts.last_success_at is None:
            return
        await self._wait_for_fingerprints(alert.job)
        with suppress(Unavailable):
            async with self._database.reading() as tx:
                found = await fingerprints.since_last_success(tx, alert.job, alert.run_id)
            lines = changes.sentences(found, ZoneInfo(facts.timezone))
            if any(change.kind == "key" for change in found):
                facts = replace(facts, definition_changed=True)
            alert.facts = incident_alerts.encode(replace(facts, changes=tuple(lines)))
