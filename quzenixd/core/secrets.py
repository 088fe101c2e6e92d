"""Values that must not be shown, and their removal from what jobs print."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Self

from quzenixd.core import escapes

MASK = "***"
SHORTEST_MASKED = 4
SHORTEST_MASKED_ANYWHERE = 6  # a shorter secret is masked only as a whole word, or it would garble other words
_MASK_BYTES = MASK.encode()
_RUN = re.compile(rb"[0-9A-Za-z]{%d,}" % SHORTEST_MASKED)
# Measured, in the time that a search for one secret takes over one byte.
_COST_TO_START_A_SEARCH = 1000
_COST_TO_LOOK_UP_A_BYTE = 700


class Secret(str):
    """A secret is text that is used as it is, and shown only as `shown`."""

    shown: str

    def __new__(cls, value: str, shown: str = MASK) -> Self:
        secret = super().__new__(cls, value)
        secret.shown = shown
        return secret


def shown(value: str) -> str:
    return value.shown if isinstance(value, Secret) else value


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        distinct = {secret for secret in secrets if len(secret) >= SHORTEST_MASKED}
        short = {secret for secret in distinct if len(secret) < SHORTEST_MASKED_ANYWHERE}
        self._long = _Index(distinct - short, SHORTEST_MASKED_ANYWHERE)
        self._short = _Index(short, SHORTEST_MASKED)
        self.is_empty = not distinct

    @property
    def secrets(self) -> list[str]:
        return [secret.decode(errors="surrogateescape") for secret in self._long.secrets + self._short.secrets]

    def including(self, more: Iterable[str]) -> "Masker":
        return Masker([*self.secrets, *more])

    @cached_property
    def _beginnings(self) -> escapes.Beginnings:
        return escapes.Beginnings(secret for secrets in self._escapable[1].values() for secret in secrets)

    @cached_property
    def _escapable(self) -> tuple["_Index", dict[bytes, list[bytes]]]:
        """Each secret is under its rarest run, since addresses share many. With no run, it is under the empty one."""
        secrets = [secret for secret in self._long.secrets + self._short.secrets if not secret.isalnum()]
        counts = Counter(run for secret in secrets for run in _RUN.findall(secret))
        by_run: dict[bytes, list[bytes]] = {}
        for secret in secrets:
            rarest = min(_RUN.findall(secret), key=lambda run: (counts[run], -len(run)), default=b"")
            by_run.setdefault(rarest, []).append(secret)
        return _Index((run.decode() for run in by_run if run), SHORTEST_MASKED), by_run

    def text(self, text: str) -> str:
        if self.is_empty and text.isascii():
            return str(text)
        return self.split(text.encode(errors="replace"), final=True)[0].decode(errors="replace")

    def split(self, data: bytes, *, final: bool, after: bytes = b"") -> tuple[bytes, bytes]:
        """Returns the masked data, and an end to offer again with the next read: it may begin a secret.

        `after` is the last byte that the reads before have given, by which a word's middle is told from its start.
        """
        rest = b""
        if not self.is_empty and escapes.may_be_in(data):
            data, rest = self._split_escaped(data, final)
        if self._long.secrets:
            data, unfinished = self._split_long(data, final)
            rest = unfinished + rest
        if self._short.secrets:
            data, unfinished = self._split_short(after + data, len(after), final)
            rest = unfinished + rest
        return data, rest

    def _split_escaped(self, data: bytes, final: bool) -> tuple[bytes, bytes]:
        """Masks the secrets that have an escape in them. Encoders keep runs of letters and digits."""
        index, by_run = self._escapable
        likely = [secret for run in (b"", *index.present(data)) for secret in by_run.get(run, ())]
        spans = list(escapes.spans(data, likely))
        cut = len(data) if final else self._beginnings.unfinished(data)
        if not spans:
            return data[:cut], data[cut:]
        # A plain secret may hold an escaped one, and would not be found with a mask in its middle.
        for secret in self._long.present(data):
            spans += [match.span() for match in re.finditer(re.escape(secret), data)]
        if not final:
            cut = min(cut, next(iter(self._long.unfinished(data)), cut))
        pieces, done = [], 0
        for start, end in escapes.merged(spans):
            if end > cut:
                cut = min(cut, start)
                break
            pieces.append(data[done:start])
            done = end
        return _MASK_BYTES.join([*pieces, data[done:cut]]), data[cut:]

    def _split_long(self, data: bytes, final: bool) -> tuple[bytes, bytes]:
        present = self._long.present(data)
        cut = len(data) if final else next(iter(self._long.unfinished(data)), len(data))
        for secret in present:
            across = _across(secret, data, cut)
            cut = cut if across < 0 else across
        masked = data[:cut]
        for secret in present:
            masked = masked.replace(secret, _MASK_BYTES)
        return masked, data[cut:]

    def _split_short(self, data: bytes, first: int, final: bool) -> tuple[bytes, bytes]:
        """Masks the short secrets. What lies before `first` is only there to be looked at."""

        def starts_a_word(at: int) -> bool:
            return at >= first and not (at and data[at - 1 : at + 1].isalnum())

        present, cut = self._short.present(data), len(data)
        if not final:
            # Even a whole secret at the very end may turn out to be the start of a longer word.
            at_the_end = [cut - len(secret) for secret in present if data.endswith(secret)]
            cut = min(filter(starts_a_word, [*self._short.unfinished(data), *at_the_end]), default=cut)
            cut = min(filter(starts_a_word, (_across(secret, data, cut) for secret in present)), default=cut)
        before, masked = b"a" if data[:first].isalnum() else b"\0", data[first:cut]
        for secret in present:
            masked = _as_whole_word(secret).sub(_MASK_BYTES, before + masked)[1:]
        return masked, data[cut:]


class _Index:
    """An index finds secrets that have at least `shortest` bytes."""

    def __init__(self, secrets: Iterable[str], shortest: int) -> None:
        self.secrets = sorted(secret.encode(errors="surrogateescape") for secret in secrets)
        self._shortest, self._longest = shortest, max(map(len, self.secrets), default=0)
        self._lengths: dict[bytes, set[int]] = {}
        for secret in self.secrets:
            self._lengths.setdefault(secret[:shortest], set()).add(len(secret))
        self._all = frozenset(self.secrets)

    def present(self, data: bytes) -> list[bytes]:
        """Returns the secrets in the data, the longest first.

        It takes whichever way is cheaper, so that one more secret never costs much more.
        """
        searching = len(self.secrets) * (_COST_TO_START_A_SEARCH + len(data))
        if searching < _COST_TO_LOOK_UP_A_BYTE * len(data):
            return sorted([secret for secret in self.secrets if secret in data], key=len, reverse=True)
        shortest = self._shortest
        candidates = {
            data[start : start + length]
            for start in range(len(data))
            for length in self._lengths.get(data[start : start + shortest], ())
        }
        return sorted(self._all & candidates, key=len, reverse=True)

    def unfinished(self, data: bytes) -> Iterable[int]:
        """Yields each offset from which the rest of the data is the start of a secret."""
        shortest = self._shortest
        for start in range(max(len(data) - self._longest + 1, 0), len(data)):
            if len(data) - start < shortest or data[start : start + shortest] in self._lengths:
                index = bisect_left(self.secrets, data[start:] + b"\0")
                if index < len(self.secrets) and self.secrets[index].startswith(data[start:]):
                    yield start


def _across(secret: bytes, data: bytes, cut: int) -> int:
    """Returns where the secret starts if the cut goes through it, or else -1."""
    return data.find(secret, max(cut - len(secret) + 1, 0), cut + len(secret) - 1)


def _as_whole_word(secret: bytes) -> re.Pattern[bytes]:
    """Returns a pattern that needs one byte before the word.

    The secret leads the pattern, since `re` finds a fixed start fastest.
    """
    before = rb"[^0-9A-Za-z]" if secret[:1].isalnum() else b"."
    end = rb"(?![0-9A-Za-z])" if secret[-1:].isalnum() else b""
    return re.compile(b"%s(?<=%s.{%d})%s" % (re.escape(secret), before, len(secret), end), re.DOTALL)
