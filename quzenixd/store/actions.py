"""The record of who did what. It outlasts a job that is forgotten."""

import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec import msgpack

from quzenixd.store.database import Connection

DAYS_KEPT = 400
_SHOWN = 'seq, at, "by", action, job, note'
COLUMNS = f"{_SHOWN}, node, changes"
_RELOADS_AT_ONCE = 50
_LAST_SEQ = 2**63 - 1
_PARTS = 128

_Change = tuple[str, str | None]  # how, and the former name


class ActionRow(NamedTuple):
    at: float
    by: str
    action: str  # the verb
    job: str | None  # None for what concerns the daemon, such as a config
    note: str | None
    node: str | None = None  # whose daemon it concerns
    changes: bytes | None = None  # of a reload, as `packed` gives them


def packed(changes: Mapping[str, Sequence[str]], renamed: Mapping[str, str]) -> bytes | None:
    """Packs the jobs that were added, changed, removed or renamed, so that a reload is one small row.

    Each part is compressed by itself, so a reader unpacks only the one that may have its job.
    """
    parts: dict[int, dict[str, _Change]] = defaultdict(dict)
    for how, names in changes.items():
        change = (how, None)
        for name in names:
            parts[_part_of(name)][name] = change
    for former, name in renamed.items():
        part = parts[_part_of(name)]
        part[name] = ("changed and renamed" if part.get(name) == ("changed", None) else "renamed", former)
    compressed = {number: zlib.compress(msgpack.encode(part), level=1) for number, part in parts.items()}
    return msgpack.encode(compressed) if compressed else None


def _unpacked(stored: bytes, names: Collection[str]) -> dict[str, _Change]:
    """Returns what the reload did to those of the jobs that it touched."""
    parts = msgpack.decode(stored)
    found: dict[str, _Change] = {}
    for number in parts.keys() & map(_part_of, names):
        found |= msgpack.decode(zlib.decompress(parts[number]))
    touched = sorted(found.keys() & names, key=lambda name: (found[name][0], name))
    return {name: found[name] for name in touched}


def _part_of(name: str) -> int:
    return zlib.crc32(name.encode()) % _PARTS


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
    sql = f"SELECT {_SHOWN} FROM actions WHERE {whose} AND at >= ? ORDER BY seq DESC LIMIT ?"
    found = [(row[0], ActionRow(*row[1:])) for row in await tx.fetch(sql, *values, since, most)]
    if jobs is not None:
        of_reloads = []
        async for seq, reload in _reloads_of(tx, jobs, since):
            of_reloads.append((seq, reload._replace(node=None)))
            if len(of_reloads) >= most:
                break
        found = sorted([*found, *of_reloads], key=lambda pair: -pair[0])
    return [action for _, action in found[:most]]


async def loadings(tx: Connection, job: str, node: str, after: float) -> list[ActionRow]:
    """Returns the node's starts, each of which may have changed the job, and the reloads there that did."""
    sql = f"SELECT {_SHOWN} FROM actions WHERE job IS NULL AND action = 'serve' AND node = ? AND at > ?"
    starts = [ActionRow(*row[1:]) for row in await tx.fetch(sql, node, after)]
    return starts + [each async for _, each in _reloads_of(tx, [job], after) if each.node == node and each.at > after]


async def _reloads_of(tx: Connection, jobs: list[str], since: float) -> AsyncIterator[tuple[int, ActionRow]]:
    """Yields what each reload did to each of the jobs, the newest first. It follows a job back through its renames."""
    sql = (
        'SELECT seq, at, "by", node, changes FROM actions '
        "WHERE job IS NULL AND seq < ? AND at >= ? AND changes IS NOT NULL ORDER BY seq DESC LIMIT ?"
    )
    names_now, seq = {job: job for job in jobs}, _LAST_SEQ
    while rows := await tx.fetch(sql, seq, since, _RELOADS_AT_ONCE):
        for seq, at, by, node, stored in rows:
            former_names = {}
            for name, (how, former) in _unpacked(stored, names_now).items():
                note = f"the job was {how} from {former}" if former else f"the job was {how}"
                yield seq, ActionRow(at, by, "reload", names_now[name], note, node)
                if former:
                    former_names[former] = names_now[name]
            names_now |= former_names


async def job_names(tx: Connection) -> list[str]:
    return [row[0] for row in await tx.fetch("SELECT DISTINCT job FROM actions WHERE job IS NOT NULL")]


async def prune(tx: Connection, now: float) -> None:
    await tx.fetch("DELETE FROM actions WHERE at < ?", now - DAYS_KEPT * 86400)
