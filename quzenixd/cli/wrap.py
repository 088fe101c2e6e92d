"""`wrap`: the lock, retries, counter, alerts and pings for a line that stays in cron."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from quzenixd.cli.place import Place, with_place
from quzenixd.core.words import parse_name
from quzenixd.host.state_folder import DEFAULT_CONFIG


def _option(flag: str, key: str, kind: str, metavar: str, meaning: str) -> Callable[[Any], Any]:
    """Read as the config reads that key."""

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


@click.command()
@click.argument("name")
@click.argument("command", nargs=-1, required=True)
@_option("--max-retries", "max_retries", "count", "N", "Attempts after the first (3).")
@_option("--retry-delay", "retry_delay_seconds", "seconds", "TIME", "The first wait (60).")
@_option("--backoff", "backoff", "backoff", "B", "fixed, linear or exponential.")
@_option("--retry-on", "retry_on", "retry_on", "LIST", "Exit codes and outcomes, or any (75).")
@_option("--timeout", "timeout_seconds", "period", "TIME", "The limit for each attempt (23h).")
@_option("--ping-url", "ping_url", "secret_url", "URL", "Fetched after a success.")
@with_place
def wrap(place: Place, name: str, command: tuple[str, ...], **options: Any) -> None:
    """Give a crontab line the lock, retries, alerts and pings.

    It needs no daemon, is silent on success, and exits with the last attempt's code (124 for a timeout, 75 if
    another call is still at work). Each option can also be set as QUZENIXD_MAX_RETRIES and so on.

    \b
    Example:
      quzenixd wrap backup --max-retries 2 --retry-on any -- /opt/backup.sh
    """
    from quzenixd.cli.wrapped_run import run_wrapped
    from quzenixd.core.job import Command

    name, place = parse_name(name), place.or_personal(create=True)
    no_config = place.config == DEFAULT_CONFIG and not os.access(place.config, os.R_OK)
    config = place.load(optional=no_config).config
    if name in config.jobs:
        raise click.UsageError(f"{name} is a job in the config: give the wrapped command another name")
    template = config.template
    assert isinstance(template.action, Command)
    given = {key: value for key, value in options.items() if value is not None}
    cap = max(template.max_retry_delay_seconds, given.get("retry_delay_seconds", 0))
    action = replace(template.action, command=command, stdin="", inherits=True)
    job = replace(
        template,
        name=name,
        action=action,
        enabled=True,
        overlap="skip",
        fault=None,
        max_retry_delay_seconds=cap,
        **given,
    )
    sys.exit(run_wrapped(place, config, job))
