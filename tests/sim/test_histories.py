"""SIMULATION_SEEDS=17 repeats one seed, and SIMULATION_SEEDS=0-999 runs a range."""

import os
from contextlib import closing, suppress
from copy import copy
from math import inf
from types import SimpleNamespace

import pytest

from quzenixd.core.model.job_state import JobState
from quzenixd.core.policy import gate, retry
from quzenixd.core.rules import deadlines, slots, watched
from quzenixd.core.rules.draft import Draft
from quzenixd.errors import Unavailable
from quzenixd.scheduler import alerter, bursts, downtime
from quzenixd.scheduler.effects import Effects
from quzenixd.scheduler.monitoring import lease_guard, monitor, waking, wrapped
from quzenixd.store import commits, dispatch, outbox, pruning
from tests.sim import promises
from tests.sim.history import History
from tests.sim.stage import Stage

pytestmark = pytest.mark.slow
FIRST, _, LAST = os.environ.get("SIMULATION_SEEDS", "0-11").partition("-")


@pytest.fixture(autouse=True)
def small_bursts_and_a_long_memory(monkeypatch):
    monkeypatch.setattr(bursts, "_MANY_STARTS", 2)
    monkeypatch.setattr(pruning, "ALERTS_KEPT", 10**6)


def play(folder, seed, seconds=1800, pace=1, loses_answers=False, favoured=()):
    """Every fourth history has three nodes."""
    with closing(Stage(folder, seed)) as stage:
        stage.longest_sleep *= pace
        history = History(stage, pace, nodes=3 if seed % 4 == 3 else 1, loses_answers=loses_answers)
        try:
            history.play(seconds, favoured)
            promises.check(history)
        except Exception as error:
            error.add_note(f"seed {seed}: repeat it with SIMULATION_SEEDS={seed}")
            raise


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_the_promises_hold(tmp_path, seed):
    play(tmp_path, seed, loses_answers=True)


@pytest.mark.soak
def test_the_promises_hold_for_a_year(tmp_path, monkeypatch):
    # Idle polling is stretched like everything else, or it would be nearly all of the work.
    pace = 1200
    for module in (monitor, lease_guard, wrapped):
        monkeypatch.setattr(module, "ALONE_SECONDS", 10 * pace)
    for module in (monitor, waking):
        monkeypatch.setattr(module, "IN_COMPANY_SECONDS", pace)
    monkeypatch.setattr("quzenixd.cli.wrapped_run._POLL_SECONDS", pace / 2)
    monkeypatch.setattr("quzenixd.scheduler.output_sweeper._SWEEP_SECONDS", 10 * pace)
    monkeypatch.setattr("quzenixd.core.policy.pacing._WAITS", (pace, 300 * pace))
    monkeypatch.setattr("quzenixd.core.policy.pacing._REFUSED_WAITS", (60 * pace, 300 * pace))
    monkeypatch.setattr("quzenixd.scheduler.endpoint_watch._POLL_SECONDS", 60 * pace)
    monkeypatch.setattr("quzenixd.scheduler.lost_slots._POLL_SECONDS", 60 * pace)
    monkeypatch.setattr(downtime, "GAP_SECONDS", 30 * pace)
    play(tmp_path, seed=1, seconds=366 * 86400, pace=pace)


def without_the_fence(monkeypatch):
    def run_of(draft, token):
        return next((run for run in draft.live() if run.id == token.run_id), None)

    monkeypatch.setattr(Draft, "run_of", run_of)


def with_alerts_in_a_later_transaction(monkeypatch):
    async def write_later(database, alerts):
        with suppress(Unavailable):
            async with database.transaction() as tx:
                await outbox.add(tx, alerts)

    def carry_out(effects, committed, original=Effects.carry_out):
        delivery = effects._delivery
        delivery._tasks.spawn(write_later(delivery._database, committed.alerts))
        original(effects, committed)

    forgetful = {"add_once": lambda tx, *_: outbox.add(tx, [])}
    monkeypatch.setattr(alerter, "outbox", SimpleNamespace(**vars(outbox) | forgetful))
    monkeypatch.setattr(Effects, "carry_out", carry_out)


