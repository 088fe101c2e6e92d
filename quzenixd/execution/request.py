"""One attempt of an HTTP job."""

import ssl
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import aiohttp

from quzenixd.core import credentials, placeholders
from quzenixd.core.model.job import Job, Request
from quzenixd.core.model.reasons import BodyMissing, JsonMismatch, NetworkError, OutputRejected
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.policy import json_match, params
from quzenixd.core.policy.retry import note_unknown_fate, status_in
from quzenixd.core.secrets import Masker, shown
from quzenixd.execution.body_search import BodyDecoder, BodySearch
from quzenixd.holder.messages import EndedBy
from quzenixd.host import bodies, http, redirects, tls
from quzenixd.host.clock import Clock
from quzenixd.host.exchange import Exchange
from quzenixd.host.kept_output import Piece
from quzenixd.host.network import Network
from quzenixd.text.formats import iso, size
from quzenixd.text.safety import one_line

STORED_BYTES = 16 << 10
_MASKED_BYTES = STORED_BYTES + 4096  # so that the cut leaves no start of an escaped secret
SEARCHED_BYTES = 1 << 20


class RequestAttempt:
    __slots__ = (
        "_body",
        "_body_bytes",
        "_clock",
        "_exchange",
        "_job",
        "_masker",
        "_network",
        "_request",
        "_run",
        "timeout",
    )
    held = False

    def __init__(self, request: Request, job: Job, run: Run, network: Network, clock: Clock, masker: Masker) -> None:
        self._request = _filled_in(request, job, run) if request.has_placeholders else request
        self._job, self._run = job, run
        self._network, self._clock, self._masker = network, clock, masker
        self._body = bytearray()
        self._body_bytes = 0  # with those that are not kept
        self.timeout = job.timeout_seconds
        self._exchange: Exchange | None = None

    async def run(self) -> Attempt:
        try:
            trust, identity = _own_contexts(self._request)
        except OSError as error:
            return Attempt("tls", detail=NetworkError("own_files", error.strerror or "error"))
        try:
            self._exchange = self._prepare(trust, identity)
            attempt = await self._perform(self._exchange)
        except http.FAILURES as error:
            outcome, detail = http.classify(error)
            attempt = Attempt(outcome, detail=detail)
        if self._exchange and (last := self._exchange.redirected_to):
            attempt.redirected_to = one_line(self._masker.text(redirects.without_query(last)))
        return attempt

    async def end(self, by: EndedBy, grace: Callable[[], float]) -> None:
        """Does nothing, since the cancellation has closed the connection."""

    def complete(self, attempt: Attempt) -> None:
        if self._exchange and self._exchange.sent:
            note_unknown_fate(self._job, attempt, body_was_cut=self._body_bytes > SEARCHED_BYTES)
        self._exchange = None  # a burst keeps many attempts until their results are decided
        whole = self._body_bytes <= _MASKED_BYTES
        masked = self._masked_body(final=whole and attempt.status is not None)
        attempt.output = masked[:STORED_BYTES]
        attempt.output_bytes = len(masked) if whole else self._body_bytes

    def recent_output(self, read_to: int | None) -> Piece:
        return Piece(0, self._masked_body(final=False)[:STORED_BYTES])

    def release(self) -> None:
        """Does nothing, since nothing else has the result."""

    def _masked_body(self, *, final: bool) -> bytes:
        masked = self._masker.split(bytes(self._body[:_MASKED_BYTES]), final=final)[0]
        # Many an error page quotes the request, and a secret there may have any name.
        sent = credentials.in_request(self._request.url, self._request.headers.values()) if masked else ()
        return Masker(map(self._masker.text, sent)).split(masked, final=final)[0] if sent else masked

    def _prepare(self, trust: ssl.SSLContext | None, identity: ssl.SSLContext | None) -> Exchange:
        request, run = self._request, self._run
        headers = {
            "Idempotency-Key": run.key or run.id,
            "X-Quzenixd-Attempt": str(run.attempt),
            "X-Quzenixd-Scheduled-At": iso(run.scheduled_at, self._job.timezone),
        }
        text = request.body if request.json is None else request.json
        if text is not None:
            headers["Content-Type"] = "text/plain; charset=utf-8" if request.json is None else "application/json"
        body = None if text is None else text.encode(errors="surrogateescape")
        return Exchange(request.method, request.url, headers, request.headers, body, request.proxy, trust, identity)

    async def _perform(self, exchange: Exchange) -> Attempt:
        request = self._request
        # A server may close an idle connection just as it is used again, which would leave the fate unknown.
        pool = self._network.pooled if self._job.idempotent else self._network.fresh
        async with await exchange.answer(pool, self._follows) as response:
            status = response.status
            if exchange.not_followed:
                return Attempt("redirect", status=status, detail=exchange.not_followed)
            if not (redirects.says_done(request.method, status) and self._follows(status)):
                attempt = await self._judge(response)
            elif request.expect_body:  # which cannot be in a body that is not fetched
                attempt = Attempt("body", status=status, detail=BodyMissing(status))
            elif request.expect_json:
                attempt = Attempt("body", status=status, detail=self._json_mismatch(request.expect_json, ""))
            else:
                attempt = Attempt("success", status=status)
        if attempt.outcome == "success" and request.minds_dead_ends and (astray := exchange.dead_end()):
            return Attempt("redirect", status=astray.status, detail=astray)
        return attempt

    def _follows(self, status: int) -> bool:
        return self._request.follow_redirects and not status_in(status, self._request.expect_status)

    async def _judge(self, response: aiohttp.ClientResponse) -> Attempt:
        request, status = self._request, response.status
        wanted = SEARCHED_BYTES if request.expects_a_body else _MASKED_BYTES
        rejected = BodySearch(request.reject_output, response.charset) if request.reject_output else None
        read = bodies.reader(response)
        while chunk := await read():
            self._body_bytes += len(chunk)
            self._body += chunk[: wanted - len(self._body)]
            if rejected:
                rejected.feed(chunk)
        if not status_in(status, request.expect_status):
            retry_after = http.retry_after(response.headers.get("Retry-After", ""), self._clock.now())
            return Attempt(
                "redirect" if status in redirects.STATUSES else "http_status", status=status, retry_after=retry_after
            )
        attempt = self._judge_body(status, response.charset, rejected)
        # A text that was not found may be there all the same. With no status, the fate counts as unknown.
        if (rejected or attempt.outcome == "body") and (encoding := bodies.unreadable_encoding(response)):
            return Attempt("connection", detail=NetworkError("encoding", encoding)) if self._body_bytes else attempt
        return attempt

    def _judge_body(self, status: int, charset: str | None, rejected: BodySearch | None) -> Attempt:
        request = self._request
        body = BodyDecoder(charset).decode(self._body) if request.expects_a_body else ""
        if request.expect_body and request.expect_body not in body:
            return Attempt("body", status=status, detail=BodyMissing(status))
        if request.expect_json and (mismatch := self._json_mismatch(request.expect_json, body)):
            return Attempt("body", status=status, detail=mismatch)
        if rejected and rejected.found:
            return Attempt("output", status=status, detail=OutputRejected(self._masker.text(shown(rejected.found))))
        return Attempt("success", status=status)

    def _json_mismatch(self, expected: str, body: str) -> JsonMismatch | None:
        if self._body_bytes > SEARCHED_BYTES:
            return JsonMismatch("size", "1 MiB or less, as expect_json needs", size(self._body_bytes))
        return json_match.mismatch(expected, body, self._masker)


