"""The record of who did what. It outlasts a job that is forgotten."""

from collections.abc import Sequence
from typing import NamedTuple

from quzenixd.store.database import Connection
from quzenixd.text.actions import changes_in

DAYS_KEPT = 400
COLUMNS = 'seq, at, "by", action, job, note'


class ActionRow(NamedTuple):
    at: float
    by: str
    action: str  # the verb
    job: str | None  # None for what concerns the daemon, such as a config
    note: str | None


async def add(tx: Connection, actions: Sequence[ActionRow]) -> None:
    if actions:
        rows = [(seq, *action) for seq, action in zip(await tx.reserve("actions", len(actions)), actions, strict=True)]
        await tx.write_rows(f"INSERT INTO actions ({COLUMNS}) VALUES ?* ON CONFLICT (seq) DO NOTHING", rows)


async def add_once(tx: Connection, action: ActionRow) -> None:
    """Adds an action about the daemon, unless an earlier commit of unknown fate has added it."""
    if not await tx.fetch(
        "SELECT 1 FROM actions WHERE job IS NULL AND at = ? AND action = ?", action.at, action.action
    ):
        await add(tx, [action])


async def newest(tx: Connection, jobs: list[str] | None, most: int, since: float = 0) -> list[ActionRow]:
    """Returns the actions on these jobs or, with None, all of them. The newest comes first."""
    if jobs is None:
        whose, values = "1 = 1", []
    elif len(jobs) == 1:  # then the index gives the order too
        whose, values = "job = ?", list[object](jobs)
    else:
        whose, values = "job IN (?*)", [jobs]
    sql = f"SELECT {COLUMNS} FROM actions WHERE {whose} AND at >= ? ORDER BY seq DESC LIMIT ?"
    found = [(row[0], ActionRow(*row[1:])) for row in await tx.fetch(sql, *values, since, most)]
    if jobs is not None:
        found = sorted([*found, *await _reloads_of(tx, jobs, since)], key=lambda pair: -pair[0])
    return [action for _, action in found[:most]]


async def _reloads_of(tx: Connection, jobs: list[str], since: float) -> list[tuple[int, ActionRow]]:
    """A reload is one row however many jobs it changes, and its note names them."""
    sql = f"SELECT {COLUMNS} FROM actions WHERE job IS NULL AND at >= ? AND note LIKE ?"
    wanted = set(jobs)
    return [
        (seq, ActionRow(at, by, action, job, change))
        for seq, at, by, action, _, note in await tx.fetch(sql, since, f"%; %{jobs[0]}%" if len(jobs) == 1 else "%; %")
        for job, change in changes_in(note).items()
        if job in wanted
    ]


async def job_names(tx: Connection) -> list[str]:
    return [row[0] for row in await tx.fetch("SELECT DISTINCT job FROM actions WHERE job IS NOT NULL")]


async def prune(tx: Connection, now: float) -> None:
    await tx.fetch("DELETE FROM actions WHERE at < ?", now - DAYS_KEPT * 86400)
