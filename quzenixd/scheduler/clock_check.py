"""Notices that the clock has been set far back, and repairs the record."""

import math
from collections.abc import Callable
from typing import Literal

from quzenixd.core.model.events import ClockCorrected
from quzenixd.core.model.job import WRONG_CLOCK_SECONDS
from quzenixd.host.clock import Clock
from quzenixd.scheduler.alerter import Alerter
from quzenixd.scheduler.repairs import Repairs
from quzenixd.store import clock as stored_clock
from quzenixd.store.database import Database
from quzenixd.text import daemon_alerts

ClockFinding = Literal["not asked", "right", "gone back"]


class ClockCheck:
    def __init__(
        self, database: Database, repairs: Repairs, alerter: Alerter, clock: Clock, draw_id: Callable[[], int]
    ) -> None:
        self._database, self._repairs, self._alerter = database, repairs, alerter
        self._clock, self._draw_id = clock, draw_id
        self._high_water = math.inf  # so the first check asks the database
        self._lead = -math.inf  # of the clock over the steady one, at the last check

    async def run(self, now: float) -> ClockFinding:
        """If the record lies far in the future, the clock was wrong. Another process may have made the repair."""
        if self._high_water - now <= WRONG_CLOCK_SECONDS:
            self._high_water, self._lead = max(self._high_water, now), now - self._clock.steady()
            return "not asked"
        alert = None
        async with self._database.transaction() as tx:
            await tx.serialize(["clock"])
            high_water, now = await stored_clock.high_water(tx), self._clock.now()
            if high_water - now > WRONG_CLOCK_SECONDS:
                would_show = self._clock.steady() + self._lead  # an idle daemon seldom writes the time down
                set_back_by = max(high_water, would_show) - now
                await self._repairs.decide_for_all(tx, lambda _: ClockCorrected(self._draw_id(), set_back_by), now)
                await stored_clock.rewind(tx, now)
                alert = await self._repairs.add_alert(tx, daemon_alerts.clock_set_back(set_back_by))
                high_water = now
        has_gone_back = alert is not None or self._high_water < math.inf
        self._high_water, self._lead = high_water, now - self._clock.steady()
        if alert:
            self._alerter.announce(alert)
        return "gone back" if has_gone_back else "right"
