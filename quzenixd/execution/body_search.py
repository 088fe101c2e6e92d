"""Looks for texts in a response of any length, piece by piece."""

import codecs
from collections.abc import Sequence


class BodySearch:
    def __init__(self, texts: Sequence[str], charset: str | None) -> None:
        self._texts, self._end = texts, ""
        self._longest = max(map(len, texts))
        self._decoder = _decoder(charset or "utf-8")
        self.found: str | None = None

    def feed(self, chunk: bytes) -> None:
        if self.found is not None:
            return
        try:
            piece = self._decoder.decode(chunk)
        except ValueError:  # the body is not in the charset that it names
            self._decoder = _decoder("utf-8")
            piece = self._decoder.decode(chunk)
        piece = self._end + piece
        self.found = next((text for text in self._texts if text in piece), None)
        self._end = piece[-self._longest :]


def _decoder(charset: str) -> codecs.IncrementalDecoder:
    try:
        b"a".decode(charset, errors="replace")  # this refuses codecs that are not for text
    except (LookupError, ValueError):
        charset = "utf-8"
    return codecs.getincrementaldecoder(charset)(errors="replace")
