"""The report's stored sums, the charts' attempts, and a token's view of the tables, on both databases."""

import asyncio
from fnmatch import fnmatchcase
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.model.totals import DayRange, Figures, Successes, Totals, as_text
from quzenixd.scheduler import past_days
from quzenixd.store import history, period_totals, totals
from quzenixd.store.narrowing import NarrowedDatabase
from quzenixd.store.postgres import postgres_database
from quzenixd.store.sqlite import sqlite_database
from quzenixd.store.tables import ATTEMPTS, JOBS, RUNS

TODAY = 20_000
WEEK = DayRange(TODAY - 7, TODAY)


@pytest.fixture(params=["sqlite", "postgresql"])
def using(request, tmp_path):
    def run(states, work):
        async def main():
            try:
                async with database.transaction() as tx:
                    await tx.write_rows(JOBS.insert, [JOBS.row(state) for state in states])
                return await work(database)
            finally:
                await database.close()

        return asyncio.run(main())

    if request.param == "sqlite":
        database = sqlite_database(tmp_path / "state.db", (tmp_path / "state.db").touch)
    else:
        postgres = request.getfixturevalue("postgres")
        database = postgres_database(postgres.url(postgres.new_database()), 900)
    return run


def test_the_stored_week_holds_its_days_and_those_of_the_baseline(using, monkeypatch):
    monkeypatch.setattr(past_days, "_ROWS_WORTH_STORING", 393)
    monkeypatch.setattr(past_days, "_JOBS_AT_ONCE", 11)
    left_in_its_row = as_text(Totals(TODAY - 3, runs=1, failed=1))
    states = [JobState("daily"), JobState("rare", today=left_in_its_row), *(JobState(f"n{n}") for n in range(12))]

    async def work(database):
        days = [(TODAY - back, 2, 0, 0, 0, 0, 0, 2, 1.5, back, None, 7, 0, "daily", 0) for back in range(1, 50)]
        async with database.transaction() as tx:
            await totals.add(tx, [*days, (TODAY - 60, 1, 0, 0, 0, 0, 0, 1, 1, 1, None, None, 0, "rare", -1)])
        clock = SimpleNamespace(now=lambda: TODAY * 86400 + 3600)
        await past_days.PeriodKeeper(database, clock, lambda: asyncio.sleep(0)).catch_up()
        async with database.reading() as tx:
            assert await period_totals.jobs_without(tx, WEEK) == []
            assert await totals.from_records(tx, TODAY - 365) == (TODAY - 60, TODAY - 60)
            assert await totals.from_records(tx, WEEK.first) is None
            return {name: figures for name, _, figures in await period_totals.stored(tx, WEEK)}

    found = using(states, work)
    week = Totals(WEEK.first, runs=12, succeeded=12, duration_sum=9, duration_max=7, peak_memory_bytes=7)
    assert found["daily"] == Figures(week, Successes(4, 3), Successes(64, 48))
    assert (found["rare"], found["n0"]) == (Figures(Totals(runs=1, failed=1)), Figures())


@pytest.mark.parametrize("wanted", [range(90), range(5, 90, 2), range(0, 90, 3), [0, 89]])
def test_the_jobs_that_are_asked_for_are_added_up_however_close_their_names_lie(using, wanted):
    names = [f"{'aBc'[number // 30]}{'-_'[number % 2]}{number}" for number in range(90)]

    async def work(database):
        rows = [
            (TODAY - back, number, 0, 0, 0, 0, 0, number, 1, 1, None, None, 0, name, 0)
            for number, name in enumerate(names)
            for back in (2, 6, 20)
        ]
        async with database.transaction() as tx:
            await totals.add(tx, rows)
        return await past_days.add_up(database, WEEK, sorted(names[number] for number in wanted))

    found = using(map(JobState, names), work)
    counts = {name: (each.period.runs, each.later.count, each.earlier.count) for name, each in found.items()}
    assert counts == {names[number]: (2 * number, number, 2 * number) for number in wanted}


def test_the_charts_get_the_last_attempt_of_each_run_that_has_ended(using):
    made = [("a", "succeeded", 1), ("a", "failed", 3), ("b", "failed", 1), ("a", "skipped", 0)]
    made += [("a", "succeeded", 2), ("a", "waiting", 1)]

    async def work(database):
        async with database.transaction() as tx:
            for seq, (job, state, count) in enumerate(made, 1):
                run = replace(Run.of_rerun(job, seq, forced=False), id=str(seq), seq=seq, state=state, attempt=count)
                await tx.write_rows(RUNS.insert, [RUNS.row(run)])
                for number in range(1, count + 1):
                    await tx.write_rows(ATTEMPTS.insert, [ATTEMPTS.row(Attempt("success", run=seq, number=number))])
        async with NarrowedDatabase(database, ["a"], lambda name: name == "a", ()).reading() as tx:
            return await history.last_attempts(tx, "a", 2), await history.last_attempts(tx, "b", 2)

    found, hidden = using(map(JobState, "ab"), work)
    assert [(state, each.run, each.number) for state, each in found] == [("succeeded", 5, 2), ("failed", 2, 3)]
    assert hidden == []


def test_a_narrowed_database_has_the_jobs_that_the_patterns_match(using):
    names = ["shop", "shop-1", "shop-12", "Shop-1", "shop_1", "shopx1", "a%b", "axb", "a\\b", "é-1", "my-shop-1"]
    cases = [[], ["*"], ["shop"], ["shop-*"], ["shop_*"], ["a%*"], ["a\\*"], ["?-1", "axb"], ["*-1?", "S*"]]
    cases += [["shop[!-]1", "a*"], [f"{letter}*" for letter in "abcdefghijklmnopqrstuvwxyz"]]

    async def work(database):
        for patterns in cases:

            def sees(name, patterns=patterns):
                return any(fnmatchcase(name, pattern) for pattern in patterns)

            async with NarrowedDatabase(database, patterns, sees, ()).reading() as tx:
                assert set(await history.job_names(tx)) == set(filter(sees, names)), patterns

    using(map(JobState, names), work)
