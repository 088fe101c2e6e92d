"""Accepts a bounded number of connections. When there is no room, an idle one makes way."""

import asyncio
import socket
import ssl
import time
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

_IDLE_SECONDS = 0.25
_BACKLOG = 1024
_HANDSHAKE_SECONDS = 10


class Connections:
    """The set of connections outlasts a reload, as the connections do."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._last_active: dict[socket.socket, float] = {}
        self._in_request: set[int] = set()  # by descriptor
        self._handshakes: set[asyncio.Task[None]] = set()

    @web.middleware
    async def note_activity(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = request.get_extra_info("socket")
        descriptor = connection.fileno() if connection else -1
        self._in_request.add(descriptor)
        try:
            return await handler(request)
        finally:
            self._in_request.discard(descriptor)

    async def accept(self, listener: socket.socket, server: web.Server, tls: ssl.SSLContext | None) -> None:
        """Accepts clients until it is cancelled. Clients that find no room wait in the kernel's queue."""
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        listener.listen(_BACKLOG)
        while True:
            try:
                connection, _ = await loop.sock_accept(listener)
            except OSError:
                await asyncio.sleep(_IDLE_SECONDS)
                continue
            self._last_active[connection] = time.monotonic()
            handshake = asyncio.create_task(_serve(connection, server, tls))
            self._handshakes.add(handshake)
            handshake.add_done_callback(self._handshakes.discard)
            await asyncio.sleep(0)  # a flood of clients must not keep the loop to itself
            await self._make_room()

    async def _make_room(self) -> None:
        while len(self._last_active) >= self._most:
            now = time.monotonic()
            for connection in list(self._last_active):
                if connection.fileno() < 0:
                    del self._last_active[connection]
                elif connection.fileno() in self._in_request:
                    self._last_active[connection] = now
            if len(self._last_active) < self._most:
                return
            for connection, since in self._last_active.items():
                if now - since > _IDLE_SECONDS:
                    with suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)  # its transport sees that, and closes it
            await asyncio.sleep(0.02)


async def _serve(connection: socket.socket, server: web.Server, tls: ssl.SSLContext | None) -> None:
    try:
        await asyncio.get_running_loop().connect_accepted_socket(
            server, connection, ssl=tls, ssl_handshake_timeout=_HANDSHAKE_SECONDS if tls else None
        )
    except OSError:
        connection.close()
