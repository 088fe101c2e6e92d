"""Wakes the jobs that another process may have made due, or has stopped holding up."""

from collections.abc import Sequence
from functools import partial

from quzenixd.config.settings import InForce
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.inbox import Inbox
from quzenixd.scheduler.monitoring.duty import IN_COMPANY_SECONDS, AfterCommit, Look
from quzenixd.store import scans
from quzenixd.store.chains import jobs_with_news
from quzenixd.store.database import Connection, Row


class JobWaker:
    def __init__(
        self, role: Role, in_force: InForce, agenda: Agenda, inbox: Inbox, chains: Chains, *, shared: bool
    ) -> None:
        self._role, self._in_force, self._shared = role, in_force, shared
        self._agenda, self._inbox, self._chains = agenda, inbox, chains
        self._run_by_others: set[str] = set()  # jobs that another process on this machine is running

    async def check(self, tx: Connection, look: Look) -> AfterCommit:
        waking: Sequence[Row] = ()
        if self._role.daemon and self._shared:
            waking = await scans.waking_before(tx, look.now + 2 * IN_COMPANY_SECONDS)
        with_news = await jobs_with_news(tx) if self._role.daemon else []
        return partial(self._wake, look, waking, with_news)

    def _wake(self, look: Look, waking: Sequence[Row], with_news: list[str]) -> None:
        run_by_others = {run.job for run in look.inventory.owned if run.owner != look.renewal.me.id}
        freed = [first.job for first in look.at_locks if first.waiting]
        freed += sorted(self._run_by_others - run_by_others)
        if not self._shared:
            self._run_by_others = run_by_others
        jobs = self._in_force.config.jobs
        for name, time in (*waking, *((name, 0) for name in freed)):
            if name in jobs:
                self._agenda.wake(name, time)

        self._chains.jobs_with_news.update(with_news)
        for name in with_news:
            self._inbox.submit(name)
