"""How to draw a value for each config key. A key that cannot matter on the virtual machine gets a harmless one."""

import getpass
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from quzenixd.alerts.channels import TYPES, channel_class
from quzenixd.alerts.channels.channel import Channel
from quzenixd.alerts.channels.oauth import OAuth
from quzenixd.config.settings import Config, HttpLimits, Peer, ReportSettings, Token, Web
from quzenixd.config.windows import PeriodKeys
from quzenixd.core.model.job import KINDS, Escalation, ExpectedFile, Job, Param
from tests.oracle.diary import HEARTBEAT_URL

# It is a Friday night, and the next day is a holiday.
BEGINNING = datetime(2027, 12, 31, 21, 31, 20, tzinfo=UTC).timestamp()
WINDOWS = ("early", "late")
WARNING_CODE = 3
_ZONES = ("UTC", "Europe/Berlin", "Asia/Kolkata")
_URL = "http://localhost/"
_PATHS = ("/dumps/*.sql", "/dump.sql", "/dump-${slot:%F-%R}.sql")
_TOKEN = "t" * 24


class Generator(NamedTuple):
    chance: float  # that a config has the key. A required key is always there
    draw: Callable  # gets the `Drawing` of configs.py


def one_of(*values, chance=0.25):
    return Generator(chance, lambda drawing: drawing.random.choice(values))


def harmless(value):
    return one_of(value, chance=0.1)


def with_others(value):
    """For a key that needs another one, which draws it."""
    return one_of(value, chance=0)


def _local(drawing, form, step=5):
    """A round time in the first hours of the history, in the file's zone."""
    instant = BEGINNING // 600 * 600 + drawing.random.randrange(0, 210, step) * 60
    return datetime.fromtimestamp(instant, ZoneInfo(drawing.zone)).strftime(form)


def _schedule(drawing):
    def one():
        often = ["@every 10m", "@every 20m", "@every 30m", "*/20 * * * *", "15,45 * * * *", "0 * * * *"]
        often.append(_local(drawing, "@every 25m from %F %R"))
        seldom = ["%-M %-H * * *", "@at %F %R", "@every 1d from 2027-12-20 %R", "%-M %-H 30,2 * *"]
        return drawing.random.choice(often * 2 + [_local(drawing, form) for form in seldom])

    return drawing.random.choices([one(), [one(), one()], "@manual"], [17, 2, 1])[0]


def _some(names):
    def draw(drawing):
        choices = list(names(drawing))
        return drawing.random.sample(choices, min(len(choices), drawing.random.choice([1, 1, 2]))) or None

    return draw


def _params(drawing):
    return {name: drawing.section(Param) for name in drawing.random.choice([["MODE"], ["MODE"], ["MODE", "PART"]])}


def _named(section, chance):
    return Generator(chance, lambda drawing: {"other": drawing.section(section)})


def _ping(kind):
    return one_of(f"{_URL}ping/{{job}}/{kind}")


_channels = _some(lambda drawing: drawing.channels)
_windows = _some(lambda _: WINDOWS)
_file = Generator(0.1, lambda drawing: drawing.file)
_second_file = _file._replace(chance=0)

