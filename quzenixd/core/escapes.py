"""Finds the secrets that a text has in an escaped form, as when a server quotes one.

No list of forms could cover every encoder, so the escapes are undone, and the secrets looked for in what results.
That is slow, so it is done only where a secret's letters and digits stand, which encoders keep.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

_MOST_LAYERS = 3  # as for a form's field in the address that a sign-in page returns to
_LONGEST_ESCAPE = 32  # of one byte, in all its layers
_MOST_GAPS = 8  # of a secret's outline
_CONTROL_CHARACTERS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_ALPHANUMERIC = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_ESCAPED_WORD = rb"[%&\\#;][0-9A-Za-z]{1,16}"  # the letters and digits in an escape, with the sign before them

_Undo = Callable[[bytes], bytes]
ByteRange = tuple[int, int]


def _without_entity(entity: bytes) -> bytes:
    import html  # its table would slow the start of each verb and holder

    return html.unescape(entity.decode()).encode()


def _without_backslash(escape: bytes) -> bytes:
    if len(escape) == len(rb"\n"):
        return _CONTROL_CHARACTERS.get(escape[1:], escape[1:])
    units = escape.decode("unicode_escape").encode("utf-16", errors="surrogatepass")
    return units.decode("utf-16", errors="replace").encode()


# Each kind is undone alone, since a secret may itself look like an escape of another kind.
_KINDS: tuple[tuple[bytes, _Undo], ...] = (
    (rb"%[0-9A-Fa-f]{2}", lambda escape: bytes.fromhex(escape[1:].decode())),
    (rb"\+", lambda _: b" "),
    (rb"'\\''|' '?| '", lambda quotes: b" " if b" " in quotes else b"'"),  # as `set -x` quotes each word
    (rb"&#?\w{1,8};", _without_entity),
    (
        rb"\\(?:u[Dd][89ABab][0-9A-Fa-f]{2}\\u[0-9A-Fa-f]{4}|u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}|[0-3][0-7]{2}|[bfnrt\W])",
        _without_backslash,
    ),
    # These are Latin-1, and a header in UTF-8 that the server has taken for Latin-1.
    (rb"[\xa0-\xff](?![\x80-\xbf])(?<![\x80-\xff][\x80-\xbf])", lambda byte: byte.decode("latin-1").encode()),
    (rb"[\xc2\xc3][\x80-\xbf]", lambda pair: pair.decode().encode("latin-1")),
)


def may_be_in(data: bytes) -> bool:
    return b"%" in data or b"&" in data or b"\\" in data or b"+" in data or b"'" in data or not data.isascii()


def spans(data: bytes, secrets: Sequence[bytes]) -> Iterator[ByteRange]:
    """Yields each place where the data has one of the secrets with an escape in it."""
    places = {secret: found for secret in secrets if (found := list(_likely_places(data, secret)))}
    for start, end in merged(place for found in places.values() for place in found):
        try:
            found = list(_hidden(data[start:end], list(places), _MOST_LAYERS))
        except (ImportError, LookupError, OSError):  # a holder may outlive its Python's files, and must go on
            found = [(0, end - start)]
        yield from ((start + first, start + last) for first, last in found)


def merged(places: Iterable[ByteRange]) -> list[ByteRange]:
    """Sorts the places, and joins those that overlap."""
    joined: list[ByteRange] = []
    for start, end in sorted(places):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


class Beginnings:
    """The beginnings of some secrets, by which one is noticed that a read has cut off after its first escape."""

    def __init__(self, secrets: Iterable[bytes]) -> None:
        self._by_head: dict[bytes, set[bytes]] = {}  # what can follow a secret's first letters and digits
        self._reach, signs = 0, set()
        for secret in secrets:
            after = secret.lstrip(_ALPHANUMERIC)
            self._by_head.setdefault(secret.removesuffix(after), set()).update((re.escape(after[:1]), _signs(secret)))
            self._reach = max(self._reach, _reach(secret))
            signs.add(_signs(secret))
        self._signs = b"".join(signs)

    def unfinished(self, data: bytes) -> int:
        """Returns the offset of what may be such a secret, or else the data's length. A line's end ends it."""
        line = data[-self._reach :].rpartition(b"\n")[2].rpartition(b"\r")[2]
        if not (self._signs and re.search(b"[%s]" % self._signs, line)):
            return len(data)
        starts = [len(line)]
        for head, following in self._by_head.items():
            if head in line and (match := re.search(b"%s[%s]" % (head, b"".join(following)), line)):
                starts.append(match.start())
        return len(data) - len(line) + min(starts)


def _signs(secret: bytes) -> bytes:
    """Returns the bytes that can begin an escape in this secret, for a pattern's brackets."""
    return rb"%&\\" + (rb"\+'" if b" " in secret else b"") + (b"" if secret.isascii() else rb"\x80-\xff")


