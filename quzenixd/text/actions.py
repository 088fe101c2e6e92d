"""An operator's request, as the record of actions has it."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import tzinfo

from quzenixd.core.model import events
from quzenixd.core.model.job import Job
from quzenixd.text.formats import duration, listed, local, plural, relative
from quzenixd.text.safety import one_line

OperatorEvent = (
    events.StartByHand | events.CancelRequested | events.AckRequested | events.PauseRequested | events.ResumeRequested
)
VERBS: Mapping[type[events.Event], str] = {
    events.RunRequested: "run",
    events.StartRequested: "start",
    events.RetryRequested: "retry",
    events.RerunRequested: "rerun",
    events.CancelRequested: "cancel",
    events.AckRequested: "ack",
    events.PauseRequested: "pause",
    events.ResumeRequested: "resume",
}
_JOBS_NAMED = 20
_LONGEST_NOTE = 2000


def note(request: OperatorEvent, job: Job) -> str | None:
    """Returns the operator's own note or, without one, how the request differed from the plain verb."""
    parts = []
    match request:
        case events.AckRequested():
            return request.note
        case events.PauseRequested():
            how_long = "until it is resumed" if request.seconds is None else f"for {duration(request.seconds)}"
            return request.note or how_long
        case events.ResumeRequested():
            return "--all" if request.of_all else None
        case events.RerunRequested():
            first, last = (local(request.slots[index], job.timezone) for index in (0, -1))
            return first if first == last else f"{plural(len(request.slots), 'slot')}, from {first} to {last}"
        case events.RunRequested() | events.StartRequested():
            parts = [f"--set {name}={shlex.quote(value)}" for name, value in (request.params or {}).items()]
        case events.RetryRequested(accept=True):
            parts = ["--accept"]
    if request.force:
        parts.append("--force")
    return one_line(" ".join(parts), _LONGEST_NOTE) or None


def config_note(node: str, jobs: int, changes: Mapping[str, Sequence[str]], renamed: Mapping[str, str]) -> str:
    """`changes` has the jobs that were added, changed and removed."""
    changes = {**changes, "renamed": [f"{former} to {name}" for former, name in renamed.items()]}
    parts = [f"{how} {listed(names, _JOBS_NAMED)}" for how, names in changes.items() if names]
    return "; ".join([f"{plural(jobs, 'job')} on {node}", *parts])


def sentence(at: float, by: str, action: str, note: str | None, zone: tzinfo, now: float) -> str:
    return f"{by} used `{action}` at {local(at, zone)} ({relative(at, now)}){f': {note}' if note else ''}."
