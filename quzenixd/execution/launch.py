"""Says how the holder is to start a command: its words, its environment, its folder and its user."""

import asyncio
import os
import pwd
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache

from quzenixd.core import credentials
from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.records import Run
from quzenixd.core.secrets import Masker
from quzenixd.execution import environment, reports
from quzenixd.execution.environment import CannotStart, User
from quzenixd.holder.messages import Launch
from quzenixd.host import accounts
from quzenixd.host.holders import name_of
from quzenixd.shell.forms import SH, form_of, is_plain_line
from quzenixd.text.formats import iso


async def prepare(command: Command, job: Job, run: Run, masker: Masker, now: float) -> Launch:
    """Puts together what a holder needs for the attempt, or raises CannotStart."""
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
        _rewind_input()
        env = _encoded(found) | dict(os.environb)
        cwd, umask, stdin = None, -1, None
    else:
        env = _encoded(inherited | found)
        cwd = command.cwd or (account.pw_dir if os.access(account.pw_dir, os.X_OK) else "/")
        umask, stdin = 0o022, command.stdin.encode(errors="surrogateescape")
    env |= _encoded(marks)
    words, carried, logs_steps = _words(command)
    env |= _encoded(carried)
    return Launch(
        name=name_of(run),
        arguments=[_as_bytes(word) for word in words],
        env=env,
        cwd=_as_bytes(cwd) if cwd else None,
        umask=umask,
        user=user,
        stdin=stdin,
        timeout=job.timeout_seconds,
        kill_grace=command.kill_grace_seconds,
        max_output=job.max_output,
        secrets=[str(secret) for secret in secrets],
        sought=[text.encode(errors="surrogateescape") for text in reports.sought(command)],
        awaited=run.behaviour.has_audience,
        note=reports.note(job, command, now, words[0], cwd or "", masker) | {"logs_steps": logs_steps},
        logs_steps=logs_steps,
    )


def _words(command: Command) -> tuple[Sequence[str], Mapping[str, str], bool]:
    """Returns the program and its arguments, the variables that carry a script, and whether it keeps a step log."""
    text = command.command
    if not isinstance(text, str):
        return text, {}, False
    if command.own_shell or is_plain_line(text):
        return (*(command.own_shell or [SH]), "-c", text), {}, False
    from quzenixd.shell.invocation import invocation

    return invocation(text, command.bash, has_success_codes=command.has_success_codes)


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
    own = {"PATH": os.defpath, "LANG": "C.UTF-8"}
    own |= {name: os.environ[name] for name in ("PATH", "LANG", "TZ") if name in os.environ}
    return {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name, "SHELL": shell} | own


def _marks(job: Job, run: Run) -> dict[str, str]:
    values = run.job, run.key or run.id, run.id, str(run.attempt), iso(run.scheduled_at, job.timezone)
    return dict(zip(environment.MARKS, values, strict=True))


def _rewind_input() -> None:
    """Rewinds the input for a retry. A file can be read again, and a pipe cannot."""
    with suppress(OSError):
        os.lseek(0, _start_of_input(), os.SEEK_SET)


@cache
def _start_of_input() -> int:
    return os.lseek(0, 0, os.SEEK_CUR)
