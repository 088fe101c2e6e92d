"""Says how the holder is to start a command: its words, its environment, its folder and its user."""

import asyncio
import os
import pwd
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
from itertools import count
from typing import Any, Literal, NamedTuple

from quzenixd.core import credentials, placeholders
from quzenixd.core.model.job import Command, ExpectedFile, Job
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import params
from quzenixd.core.policy.inputs import WantedFile
from quzenixd.core.secrets import Masker, shown
from quzenixd.execution import environment, wrapped_output
from quzenixd.execution.environment import CannotStart, User
from quzenixd.execution.wrapped_input import WrappedInput
from quzenixd.holder import handover
from quzenixd.holder.messages import OUTCOME_VARIABLE, CommandRole, InputFile, Launch
from quzenixd.host import accounts
from quzenixd.host.holders import mark_of, name_of
from quzenixd.shell.forms import SH, form_of, is_plain_line
from quzenixd.text.formats import iso

CONDITION_SECONDS = 60
_ONLY_FILES_ARE_JUDGED = {"success_codes": [0], "warning_codes": [], "logs_steps": False, "sought": []}
_PLACEHOLDER = re.compile(f"{placeholders.MARK}(.*?){placeholders.MARK}")
_asks = count(1)
_our_input = WrappedInput(0)


class Order(NamedTuple):
    """An order says what a run is to start: its job's command or, for a step, what stands in its place."""

    job: Job
    run: Run
    file_sizes: Mapping[str, int] | None = None  # at the last success
    inputs: Sequence[WantedFile] = ()

    @property
    def kind(self) -> CommandRole | Literal["accept"]:
        return self.run.step.kind if self.run.step else "command"

    @property
    def command(self) -> Command | None:
        """Returns None for a step that the job's config no longer has."""
        found = {"condition": self.job.condition, "cleanup": self.job.cleanup}.get(self.kind, self.job.action)
        return found if isinstance(found, Command) else None

    @property
    def timeout(self) -> float:
        limits = {"condition": CONDITION_SECONDS, "cleanup": self.job.finally_timeout_seconds}
        return limits.get(self.kind, self.job.timeout_seconds)


class _Setting(NamedTuple):
    """A setting is where and as whom a job's commands run."""

    env: dict[bytes, bytes]
    cwd: str | None
    user: User | None
    secrets: list[str]


async def prepare(order: Order, masker: Masker, now: float) -> Launch:
    """Puts together what a holder needs, or raises CannotStart."""
    job, run, command = order.job, order.run, order.command
    if command is None:
        raise CannotStart("the config no longer has this command", "")
    setting = await _setting(command, job, run)
    kind = order.kind
    launch = _launch(command, "command" if kind == "accept" else kind, order, setting, masker)
    launch.note.update(started_at=now, role=order.kind, cleanup_seconds=job.finally_timeout_seconds)
    if order.kind == "condition":
        return launch._replace(name=handover.step_name(launch.name, f"condition-{next(_asks)}"))
    if run.step and order.kind == "cleanup":
        launch.env[OUTCOME_VARIABLE.encode()] = run.step.outcome.encode()
        return launch
    if command.expect_file:
        launch = _with_expected_files(launch, command, order, masker)
    if order.kind == "accept":
        return launch._replace(arguments=[], sought=[], note=launch.note | _ONLY_FILES_ARE_JUDGED)
    if order.inputs:
        launch = launch._replace(inputs=tuple(tuple(_input(file, masker)) for file in order.inputs))
    if job.min_duration_seconds:
        launch.note["min_duration_seconds"] = job.min_duration_seconds
    if job.cleanup:
        cleanup = _launch(job.cleanup, "cleanup", order, setting, masker)
        name = handover.cleanup_name(launch.name)
        cleanup = cleanup._replace(name=name, timeout=job.finally_timeout_seconds, max_output=0, awaited=False)
        cleanup.note["timeout_seconds"] = cleanup.timeout
        launch = launch._replace(cleanup=tuple(cleanup))
    return launch


