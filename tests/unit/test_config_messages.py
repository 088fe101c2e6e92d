"""An error names the real cause."""

import pytest
from click.testing import CliRunner

from quzenixd.cli.config_verbs import import_crontab

JOB = 'jobs:\n  a:\n    schedule: "@daily"\n    command: x\n'
INCLUDE = "include: more.yaml\n"


def test_each_unknown_key_on_a_line_is_named(errors):
    keys = [f"zq{number}" for number in range(10)]
    said = errors(f"jobs:\n  a: {{schedule: '@daily', command: x, {', '.join(f'{key}: 1' for key in keys)}}}")
    assert [line.split(": ")[1] for line in said.splitlines()] == [f"jobs.a.{key}" for key in keys]


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ("defaults: {command: x}\n" + JOB, "", "config.yaml:1: defaults.command: this key cannot be a default"),
        ("defaults: {after: x}\n" + JOB, "", "config.yaml:1: defaults.after: this key cannot be a default"),
        (INCLUDE, "channels: {}\n" + JOB, "more.yaml:1: channels: an included file has only jobs and defaults"),
        (INCLUDE, "timezone: UTC\n" + JOB, "more.yaml:1: timezone: an included file has only jobs and defaults"),
        (JOB + "max_retries: 1", "", "config.yaml:5: max_retries: this is a job's key"),
        (JOB + "    channels: mail", "", "config.yaml:5: jobs.a.channels: this key belongs at the top"),
        (INCLUDE + "x-b: &b {lock: l}", JOB + "    <<: *b", "more.yaml:5: <<: the anchor &b is in config.yaml"),
        (JOB + "    lock\xa0: l", "", "invisible character (no-break space, U+00A0)"),
        (JOB + "    lock\u200b: l", "", "invisible character (zero width space, U+200B)"),
        (JOB.replace("command: ", "command:\xa0"), "", "config.yaml:4: a no-break space"),
        (JOB.replace("schedule: ", "schedule:\u202f"), "", "config.yaml:3: a no-break space"),
        (JOB.replace("jobs:", "jobs:\xa0"), "", "config.yaml:1: a no-break space"),
        ("defaults: {lock:\xa0l}\n" + JOB, "", "config.yaml:1: a no-break space"),
        (JOB + "\0" * 50, "", "config.yaml:5: it holds a NUL character"),
        (JOB.encode("utf-16-le"), "", "config.yaml:1: this is not UTF-8 text (UTF-16, perhaps)"),
        (f"```yaml\n{JOB}```", "", "config.yaml:1: this line is Markdown's fence"),
        (JOB + "\x1b", "", "config.yaml:5: it holds the invisible control character U+001B"),
        (INCLUDE, "defaults: {lock: l}\njobs:\n", "more.yaml:2: jobs: there is nothing under this key"),
        (INCLUDE, "jobs: null\n", "more.yaml:1: jobs: there is nothing under this key"),
    ],
)
def test_the_one_error_is_the_real_cause(errors, text, more, cause):
    (said,) = errors(text, more=more).splitlines()
    assert cause in said


def test_an_included_file_can_say_that_it_has_no_jobs(read):
    assert read(INCLUDE + "jobs:", more="jobs: {}").config.jobs == {}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"# nightly\n30 2 * * * backup\0.sh\n", "line 2 of the crontab: it holds a NUL character"),
        ("30 2 * * * backup.sh\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_nul_in_a_crontab_is_told_from_utf_16(data, cause):
    assert cause in str(CliRunner().invoke(import_crontab, input=data).exception)


def test_a_database_url_that_now_leads_elsewhere_is_named(read):
    (note,) = read("database: postgresql://db/shop?port=6432").changed
    assert (note.line, note.key) == (1, "database") and note.message.startswith("port after the ?")
    assert read("database: postgresql://db:6432/shop?sslmode=require").changed == []
