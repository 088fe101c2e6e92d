"""The `quzenixd` command, and its exit codes."""

import atexit
import gc
import os
import signal
import sys
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from quzenixd import __version__
from quzenixd.cli.location import where_options
from quzenixd.errors import BadConfig, Error
from quzenixd.text.safety import printable

_VERBS_BY_MODULE = {
    "query_verbs": ("status", "history", "why", "actions"),
    "output_verb": ("output",),
    "review_verbs": ("report", "plan"),
    "job_verbs": ("cancel", "ack", "pause", "resume", "forget", "test-alert"),
    "start_verbs": ("run", "start", "retry"),
    "rerun": ("rerun",),
    "config_verbs": ("check", "next", "import-crontab", "schema", "completion"),
    "serve": ("serve",),
    "daemon_verbs": ("reload", "restart", "token", "backup", "copy-state"),
    "wrap": ("wrap",),
}
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Verbs(UserDict[str, Any]):
    """A verb's module is imported only when the verb is asked for, since importing is most of what a verb does."""

    def __getitem__(self, name: str) -> click.Command:
        module = import_module(f"quzenixd.cli.{self.data[name]}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == name)


@click.group(
    commands=_Verbs({verb: module for module, verbs in _VERBS_BY_MODULE.items() for verb in verbs}),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80},
)
@click.version_option(__version__, prog_name="quzenixd")
@where_options
def cli(**_: object) -> None:
    """Runs commands and HTTP calls on schedule, retries failures, and tells a person.

    \b
    Examples:
      quzenixd status               is anything wrong?
      quzenixd why backup           what happened, and who was told
      quzenixd retry backup         after a fix
      quzenixd pause backup --for 2h

    Exit codes: 0 fine, 1 the job or action failed, 2 usage, 75 busy or not now, 78 bad configuration.
    """


def main() -> None:
    # If a parent left it ignored, the kernel would discard our commands' exit codes.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Importing makes many objects and no garbage, and nothing is worth collecting in a process that is ending.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        cli(prog_name="quzenixd")
    except Error as error:
        click.echo(printable(str(error) if isinstance(error, BadConfig) else f"quzenixd: {error}"), err=True)
        sys.exit(error.exit_code)
    except OSError as error:
        hint = ": try sudo" if isinstance(error, PermissionError) and os.geteuid() else ""
        click.echo(printable(f"quzenixd: {error.filename or 'error'}: {error.strerror}{hint}"), err=True)
        sys.exit(1)
