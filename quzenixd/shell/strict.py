"""Changes a script so that bash notices each failure in it. Every line keeps its number.

The helpers that it calls are in `helpers.sh`, and `step_log.py` reads what they note.
"""

import re
from bisect import bisect
from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

from quzenixd.shell import loops, programs, substitutions
from quzenixd.shell.scanner import ASSIGNMENT
from quzenixd.shell.survey import ScriptSurvey
from quzenixd.shell.syntax import AndOrList, Body, Pipeline, ShellCommand, Substitution, Word, commands_in

_DECLARATIONS = ("local", "export", "declare", "readonly", "typeset")
_STAGES_LOOKED_AT = 10
_LONE_VARIABLE = re.compile(r'"?\$(?:\w+|\{\w+(?::?-\w*)?\})"?')
_ERRTRACE = re.compile(r"\bset\s+(?:-\w+\s+)*-\w*E|errtrace")
_SEES_THE_LAST_COMMAND = re.compile(r"PIPESTATUS|\$\{?_\b")
_SEES_THE_STATUS = re.compile(r"PIPESTATUS|\$\?")
_PLAIN_NAME = re.compile(r"\w[\w.+-]{0,59}", re.ASCII)


class ChangedMeaning(NamedTuple):
    """This is a place where a script can end otherwise than under `bash -e -o pipefail`, or a line than under sh."""

    line: int
    kind: str  # stage, loop, search, and, guard, assignment, argument, output, answer, wait or redirection


class Strict(NamedTuple):
    text: str
    changes: list[ChangedMeaning]


class _Context(NamedTuple):
    is_asked: bool = False  # its status is the answer to a question
    status_is_seen: bool = False  # the next step reads it, or it is in a function that is asked somewhere
    in_function: bool = False
    in_handler: bool = False  # of a trap
    in_last_stage: bool = False
    output_is_kept: bool = False  # it goes into a pipe, a substitution or a new file
    is_nested: bool = False  # in a substitution


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def make_strict(text: str, body: Body, *, is_script: bool, is_question: bool = False) -> Strict:
    """In a script the first failure ends it. A single line goes on, and its last status counts.

    In a question, a guard that is false is the answer, and not just a reason to leave out a step.
    """
    writer = _ScriptWriter(text, body, is_script=is_script, is_question=is_question)
    edits = writer.body(body, _Context(is_asked=is_question and not is_script))
    return Strict(writer.spliced(0, len(text), edits), sorted(set(writer.changes)))


def _quietly(call: str) -> str:
    return f"{{ {call}; }} 2>/dev/null"


def _aside(call: str) -> str:
    """The status that the helper passes on must not count as a new failure."""
    return _quietly(f"{call} && :")


def _failing_unless(check: str) -> str:
    return f"if {_quietly(check)}; then {_aside('_qz_keep_status')}; else ( builtin exit $_qz_status ); fi"


