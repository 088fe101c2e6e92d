"""A schedule in words."""

from quzenixd.core.calendar.schedule import MANUAL, Every, Once, Schedule
from quzenixd.core.calendar.windows import Windows
from quzenixd.core.model.job import Job
from quzenixd.text.formats import duration, local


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
        return f"Every {duration(schedule.milliseconds / 1000, 4)}"
    if isinstance(schedule, Once):
        return f"Once, at {local(schedule.instant, schedule.zone)}"
    if schedule.at_boot:
        return "Once for each boot of the machine"
    if schedule.text == MANUAL:
        return "Only by hand. `run` tries it out, and `retry` starts a run that counts"
    return _cron(schedule.text)


def _cron(text: str) -> str:
    from cron_descriptor import FormatError, Options, get_description

    minute, hour, day, month, weekday = text.upper().split()
    either = "*" not in (day[0], weekday[0])
    variants = [(day, "*"), ("*", weekday)] if either else [(day, weekday)]
    options = Options(use_24hour_time_format=True, locale_code="en_US")
    try:
        words = [get_description(f"{minute} {hour} {d} {month} {_last_suffixed(w)}", options) for d, w in variants]
    except FormatError:
        return text
    return "; also: ".join(words)


def _last_suffixed(weekdays: str) -> str:
    return ",".join(f"{term[1:]}L" if term[0] == "L" else term for term in weekdays.split(","))
