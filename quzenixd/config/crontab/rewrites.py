"""Cron ignores a command's exit code, so many lines end in a failure when all is well, and some never do.

These changes make a healthy line succeed. The same programs run, and one that fails fails the job.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from quzenixd.config.crontab import early_failures, false_successes, inner_shells, locks, programs
from quzenixd.config.crontab.guards import (
    Guarded,
    asks_for_a_place,
    hides_an_error,
    may_print_an_error,
    split_guard,
    with_free_lock,
)
from quzenixd.config.crontab.locks import BUSY_CODE
from quzenixd.config.crontab.priority import split_priority
from quzenixd.config.crontab.shell import Insertion, allowing, always_true, inserted, questions_in, read_line, replaced
from quzenixd.shell.names import program_name
from quzenixd.shell.programs import GREPS, answers, flock_parts, has_a_code_for_a_busy_lock, is_quiet, searches
from quzenixd.shell.reading import is_misread_by_dash
from quzenixd.shell.substitutions import outputs_of
from quzenixd.shell.survey import ScriptSurvey
from quzenixd.shell.syntax import AndOrList, Body, Pipeline, ShellCommand, chains_in, commands_in

_WAITS_A_WHILE = re.compile(r"-[a-zA-Z]*w.*|--(wait|timeout)(=.*)?")
_LOOKS_DOUBTFUL = re.compile(
    r"(?:^|[\s;({/'\"])(?:(?:test|\[\[?|which|pgrep|pidof|mountpoint|command -v)\s[^;&]{0,500}&&|flock\s+-|[ef]?grep\s)"
)

_IF = "if {}; then {}; fi"
_IF_UNLESS_BROKEN = (
    'if error=$({{ {}; }} 2>&1 >/dev/null); then {}; elif [ "$error" ]; then echo "$error" >&2; false; fi'
)

_GUARD = "a false guard (test … &&) is no failure, so it now stands in an if. To skip the slot, move it to only_if"
_NEEDS_A_PLACE = "the job fails while its disk, folder or host is away. To skip the slot, move the guard to only_if"
_EARLY_FAILURE_COUNTS = "a failure before && or of a loop's last step fails the job, although a later step follows"
_LAST_STEP_COUNTS = "on one line, only the last step counts. For each step or pass to count, write several lines"
_FIND_HIDES_IT = "find ignores the failure of a program in `-exec … ;`. Use `-exec … +`, or xargs"
_FAILURE_ONLY_CHOOSES = (
    "a failure before || or after `if` only chooses the next step, so the job can succeed without its work. "
    "For it to count, end that step with `exit 1`"
)
_ERROR_IS_HIDDEN = "its guard hides errors, so a broken one looks like a no"
_PLACE_IS_HIDDEN = "if its folder or disk is missing, the job succeeds without the work after &&. Is that meant?"
_PLACE_COUNTS = "a missing disk, folder or host fails the job"
_STATUS_COUNTS = "curl has --fail, so that an HTTP error fails the job"
_STATUS_IS_HIDDEN = "without --fail, curl takes an HTTP error for a success. Add it, or use a job with `url`"
_ANSWER_IS_HIDDEN = (
    "a redirect, as to https or a sign-in, can pass for a success, and so can an error at any URL but the last. "
    "A job with `url` judges each response"
)
_FINDS_ITSELF = "pgrep -f finds this line's own shell, as it did under cron. Use -x, or a pid file"
_CONDITION = "a false guard is no success and no failure, so it is now only_if"
_PRIORITY = "its priority is now in the job's keys"
_LOCK_FAILS = f"flock has -E, so exit code {BUSY_CODE} means that the lock was busy and the work was not done"
_LOCK_IS_HIDDEN = "a busy lock may count as a success here. To hear of it, replace flock with overlap or lock"
_LOCK_IS_ASKED = "only_if skips the slot while the lock is busy"
_NO_MATCH = "it is no failure when grep finds nothing"
_FOREGROUND = "the program now runs in the foreground, so that its result counts. It has no time limit"
_AWAITED = "the job now waits for the programs that it starts with &, so that their results count. It has no time limit"
_WAIT_SEES = "its wait now sees a program that has failed"
_REDIRECTED = "dash took &> for &, and sent the program to the background. Here it redirects the output"
_ESCAPES = "it leaves a program in the background, whose failure the job cannot see"
_STAGES_COUNT = "its inner shell now has pipefail (bash takes the place of sh), so that a failed early stage counts"
_IDLE_STAGE = "an early stage that may fail when all is well does not decide what runs next"
_STAGES_ARE_HIDDEN = (
    "its pipeline runs in an inner shell, where a failed early stage counts as a success. "
    "Move it out of the quotes, or run it with `bash -o pipefail -c`"
)
_ENDS_IN_AMPERSAND = re.compile(r"(?<![&>\\])&[\s)]*$")
_UNSURE = (
    "the command may end with an exit code other than 0 when all is well. "
    "Cron ignored that, and here it is a failure. If so, use `if …; then …; fi` or success_codes"
)


@dataclass
class Rewritten:
    command: str
    changes: list[str] = field(default_factory=list)
    doubt: str | None = None
    is_behind_a_lock: bool = False  # so a run beside the last one could only fail
    was_in_background: bool = False
    needs_the_rules: bool = False  # the exit code of its shell would hide a failure
    is_script: bool = False  # only in a script does `wait` see a failure
    guard: Guarded | None = None  # which is no longer in the command
    priority: dict[str, int | str] = field(default_factory=dict)


def rewrite(command: str, shell_path: str, *, has_input: bool = False) -> Rewritten:
    body = read_line(command) if program_name(shell_path) in programs.SHELLS else None
    if body is None:
        doubt = _UNSURE if _LOOKS_DOUBTFUL.search(command[:4000]) else None
        return Rewritten(command, doubt=_ESCAPES if _ENDS_IN_AMPERSAND.search(command[-100:]) else doubt)

    counting = inner_shells.with_stages_that_count(command, body)
    if counting != command and read_line(counting):
        result = rewrite(counting, shell_path, has_input=has_input)
        result.changes.insert(0, _STAGES_COUNT)
        if any(map(inner_shells.may_fail_in_good_health, commands_in(body))):
            result.doubt = result.doubt or _UNSURE
        return result

    if (asking := _with_questions_as_under_cron(command, body)) != command and read_line(asking):
        result = rewrite(asking, shell_path, has_input=has_input)
        result.changes.insert(0, _IDLE_STAGE)
        return result

    line, change = _in_the_foreground(command, body)
    body = read_line(line) or body
    guard = None if has_input else split_guard(line, body)  # a condition would not get the input
    if guard and (rest := read_line(guard.command)):
        line, body = guard.command, rest
    else:
        guard = None
    line, priority = split_priority(line, body)
    body = read_line(line) or body

    marked = locks.with_early_locks_marked(line, body)
    result = _Rewriter(marked).rewrite(read_line(marked) or body)
    result.guard, result.priority = with_free_lock(guard, line, body), priority
    if marked != line and _LOCK_FAILS not in result.changes:
        result.changes.append(_LOCK_FAILS)
    result.is_behind_a_lock = result.guard is guard and locks.guards_all_work(body)
    stages_are_hidden = locks.before_a_pipe(body) and program_name(shell_path) not in ("sh", "bash")
    if (stages_are_hidden and result.guard is guard) or locks.is_dropped_by_a_later_step(line, body):
        result.doubt = _LOCK_IS_HIDDEN
    _fail_without_the_work(result)
    _keep_early_failures(result)
    moved = ((_CONDITION, guard), (_LOCK_IS_ASKED, result.guard is not guard), (_PRIORITY, priority))
    result.changes[:0] = [words for words, applies in moved if applies]
    if change:
        result.changes.insert(0, change)
        result.was_in_background, result.is_script = change != _WAIT_SEES, change != _FOREGROUND
    if program_name(shell_path) in ("sh", "dash") and is_misread_by_dash(body):
        result.changes.append(_REDIRECTED)
    if _leaves_a_program_behind(body):
        result.doubt = _ESCAPES
    finds_itself = _FINDS_ITSELF if false_successes.finds_itself(command, read_line(command) or []) else None
    result.doubt = ". Also, ".join(filter(None, (result.doubt, finds_itself, *_what_stays_hidden(body)))) or None
    has_outputs = any(map(outputs_of, commands_in(body)))
    result.needs_the_rules = _has_stages(body) or has_outputs or result.is_script
    return result


def would_show_more_failures(command: str, shell_path: str) -> bool:
    """Returns whether importing the command would give an exit code to a failure that it hides."""
    changes = {_FOREGROUND, _AWAITED, _STAGES_COUNT, _STATUS_COUNTS, _PLACE_COUNTS, _EARLY_FAILURE_COUNTS}
    return not changes.isdisjoint(rewrite(command, shell_path).changes)


def _what_stays_hidden(body: Body) -> Iterator[str]:
    if any(map(inner_shells.hides_a_stage, commands_in(body))):
        yield _STAGES_ARE_HIDDEN
    if any(map(early_failures.is_a_find_that_drops_results, commands_in(body))):
        yield _FIND_HIDES_IT
    if early_failures.asks_about_work(body):
        yield _FAILURE_ONLY_CHOOSES
    guards = (each for and_or in chains_in(body) for each in and_or.pipelines[:-1] if programs.is_guard(each))
    if any(hides_an_error(each) and not asks_for_a_place(each) for each in guards):
        yield _ERROR_IS_HIDDEN
    if false_successes.is_a_request(body):
        yield _ANSWER_IS_HIDDEN


def _fail_without_the_work(result: Rewritten) -> None:
    rules = {_PLACE_COUNTS: false_successes.for_a_missing_place, _STATUS_COUNTS: false_successes.for_an_http_error}
    for change, find in rules.items():
        if (body := read_line(result.command)) and (replacements := list(find(body))):
            result.command = replaced(result.command, replacements)
            result.changes.append(change)
    if false_successes.hides_an_http_error(read_line(result.command) or []):
        result.doubt = result.doubt or _STATUS_IS_HIDDEN


def _keep_early_failures(result: Rewritten) -> None:
    body = read_line(result.command) or []
    if early_failures.hides_a_missing_place(body):
        result.doubt = _PLACE_IS_HIDDEN
    elif early_failures.drops_a_result(body):
        result.doubt = result.doubt or _LAST_STEP_COUNTS
    if insertions := early_failures.before_work(body):
        result.command = inserted(result.command, insertions)
        result.changes.append(_EARLY_FAILURE_COUNTS)


def as_script(line: str, shell_path: str, *, is_question: bool) -> str:
    """Makes a script that goes on as the line did. Under cron, a question's last stage alone gave the answer."""
    body = read_line(line) or []
    pipelines = (pipeline for and_or in chains_in(body) for pipeline in and_or.pipelines)
    stages = {stage for each in pipelines if answers(each._replace(negated=False)) for stage in each.commands[:-1]}
    insertions = [each for stage in stages for each in always_true(stage)]
    # In a script's question, the rules take an empty search for a no.
    asked = chains_in([AndOrList(list(questions_in(body)), [], None)])
    early = (stage for and_or in asked for pipeline in and_or.pipelines for stage in pipeline.commands[:-1])
    searching = set(filter(searches, early))
    insertions += [each for stage in searching - stages for each in allowing(stage, [1])]
    insertions += early_failures.failed_stages(body)
    line = inserted(line, insertions)
    if not is_question:
        line = inserted(line, _guards_that_count(read_line(line) or []))
    return f"#!{shell_path}\nset +e; {line}\n"


