"""One suite for both databases, with real connections racing."""

import asyncio
import functools
import random
from functools import partial
from unittest.mock import ANY
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from quzenixd.alerts.channels.slack import Slack
from quzenixd.alerts.channels.webhook import Webhook
from quzenixd.alerts.holds import Holds
from quzenixd.alerts.routes import Routes
from quzenixd.alerts.stages import Stages
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core.calendar.windows import Period, Windows
from quzenixd.core.decide import decide
from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.decision import JobSnapshot, Moment, Process, Start
from quzenixd.core.model.domain_events import IncidentNotification
from quzenixd.core.model.events import AttemptEnded, PauseRequested, Tick
from quzenixd.core.model.runs import Attempt, Owner
from quzenixd.errors import Misconfigured, Unavailable
from quzenixd.service.skipping import skipping_jobs
from quzenixd.store import clock, commits, dispatch, history, holds, job_store, locks, outbox, owners, pruning, scans
from quzenixd.store import database as migrations
from quzenixd.store.postgres import postgres_database
from quzenixd.store.sqlite import sqlite_database
from quzenixd.text import alerts

JOBS = load(
    Sources.of_text("""
        channels: {mail: {type: sendmail, to: root}}
        defaults: {schedule: "@every 60s", timezone: UTC, retry_delay_seconds: 0, flap_seconds: 0}
        jobs: {a: {command: x}, b: {command: x, lock: disk}, c: {command: x, lock: disk}}
    """)
).config.jobs


def draw_id():
    return random.getrandbits(128)


def ended(run, attempt):
    return AttemptEnded(draw_id(), run.token, attempt, JOBS[run.job])


def starts(*decisions):
    return [effect.run for each in decisions for effect in each.effects if isinstance(effect, Start)]


class Client:
    """One process's connection."""

    def __init__(self, database, name):
        self.database, self.name, self.store = database, name, job_store.JobStore()

    async def step(self, name, now, *events):
        """Commits the events and a Tick, and returns the Tick's decision."""
        job, moment = JOBS[name], Moment(now, Process(self.name, self.name, "", "boot", daemon=True))

        async def work(tx):
            ((state, runs),) = await self.store.load(tx, [name])
            queue, decisions = (await locks.queues(tx, ["disk"]))["disk"], []
            for event in (*events, Tick(draw_id())):
                decision = decide(JobSnapshot(job, state, runs, queue, free_permits=1), event, moment)
                state, runs = decision.state, decision.runs
                decisions.append(decision)
                news = [each for each in decision.domain_events if isinstance(each, IncidentNotification)]
                sender = alerts.Sender(self.name, "", None)
                composed = [alerts.compose(each, job, decision, sender, now, ()) for each in news]
                await outbox.add(tx, [replace(alert, channels=job.notify) for alert in composed])
            await self.store.save(tx, [decisions], now)
            return decision

        return await self.write(work)

    async def write(self, work):
        for _ in range(20):
            try:
                async with self.database.transaction() as tx:
                    return await work(tx)
            except Unavailable as error:
                assert "locked" in str(error)
                self.store.forget()
        raise AssertionError("the database stayed locked")

    async def read(self, work):
        async with self.database.reading() as tx:
            return await work(tx)

    async def run(self, name, now, attempt):
        (run,) = starts(await self.step(name, now))
        attempt.started_at = attempt.finished_at = now
        return await self.step(name, now, ended(run, attempt))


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
        (run,) = starts(*steps)
        await random.choice(clients).step("a", 60 * minute, ended(run, Attempt("success")))
    assert len(await clients[0].read(lambda tx: history.runs(tx, "a", 99))) == 14


@with_clients
async def test_one_racer_gets_a_shared_lock_and_the_other_is_next(clients):
    for name in "bc":
        await clients[0].step(name, 0)
    steps = await asyncio.gather(*(client.step(name, 60) for client, name in zip(clients, "bcbc", strict=True)))
    (run,) = starts(*steps)
    await clients[0].step(run.job, 61, ended(run, Attempt("success")))
    (other,) = {"b", "c"} - {run.job}
    assert await clients[1].read(locks.first_in_each_line) == [(other, True, ANY)]
    assert starts(await clients[1].step(other, 61))


@with_clients
async def test_a_former_owners_late_writes_change_nothing(clients):
    old, new = clients[:2]
    await old.step("a", 0)
    (claimed,) = starts(await old.step("a", 60))
    await new.step("a", 61, ended(claimed, Attempt("exit_code", 75)))
    await old.write(lambda tx: job_store.leave_receipts(tx, [Attempt("success", run=claimed.seq, number=1)]))
    await old.step("a", 62, ended(claimed, Attempt("success")))
    (run,) = await new.read(scans.owned_runs)
    assert (run.state, run.attempt, run.owner) == ("running", 2, "client-1")
    assert [each.outcome for each in (await new.read(lambda tx: history.attempts(tx, [run])))[run.seq]] == ["exit_code"]


