"""Asks a peer how it stands. Its answer is outside input: bounded in size and time, and reduced to plain text.

The request never asks for the peer's own peers, so daemons that list each other do not loop.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from quzenixd.config.settings import Peer
from quzenixd.core.model.job_state import FOREVER
from quzenixd.core.secrets import Masker
from quzenixd.text import peers as words
from quzenixd.text import reasons
from quzenixd.text.formats import plural
from quzenixd.text.safety import one_line

MOST_BYTES = 8 << 20  # an older peer lists all of its jobs, and this holds over 10,000
MOST_TROUBLES = 1000
_MOST_CONCERNS = 10
_STATES = ("failing", "overdue", "flapping", "failed", "retrying")


class PeerTrouble(NamedTuple):
    job: str
    state: str
    cause: str
    since: float | None
    incident: bool
    acknowledged: bool


class Sighting(NamedTuple):
    state: Literal["up", "unhealthy", "unreachable", "unknown"]
    error: str | None = None
    troubles: tuple[PeerTrouble, ...] = ()
    concerns: tuple[str, ...] = ()


class _Daemon(msgspec.Struct):
    """This and the next three have only fields that every release has, or else a default."""

    running: bool
    problem: str | None = None
    stopping: bool = False


class _Incident(msgspec.Struct, gc=False):
    cause: str = ""
    since: str = ""
    acknowledged_by: str | None = None


class _Job(msgspec.Struct, gc=False):
    name: str
    state: str
    consecutive_failures: int = 0
    incident: _Incident | None = None


class _Status(msgspec.Struct):
    daemon: _Daemon
    jobs: list[_Job]
    concerns: list[str] = []


async def ask(peer: Peer, masker: Masker, seconds: float) -> Sighting:
    from quzenixd.host import http

    if peer.fault:
        return Sighting("unreachable", peer.fault)
    try:
        async with asyncio.timeout(seconds):
            status, body = await _get(peer, "?troubles=true")
            if status == 400:  # a release that does not know the parameter
                status, body = await _get(peer, "")
    except TimeoutError:
        return Sighting("unreachable", words.no_answer(seconds))
    except http.FAILURES as error:
        return Sighting("unreachable", reasons.cause(http.classify(error)[1]))
    except Exception as error:  # noqa: BLE001
        # Whatever a peer's answer provokes in the client, the jobs here go on.
        return Sighting("unreachable", f"unexpected {type(error).__name__}")
    if status != 200:
        return Sighting("unhealthy" if status in (500, 503) else "unreachable", words.refusal(status))
    if len(body) > MOST_BYTES:
        return Sighting("unreachable", words.TOO_LARGE)
    return await asyncio.to_thread(_read, body, masker)


async def _get(peer: Peer, query: str) -> tuple[int, bytearray]:
    from quzenixd.host import bodies, http, tls
    from quzenixd.host.exchange import Exchange

    trust = await asyncio.to_thread(tls.client_context, peer.ca_file) if peer.ca_file else None
    login = {"Authorization": f"Bearer {peer.token}"}
    exchange = Exchange("GET", f"{peer.url}/api/v1/status{query}", {"Accept": "application/json"}, login, trust=trust)
    body = bytearray()
    async with http.pool(reuse=False) as pool, await exchange.answer(pool) as response:
        read = bodies.reader(response)
        while response.status == 200 and len(body) <= MOST_BYTES and (piece := await read()):
            body += piece
        return response.status, body


def _read(body: bytearray, masker: Masker) -> Sighting:
    def plain(text: str) -> str:
        return one_line(masker.text(text[:4000]))

    try:
        status = msgspec.json.decode(body, type=_Status)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return Sighting("unreachable", words.NOT_A_STATUS)
    troubled = [job for job in status.jobs if _is_troubled(job)]
    troubles = tuple(_trouble(job, plain) for job in troubled[:MOST_TROUBLES])
    concerns = tuple(map(plain, status.concerns[:_MOST_CONCERNS]))
    if len(troubled) > MOST_TROUBLES:
        concerns += (words.MORE,)
    daemon = status.daemon
    if daemon.problem or daemon.stopping or not daemon.running:
        return Sighting("unhealthy", plain(daemon.problem or words.STOPPING), troubles, concerns)
    return Sighting("up", None, troubles, concerns)


def _is_troubled(job: _Job) -> bool:
    return bool(job.incident or job.state in _STATES or (job.consecutive_failures > 0 and job.state != "disabled"))


def _trouble(job: _Job, plain: Callable[[str], str]) -> PeerTrouble:
    name, state = plain(job.name)[:100], job.state if job.state in _STATES else "failed"
    if incident := job.incident:
        since = _instant(incident.since)
        return PeerTrouble(name, state, plain(incident.cause), since, True, bool(incident.acknowledged_by))
    failures = min(job.consecutive_failures, 10**9)
    cause = f"{plural(failures, 'failure')} in a row" if failures > 0 else "an attempt has failed"
    return PeerTrouble(name, state, cause, None, incident=False, acknowledged=False)


def _instant(text: str) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        instant = datetime.fromisoformat(text[:40]).timestamp()
        return instant if 0 < instant < min(FOREVER, 1 << 32) else None
    return None
