"""The verb that becomes the daemon, which keeps in memory all that this module imports."""

import os
import signal

import click

from quzenixd.cli.location import Location, with_location
from quzenixd.host import init
from quzenixd.host.own_process import DAEMON_SIGNALS


@click.command()
@with_location
def serve(location: Location) -> None:
    """Run the daemon in the foreground.

    SIGHUP reloads the config. SIGTERM or Ctrl-C stops it gracefully, and a second one at once. SIGUSR2 is like
    a stop, but running commands go on, and the next daemon adopts them.

    \b
    Example:
      quzenixd serve -c config.yaml
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, DAEMON_SIGNALS)
    init.fork_if_first(DAEMON_SIGNALS)
    from quzenixd.host import tls

    tls.import_aiohttp_without_certificates()
    from quzenixd import daemon

    # Without waiting for threads: one may be stuck in a lookup, or on a log that nobody reads.
    os._exit(daemon.serve(location.config, location.folder, location.cli_options))
