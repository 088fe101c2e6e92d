"""The verbs that only look. They work while the daemon is down, the file is broken or secrets are out of reach."""

import re
import sys
import time

import click

from quzenixd.cli import many, printing, session
from quzenixd.cli.location import Location, jobs_argument, json_option, with_location
from quzenixd.service.answers import ActionRecord, DaemonStatus, Explanation, JobStatus, PeerStatus, RunRecord, Status
from quzenixd.text import concerns
from quzenixd.text.formats import duration, plural, relative, size
from quzenixd.text.safety import one_line

_STEPS = {"condition": "asking its condition", "cleanup": "only the clean-up", "accept": "accepting its files"}
_UUID = re.compile(r"\b([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


@click.command()
@jobs_argument()
@click.option(
    "--check", is_flag=True, help="Exit 1 if the daemon is unwell, the config was rejected or an incident is open."
)
@click.option("--peers", is_flag=True, help="Also ask the peers, and list their troubles.")
@json_option
@with_location
def status(location: Location, jobs: tuple[str, ...], check: bool, peers: bool, as_json: bool) -> None:
    """Show how the daemon and each job stand, trouble first.

    \b
    Examples:
      quzenixd status
      quzenixd status 'cust-*' --json
      quzenixd status --check
      quzenixd status --peers
    """
    answer = session.read(location, "status", *many.target(jobs, many.flags(peers=peers)), Status)
    if as_json:
        printing.print_json(answer)
    else:
        _print_status(answer)
        if peers:
            _print_peers(answer.peers)
    if check and not _is_well(answer):
        sys.exit(1)


def _is_well(answer: Status) -> bool:
    daemon = answer.daemon
    if not daemon.running or daemon.problem or daemon.config_error or any(job.incident for job in answer.jobs):
        return False
    return all(peer.state == "up" and not any(job.incident for job in peer.jobs) for peer in answer.peers)


def _print_status(answer: Status) -> None:
    now = printing.instant(answer.now)
    _print_daemon(answer.daemon)
    for concern in answer.concerns:
        printing.paragraph(concern, colour="yellow")
    if answer.alerts_waiting:
        printing.paragraph(concerns.alerts_waiting(answer.alerts_waiting), colour="yellow")
    if answer.nodes:
        click.echo()
        rows = ([node.name, node.state, node.version, node.config, _ago(node.seen_at, now)] for node in answer.nodes)
        printing.table(["NODE", "STATE", "VERSION", "CONFIG", "SEEN"], rows)
    click.echo()
    if answer.jobs:
        _print_jobs(answer.jobs, now)
    else:
        click.echo("There are no jobs.")


def _print_peers(peers: list[PeerStatus]) -> None:
    click.echo()
    rows = []
    for peer in sorted(peers, key=lambda peer: not peer.in_trouble):
        rows.append([peer.name, "", peer.state, f"{peer.error}: {peer.url}" if peer.error else peer.url])
        rows += [[peer.name, "", "", concern] for concern in peer.concerns]
        rows += [[peer.name, job.name, job.state, f"{job.cause}: {job.url}"] for job in peer.jobs]
    if rows:
        printing.table(["PEER", "JOB", "STATE", "DETAILS"], rows)
    else:
        click.echo("There are no peers: add some under `peers` in the config.")


def _print_daemon(daemon: DaemonStatus) -> None:
    where = f" on {daemon.node} (pid {daemon.pid})" if daemon.pid else ""
    if not daemon.running:
        printing.paragraph("The daemon is not running on this machine.", colour="red")
    elif daemon.stopping:
        doing = "restarting" if daemon.restart_pending else "stopping"
        printing.paragraph(f"The daemon is {doing}{where}.", colour="red")
    else:
        printing.paragraph(f"The daemon is running{where}.")


def _print_jobs(jobs: list[JobStatus], now: float) -> None:
    rows, notes = [], []
    for job in jobs:
        next_run = f"after {job.after}" if job.after else printing.moment(job.next_at, job.timezone, now)
        rows.append([job.name, job.state, str(job.consecutive_failures), _ago(job.last_run_at, now), next_run])
        if of_job := _notes(job, now):
            notes.append(f"{job.name}: {'; '.join(of_job)}")
    printing.table(["JOB", "STATE", "FAILS", "LAST RUN", "NEXT RUN"], rows)
    if notes:
        click.echo()
        printing.paragraph("\n".join(notes))


def _ago(text: str | None, now: float) -> str:
    return relative(min(printing.instant(text), now), now) if text else "never"


def _notes(job: JobStatus, now: float) -> list[str]:
    notes = []
    if incident := job.incident:
        cause_since = incident.cause_since or incident.since
        notes.append(f"{incident.cause}, since {printing.moment(cause_since, job.timezone, now)}")
        if cause_since != incident.since:
            notes.append(f"the incident began at {printing.moment(incident.since, job.timezone, now)}")
        if incident.acknowledged_by:
            note = f": {incident.note}" if incident.note else ""
            notes.append(f"acknowledged by {incident.acknowledged_by}{note}")
        if incident.escalated_to:
            notes.append(f"escalated to {', '.join(incident.escalated_to)}")
    for pause in job.pauses:
        until = "resumed" if pause.forever else printing.moment(pause.until, job.timezone, now)
        note = f": {pause.note}" if pause.note else ""
        notes.append(f"paused by {pause.by} until {until}{note}")
    if job.retry_at and not job.pause:
        notes.append(f"the next attempt is at {printing.moment(job.retry_at, job.timezone, now, seconds=True)}")
    notes += job.notes
    if job.retried_successes:
        notes.append(f"{plural(job.retried_successes, 'recent run')} succeeded only on a retry")
    return notes


@click.command()
@jobs_argument()
@click.option("-n", "most", type=click.IntRange(min=1), metavar="N", help="How many records (20; with --since, all).")
@click.option("--since", metavar="TIME", help="Only from this time on, such as 2h, 02:00 or 2027-01-31.")
@click.option("--failed", is_flag=True, help="Only runs that failed.")
@json_option
@with_location
def history(
    location: Location, jobs: tuple[str, ...], most: int | None, since: str | None, failed: bool, as_json: bool
) -> None:
    """List runs, and slots that had none, newest first.

    \b
    Examples:
      quzenixd history backup -n 5
      quzenixd history --failed --json
    """
    given = _limits(most, since) | {"failed": str(failed)}
    runs = session.read(location, "runs", *many.target(jobs, given), list[RunRecord])
    if as_json:
        printing.print_json(runs)
        return
    if not runs:
        click.echo("There are no such runs in the record.")
        return
    rows, now, job = [], time.time(), many.one_name(jobs)
    for run in runs:
        scheduled = printing.moment(run.scheduled_at, run.timezone, now, seconds=True)
        rows.append([_short_ids(run.id) if job else run.job, scheduled, run.state, _summary(run)])
    printing.table(["RUN" if job else "JOB", "SCHEDULED", "STATE", "DETAIL"], rows)


def _limits(most: int | None, since: str | None) -> dict[str, str]:
    given = {}
    if most:
        given["n"] = str(min(most, 100_000))
    if since:
        given["since"] = since
    return given


def _short_ids(text: str) -> str:
    """Shortens the ids. A whole one would be broken over lines, and its start is enough for `output --run`."""
    return _UUID.sub(r"\1", text)


def _summary(run: RunRecord) -> str:
    parts = []
    if run.trigger not in ("schedule", "cleanup") and run.state != "skipped":
        parts.append("after its parent" if run.trigger == "after" else run.trigger)
    if run.by:
        parts.append(f"by {run.by}")
    parts += [f"{name}={one_line(value, 40)}" for name, value in run.chosen.items()]
    if run.step:
        parts.append(_STEPS[run.step])
    if run.count > 1:
        parts.append(plural(run.count, "slot"))
    if run.late_seconds and run.late_seconds >= 1:
        parts.append(f"{duration(run.late_seconds)} late")
    if len(run.attempts) > 1:
        parts.append(plural(len(run.attempts), "attempt"))
    last = run.attempts[-1] if run.attempts else None
    if last and run.state == "succeeded":
        parts.append(duration(last.duration or 0))
        parts += [f"a warning (exit code {last.exit_code})"] if last.warning else []
        parts += [f"wrote {size(last.file_bytes)}"] if last.file_bytes is not None else []
    elif last and last.cause:
        parts.append(last.cause)
        if last.cleanup and last.cleanup.cause and last.outcome != "cleanup":
            parts.append(f"and the clean-up failed: {last.cleanup.cause}")
    elif run.reason:
        parts.append(_short_ids(run.reason))
    return ", ".join(parts)


@click.command()
@jobs_argument(required=True)
@click.option("--at", metavar="TIME", help="A slot to ask about, such as 02:30 or 2027-01-31T02:30.")
@json_option
@with_location
def why(location: Location, jobs: tuple[str, ...], at: str | None, as_json: bool) -> None:
    """Say what happened to a job, and who was told.

    \b
    Examples:
      quzenixd why backup
      quzenixd why backup --at 02:30
    """
    with session.to_read(location) as reader:
        stories = many.ask_each(reader.read, "why", jobs, {"at": at or ""}, Explanation)
    if as_json:
        printing.print_json(stories.results[0].answer if many.one_name(jobs) else stories)
    else:
        for index, (job, story) in enumerate((each.job, each.answer) for each in stories.results if each.answer):
            if not many.one_name(jobs):
                printing.paragraph(f"\n{job}" if index else job, colour="cyan")
            printing.paragraph("\n".join(story.sentences))
    many.exit_for(many.report_refusals(stories))


@click.command()
@jobs_argument()
@click.option("-n", "most", type=click.IntRange(min=1), metavar="N", help="How many (1,000; with --since, all).")
@click.option("--since", metavar="TIME", help="Only from this time on, such as 2h, 02:00 or 2027-01-31.")
@json_option
@with_location
def actions(location: Location, jobs: tuple[str, ...], most: int | None, since: str | None, as_json: bool) -> None:
    """List who did what, newest first.

    \b
    Examples:
      quzenixd actions --since 7d
      quzenixd actions payroll --json
    """
    found = session.read(location, "actions", *many.target(jobs, _limits(most, since)), list[ActionRecord])
    if as_json:
        printing.print_json(found)
        return
    if not found:
        click.echo("There are no such actions in the record.")
        return
    rows, now = [], time.time()
    for each in found:
        at = printing.moment(each.at, each.timezone, now, seconds=True)
        rows.append([at, each.by, each.action, each.job or "-", each.note or ""])
    printing.table(["AT", "BY", "ACTION", "JOB", "NOTE"], rows)
