"""The files and folders of a config, as accidents leave them."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.config import last_good
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.errors import BadConfig
from quzenixd.host.state_folder import StateFolder


def job_file(name):
    return f"jobs: {{{name}: {{schedule: '@daily', command: x}}}}"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@contextmanager
def open_folder():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def folder():
    with open_folder() as path:
        yield path


def read(folder, include):
    """As a user whom file modes bind."""
    put(folder / "config.yaml", f"timezone: UTC\ninclude: '{include}'")
    user = os.geteuid()
    load(Sources.of_text("timezone: UTC"))  # the imports come first, while this Python's own files can be read
    os.seteuid(user or 65534)
    try:
        loaded = load(Sources(folder / "config.yaml"))
        loaded.sources.writable_by_others()
        return loaded
    finally:
        os.seteuid(user)


@pytest.mark.parametrize(
    ("include", "found"),
    [
        ("apps/*/cron.yaml", "ab"),
        ("apps/**/cron.yaml", "abc"),
        ("apps/**", "abc"),
        ("apps/[a]/*.yaml", "a"),
        ("apps/*/deep/*.yaml", "c"),
        ("{folder}/apps/a/../b/c*.yaml", "b"),
        ("apps/.*/cron.yaml", "h"),
    ],
)
def test_a_pattern_finds_what_a_shell_would(folder, include, found):
    for name, where in {"a": "a", "b": "b", "c": "b/deep", "h": ".hidden"}.items():
        put(folder / "apps" / where / "cron.yaml", job_file(name))
    (folder / "apps/empty").mkdir()
    (folder / "apps/lost+found").mkdir(mode=0)
    assert "".join(sorted(read(folder, include.format(folder=folder)).config.jobs)) == found


@pytest.mark.parametrize("include", ["apps/*/cron.yaml", "apps/*/*.yaml", "apps/**/cron.yaml"])
@pytest.mark.parametrize("accident", ["unreadable", "a link to a disk that is gone", "a link to itself"])
def test_a_folder_that_cannot_be_read_is_an_error(folder, include, accident):
    put(folder / "apps/a/cron.yaml", job_file("a"))
    if accident == "unreadable":
        (folder / "apps/b").mkdir(mode=0)
    else:
        (folder / "apps/b").symlink_to("b" if "itself" in accident else folder / "gone")
    with pytest.raises(BadConfig, match="apps/b"):
        read(folder, include)


@pytest.mark.parametrize("text", ["", "# managed\n", "---\n# managed\n", "\ufeff\r\n"])
def test_an_included_file_with_nothing_in_it_is_an_error(folder, text):
    put(folder / "jobs.d/a.yaml", text)
    with pytest.raises(BadConfig, match=r"a.yaml:1: .*write `jobs: \{\}`"):
        read(folder, "jobs.d/*.yaml")


def test_links_back_into_a_folder_are_followed_once(folder):
    put(folder / "apps/a/cron.yaml", job_file("a"))
    (folder / "apps/a/up").symlink_to("..")
    assert list(read(folder, "apps/**/cron.yaml").config.jobs) == ["a"]


def test_a_pipe_is_not_an_empty_secret(folder):
    os.mkfifo(folder / "secret")
    put(folder / "a.yaml", "jobs: {a: {schedule: '@daily', command: x, env: {A: '${file:secret}'}}}")
    assert "pipe" in read(folder, "a.yaml").config.jobs["a"].fault


def test_the_last_good_copy_needs_none_of_its_files_or_variables(tmp_path, monkeypatch):
    """Nor does it face the checks against accidents, which 1.0.0 did not have."""
    monkeypatch.setenv("JOBS", "jobs.d")
    put(tmp_path / "config.yaml", "include: ${env:JOBS}/*.yaml")
    put(tmp_path / "jobs.d/a.yaml", job_file("a"))
    put(tmp_path / "jobs.d/b.yaml", "jobs: {}")
    state = StateFolder(tmp_path)
    last_good.keep(state, load(Sources(tmp_path / "config.yaml")))
    copy = tmp_path / last_good.FILE_NAME
    copy.write_text(copy.read_text().replace("am9iczoge30=", "IyBtYW5hZ2Vk"))  # "# managed"
    monkeypatch.delenv("JOBS")
    (tmp_path / "jobs.d/a.yaml").unlink()
    (tmp_path / "jobs.d/a.yaml").symlink_to("a.yaml")
    assert list(last_good.recall(state).config.jobs) == ["a"]


def make(path, kind, number, data):
    if kind in ("jobs", "unreadable file"):
        path.write_text(job_file(f"job-{number}"))
    elif kind in ("folder", "unreadable folder"):
        path.mkdir()
        (path / "inner.yaml").write_text(job_file(f"job-{number}"))
    elif kind == "bytes":
        path.write_bytes(data)
    elif kind == "pipe":
        os.mkfifo(path)
    else:
        path.symlink_to({"loop": path.name, "parent": "..", "here": ".", "nowhere": "gone"}[kind])
    if kind.startswith("unreadable"):
        path.chmod(0)


KINDS = ["jobs", "folder", "unreadable file", "unreadable folder", "bytes", "pipe", "loop", "parent", "here", "nowhere"]
NAMES = st.sampled_from(["a", "b", "caf\udce9", "new\nline", "[x]", "*"])
ENTRIES = st.dictionaries(NAMES, st.tuples(st.sampled_from(KINDS), st.binary(max_size=12)), max_size=4)


@settings(max_examples=150)
@given(ENTRIES, st.sampled_from(["jobs.d/*.yaml", "jobs.d/*/inner.yaml", "jobs.d/**/*.yaml"]))
def test_any_folder_gives_all_of_its_jobs_or_an_error_that_names_a_file(entries, include):
    with open_folder() as folder:
        (folder / "jobs.d").mkdir()
        for number, (name, (kind, data)) in enumerate(entries.items()):
            make(folder / "jobs.d" / f"{name}.yaml", kind, number, data)
        try:
            jobs = read(folder, include).config.jobs
        except BadConfig as error:
            assert "jobs.d/" in str(error) and str(error).encode()
            return
    matched = {"jobs.d/*.yaml": ("jobs", "file"), "jobs.d/*/inner.yaml": "folder"}.get(
        include, ("jobs", "file", "folder")
    )
    assert {f"job-{number}" for number, (kind, _) in enumerate(entries.values()) if kind.endswith(matched)} <= set(jobs)
