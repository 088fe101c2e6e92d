"""From the main file and those it includes to one Config."""

import os
import socket
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from quzenixd.alerts.channels import TYPES, channel_class
from quzenixd.alerts.channels.channel import Channel
from quzenixd.alerts.channels.oauth import OAuth
from quzenixd.config import access, digests, host_zone, job_list, templates, tree
from quzenixd.config.job_list import JobFile
from quzenixd.config.jobs import JobBuilder, read_defaults, unknown_channel
from quzenixd.config.layers import Layer
from quzenixd.config.reader import Findings, Place, Reader, settle
from quzenixd.config.settings import Config, HttpLimits, ReportSettings, Web
from quzenixd.config.sources import RULES, Sources
from quzenixd.config.tree import Node
from quzenixd.config.values import SHORTEST_KEY
from quzenixd.config.watched_files import WatchedFile
from quzenixd.config.windows import Calendars, read_window
from quzenixd.core.calendar.schedule import parse_schedule
from quzenixd.core.calendar.windows import Period
from quzenixd.core.model.job import Command, Job, Request
from quzenixd.core.model.keys import Key, keys_of
from quzenixd.core.secrets import Masker, Secret
from quzenixd.errors import BadConfig, Problem
from quzenixd.host import files
from quzenixd.host.state_folder import StateFolder

INCLUDED_KEYS = {name: keys_of(Config)[name] for name in ("jobs", "defaults")}
TYPE_KEY = Key(tuple(TYPES), "The kind of channel", None)
NO_CHANNELS = "there are no channels, so alerts are only logged"
_FOR_NO_JOBS = "for no jobs, write `jobs: {}`"


@dataclass(frozen=True)
class Loaded:
    config: Config
    sources: Sources
    out_of_reach: list[Problem]  # errors to a daemon, warnings to `check`
    changed: list[Problem]  # places that mean something else than they did in 2.0.0
    tolerated: list[Problem]  # errors, had it not been loaded leniently
    without_jobs: list[Problem]  # files that do not say what jobs they have
    watched_files: list[WatchedFile]
    variables: set[str]  # of this process, that it uses. A name may have wildcards

    def masking_token(self, folder: StateFolder) -> "Loaded":
        """Also masks the token that was made for the web page, which a job of the daemon's user can read."""
        with suppress(OSError):
            if token := (folder.read("token") or b"").decode(errors="replace").strip():
                return replace(self, config=replace(self.config, masker=self.config.masker.including([token])))
        return self

    def emptied(self, before: Sources) -> list[Problem]:
        """A file that was cut short, or whose template had nothing to loop over, must not remove its jobs."""
        return [problem for problem in self.without_jobs if problem.file in before.with_jobs]

    def objections(self) -> list[Problem]:
        """Returns why a daemon in this process's place would not take the config."""
        return self.out_of_reach + (self.sources.writable_by_others() if os.geteuid() == 0 else [])

    @property
    def warnings(self) -> list[str]:
        config = self.config
        warnings = [] if config.channels else [NO_CHANNELS]
        if config.max_requests_per_host >= config.max_concurrent_requests > 1:
            warnings.append("max_requests_per_host is not below max_concurrent_requests: one host can take every place")
        if config.web and any(len(secret) < SHORTEST_KEY for secret in config.web.secrets):
            warnings.append(f"a web token of fewer than {SHORTEST_KEY} characters can be guessed")
        if not config.database and any(job.nodes for job in config.jobs.values()):
            warnings.append("nodes has no effect without a shared database: every job runs here")
        if blind := [name for name, job in config.jobs.items() if _searches_no_body(job)]:
            others = f" and {len(blind) - 1} more" if blind[1:] else ""
            warnings.append(
                f"reject_output checks nothing in {blind[0]}{others}: an answer to HEAD has no body. Use GET"
            )
        return warnings


def _searches_no_body(job: Job) -> bool:
    return isinstance(job.action, Request) and job.action.method == "HEAD" and bool(job.action.reject_output)


def load(sources: Sources, *, lenient: bool = False, wants_changes: bool = False) -> Loaded:
    """Raises BadConfig with every error. What is only out of reach becomes the fault of its job or channel.

    With `lenient`, what a config can run with is tolerated, so that a new rule stops no job. A reference whose value
    is refused then counts as out of reach, since the text may be the same that ran yesterday.
    `wants_changes` says that the caller reads `changed`, which takes time to fill.
    """
    findings = Findings(wants_changes=wants_changes, has_old_rules=sources.rules < RULES)
    try:
        return _attempt(sources, findings, lenient)
    except BadConfig as error:
        problems = templates.said_once(error.problems, findings.items)
        if lenient and (unfit := _blamed_references(findings, error.problems)):
            without = Findings(wants_changes=wants_changes, has_old_rules=findings.has_old_rules, unfit=unfit)
            with suppress(BadConfig):
                return replace(_attempt(sources, without, lenient), tolerated=problems)
        raise BadConfig(*problems) from None


