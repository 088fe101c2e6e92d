"""Tells a person, once, that a channel, the heartbeat or a ping URL keeps failing, and when that is over."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from quzenixd.config.settings import InForce
from quzenixd.core.model.alerts import Alert
from quzenixd.errors import Unavailable
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler.alerter import Alerter
from quzenixd.scheduler.endpoint_names import EndpointNames
from quzenixd.scheduler.environment import Role
from quzenixd.store import daemon_incidents, endpoints, receivers
from quzenixd.store.database import Connection, Database
from quzenixd.store.endpoints import FailingEndpoint
from quzenixd.text import daemon_alerts
from quzenixd.text.formats import local

_POLL_SECONDS = 60
_GATHER_SECONDS = 1  # so that a burst of pings is one commit


class _Result(NamedTuple):
    error: str | None
    at: float


class EndpointWatch:
    def __init__(
        self,
        role: Role,
        in_force: InForce,
        database: Database,
        alerter: Alerter,
        clock: Clock,
        keyed_digest: Callable[[str], str],
    ) -> None:
        self._role, self._in_force, self._database = role, in_force, database
        self._alerter, self._clock = alerter, clock
        self._keeper = in_force.config.node if database.shared else ""
        self._keyed_digest = keyed_digest
        self._unstored: dict[tuple[str | None, str], _Result] = {}  # by job and URL
        self._any_may_fail = True
        self._tidied_for: tuple[object, ...] = ()
        self.wakeup = Wakeup()

    def note(self, job: str | None, url: str, error: str | None) -> None:
        """Takes the result of a job's ping or, with no job, of the heartbeat. The outbox notes those of channels."""
        if error or self._any_may_fail or self._unstored:
            self._unstored[job, url] = _Result(error, self._clock.now())
        if error or (job is None and self._any_may_fail):
            self.wakeup.wake()

    async def run(self) -> None:
        while True:
            await self.poll()
            await asyncio.sleep(_GATHER_SECONDS)
            await self.wakeup.sleep(_POLL_SECONDS)

    async def poll(self) -> bool:
        """Returns whether it has raised an alert. While the database is away, the results wait for the next poll."""
        results, occasion, alerts = dict(self._unstored), self._occasion(), []
        with suppress(Unavailable):
            async with self._database.reading() as tx:
                any_failing = await endpoints.any_failing(tx) or bool(
                    await daemon_incidents.topics(tx, endpoints.TOPICS)
                )
            self._any_may_fail = any_failing or any(result.error for result in results.values())
            if self._any_may_fail:
                async with self._database.transaction() as tx:
                    raised = await self._update(tx, results)
                alerts, self._tidied_for = raised, occasion
            self._unstored = {key: result for key, result in self._unstored.items() if result != results.get(key)}
        for alert in alerts:
            self._alerter.announce(alert)
        return bool(alerts)

    async def _update(self, tx: Connection, results: dict[tuple[str | None, str], _Result]) -> list[Alert]:
        await tx.serialize(["failing_endpoints"])
        names = EndpointNames(self._in_force.config, self._keeper, self._keyed_digest)
        has_all_secrets = self._role.sends_backlog  # a verb may lack those that the URLs are made of
        if has_all_secrets and self._tidied_for != self._occasion():
            await self._remove_unconfigured(tx, names)
        await self._store(tx, names, results)
        return [*await self._end_incidents(tx), *await self._raise_alerts(tx)] if has_all_secrets else []

    async def _store(
        self, tx: Connection, names: EndpointNames, results: dict[tuple[str | None, str], _Result]
    ) -> None:
        working, failing = [], []
        for (job, url), (error, at) in results.items():
            endpoint = names.id_of(job, url)
            if endpoint and error:
                kind: endpoints.EndpointKind = "ping" if job else "heartbeat"
                place, digest = names.place(url), names.digest(url)
                failing.append(
                    FailingEndpoint(endpoint, kind, place, job, self._keeper, error, at, at, url_digest=digest)
                )
            elif endpoint:
                working.append(endpoint)
        await endpoints.remove(tx, working)
        await endpoints.note_failing(tx, failing)

    def _occasion(self) -> tuple[object, ...]:
        """Thousands of pings may fail each second, so all rows are gone through only when this changes."""
        return id(self._in_force.config), self._clock.now() // _POLL_SECONDS

    async def _remove_unconfigured(self, tx: Connection, names: EndpointNames) -> None:
        """The daemon judges all but wrapped jobs, whose URLs only their own calls know."""
        await endpoints.prune(tx, self._clock.now())
        # The receivers are noted anew once it is known which channels have only been renamed.
        if (await receivers.read(tx, self._keyed_digest(""))).keys() - self._in_force.config.channels.keys():
            return
        gone = []
        for endpoint, url_digest, job, is_wrapped in await endpoints.kept_by(tx, self._keeper):
            is_ours = not is_wrapped if self._role.daemon else job in self._role.recovers
            if is_ours and not names.is_configured(endpoint, url_digest, job):
                gone.append(endpoint)
        await endpoints.remove(tx, gone)

    async def _end_incidents(self, tx: Connection) -> list[Alert]:
        """Ends the incidents of the places where nothing that was told of still fails."""
        topics = await daemon_incidents.topics(tx, endpoints.TOPICS)
        going_on = {endpoints.topic(*place) for place in await endpoints.places_told_of(tx)} if topics else set()
        alerts = []
        for topic in topics:
            kind, _, place = topic.removeprefix(endpoints.TOPICS).partition(" ")
            notice = daemon_alerts.endpoint_mended(kind, place)
            if topic not in going_on and (alert := await self._alerter.incidents.add_end(tx, topic, notice)):
                alerts.append(alert)
        return alerts

    async def _raise_alerts(self, tx: Connection) -> list[Alert]:
        """Raises one alert for all the endpoints that fail in one place at one time."""
        untold = {(each.kind, each.place): each for each in await endpoints.untold(tx)}
        if not untold:
            return []
        by_place = defaultdict(list)
        for each in await endpoints.failing(tx):
            by_place[each.kind, each.place].append(each)

        config, alerts = self._in_force.config, []
        working = [name for name in config.channels if ("channel", name) not in by_place]
        channels = tuple(name for name in config.daemon_notify if name in working)
        if config.daemon_notify and not channels:
            channels = tuple(working)
        for place, endpoint in untold.items():
            if endpoint.kind == "channel" and not (working and endpoint.place in config.routes.channels):
                continue  # health says so meanwhile, and it is told once another channel works
            together = [each for each in by_place[place] if each.last_at >= endpoint.since]
            if not any(each.told for each in together):
                alert = self._alerter.alert(self._notice(endpoint, together))
                alert.channels = channels or alert.channels
                if await self._alerter.incidents.add_beginning(tx, endpoints.topic(*place), alert, again=True):
                    alerts.append(alert)
            await endpoints.note_told(tx, [each.id for each in together])
        return alerts

    def _notice(self, endpoint: FailingEndpoint, together: list[FailingEndpoint]) -> daemon_alerts.Notice:
        since = local(endpoint.since, self._in_force.config.timezone)
        if endpoint.kind == "channel":
            return daemon_alerts.channel_failing(endpoint.place, endpoint.error, since)
        if endpoint.kind == "heartbeat":
            return daemon_alerts.heartbeat_failing(endpoint.keeper, endpoint.error, since)
        return daemon_alerts.pings_failing(sorted({each.job for each in together if each.job}), endpoint.error, since)
