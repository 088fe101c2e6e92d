"""What has to be known of a whole script before a part of it is changed."""

import re
from collections import Counter
from collections.abc import Iterator

from quzenixd.shell import programs
from quzenixd.shell.syntax import AndOrList, Body, ShellCommand, Word, chains_in, commands_in

_LOOPS = ("for", "select", "while", "until")
_PRINT_FUNCTIONS = ("export", "declare", "typeset")
_END_JOBS = ("kill", "pkill", "killall", "disown")
_OWN_PIPEFAIL = re.compile(r"\bset\s[-\w ]*\bpipefail\b")
_ERREXIT_OFF = re.compile(r"\bset\s+(?:\+\w*e|\+o\s+errexit)")


class ScriptSurvey:
    def __init__(self, text: str, body: Body) -> None:
        commands = list(commands_in(body))
        self._calls = Counter(command.program for command in commands)
        self.functions = {each.operands[0].text: each.bodies[0] for each in commands if each.keyword == "function"}

        self.answering: set[str] = set()
        self.printing: set[str] = set()
        for name, function in self.functions.items():
            if programs.only_prints(function, self.printing):
                self.printing.add(name)
            if programs.only_answers(function, self.answering):
                self.answering.add(name)
        # Somebody may look at the status of these.
        self.asked = self._asked_functions(body)
        self.has_errexit_off = bool(_ERREXIT_OFF.search(text))
        self.has_own_pipefail = bool(_OWN_PIPEFAIL.search(text))
        # A clean-up should get as far as it can.
        traps = " ".join(word.text for command in commands if command.program == "trap" for word in command.words[1:2])
        self.handlers = self.functions.keys() & set(re.findall(r"[\w:.-]+", traps))
        # These run in another shell, which does not have the helpers.
        self.exported = {name for command in commands for name in self._exported_by(command)}
        self.arithmetic = [word for command in commands for word in command.all_words if _nests_in_arithmetic(word)]
        self.last_steps = set(self._last_steps(body))

        waits = [command for command in commands if command.program == "wait"]
        in_handlers = {command for name in self.handlers for command in commands_in(self.functions[name])}
        self.ends_jobs = any(map(_ends_jobs, set(commands) - in_handlers))
        self.waits_for_work = bool(waits) and all(map(programs.waits_for_all, waits)) and not self.ends_jobs

    def first_step(self, and_or: AndOrList) -> int:
        """Returns the index of the first pipeline that is not asked as a question by what follows it."""
        if programs.leaves(and_or.pipelines[-1]):
            return len(and_or.pipelines) - 1
        return and_or.after_last_or

    def _asked_functions(self, body: Body) -> set[str]:
        questions: list[Body] = []
        for and_or in chains_in(body):
            first_step = self.first_step(and_or)
            for index, pipeline in enumerate(and_or.pipelines):
                if index < first_step or pipeline.negated:
                    questions.append([AndOrList([pipeline], [], None)])
                questions += [condition for command in pipeline.commands for condition in command.conditions]
        asked: set[str] = set()
        while questions:
            for command in commands_in(questions.pop()):
                if command.program in self.functions and command.program not in asked:
                    asked.add(command.program)
                    questions.append(self.functions[command.program])
        return asked

    def _exported_by(self, command: ShellCommand) -> list[str]:
        arguments = [word.text for word in command.words[1:]]
        has_f = any(each.startswith("-") and "f" in each for each in arguments)
        if command.program not in _PRINT_FUNCTIONS or not has_f:
            return []
        return [each for each in arguments if each in self.functions] or list(self.functions)

    def _last_steps(self, script: Body) -> Iterator[ShellCommand]:
        """Yields the commands after which nothing of the script is left to run."""
        bodies = [script]
        while bodies:
            body = bodies.pop()
            if not body or body[-1].ampersand is not None:
                continue
            command = body[-1].pipelines[-1].commands[-1]
            if command.program in self.functions and self._calls[command.program] == 1:
                bodies.append(self.functions[command.program])
            elif command.keyword in (None, "[[", "((") and command.program not in self.functions:
                yield command
            elif command.keyword not in (*_LOOPS, "function"):
                bodies += command.bodies


def _nests_in_arithmetic(word: Word) -> bool:
    return bool(word.substitutions) and "((" in word.text[: word.substitutions[-1].start - word.start]


def _ends_jobs(command: ShellCommand) -> bool:
    return programs.real_program(command) in _END_JOBS and not any(word.text == "-0" for word in command.words)
