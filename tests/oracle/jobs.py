"""What the configs and the operator's commands say about each job, under all of its names."""

from dataclasses import dataclass, field
from math import inf

import yaml

from tests.oracle import templates, times
from tests.oracle.diary import WRAPPED
from tests.oracle.spans import Spans
from tests.oracle.times import listed

# As the manual gives them.
_DEFAULTS = {
    "enabled": True,
    "max_retries": 3,
    "retry_delay_seconds": 60,
    "catch_up": "newest",
    "catch_up_seconds": 3600,
    "notify_after_failures": 1,
    "remind_after_seconds": 86400,
    "flap_seconds": 3600,
    "grace_seconds": 3600,
    "keep_runs": 5000,
    "wait_seconds": 0,
}
_WRAPPED = {"command": "work", "needs": None, "finally": None, "params": None}  # `wrap` ignores those defaults
_ABOUT_TELLING = (
    *("notify", "escalate", "quiet_during", "alert_group", "notify_after_failures", "notify_on_output", "flap_seconds"),
    *("remind_after_seconds", "remind_every_failures", "grace_seconds", "warn_after_seconds", "max_age_seconds"),
    *("description", "runbook", "ping_url", "ping_start_url", "ping_fail_url"),
)
_DAY = 86400


class Settings(dict):
    """A job's keys in one config, with its defaults. A key that is not set is None."""

    def __init__(self, document, own):
        kind = {"retry_on": "any" if "url" in own else 75, "overlap": "queue" if "after" in own else "skip"}
        super().__init__(_DEFAULTS | kind | {"timezone": document["timezone"]} | document["defaults"] | own)
        self.document = document
        if own.get("params"):
            self["params"] = document["defaults"].get("params", {}) | own["params"]
        if "ping_key" in own:
            self.update(dict.fromkeys(("only_if", "needs", "finally", "params")))
        later = listed((self["escalate"] or {}).get("notify"))
        self.setdefault("notify", [name for name in document.get("channels", ()) if name not in later])

    def __missing__(self, key):
        return None


@dataclass(eq=False)
class Job:
    names: list
    definitions: list = field(default_factory=list)  # (since, its Settings or None while it is not listed)
    paused: Spans = field(default_factory=Spans)
    commands: list = field(default_factory=list)  # those that were accepted
    messages: list = field(default_factory=list)
    tries: list = field(default_factory=list)
    slots: list = field(default_factory=list)
    waits: list = field(default_factory=list)
    needs_maybe_met: Spans = field(default_factory=Spans)
    needs_surely_met: Spans = field(default_factory=Spans)

    def __str__(self):
        return "/".join(self.names)

    def at(self, instant):
        return next((settings for since, settings in reversed(self.definitions) if since <= instant), None)

    def known_at(self, instant):
        """For a job that is removed, its last definition."""
        known = [(since, settings) for since, settings in self.definitions if settings]
        return next((settings for since, settings in reversed(known) if since <= instant), known[0][1])

    def between(self, since, until=inf):
        later = [settings for at, settings in self.definitions if settings and since < at <= until]
        return [self.known_at(since), *later]

    def values(self, key, since, until=inf):
        return [settings[key] for settings in self.between(since, until)]

    def periods(self):
        ends = [since for since, _ in self.definitions[1:]]
        return [(since, until, each) for (since, each), until in zip(self.definitions, [*ends, inf], strict=True)]

    def enabled(self):
        return Spans((since, until) for since, until, each in self.periods() if each and each["enabled"])

    def typed(self, verb, since=-inf, until=inf):
        return [each for each in self.commands if each.verb == verb and since <= each.at <= until]


