"""A job that gets a new name, with `renamed_from` or without."""

from collections import Counter

import pytest

from quzenixd.config.load import Loaded
from quzenixd.errors import BadConfig
from quzenixd.scheduler.environment import Role
from quzenixd.service import reloading
from quzenixd.service.plan import plan, read_record
from quzenixd.store import job_store, sqlite
from quzenixd.store.renames import COLUMNS_WITH_A_NAME

MINUTELY = {"schedule": "* * * * *"}
WEEKLY = {"schedule": "H H * * H"}
OLD = {"old": MINUTELY}
NEW = {"new": MINUTELY | {"renamed_from": "old"}}


def by_reload(stage, jobs, **top):
    return stage.reload(jobs, **top)


def by_restart(stage, jobs, **top):
    return stage.stop(leaving=True).start(jobs, **top)


def by_a_verb_before_the_restart(stage, jobs, **top):
    stage.stop(leaving=True)
    return as_a_verb(stage, jobs, **top).stop().start(jobs, **top)


def as_a_verb(stage, jobs, **top):
    async def begin():
        stage.process = stage.new_process(stage.configure(jobs, **top).config, Role())
        await stage.engine.start()

    stage.wait(begin())
    return stage


every_way = pytest.mark.parametrize("change", [by_reload, by_restart, by_a_verb_before_the_restart])


def names(stage):
    return [row["name"] for row in stage.query("SELECT name FROM jobs ORDER BY name")]


def logged(stage, event):
    return [(line["former"], line["job"]) for line in stage.log if line["event"] == event]


def planned(stage, jobs, **top):
    old, known = stage.config, stage.wait(read_record(stage.engine.database))
    new, stage.config = stage.configure(jobs, **top).config, old
    return plan(old, new, known, stage.now, 3600, lambda _: None)


def answer_to_reload(stage, jobs, **top):
    config = stage.configure(jobs, **top).config
    loaded = Loaded(config, None, [], [], [], [], [], set())
    outlook = stage.wait(reloading.foresee(stage.engine, config))
    return stage.wait(reloading.answer(stage.engine, loaded, outlook))


@every_way
def test_the_history_the_counter_and_the_incident_go_on(stage, change):
    stage.behaviour = lambda *_: (0, 1)
    stage.start(OLD).run(125)
    change(stage, NEW).run(60)
    assert names(stage) == ["new"] and stage.state("new")["failures"] == 4
    stage.behaviour = lambda *_: (0, 0)
    assert stage.run(60).record("new") == [("failed", 1)] * 4 + [("succeeded", 1)]
    failed, recovered = stage.hook.alerts
    assert (recovered.event, recovered.job, recovered.incident) == ("recovered", "new", failed.incident)
    assert logged(stage, "job_renamed") == [("old", "new")]


@every_way
@pytest.mark.parametrize(("code", "child"), [(0, "succeeded"), (1, "skipped")])
def test_a_running_attempt_ends_under_the_new_name(stage, change, code, child):
    stage.behaviour = lambda job, _: (30, code) if job == "old" else (0, 0)
    stage.start(OLD | {"copy": {"after": "old"}}).run(10)
    change(stage, NEW | {"copy": {"after": "new"}}).run(40)
    assert stage.record("new") == [("failed" if code else "succeeded", 1)] and stage.record("copy") == [(child, 1)]
    assert [alert.job for alert in stage.hook.alerts] == ["new"] * code


def test_a_running_attempt_stays_with_its_job_when_the_former_name_is_used_again(stage):
    stage.behaviour = lambda *_: (30, 0)
    stage.start(OLD).run(10).reload(NEW).reload({"new": MINUTELY} | OLD).run(30)
    assert stage.record("new") == [("succeeded", 1)] and stage.record("old") == []
    assert stage.run(55).record("old") == [("succeeded", 1)]


