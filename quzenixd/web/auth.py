"""Who is asking: tokens, login cookies, single sign-on, and the throttle on guessing."""

import hmac
import secrets
import time
from collections import OrderedDict
from hashlib import sha256
from typing import Literal, NamedTuple, get_args

from aiohttp import web

from quzenixd.config.settings import Token, Web
from quzenixd.config.values import SHORTEST_KEY
from quzenixd.errors import Error, Throttled
from quzenixd.service.scope import ScopedService
from quzenixd.service.verbs import VERBS, Service
from quzenixd.text.safety import one_line

Level = Literal["anyone", "read", "start", "all"]  # each includes those before it

LOGIN_SECONDS = 14 * 86400
GUESSES_A_MINUTE = 10
_KEY_OF_THIS_PROCESS = secrets.token_hex(16)
_MOST_ADDRESSES = 10_000


class Forbidden(Error):
    http_status = 403


class Access(NamedTuple):
    name: str | None  # the person's or the token's. `web.token` and `web.read_token` have none
    can: str
    service: Service  # with only the jobs that the token may see
    csrf: str | None = None  # what a request from a browser must repeat in order to act
    by_cookie: bool = False  # so there is a login to end

    def reaches(self, level: Level) -> bool:
        return get_args(Level).index(self.can) >= get_args(Level).index(level)

    def may(self, verb: str, *, force: bool = False) -> bool:
        return self.reaches("all" if force else level_of(verb))


class _Holder(NamedTuple):
    token: Token
    access: Access


ACCESS = web.RequestKey("access", Access)


def level_of(verb: str) -> Level:
    if not VERBS[verb].acts:
        return "read"
    return "start" if verb == "start" else "all"


def has_bearer_token(request: web.Request) -> bool:
    """Any other Authorization is meant for a proxy."""
    return request.headers.get("Authorization", "").partition(" ")[0].lower() == "bearer"


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(*(sha256(text.encode(errors="replace")).digest() for text in (given, expected)))


class Gate:
    """A cookie is signed with the token that it was given for, so a token's end is the end of its logins alone."""

    def __init__(self, settings: Web, token: str, service: Service, root: str) -> None:
        """`token` is `web.token`, or the one that was made in its place."""
        listed: list[tuple[str | None, Token]] = [(None, Token(token=token, can="all")), *settings.tokens.items()]
        if settings.read_token:
            listed.append((None, Token(token=settings.read_token)))
        self._holders = [
            _Holder(each, Access(name, each.can, service if each.jobs is None else ScopedService(service, each.jobs)))
            for name, each in listed
        ]
        self._root = root
        self._guesses: OrderedDict[str, tuple[float, int]] = OrderedDict()

    def cookie_name(self, request: web.Request) -> str:
        """Daemons under one host name each need their own, since browsers do not keep ports apart."""
        return "quzenixd-" + sha256(f"{request.host}{self._root}".encode(errors="replace")).hexdigest()[:8]

    def access(self, request: web.Request) -> Access | None:
        """Raises Throttled or Forbidden."""
        if not has_bearer_token(request):
            return self._logged_in(request)
        holder = self._match(request.headers["Authorization"].partition(" ")[2])
        # Behind a proxy all share an address, and one scraper with an old token must not lock out the rest.
        if not (holder and len(holder.token.token) >= SHORTEST_KEY):
            self._throttle(request, "bearer", wrong=holder is None)
        if holder and holder.token.user_header:
            person = _person(request, holder.token.user_header)
            return holder.access._replace(name=person, csrf=_csrf_behind_proxy(holder.token.token, person))
        return holder.access if holder else None

    def log_in(self, request: web.Request, given: str) -> str | None:
        """Returns the cookie's value, if the token is right. A proxy's token is not, since it names nobody."""
        holder = self._match(given)
        self._throttle(request, "login", wrong=holder is None)
        if holder is None or holder.token.user_header:
            return None
        session = f"{int(time.time()) + LOGIN_SECONDS}.{secrets.token_hex(16)}"
        return f"{session}.{_signed(holder.token.token, session)}"

    def _logged_in(self, request: web.Request) -> Access | None:
        session, _, signature = request.cookies.get(self.cookie_name(request), "").rpartition(".")
        for token, access in self._holders:
            is_signed = not token.user_header and same(signature, _signed(token.token, session))
            if is_signed and _end_of(session) > time.time():
                return access._replace(csrf=_signed(token.token, f"csrf {session}"), by_cookie=True)
        return None

    def has_lost_its_token(self, request: web.Request) -> bool:
        """Returns whether a browser that is not logged in has a cookie whose time is not up."""
        return _end_of(request.cookies.get(self.cookie_name(request), "")) > time.time()

    def _match(self, given: str) -> _Holder | None:
        matches = [holder for holder in self._holders if same(given.strip(), holder.token.token)]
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


def _person(request: web.Request, header: str) -> str:
    """With no name, the proxy has let a stranger through. With two, it has passed on one that the browser sent."""
    names = [one_line(value, 100) for value in request.headers.getall(header, ())]
    if len(names) != 1 or not names[0]:
        raise Forbidden(f"the proxy must name the person once, in the header {header}")
    return names[0]


def _csrf_behind_proxy(token: str, person: str) -> str:
    """The person does not know the proxy's token, and could guess a short one from what it alone has signed."""
    key = token if len(token) >= SHORTEST_KEY else token + _KEY_OF_THIS_PROCESS
    return _signed(key, f"csrf of {person}")


def _end_of(session: str) -> int:
    end = session.partition(".")[0]
    return int(end) if end.isascii() and end.isdigit() and len(end) < 20 else 0


def _signed(token: str, text: str) -> str:
    return hmac.new(token.encode(), text.encode(errors="replace"), sha256).hexdigest()