class Jobs:
    """By any name that a job has had. A rename without `renamed_from` gives another job."""

    def __init__(self, diary):
        self.diary = diary
        self.documents = [(each.at, yaml.load(each.text, yaml.CSafeLoader)) for each in diary.versions]
        self._by_name, self._heirs, self._windows = {}, [], {}
        for at, document in self.documents:
            self._read(at, document)
        for command in diary.commands:
            if command.answer and not command.given.get("dry_run"):
                self[command.job].commands.append(command)
        for message in diary.messages:
            if message.job:
                self[message.job].messages.append(message)
        self._follow_pauses()

    def __getitem__(self, name):
        return self._by_name[name]

    def __iter__(self):
        return iter(dict.fromkeys(self._by_name.values()))

    def parent(self, settings):
        return self[settings["after"]] if settings and settings["after"] else None

    def above(self, job, instant):
        found = []
        while job := self.parent(job.known_at(instant)):
            found.append(job)
        return found

    def other_values(self, job, command):
        """Returns the command's values that are not the defaults of the job, or of one that it would start."""
        below = [each for each in self if command.verb == "start" and job in self.above(each, command.at)]
        declared = [each.known_at(command.at)["params"] or {} for each in (job, *below) if command.values]
        return {
            name: value
            for name, value in command.values.items()
            if any(name in each and each[name]["default"] != value for each in declared)
        }

    def ever_above(self, job):
        """Returns the job itself, and all that any config has put above it."""
        chain = [job]
        for one in chain:
            chain += [each for each in dict.fromkeys(map(self.parent, one.between(-inf))) if each not in (None, *chain)]
        return chain

    def needed(self, job, settings):
        """No job needs itself by default."""
        return [self[name] for name in listed(settings["needs"]) if self[name] is not job]

    def sources(self, job, instant):
        """Returns the jobs whose files this one may read: those above it, those that it needs, and those above them."""
        needed = self.needed(job, job.known_at(instant))
        return [*self.above(job, instant), *needed, *(each for one in needed for each in self.above(one, instant))]

    def ever_sources(self, job):
        needed = [one for settings in job.between(-inf) for one in self.needed(job, settings)]
        return [*self.ever_above(job)[1:], *(each for one in needed for each in self.ever_above(one))]

    def on_the_wall(self, names):
        """When the machine's clock shows a time inside one of these windows. No edit changes a window."""
        names, diary, document = tuple(listed(names)), self.diary, self.documents[0][1]
        if names not in self._windows:
            periods = [period for name in names for period in document["windows"][name]]
            self._windows[names] = Spans()
            for ahead in {0, diary.ahead}:
                since, until = diary.began + ahead - _DAY, diary.ended + ahead + _DAY
                self._windows[names] |= times.window(periods, document["timezone"], since, until)
        return self._windows[names]

    def windows(self, names):
        """The same in the diary's time."""
        on_the_wall, ahead = self.on_the_wall(names), self.diary.ahead
        if not ahead:
            return on_the_wall
        wrong = Spans([(-inf, self.diary.corrected)])
        return (Spans((start - ahead, end - ahead) for start, end in on_the_wall) & wrong) | (on_the_wall - wrong)

    def in_windows(self, job, key):
        """When the job is inside the windows that it names under `key`."""
        found = Spans()
        for since, until, _ in job.periods():
            if names := job.known_at(since)[key]:
                found |= self.windows(names) & Spans([(since, until)])
        return found

    def _read(self, at, document):
        listing = templates.expanded(document["jobs"]) | {WRAPPED: _WRAPPED}
        gone = [job for job in self if job.at(at) and job.names[-1] not in listing]
        for name, own in listing.items():
            settings = Settings(document, own)
            if name not in self._by_name and own.get("renamed_from") in self._by_name:
                job = self._by_name[name] = self[own["renamed_from"]]
                job.names.append(name)
                gone.remove(job)
            elif name not in self._by_name:
                job = self._by_name[name] = Job([name])
                self._heirs += [(at, old, job) for old in gone if _same_work(old.at(at), settings)]
            self[name].definitions.append((at, settings))
        for job in gone:
            job.definitions.append((at, None))

    def _follow_pauses(self):
        steps = [(command.at, command, job) for job in self for command in job.commands]
        for at, cause, job in sorted(steps + self._heirs, key=lambda step: step[0]):
            from_now = Spans([(at, inf)])
            if isinstance(cause, Job):
                job.paused |= cause.paused & from_now
            elif cause.verb == "resume":
                job.paused -= from_now
            elif cause.verb == "pause":
                seconds = inf if cause.given["for"] == "forever" else int(cause.given["for"])
                job.paused |= Spans([(at, self.diary.true_time(cause.wall) + seconds)])


def _same_work(one, other):
    left_out = dict.fromkeys(("renamed_from", "template", *_ABOUT_TELLING))
    return one | left_out == other | left_out
