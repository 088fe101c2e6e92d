"""One request to a ping URL, or to the heartbeat's."""

import asyncio
import re

from quzenixd.host.network import Network
from quzenixd.text import reasons

_TIMEOUT_SECONDS = 10
_BODY_SECONDS = 2


async def send(network: Network, url: str, proxy: str | None) -> str | None:
    """Requests the URL and returns what went wrong, if anything."""
    from quzenixd.host import bodies, http
    from quzenixd.host.exchange import Exchange

    exchange = Exchange("GET", url, proxy=proxy)
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            response = await exchange.answer(network.pooled, follows=lambda _: True)
        async with response:
            answer = await bodies.start(response, 100, _BODY_SECONDS)
        astray = exchange.dead_end()
    except Exception as error:  # noqa: BLE001 (whatever a server's answer provokes in a library)
        return reasons.cause(http.classify(error)[1])
    # Healthchecks says this with a 200.
    if ignored := re.match(rb"OK \((not found|rate limited)\)", answer):
        return f"the server ignored it ({ignored[1].decode()})"
    if not 200 <= response.status < 300:
        return f"HTTP {response.status}"
    return reasons.cause(astray) if astray else None
