"""A job that follows another."""

import pytest

from tests.sim.stage import at

NOON = at("2027-01-04T12:00:00")
CHAIN = {"dump": {"schedule": "@hourly"}, "copy": {"after": "dump"}, "prune": {"after": "copy"}}
WINDOWS = {"lunch": {"from": "12:00", "to": "12:30"}}


def failing(*jobs):
    return lambda job, attempt: (1, int(job in jobs))


def test_each_step_gets_the_parents_slot_and_a_key_of_its_own(stage):
    stage.behaviour = failing()
    stage.start(CHAIN).run(3700)
    assert stage.order(NOON) == [(job, slot) for slot in (0, 3600) for job in CHAIN]
    assert [seen.trigger for seen in stage.starts[:3]] == ["schedule", "after", "after"]
    assert len({seen.key for seen in stage.starts}) == 6 and stage.times("prune", NOON) == [2, 3602]


def test_a_failure_holds_back_every_step_with_one_alert_and_retry_finishes_the_slot(stage):
    stage.behaviour = failing("dump")
    stage.start(CHAIN).run(60)
    (alert,) = stage.hook.alerts
    assert "Held back: copy, prune" in alert.text
    assert [run["reason"] for job in ("copy", "prune") for run in stage.runs(job)] == [
        "held back, because dump failed"
    ] * 2
    assert stage.status("prune")["notes"] == ["it runs after copy, which follows dump, and dump is failing"]
    assert "dump is failing" in stage.why("copy") and "held back" in stage.why("copy", "12:00")

    stage.behaviour = failing()
    stage.ask("retry", "dump")
    assert stage.run(60).order(NOON) == [("dump", 0), ("dump", 0), ("copy", 0), ("prune", 0)]
    assert stage.hook.events() == ["failed", "recovered"]


def test_a_child_has_its_own_incident_and_keeps_its_key_until_it_succeeds(stage):
    stage.behaviour = failing("copy")
    stage.start(CHAIN).run(60).behaviour = failing()
    stage.ask("retry", "copy")
    first, second = (seen for seen in stage.run(60).starts if seen.job == "copy")
    assert first.key == second.key and first.slot == second.slot and stage.record("prune")[-1] == ("succeeded", 1)
    assert [(alert.job, alert.event) for alert in stage.hook.alerts] == [("copy", "failed"), ("copy", "recovered")]


def test_a_run_by_hand_starts_no_child(stage):
    stage.start(CHAIN).run(60).ask("run", "dump")
    assert stage.run(60).record("copy") == [("succeeded", 1)]


@pytest.mark.parametrize(("how", "reason"), [("paused", "paused by ada"), ("disabled", "the job is disabled")])
def test_each_success_is_one_record_of_a_child_that_cannot_run(stage, how, reason):
    stage.set_clock("2027-01-04T11:59:00")
    stage.start(CHAIN | {"copy": {"after": "dump", "enabled": how == "paused"}})
    if how == "paused":
        stage.ask("pause", "copy", forever="true")
    assert [run["reason"] for run in stage.run(3700).runs("copy")] == [reason] * 2
    assert stage.record("prune") == [("skipped", 2)] and not stage.hook.alerts
    assert stage.status("prune")["notes"] == [f"it runs after copy, and copy is {how}"]


def test_a_child_is_never_missed_however_long_the_daemon_is_down(stage):
    stage.start(CHAIN | {"dump": {"schedule": "0 12 4 1 *"}})
    while stage.record("dump") != [("succeeded", 1)]:
        stage.run(0.0005)
    assert not stage.crash().record("copy")
    stage.run(30 * 86400).start().run(60)
    assert stage.record("copy") == stage.record("prune") == [("succeeded", 1)]


def test_a_restored_copy_starts_no_child(stage):
    stage.start(CHAIN)
    while stage.record("dump") != [("succeeded", 1)]:
        stage.run(0.0005)
    restore = stage.back_up()
    stage.run(60).stop()
    restore()
    stage.start().run(60)
    assert stage.record("copy") == stage.record("prune") == [("skipped", 1)] and len(stage.starts) == 3


def test_a_slow_child_queues_the_newest_slot(stage):
    stage.behaviour = lambda job, attempt: (200 if job == "copy" else 1, 0)
    stage.start(CHAIN | {"dump": {"schedule": "* * * * *"}}).run(230)
    assert [state for state, _ in stage.record("copy")] == ["succeeded", "skipped", "skipped", "running"]


