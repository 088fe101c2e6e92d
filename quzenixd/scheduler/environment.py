"""What an engine is built from, besides its config and its database. The simulation brings its own."""

import os
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from quzenixd.alerts import ping_request
from quzenixd.alerts.channels.oauth_tokens import OAuthTokens
from quzenixd.core.model.decision import Decision
from quzenixd.core.model.events import HeldAttempt
from quzenixd.execution.actions import Actions
from quzenixd.execution.fingerprinter import Fingerprinter
from quzenixd.holder.process_table import boot_id
from quzenixd.host import descriptors
from quzenixd.host.clock import Clock
from quzenixd.host.holders import Holders
from quzenixd.host.kept_output import OutputFolder
from quzenixd.host.logs import Log
from quzenixd.host.network import Network
from quzenixd.host.outage_marker import OutageMarker
from quzenixd.host.output_room import OutputRoom
from quzenixd.host.presence import Presence
from quzenixd.host.state_folder import StateFolder
from quzenixd.text.daemon_alerts import Notice

LONGEST_SLEEP_SECONDS = 2  # a jump of the clock is noticed within this


@dataclass(frozen=True, kw_only=True)
class Machine:
    """This is all that an engine needs from outside, so a simulation can stand in for it."""

    clock: Clock
    log: Log
    presence: Presence
    actions: Actions
    held_attempts: Callable[[], list[HeldAttempt]]
    outputs: OutputFolder
    output_room: OutputRoom
    disk_marker: OutageMarker
    oauth_tokens: OAuthTokens
    is_being_removed: Callable[[], bool]  # the package is, so no daemon will follow this one
    shares: descriptors.Shares
    boot_id: str
    pid: int
    draw_id: Callable[[], int]
    keyed_digest: Callable[[str], str]  # of a text that may hold a secret
    send_ping: Callable[[str, str | None], Awaitable[str | None]]  # to a URL, through a proxy. Returns what went wrong
    close: Callable[[], Awaitable[None]]
    fingerprinter: Fingerprinter | None = None  # a simulated machine has no files to look at


def this_machine(folder: StateFolder, log: Log) -> Machine:
    clock, shares = Clock(), descriptors.shares()
    network = Network(reuse=shares.idle_connections)
    fingerprinter = Fingerprinter(folder)
    return Machine(
        clock=clock,
        log=log,
        presence=Presence(folder),
        actions=Actions(folder, network, clock),
        held_attempts=Holders(folder).held_attempts,
        outputs=OutputFolder(folder),
        output_room=OutputRoom(folder),
        disk_marker=OutageMarker(folder, "disk-full"),
        oauth_tokens=OAuthTokens(folder, clock, log),
        is_being_removed=partial(os.path.lexists, folder.path / "removing"),
        shares=shares,
        boot_id=boot_id(),
        pid=os.getpid(),
        draw_id=partial(random.getrandbits, 128),
        keyed_digest=fingerprinter.digest,
        send_ping=partial(ping_request.send, network),
        close=network.close,
        fingerprinter=fingerprinter,
    )


@dataclass(frozen=True, kw_only=True)
class Role:
    """A role says what the process is there for. The defaults are those of a verb that acts while no daemon runs."""

    daemon: bool = False
    cli_options: str = ""  # what a command line needs in order to find this config
    recovers: frozenset[str] = frozenset()  # the jobs whose dead owners a process other than a daemon clears away
    reaches_out: bool = True  # false: it sends no ping, and leaves alerts in the outbox
    sends_backlog: bool = False  # a `pause` should not wait for a mail server
    outage_notice: Callable[[str], Notice | None] = lambda _: None  # a verb's caller sees the error
    longest_sleep: float = LONGEST_SLEEP_SECONDS
    on_turn: Callable[[], None] = lambda: None
    on_commit: Callable[[Sequence[Decision]], None] | None = None  # gets one job's decisions
