"""One attempt of an HTTP job."""

import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import aiohttp
from yarl import URL

from quzenixd.actions.capture import STORED_BYTES, Capture
from quzenixd.core.job import Job, Request
from quzenixd.core.records import Attempt, Run
from quzenixd.core.retry import status_in
from quzenixd.core.secrets import Masker
from quzenixd.core.words import iso
from quzenixd.host import http

MOST_REDIRECTS = 10
SEARCHED_BYTES = 1 << 20
_REDIRECTS = (301, 302, 303, 307, 308)
_PING_SECONDS = 10
_iso = lru_cache(maxsize=64)(iso)


class Client:
    """The connections that attempts and pings share."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.now = now
        self.pooled = http.session()
        self.fresh = http.session(reuse=False)

    async def close(self) -> None:
        await self.pooled.close()
        await self.fresh.close()

    async def ping(self, url: str) -> str | None:
        """Returns what went wrong."""
        limit = aiohttp.ClientTimeout(total=_PING_SECONDS, ceil_threshold=float("inf"))
        try:
            async with self.pooled.get(http.as_written(url), timeout=limit) as response:
                answer = await response.content.read(100)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return http.classify(error)[1]
        # Healthchecks says this with a 200.
        if ignored := re.match(rb"OK \((not found|rate limited)\)", answer):
            return f"the server ignored it ({ignored[1].decode()})"
        return None if response.status < 300 else f"HTTP {response.status}"


class RequestAttempt:
    __slots__ = ("_body", "_client", "_complete", "_job", "_masker", "_request", "_run")
    live: Capture | None = None

    def __init__(self, request: Request, job: Job, run: Run, client: Client, masker: Masker) -> None:
        self._request, self._job, self._run, self._client, self._masker = request, job, run, client, masker
        self._body = bytearray()
        self._complete = False

    async def run(self) -> Attempt:
        try:
            tls = _tls(self._request)
        except OSError as error:
            return Attempt("tls", detail=f"cannot load the job's certificate files: {error.strerror}")
        try:
            return await self._exchange(tls)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            outcome, detail = http.classify(error)
            return Attempt(outcome, detail=self._masker.text(detail))

    async def end(self, grace: Callable[[], float]) -> None:
        """The cancellation has closed the connection."""

    def close(self) -> bytes:
        return self._masker.split(bytes(self._body), final=self._complete)[0][:STORED_BYTES]

    async def _exchange(self, tls: ssl.SSLContext | bool) -> Attempt:
        request, run = self._request, self._run
        session = self._client.pooled if self._job.idempotent else self._client.fresh
        url = first = http.as_written(request.url)
        ours = {
            "Idempotency-Key": run.id,
            "X-Quzenixd-Attempt": str(run.attempt),
            "X-Quzenixd-Scheduled-At": _iso(run.scheduled_at, self._job.timezone),
        }
        body = request.body if request.json is None else request.json
        if body is not None:
            ours["Content-Type"] = "text/plain; charset=utf-8" if request.json is None else "application/json"
        for hops in range(MOST_REDIRECTS + 1):
            headers = _overlaid(ours, request) if request.headers and _trusted(first, url) else ours
            async with session.request(
                request.method,
                url,
                headers=headers,
                data=None if body is None else body.encode(errors="surrogateescape"),
                allow_redirects=False,
                ssl=tls,
                proxy=request.proxy and str(request.proxy),
            ) as response:
                status = response.status
                if status not in _REDIRECTS or not request.follow_redirects or status_in(status, request.expect_status):
                    return await self._judge(response)
                if request.method not in ("GET", "HEAD") and status == 303:
                    if request.expect_body:  # which cannot be in a body that is not fetched
                        return Attempt("body", status=status, detail="HTTP 303 without the text of expect_body")
                    return Attempt("success", status=status)
                target = _target(url, response)
                if refusal := _why_not_followed(request, status, target, hops):
                    return Attempt("redirect", status=status, detail=f"HTTP {status} {refusal}")
            assert target
            url = (
                target.with_user(first.user).with_password(first.password)
                if first.user and _trusted(first, target)
                else target
            )
        raise AssertionError("the last hop is never followed")

    async def _judge(self, response: aiohttp.ClientResponse) -> Attempt:
        request, status = self._request, response.status
        wanted = SEARCHED_BYTES if request.expect_body else STORED_BYTES
        while chunk := await response.content.readany():
            self._complete = len(self._body) + len(chunk) <= wanted
            self._body += chunk[: wanted - len(self._body)]
        if not status_in(status, request.expect_status):
            retry_after = http.retry_after(response.headers.get("Retry-After", ""), self._client.now())
            return Attempt(
                "redirect" if status in _REDIRECTS else "http_status", status=status, retry_after=retry_after
            )
        if request.expect_body and request.expect_body not in _decoded(self._body, response.charset):
            return Attempt("body", status=status, detail=f"HTTP {status} without the text of expect_body")
        return Attempt("success", status=status)


def _overlaid(ours: dict[str, str], request: Request) -> dict[str, str]:
    configured = {name.lower() for name in request.headers}
    kept = {name: value for name, value in ours.items() if name.lower() not in configured}
    return kept | {name: str(value) for name, value in request.headers.items()}


def _trusted(first: URL, url: URL) -> bool:
    """With the configured headers, which are often credentials."""
    if url is first:
        return True
    same = (url.scheme, url.port) == (first.scheme, first.port)
    upgraded = (first.scheme, url.scheme) == ("http", "https")
    return (url.host or "").lower() == (first.host or "").lower() and (same or upgraded)


def _target(url: URL, response: aiohttp.ClientResponse) -> URL | None:
    with suppress(KeyError, ValueError):
        location = response.headers["Location"]
        target = url.join(URL(location, encoded=location.isascii() and " " not in location))
        if target.scheme in ("http", "https") and target.host and target.port:
            return target
    return None


def _why_not_followed(request: Request, status: int, target: URL | None, hops: int) -> str | None:
    if request.method not in ("GET", "HEAD") and status in (301, 302):
        return f"would turn the {request.method} into a GET: put the final address in url"
    if target is None:
        return "without an address that can be followed"
    return f"after {MOST_REDIRECTS} redirects" if hops == MOST_REDIRECTS else None


def _decoded(body: bytearray, charset: str | None) -> str:
    try:
        return body.decode(charset or "utf-8", errors="replace")
    except (LookupError, ValueError):
        return body.decode(errors="replace")


def _tls(request: Request) -> ssl.SSLContext | bool:
    if not (request.ca_file or request.cert_file):
        return True
    files = (request.ca_file, request.cert_file, request.key_file)
    return _tls_context(*files, tuple(Path(file).stat().st_mtime_ns for file in files if file))


@lru_cache(maxsize=64)
def _tls_context(ca_file: str | None, cert_file: str | None, key_file: str | None, _: object) -> ssl.SSLContext:
    """Also keyed by the files' times, so that a renewed certificate needs no reload."""
    context = ssl.create_default_context(cafile=ca_file)
    if cert_file:
        context.load_cert_chain(cert_file, key_file, password=b"")  # or OpenSSL would prompt for one
    return context
