"""What happens in the outbox before and after one message is sent. Each stage is one small step.

before: take what is due → keep quiet → the steps of `core/policy/dispatching.py` → leave out who is behind → claim
after:  settle, and pass on to recipients who put it off | or set aside, and give up what is a week old
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from quzenixd.alerts.channels.channel import Channel, Sent
from quzenixd.alerts.holds import Holds
from quzenixd.alerts.routes import Routes, channel_of, route_name
from quzenixd.core.model.alerts import Alert
from quzenixd.core.policy import dispatching, pacing
from quzenixd.core.policy.batching import AlertBatch, DueAlert, Pages
from quzenixd.core.policy.dispatching import Group, Regroup, Situation, Withdraw
from quzenixd.core.policy.relevance import FOLLOW_UPS, Present
from quzenixd.errors import Undelivered
from quzenixd.store import dispatch, endpoints, groups, outbox, pages, present, receivers
from quzenixd.store.database import Connection
from quzenixd.text import delivery as words
from quzenixd.text.messages import featured

_LARGEST_DIGEST = 200_000
_PASSED_ON = "it goes to each recipient separately"


class Claimed(NamedTuple):
    batch: AlertBatch
    behind: list[str]  # recipients who have not taken an earlier alert of one of its incidents yet
    at: float
    present: Present
    groups: Mapping[str, Group]
    group_of_job: Mapping[str, str]  # in the config that is in force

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
        if await Holds(self.tx, self.route, routes, self.now).apply(due):
            return 0
        situation = await self._situation(due, routes, None if hurried else rested_at)
        step = dispatching.next_step(due, situation, self.now)
        if isinstance(step, Withdraw | Regroup):
            await self._carry_out(step)
            return 0
        if not isinstance(step, AlertBatch):
            return None if step is None else step + 0.01

        with_work_left = await dispatch.with_work_left_undone(self.tx, step.alerts)
        await dispatch.add_details(self.tx, [*featured(step.alerts), *with_work_left])
        await dispatch.claim(self.tx, self.route, _seqs(step.alerts), owner, step.page)
        if step.paced:
            await dispatch.note_pace(self.tx, self.route, pacing.rested_after_sending(rested_at, self.now))
        standing = await present.read(self.tx, step.alerts, self._ways)
        return Claimed(step, await self._behind(step.alerts), self.now, standing, situation.groups, routes.groups)

    async def following(self, claimed: Claimed) -> "Stages":
        """Returns the stages of the route that has the message now, since a reload may have renamed its channel."""
        await dispatch.lock(self.tx, self.route)
        return replace(self, route=await receivers.present_route(self.tx, self.route, claimed.seqs[0]))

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

        stale = await outbox.stale(self.tx, self.route, self.now, spare_ends=self.channel.audience == "pager")
        if stale:
            await outbox.settle(self.tx, self.route, stale, "dropped", self.now, str(failure))
        return len(stale)

    @property
    def _ways(self) -> list[str]:
        """Returns the routes by which this one's receivers are told."""
        return sorted({self.route, channel_of(self.route)})

    async def _situation(self, due: list[DueAlert], routes: Routes, rested_at: float | None) -> Situation:
        audience, alerts = self.channel.audience, [each.alert for each in due]
        if audience == "program":
            return Situation(audience, rested_at)
        # An opening is never withdrawn, and a storm of them is looked at many times.
        doubtful = [alert for alert in alerts if alert.event in FOLLOW_UPS or alert.ends_incident]
        calm_routes = {name for name, channel in routes.channels.items() if channel.audience != "pager"}
        standing = await present.read(self.tx, doubtful, self._ways, calm_routes)
        paged = await pages.of_incidents(self.tx, self._ways, _incidents(alerts)) if audience == "pager" else Pages()
        names = sorted({alert.alert_group for alert in alerts if alert.alert_group})
        return Situation(
            audience, rested_at, standing, paged, await groups.read(self.tx, channel_of(self.route), names)
        )

    async def _carry_out(self, step: Withdraw | Regroup) -> None:
        if isinstance(step, Withdraw):
            for why, alerts in step.alerts.items():
                await outbox.settle(self.tx, self.route, _seqs(alerts), "dropped", self.now, words.withdrawn(why))
        else:
            for name, verdict in step.verdicts.items():
                await groups.write(self.tx, self.route, name, verdict, words.GATHERED, self.now)

    async def _behind(self, alerts: list[Alert]) -> list[str]:
        recipients = {route_name(self.route, name): name for name in self.channel.recipients}
        behind = await dispatch.behind(self.tx, list(recipients), _incidents(alerts))
        return [name for route, name in recipients.items() if route in behind]


def _seqs(alerts: list[Alert]) -> list[int]:
    return [alert.seq for alert in alerts]


def _incidents(alerts: list[Alert]) -> list[str]:
    return sorted({alert.incident for alert in alerts if alert.incident})
