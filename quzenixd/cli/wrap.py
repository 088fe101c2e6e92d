"""`wrap`: the lock, retries, counter, alerts and pings for a line that stays in cron."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from quzenixd.cli.location import Location, with_location
from quzenixd.core.calendar.parsing import parse_name
from quzenixd.errors import Error, Exposed, reading_input
from quzenixd.host.state_folder import DEFAULT_CONFIG

if TYPE_CHECKING:
    from quzenixd.config.settings import Config


def _option(flag: str, key: str, kind: str, metavar: str, meaning: str) -> Callable[[Any], Any]:
    """Makes an option whose value is read as the config reads that key."""

    def read(_: click.Context, __: click.Parameter, text: str | None) -> object:
        from quzenixd.config import values

        try:
            if text and kind == "retry_on":
                return tuple(map(values.retry_item, text.strip("[]").replace(",", " ").split()))
            if text and kind == "backoff":
                return values.choose(text, ("fixed", "linear", "exponential"))
            return values.SINGLE[kind].read(text) if text else None
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    variable = "QUZENIXD_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, key, callback=read, envvar=variable, metavar=metavar, help=meaning)


class _AfterDashes(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = list(args)
        try:
            if "--" not in args and len(args) > 1 and not ctx.resilient_parsing:
                raise click.UsageError("put -- before the command, or its options would be taken for wrap's", ctx)
            return super().parse_args(ctx, args)
        except click.UsageError:
            if not (ctx.resilient_parsing or os.isatty(2)):
                lenient = self.make_context(
                    None, typed, ctx.parent, resilient_parsing=True, ignore_unknown_options=True
                )
                _tell_of_a_wrong_line(lenient)
            raise


def _tell_of_a_wrong_line(context: click.Context) -> None:
    """A crontab's line often throws its errors away. The error itself may quote a secret."""
    from quzenixd.cli.wrapped_run import tell_of_refusal

    with suppress(ValueError, Error, OSError):
        name, location = parse_name(context.params.get("name") or ""), Location.of(context).or_personal(create=False)
        if os.access(location.folder.path, os.W_OK):
            config = location.load(optional=True, to_act=True).config
            tell_of_refusal(location, config, name, "its command line is wrong, and prints why when it is run by hand")


@click.command(cls=_AfterDashes)
@click.argument("name")
@click.argument("command", nargs=-1, required=True)
@_option("--max-retries", "max_retries", "count", "N", "Attempts after the first (3).")
@_option("--retry-delay", "retry_delay_seconds", "seconds", "TIME", "The first wait (60).")
@_option("--backoff", "backoff", "backoff", "B", "fixed, linear or exponential.")
@_option("--retry-on", "retry_on", "retry_on", "LIST", "Exit codes and outcomes, or any (75).")
@_option("--timeout", "timeout_seconds", "period", "TIME", "The limit for each attempt (23h).")
@_option("--ping-url", "ping_url", "secret_url", "URL", "Fetched after a success.")
@with_location
def wrap(location: Location, name: str, command: tuple[str, ...], **options: Any) -> None:
    """Give a crontab line the lock, retries, alerts and pings.

    It needs no daemon, is silent on success, and exits with the last attempt's code (124 for a timeout, 75 if
    another call is still at work or only_if says not now).

    With `>file` or `| program`, the command's standard output goes there, unless its errors do too.

    Each option can also be set as QUZENIXD_MAX_RETRIES and so on.

    \b
    Example:
      quzenixd wrap backup --max-retries 2 --retry-on any -- /opt/backup.sh
    """
    from quzenixd.cli.wrapped_run import run_wrapped, tell_of_refusal
    from quzenixd.config import last_good

    with reading_input():
        name = parse_name(name)
    if location.config != DEFAULT_CONFIG and not (
        os.access(location.config, os.F_OK) or os.access(location.folder.path, os.F_OK)
    ):
        location.load(optional=False)  # fails here, so that a mistyped -c leaves no state folder behind
    location = location.or_personal(create=True)
    before_upgrade = None if location.folder.daemon_running() else last_good.of_earlier_release(location.folder)
    config = _config(location)
    if conflict := _conflict(name, config):
        tell_of_refusal(location, config, name, conflict)
        raise click.UsageError(conflict)
    given = {key: value for key, value in options.items() if value is not None}
    # All is closed and flushed by then, and taking the modules apart would only add to each call.
    os._exit(run_wrapped(location, config, name, command, given, before_upgrade))


def _conflict(name: str, config: "Config") -> str | None:
    if name in config.jobs:
        return f"{name} is a job in the config: give the wrapped command another name"
    if renamed := next((job.name for job in config.jobs.values() if job.renamed_from == name), None):
        return f"{name} is now the job {renamed} in the config: remove this call, or give it another name"
    return None


def _config(location: Location) -> "Config":
    """Loads the config.

    On a host with no daemon, this is what keeps the last good one: a typo must not stop every crontab line.
    """
    from quzenixd.config import last_good

    absent = location.config == DEFAULT_CONFIG and not os.access(location.config, os.R_OK)
    try:
        loaded = location.load(optional=absent, to_act=True)
    except Exposed:  # the command is root's own, so it runs all the same
        return location.load(optional=True, to_act=True).config
    if not (absent or loaded.tolerated or loaded.objections() or location.folder.daemon_running()):
        with suppress(OSError):
            location.folder.create()
            last_good.keep(location.folder, loaded)
    return loaded.config
