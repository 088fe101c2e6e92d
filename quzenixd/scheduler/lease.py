"""This process's proof of life, and its judgement of the others'."""

import math
from collections.abc import Container
from typing import NamedTuple

from quzenixd import __version__
from quzenixd.config.settings import InForce
from quzenixd.core.model.decision import Process
from quzenixd.core.model.runs import Owner
from quzenixd.host.clock import Clock
from quzenixd.host.presence import Presence
from quzenixd.store import owners
from quzenixd.store.database import Connection

_LEASE_USED = 2 / 3  # the last third of a lease is for ending the attempts
_QUICK_ANSWER_SECONDS = 0.25  # a slower one is no good for setting the clock


class Renewal(NamedTuple):
    began: float  # by the steady clock
    me: Owner
    others: list[Owner]  # that are alive
    found_dead: list[Owner]  # by this process, before any other
    gone_from_here: set[str]  # dead, but their leases stand until their commands on this machine are adopted
    rejoined: bool  # this process was new, or had been taken for dead
    is_written: bool


class Lease:
    def __init__(
        self, process: Process, pid: int, in_force: InForce, presence: Presence, clock: Clock, *, shared: bool
    ) -> None:
        self._process, self._pid, self._in_force = process, pid, in_force
        self._presence, self._clock, self._shared = presence, clock, shared
        self.scheduling_nodes: list[str] = []  # the live ones, if there can be several
        self._until = 0.0 if shared else math.inf  # by the steady clock
        self.is_resting = False  # it holds nothing, so its proof of life need not be fresh
        self._shown_at = -math.inf
        self._started_at: float | None = None
        self._reachable_since: float | None = None

    @property
    def until(self) -> float:
        """Returns when the lease ends, by the steady clock."""
        return self._until

    @property
    def seconds(self) -> float:
        """Returns how long the others wait for a renewal."""
        return self._in_force.config.lock_timeout_seconds

    def seconds_left(self) -> float:
        return self._until - self._clock.steady()

    def is_held(self) -> bool:
        return self._until == math.inf or self.seconds_left() > 0

    def show_presence(self) -> None:
        """Shows the other processes on this machine that this one is alive, or raises OSError."""
        now = self._clock.steady()
        if not self.is_resting or now - self._shown_at >= self.seconds / 4:
            self._presence.renew(self._process.owner)
            self._shown_at = now

    async def renew(self, tx: Connection, with_commands_here: Container[str]) -> Renewal:
        """Renews the lease and ends the owners that are dead. Call `confirm` after the commit."""
        began = self._clock.steady()
        reference = await tx.clock()
        if reference and (self._started_at is None or self._clock.steady() - began < _QUICK_ANSWER_SECONDS):
            self._clock.follow(reference)
        if self._reachable_since is None:
            self._reachable_since = began
        everyone, me = await owners.live(tx), self._me()
        rejoined = all(owner.id != me.id for owner in everyone)
        renewal = Renewal(began, me, [], [], set(), rejoined, is_written=rejoined or not self.is_resting)
        if renewal.is_written:
            await owners.renew(tx, me)
        for owner in everyone:
            if owner.id == me.id:
                continue
            if self._shared and owner.id in with_commands_here and self._presence.silence(owner.id) == math.inf:
                renewal.gone_from_here.add(owner.id)  # or another node would take its runs for interrupted
            else:
                await self._judge(tx, owner, renewal)
        return renewal

    def confirm(self, renewal: Renewal) -> None:
        if not self._shared:
            return
        self._until = renewal.began + _LEASE_USED * renewal.me.lease_seconds
        if self._process.daemon:
            daemons = [owner for owner in (renewal.me, *renewal.others) if owner.role == "daemon"]
            self.scheduling_nodes = sorted({owner.node for owner in daemons})

    def renewal_failed(self) -> None:
        self._reachable_since = None

    async def leave_to_successor(self, tx: Connection) -> None:
        """The other nodes go on treating this process's runs as running, for as long as the lease lasts."""
        me = self._me()
        me.ending = "stopped"
        await owners.renew(tx, me)

    async def give_up(self, tx: Connection) -> None:
        me = self._me()
        await owners.renew(tx, me)
        await owners.end(tx, me, "stopped")

    def hide_presence(self) -> None:
        self._presence.forget(self._process.owner)

    def _me(self) -> Owner:
        config, now = self._in_force.config, self._clock.now()
        self._started_at = min(self._started_at or now, now)
        return Owner(
            id=self._process.owner,
            node=self._process.node,
            role="daemon" if self._process.daemon else "command",
            pid=self._pid,
            version=__version__,
            digest=config.digest,
            lease_seconds=self.seconds,
            started_at=self._started_at,
            renewed_at=now,
        )

    async def _judge(self, tx: Connection, owner: Owner, renewal: Renewal) -> None:
        now, silence = renewal.me.renewed_at, self._presence.silence(owner.id)
        if not self._is_dead(owner, silence, now):
            renewal.others.append(owner)
            if owner.renewed_at > now + 1:
                await owners.pull_back(tx, owner, now)
        elif await owners.end(tx, owner, "died"):
            renewal.found_dead.append(owner)
            if silence == math.inf:
                self._presence.forget(owner.id)

    def _is_dead(self, owner: Owner, silence: float | None, now: float) -> bool:
        if not self._shared:
            return silence is None or silence > owner.lease_seconds
        if silence == math.inf:
            return True
        # After an outage of the database, the others need a moment to get through as well.
        reachable_for = self._clock.steady() - (self._reachable_since or 0)
        return reachable_for >= min(10, owner.lease_seconds / 2) and now - owner.renewed_at > owner.lease_seconds
