"""What is wrong besides the jobs, in sentences."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from quzenixd.text.formats import duration, listed, plural
from quzenixd.text.safety import printable

if TYPE_CHECKING:  # `status` prints some of these, and must not load the model for that
    from quzenixd.core.model.runs import Owner

NO_CHANNELS = "There are no channels, so alerts are only logged."
FILE_DIFFERS = "The config file differs from the one in force. `quzenixd plan` shows what a reload would change."
CHANGED_SINCE_REJECTED = "The config has changed since it was rejected. Reload to use it: `quzenixd reload`."
NEEDS_RESTART = (
    "it has changed, and the daemon has the variables that it was started with: "
    "`systemctl restart quzenixd` gives it the new ones, and running commands go on"
)
STOPPING = "the daemon is stopping, so nothing is scheduled"
STALLED = "the scheduler is not working"
_JOBS_NAMED = 5


def no_database(error: str) -> str:
    return printable(f"the database is not available: {error}")


def alert_unheard(seconds: float) -> str:
    return f"an alert has waited {duration(seconds)} and no channel has accepted it"


def incident_unheard(job: str) -> str:
    return f"{job} has an incident, and there is no channel to tell: add one, or set `notify: []` if the log is enough"


def alerts_waiting(count: int) -> str:
    return f"{plural(count, 'alert')} not delivered yet."


def unhealthy(problem: str) -> str:
    return f"Not healthy: {problem}."


def bad_config(errors: str) -> str:
    return f"The config file is bad, so the last good one is in force:\n{errors}"


def changed_file(path: str, places: Sequence[str]) -> str:
    return printable(f"{path} has changed, and {listed(places, 3)} will have the old value until `quzenixd reload`.")


def changed_env_file(path: str) -> str:
    return printable(f"{path}: {NEEDS_RESTART}.")


def failing_channel(channel: str, error: str) -> str:
    return f"The channel {channel} is failing: {error}"


def failing_heartbeat(node: str, error: str) -> str:
    return f"The heartbeat{f' of {node}' if node else ''} is failing: {error}"


def failing_pings(jobs: Sequence[str], error: str) -> str:
    return f"The pings of {listed(jobs, _JOBS_NAMED)} are failing: {error}"


def losing_slots(shares: Mapping[str, float]) -> str:
    """Names the jobs that skip most of their slots. `shares` has the part of its slots that each job has skipped."""
    named = listed([f"{job} ({share:.0%})" for job, share in shares.items()], _JOBS_NAMED)
    return f"Over half of the last day's slots were skipped, because the job was still busy: {named}."


def silent_node(node: "Owner") -> str:
    return f"The node {node.node} is silent."


def configs_differ(nodes: Sequence["Owner"]) -> str:
    return f"The nodes' configs differ: {', '.join(f'{node.node} has {node.digest:08x}' for node in nodes)}."