_JOB = {
    "schedule": Generator(1, _schedule),
    "after": Generator(0.55, lambda drawing: drawing.earlier_job()),
    "renamed_from": Generator(0.05, lambda drawing: f"unheard-of-{drawing.serial()}"),  # see `Drawing.rename`
    "skip_during": Generator(0.25, _windows),
    "in_window": one_of("skip", "before", "after", chance=0.3),
    "only_if": one_of("ready", chance=0.2),
    "needs": Generator(0.2, _some(lambda drawing: drawing.earlier_jobs())),
    "wait_seconds": one_of(45, 400, 400, 1500, chance=0.6),
    "finally": one_of("tidy", chance=0.2),
    "finally_timeout_seconds": one_of(60, chance=0.3),
    "params": Generator(0.25, _params),
    "timezone": one_of(*_ZONES, chance=0.1),
    "description": harmless("It does the work"),
    "runbook": harmless(_URL),
    "enabled": one_of(True, False, chance=0.08),
    "nodes": Generator(0.3, _some(lambda drawing: drawing.nodes)),
    "timeout_seconds": one_of(120, 1500, 4000),
    "warn_after_seconds": one_of(300, 1200),
    "min_duration_seconds": one_of(3, chance=0.1),
    "max_retries": one_of(0, 1, 2, chance=0.6),
    "retry_delay_seconds": one_of(10, 250, 700, chance=0.4),
    "retry_delay_from": one_of("start", "end"),
    "backoff": one_of("fixed", "linear", "exponential"),
    "jitter": one_of(0.3),
    "max_retry_delay_seconds": one_of(700, 900),
    "max_elapsed_seconds": one_of(200, 1000, chance=0.15),
    "retry_on": one_of("any", "any", "transient", [1, "timeout"], chance=0.4),
    "idempotent": one_of(True, False),
    "overlap": one_of("skip", "queue", "allow", chance=0.5),
    "lock": one_of("disk", "disk", "network"),
    "catch_up": one_of("newest", "all", "all"),
    "catch_up_seconds": one_of(0, 900, 7200, chance=0.4),
    "notify": Generator(0.3, lambda drawing: drawing.random.choice([_channels(drawing)] * 7 + [[]])),
    "escalate": Generator(0.25, lambda drawing: drawing.section(Escalation) if drawing.channels else None),
    "quiet_during": Generator(0.2, _windows),
    "alert_group": one_of("backend", "backend", "storage", chance=0.4),
    "notify_after_failures": one_of(1, 2, 3),
    "remind_after_seconds": one_of(0, 1500),
    "remind_every_failures": one_of(2, chance=0.15),
    "flap_seconds": one_of(0, 0, 900, chance=0.7),
    "notify_on_output": one_of(True, chance=0.05),
    "grace_seconds": one_of(420, 420, 1500, chance=0.8),
    "max_age_seconds": one_of(0, 1500, 4000, chance=0.2),
    "ping_url": _ping("success"),
    "ping_start_url": _ping("start"),
    "ping_fail_url": _ping("fail"),
    "max_output": harmless("1MB"),
    "keep_runs": one_of(3, 1000, chance=0.1),
}

_KINDS = {
    "url": {
        "url": one_of("http://localhost:1/", "http://localhost:2/"),
        "method": one_of("GET", "PUT", "POST", "POST", "PATCH", chance=0.6),
        "headers": harmless({"Accept": "text/plain"}),
        "body": harmless("work"),
        "json": harmless({"work": True}),
        "expect_status": harmless([200, 204]),
        "expect_body": harmless("done"),
        "expect_json": harmless({"ok": True}),
        "reject_output": harmless("FATAL"),
        "follow_redirects": harmless(False),
        "ca_file": _file,
        "cert_file": _file,
        "key_file": _second_file,
        "proxy": harmless(_URL),
    },
    "command": {
        "command": one_of("work", "work --hard"),
        "shell": harmless("/bin/sh"),
        "env": harmless({"MODE": "full"}),
        "env_file": harmless("-absent.env"),
        "pass_env": harmless("LANG"),
        "cwd": harmless("/"),
        "stdin": harmless("yes"),
        "user": harmless(getpass.getuser()),
        "success_codes": harmless([0, 24]),
        "warning_codes": one_of([WARNING_CODE]),
        "expect_file": Generator(0.25, lambda drawing: drawing.section(ExpectedFile)),
        "expect_output": harmless("done"),
        "reject_output": harmless("FATAL"),
        "kill_grace_seconds": one_of(0, 2),
        "stop_signal": harmless("INT"),
        "nice": harmless(19),
        "io_class": harmless("idle"),
        "max_memory": one_of("2GB", chance=0.1),
    },
    "ping_key": {"ping_key": Generator(1, lambda drawing: f"{_TOKEN}{drawing.serial()}")},
}

_CHANNEL = {"include_output": harmless(False), "quiet_during": Generator(0.25, _windows)}
_LOGIN = {"username": harmless("cron"), "password": with_others("a password")}
_MAIL = {"from": harmless("cron@example.org"), "to": harmless("ops@example.org")}
_CHANNELS = {
    "smtp": {
        **_MAIL,
        **_LOGIN,
        "host": harmless("localhost"),
        "port": harmless(2525),
        "tls": harmless("starttls"),
        "ca_file": _file,
        "oauth": Generator(0.1, lambda drawing: drawing.section(OAuth)),
        "helo": harmless("example.org"),
    },
    "sendmail": {**_MAIL, "path": one_of("/bin/true", chance=1)},
    "ntfy": {**_LOGIN, "url": harmless(f"{_URL}topic"), "token": harmless(_TOKEN), "priority": harmless("low")},
    "slack": {"url": harmless(_URL), "service": harmless("mattermost")},
    "webhook": {"url": harmless(_URL), "headers": harmless({"Accept": "text/plain"})},
    "apprise": {"url": one_of("pagerduty://key@key", "pagerduty://key@key", "json://localhost")},
}

