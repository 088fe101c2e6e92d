"""One suite for both databases, with real connections racing."""

import asyncio
import functools
import random
from dataclasses import replace
from functools import partial
from unittest.mock import ANY

import pytest

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core import controls, lifecycle, runs
from quzenixd.core.records import Attempt, Owner
from quzenixd.core.step import Here, Step
from quzenixd.core.visit import visit
from quzenixd.store import database as migrations
from quzenixd.store import history, job_store, outbox, owners, pruning
from quzenixd.store.database import Misconfigured, Unavailable
from quzenixd.store.postgres import postgres_database
from quzenixd.store.sqlite import sqlite_database

JOBS = load(
    Sources.of_text("""
        channels: {mail: {type: sendmail, to: root}}
        defaults: {schedule: "@every 60s", timezone: UTC, retry_delay_seconds: 0, flap_seconds: 0}
        jobs: {a: {command: x}, b: {command: x, lock: disk}, c: {command: x, lock: disk}}
    """)
).config.jobs


class Client:
    """One process's connection."""

    def __init__(self, database, name):
        self.database, self.ledger = database, job_store.Ledger()
        self.here = Here(name, name, "", "boot", True, lambda: f"{random.getrandbits(64):x}", random.random)

    async def step(self, name, now, change=lambda _: None):
        async def work(tx):
            ((state, open_runs),) = await self.ledger.load(tx, [name])
            step = Step(JOBS[name], state, open_runs, await job_store.turns(tx, ["disk"]), self.here, now)
            if not state.active:
                lifecycle.adopt(step)
            change(step)
            visit(step, 1, tending=True)
            await self.ledger.save(tx, [step])
            return step

        return await self.write(work)

    async def write(self, work):
        for _ in range(20):
            try:
                async with self.database.transaction() as tx:
                    return await work(tx)
            except Unavailable as error:
                assert "locked" in str(error)
                self.ledger.forget()
        raise AssertionError("the database stayed locked")

    async def read(self, work):
        async with self.database.reading() as tx:
            return await work(tx)

    async def run(self, name, now, attempt):
        (run,) = (await self.step(name, now)).starts
        attempt.started_at = attempt.finished_at = now
        return await self.step(name, now, partial(runs.report, claim=run, attempt=attempt))


@pytest.fixture(params=["sqlite", "postgres"])
def connect(request, tmp_path):
    if request.param == "sqlite":
        return partial(sqlite_database, tmp_path / "state.db", (tmp_path / "state.db").touch)
    server = request.getfixturevalue("postgres")
    return partial(postgres_database, server.url(server.new_database()), 900)


def with_clients(test):
    def run(connect):
        async def main():
            clients = [Client(connect(), f"client-{number}") for number in range(4)]
            try:
                await test(clients)
            finally:
                for client in clients:
                    await client.database.close()

        asyncio.run(main())

    functools.update_wrapper(run, test)
    del run.__wrapped__  # or pytest would look for a fixture named clients
    return run


@with_clients
async def test_clients_that_start_together_migrate_once_and_claim_each_slot_once(clients):
    await asyncio.gather(*(client.step("a", 0) for client in clients))
    for minute in range(1, 15):
        steps = await asyncio.gather(*(client.step("a", 60 * minute) for client in clients))
        (run,) = [run for step in steps for run in step.starts]
        await random.choice(clients).step("a", 60 * minute, partial(runs.report, claim=run, attempt=Attempt("success")))
    assert len(await clients[0].read(lambda tx: history.runs(tx, "a", 99))) == 14


@with_clients
async def test_one_racer_gets_a_shared_lock_and_the_other_is_next(clients):
    for name in "bc":
        await clients[0].step(name, 0)
    steps = await asyncio.gather(*(client.step(name, 60) for client, name in zip(clients, "bcbc", strict=True)))
    (run,) = [run for step in steps for run in step.starts]
    await clients[0].step(run.job, 61, partial(runs.report, claim=run, attempt=Attempt("success")))
    (other,) = {"b", "c"} - {run.job}
    assert await clients[1].read(job_store.waiting_at_locks) == [(other, True, ANY)]
    assert (await clients[1].step(other, 61)).starts