async def _setting(command: Command, job: Job, run: Run) -> _Setting:
    account = _account(command)
    user: User | None = None
    if account.pw_uid != os.geteuid():
        user = account.pw_uid, account.pw_gid, os.getgrouplist(account.pw_name, account.pw_gid)  # not root's groups
    marks = _marks(job, run)
    inherited = dict(os.environ) if command.inherits else _basics(account, _shell_of(command))
    found = environment.passed(command.pass_env) if command.pass_env else {}
    if command.env_file:
        found |= await asyncio.to_thread(environment.from_files, command, inherited | found | marks, user)
    own = environment.from_env(command, inherited | found | marks) if command.assignments else {}
    secrets = {secret for name, value in (*found.items(), *own.items()) for secret in credentials.in_value(name, value)}
    found |= own or command.env

    if command.inherits:
        env, cwd = _encoded(environment.UNBUFFERED | found) | dict(os.environb), None
    else:
        env = _encoded(inherited | found)
        cwd = command.cwd or (account.pw_dir if os.access(account.pw_dir, os.X_OK) else "/")
    return _Setting(env | _encoded(marks), cwd, user, [str(secret) for secret in secrets])


def _launch(command: Command, role: CommandRole, order: Order, setting: _Setting, masker: Masker) -> Launch:
    """Returns the launch of one command, with a note by which any later daemon can judge it as its config did."""
    words, carried, logs_steps = _words(command, is_question=role == "condition")
    sought = (*command.reject_output, command.expect_output) if command.expect_output else command.reject_output
    name = name_of(order.run)
    is_aside = role == "condition" or handover.is_step(name)
    takes_our_input = command.inherits and role == "command"
    if takes_our_input:
        _our_input.prepare()
    takes_our_output = takes_our_input and wrapped_output.ours.is_passed_on
    if takes_our_output:
        wrapped_output.ours.prepare()
    arguments = wrapped_output.with_a_copy_for_checks(words) if takes_our_output and sought else words
    note: dict[str, Any] = {
        "timeout_seconds": order.timeout,
        "success_codes": list(command.success_codes),
        "warning_codes": list(command.warning_codes),
        "max_memory": command.max_memory,
        "form": form_of(command.command).kind if isinstance(command.command, str) else None,
        "logs_steps": logs_steps and role != "condition",  # an answer is its exit code, wherever that came from
        "sought": [masker.text(shown(text)) for text in sought],
        "rejected": len(command.reject_output),
        "program": masker.text(shown(words[0])),
        "cwd": masker.text(shown(setting.cwd or "")),
    }
    return Launch(
        name=name,
        arguments=[_as_bytes(word) for word in arguments],
        env=setting.env | _encoded(carried),
        cwd=_as_bytes(setting.cwd) if setting.cwd else None,
        umask=-1 if command.inherits else 0o022,
        user=setting.user,
        stdin=None if takes_our_input else _as_bytes(command.stdin),
        timeout=order.timeout,
        kill_grace=command.kill_grace_seconds,
        max_output=0 if is_aside else order.job.max_output,
        secrets=setting.secrets,
        sought=[_as_bytes(text) for text in sought],
        awaited=order.run.behaviour.has_audience and not is_aside,
        note=note,
        logs_steps=logs_steps,
        role=role,
        stop_signal=command.stop_signal,
        nice=command.nice,
        io_class=command.io_class,
        max_memory=command.max_memory,
        shares_stdout=takes_our_output,
    )


def _with_expected_files(launch: Launch, command: Command, order: Order, masker: Masker) -> Launch:
    slot = datetime.fromtimestamp(order.run.scheduled_at, order.job.timezone)
    values = params.with_defaults(order.job.params, order.run.params)
    is_accepted = order.kind == "accept"
    keys = [_key_of(file, masker) for file in command.expect_file]
    last_sizes = _by_present_path(order.file_sizes or {}, keys)
    expected, wanted = [], []
    for file, key in zip(command.expect_file, keys, strict=True):
        pattern, path = placeholders.file_pattern(file.path, slot, values), placeholders.filled(file.path, slot, values)
        expected.append((_as_bytes(pattern), _as_bytes(path)))
        wanted.append(
            {
                "key": key,
                "min_size": min(file.min_size, 1) if is_accepted else file.min_size,
                "max_shrink": file.max_shrink,
                "last_size": last_sizes.get(key),
            }
        )
    return launch._replace(expected=tuple(expected), note=launch.note | {"files": wanted})


