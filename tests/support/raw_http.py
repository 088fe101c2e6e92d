"""A server that answers with given bytes, however wrong they are."""

import asyncio
import re
import socket
import struct

from tests.support.servers import Server

CLOSE, RESET = object(), object()


class RawTarget(Server):
    """`answers` has, for a path's first segment, the packets to send. It keeps the connection open until a CLOSE."""

    def __init__(self, answers):
        super().__init__()
        self.url, self.paths, self._answers = f"http://127.0.0.1:{self.port}", [], answers

    async def _protocol(self):
        return lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._serve), None

    async def _serve(self, reader, writer):
        try:
            while await self._answer(reader, writer):
                pass
        except (OSError, EOFError):
            pass  # the client has gone
        finally:
            writer.close()

    async def _answer(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if length := re.search(rb"(?i)content-length: (\d+)", head):
            await reader.readexactly(int(length[1]))
        path = head.split()[1].decode()
        self.paths.append(path)
        for packet in self._answers[path.split("/")[1]]:
            if packet is RESET:
                no_lingering = struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_lingering)
            if packet in (CLOSE, RESET):
                return False
            writer.write(packet)
            await writer.drain()
            await asyncio.sleep(0.002)
        return True
