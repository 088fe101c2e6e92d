"""Which line of commits a SQLite database belongs to, and how far along it is."""

from quzenixd.host.witness import Witness, WitnessMark
from quzenixd.store.database import Connection


async def is_copy(tx: Connection, witnessed: WitnessMark | None) -> bool:
    """The witness is written after a commit, so a power cut can leave it behind the database, but never ahead."""
    line, commits, has_jobs = (await tx.fetch("SELECT id, commits, EXISTS (SELECT 1 FROM jobs) FROM lineage"))[0]
    if not has_jobs:
        return False
    if witnessed is None:
        return line is not None  # a state of 1.0.0 has neither
    return commits < witnessed.commits or line not in (None, witnessed.line)


async def join(tx: Connection, witness: Witness, new_line: str) -> bool:
    """Puts the database on the witness's line. Returns whether it was a copy."""
    # A transaction takes its lock with its first statement. Until then another process can make the witness.
    await tx.fetch("SELECT id FROM lineage")
    witnessed = witness.read()
    restored = await is_copy(tx, witnessed)
    mark = witnessed or witness.create(new_line)
    await tx.fetch("UPDATE lineage SET id = ?, commits = max(commits, ?)", *mark)
    return restored
