"""What an alert about quzenixd itself says."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.runs import Owner
from quzenixd.text.alerts import Sender
from quzenixd.text.formats import duration, listed, local, plural, size
from quzenixd.text.safety import printable

_NO_DATABASE = "the database is not available"
_UNWATCHED = "Check the URL. A monitor that has never heard from this machine may raise no alarm when it stops."


class Notice(NamedTuple):
    headline: str
    text: str


def compose(notice: Notice, alert_id: str, sender: Sender, now: float, channels: tuple[str, ...]) -> Alert:
    title = f"quzenixd on {sender.node}: {notice.headline}"
    text = printable(f"{notice.text}\n\nNext: quzenixd status{sender.cli_options}")
    return Alert(alert_id, "daemon", None, sender.node, title, notice.headline, now, text, channels=channels)


def as_end(alert: Alert, incident: str) -> Alert:
    """Makes the alert the all-clear of an incident about the daemon."""
    return replace(alert, event="recovered", incident=incident)


def as_closing(alert: Alert, page: str) -> Alert:
    """Makes the alert the end of a page that has no incident. It is for pagers alone."""
    return replace(alert, event="closed", incident=page)


def page_expired(title: str) -> Notice:
    text = "This page was about a single event, so no recovery follows it. Closing it does not mean that it was fixed."
    return Notice(f"closed after a day: {title}", text)


def outage(error: str) -> Notice:
    meaning = "No job starts until the database is back. Results are held, and work resumes by itself."
    return Notice(_NO_DATABASE, f"{error}\n{meaning}")


def outage_for_wrap(error: str) -> Notice:
    meaning = (
        "Until it is back, `quzenixd wrap` starts no command, and the calls that it refuses are not run later. "
        "This alert comes once a day at most."
    )
    return Notice(_NO_DATABASE, f"{error}\n{meaning}")


def wrap_refused(name: str, reason: str) -> Notice:
    text = f"A call of `quzenixd wrap` started nothing: {reason}.\nThis alert comes once a day at most."
    return Notice(f"the wrapped command {name} does not run", text)


def database_back() -> Notice:
    return Notice("the database is available again", "Jobs start again.")


def failed_off_the_record(job: str, cause: str, output: str) -> Notice:
    text = (
        f"The wrapped command {job} failed: {cause}. The database was replaced or damaged while it ran, "
        "so the run is not in the history, is not retried, and opens no incident."
    )
    return Notice(f"{job} failed", f"{text}\n\n{output}".rstrip())


def disk_nearly_full(folder: str, free: int, given_back: int) -> Notice:
    text = f"The disk that holds {folder} had {size(free)} left. "
    if given_back:
        text += f"To keep the database working, {size(given_back)} of the jobs' output were removed. "
    text += "Until there is room, less of each long output is kept. If the disk fills up, no job starts."
    return Notice("the state's disk is nearly full", text)


def disk_has_room(folder: str, free: int) -> Notice:
    return Notice("the state's disk has room again", f"The disk that holds {folder} has {size(free)} left.")


def being_removed(jobs: int) -> Notice:
    text = (
        f"The package quzenixd is being removed, so this machine stops running its {plural(jobs, 'job')}. "
        "An upgrade of the system does that when it brings a new Python. Then build the package on the new system, "
        "install it, and run `systemctl enable --now quzenixd`. The config and the state are kept."
    )
    return Notice("it is being removed", text)


def python_gone(path: str) -> Notice:
    text = (
        f"{path} no longer runs quzenixd, as after an upgrade of the system that brings a new Python. "
        "Commands may fail to start, and after a restart or a reboot no job will run. Install quzenixd again."
    )
    return Notice("it cannot start again", text)


def python_back() -> Notice:
    return Notice("it can start again", "Its Python runs it, so it will come back after a restart or a reboot.")


def installed_again() -> Notice:
    return Notice("it is running again", "The package was being removed, and a daemon has now started.")


def config_rejected(errors: str) -> Notice:
    text = f"The jobs go on under the last good config. Fix this and reload:\n\n{errors}"
    return Notice("the config was rejected", text)


def config_accepted() -> Notice:
    return Notice("the config is good again", "The config file was accepted, and is in force.")


def web_down(error: str) -> Notice:
    return Notice("the web page is down", f"{error}\nJobs run, but no ping can arrive. Fix it and reload.")


def web_back() -> Notice:
    return Notice("the trouble with the web page is over", "The config's `web` is now in force as it is written.")


def node_gone(owner: Owner, zone: tzinfo) -> Notice:
    since = local(owner.renewed_at, zone)
    text = f"The node {owner.node} has not renewed its lease since {since}. The other nodes take over its runs."
    return Notice(f"the node {owner.node} is gone", text)


def node_back(node: str) -> Notice:
    return Notice(f"the node {node} is back", f"A daemon on {node} has renewed its lease.")


def node_given_up(node: str) -> Notice:
    text = f"No daemon has run on {node} for a week, so the alerts about it end here. It can still join again."
    return Notice(f"the node {node} is no longer expected", text)


def channel_failing(route: str, error: str, since: str) -> Notice:
    text = f"The channel {route} has been failing since {since}: {error}\nIts alerts wait, and are tried again."
    return Notice(f"the channel {route} keeps failing", text)


def heartbeat_failing(node: str, error: str, since: str) -> Notice:
    """Words the notice of a failing heartbeat. `node` is empty unless there can be several."""
    origin = f" from {node}" if node else ""
    text = f"Each request{origin} to heartbeat_url has failed since {since}: {error}\n{_UNWATCHED}"
    return Notice("the heartbeat keeps failing", text)


def pings_failing(jobs: Sequence[str], error: str, since: str) -> Notice:
    text = f"Pings of {listed(jobs, 20)} have been failing since {since}: {error}\n{_UNWATCHED}"
    whose = jobs[0] if len(jobs) == 1 else plural(len(jobs), "job")
    return Notice(f"the pings of {whose} keep failing", text)


def endpoint_mended(kind: str, place: str) -> Notice:
    what = {"channel": f"the channel {place}", "heartbeat": "the heartbeat"}.get(kind, "a host of ping URLs")
    return Notice(f"{what} has stopped failing", "Its latest try worked, or the config no longer has it.")


def holidays_mended() -> Notice:
    text = "The dates that were lacking are there now, or no window needs them any more."
    return Notice("the holidays' dates no longer run out", text)


def renames_mended() -> Notice:
    return Notice("no rename is refused any more", "The config in force has no `renamed_from` that is refused.")


def clock_set_back(seconds: float) -> Notice:
    text = (
        f"The clock went back by {duration(seconds)}, so it must have been wrong. Schedules go on from the new time, "
        "and slots that were recorded under the wrong clock may run again."
    )
    return Notice("the clock was set back", text)


def database_restored(jobs: Sequence[str], running: Sequence[str]) -> Notice:
    """Words the notice of a restored database.

    `running` are the jobs whose commands have outlived the database that knew of them.
    """
    text = "The database is an older copy, and does not know what has run since, so it starts no old work. "
    if jobs:
        text += "\n  ".join(["These jobs had slots that are now missed, or runs that are now cancelled:", *jobs])
    elif not running:
        text += "No job had a slot in that time. Runs that were started by hand are forgotten."
    if running:
        text += "\n  ".join(["\nThese still had a command running, which is ended after its grace:", *running])
    return Notice("the database was restored", text)


def runs_cut_off(jobs: Sequence[str]) -> Notice:
    """Words the notice of a node whose runs the one that noticed the restore could not know of."""
    text = "Another node has told of a restore of the database. It has also cancelled runs of these jobs on this node:"
    return Notice("a restore has cancelled more runs", "\n  ".join([text, *jobs]))


def test_alert(by: str) -> Notice:
    return Notice("test alert", f"{by} asked for this test. Nothing is wrong.")
