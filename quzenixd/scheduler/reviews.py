"""Reads the totals of a period, and sends the report on its schedule."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from math import inf
from typing import get_args

from quzenixd.config.settings import Config, InForce, ReportSettings
from quzenixd.core.calendar.schedule import INSTANT
from quzenixd.core.model import totals
from quzenixd.core.model.records import Alert
from quzenixd.core.model.totals import DAYS_KEPT, DayRange, Figures, Totals
from quzenixd.core.policy import findings
from quzenixd.core.policy.findings import FindingKind, Review, ReviewedState
from quzenixd.errors import Unavailable
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler import past_days
from quzenixd.scheduler.alerter import Alerter
from quzenixd.store import actions, period_totals
from quzenixd.store import totals as stored
from quzenixd.store.database import Connection, Database
from quzenixd.store.tables import ALL_UNDER_REVIEW
from quzenixd.text.report import Summary

_WORST_FIRST = get_args(FindingKind)
_LONGEST_SLEEP_SECONDS = 60  # the clock may jump
_PRUNE_EVERY_SECONDS = 6 * 3600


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


class ReportSender:
    """One node sends each report. After downtime it sends one."""

    def __init__(self, in_force: InForce, database: Database, alerter: Alerter, clock: Clock) -> None:
        self._in_force, self._database, self._alerter, self._clock = in_force, database, alerter, clock
        self.wakeup = Wakeup()

    async def run(self) -> None:
        while True:
            report = self._in_force.config.report
            seconds: float | None = _LONGEST_SLEEP_SECONDS if report else None
            if report:
                with suppress(Unavailable):
                    seconds = min(await self._send_if_due(report), _LONGEST_SLEEP_SECONDS)
            await self.wakeup.sleep(seconds)

    async def prune_totals(self) -> None:
        while True:
            await asyncio.sleep(_PRUNE_EVERY_SECONDS)
            await self._database.persist(partial(stored.prune, today=totals.day_of(self._clock.now())))
            await self._database.persist(partial(actions.prune, now=self._clock.now()))

    async def _send_if_due(self, report: ReportSettings) -> float:
        """Sends the report if it is due, and returns the seconds until the next one."""
        assert report.slots
        now, schedule = self._clock.now(), f"{report.slots.text} {report.slots.zone.key}"
        cursor = await self._database.persist(partial(_cursor, schedule, now))
        if due := report.slots.between(cursor, now):
            summary = await summarise(self._database, self._in_force.config, _period_start(report, due.first), now)
            alert = self._alerter.report(summary, report.notify)
            if await self._database.persist(partial(self._claim, (schedule, cursor), due.last, alert)):
                self._alerter.announce(alert)
        return (report.slots.next_after(now) or inf) - self._clock.now()

    async def _claim(self, expected: tuple[str, float], slot: float, alert: Alert, tx: Connection) -> bool:
        if await stored.report_cursor(tx) != expected:
            return False  # another node was first
        await stored.move_report_cursor(tx, expected[0], slot)
        await self._alerter.store(alert, tx)
        return True


async def _cursor(schedule: str, now: float, tx: Connection) -> float:
    """A new or changed schedule counts from now."""
    stored_schedule, cursor = await stored.report_cursor(tx)
    if stored_schedule == schedule:
        return cursor
    await stored.move_report_cursor(tx, schedule, now)
    return now


def _period_start(report: ReportSettings, slot: float) -> float:
    """Returns the slot before this one, but goes back at least a day."""
    assert report.slots
    earlier = report.slots.between(slot - DAYS_KEPT * 86400, slot - INSTANT)
    return min(earlier.last, slot - 86400) if earlier else slot - 7 * 86400
