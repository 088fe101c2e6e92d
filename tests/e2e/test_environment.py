"""`env_file` and `pass_env`."""

import json
import os
import pwd
from base64 import b64encode

import pytest

from tests.support.site import NEVER_SOON


@pytest.fixture
def run(site):
    def run(command="env", **job):
        site.write(jobs={"a": {"schedule": NEVER_SOON, "command": command} | job}).cli("run", "a", code=None)
        return site.history("a")[-1]["attempts"][0]

    return run


def variables(attempt):
    return dict(line.split("=", 1) for line in attempt["output"].splitlines())


def test_files_are_read_in_order_for_each_attempt_and_env_outranks_them(site):
    (site.folder / "one.env").write_bytes(b'\xef\xbb\xbf# first\r\nA=1\r\nexport B = "x y"\r\nC=$UNSET${A}\r\nD=1\r\n')
    (site.folder / "two.env").write_text("A=2\nDB_PASSWORD='canary-in-a-file'")
    job = {"schedule": NEVER_SOON, "command": 'echo "$A|$B|$C|$D|$DB_PASSWORD"', "env": {"D": "own"}}
    site.serve(jobs={"a": job | {"env_file": ["one.env", "-none.env", "two.env"]}})
    assert site.cli("run", "a").stdout == "2|x y|$UNSET1|own|***\n"
    (site.folder / "two.env").write_text("A=3\n")
    assert site.cli("run", "a").stdout.startswith("3|")
    assert "canary" not in site.log.read_text()


def test_a_file_that_goes_bad_fails_the_attempt_and_the_reload_and_says_why(site):
    file = site.folder / "a.env"
    file.write_text("A=1\n")
    site.serve(jobs={"a": {"schedule": NEVER_SOON, "command": "true", "env_file": "a.env"}})
    for content, cause in [
        (b"A=1\n\nPASSWORD='canary\n", "line 3: a quote is not closed"),
        (b"A=1\ncanary\n", "line 2: it is not NAME=value"),
        (b"A=canary${TYPO}", "line 1: ${TYPO} is not set"),
        ("A=1\n".encode("utf-16"), "line 1: it is not UTF-8"),
        (b"#" * (2 << 20), "it is larger than 1 MiB"),
    ]:
        file.write_bytes(content)
        for said in (site.cli("run", "a", code=None).stderr, site.cli("reload", code=None).stderr):
            assert cause in said and "a.env" in said and "canary" not in said
    file.unlink()
    assert "could not start: env_file: no such file" in site.cli("run", "a", code=None).stderr


def test_a_value_sees_the_names_that_are_set_before_it(site):
    (site.folder / "a.env").write_text("BASE=/srv\nREPO=\"${BASE}/repo\"\nPATH=$PATH:/file\nPLAIN='$BASE'\n")
    (site.folder / "secret").write_text("canary$BASE")
    site.env = {"PATH": "/usr/bin:/bin", "FROM_DAEMON": "passed"}
    defaults = {"env": {"PATH": "$PATH:/default", "NAME": "default", "FOLDER": "$REPO/$NAME"}, "pass_env": "FROM_*"}
    own = {
        "PATH": "${PATH}:/job",
        "NAME": "own",
        "ESCAPED": "$$BASE $${BASE} $${UNSET} pa$$word $UNSET $1 $(id) ${BASE:-x} $",
        "MARKED": "$QUZENIXD_JOB $FROM_DAEMON",
        "REFERENCE": "${file:secret}$BASE",
        "WORD": "hunter2-$NAME",
        "DB_PASSWORD": "$WORD",
    }
    job = {"schedule": NEVER_SOON, "command": ["env"], "env_file": "a.env", "env": own}
    site.write(jobs={"a": job}, defaults=defaults)
    found = variables({"output": site.cli("run", "a").stdout})
    assert {
        name: found[name] for name in ("PATH", "FOLDER", "PLAIN", "ESCAPED", "MARKED", "REFERENCE", "DB_PASSWORD")
    } == {
        "PATH": "/usr/bin:/bin:/file:/default:/job",
        "FOLDER": "/srv/repo/own",
        "PLAIN": "$BASE",
        "ESCAPED": "$BASE ${BASE} ${UNSET} pa$$word $UNSET $1 $(id) ${BASE:-x} $",
        "MARKED": "a passed",
        "REFERENCE": "***/srv",
        "DB_PASSWORD": "***",
    }


def test_a_last_good_config_of_2_0_0_runs_on_with_its_unset_name_as_text(site, hook):
    job = {"schedule": NEVER_SOON, "command": 'echo "$A"', "env": {"A": "${UNSET}"}}
    site.write(jobs={"a": job}, channels={"hook": {"type": "webhook", "url": hook.url}})
    site.state.mkdir(mode=0o700)
    copy = {"main": str(site.config), "files": {str(site.config): b64encode(site.config.read_bytes()).decode()}}
    (site.state / "last-good-config.json").write_text(json.dumps(copy))
    site.start().wait("alert_sent")
    assert site.cli("run", "a").stdout == "${UNSET}\n"
    assert len(hook.requests) == 1 and "${UNSET} is not set" in site.events("config_rejected")[0]["errors"]


