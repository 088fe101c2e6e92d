"""A schedule in words."""

from collections.abc import Iterator
from datetime import datetime

from quzenixd.core.calendar.empty_months import months_without_a_run
from quzenixd.core.calendar.schedule import MANUAL, MOVED, Every, EveryDays, Once, Schedule
from quzenixd.core.calendar.windows import Windows
from quzenixd.core.model.job import Job
from quzenixd.text import cron
from quzenixd.text.formats import duration, listed, local

_MOST_NAMED = 20


def describe(job: Job) -> str:
    if job.after:
        return f"After each success of {job.after}, for the same slot. If {job.after} has none, this job is skipped."
    if not job.slots.text:
        return "Not known here, because its value is not available."
    words = "; also: ".join(_part(part) for part in job.slots.parts)
    if all(part.text.startswith("@") for part in job.slots.parts):
        return f"{words}."
    typed = job.schedule if isinstance(job.schedule, str) else "; ".join(job.schedule)
    return f"{words} ({typed}, {job.timezone.key})."


def why_no_slot(job: Job) -> str:
    """Says why a job has no slot to come."""
    if job.after:
        return f"It runs after each success of {job.after}."
    return without_slots(job.slots, job.windows)


def without_slots(schedule: Schedule, windows: Windows | None) -> str:
    if schedule.text == MANUAL:
        return "It has no slots, and runs only by hand."
    if schedule.at_boot:
        return "It has no slots by the clock: it runs once for each boot."
    if schedule.repeats or not schedule.one_offs:
        return "No slot outside its windows was found." if windows else "It has no slots."
    last = max(schedule.one_offs)
    if window := windows and windows.at(last):
        return f"Its time, {local(last, schedule.zone)}, is in the window {window}, so it is skipped."
    return f"Its time, {local(last, schedule.zone)}, has passed."


def _part(schedule: Schedule) -> str:
    if isinstance(schedule, Every):
        start = "" if schedule.start is None else f", from {local(schedule.start / 1000, schedule.zone)}"
        return _interval(schedule) + start
    if isinstance(schedule, EveryDays):
        first = datetime.fromisoformat(schedule.text.rpartition(" ")[2])
        first = first.astimezone(schedule.zone) if first.tzinfo else first
        time = f"{first:%H:%M:%S}".removesuffix(":00")
        return f"{_interval(schedule.readings)} at {time} ({schedule.zone.key}), from {first:%a %Y-%m-%d}"
    if isinstance(schedule, Once):
        return f"Once, at {local(schedule.instant, schedule.zone)}"
    if schedule.at_boot:
        return "Once for each boot of the machine"
    if schedule.text == MANUAL:
        return "Only by hand. `run` tries it out, and `start` starts a run that counts"
    return cron.in_words(schedule.text)


def _interval(schedule: Every) -> str:
    return f"Every {duration(schedule.milliseconds / 1000, 4)}"


def as_written(schedule: Schedule) -> str:
    """Leaves out the windows that the text of a moved schedule carries for the record."""
    written, is_moved, _ = schedule.text.partition(MOVED)
    return f"{written}, moved out of its windows" if is_moved else written or "it has none"


def in_windows(job: Job) -> str:
    """Says what the job's windows do to its slots and its other starts."""
    names = ", ".join(job.skip_during)
    if MOVED not in job.slots.text:
        return f"Slots are skipped during {names}, and other starts wait for the end."
    return f"{_moving(job)} Other starts wait for the window's end."


def about_listed_slots(job: Job, head: Job) -> Iterator[str]:
    """Says what a list of the job's coming slots does not show. `head` is the first job of its chain."""
    if job.after:
        yield f"{job.name} runs after each success of {job.after}, so its slots are those of {head.name}."
    elif MOVED in job.slots.text:
        yield _moving(job)
    elif job.windows:
        yield f"Slots in these windows are left out: {', '.join(job.skip_during)}."
    demands = (
        [f"{listed(job.needs, _MOST_NAMED)} {'has' if len(job.needs) == 1 else 'have'} succeeded"] if job.needs else []
    )
    if job.condition:
        demands.append("its condition says go")
    if demands:
        yield f"A slot runs only if {' and '.join(demands)}."


def _moving(job: Job) -> str:
    return (
        f"A slot during {', '.join(job.skip_during)} moves to the same time on the nearest open day {job.in_window} "
        "it, and slots that meet are one. If that time is open on no day, the slot is skipped."
    )


def empty_months(job: Job, now: float) -> str | None:
    """Warns of the coming months in which the job's windows skip all of its few slots."""
    months = months_without_a_run(job.slots, job.windows, now) if job.windows and job.enabled else ()
    if not months:
        return None
    named = cron.listed([f"{cron.MONTHS[month.month - 1]} {month.year}" for month in months])
    hint = "change the schedule or the windows"
    if MOVED not in job.slots.text:
        hint = "to move such a slot to an open day, set in_window: after or in_window: before"
    return f"it has no run in {named}, since it is skipped during {', '.join(job.skip_during)}: {hint}"
