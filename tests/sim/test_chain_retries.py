"""The gate: a step of a chain that is asked for, or whose turn comes, at the wrong time."""

import pytest

from quzenixd.errors import Refused
from quzenixd.store import chains
from tests.sim.stage import at

NOON = at("2027-01-04T12:00:00")
CHAIN = {"dump": {"schedule": "@hourly"}, "copy": {"after": "dump"}, "prune": {"after": "copy"}}


def behave(stage, *failing, seconds=1, exit_code=1):
    stage.behaviour = lambda job, attempt: (seconds, exit_code if job in failing else 0)
    return stage


@pytest.mark.parametrize("step", ["copy", "prune"])
@pytest.mark.parametrize("verb", ["run", "retry"])
def test_no_step_starts_by_hand_behind_a_failing_job_without_force(stage, verb, step):
    behave(stage, "dump").start(CHAIN).run(60)
    with pytest.raises(Refused, match=f"{step} comes after dump, which is failing.*--force"):
        stage.ask(verb, step)
    assert len(stage.run(60).starts) == 1
    stage.ask(verb, step, force="true")
    assert [seen.job for seen in stage.run(60).starts[1:]] == (
        [step] if verb == "run" else ["copy", "prune"][step == "prune" :]
    )


def test_start_is_refused_for_a_child_and_retry_for_one_that_never_ran(stage):
    behave(stage).start(CHAIN | {"dump": {"schedule": "@manual"}})
    for verb, refusal in (("start", "start the first job of its chain"), ("retry", "nothing to retry")):
        with pytest.raises(Refused, match=refusal):
            stage.ask(verb, "prune")
    stage.ask("start", "copy", force="true")
    assert [seen.job for seen in stage.run(60).starts] == ["copy", "prune"]


@pytest.mark.parametrize("fails", [True, False])
def test_a_step_that_waits_goes_by_the_newest_try_of_the_jobs_above(stage, fails):
    jobs = CHAIN | {"prune": {"after": "copy", "skip_during": "noon"}}
    behave(stage).start(jobs, windows={"noon": {"from": "12:00:01", "to": "12:30"}}).run(60)
    behave(stage, *["dump"] * fails).ask("rerun", "dump", at="12:00")
    assert stage.run(2400).times("prune", NOON) == ([] if fails else [1800])
    assert stage.record("prune")[0] == ("skipped" if fails else "succeeded", 1)


@pytest.mark.parametrize("fails", [True, False])
def test_a_retry_that_waits_for_a_pause_goes_by_the_newest_try_too(stage, fails):
    behave(stage, "prune", exit_code=75).start(CHAIN).run(30).ask("pause", "prune", for_="1770s")
    behave(stage, *["dump"] * fails).ask("rerun", "dump", at="12:00")
    assert stage.run(2400).times("prune", NOON) == ([2] if fails else [2, 1800])


def test_a_step_whose_wait_ends_while_an_earlier_job_is_at_work_waits_for_its_result(stage):
    jobs = {"dump": CHAIN["dump"], "copy": {"after": "dump", "skip_during": "noon"}}
    behave(stage).start(jobs, windows={"noon": {"from": "12:00:01", "to": "12:10"}}).run(60)
    behave(stage, seconds=900).ask("rerun", "dump", at="12:00")
    assert stage.run(3000).times("copy", NOON) == [960]


def test_a_range_leaves_out_the_slot_that_an_earlier_job_is_rerunning(stage):
    behave(stage, "copy").start(CHAIN).run(60)
    behave(stage, seconds=600).ask("rerun", "dump", at="12:00")
    answer = stage.run(5).ask("rerun", "copy", from_="12:00")
    assert (answer["slots"], answer["left_out"]) == ([], {"parent": 1})


def test_a_failure_after_the_clock_was_corrected_holds_the_chain(stage):
    stage.offset += 30 * 86400
    behave(stage).start(CHAIN).run(60).offset -= 30 * 86400
    behave(stage, "dump").run(3600)
    with pytest.raises(Refused, match="comes after dump, which is failing"):
        stage.ask("retry", "prune")