class _ScriptWriter:
    """What the writer inserts has no quote or backslash, so that it can stand between backticks."""

    def __init__(self, text: str, body: Body, *, is_script: bool, is_question: bool) -> None:
        self.changes: list[ChangedMeaning] = []
        self._text, self._is_script, self._is_question = text, is_script, is_question
        self._survey = ScriptSurvey(text, body)
        self._has_errtrace = bool(_ERRTRACE.search(text))
        self._in_background: set[ShellCommand] = set()  # a step before one would take its place in $!
        self._codes_for_no: dict[ShellCommand, set[int]] = {}  # of the steps in judged substitutions
        self._excused_within: set[ShellCommand] = set()  # searches, since a failed redirection gives 1 as well
        self._work_of_passes: dict[int, int] = {}  # by where it starts, the start of its loop
        self._in_documents: list[_Edit] = []  # they wait for the piece of text that holds their here-document
        self._line_ends = [found.end() for found in re.finditer("\n", text)]

    def spliced(self, start: int, end: int, edits: Iterable[_Edit]) -> str:
        pieces = []
        within = [edit for edit in self._in_documents if start <= edit.start < end]
        self._in_documents = [edit for edit in self._in_documents if not start <= edit.start < end]
        for edit in sorted([*edits, *within], key=lambda edit: edit[:2]):
            pieces += [self._text[start : edit.start], edit.text]
            start = edit.end
        return "".join([*pieces, self._text[start:end]])

    def body(self, body: Body, context: _Context) -> list[_Edit]:
        edits = []
        for and_or, following in zip_longest(body, body[1:]):
            if and_or.ampersand is not None:
                self._in_background.add(and_or.pipelines[-1].commands[-1])
            inner = context._replace(status_is_seen=True) if following and self._sees_the_status(following) else context
            edits.append(_Edit(and_or.start, and_or.end, self._and_or(and_or, inner, is_last=following is None)))
            is_work = not self._may_find_nothing(and_or.pipelines[-1])
            if and_or.ampersand is not None and self._survey.waits_for_work and is_work:
                started = _quietly(f"_qz_started {self._line(and_or.start)}")
                edits.append(_Edit(and_or.ampersand, and_or.ampersand + 1, f"& {started}; "))
        return edits

    def _sees_the_status(self, and_or: AndOrList) -> bool:
        first_line = self._text[and_or.start : min(and_or.end, and_or.start + 200)].partition("\n")[0]
        return bool(_SEES_THE_STATUS.search(first_line))

    def _line(self, at: int) -> int:
        return bisect(self._line_ends, at) + 1

    def _note(self, at: int, kind: str) -> None:
        self.changes.append(ChangedMeaning(self._line(at), kind))

    # Lists.

    def _and_or(self, and_or: AndOrList, context: _Context, *, is_last: bool) -> str:
        pipelines = and_or.pipelines
        first_step = len(pipelines) if context.is_asked else self._survey.first_step(and_or)
        texts = []
        for index, pipeline in enumerate(pipelines):
            is_guard = index < len(pipelines) - 1 and self._answers(pipeline)
            is_asked = index < first_step or (is_guard and not self._has_steps_as_stages(pipeline))
            text = self._pipeline(pipeline, context._replace(is_asked=is_asked or pipeline.negated))
            if (loop := self._work_of_passes.get(pipeline.start)) is not None:
                text = f"{{ {_aside(f'_qz_before_work {loop}')}; {text}; }}"
            texts.append(text)

        # A false guard would be the status of what the list ends, and so fail that.
        is_seen = context.is_asked or context.status_is_seen or (context.in_function and self._survey.has_errexit_off)
        is_seen = is_seen or self._is_question
        guards_are_ifs = is_last and self._is_script and not (is_seen or self._answers(pipelines[-1]))
        rest_is_asked = first_step > and_or.after_last_or
        if rest_is_asked and not (guards_are_ifs and all(map(self._answers, pipelines[:-1]))):
            return self._joined(and_or, texts, 0, len(pipelines))

        first = and_or.after_last_or
        head, opened, closers = self._joined(and_or, texts, 0, first + 1), [], []
        for index in range(first, len(pipelines) - 1):
            pipeline = pipelines[index]
            if not (self._answers(pipeline) or programs.prepares(pipeline)):
                guards_are_ifs = guards_are_ifs and self._is_a_switch(pipeline)  # a test after work checks that work
            if "BASH_SOURCE" in self._text[pipeline.start : pipeline.end]:
                guards_are_ifs = False  # where the script has no file, this would skip all of its work
            cuts = not (self._is_script or is_seen or context.is_nested) and len(pipeline.commands) > 1
            links = self._links(pipeline, as_if=guards_are_ifs, is_alone=index > first or first == 0, cuts=cuts)
            operator = and_or.operators[index].start
            before = self._text[pipeline.end : operator]
            after = self.spliced(operator + 2, pipelines[index + 1].start, [])
            opened.append(f"{links[0]}{head}{before}{links[1]} {after}")
            closers.append(links[2])
            head = texts[index + 1]
        return "".join([*opened, head, *reversed(closers)])

    def _joined(self, and_or: AndOrList, texts: list[str], first: int, end: int) -> str:
        pipelines = and_or.pipelines[first:end]
        edits = [_Edit(each.start, each.end, text) for each, text in zip(pipelines, texts[first:end], strict=True)]
        return self.spliced(pipelines[0].start, pipelines[-1].end, edits)

    def _links(self, pipeline: Pipeline, *, as_if: bool, is_alone: bool, cuts: bool) -> tuple[str, str, str]:
        """Returns what stands before this pipeline, in place of the && after it, and at the end of its list.

        With `cuts`, the line fails if an early stage costs it steps that sh would have run.
        """
        line = self._line(pipeline.start)
        if self._answers(pipeline):
            if as_if:
                self._note(pipeline.start, "guard")
            if not self._has_steps_as_stages(pipeline):
                return ("if ", "; then", "; fi") if as_if else ("", "&& {", "; }")
            self._note(pipeline.start, "and")
            answer_is_no = "" if as_if else f"{_aside('false')}; "
            return "if ", "; then", f"; else {_quietly('_qz_check_stages ${PIPESTATUS[@]}')}; {answer_is_no}fi"

        self._note(pipeline.start, "and")
        noting = f"_qz_and {line} {_name(pipeline.commands[-1])}" + " ${PIPESTATUS[-1]}" * cuts
        # `case` runs no command, so the rest of the list still sees $_ and PIPESTATUS.
        middle, end = "; case $? in (0)", f";; (*) {_aside(noting)};; esac"
        if any(word.start < pipeline.start < word.end for word in self._survey.arithmetic):
            middle, end = f"; {_quietly(noting)} && {{", "; }"  # bash 5.2 misreads a `case` there
        if is_alone and self._is_a_switch(pipeline):
            is_on = f"[[ {pipeline.commands[0].words[0].text} != false ]]"
            return (f"if {is_on}; then ", middle, f"{end}; fi") if as_if else (f"{is_on} && {{ ", middle, f"{end}; }}")
        return "{ ", middle, f"{end}; }}"

    def _has_steps_as_stages(self, pipeline: Pipeline) -> bool:
        """In `dump | grep -q x && …` only the grep is a question."""
        return self._is_script and len(pipeline.commands) > 1 and not pipeline.negated

    def _answers(self, pipeline: Pipeline) -> bool:
        is_lock = not self._is_script and programs.has_a_code_for_a_busy_lock(pipeline.commands[-1])
        return is_lock or programs.answers(pipeline, self._survey.answering)

    def _is_a_switch(self, pipeline: Pipeline) -> bool:
        """Recognises a lone variable, as in `$DRY_RUN && …`.

        Whether it holds `false` or a program shows only when it runs.
        """
        words = pipeline.commands[0].words
        return len(pipeline.commands) == len(words) == 1 and bool(_LONE_VARIABLE.fullmatch(words[0].text))

    # Pipelines.

    def _pipeline(self, pipeline: Pipeline, context: _Context) -> str:
        *stages, last = pipeline.commands
        if not stages:
            return self._text[pipeline.start : last.start] + self._command(last, context)

        self._note(pipeline.start, "stage")
        edits = [
            _Edit(stage.start, stage.end, self._stage(index, pipeline, context)) for index, stage in enumerate(stages)
        ]
        edits.append(_Edit(last.start, last.end, self._command(last, context._replace(in_last_stage=True))))
        text = self.spliced(pipeline.start, pipeline.end, edits)
        if context.is_asked or context.in_last_stage or pipeline.negated or _SEES_THE_LAST_COMMAND.search(text):
            return text
        return f"{{ {_aside('_qz_mark step')}; {text}; }}"

    def _stage(self, index: int, pipeline: Pipeline, context: _Context) -> str:
        command, later = pipeline.commands[index], pipeline.commands[index + 1 : index + _STAGES_LOOKED_AT]
        is_kept = context.output_is_kept or not all(programs.prints(each, self._survey.printing) for each in later)
        # A script that looks at the status, or sets pipefail itself, wants to know that nothing was found.
        wants_the_answer = context.is_asked or context.status_is_seen or self._survey.has_own_pipefail
        may_find_nothing = programs.searches(command) and not (self._is_script and wants_the_answer)
        if may_find_nothing and programs.opens_a_file(command):
            self._excused_within.add(command)
        text = self._command(command, context._replace(in_last_stage=True, output_is_kept=is_kept))
        if context.is_asked and not self._is_script and programs.answers(pipeline._replace(negated=False)):
            # On one line the last stage alone gives the answer, as under sh.
            return f"{{ ( {text} ) || {self._noting(command) + ' || ' if self._is_question else ''}:; }}"

        excused = programs.code_at_a_closed_pipe(command, later)
        if may_find_nothing:
            self._note(command.start, "search")
            excused = 0 if command in self._excused_within else 1
        judge = _aside(f"_qz_after_stage {self._line(command.start)} {_name(command)} {excused}")
        if excused or _SEES_THE_LAST_COMMAND.search(self._text, command.start, command.end):
            return f"{{ ( {text} ) || {judge}; }}"
        return f"{{ {_aside('_qz_before_stage')}; ( {_aside('_qz_restore')}; {text} ); {judge}; }}"

    def _noting(self, command: ShellCommand) -> str:
        return _aside(f"_qz_after_stage {self._line(command.start)} {_name(command)}")

    # Commands.

    def _command(self, command: ShellCommand, context: _Context) -> str:
        if command.keyword == "function":
            name = command.operands[0].text
            if name in self._survey.exported:
                return self._text[command.start : command.end]
            is_handler, is_seen = name in self._survey.handlers, name in self._survey.asked
            context = _Context(is_handler, status_is_seen=is_seen, in_function=True, in_handler=is_handler)

        counts_passes = self._counts_passes(command, context)
        edits = [edit for body in command.conditions for edit in self.body(body, context._replace(is_asked=True))]
        inner = context._replace(output_is_kept=context.output_is_kept or programs.writes_a_file(command))
        edits += [edit for body in command.bodies for edit in self.body(body, inner)]
        if counts_passes:
            end = command.bodies[0][-1].end
            edits.append(_Edit(end, end, f"; {{ {_aside(f'_qz_after_pass {command.start}')}; }}"))
        judged = self._judged(command, context)
        before = self._substitutions(command, context, judged, edits)
        name = command.words[0].text if command.words else ""
        if name == "exit":
            edits.append(_Edit(command.words[0].start, command.words[0].end, "_qz_exit"))
        if command in self._excused_within:
            edits.append(_Edit(command.words[0].start, command.words[0].start, "_qz_search "))
        if name == "wait" and (helper := self._wait_that_judges(command)):
            self._note(command.start, "wait")
            edits.append(_Edit(command.words[0].start, command.words[0].end, helper))
        if name == "exec" and len(command.words) > 1:
            before.append(_aside(f"_qz_leave {self._line(command.start)}"))
        elif command in self._survey.last_steps and not _SEES_THE_LAST_COMMAND.search(
            self._text, command.start, command.end
        ):
            before += [] if context.in_last_stage else [_aside("_qz_mark step")]
            before += self._mark_as_last(command, edits)
        text = self.spliced(command.start, command.end, edits)
        if codes := ",".join(map(str, sorted(self._codes_for_no.get(command, ())))):
            text = f"{{ {text} || {_quietly(f'_qz_is_one_of {codes}')} || ( builtin exit $? ); }}"
        inputs = [each for each in judged if each.opener != ">("]
        if inputs != judged:
            text = self._awaiting_outputs(command, text)
        steps = [*before, text, *self._after(command)]
        if counts_passes:
            steps = [_aside(f"_qz_before_loop {command.start}"), *steps, _aside(f"_qz_after_loop {command.start}")]
        if not all(self._runs_first(each, command) for each in inputs):
            steps.append(_failing_unless("_qz_inputs_are_fine" + ("" if self._is_script else " on_a_line")))
        return f"{{ {'; '.join(steps)}; }}" if len(steps) > 1 else text

    def _is_a_loop_on_a_line(self, command: ShellCommand, context: _Context) -> bool:
        is_aside = self._is_question or context.is_nested or command in self._in_background
        return not (self._is_script or is_aside) and loops.goes_through_a_list(command)

    def _counts_passes(self, command: ShellCommand, context: _Context) -> bool:
        """On one line a failed pass fails its loop, which still makes all its passes."""
        work = loops.work_of_a_pass(command) if self._is_a_loop_on_a_line(command, context) else None
        if work is None or _SEES_THE_LAST_COMMAND.search(self._text, command.start, command.end):
            return False
        self._work_of_passes[work.start] = command.start
        self._note(command.start, "loop")
        return True

    def _wait_that_judges(self, wait: ShellCommand) -> str | None:
        """Returns the helper that sees a failure which this `wait` would drop."""
        if self._survey.ends_jobs:
            return None
        if self._survey.waits_for_work:
            return "_qz_wait"
        return "_qz_wait_for_each" if programs.may_name_several_jobs(wait) else None

    def _awaiting_outputs(self, command: ShellCommand, text: str) -> str:
        """A >(…) counts as a later stage of its command."""
        if command.keyword or command.program in (*self._survey.functions, "eval", "source", "."):
            return f"{{ {text}; {_failing_unless('_qz_outputs_are_fine')}; }} 56<<<notes"
        # A program dies of SIGPIPE if its output has failed, and errexit must not come before the look at that.
        return f"{{ {text} && :; {_aside('_qz_outputs_are_fine')}; ( builtin exit $_qz_status ); }} 56<<<notes"

    def _mark_as_last(self, command: ShellCommand, edits: list[_Edit]) -> list[str]:
        """Marks the command behind its redirections, so that the failure of one is not taken for the program's own
        code.
        """
        mark, words = _aside("_qz_mark last"), command.words
        ends_in_redirections = words and command.redirections and command.redirections[0].target.start > words[-1].end
        if not ends_in_redirections or command.program == "exec":
            return [mark]
        edits += [_Edit(command.start, command.start, f"{{ {mark}; "), _Edit(words[-1].end, words[-1].end, "; }")]
        return [_aside("_qz_mark opening")]

    def _after(self, command: ShellCommand) -> list[str]:
        if (code := programs.code_for_a_busy_lock(command)) and command not in self._in_background:
            return [_aside(f"_qz_after_lock {code}")]
        sets_trap = command.program == "trap" and any(word.text.upper() == "ERR" for word in command.words)
        if not (self._is_script and (sets_trap or command.program in (".", "source"))):
            return []
        return [_aside("_qz_keep_trap" if sets_trap and not self._has_errtrace else "_qz_keep_trap everywhere")]

    def _judged(self, command: ShellCommand, context: _Context) -> list[Substitution]:
        """Returns the substitutions that can fail the script, apart from those that do so as an assignment.

        In a question only a >(…) counts, as a part of the answer.
        """
        if self._is_question or context.in_handler or command in self._in_background:
            return []
        inside = [each for word in self._assignments(command) for each in word.substitutions]
        assigned = {each.start for each in inside if each.can_be_moved or (each is inside[-1] and not command.words)}
        assigned |= _dependent(command, self._text)
        found = substitutions.judged(
            command, self._survey, output_is_kept=context.output_is_kept, is_nested=context.is_nested
        )
        inputs_count = (self._is_script and not context.is_asked) or self._is_a_loop_on_a_line(command, context)
        found = [each for each in found if each.start not in assigned and (inputs_count or each.opener == ">(")]
        for each in found:
            self._codes_for_no.update(substitutions.saying_no(each.body, self._survey))
            self._note(each.start, "output" if each.opener == ">(" else "argument" if self._is_script else "loop")
        return found

    def _substitutions(
        self, command: ShellCommand, context: _Context, judged: list[Substitution], edits: list[_Edit]
    ) -> list[str]:
        """Adds the substitutions' edits, and returns the steps that must come before the command.

        bash reports only the last substitution of a bare assignment. Any other is made a step of its own.
        """
        assignments = self._assignments(command) if self._is_script and not context.is_asked else []
        dependent = _dependent(command, self._text)
        assigned = [each for word in assignments for each in word.substitutions if each.opener in ("$(", "`")]
        unreported = assigned if command.words else assigned[:-1]
        hidden = {each.start for each in unreported if each.can_be_moved} - dependent
        strict = {
            each.start
            for each in assigned
            if substitutions.runs_something(each) and not any(map(self._sees_the_status, each.body[1:]))
        }
        steps: list[str] = []
        for each in (each for word in command.all_words for each in word.substitutions):
            if command.words and each.start in dependent:
                continue  # only its first command would see the earlier assignment
            is_judged = any(each is other for other in judged)
            is_in_a_document = each.start >= command.end
            if is_in_a_document and not is_judged:
                continue
            runs_first = is_judged and self._runs_first(each, command)
            reports = is_judged and not runs_first
            text = self._substitution(each, context, is_strict=each.start in strict, reports=reports)
            if each.start in hidden or runs_first:
                variable = f"_qz_value[{len(steps)}]"  # `set -a` exports no array
                is_lone = len(each.body) == 1 and not is_judged
                finds_nothing = is_lone and self._may_find_nothing(each.body[0].pipelines[-1])
                steps.append(f"{variable}={text}" + (" || [ $? = 1 ]" if finds_nothing else ""))
                text = f"${{{variable}}}"
            if each.start in hidden or (each.start in strict and len(each.body) > 1):
                self._note(each.start, "assignment")
            (self._in_documents if is_in_a_document else edits).append(_Edit(each.start, each.end, text))
        return [_aside("_qz_save"), *steps] if strict else steps

    def _runs_first(self, substitution: Substitution, command: ShellCommand) -> bool:
        """On one line nothing would end the shell after such a step."""
        return self._is_script and substitutions.can_run_first(substitution, command)

    def _substitution(self, substitution: Substitution, context: _Context, *, is_strict: bool, reports: bool) -> str:
        """One that `reports` notes its own failure, which ends the script after its command."""
        body, is_process = substitution.body, substitution.opener in ("<(", ">(")
        is_asked = not reports and (context.is_asked or is_process)
        edits = self.body(
            body, context._replace(is_asked=is_asked, in_last_stage=True, output_is_kept=True, is_nested=True)
        )
        can_be_enclosed = substitutions.runs_something(substitution) and not substitutions.has_a_here_document(body)
        before = after = ""
        if reports and substitution.opener == ">(":
            before = f"{_aside('_qz_before_output')}; ( {_aside('_qz_restore')}; "
            first, *others = commands_in(body)
            noting = f"_qz_after_output {self._line(substitution.start)} {'-' if others else _name(first)}"
            after = f" ) 55<&-; {_aside(noting)}"
            edits.append(_Edit(substitution.end, substitution.end, f"$( {_aside('_qz_note_output $!')} )"))
        elif reports:
            before = f"{_aside('_qz_before_stage')}; ( {_aside('_qz_restore')}; "
            after = f" ); {_aside(f'_qz_after_input {self._line(substitution.start)}')}"
        elif is_strict:
            before = f"{_aside('_qz_restore')}; "
        elif self._is_question and not is_process and can_be_enclosed:
            self._note(substitution.start, "answer")
            before, after = " ( ", f" ) || {self._noting(substitutions.last_command(substitution))}"
        if before:
            inside = substitution.start + len(substitution.opener)
            edits.append(_Edit(inside, inside, before))
        if after:
            edits.append(_Edit(body[-1].end, body[-1].end, after))
        return self.spliced(substitution.start, substitution.end, edits)

    def _assignments(self, command: ShellCommand) -> list[Word]:
        declared = command.words[1:] if command.program in _DECLARATIONS else []
        words = [*command.assignments, *(word for word in declared if ASSIGNMENT.match(word.text))]
        return [] if any(_SEES_THE_LAST_COMMAND.search(word.text) for word in words) else words

    def _may_find_nothing(self, pipeline: Pipeline) -> bool:
        return len(pipeline.commands) == 1 and (programs.searches(pipeline.commands[0]) or self._answers(pipeline))


def _dependent(command: ShellCommand, text: str) -> set[int]:
    """Returns the starts of the substitutions that use an earlier assignment of the same command."""
    found, names = set(), set[str]()
    for word in command.assignments:
        for each in word.substitutions:
            if names and not names.isdisjoint(re.findall(r"\w+", text[each.start : each.end])):
                found.add(each.start)
        names.update(re.findall(r"^\w+", word.text))
    return found


def _name(command: ShellCommand) -> str:
    program = programs.whose_failure(command)
    return program if _PLAIN_NAME.fullmatch(program) else "-"
