"""What one transaction does for a batch of jobs, and what is left to do after it."""

from dataclasses import dataclass, field

from msgspec import Struct

from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.decision import Decision, JobSnapshot, Start
from quzenixd.core.model.domain_events import Notification, SlotsLost
from quzenixd.core.model.events import Event
from quzenixd.core.model.job import Job
from quzenixd.scheduler import bursts


class JobChange(Struct):
    """A change is one job's part in a commit."""

    before: JobSnapshot
    events: list[Event]  # the last is its Tick
    decisions: list[Decision]  # one for each event


@dataclass
class Commit:
    plan: bursts.CommitPlan
    unsynced: set[str] = field(default_factory=set)  # the set of its config, which it takes its jobs out of
    changes: list[JobChange] = field(default_factory=list)
    starts: list[tuple[Job, Start]] = field(default_factory=list)  # each has taken a permit
    notifications: list[tuple[Notification, Job, Decision]] = field(default_factory=list)
    lost: list[tuple[SlotsLost, Job, Decision]] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    passed_locks: set[str] = field(default_factory=set)
    to_wake: list[str] = field(default_factory=list)  # their turn at a lock has come, or a chain may have ended
    got_results: list[str] = field(default_factory=list)  # from a parent

    @property
    def event_id(self) -> int:
        """Returns the id of one of the commit's events, by which the database knows the commit."""
        if self.changes:
            return self.changes[-1].events[-1].id
        return next(iter(self.plan.to_postpone.values())).id
