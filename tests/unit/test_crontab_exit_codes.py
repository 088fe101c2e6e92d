"""An imported line that would exit 0 without its work gets another exit code, or a note."""

import pytest

from quzenixd.config.crontab.rewrites import rewrite
from tests.support.holder import RealHolder


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("cd .; test -d absent || exit 0; true", "exit_code"),
        ("test -x /bin/sh || exit 0; test -d absent || exit 0; true", "exit_code"),
        ("cd absent || exit 0; true", "exit_code"),
        ("cd .; test -d . || exit 0; true", "success"),
        ("cd .; test -f absent || exit 0; true", "success"),
        ("cd .; ! test -d . || exit 0; true", "success"),
        ("cd .; if mountpoint -q absent; then true; fi", "exit_code"),
        ("cd .; if mountpoint -q /; then true; fi", "success"),
        ("cd .; if mountpoint -q absent; then false; else true; fi", "success"),
        ("curl -s URL/status/503 >/dev/null 2>&1", "exit_code"),
        ("sleep 0; curl -s URL/status/404", "exit_code"),
        ("timeout 5 curl -s URL/status/503", "exit_code"),
        ("flock -n lock curl -s URL/status/503", "exit_code"),
        ("env X=1 /usr/bin/curl -s URL/status/503", "exit_code"),
        ("curl -s URL/status/200", "success"),
        ("curl -s -w '%{http_code}' URL/status/503", "success"),
    ],
)
def test_the_exit_code_says_whether_the_work_was_done(tmp_path, keep, target, line, outcome):
    command = rewrite(line.replace("URL", target.url), "/bin/sh").command
    assert keep(RealHolder(tmp_path)).run({"command": command}).outcome == outcome


@pytest.mark.parametrize("line", ["curl -fsS u", "curl --fail-with-body u", "curl -s u || other", "curl -s u | other"])
def test_curl_is_left_alone_if_it_fails_already_or_decides_what_runs(line):
    assert rewrite(line, "/bin/sh").command == line


@pytest.mark.parametrize(
    ("line", "has_a_note"),
    [("gzip < <(dump) >f", True), ('echo "$(dump)" >f', True), ("cd /b; dump", True), ("dump >$(date +%F)", False)],
)
def test_a_failure_that_the_line_hides_gets_a_note(line, has_a_note):
    assert ("only the last step" in (rewrite(line, "/bin/bash").doubt or "")) == has_a_note


@pytest.mark.parametrize(
    "line", ["curl -s u && work", "curl -s u | tee f", "sh -c 'curl -s u'", "for x in a; do curl $x; done"]
)
def test_any_other_curl_that_takes_an_http_error_for_a_success_gets_a_note(line):
    assert "--fail" in rewrite(line, "/bin/sh").doubt
    assert "--fail" not in (rewrite(line.replace("curl ", "curl -f "), "/bin/sh").doubt or "")


@pytest.mark.parametrize("line", ["(dump; tidy) >log", "{ dump; tidy; } >>log"])
def test_so_does_a_failure_that_a_group_drops(line):
    assert "only the last step" in rewrite(line, "/bin/sh").doubt


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("$CURL -s u", "--fail"),
        ("xargs -I{} curl -s u/{} <tenants", "--fail"),
        ("dump && curl -f u || curl -f u/fail", "only chooses"),
        ("dump || echo failed >>log", "only chooses"),
        ("dump || logger x", "only chooses"),
        ("bash -c 'cd /b; dump; date'", "only the last step"),
        ("find /b -exec cp {} /c \\;", "-exec … +"),
    ],
)
def test_so_does_a_failure_behind_another_program(line, words):
    assert words in rewrite(line, "/bin/sh").doubt


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("curl -s http://h/a http://h/b", "any URL but the last"),
        ('curl -fs "http://h/{a,b}/cron"', "any URL but the last"),
        ("curl -sL http://h/a >/dev/null", "redirect"),
        ("cd /tmp && wget -q http://h/a", "redirect"),
        ('eval "dump | gzip >f"', "inner shell"),
        ("setsid -f dump", "background"),
        ("screen -dmS x dump", "background"),
        ("tmux new-session -d dump", "background"),
        ("sudo docker run -d x", "background"),
        ("systemd-run dump", "background"),
        ("echo dump | at now", "background"),
    ],
)
def test_so_does_a_program_whose_exit_code_is_not_that_of_the_work(line, words):
    assert words in rewrite(line, "/bin/sh").doubt


@pytest.mark.parametrize(
    "line", ["dump && curl -fsS http://h/ping", "setsid dump", "systemd-run --wait dump", "docker run x dump -d y"]
)
def test_a_ping_after_the_work_and_a_launcher_that_waits_get_none(line):
    assert rewrite(line, "/bin/sh").doubt is None
