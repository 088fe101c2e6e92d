"""The keys for conditions, clean-ups, checks on the result and limits."""

import json
import signal

import pytest

from quzenixd.config import age_warnings, missing_paths, renames, schema, script_warnings
from quzenixd.config.commands import Commands
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core.model.job import ExpectedFile
from quzenixd.core.model.names import Names
from quzenixd.core.secrets import shown

NOW = 1_800_000_000
DAILY = "defaults: {schedule: '@daily'}\n"
COMMAND = DAILY + "jobs:\n  a:\n    command: x\n"
REQUEST = DAILY + "jobs:\n  a:\n    url: http://127.0.0.1/\n"
WATCHED = DAILY + "web: on\njobs:\n  a:\n    ping_key: 0123456789abcdef\n"


def with_lines(config, *lines):
    return config + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("config", "line", "said"),
    [
        (COMMAND, "stop_signal: SIGINTT", "did you mean INT?"),
        (COMMAND, "stop_signal: 99", "write a signal such as INT"),
        (COMMAND, "stop_signal: STOP", "does not end it"),
        (COMMAND, "nice: 20", "from -20 to 19"),
        (COMMAND, "io_class: realtime", "write one of idle, best-effort"),
        (COMMAND, "max_memory: 512", "with its unit"),
        (COMMAND, "warning_codes: [1, 0]", "0 is also in success_codes"),
        (COMMAND + "    success_codes: [0, 24]\n", "warning_codes: 24", "24 is also in success_codes"),
        (COMMAND, "wait_seconds: 1h", "nothing to wait for"),
        (COMMAND, "finally_timeout_seconds: 1h", "add finally"),
        (COMMAND, "in_window: before", "add skip_during"),
        (COMMAND, "only_if: ' '", "the command is empty"),
        (COMMAND, "finally: echo ${env:TOKEN}", "a secret cannot go here"),
        (COMMAND, "needs: nothing", "there is no job nothing"),
        (COMMAND, "needs: a", "(a needs a)"),
        (COMMAND, "expect_file: {min_size: 1}", "add path"),
        (COMMAND, "expect_file: {path: /x, max_shrink: 50}", "with the percent sign"),
        (COMMAND, "expect_file: {path: /x, minsize: 5}", "did you mean min_size?"),
        (COMMAND, "expect_file: /x/$(date +%F).sql", "${slot:%F}"),
        (COMMAND, "expect_file: ~/x", "no shell reads this"),
        (COMMAND, "expect_json: {ok: true}", "does not apply to a command job"),
        (REQUEST, "expect_json: '{\"ok\": true}'", "no quotes around it"),
        (REQUEST, "expect_json: {}", "such as {ok: true}"),
        (REQUEST + "    method: HEAD\n", "expect_json: {ok: true}", "has no body"),
        (REQUEST, "expect_file: /x", "does not apply to an HTTP job"),
        (REQUEST, "nice: 5", "does not apply to an HTTP job"),
        (REQUEST + "    only_if: x\n", "max_memory: 1GB", "does not apply to an HTTP job"),
        (REQUEST + "    only_if: x\n", "env: {A: '${UNSET}'}", "${UNSET} is not set"),
        (WATCHED, "only_if: x", "runs elsewhere"),
        (WATCHED, "finally: x", "runs elsewhere"),
        (WATCHED, "params: {A: b}", "runs elsewhere"),
    ],
)
def test_a_bad_value_is_one_error_with_its_line_and_fix(errors, config, line, said):
    (error,) = errors(with_lines(config, line)).splitlines()
    assert error.startswith(f"config.yaml:{config.count(chr(10)) + 1}: jobs.a.{line.partition(':')[0]}")
    assert said in error


@pytest.mark.parametrize("typed", ["INT", "sigint", "2"])
def test_a_signal_is_a_name_or_a_number(read, typed):
    assert read(with_lines(COMMAND, f"stop_signal: {typed}")).config.jobs["a"].action.stop_signal == signal.SIGINT


