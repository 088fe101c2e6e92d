"""What the programs in a script are usually there for."""

import re
from collections.abc import Container

from quzenixd.shell.names import program_name, unquoted
from quzenixd.shell.syntax import Body, Pipeline, ShellCommand, Word, commands_in

GREPS = {"grep", "egrep", "fgrep", "zgrep", "bzgrep", "xzgrep", "zstdgrep", "rg"}
WRAPPERS = {"nice", "ionice", "sudo", "env", "exec", "nohup", "timeout", "chronic", "cronic", "time", "setsid"}
_FIND_PROCESSES = {"pgrep", "pidof"}
_ONLY_ANSWER = {"test", "[", "let", "cmp", "which", "type", "hash", "id", "getent", "tty", *_FIND_PROCESSES}
_ANSWER_WITH = {"command": {"-v"}, "kill": {"-0"}, "diff": {"-q"}, "systemctl": {"is-active", "is-enabled"}}
_OPEN_A_FILE = ("<", ">", ">>", ">|", "<>", "&>", "&>>")
_SIGPIPE = 141
# These do not die of SIGPIPE, and exit with a code of their own.
_CODE_AT_A_CLOSED_PIPE = {"curl": 23, "wget": 3, "xargs": 125}
_CODES_FOR_NO = {"diff": {1}, "expr": {1}, "ps": {1}, "lsof": {1}, "fuser": {1}, "systemctl": {3}}
_RUN_A_SEARCH = {"xargs": {123}, "find": {1}}
_PRINT = ("echo", "printf", "logger")
_HELP_TO_PRINT = ("", "local", "shift", "date", "[")
_WILDCARD = re.compile(r"""(?:[^'"*?]|'[^']*'|"[^"]*")*+[*?]""")
PREPARATIONS = {"", "cd", ".", "source", "export", "local", "umask", "ulimit", "set", "sleep"}
_LEAVE = {"exit", "return", "continue", "break"}
WRAPPERS_ARGUMENT = re.compile(r"-.*|[0-9.]+[smhd]?|\w+=.*", re.DOTALL)
WRAPPERS_OPTIONS_WITH_A_VALUE = ("-u", "--user", "-g", "-s", "--signal")
_ALL_JOBS = re.compile(r"(?:\$\(|`)jobs -r?pr?[)`]")
_ONE_JOB = re.compile(r'"?\$!"?|"\$\{?\w+\}?"|%\w+')
_QUIET = re.compile(r"-[a-zA-Z]*q.*|--quiet|--silent")
_SETS_CODE = re.compile(r"-[a-zA-Z]*E.*|--conflict.*")
_BUSY_CODE = re.compile(r"(?:-[a-zA-Z]*E|--conflict[a-z-]*)[= ]?([0-9]{1,3})\b")


def unwrapped(words: list[Word]) -> list[Word]:
    """Returns the words without programs such as nice, which run the rest and pass its status on."""
    at = 0
    while at < len(words) and program_name(words[at].text) in WRAPPERS:
        at += 1
        while at < len(words) and WRAPPERS_ARGUMENT.fullmatch(words[at].text):
            at += 2 if words[at].text in WRAPPERS_OPTIONS_WITH_A_VALUE else 1
    return words[at:]


def real_program(command: ShellCommand) -> str:
    words = unwrapped(command.words)
    return program_name(words[0].text) if words else ""


def searches(command: ShellCommand) -> bool:
    """Returns whether the command's exit code 1 means that it found nothing."""
    return real_program(command) in GREPS or real_program(command) in _FIND_PROCESSES


def codes_for_no(command: ShellCommand) -> set[int]:
    """Returns the exit codes that are a result of the command, and no failure."""
    program = real_program(command)
    if searches(command) or program in _ONLY_ANSWER or program == "command":
        return {2} if program == "getent" else {1}
    if program == "ls" and any(_WILDCARD.match(word.text) for word in command.words):
        return {1, 2}
    if program in _RUN_A_SEARCH and any(program_name(word.text) in GREPS for word in command.words):
        return _RUN_A_SEARCH[program]
    return _CODES_FOR_NO.get(program, set())


def prints(command: ShellCommand, functions: Container[str] = ()) -> bool:
    """Returns whether the command only shows a text, or adds it to a log. `functions` are the script's that do so."""
    words = [word.text for word in command.words]
    passes_it_on = (words == ["cat"] and bool(command.documents)) or words[:2] == ["tee", "-a"]
    return (passes_it_on or command.program in _PRINT or command.program in functions) and not writes_a_file(command)


def only_prints(function: Body, functions: Container[str]) -> bool:
    steps = (each for each in commands_in(function) if each.program not in _HELP_TO_PRINT or writes_a_file(each))
    printing = [prints(each, functions) for each in steps]
    return bool(printing) and all(printing)


