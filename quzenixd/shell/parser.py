"""Reads the structure of a script for sh or bash.

tree-sitter-bash is not used: it refuses 4% of Debian's scripts, and joins some lines of others without an error.
"""

import re

from quzenixd.shell.scanner import ASSIGNMENT, Scanner
from quzenixd.shell.syntax import AndOrList, Body, Operator, Pipeline, Redirection, ShellCommand, Unreadable, Word

LONGEST = 128 << 10  # Linux passes no longer argument to a shell
_WORD_END = r"(?=[ \t\n;&|()<>]|\\\n|\Z)"
_OPENER = re.compile(rf"(?:if|for|select|while|until|case|function|\{{|\[\[){_WORD_END}|\(")
_CLOSER = re.compile(rf"(?:then|elif|else|fi|do|done|esac|\}}){_WORD_END}|\)|;;&?|;&")
_PREFIX = re.compile(rf"!{_WORD_END}|time(?=[ \t]++[^-\s;&|<>#])")
_AND_OR = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|(?!\|)&?")
_SEPARATOR = re.compile(r"&|;(?![;&])")
_REDIRECTION = re.compile(r"(?:[0-9]++|\{\w++\})?(<<<|<<-|<<|>>|>\||<>|[<>]&|[<>](?!\())|(&>>?)")
_EMPTY_PARENTHESES = re.compile(r"\([ \t]*+\)")
_IN = re.compile(rf"in{_WORD_END}")
_END_OF_TEST = re.compile(rf"\]\]{_WORD_END}")
_TEST_OPERATOR = re.compile(r"[()&|<>;#]")
_END_OF_BRANCH = re.compile(r";;&?|;&")


def parse(text: str) -> Body:
    """Parses a script, or raises Unreadable."""
    if len(text) > LONGEST:
        raise Unreadable(0, "it is longer than 128 KiB: put it into a file")
    return _Parser(text).script()