@with_clients
async def test_every_kind_of_value_comes_back_as_it_went_in(clients):
    await clients[0].step("a", 0)
    output = bytes(range(256))
    await clients[0].run("a", 1_800_000_060.123456, Attempt("exit_code", 3, output=output))
    step = await clients[0].step("a", 1_800_000_061, PauseRequested(draw_id(), "アダ", None, "'; --"))
    assert await clients[1].read(lambda tx: history.job(tx, "a")) == step.state
    (run,) = await clients[1].read(lambda tx: history.runs(tx, None, 5, failed=True))
    (attempt,) = (await clients[1].read(lambda tx: history.attempts(tx, [run])))[run.seq]
    assert (attempt.output, attempt.started_at) == (output, 1_800_000_060.123456)
    assert await clients[1].read(lambda tx: history.run_by_id(tx, "a", run.id[:4])) == run


@with_clients
async def test_a_failed_or_cancelled_transaction_leaves_nothing_and_spoils_no_other(clients):
    client = clients[0]

    async def doomed(tx):
        await clock.note_time(tx, 1000)
        await asyncio.Event().wait()

    await client.step("a", 0)
    task = asyncio.create_task(client.write(doomed))
    other = asyncio.create_task(client.step("a", 60))
    await asyncio.sleep(0.05)
    task.cancel()
    assert starts(await other)
    assert await clients[1].read(clock.high_water) == 60


@with_clients
async def test_a_write_that_fails_takes_the_later_ones_of_its_transaction_with_it(clients):
    async def work(tx):
        await tx.write_rows("INSERT INTO last_commits (owner, event) VALUES ?*", [("before", "1")])
        await tx.write_rows("INSERT INTO last_commits (owner, event) VALUES ?*", [("no event", None)])
        await tx.write_rows("INSERT INTO last_commits (owner, event) VALUES ?*", [("after", "1")])

    with pytest.raises(Exception, match=r"(?i)not.null"):
        await clients[0].write(work)
    assert not await clients[0].write(lambda tx: tx.fetch("SELECT * FROM last_commits"))


@with_clients
async def test_a_batch_of_any_size_is_stored_like_its_single_rows(clients):
    upsert = (
        "INSERT INTO last_commits (owner, event) VALUES ?* ON CONFLICT (owner) DO UPDATE SET event = excluded.event"
    )
    for size in (1, 7, 8, 300):
        for text in ("{a,\"b'\udc80", "NULL", "{number}\udc80"):
            rows = [(f"{number:03}", text.replace("{number}", str(number))) for number in range(size)]
            await clients[0].write(lambda tx, rows=rows: tx.write_rows(upsert, rows))
            stored = await clients[0].read(lambda tx: tx.fetch("SELECT owner, event FROM last_commits ORDER BY owner"))
            mended = [(owner, event.replace("\udc80", "\ufffd")) for owner, event in rows]
            assert list(map(tuple, stored)) == mended


@with_clients
async def test_a_column_may_be_null_in_one_batch_and_have_values_in_the_next(clients):
    upsert = "INSERT INTO seats VALUES ?* ON CONFLICT (guest) DO UPDATE SET seat = excluded.seat, name = excluded.name"
    await clients[0].write(
        lambda tx: tx.define("CREATE TABLE seats (guest INTEGER PRIMARY KEY, seat INTEGER, name TEXT)")
    )
    for client, seat, name in ((0, None, None), (0, 0, None), (0, None, ""), (1, None, None), (0, 7, "a")):
        rows = [(guest, None, None) for guest in range(39)] + [(39, seat, name)]
        await clients[client].write(lambda tx, rows=rows: tx.write_rows(upsert, rows))
        stored = await clients[0].read(lambda tx: tx.fetch("SELECT * FROM seats ORDER BY guest"))
        assert list(map(tuple, stored)) == rows


@with_clients
async def test_a_null_character_fails_no_commit(clients):
    await clients[0].write(
        lambda tx: tx.write_rows("INSERT INTO last_commits (owner, event) VALUES ?*", [("me", "one\0two")])
    )
    ((event,),) = await clients[0].read(lambda tx: tx.fetch("SELECT event FROM last_commits"))
    assert event in ("one\0two", "one\ufffdtwo")


