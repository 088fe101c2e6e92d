"""What a job did on each UTC day. These sums outlast the records.

The running day's are text in the job's row, which each end of a run writes anyway. So they cost no row of their own.
"""

from typing import NamedTuple

import msgspec

from quzenixd.core.model.job_state import JobState

DAYS_KEPT = 400
BASELINE_DAYS = 28  # before a period, to tell whether a job has become slower


class Totals(msgspec.Struct, array_like=True, gc=False):
    """Totals are stored as a list, so a released field keeps its position."""

    day: int = 0  # since 1970
    runs: int = 0
    failed: int = 0
    retried: int = 0  # succeeded, but not at the first attempt
    skipped: int = 0
    missed: int = 0
    lost: int = 0  # missed, or skipped because the job was busy
    succeeded: int = 0
    duration_sum: float = 0  # of successful attempts
    duration_max: float | None = None
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    warned: int = 0  # succeeded with a warning

    @property
    def duration_mean(self) -> float | None:
        return self.duration_sum / self.succeeded if self.succeeded else None

    def add(self, other: "Totals") -> None:
        self.runs += other.runs
        self.failed += other.failed
        self.retried += other.retried
        self.skipped += other.skipped
        self.missed += other.missed
        self.lost += other.lost
        self.succeeded += other.succeeded
        self.warned += other.warned
        self.duration_sum += other.duration_sum
        self.duration_max = larger(self.duration_max, other.duration_max)
        self.add_usage(other.cpu_seconds, other.peak_memory_bytes)

    def add_usage(self, cpu_seconds: float | None, peak_memory_bytes: int | None) -> None:
        if cpu_seconds is not None:
            self.cpu_seconds = (self.cpu_seconds or 0) + cpu_seconds
        if peak_memory_bytes is not None:
            self.peak_memory_bytes = max(self.peak_memory_bytes or 0, peak_memory_bytes)


class DayRange(NamedTuple):
    first: int
    today: int

    @classmethod
    def since(cls, instant: float, now: float) -> "DayRange":
        today = day_of(now)
        return cls(min(max(day_of(instant), today - DAYS_KEPT), today), today)

    @property
    def middle(self) -> int:
        return (self.first + self.today + 1) // 2

    @property
    def earlier_days(self) -> range:
        """Returns the days that count and had already ended yesterday, with those of the baseline."""
        return range(self.first - BASELINE_DAYS, self.today - 1)


class Successes(msgspec.Struct, array_like=True, gc=False):
    count: int = 0
    seconds: float = 0

    @property
    def mean(self) -> float:
        return self.seconds / self.count

    def add(self, count: int, seconds: float) -> None:
        self.count += count
        self.seconds += seconds


class Figures(msgspec.Struct, array_like=True, gc=False):
    """What a job did in a period. A released field keeps its position."""

    period: Totals = msgspec.field(default_factory=Totals)
    later: Successes = msgspec.field(default_factory=Successes)  # the period's second half
    earlier: Successes = msgspec.field(default_factory=Successes)  # its first half, and the baseline

    def add(self, day: Totals, of: DayRange) -> None:
        if day.day >= of.first:
            self.period.add(day)
        (self.later if day.day >= of.middle else self.earlier).add(day.succeeded, day.duration_sum)


from_text = msgspec.json.Decoder(Totals).decode


def day_of(instant: float) -> int:
    return int(instant // 86400)


def larger(one: float | None, other: float | None) -> float | None:
    return other if one is None else max(one, other or 0)


def running_day(state: JobState) -> Totals | None:
    return from_text(state.today) if state.today else None


def as_text(totals: Totals) -> str:
    return msgspec.json.encode(totals).decode()
