"""Slots that were lost, until the one message about them is in the outbox."""

from collections.abc import Sequence

from quzenixd.core.model.alerts import LostSlots
from quzenixd.store.database import Connection
from quzenixd.store.tables import LOST_SLOTS


async def add(tx: Connection, lost: Sequence[LostSlots]) -> None:
    sql = f"INSERT INTO lost_slots ({LOST_SLOTS.columns}) VALUES ?* ON CONFLICT DO NOTHING"
    await tx.write_rows(sql, [LOST_SLOTS.row(each) for each in lost])


async def earliest_due(tx: Connection, now: float) -> float | None:
    """What was noted under a clock that has been set back since is due now."""
    rows = await tx.fetch("SELECT min(CASE WHEN noted_at > ? THEN 0 ELSE due_at END) FROM lost_slots", now)
    return None if rows[0][0] is None else float(rows[0][0])


async def take(tx: Connection, now: float) -> list[LostSlots]:
    """Takes the lost slots that are due. They are gone if the transaction commits."""
    sql = f"DELETE FROM lost_slots WHERE due_at <= ? OR noted_at > ? RETURNING {LOST_SLOTS.columns}"
    return sorted(map(LOST_SLOTS.read, await tx.fetch(sql, now, now)), key=lambda lost: (lost.job, lost.first))
