"""Every verb, once. The command line, the API and the page all go through `Service.call`."""

from collections.abc import Awaitable, Callable
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from quzenixd.errors import NotFound, UsageError
from quzenixd.service.repeats import Repeats
from quzenixd.service.request import SET, VerbRequest
from quzenixd.service.source import Source
from quzenixd.text.safety import one_line

if TYPE_CHECKING:
    from quzenixd.scheduler.engine import Engine
    from quzenixd.service.dry_run import Refusals, Requests
    from quzenixd.service.output import AttemptOutput


class Verb(NamedTuple):
    """A verb names its functions as `module:function`. They are loaded on first use, which keeps a daemon small."""

    function: str  # takes the request, the source, and the engine if there is one
    parameters: tuple[str, ...] = ()
    acts: bool = False  # so it needs an engine, a POST and a token that may act
    on_a_job: bool = True
    without_a_job: bool = True  # in its path. It may have `jobs`
    on_the_web: bool = True  # and not only on the control socket
    stores_key: bool = False  # so a repeat is known after a restart too
    done: str | None = None  # its past participle, if for many jobs its function is called once for each
    choose: str = "selection:names"
    failing: str | None = None  # picks the jobs for `failing`

    @property
    def takes(self) -> tuple[str, ...]:
        jobs = ("jobs",) if self.on_a_job and self.without_a_job else ()
        return (*self.parameters, *jobs, *(("failing",) if self.failing else ()))


_VALUES = f"{SET}NAME"
VERBS = {
    "status": Verb("status_answer:status", ("peers", "troubles")),
    "runs": Verb("runs:history", ("n", "failed", "since")),
    "actions": Verb("action_record:actions", ("n", "since")),
    "output": Verb("output:output", ("run", "attempt", "offset", "tail", "raw", "keep_up"), done="read"),
    "why": Verb("why:why", ("at",), done="explained"),
    "report": Verb("report:report", ("since",)),
    "progress": Verb("progress:progress", ("run",), without_a_job=False),
    "run": Verb("actions:run", ("force", "check_only", _VALUES), acts=True, done="started"),
    "start": Verb("actions:start", ("force", "wait", _VALUES), acts=True, stores_key=True, done="started"),
    "retry": Verb(
        "actions:retry", ("run", "incident", "force", "accept"), acts=True, done="retried", failing="selection:to_mend"
    ),
    "rerun": Verb("rerun:rerun", ("at", "from", "to", "all", "not_run", "dry_run"), acts=True, done="looked at"),
    "cancel": Verb("actions:cancel", ("run", "force"), acts=True, done="cancelled"),
    "ack": Verb(
        "actions:ack", ("note", "incident"), acts=True, done="acknowledged", failing="selection:with_an_incident"
    ),
    "pause": Verb("actions:pause", ("for", "forever", "until", "note"), acts=True, done="paused"),
    "resume": Verb("actions:resume", ("paused_until",), acts=True, done="resumed"),
    "forget": Verb("actions:forget", acts=True, on_the_web=False, done="forgotten", choose="selection:on_record"),
    "test-alert": Verb("channel_trial:test_alert", ("channel",), acts=True, on_a_job=False, on_the_web=False),
}


class Service:
    def __init__(self, source: Callable[[], Source], engine: "Engine | None" = None) -> None:
        self.source, self._engine = source, engine
        self._repeats = Repeats()

    async def call(self, name: str, request: VerbRequest) -> object:
        """Returns one of `answers`, a list of them, or `Results`. Raises one of `errors`."""
        verb = VERBS.get(name)
        if verb is None or (verb.acts and self._engine is None):
            raise NotFound("there is no such verb here")
        _check_parameters(name, verb, request)
        call = partial(self._carry_out, verb, request, self.source())
        if request.key is None or verb.stores_key:
            return await call()
        return await self._repeats.once((request.key, name, request.job, *sorted(request.given.items())), call)

    async def _carry_out(self, verb: Verb, request: VerbRequest, source: Source) -> object:
        def for_one(request: VerbRequest) -> Awaitable[object]:
            return _load(verb.function)(request, source, self._engine)

        if verb.done is None or not request.is_for_many:
            return await for_one(request)
        from quzenixd.service import actions, many

        choose = verb.failing if verb.failing and request.flag("failing") else verb.choose
        names = await _load(choose)(request, source)
        for name in names if request.values else ():  # if one job does not take them, none starts
            actions.values_for(name, request, source)
        return await many.call(for_one, names, request, source, verb.done)

    async def dry_run(self, requests: "Requests") -> "Refusals":
        """Returns a way to ask why a request would be refused. The jobs must be ones that the caller sees."""
        from quzenixd.service.dry_run import refusals

        assert self._engine
        return await refusals(self.source(), self._engine, requests)

    async def open_output(self, job: str, run_id: str, attempt: int) -> "AttemptOutput":
        """Opens an output for a reader that takes an output in stretches of its own choosing."""
        from quzenixd.service.output import open_output

        source = self.source()
        return await open_output(source, self._engine, await source.name(job), run_id, attempt)


def _load(name: str) -> Callable[..., Awaitable[Any]]:
    return cast(Callable[..., Awaitable[Any]], resolve_name(f"quzenixd.service.{name}"))


def _check_parameters(name: str, verb: Verb, request: VerbRequest) -> None:
    given = {_VALUES if each.startswith(SET) else each for each in request.given}
    if unknown := given - set(verb.takes):
        takes = ", ".join(verb.takes) or "no parameters"
        raise UsageError(f"{name} takes {takes}, and not {one_line(min(unknown), 40)}")
    if request.job and request.given.get("jobs"):
        raise UsageError("name the jobs in the path or in `jobs`, not in both")
    if verb.done and "jobs" in given and not request.targets:  # or a script's empty list would pause every job
        raise UsageError("`jobs` is empty: name one or more jobs")