def opens_a_file(command: ShellCommand) -> bool:
    """Returns whether a program has a redirection that can fail. `time` and `exec` are the shell's own."""
    files = (each.target.text for each in command.redirections if each.operator.lstrip("0123456789") in _OPEN_A_FILE)
    return command.program not in ("time", "exec") and any(unquoted(file) != "/dev/null" for file in files)


def writes_a_file(command: ShellCommand) -> bool:
    targets = (unquoted(each.target.text) for each in command.redirections if each.operator in (">", "1>", ">|", "&>"))
    return any(not target.startswith("/dev/") for target in targets)


def code_at_a_closed_pipe(command: ShellCommand, later: list[ShellCommand]) -> int:
    """Returns the code of a stage whose pipe is closed.

    It is 0 unless a later stage stops reading when it has had enough.
    """
    stops_early = any(real_program(each) == "head" or (searches(each) and is_quiet(each)) for each in later)
    return _CODE_AT_A_CLOSED_PIPE.get(real_program(command), 0) if stops_early else 0


def codes_of_a_healthy_stage(command: ShellCommand, later: list[ShellCommand]) -> list[int]:
    """Returns the codes besides 0 that an early stage may end with when all is well."""
    return [1] * searches(command) + [code_at_a_closed_pipe(command, later) or _SIGPIPE]


def is_quiet(command: ShellCommand) -> bool:
    return any(_QUIET.fullmatch(word.text) for word in command.words)


def answers(pipeline: Pipeline, functions: Container[str] = ()) -> bool:
    """Returns whether the pipeline is there for its status alone. `functions` are those of the script that are so."""
    command = pipeline.commands[-1]
    if pipeline.negated or command.keyword in ("[[", "(("):
        return True
    if command.keyword in ("{", "("):
        return only_answers(command.bodies[0], functions)
    program = real_program(command)
    if program in GREPS:
        return is_quiet(command) or _output_is_dropped(command)
    if program in _ANSWER_WITH:
        return any(word.text in _ANSWER_WITH[program] for word in unwrapped(command.words)[1:3])
    return program in _ONLY_ANSWER or program in functions


def waits_for_all(wait: ShellCommand) -> bool:
    return all(_ALL_JOBS.fullmatch(word.text) for word in wait.words[1:])


def may_name_several_jobs(wait: ShellCommand) -> bool:
    """Of several jobs, `wait` gives only the last one's status. One variable may hold a list."""
    arguments = [word.text for word in wait.words[1:]]
    return bool(arguments) and not arguments[0].startswith("-") and not _ONE_JOB.fullmatch(" ".join(arguments))


def only_answers(body: Body, functions: Container[str] = ()) -> bool:
    """Returns whether the body asks something, and does no work."""
    asks = False
    for pipeline in (pipeline for and_or in body for pipeline in and_or.pipelines):
        if answers(pipeline, functions):
            asks = True
        elif not (prepares(pipeline) or pipeline.commands[0].program == "return"):
            return False
    return asks


def prepares(pipeline: Pipeline) -> bool:
    first, *others = pipeline.commands
    return not others and not first.keyword and first.program in PREPARATIONS


def leaves(pipeline: Pipeline) -> bool:
    command = pipeline.commands[-1]
    if command.keyword == "{":
        return leaves(command.bodies[0][-1].pipelines[-1])
    return command.program in _LEAVE


def flock_parts(command: ShellCommand) -> tuple[Word, list[str], list[Word]] | None:
    """Returns the word `flock`, its options, and the words after its lock file."""
    words = unwrapped(command.words)
    if not words or program_name(words[0].text) != "flock":
        return None
    at = 1
    while at < len(words) and WRAPPERS_ARGUMENT.fullmatch(words[at].text):
        at += 1
    return words[0], [word.text for word in words[1:at]], words[at + 1 :]


def has_a_code_for_a_busy_lock(command: ShellCommand) -> bool:
    parts = flock_parts(command)
    return parts is not None and any(map(_SETS_CODE.fullmatch, parts[1]))


def code_for_a_busy_lock(command: ShellCommand) -> int:
    """Returns the code that a flock gives with -E, or else 0."""
    parts = flock_parts(command)
    found = _BUSY_CODE.search(" ".join(parts[1])) if parts else None
    return int(found[1]) if found else 0


def whose_failure(command: ShellCommand) -> str:
    """Returns the program to blame. A flock whose busy lock has a code of its own only passes a failure on."""
    parts = flock_parts(command)
    locked = unwrapped(parts[2]) if parts and has_a_code_for_a_busy_lock(command) else []
    return program_name(locked[0].text) if locked and not locked[0].text.startswith("-") else real_program(command)


def _output_is_dropped(command: ShellCommand) -> bool:
    return any(
        each.operator in (">", "1>", "&>", ">&") and unquoted(each.target.text) == "/dev/null"
        for each in command.redirections
    )
