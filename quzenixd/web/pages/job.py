"""A job's page: what `why` says, its runs, and the actions."""

import asyncio
import secrets
from datetime import date, datetime, time
from functools import partial
from zoneinfo import ZoneInfo

from aiohttp import web

from quzenixd.core.model.reasons import NotNow, Paused
from quzenixd.core.model.runs import Run
from quzenixd.errors import UsageError
from quzenixd.service import browsing, excerpts, status, steps, why
from quzenixd.service.actions import with_other_defaults_below
from quzenixd.service.awaited_pings import overdue_times
from quzenixd.service.next_starts import next_starts
from quzenixd.service.request import SET, VerbRequest
from quzenixd.service.verbs import VERBS
from quzenixd.text.why import Why
from quzenixd.web import api
from quzenixd.web.auth import ACCESS
from quzenixd.web.pages import buttons, charts, presses
from quzenixd.web.pages.rendering import Renderer, is_from_script, whole_number

ACTIONS = [name for name, verb in VERBS.items() if verb.acts and verb.on_a_job and verb.on_the_web]
_RUNS_ON_A_PAGE = 20
_RUNS_IN_CHARTS = 50
_ACTIONS_SHOWN = 10
_OUTPUT_BYTES = 16 << 10
_LOOK_AHEAD_SECONDS = 400 * 86400


async def show(renderer: Renderer, request: web.Request, refusal: presses.Answer | None = None) -> web.Response:
    source = request[api.SERVICE].source()
    view = await status.overview(source, request.match_info["job"])
    (assessment,) = view.jobs
    name, job, configured = assessment.name, assessment.job, assessment.name in source.config.jobs

    shown = request.query.get("show", "")
    shown = shown if shown in browsing.FILTERS else "all"
    day = request.query.get("day", "")
    position = browsing.Position(
        whole_number(request, "before"), whole_number(request, "after"), _end_of(day, job.timezone) if day else None
    )
    async with source.database.reading():  # so the page's parts agree with each other
        recent, changed = await why.gather(source, name, quotes=False), await why.recent_changes(source, name)
        live, latest = await browsing.under_way(source, name)
        history = await browsing.page(source, name, _RUNS_ON_A_PAGE, shown, position)
        charted = await browsing.last_attempts(source, name, _RUNS_IN_CHARTS) if latest else []
        records = [run for run, _ in history.runs]
        pressable = await buttons.of_job(request[ACCESS], assessment, live, records, source.now)
        actions, chain = await browsing.latest_actions(source, name, _ACTIONS_SHOWN), await steps.chain(source, job)
        output = await request[api.SERVICE].open_output(name, latest.id, 0) if latest else None

    def read_and_describe() -> tuple[excerpts.Excerpt | None, dict[str, str]]:
        excerpt = excerpts.ending_at(output, output.size, _OUTPUT_BYTES) if output else None
        return excerpt, source.config.describe(job, source.now) if configured else {}

    excerpt, policy = await asyncio.to_thread(read_and_describe)
    top, story = _top_and_story(assessment, recent)
    starts = await next_starts(source, [name], _LOOK_AHEAD_SECONDS) if job.after and assessment.slots else {}
    return await renderer.page(
        request,
        "job.html",
        refusal.status if refusal else 200,
        answer=refusal or presses.answer_to(request, request.query.get("answer", "")),
        it=assessment,
        concerns=status.concerns(view),
        top=top,
        story=story,
        changes=changed.sentences,
        quotes=_quotes(assessment, [*live, *recent.runs, *records]),
        overdue_times=await overdue_times(view),
        next_start=starts.get(name),
        buttons=pressable,
        with_several_defaults=with_other_defaults_below(source.config, name),
        actions=actions,
        live=live,
        output=output,
        excerpt=excerpt,
        chain=chain,
        history=history,
        filters=browsing.FILTERS,
        shown=shown,
        day=day,
        position=position,
        usage=charts.usage(charted),
        policy=policy,
    )


async def act(renderer: Renderer, request: web.Request) -> web.Response:
    name, given = request.match_info["job"], await api.parameters(request)
    key = given.pop("key", None) or secrets.token_hex(12)
    if request.match_info["verb"] == "start":
        for parameter in with_other_defaults_below(request[api.SERVICE].source().config, name):
            if given.get(SET + parameter) == "":  # the form offers this for "each job's default"
                del given[SET + parameter]
    asked = VerbRequest(name, given, request[api.BY], key)
    answer = await presses.press(request, key, partial(request[api.SERVICE].call, request.match_info["verb"], asked))
    if is_from_script(request):
        return answer.as_json()
    if answer.is_refusal:
        return await show(renderer, request, answer)
    raise web.HTTPSeeOther(renderer.url("jobs", name, answer=key))


async def back_to_the_job(renderer: Renderer, request: web.Request) -> web.Response:
    """After a refusal, the browser's address is the action's. The script asks here what became of a press."""
    if is_from_script(request):
        return presses.look_up(request)
    raise web.HTTPSeeOther(renderer.url("jobs", request.match_info["job"]))


def _top_and_story(it: status.Assessment, recent: Why) -> tuple[list[str], list[str]]:
    """The top says what holds now, or else how the latest run went."""
    top, story = list(recent.standing()), list(recent.course())
    top += [_as_sentence(it.name, note) for note in it.notes if not any(note in sentence for sentence in top)]
    return (top, story) if top else (story[:1], story[1:])


def _as_sentence(name: str, note: str) -> str:
    return f"{name}{note.removeprefix('it')}." if note.startswith("it ") else f"{name}: {note}."


def _quotes(it: status.Assessment, runs: list[Run]) -> set[str]:
    """Returns what people and conditions have written, which the page's sentences may quote."""
    reasons = [run.wait.reason if run.live and run.wait else run.reason for run in runs]
    found = [pause.note for pause in it.state.pauses]
    found += [reason.note for reason in reasons if isinstance(reason, Paused)]
    found += [reason.line for reason in reasons if isinstance(reason, NotNow)]
    if it.state.incident:
        found.append(it.state.incident.ack_note)
    return {text for text in found if text}


def _end_of(day: str, zone: ZoneInfo) -> float:
    try:
        return datetime.combine(date.fromisoformat(day), time.max, zone).timestamp()
    except ValueError:
        raise UsageError("write the day as 2027-01-31") from None
