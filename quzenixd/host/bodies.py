"""Reads the body of an answer."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress

import aiohttp

from quzenixd.host.http import FAILURES

_PIECE_BYTES = 256 << 10
_GZIP_MARK = 0x1F
_WITH_HEADER = 32 + zlib.MAX_WBITS  # that of gzip or of zlib
_BARE = -zlib.MAX_WBITS  # which some servers mean by deflate

ReadPiece = Callable[[], Awaitable[bytes]]


def reader(response: aiohttp.ClientResponse) -> ReadPiece:
    """Returns a function that reads the body's next piece, which has a bounded size and is empty at the end.

    What is wrongly said to be compressed comes as it is.
    """
    encoding = response.headers.get("Content-Encoding", "").lower()
    if encoding in ("gzip", "x-gzip", "deflate"):
        return _Inflater(response.content.readany, may_be_bare=encoding == "deflate").read
    return response.content.readany


async def start(response: aiohttp.ClientResponse, most: int, seconds: float) -> bytes:
    """Returns what comes of the body in time.

    It serves a caller to whom the status is the answer, and the body only a remark.
    """
    found, read = b"", reader(response)
    with suppress(*FAILURES):
        async with asyncio.timeout(seconds):
            while len(found) < most and (piece := await read()):
                found += piece
    return found[:most]


class _Inflater:
    def __init__(self, read_raw: ReadPiece, *, may_be_bare: bool) -> None:
        self._read_raw, self._may_be_bare = read_raw, may_be_bare
        self._left: Iterator[bytes] = iter(())  # of the latest chunk
        self._stream: zlib._Decompress | None = None
        self._failed = False

    async def read(self) -> bytes:
        await asyncio.sleep(0)  # a small chunk can hold a great many pieces
        while not (piece := next(filter(None, self._left), b"")) and (chunk := await self._read_raw()):
            self._left = self._pieces(chunk)
        return piece

    def _pieces(self, data: bytes) -> Iterator[bytes]:
        has_more = False
        while (data or has_more) and not self._failed:
            if self._stream is None or self._stream.eof:  # gzip can have several members
                has_header = data[0] == _GZIP_MARK or data[0] & 0x0F == zlib.DEFLATED
                if not (has_header or self._may_be_bare):
                    self._failed = True
                    break
                self._stream = zlib.decompressobj(_WITH_HEADER if has_header else _BARE)
            try:
                piece = self._stream.decompress(data, _PIECE_BYTES)
            except zlib.error:
                self._failed = True
                break
            yield piece
            data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            has_more = len(piece) == _PIECE_BYTES and not self._stream.eof
        if self._failed:
            yield data
