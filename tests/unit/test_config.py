import codecs
import os
import re

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.alerts.channels import TYPES, channel_class
from quzenixd.config import schema
from quzenixd.config.jobs import JOB_KEYS
from quzenixd.config.load import load
from quzenixd.config.settings import Config
from quzenixd.config.sources import Sources
from quzenixd.core.model.keys import keys_of
from quzenixd.errors import BadConfig
from quzenixd.text import policy
from tests.support.site import ROOT

EXAMPLE = (ROOT / "config.example.yaml").read_text()
JOB = "jobs:\n  a:\n    schedule: '@daily'\n"
COMMAND, REQUEST = JOB + "    command: x\n", JOB + "    url: http://example.org/\n"


def keys(loaded):
    return {name: schema.resolved(job, loaded.config.masker) for name, job in loaded.config.jobs.items()}


def test_each_kind_of_job_has_its_own_defaults(read):
    command, request = keys(read(COMMAND))["a"], keys(read(REQUEST))["a"]
    names = ("timeout_seconds", "retry_delay_from", "retry_on", "max_retries", "retry_delay_seconds")
    assert [command[name] for name in names] == [82800, "end", [75], 3, 60]
    assert [request[name] for name in names] == [30, "start", ["any"], 3, 60]
    assert keys(read(COMMAND + "    retry_delay_seconds: 2h"))["a"]["max_retry_delay_seconds"] == 7200


def test_a_value_means_what_was_typed(read):
    text = "jobs:\n  1.10:\n    schedule: 5 4 * * *\n    command: [true, 0755, no]\n    env: {A: 2:30, B: 1.10, C: null, D: }"
    action = read(text).config.jobs["1.10"].action
    assert action.command == ("true", "0755", "no")
    assert action.env == {"A": "2:30", "B": "1.10", "C": "null", "D": ""}


def test_json_keeps_numbers_and_leaves_the_rest_as_text(read):
    action = (
        read(REQUEST + "    json: {n: 1.50, zip: 01234, on: no, ok: true, text: '7', none: ~, l: [1]}")
        .config.jobs["a"]
        .action
    )
    assert action.json == '{"n": 1.50, "zip": "01234", "on": "no", "ok": true, "text": "7", "none": null, "l": [1]}'


def test_defaults_merge_and_pass_over_other_kinds(read):
    jobs = read("""
        defaults: {schedule: "@daily", env: {A: 1, B: 2}, headers: {X-A: 1, X-B: 2}, notify_after_failures: 3, flap_seconds: 0, lock: l}
        jobs:
          c: {command: x, env: {B: 3}, flap_seconds: 5, lock: ~}
          r: {url: "http://example.org", headers: {x-b: 3}}
    """).config.jobs
    assert (jobs["c"].action.env, jobs["r"].action.headers) == ({"A": "1", "B": "3"}, {"X-A": "1", "x-b": "3"})
    assert (jobs["c"].notify_after_failures, jobs["c"].flap_seconds, jobs["c"].lock, jobs["r"].lock) == (
        3,
        5,
        None,
        "l",
    )


def test_anchors_merge_keys_and_empty_sections(read):
    text = "x-base: &base {schedule: '@daily', max_retries: 1}\ndefaults:\nchannels:\ninclude:\n"
    job = read(text + "jobs: {a: {<<: *base, command: x, max_retries: 2}}").config.jobs["a"]
    assert (job.schedule, job.max_retries) == ("@daily", 2)
    assert read("jobs: {}").config.jobs == read("jobs:\n").config.jobs == {}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.rstrip(),
        lambda text: "---\n" + text + "...\n",
        lambda text: text.replace('s"\n', 's"  \t\n').replace("any\n", "any  \n").replace("backoff: ", "backoff:\t"),
        lambda text: text.replace("linear", "LINEAR").replace(": any", ": [Any]"),
        lambda text: text.replace("max_retries: 2", 'max_retries: "2"').replace("seconds: 1", "seconds: '1.0'"),
        lambda text: "# café 日本語\n" + text,
    ],
)
def test_the_example_as_people_save_it(read, saved):
    assert saved(EXAMPLE) != EXAMPLE
    assert keys(read(saved(EXAMPLE))) == keys(read(EXAMPLE))


