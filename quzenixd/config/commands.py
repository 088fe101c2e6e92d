"""Works out what a command job needs beyond its keys: its shell, and the order of its variables."""

import os
import re
import resource
import shlex
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from quzenixd.config.layers import Layer, blame, origin
from quzenixd.config.variable_checks import VariableChecks
from quzenixd.core import variables
from quzenixd.core.model.job import SETTING_KEYS, Command, ExpectedFile, Job
from quzenixd.core.secrets import MASK, Secret, shown
from quzenixd.core.variables import Assignment, Template
from quzenixd.shell.forms import SH, form_of
from quzenixd.text import command_changes

SIDE_COMMANDS = {"only_if": "condition", "finally": "cleanup"}  # each key, and the job's field for its Command
_NICE_TOO_LOW = "this user may not raise a priority so far: write {} or more, or give the service LimitNICE=-20"
_CAP_SYS_NICE = 1 << 23
_NO_BASH = "a command of several lines needs bash, which is not installed: install it, or set shell: /bin/sh"


class Commands:
    """This class completes and checks the commands of one config's jobs."""

    def __init__(self) -> None:
        self._variables = VariableChecks()

    def complete(
        self, arguments: dict[str, Any], layers: Sequence[Layer], fault: str | None, key: str = "command"
    ) -> str | None:
        """Adds to the arguments for a Command. Returns why no attempt can start here, if none can."""
        arguments["unset_is_text"] = layers[-1].reader.has_old_rules
        if any(isinstance(value, Template) for value in arguments.get("env", {}).values()):
            arguments["assignments"] = _in_order(layers)
        if arguments.get("expect_file"):
            folder = arguments.get("cwd") or origin(layers, "expect_file").reader.folder
            arguments["expect_file"] = tuple(_within(folder, file) for file in arguments["expect_file"])
        if arguments.get("nice", 0) < 0 and arguments["nice"] < self._lowest_nice:
            reader, line, where = origin(layers, "nice")
            reader.refuse(line, where, _NICE_TOO_LOW.format(min(self._lowest_nice, 0)))
            del arguments["nice"]
        if "shell" in arguments:
            arguments["own_shell"] = tuple(shlex.split(arguments["shell"]))
            return fault
        if not isinstance(arguments["command"], str):
            return fault

        arguments["bash"], form = self._bash, form_of(arguments["command"])
        if form.kind != "line":
            arguments["shell"] = " ".join(form.interpreter) or f"{self._bash or 'bash'} -e -o pipefail"
        if form.kind == "script" and not self._bash:
            reader, line, where = origin(layers, key)
            reader.out_of_reach(line, where, _NO_BASH)
            return fault or _NO_BASH
        return fault

    def add_side_commands(
        self, job: dict[str, Any], action: Mapping[str, Any], layers: Sequence[Layer], fault: str | None
    ) -> str | None:
        """Adds the condition and the clean-up to the arguments for a Job. Returns the fault, as `complete` does."""
        setting = {key: value for key, value in action.items() if key in SETTING_KEYS}
        for key, text in (("only_if", job.get("only_if")), ("finally", job.get("finally_"))):
            if text:
                arguments = {**setting, "command": text}
                fault = self.complete(arguments, layers, fault, key)
                job[SIDE_COMMANDS[key]] = Command(**arguments)
        return fault

    def check(self, job: Job, layers: Sequence[Layer]) -> None:
        """Checks the variables and the meaning of a job's commands. `wrap` starts from the job with no name."""
        first = next(iter(job.commands.values()), None)  # they all have the same variables
        if first and (first.env_file or first.assignments):
            given = (*job.params, *(name for name, _ in job.item))
            self._variables.check(first, layers, given, is_for_wrap=not job.name)
        if not isinstance(command := job.action, Command):
            return
        for code in command.warning_codes:
            if code in command.success_codes:
                hint = "remove it" if code == 0 else "remove it from one of the two"
                blame(layers, "warning_codes", f"{code} is also in success_codes: {hint}")
        if layers[-1].reader.wants_changes:
            reader, line, where = origin(layers, "command")
            for message in command_changes.since_2_0_0(command):
                reader.changed(line, where, message)
            if _is_an_outdated_import(job, command):
                reader.changed(line, where, command_changes.OUTDATED_IMPORT)
            if job.name and _newly_gets_tz(command):
                reader.changed(line, where, command_changes.GETS_TZ)

    @cached_property
    def _bash(self) -> str | None:
        return shutil.which("bash", path=os.defpath) or shutil.which("bash")

    @cached_property
    def _lowest_nice(self) -> int:
        with suppress(OSError):
            rights = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text(errors="replace"))
            if rights and int(rights[1], 16) & _CAP_SYS_NICE:
                return -20
        limit = resource.getrlimit(resource.RLIMIT_NICE)[0]
        return -20 if limit == resource.RLIM_INFINITY else min(20 - limit, os.getpriority(os.PRIO_PROCESS, 0))


def _within(folder: Path | str, file: ExpectedFile) -> ExpectedFile:
    if file.path.startswith("/"):
        return file
    path = str(Path(folder, file.path))
    visible = str(Path(MASK if isinstance(folder, Secret) else folder, shown(file.path)))
    return replace(file, path=path if path == visible else Secret(path, visible))


def _newly_gets_tz(command: Command) -> bool:
    had_one = "TZ" in command.env or any(fnmatchcase("TZ", pattern) for pattern in command.pass_env)
    return "TZ" in os.environ and not had_one


def _in_order(layers: Sequence[Layer]) -> tuple[Assignment, ...]:
    """Orders the variables.

    A plain value takes the place of its default. One that mentions a name comes after the defaults.
    """
    assignments: list[Assignment] = []
    for layer in layers:
        env = layer.found.get("env", {})
        if not isinstance(env, dict):
            assignments, env = [], {}
        own = {name: variables.assignment(name, value) for name, value in env.items() if isinstance(value, str)}
        plain = {name: each for name, each in own.items() if not each.mentions}
        assignments = [plain.get(each.name, each) for each in assignments]
        assignments += own.values()
    return tuple(assignments)


def _is_an_outdated_import(job: Job, command: Command) -> bool:
    """An imported job is known by cron's lack of a lock and of retries."""
    if job.overlap != "allow" or job.idempotent or not isinstance(command.command, str) or "\n" in command.command:
        return False
    from quzenixd.config.crontab.rewrites import would_show_more_failures

    return would_show_more_failures(command.command, (command.own_shell or [SH])[0])
