"""One entry of a crontab, as the keys of a job."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from string import Template
from typing import Any, NamedTuple

from quzenixd.config.crontab import formats
from quzenixd.config.crontab.guards import Guarded
from quzenixd.config.crontab.lines import CrontabEntry, split_at_percent
from quzenixd.config.crontab.rewrites import as_script, rewrite
from quzenixd.config.crontab.times import read_times
from quzenixd.config.references import REFERENCE_IN_COMMAND
from quzenixd.config.values import mailboxes
from quzenixd.core.calendar.schedule import REBOOT, parse_zone
from quzenixd.shell.forms import SH, form_of
from quzenixd.text.safety import one_line

_NO_LIMIT = "36500d"
_SLEEP = re.compile(r"\bsleep\b[^;&|]{0,60}?\b([0-9]{1,5})([mh]?)\b(?![^;&|]{0,60}[0-9])")  # with its last number
_SLEEP_UNITS = {"": 1, "m": 60, "h": 3600}
_USUAL_PATIENCE_SECONDS = 3600  # before an attempt is overdue
_AS_A_SCRIPT = "it is a script, so that a failed stage or program counts. With `set +e` it goes on as it did"
_MAY_NEVER_RUN = (
    "with max_age_seconds: 0, nobody is told if its guard stays false. If that means trouble, remove the key"
)
_RUNS_SELDOM = (
    "its guard reads the date, so max_age_seconds lets it skip slots for more than a month before you are told"
)
_IS_WRAPPED = re.compile(r"\bquzenixd\s+wrap\s")
_OPTION = re.compile(r"(-\S*)[ \t]*")


class CronMail(NamedTuple):
    to: tuple[str, ...]
    sender: str


@dataclass
class ImportedJob:
    number: int  # of its line
    written: str  # the command, as cron ran it
    keys: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    mail: CronMail | None = None
    mails_output: bool = True
    changes: list[str] = field(default_factory=list)  # to its command
    notes: list[str] = field(default_factory=list)


def read_job(entry: CrontabEntry, *, system: bool, owner: str) -> ImportedJob:
    """Reads one line's job or raises ValueError. `owner` gets the mail where the crontab names nobody."""
    job, variables = ImportedJob(entry.number, ""), dict(entry.variables)
    if entry.comment:
        job.keys["description"] = _literal(one_line(entry.comment, 200))
    _add_times(job, entry.times, variables.pop("CRON_TZ", None))

    user, rest = formats.split_user(entry.rest) if system else (owner, entry.rest)
    if system:
        job.keys["user"] = user
    _add_command(job, _take_options(job, rest), variables.pop("SHELL", "") or SH)
    if variables.get("HOME"):
        job.keys["cwd"] = _literal(variables["HOME"])

    known = variables | {"USER": user, "LOGNAME": user}  # cronie fills these into the addresses
    to, sender = variables.get("MAILTO", user), variables.get("MAILFROM", "")
    _add_mail(job, Template(to[:2000]).safe_substitute(known), Template(sender[:2000]).safe_substitute(known))
    job.env = {name: value for name, value in variables.items() if value or name not in ("MAILTO", "MAILFROM")}
    return job


def _add_times(job: ImportedJob, text: str, zone: str | None) -> None:
    times = read_times(text, parse_zone(zone or "UTC"))
    job.keys["schedule"] = times.schedule
    job.notes += times.notes
    if zone:
        job.keys["timezone"] = parse_zone(zone).key
    if not times.enabled:
        job.keys["enabled"] = False
    if times.schedule.lower() == REBOOT:  # it may be a server, which never ends
        job.keys |= {"timeout_seconds": _NO_LIMIT, "warn_after_seconds": _NO_LIMIT}
        job.notes.append("it first runs at the next boot, and has no time limit. Stopping quzenixd ends it")


def _take_options(job: ImportedJob, rest: str) -> str:
    """Applies the options of cronie and of the BSDs' crons to the job, and returns the rest of the line."""
    at = 0
    while option := _OPTION.match(rest, at):
        if not re.fullmatch("-[nqs]+", option[1]):
            raise ValueError("the command starts with an option other than -n, -q or -s")
        if "n" in option[1]:
            job.mails_output = False
        if "s" in option[1]:
            job.keys["overlap"] = "skip"
        at = option.end()
    return rest[at:]


def _add_command(job: ImportedJob, text: str, shell: str) -> None:
    job.written, stdin = split_at_percent(text)
    if not job.written.strip() or REFERENCE_IN_COMMAND.search(job.written):
        raise ValueError("the command is empty, or holds what would be read as a secret's reference")
    rewritten = rewrite(job.written, shell, has_input=bool(stdin))
    if rewritten.guard:
        _add_condition(job, rewritten.guard, may_be_a_server=rewritten.was_in_background)
    job.keys["command"], job.changes = rewritten.command, rewritten.changes
    job.keys |= rewritten.priority
    if rewritten.was_in_background:
        job.keys["timeout_seconds"] = _NO_LIMIT  # it may be a server
    if rewritten.is_behind_a_lock:
        job.keys["overlap"] = "skip"
    if rewritten.doubt:
        job.notes.append(rewritten.doubt)
    if _IS_WRAPPED.search(job.written):
        job.notes.append("it calls `quzenixd wrap`, so a failure is told of twice. Keep only the command after --")
    sleeps = sum(int(number) * _SLEEP_UNITS[unit] for number, unit in _SLEEP.findall(job.written[:4000]))
    if sleeps > _USUAL_PATIENCE_SECONDS / 4:
        job.keys.setdefault("warn_after_seconds", sleeps + _USUAL_PATIENCE_SECONDS)
    if stdin:
        job.keys["stdin"] = _literal(stdin)
        job.notes.append("a bare % ends the command, and the rest is its input, as under cron: was \\% meant?")
    takes_the_rules = form_of(f"#!{shell}").kind == "script" and not re.search(r"\s|\$\{", shell)
    if takes_the_rules and (rewritten.is_script or (rewritten.needs_the_rules and shell != SH)):
        for key in job.keys.keys() & {"only_if", "command"}:
            job.keys[key] = as_script(job.keys[key], shell, is_question=key == "only_if")
        job.changes.append(_AS_A_SCRIPT)
    elif shell != SH:
        job.keys["shell"] = _literal(shell)


def _add_condition(job: ImportedJob, guard: Guarded, *, may_be_a_server: bool) -> None:
    job.keys["only_if"] = guard.condition
    if not guard.may_mean_trouble or (may_be_a_server and guard.is_only_a_lock):
        job.keys["max_age_seconds"] = 0
        job.notes.append(_MAY_NEVER_RUN)
    elif guard.reads_the_date:
        job.keys["max_age_seconds"] = "40d"
        job.notes.append(_RUNS_SELDOM)


def _add_mail(job: ImportedJob, to: str, sender: str) -> None:
    if not to.strip():
        return
    recipients = _addresses(to)
    if not recipients:
        recipients = [address for part in to.replace(",", " ").split() for address in _addresses(part)]
        job.notes.append(
            f"MAILTO is not a list of mail addresses, so this job tells {', '.join(recipients) or 'nobody'}"
        )
    senders = _addresses(sender)
    if sender and not senders:
        job.notes.append("MAILFROM is not a mail address, so it is left out")
    if recipients:
        job.mail = CronMail(tuple(recipients), senders[0] if senders else "")


def _addresses(text: str) -> list[str]:
    with suppress(ValueError):
        return mailboxes(text)
    return []


def _literal(text: str) -> str:
    return text.replace("${", "$${")
