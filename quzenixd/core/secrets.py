"""Values that must not be shown, and their removal from what jobs print."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Self

MASK = "***"
SHORTEST_MASKED = 6
# Measured, in the time that a search for one secret takes over one byte.
_COST_TO_START_A_SEARCH = 1000
_COST_TO_LOOK_UP_A_BYTE = 700


class Secret(str):
    """Text that is used as it is, and shown only as `shown`."""

    shown: str

    def __new__(cls, value: str, shown: str = MASK) -> Self:
        secret = super().__new__(cls, value)
        secret.shown = shown
        return secret


def shown(value: str) -> str:
    return value.shown if isinstance(value, Secret) else value


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        long_enough = {secret for secret in secrets if len(secret) >= SHORTEST_MASKED}
        self._secrets = sorted(secret.encode(errors="surrogateescape") for secret in long_enough)
        self._longest = max(map(len, self._secrets), default=0)
        self._lengths: dict[bytes, set[int]] = {}
        for secret in self._secrets:
            self._lengths.setdefault(secret[:SHORTEST_MASKED], set()).add(len(secret))
        self._all = frozenset(self._secrets)

    @property
    def secrets(self) -> list[str]:
        return [secret.decode(errors="surrogateescape") for secret in self._secrets]

    def including(self, more: Iterable[str]) -> "Masker":
        return Masker([*self.secrets, *more])

    def text(self, text: str) -> str:
        return self.split(text.encode(errors="replace"), final=True)[0].decode(errors="replace")

    def split(self, data: bytes, *, final: bool) -> tuple[bytes, bytes]:
        """The masked data, and a raw end to offer again with the next read: it may begin a secret."""
        if not self._secrets:
            return data, b""
        present = sorted(self._present(data), key=len, reverse=True)
        cut = len(data) if final else self._unfinished(data)
        for secret in present:
            across = data.find(secret, max(cut - len(secret) + 1, 0), cut + len(secret) - 1)
            cut = cut if across < 0 else across
        masked = data[:cut]
        for secret in present:
            masked = masked.replace(secret, MASK.encode())
        return masked, data[cut:]

    def _present(self, data: bytes) -> Iterable[bytes]:
        """By whichever way is cheaper, so that one more secret never costs much more."""
        searching = len(self._secrets) * (_COST_TO_START_A_SEARCH + len(data))
        if searching < _COST_TO_LOOK_UP_A_BYTE * len(data):
            return [secret for secret in self._secrets if secret in data]
        return self._all & {
            data[start : start + length]
            for start in range(len(data))
            for length in self._lengths.get(data[start : start + SHORTEST_MASKED], ())
        }

    def _unfinished(self, data: bytes) -> int:
        for start in range(max(len(data) - self._longest + 1, 0), len(data)):
            if len(data) - start < SHORTEST_MASKED or data[start : start + SHORTEST_MASKED] in self._lengths:
                index = bisect_left(self._secrets, data[start:] + b"\0")
                if index < len(self._secrets) and self._secrets[index].startswith(data[start:]):
                    return start
        return len(data)
