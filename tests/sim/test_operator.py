"""A verb does what the operator meant, and no more."""

import pytest

from quzenixd.errors import Busy, Refused
from tests.sim.stage import at

MINUTELY = {"schedule": "* * * * *", "flap_seconds": 0}
HOURLY = {"schedule": "@hourly", "flap_seconds": 0}
NOON = at("2027-01-04T12:00:00")


@pytest.mark.parametrize("job", [None, "purge"], ids=["of all", "by name"])
@pytest.mark.parametrize("hold_first", [True, False])
def test_no_pause_shortens_another_or_replaces_its_note(stage, job, hold_first):
    stage.start({"purge": MINUTELY}).run(5)
    pauses = [("purge", {"forever": "true", "note": "do not run"}), (job, {"for_": "4s", "note": "reboot"})]
    for name, given in pauses if hold_first else reversed(pauses):
        stage.ask("pause", name, **given)
    assert "do not run" in stage.why("purge") and "reboot" in stage.why("purge")
    assert stage.run(200).status("purge")["pause"] == {"by": "ada", "note": "do not run", "forever": True}
    assert stage.record("purge") == [("succeeded", 1), ("skipped", 3)]


def test_resume_all_ends_only_what_pause_all_began_and_names_the_rest(stage):
    stage.start({"purge": MINUTELY, "other": MINUTELY, "off": MINUTELY}).run(5)
    stage.ask("pause", "purge", for_="100s")
    stage.ask("pause", forever="true")
    stage.reload({"purge": MINUTELY, "other": MINUTELY, "off": MINUTELY | {"enabled": False}})
    answer = stage.ask("resume")
    assert answer["still_paused"] == ["purge"] and answer["message"].startswith("2 jobs resumed. Still paused")
    stage.run(130)
    assert (stage.times("purge", NOON), stage.times("other", NOON)) == ([0, 120], [0, 60, 120])


def test_resume_by_name_ends_every_pause_and_a_script_cannot_pile_them_up(stage):
    stage.start({"a": MINUTELY}).ask("pause", forever="true")
    for number in range(50):
        stage.ask("pause", "a", for_="1h", note=f"note {number}")
    assert len(stage.status("a")["pauses"]) == 20
    stage.ask("resume", "a")
    assert stage.status("a")["pause"] is None


def test_retry_is_for_the_failed_slot_with_its_key_until_that_has_succeeded(stage):
    stage.behaviour = lambda *_: [(0, 1), (0, 1), (99, 0), (0, 0), (0, 0)][len(stage.starts)]
    stage.start({"a": HOURLY}).run(600).ask("retry", "a")
    stage.run(60).crash().start().run(5).ask("retry", "a")
    stage.run(5).ask("cancel", "a")
    stage.run(5).ask("retry", "a")
    assert stage.run(5).hook.events() == ["failed", "recovered"]
    with pytest.raises(Refused, match=r"nothing to retry.*`quzenixd start a`"):
        stage.ask("retry", "a")
    stage.ask("start", "a")
    *mending, fresh = stage.run(5).starts
    assert {(seen.slot, seen.key) for seen in mending} == {(NOON, mending[0].run_id)}
    assert len({seen.run_id for seen in mending}) == 4
    assert fresh.key == fresh.run_id and fresh.slot > NOON + 600
    story = stage.why("a", "12:00")
    assert story.index("failed") < story.index("succeeded") and " late" not in story


def test_reminders_say_what_is_true_after_a_hanging_run_is_cancelled(stage):
    stage.behaviour = lambda *_: (9999, 0)
    stage.start({"a": HOURLY | {"grace_seconds": 100, "remind_after_seconds": 300}}).run(110).ask("cancel", "a")
    overdue, reminder = stage.run(300).hook.alerts
    assert "taking too long" in overdue.cause and "was cancelled" in reminder.cause
    assert "still running" not in reminder.text and "quzenixd cancel" not in reminder.text


def test_an_incident_does_not_say_that_a_running_job_has_not_started(stage):
    stage.behaviour = lambda job, _: (150 if job == "a" else 90, 0)
    stage.start({name: HOURLY | {"lock": "disk", "grace_seconds": 100, "warn_after_seconds": 999} for name in "ab"})
    assert stage.run(120).status("b")["incident"]["cause"] == "it has not started"
    assert stage.run(60).status("b")["incident"]["cause"] == "no run has succeeded since it was overdue"


