"""One job's rows in memory, changed only by `decide`."""

import dataclasses
from functools import cache
from itertools import count
from zlib import crc32

import yaml
from msgspec import msgpack
from msgspec.structs import replace

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core.calendar.windows import Period, Windows
from quzenixd.core.decide import decide
from quzenixd.core.model.decision import Earlier, EarlierJob, JobSnapshot, LockQueue, Moment, Process, Start, Try
from quzenixd.core.model.domain_events import IncidentNotification
from quzenixd.core.model.events import AttemptEnded, Configured, Dropped, Tick
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.runs import Attempt

DAEMON = Process("daemon", "here", "", "boot", daemon=True)
NODE = replace(DAEMON, machine="here")  # one of several
COMMAND = Process("command", "here", "", "boot", daemon=False)
WATCHED = {"ping_key": "k" * 24}

_IDS = (crc32(b"%d" % number) << 96 | number for number in count())
_MOST_WAKEUPS = 100
_jobs = {}


def job_with(**keys):
    """By default a command with a slot every 100 s, and no jitter. `window` is the two ends of one named "shut"."""
    if repr(keys) not in _jobs:
        _jobs[repr(keys)] = _read_job(**keys)
    return _jobs[repr(keys)]


def _read_job(window=None, **keys):
    usual = {"schedule": "@every 100s", "timezone": "UTC", "flap_seconds": 0, "remind_after_seconds": 0}
    if not {"url", "ping_key"} & set(keys):
        usual["command"] = "x"
    config = {"web": {}, "jobs": {"a": usual | keys}}
    if keys.get("after"):
        del config["jobs"]["a"]["schedule"]
        config["jobs"][keys["after"]] = {"schedule": "@daily", "command": "x"}
    for name in keys.get("needs", ()):
        config["jobs"][name] = {"schedule": "@daily", "command": "x"}
    if keys.keys() & {"notify", "escalate"}:
        config["channels"] = {name: {"type": "webhook", "url": "http://localhost/"} for name in ("team", "ops", "boss")}
    nodes = config["jobs"]["a"].pop("nodes", ())  # the reader would ask for a shared database
    job = load(Sources.of_text(yaml.safe_dump(config))).config.jobs["a"]
    windows = window and Windows({"shut": [Period(zone=job.timezone, since=window[0], until=window[1])]})
    return dataclasses.replace(job, windows=windows, nodes=tuple(nodes))


def parent_tried(state, *, node="here", is_failing=False):
    """What the job "parent" has done in each of the first slots. With no `state`, it has made no try."""
    slots = frozenset(range(100, 1000, 100))
    tries = {slot: Try(state, node) for slot in slots if state}
    return Earlier(slots, [EarlierJob("parent", True, is_failing, tries)])


