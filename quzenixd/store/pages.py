"""What each pager has open. A delivery to a pager has the key of its page."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from quzenixd.core.model.alerts import INCIDENT_ENDS
from quzenixd.core.policy.batching import Pages
from quzenixd.store.database import Connection

# A one-off alert belongs to no incident. Its delivery keeps the key until the page has expired.
IS_OPEN_ONE_OFF = "page IS NOT NULL AND incident_id IS NULL AND state = 'sent'"


class Page(NamedTuple):
    route: str
    key: str
    title: str  # of one of its alerts


async def of_incidents(tx: Connection, routes: list[str], incidents: list[str]) -> Pages:
    paged = "channel IN (?*) AND page IS NOT NULL"
    sql = f"SELECT incident_id, page FROM deliveries WHERE incident_id IN (?*) AND {paged} AND state = 'sent'"
    key_of: dict[str, str] = {row[0]: row[1] for row in await tx.fetch(sql, incidents, routes)}

    unresolved: dict[str, set[str]] = defaultdict(set)
    for page, incident, event, state in await tx.fetch(
        "SELECT page, incident, event, state FROM deliveries JOIN alerts ON seq = alert "
        f"WHERE page IN (?*) AND {paged} AND incident IS NOT NULL ORDER BY alert",
        *(sorted(set(key_of.values())), routes),
    ):
        if event in INCIDENT_ENDS:  # also one that is on its way, or two at once would each leave it to the other
            unresolved[page].discard(incident)
        elif state == "sent":
            unresolved[page].add(incident)
    return Pages(key_of, unresolved)


async def of_old_one_offs(tx: Connection, routes: Collection[str], now: float, age: float, most: int) -> list[Page]:
    """Returns pages that got a one-off alert this long ago. After the clock was set back, that may lie ahead."""
    rows = await tx.fetch(
        "SELECT channel, page, min(title) FROM deliveries JOIN alerts ON seq = alert "
        f"WHERE {IS_OPEN_ONE_OFF} AND channel IN (?*) AND (settled_at <= ? OR settled_at >= ?) "
        "GROUP BY channel, page ORDER BY min(alert) LIMIT ?",
        *(list(routes), now - age, now + age, most),
    )
    return [Page(*row) for row in rows]


async def release_one_offs(tx: Connection, page: Page) -> bool:
    """Takes the one-off alerts off the page. Returns whether it had any, and has no incident that resolves it."""
    of_page = "channel = ? AND page = ?"
    sql = f"UPDATE deliveries SET page = NULL WHERE {of_page} AND {IS_OPEN_ONE_OFF} RETURNING alert"
    if not await tx.fetch(sql, page.route, page.key):
        return False  # another process was first
    sql = f"SELECT 1 FROM deliveries WHERE {of_page} AND incident_id IS NOT NULL AND state = 'sent' LIMIT 1"
    return not await tx.fetch(sql, page.route, page.key)
