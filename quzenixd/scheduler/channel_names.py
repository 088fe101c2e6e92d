"""Lets a channel that only gets a new name keep its alerts, its pages and its groups.

Processes can have different names for one channel, as when `wrap` has read the config before or after the daemon. The
record has the names of one of them at a time, so each process puts its own there before it adds an alert.
"""

from collections.abc import Callable, Mapping, Sequence

from quzenixd.alerts.channels.channel import Channel
from quzenixd.alerts.routes import route_name
from quzenixd.config.settings import InForce
from quzenixd.store import daemon_incidents, endpoints, listings, receivers
from quzenixd.store.database import Connection


class ChannelNames:
    def __init__(self, in_force: InForce, keyed_digest: Callable[[str], str]) -> None:
        self._in_force, self._keyed_digest = in_force, keyed_digest
        self.before_upgrade: Mapping[str, Channel] = {}  # these count until the record has any

    async def follow_renames(self, tx: Connection) -> None:
        """A channel that the record lacks, and that reaches those whom one of its others reaches, is that one."""
        channels = self._in_force.config.channels
        if not channels:
            return
        key_id = self._keyed_digest("")
        stored = await receivers.read(tx, key_id) or self._digests(self.before_upgrade)
        gone = {name: digest for name, digest in stored.items() if name not in channels}
        if not gone:
            return
        new = {name: digest for name, digest in self._digests(channels).items() if name not in stored}
        renamed = dict(receivers.renamed(gone, new))
        for former, name in renamed.items():
            stored[name] = stored.pop(former)
            self._remember(former, name)
            await _rename(tx, former, name, channels[name].recipients)
            await receivers.write(tx, key_id, stored)
        if renamed:  # or another node would take these for removed channels, and send their alerts again
            await listings.add_channels(tx, self._in_force.config.node, renamed.values())

    async def note(self, tx: Connection) -> None:
        """Follows the renames, and then notes whom each channel reaches now."""
        await self.follow_renames(tx)
        key_id, channels = self._keyed_digest(""), self._in_force.config.channels
        stored = await receivers.read(tx, key_id)
        digests = {name: stored[name] for name in channels if name in stored} | self._digests(channels)
        if digests != stored:
            await receivers.write(tx, key_id, digests)

    def _remember(self, former: str, name: str) -> None:
        """The row of a job that has left the config still has the former name."""
        renamed = self._in_force.renamed_channels
        earlier = [each for each, later in renamed.items() if later == former]
        renamed |= dict.fromkeys([*earlier, former], name)
        renamed.pop(name, None)

    def _digests(self, channels: Mapping[str, Channel]) -> dict[str, str]:
        """Leaves out a channel that lacks a secret, since it is not known whom that reaches."""
        addresses = {name: each.address for name, each in channels.items() if not each.fault}
        return {name: self._keyed_digest(address) for name, address in addresses.items() if address}


async def _rename(tx: Connection, former: str, name: str, recipients: Sequence[str]) -> None:
    for old, new in [(former, name), *((route_name(former, each), route_name(name, each)) for each in recipients)]:
        await receivers.rename_route(tx, old, new)
        await _rename_failure(tx, old, new)


async def _rename_failure(tx: Connection, old: str, new: str) -> None:
    """A route that was failing goes on failing under its new name."""
    await tx.serialize(["failing_endpoints"])
    await endpoints.rename_route(tx, old, new)
    await daemon_incidents.rename(tx, endpoints.topic("channel", old), endpoints.topic("channel", new))
