"""Turns a crontab into a config that does what Debian's cron did with it."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any
from zlib import crc32

import yaml

from quzenixd.config.references import REFERENCE_IN_COMMAND
from quzenixd.config.values import mailboxes
from quzenixd.core.schedule import parse_schedule, parse_zone
from quzenixd.text.safety import one_line

MOST_BYTES = 1 << 20
_VARIABLE = re.compile(r"""("[^"=]+"|'[^'=]+'|[^\s="']+)[ \t]*=[ \t]*(.*)""")
_ENTRY = re.compile(r"(@\w+|(?:\S+[ \t]+){4}\S+)[ \t]+(\S.*)")
_TESTS = r"test|\[\[?|command -v|which|grep -q\w*|pgrep|mountpoint"
_GUARD = re.compile(rf"(?:^|[;({{&/]\s*)(?:{_TESTS})\s[^|;]*&&(?!.*\|\|)")
_NOISE = {"cd", "test", "[", "[[", "command", "which", "export", "sleep", "if", "set", "umask", ".", "source"}
_LEAD_IN = re.compile(
    r"nice|ionice|sudo|env|exec|nohup|timeout|flock|chronic|then|sh|bash|python[0-9.]*|php[0-9.]*|perl|ruby|node"
    r"|[-0-9].*|.*[=$].*|.*\.lock"
)
_HEADER = "# Imported from a crontab. Until its lines are removed there, cron runs them too.\n"


@dataclass
class Imported:
    yaml: str = ""
    notes: list[str] = field(default_factory=list)
    unread: int = 0  # lines that have no counterpart in the config


def import_crontab(text: str, *, system: bool, owner: str) -> Imported:
    """`owner` gets the mail where the crontab sets no MAILTO."""
    reading = _Reading(system, owner)
    for number, line in enumerate(re.split(r"\r\n|\n|\r", text), 1):
        try:
            reading.take(number, line.strip(" \t"))
        except ValueError as error:
            reading.result.unread += 1
            reading.note(number, f"not imported: {error}: {_excerpt(line)}")
    return reading.finish()


def _excerpt(line: str) -> str:
    """Up to any `=`, since a value may be a password."""
    return one_line(re.sub("=.*", "=…", line[:200]), 60)