def _reach(text: bytes) -> int:
    """Returns how long the text can be once it is escaped."""
    return len(text) + _LONGEST_ESCAPE * len(text.translate(None, _ALPHANUMERIC))


def _likely_places(data: bytes, secret: bytes) -> Iterator[ByteRange]:
    outline, lead = _outline(secret)
    sign, before, after = re.compile(b"[%s]" % _signs(secret)), _reach(lead), _reach(secret)
    at = 0
    while match := outline.search(data, at):
        start, end = max(match.start() - before, 0), min(match.start() + after, len(data))
        is_plain = data.startswith(secret, max(match.start() - len(lead), 0))
        if not is_plain and sign.search(data, start, end):
            yield start, min(end + after, len(data))  # so far that the search can skip what lies within the first half
            at = end
        else:
            at = match.start() + 1


@lru_cache(maxsize=1024)
def _outline(secret: bytes) -> tuple[re.Pattern[bytes], bytes]:
    """Returns a pattern that each form of the secret has, and the secret's part before that.

    It begins with a letter or digit if there is one, since `re` finds a fixed start fastest.
    """
    parts = re.split(rb"([0-9A-Za-z]+)", secret, maxsplit=_MOST_GAPS + 1)
    if len(parts) == 1:
        part = b"(?:%s|[%s%s#;])" % (_ESCAPED_WORD, re.escape(secret), _signs(secret))
        return re.compile(b"%s{%d}" % (part, len(secret.decode(errors="replace")))), b""
    pattern = parts[1]
    for gap, word in zip(parts[2:-1:2], parts[3::2], strict=True):
        until_a_sign = b"[%s]{0,%d}[%s]" % (re.escape(gap), len(gap), _signs(secret))
        escaped = b"(?=%s)(?:%s|[^0-9A-Za-z]){1,%d}" % (until_a_sign, _ESCAPED_WORD, 12 * len(gap))
        pattern += b"(?:%s|%s)%s" % (re.escape(gap), escaped, word)
    if parts[-1]:
        pattern += b"[%s%s]" % (re.escape(parts[-1][:1]), _signs(secret))
    return re.compile(pattern), parts[0]


def _hidden(data: bytes, secrets: list[bytes], layers: int) -> Iterator[ByteRange]:
    for escape, undo in _KINDS if layers else ():
        plain = _undone(data, escape, undo)
        if plain == data:
            continue
        deeper = list(_hidden(plain, secrets, layers - 1))
        present = [secret for secret in secrets if secret in plain]
        found = [match.span() for secret in present for match in re.finditer(re.escape(secret), plain)]
        if found or deeper:
            origins = _origins(data, escape, undo)
            changed = [(start, end) for start, end in found if data[origins[start] : origins[end]] != plain[start:end]]
            yield from ((origins[start], origins[end]) for start, end in changed + deeper)


def _undone(data: bytes, escape: bytes, undo: _Undo) -> bytes:
    return re.sub(escape, lambda match: undo(match[0]), data)


def _origins(data: bytes, escape: bytes, undo: _Undo) -> list[int]:
    """Returns the offset in the data of each byte of its plain form, and of its end."""
    origins: list[int] = []
    done = 0
    for match in re.finditer(escape, data):
        origins += range(done, match.start())
        origins += [match.start()] * len(undo(match[0]))
        done = match.end()
    return [*origins, *range(done, len(data) + 1)]
