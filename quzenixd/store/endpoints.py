"""Endpoints whose latest try failed. An endpoint is a channel, a node's heartbeat URL or one ping URL of a job."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from quzenixd.store.database import Connection

EndpointKind = Literal["channel", "heartbeat", "ping"]

_KEEPS_FAILING_SECONDS = 15 * 60
_FORGOTTEN_SECONDS = 40 * 86400  # even a monthly job has had another try by then


class FailingEndpoint(NamedTuple):
    id: str
    kind: EndpointKind
    place: str  # what endpoints that fail together have in common: a route's name, or one for a URL's host
    job: str | None
    keeper: str  # the node whose config has the URL, or nothing where the database is not shared
    error: str
    since: float  # when it first failed, with no success after that
    last_at: float
    told: int = 0
    url_digest: str = ""  # made with the keeper's key, so that it sees when the URL has been changed


TOPICS = "endpoint "  # how they all begin
COLUMNS = ", ".join(FailingEndpoint._fields)
_SELECT = f"SELECT {COLUMNS} FROM failing_endpoints"
_KEEPS_FAILING = f"last_at - since >= {_KEEPS_FAILING_SECONDS}"


async def note_failing(tx: Connection, failures: Sequence[FailingEndpoint]) -> None:
    changes = (
        "keeper = excluded.keeper, error = excluded.error, last_at = excluded.last_at, url_digest = excluded.url_digest"
    )
    sql = f"INSERT INTO failing_endpoints ({COLUMNS}) VALUES ?* ON CONFLICT (id) DO UPDATE SET {changes}"
    if failures:
        await tx.write_rows(sql, failures)


async def remove(tx: Connection, ids: list[str]) -> None:
    if ids:
        await tx.fetch("DELETE FROM failing_endpoints WHERE id IN (?*)", ids)


def topic(kind: str, place: str) -> str:
    """Returns the topic of the daemon's incident about a place."""
    return f"{TOPICS}{kind} {place}"


def id_of_route(route: str) -> str:
    return f"channel {route}"


async def note_route_failing(tx: Connection, route: str, error: str, now: float) -> None:
    await note_failing(tx, [FailingEndpoint(id_of_route(route), "channel", route, None, "", error, now, now)])


async def note_route_working(tx: Connection, route: str) -> None:
    """A route has not recovered while it still fails on some message, or that one would raise alert after alert."""
    await tx.fetch(
        "DELETE FROM failing_endpoints WHERE id = ? "
        "AND NOT EXISTS (SELECT 1 FROM deliveries WHERE state = 'waiting' AND tries > 0 AND channel = ?)",
        *(id_of_route(route), route),
    )


async def rename_route(tx: Connection, old: str, new: str) -> None:
    is_free = "NOT EXISTS (SELECT 1 FROM failing_endpoints WHERE id = ?)"
    sql = f"UPDATE failing_endpoints SET id = ?, place = ? WHERE id = ? AND {is_free}"
    await tx.fetch(sql, id_of_route(new), new, id_of_route(old), id_of_route(new))


async def failing(tx: Connection, failed_after: float = 0) -> list[FailingEndpoint]:
    rows = await tx.fetch(f"{_SELECT} WHERE last_at > ? ORDER BY kind, job, id", failed_after)
    return [FailingEndpoint(*row) for row in rows]


async def any_failing(tx: Connection) -> bool:
    return bool(await tx.fetch("SELECT 1 FROM failing_endpoints LIMIT 1"))


async def untold(tx: Connection) -> list[FailingEndpoint]:
    """Returns the endpoints that keep failing, and of which nobody has heard."""
    return [FailingEndpoint(*row) for row in await tx.fetch(f"{_SELECT} WHERE told = 0 AND {_KEEPS_FAILING}")]


async def places_told_of(tx: Connection) -> list[tuple[str, str]]:
    rows = await tx.fetch("SELECT DISTINCT kind, place FROM failing_endpoints WHERE told = 1")
    return [(kind, place) for kind, place in rows]


async def note_told(tx: Connection, ids: list[str]) -> None:
    await tx.fetch("UPDATE failing_endpoints SET told = 1 WHERE id IN (?*)", ids)


async def kept_by(tx: Connection, keeper: str) -> list[tuple[str, str, str | None, bool]]:
    """Returns the id, `url_digest` and job of each of the keeper's endpoints, and whether that job is wrapped."""
    sql = "SELECT id, url_digest, job, wrapped FROM failing_endpoints LEFT JOIN jobs ON name = job WHERE keeper = ?"
    return [(row[0], row[1], row[2], bool(row[3])) for row in await tx.fetch(sql, keeper)]


async def prune(tx: Connection, now: float) -> None:
    await tx.fetch("DELETE FROM failing_endpoints WHERE last_at < ?", now - _FORGOTTEN_SECONDS)


async def rewind(tx: Connection, now: float) -> None:
    await tx.fetch("UPDATE failing_endpoints SET since = ?, last_at = ? WHERE last_at > ?", now, now, now)
