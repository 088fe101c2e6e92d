"""The verbs about the daemon itself."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click

from quzenixd.cli import printing
from quzenixd.cli.location import Location, with_location
from quzenixd.cli.remote import Remote
from quzenixd.errors import NoAnswer, Refused
from quzenixd.holder.folder import replace_durably
from quzenixd.service.answers import DaemonStatus, Done, Reloaded, Restarting
from quzenixd.text.formats import listed, plural, size


def _daemon(location: Location) -> Remote:
    if not location.folder.daemon_running():
        raise Refused(f"no daemon is running on {location.folder.path}")
    return Remote(location.folder, 600)


@click.command()
@with_location
def reload(location: Location) -> None:
    """Have the daemon read its config again, and say what changed.

    A bad file changes nothing: the errors are printed, and the exit code is 78.

    \b
    Example:
      quzenixd reload
    """
    answer = _daemon(location).act("reload", None, {}, Reloaded)
    renamed = [f"{former} to {name}" for former, name in answer.renamed.items()]
    changes = {"added": answer.added, "renamed": renamed, "changed": answer.changed, "removed": answer.removed}
    unchanged = "" if any(changes.values()) else ", none changed"
    click.echo(f"Reloaded: {plural(answer.jobs, 'job')}{unchanged}.")
    for what, names in changes.items():
        if names:
            printing.paragraph(listed(names, 50), lead=f"  {what + ':':9}")
    for note in answer.notes:
        printing.paragraph(note)
    for warning in answer.warnings:
        click.echo(f"warning: {warning}", err=True)


@click.command()
@with_location
def restart(location: Location) -> None:
    """After an upgrade: restart the daemon.

    Running commands go on, and the new daemon adopts them. Requests in flight get shutdown_grace_seconds to end.

    \b
    Example:
      quzenixd restart
    """
    daemon = _daemon(location)
    answer = daemon.act("restart", None, {}, Restarting)
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(NoAnswer):
            now = daemon.read("daemon", None, {}, DaemonStatus)
            if now.instance != answer.instance:
                click.echo(f"Restarted: quzenixd {now.version} is running.")
                return
            deadline = time.monotonic() + 120  # it still waits for a request
        with suppress(PermissionError):
            try:
                os.kill(answer.pid, 0)
            except ProcessLookupError:
                break
        time.sleep(0.1)
    raise Refused("the daemon stopped and has not come back: see its log")


@click.command()
@with_location
def token(location: Location) -> None:
    """Print the web page's token.

    \b
    Example:
      quzenixd token
    """
    web = location.load(optional=False).config.web
    if web is None and location.folder.daemon_running():  # it may have a secret that is out of reach here
        click.echo(_daemon(location).read("token", None, {}, Done).message)
        return
    if web is None:
        raise Refused("the web page is off: add `web: {}` to the config, or see `quzenixd check` for a missing secret")
    if web.token:
        raise Refused("the token is the one that web.token sets in the config, and secrets from there are not printed")
    location.folder.create()
    click.echo(location.folder.token())


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False, readable=False))
@with_location
def backup(location: Location, file: Path) -> None:
    """Write a whole copy of the SQLite state, also while the daemon runs.

    An earlier copy is replaced only by one that has passed SQLite's integrity check.

    \b
    Example:
      quzenixd backup /var/backups/quzenixd.db
    """
    from quzenixd.store.sqlite import copy_file, holds_a_state

    location = location.or_personal(create=False)
    database, target = location.folder.database, file.resolve()
    if location.load(optional=True).config.database is not None:
        raise Refused("the state is in PostgreSQL: back it up with pg_dump")
    if not database.exists():
        raise Refused(f"there is no state in {location.folder.path}")
    if target.parent == database.parent.resolve() or (target.exists() and not target.is_file()):
        raise Refused("name an ordinary file outside the state folder")
    if target.exists() and target.stat().st_size and not holds_a_state(target):
        raise Refused(f"{file} is not a backup of quzenixd, or cannot be read as one: name another file, or remove it")

    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".quzenixd-") as folder:
        draft = Path(folder, "state.db")
        draft.touch(0o600)
        copy_file(database, draft)
        replace_durably(draft, target)  # so an earlier copy stays until this one is whole and checked
    click.echo(f"Wrote {size(target.stat().st_size)} to {file}.")


@click.command("copy-state")
@click.argument("url")
@with_location
def copy_state(location: Location, url: str) -> None:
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
    if not location.folder.database.exists():
        raise Refused(f"there is no state in {location.folder.path}")
    if not location.folder.lock_for_daemon():
        raise Refused("stop the daemon first, or its later changes would be missing from the copy")
    node = location.load(optional=True).config.node

    def progress(table: str, done: int, total: int) -> None:
        if done == total or sys.stderr.isatty() or (done and done % 100_000 == 0):
            start = "\r" if sys.stderr.isatty() else ""
            click.echo(f"{start}{table}: {done:,} of {total:,} rows", err=True, nl=done == total or not start)

    async def work() -> None:
        target, witness = postgres_database(url, 900), Witness(location.folder)
        with snapshot(location.folder.database) as source:
            try:
                witness.note_copy(await copy.copy_state(source, witness.read(), target, node, progress))
            finally:
                await source.close()
                await target.close()

    asyncio.run(work())
    click.echo("Copied. Set `database` in the config to that URL, and start the nodes.")