@every_way
def test_a_child_keeps_its_waiting_run_and_its_reasons_have_the_new_name(stage, change):
    results = iter([1, 0])
    stage.behaviour = lambda job, _: (0, next(results) if job == "old" else 0)
    top = {"windows": {"w": [{"from": "12:01", "to": "12:04"}]}}
    hourly = {"schedule": "0,1 * * * *"}
    copy, prune = {"skip_during": "w"}, {"after": "copy"}
    stage.start({"old": hourly, "copy": copy | {"after": "old"}, "prune": prune}, **top).run(70)
    assert stage.record("copy") == [("skipped", 1), ("waiting", 1)]
    change(stage, {"new": hourly | {"renamed_from": "old"}, "copy": copy | {"after": "new"}, "prune": prune}, **top)
    for job in ("copy", "prune"):
        assert stage.run(120).runs(job)[0]["reason"] == "held back, because new failed"
    assert stage.record("prune") == [("skipped", 1), ("succeeded", 1)]


@every_way
def test_a_held_alert_stays_held_and_the_totals_go_on(stage, change):
    stage.behaviour = lambda *_: (0, 1)
    job = {"schedule": "0,59 0,23 * * *", "quiet_during": "w"}
    top = {"windows": {"w": [{"from": "23:00", "to": "00:05"}]}}
    stage.set_clock("2027-01-04T23:58:50")
    stage.start({"old": job}, **top).run(80)
    change(stage, {"new": job | {"renamed_from": "old"}}, **top).run(240)
    assert not stage.hook.alerts and stage.run(60).hook.events("new") == ["failed"]
    assert [(job["name"], job["failed"]) for job in stage.ask("report")["jobs"]] == [("new", 2)]


def test_a_rename_knows_every_column_that_has_a_name(stage):
    tables = [row[0] for row in stage.start({}).query("SELECT name FROM sqlite_master WHERE type = 'table'")]
    columns = {(table, row["name"]) for table in tables for row in stage.query(f"PRAGMA table_info({table})")}
    with_a_name = {(table, column) for table, column in columns if column == "job" or column.endswith("parent")}
    # What is known of a ping URL is dropped, since the URL may follow the name.
    assert with_a_name - set(COLUMNS_WITH_A_NAME) == {("renames", "job"), ("failing_endpoints", "job")}


@pytest.mark.parametrize("seed", range(3))
def test_a_rename_is_whole_although_writes_fail(stage, seed):
    stage.random.seed(seed)
    stage.behaviour = lambda *_: (20, 0)
    stage.start(OLD | {"copy": {"after": "old"}}).run(19 + seed)
    stage.write_faults = 0.15
    stage.reload(NEW | {"copy": {"after": "new"}}).run(20)
    stage.write_faults = 0
    assert stage.run(70).record("new") == stage.record("copy") == [("succeeded", 1)] * 2
    assert names(stage) == ["copy", "new"]


@pytest.mark.parametrize("ticks", range(5))
def test_a_reload_in_the_middle_of_a_commit_loses_no_step(stage, ticks):
    stage.behaviour = lambda *_: (5, 0)
    stage.start(OLD | {"copy": {"after": "old"}}).run(2)
    stage.disk_seconds = 0.1
    stage.run(stage.starts[0].over_at - stage.loop.time() - 0.06 + ticks * 0.1)
    stage.reload({"new": NEW["new"], "copied": {"after": "new", "renamed_from": "copy"}}).run(20)
    assert stage.record("new") == stage.record("copied") == [("succeeded", 1)] and names(stage) == ["copied", "new"]


def test_a_commit_that_has_begun_does_not_take_the_new_name_for_another_parent(stage):
    top = {"windows": {"w": [{"from": "11:00", "to": "13:00"}]}}
    stage.start(OLD | {"copy": {"after": "old", "skip_during": "w"}}, **top).run(2)
    stage.disk_seconds = 0.1
    stage.engine.inbox.submit("copy")
    stage.run(0.05).reload(NEW | {"copy": {"after": "new", "skip_during": "w"}}, **top)
    assert stage.run(5).record("copy") == [("waiting", 1)]


