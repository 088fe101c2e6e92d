"""A series of reruns, in words."""

from collections.abc import Sequence

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState, Series
from quzenixd.core.model.reasons import EarlierStep
from quzenixd.core.policy.rerun_choice import MOST_SLOTS, Choice, LeftOut
from quzenixd.text import reasons
from quzenixd.text.formats import local, plural

_LEFT_OUT: dict[LeftOut, str] = {
    "succeeded": "that succeeded",
    "running": "whose run has not ended",
    "no_record": "with no record",
    "window": "in a window",
    "pause": "in a pause",
    "restore": "that a restored database knows nothing of",
    "parent": "whose latest run further up the chain had no success",
}


def chosen(job: Job, choice: Choice, *, dry_run: bool) -> str:
    slots, verb = choice.slots, "would run" if dry_run else "running"
    if not slots:
        text = f"{job.name}: there is nothing to run again."
    elif len(slots) == 1:
        text = f"{job.name}: {verb} the slot of {local(slots[0], job.timezone)} again."
    else:
        span = f"from {local(slots[0], job.timezone)} to {local(slots[-1], job.timezone)}"
        text = f"{job.name}: {verb} {len(slots):,} slots again, {span}, one at a time."
    if choice.left_out:
        parts = [
            f"{plural(choice.left_out[why], 'slot')} {what}" for why, what in _LEFT_OUT.items() if choice.left_out[why]
        ]
        text += f" Left out: {', '.join(parts)}."
    if choice.left_out.keys() - {"running"}:
        text += " --all runs those too."
    return text


def waits(job: Job, state: JobState, now: float, *, daemon: bool) -> str:
    if not daemon:
        return " No daemon is running here, so it begins when one does."
    if state.paused(now):
        return " The job is paused, so it begins when the pause ends."
    window = job.windows and job.windows.at(now)
    if window and state.series and not state.series.ignores_windows:
        return f" It begins after the window {window}."
    return ""


def no_slot(job: Job, nearest: Sequence[float]) -> str:
    text = f"{job.name} has no past slot at that time"
    if not nearest:
        return f"{text}. `quzenixd start` runs it for the present time"
    times = " and ".join(local(slot, job.timezone).rpartition(" ")[0] for slot in nearest)
    return f"{text}. The nearest {'are' if len(nearest) > 1 else 'is'} {times} ({job.timezone.key})"


def held_back(job: Job, earlier: EarlierStep) -> str:
    return f"{job.name} is held back, because {reasons.in_the_way(earlier)}: add --all to run this step anyway"


def several_slots(job: Job, slots: Sequence[float]) -> str:
    first, last = local(slots[0], job.timezone), local(slots[-1], job.timezone)
    return f"{job.name} has {len(slots):,} slots then, from {first} to {last}: add a time, or use --from and --to"


def too_many(job: Job, count: int) -> str:
    return f"{job.name} has {count:,} slots in that range, and one rerun takes at most {MOST_SLOTS:,}: narrow it"


def progress(job: Job, series: Series) -> str:
    asked = f"{series.by} asked to run {plural(series.total, 'slot')} again"
    if series.slot is None:
        return f"{asked}, and the first begins when the job is free"
    return f"{asked}, and it is at number {series.begun:,} ({local(series.slot, job.timezone)})"


def ending(series: Series) -> str:
    if series.ending == "finished":
        return finished(series.total, series.incomplete)
    how = "has stopped at a failure" if series.ending == "failed" else "was cancelled"
    return f"the rerun {how}, with {series.total - series.begun:,} of {plural(series.total, 'slot')} not begun"


def finished(total: int, incomplete: int) -> str:
    text = f"the rerun of {plural(total, 'slot')} has finished"
    return f"{text}, but in {plural(incomplete, 'slot')} a step did not run" if incomplete else text
