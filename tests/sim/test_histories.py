"""SIMULATION_SEEDS=17 repeats one seed, and SIMULATION_SEEDS=0-999 runs a range."""

import os
from contextlib import closing, suppress
from math import inf
from unittest.mock import patch

import pytest

from quzenixd.core import incidents, runs, slots
from quzenixd.scheduler import downtime, engine, loop, monitor
from quzenixd.store import job_store, outbox, pruning
from quzenixd.store.database import Unavailable
from tests.sim import promises
from tests.sim.history import History
from tests.sim.stage import Stage

FIRST, _, LAST = os.environ.get("SIMULATION_SEEDS", "0-23").partition("-")


def play(folder, seed, seconds=1800, pace=1):
    with closing(Stage(folder, seed)) as stage, patch.object(pruning, "ALERTS_KEPT", 10**6):
        history = History(stage, pace)
        try:
            history.play(seconds)
            promises.check(history)
        except Exception as error:
            error.add_note(f"seed {seed}: repeat it with SIMULATION_SEEDS={seed}")
            raise


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_the_promises_hold(tmp_path, seed):
    play(tmp_path, seed)


@pytest.mark.soak
def test_the_promises_hold_for_a_year(tmp_path, monkeypatch):
    # Idle polling is stretched like everything else, or it would be nearly all of the work.
    monkeypatch.setattr(loop, "LONGEST_SLEEP_SECONDS", 600)
    monkeypatch.setattr(monitor, "_ALONE_SECONDS", 3000)
    monkeypatch.setattr(monitor, "_IN_COMPANY_SECONDS", 300)
    monkeypatch.setattr(downtime, "GAP_SECONDS", 9000)
    play(tmp_path, seed=1, seconds=366 * 86400, pace=300)


def without_the_fence(monkeypatch):
    monkeypatch.setattr(runs, "still_held", lambda step, claim: step.find(claim.id))


def with_alerts_in_a_later_transaction(monkeypatch):
    class NoOutbox:
        async def add(self, tx, alerts):
            pass

    async def write_later(context, alerts):
        with suppress(Unavailable):
            async with context.database.transaction() as tx:
                await outbox.add(tx, alerts)

    def carry_out(self, steps, original=engine.Engine._carry_out):
        self.context.spawn(write_later(self.context, [alert for step in steps for alert in step.alerts]))
        original(self, steps)

    monkeypatch.setattr(job_store, "outbox", NoOutbox())
    monkeypatch.setattr(engine.Engine, "_carry_out", carry_out)


def with_a_cursor_that_jumps_to_now(monkeypatch):
    def take(step, until, original=slots.take):
        step.state.cursor = max(step.state.cursor, until - 60)
        return original(step, until)

    monkeypatch.setattr(slots, "take", take)


def with_no_deadline_for_a_start(monkeypatch):
    monkeypatch.setattr(incidents, "overdue_at", lambda step: inf)


@pytest.mark.parametrize(
    ("sabotage", "symptom"),
    [
        (without_the_fence, "overlap|in another's place"),
        (with_alerts_in_a_later_transaction, "out of turn|never recovered|was silent|misheard"),
        (with_no_deadline_for_a_start, "stopped in silence"),
        (with_a_cursor_that_jumps_to_now, "a gap or a double"),
    ],
)
def test_the_simulation_catches_a_broken_engine(tmp_path_factory, monkeypatch, sabotage, symptom):
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=symptom):
        for seed in range(24):
            play(tmp_path_factory.mktemp("history"), seed)
