"""Says that only a part of an output is shown, and how to get the rest."""

from quzenixd.core.model.runs import Attempt, Run
from quzenixd.text import formats
from quzenixd.text.formats import size


def command(job: str, run_id: str, *, attempt: int | None = None, options: str = "") -> str:
    options = f" --run {run_id[:8]}" + (f" --attempt {attempt}" if attempt else "") + options
    return formats.command("output", job, options)


def rest(job: str, run_id: str, output_bytes: int, options: str) -> str:
    return f"It printed {size(output_bytes)}. For all that is kept: {command(job, run_id, options=options)}"


def part_note(run: Run, attempt: Attempt) -> str | None:
    """Says which part of the output the database has, if it lacks some."""
    if not attempt.output_is_partial:
        return None
    end = "last" if attempt.output_offset else "first"
    note = f"This is the {end} {size(len(attempt.output))} of {size(attempt.output_bytes or 0)}."
    if not has_files(run, attempt):
        return f"{note} The rest is not kept."
    number = attempt.number if run.attempt > 1 else None
    return f"{note} On {attempt.node}, `{command(run.job, run.id, attempt=number)}` prints all that is kept."


def has_files(run: Run, attempt: Attempt) -> bool:
    """Returns whether a partial output has files. Only a command's is kept in them."""
    return bool(attempt.output_offset) and not run.behaviour.runs_elsewhere


def gap(missing: int, elsewhere: str | None = None) -> str:
    """Words the line for a gap in an output. `elsewhere` is the node that has the files, if it is another."""
    if elsewhere:
        return f"[{missing:,} bytes are left out here: the node {elsewhere} has the file]"
    return f"[{missing:,} bytes are left out here]"
