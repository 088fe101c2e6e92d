"""Telling a restored database from one that another process is writing."""

import asyncio
import sqlite3
from contextlib import closing

from quzenixd.host.state_folder import StateFolder
from quzenixd.host.witness import Witness
from quzenixd.store import lineage
from quzenixd.store.job_store import JobStore
from quzenixd.store.sqlite import sqlite_database


class OvertakenWitness(Witness):
    """Right after each reading, another process makes its first commit, if the database lets it."""

    def read(self):
        mark = super().read()
        with closing(sqlite3.connect(self._folder.database, timeout=0, isolation_level=None)) as other:
            try:
                other.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return mark
            other.execute("UPDATE lineage SET id = ?", [self.create("theirs").line])
            other.execute("COMMIT")
        return mark


async def join_with_a_job_on_record(folder):
    witness = OvertakenWitness(folder)
    database = sqlite_database(folder.database, folder.database.touch, witness)
    try:
        async with database.transaction() as tx:
            await JobStore().load(tx, ["a"])
        async with database.transaction() as tx:
            return await lineage.join(tx, witness, "ours")
    finally:
        await database.close()


def test_a_process_that_starts_at_the_same_instant_is_no_restore(tmp_path):
    assert asyncio.run(join_with_a_job_on_record(StateFolder(tmp_path))) == "whole"
