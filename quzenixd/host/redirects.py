"""Where a redirect leads, and whether to go there."""

import re

import aiohttp
from yarl import URL

from quzenixd.core.reasons import BadRedirect

STATUSES = (301, 302, 303, 307, 308)
MOST = 10
_SIGN_IN_WORD = re.compile(r"(?:wp-|service)?(?:log|sign)[-_]?(?:in|on)(?:\.\w+)?|sso|authorize")
# These also name other things, so they count only beside a parameter that says where to return to.
_SIGN_IN_HINT = re.compile(rf"{_SIGN_IN_WORD.pattern}|auth|oauth2?|saml2?|sessions?|authenticate")
_WAY_BACK = re.compile(r"next|rd|continue|client_id|samlrequest|(?:redirect|return|callback)[-_]?(?:to|ur[il])?")


def target(url: URL, response: aiohttp.ClientResponse) -> URL | None:
    """None if there is no address that can be followed."""
    try:
        location = response.headers["Location"]
        found = url.join(URL(location, encoded=location.isascii() and " " not in location))
        if found.scheme in ("http", "https") and found.host and found.port:
            return found.with_user(None)
    except (LookupError, ValueError):
        pass
    return None


def why_not_followed(method: str, status: int, to: URL | None, hops: int) -> BadRedirect | None:
    if method not in ("GET", "HEAD") and status in (301, 302):
        return BadRedirect(status, "drops_body")
    if to is None:
        return BadRedirect(status, "no_address")
    if hops == MOST:
        return BadRedirect(status, "too_many")
    return None


def keeps_credentials(first: URL, url: URL) -> bool:
    """Whether the configured headers, which are often credentials, may go to `url`."""
    if url is first:
        return True
    same = (url.scheme, url.port) == (first.scheme, first.port)
    upgraded = (first.scheme, url.scheme) == ("http", "https")
    return (url.host or "").lower() == (first.host or "").lower() and (same or upgraded)


def ends_at_sign_in(first: URL, last: URL) -> bool:
    """Only a plain case counts. A word that the job's own address has too is no sign."""
    known = _segments(first)
    segments = _segments(last)
    if segments and segments[-1] not in known and _SIGN_IN_WORD.fullmatch(segments[-1]):
        return True
    hinted = any(_SIGN_IN_HINT.fullmatch(segment) for segment in segments if segment not in known)
    return hinted and any(_WAY_BACK.fullmatch(name.lower()) for name in last.query)


def without_query(url: URL) -> str:
    """Fit to be stored: a query often holds a token."""
    return f"{url.origin()}{url.raw_path}"


def _segments(url: URL) -> list[str]:
    return [segment.partition(";")[0] for segment in url.raw_path.lower().split("/") if segment]
