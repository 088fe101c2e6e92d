"""The digests that are stored say nothing of a secret, and a changed secret is still a change."""

import pytest
import yaml

from quzenixd.config import renames
from quzenixd.config.load import load
from quzenixd.config.sources import Sources

MINUTELY = {"schedule": "* * * * *"}
URL = "https://app.example/work"


def config_with(keys, secret, monkeypatch):
    monkeypatch.setenv("PIN", secret)
    job = MINUTELY | ({} if "url" in keys else {"command": "x"}) | keys
    name = "job-${item}" if "for_each" in keys else "job"
    return load(Sources.of_text(yaml.dump({"jobs": {name: job}}).replace("SECRET", secret))).config


def with_pin(pin):
    return MINUTELY | {"env": {"PIN": pin}}


def last_success_line(stage):
    stage.behaviour = lambda *_: (0, 1)
    ((_, message),) = stage.run(60).mail.messages
    return next(line for line in message.text().splitlines() if line.startswith("Last success"))


@pytest.mark.parametrize(
    "keys",
    [
        {"env": {"PIN": "SECRET"}},
        {"env": {"PIN": "${env:PIN}"}},
        {"stdin": "${env:PIN}"},
        {"command": "mysqldump -pSECRET"},
        {"command": ["dump", "--password=SECRET"]},
        {"only_if": "probe --token SECRET"},
        {"expect_file": "/backups/${env:PIN}/all.gz"},
        {"for_each": [{"name": "a", "password": "SECRET"}]},
        {"env": {"DSN": "$HOME/${env:PIN}"}},
        {"ping_url": "https://monitor.example/SECRET"},
        {"url": "https://ops:SECRET@app.example/work"},
        {"url": URL, "headers": {"X-Pin": "SECRET"}},
        {"url": URL, "method": "POST", "body": "password=SECRET"},
        {"url": URL, "method": "POST", "json": {"password": "SECRET"}},
        {"url": URL, "expect_json": {"code": "${env:PIN}"}},
    ],
    ids=str,
)
def test_a_secret_is_in_no_stored_digest_and_its_change_counts_at_a_reload(keys, monkeypatch):
    old, new = (config_with(keys, secret, monkeypatch) for secret in ("ab7cd8e", "fg9hi0j"))
    assert old.digest == new.digest
    assert renames.is_changed(*old.jobs.values(), *new.jobs.values())
    assert config_with(keys | {"timeout_seconds": 7}, "ab7cd8e", monkeypatch).digest != old.digest


def test_an_alert_does_not_call_a_definition_unchanged_whose_secret_has_changed(stage):
    stage.start({"job": with_pin("1234")}).run(30).reload({"job": with_pin("5678")})
    assert "unchanged" not in last_success_line(stage)


def test_the_digests_of_an_earlier_release_are_replaced_and_are_no_change(stage):
    stage.start({"job": with_pin("1234")}).run(30)
    job = stage.config.jobs["job"]
    stage.stop().query("UPDATE jobs SET digest = ?1, last_success_digest = ?1, notify = NULL", job.exact_digest)
    stage.start()
    assert stage.state("job")["digest"] == stage.state("job")["last_success_digest"] != job.exact_digest
    assert "changed" not in last_success_line(stage)


def test_a_job_with_no_secret_is_still_unchanged_after_an_upgrade(stage):
    stage.start({"job": MINUTELY}).run(30).stop().query("UPDATE jobs SET notify = NULL")
    assert "is unchanged" in last_success_line(stage.start())


def test_a_paused_job_that_is_renamed_along_with_the_upgrade_stays_paused(stage):
    stage.start({"old": with_pin("1234")}).ask("pause", "old")
    stage.stop().query("UPDATE jobs SET digest = ?, notify = NULL", stage.config.jobs["old"].exact_digest)
    assert stage.start({"new": with_pin("1234")}).run(90).starts == []
    assert stage.state("old")["digest"] == 0


def test_a_node_whose_digest_the_upgrade_has_wiped_does_not_differ(stage):
    stage.shared = True
    stage.start({}, node="old").crash().query("UPDATE owners SET digest = 0")
    assert stage.start({}, node="new").run(2).ask("status")["concerns"] == []


@pytest.mark.parametrize(("pin", "inherits"), [("1234", True), ("5678", False)])
def test_only_a_job_with_the_same_secrets_inherits_the_pause_of_one_that_is_removed(stage, pin, inherits):
    stage.start({"old": with_pin("1234")}).ask("pause", "old")
    stage.reload({"new": with_pin(pin)}).run(90)
    assert (stage.starts == []) == inherits
