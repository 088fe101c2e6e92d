"""The JSON API. The control socket and the web server have the same routes."""

import asyncio
import json
from collections.abc import Iterable
from functools import partial
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from quzenixd.errors import Error, UsageError
from quzenixd.service.answers import Rerunning, Started
from quzenixd.service.request import SET, VerbRequest
from quzenixd.service.results import Results
from quzenixd.service.verbs import VERBS, Service

T = TypeVar("T")
MOST_BODY_BYTES = 64 << 10
BODY_SECONDS = 30
_LONGEST_KEY = 255
BY = web.RequestKey("by", str)
SERVICE = web.RequestKey("service", Service)  # the only way to the jobs, so that a token's limits hold everywhere
_UNREADABLE = (ValueError, AttributeError, TypeError, LookupError, RecursionError, OSError, web.RequestPayloadError)


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Error as error:
        return web.json_response({"error": str(error), "kind": type(error).__name__}, status=error.http_status)


async def parameters(request: web.Request, *, keep_csrf: bool = False) -> dict[str, str]:
    """Reads the parameters from the query, and from a body that is a JSON object or a form."""
    try:
        given = _each_once(request.query.items()) | await _from_body(request)
    except _UNREADABLE:
        raise UsageError("the body must be a JSON object or a URL-encoded form") from None
    if not keep_csrf:
        given.pop("csrf", None)
    return given


def routes(verb: str) -> list[web.RouteDef]:
    route, handler = web.post if VERBS[verb].acts else web.get, partial(_call, verb)
    found = [route(f"/api/v1/jobs/{{job}}/{verb}", handler)] if VERBS[verb].on_a_job else []
    if VERBS[verb].without_a_job:
        found.append(route(f"/api/v1/{verb}", handler))
    return found


async def _call(verb: str, request: web.Request) -> web.Response:
    given = await parameters(request) if VERBS[verb].acts else request.query
    key = _idempotency_key(request) if VERBS[verb].stores_key else None
    asked = VerbRequest(request.match_info.get("job"), given, request[BY], key)
    return await respond(await request[SERVICE].call(verb, asked))


async def respond(answer: object) -> web.Response:
    if isinstance(answer, list):
        # Piece by piece, because one call of the encoder would keep the loop from running for all of it.
        pieces = await asyncio.to_thread(lambda: [msgspec.json.encode(item) for item in answer])
        body = b"[" + b",".join(pieces) + b"]"
    else:
        body = msgspec.json.encode(answer)
    return web.Response(body=body, status=_status(answer), content_type="application/json", charset="utf-8")


def _status(answer: object) -> int:
    """Work that has failed is an error, so that `curl -f` in a deploy fails with it."""
    if isinstance(answer, Results):
        return max(_status(each.answer) if each.ok else 409 for each in answer.results)
    if isinstance(answer, Started) and answer.progress:
        return {"succeeded": 200, "failed": 424}.get(answer.progress.state, 202)
    begun = (isinstance(answer, Started) and answer.run_id) or (isinstance(answer, Rerunning) and answer.series)
    return 202 if begun else 200


def _idempotency_key(request: web.Request) -> str | None:
    key = request.headers.get("Idempotency-Key")
    if key is not None and not (0 < len(key) <= _LONGEST_KEY and key.isascii() and key.isprintable()):
        raise UsageError(f"an Idempotency-Key has from 1 to {_LONGEST_KEY} ASCII characters")
    return key


def _each_once(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    values: dict[str, T] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise UsageError(f"`{name}` is given twice, with different values")
    return values


async def _from_body(request: web.Request) -> dict[str, str]:
    async with asyncio.timeout(BODY_SECONDS):
        body = (await request.read()).strip()
    if body[:1] in (b"{", b"[") or (body and request.content_type == "application/json"):
        fields = json.loads(body)
    elif request.content_type == "multipart/form-data":
        raise ValueError
    else:
        fields = _each_once((await request.post()).items())
    given = {name: str(value) for name, value in fields.items() if value is not None and name != "set"}
    if isinstance(jobs := fields.get("jobs"), list):
        given["jobs"] = " ".join(jobs)
    values = fields.get("set") or {}
    if not isinstance(values, dict) or not all(isinstance(value, str) for value in values.values()):
        raise UsageError(f'`set` takes texts, as in {{"set": {{"MODE": "all"}}}} or, in a form, {SET}MODE=all')
    return given | {SET + name: value for name, value in values.items()}
