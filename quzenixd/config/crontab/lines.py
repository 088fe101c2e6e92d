"""Splits a crontab into its entries, each with the variables and the comment above it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from quzenixd.config.crontab import formats

_VARIABLE = re.compile(r"""("[^"=]+"|'[^'=]+'|[^\s="']+)[ \t]*=[ \t]*(.*)""")
_ENTRY = re.compile(r"-?(@\w+|(?:\S+[ \t]+){4}\S+)[ \t]+(\S.*)")  # to cronie, a leading - means no log
_NOT_PROSE = re.compile(r"@\w+|[0-9*][0-9*/,-]*\s+[0-9*]|m\s+h\s+dom|.*=")
_MOST_COMMENT_LINES = 5
_MOST_COPIED = 4 << 20  # characters of variables, summed over the entries
_ONLY_VARIABLES_NOW = {
    "RANDOM_DELAY": "RANDOM_DELAY is now only a variable: H in a schedule spreads start times",
    "CONTENT_TYPE": "CONTENT_TYPE is now only a variable",
    "CONTENT_TRANSFER_ENCODING": "CONTENT_TRANSFER_ENCODING is now only a variable",
}


class CrontabEntry(NamedTuple):
    number: int
    text: str
    times: str
    rest: str
    variables: dict[str, str]
    comment: str


class Remark(NamedTuple):
    number: int
    text: str
    refused_line: str | None = None  # if nothing of the line was imported


def read_lines(text: str, defaults: dict[str, str]) -> Iterator[CrontabEntry | Remark]:
    variables, comments, copied = dict(defaults), list[str](), 0
    for number, whole_line in enumerate(re.split(r"\r\n|\n|\r", text), 1):
        line, above, comments = whole_line.strip(" \t"), comments, []
        try:
            if line.startswith("#"):
                comment = line.lstrip("# \t")
                if comment and not _NOT_PROSE.match(comment):
                    comments = [*above, comment][-_MOST_COMMENT_LINES:]
            elif re.search(r"[\x00\ud800-\udfff\ufffd]", line):
                raise ValueError("this line is not UTF-8 text")
            elif line and line[0] not in "0123456789*@~-" and (variable := _VARIABLE.fullmatch(line)):
                if note := _set(variables, _unquoted(variable[1]), _unquoted(variable[2])):
                    yield Remark(number, note)
            elif line:
                times, rest = _split(line)
                if copied <= _MOST_COPIED:
                    copied += sum(len(name) + len(value) + 10 for name, value in variables.items())
                if copied > _MOST_COPIED:
                    raise ValueError("there are too many variables for so many jobs")
                yield CrontabEntry(number, line, times, rest, dict(variables), " ".join(above))
        except ValueError as error:
            yield Remark(number, str(error), line)


def split_at_percent(text: str) -> tuple[str, str]:
    """The first bare % ends the command, and each later one is a newline of its input."""
    command = re.match(r"(?:\\.|[^%])*", text)
    assert command
    stdin = re.sub(r"(?<!\\)%", "\n", text[command.end() + 1 :]).replace("\\%", "%")
    if stdin and not stdin.endswith("\n"):
        stdin += "\n"
    # Only in the command does cron also read two backslashes as one.
    return re.sub(r"\\([\\%])", r"\1", command[0]), stdin


def _split(line: str) -> tuple[str, str]:
    formats.refuse_anacron(line)
    entry = _ENTRY.fullmatch(line)
    if entry is None or not entry[2].strip():
        raise ValueError("it is neither a variable nor five time fields and a command")
    if not entry[1].startswith("@"):
        formats.refuse_sixth_field(entry[2])
    return " ".join(entry[1].split()), entry[2]


def _set(variables: dict[str, str], name: str, value: str) -> str | None:
    if re.search(r"\s", name):
        raise ValueError("a variable's name cannot hold a space")
    if name in ("CRON_TZ", "TZ") and len(value.split()) > 1:
        raise ValueError(f"cron takes {name} only on a line of its own. In the config, a job's zone is its `timezone`")
    if name in ("HOME", "SHELL") and value.startswith("~"):
        raise ValueError(f"cron does not expand ~ in {name}: write the whole path")
    if name in ("LOGNAME", "USER"):
        return f"{name} is left out: it is the name of the user that runs the job"
    variables[name] = value
    return _ONLY_VARIABLES_NOW.get(name)


def _unquoted(text: str) -> str:
    quoted = re.fullmatch(r"""(['"])(.*)\1""", text, re.DOTALL)
    return quoted[2] if quoted else text
