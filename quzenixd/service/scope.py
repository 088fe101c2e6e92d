"""The service as a token with `jobs` sees it. Its source has no other jobs, so no answer has to leave them out.

For that to hold, a reason names another job only in a field called `job`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import translate
from typing import NamedTuple, TypeVar

from msgspec import Struct, structs

from quzenixd.config.settings import Config
from quzenixd.core.calendar.schedule import AFTER, stored_schedule
from quzenixd.core.model.job import Job
from quzenixd.errors import NotFound, Refused
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.service.verbs import VERBS, Service
from quzenixd.store.narrowing import HIDDEN, NarrowedDatabase
from quzenixd.text.peers import NO_DETAILS

T = TypeVar("T")
_WORD = re.compile(r"[^\s,:;()`'\"]*[^\s,:;()`'\".]")
_LOOK_AT_HIDDEN = re.compile(f"see `[^`]*{HIDDEN}'?`")
_SENTENCES = ("message", "error")  # the fields of an action's answer


class _View(NamedTuple):
    config: Config
    relatives: frozenset[str]  # the hidden jobs that can stand in a visible one's way, or follow it


class ScopedService(Service):
    def __init__(self, whole: Service, patterns: Sequence[str]) -> None:
        super().__init__(self._narrowed_source, whole._engine)
        self._repeats = whole._repeats  # they outlast a reload
        self._whole, self._patterns = whole, tuple(patterns)
        matches = re.compile("|".join(map(translate, patterns)) or "(?!)").match
        self._sees: Callable[[str], bool] = lambda name: matches(name) is not None

    async def call(self, name: str, request: VerbRequest) -> object:
        """The scheduler decides an action with every job in sight, so what it says may name a hidden one."""
        if not (name in VERBS and VERBS[name].acts):
            return await super().call(name, request)
        relatives = self._view(self._whole.source().config).relatives
        try:
            return _veiled(await super().call(name, request), relatives)
        except NotFound:
            raise  # it repeats what was typed, and a change to that would give the job away
        except Refused as error:
            raise type(error)(_without(relatives, str(error))) from None

    def _narrowed_source(self) -> Source:
        whole = self._whole.source()
        config, daemon = self._view(whole.config).config, whole.daemon
        return replace(
            whole,
            config=config,
            database=NarrowedDatabase(whole.database, self._patterns, self._sees, config.jobs),
            daemon=structs.replace(
                daemon, problem=daemon.problem and NO_DETAILS, config_error=daemon.config_error and NO_DETAILS
            ),
            on_disk=None,
            sees=self._sees,
            whole=whole,
        )

    def _view(self, config: Config) -> _View:
        """The view is kept with its config, so that a reload frees both."""
        if self._patterns not in config.views:
            config.views[self._patterns] = _View(_narrowed(config, self._sees), _relatives(config, self._sees))
        view: _View = config.views[self._patterns]
        return view


def _narrowed(config: Config, sees: Callable[[str], bool]) -> Config:
    """A chain is cut at each hidden job."""
    jobs, heads = {}, {}
    for name, job in config.jobs.items():
        if not sees(name):
            continue
        jobs[name] = _without_links(job, sees)
        if job.after and not sees(job.after):
            heads[name] = replace(config.head(job), name=HIDDEN)
    return replace(
        config,
        jobs=jobs,
        hidden_heads=heads,
        former_names={former: name for former, name in config.former_names.items() if sees(name)},
        outdated_names={former: name for former, name in config.outdated_names.items() if sees(name)},
    )


def _without_links(job: Job, sees: Callable[[str], bool]) -> Job:
    if job.after and not sees(job.after):
        job = replace(job, after=HIDDEN, slots=stored_schedule(AFTER + HIDDEN, job.timezone.key))
    if not all(map(sees, job.needs)):
        job = replace(job, needs=tuple(dict.fromkeys(name if sees(name) else HIDDEN for name in job.needs)))
    return job


def _relatives(config: Config, sees: Callable[[str], bool]) -> frozenset[str]:
    visible = [job for job in config.jobs.values() if sees(job.name)]
    locks = {job.lock for job in visible if job.lock}
    found = {job.name for job in config.jobs.values() if job.lock in locks}
    for job in visible:
        found.update(config.above(job.name), config.behind(job.name), job.needs)
    return frozenset(name for name in found if not sees(name))


def _veiled(answer: T, names: frozenset[str]) -> T:
    if names and isinstance(answer, Struct):
        for field, value in structs.asdict(answer).items():
            if field in _SENTENCES and isinstance(value, str):
                setattr(answer, field, _without(names, value))
            for part in value if isinstance(value, list) else [value]:
                _veiled(part, names)
    return answer


def _without(names: frozenset[str], text: str) -> str:
    veiled = _WORD.sub(lambda word: HIDDEN if word[0] in names else word[0], text)
    return _LOOK_AT_HIDDEN.sub("wait for it", veiled)
