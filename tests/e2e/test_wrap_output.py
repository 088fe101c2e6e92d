"""A line that sends a wrapped command's output to a file or a program gets it there."""

import os

import pytest

from tests.support.waiting import wait_for

FAILS_ONCE = "seq 3; echo warning >&2; [ -e tried ] || { touch tried; echo half; exit 75; }"


def start(site, redirection, script, **config):
    prefix = ("bash", "-o", "pipefail", "-c", f'"$@" {redirection}', "bash")
    return site.write(**config).spawn("wrap", "a", "--retry-delay", "0", "--", "sh", "-c", script, prefix=prefix)


def call(site, redirection, script="seq 3; echo warning >&2", **config):
    process = start(site, redirection, script, **config)
    process.communicate(timeout=60)
    return process.returncode


@pytest.mark.parametrize("redirection", [">dump", ">>dump", "| cat >dump", "2>/dev/null | cat >dump"])
def test_the_data_arrives_and_the_errors_are_kept(site, redirection):
    assert call(site, redirection) == 0
    assert site.lines("dump") == ["1", "2", "3"] and site.cli("output", "a").stdout == "warning\n"


@pytest.mark.parametrize("redirection", ["", ">/dev/null", ">>log 2>&1", "2>&1 | cat >log"])
def test_a_success_stays_silent_where_all_output_goes_to_a_log_or_to_cron(site, redirection):
    assert call(site, redirection) == 0
    assert site.lines("log") == [] and site.cli("output", "a").stdout == "1\n2\n3\nwarning\n"


def test_a_retry_writes_the_file_afresh(site):
    assert call(site, ">dump", FAILS_ONCE) == 0 and site.lines("dump") == ["1", "2", "3"]


def test_a_retry_adds_nothing_to_what_a_pipe_has_had(site):
    assert call(site, "| cat >dump", FAILS_ONCE) != 0 and site.lines("dump") == ["1", "2", "3", "half"]
    assert "cannot be taken back" in site.history("a")[0]["attempts"][-1]["cause"]


@pytest.mark.parametrize(("redirection", "code"), [(">dump", 75), ("| cat >dump", 75), (">>dump", 0), ("", 0)])
def test_a_paused_call_does_not_pass_its_empty_output_off_as_a_result(site, redirection, code):
    assert call(site, redirection) == 0
    site.cli("pause", "a", "--for", "1h")
    assert call(site, redirection) == code


@pytest.mark.parametrize(
    ("first", "second", "is_spoilt"),
    [(">dump", ">dump", True), (">dump", ">other", False), (">>dump", ">>dump", False)],
)
def test_a_call_fails_if_the_next_one_empties_its_file(site, first, second, is_spoilt):
    running = start(site, first, "echo head; until [ -e go ]; do sleep 0.05; done; echo foot")
    wait_for(lambda: site.lines("dump"))
    assert call(site, second) == 75
    (site.folder / "go").touch()
    errors = running.communicate(timeout=60)[1]
    assert (running.returncode != 0, "emptied the file" in errors) == (is_spoilt, is_spoilt)
    assert call(site, first) == 0


@pytest.mark.parametrize("redirection", ["| gzip >absent/dump", "| no-such-program", ">/dev/full"])
def test_a_call_fails_if_nothing_takes_its_output(site, redirection):
    call(site, redirection, "seq 100000")
    assert site.history("a")[0]["state"] == "failed" and "99999" not in site.cli("output", "a").stdout


@pytest.mark.parametrize("redirection", [">fifo & cat fifo >dump; wait $!", "| { exec 3<&0 <&-; cat <&3 >dump; }"])
def test_the_data_reaches_a_reader_that_cannot_be_seen(site, redirection):
    os.mkfifo(site.folder / "fifo")
    assert call(site, redirection) == 0 and site.lines("dump") == ["1", "2", "3"]


@pytest.mark.parametrize("redirection", [">dump", ">>dump", "| cat >dump"])
@pytest.mark.parametrize(
    ("check", "script", "code"),
    [
        ({"reject_output": "2"}, "seq 3", 1),
        ({"reject_output": "4"}, "seq 3", 0),
        ({"reject_output": "4"}, "seq 3; exit 9", 9),
        ({"expect_output": "2"}, "seq 3", 0),
    ],
)
def test_the_checks_see_what_is_passed_on(site, redirection, check, script, code):
    assert call(site, redirection, script, defaults=check) == code and site.lines("dump") == ["1", "2", "3"]


def test_checked_output_that_cannot_be_written_fails_the_call(site):
    assert call(site, ">/dev/full", defaults={"reject_output": "4"}) != 0


@pytest.mark.parametrize(("second", "state"), [("| cat | cat >dump", "failed"), ("| cat >>dump", "succeeded")])
def test_a_call_fails_if_the_next_one_empties_the_file_of_its_pipeline(site, second, state):
    running = start(site, "| cat >dump", "echo head; until [ -e go ]; do sleep 0.05; done")
    wait_for(lambda: site.lines("dump"))
    assert call(site, second) == 75
    (site.folder / "go").touch()
    running.communicate(timeout=60)
    assert [run["state"] for run in site.history("a") if run["attempts"]] == [state]


@pytest.mark.parametrize("is_script", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        "{} && touch pruned",
        "{} 'a;b' 2>&1 && touch pruned",
        "timeout 60 flock lock {} && touch pruned",
        "{{ {}; }} && touch pruned",
        "{} || exit; touch pruned",
        "if {}; then touch pruned; fi",
        "set -e; {}; touch pruned",
        "sh -c '\"$@\"; exit' sh {} && touch pruned",
        "echo a | xargs {} && touch pruned",
    ],
)
def test_no_step_that_waits_for_a_success_follows_a_paused_call(site, line, is_script):
    assert call(site, "") == 0
    site.cli("pause", "a", "--for", "1h")
    (site.folder / "script").write_text(text := line.format('"$@"'))
    prefix = ("sh", "script") if is_script else ("sh", "-c", text, "sh")
    assert site.spawn("wrap", "a", "--", "true", prefix=prefix).communicate(timeout=60) == ("", "")
    assert not (site.folder / "pruned").exists()


@pytest.mark.parametrize(
    ("prefix", "code"),
    [
        (("env", "QUZENIXD_RUN_ID=of-a-job"), 75),
        (("sh", "-c", 'printf "all:\\n\\t@%s" "$*" >Makefile; exec make 2>/dev/null', "sh"), 2),
        ((), 0),
    ],
)
def test_a_paused_call_is_no_success_of_a_job_or_of_make(site, prefix, code):
    assert call(site, "") == 0
    site.cli("pause", "a", "--for", "1h")
    process = site.spawn("wrap", "a", "--", "true", prefix=prefix)
    process.communicate(timeout=60)
    assert process.returncode == code


def test_calls_that_share_an_open_file_do_not_empty_it(site):
    waiting = "echo head; until [ -e go ]; do sleep 0.05; done"
    second = 'until [ -s dump ]; do sleep 0.05; done; "$@"; touch go; wait $!'
    prefix = ("bash", "-c", f'exec >dump; "$@" & {second}', "bash")
    process = site.write().spawn("wrap", "a", "--", "sh", "-c", waiting, prefix=prefix)
    process.communicate(timeout=60)
    assert process.returncode == 0