def _guards_that_count(body: Body) -> Iterator[Insertion]:
    """A false guard is no failure of a script. The importer has left only those that must fail the line."""
    bodies = [body, *(inner for command in commands_in(body) for inner in command.bodies)]
    for last in (each[-1] for each in bodies if each):
        for guard in filter(answers, last.pipelines[last.after_last_or : -1]):
            yield from ((guard.start, "{ "), (guard.end, " || false; }"))


def _with_questions_as_under_cron(line: str, body: Body) -> str:
    """The rules already let a last stage that only answers do so alone."""
    questions = (each for each in questions_in(body) if not answers(each._replace(negated=False)))
    stages = {stage for question in questions for stage in programs.idle_stages(question)}
    return inserted(line, (each for stage in stages for each in always_true(stage)))


def _in_the_foreground(line: str, body: Body) -> tuple[str, str | None]:
    """Returns the new line, and what has changed."""
    if _waits(body):
        return line, _WAIT_SEES if ScriptSurvey(line, body).waits_for_work else None
    ampersands = [and_or.ampersand for and_or in chains_in(body) if and_or.ampersand is not None]
    if len(ampersands) == 1 and re.fullmatch(r"&[\s)]*(?:disown\s*)?(?:#.*)?", line[ampersands[0] :]):
        rest = line[ampersands[0] + 1 :].replace("disown", "", 1)
        changed = (line[: ampersands[0]].rstrip() + rest).rstrip()
        return (changed, _FOREGROUND) if read_line(changed) else (line, None)
    if not any(and_or.ampersand is not None for and_or in body):
        return line, None

    last = body[-1]
    changed = f"{line[: last.end]} & wait"
    return (changed, _AWAITED) if read_line(changed) else (line, None)