@pytest.mark.parametrize(("verb", "given"), [("retry", {}), ("rerun", {"at": "12:00"})])
def test_a_skipped_step_runs_on_its_parents_node_whatever_starts_it(stage, verb, given):
    jobs = {"dump": CHAIN["dump"] | {"nodes": "b"}, "copy": CHAIN["copy"]}
    stage.shared = True
    stage.offset -= 10
    behave(stage).start(jobs, node="b").start(jobs, node="a").ask("pause", "copy", for_="1m")
    stage.run(120).ask(verb, "copy", **given)
    assert [(seen.job, seen.process.node) for seen in stage.run(60).starts] == [("dump", "b"), ("copy", "b")]


def test_a_slot_that_fails_three_times_is_one_skipped_slot_of_each_child(stage):
    behave(stage, "dump").start(CHAIN).run(60).ask("retry", "dump")
    stage.run(60).ask("rerun", "dump", at="12:00")
    assert {job["name"]: job["skipped"] for job in stage.run(60).ask("report")["jobs"]} == {
        "dump": 0,
        "copy": 1,
        "prune": 1,
    }


def test_a_job_outside_any_chain_asks_nothing_of_earlier_jobs(stage, monkeypatch):
    asked = []
    monkeypatch.setattr(
        chains,
        "newest_tries",
        lambda tx, child, *rest, real=chains.newest_tries: asked.append(child) or real(tx, child, *rest),
    )
    behave(stage).start({"dump": CHAIN["dump"], "copy": CHAIN["copy"], "other": CHAIN["dump"]}).run(60).ask(
        "start", "other"
    )
    assert asked == ["copy"]


@pytest.mark.parametrize("step", ["copy", "prune"])
@pytest.mark.parametrize("dump", [{"seconds": 600}, {"exit_code": 75}], ids=["running", "retrying"])
@pytest.mark.usefixtures("seldom_polls")
def test_no_step_starts_while_an_earlier_one_is_under_way(stage, step, dump):
    behave(stage).start(CHAIN).run(3000).starts.clear()
    behave(stage, "dump", **dump).run(630)
    with pytest.raises(Refused, match="nothing to retry"):
        stage.ask("retry", step)
    with pytest.raises(Refused, match="add --all"):
        stage.ask("rerun", step, at="13:00")
    assert {seen.job for seen in stage.run(10).starts} == {"dump"}
    stage.ask("rerun", step, at="12:00")
    assert stage.run(1).order(NOON)[1] == (step, 0)


@pytest.mark.parametrize(
    ("renamed", "step", "first"),
    [
        ({"dump": CHAIN["dump"], "send": {"after": "dump"}, "prune": {"after": "send"}}, "send", "dump"),
        ({"nightly": CHAIN["dump"], "copy": {"after": "nightly"}, "prune": CHAIN["prune"]}, "copy", "nightly"),
    ],
)
def test_a_new_name_hides_no_failure(stage, renamed, step, first):
    behave(stage, "dump").start(CHAIN).run(60).reload(renamed).run(1)
    for job in (step, "prune"):
        with pytest.raises(Refused, match=f"nothing to retry|comes after {first}"):
            stage.ask("retry", job)


def test_a_steps_old_failure_is_no_way_past_a_job_that_has_failed_ever_since(stage):
    behave(stage, "copy").start(CHAIN).run(60)
    behave(stage, "dump").run(7200)
    for verb, given in (("retry", {}), ("rerun", {"at": "12:00"}), ("rerun", {"from_": "12:00"})):
        with pytest.raises(Refused, match=r"dump.* is failing"):
            stage.ask(verb, "copy", **given)
    assert not stage.run(60).times("prune", NOON)


def test_a_failure_that_a_rerun_has_fixed_is_no_way_past_a_later_one(stage):
    behave(stage, "copy").start(CHAIN).run(60)
    behave(stage, "dump").ask("rerun", "copy", at="12:00")
    with pytest.raises(Refused, match="comes after dump"):
        stage.run(3600).ask("retry", "copy")


def test_retry_finishes_the_slot_that_a_paused_step_skipped_on_its_parents_node(stage):
    stage.shared = True
    behave(stage).start(CHAIN, node="a").ask("pause", "copy", for_="10m")
    stage.run(60).start(CHAIN, node="b").run(600)
    with pytest.raises(Refused, match="comes after copy, which has not run for that slot"):
        stage.ask("retry", "prune")
    stage.ask("retry", "copy")
    assert stage.run(60).order(NOON) == [("dump", 0), ("copy", 0), ("prune", 0)]
    assert stage.runs("copy")[-1]["node"] == "a"


