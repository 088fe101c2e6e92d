"""The verbs that only look. They work while the daemon is down, the file is broken or secrets are out of reach."""

import os
import time
from collections.abc import Mapping
from typing import Any

import click

from quzenixd.cli import printing
from quzenixd.cli.following import follow
from quzenixd.cli.location import Place, job_argument, json_option, with_place
from quzenixd.cli.remote import NoAnswer, Remote
from quzenixd.core.words import duration, plural, printable, relative

Json = dict[str, Any]
_PATIENCE_SECONDS = 5


def ask(place: Place, verb: str, job: str | None, given: Mapping[str, str]) -> Any:
    """The daemon knows best what is in force; without its answer, the record is read directly."""
    place = place.or_personal(create=False)
    daemon: Json = {"running": place.folder.daemon_running()}
    if daemon["running"]:
        try:
            return Remote(place.folder, _PATIENCE_SECONDS).read(verb, job, given)
        except NoAnswer as error:
            daemon["problem"] = str(error)
    import asyncio

    return asyncio.run(_read_record(place, daemon, verb, job, given))


async def _read_record(place: Place, daemon: Json, verb: str, job: str | None, given: Mapping[str, str]) -> Any:
    from quzenixd.service.databases import open_database
    from quzenixd.service.source import Source
    from quzenixd.service.verbs import Verbs

    config = place.load(optional=os.access(place.folder.database, os.R_OK)).config
    database = open_database(config, place.folder, create=False)
    try:
        return await Verbs(lambda: Source(config, database, time.time(), daemon)).read(verb, job, given)
    finally:
        await database.close()


@click.command()
@job_argument(required=False)
@json_option
@with_place
def status(place: Place, job: str | None, as_json: bool) -> None:
    """Show how the daemon and each job stand, trouble first.

    \b
    Examples:
      quzenixd status
      quzenixd status backup --json
    """
    answer = ask(place, "status", job, {})
    if as_json:
        printing.print_json(answer)
        return
    daemon, now = answer["daemon"], printing.instant(answer["now"])
    if daemon["running"]:
        where = f" on {daemon['node']} (pid {daemon['pid']})" if "pid" in daemon else ""
        restart = " It restarts when no attempt is running." if daemon.get("restart_pending") else ""
        if daemon.get("stopping"):
            printing.paragraph(f"The daemon is stopping{where}.", colour="red")
        else:
            printing.paragraph(f"The daemon is running{where}.{restart}")
    else:
        printing.paragraph("The daemon is not running on this machine.", colour="red")
    waiting = [f"{plural(answer['alerts_waiting'], 'alert')} not delivered yet."] if answer["alerts_waiting"] else []
    for concern in (*answer["concerns"], *waiting):
        printing.paragraph(concern, colour="yellow")
    if answer["nodes"]:
        click.echo()
        rows = ([n["name"], n["state"], n["version"], n["config"], _ago(n["seen_at"], now)] for n in answer["nodes"])
        printing.table(["NODE", "STATE", "VERSION", "CONFIG", "SEEN"], rows)
    click.echo()
    if not answer["jobs"]:
        click.echo("There are no jobs.")
        return
    printing.table(["JOB", "STATE", "FAILS", "LAST RUN", "NEXT RUN"], (_status_row(it, now) for it in answer["jobs"]))
    if notes := [f"{it['name']}: {note}" for it in answer["jobs"] if (note := "; ".join(_status_notes(it, now)))]:
        click.echo()
        for note in notes:
            printing.paragraph(note)


def _ago(text: str | None, now: float) -> str:
    return relative(min(printing.instant(text), now), now) if text else "never"


def _status_row(job: Json, now: float) -> list[str]:
    next_run = printing.moment(job["next_at"], job["timezone"], now)
    return [job["name"], job["state"], str(job["consecutive_failures"]), _ago(job["last_run_at"], now), next_run]