def test_names_and_zones_in_any_script_and_case(read):
    config = read(
        "timezone: europe/BERLIN\ndefaults: {schedule: '@daily'}\njobs: {バックアップ: {command: x}, हिन्दी: {command: x}, cafe\u0301: {command: x}}"
    ).config
    assert list(config.jobs) == ["バックアップ", "हिन्दी", "café"]
    assert config.jobs["café"].timezone.key == "Europe/Berlin"


def test_all_errors_come_at_once_with_file_line_key_and_mend(errors):
    text = """\
channels: {mail: {type: sendmail, to: root}}
jobs:
  a:
    schedule: */5 * * * *
    command: ! grep x
    max_retrys: 2
  b:
    schedule: @daily
    url: http://example.org/
    notify: mial
    timeout_seconds: 10m
    notify: mail
  c: {schedule: 0 0 31 2 *, command: x}
"""
    assert errors(text).splitlines() == [
        'config.yaml:4: schedule: YAML cannot start a value with * or @: quote it, as in "*/5 * * * *"',
        "config.yaml:5: command: YAML takes a leading ! for a tag and would drop it: put the value in quotes",
        "config.yaml:6: jobs.a.max_retrys: unknown key; did you mean max_retries?",
        'config.yaml:8: schedule: YAML cannot start a value with * or @: quote it, as in "@daily"',
        "config.yaml:10: jobs.b.notify: unknown channel mial; did you mean mail?",
        "config.yaml:11: jobs.b.timeout_seconds: 600 is outside the 1 to 120 allowed for HTTP jobs: "
        "change it, or widen the range at the top: http_limits: {timeout_seconds: [1, 600]}",
        "config.yaml:12: notify: duplicate key, first on line 10: remove or rename one",
        "config.yaml:13: jobs.c.schedule: '0 0 31 2 *' will not do: it never fires: no date and time match it. For a job that runs only by hand, write @manual",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("# only a comment\n", "the file is empty"),
        ("jobs:\n\ta: {}", "2: YAML does not allow a tab"),
        ("jobs: {}\n# caf\xe9\n".encode("latin-1"), "2: .*save the file as UTF-8"),
        ("jobs:\n  a:\u00a0{}", "2: a no-break space"),
        ("jobs: {}\n---\njobs: {}", "second YAML document"),
        ("jobs:\n  - name: a", "no dash"),
        ("jobs: {a b: {schedule: '@daily', command: x}}", "a name takes letters"),
        ("jobs: {a: {command: x}}", "schedule: every job needs one"),
        (JOB, "exactly one of url, command and ping_key, and it has none"),
        (COMMAND + "    url: http://example.org", "it has url and command"),
        (COMMAND + "    method: POST", "does not apply to a command job"),
        (COMMAND + "    timeout: 5", "did you mean timeout_seconds"),
        (COMMAND + "    timeout_seconds: 0", "more than 0"),
        (COMMAND + "    jitter: 1,5", "from 0 to 1"),
        (COMMAND + "    retry_on: [timout]", "did you mean timeout"),
        (COMMAND + "    timezone: Europe/Berln", "did you mean Europe/Berlin"),
        (JOB + "    command: echo a: b", "holds ': ' in quotes"),
        (JOB + "    command: echo ${env:TOKEN}", "`ps` shows command lines"),
        (JOB + "    command: echo ${file:token}", "`ps` shows command lines"),
        (JOB + "    command: [ -f x ] && y", "needs quotes around all of it"),
        (COMMAND + "    env: {HOSTS: a,b}", "quotes around a value with a comma"),
        (COMMAND + "    env:\n      A: &b", "takes a leading & for an anchor"),
        (COMMAND + "    cwd: ~/data", "with no ~"),
        (REQUEST + "    json: '{\"a\": 1}'", "as one JSON string"),
        ("jobs: {a: {comand: x, schedule: '61 * * * *'}}", "did you mean command(.|\n)*minute must be"),
        (JOB + "    ping_key: short", "at least 16"),
        (JOB + "    ping_key: long-enough-to-be-a-key", "add `web"),
        (JOB + "    url: example.org/cron", "such as https://"),
        (REQUEST + '    headers: {X-A: "a\\r\\nX-B: b"}', "line break"),
        (REQUEST + "    body: a\n    json: {}", "not both"),
        ("defaults: {ping_url: 'http://example.org/p'}", "must hold {job}"),
        ("defaults: {retry_delay_seconds: 1}\n" + REQUEST, "1: defaults.retry_delay_seconds: .*http_limits"),
        ("channels: {m: {type: smtp, host: h}}", "add to"),
        ("channels: {m: {type: nfty}}", "did you mean ntfy"),
        ("channels: {m: {type: ntfy, url: 'https://ntfy.example.org'}}", "end in the topic"),
        ("channels: {m: {type: sendmail, to: -oQ/tmp}}", "a mail address"),
        ("channels: {m: {type: apprise, url: 'nonsense://x'}}", "Apprise does not know"),
        ("database: mysql://h/d", "postgresql://"),
        ("include: missing/*.yaml", "include: cannot list"),
    ],
)
def test_an_error_names_its_cause(errors, text, message):
    assert re.search(message, errors(text))


