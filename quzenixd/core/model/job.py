"""What a job is: its action and its policy, with every config key that sets them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from signal import SIGTERM
from typing import Any
from zoneinfo import ZoneInfo

from quzenixd.core.calendar.schedule import Schedule
from quzenixd.core.calendar.windows import Windows
from quzenixd.core.model.keys import key, read_only, value_of, values_of
from quzenixd.core.placeholders import MARK
from quzenixd.core.variables import Assignment

PING_KEYS = ("ping_url", "ping_start_url", "ping_fail_url")
ON_TIME_SECONDS = 60  # a slot that is less late runs whatever `catch_up_seconds` says
WRONG_CLOCK_SECONDS = 3 * 3600  # a clock that goes back by more than this was wrong
SIDE_BY_SIDE = 10  # runs of one job under `overlap: allow`


_REJECT_OUTPUT = "Texts that fail an attempt, if one is in the output or the response"


@read_only
class Request:
    """This is what an HTTP job sends, and what it expects back."""

    url: str = key("url", "The address to call. Makes this an HTTP job", per_run=True)
    method: str = key(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"), "The HTTP method", "GET")
    headers: Mapping[str, str] = key("headers", "Request headers", {}, per_run=True)
    body: str | None = key("text", "The request body, as text", None, per_run=True)
    json: str | None = key("json", "The request body, sent as JSON", None, per_run=True)
    expect_status: tuple[int | str, ...] = key("statuses", "Statuses that mean success", ("2xx",))
    expect_body: str | None = key("text", "Text that the first 1 MiB of the response must hold", None)
    expect_json: str | None = key(
        "json_object", "A mapping that the response's JSON must contain, from its top", None, per_run=True
    )
    reject_output: tuple[str, ...] = key("phrases", _REJECT_OUTPUT, ())
    follow_redirects: bool = key("flag", "Whether to follow redirects", True)
    ca_file: str | None = key("file", "Certificates to trust instead of the system's", None)
    cert_file: str | None = key("file", "A client certificate", None)
    key_file: str | None = key("file", "The client certificate's key, if it is in a file of its own", None)
    proxy: str | None = key("url", "An HTTP proxy to go through", None)

    @property
    def expects_a_body(self) -> bool:
        return bool(self.expect_body or self.expect_json)

    @property
    def expected_redirects(self) -> list[int | str]:
        return [status for status in self.expect_status if str(status).startswith("3")]

    @property
    def minds_dead_ends(self) -> bool:
        """A check of the body decides alone. A GET that expects only redirects may be there to test a sign-in."""
        is_probe = self.method in ("GET", "HEAD") and len(self.expected_redirects) == len(self.expect_status)
        return not (self.expects_a_body or is_probe)

    @property
    def has_placeholders(self) -> bool:
        texts = (self.url, self.body, self.json, self.expect_json, *self.headers.values())
        return MARK in "".join(filter(None, texts))

    @property
    def is_idempotent(self) -> bool:
        """Returns whether the method is idempotent by HTTP's own rules."""
        return self.method not in ("POST", "PATCH")


@dataclass(frozen=True, slots=True, kw_only=True)
class ExpectedFile:
    path: str = key("expected_path", "The file that the attempt must write. With *, the newest match", per_run=True)
    min_size: int = key("size", "The least size", 1)
    max_shrink: float = key("share", "How much smaller it may be than at the last success, such as 50%", 0.5)


@read_only
class Command:
    """This is what a job starts, with its surroundings and what counts as its success."""

    command: str | tuple[str, ...] = key("command", "Text for the shell, or a list for no shell")
    shell: str = key(
        "shell",
        "A shell of your own for a command given as text, with any options. Its exit code alone then counts",
        "/bin/sh",
    )
    env: Mapping[str, str] = key("env", "Environment variables", {})
    env_file: tuple[str, ...] = key("env_files", "Files of NAME=value lines. A leading - makes one optional", ())
    pass_env: tuple[str, ...] = key(
        "variables", "The daemon's variables that the command gets too; * is a wildcard", ()
    )
    cwd: str | None = key("path", "The working folder; by default the user's home, else /", None)
    stdin: str = key("text", "Text for standard input", "")
    user: str | None = key("user", "The user to run as; another than the daemon's needs a root daemon", None)
    success_codes: tuple[int, ...] = key("exit_codes", "Exit codes that mean success", (0,))
    warning_codes: tuple[int, ...] = key("warning_codes", "Exit codes that mean success with a warning", ())
    expect_file: tuple[ExpectedFile, ...] = key(
        "expected_files", "Files that an attempt must write: each a path, or {path, min_size, max_shrink}", ()
    )
    expect_output: str | None = key("phrase", "Text that the output must hold", None)
    reject_output: tuple[str, ...] = key("phrases", _REJECT_OUTPUT, ())
    kill_grace_seconds: float = key("seconds", "Time between stop_signal and KILL", 10)
    stop_signal: int = key("signal", "The signal that asks the command to end", int(SIGTERM))
    nice: int | None = key("nice", "The processor priority, from -20 (first) to 19 (last)", None)
    io_class: str | None = key(("idle", "best-effort"), "The disk priority", None)
    max_memory: int | None = key("memory", "The memory that an attempt's processes may use together", None)
    own_shell: tuple[str, ...] = ()  # the words of `shell`, if the config sets it
    bash: str | None = None  # its path, if it is installed
    assignments: tuple[Assignment, ...] = ()  # `env` in order, if a value mentions a name
    unset_is_text: bool = False  # in a last good config of 2.0.0, where ${NAME} was plain text
    inherits: bool = False  # `wrap`: the caller's environment, folder, umask and standard input

    @property
    def has_success_codes(self) -> bool:
        """Returns whether a code besides 0 means success."""
        return any(self.success_codes) or bool(self.warning_codes)