def _waits(body: Body) -> bool:
    return any(command.program == "wait" for command in commands_in(body))


def _leaves_a_program_behind(body: Body) -> bool:
    scripts = (script for command in commands_in(body) for script in programs.scripts_of(command))
    if any(_ENDS_IN_AMPERSAND.search(script[-100:]) for script in scripts):
        return True
    if any(map(false_successes.detaches, commands_in(body))):
        return True
    return any(and_or.ampersand is not None for and_or in chains_in(body)) and not _waits(body)


def _has_stages(body: Body) -> bool:
    return any(len(pipeline.commands) > 1 for and_or in chains_in(body) for pipeline in and_or.pipelines)


class _Rewriter:
    """Each method returns the new text of a part whose status becomes the line's.

    `after_work` means that a program has run which a later test may be there to check.
    """

    def __init__(self, line: str) -> None:
        self._line = line
        self._result = Rewritten(line)

    def rewrite(self, body: Body) -> Rewritten:
        self._result.command = self._with_bodies(0, len(self._line), [body], after_work=False)
        self._result.changes = list(dict.fromkeys(self._result.changes))
        return self._result

    def _with_bodies(self, start: int, end: int, bodies: list[Body], *, after_work: bool) -> str:
        text = ""
        for *earlier, last in bodies:
            before = [pipeline for and_or in earlier for pipeline in and_or.pipelines]
            if any(map(_leaves_with_a_code, [*before, *last.pipelines])) and any(map(_may_be_idle, before)):
                self._result.doubt = _UNSURE
            text += self._line[start : last.pipelines[0].start]
            text += self._and_or(last, after_work=after_work or any(map(_works, before)))
            start = last.pipelines[-1].end
        return text + self._line[start:end]

    def _and_or(self, and_or: AndOrList, *, after_work: bool) -> str:
        *earlier, last = and_or.pipelines
        if and_or.ampersand is not None:
            return self._line[and_or.pipelines[0].start : last.end]
        if not and_or.after_last_or:
            return self._all_of(and_or.pipelines, after_work=after_work)
        # A failure before the last || is dealt with by what follows it.
        if any(map(_may_be_idle, earlier[and_or.after_last_or :])):
            self._result.doubt = _UNSURE
        before = self._line[and_or.pipelines[0].start : last.start]
        return before + self._last(last, after_work=after_work or any(map(_works, earlier)))

    def _all_of(self, pipelines: list[Pipeline], *, after_work: bool) -> str:
        """Rewrites pipelines that have && between them."""
        first, *rest = pipelines
        if not rest:
            return self._last(first, after_work=after_work)
        if _may_stay_false(first) and not after_work:
            guards = [first]
            while len(rest) > 1 and _may_stay_false(rest[0]):
                guards.append(rest.pop(0))
            self._result.changes.append(_GUARD)
            form = _IF_UNLESS_BROKEN if any(map(may_print_an_error, guards)) else _IF
            return form.format(self._line[first.start : guards[-1].end], self._all_of(rest, after_work=False))

        text = self._line[first.start : rest[0].start]
        if (flock := self._flock(first)) is not None:
            text = self._with_busy_code(first.start, flock, rest[0].start)
        elif programs.is_guard(first) and not after_work:
            self._result.doubt = _NEEDS_A_PLACE
        elif _may_be_idle(first):
            self._result.doubt = _UNSURE
        return text + self._all_of(rest, after_work=after_work or _works(first))

    def _last(self, pipeline: Pipeline, *, after_work: bool) -> str:
        *earlier, command = pipeline.commands
        text = self._line[command.start : command.end]
        if (flock := self._flock(pipeline)) is not None:
            text = self._with_busy_code(command.start, flock, command.end)
        elif _is_filter(command) and not pipeline.negated and (earlier or not after_work):
            self._result.changes.append(_NO_MATCH)
            text = inserted(text, ((at - command.start, each) for at, each in allowing(command, [1])))
        elif command.bodies and not pipeline.negated:
            text = self._with_bodies(command.start, command.end, command.bodies, after_work=after_work)
        elif _may_be_idle(pipeline):
            self._result.doubt = _UNSURE
        if _runs_a_doubtful_script(command):
            self._result.doubt = _UNSURE
        return self._line[pipeline.start : command.start] + text

    def _with_busy_code(self, start: int, flock: int, end: int) -> str:
        """With 0, a lock that is stuck would be a success for ever. Even after only_if, another job may take it."""
        self._result.changes.append(_LOCK_FAILS)
        return f"{self._line[start:flock]} -E {BUSY_CODE}{self._line[flock:end]}"

    def _flock(self, pipeline: Pipeline) -> int | None:
        """Returns where the word `flock` ends, if it fails on a busy lock."""
        parts = flock_parts(pipeline.commands[-1])
        if parts is None or pipeline.negated:
            return None
        return parts[0].end if programs.gives_up_on_a_busy_lock(pipeline.commands[-1]) else None


