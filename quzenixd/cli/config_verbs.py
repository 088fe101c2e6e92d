"""The verbs that need neither a daemon nor the state."""

import sys
import time
from datetime import datetime
from itertools import islice
from typing import BinaryIO

import click

from quzenixd.cli import printing
from quzenixd.cli.location import Place, job_argument, json_option, with_place
from quzenixd.cli.remote import caller
from quzenixd.core.step import Refused, UnknownJob
from quzenixd.core.words import iso, one_line, parse_name, parse_time, plural, printable, relative, suggestion


@click.command()
@job_argument(required=False)
@json_option
@with_place
def check(place: Place, job: str | None, as_json: bool) -> None:
    """Validate the config, and print each job's policy.

    \b
    Examples:
      quzenixd check
      quzenixd check backup --json
    """
    from quzenixd.config import schema
    from quzenixd.config.load import load
    from quzenixd.config.sources import Sources
    from quzenixd.core import policy

    loaded = load(Sources(place.config))
    jobs, masker = loaded.config.jobs, loaded.config.masker
    if job and parse_name(job) not in jobs:
        raise UnknownJob(f"there is no job {job}{suggestion(job, jobs)}")
    chosen = [jobs[parse_name(job)]] if job else list(jobs.values())
    if as_json:
        printing.print_json({"jobs": {each.name: schema.resolved(each, masker) for each in chosen}})
    else:
        for each in chosen:
            printing.paragraph(each.name, colour="cyan")
            for heading, text in policy.describe(each, time.time(), masker).items():
                printing.paragraph(text, lead=f"  {heading + ':':12}")
            click.echo()
        printing.paragraph(
            f"The config is valid: {plural(len(jobs), 'job')}, {plural(len(loaded.config.channels), 'channel')}."
        )
    unreachable = (f"{problem} (an error, if that is so for the daemon too)" for problem in loaded.out_of_reach)
    for warning in (*unreachable, *loaded.warnings):
        click.echo(f"warning: {warning}", err=True)


@click.command("next")
@job_argument("what", metavar="JOB_OR_EXPRESSION")
@click.option("-n", "most", type=click.IntRange(1, 100_000), default=5, metavar="N", help="How many slots (5).")
@click.option("--after", metavar="TIME", help="Start from this time instead of now.")
@click.option("--timezone", metavar="ZONE", help="The zone of an expression, or the zone to show a job's slots in.")
@json_option
@with_place
def next_slots(place: Place, what: str, most: int, after: str | None, timezone: str | None, as_json: bool) -> None:
    """List the coming slots of a job or an expression.

    \b
    Examples:
      quzenixd next backup
      quzenixd next "30 2 * * *" --timezone Europe/Berlin -n 3
    """
    from quzenixd.config.load import host_zone
    from quzenixd.core.schedule import parse_schedule, parse_zone

    zone = parse_zone(timezone) if timezone else None
    if " " in what.strip() or not what.strip(".*") or what.startswith(("@", "*")):
        try:
            schedule = parse_schedule(what, zone or host_zone())
        except ValueError as error:
            raise ValueError(f"{one_line(what, 60)!r} will not do: {error}") from None
    else:
        jobs = place.load(optional=False).config.jobs
        if parse_name(what) not in jobs:
            raise UnknownJob(f"there is no job {what}{suggestion(what, jobs)}")
        schedule = jobs[parse_name(what)].slots
    zone, now = zone or schedule.zone, time.time()
    coming = schedule.slots_after(parse_time(after, zone, now) if after else now)
    slots = list(islice(coming, most))
    if as_json:
        printing.print_json([iso(slot, zone) for slot in slots])
        return
    for slot in slots:
        click.echo(f"{datetime.fromtimestamp(slot, zone):%a %Y-%m-%d %H:%M:%S %Z}  ({relative(slot, now)})")
    if not slots:
        click.echo("It has no slots by the clock: it runs once for each boot.")


@click.command("import-crontab")
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--system", is_flag=True, help="The crontab has a user column, as /etc/crontab has.")
@with_place
def import_crontab(_: Place, file: BinaryIO, system: bool) -> None:
    """Print a config that does what a crontab did.

    What cannot be carried over is named on standard error. It exits 1 if a line could not be read.

    \b
    Examples:
      crontab -l | quzenixd import-crontab > jobs.yaml
      quzenixd import-crontab /etc/crontab --system
    """
    from quzenixd.config import crontab

    data = file.read(crontab.MOST_BYTES + 1)
    if len(data) > crontab.MOST_BYTES:
        raise Refused("the crontab is larger than the limit of 1 MiB")
    if b"\0" in data:
        raise Refused("the crontab is not UTF-8 text (UTF-16, perhaps): save it as UTF-8")
    imported = crontab.import_crontab(data.decode("utf-8-sig", errors="replace"), system=system, owner=caller())
    click.echo(imported.yaml.encode(), nl=False)
    for note in imported.notes:
        click.echo(printable(note), err=True)
    if imported.unread:
        sys.exit(1)


@click.command()
@with_place
def schema(_: Place) -> None:
    """Print the config's JSON Schema, for editors.

    \b
    Example:
      quzenixd schema > quzenixd.schema.json
    """
    from quzenixd.config.schema import json_schema

    printing.print_json(json_schema())


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script. It knows job names.

    \b
    Example:
      eval "$(quzenixd completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(
        completer(click.get_current_context().find_root().command, {}, "quzenixd", "_QUZENIXD_COMPLETE").source()
    )
