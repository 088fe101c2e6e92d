"""The circumstances in which this process decides."""

from quzenixd.core.model.decision import Moment, Process
from quzenixd.core.model.runs import Downtime
from quzenixd.host.clock import Clock
from quzenixd.scheduler.downtime import Downtimes
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.lease import Lease


class Moments:
    def __init__(self, process: Process, clock: Clock, health: Health, lease: Lease, downtimes: Downtimes) -> None:
        self.process, self._clock, self._health = process, clock, health
        self._lease, self._downtimes = lease, downtimes
        self._downtime: Downtime | None = None

    async def prepare(self) -> None:
        """Reads the latest downtime. This may need a transaction of its own, so it comes before the commit's."""
        self._downtime = await self._downtimes.latest()

    def now(self) -> Moment:
        return Moment(self._clock.now(), self.process, self._health.stopping, self._downtime)

    def may_start(self) -> bool:
        return self._lease.is_held()
