"""Writes imported jobs as YAML, each under a comment that says how it differs from its line."""

import textwrap
from typing import Any

import yaml

from quzenixd.config.crontab.inherited import READ_BY_CRON
from quzenixd.config.crontab.jobs import CronMail, ImportedJob
from quzenixd.config.crontab.names import Line, names_for
from quzenixd.core import variables

_HEADER = "# Imported from a crontab. Until its lines are removed there, cron runs them too.\n"
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # PyYAML can be built without its C parts
_COMMENT_WIDTH = 110


def as_yaml(jobs: list[ImportedJob], inherited: set[str]) -> str:
    """Writes the jobs as a config. `inherited` has the names that are set before the crontab's own."""
    channels: dict[CronMail, str] = {}
    for job in jobs:
        if job.mail:
            channels.setdefault(job.mail, f"mail-{len(channels) + 1}" if channels else "mail")
    first = jobs[0].env if jobs else {}
    common = {name: value for name, value in first.items() if all(job.env.get(name) == value for job in jobs)}

    defaults = {"idempotent": False, "overlap": "allow", "notify_on_output": bool(channels)}
    text = _HEADER
    if channels:
        text += _dump({"channels": {name: _channel(mail) for mail, name in channels.items()}})
    text += _dump(
        {"defaults": defaults | {"env_file": [f"-{path}" for path in READ_BY_CRON], "env": _plain(common, inherited)}}
    )
    names = names_for([Line(job.written, job.keys["schedule"], job.keys.get("user", "")) for job in jobs])
    entries = [
        _comment(job) + _dump({name: _keys(job, channels, common, inherited)})
        for name, job in zip(names, jobs, strict=True)
    ]
    return text + "jobs:\n" + "\n".join(map(_indented, entries))


def _channel(mail: CronMail) -> dict[str, Any]:
    return {"type": "sendmail", "to": list(mail.to)} | ({"from": mail.sender} if mail.sender else {})


def _keys(
    job: ImportedJob, channels: dict[CronMail, str], common: dict[str, str], inherited: set[str]
) -> dict[str, Any]:
    keys = dict(job.keys)
    if len(channels) != bool(job.mail):  # else the default, which is every channel, is right
        keys["notify"] = [channels[job.mail]] if job.mail else []
    if channels and not (job.mail and job.mails_output):
        keys["notify_on_output"] = False
    if own := {name: value for name, value in job.env.items() if name not in common}:
        keys["env"] = _plain(own, inherited | common.keys())
    return keys


def _plain(env: dict[str, str], earlier: set[str]) -> dict[str, str]:
    """Escapes the values, since cron replaces no $NAME in a variable."""
    written, names = {}, set(earlier)
    for name, value in env.items():
        written[name] = variables.escaped(value, names)
        names.add(name)
    return written


def _comment(job: ImportedJob) -> str:
    lines = []
    for text in [*(f"Changed: {change}." for change in job.changes), *(f"Note: {note}." for note in job.notes)]:
        lines += textwrap.wrap(text.replace("?.", "?"), _COMMENT_WIDTH)
    if job.changes:
        lines.append(f"It was: {job.written}")
    return "".join(f"# {''.join(c if c.isprintable() else ' ' for c in line)}\n" for line in lines)


def _dump(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)


def _indented(text: str) -> str:
    """Indents the text without textwrap, which also takes other characters for the end of a line."""
    return "".join(f"  {line}\n" if line else "\n" for line in text.removesuffix("\n").split("\n"))
