"""Lets a daemon open, escalate and close the incidents of wrapped commands, which other processes run."""

from functools import partial
from math import inf

from quzenixd.config.settings import InForce
from quzenixd.core.model.job import Job
from quzenixd.scheduler.inbox import Inbox
from quzenixd.scheduler.monitoring.duty import ALONE_SECONDS, AfterCommit, Poll
from quzenixd.store import scans
from quzenixd.store.database import Connection


class WrappedFollower:
    """A job is woken when it has changed. Its decision then says when to wake the job next."""

    def __init__(self, in_force: InForce, inbox: Inbox) -> None:
        self._in_force, self._inbox = in_force, inbox
        self._seen: set[tuple[str, float]] = set()
        self._template = in_force.config.template
        self._looked_at = -inf  # by the steady clock

    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        if poll.renewal.began - self._looked_at < ALONE_SECONDS / 2:  # no deadline needs the polls in company
            return lambda: None
        template = self._in_force.config.template
        found = await scans.wrapped_with_deadline(tx, all_have_an_age=bool(template.max_age_seconds))
        return partial(self._wake, found, template, poll.renewal.began)

    def _wake(self, found: set[tuple[str, float]], template: Job, looked_at: float) -> None:
        if template is not self._template:  # a reload may have moved the deadlines
            self._seen = set()
        for name, _ in sorted(found - self._seen):
            self._inbox.submit(name)
        self._seen, self._template, self._looked_at = found, template, looked_at