class _Parser:
    def __init__(self, text: str) -> None:
        self._scanner = Scanner(text, self._body)

    def script(self) -> Body:
        body = self._body()
        if not self._scanner.at_end:
            raise Unreadable(self._scanner.at, "this is out of place")
        self._scanner.skip_here_documents()
        return body

    def _body(self) -> Body:
        scanner, chains = self._scanner, []
        with scanner.nested():
            scanner.skip_lines()
            while not (scanner.at_end or scanner.peek(_CLOSER)):
                chains.append(self._and_or())
                scanner.skip_lines()
        return chains

    def _filled_body(self) -> Body:
        if body := self._body():
            return body
        raise Unreadable(self._scanner.at, "a command is missing")

    def _and_or(self) -> AndOrList:
        scanner, pipelines, operators = self._scanner, [self._pipeline()], []
        while operator := scanner.take(_AND_OR):
            operators.append(Operator(operator.start(), operator[0]))
            scanner.skip_lines()
            pipelines.append(self._pipeline())
        separator = scanner.take(_SEPARATOR)
        if not (separator or scanner.at_end or scanner.sees("\n") or scanner.peek(_CLOSER)):
            raise Unreadable(scanner.at, "this is out of place")
        return AndOrList(pipelines, operators, separator.start() if separator and separator[0] == "&" else None)

    def _pipeline(self) -> Pipeline:
        scanner = self._scanner
        start, negated = scanner.at, False
        while prefix := scanner.take(_PREFIX):
            negated = negated or prefix[0] == "!"
            scanner.skip_blanks()
        commands = [self._command()]
        while scanner.take(_PIPE):
            scanner.skip_lines()
            commands.append(self._command())
        return Pipeline(start, commands[-1].end, commands, negated)

    def _command(self) -> ShellCommand:
        """Parses one command, and skips the blanks after it."""
        scanner = self._scanner
        command = ShellCommand(scanner.at)
        if scanner.peek(_CLOSER):
            raise Unreadable(scanner.at, "a command is missing")
        if arithmetic := scanner.arithmetic():
            command.keyword, command.operands = "((", [arithmetic]
        elif opener := scanner.take(_OPENER):
            command.keyword = opener[0]
            self._compound(command)
        else:
            self._simple(command)
            return command
        if command.keyword != "function":
            self._reached(command)
            while self._redirection(command):
                self._reached(command)
        return command

    def _reached(self, command: ShellCommand) -> None:
        command.end = self._scanner.at
        self._scanner.skip_blanks()

    def _simple(self, command: ShellCommand) -> None:
        scanner = self._scanner
        while True:
            if not self._redirection(command):
                word = scanner.word()
                if word is None:
                    break
                is_assignment = not command.words and ASSIGNMENT.match(word.text)
                (command.assignments if is_assignment else command.words).append(word)
            self._reached(command)
        if not command.end:
            raise Unreadable(scanner.at, "a command is missing")
        if len(command.words) == 1 and scanner.take(_EMPTY_PARENTHESES):
            command.keyword, command.operands, command.words = "function", command.words, []
            self._function_body(command)

    def _redirection(self, command: ShellCommand) -> bool:
        scanner = self._scanner
        found = scanner.take(_REDIRECTION)
        if found is None:
            return False
        operator, target = found[1] or found[2], self._word()
        if operator in ("<<", "<<-"):
            scanner.await_here_document(target, command.documents, strips_tabs=operator == "<<-")
        command.redirections.append(Redirection(found[0], target))
        return True

    def _word(self) -> Word:
        self._scanner.skip_blanks()
        if word := self._scanner.word():
            return word
        raise Unreadable(self._scanner.at, "a word is missing")

    def _close(self, *closers: str) -> str:
        found = self._scanner.peek(_CLOSER)
        if found is None or found[0] not in closers:
            raise Unreadable(self._scanner.at, f"{closers[-1]} is missing")
        self._scanner.at = found.end()
        return found[0]

    def _compound(self, command: ShellCommand) -> None:
        match command.keyword:
            case "{" | "(":
                command.bodies.append(self._filled_body())
                self._close("}" if command.keyword == "{" else ")")
            case "if":
                self._branches(command)
            case "case":
                self._cases(command)
            case "[[":
                self._test(command)
            case "function":
                command.operands.append(self._word())
                self._scanner.skip_blanks()
                self._scanner.take(_EMPTY_PARENTHESES)
                self._function_body(command)
            case _:
                self._loop(command)

    def _function_body(self, function: ShellCommand) -> None:
        self._scanner.skip_lines()
        with self._scanner.nested():
            body = self._command()
        if body.keyword in (None, "function"):
            raise Unreadable(body.start, "a function needs { and } around its body")
        function.end = body.end
        function.bodies.append([AndOrList([Pipeline(body.start, body.end, [body], False)], [], None)])

    def _branches(self, command: ShellCommand) -> None:
        closer = "elif"
        while closer == "elif":
            command.conditions.append(self._filled_body())
            self._close("then")
            command.bodies.append(self._filled_body())
            closer = self._close("elif", "else", "fi")
        if closer == "else":
            command.bodies.append(self._filled_body())
            self._close("fi")

    def _loop(self, command: ShellCommand) -> None:
        scanner = self._scanner
        if command.keyword in ("while", "until"):
            command.conditions.append(self._filled_body())
        else:
            self._loop_words(command)
        if scanner.sees("{") and not command.conditions:
            scanner.expect("{")
            command.bodies.append(self._filled_body())
            self._close("}")
            return
        self._close("do")
        command.bodies.append(self._filled_body())
        self._close("done")

    def _loop_words(self, command: ShellCommand) -> None:
        scanner = self._scanner
        scanner.skip_blanks()
        command.operands.append(scanner.arithmetic() or self._word())
        scanner.skip_lines()
        if scanner.take(_IN):
            scanner.skip_blanks()
            while word := scanner.word():
                command.operands.append(word)
                scanner.skip_blanks()
        if scanner.sees(";"):
            scanner.expect(";")
        scanner.skip_lines()

    def _cases(self, command: ShellCommand) -> None:
        scanner = self._scanner
        command.operands.append(self._word())
        scanner.skip_lines()
        if not scanner.take(_IN):
            raise Unreadable(scanner.at, "in is missing")
        scanner.skip_lines()
        while not (scanner.at_end or ((closer := scanner.peek(_CLOSER)) and closer[0] == "esac")):
            self._patterns(command)
            command.bodies.append(self._body())
            if not scanner.take(_END_OF_BRANCH):
                break
            scanner.skip_lines()
        self._close("esac")

    def _patterns(self, command: ShellCommand) -> None:
        scanner = self._scanner
        if scanner.sees("("):
            scanner.expect("(")
        while True:
            command.operands.append(self._word())
            scanner.skip_blanks()
            if not scanner.take(_PIPE):
                break
        scanner.expect(")")

    def _test(self, command: ShellCommand) -> None:
        scanner = self._scanner
        scanner.skip_lines()
        while not scanner.take(_END_OF_TEST):
            if scanner.at_end:
                raise Unreadable(command.start, "]] is missing")
            while scanner.take(_TEST_OPERATOR):
                pass
            if not scanner.peek(_END_OF_TEST) and (word := scanner.word()):
                command.operands.append(word)
            scanner.skip_lines()
