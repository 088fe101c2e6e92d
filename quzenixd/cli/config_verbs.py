"""The verbs about a config, which need no daemon."""

import os
import sys
import time
from collections.abc import Container, Iterable, Mapping
from contextlib import closing, suppress
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import click

from quzenixd import __version__
from quzenixd.cli import daemon_view, printing
from quzenixd.cli.location import Location, complete_job, jobs_argument, json_option, with_location
from quzenixd.core.calendar.parsing import is_pattern, parse_name, parse_time, suggestion
from quzenixd.core.model.keys import bears_on
from quzenixd.errors import BadConfig, Error, Misconfigured, NotFound, Refused, Unavailable, UsageError, reading_input
from quzenixd.host.caller import caller
from quzenixd.text.formats import iso, local, plural, relative
from quzenixd.text.safety import one_line, printable

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from quzenixd.config.load import Loaded
    from quzenixd.config.settings import Config
    from quzenixd.core.calendar.schedule import Schedule
    from quzenixd.core.calendar.windows import Windows
    from quzenixd.core.model.job import Job

_PATH = click.Path(path_type=Path, readable=False)
_ON_REQUEST = ("Worst case",)
_MOST_PLACES = 10


class _Timing(NamedTuple):
    schedule: "Schedule"
    windows: "Windows | None" = None
    remark: str | None = None
    done_ahead: Container[float] = ()


def _configured(location: Location, targets: Iterable[str], config: "Config") -> list["Job"]:
    """Returns the jobs that the names and patterns mean, each once."""
    jobs = config.jobs
    names: list[str] = []
    for typed in targets:
        if is_pattern(typed):
            matches = [name for name in jobs if fnmatchcase(name, typed)]
            if not matches:
                raise NotFound(f"no job matches {one_line(typed, 200)}")
            names += matches
            continue
        with reading_input():
            name = parse_name(typed)
        names.append(name if name in jobs else _present_name(location, config, name))
        if names[-1] not in jobs:
            raise NotFound(f"there is no job {typed}{suggestion(typed, jobs)}")
    return [jobs[name] for name in dict.fromkeys(names)]


def _present_name(location: Location, config: "Config", name: str) -> str:
    """Only the record knows a job's former names, once `renamed_from` has been taken out."""
    from quzenixd.cli.record import Record

    with suppress(Error, OSError), closing(Record(location, config)) as record:
        return record.present_name(name)
    return name


@click.command()
@jobs_argument()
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
    jobs: tuple[str, ...],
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
    masker = config.masker
    chosen = _configured(location, jobs, config) if jobs else list(config.jobs.values())
    if as_json:
        printing.print_json({"jobs": {each.name: schema.resolved(each, masker) for each in chosen}})
    elif not quiet:
        _print_policies(config, chosen, verbose=verbose)
    unreachable = [f"{problem} (this is an error if the daemon lacks it too)" for problem in loaded.out_of_reach]
    for warning in (*(tried.warnings if tried else unreachable), *_warnings(location, loaded, chosen)):
        click.echo(printable(f"warning: {masker.text(warning)}"), err=True)
    if shows_changes:
        _print_changes(loaded, chosen if jobs else None, everywhere=upgrade)


