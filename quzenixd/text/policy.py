"""A job's policy in words, fit for a runbook."""

from collections.abc import Mapping, Sequence
from itertools import islice, pairwise

from quzenixd.core.calendar.gaps import longest_span
from quzenixd.core.calendar.windows import slots_outside
from quzenixd.core.model.job import ON_TIME_SECONDS, SIDE_BY_SIDE, Command, Job, Request
from quzenixd.core.policy import retry
from quzenixd.core.secrets import Masker, shown
from quzenixd.shell.forms import form_of, is_plain_line
from quzenixd.text import reasons, schedules, steps, timing
from quzenixd.text.formats import duration, listed, local, plural, relative

_LONGEST_TIMELINE = 1000
_MOST_CHILDREN = 50
_OVERLAP = {
    "skip": "A slot that finds the job busy is skipped.",
    "queue": "The newest slot that finds the job busy waits for it.",
    "allow": f"Up to {SIDE_BY_SIDE} runs go side by side.",
}


def describe(
    job: Job,
    now: float,
    masker: Masker,
    children: Sequence[str] = (),
    quiet: Mapping[str, Sequence[str]] = {},
    head: Job | None = None,
) -> dict[str, str]:
    """Maps each heading to its sentences, masked for any reader.

    `quiet` has each channel's quiet windows. `head` is the first job of its chain, whose slots it has.
    """
    lines = {
        "About": job.description,
        "Template": f"It is one of the jobs of {job.template}." if job.template else None,
        "Only if": steps.condition(job, masker),
        "Needs": steps.needs(job),
        "Not now": steps.waiting(job),
        "Does": action(job, masker),
        "Finally": steps.cleanup(job, masker),
        "Params": steps.params(job),
        "Shell": _shell(job),
        "Variables": _variables(job),
        "Schedule": schedules.describe(job),
        "Windows": _windows(job, now),
        "Next run": _next(job, now),
        "Then": f"Each success starts {listed(children, _MOST_CHILDREN)}." if children else None,
        "Checks": steps.checks(job),
        "Limits": steps.limits(job),
    }
    if not job.watched:
        lines |= {"Retries": _retries(job), "Worst case": _worst_case(job, now), "Overlap": _overlap(job)}
    lines |= {"Alerts": _alerts(job), "Silence": _silence(job, head or job, now)}
    lines |= {"Escalates": _escalation(job), "Quiet": _quiet(job, quiet)}
    lines |= {"Overdue": _overdue(job), "Pings": _pings(job), "Runbook": job.runbook}
    return {heading: masker.text(text) for heading, text in lines.items() if text}


def outlook(job: Job, now: float) -> str:
    """Says when the job runs next, if it is enabled and not paused."""
    if (slot := next(slots_outside(job.windows, job.slots, now), None)) is not None:
        return f"The next slot is {local(slot, job.timezone)} ({relative(slot, now)})."
    return schedules.why_no_slot(job)


def action(job: Job, masker: Masker) -> str:
    """Says what the job does. A script keeps its lines."""
    does = job.action
    if isinstance(does, Request):
        return masker.text(f"{does.method} {shown(does.url)}")
    if not isinstance(does, Command):
        return "Runs elsewhere, and reports by ping."
    return steps.command_line(does, masker)


def _shell(job: Job) -> str | None:
    does = job.action
    if not isinstance(does, Command) or not isinstance(does.command, str):
        return None
    if does.own_shell:
        return f"{shown(does.shell)}, whose exit code alone counts."
    form = form_of(does.command)
    if form.kind == "program":
        return f"{does.shell}, whose exit code alone counts."
    if form.kind == "script":
        return "A script, which the first failure ends."
    if is_plain_line(does.command) and ";" not in does.command and "&" not in does.command:
        return None
    from quzenixd.shell import reading

    sentences = []
    if any(change.kind == "stage" for change in reading.read(does.command, has_success_codes=False).changes):
        without_bash = "Without bash, a pipeline succeeds if its last stage does, whatever fails before it."
        sentences.append("A failed stage fails its pipeline." if does.bash else without_bash)
    if reading.goes_on_after_a_failure(does.command):
        sentences.append("Only the last step of one line counts. Put each on a line of its own to stop at a failure.")
    return " ".join(sentences)


