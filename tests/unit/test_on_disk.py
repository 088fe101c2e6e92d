"""Which changes on disk leave a daemon with an old value."""

import os

import pytest

from quzenixd.config import accepting, last_good
from quzenixd.config.unit_variables import UnitVariables
from quzenixd.errors import BadConfig
from quzenixd.host import files
from quzenixd.host.state_folder import StateFolder

JOBS = "jobs: {a: {schedule: '@daily', command: x}}"


@pytest.fixture
def start(tmp_path, monkeypatch):
    def start(env_file):
        (tmp_path / "env").write_text(env_file)
        monkeypatch.setattr(os, "environ", {"TOKEN": "old", "FROM_ELSEWHERE": "unit", "OTHER": "1"})
        return UnitVariables(tmp_path / "config.yaml")

    return start


@pytest.mark.parametrize(
    ("text", "used", "is_outdated"),
    [
        ("TOKEN=new\nOTHER=1\n", ["TOKEN"], True),
        ("OTHER=1\n", ["TOKEN"], True),
        ("TOKEN=old\nOTHER=1\nAWS_KEY=k\n", ["AWS_*"], True),
        ("not a variable\n", ["TOKEN"], True),
        ("# Rotate it each year.\nTOKEN='old'\nOTHER=2\n", ["TOKEN", "FROM_ELSEWHERE"], False),
    ],
)
def test_only_a_variable_that_is_used_needs_a_restart(start, tmp_path, text, used, is_outdated):
    unit = start("TOKEN=old\nOTHER=1\n")
    assert not unit.outdated_by(used)
    (tmp_path / "env").write_text(text)
    assert bool(unit.outdated_by(used)) == is_outdated


def test_any_change_counts_in_an_env_file_that_only_root_can_read(start, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(files, "read", refuse)
    unit = start("TOKEN=old\n")
    assert not unit.outdated_by(["TOKEN"])
    (tmp_path / "env").write_text("TOKEN=newer\n")
    assert unit.outdated_by(["TOKEN"]) and not unit.outdated_by([])


@pytest.mark.parametrize(
    ("before", "after", "emptied"),
    [
        ((JOBS, "jobs: {}"), ("jobs:", "jobs: {}"), "config.yaml:2: jobs"),
        (("", JOBS), ("", "defaults: {lock: l}"), "more.yaml: jobs"),
        (("jobs:", JOBS), ("jobs:", "jobs: {}"), None),
        ((JOBS, "defaults: {lock: l}"), ("", JOBS), None),
    ],
)
def test_a_file_loses_its_jobs_only_by_saying_so(read, tmp_path, before, after, emptied):
    folder = StateFolder(tmp_path / "state")
    folder.create()
    last_good.keep(folder, read("include: more.yaml\n" + before[0], more=before[1]))
    read("include: more.yaml\n" + after[0], more=after[1])
    loaded, rejected = accepting.at_start(tmp_path / "config.yaml", folder)
    if emptied:
        assert f"{emptied}: this file had jobs" in str(rejected) and list(loaded.config.jobs) == ["a"]
    else:
        assert rejected is None


def test_a_new_rule_stops_no_daemon_that_cannot_use_its_copy(errors, tmp_path, monkeypatch):
    folder = StateFolder(tmp_path / "state")
    folder.create()
    assert "more.yaml:1: jobs" in errors(f"include: more.yaml\n{JOBS}", more="jobs:")
    with pytest.raises(BadConfig):
        accepting.at_start(tmp_path / "config.yaml", folder)
    folder.write(last_good.FILE_NAME, b'{"main": "config.yaml", "files": {}}')
    monkeypatch.setattr(last_good, "recall", lambda _: None)
    loaded, rejected = accepting.at_start(tmp_path / "config.yaml", folder)
    assert list(loaded.config.jobs) == ["a"] and "more.yaml:1: jobs" in str(rejected)


def test_the_web_servers_certificate_is_watched(read, tmp_path):
    (tmp_path / "cert.pem").write_text("first")
    (watched,) = read("web: {tls_cert: cert.pem}").watched_files
    assert watched.places == ["web.tls_cert"] and not watched.has_changed()
    (tmp_path / "cert.pem").write_text("renewed")
    assert watched.has_changed()