def _warnings(location: Location, loaded: "Loaded", jobs: list["Job"]) -> list[str]:
    from quzenixd.config import age_warnings, missing_paths, script_warnings, shared_home
    from quzenixd.text import holidays, schedules

    return [
        *missing_paths.warnings(jobs, location.config.absolute().parent),
        *script_warnings.warnings(jobs),
        *age_warnings.warnings(loaded.config, jobs, time.time()),
        *(f"{job.name}: {text}" for job in jobs if (text := schedules.empty_months(job, time.time()))),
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


def _print_changes(loaded: "Loaded", jobs: list["Job"] | None, *, everywhere: bool) -> None:
    from quzenixd.text import upgrade

    changed = [each for each in loaded.changed if jobs is None or any(bears_on(each.key, job.name) for job in jobs)]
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
@click.argument("what", nargs=-1, required=True, metavar="JOB_OR_EXPRESSION...", shell_complete=complete_job)
@click.option("-n", "most", type=click.IntRange(1, 100_000), default=5, metavar="N", help="How many slots (5).")
@click.option("--after", metavar="TIME", help="Start from this time instead of now.")
@click.option("--timezone", metavar="ZONE", help="The zone of an expression, or the zone to show a job's slots in.")
@json_option
@with_location
def next_slots(
    location: Location, what: tuple[str, ...], most: int, after: str | None, timezone: str | None, as_json: bool
) -> None:
    """List the coming slots of a job or an expression.

    \b
    Examples:
      quzenixd next backup
      quzenixd next "30 2 * * *" --timezone Europe/Berlin -n 3
    """
    from quzenixd.core.calendar.schedule import parse_zone
    from quzenixd.core.calendar.windows import slots_outside
    from quzenixd.text import schedules

    with reading_input():
        given_zone = parse_zone(timezone) if timezone else None
    timings = _timings(location, what, given_zone)
    is_one = len(what) == 1 and (_is_expression(what[0]) or not is_pattern(what[0]))
    now, listing = time.time(), {}
    for name, (schedule, windows, remark, done_ahead) in timings.items():
        zone = given_zone or schedule.zone
        with reading_input():
            coming = slots_outside(windows, schedule, parse_time(after, zone, now) if after else now)
        slots = list(islice((slot for slot in coming if slot not in done_ahead), most))
        if as_json:
            listing[name] = [iso(slot, zone) for slot in slots]
            continue
        if not is_one:
            printing.paragraph(name, colour="cyan")
        for slot in slots:
            click.echo(f"{datetime.fromtimestamp(slot, zone):%a %Y-%m-%d %H:%M:%S %Z}  ({relative(slot, now)})")
        if not slots:
            printing.paragraph(schedules.without_slots(schedule, windows))
        if remark:
            printing.paragraph(remark)
    if as_json:
        printing.print_json(next(iter(listing.values())) if is_one else listing)


def _is_expression(what: str) -> bool:
    return " " in what.strip() or not what.strip(".") or what.startswith("@") or "/" in what


def _timings(location: Location, what: tuple[str, ...], zone: "ZoneInfo | None") -> dict[str, _Timing]:
    from quzenixd.core.calendar.schedule import parse_schedule

    found = {}
    for expression in filter(_is_expression, what):
        try:
            found[expression] = _Timing(parse_schedule(expression, zone or _host_zone()))
        except ValueError as error:
            raise UsageError(f"{one_line(expression, 60)!r} will not do: {error}") from None
    if targets := [each for each in what if not _is_expression(each)]:
        daemon_view.take_zone(location)
        config = _with_recorded_times(location, location.load(optional=False).config)
        jobs = _configured(location, targets, config)
        done = _done_ahead(location, config, {config.head(job).name for job in jobs})
        found |= {job.name: _timing_of(job, config.head(job), done) for job in jobs}
    return found


def _done_ahead(location: Location, config: "Config", names: set[str]) -> Mapping[str, Container[float]]:
    """Only the record knows which slots an edit has moved after they had their turn."""
    if not (config.database or os.access(location.folder.database, os.R_OK)):
        return {}
    from quzenixd.cli.record import Record

    with suppress(Error, OSError), closing(Record(location, config)) as record:
        return record.done_ahead(names)
    return {}


def _timing_of(job: "Job", head: "Job", done_ahead: Mapping[str, Container[float]]) -> _Timing:
    from quzenixd.text import schedules

    remark = " ".join(schedules.about_listed_slots(job, head))
    return _Timing(head.slots, head.windows, remark, done_ahead.get(head.name, ()))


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
