"""Knows, by its address, a page that answers 200 in place of the one that was asked for.

Only a plain case counts, since a false alarm teaches people to ignore a true one.
"""

import re
from collections.abc import Iterator
from typing import Literal

from yarl import URL

DeadEndKind = Literal["sign_in", "maintenance", "error_page", "parking"]

_SIGN_IN_WORD = re.compile(
    r"(?:wp-|service)?(?:log|sign)[-_]?(?:in|on)(?:\.\w+)?|wp-signup\.php|sso|authorize|unauthori[sz]ed"
)
# The usual ways into a sign-in, from the root of a site or anywhere in its path.
_SIGN_IN_PATH = re.compile(
    r"^(?:[a-z]{2}/)?(?:auth|authenticate|sso/\w+|oauth2?/(?:start|authorization/\w+))$|\bsessions?/new$|\bprotocol/openid-connect/auth$"
)
# These also name other things, so they count only beside a parameter that says where to return to.
_SIGN_IN_HINT = re.compile(rf"{_SIGN_IN_WORD.pattern}|auth|oauth2?|saml2?|sessions?|.*authenticat(?:e|ion).*")
_WAY_BACK = re.compile(r"next|rd|continue|client_id|samlrequest|(?:redirect|return|callback)[-_]?(?:to|ur[il])?")

# A page's name is matched without its ending, and without dashes and underscores.
_ENDING = re.compile(r"\.(?:s?html?|php|aspx?|jsp|cgi)$")
_PLAIN_NAMES: dict[DeadEndKind, re.Pattern[str]] = {
    "maintenance": re.compile(
        r"(?:under|downfor|site)maintenance|maintenance(?:mode|page)|(?:app|site)(?:offline|down)"
        r"|(?:service|temporarily)unavailable|underconstruction|comingsoon"
    ),
    "error_page": re.compile(
        r"(?:server|internal|internalserver)?error(?:page|[45]\d\d)?|[a-z]*notfound|forbidden|accessdenied|50x"
    ),
    "parking": re.compile(r"suspendedpage|defaultwebpage|(?:account|site|domain)(?:suspended|expired|parked|forsale)"),
}
# These can also be a task or a record, as in /tasks/maintenance and /orders/404. So they count only as a site's page.
_SITE_PAGE_NAMES: dict[DeadEndKind, re.Pattern[str]] = {
    "maintenance": re.compile(r"maintenance|maint|offline|unavailable|down|sorry"),
    "error_page": re.compile(r"40[0-4]|410|429|50[0-4]|oops"),
    "parking": re.compile(r"parked|parking|parkingpage|suspended|lander"),
}
_LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][a-z]{2})?")
_LANGUAGE_OF_A_SITE = r"(?:de|en|es|fr|it|ja|nl|pl|pt|ru|sv|zh)(?:[-_][a-z]{2})?"  # a page such as /ok or /up is none
_SITE_FOLDER = re.compile(
    rf"_?errors?|(?:error[-_]?)?pages?|static|public|system|assets|html|{_LANGUAGE.pattern}"
    r"|account|app|site|web|www|portal|shop|store|blog|cms|index\.php"
)
_PATHS: dict[DeadEndKind, re.Pattern[str]] = {
    "error_page": re.compile(r"(?:.+/)?(?:install|setup-config)\.php"),  # a site that has lost its database
    "parking": re.compile(r"(?:.+/)?(?:account|billing|subscription|trial)[-_/]expired"),
}
_TASKS = ("run", "execute", "task", "tasks", "job", "jobs")  # as in /maintenance/run
_PAGE_PARAMETERS = ("page", "p", "view", "route", "r")  # by which a site with one script names its pages
_STATIC = (".html", ".htm")
_FRONT_PAGES = ("index", "default")
_HOSTS: dict[DeadEndKind, re.Pattern[str]] = {
    "maintenance": re.compile(r"(?:maintenance|offline|sorry)\..+"),
    "error_page": re.compile(r"errors?\..+"),
    "parking": re.compile(
        r"(?:parked|parking|suspended)\..+|(?:.+\.)?(?:sedoparking|sedo|hugedomains|afternic|bodis|parkingcrew)\.(?:com|net)"
    ),
}


def kind_of(first: URL, last: URL) -> DeadEndKind | None:
    """Classifies the page `last`, to which `first` was redirected. A word that `first` has too is no sign."""
    pages = [last, *_first_level(first, last)]
    return next(filter(None, (_of_page(first, page) for page in pages)), None)


def is_back_at_the_front(first: URL, last: URL) -> bool:
    """Many a site sends a path that it does not know to its front page. With a query, that may show a result."""
    return _is_front(last) and not last.query and not _is_front(first)