@with_clients
async def test_a_former_owners_late_writes_change_nothing(clients):
    old, new = clients[:2]
    await old.step("a", 0)
    (claim,) = (await old.step("a", 60)).starts
    await new.step("a", 61, partial(runs.report, claim=claim, attempt=Attempt("exit_code", 75)))
    await old.write(lambda tx: job_store.leave_receipts(tx, [Attempt("success", run=claim.seq, number=1)]))
    await old.step("a", 62, partial(runs.report, claim=claim, attempt=Attempt("success")))
    (run,) = await new.read(job_store.owned_runs)
    assert (run.state, run.attempt, run.owner) == ("running", 2, "client-1")
    assert [each.outcome for each in (await new.read(lambda tx: history.attempts(tx, [run])))[run.seq]] == ["exit_code"]


@with_clients
async def test_every_kind_of_value_comes_back_as_it_went_in(clients):
    await clients[0].step("a", 0)
    output = bytes(range(256))
    await clients[0].run("a", 1_800_000_060.123456, Attempt("exit_code", 3, output=output))
    step = await clients[0].step(
        "a", 1_800_000_061, partial(controls.pause, by="アダ", seconds=None, note="'; --", of_all=False)
    )
    assert await clients[1].read(lambda tx: history.job(tx, "a")) == step.state
    (run,) = await clients[1].read(lambda tx: history.runs(tx, None, 5, failed=True))
    (attempt,) = (await clients[1].read(lambda tx: history.attempts(tx, [run])))[run.seq]
    assert (attempt.output, attempt.started_at) == (output, 1_800_000_060.123456)
    assert await clients[1].read(lambda tx: history.run_by_id(tx, "a", run.id[:4])) == run


@with_clients
async def test_a_failed_or_cancelled_transaction_leaves_nothing_and_spoils_no_other(clients):
    client = clients[0]

    async def doomed(tx):
        await job_store.note_time(tx, 1000)
        await asyncio.Event().wait()

    await client.step("a", 0)
    task = asyncio.create_task(client.write(doomed))
    other = asyncio.create_task(client.step("a", 60))
    await asyncio.sleep(0.05)
    task.cancel()
    assert (await other).starts
    assert await clients[1].read(job_store.high_water) == 60


@with_clients
async def test_one_process_at_a_time_holds_a_channel_and_one_declares_a_death(clients):
    rows = [Owner(client.here.owner, "n", "daemon", 1, "1", 0, 900, 0, 0) for client in clients]
    for client, row in zip(clients, rows, strict=True):
        await client.write(partial(owners.renew, owner=row))
    held = await asyncio.gather(
        *(c.write(partial(outbox.hold, channel="mail", owner=c.here.owner, now=1)) for c in clients)
    )
    (holder,) = [row for row, rested_at in zip(rows, held, strict=True) if rested_at is not None]
    assert not await clients[0].write(partial(owners.end, owner=replace(holder, renewed_at=-1), ending="died"))
    ended = await asyncio.gather(
        *(client.write(partial(owners.end, owner=holder, ending="died")) for client in clients)
    )
    assert sum(ended) == 1
    assert await clients[0].write(partial(outbox.hold, channel="mail", owner="next", now=2)) is not None


@with_clients
async def test_the_outbox_keeps_order_and_pruning_spares_what_waits(clients):
    client = clients[0]
    await client.step("a", 0)
    for minute in range(1, 105):
        await client.run("a", 60 * minute, Attempt("exit_code", 1) if minute % 2 else Attempt("success"))
    due = await client.write(lambda tx: outbox.due(tx, "mail", 0, 999, 10))
    assert [alert.event for alert in due] == ["failed", "recovered"] * 52
    assert [bool(alert.text) for alert in due] == [True] * 10 + [False] * 94
    await client.write(lambda tx: outbox.settle(tx, "mail", [alert.seq for alert in due[1:]], "sent", 0, None))
    await client.write(lambda tx: pruning.prune_alerts(tx, "a"))
    await client.write(lambda tx: pruning.prune_runs(tx, "a", 1))
    assert await client.read(lambda tx: outbox.backlog(tx, 0)) == (["mail"], 60)
    assert (await client.read(lambda tx: tx.fetch("SELECT count(*) FROM alerts")))[0][0] == 101
    assert len(await client.read(lambda tx: history.runs(tx, "a", 999))) == 52 + 1


@with_clients
async def test_a_schema_from_a_later_release_is_refused(clients):
    await clients[0].write(lambda tx: tx.fetch("INSERT INTO migrations VALUES (?)", len(migrations.MIGRATIONS) + 1))
    with pytest.raises(Misconfigured, match="newer quzenixd"):
        await clients[1].read(job_store.owned_runs)