_TOP = {
    "channels": Generator(0.94, lambda drawing: drawing.draw_channels()),
    "windows": Generator(1, lambda drawing: drawing.draw_windows()),
    "defaults": Generator(1, lambda drawing: drawing.draw_defaults()),
    "jobs": Generator(1, lambda drawing: drawing.draw_jobs()),
    "daemon_notify": Generator(0.2, _channels),
    "proxy": harmless(_URL),
    "include": Generator(0.1, lambda drawing: f"{drawing.file}-*.yaml"),
    "timezone": Generator(1, lambda drawing: drawing.zone),
    "database": Generator(1, lambda drawing: "postgresql://localhost/jobs" if len(drawing.nodes) > 1 else None),
    "node": one_of("a", chance=1),  # each node's copy has its own
    "heartbeat_url": one_of(HEARTBEAT_URL, chance=0.7),
    "heartbeat_seconds": one_of(120, 300, chance=1),
    "lock_timeout_seconds": one_of(600, chance=0.5),
    "shutdown_grace_seconds": one_of(0, 2, chance=1),
    "max_concurrent_commands": one_of(1, 2, chance=0.15),
    "max_concurrent_requests": one_of(1, 2, chance=0.1),
    "max_requests_per_host": one_of(1, chance=0.1),
    "max_output_total": harmless("100MB"),
    "http_limits": Generator(1, lambda drawing: drawing.section(HttpLimits)),
    "report": Generator(0.1, lambda drawing: drawing.section(ReportSettings)),
    "web": Generator(1, lambda drawing: drawing.section(Web)),
    "peers": _named(Peer, 0.1),
}

# Keys are drawn in this order, so one may depend on those before it.
GENERATORS = {
    Config: _TOP,
    Job: _JOB,
    **{KINDS[kind]: table for kind, table in _KINDS.items()},
    **{channel_class(kind): _CHANNEL | table for kind, table in _CHANNELS.items()},
    Channel: _CHANNEL,
    Escalation: {"after_seconds": one_of(200, 1000), "notify": Generator(1, _channels)},
    Param: {"default": one_of("due"), "choices": one_of(["due", "all"], ["due", "few"]), "pattern": harmless("[a-z]+")},
    ExpectedFile: {
        "path": one_of(*_PATHS),
        "min_size": harmless(1),
        "max_shrink": one_of("10%", "80%"),
    },
    PeriodKeys: {
        "days": one_of("fri", "sat", ["fri", "sat"], "fri#5", "sat#1", ["thu", "sun"], chance=0.25),
        "dates": one_of("2027-12-31", "2028-01-01", "12-31", "01-01", "12-30", "01-02", chance=0.15),
        "holidays": one_of("PL", chance=0.05),
        "categories": with_others("public"),
        "from": Generator(0.95, lambda drawing: _local(drawing, "%R")),
        "to": Generator(0.95, lambda drawing: _local(drawing, "%R")),
        "timezone": one_of(*_ZONES, chance=0.1),
    },
    HttpLimits: {
        "max_retries": harmless([0, 5]),
        "retry_delay_seconds": harmless([1, 7200]),
        "timeout_seconds": one_of([1, 7200], chance=1),
    },
    ReportSettings: {"schedule": one_of("0 * * * *"), "notify": Generator(0.3, _channels)},
    Web: {
        "listen": harmless("127.0.0.1:8000"),
        "token": harmless(_TOKEN),
        "read_token": harmless(_TOKEN.upper()),
        "public_url": harmless(_URL),
        "tls_cert": _file,
        "tls_key": _second_file,
        "tokens": _named(Token, 0.2),
    },
    Token: {
        "token": one_of("n" * 24),
        "can": one_of("read", "start", "all"),
        "jobs": one_of("job*"),
        "user_header": one_of("X-Forwarded-User"),
    },
    Peer: {"url": one_of(_URL), "token": one_of(_TOKEN), "grace_seconds": one_of(60), "ca_file": _file},
    OAuth: {
        "token_url": one_of(f"{_URL}token"),
        "client_id": one_of("cron"),
        "client_secret": one_of("a secret", chance=1),
        "scope": one_of("mail", chance=0.5),
        "refresh_token": one_of(_TOKEN, chance=0.5),
    },
}
BRINGS_ALONG = {"cert_file": "key_file", "tls_cert": "tls_key", "username": "password", "holidays": "categories"}
# A job may have such a key only beside one of these.
ONLY_BESIDE = {
    "wait_seconds": ("only_if", "needs"),
    "finally_timeout_seconds": ("finally",),
    "in_window": ("skip_during",),
}


def sections():
    """Every class that has config keys, as the product itself lists them."""
    return [
        Config,
        Job,
        *KINDS.values(),
        *map(channel_class, TYPES),
        Escalation,
        Param,
        ExpectedFile,
        PeriodKeys,
        HttpLimits,
        ReportSettings,
        Web,
        Token,
        Peer,
        OAuth,
    ]
