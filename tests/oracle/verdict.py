"""Holds a diary against the promises."""

from typing import NamedTuple

from tests.oracle import (
    cleanups,
    conditions,
    gate,
    needs,
    never_lost,
    never_noisy,
    never_silent,
    never_twice,
    never_untrue,
    never_withheld,
    results,
    rewrites,
    slots,
    tries,
    values,
    waits,
    wakeups,
)
from tests.oracle.jobs import Jobs

_PROMISES = (
    ("never twice", never_twice),
    ("never twice", gate),
    ("never lost", never_lost),
    ("never lost", wakeups),
    ("never silent", never_silent),
    ("never silent", never_withheld),
    ("never noisy", never_noisy),
    ("never noisy", never_untrue),
    ("conditions", conditions),
    ("clean-ups", cleanups),
    ("results", results),
    ("values", values),
)


class Breach(NamedTuple):
    promise: str
    kind: str
    detail: str

    def __str__(self):
        return f"{self.promise}: {self.kind}: {self.detail}"


def breaches(diary):
    jobs = Jobs(diary)
    for module in (rewrites, waits, tries, slots, needs):
        module.find(jobs, diary)
    found = [Breach(promise, *each) for promise, module in _PROMISES for each in module.check(jobs, diary)]
    return list(dict.fromkeys(found))
