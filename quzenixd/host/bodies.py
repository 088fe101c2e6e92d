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
_INFLATED = ("gzip", "x-gzip", "deflate")
_UNREADABLE = ("br", "zstd", "compress", "x-compress", "dcb", "dcz")
_MOST_LAYERS = 3

ReadPiece = Callable[[], Awaitable[bytes]]


def reader(response: aiohttp.ClientResponse) -> ReadPiece:
    """Returns a function that reads the body's next piece, which has a bounded size and is empty at the end.

    What is wrongly said to be compressed comes as it is. What is compressed, but cut off or damaged, raises an error.
    """
    read: ReadPiece = response.content.readany
    for encoding in _encodings(response)[:_MOST_LAYERS]:
        if encoding in _INFLATED:
            read = _Inflater(read, may_be_bare=encoding == "deflate").read
    return read


def unreadable_encoding(response: aiohttp.ClientResponse) -> str | None:
    """Returns the name of a compression that `reader` leaves in place."""
    return next((encoding for encoding in _encodings(response) if encoding in _UNREADABLE), None)


def _encodings(response: aiohttp.ClientResponse) -> list[str]:
    """Returns the outermost first."""
    lines = response.headers.getall("Content-Encoding", ())
    return [encoding.strip().lower() for line in lines for encoding in line.split(",")][::-1]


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
        self._is_gzip = self._has_header = False  # of that stream
        self._failed = False

    async def read(self) -> bytes:
        await asyncio.sleep(0)  # a small chunk can hold a great many pieces
        while not (piece := next(filter(None, self._left), b"")) and (chunk := await self._read_raw()):
            self._left = self._pieces(chunk)
        if not piece and self._is_cut_off():
            raise aiohttp.ClientPayloadError
        return piece

    def _is_cut_off(self) -> bool:
        """Only the stream shows this, if the body has no length or a proxy has given it one."""
        return self._has_header and not self._failed and self._stream is not None and not self._stream.eof

    def _pieces(self, data: bytes) -> Iterator[bytes]:
        has_more = False
        while (data or has_more) and not self._failed:
            if self._stream is None or self._stream.eof:  # gzip can have several members
                self._is_gzip = data[0] == _GZIP_MARK
                self._has_header = self._is_gzip or data[0] & 0x0F == zlib.DEFLATED
                if not (self._has_header or self._may_be_bare):
                    self._failed = True
                    break
                self._stream = zlib.decompressobj(_WITH_HEADER if self._has_header else _BARE)
            try:
                piece = self._stream.decompress(data, _PIECE_BYTES)
            except zlib.error:
                if self._is_gzip:  # no plain text starts with its mark
                    raise aiohttp.ClientPayloadError from None
                self._failed = True
                break
            yield piece
            data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            has_more = len(piece) == _PIECE_BYTES and not self._stream.eof
        if self._failed:
            yield data
