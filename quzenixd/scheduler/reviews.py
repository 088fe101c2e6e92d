"""Reads the totals of a period, and reviews each job by them."""

import asyncio
from collections.abc import Callable, Iterable
from typing import get_args

from quzenixd.config.settings import Config
from quzenixd.core.model import totals
from quzenixd.core.model.totals import DayRange, Figures, Totals
from quzenixd.core.policy import findings
from quzenixd.core.policy.findings import FindingKind, Review, ReviewedState
from quzenixd.scheduler import past_days
from quzenixd.store import period_totals
from quzenixd.store import totals as stored
from quzenixd.store.database import Database
from quzenixd.store.tables import ALL_UNDER_REVIEW
from quzenixd.text.report import Summary

_WORST_FIRST = get_args(FindingKind)


async def summarise(
    database: Database, config: Config, since: float, now: float, wanted: Callable[[str], bool] = lambda _: True
) -> Summary:
    period = DayRange.since(since, now)
    async with database.reading() as tx:
        on_record = await ALL_UNDER_REVIEW.read(tx)
        sums = await period_totals.stored(tx, period)
        last_days = await stored.from_day(tx, period.earlier_days.stop)
        from_records = await stored.from_records(tx, period.first)

    def unpack() -> tuple[dict[str, ReviewedState], dict[str, Figures]]:
        states = {state.name: state for state in on_record if wanted(state.name)}
        return states, {name: each for name, era, each in sums if name in states and states[name].era == era}

    states, figures = await asyncio.to_thread(unpack)
    figures |= await past_days.add_up(database, period, sorted(states.keys() - figures.keys()))

    def review_all() -> Summary:
        states.update({name: ReviewedState(name) for name in config.jobs if name not in states and wanted(name)})
        figures.update({name: Figures() for name in states if name not in figures})
        _add_last_days(figures, period, last_days, states.values())
        reviews = [_review(config, states[name], figures[name]) for name in sorted(states)]
        reviews = [each for each in reviews if each.configured or each.state.active or each.period.runs]
        found = [finding for each in reviews for finding in findings.findings(each, now)]
        found.sort(key=lambda finding: _WORST_FIRST.index(finding.kind))
        return Summary(period.first, reviews, found, from_records)

    return await asyncio.to_thread(review_all)


def _add_last_days(
    figures: dict[str, Figures], period: DayRange, ended: Iterable[tuple[str, Totals]], states: Iterable[ReviewedState]
) -> None:
    for name, day in ended:
        if name in figures:
            figures[name].add(day, period)
    yesterday = period.earlier_days.stop
    for state in states:
        if state.today and (day := totals.from_text(state.today)).day >= yesterday:
            figures[state.name].add(day, period)


def _review(config: Config, state: ReviewedState, figures: Figures) -> Review:
    job = config.jobs.get(state.name)
    shown = job or config.job_or_stand_in(state.name)
    return Review(shown, state, job is not None, figures.period, figures.later, figures.earlier)