def test_a_child_waits_for_the_end_of_its_window(stage):
    stage.start(CHAIN | {"copy": {"after": "dump", "skip_during": "lunch", "grace_seconds": 60}}, windows=WINDOWS)
    assert "waits for the window lunch to end" in stage.run(600).why("copy")
    assert stage.run(1800).times("copy", NOON) == [1800] and not stage.hook.alerts


def test_a_watched_parent_starts_its_children_once_for_a_slot(stage):
    stage.start(CHAIN | {"dump": {"schedule": "@hourly", "ping_key": "k" * 16}}, web={}).run(30)
    stage.ping("dump", 0).run(30).ping("dump", 0).run(30).ping("dump", 1).run(2 * 3600)
    assert stage.record("copy") == [("succeeded", 1), ("skipped", 1)]


@pytest.mark.parametrize("trouble", ["failure", "silence"])
def test_a_watched_parents_first_success_for_a_slot_starts_its_children_also_after_trouble(stage, trouble):
    stage.start(CHAIN | {"dump": {"schedule": "@hourly", "ping_key": "k" * 16, "grace_seconds": 60}}, web={}).run(30)
    if trouble == "failure":
        stage.ping("dump", 1)
    stage.run(600).ping("dump", 0).run(30).ping("dump", 1).run(30).ping("dump", 0).run(30)
    assert stage.record("copy") == [("skipped", 1), ("succeeded", 1)]


@pytest.mark.parametrize("overlap", ["queue", "skip"])
@pytest.mark.usefixtures("seldom_polls")
def test_a_slot_that_gives_way_to_another_during_a_childs_window_is_lost(stage, overlap):
    jobs = {"dump": {"schedule": "@hourly"}, "copy": {"after": "dump", "skip_during": "day", "overlap": overlap}}
    stage.start(jobs, windows={"day": {"from": "12:30", "to": "16:30"}}).run(4.75 * 3600)
    assert [(each["job"], each["kind"]) for each in stage.ask("report")["findings"]] == [("copy", "losing_slots")]
    assert len(stage.ask("rerun", "copy", from_="12:00", dry_run="true")["slots"]) == 3


def test_a_retry_that_a_window_holds_is_due_at_its_end(stage):
    stage.behaviour = lambda *_: (1, 75)
    stage.start({"a": {"schedule": "@hourly", "skip_during": "w"}}, windows={"w": {"from": "12:00:30", "to": "12:30"}})
    assert stage.run(5).status("a")["retry_at"] == stage.run(600).status("a")["retry_at"] == "2027-01-04T12:30:00+00:00"


def test_a_command_follows_its_parent_to_its_node_unless_it_names_others(stage):
    jobs = {"dump": {"schedule": "* * * * *", "nodes": "a"}, "own": {"after": "dump", "nodes": "b"}}
    jobs |= {f"copy-{number}": {"after": "dump"} for number in range(6)}
    stage.shared = True
    stage.start(jobs, node="a").start(jobs, node="b").run(200)
    assert {(seen.job[:4], seen.process.node) for seen in stage.starts} == {("dump", "a"), ("copy", "a"), ("own", "b")}


def test_a_child_that_is_started_by_force_runs_where_its_parent_last_succeeded(stage):
    jobs = {"dump": {"schedule": "@hourly", "nodes": "a"}, "copy": {"after": "dump"}}
    stage.shared = True
    stage.start(jobs, node="a").start(jobs, node="b").run(60).ask("start", "copy", force="true")
    assert [(seen.job, seen.process.node) for seen in stage.run(60).starts] == [("dump", "a"), *[("copy", "a")] * 2]


def test_a_child_that_only_another_node_knows_is_started_too(stage):
    dump = {"dump": {"schedule": "* * * * *", "nodes": "a"}}
    stage.shared = True
    stage.run(10).start(dump, node="a").start(dump | {"copy": {"after": "dump", "nodes": "b"}}, node="b").run(120)
    assert stage.record("copy") == [("succeeded", 1)] * 2


@pytest.mark.usefixtures("seldom_polls")
def test_a_run_for_a_node_that_is_gone_holds_up_no_later_one(stage):
    jobs = {"dump": {"schedule": "@hourly"}, "copy": {"after": "dump"}}
    stage.shared, stage.behaviour = True, failing("copy")
    first = stage.start(jobs, node="a").run(60).process
    stage.start(jobs, node="b").stop(process=first).behaviour = failing()
    stage.ask("retry", "copy")
    assert [state for state, _ in stage.run(3600).record("copy")] == ["failed", "waiting", "succeeded"]
