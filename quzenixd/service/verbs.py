"""Every verb, once. The command line, the API and the page all go through `Service.call`."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from quzenixd.errors import NotFound, UsageError
from quzenixd.service import actions, channel_trial, output, progress, report, rerun, runs, status_answer, why
from quzenixd.service.repeats import Repeats
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.text.safety import one_line

if TYPE_CHECKING:
    from quzenixd.scheduler.engine import Engine


class Verb(NamedTuple):
    function: Callable[[VerbRequest, Source, Any], Coroutine[Any, Any, object]]  # also gets the engine, if there is one
    parameters: tuple[str, ...] = ()
    acts: bool = False  # so it needs an engine, a POST and a token that may act
    on_a_job: bool = True
    without_a_job: bool = False
    on_the_web: bool = True  # and not only on the control socket
    stores_key: bool = False  # so a repeat is known after a restart too


VERBS = {
    "status": Verb(status_answer.status, without_a_job=True),
    "runs": Verb(runs.history, ("n", "failed", "since"), without_a_job=True),
    "output": Verb(output.output, ("run", "attempt", "offset", "tail", "raw", "keep_up")),
    "why": Verb(why.why, ("at",)),
    "report": Verb(report.report, ("since", "jobs"), without_a_job=True),
    "progress": Verb(progress.progress, ("run",)),
    "run": Verb(actions.run, ("force",), acts=True),
    "start": Verb(actions.start, ("force", "wait"), acts=True, stores_key=True),
    "retry": Verb(actions.retry, ("run", "incident", "force"), acts=True),
    "rerun": Verb(rerun.rerun, ("at", "from", "to", "all", "dry_run"), acts=True),
    "cancel": Verb(actions.cancel, ("run", "force"), acts=True),
    "ack": Verb(actions.ack, ("note", "incident"), acts=True),
    "pause": Verb(actions.pause, ("for", "forever", "until", "note"), acts=True, without_a_job=True),
    "resume": Verb(actions.resume, ("paused_until",), acts=True, without_a_job=True),
    "forget": Verb(actions.forget, acts=True, on_the_web=False),
    "test-alert": Verb(
        channel_trial.test_alert, ("channel",), acts=True, on_a_job=False, without_a_job=True, on_the_web=False
    ),
}


class Service:
    def __init__(self, source: Callable[[], Source], engine: "Engine | None" = None) -> None:
        self.source, self._engine = source, engine
        self._repeats = Repeats()

    async def call(self, name: str, request: VerbRequest) -> object:
        """Returns one of `answers`, or a list of them. Raises one of `errors`."""
        verb = VERBS.get(name)
        if verb is None or (verb.acts and self._engine is None):
            raise NotFound("there is no such verb here")
        if unknown := request.given.keys() - set(verb.parameters):
            takes = ", ".join(verb.parameters) or "no parameters"
            raise UsageError(f"{name} takes {takes}, and not {one_line(min(unknown), 40)}")
        call = partial(verb.function, request, self.source(), self._engine)
        if request.key is None or verb.stores_key:
            return await call()
        return await self._repeats.once((request.key, name, request.job, *sorted(request.given.items())), call)

    async def open_output(self, job: str, run_id: str, attempt: int) -> output.AttemptOutput:
        """Opens an output for a reader that takes an output in stretches of its own choosing."""
        source = self.source()
        return await output.open_output(source, self._engine, await source.name(job), run_id, attempt)