@with_clients
async def test_a_row_may_come_twice_in_a_batch(clients):
    upsert = (
        "INSERT INTO last_commits (owner, event) VALUES ?* ON CONFLICT (owner) DO UPDATE SET event = excluded.event"
    )
    rows = [(f"{number // 2:03}", "event") for number in range(100)]
    await clients[0].write(lambda tx: tx.write_rows(upsert, rows))
    stored = await clients[0].read(lambda tx: tx.fetch("SELECT owner, event FROM last_commits ORDER BY owner"))
    assert list(map(tuple, stored)) == rows[::2]


@with_clients
async def test_a_later_row_of_a_batch_may_take_a_unique_value_that_an_earlier_one_gives_up(clients):
    upsert = "INSERT INTO seats VALUES ?* ON CONFLICT (guest) DO UPDATE SET seat = excluded.seat"
    await clients[0].write(lambda tx: tx.define("CREATE TABLE seats (guest INTEGER PRIMARY KEY, seat INTEGER UNIQUE)"))
    for first_seat in (1, 0):
        rows = [(guest, first_seat + guest) for guest in range(100)]
        await clients[0].write(lambda tx, rows=rows: tx.write_rows(upsert, rows))
    stored = await clients[0].read(lambda tx: tx.fetch("SELECT * FROM seats ORDER BY guest"))
    assert list(map(tuple, stored)) == rows


@with_clients
async def test_a_process_can_tell_which_of_its_commits_took_effect(clients):
    async def undone(tx):
        await commits.note(tx, "me", 2)
        raise InterruptedError

    def took_effect(owner, event_id):
        return clients[1].write(lambda tx: commits.took_effect(tx, owner, event_id))

    await clients[0].write(lambda tx: commits.note(tx, "me", 2**128 - 1))
    with pytest.raises(InterruptedError):
        await clients[0].write(undone)
    assert not await took_effect("me", 2) and not await took_effect("another", 2**128 - 1)
    assert await took_effect("me", 2**128 - 1)


@with_clients
async def test_one_process_claims_a_message_and_one_declares_a_death(clients):
    def claim(client):
        stages = partial(Stages, route="mail", channel=Webhook(url=""), now=1)
        return client.write(
            lambda tx: stages(tx).claim(Routes({}, lambda _: None, {}), client.name, tried=False, hurried=False)
        )

    await clients[0].step("a", 0)
    await clients[0].run("a", 60, Attempt("exit_code", 1))
    await clients[0].run("a", 120, Attempt("success"))
    rows = [Owner(client.name, "n", "daemon", 1, "1", 0, 900, 0, 0) for client in clients]
    for client, row in zip(clients, rows, strict=True):
        await client.write(partial(owners.renew, owner=row))
    claims = await asyncio.gather(*map(claim, clients))
    (holder,) = [row for row, claimed in zip(rows, claims, strict=True) if claimed]
    assert not await clients[0].write(partial(owners.end, owner=replace(holder, renewed_at=-1), ending="died"))
    ended = await asyncio.gather(
        *(client.write(partial(owners.end, owner=holder, ending="died")) for client in clients)
    )
    assert sum(ended) == 1
    await clients[0].write(dispatch.release_from_the_dead)
    assert (await claim(clients[0])).batch.alerts[0].event == "failed"


@with_clients
async def test_the_outbox_keeps_order_and_pruning_spares_what_waits(clients):
    client = clients[0]
    await client.step("a", 0)
    for minute in range(1, 105):
        await client.run("a", 60 * minute, Attempt("exit_code", 1) if minute % 2 else Attempt("success"))
    due = [each.alert for each in await client.write(lambda tx: dispatch.due(tx, "mail", 0, 999, tried=False))]
    assert [alert.event for alert in due] == ["failed", "recovered"] * 52
    mark = "UPDATE alerts SET facts = ? WHERE seq = ?"
    await client.write(lambda tx: tx.fetch(mark, '{"left_undone":["b"]}', due[3].seq))
    assert await client.read(lambda tx: dispatch.with_work_left_undone(tx, due)) == [due[3]]
    await client.write(lambda tx: outbox.settle(tx, "mail", [alert.seq for alert in due[1:]], "sent", 0, None))
    assert await client.read(lambda tx: pruning.with_too_many_alerts(tx, ["b", "a"])) == ["a"]
    await client.write(lambda tx: pruning.prune_alerts(tx, "a"))
    old = await client.read(lambda tx: pruning.old_runs(tx, {"b": 5, "a": 1}, most=999))
    assert old["b"] == []
    await client.write(lambda tx: pruning.remove_runs(tx, old["a"]))
    assert await client.read(outbox.backlog) == (["mail"], 60)
    assert (await client.read(lambda tx: tx.fetch("SELECT count(*) FROM alerts")))[0][0] == 101
    assert len(await client.read(lambda tx: history.runs(tx, "a", 999))) == 52 + 1


