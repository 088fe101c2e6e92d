"""How things stand, in one line that says no more than is known."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from quzenixd.service.answers import PeerStatus
from quzenixd.service.status import Assessment, Overview
from quzenixd.text import peers as peer_words
from quzenixd.text import verdicts as words


class OverallState(NamedTuple):
    level: Literal["bad", "unsure", "good"]
    headline: str


def verdict(view: Overview, concerns: Sequence[str], peers: Sequence[PeerStatus] = ()) -> OverallState:
    """Returns the worst verdict that holds."""
    daemon, channels = view.source.daemon, view.source.config.channels
    if not daemon.running:
        return OverallState("bad", words.NOT_RUNNING)
    if daemon.stopping:
        return OverallState("bad", words.RESTARTING if daemon.restart_pending else words.STOPPING)
    if channels and channels.keys() <= view.channel_errors.keys():
        return OverallState("bad", words.NOBODY_CAN_BE_ALERTED)
    if daemon.problem:
        return OverallState("bad", words.DAEMON_IN_TROUBLE)
    if troubled := sum(job.in_trouble for job in view.jobs):
        return OverallState("bad", words.jobs_in_trouble(troubled))
    if view.channel_errors:
        return OverallState("bad", words.CHANNEL_FAILING)
    if daemon.config_error:
        return OverallState("bad", words.NEEDS_RELOAD if view.file_differs else words.BAD_CONFIG)
    if troubled := sum(peer.in_trouble for peer in peers):
        return OverallState("bad", peer_words.in_trouble(troubled))
    if retrying := sum(job.retrying for job in view.jobs):
        return OverallState("unsure", words.jobs_retrying(retrying))
    if not view.jobs:
        return OverallState("unsure", words.NO_JOBS)

    scheduled = [job for job in view.jobs if job.slots]
    if not scheduled:
        return OverallState("unsure", words.NONE_ENABLED)
    if all(job.paused for job in scheduled):
        return OverallState("unsure", words.ALL_PAUSED)
    if not channels:
        return OverallState("unsure", words.NO_CHANNELS)
    if any(peer.state != "up" or peer.jobs for peer in peers):
        return OverallState("unsure", words.NONE_FAILING)
    if concerns or view.alerts_waiting or any(map(_leaves_doubt, view.jobs)):
        return OverallState("unsure", words.NONE_FAILING)
    return OverallState("good", words.ALL_IS_WELL)


def _leaves_doubt(job: Assessment) -> bool:
    is_skipping = job.condition == "skipped" and job.job.max_age_seconds != 0  # a standby is meant to
    return bool(job.state.debt or is_skipping or (job.slots and job.state.warning is not None))
