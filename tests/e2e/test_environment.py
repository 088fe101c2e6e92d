"""`env_file` and `pass_env`."""

import os
import pwd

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
    (site.folder / "one.env").write_bytes(b'\xef\xbb\xbf# first\r\nA=1\r\nexport B = "x y"\r\nC=$HOME${A}\r\nD=1\r\n')
    (site.folder / "two.env").write_text("A=2\nDB_PASSWORD='canary-in-a-file'")
    job = {"schedule": NEVER_SOON, "command": 'echo "$A|$B|$C|$D|$DB_PASSWORD"', "env": {"D": "own"}}
    site.serve(jobs={"a": job | {"env_file": ["one.env", "-none.env", "two.env"]}})
    assert site.cli("run", "a").stdout == "2|x y|$HOME${A}|own|***\n"
    (site.folder / "two.env").write_text("A=3\n")
    assert site.cli("run", "a").stdout.startswith("3|")
    assert "canary" not in site.log.read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"A=1\n\nPASSWORD='canary\n", "line 3 is not NAME=value"),
        (b"A=1\ncanary\n", "line 2 is not NAME=value"),
        ("A=1\n".encode("utf-16"), "it is not UTF-8"),
        (b"#" * (2 << 20), "it is larger than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_fails_the_attempt_and_says_why(site, run, content, cause):
    if content:
        (site.folder / "a.env").write_bytes(content)
    attempt = run(env_file="a.env")
    assert attempt["outcome"] == "spawn" and cause in attempt["cause"] and "a.env" in attempt["cause"]
    assert "canary" not in attempt["cause"]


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
