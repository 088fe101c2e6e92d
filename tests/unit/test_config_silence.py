"""Configs under which nobody would hear of something."""

import pytest

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from tests.sim.stage import at

QUIET = """
timezone: UTC
windows:
  day: {from: "09:00", to: "18:00"}
  night: {from: "18:00", to: "09:00"}
  eve: {dates: 2027-12-24}
channels:
  phone: {type: webhook, url: "http://localhost/", quiet_during: day}
  mail: {type: webhook, url: "http://localhost/"}
jobs:
  a: {command: x, %s}
"""
DAILY = 'schedule: "30 2 * * *"'


@pytest.mark.parametrize("keys", ["notify: phone", "notify: [], escalate: {after_seconds: 1h, notify: phone}"])
def test_quiet_windows_that_leave_no_channel_open_are_refused(errors, keys):
    said = errors(QUIET % f"{DAILY}, quiet_during: night, {keys}")
    assert "config.yaml:11" in said and "whenever the job is not quiet, its channels are (phone)" in said


@pytest.mark.parametrize(
    "keys",
    [
        "quiet_during: night",
        "quiet_during: night, notify: []",
        "quiet_during: night, notify: phone, escalate: {after_seconds: 1h, notify: mail}",
        "quiet_during: [day, eve], notify: phone",
    ],
)
def test_one_channel_that_is_ever_open_is_enough(read, keys):
    assert read(QUIET % f"{DAILY}, {keys}").config.jobs["a"].quiet


def test_in_a_last_good_config_such_a_jobs_alerts_wait_only_for_the_channel():
    loaded = load(Sources.of_text(QUIET % f"{DAILY}, quiet_during: night, notify: phone"), lenient=True)
    assert len(loaded.tolerated) == 1 and loaded.config.jobs["a"].quiet is None


def test_a_one_off_that_is_long_over_may_lie_in_a_window():
    text = 'windows: {noon: {from: "11:00", to: "13:00"}}\njobs: {a: {schedule: "@at 2020-12-24 12:00", %s}}'
    assert load(Sources.of_text(text % "command: a, skip_during: noon")).config.jobs["a"]


@pytest.mark.parametrize("schedule", ['"@at 2027-12-24 12:00"', '["0 1 * * *", "@at 2027-12-24 12:00"]'])
def test_a_one_off_inside_its_window_is_refused(read, errors, schedule):
    text = QUIET + "defaults: {skip_during: eve}"
    assert "2027-12-24 12:00:00 UTC is in the window eve, so it would never run" in errors(
        text % f"schedule: {schedule}"
    )
    assert load(Sources.of_text(text % f"schedule: {schedule}"), lenient=True).config.jobs["a"]
    for keys in (f"{schedule}, skip_during: []", f"{schedule}, enabled: false", schedule.replace("24 12", "25 00")):
        assert read(text % f"schedule: {keys}").tolerated == []


@pytest.mark.parametrize(
    ("top", "named"),
    [
        ("", ["jobs.b"]),
        ("defaults: {notify: []}", []),
        ("channels: {hook: {type: webhook, url: 'http://localhost/'}}", []),
    ],
)
def test_the_first_job_whose_incident_would_now_fail_health_is_named(read, top, named):
    jobs = "".join(
        f"  {name}: {{command: x, {DAILY}, {keys}}}\n" for name, keys in [("a", "notify: []"), ("b", ""), ("c", "")]
    )
    assert [each.key for each in read(f"{top}\njobs:\n{jobs}").changed if "/healthz" in each.message] == named


@pytest.mark.parametrize(
    ("keys", "silence"),
    [
        (f"{DAILY}, notify_after_failures: 2", "can fail for 1 d before"),
        ('schedule: "*/5 * * * *", notify_after_failures: 3', "can fail for 10 min before"),
        ('schedule: "* * * * *", notify_after_failures: 1000', "can fail for 16 h 39 min before"),
        ('schedule: "*/5 9-16 * * mon-fri", notify_after_failures: 2', "can fail for 2 d 16 h before"),
        ('schedule: "* * * * *", skip_during: night, notify_after_failures: 3', "can fail for 15 h 2 min before"),
        ('schedule: "@monthly", notify_after_failures: 3', "can fail for 62 d before"),
        ("after: weekly, notify_after_failures: 2", "can fail for 7 d before"),
        ('schedule: "@reboot", notify_after_failures: 2', "has no limit"),
    ],
)
def test_the_policy_says_how_long_a_threshold_can_be_silent(read, keys, silence):
    config = read(QUIET % keys + '  weekly: {command: x, schedule: "@weekly"}').config
    now = at("2027-01-04T12:00:00")
    assert silence in config.describe(config.jobs["a"], now)["Silence"]
    assert "Silence" not in config.describe(config.jobs["weekly"], now)
