"""Reads a whole crontab, and names what could not be carried over."""

import re
from pathlib import Path
from typing import NamedTuple

from quzenixd.config.crontab import formats, inherited
from quzenixd.config.crontab.document import as_yaml
from quzenixd.config.crontab.jobs import ImportedJob, read_job
from quzenixd.config.crontab.lines import CrontabEntry, Remark, read_lines
from quzenixd.text.safety import one_line

MOST_BYTES = 1 << 20
_USER_COLUMN = "it seems to have a user before the command. If so, pass --system. If that is a program, give its path"
_TELLS_NOBODY = "MAILTO names nobody, so nobody is told when it fails. To hear of failures only, remove its notify"


class Imported(NamedTuple):
    yaml: str
    notes: list[str]
    unread: int  # lines that have no counterpart in the config


def import_crontab(text: str, *, system: bool, owner: str, root: Path = Path("/")) -> Imported:
    """Turns a crontab into a config.

    `owner` gets the mail where the crontab sets no MAILTO. Cron's own settings are looked for under `root`.
    """
    lines = list(read_lines(text, inherited.default_variables(root)))
    entries = [line for line in lines if isinstance(line, CrontabEntry)]
    remarks = [line for line in lines if isinstance(line, Remark)]
    odds: list[formats.Odds] = ["no"] * len(entries)
    if not system:
        odds = formats.odds_of_a_user([(entry.rest, entry.variables.get("PATH", "")) for entry in entries])
    has_user_column = formats.has_user_column(odds)

    jobs = []
    for entry, of_a_user in zip(entries, odds, strict=True):
        try:
            if of_a_user != "no" and has_user_column:
                raise ValueError(_USER_COLUMN)
            job = read_job(entry, system=system, owner=owner)
        except ValueError as error:
            remarks.append(Remark(entry.number, str(error), entry.text))
            continue
        if of_a_user != "no":
            job.notes.append(_USER_COLUMN)
        jobs.append(job)

    has_mail = any(job.mail for job in jobs)
    for job in jobs:
        if has_mail and not job.mail:
            job.notes.append(_TELLS_NOBODY)
        remarks += [Remark(job.number, f"changed: {change}") for change in job.changes]
        remarks += [Remark(job.number, note) for note in job.notes]

    notes = [_worded(remark) for remark in sorted(remarks, key=lambda remark: remark.number)]
    unread = sum(remark.refused_line is not None for remark in remarks)
    return Imported(
        as_yaml(jobs, inherited.names(root)), notes + _general_notes(jobs, system=system, owner=owner), unread
    )


def _worded(remark: Remark) -> str:
    if remark.refused_line is None:
        return f"line {remark.number}: {remark.text}"
    # Only up to the program, since an argument or a value may be a password.
    words = re.sub("=.*", "=…", remark.refused_line[:200]).split()
    excerpt = one_line(" ".join(words[: 2 if remark.refused_line.startswith("@") else 6]), 60)
    return f"line {remark.number}: not imported: {remark.text}: {excerpt}"


def _general_notes(jobs: list[ImportedJob], *, system: bool, owner: str) -> list[str]:
    if not jobs:
        return ["no job was imported"]
    notes = [
        "unlike cron, quzenixd ends a run after 23 h (timeout_seconds), runs at most 10 side by side, "
        "and runs a slot up to 1 h late after downtime (catch_up_seconds)"
    ]
    if system:
        notes.append("user: needs a daemon that runs as root")
    else:
        notes.append(f"the jobs run as the daemon's user: add `user: {owner}` to keep yours")
    if any(job.mail for job in jobs):
        notes.append("mail goes through the local sendmail, and now also when a job fails")
    else:
        notes.append("there is no mail, so nobody is told when a job fails: add a channel")
    return [*notes, "cron still runs the original: remove its lines when you start quzenixd"]
