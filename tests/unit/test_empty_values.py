"""An item's field or a reference that is empty must not turn a check off, or lead somewhere else."""

import json

import pytest

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.errors import BadConfig

URL = {"url": "http://localhost/"}
COMMAND = {"command": "true"}


@pytest.fixture(params=["${item:x}", "${env:NOTHING}"])
def sources(request, monkeypatch):
    """Returns a function that makes a config of a job in which each X is filled in with nothing."""
    monkeypatch.setenv("NOTHING", "")

    def of(keys):
        job = keys | {"schedule": "@daily", "for_each": [{"name": "a", "x": ""}]}
        return Sources.of_text(json.dumps({"jobs": {"t-${item}": job}}).replace("X", request.param))

    return of


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        (URL, "expect_body", "X"),
        (URL, "expect_body", " X\n"),
        (URL, "reject_output", "X"),
        (URL, "url", "http://localhost/tenants/X/purge"),
        (URL, "url", "http://localhost/tenants/X"),
        (URL, "url", "http://localhost/tenants/XX?force=1"),
        (URL, "url", "http://localhost:X/purge"),
        (URL, "headers", {"Host": "X"}),
        (URL, "ping_url", "http://localhost/X/{job}"),
        (URL, "notify", "X"),
        (URL, "nodes", "X"),
        (URL, "needs", "X"),
        (URL, "skip_during", "X"),
        (COMMAND, "expect_output", "X"),
        (COMMAND, "cwd", "X"),
        (COMMAND, "cwd", "/srv/X"),
        (COMMAND, "cwd", "X/tmp"),
        (COMMAND, "env_file", "-/etc/X/env"),
        (COMMAND, "expect_file", "/backup/X/*.gz"),
    ],
    ids=str,
)
def test_it_is_refused(sources, kind, key, value):
    with pytest.raises(BadConfig) as refusal:
        load(sources(kind | {key: value}))
    (problem,) = refusal.value.problems
    assert problem.key.startswith(f"jobs.t-a.{key}") and "is empty" in problem.message


@pytest.mark.parametrize(
    "keys",
    [
        {"url": "http://localhostX/v1X/Xpurge?next=/X&tag=X"},
        {"url": "http://me:X@localhost/"},
        URL | {"method": "POST", "body": "X", "headers": {"Tag": "X"}, "expect_body": "doneX"},
        URL | {"expect_body": "", "notify": "", "nodes": ""},
        COMMAND | {"cwd": "/srv/appX", "env": {"FLAGS": "X"}, "stdin": "X", "pass_env": "X", "warning_codes": "X"},
    ],
    ids=str,
)
def test_it_may_be_a_part_of_a_name_or_free_text(sources, keys):
    assert load(sources(keys)).config.jobs["t-a"].fault is None


def test_a_last_good_config_of_an_earlier_release_keeps_its_address(sources):
    old = sources({"url": "http://localhost/X/run"})
    old.rules = 2
    job = load(old, lenient=True).config.jobs["t-a"]
    assert (job.fault, job.action.url) == (None, "http://localhost//run")


@pytest.mark.parametrize("key", ["nodes", "skip_during", "notify"])
def test_a_last_good_config_of_an_earlier_release_runs_with_an_empty_list(sources, key):
    old = sources(URL | {key: "X"})
    old.rules = 2
    assert load(old, lenient=True).config.jobs["t-a"].fault is None