def _filled_in(request: Request, job: Job, run: Run) -> Request:
    slot = datetime.fromtimestamp(run.scheduled_at, job.timezone)
    values = params.with_defaults(job.params, run.params)
    content_type = next((value for name, value in request.headers.items() if name.lower() == "content-type"), "")

    def as_json(text: str | None) -> str | None:
        return text and placeholders.filled(text, slot, values, placeholders.in_json_string)

    return replace(
        request,
        url=placeholders.url(request.url, slot, values),
        headers={name: placeholders.header(value, slot, values) for name, value in request.headers.items()},
        body=request.body and placeholders.body(request.body, slot, values, content_type),
        json=as_json(request.json),
        expect_json=as_json(request.expect_json),
    )


def _own_contexts(request: Request) -> tuple[ssl.SSLContext | None, ssl.SSLContext | None]:
    """Returns a context with the job's `ca_file`, and one that also has its client certificate."""
    trust = _from_files(request.ca_file, None, None) if request.ca_file else None
    identity = _from_files(request.ca_file, request.cert_file, request.key_file) if request.cert_file else None
    return trust, identity


def _from_files(ca_file: str | None, cert_file: str | None, key_file: str | None) -> ssl.SSLContext:
    files = (ca_file, cert_file, key_file)
    return _tls_context(*files, tuple(Path(file).stat().st_mtime_ns for file in files if file))


@lru_cache(maxsize=64)
def _tls_context(ca_file: str | None, cert_file: str | None, key_file: str | None, _: object) -> ssl.SSLContext:
    """The cache is also keyed by the files' times, so that a renewed certificate needs no reload."""
    context = tls.client_context(ca_file)
    if cert_file:
        context.load_cert_chain(cert_file, key_file, password=b"")  # or OpenSSL would prompt for one
    return context
