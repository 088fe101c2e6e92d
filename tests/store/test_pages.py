"""The pages of one-off alerts, in both databases."""

import asyncio

from quzenixd.core.model.alerts import Alert
from quzenixd.store import dispatch, outbox, pages, pruning
from tests.store.test_contract import connect, with_clients  # noqa: F401


@with_clients
async def test_an_old_page_outlasts_its_job_and_one_client_closes_it(clients):
    async def send(tx):
        alert = Alert("id", "warning", "a", "here", "title", "cause", 0, channels=("pager",))
        await outbox.add(tx, [alert])
        await dispatch.claim(tx, "pager", [alert.seq], "owner", "key")
        await outbox.settle(tx, "pager", [alert.seq], "sent", 1000, None)
        await pruning.prune_alerts(tx, "a")
        await pruning.forget(tx, "a")

    async def old_at(now):
        return await clients[0].read(lambda tx: pages.of_old_one_offs(tx, ["pager"], now, 100, 10))

    await clients[0].write(send)
    page = pages.Page("pager", "key", "title")
    assert [await old_at(now) for now in (900, 1099, 1100)] == [[page], [], [page]]
    released = await asyncio.gather(*(each.write(lambda tx: pages.release_one_offs(tx, page)) for each in clients))
    assert sum(released) == 1 and not await old_at(1100)
