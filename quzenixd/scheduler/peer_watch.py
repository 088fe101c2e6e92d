"""Keeps asking each peer, and tells a person once when one is lost, and when it is back."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from quzenixd.config.settings import InForce, Peer
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Tasks, Wakeup
from quzenixd.scheduler.daemon_incidents import DaemonIncidents
from quzenixd.store import daemon_incidents, receivers
from quzenixd.store.database import Connection, Database
from quzenixd.text import peers as words
from quzenixd.text.formats import local

if TYPE_CHECKING:
    from quzenixd.scheduler.peer_request import Sighting

_TOPIC = "peer "
_POLL_SECONDS = (0.5, 15)
_ANSWER_SECONDS = (2, 10)


class PeerWatch:
    def __init__(
        self,
        in_force: InForce,
        database: Database,
        incidents: DaemonIncidents,
        tasks: Tasks,
        clock: Clock,
        keyed_digest: Callable[[str], str],
    ) -> None:
        self._in_force, self._incidents, self._tasks, self._clock = in_force, incidents, tasks, clock
        self._database, self._keyed_digest = database, keyed_digest
        self._watched: dict[str, Wakeup] = {}
        self.sightings: dict[str, Sighting] = {}  # the latest of each peer
        self.wakeup = Wakeup()

    async def run(self) -> None:
        """Gives each peer a task of its own, so that a slow one delays no other."""
        while True:
            for wakeup in self._watched.values():
                wakeup.wake()
            peers = self._in_force.config.peers
            for name in peers.keys() - self._watched.keys():
                self._watched[name] = Wakeup()
                self._tasks.spawn(self._watch(name))
            if peers:
                await self._database.persist(partial(self._follow_renames, peers))
            for topic in await self._incidents.topics(_TOPIC):
                if (name := topic.removeprefix(_TOPIC)) not in peers:
                    await self._incidents.end(topic, words.removed(name))
            await self.wakeup.sleep(None)

    async def _follow_renames(self, peers: Mapping[str, Peer], tx: Connection) -> None:
        """A peer that only gets a new name, as its `url` shows, keeps its incident."""
        key_id = self._keyed_digest(_TOPIC)
        stored = await receivers.read(tx, key_id)
        digests = {name: self._keyed_digest(peer.url) for name, peer in peers.items()}
        gone = {name: digest for name, digest in stored.items() if name not in digests}
        new = {name: digest for name, digest in digests.items() if name not in stored}
        for former, name in receivers.renamed(gone, new):
            await daemon_incidents.rename(tx, _TOPIC + former, _TOPIC + name)
        if digests != stored:
            await receivers.write(tx, key_id, digests)

    async def _watch(self, name: str) -> None:
        from quzenixd.scheduler import peer_request  # which few configs need

        clock, topic = self._clock, _TOPIC + name
        lost_at: float | None = None  # on the steady clock
        is_told = False
        while peer := self._in_force.config.peers.get(name):
            seconds = _within(peer.grace_seconds / 2, _ANSWER_SECONDS)
            sighting = self.sightings[name] = await peer_request.ask(peer, self._in_force.config.masker, seconds)
            if peer != self._in_force.config.peers.get(name):
                continue  # a reload has overtaken the answer
            if sighting.state == "up":
                # An earlier daemon or another node may have begun it. Left open, it would hide the next loss.
                await self._incidents.end(topic, words.back(name))
                lost_at, is_told = None, False
            elif lost_at is None:  # one failure is never enough, since it may be this machine that was frozen
                lost_at = clock.steady()
            elif not is_told and (lasted := clock.steady() - lost_at) >= peer.grace_seconds:
                since = local(clock.now() - lasted, self._in_force.config.timezone)
                await self._incidents.begin(
                    topic, words.lost(name, sighting.state, sighting.error or "", since, peer.url)
                )
                is_told = True
            await self._watched[name].sleep(_within(peer.grace_seconds / 4, _POLL_SECONDS))
        del self._watched[name]
        self.sightings.pop(name, None)


def _within(seconds: float, bounds: tuple[float, float]) -> float:
    return min(max(seconds, bounds[0]), bounds[1])
