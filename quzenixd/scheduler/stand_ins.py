"""A job that has left the config keeps its channels and its windows, since its row has their names."""

from dataclasses import replace

from quzenixd.config.settings import Config, InForce
from quzenixd.core.calendar.windows import Windows
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState


def channels_of(in_force: InForce, job: Job, stored: str | None) -> tuple[str, ...]:
    """A job that no config has any more tells the channels that it had, if any of them is left."""
    config = in_force.config
    if job.name in config.jobs:
        return config.jobs[job.name].notify
    if stored is None:
        return tuple(name for name in job.notify if name in config.channels)
    names = (name if name in config.channels else in_force.renamed_channels.get(name, "") for name in stored.split(","))
    left = tuple(dict.fromkeys(name for name in names if name in config.channels))
    return left or (config.template.notify if stored else ())


def with_its_windows(config: Config, stand_in: Job, state: JobState) -> Job:
    """Gives a stand-in those of the job's own windows that the config still has."""
    if state.wrapped or state.notify is None:  # then the row has none
        return stand_in

    def windows(stored: str | None) -> Windows | None:
        left = {name: config.windows[name] for name in (stored or "").split(",") if name in config.windows}
        return Windows(left) if left else None

    return replace(stand_in, windows=windows(state.skip_during), quiet=windows(state.quiet_during))
