"""Who may look and who may act: tokens, login cookies, CSRF and the throttle on guessing."""

import hmac
import secrets
import time
from collections import OrderedDict
from hashlib import sha256
from typing import NamedTuple

from aiohttp import web

from quzenixd.config.values import SHORTEST_KEY
from quzenixd.errors import Throttled

LOGIN_SECONDS = 14 * 86400
GUESSES_A_MINUTE = 10
_MOST_ADDRESSES = 10_000


class Access(NamedTuple):
    may_act: bool
    csrf: str | None  # what a request by cookie must repeat in order to act


ACCESS = web.RequestKey("access", Access)


def has_bearer_token(request: web.Request) -> bool:
    """Any other Authorization is meant for a proxy."""
    return request.headers.get("Authorization", "").partition(" ")[0].lower() == "bearer"


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(*(sha256(text.encode(errors="replace")).digest() for text in (given, expected)))


class Gate:
    """A cookie is signed with the token that it was given for, so a new token ends the old logins."""

    def __init__(self, token: str, read_token: str | None, root: str) -> None:
        self._tokens = {token: True} | ({read_token: False} if read_token else {})
        self._root = root
        self._guesses: OrderedDict[str, tuple[float, int]] = OrderedDict()

    def cookie_name(self, request: web.Request) -> str:
        """Daemons under one host name each need their own, since browsers do not keep ports apart."""
        return "quzenixd-" + sha256(f"{request.host}{self._root}".encode(errors="replace")).hexdigest()[:8]

    def access(self, request: web.Request) -> Access | None:
        if not has_bearer_token(request):
            return self.logged_in(request)
        token = self._match(request.headers["Authorization"].partition(" ")[2].strip())
        # Behind a proxy all share an address, and one scraper with an old token must not lock out the rest.
        if not (token and len(token) >= SHORTEST_KEY):
            self._throttle(request, "bearer", wrong=token is None)
        return Access(self._tokens[token], None) if token else None

    def logged_in(self, request: web.Request) -> Access | None:
        session, _, signature = request.cookies.get(self.cookie_name(request), "").rpartition(".")
        for token, may_act in self._tokens.items():
            if same(signature, _signed(token, session)) and int(session.partition(".")[0]) > time.time():
                return Access(may_act, _signed(token, f"csrf {session}"))
        return None

    def log_in(self, request: web.Request, given: str) -> str | None:
        """Returns the cookie's value, if the token is right."""
        token = self._match(given.strip())
        self._throttle(request, "login", wrong=token is None)
        session = f"{int(time.time()) + LOGIN_SECONDS}.{secrets.token_hex(16)}"
        return token and f"{session}.{_signed(token, session)}"

    def _match(self, given: str) -> str | None:
        matches = [token for token in self._tokens if same(given, token)]
        return matches[0] if matches else None

    def _throttle(self, request: web.Request, way: str, *, wrong: bool) -> None:
        who, now = f"{way} {request.remote}", time.monotonic()
        since, count = self._guesses.get(who, (now, 0))
        if now - since > 60:
            since, count = now, 0
        if count >= GUESSES_A_MINUTE:
            raise Throttled
        if wrong:
            self._guesses[who] = since, count + 1
            if len(self._guesses) > _MOST_ADDRESSES:
                self._guesses.popitem(last=False)


def _signed(token: str, text: str) -> str:
    return hmac.new(token.encode(), text.encode(errors="replace"), sha256).hexdigest()
