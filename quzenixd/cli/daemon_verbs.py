"""The verbs about the daemon itself."""

import os
import signal
import sys
import time
from contextlib import suppress

import click

from quzenixd.cli import printing
from quzenixd.cli.location import Place, with_place
from quzenixd.cli.remote import NoAnswer, Remote
from quzenixd.core.step import Refused
from quzenixd.core.words import plural


@click.command()
@with_place
def serve(place: Place) -> None:
    """Run the daemon in the foreground.

    SIGHUP reloads the config. SIGTERM or Ctrl-C stops it gracefully, and a second one at once.

    \b
    Example:
      quzenixd serve -c config.yaml
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGTERM, signal.SIGINT})
    from quzenixd import daemon

    # Without waiting for threads: one may be stuck in a lookup, or on a log that nobody reads.
    os._exit(daemon.serve(place.config, place.folder, place.cli_options))


def _daemon(place: Place) -> Remote:
    if not place.folder.daemon_running():
        raise Refused(f"no daemon is running on {place.folder.path}")
    return Remote(place.folder, 600)


@click.command()
@with_place
def reload(place: Place) -> None:
    """Have the daemon read its config again, and say what changed.

    A bad file changes nothing: the errors are printed, and the exit code is 78.

    \b
    Example:
      quzenixd reload
    """
    answer = _daemon(place).act("reload", None, {})
    changes = {what: answer[what] for what in ("added", "changed", "removed") if answer[what]}
    click.echo(f"Reloaded: {plural(answer['jobs'], 'job')}{'' if changes else ', none changed'}.")
    for what, names in changes.items():
        more = f" and {len(names) - 50:,} more" if len(names) > 50 else ""
        printing.paragraph(", ".join(names[:50]) + more, lead=f"  {what + ':':9}")
    for warning in answer["warnings"]:
        click.echo(f"warning: {warning}", err=True)


@click.command()
@with_place
def restart(place: Place) -> None:
    """After an upgrade: restart at the first moment with no attempt running.

    Until then the daemon goes on scheduling.

    \b
    Example:
      quzenixd restart
    """
    daemon = _daemon(place)
    answer = daemon.act("restart", None, {})
    if answer["running"]:
        click.echo(f"The daemon will restart when no attempt is running; now it has {answer['running']}.")
        return
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(NoAnswer):
            if (now := daemon.read("daemon", None, {}))["instance"] != answer["instance"]:
                click.echo(f"Restarted: quzenixd {now['version']} is running.")
                return
        with suppress(PermissionError):
            try:
                os.kill(answer["pid"], 0)
            except ProcessLookupError:
                break
        time.sleep(0.1)
    raise Refused("the daemon stopped and has not come back: see its log")


@click.command()
@with_place
def token(place: Place) -> None:
    """Print the web page's token.

    \b
    Example:
      quzenixd token
    """
    web = place.load(optional=False).config.web
    if web is None:
        raise Refused("the web page is off: add `web: {}` to the config, or see `quzenixd check` for a missing secret")
    if web.token:
        raise Refused("the token is the one that web.token sets in the config, and secrets from there are not printed")
    place.folder.create()
    click.echo(place.folder.token())


@click.command("copy-state")
@click.argument("url")
@with_place
def copy_state(place: Place, url: str) -> None:
    """Copy the SQLite state into an empty PostgreSQL database.

    Stop the daemon first. The source is left as it is.

    \b
    Example:
      quzenixd copy-state postgresql://quzenixd@db.example.org/quzenixd
    """
    import asyncio

    from quzenixd.host.witness import Witness
    from quzenixd.store import copy
    from quzenixd.store.postgres import postgres_database
    from quzenixd.store.sqlite import snapshot

    if not url.startswith(("postgresql://", "postgres://")):
        raise click.UsageError("the target must be a postgresql:// URL")
    if not place.folder.database.exists():
        raise Refused(f"there is no state in {place.folder.path}")
    if not place.folder.claim_for_daemon():
        raise Refused("stop the daemon first, or what it does from here on would be left behind")
    node = place.load(optional=True).config.node

    def progress(table: str, done: int, total: int) -> None:
        if done == total or sys.stderr.isatty() or (done and done % 100_000 == 0):
            start = "\r" if sys.stderr.isatty() else ""
            click.echo(f"{start}{table}: {done:,} of {total:,} rows", err=True, nl=done == total or not start)

    async def work() -> None:
        target = postgres_database(url, 900)
        with snapshot(place.folder.database) as source:
            try:
                await copy.copy_state(source, Witness(place.folder).read(), target, node, progress)
            finally:
                await source.close()
                await target.close()

    asyncio.run(work())
    click.echo("Copied. Set `database` in the config to that URL, and start the nodes.")
