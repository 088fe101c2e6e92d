"""One request to a token endpoint (RFC 6749, sections 4.4 and 6)."""

import asyncio
import json
import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from quzenixd.alerts.channels.oauth import Endpoint
from quzenixd.core.secrets import Masker
from quzenixd.errors import Undelivered
from quzenixd.text import reasons
from quzenixd.text.safety import one_line

if TYPE_CHECKING:
    import ssl

ANSWER_SECONDS = 20
_MOST_BYTES = 64 << 10
_UNSTATED_LIFE_SECONDS = 300
_FORM = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}


class Issued(NamedTuple):
    access_token: str
    seconds: float
    refresh_token: str | None


class GrantRefused(Undelivered):
    """The endpoint says that the refresh token has expired or was revoked."""


async def request_token(endpoint: Endpoint, refresh_token: str | None) -> Issued:
    """Raises Undelivered, and never for good: the message is not at fault."""
    from quzenixd.host import bodies, http
    from quzenixd.host.exchange import Exchange

    oauth = endpoint.oauth
    step = f"getting an OAuth token from {urlsplit(oauth.token_url).hostname} failed"
    fields = {
        "grant_type": "refresh_token" if refresh_token else "client_credentials",
        "client_id": oauth.client_id,
        "client_secret": oauth.client_secret,
        "refresh_token": refresh_token,
        "scope": oauth.scope,
    }
    form = urlencode({name: value.strip() for name, value in fields.items() if value}).encode()
    try:
        trust = await asyncio.to_thread(_also_trusting, endpoint.ca_file) if endpoint.ca_file else None
        exchange = Exchange("POST", oauth.token_url, _FORM, body=form, proxy=endpoint.proxy, trust=trust)
        async with (
            asyncio.timeout(ANSWER_SECONDS),
            http.pool() as pool,
            await exchange.answer(pool) as response,
        ):
            answer = _document(await bodies.start(response, _MOST_BYTES, ANSWER_SECONDS))
    except http.FAILURES as error:
        raise Undelivered(f"{step}: {reasons.cause(http.classify(error)[1])}") from None
    except Exception as error:  # noqa: BLE001
        # Whatever the endpoint provokes in the client, the alert is tried again and the daemon goes on.
        raise Undelivered(f"{step}: unexpected {type(error).__name__}") from None

    if response.status == 200 and (token := _token(answer, "access_token")):
        life = re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", str(answer.get("expires_in")))  # some send it as text
        return Issued(token, float(life[0]) if life else _UNSTATED_LIFE_SECONDS, _token(answer, "refresh_token"))

    # Only the two fields of a refusal are quoted, since any other may be a token.
    sent = [secret.strip() for secret in (oauth.client_secret, refresh_token) if secret]
    said = ": ".join(answer[name] for name in ("error", "error_description") if isinstance(answer.get(name), str))
    said = one_line(Masker(sent).text(said), 250) or "with no access token"
    problem = f"{step}: HTTP {response.status} {said}"
    if refresh_token and answer.get("error") == "invalid_grant":
        raise GrantRefused(f"{problem} (sign in again, and put the new refresh_token in the config)")
    raise Undelivered(problem, wait=http.retry_after(response.headers.get("Retry-After", ""), time.time()) or 0)


def _also_trusting(ca_file: str) -> "ssl.SSLContext":
    """A mail server with a private certificate may well take the tokens of a public provider."""
    from quzenixd.host import tls

    context = tls.client_context()
    context.load_verify_locations(ca_file)
    return context


def _document(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(body), dict):
            return document
    return {}


def _token(answer: dict[str, Any], name: str) -> str | None:
    token = answer.get(name)
    return token if isinstance(token, str) and re.fullmatch("[!-~]+", token) else None
