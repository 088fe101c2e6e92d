"""One JSON POST, for the channels that speak HTTP."""

import asyncio
import json
import time
from collections.abc import Mapping

from quzenixd.core.secrets import SHORTEST_MASKED_ANYWHERE, Masker
from quzenixd.errors import Undelivered
from quzenixd.text import reasons
from quzenixd.text.safety import one_line

_TIMEOUT_SECONDS = 60  # giving up on a receiver that is only slow would send it the alert again and again
_BODY_SECONDS = 5
# About the channel as a whole or the moment, not about this message.
_PASSING = (401, 403, 404, 405, 407, 408, 410, 425, 429)


def encode(document: Mapping[str, object]) -> bytes:
    return json.dumps(document, ensure_ascii=False).encode()


async def post(
    url: str, document: Mapping[str, object], headers: Mapping[str, str], proxy: str | None, secret: str = ""
) -> None:
    """Posts the document as JSON.

    `secret` is anything besides the URL that the answer might echo. The status is the answer, whatever follows it.
    Without one the alert is sent again: twice is better than never.
    """
    from quzenixd.host import bodies, http
    from quzenixd.host.exchange import Exchange

    exchange = Exchange("POST", url, {"Content-Type": "application/json"}, headers, encode(document), proxy)
    try:
        async with http.pool() as pool:
            response = await asyncio.wait_for(exchange.answer(pool), _TIMEOUT_SECONDS)
            async with response:
                if 200 <= response.status < 300:
                    return
                answer = (await bodies.start(response, 1000, _BODY_SECONDS)).decode(errors="replace")
    except http.FAILURES as error:
        raise Undelivered(reasons.cause(http.classify(error)[1])) from None
    target = http.as_written(url)
    sent = [*http.credentials(url).values(), *http.credentials(proxy or "").values(), *headers.values()]
    guesses = [target.raw_path_qs, *target.parts, *target.query.values(), *sent]
    echoes = Masker([secret, *(guess for guess in guesses if len(guess) >= SHORTEST_MASKED_ANYWHERE)])
    hint = ", a redirect: put the final address in url" if 300 <= response.status < 400 else ""
    raise Undelivered(
        f"HTTP {response.status}{hint} {one_line(echoes.text(answer), 200)}".strip(),
        for_good=400 <= response.status < 500 and response.status not in _PASSING,
        wait=http.retry_after(response.headers.get("Retry-After", ""), time.time()) or 0,
    )
