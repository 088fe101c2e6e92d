"""Changes that wait for the next commit, by job and in order."""

from collections import OrderedDict
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from quzenixd.core.job import Job
from quzenixd.core.records import Attempt
from quzenixd.core.step import Step

_MOST_DEFERRED = 20_000


class Change(NamedTuple):
    apply: Callable[[Step], Any]
    then: Callable[[Any], object] | None = None  # once committed, with the result or the Refused
    job: Job | None = None  # the definition to go by, if the config has none any more


class Batch(NamedTuple):
    changes: dict[str, list[Change]]  # a job with none is only visited
    receipts: list[Attempt]


class Inbox:
    """In a burst, a success leaves a receipt (its attempt's row) with the next commit, and its step is taken later.

    The jobs that still wait start sooner, and whoever recovers from a crash finds the receipt.
    """

    def __init__(self) -> None:
        self.held: dict[str, int] = {}  # jobs that must not be visited yet, and by how many
        self._pending: dict[str, list[Change]] = {}
        self._deferred: OrderedDict[str, Change] = OrderedDict()
        self._receipts: list[Attempt] = []

    @property
    def empty(self) -> bool:
        return not (self._pending or self._deferred)

    @property
    def drained(self) -> bool:
        """Nothing is left but what is held or deferred."""
        return self._pending.keys() <= self.held.keys()

    def add(self, name: str, change: Change | None = None) -> None:
        changes = self._pending.setdefault(name, [])
        if change:
            changes.append(change)

    def defer(self, name: str, change: Change, receipt: Attempt) -> None:
        if name in self._deferred or len(self._deferred) >= _MOST_DEFERRED:
            self.add(name, change)
        else:
            self._deferred[name] = change
            self._receipts.append(receipt)

    def take(self, first: list[str], most: int, *, in_burst: bool) -> Batch:
        """The jobs `first`, and up to `most` others."""
        names = [*first, *islice((name for name in self._pending if name not in self.held), most)]
        if not in_burst:
            names += islice((name for name in self._deferred if name not in self.held), most // 2)
        changes = {name: self._pending.pop(name, []) for name in dict.fromkeys(names)}
        for name, of_job in changes.items():
            if name in self._deferred:
                of_job.insert(0, self._deferred.pop(name))
        receipts, self._receipts = self._receipts, []
        return Batch(changes, receipts)

    def put_back(self, batch: Batch) -> None:
        earlier = batch.changes
        self._pending = earlier | {name: earlier.get(name, []) + later for name, later in self._pending.items()}
        self._receipts += batch.receipts
