"""What a new config means for jobs that it renames or removes, in sentences."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import FOREVER, JobState
from quzenixd.core.policy.renaming import Outlook
from quzenixd.text.daemon_alerts import Notice
from quzenixd.text.formats import local


def refusal(job: Job) -> str:
    return (
        f"{job.name} has a history of its own, so it cannot take over that of {job.renamed_from}: "
        f"remove renamed_from, choose another name, or first remove {job.name} and `quzenixd forget` it"
    )


def refused_at_start(refusals: Sequence[str]) -> Notice:
    text = "The jobs run as if these had no renamed_from. Fix this and reload:\n\n"
    return Notice("a rename was refused", text + "\n".join(refusals))


def nothing_to_carry(job: Job) -> str:
    return f"{job.name} takes over nothing: the state has no job {job.renamed_from} that it could be renamed from."


def notes(outlook: Outlook, jobs: Mapping[str, Job], zone: tzinfo, now: float) -> list[str]:
    """Words what the config does to jobs' names. `jobs` are those of the new config, as it is written."""
    lines = [nothing_to_carry(job) for job in outlook.unknown]
    for former, name in outlook.names.present.items():
        if former in jobs:
            lines.append(f"{former} has been renamed to {name} on another node, and means that job here.")
    lines += [line for name in outlook.renamed.values() if (line := _pings(jobs[name]))]
    for name, removed in outlook.heirs.items():
        lines.append(f"{name} takes over the pause of {removed.name}, which it replaces.")
    return lines + [_removed(state, zone, now) for state in outlook.removed]


def _pings(job: Job) -> str | None:
    urls = [url for url in (job.ping_url, job.ping_start_url, job.ping_fail_url) if url]
    used = [word for word in ("{slug}", "{job}") if any(word in url for url in urls)]
    if not used:
        return None
    return f"In the pings of {job.name}, {' and '.join(used)} will follow the new name: rename its check there too."


def _removed(state: JobState, zone: tzinfo, now: float) -> str:
    has = []
    if pause := state.paused(now):
        until = "until it is resumed" if pause.until >= FOREVER else f"until {local(pause.until, zone)}"
        has.append(f"is paused by {pause.by} {until}" + (f" ({pause.note})" if pause.note else ""))
    if state.incident:
        has.append("has an open incident")
    return f"{state.name} is removed while it {' and '.join(has)}. If it only has a new name, use renamed_from."
