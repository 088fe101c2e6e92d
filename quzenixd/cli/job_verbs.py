"""The verbs that act on jobs: inside the daemon if there is one, else in place."""

import os
import shlex
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import click

from quzenixd.cli import printing
from quzenixd.cli.following import Session, follow
from quzenixd.cli.location import Place, job_argument, with_place
from quzenixd.cli.remote import Remote
from quzenixd.config.problems import BadConfig, Problem
from quzenixd.core.step import Refused
from quzenixd.core.words import duration, printable


@contextmanager
def _session(place: Place, *jobs: str, running: bool = False, recovering: bool = False) -> Iterator[Session]:
    """`running`: the verb starts programs that the config names. `recovering`: a dead owner's run is cleared first."""
    place = place.or_personal(create=False)
    if place.folder.daemon_running():
        yield Remote(place.folder)
        return
    from quzenixd.cli.local import InPlace

    owner = place.folder.foreign_owner()
    if running and owner:
        command = shlex.join(["sudo", "-u", owner, "quzenixd", *sys.argv[1:]])
        raise Refused(f"no daemon is running, and it would do this as the user {owner}. Start it, or type: {command}")
    config = place.load(optional=not running and place.folder.database.exists(), to_act=running).config
    if place.denied and (config.jobs.keys() & jobs if jobs else config.jobs):
        raise Refused(f"the config's jobs have their state in {place.denied.path}, which you cannot use: try sudo")
    for name in jobs if running else ():
        if name in config.jobs and (fault := config.jobs[name].fault):
            raise BadConfig(
                Problem(str(place.config), 0, f"jobs.{name}", f"with no daemon it would run here, but: {fault}")
            )
    signal.signal(signal.SIGHUP, lambda *_: None)  # a dropped terminal must not end the attempt
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with InPlace(place, config, jobs if recovering else ()) as session:
        # The config may not be root's, and a channel can name a program. The daemon sends what is left.
        if os.geteuid() == 0 and not running:
            session.engine.notifier.sends = False
        yield session


def _watch(session: Session, job: str, started: Mapping[str, Any]) -> None:
    if not isinstance(session, Remote):
        click.echo(f"No daemon is running, so {job} runs here.", err=True)
    end = follow(session, job, started["run_id"], started["attempt"], own=True)
    succeeded = end["outcome"] == "success"
    verdict = f"succeeded in {duration(end['duration'])}" if succeeded else f"did not succeed: {end['cause']}"
    with suppress(OSError):
        click.echo(printable(f"{job} {verdict}"), err=True)
    if not succeeded:
        sys.exit(1)


def _say(session: Session, verb: str, job: str | None, **given: str) -> None:
    printing.paragraph(session.act(verb, job, given)["message"])


@click.command()
@job_argument()
@with_place
def run(place: Place, job: str) -> None:
    """Run a job now, once, and show its output.

    It takes the job's lock and makes one attempt: no retries, alerts or pings, and the failure counter stays as it
    is. Ctrl-C cancels it; a dropped terminal does not.

    \b
    Example:
      quzenixd run backup
    """
    with _session(place, job, running=True, recovering=True) as session:
        _watch(session, job, session.act("run", job, {}))


@click.command()
@job_argument()
@click.option("-f", "--follow", "following", is_flag=True, help="Wait for the attempt and show its output.")
@with_place
def retry(place: Place, job: str, following: bool) -> None:
    """After a fix: try again now, in a way that counts.

    It ends a retry's wait, or starts a run that counts like a scheduled one and so can close the incident.

    \b
    Example:
      quzenixd retry backup -f
    """
    with _session(place, job, running=True, recovering=True) as session:
        answer = session.act("retry", job, {})
        if following or not isinstance(session, Remote):
            _watch(session, job, answer)
        else:
            printing.paragraph(f"{answer['message']}. `quzenixd output {job} -f` shows how it goes.")


@click.command()
@job_argument()
@with_place
def cancel(place: Place, job: str) -> None:
    """End the current run, without counting a failure.

    \b
    Example:
      quzenixd cancel backup
    """
    with _session(place, job, recovering=True) as session:
        _say(session, "cancel", job)


@click.command()
@job_argument()
@with_place
def ack(place: Place, job: str) -> None:
    """Stop reminders until recovery, for 7 days at most.

    \b
    Example:
      quzenixd ack backup
    """
    with _session(place, job) as session:
        _say(session, "ack", job)


def _each(jobs: tuple[str, ...], everything: bool) -> tuple[str | None, ...]:
    if bool(jobs) == everything or "" in jobs:
        raise click.UsageError("name one or more jobs, or give --all")
    return jobs or (None,)


@click.command()
@job_argument("jobs", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every job.")
@click.option("--for", "period", metavar="TIME", help="How long, such as 2h.")
@click.option("--forever", is_flag=True, help="Until `resume`.")
@click.option("--note", default="", metavar="TEXT", help="Why, for whoever looks next.")
@with_place
def pause(place: Place, jobs: tuple[str, ...], everything: bool, period: str | None, forever: bool, note: str) -> None:
    """Skip a job's slots for a time, and hold its retries.

    \b
    Examples:
      quzenixd pause backup --for 2h --note "moving the disk"
      quzenixd pause --all --forever
    """
    targets = _each(jobs, everything)
    if bool(period) == forever:
        raise click.UsageError("say how long: --for 2h, or --forever")
    with _session(place, *jobs) as session:
        for job in jobs[1:]:  # a mistyped name pauses none
            session.read("status", job, {})
        for target in targets:
            _say(session, "pause", target, **{"for": period or "forever", "note": note})


@click.command()
@job_argument("jobs", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every job.")
@with_place
def resume(place: Place, jobs: tuple[str, ...], everything: bool) -> None:
    """End a pause. The skipped slots are not caught up.

    \b
    Example:
      quzenixd resume backup
    """
    targets = _each(jobs, everything)
    with _session(place, *jobs) as session:
        for job in jobs[1:]:  # a mistyped name resumes none
            session.read("status", job, {})
        for target in targets:
            _say(session, "resume", target)


@click.command("test-alert")
@click.argument("channel", required=False)
@with_place
def test_alert(place: Place, channel: str | None) -> None:
    """Send a real message, and report each channel's answer.

    \b
    Examples:
      quzenixd test-alert
      quzenixd test-alert phone
    """
    with _session(place, running=True) as session:
        answers = session.act("test-alert", None, {"channel": channel} if channel else {})["channels"]
    printing.table(
        ["CHANNEL", "STATE", "ANSWER"],
        ([a["name"], "failed" if a["error"] else "ok", a["error"] or "accepted"] for a in answers),
    )
    if any(answer["error"] for answer in answers):
        sys.exit(1)
