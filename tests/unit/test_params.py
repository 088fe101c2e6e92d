"""What `params` declares, which values it takes, and where a placeholder may stand."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from quzenixd.config import schema
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core import placeholders
from quzenixd.core.policy import params

JOB = "jobs:\n  a:\n    schedule: '@daily'\n"
URL = "url: http://127.0.0.1/"
SLOT = datetime(2027, 3, 4, 0, 30, tzinfo=ZoneInfo("Asia/Kolkata"))


def job_with(*lines):
    return JOB + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["params: {A: {choices: [x]}}", URL], "params.A: add default"),
        (["params: {A: {default: z, choices: [x, y]}}", URL], "the default will not do: write one of x, y"),
        (["params: {A: {default: z, pattern: '[0-9]+'}}", URL], "matches [0-9]+"),
        (["params: {A: {default: z, pattern: '('}}", URL], "write a regular expression"),
        (["params: {A: {default: z, pattern: z, choices: z}}", URL], "not both"),
        (["params: {A: '${env:PATH}'}", URL], "a reference cannot go here"),
        (["params: {a-b: x}", URL], "becomes a variable"),
        (["params: {LD_PRELOAD: x}", "command: x"], "choose another name"),
        (["params: {A: x}", "env: {A: y}", "command: x"], "also under env"),
        (["params: {A: a/b}", "expect_file: /x/${param:A}", "command: x"], "with no /"),
        (["command: echo ${param:A}", "params: {A: x}"], 'write "$A"'),
        (["command: [echo, '${param:A}']", "params: {A: x}"], "write the command as text"),
        (["command: echo ${slot:%F}"], "QUZENIXD_SCHEDULED_AT"),
        (["cwd: /x/${slot:%F}", "command: x"], "work only in a job's url"),
        (["env: {A: '${slot:%F}'}", "command: x"], "work only in a job's url"),
        (["proxy: http://127.0.0.1/${slot:%F}", URL], "work only in a job's url"),
        ([URL + "${param:MODUS}", "params: {MODE: x, MODUS1: x}"], "no parameter MODUS; did you mean MODUS1?"),
        ([URL + "${slot:YYYY}"], "as for `date`"),
        ([URL + "${slot:%Q}"], "as for `date`"),
        ([URL + "${slot:%F"], "write ${param:NAME} or ${slot:FORMAT}"),
        (["json: {a: {'${param:A}': 1}}", URL, "method: PUT", "params: {A: x}"], "only in a value"),
        (["expect_json: {'day-${slot:%F}': 1}", URL], "only in a value"),
        (["headers: {host: '${param:A}'}", URL, "params: {A: x}"], "where a request goes"),
        *(
            ([f"url: '{url}'", "params: {A: x}"], "must not choose the host")
            for url in ("${param:A}", "http://${param:A}/", "http://h${param:A}", "http://h:${slot:%H}/")
        ),
        (["url: http://u:${param:A}@h/", "params: {A: x}"], "must not choose the host"),
    ],
)
def test_a_mistake_is_one_error_with_its_line(errors, lines, said):
    (error,) = errors(job_with(*lines)).splitlines()
    assert error.startswith("config.yaml:4: jobs.a.") and said in error


def test_a_channel_takes_no_placeholder(errors):
    config = "channels: {c: {type: webhook, url: 'http://127.0.0.1/', headers: {A: '${slot:%F}'}}}"
    assert "work only in a job's url" in errors(config)


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"MODE": "all", "DAY": "12", "NOTE": "two\nlines", "HEAD": "é ü"}, None),
        ({"MOED": "all"}, "no parameter 'MOED'; did you mean MODE?"),
        ({"MODE": "ALL"}, "write one of due, all"),
        ({"DAY": "12x"}, "matches [0-9]+"),
        ({"DAY": "12\n"}, "matches [0-9]+"),
        ({"DAY": 12}, "as text"),
        ({"NOTE": "x" * 1001}, "at most 1,000 characters"),
        ({"NOTE": "\0param:MODE\0"}, "no control characters"),
        ({"NOTE": "\udcff"}, "UTF-8"),
        ({"HEAD": "a\nX-Other: b"}, "on one line"),
    ],
)
def test_which_values_a_run_can_have(read, values, said):
    declared = "{MODE: {default: due, choices: [due, all]}, DAY: {default: 1, pattern: '[0-9]+'}, NOTE: '', HEAD: h}"
    job = read(job_with(URL, f"params: {declared}", "headers: {X: '${param:HEAD}'}")).config.jobs["a"]
    problem = params.problem_with(job.params, values)
    assert said in problem if said else problem is None


@pytest.mark.parametrize("value", ["..", ".", "../x", "/etc/passwd"])
def test_a_value_never_leaves_a_files_folder(read, value):
    job = read(job_with("command: x", "params: {A: a}", "expect_file: /x/${param:A}/y")).config.jobs["a"]
    assert "a file's name" in params.problem_with(job.params, {"A": value})
    _, top, name, last = placeholders.file_pattern(job.action.expect_file[0].path, SLOT, {"A": value}).split("/")
    assert (top, last) == ("x", "y") and name.strip(".")


@pytest.mark.parametrize("value", ["..", ".", "../admin", "a/purge", "..\\admin", "..;", ""])
def test_only_the_config_lets_a_value_reach_another_route(read, value):
    def problem(url, declared):
        job = read(job_with(URL + url, f"params: {{A: {declared}}}")).config.jobs["a"]
        return params.problem_with(job.params, {"A": value})

    assert "a URL's path" in problem("x/${param:A}/y?q=1", "a")
    assert problem("x?q=${param:A}", "a") is None
    assert problem("x/${param:A}", "{default: a, pattern: '.*'}") is None
    assert problem("x/${param:A}", f"'{value}'") is None


def test_the_slot_is_formatted_in_its_own_zone_and_encoded_for_its_place(read):
    url = read(job_with(URL + "${slot:%Y/%-m}/${slot:%s}?at=${slot:%FT%R%:z/%%s}")).config.jobs["a"].action.url
    assert (
        placeholders.url(url, SLOT, {}) == "http://127.0.0.1/2027/3/1804100400?at=2027-03-04T00%3A30%2B05%3A30%2F%25s"
    )


def test_a_placeholder_is_shown_as_it_was_typed(read):
    config = read(job_with(URL + "${param:A}", "json: {day: '${slot:%F}'}", "params: {A: a}")).config
    keys = schema.resolved(config.jobs["a"], config.masker)
    assert (keys["url"], keys["json"]) == ("http://127.0.0.1/${param:A}", {"day": "${slot:%F}"})


def test_a_nul_in_json_is_no_placeholder(read):
    request = read(job_with(URL, 'json: ["\\0slot:%F\\0"]')).config.jobs["a"].action
    assert not request.has_placeholders and json.loads(request.json) == ["\0slot:%F\0"]


def test_in_a_last_good_config_of_2_0_0_a_placeholder_is_still_text():
    sources = Sources.of_text(job_with(URL, "body: ${param:A} ${slot:%F}"))
    sources.rules = 2
    assert load(sources, lenient=True).config.jobs["a"].action.body == "${param:A} ${slot:%F}"
