"""A machine on a virtual clock: its disk's faults and its processes."""

import asyncio
import math
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from hashlib import sha256
from types import SimpleNamespace

from quzenixd.alerts.channels.channel import Channel, Sent
from quzenixd.alerts.channels.oauth_tokens import OAuthTokens
from quzenixd.errors import Undelivered
from quzenixd.host.clock import Clock
from quzenixd.host.witness import WitnessMark
from quzenixd.scheduler.environment import Machine
from quzenixd.store.sqlite import Sqlite
from tests.sim.attempts import FakeActions
from tests.sim.outputs import NoOutputRoom, NoOutputs
from tests.sim.stored_jobs import StoredJobs


class VirtualClock(Clock):
    def __init__(self, stage):
        super().__init__()
        self._stage = stage

    def now(self):
        return self._stage.now

    def block(self, seconds):
        self._stage.loop.pass_time(seconds)

    def steady(self):
        return self._stage.loop.time() + self._stage.suspended


def connect(path, **options):
    """All who use the file are in this process, so SQLite can keep its locks in memory and spare the system calls."""
    return sqlite3.connect(f"{path.as_uri()}?vfs=unix-excl", uri=True, isolation_level=None, **options)


class FaultySqlite(Sqlite):
    """The real adapter on a real file, with the thread replaced by virtual delays and faults."""

    def __init__(self, process, path):
        super().__init__(path, path.touch)
        self._process = process

    async def _connect(self):
        return _Inline(self._process, self._path)


@cache
def _is_of_a_jobs_commit(sql):
    return sql.startswith("UPDATE last_commits") or (
        sql.startswith("INSERT INTO last_commits (") and "RETURNING" not in sql
    )


@cache
def _can_fail(sql):
    return sql.startswith(("BEGIN IMMEDIATE", "INSERT", "UPDATE", "COMMIT"))


class _Inline:
    def __init__(self, process, path):
        self._process, self._stage = process, process.stage
        self._real = connect(path, timeout=0, cached_statements=1000)
        self._wrote_a_job = False  # in this transaction
        process.connections.append(self._real)

    @property
    def in_transaction(self):
        return self._real.in_transaction

    @cached_property
    def stored_jobs(self):
        return StoredJobs(self._real)

    async def execute_fetchall(self, sql, values):
        for statement in values.earlier:
            await self._execute(*statement)
        if sql.startswith("SELECT") and not self._process.dead:  # which takes no time and never fails
            return self._real.execute(sql, values).fetchall()
        return await self._execute(sql, values)

    async def _execute(self, sql, values):
        stage, process = self._stage, self._process
        begins = sql in ("BEGIN", "BEGIN IMMEDIATE")
        if (begins or sql == "COMMIT") and not stage.loop.skip(stage.disk_seconds):
            await asyncio.sleep(stage.disk_seconds)
        while begins and process.frozen:
            await asyncio.sleep(stage.longest_sleep / 2)
        if process.dead:
            raise asyncio.CancelledError
        if sql == "PRAGMA synchronous = FULL":
            sql = "PRAGMA synchronous = OFF"  # these crashes are the process's, not the disk's
        if begins:
            self._wrote_a_job = False
        fault = self._fault(sql)
        if fault == "did not":
            raise sqlite3.OperationalError("database or disk is full")
        rows = self._real.execute(sql, values).fetchall()
        if fault == "took effect":
            stage.doubtful_commits += self._wrote_a_job
            raise sqlite3.OperationalError("disk I/O error")
        if sql == "COMMIT":
            if self._wrote_a_job:
                stage.check_memory(process, self)
            if not stage.loop.skip(stage.disk_seconds):
                await asyncio.sleep(stage.disk_seconds)
        return rows

    def _fault(self, sql):
        stage = self._stage
        self._wrote_a_job |= _is_of_a_jobs_commit(sql)
        if sql == "COMMIT" and self._wrote_a_job and stage.next_commit_fails:
            fault, stage.next_commit_fails = stage.next_commit_fails, None
            return fault
        if not _can_fail(sql):
            return None
        if stage.disk_full:
            return "did not"
        if stage.random.random() >= stage.write_faults:
            return None
        return stage.random.choice(["did not", "took effect"]) if sql == "COMMIT" else "did not"

    async def rollback(self):
        if not self._process.dead:
            self._real.rollback()

    async def close(self):
        self._real.close()


@dataclass
class Marker:
    name: str
    is_set: bool = False
    others: dict = field(default_factory=dict)

    def beside(self, name):
        return self.others.setdefault(name, Marker(name))

    def claim(self):
        was_set, self.is_set = self.is_set, True
        return not was_set

    def clear(self):
        was_set, self.is_set = self.is_set, False
        return was_set

    def prepare(self):
        pass


