"""Conditions, `needs`, clean-ups and warnings in words, for a job's notes and for `why`."""

from collections.abc import Iterator, Sequence

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState, JobSummary
from quzenixd.core.model.reasons import NeedUnmet, NotNow
from quzenixd.core.model.runs import Attempt, Run, Wait
from quzenixd.text import reasons
from quzenixd.text.formats import command, duration, local, size
from quzenixd.text.safety import one_line


def notes(job: Job, state: JobSummary, waits: Sequence[Wait], now: float) -> Iterator[str]:
    """Yields clauses with no capital and no full stop."""
    for wait in waits:
        yield f"it is waiting, since {waiting(job, wait, now)}"
    undone = state.undone
    if undone and undone.result == "skipped" and isinstance(undone.reason, NotNow | NeedUnmet) and not waits:
        why = reasons.reason(undone.reason, job.timezone)
        yield f"its slot of {local(undone.slot, job.timezone)} was skipped: {why}"
    if state.warning is not None:
        yield f"its last success had a warning (exit code {state.warning})"


def waiting(job: Job, wait: Wait, now: float) -> str:
    """Words why a run waits, and until when."""
    why = reasons.reason(wait.reason, job.timezone)
    if wait.since is None:
        return why
    end = min(wait.since + job.wait_seconds, job.slots.next_after(now) or wait.since + job.wait_seconds)
    return f"{why}; it is asked again until {local(end, job.timezone)}"


def doing(run: Run) -> str | None:
    """Words what a live run is doing in place of its job's action."""
    if run.is_asking:
        return f"is asking its condition on {run.node}"
    if run.state == "running" and run.is_cleaning_up:
        return f"is cleaning up on {run.node}" if run.owner else f"waits for a daemon on {run.node} to clean up"
    return None


def of_run(run: Run, last: Attempt | None) -> Iterator[str]:
    """Yields sentences on what a run had, and did, besides the job's action."""
    if run.params:
        values = ", ".join(f'{name}="{one_line(value)}"' for name, value in run.params.items())
        note = ". These are not the defaults, so it does not count" if run.chosen else ""
        yield f"Its values: {values}{note}."
    if run.step and not run.live:
        yield "It only repeated the clean-up." if run.is_cleaning_up else "It took the expected files as they were."
    if last is None:
        return
    if last.warning:
        yield f"It ended with a warning: exit code {last.exit_code}."
    if last.file_bytes is not None and last.outcome != "file":
        yield f"It left {size(last.file_bytes)} in its expected {'file' if len(last.files or ()) == 1 else 'files'}."
    if last.cleanup and last.cleanup.failure is None:
        yield f"Its clean-up succeeded in {duration(last.cleanup.duration)}."
    elif last.cleanup and last.cleanup.failure and last.outcome != "cleanup":
        yield f"Its clean-up failed too: {reasons.cause(last.cleanup.failure)}."


def left_to_do(state: JobState) -> Iterator[str]:
    if state.unfinished and state.unfinished.file:
        accept = command("retry", state.name, " --accept")
        yield f"If the file is right as it is, `{accept}` takes it as the new normal."
    elif state.unfinished:
        yield f"The work is done, so `{command('retry', state.name)}` repeats only the clean-up."
    for left in state.left_cleanups:
        yield f"A clean-up is owed on {left.node}, and runs when that node is back."