def test_an_expected_file_starts_at_cwd_or_else_beside_the_config(read, tmp_path):
    def files(*lines):
        return read(with_lines(COMMAND, *lines)).config.jobs["a"].action.expect_file

    assert files("cwd: /srv", "expect_file: [x, {path: /y, min_size: 1KB, max_shrink: 20%}]") == (
        ExpectedFile(path="/srv/x", min_size=1, max_shrink=0.5),
        ExpectedFile(path="/y", min_size=1000, max_shrink=0.2),
    )
    assert shown(files("expect_file: x-${slot:%F}")[0].path) == f"{tmp_path}/x-${{slot:%F}}"


def test_a_nice_that_this_user_may_not_set_is_refused_but_stops_no_last_good_config(errors, monkeypatch):
    monkeypatch.setattr(Commands, "_lowest_nice", -2)
    config = with_lines(COMMAND, "nice: -5")
    assert "5: jobs.a.nice: this user may not raise a priority so far: write -2 or more" in errors(config)
    assert load(Sources.of_text(config), lenient=True).config.jobs["a"].action.nice is None
    assert load(Sources.of_text(with_lines(COMMAND, "nice: -2"))).config.jobs["a"].action.nice == -2


def test_a_circle_through_needs_and_after_is_named_once(errors):
    jobs = "jobs:\n  a: {command: x, needs: c}\n  b: {command: x, after: a}\n  c: {command: x, needs: [d, b]}\n"
    (error,) = errors(DAILY + jobs + "  d: {command: x}\n").splitlines()
    assert "3: jobs.a.needs" in error and "(a needs c needs b after a)" in error


def test_a_child_may_need_its_parent_and_two_jobs_the_same_one(read):
    jobs = "jobs:\n  a: {command: x}\n  b: {command: x, needs: a}\n  c: {command: x, after: a, needs: [a, b]}\n"
    assert read(DAILY + jobs).config.jobs["c"].needs == ("a", "b")


def test_needs_follows_a_rename(read, errors):
    jobs = DAILY + "jobs:\n  a: {command: x, needs: old}\n"
    assert "write its new name, new" in errors(jobs + "  new: {command: x, renamed_from: old}\n")
    child = "  child: {command: x, after: old}\n  new: {command: x, renamed_from: old}\n"
    assert "after: there is no job old: write its new name, new" in errors(jobs + child)
    outdated = read(jobs + "  old: {command: x}\n").config
    assert renames.as_recorded(outdated, Names().after({"old": "new"}, [])).jobs["a"].needs == ("new",)


def test_defaults_hold_only_where_they_can_have_an_effect(read):
    config = read("""
        web: on
        defaults: {schedule: '@daily', needs: up, wait_seconds: 1h, only_if: x, finally: y, in_window: after}
        jobs:
          up: {command: x, only_if: null, finally: }
          usual: {command: x}
          watched: {ping_key: 0123456789abcdef}
    """).config

    def steps(job):
        return job.needs, job.wait_seconds, list(job.commands), job.in_window

    assert steps(config.jobs["up"]) == ((), 0, ["command"], "skip")
    assert steps(config.jobs["usual"]) == (("up",), 3600, ["only_if", "command", "finally"], "skip")
    assert steps(config.jobs["watched"]) == ((), 0, [], "skip")
    assert steps(config.template) == ((), 3600, ["only_if", "command"], "skip")


def test_null_is_no_condition_even_with_no_default(read):
    assert read(with_lines(COMMAND, "only_if: null")).config.jobs["a"].condition is None


@pytest.mark.parametrize("config", [COMMAND, REQUEST])
def test_side_commands_run_where_and_as_the_job_does(read, config):
    config = config.replace("{schedule", "{cwd: /srv, env: {A: a}, max_memory: 1GB, success_codes: 3, schedule")
    job = read(with_lines(config, "only_if: x", "finally: [y, z]", "env: {B: b}", "nice: 5")).config.jobs["a"]
    for side in (job.condition, job.cleanup):
        assert (side.cwd, side.env, side.nice) == ("/srv", {"A": "a", "B": "b"}, 5)
        assert (side.max_memory, side.success_codes) == (None, (0,))


