"""Gives a failing exit code to the lines that cron let end with 0 although their work was not done."""

import re
from collections.abc import Iterator

from quzenixd.config.crontab import programs
from quzenixd.config.crontab.guards import asks_for_a_disk, asks_for_a_place
from quzenixd.config.crontab.shell import Replacement, read_line
from quzenixd.shell.names import program_name, unquoted
from quzenixd.shell.programs import flock_parts, unwrapped
from quzenixd.shell.syntax import Body, Pipeline, ShellCommand, Word, commands_in

_NAMES_CURL = re.compile(r'(\S*/)?curl|"?\$\{?\w*CURL\w*\}?"?')
_CURL_JUDGES = re.compile(r"-[a-zA-Z]*[fw].*|--(no-)?fail.*|--write-out.*")

_DETACHES = re.compile(
    r"(?:^|[\s/])(?:(?:setsid|ssh) (?:-\S+ )*(?:-[a-z]*f[a-z]*|--fork)|screen (?:-\S+ )*-[a-zA-Z]*d\w*"
    r"|tmux (?:new|send)\S*|(?:docker|podman)(?:[ -]compose)? (?:run|exec) (?:-\S+ )*(?:-[a-z]*d[a-z]*|--detach)"
    r"|systemd-run(?!.* (?:--wait|--pipe|--scope|-P))|systemctl .*--no-block)(?:\s|$)|^(?:\S*/)?(?:at|batch)(?:\s|$)"
)


def for_a_missing_place(body: Body) -> Iterator[Replacement]:
    """Covers `guard || exit 0; work`, and a last `if guard; then work; fi`."""
    for and_or in body[:-1]:
        first, *others = and_or.pipelines
        if len(others) == 1 and and_or.after_last_or and _needs_a_place(first):
            words = others[0].commands[0].words
            if [word.text for word in words] == ["exit", "0"]:
                yield words[1].start, words[1].end, "1"
    last = body[-1].pipelines[-1].commands[-1]
    if last.keyword == "if" and len(last.bodies) == 1:
        guard, *more = (pipeline for and_or in last.conditions[0] for pipeline in and_or.pipelines)
        if not more and _needs_a_place(guard) and asks_for_a_disk(guard):
            end = last.bodies[0][-1]
            yield from [] if end.ampersand else [(end.end, end.end, "; else false")]


def for_an_http_error(body: Body) -> Iterator[Replacement]:
    """Only in the line's last step, where curl's exit code changes nothing that runs."""
    last = body[-1].pipelines[-1]
    command, *later_stages = last.commands
    if not (later_stages or last.negated) and (name := _lenient_curl(command)):
        yield name.end, name.end, " --fail"


def hides_an_http_error(body: Body) -> bool:
    commands = list(commands_in(body))
    scripts = [script for command in commands for script in programs.scripts_of(command)]
    commands += [each for script in scripts for each in commands_in(read_line(script) or [])]
    return any(map(_lenient_curl, commands)) or any(map(_may_start_a_lenient_curl, commands))


def is_a_request(body: Body) -> bool:
    """Returns whether the line's first work is a request. A later one is mostly a ping."""
    pipelines = (pipeline for and_or in body for pipeline in and_or.pipelines)
    work = next((each for each in pipelines if not (programs.is_guard(each) or programs.prepares(each))), None)
    commands = (
        [work.commands[0], *(each for inner in work.commands[0].bodies for each in commands_in(inner))] if work else []
    )
    return any(_program_behind_a_lock(each) in ("curl", "wget") for each in commands)


def finds_itself(line: str, body: Body) -> bool:
    """The line is its shell's argument. A pattern such as [w]orker avoids itself, but not the program's name."""
    for command in (each for each in commands_in(body) if each.program == "pgrep"):
        *options, pattern = (unquoted(word.text) for word in command.words)
        is_of_whole_line = any(re.fullmatch(r"-[a-wyz]*f[a-wyz]*|--full", each) for each in options)
        if is_of_whole_line and "-x" not in options and re.sub(r"\[(.)\]", r"\1", pattern) in line:
            return True
    return False


def detaches(command: ShellCommand) -> bool:
    """Returns whether the command only hands its work to something else, and ends."""
    return bool(_DETACHES.search(" ".join(word.text for word in command.words)[:500]))


def _program_behind_a_lock(command: ShellCommand) -> str:
    words = _behind_a_lock(command)
    return program_name(words[0].text) if words else ""


def _behind_a_lock(command: ShellCommand) -> list[Word]:
    parts = flock_parts(command)
    return unwrapped(parts[2] if parts else command.words)


def _may_start_a_lenient_curl(command: ShellCommand) -> bool:
    texts = [word.text for word in command.words]
    starts_others = command.program in ("xargs", "find", "parallel")
    is_named = any(map(_NAMES_CURL.fullmatch, texts if starts_others else texts[:1]))
    return is_named and not any(map(_CURL_JUDGES.fullmatch, texts))


def _lenient_curl(command: ShellCommand) -> Word | None:
    """Returns the word `curl`, if nothing in its arguments looks at the response's status."""
    if _program_behind_a_lock(command) != "curl":
        return None
    words = _behind_a_lock(command)
    return None if any(_CURL_JUDGES.fullmatch(word.text) for word in words[1:]) else words[0]


def _needs_a_place(pipeline: Pipeline) -> bool:
    is_such_a_guard = programs.is_guard(pipeline) and asks_for_a_place(pipeline)
    return not pipeline.negated and (is_such_a_guard or pipeline.commands[0].program == "cd")