@every_way
@pytest.mark.parametrize("key", [{"renamed_from": "old"}, {}])
def test_a_paused_job_stays_paused(stage, change, key):
    stage.start(OLD).run(5).ask("pause", "old", forever="1", note="legal hold")
    change(stage, {"new": MINUTELY | key}).run(180)
    assert len(stage.starts) == 1 and "legal hold" in stage.runs("new")[-1]["reason"]
    assert logged(stage, "job_renamed" if key else "pause_taken_over") == [("old", "new")]
    stage.ask("resume", "new")
    assert len(change(stage, {"new": MINUTELY | key}).run(60).starts) == 2


@every_way
def test_a_paused_job_is_known_by_its_work_and_not_by_whom_it_tells(stage, change):
    work = MINUTELY | {"env": {"PASSWORD": "ab7cd8e"}}
    told = {"notify": "hook", "escalate": {"after_seconds": 60, "notify": "mail"}, "description": "The new one"}
    stage.start({"old": work | {"notify": "mail"}}).run(5).ask("pause", "old", forever="1")
    assert len(change(stage, {"new": work | told}).run(180).starts) == 1


def test_a_disabled_job_hands_its_pause_on(stage):
    disabled = MINUTELY | {"enabled": False}
    stage.start(OLD).run(5).reload({"old": disabled}).ask("pause", "old", forever="1")
    assert len(stage.reload({"new": disabled}).reload({"new": MINUTELY}).run(120).starts) == 1


@pytest.mark.parametrize(
    "steps",
    [
        [{"new": MINUTELY | {"command": "y"}}],  # it differs
        [OLD | {"new": MINUTELY}],  # nothing is removed
        [{}, {"new": MINUTELY}],  # an earlier change removed it
    ],
)
def test_no_other_job_takes_over_a_pause(stage, steps):
    stage.start(OLD).run(5).ask("pause", "old", forever="1")
    for jobs in steps:
        stage.reload(jobs)
    assert stage.run(60).record("new") == [("succeeded", 1)]


def test_the_key_still_works_after_a_reload_without_it(stage):
    stage.start(OLD).run(5).reload({"new": MINUTELY}).ask("pause", "new", forever="1")
    assert stage.reload(NEW).run(60).record("new") == [("succeeded", 1), ("skipped", 1)] and names(stage) == ["new"]


@every_way
def test_the_h_times_outlast_a_second_rename_and_the_removal_of_the_key(stage, change):
    first = stage.start({"old": WEEKLY}).state("old")["schedule"]
    assert stage.configure({"third": WEEKLY}).config.jobs["third"].slots.text != first
    for jobs in ({"new": {"renamed_from": "old"}}, {"third": {"renamed_from": "new"}}, {"third": {}}):
        ((name, key),) = jobs.items()
        assert planned(stage, {name: WEEKLY | key}).changed == []
        assert change(stage, {name: WEEKLY | key}).state(name)["schedule"] == first


def test_on_a_new_machine_the_key_gives_the_same_h_times(stage):
    expected = stage.configure({"old": WEEKLY}).config.jobs["old"].slots.text
    stage.start({"new": WEEKLY | {"renamed_from": "old"}}).reload({"new": WEEKLY})
    assert stage.state("new")["schedule"] == expected and not logged(stage, "job_renamed")


def test_a_rollback_takes_the_history_back(stage):
    stage.start(OLD).run(5).reload(NEW).run(60).reload(OLD).run(60)
    assert names(stage) == ["old"] and stage.record("old") == [("succeeded", 1)] * 3
    assert stage.reload(NEW).run(60).record("new") == [("succeeded", 1)] * 4


def test_a_mistyped_new_name_can_be_corrected(stage):
    stage.start(OLD).run(5).reload({"nwe": NEW["new"]}).run(60).reload(NEW)
    assert names(stage) == ["new"] and len(stage.runs("new")) == 2


def test_the_former_name_still_works_in_a_command(stage):
    stage.start(OLD).run(5).reload(NEW).ask("pause", "old", forever="1")
    assert stage.state("new")["pause"] and stage.status("old")["name"] == "new"


