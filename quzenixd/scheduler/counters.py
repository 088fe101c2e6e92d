"""Counts since the process started, for the metrics."""

from bisect import bisect_left
from collections import Counter

from quzenixd.core.step import Step

LATENESS_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600)


class Tally:
    def __init__(self) -> None:
        self.runs: Counter[tuple[str, str]] = Counter()  # by job and state
        self.attempts: Counter[tuple[str, str]] = Counter()  # by job and outcome
        self.retried_successes: Counter[str] = Counter()
        self.lateness = [0] * (len(LATENESS_BOUNDS) + 1)
        self.lateness_sum = 0.0

    def note(self, step: Step) -> None:
        name = step.state.name
        for run, attempt in step.attempts:
            self.attempts[name, attempt.outcome] += 1
            if attempt.outcome == "success" and attempt.number > 1:
                self.retried_successes[name] += 1
            if attempt.number == 1 and run.trigger == "schedule":
                late = max(attempt.started_at - run.scheduled_at, 0)
                self.lateness[bisect_left(LATENESS_BOUNDS, late)] += 1
                self.lateness_sum += late
        for _, event, fields in step.events:
            if event == "run_finished":
                self.runs[name, str(fields["state"])] += 1
            elif event in ("slot_skipped", "slot_missed") and isinstance(count := fields["count"], int):
                self.runs[name, event.removeprefix("slot_")] += count
