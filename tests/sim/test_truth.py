"""A message is true when it is sent."""

import pytest

from quzenixd.core.model.events import StartRequested
from quzenixd.core.model.runs import Attempt
from quzenixd.service import actions
from tests.sim import attempts

MINUTELY = {"schedule": "* * * * *", "flap_seconds": 0}
QUIET_MAIL = {"quiet_mail": ["night"], "windows": {"night": {"from": "11:00", "to": "12:30"}}}
ESCALATING = MINUTELY | {"escalate": {"after_seconds": 5, "notify": "mail"}}


def printing(monkeypatch, output_of_job):
    def complete(self, attempt):
        attempt.output = output_of_job(self._job.name)

    monkeypatch.setattr(attempts.FakeAttempt, "complete", complete)


def exit_with(stage, code):
    stage.behaviour = lambda *_: (0, code)
    return stage


def test_an_escalation_that_has_waited_gives_the_ages_of_now(stage):
    ((_, message),) = exit_with(stage, 1).start({"a": ESCALATING}, **QUIET_MAIL).run(1830).mail.messages
    assert "nobody has acknowledged it" in message.title
    assert "open since 2027-01-04 12:00:00 UTC (30 min ago)" in message.text()
    assert "30 failures in a row" in message.text() or "31 failures in a row" in message.text()


@pytest.mark.parametrize("then", ["ack", "recovery", "ack and recovery"])
def test_an_escalation_that_waits_is_withdrawn(stage, then):
    exit_with(stage, 1).start({"a": ESCALATING}, **QUIET_MAIL).run(100)
    if "ack" in then:
        stage.ask("ack", "a")
    exit_with(stage, int("recovery" not in then)).run(1800)
    assert not stage.mail.messages and stage.query("SELECT 1 FROM deliveries WHERE note LIKE '%withdrawn%'")
    assert not exit_with(stage, 0).run(100).mail.messages and stage.hook.events() == ["failed", "recovered"]


def test_an_escalation_is_kept_if_nobody_else_has_heard_of_the_incident(stage):
    stage.hook.state = "down"
    exit_with(exit_with(stage, 1).start({"a": ESCALATING}, **QUIET_MAIL).run(100), 0).run(1800)
    assert stage.mail.events("a") == ["escalated", "recovered"]


def test_an_acknowledgement_withdraws_a_dead_channels_reminders_and_a_webhook_gets_each_event(stage):
    stage.mail.state = stage.hook.state = "down"
    job = MINUTELY | {"remind_after_seconds": 100, "escalate": {"after_seconds": 5, "notify": "hook"}}
    exit_with(stage, 1).start({"a": job | {"notify": ["mail", "hook"]}}).run(250).ask("ack", "a", note="on it")
    stage.mail.state = stage.hook.state = "up"
    assert stage.run(310).mail.events() == ["failed"]
    assert stage.hook.events() == ["failed", "escalated", "reminder", "reminder"]
    for alert in (*stage.mail.alerts, *stage.hook.alerts):
        assert alert.text.startswith("ada has acknowledged it: on it") and "nobody" not in alert.title
        assert "not acknowledged" not in alert.text


def test_a_failure_that_arrives_after_its_recovery_says_so_and_is_calm(stage):
    stage.mail.state = "down"
    exit_with(exit_with(stage, 1).start({"a": MINUTELY}).run(30), 0).run(100).mail.state = "up"
    message = stage.run(200).mail.messages[0][1]
    assert message.text().startswith("This is over: the job recovered at 2027-01-04 12:01:00 UTC (3 min ago).")
    assert not message.urgent and "in a row" not in message.text() and "After a fix" not in message.text()


def test_a_recovery_that_arrives_after_the_next_failure_says_so(stage):
    exit_with(stage, 1).start({"a": MINUTELY}).run(30).hook.state = "down"
    exit_with(exit_with(stage, 0).run(60), 2).run(60).hook.state = "up"
    (recovery,) = [alert for alert in stage.run(200).hook.alerts if alert.event == "recovered"]
    assert recovery.text.startswith("It has a new incident since 2027-01-04 12:02:00 UTC")


def test_an_alert_that_an_earlier_release_worded_says_its_age_and_can_be_withdrawn(stage):
    stage.mail.state = "down"
    exit_with(stage, 1).start({"a": MINUTELY | {"remind_after_seconds": 100}}).run(250).ask("ack", "a")
    stage.stop().query("UPDATE alerts SET facts = NULL")
    stage.mail.state = "up"
    (alert,) = stage.start().run(5).stop().start().run(5).mail.alerts
    assert alert.event == "failed" and "What follows was written 4 min" in alert.text


def test_a_digest_has_a_sample_for_each_cause(stage, monkeypatch):
    printing(monkeypatch, lambda job: b"starting\nreason %d\n" % (1 + (job == "job-99")))
    stage.behaviour = lambda job, _: (0, 1 + (job == "job-99"))
    digest = stage.start({f"job-{number}": MINUTELY for number in range(100)}).run(30).mail.messages[-1][1]
    for text in (digest.text(), digest.text_within(1000)):
        assert "starting | reason 1" in text and "starting | reason 2" in text


def test_an_alert_shows_the_error_and_one_line_of_the_progress_meter(stage, monkeypatch):
    output = b"error: no space left\n" + b"".join(b"\rcopying %3d%%" % (step // 10) for step in range(1001))
    printing(monkeypatch, lambda _: output)
    assert (
        exit_with(stage, 1).start({"a": MINUTELY}).run(5).mail.alerts[0].output == "error: no space left\ncopying 100%"
    )


def test_a_channel_that_fails_its_test_is_a_concern_until_it_passes(stage):
    stage.mail.state = stage.hook.state = "down"
    stage.start({"a": {"schedule": "@yearly"}}).ask("test-alert")
    status = stage.stop().start().run(60).ask("status")
    assert status["headline"] != "All is well"
    assert sorted(status["concerns"]) == [f"The channel {name} is failing: down" for name in ("hook", "mail")]
    stage.mail.state = stage.hook.state = "up"
    stage.ask("test-alert")
    assert stage.ask("status")["headline"] == "All is well"


def test_a_jump_of_the_clock_makes_no_short_run_overdue(stage):
    stage.behaviour = lambda *_: (6, 0)
    stage.start({"a": {"schedule": "0 12 4 1 *", "warn_after_seconds": 60}}).run(2).offset += 10 * 3600
    assert stage.run(30).record("a") == [("succeeded", 1)] and stage.hook.events("a") == []


def test_a_run_of_warnings_is_one_calm_message_that_pages_nobody(stage, monkeypatch):
    monkeypatch.setattr(attempts.Started, "outcome", lambda _: Attempt("success", 24, warning=1))
    stage.start({"a": MINUTELY | {"warning_codes": [24]}}, channels=["mail", "pager"]).run(200)
    ((_, message),) = stage.mail.messages
    assert message.title == "a succeeded with a warning on here: exit code 24" and not message.urgent
    assert not stage.pager.messages


def test_a_failure_with_chosen_values_is_one_message_that_names_them(stage):
    job = {"schedule": "@manual", "params": {"MODE": {"default": "due"}}}
    exit_with(stage, 1).start({"a": job})
    stage.wait(actions.ask(stage.engine, "a", StartRequested(stage.draw_id(), by="ada", params={"MODE": "all\nnow"})))
    (alert,) = stage.run(5).mail.alerts
    assert (alert.event, alert.incident) == ("failed", None) and "Values: MODE=all now\n" in alert.text
