"""The incident of a needed job stands for the slots that others skip, so its messages name those jobs."""

import json
from datetime import UTC

import pytest

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.errors import BadConfig
from quzenixd.text.formats import iso

JOBS = {
    "shop": {"schedule": "@hourly"},
    "crm": {"schedule": "@hourly"},
    "copy": {"after": "shop", "needs": "crm"},
    "prune": {"after": "copy"},
    "weekly": {"schedule": "@weekly", "needs": "crm"},
}


def fail_once(stage, **more):
    stage.behaviour = lambda job, _: (1, int(job == "crm" and not any(each.job == job for each in stage.starts)))
    return stage.start(JOBS | more).run(10)


def test_a_failure_names_the_jobs_that_need_it_and_their_chains(stage):
    (alert,) = fail_once(stage).hook.alerts
    assert "Held back: copy, weekly, prune\n" in alert.text


def test_a_recovery_names_what_was_skipped_with_a_verb_that_makes_up_for_it(stage):
    fail_once(stage).ask("retry", "crm")
    _, recovery = stage.run(10).hook.alerts
    assert "for want of it: copy\nTo make up for that: quzenixd retry copy" in recovery.text
    stage.ask("retry", "copy")
    assert [each.job for each in stage.run(10).starts[-2:]] == ["copy", "prune"]


@pytest.mark.parametrize("keys", [{"wait_seconds": 600}, {"enabled": False}])
def test_a_recovery_leaves_out_a_job_that_has_skipped_nothing_for_it(stage, keys):
    fail_once(stage, copy=JOBS["copy"] | keys).ask("retry", "crm")
    assert "copy" not in stage.run(10).hook.alerts[-1].text


def test_the_summary_after_quiet_hours_names_what_was_skipped(stage):
    stage.behaviour = lambda job, _: (1, int(job == "crm" and not any(each.job == job for each in stage.starts)))
    jobs = JOBS | {"crm": {"schedule": "@every 10m", "quiet_during": "noon"}}
    ((_, summary),) = stage.start(jobs, windows={"noon": {"from": "11:00", "to": "12:30"}}).run(1900).mail.messages
    assert summary.calm and "for want of them: copy\nTo make up for that: quzenixd retry JOB" in summary.text()


def test_a_digest_of_recoveries_names_what_was_skipped(stage):
    shards = {f"crm-{number:02}": {"schedule": "@every 10m", "alert_group": "crm"} for number in range(30)}
    stage.behaviour = lambda job, _: (1, int(job in shards and not any(each.job == job for each in stage.starts)))
    # A digest tells only ten stories, so one of these two has none, whichever recovers first.
    stage.start(shards | {f"copy-{end}": {"schedule": "@hourly", "needs": f"crm-{end}"} for end in ("00", "29")})
    stage.run(1900)
    _, digest = stage.mail.messages[-1]
    assert not digest.single and "for want of them: copy-00, copy-29\n" in digest.text_within(2000)


def test_a_job_starts_soon_after_its_need_has_ended_on_another_node(stage):
    stage.shared, stage.behaviour = True, lambda job, _: (5 if job == "crm" else 1, 0)
    often = {"schedule": "@every 20s"}
    jobs = {"shop": often | {"nodes": "a"}, "crm": often | {"nodes": "b"}, "copy": JOBS["copy"]}
    for node in "ab":
        stage.start(jobs, node=node)
    stage.run(200)
    assert {run["state"] for run in stage.runs("copy")[1:-1]} == {"succeeded"}


@pytest.mark.parametrize("placed", [(), ("crm",), ("copy",)])
def test_with_a_database_a_file_and_the_command_that_needs_it_must_be_placed(placed):
    def config(placed, **top):
        jobs = {"crm": {"expect_file": "/crm.sql"}, "copy": {"needs": "crm"}, "ping": {"needs": "crm"}}
        for name, job in jobs.items():
            job |= {"url": "http://localhost/"} if name == "ping" else {"command": "true"}
            job |= {"schedule": "@daily"} | ({"nodes": "a"} if name in placed else {})
        return load(Sources.of_text(json.dumps(top | {"jobs": jobs})))

    config(placed)
    config(("crm", "copy"), database="postgresql://localhost/jobs")
    with pytest.raises(BadConfig) as refusal:
        config(placed, database="postgresql://localhost/jobs")
    (problem,) = refusal.value.problems
    assert problem.key == "jobs.copy.needs" and "another node" in problem.message


@pytest.mark.parametrize(("code", "ran"), [(0, ["copy", "prune"]), (1, [])])
def test_a_step_follows_dumps_that_were_so_late_that_they_skipped_their_next_slot(stage, code, ran):
    stage.behaviour = lambda job, _: (4000, code * (job == "crm")) if job in ("shop", "crm") else (1, 0)
    slow = {"schedule": "@hourly", "timeout_seconds": 9000, "warn_after_seconds": 9000}
    stage.start(JOBS | {"shop": slow, "crm": slow}).run(4100)
    assert [each.job for each in stage.starts if each.job in ("copy", "prune")] == ran


FORKED = {
    "dump": {"schedule": "@hourly"},
    "local": {"after": "dump"},
    "remote": {"after": "dump"},
    "clean": {"after": "local", "needs": "remote"},
}


def with_a_bad_first_slot(stage, failing):
    """Returns that slot, once a good one has followed."""
    results = iter([1])
    stage.behaviour = lambda job, _: (20 if job == "remote" else 1, next(results, 0) if job == failing else 0)
    return stage.start(FORKED).run(3700).starts[0].slot


def cleanings(stage, slot):
    return [seen for seen in stage.starts if seen.job == "clean" and seen.slot == slot]


def test_in_a_rerun_a_step_waits_for_the_needed_jobs_run_of_that_slot(stage):
    slot = with_a_bad_first_slot(stage, "dump")
    stage.ask("rerun", "dump", at=iso(slot, UTC))
    assert not cleanings(stage.run(10), slot)
    assert len(cleanings(stage.run(15), slot)) == 1


def test_a_later_success_does_not_meet_the_need_of_a_slot_that_both_jobs_had(stage):
    slot = with_a_bad_first_slot(stage, "remote")
    stage.ask("rerun", "clean", at=iso(slot, UTC))
    assert not cleanings(stage.run(100), slot) and stage.hook.alerts[-1].event == "rerun_failed"
    stage.ask("rerun", "remote", at=iso(slot, UTC))
    stage.run(100).ask("rerun", "clean", at=iso(slot, UTC))
    assert len(cleanings(stage.run(100), slot)) == 1


def test_nor_in_a_backlog(stage):
    hourly, results = {"schedule": "@hourly", "catch_up": "all", "catch_up_seconds": "1d"}, iter([0, 1])
    stage.behaviour = lambda job, _: (5 if job == "shop" else 1, next(results, 0) if job == "crm" else 0)
    jobs = {"shop": hourly, "crm": hourly, "copy": {"after": "shop", "needs": "crm"}}
    stage.start(jobs).run(100).stop().run(7200).start().run(100)
    assert stage.record("copy") == [("succeeded", 1), ("skipped", 1), ("succeeded", 1)]


def test_a_check_with_a_schedule_of_its_own_counts_only_by_its_newest_slot(stage):
    results = iter([1])
    stage.behaviour = lambda job, _: (1, next(results, 0) if job == "check" else 0)
    jobs = {"check": {"schedule": "* * * * *"}, "work": {"schedule": "@hourly", "needs": "check", "wait_seconds": 600}}
    assert stage.start(jobs).run(200).record("work") == [("succeeded", 1)]
