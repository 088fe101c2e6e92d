"""Wakes the jobs that another process may have made due, or has stopped holding up."""

from collections.abc import Sequence
from functools import partial

from quzenixd.config.settings import InForce
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.inbox import Inbox
from quzenixd.scheduler.monitoring.duty import IN_COMPANY_SECONDS, AfterCommit, Poll
from quzenixd.store import scans
from quzenixd.store.chains import jobs_with_results
from quzenixd.store.database import Connection, Row


class JobWaker:
    def __init__(
        self, role: Role, in_force: InForce, agenda: Agenda, inbox: Inbox, chains: Chains, *, shared: bool
    ) -> None:
        self._role, self._in_force, self._shared = role, in_force, shared
        self._agenda, self._inbox, self._chains = agenda, inbox, chains
        self._run_by_others: set[str] = set()  # jobs that another process on this machine is running

    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        waking: Sequence[Row] = ()
        if self._role.daemon and self._shared:
            waking = await scans.waking_before(tx, poll.now + 2 * IN_COMPANY_SECONDS)
        with_results = await jobs_with_results(tx) if self._role.daemon else []
        return partial(self._wake, poll, waking, with_results)

    def _wake(self, poll: Poll, waking: Sequence[Row], with_results: list[str]) -> None:
        run_by_others = {run.job for run in poll.inventory.owned if run.owner != poll.renewal.me.id}
        freed = [first.job for first in poll.at_locks if first.waiting]
        freed += sorted(self._run_by_others - run_by_others)
        if not self._shared:
            self._run_by_others = run_by_others
        jobs = self._in_force.config.jobs
        for name, time in (*waking, *((name, 0) for name in freed)):
            if name in jobs:
                self._agenda.wake(name, time)

        self._chains.jobs_with_results.update(with_results)
        for name in with_results:
            self._inbox.submit(name)
