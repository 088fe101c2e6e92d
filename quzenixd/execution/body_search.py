"""Reads a response of any length as text, and looks for texts in it, piece by piece."""

import codecs
import json
import re
from collections.abc import Sequence
from functools import lru_cache

from quzenixd.holder.search import Search


class BodyDecoder:
    """A body that is not in the charset that it names is read as UTF-8."""

    def __init__(self, charset: str | None) -> None:
        try:
            b"a".decode(charset or "utf-8", errors="replace")  # this refuses codecs that are not for text
        except (LookupError, ValueError):
            charset = None
        self._use(charset or "utf-8")

    def decode(self, chunk: bytes | bytearray) -> str:
        try:
            return self._decoder.decode(chunk)
        except ValueError:
            lacks_only_its_mark = self._charset in ("utf-16", "utf-32") and b"\0" in chunk
            self._use(f"{self._charset}-le" if lacks_only_its_mark else "utf-8")
            return self._decoder.decode(chunk)

    def _use(self, charset: str) -> None:
        self._charset = codecs.lookup(charset).name
        self._decoder = codecs.getincrementaldecoder(charset)(errors="replace")


class BodySearch:
    def __init__(self, texts: Sequence[str], charset: str | None) -> None:
        by_spelling = {spelling: text for text in texts for spelling in _spellings(text)}
        self._texts, self._decoder = list(by_spelling.values()), BodyDecoder(charset)
        self._search = Search([_encoded(spelling) for spelling in by_spelling])

    @property
    def found(self) -> str | None:
        return self._texts[self._search.found[0]] if self._search.found else None

    def feed(self, chunk: bytes) -> None:
        if not self._search.found:
            self._search.feed(_encoded(self._decoder.decode(chunk)))


@lru_cache(maxsize=256)
def _spellings(text: str) -> list[str]:
    """JSON's encoders may escape a slash, and whatever is not ASCII. A quote in the text may be one of JSON's own."""
    escaped = "".join(each if each.isascii() else json.dumps(each).strip('"') for each in text)
    in_capitals = re.sub(r"(?<=\\u)[0-9a-f]{4}", lambda digits: digits[0].upper(), escaped)
    return [each.replace("/", slash) for each in (text, escaped, in_capitals) for slash in ("/", "\\/")]


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
