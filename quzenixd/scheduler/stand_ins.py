"""Who hears of a job, and when, also after it has left the config."""

from quzenixd.config.settings import Config
from quzenixd.core.calendar.windows import Windows
from quzenixd.core.model.job import Job
from quzenixd.core.policy.routing import hold_end


def channels_of(config: Config, job: Job, stored: str | None) -> tuple[str, ...]:
    """A job that no config has any more tells the channels that it had, if any of them is left."""
    if job.name in config.jobs:
        return config.jobs[job.name].notify
    if stored is None:
        return tuple(name for name in job.notify if name in config.channels)
    left = tuple(name for name in stored.split(",") if name in config.channels)
    return left or (config.template.notify if stored else ())


def quiet_end(config: Config, job: Job, stored: str | None, now: float) -> float:
    """Returns `now` unless the job is quiet. A removed job keeps those of its windows that are left."""
    windows = job.quiet
    if stored and job.name not in config.jobs:
        left = {name: config.windows[name] for name in stored.split(",") if name in config.windows}
        windows = Windows(left) if left else None
    return hold_end(now, [windows], now) if windows else now