def test_a_job_that_is_forgotten_frees_its_former_name(stage):
    stage.start(OLD | {"other": MINUTELY}).run(5).reload(NEW | {"other": MINUTELY}).reload({"other": MINUTELY})
    stage.ask("forget", "new")
    assert stage.run(60).engine.config.job_or_stand_in("old").name == "old"


@pytest.mark.parametrize(
    ("jobs", "error"),
    [
        (OLD | NEW, "jobs.new.renamed_from: old is still in the config"),
        ({"old": NEW["new"]}, "jobs.old.renamed_from: this is the job's own name"),
        (NEW | {"newer": NEW["new"].copy()}, "jobs.newer.renamed_from: new is renamed from old too"),
    ],
)
def test_a_key_that_cannot_be_meant_is_an_error(stage, jobs, error):
    with pytest.raises(BadConfig, match=error):
        stage.configure(jobs)


def test_a_name_with_a_history_is_refused_and_the_jobs_go_on(stage):
    stage.start(OLD | {"new": MINUTELY}).run(5)
    with pytest.raises(BadConfig, match="new has a history of its own"):
        planned(stage, NEW)
    by_restart(stage, NEW).run(60)
    assert (len(stage.runs("old")), len(stage.runs("new"))) == (1, 2)
    assert [alert.cause for alert in stage.hook.alerts] == ["a rename was refused"]


def test_wrap_leaves_a_rename_to_the_daemon_that_is_running(stage):
    as_a_verb(stage.start(OLD).run(5), NEW).stop()
    assert names(stage) == ["old"]


def test_plan_and_reload_say_what_becomes_of_each_job(stage):
    stage.behaviour = lambda job, _: (0, int(job == "failing"))
    pinged, held = MINUTELY | {"ping_url": "http://localhost/{slug}"}, MINUTELY | {"command": "held"}
    stage.start({"old": pinged, "copy": {"after": "old"}, "held": held, "failing": MINUTELY}).run(5)
    stage.ask("pause", "held", forever="1", note="legal hold")
    jobs = {"new": pinged | {"renamed_from": "old"}, "copy": {"after": "new"}, "heir": held}
    preview, answer = planned(stage, jobs), answer_to_reload(stage, jobs)
    for each in (preview, answer):
        assert (each.renamed, each.added, each.changed) == ({"old": "new"}, ["heir"], [])
        assert sorted(each.removed) == ["failing", "held"]
    assert [note.partition(".")[0] for note in answer.notes] == [
        "In the pings of new, {slug} will follow the new name: rename its check there too",
        "heir takes over the pause of held, which it replaces",
        "failing is removed while it has an open incident",
        "held is removed while it is paused by ada until it is resumed (legal hold)",
    ]
    assert {*answer.notes, "old is renamed to new, and keeps its slots."} <= set(preview.sentences)
    assert "heir is added, with 0 runs." in preview.sentences


def test_the_fence_reads_open_runs_by_their_index(stage):
    stage.start(OLD)
    steps = stage.query(f"EXPLAIN QUERY PLAN {sqlite._dialect(job_store._OPEN_RUNS)}", '["old"]')
    assert any("SEARCH runs USING INDEX runs_open" in step["detail"] for step in steps)


class Fleet:
    def __init__(self, stage, jobs):
        self.stage, stage.shared = stage, True
        self.processes = {node: stage.start(jobs, node=node, lock_timeout_seconds=20).process for node in "ab"}

    def change(self, how, node, jobs):
        self.stage.process = self.processes[node]
        self.processes[node] = how(self.stage, jobs, node=node, lock_timeout_seconds=20).process
        return self.stage


def chain(head, child, on, **keys):
    return {head: MINUTELY | {"nodes": on} | keys, child: {"after": head, "nodes": on}}


def assert_each_slot_ran_once(stage, head, slots):
    assert stage.record(head) == stage.record("copy") == [("succeeded", 1)] * slots
    assert set(Counter(seen.slot for seen in stage.starts).values()) == {2}
    assert names(stage) == sorted([head, "copy"]) and not stage.hook.alerts


