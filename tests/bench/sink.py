"""Notes when each request arrives, and does as little else as it can. Prints its port."""

import asyncio
import json
import time

arrivals = []


class Sink(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        now = time.time()
        self.received += data
        if not self.received.endswith(b"\r\n\r\n"):
            return
        path, self.received, body = self.received.split(b" ", 2)[1], b"", b"OK"
        if path == b"/hang":
            return
        if path == b"/count":
            body = b"%d" % len(arrivals)
        elif path == b"/take":
            body = json.dumps(arrivals).encode()
            arrivals.clear()
        else:
            arrivals.append(now)
        self.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


async def main():
    server = await asyncio.get_running_loop().create_server(Sink, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
