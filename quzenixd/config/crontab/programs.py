"""What the programs in a crontab's lines are usually there for."""

import re
from itertools import pairwise

from quzenixd.shell import programs
from quzenixd.shell.names import unquoted
from quzenixd.shell.programs import GREPS, WRAPPERS, flock_parts, has_a_code_for_a_busy_lock, real_program
from quzenixd.shell.syntax import Pipeline, ShellCommand

SHELLS = {"sh", "bash", "dash", "ksh", "zsh", "ash"}
_TESTS = {"test", "[", "expr", "which", "type", "pgrep", "pidof", "mountpoint", "on_ac_power", *GREPS}
_ONLY_LOOK = {"ps", "mount", "date", "echo", "cat", "ls", "who", "df", "ip", "hostname", "uname", "ss", "netstat"}
_FAIL_IN_GOOD_HEALTH = {"pkill", "killall", "kill", "diff", "cmp", "ping", "nc", "ls", *_TESTS}
RUNNERS = {"bundle", "rake", "rails", "rbenv", "rvm", "npm", "npx", "yarn", "poetry", "pipenv", "uv", "docker"}
_TOOLS = {"curl", "wget", "rsync", "rclone", "restic", "borg", "find", "tar", "wp", "drush", "java", "aws", "run-one"}
SCRIPT_OPTION = re.compile(r"-[a-z]*c|--command")  # of a shell, su or flock
_GIVES_UP = re.compile(r"-[a-zA-Z]*n.*|--(nb|nonblock(ing)?)")
_SLEEPS = re.compile(r"""^['"].*\bsleep[ (]""")
_INTERPRETER = re.compile(r"(python|php|perl|ruby|node)[0-9.]*")


def is_guard(pipeline: Pipeline) -> bool:
    """A guard only asks a question, and not about the result of some work. So a status other than 0 is no failure."""
    return _asks(pipeline.commands[-1]) and all(each.program in _ONLY_LOOK or _asks(each) for each in pipeline.commands)


def may_break(command: ShellCommand) -> bool:
    """Returns whether a program that supplies a guard with its facts can lack them. An error from ls is an answer."""
    return command.program in ("cat", *GREPS) or not (command.program in _ONLY_LOOK or _asks(command))


def may_fail_in_good_health(pipeline: Pipeline) -> bool:
    last = pipeline.commands[-1]
    return _asks(last) or real_program(last) in _FAIL_IN_GOOD_HEALTH or bool(idle_stages(pipeline))


def idle_stages(pipeline: Pipeline) -> list[ShellCommand]:
    """Returns the early stages that may fail although all is well, apart from the searches, which the rules allow."""
    stages = (stage for stage in pipeline.commands[:-1] if not programs.searches(stage))
    return [stage for stage in stages if real_program(stage) in _FAIL_IN_GOOD_HEALTH or programs.codes_for_no(stage)]


def gives_up_on_a_busy_lock(command: ShellCommand) -> bool:
    parts = flock_parts(command)
    return parts is not None and any(map(_GIVES_UP.fullmatch, parts[1])) and not has_a_code_for_a_busy_lock(command)


def _asks(command: ShellCommand) -> bool:
    arguments = [word.text for word in command.words[1:]]
    if any("$?" in argument for argument in arguments):
        return False
    if command.keyword in ("{", "("):
        (body,) = command.bodies
        return all(is_guard(each) for chain in body for each in chain.pipelines)
    if command.program == "command":
        return arguments[:1] == ["-v"]
    if command.program == "systemctl":
        return "is-active" in arguments or "is-enabled" in arguments
    if command.program == "nc":
        return any(re.fullmatch("-[a-y]*z.*", argument) for argument in arguments)
    return command.program in ("findmnt", "ping", "ping6") or command.keyword == "[[" or command.program in _TESTS


def prepares(pipeline: Pipeline) -> bool:
    first, *others = pipeline.commands
    waits = is_interpreter(first.program) and any(_SLEEPS.search(word.text) for word in first.words)
    return (waits and not others) or programs.prepares(pipeline)


def scripts_of(command: ShellCommand) -> list[str]:
    """Returns the texts after `-c`, which may be for a shell."""
    return [unquoted(word.text) for option, word in pairwise(command.words) if SCRIPT_OPTION.fullmatch(option.text)]


def is_interpreter(program: str) -> bool:
    return program in SHELLS or bool(_INTERPRETER.fullmatch(program))


def is_well_known(program: str) -> bool:
    """Returns whether this is a common program's name, also on a machine that lacks it."""
    keywords = ("if", "for", "while", "until", "case", "command", "echo", "eval", "flock")
    return program in (*_TESTS, *programs.PREPARATIONS, *WRAPPERS, *RUNNERS, *_TOOLS, *keywords) or is_interpreter(
        program
    )
