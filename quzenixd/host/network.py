"""The connections that HTTP jobs and pings share."""

from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import aiohttp


class Network:
    """Each pool is made on first use: a wrapped command should not pay for aiohttp."""

    def __init__(self, *, reuse: bool = True) -> None:
        self._reuse = reuse
        self._pools: list[aiohttp.BaseConnector] = []

    @cached_property
    def pooled(self) -> "aiohttp.BaseConnector":
        return self._pool(reuse=self._reuse)

    @cached_property
    def fresh(self) -> "aiohttp.BaseConnector":
        """Returns a pool that makes a new connection for each request."""
        return self._pool(reuse=False)

    async def close(self) -> None:
        for pool in self._pools:
            await pool.close()

    def _pool(self, *, reuse: bool) -> "aiohttp.BaseConnector":
        from quzenixd.host import http

        self._pools.append(http.pool(reuse=reuse))
        return self._pools[-1]