def test_a_job_whose_only_run_was_cancelled_says_so(stage):
    stage.behaviour = lambda *_: (99, 0)
    stage.start({"a": HOURLY}).run(5).ask("cancel", "a")
    assert stage.run(5).status("a")["state"] == "cancelled"


def test_a_cause_that_changes_has_a_time_of_its_own(stage):
    stage.behaviour = lambda *_: (0, 9 if len(stage.starts) >= 2 else 1)
    incident = stage.start({"a": MINUTELY}).run(200).status("a")["incident"]
    assert (incident["cause"], incident["since"][11:19], incident["cause_since"][11:19]) == (
        "exit code 9",
        "12:00:00",
        "12:02:00",
    )
    assert "Since 2027-01-04 12:02:00" in stage.why("a")


@pytest.mark.parametrize("new_folder", [False, True])
def test_a_restored_copy_starts_no_old_work_and_one_alert_names_it(stage, new_folder):
    stage.behaviour = lambda job, attempt: {"retrying": (0, 75 * (attempt == 1)), "long": (50, 0)}.get(job, (0, 0))
    jobs = dict.fromkeys(("retrying", "long", "idle"), HOURLY | {"retry_on": "any"})
    jobs["export"] = {"schedule": "2 * * * *", "idempotent": False, "grace_seconds": 60}
    restore = stage.start(jobs).run(10).back_up()
    stage.run(200).crash()
    restore()
    if new_folder:
        stage.witness.mark = None
    starts = len(stage.starts)
    stage.start().run(100).crash().start().run(300)
    assert len(stage.starts) == starts
    assert [stage.record(name) for name in jobs] == [
        [(state, 1)] for state in ("cancelled", "cancelled", "succeeded", "missed")
    ]
    (alert,) = stage.hook.alerts
    assert [name for name in jobs if name in alert.text.split()] == ["retrying", "long", "export"]


def test_a_power_cut_is_not_taken_for_a_restore(stage):
    unflushed = stage.start({"a": MINUTELY}).run(10).witness.mark
    stage.run(100).crash().witness.mark = unflushed
    assert stage.run(30).start().run(5).record("a") == [("succeeded", 1)] * 3 and not stage.hook.alerts


def test_resume_leaves_a_pause_that_is_longer_than_the_one_it_names(stage):
    stage.start({"a": MINUTELY}).ask("pause", "a", for_="1h")
    seen = stage.status("a")["paused_until"]
    stage.ask("pause", "a", forever="true", note="do not run")
    with pytest.raises(Refused, match="longer pause"):
        stage.ask("resume", "a", paused_until=seen)
    stage.ask("resume", "a", paused_until=stage.status("a")["paused_until"])
    assert stage.status("a")["pause"] is None


def test_cancel_ends_the_rerun_that_it_names_and_no_later_one(stage):
    stage.start({"a": MINUTELY}).run(130).ask("pause", "a")
    first = stage.ask("rerun", "a", at="12:01")["series"]
    stage.ask("cancel", "a", run=first)
    stage.ask("rerun", "a", at="12:02")
    with pytest.raises(Refused, match="not under way"):
        stage.ask("cancel", "a", run=first)
    assert stage.status("a")["rerun"]["state"] == "running"


def test_a_second_retry_does_not_run_the_failed_slot_beside_the_first(stage):
    stage.behaviour = lambda *_: (10, 1)
    stage.start({"a": {"schedule": "@hourly", "overlap": "allow"}}).run(60).ask("retry", "a")
    with pytest.raises(Busy):
        stage.run(1).ask("retry", "a")


def test_a_run_that_ends_while_its_job_is_disabled_is_counted_and_told(stage):
    def disable_meanwhile():
        stage.run(1).reload({"a": {"schedule": "@hourly", "enabled": False}}).run(60)
        return stage.reload({"a": {"schedule": "@hourly"}}).run(1).status("a")["consecutive_failures"]

    stage.behaviour = lambda *_: (10, int(not stage.starts))
    stage.start({"a": {"schedule": "@hourly"}})
    assert disable_meanwhile() == 1
    stage.ask("retry", "a")
    assert disable_meanwhile() == 0
    first, second = stage.starts
    assert (first.slot, first.key) == (second.slot, second.key) and stage.hook.events() == ["failed"]