@dataclass(frozen=True, slots=True, kw_only=True)
class Watch:
    ping_key: str = key("ping_key", "The key that a job running elsewhere reports to. Makes this a watched job")


@dataclass(frozen=True, slots=True, kw_only=True)
class Escalation:
    after_seconds: float = key("seconds", "How long after the incident opened, if nobody has acknowledged it")
    notify: tuple[str, ...] = key("names", "The channels to tell then")


@dataclass(frozen=True, slots=True, kw_only=True)
class Param:
    default: str = key("param_value", "The value of a run that sets none")
    choices: tuple[str, ...] = key("param_values", "The only values that may be set", ())
    pattern: str | None = key("pattern", "A regular expression that the whole value must match", None)
    in_header: bool = False  # the job puts the value into one
    in_file_name: bool = False
    in_url_path: bool = False


@read_only
class Job:
    """This is one job of a config, with each key at its final value."""

    name: str
    action: Request | Command | Watch
    slots: Schedule
    windows: Windows | None = None  # those of `skip_during`
    quiet: Windows | None = None  # those of `quiet_during`
    host: str | None = None  # whose permits an HTTP job competes for
    digest: int = 0  # changes with the definition, but not with its secrets
    exact_digest: int = field(default=0, compare=False)  # changes with those too, so it is never stored
    work_digest: int = field(default=0, compare=False)  # these two leave out who is told of the job, and how
    exact_work_digest: int = field(default=0, compare=False)
    fault: str | None = None  # why no attempt can start here, such as a missing secret
    log_is_enough: bool = False  # the config says `notify: []`
    condition: Command | None = None  # `only_if`, ready to start
    cleanup: Command | None = None  # `finally`, ready to start
    template: str | None = None  # the name, as typed, of the `for_each` job that this one comes from
    item: tuple[tuple[str, str], ...] = ()  # the variables that tell its commands of its item

    schedule: str | tuple[str, ...] = key("schedules", "When to run: five cron fields, an @ word, or a list", None)
    after: str | None = key("name", "In place of a schedule: the job whose success starts this one", None)
    renamed_from: str | None = key(
        "name", "The job's former name, whose history, incident and pauses it takes over", None
    )
    skip_during: tuple[str, ...] = key("names", "Windows in which slots are skipped and other starts wait", ())
    in_window: str = key(
        ("skip", "before", "after"), "Whether a slot in such a window is skipped, or moves to an open day", "skip"
    )
    only_if: str | tuple[str, ...] | None = key("command", "A command asked before each attempt. Exit 0 means go", None)
    needs: tuple[str, ...] = key("names", "Jobs whose newest due slot must have succeeded", ())
    wait_seconds: float = key("seconds", "How long only_if and needs are asked again before the slot is skipped", 0)
    finally_: str | tuple[str, ...] | None = key("command", "A command run after each attempt, however it ended", None)
    finally_timeout_seconds: float = key("period", "The limit for that command", 600)
    params: Mapping[str, Param] = key("params", "Values that a run can set, each {default, choices, pattern}", {})
    timezone: ZoneInfo = key("zone", "The schedule's time zone; by default the file's", None)
    description: str | None = key("label", "What the job is for", None)
    runbook: str | None = key("label", "A link that every alert carries", None)
    enabled: bool = key("flag", "false: not scheduled, but the verb run still starts it", True)
    nodes: tuple[str, ...] = key("names", "With several nodes, those that may run the job", ())
    timeout_seconds: float = key("period", "The limit for each attempt: 30 s for HTTP, 23 h for commands", None)
    warn_after_seconds: float | None = key("period", "An attempt still running then is overdue", None)
    min_duration_seconds: float | None = key("seconds", "An attempt that succeeds sooner has failed", None)
    max_retries: int = key("count", "Attempts after the first", 3)
    retry_delay_seconds: float = key("seconds", "The wait before the first retry", 60)
    retry_delay_from: str = key(("start", "end"), "The point of the failed attempt that a wait counts from", None)
    backoff: str = key(("fixed", "linear", "exponential"), "How the wait grows", "fixed")
    jitter: float = key("fraction", "Each wait is scaled by a random factor within 1 ± jitter", 0)
    max_retry_delay_seconds: float = key("seconds", "The cap on any wait: 1 h, or the first wait if longer", None)
    max_elapsed_seconds: float | None = key("period", "No retry starts later than this after the first attempt", None)
    retry_on: tuple[int | str, ...] = key("retry_on", "What is retried: any for HTTP, 75 for commands", None)
    # None for a POST or PATCH whose config does not say.
    idempotent: bool | None = key(
        "flag", "false: never repeated. A POST or PATCH of unknown fate is repeated only if you write true", True
    )
    overlap: str = key(
        ("skip", "queue", "allow"), "What a slot does when the job is busy. For a child, the default is queue", "skip"
    )
    lock: str | None = key("name", "Jobs that share this name take turns", None)
    catch_up: str = key(("newest", "all"), "Which of the slots that fell into downtime run", "newest")
    catch_up_seconds: float = key("seconds", "After downtime, no older slot runs", 3600)
    notify: tuple[str, ...] = key("names", "The channels to tell; by default all but those of escalate", None)
    escalate: tuple[Escalation, ...] = key("escalations", "One or more of {after_seconds, notify}", ())
    quiet_during: tuple[str, ...] = key("names", "Windows in which the job's alerts wait", ())
    alert_group: str | None = key("name", "Jobs that share this name are told of as one outage", None)
    notify_after_failures: int = key("positive", "Consecutive final failures that open an incident", 1)
    remind_after_seconds: float = key("seconds", "Time between reminders; 0 for none", 86400)
    remind_every_failures: int | None = key("positive", "Also remind at each multiple of this many failures", None)
    flap_seconds: float = key("seconds", "A new incident this soon after a recovery is flapping; 0 for off", 3600)
    notify_on_output: bool = key("flag", "Send what a successful run printed", False)
    grace_seconds: float = key("period", "A slot that has not started by then is overdue", 3600)
    max_age_seconds: float | None = key("seconds", "With no success for this long, the job is overdue; 0 for off", None)
    ping_url: str | None = key("secret_url", "Fetched after each scheduled success", None)
    ping_start_url: str | None = key("secret_url", "Fetched when a scheduled run starts", None)
    ping_fail_url: str | None = key("secret_url", "Fetched after a final failure", None)
    max_output: int = key("size", "Bytes of a command's output to keep for each attempt", 100_000_000)
    keep_runs: int = key("positive", "Records to keep", 5000)

    @property
    def stored_windows(self) -> str | None:
        if self.windows is None:
            return None
        from quzenixd.core.calendar import stored_windows  # which few configs need

        return stored_windows.in_short(self.windows)

    @property
    def watched(self) -> bool:
        return isinstance(self.action, Watch)

    @property
    def commands(self) -> dict[str, Command]:
        """Returns each command that the job can start, by its key."""
        found = {"only_if": self.condition} if self.condition else {}
        if isinstance(self.action, Command):
            found["command"] = self.action
        if self.cleanup:
            found["finally"] = self.cleanup
        return found

    def key_values(self) -> dict[str, Any]:
        """Returns the value of each key that applies to the job."""
        found = values_of(self.action) | values_of(self)
        if side := self.condition or self.cleanup:  # an HTTP job has such keys as `env` only there
            found |= {name: value_of(side, name) for name in SETTING_KEYS if name not in found}
        return found

    @property
    def most_at_once(self) -> int:
        return SIDE_BY_SIDE if self.overlap == "allow" else 1


KINDS: Mapping[str, type[Request | Command | Watch]] = {"url": Request, "command": Command, "ping_key": Watch}
# These say where and how a process runs, so they also hold for `only_if` and `finally`.
SETTING_KEYS = ("shell", "env", "env_file", "pass_env", "cwd", "user", "nice", "io_class", "kill_grace_seconds")
_COMMAND_DEFAULTS = {"timeout_seconds": 82800, "retry_delay_from": "end", "retry_on": (75,)}
KIND_DEFAULTS: Mapping[type, Mapping[str, object]] = {
    Request: {"timeout_seconds": 30, "retry_delay_from": "start", "retry_on": ("any",)},
    Command: _COMMAND_DEFAULTS,
    Watch: _COMMAND_DEFAULTS,
}
