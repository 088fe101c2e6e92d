"""Each break that shows in a config: 2.0.0 takes the config, `check` names the place, and the changelog has the step."""

import subprocess
import sys

import pytest

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from tests.support.released import unpack
from tests.support.site import ROOT, clean_environment

TOP = "channels: {mail: {type: sendmail, to: root}}\ndefaults: {schedule: '@daily'}\n"
NIGHT = "windows: {night: {from: '22:00', to: '07:00'}, day: {from: '07:00', to: '22:00'}}\n"
PAGE = "url: 'http://localhost/'"


def job(keys):
    return f"jobs: {{a: {{{keys}}}}}"


# The config, the key that is named, and words that the step has. These can stop or change a job.
CHANGE_A_JOB = {
    "pipeline": (TOP + job("command: dump | gzip"), "jobs.a.command", "`shell: /bin/sh`"),
    "and": (TOP + job(r'command: "dump && copy\nprune"'), "jobs.a.command", "`if …; then …; fi`"),
    "interpreter": (TOP + job(r'command: "#!/usr/bin/perl\ndump"'), "jobs.a.command", "`#!"),
    "variable": (TOP + job("command: x, env: {A: $HOME}"), "jobs.a.env.A", "`$$NAME`"),
    "unset": (TOP + job("command: x, env: {A: '${NOT_SET}'}"), "jobs.a.env.A", "`$${NAME}`"),
    "post": (TOP + job(f"{PAGE}, method: POST, expect_body: ok"), "jobs.a", "`idempotent: true`"),
    "redirect": (TOP + job(f"{PAGE}, method: GET"), "jobs.a", "maintenance"),
    "manual": (TOP + job("command: x, schedule: '@manual'"), "jobs.a.schedule", "`start`"),
    "bare": (TOP + "include: bare.yml\njobs: {}", "jobs", "`jobs: {}`"),
    "quiet": (
        NIGHT + TOP.replace("root", "root, quiet_during: day") + job("command: x, quiet_during: night"),
        "jobs.a.quiet_during",
        "open channel",
    ),
    "one-off": (
        NIGHT + TOP + job("command: x, schedule: ['@at 2090-01-01 23:00', 0 12 * * *], skip_during: night"),
        "jobs.a.schedule",
        "one-off",
    ),
    "holidays": (TOP + "windows: {off: {holidays: GB}}\njobs: {}", "windows.off.holidays", "`GB-national`"),
    "wrap": (NIGHT + "defaults: {skip_during: night}\njobs: {}", "defaults.skip_during", "`skip_during`"),
}
CHANGE_WHO_HEARS = {
    "no-channel": (job("command: x, schedule: '@daily'"), "jobs.a", "`notify: []`"),
    "escalation": (
        TOP.replace("}}", "}, boss: {type: sendmail, to: boss}}")
        + job("command: x, notify: mail, escalate: [{after_seconds: 1h, notify: boss}]"),
        "daemon_notify",
        "`daemon_notify`",
    ),
}
BREAKS = CHANGE_A_JOB | CHANGE_WHO_HEARS


@pytest.fixture
def configs(tmp_path):
    (tmp_path / "bare.yml").write_text("jobs:\n")
    for name, (text, _, _) in BREAKS.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    return {name: tmp_path / f"{name}.yaml" for name in BREAKS}


@pytest.mark.soak
def test_2_0_0_takes_these_configs(configs, tmp_path):
    env = clean_environment(**unpack("2.0.0", tmp_path / "old"))
    for path in configs.values():
        subprocess.run([sys.executable, "-P", "-m", "quzenixd", "check", "--quiet", "-c", path], env=env, check=True)


@pytest.mark.parametrize("name", BREAKS)
def test_the_place_is_named_and_a_last_good_config_would_still_run(configs, name):
    loaded = load(Sources(configs[name]), lenient=True, wants_changes=True)
    assert [place.key for place in loaded.changed + loaded.tolerated] == [BREAKS[name][1]]


def test_the_changelog_has_each_step_and_leads_with_those_that_change_a_job():
    release = (ROOT / "CHANGELOG.md").read_text().split("\n## 3.0.0")[1].split("\n## ")[0]
    first, second = (block for block in release.split("\n\n") if block.startswith("| what changed"))
    assert [name for name, (_, _, step) in CHANGE_A_JOB.items() if step not in first] == []
    assert [name for name, (_, _, step) in CHANGE_WHO_HEARS.items() if step not in first + second] == []