def test_included_files_have_defaults_of_their_own(read, errors, tmp_path):
    main = (
        "include: jobs.d/*.yaml\ndefaults: {schedule: '@daily', max_retries: 1, jitter: 0.5}\njobs: {a: {command: x}}"
    )
    extra = {"jobs.d/b": "defaults: {max_retries: 2}\njobs: {b: {command: x, cwd: data}}", "jobs.d/c": "jobs: {}"}
    jobs = read(main, **extra).config.jobs
    assert [(job.max_retries, job.jitter) for job in jobs.values()] == [(1, 0.5), (2, 0.5)]
    assert jobs["b"].action.cwd == str(tmp_path / "jobs.d/data")
    duplicate = errors(main, **{"jobs.d/c": "jobs: {a: {command: x}}"})
    assert duplicate == "jobs.d/c.yaml:1: jobs.a: duplicate job name, first at config.yaml:3"


def test_references(read, tmp_path, monkeypatch):
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials/both").write_text("from systemd\n")
    (tmp_path / "both").write_text("beside the config\n")
    (tmp_path / "windows").write_bytes(codecs.BOM_UTF8 + b"saved by Notepad\r\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    monkeypatch.setenv("NESTED", "${env:HOME}")
    values = "{A: '${file:both}', B: '${file:windows}', C: '${env:NESTED}', D: '$${env:X} $HOME ${HOME} $$'}"
    action = read(JOB + f"    command: echo $${{x}} ${{y:-z}}\n    env: {values}").config.jobs["a"].action
    assert list(action.env.values()) == ["from systemd", "saved by Notepad", "${env:HOME}", "${env:X} $HOME ${HOME} $$"]
    assert action.command == "echo $${x} ${y:-z}"


def test_a_missing_secret_spoils_only_what_needs_it(read):
    loaded = read(
        COMMAND + "    env: {A: '${env:NOT_SET_HERE}'}\n  b: {schedule: '@daily', command: x, ping_url: '${file:none}'}"
    )
    assert [problem.key for problem in loaded.out_of_reach] == ["jobs.a.env.A", "jobs.b.ping_url"]
    assert [job.fault for job in loaded.config.jobs.values()] == [
        "A: the environment variable NOT_SET_HERE is not set",
        None,
    ]


@pytest.mark.parametrize("url", ["http://ada:${env:SECRET}@example.org/", "http://example.org/?token=${env:SECRET}"])
def test_a_secret_cannot_change_where_a_url_leads(errors, monkeypatch, url):
    monkeypatch.setenv("SECRET", "p@ss/w#rd")
    assert "percent-encode it" in errors(JOB + f"    url: {url}")


def test_no_error_repeats_a_secret(errors, monkeypatch):
    monkeypatch.setenv("SECRET", "canary")
    text = "web: {token: canary with spaces}\ndatabase: canary\nchannels: {s: {type: slack, url: canary, password:canary}}\n"
    message = errors(
        text + JOB + "    url: ftp://u:canary@h/?canary\n    max_retries: ${env:SECRET}\n    backoff: ${env:SECRET}"
    )
    assert len(message.splitlines()) == 7 and "canary" not in message


@pytest.mark.parametrize("password", ["canary[x]canary", "[canary]", "canary\u2100"])
def test_a_database_password_may_hold_anything_and_is_never_shown(read, password):
    masker = read(f"database: 'postgresql://ada:{password}@db/name'").config.masker
    assert masker.text(f"it is {password}") == "it is ***"


def test_a_reference_can_set_a_schedule_a_lock_and_nodes_and_is_no_secret_there(read, monkeypatch):
    values = {
        "WHEN": "30 2 * * *",
        "LOCK": "the-disk",
        "NODES": "web-one, web-two",
        "NODE": "web-one",
        "ZONE": "Asia/Tokyo",
    }
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    job = "{command: x, schedule: '${env:WHEN}', lock: '${env:LOCK}', nodes: '${env:NODES}', timezone: '${env:ZONE}'}"
    loaded = read(f"node: ${{env:NODE}}\njobs: {{a: {job}}}")
    shown = keys(loaded)["a"]
    assert [shown[key] for key in ("schedule", "lock", "nodes")] == ["30 2 * * *", "the-disk", ["web-one", "web-two"]]
    assert loaded.config.node == "web-one" and loaded.config.masker.text(str(values)) == str(values)


@pytest.mark.parametrize("key", ["schedule", "lock", "nodes", "enabled", "idempotent"])
def test_a_job_does_not_run_without_a_value_that_says_when_and_where(read, key):
    (job,) = read(
        f"defaults: {{schedule: '@daily'}}\njobs: {{a: {{command: x, {key}: '${{env:GONE}}'}}}}"
    ).config.jobs.values()
    assert job.fault == f"{key}: the environment variable GONE is not set"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        *((name, "canary", "***") for name in ("DB_PASS", "MYSQL_PWD", "SSHPASS", "dbPass", "REDISCLI_AUTH", "DB_PW")),
        *(
            (name, "canary", "***")
            for name in ("BORG_PASSPHRASE", "FTP_PASSWD", "API_CREDENTIALS", "COOKIE", "DB_PASS_2")
        ),
        *((name, "canary", "***") for name in ("ADMINPW", "GITHUB_OAUTH", "DBCREDS", "HASHSALT", "githubPat")),
        *((name, "canary", "canary") for name in ("COMPAT", "DESIGN")),
        *(
            (name, "canary", "canary")
            for name in ("PWD", "OLDPWD", "BYPASS", "SSH_AUTH_SOCK", "PASSENGER_ENV", "AUTHOR")
        ),
        ("DATABASE_URL", "postgres://ada:canary@db/app", "postgres://ada:***@db/app"),
        ("REDIS_URL", "redis://:can@ry@cache", "redis://:***@cache"),
        ("BROKER", "amqp://guest:abc@mq/", "amqp://***@mq/"),
        ("CONNECTION", "host=db password=canary", "host=db password=***"),
        ("JDBC", "jdbc:mysql://db/app?user=ada&password=canary&x=1", "jdbc:mysql://db/app?user=ada&password=***&x=1"),
        ("SITE", "https://example.org:8443/a@example.org", "https://example.org:8443/a@example.org"),
        ("SSH", "-o StrictHostKeyChecking=accept-new", "-o StrictHostKeyChecking=accept-new"),
    ],
)
def test_credentials_are_masked_under_their_usual_names(read, name, value, shown):
    assert read(COMMAND + f"    env: {{{name}: '{value}'}}").config.masker.text(value) == shown