def _may_stay_false(pipeline: Pipeline) -> bool:
    """Returns whether this is a guard whose no is good health. In an `if`, a missing disk would be a success."""
    return programs.is_guard(pipeline) and (pipeline.negated or not asks_for_a_place(pipeline))


def _is_filter(command: ShellCommand) -> bool:
    """Returns whether the command is a grep that filters. With -q, grep is there for its exit code alone."""
    return command.program in GREPS and not is_quiet(command)


def _works(pipeline: Pipeline) -> bool:
    return not (programs.is_guard(pipeline) or programs.prepares(pipeline) or pipeline.commands[0].program == "exit")


def _may_be_idle(pipeline: Pipeline) -> bool:
    """Returns whether the pipeline's failure may only mean that there is nothing to do."""
    parts = flock_parts(pipeline.commands[-1])
    if parts is None:
        return programs.may_fail_in_good_health(pipeline)
    command = pipeline.commands[-1]
    waits_a_while = any(map(_WAITS_A_WHILE.fullmatch, parts[1])) and not has_a_code_for_a_busy_lock(command)
    return waits_a_while or programs.gives_up_on_a_busy_lock(command)


def _leaves_with_a_code(pipeline: Pipeline) -> bool:
    words = [word.text for word in pipeline.commands[0].words]
    return words[:1] == ["exit"] and words[1:] != ["0"]


def _runs_a_doubtful_script(command: ShellCommand) -> bool:
    texts = [word.text for word in command.words]
    return any(map(programs.SCRIPT_OPTION.fullmatch, texts)) and any(map(_LOOKS_DOUBTFUL.search, texts[1:]))
