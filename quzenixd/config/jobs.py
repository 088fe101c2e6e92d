"""Builds jobs from their keys and the defaults above them, and checks that the keys go together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from quzenixd.config import dependent_keys, digests, placeholder_checks, verb_changes
from quzenixd.config.commands import SIDE_COMMANDS, Commands
from quzenixd.config.items import Item
from quzenixd.config.layers import Layer as Layer
from quzenixd.config.layers import blame, origin
from quzenixd.config.reader import Reader, settle
from quzenixd.config.request_changes import RequestChanges
from quzenixd.config.settings import HttpLimits
from quzenixd.config.tree import Node
from quzenixd.config.values import host_of
from quzenixd.config.windows import Calendars
from quzenixd.core.calendar.parsing import slug, suggestion
from quzenixd.core.calendar.schedule import AFTER, MANUAL, Schedule, parse_schedule, stored_schedule, union
from quzenixd.core.model.job import (
    KIND_DEFAULTS,
    KINDS,
    PING_KEYS,
    SETTING_KEYS,
    Command,
    Escalation,
    Job,
    Request,
    Watch,
)
from quzenixd.core.model.keys import Key, keys_of
from quzenixd.text.safety import one_line

JOB_KEYS: Mapping[str, Key] = {
    name: key for section in (Job, *KINDS.values()) for name, key in keys_of(section).items()
} | {"for_each": Key("section", "Makes a job for each item: texts, or mappings with a name", None)}
_NEVER_DEFAULTS = (*KINDS, "after", "renamed_from", "for_each")
DEFAULT_KEYS = {name: key for name, key in JOB_KEYS.items() if name not in _NEVER_DEFAULTS}
_KIND_NAMES = {Request: "an HTTP job", Command: "a command job", Watch: "a watched job"}
_SHARED_PING = "on a shared URL a live job would hide a dead one"
# Without one of these a job could run when, where or as often as it must not.
_GUARDING_KEYS = (
    *("schedule", "after", "needs", "skip_during", "in_window", "timezone", "enabled"),
    *("nodes", "lock", "overlap", "idempotent"),
)
_NO_CHANNEL = (
    "there is no channel, so an incident of this or any other job now fails /healthz and stops the heartbeat after "
    "15 minutes. Add a channel or, if the log is enough, set notify: [] under defaults"
)


def read_defaults(reader: Reader, node: Node | None) -> Layer:
    entries = reader.entries(node, "defaults")
    found = reader.section(entries, DEFAULT_KEYS, "defaults")
    for name in PING_KEYS:
        if isinstance(found.get(name), str) and not _names_its_job(found[name]):
            hint = f"under defaults it must hold {{job}} or {{slug}}: {_SHARED_PING}"
            reader.error(entries[name].line, f"defaults.{name}", hint)
    return Layer(reader, "defaults", node.line if node else 0, entries, found)


@dataclass
class JobBuilder:
    zone: ZoneInfo
    channels: tuple[str, ...]
    limits: HttpLimits
    web: bool
    calendars: Calendars
    quiet_of_channels: Mapping[str, tuple[str, ...]]
    # The keys and values of each job that was built, in turns. Dicts would be much of a large config's peak memory.
    _definitions: dict[str, tuple[Any, ...]] = field(default_factory=dict, init=False)
    _told_of_no_channel: bool = field(default=False, init=False)
    _commands: Commands = field(default_factory=Commands, init=False)
    _request_changes: RequestChanges = field(default_factory=RequestChanges, init=False)
    _slugs: dict[tuple[str, str], str] = field(default_factory=dict, init=False)  # by URL and slug, the first job
    _template_pings: dict[tuple[str, str], str] = field(default_factory=dict, init=False)  # by template and URL

    def read(self, reader: Reader, name: str, node: Node, defaults: Sequence[Layer], item: Item | None) -> Job | None:
        where = f"jobs.{name}"
        entries = reader.entries(node, where)
        found: dict[str, Any] = {}
        own = Layer(reader, where, node.line, entries, found)
        found.update(_keys_of_item(item, own, defaults) if item else reader.section(entries, JOB_KEYS, where))
        kinds = [kind for kind in KINDS if own.found.get(kind) is not None]
        if len(kinds) != 1:
            has = f"it has {' and '.join(kinds)}" if kinds else "it has none"
            if kinds or not _explained_above([*defaults, own]):
                reader.error(node.line, where, f"a job takes exactly one of url, command and ping_key, and {has}")
            # The other keys may have errors too.
            self.build(name, Command, [*defaults, own._replace(found={**own.found, "command": "true"})], item)
            return None
        kind = KINDS[kinds[0]]
        policy_keys, action_keys = keys_of(Job), keys_of(kind)
        for key, value in found.items():
            if value is None or key in policy_keys or key in action_keys:
                continue
            if not (key in SETTING_KEYS and _has_side_command([*defaults, own], kind)):
                blame([own], key, f"this key does not apply to {_KIND_NAMES[kind]}: remove it")
        if kind is Watch and not self.web:
            blame([own], "ping_key", "pings arrive through the web server: add `web: {listen: …}` at the top")
        return self.build(name, kind, [*defaults, own], item)

    def build(
        self, name: str, kind: type[Request | Command | Watch], layers: Sequence[Layer], item: Item | None = None
    ) -> Job:
        found = _merge(layers, kind)
        dependent_keys.drop_idle(name, kind, found, layers)
        if found.get("after") is not None:
            _put_after_in_place_of_schedule(found, layers[-1], kind)
        has_side_command = bool(found.get("only_if") or found.get("finally"))
        action_keys = [*keys_of(kind), *SETTING_KEYS] if has_side_command else keys_of(kind)
        if has_side_command and kind is Request:  # its side commands go by the defaults for commands
            found |= {key: value for key, value in _merge(layers, Command).items() if key in SETTING_KEYS}
        # Not every key that is out of reach stops a job: it still runs without its ping URL.
        doing, fault = settle({key: found.pop(key) for key in action_keys if key in found}, JOB_KEYS)
        arguments, policy_fault = settle(found, JOB_KEYS)
        if policy_fault and not fault:
            _, fault = settle({key: found[key] for key in _GUARDING_KEYS if key in found}, JOB_KEYS)
        if arguments.get("skip_during"):
            arguments["windows"] = self.calendars.of(arguments["skip_during"])
        if arguments.get("quiet_during"):
            arguments["quiet"] = self.calendars.of(arguments["quiet_during"])
        if item and (kind is Command or has_side_command):
            arguments["item"], item_fault = _variables_of(item, layers[-1])
            fault = fault or item_fault
        definition = doing | arguments
        definition.pop("renamed_from", None)
        self._definitions[name] = tuple(chain.from_iterable(definition.items()))
        digest = arguments["digest"] = arguments["exact_digest"] = digests.exact(definition)
        work = digests.work_of(definition)
        work_digest = digest if work is definition else digests.exact(work)
        arguments["work_digest"] = arguments["exact_work_digest"] = work_digest
        arguments["template"] = item.template if item else None
        if has_side_command:
            fault = self._commands.add_side_commands(arguments, doing, layers, fault)
            doing = {key: value for key, value in doing.items() if key in keys_of(kind)}
        if kind is Command:
            fault = self._commands.complete(doing, layers, fault)
        action = kind(**doing)
        policy = {"timezone": self.zone, "notify": self.channels, **KIND_DEFAULTS[kind], **arguments}
        if "escalate" in policy and "notify" not in arguments:
            policy["notify"] = self._all_but_escalations(policy["escalate"], layers)
        if isinstance(action, Request) and not action.is_idempotent:
            policy.setdefault("idempotent", None)
        policy.setdefault("max_retry_delay_seconds", max(3600, policy.get("retry_delay_seconds", 0)))
        slots = _slots(name, found, policy["timezone"], layers)
        if policy.get("in_window", "skip") != "skip":
            slots = _moved(slots, policy, layers)
        host = host_of(action.url) if isinstance(action, Request) else None
        policy["log_is_enough"] = arguments.get("notify") == ()
        job = Job(name=name, action=action, slots=slots, host=host, fault=fault, **policy)
        job = placeholder_checks.checked(job, layers)
        self._check(job, layers)
        verb_changes.note(job, layers)
        return self._that_can_be_heard(job, layers)

    def take_definition(self, name: str) -> dict[str, object]:
        """Returns the keys that a job was built from, and forgets them."""
        flat = self._definitions.pop(name)
        return dict(zip(flat[::2], flat[1::2], strict=True))

    def _that_can_be_heard(self, job: Job, layers: Sequence[Layer]) -> Job:
        """In a last good config, a job whose alerts could never go out loses its own quiet windows."""
        if not (self.channels or job.log_is_enough or self._told_of_no_channel) and job.name:
            self._told_of_no_channel = True
            layers[-1].reader.changed(layers[-1].line, layers[-1].where, _NO_CHANNEL)
        if not job.quiet_during or self.calendars.unfit_for_quiet(job.quiet_during):
            return job
        names = [*job.notify, *(name for step in job.escalate for name in step.notify)]
        of_channels = (self.quiet_of_channels.get(name, ()) for name in names)
        if not self.calendars.close_every_channel(job.quiet_during, of_channels):
            return job
        reader, line, where = origin(layers, "quiet_during")
        quiet = ", ".join(dict.fromkeys(names))
        hint = "shorten a window, or add a channel that is open then"
        reader.refuse(line, where, f"whenever the job is not quiet, its channels are ({quiet}): {hint}")
        return replace(job, quiet=None, quiet_during=())

    def _check(self, job: Job, layers: Sequence[Layer]) -> None:
        if job.notify is not self.channels and (problem := unknown_channel(job.notify, self.channels)):
            blame(layers, "notify", problem)
        for step in job.escalate:
            if problem := unknown_channel(step.notify, self.channels):
                blame(layers, "escalate", problem)
        if job.quiet_during and (problem := self.calendars.unfit_for_quiet(job.quiet_during)):
            blame(layers, "quiet_during", problem)
        if job.ping_url or job.ping_start_url or job.ping_fail_url:
            self._check_slug(job, layers)
            self._check_template_pings(job, layers)
        if job.skip_during and (problem := self.calendars.unfit_for_slots(job.skip_during, job.slots)):
            blame(layers, "skip_during", problem)
        elif job.skip_during and job.enabled and (problem := self.calendars.one_off_inside(job.skip_during, job.slots)):
            reader, line, where = origin(layers, "schedule")
            reader.refuse(line, where, problem)
        if job.min_duration_seconds and job.min_duration_seconds >= job.timeout_seconds and not job.watched:
            blame(layers, "min_duration_seconds", "no attempt could succeed: make it less than timeout_seconds")
        self._commands.check(job, layers)
        if isinstance(action := job.action, Request):
            self._check_limits(job, layers)
            self._request_changes.note(job, layers[-1].reader, layers[-1].line, layers[-1].where)
            if action.body is not None and action.json is not None:
                blame(layers, "json", "give body or json, not both")
            if action.key_file and not action.cert_file:
                blame(layers, "key_file", "a key needs its cert_file")
            if action.method == "HEAD" and (action.expect_body or action.expect_json):
                key = "expect_body" if action.expect_body else "expect_json"
                blame(layers, key, "an answer to HEAD has no body: use GET")
            authorized = "@" in action.url and any(name.lower() == "authorization" for name in action.headers)
            if authorized and urlsplit(action.url).username:
                blame(layers, "url", "give a user in the url or an Authorization header, not both")

    def _all_but_escalations(self, steps: Sequence[Escalation], layers: Sequence[Layer]) -> tuple[str, ...]:
        later = {name for step in steps for name in step.notify}
        first = tuple(name for name in self.channels if name not in later)
        if self.channels and not first:
            blame(layers, "escalate", "this leaves no channel to be told first: add one, or name them in notify")
        return first

    def _check_slug(self, job: Job, layers: Sequence[Layer]) -> None:
        for key in PING_KEYS:
            url = getattr(job, key) or ""
            if "{slug}" not in url or not job.name:
                continue
            other = self._slugs.setdefault((url, slug(job.name)), job.name)
            if not slug(job.name):
                blame(layers, key, f"the name {job.name} has no letter that {{slug}} can use: give it a URL of its own")
            elif other != job.name:
                blame(
                    layers, key, f"{job.name} and {other} have the same slug, so one would hide the other: rename one"
                )

    def _check_template_pings(self, job: Job, layers: Sequence[Layer]) -> None:
        for key in PING_KEYS:
            url = getattr(job, key)
            if not (job.template and url) or _names_its_job(url):
                continue
            if (other := self._template_pings.setdefault((job.template, url), job.name)) != job.name:
                blame(layers, key, f"{other} has the same URL, and {_SHARED_PING}: put in ${{item}} or {{job}}")

    def _check_limits(self, job: Job, layers: Sequence[Layer]) -> None:
        for key in keys_of(HttpLimits):
            low, high = getattr(self.limits, key)
            if not low <= (value := getattr(job, key)) <= high:
                wider = [min(low, value), max(high, value)]
                hint = f"change it, or widen the range at the top: http_limits: {{{key}: {wider}}}"
                blame(layers, key, f"{value} is outside the {low} to {high} allowed for HTTP jobs: {hint}")


def _names_its_job(ping_url: str) -> bool:
    return "{job}" in ping_url or "{slug}" in ping_url


def unknown_channel(names: Sequence[str], channels: Sequence[str]) -> str | None:
    for name in names:
        if name not in channels:
            return f"unknown channel {name}{suggestion(name, channels) or ': define it under channels'}"
    return None


def _merge(layers: Sequence[Layer], kind: type) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    policy_keys, action_keys = keys_of(Job), keys_of(kind)
    for layer in layers:
        if "body" in layer.found or "json" in layer.found:
            merged["body"] = merged["json"] = None  # either one replaces a default of both
        for key, value in layer.found.items():
            if type(value) is dict and type(inherited := merged.get(key)) is dict:
                replaced = {name.lower() for name in value} if key == "headers" else ()
                value = {name: text for name, text in inherited.items() if name.lower() not in replaced} | value
            elif merged.get(key) and key in layer.entries and layer.entries[key].null:
                value = None  # with no default to cancel, a key for text takes `null` as the word
            merged[key] = value
    return {key: value for key, value in merged.items() if key in policy_keys or key in action_keys}


def _keys_of_item(item: Item, own: Layer, defaults: Sequence[Layer]) -> dict[str, Any]:
    """The body is read last, since a field in it is encoded for the Content-Type."""
    entries = dict(own.entries)
    body = None if "body" in item.plain_keys else entries.pop("body", None)
    found = own.reader.section_of_item(item, entries, JOB_KEYS, own.where)
    if body is None:
        return found
    headers = _merge([*defaults, own._replace(found=found)], Request).get("headers")
    for name, value in headers.items() if isinstance(headers, dict) else ():
        if name.lower() == "content-type" and isinstance(value, str):
            item = item._replace(content_type=value)
    return found | own.reader.section_of_item(item, {"body": body}, JOB_KEYS, own.where)


def _variables_of(item: Item, own: Layer) -> tuple[tuple[tuple[str, str], ...], str | None]:
    found = own.reader.item_variables(item, own.entries["for_each"].line, own.where)
    settled, fault = settle({"env": found}, JOB_KEYS)
    return tuple(settled["env"].items()), fault


def _has_side_command(layers: Sequence[Layer], kind: type) -> bool:
    return kind is not Watch and any(map(_merge(layers, kind).get, SIDE_COMMANDS))


def _put_after_in_place_of_schedule(found: dict[str, Any], own: Layer, kind: type) -> None:
    if own.found.get("schedule") is not None:
        blame([own], "after", "a job has a schedule or follows another job, not both: remove one")
    if kind is Watch:
        blame([own], "after", "a watched job runs elsewhere, so nothing here can start it: give it a schedule")
    found.pop("schedule", None)
    found["overlap"] = found.get("overlap") or "queue"


def _slots(name: str, found: Mapping[str, Any], zone: ZoneInfo, layers: Sequence[Layer]) -> Schedule:
    given, parent = found.get("schedule"), found.get("after")
    if isinstance(parent, str):
        return stored_schedule(AFTER + parent, zone.key)
    if isinstance(given, str | tuple):
        text = ""
        try:
            parts = []
            for text in (given,) if isinstance(given, str) else given:
                parts.append(parse_schedule(text, zone, name))
            text = MANUAL
            return parts[0] if len(parts) == 1 else union(parts)
        except ValueError as error:
            blame(layers, "schedule", f"{one_line(text, 60)!r} will not do: {error}")
    elif given is None and parent is None and name and not _explained_above(layers):
        blame(layers, "schedule", 'every job needs one, such as schedule: "30 2 * * *", or after: ANOTHER_JOB')
    return stored_schedule("", zone.key)


def _moved(slots: Schedule, policy: Mapping[str, Any], layers: Sequence[Layer]) -> Schedule:
    from quzenixd.core.calendar.moving import moved  # which few configs need

    try:
        return moved(slots, policy.get("windows"), policy["in_window"])
    except ValueError as error:
        blame(layers, "in_window", str(error))
        return slots


def _explained_above(layers: Sequence[Layer]) -> bool:
    """A key that every job lacks may be the unknown one under `defaults`, which is then the one error."""
    return any(layer.has_unknown_key for layer in layers[:-1])
