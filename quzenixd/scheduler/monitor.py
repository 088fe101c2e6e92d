"""At intervals, renews the lease and looks at what other processes have done, or left behind."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from quzenixd.alerts.delivery import Delivery
from quzenixd.config.settings import InForce
from quzenixd.core.model.events import NodesDown
from quzenixd.core.model.records import Alert, Run
from quzenixd.errors import Misconfigured, Unavailable
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Bell
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.config_sync import ConfigSync
from quzenixd.scheduler.downtime import DowntimeCheck, Downtimes
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.inbox import Inbox
from quzenixd.scheduler.lease import Lease, Renewal
from quzenixd.scheduler.notices import Notices
from quzenixd.scheduler.recovery import Recovery
from quzenixd.scheduler.repairs import Repairs
from quzenixd.store import clock as stored_clock
from quzenixd.store import dispatch, locks, outbox, scans
from quzenixd.store.chains import jobs_with_news
from quzenixd.store.database import RETRY_SECONDS, Connection, Database, Row
from quzenixd.text import daemon_alerts

_ALONE_SECONDS = 10
_IN_COMPANY_SECONDS = 1


class _Findings(NamedTuple):
    renewal: Renewal
    downtime: DowntimeCheck | None
    alerts: list[Alert]
    owned: list[Run]
    orphans: list[Run]
    at_locks: list[locks.FirstInLine]
    waking: Sequence[Row]
    with_news: list[str]
    backlog: outbox.Backlog


class Monitor:
    def __init__(
        self,
        role: Role,
        in_force: InForce,
        database: Database,
        clock: Clock,
        draw_id: Callable[[], int],
        *,
        lease: Lease,
        health: Health,
        downtimes: Downtimes,
        repairs: Repairs,
        recovery: Recovery,
        config_sync: ConfigSync,
        chains: Chains,
        inbox: Inbox,
        agenda: Agenda,
        notices: Notices,
        delivery: Delivery,
    ) -> None:
        self._role, self._in_force, self._database = role, in_force, database
        self._clock, self._draw_id, self._chains = clock, draw_id, chains
        self._lease, self._health, self._downtimes = lease, health, downtimes
        self._repairs, self._recovery, self._config_sync = repairs, recovery, config_sync
        self._inbox, self._agenda, self._notices, self._delivery = inbox, agenda, notices, delivery
        self.bell = Bell()
        self._digests: dict[str, int] = {}  # of the other owners' configs
        self._run_by_others: set[str] = set()  # jobs that another process on this machine is running
        self._in_company = False

    async def join(self) -> None:
        """The first look, for as long as the database takes to appear."""
        while not await self._try_look(joining=True):
            self._role.on_turn()
            await asyncio.sleep(2 * RETRY_SECONDS)

    async def run(self) -> None:
        seconds = self._interval()
        while True:
            await self.bell.sleep(seconds)
            worked = await self._try_look()
            seconds = self._interval() if worked else min(self._interval(), 2 * RETRY_SECONDS)

    async def guard_lease(self) -> None:
        """A loop of its own, since a look can hang on the database."""
        while True:
            self._lease.show_presence()
            left = self._lease.seconds_left()
            if left <= 0:
                self._recovery.lease_lost()
                left = RETRY_SECONDS
            await asyncio.sleep(min(self._in_force.config.lock_timeout_seconds / 4, _ALONE_SECONDS, left))

    def _interval(self) -> float:
        if self._database.shared:
            return min(_IN_COMPANY_SECONDS, self._in_force.config.lock_timeout_seconds / 10)
        if self._in_company or not self._role.daemon:
            return _IN_COMPANY_SECONDS
        return _ALONE_SECONDS

    async def _try_look(self, *, joining: bool = False) -> bool:
        began = self._clock.steady()
        try:
            if joining:
                await self._repairs.check_for_restore()
            self._lease.show_presence()
            async with self._database.witnessed_transaction() as tx:
                findings = await self._look(tx)
        except OSError as error:
            self._health.failed("monitor", f"cannot use the state folder: {error.strerror}", began)
            return False
        except Unavailable as error:
            if joining and isinstance(error, Misconfigured):
                raise
            self._lease.renewal_failed()
            self._health.failed("monitor", str(error), began)
            return False
        self._act_on(findings)
        self._health.worked("monitor")
        return True

    async def _look(self, tx: Connection) -> _Findings:
        inventory = await self._recovery.take_inventory(tx)
        renewal = await self._lease.renew(tx, inventory.owners_with_commands_here)
        now, daemon = renewal.me.renewed_at, self._role.daemon
        await stored_clock.note_time(tx, now)
        alerts = self._alerts_about_deaths(renewal)
        await outbox.add(tx, alerts)
        downtime = await self._downtimes.check(tx) if daemon else None
        orphans = await self._recovery.find_orphans(tx, inventory, renewal.gone_from_here)
        if daemon:
            await self._recovery.clear_strays(tx, inventory)
        at_locks = await locks.first_in_each_line(tx)
        waking: Sequence[Row] = ()
        if daemon and self._database.shared:
            waking = await scans.waking_before(tx, now + 2 * _IN_COMPANY_SECONDS)
        backlog = await outbox.backlog(tx)
        if backlog.channels:
            await dispatch.release_from_the_dead(tx)
        with_news = await jobs_with_news(tx) if daemon else []
        return _Findings(renewal, downtime, alerts, inventory.owned, orphans, at_locks, waking, with_news, backlog)

    def _alerts_about_deaths(self, renewal: Renewal) -> list[Alert]:
        if not self._database.shared:
            return []
        zone = self._in_force.config.timezone
        nodes = [owner for owner in renewal.found_dead if owner.role == "daemon" and owner.node != renewal.me.node]
        return [self._notices.alert(daemon_alerts.node_gone(owner, zone)) for owner in nodes]

    def _act_on(self, findings: _Findings) -> None:
        renewal = findings.renewal
        self._lease.confirm(renewal)
        if self._database.shared:
            self._recovery.lease_renewed(self._lease.until)
        if findings.downtime:
            self._downtimes.confirm(findings.downtime)
        self._recovery.reconcile(findings.owned, findings.orphans)
        self._wake_jobs(findings)
        for alert in findings.alerts:
            self._delivery.announce(alert)
        if self._role.sends_backlog:
            self._delivery.wake(findings.backlog.channels)
        self._health.note_unheard(findings.backlog.oldest_unheard)
        self._in_company = bool(renewal.others or findings.at_locks)
        if self._database.shared:
            self._follow_nodes(renewal, findings.at_locks)

    def _wake_jobs(self, findings: _Findings) -> None:
        """Those that another process may have made due, or has stopped holding up."""
        run_by_others = {run.job for run in findings.owned if run.owner != findings.renewal.me.id}
        freed = [first.job for first in findings.at_locks if first.waiting]
        freed += sorted(self._run_by_others - run_by_others)
        if not self._database.shared:
            self._run_by_others = run_by_others
        jobs = self._in_force.config.jobs
        for name, time in (*findings.waking, *((name, 0) for name in freed)):
            if name in jobs:
                self._agenda.wake(name, time)

        self._chains.jobs_with_news.update(findings.with_news)
        for name in findings.with_news:
            self._inbox.submit(name)

    def _follow_nodes(self, renewal: Renewal, at_locks: list[locks.FirstInLine]) -> None:
        digests = {owner.id: owner.digest for owner in renewal.others}
        if digests != self._digests or renewal.rejoined:
            self._config_sync.review()
        self._digests = digests
        others_differ = any(digest != renewal.me.digest for digest in digests.values())
        self._chains.configs_differ = others_differ or bool(self._config_sync.unattended)
        live_nodes = frozenset(owner.node for owner in (renewal.me, *renewal.others))
        for first in at_locks:
            if first.node not in live_nodes:
                self._inbox.submit(first.job, NodesDown(self._draw_id(), live_nodes))
