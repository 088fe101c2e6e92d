"""Makes fingerprints. Files are looked at in a thread that nothing has to wait for, not even the process's end."""

import asyncio
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING

from quzenixd.core.model.fingerprints import File, KeyValue
from quzenixd.core.model.job import Job
from quzenixd.core.policy import changes
from quzenixd.core.secrets import Masker
from quzenixd.host.state_folder import StateFolder

if TYPE_CHECKING:
    from quzenixd.execution.program_files import Errand

_KEY_FILE = "fingerprint-key"
_KEY_BYTES = 32
_HUNG_SECONDS = 1
_POLL_SECONDS = 0.2


class Fingerprinter:
    def __init__(self, state: StateFolder) -> None:
        self._state = state
        self._hung: set[str] = set()  # the areas in which a thread is stuck
        self._key_value = lru_cache(maxsize=256)(self._make_key_value)  # many jobs share a value

    @cached_property
    def key_id(self) -> str:
        return self.digest("")

    def exact_definition_of(self, job: Job) -> str:
        return self.digest(str(job.exact_digest))

    def keys_of(self, job: Job, masker: Masker) -> dict[str, KeyValue]:
        return {name: self._key_value(name, exact, shown) for name, exact, shown in changes.key_values(job, masker)}

    def _make_key_value(self, name: str, exact: str, shown: str | None) -> KeyValue:
        """A digest also covers the key's name, so that it does not show which values are equal."""
        return KeyValue(self.digest(f"{name}={exact}"), shown)

    async def files_of(self, errands: Sequence["Errand"], masker: Masker) -> list[tuple[File, ...]]:
        """Returns the files of each errand. Where the system does not answer, they are unknown."""
        found: list[tuple[File, ...]] = []
        while len(found) < len(errands):
            found += await self._until_hung(errands[len(found) :], masker)
        return found

    async def _until_hung(self, errands: Sequence["Errand"], masker: Masker) -> list[tuple[File, ...]]:
        from quzenixd.execution.program_files import FileLooker

        loop, looker, done = asyncio.get_running_loop(), FileLooker(self._key, masker, self._hung), asyncio.Event()
        found: list[tuple[File, ...]] = []
        given_up: list[str] = []

        def end() -> None:
            self._hung.difference_update(given_up)
            done.set()

        def look() -> None:
            for errand in errands:
                try:
                    found.append(looker.files_of(errand))
                except Exception:  # noqa: BLE001
                    found.append(())  # whatever an odd command provokes, it must not stop the jobs
                if given_up:
                    break
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(end)

        try:
            threading.Thread(target=look, name="fingerprints", daemon=True).start()
        except RuntimeError:  # the system has no thread to spare
            return [()] * len(errands)
        while not done.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await done.wait()
            if (at_work := looker.at_work) and time.monotonic() - at_work[1] > _HUNG_SECONDS:
                given_up.append(at_work[0])
                self._hung.add(at_work[0])
                break
        return list(found)

    def digest(self, text: str) -> str:
        """Returns a digest against which nobody can try guesses without the key in the state folder."""
        return blake2b(text.encode(errors="backslashreplace"), key=self._key, digest_size=8).hexdigest()

    @cached_property
    def _key(self) -> bytes:
        """A key that cannot be kept only makes digests that no later process can compare."""
        key = os.urandom(_KEY_BYTES)
        with suppress(OSError):
            if len(stored := self._state.read(_KEY_FILE) or b"") == _KEY_BYTES:
                return stored
            self._state.write(_KEY_FILE, key)
        return key
