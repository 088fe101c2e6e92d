"""What each node's config lists. A node that stops keeps its listing, so stopping it removes no job."""

import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from quzenixd.store.database import Connection


class Listing(NamedTuple):
    jobs: set[str]  # the enabled ones
    disabled: set[str]
    channels: set[str]


class Others(NamedTuple):
    """This holds what the other nodes list."""

    jobs: set[str]
    jobs_on_live_nodes: set[str]
    channels_on_live_nodes: set[str]


async def exchange(tx: Connection, owner: str, node: str, ours: Listing) -> Others:
    """A job that this node's config has just dropped is also struck from the nodes that are down."""
    await tx.serialize(["listings"])
    stored = await _read(tx)
    live = {row[0] for row in await tx.fetch("SELECT node FROM owners WHERE role = 'daemon' AND ended_at IS NULL")}
    before = next((listing for _, of_node, listing in stored if of_node == node), Listing(set(), set(), set()))
    dropped = (before.jobs | (before.disabled ^ ours.disabled)) - ours.jobs
    others = Others(set(), set(), set())
    for of_owner, of_node, listing in stored:
        if of_node == node:
            await tx.fetch("DELETE FROM listings WHERE owner = ?", of_owner)
            continue
        if of_node in live:
            others.jobs_on_live_nodes.update(listing.jobs)
            others.channels_on_live_nodes.update(listing.channels)
        elif listing.jobs & dropped:
            listing.jobs.difference_update(dropped)
            await _write(tx, of_owner, listing)
        others.jobs.update(listing.jobs)
    await _write(tx, owner, ours)
    return others


async def jobs_by_node(tx: Connection) -> dict[str, set[str]]:
    """Returns each node's enabled and disabled jobs together."""
    return {node: listing.jobs | listing.disabled for _, node, listing in await _read(tx)}


async def rename(tx: Connection, moves: Mapping[str, str], node_with_the_change: str | None) -> None:
    """A node that lacks the change lists both names: it runs the job, and its files have the former name."""
    for owner, node, listing in await _read(tx):
        for names in (listing.jobs, listing.disabled):
            formers = names & moves.keys()
            names.update(moves[former] for former in formers)
            if node == node_with_the_change:
                names.difference_update(formers)
        await _write(tx, owner, listing)


async def add_channels(tx: Connection, node: str, names: Collection[str]) -> None:
    """They stay until that node's daemon writes its listing again."""
    await tx.serialize(["listings"])
    for owner, of_node, listing in await _read(tx):
        if of_node == node and not listing.channels.issuperset(names):
            listing.channels.update(names)
            await _write(tx, owner, listing)


async def _read(tx: Connection) -> list[tuple[str, str, Listing]]:
    """Returns each listing after its owner and its node."""
    rows = await tx.fetch("SELECT owner, node, jobs, disabled, channels FROM listings JOIN owners ON id = owner")
    return [(row[0], row[1], Listing(*(set(json.loads(text)) for text in row[2:]))) for row in rows]


async def _write(tx: Connection, owner: str, listing: Listing) -> None:
    await tx.write_rows(
        "INSERT INTO listings (owner, jobs, disabled, channels) VALUES ?* ON CONFLICT (owner) "
        "DO UPDATE SET jobs = excluded.jobs, disabled = excluded.disabled, channels = excluded.channels",
        [(owner, *(json.dumps(sorted(names)) for names in listing))],
    )
