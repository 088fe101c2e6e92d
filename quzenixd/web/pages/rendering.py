"""Turns a template and its values into a response."""

import asyncio
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode
from zlib import crc32

import jinja2
from aiohttp import web

from quzenixd import __version__
from quzenixd.config.settings import Config
from quzenixd.core.model.job_state import FOREVER
from quzenixd.service.verbs import Service
from quzenixd.text import concerns, formats, reasons, troubles, waits
from quzenixd.web.api import SERVICE
from quzenixd.web.auth import ACCESS
from quzenixd.web.pages import charts, presses, wording

_ROWS_ON_A_PAGE = 100


class Paged(NamedTuple):
    rows: Sequence[Any]
    number: int
    pages: int
    total: int


class Renderer:
    def __init__(self, service: Service, root: str) -> None:
        """A page reads from its request's service. This one is only for the pages that come before a login."""
        self._service, self.root = service, root

    def url(self, /, *segments: str, **query: object) -> str:
        """Builds a URL below the root, and leaves out parameters that are None or empty."""
        path = "/".join(map(_quoted, segments))
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return f"{self.root}/{path}" + (f"?{urlencode(given, errors='replace')}" if given else "")

    async def page(self, request: web.Request, template: str, code: int = 200, **values: object) -> web.Response:
        source = request.get(SERVICE, self._service).source()
        common = {
            "url": self.url,
            "access": request.get(ACCESS),
            "now": source.now,
            "config": source.config,
            "request_key": secrets.token_hex(12),
            "answer": presses.answer_to(request, request.query.get("answer", "")),
            "here": partial(self._here, request),
            "is_limited": source.sees is not None,
        }
        html = await asyncio.to_thread(lambda: _templates.get_template(template).render(common | values))
        return web.Response(body=html.encode(errors="replace"), status=code, content_type="text/html", charset="utf-8")

    def _here(self, request: web.Request, /, *segments: str, **changes: object) -> str:
        """Returns this page's address with other parameters, so that a change to one list keeps the others."""
        return self.url(*segments, **dict(request.query) | {"answer": None} | changes)

    async def problem(self, request: web.Request, code: int, text: str) -> web.Response:
        return await self.page(request, "problem.html", code, problem=text)


@lru_cache(maxsize=256)  # a page's addresses share most of their segments
def _quoted(segment: str) -> str:
    return quote(segment, safe="")


def warm_up(config: Config, now: float) -> None:
    """Works out ahead what the first page would have to, and what is then kept. It blocks."""
    for name in _templates.list_templates():
        _templates.get_template(name)
    for job in config.jobs.values():
        job.slots.next_after(now)
    _ = config.routes.groups


def is_from_script(request: web.Request) -> bool:
    """Returns whether the pages' script sent the request. It asks for JSON, and shows the message itself."""
    return request.headers.get("Accept") == "application/json"


def whole_number(request: web.Request, name: str) -> int | None:
    text = request.query.get(name, "")
    return int(text) if re.fullmatch("[0-9]{1,15}", text) else None


def paged(request: web.Request, parameter: str, rows: Sequence[Any], size: int = _ROWS_ON_A_PAGE) -> Paged:
    pages = max(-(-len(rows) // size), 1)
    number = min(whole_number(request, parameter) or 1, pages)
    return Paged(rows[(number - 1) * size : number * size], number, pages, len(rows))


def sentence(clause: str) -> str:
    """Ends the clause with a full stop. It keeps its first letter, which may belong to a job's name."""
    return clause if clause.endswith((".", "?")) else f"{clause}."


def _paragraphs(lines: Iterable[str]) -> Iterator[tuple[bool, list[str]]]:
    """`why` indents the items of a list."""
    for indented, group in groupby(lines, key=lambda line: line.startswith(" ")):
        yield indented, [line.strip() for line in group]


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "duration": formats.duration,
    "relative": formats.relative,
    "plural": formats.plural,
    "size": formats.size,
    "iso": formats.iso,
    "count": "{:,}".format,
    "clock": formats.on_the_clock,
    "moment": formats.moment,
    "sentence": sentence,
    "spaced": lambda name: name.replace("_", " "),
    "paragraphs": _paragraphs,
    "cause": reasons.cause,
    "reason": reasons.reason,
    "result": wording.result_of,
    "facts": wording.facts_of,
    "trouble": troubles.cause,
    "as_id": lambda text: f"{crc32(text.encode(errors='replace')):08x}",
    "story": troubles.story,
    "worded": jinja2.pass_context(lambda page, text: wording.as_html(text, page.get("quotes", ()))),
    "output_end": lambda output, lines: troubles.output_end(output.decode(errors="replace"), lines),
    "alerts_waiting": concerns.alerts_waiting,
}
_templates.tests["web_address"] = lambda text: bool(re.match(r"https?://\S+$", text, re.IGNORECASE))
_templates.tests["with_news"] = lambda peer: bool(peer.state != "up" or peer.jobs or peer.concerns)
_templates.globals |= {"version": __version__, "forever": FOREVER, "charts": charts, "waits": waits, "wording": wording}
