"""The verbs about a config, which need no daemon."""

import sys
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from quzenixd import __version__
from quzenixd.cli import daemon_view, printing
from quzenixd.cli.location import Location, job_argument, json_option, with_location
from quzenixd.cli.remote import caller
from quzenixd.core.calendar.parsing import parse_name, parse_time, suggestion
from quzenixd.core.model.keys import bears_on
from quzenixd.errors import BadConfig, Error, Misconfigured, NotFound, Refused, Unavailable, UsageError, reading_input
from quzenixd.text.formats import iso, local, plural, relative
from quzenixd.text.safety import one_line, printable

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from quzenixd.config.load import Loaded
    from quzenixd.config.settings import Config
    from quzenixd.core.model.job import Job

_PATH = click.Path(path_type=Path, readable=False)
_ON_REQUEST = ("Worst case",)
_MOST_PLACES = 10


def _configured(name: str, jobs: Mapping[str, "Job"]) -> "Job":
    with reading_input():
        job = jobs.get(parse_name(name))
    if job is None:
        raise NotFound(f"there is no job {name}{suggestion(name, jobs)}")
    return job


@click.command()
@job_argument(required=False)
@click.option("--database", is_flag=True, help="Also see whether this release can use the database.")
@click.option("--upgrade", is_flag=True, help="Name every place whose meaning has changed since 2.0.0.")
@click.option("-v", "--verbose", is_flag=True, help="Also say how long each run can take at worst.")
@click.option("-q", "--quiet", is_flag=True, help="Print only problems.")
@click.option("--with", "trial", type=_PATH, metavar="FILE", help="As if this file were included.")
@click.option("--as", "name", type=_PATH, metavar="NAME", help="The file that it would replace or become.")
@json_option
@with_location
def check(
    location: Location,
    job: str | None,
    database: bool,
    upgrade: bool,
    verbose: bool,
    quiet: bool,
    trial: Path | None,
    name: Path | None,
    as_json: bool,
) -> None:
    """Validate the config, and print each job's policy.

    \b
    Examples:
      quzenixd check
      quzenixd check backup --json
      quzenixd check --quiet --with /tmp/new.yaml --as jobs.d/shop.yaml
    """
    from quzenixd.config import last_good, schema
    from quzenixd.config.load import load
    from quzenixd.config.sources import RULES, Sources

    sources = Sources(location.config)
    if trial:
        sources.try_out(trial, name)
    elif name:
        raise click.UsageError("--as goes with --with FILE")
    accepted = last_good.sources(location.folder)
    shows_changes = upgrade or (accepted.rules < RULES if accepted else not quiet)
    daemon = daemon_view.take_zone(location)
    loaded = load(sources, lenient=True, wants_changes=shows_changes)
    config = loaded.config
    if errors := loaded.tolerated + (loaded.emptied(accepted) if accepted else []):
        if shows_changes:
            _print_changes(loaded, None, everywhere=upgrade)
        raise BadConfig(*errors)
    # Another release would judge by other rules.
    tried = daemon_view.try_config(location, sources) if daemon and daemon.version == __version__ else None
    if database:
        _check_database(location, config)
    if as_json or not quiet:
        config = _with_recorded_times(location, config)
    jobs, masker = config.jobs, config.masker
    chosen = [_configured(job, jobs)] if job else list(jobs.values())
    if as_json:
        printing.print_json({"jobs": {each.name: schema.resolved(each, masker) for each in chosen}})
    elif not quiet:
        _print_policies(config, chosen, verbose=verbose)
    unreachable = [f"{problem} (this is an error if the daemon lacks it too)" for problem in loaded.out_of_reach]
    for warning in (*(tried.warnings if tried else unreachable), *_warnings(location, loaded, chosen)):
        click.echo(printable(f"warning: {masker.text(warning)}"), err=True)
    if shows_changes:
        _print_changes(loaded, chosen[0].name if job else None, everywhere=upgrade)


def _warnings(location: Location, loaded: "Loaded", jobs: list["Job"]) -> list[str]:
    from quzenixd.config import missing_paths, script_warnings, shared_home
    from quzenixd.text import holidays

    return [
        *missing_paths.warnings(jobs, location.config.absolute().parent),
        *script_warnings.warnings(jobs),
        *shared_home.warnings(jobs, location.folder.path),
        *(notice.text for notice in holidays.ending(loaded.config.windows, time.time())),
        *loaded.warnings,
    ]


def _print_policies(config: "Config", jobs: list["Job"], *, verbose: bool) -> None:
    from quzenixd.text import holidays, zones

    now = time.time()
    for job in jobs:
        printing.paragraph(job.name, colour="cyan")
        for heading, text in config.describe(job, now).items():
            if verbose or heading not in _ON_REQUEST:
                printing.paragraph(text, lead=f"  {heading + ':':12}")
            if heading == "Schedule" and job.enabled and (changes := zones.clock_changes(job.slots, now)):
                printing.paragraph(changes, lead=f"  {'Clock:':12}")
        click.echo()
    windows = config.windows
    if len(jobs) < len(config.jobs):
        windows = {name: windows[name] for job in jobs for name in (*job.skip_during, *job.quiet_during)}
    for sentence in holidays.coming_year(windows, now):
        printing.paragraph(sentence)
    printing.paragraph(f"The time zone is {config.timezone.key}, where it is {local(now, config.timezone)} now.")
    if config.channels:
        printing.paragraph(f"Alerts about the daemon go to {', '.join(config.daemon_notify) or 'the log only'}.")
    if config.report:
        printing.paragraph(f"The report goes to {', '.join(config.report.notify) or 'the log only'}.")
    counts = f"{plural(len(config.jobs), 'job')}, {plural(len(config.channels), 'channel')}"
    printing.paragraph(f"The config is valid: {counts}.")


