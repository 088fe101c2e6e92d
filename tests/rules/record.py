"""One job's rows in memory, changed only by `decide`."""

from itertools import count
from zlib import crc32

import yaml
from msgspec.structs import replace

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core.decide import decide
from quzenixd.core.model.decision import JobSnapshot, LockQueue, Moment, Process
from quzenixd.core.model.domain_events import IncidentNotification
from quzenixd.core.model.events import AttemptEnded, Configured, Tick
from quzenixd.core.model.records import Attempt, JobState

DAEMON = Process("daemon", "here", "", "boot", daemon=True)
_IDS = (crc32(b"%d" % number) << 96 | number for number in count())


def job_with(**keys):
    """By default a command with a slot every 100 s, and no jitter."""
    usual = {"schedule": "@every 100s", "timezone": "UTC", "flap_seconds": 0, "remind_after_seconds": 0}
    if not {"url", "ping_key"} & set(keys):
        usual["command"] = "x"
    return load(Sources.of_text(yaml.safe_dump({"web": {}, "jobs": {"a": usual | keys}}))).config.jobs["a"]


class Record:
    """The job is configured at time 1. `happened` and `effects` gather what the decisions say."""

    def __init__(self, **keys):
        self.job, self.state, self.runs = job_with(**keys), JobState("a"), []
        self.lock_queue, self.free_permits = LockQueue(), 10
        self.process, self.downtime = DAEMON, None
        self.happened, self.effects, self.alerts = [], [], []
        self.send(1, Configured)

    def send(self, now, kind, *facts):
        """The event, and then the Tick that follows it in a commit. Returns the event's refusal."""
        refusal = self._decide(now, kind(next(_IDS), *facts)).refusal
        self.next_wakeup = self._decide(now, Tick(next(_IDS))).next_wakeup
        return refusal

    def tick(self, *times):
        for now in times:
            self.send(now, Tick)
        return self

    def finish(self, now, result=0):
        """The oldest running attempt. `result` is an exit code or an Attempt."""
        run = next(run for run in self.runs if run.state == "running")
        attempt = result if isinstance(result, Attempt) else Attempt("exit_code" if result else "success", result)
        attempt.started_at, attempt.finished_at, attempt.duration = run.started_at, now, now - run.started_at
        self.send(now, AttemptEnded, run.token, attempt, self.job)
        return self

    def follow_until(self, end):
        """Looks whenever the last decision asks for it."""
        while self.next_wakeup is not None and self.next_wakeup <= end:
            self.tick(self.next_wakeup)
        return self

    def slots(self):
        return [(run.scheduled_at, run.slots, run.state) for run in self.runs]

    def _decide(self, now, event):
        before = JobSnapshot(
            self.job, self.state, [run for run in self.runs if run.open], self.lock_queue, self.free_permits
        )
        before = replace(before, ended_runs=[run for run in self.runs if run.key and not run.open])
        moment = Moment(now, self.process, downtime=self.downtime)
        given = repr(before)
        decision = decide(before, event, moment)
        assert repr(before) == given, "decide changed its argument"
        assert decide(before, event, moment) == decision, "the same arguments gave another decision"
        self.state = decision.state
        self.runs = list(({run.id: run for run in self.runs} | {run.id: run for run in decision.runs}).values())
        self.happened += decision.domain_events
        self.effects += decision.effects
        self.alerts += [(now, each.kind) for each in decision.domain_events if isinstance(each, IncidentNotification)]
        return decision