def _is_front(url: URL) -> bool:
    return bool(re.fullmatch(f"(?:{_LANGUAGE_OF_A_SITE})?", "/".join(_without_front_page(_segments(url)))))


def _first_level(first: URL, last: URL) -> Iterator[URL]:
    """Yields /login for /login/acme, since such a page may have a tenant or the way back after its name."""
    segments = _segments(last)
    level = 1 if segments and _LANGUAGE.fullmatch(segments[0]) else 0
    if len(segments) > level + 1 and (segments[level + 1] not in _TASKS or segments[level + 1] in _segments(first)):
        yield first.with_path(f"/{segments[level]}", encoded=True)


def _of_page(first: URL, last: URL) -> DeadEndKind | None:
    if _is_sign_in(first, last):
        return "sign_in"
    own_words = {_name(word) for word in re.split(r"[/?&=.]", f"{first.host}{first.raw_path_qs}".lower())}
    own_words.update(re.findall(r"[a-z0-9]+", first.raw_path_qs.lower()))
    is_another_static_page = last.name.endswith(_STATIC) and last.name != first.name  # which can do no work
    excused = set() if is_another_static_page else own_words
    return _by_path(_segments(last), excused, _segments(first)[:-1]) or _by_host(first, last, own_words)


def _is_sign_in(first: URL, last: URL) -> bool:
    known, segments = _segments(first), _without_front_page(_segments(last))
    is_new_page = bool(segments) and segments[-1] not in known
    if is_new_page and (_SIGN_IN_WORD.fullmatch(segments[-1]) or _SIGN_IN_PATH.search("/".join(segments))):
        return True
    if "SAMLRequest" in last.query:
        return True
    ways_back = [value for name, value in last.query.items() if _WAY_BACK.fullmatch(name.lower())]
    hinted = any(_SIGN_IN_HINT.fullmatch(segment) for segment in segments if segment not in known)
    # A page that is to send the caller on to the job's own address has not done the work.
    leads_back = is_new_page and not {first.path, first.path_qs, str(first)}.isdisjoint(ways_back)
    return bool(ways_back) and (hinted or leads_back)


def _without_front_page(segments: list[str]) -> list[str]:
    return segments[:-1] if segments and _name(segments[-1]) in _FRONT_PAGES else segments


def _by_path(segments: list[str], own_words: set[str], own_folders: list[str]) -> DeadEndKind | None:
    segments = _without_front_page(segments)
    if not segments or (name := _name(segments[-1])) in own_words:
        return None

    if kind := _matching(_PATHS, "/".join(segments)):
        return kind
    is_static = segments[-1].endswith(_STATIC) and not name.isdigit()
    # A folder of the job's own address may be a tenant's site. A bare number in it is a record.
    folders = [each for each in segments[:-1] if each not in own_folders]
    is_a_record = segments[-1].isdigit() and len(segments) > 1 and not _SITE_FOLDER.fullmatch(segments[-2])
    is_site_page = is_static or (all(map(_SITE_FOLDER.fullmatch, folders)) and not is_a_record)
    return _matching(_PLAIN_NAMES, name) or (_matching(_SITE_PAGE_NAMES, name) if is_site_page else None)


def _by_host(first: URL, last: URL, own_words: set[str]) -> DeadEndKind | None:
    """A host that is asked for the same path has only taken the work over."""
    host = (last.host or "").lower()
    if host.partition(".")[0] in own_words or (_segments(last) and _segments(last) == _segments(first)):
        return None
    return _matching(_HOSTS, host)


def _matching(patterns: dict[DeadEndKind, re.Pattern[str]], text: str) -> DeadEndKind | None:
    return next((kind for kind, pattern in patterns.items() if pattern.fullmatch(text)), None)


def _name(segment: str) -> str:
    return re.sub(r"[-_]", "", _ENDING.sub("", segment))


def _segments(url: URL) -> list[str]:
    """Returns the path's segments.

    Those of /index.php?page=offline are those of /offline. A number there only counts pages.
    """
    route = url.fragment.removeprefix("!")  # of an application that is one page
    path = url.raw_path + route if route.startswith("/") else url.raw_path
    segments = [segment.partition(";")[0] for segment in path.lower().split("/") if segment]
    page = next((url.query[name] for name in _PAGE_PARAMETERS if name in url.query), "")
    if page and not page.isdigit() and (not segments or _name(segments[-1]) in _FRONT_PAGES):
        return [*segments[:-1], *filter(None, page.lower().split("/"))]
    return segments
