"""Masks the secrets that a server's answer has in an escaped form.

No list of forms could cover every encoder, so the escapes are undone, and the secrets looked for in what results.
"""

import html
import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote_to_bytes

from quzenixd.core.secrets import MASK, Masker

_MOST_LAYERS = 3  # as for a form's field in the address that a sign-in page returns to
_MOST_QUOTED = 8192
_CONTROL_CHARACTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}

_Undo = Callable[[bytes], bytes]
_Span = tuple[int, int]


def _without_backslash(escape: bytes) -> bytes:
    if len(escape) == len(rb"\n"):
        return _CONTROL_CHARACTERS.get(escape[1:], escape[1:])
    units = escape.decode("unicode_escape").encode("utf-16", errors="surrogatepass")
    return units.decode("utf-16", errors="replace").encode()


# Each kind is undone alone, since a secret may itself look like an escape of another kind.
_KINDS: tuple[tuple[re.Pattern[bytes], _Undo], ...] = (
    (re.compile(rb"%[0-9A-Fa-f]{2}"), unquote_to_bytes),
    (re.compile(rb"\+"), lambda _: b" "),
    (re.compile(rb"&#?\w{1,8};"), lambda entity: html.unescape(entity.decode()).encode()),
    (
        re.compile(rb"\\(?:u[Dd][89ABab][0-9A-Fa-f]{2}\\u[0-9A-Fa-f]{4}|u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}|[nrt\W])"),
        _without_backslash,
    ),
    # These are Latin-1, and a header in UTF-8 that the server has taken for Latin-1.
    (
        re.compile(rb"[\xa0-\xff](?![\x80-\xbf])(?<![\x80-\xff][\x80-\xbf])"),
        lambda byte: byte.decode("latin-1").encode(),
    ),
    (re.compile(rb"[\xc2\xc3][\x80-\xbf]"), lambda pair: pair.decode().encode("latin-1")),
)


def masked(data: bytes, masker: Masker) -> bytes:
    """Masks only what has an escape in it, and leaves the text around it as it is."""
    if masker.is_empty or not (secrets := masker.maybe_escaped_in(data)):
        return data
    pieces, done = [], 0
    for start, end in sorted(set(_hidden(data, secrets, _MOST_LAYERS))):
        if start >= done:
            pieces += [data[done:start], MASK.encode()]
        done = max(done, end)
    return b"".join(pieces) + data[done:]


def masked_text(text: str, masker: Masker) -> str:
    """Masks the secrets in plain and in escaped form, in as much of the text as a message could quote."""
    return masked(masker.text(text)[:_MOST_QUOTED].encode(), masker).decode(errors="replace")


def _hidden(data: bytes, secrets: list[bytes], layers: int) -> Iterator[_Span]:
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


def _undone(data: bytes, escape: re.Pattern[bytes], undo: _Undo) -> bytes:
    return escape.sub(lambda match: undo(match[0]), data)


def _origins(data: bytes, escape: re.Pattern[bytes], undo: _Undo) -> list[int]:
    """Returns the offset in the data of each byte of its plain form, and of its end."""
    origins: list[int] = []
    done = 0
    for match in escape.finditer(data):
        origins += range(done, match.start())
        origins += [match.start()] * len(undo(match[0]))
        done = match.end()
    return [*origins, *range(done, len(data) + 1)]
