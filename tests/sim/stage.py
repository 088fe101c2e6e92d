"""Drives the real engine and a real SQLite file through virtual time."""

import asyncio
import random
import re
import sqlite3
from collections import defaultdict, deque
from dataclasses import replace
from datetime import UTC, datetime

import msgspec
import yaml

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core.model.events import EndPinged, StartPinged
from quzenixd.scheduler.engine import Engine
from quzenixd.scheduler.environment import LONGEST_SLEEP_SECONDS, Role
from quzenixd.service import actions
from quzenixd.service.answers import DaemonStatus
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.service.verbs import Service
from quzenixd.store import documents
from quzenixd.store.database import Database
from quzenixd.text import daemon_alerts, reasons
from quzenixd.web import metrics
from tests.sim.machine import (
    FaultySqlite,
    PacedChannel,
    PagerChannel,
    Process,
    Receiver,
    UnpacedChannel,
    Witness,
    connect,
)
from tests.sim.virtual_loop import VirtualLoop


def at(text):
    return datetime.fromisoformat(text + "+00:00").timestamp()


class Stage:
    """Its channels are `mail`, which is paced and has two recipients, `hook`, which is not, and on request `pager`."""

    def __init__(self, folder, seed=0):
        self.loop, self.random, self.path = VirtualLoop(), random.Random(seed), folder / "state.db"
        self.offset, self.suspended, self.boot_id = at("2027-01-04T12:00:00") - 0.5, 0, "boot-0"
        self.disk_full, self.write_faults, self.disk_seconds = False, 0, 0.001
        self.next_commit_fails, self.doubtful_commits = None, 0
        self.mail, self.hook, self.pager = Receiver(self), Receiver(self), Receiver(self)
        self.starts, self.active, self.pings, self.owners = [], [], [], {}
        self.ping_log = []  # (loop time, URL, error)
        self.emptied = set()  # the jobs whose files something else has emptied
        self.reports = {}  # name → the attempt, for as long as a holder has it
        self.log, self.violations = deque(maxlen=20_000), []
        self.ping_error = self.process = self.config = None
        self.behaviour = lambda job, attempt: (0, 0)  # → seconds, and an exit code or an Attempt
        self.step_behaviour = lambda job, kind: (0, 0)  # the same for a condition or a clean-up
        self.steps = []  # the conditions and clean-ups that were started
        self.shared = False  # several nodes, which share the file as they would PostgreSQL
        self.witness, self.unkillable_until = Witness(), 0
        self.node_witnesses = defaultdict(Witness)  # by node and database
        self.current_databases = defaultdict(list)  # by node
        self.digest_key = ""
        self.longest_sleep = LONGEST_SLEEP_SECONDS
        self._processes = []
        self._observer = None

    @property
    def now(self):
        return self.loop.time() + self.offset

    @property
    def engine(self):
        return self.process.engine

    def draw_id(self):
        return self.random.getrandbits(128)

    def set_clock(self, text):
        self.offset = at(text) - self.loop.time()

    def suspend(self, seconds):
        self.offset += seconds
        self.suspended += seconds

    def configure(self, jobs, channels=("mail", "hook"), quiet_mail=(), **top):
        """A job with no url or ping_key is a command."""
        jobs = {name: job if {"url", "ping_key"} & set(job) else {"command": "x", **job} for name, job in jobs.items()}
        placeholders = {name: {"type": "webhook", "url": "http://localhost/"} for name in channels}
        if quiet_mail:
            placeholders["mail"]["quiet_during"] = quiet_mail
        document = {"timezone": "UTC", "node": "here", "jobs": jobs, "channels": placeholders} | top
        config = load(Sources.of_text(yaml.dump(document, Dumper=yaml.CSafeDumper))).config
        kinds = {"mail": PacedChannel, "hook": UnpacedChannel, "pager": PagerChannel}
        ours = {name: kinds[name](receiver=getattr(self, name), quiet=config.channels[name].quiet) for name in channels}
        self.config = replace(config, channels=ours)
        return self

    def start(self, jobs=None, **top):
        if jobs is not None:
            self.configure(jobs, **top)
        role = Role(daemon=True, sends_backlog=True, outage_notice=daemon_alerts.outage)

        async def begin():
            self.process = self.new_process(self.config, role)
            self.engine.tasks.spawn(self.engine.start())

        self.wait(begin())
        return self.run(0.1)

    def _witness_of(self, node, database_id):
        witness = self.node_witnesses[node, database_id]
        witness.name, witness.current = database_id, self.current_databases[node]
        return witness

    def new_process(self, config, role):
        process = Process(self, config.node)
        self._processes = [*(each for each in self._processes if not each.dead), process]
        witness = None if self.shared else self.witness
        database = Database(lambda: FaultySqlite(process, self.path), shared=self.shared, witness=witness)
        if self.shared:
            database.witness_by_id = lambda database_id: self._witness_of(config.node, database_id)
        database.looks_writable = lambda: not self.disk_full
        process.engine = Engine(config, database, process.machine(), replace(role, longest_sleep=self.longest_sleep))
        return process

    def reload(self, jobs, **top):
        self.engine.reconfigure(self.configure(jobs, **top).config)
        return self.run(0.1)

    def wait(self, work):
        return self.loop.run_until_complete(work)

    def run(self, seconds):
        self.wait(asyncio.sleep(seconds))
        for process in self._processes:
            if not process.dead and process.engine.tasks.crash.done():
                raise process.engine.tasks.crash.result()
        return self

    def crash(self, process=None, *, with_holder=True):
        """With its holder, unless that is spared. Commands outlive both, unless the node's machine goes too."""
        process = process or self.process
        for name, seen in list(self.reports.items()):
            if with_holder and seen.process.node == process.node and (seen.process is process or seen.process.dead):
                del self.reports[name]
                seen.lose_holder(self.loop.time(), with_machine=self.shared)
        self.wait(self.kill(process))
        return self

    async def kill(self, process):
        process.dead = True
        for connection in process.connections:
            connection.close()
        for seen in self.active:
            if seen.process is process and not (seen.is_command and process.engine.role.daemon):
                seen.end(self.loop.time(), "stop")
        tasks = process.engine.tasks
        tasks.spawn = lambda work: work.close()
        for task in tasks._running:
            task.cancel()
        await tasks.cancel_all()

    def stop(self, grace=0, process=None, *, leaving=False):
        process = process or self.process
        self.wait(process.engine.stop(grace, leaving=lambda: leaving))
        self.run(0)
        return self.crash(process, with_holder=False)

    def back_up(self):
        """Returns a function that puts the copy in the database's place."""
        copy = sqlite3.connect(":memory:")
        self.query("SELECT 1")
        self._observer.backup(copy)
        return lambda: (copy.backup(self._observer), copy.close())

    def ask(self, verb, job=None, **given):
        """As the command line or the API would."""
        request = VerbRequest(job, {name.rstrip("_"): text for name, text in given.items()}, "ada")
        return msgspec.to_builtins(self.wait(Service(self.source, self.engine).call(verb, request)))

    def source(self):
        return Source(self.config, self.engine.database, self.engine.outputs, self.now, DaemonStatus(running=True))

    def status(self, job):
        return self.ask("status", job)["jobs"][0]

    def metric(self, name):
        """Its values, by job."""
        text = self.wait(metrics.respond(self.source(), self.engine.counters)).text
        return {job: float(value) for job, value in re.findall(rf'quzenixd_{name}{{job_name="(.*)"}} (.*)', text)}

    def why(self, job, at=""):
        return "\n".join(self.ask("why", job, at=at)["sentences"])

    def ping(self, job, exit_code, rid=None):
        """From a job that runs elsewhere. `exit_code` may be "start"."""
        self.wait(self.send_ping(job, exit_code, rid))
        return self

    async def send_ping(self, job, exit_code, rid=None):
        if exit_code == "start":
            event = StartPinged(self.draw_id(), rid)
        else:
            event = EndPinged(self.draw_id(), exit_code, b"", rid)
        await actions.ask(self.engine, job, event)

    def query(self, sql, *values):
        if self._observer is None:
            self._observer = connect(self.path)
            self._observer.row_factory = sqlite3.Row
        return self._observer.execute(sql, values).fetchall()

    def runs(self, job):
        """Their reasons are in words."""
        runs = [dict(row) for row in self.query("SELECT * FROM runs WHERE job = ? ORDER BY seq", job)]
        for run in runs:
            run["reason"] = run["reason"] and reasons.reason(documents.reason(run["reason"]), UTC)
        return runs

    def runs_of_slots(self, job):
        """A run by hand has no slot, and neither has an extra ping."""
        return [run for run in self.runs(job) if run["trigger"] != "manual" and not run["extra"]]

    def record(self, job):
        return [(run["state"], run["slots"]) for run in self.runs(job)]

    def state(self, job):
        return self.query("SELECT * FROM jobs WHERE name = ?", job)[0]

    def order(self, since):
        """Each start as (job, seconds from `since` to its slot)."""
        return [(seen.job, round(seen.slot - since)) for seen in self.starts]

    def times(self, job, since):
        return [round(seen.at - since) for seen in self.starts if seen.job == job]

    def note_start(self, seen, job):
        """What can only be judged at the moment of a start."""
        self.active = [other for other in self.active if other.over_at > self.loop.time()]
        beside = [other for other in self.active if other.job == seen.job]
        if len(beside) >= (10 if job.overlap == "allow" else 1) or any(o.run_id == seen.run_id for o in beside):
            self.violations.append(f"overlap: {seen} beside {beside}")
        if seen.lock and any(other.lock == seen.lock for other in self.active):
            self.violations.append(f"overlap at a shared lock: {seen}")
        sql = "SELECT id, attempt FROM runs INDEXED BY runs_open WHERE open = 1 AND job = ? AND state = 'running'"
        if (seen.run_id, seen.attempt) not in map(tuple, self.query(sql, seen.job)):
            self.violations.append(f"started before it was on disk: {seen}")
        sql = (
            "SELECT 1 FROM runs WHERE job = ? AND scheduled_at = ? AND state = 'succeeded' AND \"trigger\" <> 'manual'"
        )
        if seen.trigger == "after" and job.after and not self.query(sql, job.after, seen.slot):
            self.violations.append(f"a child ran with no success of its parent: {seen}")
        self.active.append(seen)
        self.starts.append(seen)

    def check_memory(self, process, connection):
        """Right after a commit, what a process remembers of every job is what is stored."""
        memory = process.engine._loop._committer._store._jobs
        if len(memory) > 50:
            return  # it would be most of the work in a test of scale
        stored = connection.stored_jobs.read(memory)
        for name, remembered in memory.items():
            if remembered != stored[name]:
                self.violations.append(f"memory and record differ: {remembered} and {stored[name]}")

    def close(self):
        for process in self._processes:
            if not process.dead:
                self.crash(process)
        if left_over := asyncio.all_tasks(self.loop):  # of a test that failed halfway
            for task in left_over:
                task.cancel()
            self.wait(asyncio.wait(left_over, timeout=1))
        if self._observer:
            self._observer.close()
        self.loop.close()
