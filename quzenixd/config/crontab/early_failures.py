"""Brings a failure that has left out some of the work to the end of its line, past a `;` or a loop that drops it."""

from collections.abc import Iterator

from quzenixd.config.crontab import programs
from quzenixd.config.crontab.guards import asks_for_a_disk, asks_for_a_place
from quzenixd.config.crontab.shell import Insertion, always_true, commands_of, read_line
from quzenixd.shell.names import program_name, unquoted
from quzenixd.shell.programs import answers, flock_parts, searches
from quzenixd.shell.syntax import AndOrList, Body, Pipeline, ShellCommand, chains_in, commands_in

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
    scripts = [script for command in commands_in(body) for script in _inner_scripts(command)]
    finds = (command for script in scripts for command in commands_in(script))
    return any(map(drops_a_result, scripts)) or any(map(is_a_find_that_drops_results, finds))


def asks_about_work(body: Body) -> bool:
    """Returns whether some work stands before `||` or after `if`, and what follows its failure does not fail."""
    for asked, handlers in _questions_and_handlers(body):
        if any(map(_is_work, asked)) and not any(map(_passes_a_failure_on, handlers)):
            return True
    return any(asks_about_work(inner) for command in commands_in(body) for inner in _inner_scripts(command))


def _questions_and_handlers(body: Body) -> Iterator[tuple[list[Pipeline], Iterator[ShellCommand]]]:
    for and_or in chains_in(body):
        yield and_or.pipelines[: and_or.after_last_or], commands_of(*and_or.pipelines[and_or.after_last_or :])
    for command in (each for each in commands_in(body) if each.keyword == "if"):
        asked = [pipeline for part in command.conditions for and_or in part for pipeline in and_or.pipelines]
        yield asked, commands_in([and_or for part in command.bodies for and_or in part])


def _passes_a_failure_on(command: ShellCommand) -> bool:
    texts = [word.text for word in command.words]
    tests_the_status = texts[:1] == ["["] and "$?" in "".join(texts)
    return texts == ["false"] or tests_the_status or (texts[:1] == ["exit"] and texts[1:] != ["0"])


def _is_work(pipeline: Pipeline) -> bool:
    pipeline = pipeline._replace(negated=False)
    return not (answers(pipeline) or programs.prepares(pipeline) or programs.may_fail_in_good_health(pipeline))


def _inner_scripts(command: ShellCommand) -> list[Body]:
    names = (program_name(unquoted(word.text).lstrip("\\")) for word in command.words)
    is_for_a_shell = not {*programs.SHELLS, "su", "flock"}.isdisjoint(names)
    return [read_line(each) or [] for each in programs.scripts_of(command)] if is_for_a_shell else []


def is_a_find_that_drops_results(command: ShellCommand) -> bool:
    texts = [unquoted(word.text).lstrip("\\") for word in command.words]
    return command.program == "find" and "-exec" in texts and ";" in texts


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
    marked = {each.start for each in pipelines}
    others = (command for command in _in_own_shell(body) if command.start not in marked)
    ends = dict(insertion for command in others for insertion in _keeping_the_failure(command))
    ends[body[-1].end] = ends.get(body[-1].end, "") + _EXIT
    return [*(insertion for pair in marks for insertion in pair), *ends.items()]


def _in_own_shell(body: Body) -> Iterator[ShellCommand]:
    pipelines = (pipeline for and_or in body if and_or.ampersand is None for pipeline in and_or.pipelines)
    for command, *later_stages in (pipeline.commands for pipeline in pipelines):
        if not later_stages and command.keyword != "(":
            yield command
            yield from (each for inner in command.bodies for each in _in_own_shell(inner))


def _keeping_the_failure(command: ShellCommand) -> list[Insertion]:
    """An `exit` or `exec` ends the shell before the end of the line."""
    name, *arguments = [word.text for word in command.words] or [""]
    if name == "exec" and arguments:
        return [(command.start, "{ ("), (command.end, f"){_EXIT}; }}")]
    if name != "exit" or "_failed" in "".join(arguments):
        return []
    last = command.words[-1]
    return [(last.start, "${_failed:-"), (last.end, "}")] if arguments else [(last.end, " ${_failed:-$?}")]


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
