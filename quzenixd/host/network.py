"""The connections that HTTP jobs and pings share."""

from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import aiohttp


class Network:
    """Each session is made on first use: a wrapped command should not pay for aiohttp."""

    def __init__(self, *, reuse: bool = True) -> None:
        self._reuse = reuse
        self._sessions: list[aiohttp.ClientSession] = []

    @cached_property
    def pooled(self) -> "aiohttp.ClientSession":
        return self._session(reuse=self._reuse)

    @cached_property
    def fresh(self) -> "aiohttp.ClientSession":
        """Returns a session that makes a new connection for each request."""
        return self._session(reuse=False)

    async def close(self) -> None:
        for session in self._sessions:
            await session.close()

    def _session(self, *, reuse: bool) -> "aiohttp.ClientSession":
        from quzenixd.host import http

        self._sessions.append(http.session(reuse=reuse))
        return self._sessions[-1]
