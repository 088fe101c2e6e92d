"""One request and its redirects, for jobs, pings and channels. It knows whether a server may have the request."""

import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from quzenixd.core.model.reasons import BadRedirect
from quzenixd.host import dead_ends, http, redirects

# The body decides these. A length that was copied from another request would cut it short.
_FRAMING = ("content-length", "transfer-encoding")


@dataclass(slots=True)
class Exchange:
    method: str
    address: str
    headers: Mapping[str, str] = field(default_factory=dict)
    private_headers: Mapping[str, str] = field(default_factory=dict)  # they win, and go only to the address's host
    body: bytes | None = None
    proxy: str | None = None
    trust: ssl.SSLContext | None = None
    identity: ssl.SSLContext | None = None  # `trust` with a client certificate, only for the address's host

    sent: bool = field(default=False, init=False)  # to a server that has not passed it on with a redirect
    redirected_to: URL | None = field(default=None, init=False)
    redirect_status: int = field(default=0, init=False)
    not_followed: BadRedirect | None = field(default=None, init=False)

    async def answer(
        self, pool: aiohttp.BaseConnector, follows: Callable[[int], bool] = lambda _: False
    ) -> aiohttp.ClientResponse:
        """Returns the last answer, for the caller to release. `follows` says whether to follow a redirect's status."""
        url = first = http.as_written(self.address)
        for hops in range(redirects.MOST + 1):
            request = self._prepare(url, not hops or redirects.keeps_credentials(first, url))
            try:
                response = await request.answer(pool)
            finally:
                self.sent = request.began
            status = response.status
            if status not in redirects.STATUSES:
                return response

            target = redirects.target(url, response)
            self.redirected_to, self.redirect_status = target or self.redirected_to, status
            if not follows(status) or redirects.says_done(self.method, status):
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
        first, last = http.as_written(self.address), self.redirected_to
        if kind := dead_ends.kind_of(first, last):
            return BadRedirect(self.redirect_status, kind)
        has_done_a_form = redirects.says_done(self.method, self.redirect_status)  # that may well end at the front
        if dead_ends.is_back_at_the_front(first, last) and not has_done_a_form:
            return BadRedirect(self.redirect_status, "front_page")
        return None

    def _prepare(self, url: URL, is_own_host: bool) -> http.OutgoingRequest:
        headers = self.headers
        if is_own_host and (self.private_headers or "@" in self.address):
            headers = _overlaid({**headers, **http.credentials(self.address)}, self.private_headers)
        proxy, proxy_headers = None, None
        if self.proxy:
            proxy, login = http.as_written(self.proxy), http.credentials(self.proxy, "Proxy-Authorization")
            proxy_headers = http.USER_AGENT | login
            if url.scheme == "http":  # there is no CONNECT request to carry the login
                headers = _overlaid(headers, login)
        return http.OutgoingRequest(
            self.method,
            url,
            headers=headers,
            data=self.body,
            ssl=(is_own_host and self.identity) or self.trust or http.trust(url, proxy),
            proxy=proxy,
            proxy_headers=proxy_headers,
        )


def _overlaid(ours: Mapping[str, str], configured: Mapping[str, str]) -> dict[str, str]:
    by_lower_name = {name.lower(): (name, str(value)) for name, value in (*ours.items(), *configured.items())}
    return dict(header for lower_name, header in by_lower_name.items() if lower_name not in _FRAMING)