def _status_notes(job: Json, now: float) -> list[str]:
    notes = []
    if incident := job["incident"]:
        cause_since = incident.get("cause_since", incident["since"])
        notes.append(f"{incident['cause']}, since {printing.moment(cause_since, job['timezone'], now)}")
        if cause_since != incident["since"]:
            notes.append(f"the incident began at {printing.moment(incident['since'], job['timezone'], now)}")
        if incident["acknowledged_by"]:
            notes.append(f"acknowledged by {incident['acknowledged_by']}")
    for pause in job.get("pauses", ()):
        until = "resumed" if pause["forever"] else printing.moment(pause["until"], job["timezone"], now)
        notes.append(f"paused by {pause['by']} until {until}" + (f": {pause['note']}" if pause["note"] else ""))
    if job["retry_at"] and not job["pause"]:
        notes.append(f"the next attempt is at {printing.moment(job['retry_at'], job['timezone'], now, seconds=True)}")
    if job["retried_successes"]:
        notes.append(f"{plural(job['retried_successes'], 'recent run')} succeeded only on a retry")
    return notes


@click.command()
@job_argument(required=False)
@click.option("-n", "most", type=click.IntRange(min=1), default=20, metavar="N", help="How many records (20).")
@click.option("--failed", is_flag=True, help="Only runs that failed.")
@json_option
@with_place
def history(place: Place, job: str | None, most: int, failed: bool, as_json: bool) -> None:
    """List runs, and slots that had none, newest first.

    \b
    Examples:
      quzenixd history backup -n 5
      quzenixd history --failed --json
    """
    runs = ask(place, "runs", job, {"n": str(min(most, 100_000)), "failed": str(failed)})
    if as_json:
        printing.print_json(runs)
    elif not runs:
        click.echo("There are no such runs in the record.")
    else:
        now = time.time()
        rows = (
            [
                run["id"][:8] if job else run["job"],
                printing.moment(run["scheduled_at"], run["timezone"], now, seconds=True),
                run["state"],
                _summary(run),
            ]
            for run in runs
        )
        printing.table(["RUN" if job else "JOB", "SCHEDULED", "STATE", "DETAIL"], rows)


def _summary(run: Json) -> str:
    attempts = run["attempts"]
    parts = [] if run["trigger"] == "schedule" else [run["trigger"]]
    if run["count"] > 1:
        parts.append(plural(run["count"], "slot"))
    if (run["late_seconds"] or 0) >= 1:
        parts.append(f"{duration(run['late_seconds'])} late")
    if len(attempts) > 1:
        parts.append(plural(len(attempts), "attempt"))
    if attempts and attempts[-1]["outcome"]:
        parts.append(duration(attempts[-1]["duration"]) if run["state"] == "succeeded" else attempts[-1]["cause"])
    elif run["reason"]:
        parts.append(run["reason"])
    return ", ".join(parts)


@click.command()
@job_argument()
@click.option("--run", "run_id", metavar="ID", default="", help="A run's id, or its start; by default the latest.")
@click.option("-f", "--follow", "following", is_flag=True, help="Go on until the running attempt ends.")
@json_option
@with_place
def output(place: Place, job: str, run_id: str, following: bool, as_json: bool) -> None:
    """Print what a run's latest attempt printed.

    \b
    Examples:
      quzenixd output backup
      quzenixd output backup -f
    """
    run = ask(place, "output", job, {"run": run_id})
    if (
        run["state"] == "running"
        and not as_json
        and (folder := place.or_personal(create=False).folder).daemon_running()
    ):
        follow(Remote(folder), job, run["id"], run["attempts"][-1]["number"], to_the_end=following)
        return
    while following and run["state"] == "running":  # a wrapped command's output comes when its attempt ends
        time.sleep(0.5)
        run = ask(place, "output", job, {"run": run["id"]})
    if as_json:
        printing.print_json(run)
    elif run["attempts"]:
        click.echo(printable(run["attempts"][-1]["output"]), nl=False)


@click.command()
@job_argument()
@click.option("--at", metavar="TIME", help="A slot to ask about, such as 02:30 or 2027-01-31T02:30.")
@json_option
@with_place
def why(place: Place, job: str, at: str | None, as_json: bool) -> None:
    """Say what happened to a job, and who was told.

    \b
    Examples:
      quzenixd why backup
      quzenixd why backup --at 02:30
    """
    answer = ask(place, "why", job, {"at": at} if at else {})
    if as_json:
        printing.print_json(answer)
    else:
        printing.paragraph("\n".join(answer["sentences"]))
