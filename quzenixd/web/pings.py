"""`/ping/KEY`, as Healthchecks' clients call it."""

import asyncio
import re
from hashlib import sha256

from aiohttp import web
from aiohttp.typedefs import Handler

from quzenixd.config.settings import Config
from quzenixd.core.model.events import EndPinged, StartPinged
from quzenixd.core.model.job import Watch
from quzenixd.holder.output_files import TAIL_BYTES
from quzenixd.scheduler.engine import Engine
from quzenixd.text.safety import one_line
from quzenixd.web.api import BODY_SECONDS

MOST_BODY_BYTES = 10 << 20
_RID_CHARACTERS = 64
_KEPT_BYTES = 128 << 10  # more than is stored, so that a secret at the cut is still masked


def handler(config: Config, engine: Engine) -> Handler:
    # Looked up by hash, so that the time taken says nothing about a key.
    jobs = {
        _hashed(job.action.ping_key): job
        for job in config.jobs.values()
        if isinstance(job.action, Watch) and job.enabled and not job.fault
    }

    async def ping(request: web.Request) -> web.Response:
        if request.method not in ("GET", "HEAD", "POST", "PUT"):
            raise web.HTTPMethodNotAllowed(request.method, ("GET", "HEAD", "POST", "PUT"))
        job, signal = (
            jobs.get(_hashed(request.match_info["key"])),
            request.match_info.get("signal", "").rstrip("/") or "0",
        )
        if job is None:
            raise web.HTTPNotFound(text="no job has this key\n")
        if signal == "log":  # Healthchecks' note that changes no state
            return web.Response(text="OK")
        code = int(signal) if re.fullmatch("[0-9]{1,3}", signal) else None
        if signal not in ("start", "fail") and (code is None or code > 255):
            raise web.HTTPBadRequest(
                text="after the key comes nothing, start, fail, log or an exit code from 0 to 255\n"
            )
        rid = _rid(request.query.get("rid", ""))
        body, left_out = await _end_of_body(request)
        if signal == "start":
            await engine.inbox.ask(job.name, StartPinged(engine.draw_id(), rid))
        else:
            masked = config.masker.split(body, final=True)[0]
            output = masked[-TAIL_BYTES:]
            left_out += len(masked) - len(output)
            await engine.inbox.ask(job.name, EndPinged(engine.draw_id(), code, output, rid, left_out))
        return web.Response(text="OK")

    return ping


def _rid(text: str) -> str | None:
    """A long run id is hashed and not cut short, or two runs could pass for one."""
    rid = text.lower()
    return _hashed(rid).hex() if len(rid) > _RID_CHARACTERS else one_line(rid, _RID_CHARACTERS) or None


def _hashed(key: str) -> bytes:
    return sha256(key.encode(errors="replace")).digest()


async def _end_of_body(request: web.Request) -> tuple[bytes, int]:
    """Returns the end of the body, and how many bytes came before it."""
    end, size = b"", 0
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while max(size, request.content_length or 0) <= MOST_BODY_BYTES:
                if not (chunk := await request.content.readany()):
                    return end, size - len(end)
                end, size = (end + chunk)[-_KEPT_BYTES:], size + len(chunk)
    except (OSError, web.RequestPayloadError):
        raise web.HTTPBadRequest(text="the body did not arrive whole\n") from None
    raise web.HTTPRequestEntityTooLarge(MOST_BODY_BYTES, max(size, request.content_length or 0))
