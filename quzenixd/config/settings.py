"""A whole configuration, validated and frozen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any
from zlib import crc32
from zoneinfo import ZoneInfo

from quzenixd.alerts.channels.channel import Channel
from quzenixd.alerts.routes import Routes
from quzenixd.core.calendar.schedule import Schedule
from quzenixd.core.calendar.windows import Period
from quzenixd.core.model.job import Job
from quzenixd.core.model.keys import key
from quzenixd.core.secrets import Masker


@dataclass(frozen=True, kw_only=True)
class Token:
    token: str = key("token", "The secret")
    can: str = key(("read", "start", "all"), "What it may do", "read")
    jobs: tuple[str, ...] | None = key("texts", "Names or patterns of the only jobs that it sees", None)
    user_header: str | None = key("text", "For a proxy: the header in which it names the person", None)


@dataclass(frozen=True, kw_only=True)
class Peer:
    url: str = key("link", "The address of its first page")
    token: str = key("token", "One of its tokens, which need only read")
    grace_seconds: float = key("period", "How long it may be unreachable or unhealthy before an alert", 300)
    ca_file: str | None = key("file", "Certificates to trust instead of the system's", None)
    fault: str | None = None  # why it cannot be asked from here


@dataclass(frozen=True, kw_only=True)
class Web:
    listen: tuple[str, int] = key("address", "The address and port to serve on", ("127.0.0.1", 8765))
    token: str | None = key("token", "The token for everything; by default one is made and kept", None)
    read_token: str | None = key("token", "A read-only token", None)
    tokens: Mapping[str, Token] = key("section", "More tokens, by name", {})
    public_url: str | None = key("link", "The page's address as people reach it; alerts link to it", None)
    tls_cert: str | None = key("file", "A certificate, to serve HTTPS", None)
    tls_key: str | None = key("file", "The certificate's key, if it is in a file of its own", None)

    @property
    def secrets(self) -> list[str]:
        named = [each.token for each in self.tokens.values()]
        return [secret for secret in (self.token, self.read_token, *named) if secret]


@dataclass(frozen=True, kw_only=True)
class HttpLimits:
    max_retries: tuple[float, float] = key("bounds", "The range of an HTTP job's max_retries", (0, 10))
    retry_delay_seconds: tuple[float, float] = key("bounds", "The range of its retry_delay_seconds", (10, 3600))
    timeout_seconds: tuple[float, float] = key("bounds", "The range of its timeout_seconds", (1, 120))


@dataclass(frozen=True, kw_only=True)
class ReportSettings:
    schedule: str = key("schedule", "When to send it, in the file's time zone")
    notify: tuple[str, ...] = key("names", "The channels to send it to; by default all but pagers", None)
    slots: Schedule | None = None


@dataclass(frozen=True, kw_only=True)
class Config:
    """This is an accepted config. A reload makes a new one."""

    jobs: Mapping[str, Job] = key("section", "The jobs, by name", {})
    defaults: Mapping[str, object] = key("section", "Job keys for every job", {})
    channels: Mapping[str, Channel] = key("section", "Where alerts go, by name", {})
    windows: Mapping[str, Sequence[Period]] = key("section", "Stretches of time, by name", {})
    daemon_notify: tuple[str, ...] = key(
        "names", "The channels for alerts about the daemon; by default all but those only for escalation", None
    )
    proxy: str | None = key("url", "An HTTP proxy for channels, pings and the heartbeat", None)
    include: tuple[str, ...] = key("texts", "Globs of files with more jobs", ())
    timezone: ZoneInfo = key("zone", "The schedules' time zone; by default the host's", None)
    database: str | None = key("database", "A postgresql:// URL, for several nodes", None)
    node: str = key("node", "This machine's name in records and alerts; by default its host name", None)
    heartbeat_url: str | None = key("secret_url", "Fetched while the daemon is healthy", None)
    heartbeat_seconds: float = key("period", "Time between heartbeats", 60)
    lock_timeout_seconds: float = key(
        "period", "If a process is frozen for this long, another one takes over its runs and locks", 900
    )
    shutdown_grace_seconds: float = key("seconds", "How long a stop waits for running attempts", 60)
    max_concurrent_commands: int = key("positive", "Commands that may run at once", 256)
    max_concurrent_requests: int = key("positive", "Requests that may be open at once", 1024)
    max_requests_per_host: int = key("positive", "Requests that may be open to one host and port", 128)
    max_output_total: int = key("size", "Bytes of all outputs to keep, running commands' included", 1_000_000_000)
    http_limits: HttpLimits = key("section", "The ranges that HTTP jobs are held to", HttpLimits())
    report: ReportSettings | None = key("section", "Sends the report on a schedule; off by default", None)
    web: Web | None = key("section", "The web page, API and metrics; off by default", None)
    peers: Mapping[str, Peer] = key("section", "Other daemons to show and to watch, by name", {})

    template: Job  # a command job with only the defaults
    masker: Masker
    # These two come from the record. Each leads from a former name to the present one.
    former_names: Mapping[str, str] = field(default_factory=dict)
    outdated_names: Mapping[str, str] = field(default_factory=dict)  # those that the files still use
    # In a token's view of the config: for each job whose parent is hidden, the job that gives it its slots.
    hidden_heads: Mapping[str, Job] = field(default_factory=dict)

    def job_or_stand_in(self, name: str) -> Job:
        """Returns the job or a stand-in, since the record also knows wrapped and removed jobs, and those of other
        nodes.
        """
        name = self.former_names.get(name, name)
        return self.jobs.get(name) or replace(self.template, name=name, enabled=False, digest=0, exact_digest=0)

    def describe(self, job: Job, now: float) -> dict[str, str]:
        from quzenixd.text import policy

        quiet = {name: channel.quiet_during for name, channel in self.channels.items()}
        lines = policy.describe(job, now, self.masker, self.children.get(job.name, ()), quiet, self.head(job))
        if job.renamed_from:
            lines["Renamed"] = f"From {job.renamed_from}, whose history it keeps."
        return lines

    @cached_property
    def routes(self) -> Routes:
        jobs, template = self.jobs, self.template  # with `self` it would be a cycle, which outlasts a reload
        return Routes(self.channels, lambda name: jobs.get(name, template).quiet, jobs)

    @cached_property
    def enabled_jobs(self) -> frozenset[str]:
        return frozenset(name for name, job in self.jobs.items() if job.enabled)

    @cached_property
    def children(self) -> Mapping[str, list[str]]:
        """Maps each job that has children to their names."""
        found: dict[str, list[str]] = {}
        for job in self.jobs.values():
            if job.after:
                found.setdefault(job.after, []).append(job.name)
        return found

    def below(self, name: str) -> list[str]:
        """Returns the job's children, then theirs, and so on."""
        found = list(self.children.get(name, ()))
        for each in found:
            found.extend(self.children.get(each, ()))
        return found

    @cached_property
    def _needed_by(self) -> Mapping[str, list[str]]:
        found: dict[str, list[str]] = {}
        for job in self.jobs.values():
            for needed in job.needs if job.enabled else ():
                found.setdefault(needed, []).append(job.name)
        return found

    def behind(self, name: str) -> list[str]:
        """Returns the jobs that cannot run while this one fails, by `after` or by `needs`, the nearest first."""
        found, seen = [name], {name}
        for each in found:
            for other in (*self.children.get(each, ()), *self._needed_by.get(each, ())):
                if other not in seen:
                    seen.add(other)
                    found.append(other)
        return found[1:]

    def above(self, name: str) -> list[str]:
        """Returns the job's parent, then that job's, and so on."""
        found = []
        while (job := self.jobs.get(name)) and job.after and name not in self.hidden_heads:
            name = job.after
            found.append(name)
        return found

    def head(self, job: Job) -> Job:
        """Returns the job whose schedule gives this one its slots: the first of its chain."""
        above = self.above(job.name) if job.after else ()
        top = self.jobs[above[-1]] if above else job
        return self.hidden_heads.get(top.name, top)

    @cached_property
    def views(self) -> dict[tuple[str, ...], Any]:
        """Holds what was worked out for the tokens that see only some jobs, by their patterns."""
        return {}

    @cached_property
    def digest(self) -> int:
        """Returns a number that is equal on nodes with the same jobs, channels and zone, whatever their secrets."""
        jobs = sorted((job.name, job.digest) for job in self.jobs.values())
        # Hosts name one zone in several ways, such as UTC and Etc/UTC.
        offsets = [self.timezone.utcoffset(datetime(2028, month, 1)) for month in (1, 7)]
        return crc32(repr((jobs, sorted(self.channels), offsets)).encode())


class InForce:
    """This class holds the config that a process goes by. A reload swaps it for all parts at once."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.renamed_channels: dict[str, str] = {}  # each former name with its present one, as this process has seen
