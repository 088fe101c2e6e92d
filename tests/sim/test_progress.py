"""The final result of a run and its chain, which the record gives, whatever has become of the config."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import count

import pytest

from quzenixd.scheduler.effects import Effects
from quzenixd.service.progress import wait

HEAD = {"a": {"schedule": "@manual"}}
CHAIN = HEAD | {"b": {"after": "a"}}


def start(stage, jobs, exit_code):
    """The second step takes a minute. Returns a function that reads the progress."""
    stage.behaviour = lambda job, _: (1, 0) if job == "a" else (60, exit_code)
    run = stage.start(jobs).ask("start", "a")["run_id"]
    stage.run(5)
    return lambda: stage.ask("progress", "a", run=run)


@pytest.mark.parametrize(
    "jobs",
    [
        HEAD,
        HEAD | {"b": {"schedule": "@manual"}},
        HEAD | {"c": {"schedule": "@manual"}, "b": {"after": "c"}},
        HEAD | {"c": {"after": "a", "renamed_from": "b"}},
        {"c": HEAD["a"] | {"renamed_from": "a"}, "b": {"after": "c"}},
    ],
)
@pytest.mark.parametrize(("exit_code", "result"), [(0, "succeeded"), (1, "failed")])
def test_a_step_that_has_begun_counts_whatever_a_reload_does_to_it(stage, jobs, exit_code, result):
    progress = start(stage, CHAIN, exit_code)
    stage.reload(jobs).run(5)
    assert progress()["state"] == "running"
    stage.run(60)
    assert (progress()["state"], len(progress()["steps"])) == (result, 2)


def test_a_token_that_sees_some_jobs_never_gets_a_final_state_with_a_step_under_way(stage):
    stage.behaviour = lambda *_: (1, 0)
    run = stage.start(HEAD).ask("start", "a")["run_id"]
    source = stage.source()

    class Slow:
        """The run ends during the first reading, whichever of the two that is."""

        @asynccontextmanager
        async def reading(self):
            async with source.database.reading() as tx:
                yield tx
            await asyncio.sleep(5)

    whole = replace(source, database=Slow())
    found = stage.wait(wait(replace(whole, whole=whole), "a", run, 60))
    assert (found.state, [step.state for step in found.steps]) == ("succeeded", ["succeeded"])


def test_a_child_that_came_later_or_left_earlier_does_not_change_the_result(stage):
    first = start(stage, HEAD, 1)
    stage.reload(CHAIN).run(5)
    assert first()["state"] == "succeeded"
    run = stage.reload(HEAD).run(5).ask("start", "a")["run_id"]
    assert stage.run(5).ask("progress", "a", run=run)["state"] == "succeeded"


def test_a_child_that_only_another_node_knows_counts(stage):
    stage.shared, head = True, {"a": HEAD["a"] | {"nodes": "two"}}
    stage.behaviour = lambda job, _: (1, int(job == "b"))
    stage.start(head | {"b": {"after": "a", "nodes": "one"}}, node="one").start(head, node="two").run(5)
    run = stage.ask("start", "a")["run_id"]
    assert stage.run(30).ask("progress", "a", run=run)["state"] == "failed"


@pytest.mark.parametrize(("how", "incomplete"), [("as it is", 0), ("paused", 1), ("disabled", 1)])
def test_a_series_counts_the_slots_in_which_a_step_did_not_run(stage, how, incomplete):
    stage.start({"a": {"schedule": "@hourly"}, "b": {"after": "a", "enabled": how != "disabled"}}).run(5)
    if how == "paused":
        stage.ask("pause", "b", for_="1h")
    stage.ask("rerun", "a", at="12:00")
    series = stage.run(10).status("a")["rerun"]
    assert (series["state"], series["incomplete"]) == ("finished", incomplete)


def test_a_series_ends_at_once_when_a_step_that_was_removed_fails(stage):
    head = {"a": {"schedule": "@hourly"}}
    stage.start(head | {"b": {"after": "a"}}).run(5)
    stage.behaviour = lambda job, _: (1, 0) if job == "a" else (10, 1)
    stage.ask("rerun", "a", at="12:00")
    assert stage.run(5).reload(head).run(10).status("a")["rerun"]["state"] == "failed"


def test_the_daemon_comes_to_rest_after_a_rerun_that_a_paused_step_broke_off(stage, monkeypatch):
    stage.start({"a": {"schedule": "@hourly"}, "b": {"after": "a"}, "c": {"after": "b"}}).run(10)
    stage.ask("pause", "b", for_="1h")
    commits = count()

    def carry_out(effects, commit, original=Effects.carry_out):
        assert next(commits) < 50, "the jobs keep waking each other"
        original(effects, commit)

    monkeypatch.setattr(Effects, "carry_out", carry_out)
    stage.ask("rerun", "a", at="12:00")
    assert stage.run(60).status("a")["rerun"]["incomplete"] == 1