def _blamed_references(findings: Findings, masked: Sequence[Problem]) -> dict[Place, str]:
    """Returns, for each error, the references at its key or below it."""
    faulty = {(problem.file, problem.key) for problem in findings.errors}
    messages = {(problem.file, problem.key): problem.message for problem in masked}
    blamed = {}
    for file, key in findings.with_references:
        above = key
        while above and (file, above) not in faulty:
            above = above.rpartition(".")[0]
        if above and (file, above) in messages:
            blamed[file, key] = messages[file, above]
    return blamed


def _attempt(sources: Sources, findings: Findings, lenient: bool) -> Loaded:
    try:
        return _Loading(sources, findings, lenient).result()
    except BadConfig:
        raise
    except Exception as error:  # noqa: BLE001
        # Whatever a file provokes, the jobs go on under the last good config. The error's text may hold a secret.
        message = f"it could not be read (unexpected {type(error).__name__}): undo the latest change"
        raise BadConfig(Problem(str(sources.main), 0, "", message)) from None


def load_nothing() -> Loaded:
    """Returns a config with no jobs, no channels and the built-in defaults."""
    return load(Sources.of_text("jobs: {}"), lenient=True)


def _masked(problems: list[Problem], masker: Masker) -> list[Problem]:
    messages = {message: masker.text(message) for message in {problem.message for problem in problems}}
    return [problem._replace(message=messages[problem.message]) for problem in problems]


def _with_secrets_hidden(job: Job, definition: Mapping[str, object], masker: Masker) -> Job:
    """Takes them out of the labels and the digest once, here, so that no page, alert or verb has to think of it."""
    digest = digests.without_secrets(definition, masker)
    if digest is None:
        return job
    description = job.description and masker.text(job.description)
    runbook = job.runbook and masker.text(job.runbook)
    work = digests.work_of(definition)
    work_digest = digest if work is definition else digests.without_secrets(work, masker) or job.work_digest
    return replace(job, description=description, runbook=runbook, digest=digest, work_digest=work_digest)