def test_retry_finishes_the_slot_of_a_cancelled_step_with_its_key(stage):
    behave(stage, seconds=60).start(CHAIN).run(90).ask("cancel", "copy")
    stage.run(60).ask("retry", "copy")
    assert stage.run(200).order(NOON) == [("dump", 0), ("copy", 0), ("copy", 0), ("prune", 0)]
    assert stage.starts[1].key == stage.starts[2].key


def test_a_rerun_of_the_first_of_several_skipped_slots_does_not_hide_the_latest(stage):
    behave(stage).start(CHAIN).ask("pause", "dump", for_="150m")
    stage.run(9100).ask("rerun", "dump", at="13:00")
    with pytest.raises(Refused, match="comes after dump"):
        stage.run(60).ask("retry", "copy")


def test_a_step_can_be_retried_behind_a_new_parent_that_succeeded(stage):
    jobs = CHAIN | {"other": {"schedule": "@hourly"}}
    behave(stage, "dump").start(jobs).run(60).reload(jobs | {"copy": {"after": "other"}}).run(1)
    stage.ask("retry", "copy")
    assert stage.run(60).order(NOON)[-2:] == [("copy", 0), ("prune", 0)]


def test_retry_does_not_double_a_step_whose_parent_has_only_just_succeeded(stage, monkeypatch):
    async def not_yet(tx, jobs):
        return []

    behave(stage, "dump").start(CHAIN).run(60)
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(chains, "take", not_yet)
        behave(stage).ask("retry", "dump")
        with pytest.raises(Refused, match="still at work"):
            stage.run(5).ask("retry", "copy")
    assert stage.run(60).order(NOON)[2:] == [("copy", 0), ("prune", 0)]


@pytest.mark.parametrize("overlap", ["allow", "queue", "skip"])
@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.usefixtures("seldom_polls")
def test_a_rerun_of_a_slot_waits_for_its_live_run_and_keeps_the_key_only_if_that_fails(stage, overlap, exit_code):
    stage.behaviour = lambda job, _: (600, exit_code) if job == "copy" else (1, 0)
    stage.start({"dump": CHAIN["dump"], "copy": CHAIN["copy"] | {"overlap": overlap}}).run(60)
    stage.ask("rerun", "dump", at="12:00")
    assert stage.run(1500).times("copy", NOON) == [1, 601]
    assert len({run["key"] or run["id"] for run in stage.runs("copy")}) == (1 if exit_code else 2)


def test_a_failed_step_of_a_rerun_is_told_while_its_sibling_is_still_at_work(stage):
    behave(stage).start({"dump": CHAIN["dump"], "copy": {"after": "dump"}, "index": {"after": "dump"}}).run(60)
    stage.behaviour = lambda job, _: (900 if job == "index" else 1, int(job == "copy"))
    stage.ask("rerun", "dump", at="12:00")
    assert stage.run(30).hook.events() == stage.run(1000).hook.events() == ["rerun_failed"]


@pytest.mark.parametrize("schedule", ["@manual", "@daily"])
def test_a_range_takes_a_failed_start_that_is_newer_than_every_slot(stage, schedule):
    behave(stage, "a").start({"a": {"schedule": schedule}}).run(60).ask("start", "a")
    assert len(stage.run(60).ask("rerun", "a", from_="12:00", dry_run="true")["slots"]) == 1


def test_a_start_does_not_let_a_range_take_slots_that_are_still_to_be_caught_up(stage):
    job = {"schedule": "@hourly", "catch_up": "all", "catch_up_seconds": "1d", "overlap": "allow"}
    behave(stage).start({"a": job}).run(60).stop().suspend(3 * 3600)
    behave(stage, seconds=600).start().run(5).ask("start", "a")
    slots = stage.run(5).ask("rerun", "a", from_="12:00", all="true", dry_run="true")["slots"]
    assert slots == ["2027-01-04T12:00:00+00:00"]