class _Reading:
    def __init__(self, system: bool, owner: str) -> None:
        self.result = Imported()
        self._system, self._owner = system, owner
        self._variables = {"PATH": "/usr/bin:/bin"}
        self._comments: list[str] = []
        self._jobs: list[tuple[int, dict[str, Any]]] = []
        self._channels: dict[tuple[tuple[str, ...], str], str] = {}
        self._variables_written = 0

    def note(self, number: int, text: str) -> None:
        self.result.notes.append(f"line {number}: {text}")

    def take(self, number: int, line: str) -> None:
        comments, self._comments = self._comments, []
        if line.startswith("#"):
            comment = line.lstrip("# \t")
            not_prose = re.match(r"(@\w+|[0-9*][0-9*/,-]*\s+[0-9*]|m\s+h\s+dom|.*=)", comment)
            self._comments = [*comments[-4:], comment] if comment and not not_prose else []
        elif re.search(r"[\x00\ud800-\udfff\ufffd]", line):
            raise ValueError("this line is not UTF-8 text")
        elif line and line[0] not in "0123456789*@" and (variable := _VARIABLE.fullmatch(line)):
            self._set(number, _unquoted(variable[1]), _unquoted(variable[2]))
        elif line.lower().startswith("@every"):
            raise ValueError("cron has no @every: add this job to the config by hand")
        elif entry := _ENTRY.fullmatch(line):
            self._jobs.append((number, self._job(number, " ".join(entry[1].split()), entry[2], comments)))
        elif line:
            raise ValueError("it is neither a variable nor five time fields and a command")

    def _set(self, number: int, name: str, value: str) -> None:
        if re.search(r"\s", name):
            raise ValueError("a variable's name cannot hold a space")
        if name in ("RANDOM_DELAY", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING"):
            self.note(number, f"{name} is now only a variable" + (": H spreads start times" if "DELAY" in name else ""))
        if name in ("LOGNAME", "USER"):
            self.note(number, f"{name} is left out: it is the name of the user that runs the job")
        else:
            self._variables[name] = value

    def _job(self, number: int, schedule: str, rest: str, comments: list[str]) -> dict[str, Any]:
        variables = dict(self._variables)
        zone = variables.pop("CRON_TZ", None)
        schedule = self._without_long_steps(number, schedule)
        parse_schedule(schedule, parse_zone(zone or "UTC"))
        job: dict[str, Any] = {"description": _literal(one_line(" ".join(comments), 200))} if comments else {}
        job["schedule"] = schedule
        if zone:
            job["timezone"] = parse_zone(zone).key
        if self._system:
            user, *command_part = rest.split(maxsplit=1)
            if not command_part or not re.fullmatch(r"[\w.@-]+\$?", user):
                raise ValueError("a system crontab has a user before the command (without one, drop --system)")
            job["user"], rest = user, command_part[0]
        elif re.match(r"(root|www-data|nobody)[ \t]", rest):
            self.note(number, "the command starts with a user's name: for a system crontab, pass --system")
        job["command"], stdin = _split_at_percent(rest)
        if not job["command"].strip() or REFERENCE_IN_COMMAND.search(job["command"]):
            raise ValueError("the command is empty, or holds what would be read as a secret's reference")
        if stdin:
            job["stdin"] = _literal(stdin)
            if re.search(r"\+['\"]?$", job["command"]):
                self.note(number, "a bare % ends the command here, as it did under cron: was \\% meant?")
        if _GUARD.search(job["command"][:2000]):
            self.note(
                number, "when its guard (… &&) is false the job now fails; cron ignored that. Use `if …; then …; fi`"
            )
        if variables.get("SHELL", "/bin/sh") not in ("/bin/sh", ""):
            job["shell"] = _literal(variables["SHELL"])
        if variables.get("HOME"):
            job["cwd"] = _literal(variables["HOME"])
        job["notify"] = self._mail(
            number, variables.pop("MAILTO", job.get("user", self._owner)), variables.pop("MAILFROM", "")
        )
        variables.pop("SHELL", None)
        self._variables_written += len(variables)
        if self._variables_written > 200_000:
            raise ValueError("there are too many variables for so many jobs")
        job["env"] = {name: _literal(value) for name, value in variables.items()}
        return job

    def _without_long_steps(self, number: int, schedule: str) -> str:
        """To cron, a step longer than its field means the field's first value."""
        fields = schedule.split()
        for index, (text, size) in enumerate(zip(fields, (60, 24, 31, 12), strict=False)):
            if re.fullmatch(r"\*/[0-9]{1,9}", text) and int(text[2:]) > size:
                fields[index] = f"*/{size}"
                self.note(number, f"cron read {text} as */{size}, and so does the config: was @every meant?")
        return " ".join(fields)

    def _mail(self, number: int, to: str, sender: str) -> list[str]:
        if not to.strip():
            return []
        try:
            addresses = tuple(mailboxes(to)), mailboxes(sender)[0] if sender else ""
        except ValueError:
            self.note(number, "MAILTO or MAILFROM is not a mail address, so this job tells nobody")
            return []
        return [self._channels.setdefault(addresses, f"mail-{len(self._channels) + 1}" if self._channels else "mail")]

    def finish(self) -> Imported:
        jobs = dict(zip(_names([job for _, job in self._jobs]), (job for _, job in self._jobs), strict=True))
        defaults: dict[str, Any] = {"idempotent": False, "overlap": "allow", "notify_on_output": bool(self._channels)}
        defaults["env"] = _take_common_variables(list(jobs.values()))
        for job in jobs.values():
            if job["notify"] == list(self._channels.values()):
                del job["notify"]
            elif not job["notify"]:
                job["notify_on_output"] = False
        channels = {
            name: {"type": "sendmail", "to": list(to)} | ({"from": sender} if sender else {})
            for (to, sender), name in self._channels.items()
        }
        document = ({"channels": channels} if channels else {}) | {"defaults": defaults, "jobs": jobs}
        self.result.yaml = _HEADER + yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1 << 20)
        self.result.notes += self._general_notes()
        return self.result

    def _general_notes(self) -> list[str]:
        if not self._jobs:
            return ["the crontab has no jobs"]
        notes = [
            "unlike cron, quzenixd ends a run after 23 h (timeout_seconds), runs at most 10 side by side, "
            "and runs a slot up to 1 h late after downtime (catch_up_seconds)",
            "user: needs a daemon that runs as root"
            if self._system
            else f"the jobs run as the daemon's user: add `user: {self._owner}` to keep yours",
            "mail goes through the local sendmail, and now also when a job fails"
            if self._channels
            else "there is no mail, so nobody is told when a job fails: add a channel",
        ]
        return [*notes, "cron still runs the original: remove its lines when you start quzenixd"]


