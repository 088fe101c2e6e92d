"""How the record refers to a ping URL or a heartbeat, any part of which may be a secret.

A plain hash would let a reader try guesses, and nodes share no key. So an endpoint goes by its place in the config.
"""

from collections.abc import Callable
from functools import cached_property

from quzenixd.config.settings import Config
from quzenixd.config.values import host_of
from quzenixd.core.model.job import PING_KEYS, Job
from quzenixd.core.secrets import shown
from quzenixd.store import endpoints


class EndpointNames:
    def __init__(self, config: Config, keeper: str, keyed_digest: Callable[[str], str]) -> None:
        self._config, self._keeper, self._keyed_digest = config, keeper, keyed_digest

    def id_of(self, job: str | None, url: str) -> str | None:
        """Returns None if the config no longer has the URL."""
        return next((endpoint for endpoint, configured in self._urls(job).items() if configured == url), None)

    def place(self, url: str) -> str:
        """Returns a name for the URL's host. A secret one goes by the first key that has it."""
        host = host_of(url)
        return host if host in shown(url).lower() else self._first_key_by_host.get(host, "")

    def digest(self, url: str) -> str:
        """Its first word says which key has made it."""
        return f"{self._keyed_digest('')} {self._keyed_digest(url)}"

    def is_configured(self, endpoint: str, url_digest: str, job: str | None) -> bool:
        """A URL is taken to be the same if its digest is from a key that has been lost."""
        if job is not None and job not in self._config.enabled_jobs:
            return False
        if url := self._urls(job).get(endpoint):
            digest = self.digest(url)
            return digest == url_digest or digest.split()[0] != url_digest.split()[0]
        return job is None and endpoint in map(endpoints.id_of_route, self._config.routes.channels)

    def _urls(self, job: str | None) -> dict[str, str]:
        """Returns the URLs by id. Any node may send a job's ping, but each has a heartbeat of its own."""
        if job is not None:
            return _ping_urls(self._config.job_or_stand_in(job))
        return {f"heartbeat {self._keeper}": self._config.heartbeat_url} if self._config.heartbeat_url else {}

    @cached_property
    def _first_key_by_host(self) -> dict[str, str]:
        """The defaults come first, since they are all that the calls of `wrap` have in common."""
        first: dict[str, str] = {}
        for job in (self._config.template, *self._config.jobs.values()):
            for endpoint, url in _ping_urls(job).items():
                first.setdefault(host_of(url), endpoint)
        return first


def _ping_urls(job: Job) -> dict[str, str]:
    return {f"ping {job.name} {key}": url for key in PING_KEYS if (url := getattr(job, key))}