@with_clients
async def test_a_hold_covers_what_follows_and_ends_with_all_of_the_incident(clients):
    client, week = clients[0], 7 * 86400
    always = Windows({"always": [Period(zone=ZoneInfo("UTC"))]})

    def step(now, method, *arguments):
        routes = Routes({}, lambda _: always, ["a"])
        return client.write(lambda tx: method(Holds(tx, "mail", routes, now), *arguments))

    async def due(now):
        return await client.read(lambda tx: dispatch.due(tx, "mail", now, 9, tried=False))

    await client.step("a", 0)
    await client.run("a", 60, Attempt("exit_code", 1))
    await client.run("a", 120, Attempt("success"))
    assert await step(130, Holds.apply, (await due(130))[:1])
    assert await client.read(lambda tx: outbox.waiting_count(tx, 130)) == 0
    await step(140, Holds.review)
    assert [each.until for each in await client.read(lambda tx: holds.held(tx, "mail", 140))] == [week + 60, week + 120]

    assert await step(week + 61, Holds.apply, await due(week + 61))
    both = await due(week + 61)
    assert [each.alert.event for each in both] == ["failed", "recovered"]
    assert not await step(week + 61, Holds.apply, both)


@with_clients
async def test_slots_that_were_skipped_behind_a_run_are_counted_across_midnight(clients):
    client, midnight = clients[0], 86400
    for now in range(midnight - 300, midnight + 121, 60):
        await client.step("a", now)
    live = await client.read(lambda tx: history.live_runs(tx, None))
    shares = await client.read(lambda tx: skipping_jobs(tx, None, live, midnight + 121))
    assert shares == {"a": pytest.approx(6 / 7, abs=0.001)}


@with_clients
async def test_a_schema_from_a_later_release_is_refused(clients):
    await clients[0].write(lambda tx: tx.fetch("INSERT INTO migrations VALUES (?)", len(migrations.MIGRATIONS) + 1))
    with pytest.raises(Misconfigured, match="newer quzenixd"):
        await clients[1].read(scans.owned_runs)


@with_clients
async def test_racing_senders_tell_a_group_three_times_and_then_in_one_digest(clients):
    client, channel = clients[0], Slack(url="http://localhost/")
    await client.step("a", 0)
    await client.run("a", 60, Attempt("exit_code", 1))
    opened = [
        Alert(f"i{n}", "failed", f"j{n}", "here", "", "", 60, incident=f"i{n}", channels=("mail",)) for n in range(5)
    ]
    await client.write(lambda tx: outbox.add(tx, opened))
    await client.write(lambda tx: tx.fetch("UPDATE alerts SET alert_group = 'shop'"))

    async def claims(client, now):
        def claim(tx):
            routes = Routes({}, lambda _: None, {})
            return Stages(tx, "mail", channel, now).claim(routes, client.name, tried=False, hurried=False)

        found = []
        while (step := await client.write(claim)) is not None:
            found += [step] if step else []
        return found

    first = [each for found in await asyncio.gather(*(claims(each, 60) for each in clients)) for each in found]
    assert [len(each.seqs) for each in first] == [1, 1, 1]
    assert await client.read(outbox.backlog) == (["mail"], 60) and await claims(client, 119) == []
    (digest,) = await claims(clients[1], 120)
    assert len(digest.seqs) == 3 and (digest.groups["shop"].state.incidents, digest.groups["shop"].still_open) == (6, 1)


@with_clients
async def test_an_answer_is_reused_only_while_nobody_has_written(clients):
    me, other = clients[:2]
    count, add_one = "SELECT commits FROM lineage", "UPDATE lineage SET commits = commits + 1"

    async def ask(tx):
        await tx.reuse_answers()
        return (await tx.fetch(count))[0][0]

    async def add_and_take_back(tx):
        before = await ask(tx)
        await tx.fetch(add_one)
        assert (await tx.fetch(count))[0][0] == before + 1
        raise LookupError

    first = await me.write(ask)
    for added, writer in enumerate((other, me), 1):
        await writer.write(lambda tx: tx.fetch(add_one))
        assert await me.write(ask) == first + added
    with pytest.raises(LookupError):
        await me.write(add_and_take_back)
    assert await me.write(ask) == first + 2


@with_clients
async def test_no_seq_is_given_twice_although_no_row_has_it(clients):
    given = []

    async def reserve(tx):
        await tx.written_by_others()
        return list(await tx.reserve("runs", 3))

    async def take_back(tx):
        await reserve(tx)
        raise LookupError

    for client, commits_in_a_row in zip([*clients[:2]] * 3, (1, 2, 50, 3, 1, 2), strict=True):
        for number in range(commits_in_a_row):
            if number == 1:
                with pytest.raises(LookupError):
                    await client.write(take_back)
            given += await client.write(reserve)
    assert given == sorted(set(given))