class Record:
    """The job is configured at time 1. `happened` and `effects` gather what the decisions say."""

    def __init__(self, process=DAEMON, **keys):
        self.keys, self.job, self.state, self.runs = keys, job_with(**keys), JobState("a"), []
        self.lock_queue, self.free_permits = LockQueue(), 10
        self.listed, self.unattended = True, False
        self.chain_progress = self.next_rerun = None
        self.needed = self.file_sources = self.former_chain = ()
        self.earlier = parent_tried("succeeded") if self.job.after else None
        self.process, self.downtime, self.stopping = process, None, False
        self.happened, self.effects, self.alerts = [], [], []
        self.send(1, Configured)

    def given(self, **facts):
        """Changes what the next decisions are told, such as `free_permits`."""
        assert facts.keys() <= vars(self).keys()
        vars(self).update(facts)
        return self

    def stored(self, **fields):
        self.state = replace(self.state, **fields)
        return self

    def send(self, now, kind, *facts, **named):
        """The event, and then the Tick that follows it in a commit. Returns the event's refusal."""
        refusal = self.decide(now, kind, *facts, **named).refusal
        self.tick(now)
        return refusal

    def on(self, now, kind, *facts, **named):
        """Sends an event that must not be refused."""
        assert self.send(now, kind, *facts, **named) is None
        return self

    def tick(self, *times):
        for now in times:
            self.next_wakeup = self.decide(now, Tick).next_wakeup
        return self

    def reload(self, now, **keys):
        self.job = job_with(**self.keys | keys)
        return self.on(now, Configured)

    def remove(self, now):
        return self.given(listed=False).on(now, Dropped)

    def finish(self, now, result=0, *, run=None):
        """By default the oldest running attempt. `result` is an exit code or an Attempt."""
        run = run or next(run for run in self.runs if run.state == "running")
        attempt = result if isinstance(result, Attempt) else Attempt("exit_code" if result else "success", result)
        attempt = replace(attempt, started_at=run.started_at, finished_at=now, duration=now - run.started_at)
        return self.on(now, AttemptEnded, run.token, attempt, self.job)

    def answer(self, now, result=0, output=b""):
        """Of the condition that is being asked."""
        (run,) = (run for run in self.runs if run.is_asking)
        answer = result if isinstance(result, Attempt) else Attempt("exit_code" if result else "success", result)
        return self.on(now, AttemptEnded, run.token, replace(answer, output=output), self.job)

    def started(self):
        """What each Start was for: a step's name, or the attempt's number."""
        return [each.run.step.name if each.run.step else each.run.attempt for each in self.said(Start)]

    def follow_until(self, end):
        """Looks whenever the last decision asks for it."""
        for _ in range(_MOST_WAKEUPS):
            if self.next_wakeup is None or self.next_wakeup > end:
                return self
            self.tick(self.next_wakeup)
        raise AssertionError("the job never comes to rest")

    def slots(self):
        return [(run.scheduled_at, run.slots, run.state) for run in self.runs]

    def fates(self):
        """Like `slots`, with the reason in place of the state if there is one."""
        return [(run.scheduled_at, run.slots, run.reason or run.state) for run in self.runs]

    def states(self):
        return [run.state for run in self.runs]

    def said(self, kind):
        """The domain events, or the effects, of that class."""
        return [each for each in (*self.happened, *self.effects) if isinstance(each, kind)]

    def decide(self, now, kind, *facts, **named):
        """One event, with no Tick after it."""
        event, before = kind(next(_IDS), *facts, **named), self._snapshot()
        moment = Moment(now, self.process, self.stopping, self.downtime)
        given = msgpack.encode((before.state, before.runs, before.ended_runs))
        decision = decide(before, event, moment)
        assert msgpack.encode((before.state, before.runs, before.ended_runs)) == given, "decide changed its argument"
        assert decide(before, event, moment) == decision, "the same arguments gave another decision"
        _check_types(decision)
        self.state = decision.state
        by_id = {run.id: run for run in self.runs} | {run.id: run for run in decision.runs}
        self.runs = [run for run in by_id.values() if run.slots]
        self.happened += decision.domain_events
        self.effects += decision.effects
        self.alerts += [(now, each.kind) for each in decision.domain_events if isinstance(each, IncidentNotification)]
        return decision

    def _snapshot(self):
        return JobSnapshot(
            self.job,
            self.state,
            [run for run in self.runs if run.open],
            self.lock_queue,
            self.free_permits,
            self.listed,
            self.unattended,
            self.chain_progress,
            self.next_rerun,
            [run for run in self.runs if (run.key or run.request_key) and not run.open],
            self.earlier,
            self.needed,
            self.file_sources,
            former_chain=self.former_chain,
        )


def _check_types(decision):
    """What is stored or sent must be readable again as what it is declared to be."""
    for value in (decision.state, *decision.runs, *decision.domain_events, *decision.effects):
        _decoder(type(value)).decode(msgpack.encode(value, enc_hook=str))  # a secret URL is a kind of str


@cache
def _decoder(kind):
    return msgpack.Decoder(kind)