def with_a_cursor_that_jumps_to_now(monkeypatch):
    def take(draft, until, original=slots.take):
        draft.state.cursor = max(draft.state.cursor, until - 60)
        return original(draft, until)

    monkeypatch.setattr(slots, "take", take)


def with_no_deadline_for_a_start(monkeypatch):
    monkeypatch.setattr(deadlines, "to_start", lambda draft: inf)


def with_receipts_ignored(monkeypatch):
    async def unchanged(tx, job, runs, events):
        return events

    monkeypatch.setattr(bursts, "with_receipts", unchanged)


def with_every_error_taken_for_a_failed_commit(monkeypatch):
    async def never(tx, owner, event_id):
        return False

    monkeypatch.setattr(commits, "took_effect", never)


def with_a_rule_that_changes_what_it_is_given(monkeypatch):
    def no_copy(row):
        return row if isinstance(row, JobState) else copy(row)

    monkeypatch.setattr("quzenixd.core.rules.draft.replace", no_copy)


def with_results_that_a_crash_can_lose(monkeypatch):
    async def forget(tx):
        await tx.fetch("DELETE FROM parent_news")
        return []

    monkeypatch.setattr(waking, "jobs_with_results", forget)


def with_messages_that_overtake(monkeypatch):
    monkeypatch.setattr(dispatch, "_IS_DUE", dispatch._IS_DUE.replace("earlier.state = 'waiting'", "0"))


def with_retries_that_ignore_windows(monkeypatch):
    monkeypatch.setattr(gate, "in_window", lambda job, now: None)


def with_a_gate_that_ignores_the_chain(monkeypatch):
    monkeypatch.setattr(gate, "_behind_earlier_jobs", lambda *_, **__: None)


@pytest.mark.parametrize(
    ("sabotage", "upsets", "likely_seed", "symptom"),
    [
        (
            with_results_that_a_crash_can_lose,
            "crash_after_a_parent",
            0,
            "not one record for each success|lost a slot of",
        ),
        (with_a_gate_that_ignores_the_chain, "hurry_a_chain break_job", 0, "was retried behind|was rerun behind"),
        (with_messages_that_overtake, "outage break_job", 1, "out of turn|never recovered"),
        (with_retries_that_ignore_windows, "break_job", 0, "started in a window"),
        (with_receipts_ignored, "crash_in_a_burst", 0, "taken for interrupted"),
        (with_every_error_taken_for_a_failed_commit, "doubtful_commit", 0, "is stuck|miscounted|has stopped|overlap"),
        (with_a_rule_that_changes_what_it_is_given, "operate", 0, "memory and record differ"),
        (without_the_fence, "freeze", 4, "overlap|in another's place"),
        (
            with_alerts_in_a_later_transaction,
            "flaky_disk crash break_job",
            10,
            "out of turn|never recovered|was silent|misheard|not escalated",
        ),
        (with_no_deadline_for_a_start, "hang break_job", 0, "stopped in silence"),
        (with_a_cursor_that_jumps_to_now, "restart", 0, "a gap or a double|stopped in silence"),
    ],
)
def test_the_simulation_catches_a_broken_engine(tmp_path_factory, monkeypatch, sabotage, upsets, likely_seed, symptom):
    """A change of the rules changes the histories, so the seed that showed it last time is only tried first."""
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=symptom):
        for seed in dict.fromkeys([likely_seed, *range(40)]):
            if seed % 4 != 3:  # three nodes only take longer
                play(tmp_path_factory.mktemp("history"), seed, seconds=600, favoured=upsets.split())


@pytest.mark.parametrize(
    ("module", "rule", "symptom"),
    [(retry, "why_not_sent_again", "sent a POST again"), (watched, "_lately_ended", "a ping was miscounted")],
)
def test_the_simulation_catches_work_that_a_lost_answer_repeats(tmp_path_factory, monkeypatch, module, rule, symptom):
    monkeypatch.setattr(module, rule, lambda *_: ())
    with pytest.raises(AssertionError, match=symptom):
        for seed in (0, 1, 2, 4, 5, 6):
            play(tmp_path_factory.mktemp("history"), seed, seconds=600, loses_answers=True)
