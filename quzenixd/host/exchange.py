"""One request and its redirects, for jobs, pings and channels. It knows whether a server may have the request."""

import re
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from quzenixd.core.model.reasons import BadRedirect
from quzenixd.host import dead_ends, http, redirects

# Under TLS 1.3 a server refuses the client's certificate only after the client has begun to send.
_HANDSHAKE_REFUSED = re.compile(r"ALERT_(\w*CERTIFICATE\w*|UNKNOWN_CA|HANDSHAKE_FAILURE|ACCESS_DENIED)")


@dataclass(slots=True)
class Exchange:
    method: str
    address: str
    headers: Mapping[str, str] = field(default_factory=dict)
    private_headers: Mapping[str, str] = field(default_factory=dict)  # they win, and go only to the address's host
    body: bytes | None = None
    proxy: str | None = None
    trust: ssl.SSLContext | None = None

    sent: bool = field(default=False, init=False)  # to a server that has not passed it on with a redirect
    redirected_to: URL | None = field(default=None, init=False)
    redirect_status: int = field(default=0, init=False)
    not_followed: BadRedirect | None = field(default=None, init=False)

    async def answer(
        self, session: aiohttp.ClientSession, follows: Callable[[int], bool] = lambda _: False
    ) -> aiohttp.ClientResponse:
        """Returns the last answer, for the caller to release. `follows` says whether to follow a redirect's status."""
        url = first = http.as_written(self.address)
        for hops in range(redirects.MOST + 1):
            response = await self._send(session, url, not hops or redirects.keeps_credentials(first, url))
            status = response.status
            if status not in redirects.STATUSES or not follows(status):
                return response

            target = redirects.target(url, response)
            self.redirected_to, self.redirect_status = target or self.redirected_to, status
            if redirects.says_done(self.method, status):
                return response
            self.not_followed = redirects.why_not_followed(self.method, status, target, hops)
            if self.not_followed or target is None:
                return response
            response.release()
            url, self.sent = target, False
        raise AssertionError("the last hop is never followed")

    def dead_end(self) -> BadRedirect | None:
        """Returns a reason if the redirects ended at a page that answers 200 though no work was done."""
        if self.redirected_to is None:
            return None
        kind = dead_ends.kind_of(http.as_written(self.address), self.redirected_to)
        return kind and BadRedirect(self.redirect_status, kind)

    async def _send(self, session: aiohttp.ClientSession, url: URL, is_own_host: bool) -> aiohttp.ClientResponse:
        headers = self.headers
        if is_own_host and (self.private_headers or "@" in self.address):
            headers = _overlaid({**headers, **http.credentials(self.address)}, self.private_headers)
        through = http.Through.of(self.proxy, url)
        return await session.request(
            self.method,
            url,
            headers={**headers, **through.headers} if through.headers else headers,
            data=self.body,
            allow_redirects=False,
            ssl=self.trust or http.trust(url, through.proxy),
            proxy=through.proxy,
            proxy_headers=through.proxy_headers,
            middlewares=(self._send_once,),
        )

    async def _send_once(
        self, request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        assert isinstance(request, http.OutgoingRequest)
        try:
            return await handler(request)
        except aiohttp.ClientConnectorError:
            raise
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
            if isinstance(cause := error.__cause__, ssl.SSLError) and _HANDSHAKE_REFUSED.search(cause.reason or ""):
                request.began = False
            raise http.ConnectionDropped from error
        finally:
            self.sent = request.began


def _overlaid(ours: Mapping[str, str], configured: Mapping[str, str]) -> dict[str, str]:
    replaced = {name.lower() for name in configured}
    kept = {name: value for name, value in ours.items() if name.lower() not in replaced}
    return kept | {name: str(value) for name, value in configured.items()}
