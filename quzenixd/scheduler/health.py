"""Whether the daemon can vouch for its promises, and the heartbeat that says so."""

from collections.abc import Callable

from quzenixd.core.words import duration
from quzenixd.scheduler.context import Bell, Context

UNHEARD_SECONDS = 15 * 60
_STALLED_SECONDS = 20
_FIRST_BEAT_SECONDS = 5
_ALARM_SECONDS = 8  # a shorter outage is not worth a person's sleep
_SAME_OUTAGE_SECONDS = 60


class Health:
    def __init__(self, context: Context, alarm: Callable[[str], None]) -> None:
        """`alarm` gets the error of an outage that has lasted."""
        self._context, self._alarm, self._clock = context, alarm, context.clock
        self.stopping = False
        self.on_turn: Callable[[], None] = lambda: None
        self.oldest_unheard: float | None = None
        self._turned_at: float | None = None
        self._failing: dict[str, tuple[float, str]] = {}  # loop → since when, and why
        self._alarmed_until = float("-inf")
        self._bell = Bell()

    def turned(self) -> None:
        self._turned_at = self._clock.steady()
        self.on_turn()

    def failed(self, loop: str, error: Exception, began: float) -> None:
        if not self._failing:
            self._context.log.error("database_failed", error=str(error))
        since, now = self._failing.get(loop, (began, ""))[0], self._clock.steady()
        self._failing[loop] = since, str(error)
        if now - since >= _ALARM_SECONDS:
            if now > self._alarmed_until:
                self._alarm(str(error))
            self._alarmed_until = now + _SAME_OUTAGE_SECONDS

    def worked(self, loop: str) -> None:
        if self._failing.pop(loop, None) and not self._failing:
            self._context.log.info("database_recovered")

    @property
    def database_is_away(self) -> bool:
        return bool(self._failing)

    def problem(self) -> str | None:
        if self.stopping:
            return "the daemon is stopping, so nothing is scheduled"
        if self._failing:
            return f"the database is not available: {next(iter(self._failing.values()))[1]}"
        if self._turned_at is None or self._clock.steady() - self._turned_at > _STALLED_SECONDS:
            return "the scheduler is not turning"
        if self.oldest_unheard is not None and (waited := self._clock.now() - self.oldest_unheard) >= UNHEARD_SECONDS:
            return f"an alert has waited {duration(waited)} and no channel has accepted it"
        return None

    def reconfigured(self) -> None:
        self._bell.ring()

    async def beat(self) -> None:
        context, withheld = self._context, False
        # Not at once, or a daemon that crashes after each start would look well.
        await self._bell.sleep(min(context.config.heartbeat_seconds, _FIRST_BEAT_SECONDS))
        while True:
            began, url, problem = self._clock.steady(), context.config.heartbeat_url, self.problem()
            if url and problem and not withheld:
                context.log.error("heartbeat_withheld", reason=problem)
            withheld = problem is not None
            if url and not problem and (error := await context.world.ping(url)):
                context.log.warning("ping_failed", url="heartbeat_url", error=error)
            await self._bell.sleep(began + context.config.heartbeat_seconds - self._clock.steady() if url else None)