def _variables(job: Job) -> str | None:
    does = next(iter(job.commands.values()), None)  # they all have the same variables
    if does is None:
        return None
    files = [
        shown(name).removeprefix("-") + (" (if it exists)" if name.startswith("-") else "") for name in does.env_file
    ]
    sentences = [f"Each attempt reads {', '.join(files)}."] if files else []
    if does.pass_env:
        sentences.append(f"It gets the daemon's {', '.join(does.pass_env)}.")
    if job.item:
        sentences.append(f"Its item is in {', '.join(name for name, _ in job.item)}.")
    return " ".join(sentences)


def _windows(job: Job, now: float) -> str | None:
    if job.windows is None:
        return None
    text = schedules.in_windows(job)
    if window := job.windows.at(now):
        text += f" It is in {window} now{timing.until(job.windows.end(now), job, now)}."
    return text


def _next(job: Job, now: float) -> str | None:
    if not job.enabled:
        return "None: the job is disabled, and runs only by hand."
    if (slot := next(slots_outside(job.windows, job.slots, now), None)) is not None:
        return f"{local(slot, job.timezone)} ({relative(slot, now)})."
    if job.slots.is_over(now):
        return f"None. {schedules.why_no_slot(job)} A one-off that is added after its time never runs."
    return f"None. {schedules.why_no_slot(job)}" if job.slots.repeats or job.slots.one_offs else None


def _retries(job: Job) -> str:
    limit = f"An attempt may take {duration(job.timeout_seconds)}."
    if job.idempotent is False:
        return f"None: the job is not idempotent. {limit}"
    if not job.max_retries or not job.retry_on:
        return f"None. {limit}"
    waits = ", ".join(duration(retry.wait_after(job, number)) for number in range(1, min(job.max_retries, 6) + 1))
    if job.max_retries > 6:
        waits += ", …"
    if job.jitter:
        waits += f" (±{job.jitter:.0%})"
    sentences = [
        f"Up to {job.max_retries}, after {reasons.retried(job.retry_on, isinstance(job.action, Request))}.",
        f"Waits of {waits}, from the {job.retry_delay_from} of the failed attempt.",
    ]
    if job.idempotent is None and isinstance(job.action, Request):
        sentences.append(
            f"The {job.action.method} is not sent again if the work may have been done (a timeout, an interruption "
            "or a lost connection after sending; 302, 303, 502, 504, 520, 524; too fast), "
            "unless you set idempotent: true."
        )
    if job.max_elapsed_seconds:
        sentences.append(f"No retry starts later than {duration(job.max_elapsed_seconds)} after the first attempt.")
    return " ".join([*sentences, limit])


def _worst_case(job: Job, now: float) -> str | None:
    """Words how long a run takes if every attempt fails at once, and if every one runs into its timeout."""
    if job.idempotent is False or not (job.max_retries and job.retry_on):
        return None
    quick = list(islice(retry.timeline(job, 0, luck=1), _LONGEST_TIMELINE))
    slow = list(islice(retry.timeline(job, job.timeout_seconds, luck=1), _LONGEST_TIMELINE))
    starts = ", ".join(duration(start, 3) for start in quick[:8]) + (", …" if len(quick) > 8 else "")
    over = "more than " if len(slow) == _LONGEST_TIMELINE else ""
    longest = slow[-1] + job.timeout_seconds
    text = (
        f"If attempts fail at once they start at {starts}. "
        f"If each takes its whole timeout, the run ends after {over}{duration(longest, 3)}."
    )
    gaps = [later - earlier for earlier, later in pairwise(islice(job.slots.slots_after(now), 30))]
    if not gaps:
        return text
    text += f" The next slot can come after {duration(min(gaps))}"
    if quick[-1] >= min(gaps):
        return f"{text}, so in both cases the run may still be going on then."
    if longest > min(gaps):
        return f"{text}, so a run with such timeouts may still be going on then."
    return f"{text}, and in both cases the run has ended by then."