class Witness:
    """It stands for the files beside the database."""

    def __init__(self):
        self.mark, self.markers = None, {}
        self.name, self.current = "", []  # the witnesses of one folder share that list

    def is_superseded(self):
        return bool(self.current) and self.name not in self.current

    def make_current(self):
        self.current[:] = [self.name]

    def read(self):
        return self.mark

    def create(self, line):
        self.mark = WitnessMark(line, 0)
        return self.mark

    def note(self, mark):
        self.mark = mark


class Process:
    """It stands in for the machine's Presence and its Log."""

    def __init__(self, stage, node):
        self.stage, self.node = stage, node
        self.dead = self.frozen = False
        self.connections, self.renewed_at, self.engine = [], 0, None

    def machine(self):
        return Machine(
            clock=VirtualClock(self.stage),
            log=self,
            presence=self,
            actions=FakeActions(self),
            held_attempts=list,
            outputs=NoOutputs(),
            output_room=NoOutputRoom(),
            disk_marker=self.stage.witness.markers.setdefault(self.node, Marker("disk-full")),
            oauth_tokens=OAuthTokens(None, VirtualClock(self.stage), self),
            is_being_removed=lambda: False,
            shares=SimpleNamespace(attempts=5000, pings=1000),
            boot_id=self.stage.boot_id,
            pid=1,
            draw_id=self.stage.draw_id,
            keyed_digest=lambda text: sha256(f"{self.stage.digest_key} {self.node} {text}".encode()).hexdigest(),
            send_ping=self.ping,
            close=self.close,
        )

    async def ping(self, url, proxy):
        self.stage.pings.append((self.stage.now, url))
        self.stage.ping_log.append((self.stage.loop.time(), url, self.stage.ping_error))
        return self.stage.ping_error

    async def close(self):
        pass

    def renew(self, owner):
        self.stage.owners[owner] = self
        if not self.frozen:
            self.renewed_at = self.stage.loop.time()

    def silence(self, owner):
        other = self.stage.owners.get(owner)
        if other and other.node != self.node:
            return None
        return other and (math.inf if other.dead else self.stage.loop.time() - other.renewed_at)

    def forget(self, owner):
        self.stage.owners.pop(owner, None)

    def add(self, level, event, fields):
        self.stage.log.append({"event": event, **fields})

    def info(self, event, /, **fields):
        self.add("", event, fields)

    warning = error = info


@dataclass(eq=False)
class Receiver:
    stage: object
    state: str = "up"  # or down, or refusing
    refused_job: str | None = None  # whose messages it refuses
    stuck_job: str | None = None  # whose messages it never answers
    put_off: str | None = None  # a recipient
    heard_by: dict = field(default_factory=lambda: defaultdict(list))  # each recipient's alerts
    messages: list = field(default_factory=list)  # (loop time, message)
    tries: list = field(default_factory=list)

    @property
    def alerts(self):
        return [alert for _, message in self.messages for alert in message.alerts]

    def events(self, job=None):
        return [alert.event for alert in self.alerts if job in (None, alert.job)]


@dataclass(frozen=True, kw_only=True)
class PacedChannel(Channel):
    receiver: Receiver
    to: tuple = ("ops", "on-call")

    @property
    def recipients(self):
        return self.to

    def only_to(self, recipients):
        return replace(self, to=tuple(recipients))

    async def send(self, message):
        receiver, jobs = self.receiver, {alert.job for alert in message.alerts} - {None}
        receiver.tries.append(receiver.stage.loop.time())
        await asyncio.sleep(10**6 if receiver.stuck_job in jobs else 0.02)
        if receiver.state != "up" or receiver.refused_job in jobs:
            raise Undelivered(receiver.state, for_good=receiver.state != "down")
        if self.to == (receiver.put_off,):
            raise Undelivered("greylisted")

        put_off = {name: "greylisted" for name in self.to if name == receiver.put_off}
        for name in set(self.to) - set(put_off):
            receiver.heard_by[name] += message.alerts
        if "ops" in self.to or not self.to:
            receiver.messages.append((receiver.stage.loop.time(), message))
        await asyncio.sleep(0.02)
        return Sent(put_off=put_off)


@dataclass(frozen=True, kw_only=True)
class UnpacedChannel(PacedChannel):
    to: tuple = ()
    audience = "program"


class PagerChannel(UnpacedChannel):
    audience = "pager"