def _take_common_variables(jobs: list[dict[str, Any]]) -> dict[str, str]:
    first = jobs[0]["env"] if jobs else {}
    common = {name: value for name, value in first.items() if all(job["env"].get(name) == value for job in jobs)}
    for job in jobs:
        if own := {name: value for name, value in job.pop("env").items() if name not in common}:
            job["env"] = own
    return common


def _unquoted(text: str) -> str:
    quoted = re.fullmatch(r"""(['"])(.*)\1""", text, re.S)
    return quoted[2] if quoted else text


def _literal(text: str) -> str:
    return text.replace("${", "$${")


def _split_at_percent(text: str) -> tuple[str, str]:
    """The first bare % ends the command, and each later one is a newline of its input."""
    command = re.match(r"(?:\\.|[^%])*", text)
    assert command
    stdin = re.sub(r"(?<!\\)%", "\n", text[command.end() + 1 :]).replace("\\%", "%")
    if stdin and not stdin.endswith("\n"):
        stdin += "\n"
    # Only in the command does cron also read two backslashes as one.
    return re.sub(r"\\([\\%])", r"\1", command[0]), stdin


def _names(jobs: list[dict[str, Any]]) -> list[str]:
    """From the command, so that a name does not depend on where its line stands."""
    stems = [_stem(job["command"]) for job in jobs]
    shared = {stem for stem, count in Counter(stems).items() if count > 1}
    used: Counter[str] = Counter()
    names = []
    for stem, job in zip(stems, jobs, strict=True):
        line = repr([job.get(key) for key in ("schedule", "user", "command", "stdin")])
        name = f"{stem}.{crc32(line.encode()) & 0xFFFF:04x}" if stem in shared else stem
        used[name] += 1
        names.append(name if used[name] == 1 else f"{name}.{used[name]}")
    return names


def _stem(command: str) -> str:
    """The program that does the work, with a first argument that tells it apart and cannot be a credential."""
    for part in re.split(r"&&|\|\||[;|(){}]", re.sub(r"[0-9&]?>>?\s*\S+|\s#.*", " ", command[:500])):
        words = [word.strip("'\"") for word in part.split()]
        while words and _LEAD_IN.fullmatch(PurePosixPath(words[0]).name):
            del words[0]
        if not words or PurePosixPath(words[0]).name in _NOISE:
            continue
        subcommand = [word for word in words[1:2] if re.fullmatch(r"[a-z][a-z:_-]{0,19}", word)]
        hosts = [host for word in words for host in re.findall(r"^https?://(?:.*@)?([^/:?#]+)", word)]
        paths = [PurePosixPath(word).name for word in words[1:] if word.startswith("/")]
        program = re.sub(r"\.(sh|py|php|pl|rb|js)$", "", PurePosixPath(words[0]).name)
        text = "-".join([program, *(subcommand + hosts + paths)[:1]])
        if stem := re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", text.lower()))[:40].strip("-"):
            return stem
    return "job"