def test_a_password_inside_a_secret_or_a_command_is_masked_by_itself_too(read, monkeypatch):
    monkeypatch.setenv("URL", "postgres://ada:canary%2Fone@db/app")
    command = "PGPASSWORD=canary-two psql && curl https://ada:canary-three@example.org --password=$OTHER_VARIABLE"
    masker = read(JOB + f"    command: {command}\n    env: {{A: '${{env:URL}}'}}").config.masker
    assert masker.text("canary/one canary-two canary-three $OTHER_VARIABLE") == "*** *** *** $OTHER_VARIABLE"


def test_what_other_users_can_write_is_found(read, tmp_path, as_root):
    sources = read("jobs: {}").sources
    assert sources.writable_by_others() == []
    (tmp_path / "config.yaml").chmod(0o666)
    os.chown(tmp_path, 1234, 0)
    assert {problem.file for problem in sources.writable_by_others()} == {str(tmp_path), str(tmp_path / "config.yaml")}


WORDS = [*JOB_KEYS, *keys_of(Config), *TYPES, "type", *(key for name in TYPES for key in keys_of(channel_class(name)))]
SAMPLES = [
    "@daily",
    "H 4 1,L * 5#2",
    "http://h/?a=%",
    "http://[",
    "5m",
    "0",
    "-1",
    "true",
    "",
    "${env:",
    "${file:/}",
    "a@b",
    "any",
    "\0",
]
TREES = st.recursive(
    st.none() | st.text(max_size=8) | st.sampled_from([*SAMPLES, *TYPES]) | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4),
    max_leaves=6,
)