def _key_of(file: ExpectedFile, masker: Masker) -> str:
    """Returns the path as the config has it, under which the record keeps the file's size."""
    return masker.text(_PLACEHOLDER.sub(r"${\1}", file.path))


def _input(file: WantedFile, masker: Masker) -> InputFile:
    least_size = 1
    if file.sizes is not None:
        left_size = file.sizes.get(_key_of(file.expected, masker))
        # An attempt that began before the key was added has not checked the file.
        least_size = file.expected.min_size if left_size is None else int(left_size * (1 - file.expected.max_shrink))
    return InputFile(_as_bytes(file.pattern), _as_bytes(file.path), file.job, file.must_exist, max(least_size, 1))


def _by_present_path(sizes: Mapping[str, int], paths: Sequence[str]) -> dict[str, int]:
    """A new path takes the size of one that has gone, in their order. An edit is when a dump most often breaks."""
    new_paths = [path for path in paths if path not in sizes]
    left_over = [size for path, size in sizes.items() if path not in paths]
    return dict(sizes) | dict(zip(new_paths, left_over, strict=False))


def _words(command: Command, *, is_question: bool) -> tuple[Sequence[str], Mapping[str, str], bool]:
    """Returns the program and its arguments, the variables that carry a script, and whether it keeps a step log."""
    text = command.command
    if not isinstance(text, str):
        return text, {}, False
    if command.own_shell or is_plain_line(text, is_question=is_question):
        return (*(command.own_shell or [SH]), "-c", text), {}, False
    from quzenixd.shell.invocation import invocation

    return invocation(text, command.bash, has_success_codes=command.has_success_codes, is_question=is_question)


def _shell_of(command: Command) -> str:
    if command.own_shell:
        return command.own_shell[0]
    form = form_of(command.command) if isinstance(command.command, str) else None
    return command.bash if command.bash and form and form.kind == "script" and not form.is_for_sh else SH


def _account(command: Command) -> pwd.struct_passwd:
    if not command.user or command.inherits:
        return _own_account()
    try:
        return accounts.find(command.user)
    except KeyError:
        raise CannotStart("no such user", command.user) from None


@cache
def _own_account() -> pwd.struct_passwd:
    """A container may run under a number that has no name."""
    try:
        return pwd.getpwuid(os.geteuid())
    except KeyError:
        return pwd.struct_passwd((str(os.geteuid()), "", os.geteuid(), os.getegid(), "", "/", ""))


def _as_bytes(text: str) -> bytes:
    """A config is UTF-8, whatever the daemon's locale says. What came from the system goes back as it was."""
    return text.encode(errors="surrogateescape")


def _encoded(variables: Mapping[str, str]) -> dict[bytes, bytes]:
    return {_as_bytes(name): _as_bytes(value) for name, value in variables.items()}


@lru_cache(maxsize=64)
def _basics(account: pwd.struct_passwd, shell: str) -> dict[str, str]:
    own = {"PATH": os.defpath, "LANG": "C.UTF-8"} | environment.UNBUFFERED
    own |= {name: os.environ[name] for name in ("PATH", "LANG", "TZ") if name in os.environ}
    return {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name, "SHELL": shell} | own


def _marks(job: Job, run: Run) -> dict[str, str]:
    """Returns the variables that say which work this is. Nothing overrides them."""
    mark, attempt = mark_of(run)
    values = run.job, run.key or run.id, mark, attempt, iso(run.scheduled_at, job.timezone)
    marks = dict(zip(environment.MARKS, values, strict=True))
    if job.item or job.params:
        marks |= dict(job.item) | params.with_defaults(job.params, run.params)
    return marks
