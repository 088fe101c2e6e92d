"""Which files of `needs` a step can rely on: those of its own slot, and those from further up the needed chain."""

import pytest

from quzenixd.core.model.runs import Attempt
from quzenixd.errors import Refused
from tests.sim.attempts import FILE

WHOLE = Attempt("success", 0, files={FILE: 900})
HOURLY = {"schedule": "@hourly", "catch_up_seconds": 0}
CHAIN = {"shop": HOURLY, "copy": {"after": "shop", "needs": "crm"}, "prune": {"after": "copy"}}
DATED = CHAIN | {"crm": HOURLY | {"expect_file": "/crm-${slot:%F-%H}"}}


def failing(stage, *names):
    stage.behaviour = lambda job, _: (1, 1 if job in names else WHOLE if job in ("crm", "dump") else 0)
    return stage


def copies_after(stage, *request, **options):
    before = len(stage.starts)
    stage.ask(*request, **options)
    return [seen.job for seen in stage.run(60).starts[before:] if seen.job in ("copy", "prune")]


@pytest.mark.parametrize("hours", [1, 60], ids=["lately", "long ago"])
def test_an_old_slot_needs_its_own_file_of_the_needed_job(stage, hours):
    stage.longest_sleep = 3600
    failing(stage, "crm").start(DATED).run(60)
    slot = stage.status("crm")["last_run_at"][:16]
    failing(stage).run(3600 * hours)
    assert copies_after(stage, "rerun", "shop", at=slot) == []
    assert "use `quzenixd rerun crm --at " in stage.hook.alerts[-1].text
    copies_after(stage, "rerun", "crm", at=slot)
    assert copies_after(stage, "rerun", "shop", at=slot) == ["copy", "prune"]


def test_so_it_does_after_a_downtime_in_which_that_file_was_never_written(stage):
    failing(stage).start(DATED).run(60).stop().run(3900).start().run(3600)
    assert copies_after(stage, "rerun", "shop", at="13:00") == []
    assert copies_after(stage, "rerun", "shop", at="12:00") == ["copy", "prune"]


@pytest.mark.parametrize("link", [{"after": "dump"}, {"schedule": "@manual", "needs": "dump"}], ids=["after", "needs"])
def test_a_restored_copy_vouches_for_no_file(stage, link):
    failing(stage, "copy").start({"dump": HOURLY | {"expect_file": "/dump"}, "copy": link}).run(60)
    if "needs" in link:
        copies_after(stage, "start", "copy")
    restore = stage.back_up()
    copies_after(failing(stage, "dump"), "run", "dump")
    stage.stop()
    restore()
    with pytest.raises(Refused, match=r"was restored, .*rerun dump --at"):
        failing(stage).start().ask("retry", "copy")
    copies_after(stage, "run", "dump")
    assert copies_after(stage, "retry", "copy") == ["copy"]


def test_a_broken_rerun_spoils_the_file_of_its_slot(stage):
    failing(stage).start(DATED).run(3700)
    copies_after(failing(stage, "crm"), "rerun", "crm", at="12:00")
    assert copies_after(stage, "rerun", "shop", at="12:00") == []


@pytest.mark.parametrize("broken", [1, 2, 3])
@pytest.mark.parametrize("after", [True, False], ids=["a step", "with a schedule"])
def test_a_backlog_leaves_out_only_the_slot_whose_needed_file_is_broken(stage, after, broken):
    backlog = {"catch_up": "all", "catch_up_seconds": "1d"}
    jobs = {name: job | backlog if "schedule" in job else job for name, job in DATED.items()}
    jobs |= {} if after else {"copy": HOURLY | backlog | {"needs": "crm"}}
    failing(stage).start(jobs).run(60).stop().run(3 * 3600)
    results = iter([WHOLE] * (broken - 1) + [1])
    stage.behaviour = lambda job, _: (1, next(results, WHOLE) if job == "crm" else 0)
    slots = [seen.slot for seen in stage.start().run(600).starts if seen.job == "prune"]
    assert [(slot - slots[0]) / 3600 for slot in slots] == [hour for hour in range(4) if hour != broken]


def with_other_slots(stage, minute, failures):
    """The needed job has its slots at that minute of each hour, and `failures` says in which of them it fails."""
    results = iter(1 if fails else WHOLE for fails in failures)
    seconds = {"shop": 1200}
    stage.behaviour = lambda job, _: (seconds.get(job, 1), next(results, WHOLE) if job == "crm" else 0)
    return stage.start(DATED | {"crm": DATED["crm"] | {"schedule": f"{minute} * * * *"}})


def test_an_old_slot_needs_the_file_that_came_before_it_under_another_name(stage):
    with_other_slots(stage, 50, [True]).run(3 * 3600 + 1800)
    assert copies_after(stage, "rerun", "copy", at="13:00") == []
    assert copies_after(stage, "rerun", "copy", at="14:00") == ["copy", "prune"]


def test_the_present_slot_goes_by_the_needed_jobs_newest_although_that_is_later(stage):
    with_other_slots(stage, 10, [True, False, True]).run(3 * 3600 - 60)
    assert [run["state"] for run in stage.runs("copy")] == ["skipped", "succeeded", "skipped"]


@pytest.mark.parametrize("seconds", [-10, 10], ids=["before the copy", "during the copy"])
def test_the_file_of_a_needed_jobs_parent_is_guarded_too(stage, seconds):
    manual = {"schedule": "@manual"}
    jobs = CHAIN | {"shop": manual, "dump": manual | {"expect_file": "/dump"}, "crm": {"after": "dump"}}
    results = iter([WHOLE, 1])
    stage.behaviour = lambda job, _: (100 if job == "copy" else 1, next(results) if job == "dump" else 0)
    stage.start(jobs).ask("start", "dump")
    for verb, job in sorted([("run", "dump"), ("start", "shop")], reverse=seconds > 0):
        stage.run(10).ask(verb, job)
    assert "prune" not in [seen.job for seen in stage.run(4000).starts]
    assert stage.status("copy")["state"] != "ok" and stage.hook.alerts


def test_a_step_of_a_backlog_waits_until_a_needed_job_with_one_file_has_caught_up(stage):
    backlog = HOURLY | {"catch_up": "all", "catch_up_seconds": "1d"}
    stage.behaviour = lambda job, _: (1, WHOLE if job == "crm" else 0)
    stage.start(CHAIN | {"shop": backlog, "crm": backlog | {"expect_file": "/crm"}}).run(60).stop().run(3 * 3600)
    assert stage.start().run(600).record("copy") == [("succeeded", 1)] * 4