def sections(keys, **fixed):
    return st.dictionaries(st.sampled_from(list(keys)), TREES, max_size=3).map(lambda section: fixed | section)


DOCUMENTS = st.one_of(
    sections(keys_of(Config)),
    sections(JOB_KEYS, schedule="@daily", command="x").map(lambda job: {"jobs": {"a": job}}),
    sections(JOB_KEYS, schedule="@daily", url="http://h").map(lambda job: {"jobs": {"a": job}, "defaults": job}),
    *(sections(keys_of(channel_class(name)), type=name).map(lambda c: {"channels": {"c": c}}) for name in TYPES),
)
DAMAGED = st.builds(
    lambda at, gone, new: EXAMPLE[:at] + new + EXAMPLE[at + gone :],
    st.integers(0, len(EXAMPLE)),
    st.integers(0, 30),
    st.text("\n\t :-[]{}&*!|>'\"%@`#,?<\\a", max_size=4),
)


@settings(max_examples=700)
@given(DOCUMENTS.map(yaml.safe_dump) | DAMAGED | st.text())
def test_any_file_gives_a_config_or_errors(text):
    try:
        config = load(Sources.of_text(text)).config
    except BadConfig as error:
        assert error.problems and all(problem.message for problem in error.problems)
    else:
        for job in config.jobs.values():
            assert (
                "Schedule" in policy.describe(job, 1.8e9, config.masker)
                and schema.resolved(job, config.masker)["schedule"]
            )


def test_the_schema_takes_the_example_and_catches_a_typo():
    validator = jsonschema.Draft202012Validator(schema.json_schema())
    validator.check_schema(validator.schema)
    assert validator.is_valid(yaml.safe_load(EXAMPLE))
    assert not validator.is_valid(yaml.safe_load(EXAMPLE.replace("backoff: linear", "backof: linear")))


@pytest.mark.parametrize("key", ["log_file", "owner", "tags", "shell_args"])
def test_a_key_that_is_like_no_other_gets_no_hint(errors, key):
    (error,) = errors(REQUEST + f"    {key}: x").splitlines()
    assert "unknown key" in error and "did you mean" not in error


@pytest.mark.parametrize(
    "mistake", ["max_retrys: 1", "max_retries: many", "notify: [nobody]", "timezone: Mars/Olympus"]
)
def test_a_mistake_under_defaults_is_one_error_however_many_jobs_inherit_it(errors, mistake):
    jobs = "".join(f"  job-{number}: {{schedule: '@daily', command: x}}\n" for number in range(40))
    (error,) = errors(f"defaults: {{{mistake}}}\njobs:\n{jobs}").splitlines()
    assert error.startswith("config.yaml:1: defaults.")