@pytest.mark.parametrize(
    ("change", "on"),
    [(by_reload, ["a"]), (by_reload, ["b"]), (by_restart, ["a", "b"]), (by_a_verb_before_the_restart, ["b"])],
)
def test_until_every_node_has_the_change_the_former_name_means_the_new_job(stage, change, on):
    stage.behaviour = lambda *_: (15, 0)
    old, new = chain("old", "copy", on), chain("new", "copy", on, renamed_from="old")
    fleet = Fleet(stage, old)
    stage.run(5)
    fleet.change(change, "a", new).run(120)
    fleet.change(by_restart, "b", old).run(60)
    assert names(stage) == ["copy", "new"]
    fleet.change(change, "b", new).run(100)
    assert_each_slot_ran_once(stage, "new", 5)


def test_a_node_that_has_not_noticed_sends_no_news_to_a_former_name(stage):
    stage.behaviour = lambda *_: (15, 0)
    fleet = Fleet(stage, chain("head", "child", ["b"]))
    renamed = chain("head", "copy", ["b"])
    renamed["copy"]["renamed_from"] = "child"
    stage.run(2).run(stage.starts[0].over_at - stage.loop.time() - 0.02)
    fleet.change(by_reload, "a", renamed).run(30)
    assert_each_slot_ran_once(stage, "head", 1)


def test_a_rollback_rolls_through_the_nodes(stage):
    old, new = chain("old", "copy", ["a", "b"]), chain("new", "copy", ["a", "b"], renamed_from="old")
    fleet = Fleet(stage, old)
    for node, jobs, name in (("a", new, "new"), ("b", new, "new"), ("a", old, "new"), ("b", old, "old")):
        fleet.change(by_reload, node, jobs).run(58)
        assert names(stage) == ["copy", name]
    assert_each_slot_ran_once(stage, "old", 4)


def test_a_node_that_never_had_the_job_can_use_its_former_name_for_another(stage):
    fleet = Fleet(stage, {})
    fleet.change(by_reload, "a", OLD).run(5)
    fleet.change(by_reload, "a", NEW).run(5)
    fleet.change(by_reload, "b", OLD).run(60)
    assert (len(stage.runs("new")), len(stage.runs("old"))) == (2, 1)


def test_a_pause_is_taken_over_while_another_node_still_has_the_removed_job(stage):
    fleet = Fleet(stage, OLD)
    stage.run(5).ask("pause", "old", forever="1")
    assert len(fleet.change(by_reload, "a", {"new": MINUTELY}).run(120).starts) == 1


@pytest.mark.parametrize(("seconds", "restarts"), [(0, False), (30, False), (0, True)])
def test_a_former_name_that_is_used_anew_keeps_its_meaning_on_a_node_with_the_old_config(stage, seconds, restarts):
    on_b = MINUTELY | {"nodes": ["b"]}
    fleet = Fleet(stage, {"old": on_b})
    stage.run(5)
    fleet.change(by_reload, "a", {"new": on_b | {"renamed_from": "old"}}).run(seconds)
    both = {"new": on_b, "old": on_b | {"command": "other work"}}
    fleet.change(by_reload, "a", both).run(10)
    if restarts:
        fleet.change(by_restart, "b", {"old": on_b})
    stage.run(115 - seconds)
    assert [run["state"] for run in stage.runs("new")] == ["succeeded"] * 3
    assert "succeeded" not in [run["state"] for run in stage.runs("old")]
    fleet.change(by_reload, "b", both).run(60)
    assert stage.runs("new")[-1]["state"] == stage.runs("old")[-1]["state"] == "succeeded"


def test_an_attempt_follows_its_job_although_its_node_learns_of_the_rename_and_the_reuse_at_once(stage):
    on_b = MINUTELY | {"nodes": ["b"]}
    stage.behaviour = lambda *_: (20, 0)
    fleet = Fleet(stage, {"old": on_b})
    stage.run(15)
    fleet.change(by_reload, "a", {"new": on_b | {"renamed_from": "old"}})
    fleet.change(by_reload, "a", {"new": on_b, "old": on_b | {"command": "other work"}}).run(90)
    assert [run["state"] for run in stage.runs("new")] == ["succeeded"] * 2