@pytest.mark.parametrize("key", ["only_if", "finally"])
def test_side_commands_are_checked_and_masked_like_the_command(read, key, tmp_path):
    config = read(with_lines(REQUEST, f'{key}: "mysql --password hunter22\\nif a"', "cwd: /not/there")).config
    job = config.jobs["a"]
    assert f"of the {key} of a cannot be read" in script_warnings.warnings([job])[0]
    assert "/not/there does not exist" in missing_paths.warnings([job], tmp_path)[0]
    for text in (config.describe(job, NOW), schema.resolved(job, config.masker)):
        assert "mysql --password ***" in json.dumps(text)


@pytest.mark.parametrize(
    ("line", "heading", "said"),
    [
        ("only_if: mountpoint -q /mnt", "Only if", "mountpoint -q /mnt\nIt is asked before each attempt"),
        ("only_if: x", "Overdue", "second skipped slot"),
        ("only_if: x\n    max_age_seconds: 0", "Overdue", "it is a standby"),
        ("only_if: x\n    wait_seconds: 2h", "Not now", "asked again for 2 h"),
        ("max_age_seconds: 3d", "Overdue", "after 3 d with no success"),
        ("needs: b\n  b: {command: x}", "Needs", "The newest due slot of b must"),
        ("finally: umount /x", "Finally", "may take 10 min"),
        ("expect_file: /x-${slot:%F}", "Checks", "has not written /x-${slot:%F} (at least 1 byte, at most 50% smaller"),
        ("warning_codes: [1, 24]", "Checks", "Exit code 1 or 24 is a success with a warning."),
        ("nice: 10\n    io_class: idle", "Limits", "It runs at nice 10. Its disk priority is idle."),
        ("max_memory: 2GB", "Limits", "more than 2 GB"),
        ("stop_signal: int", "Limits", "with INT, and with KILL 10 s later"),
        ("params: {M: {default: a, choices: [a, b]}}", "Params", 'M is "a" by default, and one of a, b.'),
    ],
)
def test_check_explains_each_key(read, line, heading, said):
    config = read(with_lines(COMMAND, line)).config
    assert said in config.describe(config.jobs["a"], NOW)[heading]


def test_check_warns_of_an_age_that_the_schedule_cannot_keep(read):
    def warnings(age):
        config = read(with_lines(COMMAND, "schedule: 0 3 * * mon-fri", f"max_age_seconds: {age}")).config
        return age_warnings.warnings(config, config.jobs.values(), NOW)

    assert "the slots of a can be 3 d apart" in warnings("26h")[0]
    assert warnings("4d") == []


@pytest.mark.parametrize(
    ("jobs", "told"),
    [
        ("a: {command: x, escalate: {after_seconds: 1h, notify: pager}}", ("mail",)),
        ("a: {command: x, escalate: {after_seconds: 1h, notify: pager}}, b: {command: x}", ("mail", "pager")),
    ],
)
def test_the_daemons_alerts_leave_out_a_channel_that_is_only_for_escalation(read, jobs, told):
    hook = "{type: webhook, url: 'http://127.0.0.1/'}"
    loaded = read(f"{DAILY}channels: {{mail: {hook}, pager: {hook}}}\njobs: {{{jobs}}}")
    assert loaded.config.daemon_notify == told
    assert ("daemon_notify" in [problem.key for problem in loaded.changed]) == (len(told) == 1)


@pytest.mark.parametrize(("method", "is_warned"), [("HEAD", True), ("GET", False)])
def test_reject_output_with_no_body_to_search_gets_a_warning(method, is_warned):
    loaded = load(Sources.of_text(with_lines(REQUEST, f"method: {method}", "reject_output: error")))
    assert any("reject_output checks nothing in a:" in warning for warning in loaded.warnings) == is_warned