def _overlap(job: Job) -> str:
    sentences = [_OVERLAP[job.overlap]]
    if job.lock:
        sentences.append(f"It takes turns with the other jobs of the lock {job.lock}.")
    if job.nodes:
        sentences.append(f"It runs only on {', '.join(job.nodes)}.")
    age = duration(max(job.catch_up_seconds, ON_TIME_SECONDS))
    if job.after:
        sentences.append(f"After downtime it still runs for what {job.after} has finished.")
    elif job.catch_up == "all":
        sentences.append(f"After downtime every slot that is at most {age} old runs, in order.")
    else:
        sentences.append(f"After downtime the newest slot runs if it is at most {age} old.")
    return " ".join(sentences)


def _alerts(job: Job) -> str:
    count = job.notify_after_failures
    when = "the first failed run" if count == 1 else f"{count} failed runs in a row"
    if not job.notify:
        unhealthy = "" if job.log_is_enough else " If the incident lasts 15 min, the daemon is not healthy."
        return f"Nobody is told: the job has no channels. An alert is logged after {when}.{unhealthy}"
    reminders = []
    if job.remind_after_seconds:
        reminders.append(f"every {duration(job.remind_after_seconds)}")
    if job.remind_every_failures:
        reminders.append(f"every {plural(job.remind_every_failures, 'failure')}")
    text = f"To {', '.join(job.notify)}, at once after {when}, and on recovery. "
    text += f"Reminders {' and '.join(reminders)}." if reminders else "No reminders."
    if job.notify_on_output:
        text += " What a successful run prints is sent too."
    if job.alert_group:
        text += f" In an outage, it shares a digest with the other jobs of the group {job.alert_group}."
    return text


def _silence(job: Job, head: Job, now: float) -> str | None:
    untold = job.notify_after_failures - 1
    if not untold:
        return None
    text = f"Up to {plural(untold, 'failed run')} in a row {'is' if untold == 1 else 'are'} told to nobody."
    if seconds := longest_span(head.slots, head.windows, untold, now):
        return f"{text} So the job can fail for {duration(seconds)} before the first alert."
    if job.slots.one_offs:
        return f"{text} The failure of its last slot is told at once."
    return f"{text} Its next run has no time, so that silence has no limit."


def _escalation(job: Job) -> str | None:
    stages = [f"to {', '.join(step.notify)} after {duration(step.after_seconds)}" for step in job.escalate]
    return f"If nobody has acknowledged or paused it: {', then '.join(stages)}." if stages else None


def _quiet(job: Job, of_channels: Mapping[str, Sequence[str]]) -> str | None:
    sentences = [f"Alerts wait during {', '.join(job.quiet_during)}."] if job.quiet_during else []
    for name in dict.fromkeys([*job.notify, *(name for step in job.escalate for name in step.notify)]):
        if windows := of_channels.get(name):
            sentences.append(f"Alerts to {name} wait during {', '.join(windows)}.")
    return " ".join(sentences)


def _overdue(job: Job) -> str:
    grace = duration(job.grace_seconds)
    if job.watched:
        return f"When no ping has come {grace} after a slot.{_age(job)}"
    hang = duration(job.warn_after_seconds) if job.warn_after_seconds else f"{grace} and 3 × its recent longest"
    return f"When a slot has not started after {grace}, or an attempt takes longer than {hang}.{_age(job)}"


def _age(job: Job) -> str:
    if job.max_age_seconds:
        return f" Also after {duration(job.max_age_seconds)} with no success, not counting pauses and windows."
    if not (job.condition or job.needs):
        return ""
    if job.max_age_seconds == 0:
        return " Never because its slots are skipped: it is a standby."
    return " Also at the second skipped slot in a row, no sooner than a day and no later than 8 days after the first."


def _pings(job: Job) -> str | None:
    moments = {"start": job.ping_start_url, "success": job.ping_url, "final failure": job.ping_fail_url}
    return "; ".join(f"on {moment}, {shown(url)}" for moment, url in moments.items() if url) or None
