"""Loads jobs for a batch of decisions, and writes the rows in which those differ from what is stored."""

from collections.abc import Iterable, Sequence

from msgspec.structs import astuple

from quzenixd.core.model.decision import Decision
from quzenixd.core.model.domain_events import AttemptFinished, DayEnded
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.store import renames, totals
from quzenixd.store.database import Connection, Row
from quzenixd.store.tables import ATTEMPTS, JOBS, RUNS

Stored = tuple[JobState, list[Run]]  # with its open runs, oldest first

# The last rename comes with the open runs, so that it costs no query of its own. With no such run, the rest is null.
_OPEN_RUNS = (
    f"SELECT {RUNS.columns}, last_rename FROM ({renames.LAST}) names LEFT JOIN runs ON open = 1 AND job IN (?*)"
)


class NamesOutdated(Exception):
    """Nothing can be decided until this process's names for the jobs agree with the record's."""


class JobStore:
    """The store remembers the rows that it has read and written until another connection writes.

    Nobody changes those rows.
    """

    def __init__(self) -> None:
        self.others_wrote = True  # before the latest load
        self.awaits_names = False
        self.last_rename: int | None = None  # that this process goes by. None: any will do
        self._jobs: dict[str, Stored] = {}

    def forget(self) -> None:
        """Drops the remembered rows. Call this when a transaction fails."""
        self._jobs = {}

    async def load(self, tx: Connection, names: Sequence[str]) -> list[Stored]:
        self.others_wrote = await tx.written_by_others()
        if self.others_wrote:
            self.forget()
        if unknown := [name for name in names if name not in self._jobs]:
            await self._read(tx, unknown)
        if self.awaits_names:
            raise NamesOutdated
        return [self._jobs[name] for name in names]

    async def save(self, tx: Connection, decided: Sequence[Sequence[Decision]], now: float) -> None:
        """Stores the decisions.

        `decided` has each job's decisions in order. The last one's rows get their `seq` and `updated_at` here.
        """
        new = [run for decisions in decided for run in decisions[-1].runs if not run.seq]
        if new:
            for run, seq in zip(new, await tx.reserve("runs", len(new)), strict=True):
                run.seq = seq
        jobs: list[Row] = []
        runs: list[Row] = []
        attempts: list[Row] = []
        days: list[Row] = []
        taken_over: list[int] = []
        for decisions in decided:
            state, as_decided = decisions[-1].state, decisions[-1].runs
            stored_state, stored_runs = self._jobs[state.name]
            # Oldest first, since a new row may take over a slot from an old one.
            changed = [RUNS.row(run) for run in as_decided if run.slots and run not in stored_runs]
            if len(as_decided) > 1:
                taken_over += [run.seq for run in as_decided if not run.slots]
            if changed or state != stored_state:
                state.updated_at = max(state.updated_at, now)
                jobs.append(JOBS.row(state))
                runs += changed
                attempts += _attempt_rows(decisions)
                if state.today != stored_state.today:
                    days += _day_rows(decisions)
                self._jobs[state.name] = state, [run for run in as_decided if run.open]
        await tx.write_rows(JOBS.upsert, jobs)
        if taken_over:
            await tx.fetch("DELETE FROM runs WHERE seq IN (?*)", taken_over)
        await tx.write_rows(RUNS.upsert, runs)
        await tx.write_rows(ATTEMPTS.upsert, attempts)
        await totals.add(tx, days)

    async def _read(self, tx: Connection, names: list[str]) -> None:
        """Locks each job's row: that is what lets one process at a time decide about a job."""
        lock_rows = f"{JOBS.select} WHERE name IN (?*) ORDER BY name FOR UPDATE"
        states = [JOBS.read(row) for row in await tx.fetch(lock_rows, names)]
        if len(states) < len(names):
            new = [JobState(name) for name in sorted(set(names) - {state.name for state in states})]
            await tx.write_rows(JOBS.insert, [JOBS.row(state) for state in new])
            if self.others_wrote:  # one of them may have been first
                new = [JOBS.read(row) for row in await tx.fetch(lock_rows, [state.name for state in new])]
            states += new
        open_rows = await tx.fetch(_OPEN_RUNS, names)
        if self.last_rename not in (None, open_rows[0][-1]):
            self.awaits_names = True
        for state in states:
            self._jobs[state.name] = state, []
        open_runs = [RUNS.read(row) for row in open_rows if row[0] is not None]
        for run in sorted(open_runs, key=lambda run: run.seq):
            self._jobs[run.job][1].append(run)


def _attempt_rows(decisions: Sequence[Decision]) -> list[Row]:
    rows: list[Row] = []
    for decision in decisions:
        for domain_event in decision.domain_events:
            if isinstance(domain_event, AttemptFinished):
                domain_event.attempt.run = next(run.seq for run in decisions[-1].runs if run.id == domain_event.run_id)
                rows.append(ATTEMPTS.row(domain_event.attempt))
    return rows


def _day_rows(decisions: Sequence[Decision]) -> list[Row]:
    state = decisions[-1].state
    ended = [each for decision in decisions for each in decision.domain_events if isinstance(each, DayEnded)]
    return [(*astuple(each.totals), state.name, state.era) for each in ended]


async def leave_receipts(tx: Connection, attempts: Iterable[Attempt]) -> None:
    """Writes attempts' rows ahead of their decisions, but never over a verdict: the run may have been taken over."""
    await tx.write_rows(ATTEMPTS.insert, [ATTEMPTS.row(attempt) for attempt in attempts])


async def add_late_output(tx: Connection, attempt: Attempt) -> None:
    """Adds output to the row of an attempt that was closed before it ended. Its verdict stands."""
    await tx.fetch(
        "UPDATE attempts SET output = ?, output_offset = ?, output_bytes = ? "
        "WHERE run = ? AND number = ? AND coalesce(output_bytes, 0) < ?",
        *(attempt.output, attempt.output_offset, attempt.output_bytes),
        *(attempt.run, attempt.number, attempt.output_bytes),
    )


async def receipt(tx: Connection, run: Run) -> Attempt | None:
    rows = await tx.fetch(f"{ATTEMPTS.select} WHERE run = ? AND number = ?", run.seq, run.attempt)
    return ATTEMPTS.read(rows[0]) if rows else None
