"""Moves through the text of a script: blanks, comments, here-documents and words."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from quzenixd.shell.syntax import Body, Substitution, Unreadable, Word

ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*+(?:\[[^\]\n]{0,200}\])?\+?=")
_DEEPEST = 40
_BLANKS = re.compile(r"(?:[ \t]++|\\\n)*+(?:#[^\n]*+)?")
_PLAIN = re.compile(r"""(?:[^ \t\n;&|()<>'"\\$`]++|\\.?)++""", re.DOTALL)
_PLAIN_IN_QUOTES = re.compile(r"""(?:[^"\\$`]++|\\.)++""", re.DOTALL)
_PLAIN_IN_DOCUMENTS = re.compile(r"(?:[^\\$`]++|\\.?)++", re.DOTALL)
_PLAIN_IN_BRACKETS = re.compile(r"""(?:[^()}'"\\$`]++|\\.)++""", re.DOTALL)
_SINGLE_QUOTED = re.compile(r"'[^']*+'")
_SINGLE_QUOTED_IN_LINE = re.compile(r"'[^'\n]*+'|'")
_C_QUOTED = re.compile(r"\$'(?:[^'\\]|\\.)*+'", re.DOTALL)
_BACKTICKED = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ESCAPE_IN_BACKTICKS = re.compile(r'\\[$`\\"]')
_PARENTHESIS = re.compile(r"""[()]|\\.|'[^'\n]*+'|"[^"\n]*+\"""")
_QUOTING = re.compile(r"""\\(.)|'([^']*)'|"([^"]*)\"""")


class Scanner:
    """A scanner's methods raise Unreadable."""

    def __init__(self, text: str, read_body: Callable[[], Body]) -> None:
        self.text, self.at, self.limit = text, 0, len(text)
        self._read_body = read_body
        self._depth = 0
        self._here_documents: list[tuple[Word, list[Word], bool]] = []  # their bodies begin on the next line

    @property
    def at_end(self) -> bool:
        return self.at >= self.limit

    def sees(self, start: str | tuple[str, ...]) -> bool:
        return self.text.startswith(start, self.at, self.limit)

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.at, self.limit)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := self.peek(pattern):
            self.at = found.end()
        return found

    def expect(self, text: str) -> None:
        if not self.sees(text):
            raise Unreadable(self.at, f"{text} is missing")
        self.at += len(text)

    def skip_blanks(self) -> None:
        self.take(_BLANKS)

    def skip_lines(self) -> None:
        self.skip_blanks()
        while self.sees("\n"):
            self.at += 1
            self.skip_here_documents()
            self.skip_blanks()

    def await_here_document(self, delimiter: Word, documents: list[Word], *, strips_tabs: bool) -> None:
        """Once its text is reached, it is added to `documents` if the shell expands it."""
        self._here_documents.append((delimiter, documents, strips_tabs))

    def skip_here_documents(self) -> None:
        waiting, self._here_documents = self._here_documents, []
        for word, documents, strips_tabs in waiting:
            delimiter = _QUOTING.sub(lambda found: found[1] or found[2] or found[3] or "", word.text)
            line, start, end = None, self.at, self.at
            while line != delimiter:
                if self.at_end:
                    raise Unreadable(word.start, "this here-document has no end: its last line may not be indented")
                end = self.at
                line = self._line(joins=delimiter == word.text)
                line = line.lstrip("\t") if strips_tabs else line
            if delimiter == word.text:
                documents.append(self._document(start, end))

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise Unreadable(self.at, f"it is nested more than {_DEEPEST} levels deep")
        yield
        self._depth -= 1

    def word(self) -> Word | None:
        start, found = self.at, list[Substitution]()
        while not self.at_end:
            if self.take(_PLAIN) or self._quoted_or_expanded(found, always_runs=True):
                continue
            if self.sees(("<(", ">(")):
                found.append(self._substitution(always_runs=True))
            elif self.sees("(") and ASSIGNMENT.fullmatch(self.text, start, self.at):
                self._array(found)
            elif self.sees("(") and self.at > start and self.text[self.at - 1] in "?*+@!":
                self._bracketed(")", found)  # an extended glob
            else:
                break
        return Word(start, self.at, self.text[start : self.at], found) if self.at > start else None

    def arithmetic(self) -> Word | None:
        """Reads an arithmetic command, or returns None if the two parentheses here open two subshells."""
        if not (self.sees("((") and self._closes_twice()):
            return None
        start, found = self.at, list[Substitution]()
        self._bracketed(")", found)
        return Word(start, self.at, self.text[start : self.at], found)

    def _document(self, start: int, end: int) -> Word:
        """What cannot be read here is no error, since the shell reads it only when its command runs."""
        outside, found = (self.at, self.limit, self._depth), list[Substitution]()
        self.at, self.limit = start, end
        with suppress(Unreadable):
            while not self.at_end:
                if not self.take(_PLAIN_IN_DOCUMENTS):
                    self._quoted_or_expanded(found, always_runs=True, in_quotes=True)
        self.at, self.limit, self._depth = outside
        self._here_documents = []
        # Moving one of several lines would change the lines' numbers.
        found = [
            each._replace(can_be_moved=False) if "\n" in self.text[each.start : each.end] else each for each in found
        ]
        return Word(start, end, self.text[start:end], found)

    def _line(self, *, joins: bool) -> str:
        pieces = []
        while True:
            end = self.text.find("\n", self.at, self.limit)
            end = self.limit if end < 0 else end
            piece, self.at = self.text[self.at : end], min(end + 1, self.limit)
            is_continued = joins and (len(piece) - len(piece.rstrip("\\"))) % 2 == 1
            pieces.append(piece[:-1] if is_continued else piece)
            if not is_continued:
                return "".join(pieces)

    def _closes_twice(self) -> bool:
        depth = 0
        for found in _PARENTHESIS.finditer(self.text, self.at + 1, self.limit):
            depth += {"(": 1, ")": -1}.get(found[0], 0)
            if depth == 0:
                return self.text.startswith(")", found.end(), self.limit)
        raise Unreadable(self.at, "a parenthesis is not closed")

    def _quoted_or_expanded(self, found: list[Substitution], *, always_runs: bool, in_quotes: bool = False) -> bool:
        if not in_quotes and self.sees(("'", "$'")):
            if not (self.take(_SINGLE_QUOTED) or self.take(_C_QUOTED)):
                raise Unreadable(self.at, "a quote is not closed")
        elif self.sees('"'):
            self._double_quoted(found, always_runs=always_runs)
        elif self.sees("`"):
            found.append(self._backticks(always_runs=always_runs))
        elif self.sees("$"):
            self._dollar(found, always_runs=always_runs, in_quotes=in_quotes)
        else:
            return False
        return True

    def _double_quoted(self, found: list[Substitution], *, always_runs: bool) -> None:
        start = self.at
        self.at += 1
        while not self.sees('"'):
            if not (
                self.take(_PLAIN_IN_QUOTES) or self._quoted_or_expanded(found, always_runs=always_runs, in_quotes=True)
            ):
                raise Unreadable(start, "a quote is not closed")
        self.at += 1

    def _dollar(self, found: list[Substitution], *, always_runs: bool, in_quotes: bool) -> None:
        self.at += 1
        if arithmetic := self.arithmetic():
            found += arithmetic.substitutions
        elif self.sees("("):
            self.at -= 1
            found.append(self._substitution(always_runs=always_runs))
        elif self.sees("{"):
            self._bracketed("}", found, in_quotes=in_quotes)
        elif self.sees("$"):
            self.at += 1

    def _bracketed(self, closer: str, found: list[Substitution], *, in_quotes: bool = False) -> None:
        start = self.at
        self.at += 1
        with self.nested():
            while not self.sees(closer):
                if self.take(_PLAIN_IN_BRACKETS) or (in_quotes and self.take(_SINGLE_QUOTED_IN_LINE)):
                    continue
                if self.sees("(") and closer == ")":
                    self._bracketed(closer, found)
                elif self.sees(("(", ")", "}")):
                    self.at += 1
                elif not self._quoted_or_expanded(found, always_runs=False):
                    raise Unreadable(start, f"{closer} is missing")
        self.at += 1

    def _array(self, found: list[Substitution]) -> None:
        self.at += 1
        with self.nested():
            self.skip_lines()
            while word := self.word():
                found += word.substitutions
                self.skip_lines()
        self.expect(")")

    def _substitution(self, *, always_runs: bool) -> Substitution:
        start = self.at
        self.at += 2
        body = self._inner_body()
        self.expect(")")
        return Substitution(start, self.at, self.text[start : start + 2], body, always_runs)

    def _backticks(self, *, always_runs: bool) -> Substitution:
        quoted = self.peek(_BACKTICKED)
        if quoted is None:
            raise Unreadable(self.at, "a backtick is not closed")
        body: Body = []
        if not _ESCAPE_IN_BACKTICKS.search(quoted[1]):
            limit, self.at, self.limit = self.limit, quoted.start(1), quoted.end(1)
            body = self._inner_body()
            if not self.at_end:
                raise Unreadable(self.at, "this is out of place")
            self.limit = limit
        self.at = quoted.end()
        return Substitution(quoted.start(), quoted.end(), "`", body, always_runs)

    def _inner_body(self) -> Body:
        """A new line in a substitution does not begin a here-document from outside it."""
        outer, self._here_documents = self._here_documents, []
        body = self._read_body()
        self._here_documents = outer + self._here_documents
        return body
