"""What the rules that are new since 2.0.0 do to a machine that is upgraded."""

import json
from base64 import b64encode

from quzenixd.text import upgrade
from tests.support.site import EACH_SECOND
from tests.support.waiting import wait_for

# 2.0.0 passed over this TZ, and took the machine's zone.
NEW_MEANING = {"TZ": "posix/Pacific/Chatham"}


def leave_copy_of_2_0_0(site, *files):
    site.state.mkdir(mode=0o700, exist_ok=True)
    encoded = {str(path): b64encode(path.read_bytes()).decode() for path in (site.config, *files)}
    (site.state / "last-good-config.json").write_text(json.dumps({"main": str(site.config), "files": encoded}))


def write_bare_jobs(site):
    included = site.folder / "more.yaml"
    included.write_text("defaults: {lock: disk}\njobs:\n")
    included.chmod(0o644)
    return included


def test_check_names_what_has_changed_until_this_release_has_accepted_a_config(site):
    def is_named(*options):
        said = site.cli("check", *options).stderr
        return "changed since 2.0.0: TZ" in said and f"  {site.config}: timezone" in said

    site.env = NEW_MEANING
    site.write("jobs: {}")
    assert is_named() and not is_named("--quiet")
    leave_copy_of_2_0_0(site)
    assert is_named("--quiet")
    site.cli("wrap", "x", "--", "true")
    assert not is_named() and is_named("--quiet", "--upgrade")


def test_check_names_the_commands_that_now_get_tz(site):
    job = {"schedule": "@daily", "command": "date"}
    site.write(jobs={"new": job, "own": job | {"env": {"TZ": "UTC"}}, "passed": job | {"pass_env": ["T*"]}})
    site.env = {"TZ": "Asia/Tokyo"}
    said = site.cli("check", "--upgrade").stderr
    assert "now gets the daemon's TZ" in said and "jobs.new.command" in said
    assert "jobs.own.command" not in said and "jobs.passed.command" not in said


def test_a_note_comes_once_with_its_places():
    changed = [("a.yaml", line, f"jobs.j{line}.command", "it differs") for line in range(1, 201)]
    assert list(upgrade.notes(changed, 1)) == [
        "changed since 2.0.0: it differs",
        "  a.yaml:1: jobs.j1.command",
        "  and 199 more places, which `quzenixd check --upgrade` lists",
    ]
    assert list(upgrade.notes(changed))[1:] == [f"  a.yaml:{line}: jobs.j{line}.command" for line in range(1, 201)]


def test_a_last_good_config_that_is_now_refused_runs_on_with_one_alert(site, hook):
    jobs = {"tick": {"schedule": EACH_SECOND, "command": "true"}}
    site.write(include="more.yaml", jobs=jobs, channels={"hook": hook.channel}, timezone=None)
    site.env = {"TZ": "JST-9"}
    leave_copy_of_2_0_0(site, write_bare_jobs(site))
    copy = (site.state / "last-good-config.json").read_bytes()

    site.start().wait("run_finished", job="tick", state="succeeded")
    refusal = site.cli("reload", code=78).stderr
    assert "more.yaml:2: jobs" in refusal and "TZ=JST-9" in refusal
    assert "last good one is in force" in site.cli("status", "--check", code=1).stdout
    wait_for(hook.events)
    site.stop()
    assert [alert["title"] for alert in hook.accepted] == ["quzenixd on here: the config was rejected"]
    assert (site.state / "last-good-config.json").read_bytes() == copy

    assert "going on without the config file" in site.cli("wrap", "x", "--", "touch", "wrapped").stderr
    assert (site.folder / "wrapped").exists()
    assert "more.yaml:2: jobs" in site.cli("check", "--upgrade", code=78).stderr
    assert "TZ=JST-9" in site.cli("next", "@daily", code=2).stderr


def test_wrap_runs_through_a_refusal_with_no_last_good_config(site):
    site.write(include="more.yaml", defaults={"env": {"COLOUR": "blue"}})
    write_bare_jobs(site)
    said = site.cli("wrap", "x", "--", "sh", "-c", "echo $COLOUR >seen").stderr
    assert "more.yaml:2: jobs" in said and site.lines("seen") == ["blue"]
    assert not (site.state / "last-good-config.json").exists()
