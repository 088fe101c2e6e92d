"""An HTTP client without aiohttp's surprises, for jobs, pings and channels."""

import os
import re
import socket
import ssl
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import lru_cache
from urllib.parse import quote, urlsplit

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from quzenixd import __version__
from quzenixd.core.calendar.parsing import URL_CHARACTERS
from quzenixd.core.credentials import basic_login
from quzenixd.core.model.reasons import NetworkError
from quzenixd.core.model.runs import Outcome
from quzenixd.host import tls
from quzenixd.host.answer_head import HeadFilter

FAILURES = (aiohttp.ClientError, OSError, ValueError)
USER_AGENT = {"User-Agent": f"quzenixd/{__version__}"}

_IDLE_SECONDS = 1  # an older connection may be closed by the server just as we use it
_HEADER_BYTES = 65536
_NO_TIMEOUT = aiohttp.ClientTimeout(total=None)
# Under TLS 1.3 a server refuses the client's certificate only after the client has begun to send.
_HANDSHAKE_REFUSED = re.compile(r"ALERT_(\w*CERTIFICATE\w*|UNKNOWN_CA|HANDSHAKE_FAILURE|ACCESS_DENIED)")


class OutgoingRequest(aiohttp.ClientRequest):
    """A request goes out once, straight through a pool of connections.

    A `ClientSession` would send it again after a lost connection. Its redirects, cookies and timeouts are not wanted
    either, and cost a burst a tenth of its time.
    """

    DEFAULT_HEADERS = {"Accept": "*/*", "Accept-Encoding": "gzip, deflate", **USER_AGENT}  # type: ignore[dict-item]  # noqa: RUF012
    began = False  # it has had a connection, so the server may have it

    async def answer(self, pool: aiohttp.BaseConnector) -> aiohttp.ClientResponse:
        """Sends the request, and returns when the head of its answer has come."""
        connection = await pool.connect(self, [], _NO_TIMEOUT)
        try:
            self._expect_answer(connection)
            self.began = True
            response = await self.send(connection)
            return await response.start(connection)
        except BaseException as error:
            if isinstance(cause := error.__cause__, ssl.SSLError) and _HANDSHAKE_REFUSED.search(cause.reason or ""):
                self.began = False
            if self.response:
                self.response.close()
            connection.close()
            raise

    def _expect_answer(self, connection: Connection) -> None:
        protocol = connection.protocol
        assert protocol is not None
        protocol.set_response_params(
            skip_payload=self.method == "HEAD",
            read_until_eof=True,
            auto_decompress=False,  # it would refuse a whole answer for a wrong Content-Encoding
            max_line_size=_HEADER_BYTES,
            max_field_size=_HEADER_BYTES,
        )
        if protocol.transport is not None:
            HeadFilter.on(protocol.transport, protocol).expect_answer(self._end_body)

    def _end_body(self) -> None:
        """After a chunk that it cannot read, aiohttp closes the connection but lets the body's reader wait."""
        body = getattr(self.response, "content", None)
        if body is not None and not body.is_eof() and body.exception() is None:
            body.set_exception(aiohttp.ClientPayloadError())


def pool(*, reuse: bool = True) -> aiohttp.BaseConnector:
    """Makes a pool of connections for an `Exchange`."""
    return aiohttp.TCPConnector(
        limit=0,  # waiting for a free connection would count against the timeout
        force_close=not reuse,
        keepalive_timeout=_IDLE_SECONDS if reuse else None,
    )


@lru_cache(maxsize=256)
def _origin(scheme: str, netloc: str) -> str:
    return str(URL(f"{scheme}://{netloc}")).rstrip("/")


@lru_cache(maxsize=20_000)
def as_written(url: str) -> URL:
    """A signed URL must not be quoted anew: only what cannot go on the wire at all is encoded.

    The user and the password are left out. `credentials` has them.
    """
    if url.isascii() and " " not in url and "@" not in url:
        return URL(str(url), encoded=True)
    parts = urlsplit(url)
    rest = parts.path + (f"?{parts.query}" if parts.query else "")
    origin = _origin(parts.scheme, parts.netloc.rpartition("@")[2])
    return URL(origin + quote(rest, safe=URL_CHARACTERS), encoded=True)


def credentials(url: str, header: str = "Authorization") -> dict[str, str]:
    """Returns the header for a URL's user and password. aiohttp would send them in Latin-1."""
    login = basic_login(url)
    return {header: f"Basic {login}"} if login else {}


def trust(url: URL, proxy: URL | None) -> ssl.SSLContext | bool:
    """Returns aiohttp's `ssl` argument. Plain HTTP does not wait for the certificates to load."""
    return tls.system_context() if url.scheme == "https" or (proxy and proxy.scheme == "https") else True


def retry_after(text: str, now: float) -> float | None:
    if re.fullmatch(r"\s*[0-9]{1,15}\s*", text):
        return float(text)
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(text)
        # Every HTTP date is in GMT, also in the form that names no zone.
        return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now, 0)
    return None


def classify(cause: BaseException) -> tuple[Outcome, NetworkError]:
    """Classifies the error with none of aiohttp's words, which carry the URL and its query."""
    root = cause.os_error if isinstance(cause, aiohttp.ClientConnectorError) else cause.__cause__ or cause
    if isinstance(cause, aiohttp.ClientConnectorCertificateError):
        return "tls", NetworkError("certificate", getattr(cause.certificate_error, "verify_message", "not trusted"))
    if isinstance(root, ssl.SSLError):
        return "tls", NetworkError("tls", (root.reason or "error").lower().replace("_", " "))
    if isinstance(cause, aiohttp.ClientConnectorDNSError) or isinstance(root, socket.gaierror):
        return "dns", NetworkError("dns", getattr(root, "strerror", None) or "no answer")
    if isinstance(cause, TimeoutError):
        return "timeout", NetworkError("silent")
    if isinstance(cause, aiohttp.ClientHttpProxyError):
        return "connection", NetworkError("proxy", str(cause.status))
    if isinstance(cause, aiohttp.ClientPayloadError):
        return "connection", NetworkError("broken")
    if isinstance(cause, aiohttp.ClientResponseError):
        return "connection", NetworkError("not_http")
    if isinstance(cause, OSError) and cause.errno:
        return "connection", NetworkError("system", os.strerror(cause.errno).lower())
    if isinstance(cause, ValueError):
        return "connection", NetworkError("request")
    return "connection", NetworkError("closed")
