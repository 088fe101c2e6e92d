"""Renews this process's lease, and looks at what the other processes have done, or left behind."""

import asyncio
import math
from collections.abc import Callable
from functools import partial

from quzenixd import __version__
from quzenixd.alerts.delivery import Notifier
from quzenixd.core import runs
from quzenixd.core.records import Alert, Owner
from quzenixd.core.words import local
from quzenixd.scheduler.context import RETRY_SECONDS, Bell, Context
from quzenixd.scheduler.downtime import Uptime
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.inbox import Change
from quzenixd.scheduler.loop import Scheduler
from quzenixd.scheduler.recovery import Recovery
from quzenixd.store import job_store, outbox, owners
from quzenixd.store.database import Connection, Misconfigured, Unavailable

_ALONE_SECONDS = 10
_IN_COMPANY_SECONDS = 1
_LEASE_USED = 2 / 3  # the last third of a lease is for ending the attempts


class Keeper:
    def __init__(
        self,
        context: Context,
        scheduler: Scheduler,
        recovery: Recovery,
        notifier: Notifier,
        health: Health,
        uptime: Uptime,
    ) -> None:
        self._context, self._scheduler, self._recovery = context, scheduler, recovery
        self._notifier, self._health, self._uptime = notifier, health, uptime
        self.on_nodes_changed: Callable[[], None] = lambda: None
        self.bell = Bell()
        self._started_at: float | None = None
        self._others: dict[str, int] = {}  # owner → the digest of its config
        self._foreign: set[str] = set()  # jobs that another process on this machine is running
        self._in_company = False
        self._reachable_since: float | None = None

    async def join(self) -> None:
        """The first turn, for as long as the database takes to appear."""
        while not await self._try_turn(joining=True):
            self._health.on_turn()
            await asyncio.sleep(2 * RETRY_SECONDS)

    async def run(self) -> None:
        worked = True
        while True:
            await self.bell.sleep(self._interval() if worked else min(2 * RETRY_SECONDS, self._interval()))
            worked = await self._try_turn()

    async def guard_lease(self) -> None:
        """A loop of its own, since a turn can hang on the database."""
        context = self._context
        while True:
            context.world.presence.renew(context.here.owner)
            left = context.lease_until - context.clock.steady()
            if left <= 0:
                self._recovery.lease_lost()
            seconds = context.config.lock_timeout_seconds / 4
            await asyncio.sleep(min(seconds, _ALONE_SECONDS, left if left > 0 else 0.5))

    async def leave(self) -> None:
        context = self._context
        async with context.witnessed_transaction() as tx:
            me = self._me()
            await owners.renew(tx, me)
            await owners.end(tx, me, "stopped")
        context.world.presence.forget(context.here.owner)

    def _interval(self) -> float:
        context = self._context
        if context.database.shared:
            return min(_IN_COMPANY_SECONDS, context.config.lock_timeout_seconds / 10)
        return _IN_COMPANY_SECONDS if self._in_company or not context.here.daemon else _ALONE_SECONDS

    async def _try_turn(self, *, joining: bool = False) -> bool:
        began = self._context.clock.steady()
        try:
            may_be_a_copy = joining and not self._context.database.shared
            if may_be_a_copy and (alert := await self._scheduler.writer.check_for_restore()):
                self._notifier.announce(alert)
            await self._turn()
        except OSError as error:
            self._health.failed("keeper", Unavailable(f"cannot use the state folder: {error.strerror}"), began)
            return False
        except Unavailable as error:
            if joining and isinstance(error, Misconfigured):
                raise
            self._reachable_since = None
            self._health.failed("keeper", error, began)
            return False
        self._health.worked("keeper")
        return True

    async def _turn(self) -> None:
        context, clock = self._context, self._context.clock
        context.world.presence.renew(context.here.owner)
        async with context.witnessed_transaction() as tx:
            began = clock.steady()
            if (reference := await tx.clock()) and (clock.steady() - began < 0.25 or self._started_at is None):
                clock.follow(reference)
            now, everyone = clock.now(), await owners.live(tx)
            me = self._me()
            await owners.renew(tx, me)
            await job_store.note_time(tx, now)
            others, alerts = await self._outlive(tx, [owner for owner in everyone if owner.id != me.id], now)
            await outbox.add(tx, alerts)
            downtime = await self._uptime.check(tx) if context.here.daemon else None
            digests = {owner.id: owner.digest for owner in others}
            changed = digests != self._others or len(everyone) == len(others)  # or we were taken for dead
            owned = await job_store.owned_runs(tx)
            # Read again: a process may have joined and claimed since the first look.
            alive = {owner.id for owner in await owners.live(tx)} if owned else set()
            orphans = await self._recovery.find_orphans(tx, owned, alive)
            at_locks = await job_store.waiting_at_locks(tx)
            look_ahead = context.here.daemon and context.database.shared
            waking = await job_store.waking_before(tx, now + 2 * _IN_COMPANY_SECONDS) if look_ahead else ()
            backlog = await outbox.backlog(tx, now)
        if context.here.daemon:
            self._uptime.confirm(now, downtime)
        if context.database.shared:
            self._free_stranded_locks(at_locks, {owner.node for owner in (me, *others)})
            context.lease_until = began + _LEASE_USED * context.config.lock_timeout_seconds
            daemons = {owner.node for owner in (me, *others) if owner.role == "daemon"}
            self._scheduler.nodes = sorted(daemons) if context.here.daemon else []
        self._recovery.reconcile(owned, orphans)
        foreign = {run.job for run in owned if run.owner != me.id}
        freed = [name for name, waiting, _ in at_locks if waiting] + [*self._foreign - foreign]
        self._foreign = set() if context.database.shared else foreign
        for name, time in (*waking, *((name, 0) for name in freed)):
            if name in context.config.jobs:
                self._scheduler.wake(name, time)
        for alert in alerts:
            self._notifier.announce(alert)
        self._notifier.wake_for_backlog(backlog.channels)
        self._health.oldest_unheard = backlog.oldest_unheard
        self._others, self._in_company = digests, bool(others or at_locks)
        if changed and context.database.shared:
            self.on_nodes_changed()

    def _free_stranded_locks(self, at_locks: list[tuple[str, bool, str | None]], live_nodes: set[str]) -> None:
        for name, _, node in at_locks:
            if node not in live_nodes:
                unattended = name in self._scheduler.writer.unattended
                leave = partial(runs.leave_lock_if_stranded, live_nodes=live_nodes, unattended=unattended)
                self._scheduler.submit(name, Change(leave))

    def _me(self) -> Owner:
        context, now = self._context, self._context.clock.now()
        self._started_at = min(self._started_at or now, now)
        return Owner(
            id=context.here.owner,
            node=context.here.node,
            role="daemon" if context.here.daemon else "command",
            pid=context.world.pid,
            version=__version__,
            digest=context.config.digest,
            lease_seconds=context.config.lock_timeout_seconds,
            started_at=self._started_at,
            renewed_at=now,
        )

    async def _outlive(self, tx: Connection, others: list[Owner], now: float) -> tuple[list[Owner], list[Alert]]:
        """End the owners that are dead. Returns the rest, and an alert for each node that we were first to miss."""
        context = self._context
        alive, alerts = [], []
        if self._reachable_since is None:
            self._reachable_since = context.clock.steady()
        for owner in others:
            silence = context.world.presence.silence(owner.id)
            if not self._is_dead(owner, silence, now):
                alive.append(owner)
                if owner.renewed_at > now + 1:
                    await owners.pull_back(tx, owner, now)
            elif await owners.end(tx, owner, "died"):
                if silence == math.inf:
                    context.world.presence.forget(owner.id)
                if context.database.shared and owner.role == "daemon" and owner.node != context.here.node:
                    since = local(owner.renewed_at, context.config.timezone)
                    text = (
                        f"The node {owner.node} has not renewed its lease since {since}. "
                        "The other nodes take over its runs."
                    )
                    alerts.append(context.daemon_alert(f"the node {owner.node} is gone", text))
        return alive, alerts

    def _is_dead(self, owner: Owner, silence: float | None, now: float) -> bool:
        context = self._context
        if not context.database.shared:
            return silence is None or silence > owner.lease_seconds
        # After an outage of the database, the others need a moment to get through as well.
        settled = context.clock.steady() - (self._reachable_since or 0) >= min(10, owner.lease_seconds / 2)
        return silence == math.inf or (settled and now - owner.renewed_at > owner.lease_seconds)
