"""The JSON API. The control socket and the web server have the same routes."""

import asyncio
import json
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from quzenixd.config.problems import BadConfig
from quzenixd.core.step import Busy, Refused, UnknownJob
from quzenixd.service.verbs import Verbs
from quzenixd.store.database import Unavailable

MOST_BODY_BYTES = 64 << 10
BODY_SECONDS = 30
BY = web.RequestKey("by", str)
_STATUSES = {UnknownJob: 404, Busy: 409, Refused: 409, BadConfig: 422, Unavailable: 503, ValueError: 400}
ERRORS = tuple(_STATUSES)


def explain(error: Exception) -> tuple[int, str]:
    """The HTTP status and the name of an error's kind."""
    kind = next(kind for kind in _STATUSES if isinstance(error, kind))
    return _STATUSES[kind], kind.__name__


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ERRORS as error:
        status, kind = explain(error)
        return web.json_response({"error": str(error), "kind": kind}, status=status)


async def parameters(request: web.Request, *, keep_csrf: bool = False) -> dict[str, str]:
    """From the query, and from a body that is a JSON object or a form."""
    try:
        async with asyncio.timeout(BODY_SECONDS):
            body = (await request.read()).strip()
        if body[:1] in (b"{", b"[") or (body and request.content_type == "application/json"):
            given = json.loads(body).items()
        else:
            given = (await request.post()).items() if request.content_type != "multipart/form-data" else None
        pairs = {name: str(value) for name, value in given if value is not None}
    except (ValueError, AttributeError, TypeError, LookupError, RecursionError, OSError, web.RequestPayloadError):
        raise ValueError("the body must be a JSON object or a URL-encoded form") from None
    return {name: value for name, value in (dict(request.query) | pairs).items() if keep_csrf or name != "csrf"}


def routes(verbs: Verbs, prefix: str = "") -> list[web.RouteDef]:
    async def read(request: web.Request) -> web.Response:
        answer = await verbs.read(request.match_info["verb"], request.match_info.get("job"), request.query)
        return web.Response(text=await asyncio.to_thread(_encode, answer), content_type="application/json")

    async def act(request: web.Request) -> web.Response:
        verb = request.match_info["verb"]
        answer = await verbs.act(verb, request.match_info.get("job"), await parameters(request), request[BY])
        return web.json_response(answer, status=202 if verb in ("run", "retry") else 200)

    return [
        web.get(prefix + "/api/v1/{verb:status|runs}", read),
        web.post(prefix + "/api/v1/{verb:pause|resume}", act),
        web.get(prefix + "/api/v1/jobs/{job}/{verb:status|runs|output|why}", read),
        web.post(prefix + "/api/v1/jobs/{job}/{verb:run|retry|pause|resume|cancel|ack}", act),
    ]


def _encode(answer: Any) -> str:
    """Piece by piece, because one call of the C encoder would keep the loop from running for all of it."""
    if isinstance(answer, list):
        return f"[{','.join(map(json.dumps, answer))}]"
    return (
        "{"
        + ",".join(
            f"{json.dumps(key)}:{_encode(value) if key == 'jobs' else json.dumps(value)}"
            for key, value in answer.items()
        )
        + "}"
    )
