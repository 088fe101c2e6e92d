"""What happens in the outbox before and after one message is sent. Each stage is one small step.

before: take what is due → keep quiet → drop the needless → batch and pace → leave out recipients who are behind → claim
after:  settle, and pass on to recipients who put it off | or set aside, and give up what is a week old
"""

from dataclasses import dataclass
from typing import NamedTuple

from quzenixd.alerts.channels.channel import Channel, Sent
from quzenixd.alerts.holds import Holds
from quzenixd.alerts.routes import Routes, route_name
from quzenixd.core.model.records import Alert
from quzenixd.core.policy import batching, pacing
from quzenixd.core.policy.batching import AlertBatch, DueAlert, Pages
from quzenixd.errors import Undelivered
from quzenixd.store import dispatch, endpoints, outbox
from quzenixd.store.database import Connection
from quzenixd.text.messages import DETAILED_IN_DIGEST

_LARGEST_DIGEST = 200_000
_NEEDLESS = "it was out of date when the quiet window ended"
_PASSED_ON = "it goes to each recipient separately"


class Claimed(NamedTuple):
    batch: AlertBatch
    behind: list[str]  # recipients who have not taken an earlier alert of one of its incidents yet
    at: float

    @property
    def seqs(self) -> list[int]:
        return _seqs(self.batch.alerts)


@dataclass(frozen=True)
class Stages:
    """This class records the stages of a delivery for one route, in one transaction."""

    tx: Connection
    route: str
    channel: Channel
    now: float

    async def claim(self, routes: Routes, owner: str, *, tried: bool, hurried: bool) -> Claimed | float | None:
        """Returns the next message, or the seconds until it is worth asking again, or None if nothing is due."""
        rested_at = await dispatch.lock(self.tx, self.route)
        most = 1 if self.channel.audience == "program" else _LARGEST_DIGEST
        due = await dispatch.due(self.tx, self.route, self.now, most, tried=tried)
        if not due:
            return None
        pages = await self._pages(due)
        if await Holds(self.tx, self.route, routes, self.now).apply(due) or await self._drop_needless(due, pages):
            return 0
        batch = batching.next_batch(due, self.channel.audience, pages, None if hurried else rested_at, self.now)
        if not isinstance(batch, AlertBatch):
            return batch + 0.01

        await self._add_texts(batch.alerts[:DETAILED_IN_DIGEST])
        await dispatch.claim(self.tx, self.route, _seqs(batch.alerts), owner, batch.page)
        if batch.paced:
            await dispatch.note_pace(self.tx, self.route, pacing.rested_after_sending(rested_at, self.now))
        return Claimed(batch, await self._behind(batch.alerts), self.now)

    async def note_sent(self, claimed: Claimed, sent: Sent | None) -> list[str]:
        """Records a send and returns the routes that it was passed on to.

        `sent` is None if every recipient was behind.
        """
        await dispatch.lock(self.tx, self.route)
        later = [route_name(self.route, name) for name in (*claimed.behind, *(sent.put_off if sent else ()))]
        for route in later:
            await dispatch.pass_on(self.tx, self.route, claimed.seqs, route)
        if sent is None:
            await outbox.settle(self.tx, self.route, claimed.seqs, "dropped", self.now, _PASSED_ON)
            return later
        await outbox.settle(self.tx, self.route, claimed.seqs, "sent", self.now, sent.caveat)
        await dispatch.note_error(self.tx, self.route, sent.refused)
        await endpoints.note_route_working(self.tx, self.route)
        return later

    async def note_failure(self, claimed: Claimed, failure: Undelivered) -> int:
        """Returns how many alerts were given up."""
        rested_at = await dispatch.lock(self.tx, self.route)
        if claimed.batch.paced:
            await dispatch.note_pace(self.tx, self.route, pacing.rested_after_failing(rested_at, claimed.at, self.now))
        await dispatch.note_error(self.tx, self.route, str(failure))
        await endpoints.note_route_failing(self.tx, self.route, str(failure), self.now)
        wait = pacing.wait_after(claimed.batch.tries + 1, refused=failure.for_good)
        await dispatch.set_aside(
            self.tx, self.route, claimed.seqs, self.now + wait, str(failure), refused=failure.for_good
        )

        stale = await outbox.stale(self.tx, self.route, self.now)
        if stale:
            await outbox.settle(self.tx, self.route, stale, "dropped", self.now, str(failure))
        return len(stale)

    async def _drop_needless(self, due: list[DueAlert], pages: Pages) -> bool:
        needless = batching.needless(due, self.channel.audience, pages)
        if needless:
            await outbox.settle(self.tx, self.route, _seqs(needless), "dropped", self.now, _NEEDLESS)
        return bool(needless)

    async def _pages(self, due: list[DueAlert]) -> Pages:
        if self.channel.audience != "pager":
            return Pages()
        return await dispatch.pages(self.tx, self.route, _incidents([each.alert for each in due]))

    async def _add_texts(self, alerts: list[Alert]) -> None:
        texts = await dispatch.texts(self.tx, _seqs(alerts))
        for alert in alerts:
            alert.text, alert.output = texts[alert.seq]

    async def _behind(self, alerts: list[Alert]) -> list[str]:
        recipients = {route_name(self.route, name): name for name in self.channel.recipients}
        behind = await dispatch.behind(self.tx, list(recipients), _incidents(alerts))
        return [name for route, name in recipients.items() if route in behind]


def _seqs(alerts: list[Alert]) -> list[int]:
    return [alert.seq for alert in alerts]


def _incidents(alerts: list[Alert]) -> list[str]:
    return sorted({alert.incident for alert in alerts if alert.incident})
