"""Where a redirect leads, and whether to go there."""

import aiohttp
from yarl import URL

from quzenixd.core.model.reasons import BadRedirect

STATUSES = (301, 302, 303, 307, 308)
MOST = 10


def target(url: URL, response: aiohttp.ClientResponse) -> URL | None:
    """Returns the redirect's address, or None if there is none that can be followed."""
    try:
        location = response.headers["Location"]
        found = url.join(URL(location, encoded=location.isascii() and " " not in location))
        if found.scheme in ("http", "https") and found.host and found.port:
            return found.with_user(None)
    except (LookupError, ValueError):
        pass
    return None


def says_done(method: str, status: int) -> bool:
    """Returns whether the redirect only points to the result of work that is done."""
    return method not in ("GET", "HEAD") and status == 303


def why_not_followed(method: str, status: int, to: URL | None, hops: int) -> BadRedirect | None:
    if method not in ("GET", "HEAD") and status in (301, 302):
        return BadRedirect(status, "drops_body")
    if to is None:
        return BadRedirect(status, "no_address")
    if hops == MOST:
        return BadRedirect(status, "too_many")
    return None


def keeps_credentials(first: URL, url: URL) -> bool:
    """Returns whether the configured headers, which are often credentials, may go to `url`."""
    if url is first:
        return True
    same = (url.scheme, url.port) == (first.scheme, first.port)
    upgraded = (first.scheme, url.scheme) == ("http", "https")
    return (url.host or "").lower() == (first.host or "").lower() and (same or upgraded)


def without_query(url: URL) -> str:
    """Returns the URL in a form that is fit to be stored, since a query often holds a token."""
    return f"{url.origin()}{url.raw_path}"