def _print_changes(loaded: "Loaded", job: str | None, *, everywhere: bool) -> None:
    from quzenixd.text import upgrade

    changed = [problem for problem in loaded.changed if job is None or bears_on(problem.key, job)]
    for line in upgrade.notes(changed, None if everywhere else _MOST_PLACES):
        click.echo(printable(line), err=True)


def _with_recorded_times(location: Location, config: "Config") -> "Config":
    """A job that was renamed keeps the `H` times of its first name, and only the record is sure to know that."""
    from quzenixd.config.renames import has_hashed_times

    if not any(map(has_hashed_times, config.jobs.values())):
        return config
    from quzenixd.cli.record import Record

    with suppress(Error, OSError), closing(Record(location, config)) as record:
        return record.with_recorded_times()
    return config


def _check_database(location: Location, config: "Config") -> None:
    """Checks that the database can be used. One that is only down may well be usable, so it gets a warning."""
    from quzenixd.cli.record import Record

    try:
        with closing(Record(location, config)) as record:
            record.stored_format()
    except Unavailable as error:
        if isinstance(error, Misconfigured) and config.database != "":  # "": its URL is not available here
            raise
        click.echo(printable(f"warning: the database could not be checked: {error}"), err=True)


@click.command("next")
@job_argument("what", metavar="JOB_OR_EXPRESSION")
@click.option("-n", "most", type=click.IntRange(1, 100_000), default=5, metavar="N", help="How many slots (5).")
@click.option("--after", metavar="TIME", help="Start from this time instead of now.")
@click.option("--timezone", metavar="ZONE", help="The zone of an expression, or the zone to show a job's slots in.")
@json_option
@with_location
def next_slots(
    location: Location, what: str, most: int, after: str | None, timezone: str | None, as_json: bool
) -> None:
    """List the coming slots of a job or an expression.

    \b
    Examples:
      quzenixd next backup
      quzenixd next "30 2 * * *" --timezone Europe/Berlin -n 3
    """
    from quzenixd.core.calendar.schedule import parse_schedule, parse_zone
    from quzenixd.core.calendar.windows import slots_outside
    from quzenixd.text import schedules

    with reading_input():
        zone = parse_zone(timezone) if timezone else None
    windows = remark = None
    if " " in what.strip() or not what.strip(".*") or what.startswith(("@", "*")):
        try:
            schedule = parse_schedule(what, zone or _host_zone())
        except ValueError as error:
            raise UsageError(f"{one_line(what, 60)!r} will not do: {error}") from None
    else:
        daemon_view.take_zone(location)
        config = _with_recorded_times(location, location.load(optional=False).config)
        job = _configured(what, config.jobs)
        head = config.head(job)
        schedule, windows = head.slots, head.windows
        if job.after:
            remark = f"{job.name} runs after each success of {job.after}, so its slots are those of {head.name}."
        elif windows:
            remark = f"Slots in these windows are left out: {', '.join(windows.names)}."
    zone, now = zone or schedule.zone, time.time()
    with reading_input():
        coming = slots_outside(windows, schedule, parse_time(after, zone, now) if after else now)
    slots = list(islice(coming, most))
    if as_json:
        printing.print_json([iso(slot, zone) for slot in slots])
        return
    for slot in slots:
        click.echo(f"{datetime.fromtimestamp(slot, zone):%a %Y-%m-%d %H:%M:%S %Z}  ({relative(slot, now)})")
    if not slots:
        printing.paragraph(schedules.without_slots(schedule, windows))
    if remark:
        printing.paragraph(remark)


def _host_zone() -> "ZoneInfo":
    from quzenixd.config import host_zone

    zone, problem, _ = host_zone.find()
    if problem:
        raise UsageError(f"{problem}: give --timezone, or correct TZ")
    return zone


@click.command("import-crontab")
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--system", is_flag=True, help="The crontab has a user column, as /etc/crontab has.")
@with_location
def import_crontab(_: Location, file: BinaryIO, system: bool) -> None:
    """Print a config that does what a crontab did.

    What cannot be carried over is named on standard error. It exits 1 if a line could not be read.

    \b
    Examples:
      crontab -l | quzenixd import-crontab > jobs.yaml
      quzenixd import-crontab /etc/crontab --system
    """
    from quzenixd.config import nul_characters
    from quzenixd.config.crontab import importer

    data = file.read(importer.MOST_BYTES + 1)
    if len(data) > importer.MOST_BYTES:
        raise Refused("the crontab is larger than the limit of 1 MiB")
    if b"\0" in data:
        line, problem = nul_characters.explain(data)
        raise Refused(f"line {line} of the crontab: {problem}")
    imported = importer.import_crontab(data.decode("utf-8-sig", errors="replace"), system=system, owner=caller())
    click.echo(imported.yaml.encode(), nl=False)
    for note in imported.notes:
        click.echo(printable(note), err=True)
    if imported.unread:
        sys.exit(1)


@click.command()
@with_location
def schema(_: Location) -> None:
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