class _Loading:
    def __init__(self, sources: Sources, findings: Findings, lenient: bool) -> None:
        self._sources, self._lenient, self._budget = sources, lenient, tree.ParseBudget()
        self._findings = findings
        self._without_jobs: list[Problem] = []
        self._unknown_windows: list[str] = []
        self._main = Reader(sources.main, self._findings)

    def result(self) -> Loaded:
        top = self._top_entries(self._main, self._sources.main)
        found = self._main.section(top, keys_of(Config), "")
        settings, _ = settle(found, keys_of(Config))
        if found.get("database") is not None:
            settings.setdefault("database", Secret(""))  # out of reach must not mean SQLite
        if self._main.wants_changes and settings.get("database"):
            self._note_database_query(settings["database"], top["database"].line)
        settings["timezone"] = settings.get("timezone") or self._host_zone()
        settings["node"] = settings.get("node") or socket.gethostname()
        limits = HttpLimits(**self._plain_section(top.get("http_limits"), HttpLimits, "http_limits")[0])
        windows = self._windows(top.get("windows"), settings["timezone"])
        calendars = Calendars(windows)
        channels = self._channels(top.get("channels"), calendars, settings.get("proxy"))
        if problem := unknown_channel(settings.get("daemon_notify", ()), tuple(channels)):
            self._main.error(top["daemon_notify"].line, "daemon_notify", problem)
        report = self._report(top.get("report"), settings["timezone"], channels)
        web_on = "web" in top and not top["web"].null and str(top["web"].value).lower() not in ("off", "false", "no")
        web = self._web(top["web"]) if web_on else None
        settings["peers"] = access.read_peers(self._main, top.get("peers"), self._plain_section)
        quiet = {name: channel.quiet_during for name, channel in channels.items() if channel}
        builder = JobBuilder(settings["timezone"], tuple(channels), limits, web_on, calendars, quiet)
        defaults = read_defaults(self._main, top.get("defaults"))
        blank = Layer(self._main, "defaults", 0, {}, {"command": ("true",), "schedule": None})
        template = builder.build("", Command, [defaults, blank])
        job_files = [JobFile(self._main, self._job_entries(self._main, top), [defaults])]
        for path in self._included(settings.get("include", ()), top):
            reader = Reader(path, self._findings)
            entries = self._top_entries(reader, path)
            reader.section(entries, INCLUDED_KEYS, "")
            layers = [defaults, read_defaults(reader, entries.get("defaults"))]
            job_files.append(JobFile(reader, self._job_entries(reader, entries), layers))
        jobs = job_list.read(builder, job_files, on_nodes=found.get("database") is not None)
        jobs = {name: self._unless_window_unknown(job) for name, job in jobs.items()}
        if "daemon_notify" not in settings:
            settings["daemon_notify"] = self._all_but_escalations(tuple(channels), jobs.values(), template)
        findings = self._findings
        masker = Masker(findings.references.masked)
        if findings.errors or (findings.refused and not self._lenient):
            raise BadConfig(*_masked(findings.errors + findings.refused, masker))
        config = Config(
            jobs={name: _with_secrets_hidden(job, builder.take_definition(name), masker) for name, job in jobs.items()},
            channels={name: channel for name, channel in channels.items() if channel},
            windows=windows,
            report=report,
            http_limits=limits,
            web=web,
            template=_with_secrets_hidden(template, builder.take_definition(""), masker),
            masker=masker,
            **settings,
        )
        return Loaded(
            config,
            self._sources,
            out_of_reach=templates.said_once(findings.out_of_reach, findings.items),
            changed=_masked(findings.changed, masker),
            tolerated=templates.said_once(_masked(findings.refused, masker), findings.items),
            without_jobs=self._without_jobs,
            watched_files=list(findings.references.watched.values()),
            variables=findings.references.variables,
        )

    def _all_but_escalations(self, channels: tuple[str, ...], jobs: Collection[Job], template: Job) -> tuple[str, ...]:
        """Whoever is only to be woken when nobody else answers is not told of the daemon's troubles first."""
        later = {name for job in (*jobs, template) for step in job.escalate for name in step.notify}
        if later:
            later -= {name for job in jobs or [template] for name in job.notify}
        first = tuple(name for name in channels if name not in later)
        if first and later:
            left_out = f"alerts about the daemon no longer go to {', '.join(sorted(later))}, being only for escalation"
            self._main.changed(0, "daemon_notify", f"{left_out}. To keep them, set this key to [{', '.join(channels)}]")
        return first or channels

    def _note_database_query(self, url: str, line: int) -> None:
        from quzenixd.store import postgres_address

        if names := postgres_address.overriding(url):
            hint = "remove them, or see that they lead to the database that holds the state"
            self._main.changed(line, "database", f"{', '.join(names)} after the ? now count, as for psql: {hint}")

    def _host_zone(self) -> ZoneInfo:
        zone, problem, moved_from = host_zone.find()
        if problem:
            self._main.refuse(0, "timezone", f"{problem}: set this key, or correct TZ")
        if moved_from:
            keep = f"to keep the old times, set timezone: {moved_from.key}"
            self._main.changed(0, "timezone", f"TZ is no longer passed over, so schedules are in {zone.key}: {keep}")
        return zone

    def _top_entries(self, reader: Reader, path: Path) -> dict[str, Node]:
        errors = self._findings.errors
        try:
            node = tree.parse(self._sources.read(path), reader.file, errors, self._budget)
        except OSError as error:
            raise BadConfig(*errors, Problem(reader.file, 0, "", f"cannot read it: {error.strerror}")) from None
        if node is None and not self._sources.is_copy:
            # An editor, a template or a full disk can leave a file so, and that must not remove its jobs.
            reader.error(1, "", f"the file is empty, or has only comments: {_FOR_NO_JOBS}")
        return {name: value for name, value in reader.entries(node, "").items() if not name.startswith("x-")}

    def _included(self, patterns: tuple[str, ...], top: dict[str, Node]) -> list[Path]:
        if self._sources.is_copy:
            return self._sources.included()
        paths: dict[str, Path] = {}
        for pattern in patterns:
            try:
                paths |= {os.path.realpath(path): path for path in files.matching(pattern, self._main.folder)}
            except OSError as error:
                where = f" ({error.filename})" if error.filename else ""
                self._main.error(top["include"].line, "include", f"cannot list {pattern}: {error.strerror}{where}")
        paths.pop(os.path.realpath(self._sources.main), None)
        return self._sources.with_trial(list(paths.values()))

    def _unless_window_unknown(self, job: Job) -> Job:
        for window in self._unknown_windows:
            if window in job.skip_during:
                return replace(job, fault=f"the window {window} needs the value of a reference that cannot be used")
        return job

    def _job_entries(self, reader: Reader, top: dict[str, Node]) -> Mapping[str, Node]:
        """A main file may well have no jobs, so for it the error depends on what it had before."""
        node, is_included = top.get("jobs"), reader is not self._main
        is_bare = node is not None and node.null
        if node and is_bare and is_included:
            reader.refuse(node.line, "jobs", f"there is nothing under this key: {_FOR_NO_JOBS}")
        elif is_bare or (node is None and is_included):
            message = f"this file had jobs, and now lists none: {_FOR_NO_JOBS}"
            self._without_jobs.append(Problem(reader.file, node.line if node else 0, "jobs", message))
        if entries := reader.entries(node, "jobs"):
            self._sources.with_jobs.add(reader.file)
        return entries

    def _windows(self, section: Node | None, zone: ZoneInfo) -> dict[str, list[Period]]:
        windows = {}
        for typed, node in self._main.entries(section, "windows").items():
            name = self._main.name(typed, node, "windows")
            windows[name], lacks_a_value = read_window(self._main, node, f"windows.{name}", zone)
            if lacks_a_value:
                self._unknown_windows.append(name)
        return windows

    def _channels(self, section: Node | None, calendars: Calendars, proxy: str | None) -> dict[str, Channel | None]:
        channels = {}
        for typed, node in self._main.entries(section, "channels").items():
            name = self._main.name(typed, node, "channels")
            channels[name] = self._channel(typed, node, calendars, proxy)
        return channels

    def _channel(self, name: str, node: Node, calendars: Calendars, proxy: str | None) -> Channel | None:
        where, errors_before = f"channels.{name}", len(self._findings.errors)
        entries = dict(self._main.entries(node, where))
        type_node = entries.pop("type", Node("", node.line))
        type_name = self._main.section({"type": type_node._replace(plain=False)}, {"type": TYPE_KEY}, where)["type"]
        if not isinstance(type_name, str):
            return None
        arguments, fault = self._plain_section(Node(entries, node.line), channel_class(type_name), where)
        if type_name == "smtp" and "oauth" in entries and not entries["oauth"].null:
            oauth, lacking = self._plain_section(entries["oauth"], OAuth, f"{where}.oauth")
            if len(self._findings.errors) == errors_before:
                arguments["oauth"], fault = OAuth(**oauth), fault or lacking
        if len(self._findings.errors) > errors_before:
            return None
        if names := arguments.get("quiet_during"):
            arguments["quiet"] = calendars.of(names)
            if problem := calendars.unfit_for_quiet(names):
                self._main.error(entries["quiet_during"].line, f"{where}.quiet_during", problem)
        channel = channel_class(type_name)(fault=fault, proxy=proxy, **arguments)
        try:
            if not fault:
                channel.check()
        except ValueError as error:
            self._main.error(node.line, where, str(error))
        return channel

    def _report(self, node: Node | None, zone: ZoneInfo, channels: dict[str, Channel | None]) -> ReportSettings | None:
        if node is None or node.null:
            return None
        arguments, _ = self._plain_section(node, ReportSettings, "report")
        not_pagers = tuple(name for name, channel in channels.items() if channel and channel.audience != "pager")
        if problem := unknown_channel(arguments.setdefault("notify", not_pagers), tuple(channels)):
            self._main.error(node.line, "report.notify", problem)
        if not arguments.get("schedule"):
            return None  # which has been said
        try:
            slots = parse_schedule(arguments["schedule"], zone, "report")
            if not (slots.repeats or slots.one_offs):
                raise ValueError('it has no times: write, say, "0 8 * * mon"')
        except ValueError as error:
            self._main.error(node.line, "report.schedule", str(error))
            return None
        return ReportSettings(slots=slots, **arguments)

    def _web(self, node: Node) -> Web | None:
        on = str(node.value).lower() in ("on", "true", "yes")
        arguments, fault = self._plain_section(None if on else node, Web, "web")
        web = Web(**arguments)
        if web.tls_key and not web.tls_cert and not fault:
            self._main.error(node.line, "web.tls_key", "a key needs its tls_cert")
        if web.read_token and web.read_token == web.token:
            self._main.error(node.line, "web.read_token", "it must differ from token")
        named = node.value.get("tokens") if isinstance(node.value, dict) else None
        tokens = access.read_tokens(self._main, named, web, self._plain_section)
        return None if fault else replace(web, tokens=tokens)

    def _plain_section(self, node: Node | None, section: type, where: str) -> tuple[dict[str, Any], str | None]:
        keys = keys_of(section)
        found = self._main.section(self._main.entries(node, where), keys, where)
        for name, key in keys.items():
            if node and key.required and found.get(name) is None:
                self._main.error(node.line, where, f"add {name} ({key.meaning[0].lower()}{key.meaning[1:]})")
        return settle(found, keys)