def test_a_command_has_the_daemons_zone_a_users_number_and_accents_in_any_locale(site):
    (site.folder / "a.env").write_text("A=caf\u00e9\n", encoding="utf-8")
    site.env = {"TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    job = {"command": "date +%Z; id -u; echo $A$B \u00e9 | od -An -tx1", "env_file": "a.env", "env": {"B": "\u00e9"}}
    site.serve(jobs={"a": job | {"schedule": NEVER_SOON, "user": os.geteuid()}})
    words = site.cli("run", "a").stdout.split()
    assert (
        words[:2] == ["JST", str(os.geteuid())]
        and bytes.fromhex("".join(words[2:])).decode() == "caf\u00e9\u00e9 \u00e9\n"
    )


def test_check_warns_once_of_each_file_or_folder_that_a_job_needs_and_is_not_there(site):
    (site.folder / "there.env").touch()
    jobs = {
        "a": {"env_file": ["there.env", "-optional.env", "typo.env"]},
        "b": {"env_file": "typo.env", "cwd": "."},
        "c": {"cwd": "${env:HIDDEN}/work"},
        "d": {"cwd": "/srv/canary-typed-twice", "env": {"PASSWORD": "canary-typed-twice"}},
        "e": {"env_file": ["there.env", "${env:UNSET}"], "cwd": "${env:UNSET}"},
    }
    site.env = {"HIDDEN": "/canary-in-a-path"}
    site.write(jobs={name: job | {"schedule": NEVER_SOON, "command": "true"} for name, job in jobs.items()})
    warnings = [line for line in site.cli("check", "--quiet").stderr.splitlines() if "does not exist" in line]
    assert warnings == [
        f"warning: the env_file {site.folder}/typo.env does not exist here, and a, b cannot start without it",
        "warning: the cwd *** does not exist here, and c cannot start without it",
        "warning: the cwd /srv/*** does not exist here, and d cannot start without it",
    ]
    assert "typo.env" not in site.cli("check", "c").stderr


def test_check_says_that_a_command_does_not_start_beside_the_config(site):
    (site.folder / "sync").touch()
    jobs = {
        "a": {"command": "./sync --all"},
        "b": {"command": ["./sync"]},
        "has-a-cwd": {"command": "./sync", "cwd": "."},
        "at-home": {"command": "./other"},
    }
    site.write(jobs=jobs, defaults={"schedule": NEVER_SOON})
    warnings = [line for line in site.cli("check", "--quiet").stderr.splitlines() if "beside" in line]
    assert warnings == [
        f"warning: {name} starts in its user's home, but ./sync is beside the config: set `cwd: {site.folder}`"
        for name in "ab"
    ]


def test_root_reads_a_file_that_another_user_can_replace_only_with_the_jobs_rights(as_root, site, run, open_folder):
    theirs, private = open_folder / "theirs", open_folder / "private.env"
    theirs.mkdir()
    os.chown(theirs, pwd.getpwnam("nobody").pw_uid, -1)
    (theirs / "own.env").write_text("A=own\n")
    private.write_text("A=private\n")
    private.chmod(0o600)
    (theirs / "link.env").symlink_to(private)
    (open_folder / "via.env").symlink_to(theirs / "link.env")
    assert variables(run(env_file=str(private), user="nobody"))["A"] == "private"
    assert variables(run(env_file=[str(theirs / "own.env"), f"-{theirs}/none.env"], user="nobody"))["A"] == "own"
    for path in (theirs / "link.env", open_folder / "via.env"):
        assert "as the job's user" in run(env_file=str(path), user="nobody")["cause"]
    assert "runs as root" in run(env_file=f"-{theirs}/own.env")["cause"]


def test_pass_env_takes_names_and_patterns_and_masks_what_it_passes(site, run):
    site.env = {"AWS_REGION": "north", "AWS_SECRET_KEY": "canary-passed-on", "OTHER": "1", "INVOCATION_ID": "2"}
    found = variables(run(pass_env=["AWS_*", "UNSET"]))
    assert (found["AWS_REGION"], found["AWS_SECRET_KEY"]) == ("north", "***") and "OTHER" not in found
    assert {"OTHER", "INVOCATION_ID"} & variables(run("env | grep -E '^(OTHER|INVOC)'", pass_env="*")).keys() == {
        "OTHER"
    }
    assert variables(run(pass_env="INVOCATION_ID"))["INVOCATION_ID"] == "2"
