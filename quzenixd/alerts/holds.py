"""Holds alerts during quiet windows, and sees to it that each hold ends."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from quzenixd.alerts.routes import Routes
from quzenixd.core.policy.batching import DueAlert
from quzenixd.core.policy.routing import LONGEST_HOLD_SECONDS
from quzenixd.store import dispatch, holds, owners
from quzenixd.store.database import Connection


@dataclass(frozen=True)
class Holds:
    """This class sets and lifts the holds on one route's alerts, in one transaction."""

    tx: Connection
    route: str
    routes: Routes
    now: float

    async def apply(self, due: list[DueAlert]) -> bool:
        """Holds or releases the due alerts, and returns whether that has changed what is due."""
        waited = sorted({each.alert.incident for each in due if each.was_quiet and each.alert.incident})
        run_out = await holds.run_out(self.tx, self.route, waited, self.now) if waited else {}
        # An alert that goes out in spite of the window takes along what has happened since, or it would be untrue.
        released = [await holds.release(self.tx, self.route, *each, self.now) for each in run_out.items()]

        others = [each for each in due if each.alert.raised_at > run_out.get(each.alert.incident or "", -inf)]
        if any(each.was_quiet for each in others) and await owners.only_commands(self.tx):
            # With no daemon, nobody is there when a window ends. So an alert waits for one window only.
            others = [each for each in others if not each.was_quiet]
        return await self._hold(others) or any(released)

    async def review(self) -> None:
        """Brings the holds into line with the config. That has no say about the alerts of a job that it lacks."""
        changed = defaultdict(list)
        for alert, until, is_wrapped in await holds.held(self.tx, self.route, self.now):
            if alert.job is None or is_wrapped or alert.job in self.routes.jobs:
                new_end = self.routes.quiet_until(alert, self.route, self.now) or self.now
            else:
                new_end = min(until, max(alert.raised_at + LONGEST_HOLD_SECONDS, self.now))  # 2.0.0 knew no limit
            if new_end != until:
                changed[new_end].append(alert.seq)
        if changed:
            await dispatch.lock(self.tx, self.route)
        for until, seqs in changed.items():
            await holds.hold(self.tx, self.route, seqs, until)

    async def _hold(self, due: list[DueAlert]) -> bool:
        """Holds the alerts that are in a quiet window, which may have begun or come with a reload since they were
        raised.
        """
        by_end = defaultdict(list)
        for each in due:
            if until := self.routes.quiet_until(each.alert, self.route, self.now):
                by_end[until].append(each.alert.seq)
        for until, seqs in by_end.items():
            await holds.hold(self.tx, self.route, seqs, until)
            await holds.hold_followers(self.tx, self.route, seqs, until)
        return bool(by_end)
