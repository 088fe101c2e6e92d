"""Which lines of commits a database has, and how far along they are.

SQLite has one line, whose commits are counted. A shared database has one for each node, so that none waits for another.
"""

from collections.abc import Callable
from typing import Literal

from quzenixd.errors import Unavailable
from quzenixd.host.witness import Witness, WitnessMark
from quzenixd.store import commits
from quzenixd.store.database import SILENT_SECONDS, Connection

LineageResult = Literal["whole", "restored", "repaired by another node"]


async def is_copy(tx: Connection, witnessed: WitnessMark | None) -> bool:
    """The witness is written after a commit, so a power cut can leave it behind the database, but never ahead."""
    line, count, has_jobs = (await tx.fetch("SELECT id, commits, EXISTS (SELECT 1 FROM jobs) FROM lineage"))[0]
    if not has_jobs:
        return False
    if witnessed is None:
        return line is not None  # a state of 1.0.0 has neither
    return count < witnessed.position or line not in (None, witnessed.line)


async def join(tx: Connection, witness: Witness, new_line: str) -> LineageResult:
    """Puts the database on the witness's line."""
    # A transaction takes its lock with its first statement. Until then another process can make the witness.
    await tx.fetch("SELECT id FROM lineage")
    witnessed = witness.read()
    restored = await is_copy(tx, witnessed)
    mark = witnessed or witness.create(new_line)
    await tx.fetch("UPDATE lineage SET id = ?, commits = max(commits, ?)", *mark)
    return "restored" if restored else "whole"


async def was_left_behind(tx: Connection, witness: Witness, owner: str, now: float) -> bool:
    """Returns whether the daemon has run slots on another database, while nobody kept this one going.

    That is so for either side of `copy-state`, and for a dump that is too old to have an id.
    """
    if not witness.is_superseded() or not await has_jobs(tx):
        return False
    sql = "SELECT 1 FROM owners WHERE role = 'daemon' AND ended_at IS NULL AND id <> ? AND renewed_at > ?"
    return not await tx.fetch(sql, owner, now - SILENT_SECONDS)


async def has_jobs(tx: Connection) -> bool:
    return bool(await tx.fetch("SELECT 1 FROM jobs LIMIT 1"))


async def note_restore(tx: Connection) -> None:
    """Marks the runs so far, since attempts that the copy never saw may have followed them."""
    await tx.fetch("UPDATE lineage SET last_restored_run = (SELECT coalesce(max(seq), 0) FROM runs)")


class NodeLine:
    """A node's line in a shared database. A process that has joined none only notes its commits.

    A position is the commit's time in microseconds, so a node can tell whether a repair came after its lost commits.
    """

    def __init__(self, owner: str, witness_by_id: Callable[[str], Witness] | None, *, is_daemon: bool) -> None:
        self.owner, self.is_daemon, self._witness_by_id = owner, is_daemon, witness_by_id
        self.has_witness = is_daemon and witness_by_id is not None
        self.is_broken = False  # no commit gets through until the line has been joined again
        self._database_id: str | None = None
        self.witness: Witness | None = None
        self._mark = self._next_mark = WitnessMark("", 0)

    async def join(self, tx: Connection, draw_id: Callable[[], str], now: float) -> LineageResult:
        """Whoever is told "restored" has to make the repair in this transaction."""
        rows = await tx.fetch("SELECT id, repaired_to FROM lineage FOR UPDATE")  # nodes join in turn
        if not rows:
            raise Unavailable("the database is incomplete, as it is while a dump is being restored")
        database_id, repaired_to = rows[0]
        if database_id is None:
            database_id = draw_id()
            await tx.fetch("UPDATE lineage SET id = ?", database_id)
        if database_id != self._database_id:
            self._open_witness(database_id, draw_id)

        if await commits.take_up_line(tx, self.owner, self._mark):
            return "whole"
        if repaired_to >= self._mark.position:
            return "repaired by another node"
        await tx.fetch("UPDATE lineage SET repaired_to = ?", self._next_position(now))
        return "restored"

    async def verify(self, tx: Connection) -> None:
        """Raises Unavailable if the database lacks this node's last commit."""
        if not await commits.have_reached(tx, self.owner, self._mark):
            raise self._break()

    async def note_commit(self, tx: Connection, event_id: int, now: float) -> None:
        """Raises as `verify` does, so nothing is ever started from a copy that this node knows to be old."""
        if self.witness is None:
            await commits.note(tx, self.owner, event_id)
            return
        self._next_mark = WitnessMark(self._mark.line, self._next_position(now))
        if not await commits.note_after(tx, self.owner, event_id, self._mark, self._next_mark.position):
            raise self._break()

    def confirm_commit(self) -> None:
        """Only a commit that is known to have taken effect may be missed later."""
        if self.witness:
            self._mark = self._next_mark
            self.witness.note(self._mark)

    def _open_witness(self, database_id: str, draw_id: Callable[[], str]) -> None:
        assert self._witness_by_id
        witness = self._witness_by_id(database_id)
        try:
            self._mark = witness.read() or witness.create(draw_id())
        except OSError:  # a full disk must not keep the node from its jobs, and its memory is a witness meanwhile
            self._mark = WitnessMark(draw_id(), 0)
        self._database_id, self.witness = database_id, witness

    def _next_position(self, now: float) -> int:
        return max(round(now * 1e6), self._mark.position + 1)

    def _break(self) -> Unavailable:
        self.is_broken = True
        return Unavailable("the database lacks this node's latest commit")
