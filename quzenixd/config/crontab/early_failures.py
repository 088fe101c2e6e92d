"""Brings a failure that has left out some of the work to the end of its line, past a `;` or a loop that drops it."""

from collections.abc import Iterator

from quzenixd.config.crontab import programs
from quzenixd.config.crontab.guards import asks_for_a_disk, asks_for_a_place
from quzenixd.config.crontab.shell import Insertion, always_true, commands_of, read_line
from quzenixd.shell.names import program_name, unquoted
from quzenixd.shell.programs import answers, flock_parts, opens_a_file, searches
from quzenixd.shell.syntax import AndOrList, Body, Pipeline, ShellCommand, commands_in

# The same steps run as before, and a failure of the last one still counts.
_NOTE_IT = " || { _failed=$?; (exit $_failed); }; }"
_EXIT = "; exit ${_failed:-$?}"
_AFTER_A_TRY = ("break", "continue", "exit", "umount", "fusermount")
_LOOPS = ("for", "while", "until")


def before_work(body: Body) -> list[Insertion]:
    """Covers a missing disk and a failed program. The rules for one line already see to a failed stage."""

    def counts(pipeline: Pipeline) -> bool:
        if programs.is_guard(pipeline):
            return not pipeline.negated and asks_for_a_disk(pipeline)
        return len(pipeline.commands) == 1 and _only_fails_in_trouble(pipeline)

    return _kept_for_the_end(body, [*filter(counts, _before_dropped_work(body)), *_work_of_each_pass(body)])


def drops_a_result(body: Body) -> bool:
    early = [*body[:-1], *(and_or for loop in commands_in(body) if loop.keyword in _LOOPS for and_or in loop.bodies[0])]
    early += [and_or for command in commands_in(body) for inner in command.bodies for and_or in inner[:-1]]
    ends = {and_or.pipelines[-1].start: and_or.pipelines[-1] for and_or in early if _is_a_plain_list(and_or)}
    for kept in _work_of_each_pass(body):
        ends.pop(kept.start, None)
    steps = (each for each in ends.values() if each.commands[0].program == "cd" or not programs.prepares(each))
    if any(map(_only_fails_in_trouble, steps)) or any(map(programs.may_break, _substituted(body))):
        return True
    return any(map(_only_logs_a_failure, body)) or any(map(_drops_the_result_of_another, commands_in(body)))


def _drops_the_result_of_another(command: ShellCommand) -> bool:
    texts = [unquoted(word.text).lstrip("\\") for word in command.words]
    if command.program == "find":
        return "-exec" in texts and ";" in texts
    is_for_a_shell = not {*programs.SHELLS, "su", "flock"}.isdisjoint(map(program_name, texts))
    return is_for_a_shell and any(drops_a_result(read_line(each) or []) for each in programs.scripts_of(command))


def _only_logs_a_failure(and_or: AndOrList) -> bool:
    """What is printed is mailed, so this is about `|| true`, `|| logger …` and `|| echo … >>log`."""
    if and_or.after_last_or != len(and_or.pipelines) - 1 or not and_or.after_last_or:
        return False
    work, (handler, *_) = and_or.pipelines[-2], and_or.pipelines[-1].commands
    logs = handler.program in ("true", ":", "logger", "curl", "wget") or (
        handler.program == "echo" and opens_a_file(handler)
    )
    return logs and _only_fails_in_trouble(work)


def _substituted(body: Body) -> Iterator[ShellCommand]:
    """Yields the commands whose output the work takes for an argument or for its input."""
    pipelines = (pipeline for and_or in body for pipeline in and_or.pipelines if not programs.is_guard(pipeline))
    words = (word for pipeline in pipelines for command in pipeline.commands for word in command.all_words)
    bodies = (each.body for word in words for each in word.substitutions if each.opener != ">(")
    return (and_or.pipelines[0].commands[0] for inner in bodies for and_or in inner)


def failed_stages(body: Body) -> list[Insertion]:
    """Under cron the steps after && went on. So they still do if a stage has only found nothing."""
    pipelines = list(filter(_has_stages_that_work, _before_dropped_work(body)))
    insertions = _kept_for_the_end(body, pipelines)
    for pipeline in pipelines:
        idle = {*programs.idle_stages(pipeline), *filter(searches, pipeline.commands[:-1])}
        insertions += [each for stage in idle if not flock_parts(stage) for each in always_true(stage)]
    return insertions


def hides_a_missing_place(body: Body) -> bool:
    """Returns whether such a guard remains, as `[ -d tmp ] && rm -r tmp; …` does, which may be false in good health."""
    inner = [each for command in commands_in(body) for each in command.bodies]
    left = [each for each in _before_dropped_work(body) if not asks_for_a_disk(each)]
    left += [each for part in inner for each in _before_dropped_work(part)]
    grouped = (part[-1] for command in commands_in(body[:-1]) for part in command.bodies)
    left += [each for and_or in grouped for each in and_or.pipelines[and_or.after_last_or : -1]]
    return any(_is_a_guard_that_holds(each) and asks_for_a_place(each) for each in left)


def _kept_for_the_end(body: Body, pipelines: list[Pipeline]) -> list[Insertion]:
    marks = [((each.start, "{ "), (each.end, _NOTE_IT)) for each in pipelines]
    if not marks or body[-1].ampersand is not None:
        return []
    return [*(insertion for pair in marks for insertion in pair), (body[-1].end, _EXIT)]


def _before_dropped_work(body: Body) -> Iterator[Pipeline]:
    """Yields the pipelines whose failure leaves out the steps after &&, and is then dropped by a `;`."""
    for and_or in body[:-1]:
        if and_or.ampersand is None and not _is_a_try(and_or):
            yield from and_or.pipelines[and_or.after_last_or : -1]


def _work_of_each_pass(body: Body) -> Iterator[Pipeline]:
    """Yields the last step of each `for` that runs in the line's own shell. Only its last pass gave the status."""
    pipelines = (pipeline for and_or in body if _is_a_plain_list(and_or) for pipeline in and_or.pipelines)
    for loop, *later_stages in (pipeline.commands for pipeline in pipelines if not pipeline.negated):
        if loop.keyword != "for" or later_stages:
            continue
        last = loop.bodies[0][-1]
        if _is_a_plain_list(last) and not _is_a_try(last):
            work = filter(_only_fails_in_trouble, last.pipelines)
            yield from (each for each in work if not any(map(searches, each.commands)))


def _is_a_try(and_or: AndOrList) -> bool:
    """Returns whether the line expects a failure here, as in `fetch && break` or `mountpoint … && umount …`."""
    return any(each.commands[0].program in _AFTER_A_TRY for each in and_or.pipelines[1:])


def _is_a_plain_list(and_or: AndOrList) -> bool:
    return not and_or.after_last_or and and_or.ampersand is None


def _is_a_guard_that_holds(pipeline: Pipeline) -> bool:
    return programs.is_guard(pipeline) and not pipeline.negated


def _has_stages_that_work(pipeline: Pipeline) -> bool:
    return len(pipeline.commands) > 1 and not (pipeline.negated or answers(pipeline) or programs.is_guard(pipeline))


def _only_fails_in_trouble(pipeline: Pipeline) -> bool:
    asks = pipeline.negated or answers(pipeline) or programs.may_fail_in_good_health(pipeline)
    return not (asks or any(each.bodies or flock_parts(each) for each in commands_of(pipeline)))
