"""Draws a config from the keys themselves, and the edits that an operator makes to it."""

from copy import deepcopy
from itertools import count

from quzenixd.alerts.channels import TYPES, channel_class
from quzenixd.config.settings import Config
from quzenixd.config.windows import PeriodKeys
from quzenixd.core.model.job import KINDS, Job
from quzenixd.core.model.keys import keys_of
from tests.oracle import templates
from tests.oracle.generators import BRINGS_ALONG, GENERATORS, ONLY_BESIDE, WINDOWS
from tests.oracle.templates import ITEM

_NOT_IN_DEFAULTS = ("schedule", "after", "renamed_from", "enabled")
_NOT_FOR_WATCHED = ("after", "only_if", "needs", "finally", "params")
# Most faults need one of these in several places at once, so each history has two of them nearly everywhere.
_ENTANGLED = ("after", "nodes", "skip_during", "quiet_during", "lock", "escalate", "catch_up", "overlap", "retry_on")
_ENTANGLED += ("only_if", "needs", "finally", "params", "expect_file")


class Drawing:
    """`file` is the path of any file that can be read. With no `nodes` there is no daemon, and so no jobs."""

    def __init__(self, random, nodes, file):
        self.random, self.nodes, self.file = random, nodes, str(file)
        self.serial = count(1).__next__
        self.zone = random.choice(["UTC", "UTC", "Europe/Berlin"])
        self.channels, self._jobs, self._removed = {}, {}, {}
        self._defaults = {}
        self._favourites = random.sample(_ENTANGLED, 2)

    def config(self):
        self.channels, self._jobs = {}, {}
        return self.section(Config)

    def section(self, section, scale=1, leave_out=()):
        keys, drawn = keys_of(section), {}
        for name, generator in GENERATORS[section].items():
            if name not in keys or name in leave_out:
                continue
            brought = any(BRINGS_ALONG.get(other) == name for other in drawn)
            chance = max(generator.chance, 0.85) if name in self._favourites else generator.chance
            if keys[name].required or brought or self.random.random() < chance * scale:
                drawn[name] = generator.draw(self)
        return {name: value for name, value in drawn.items() if value is not None}

    def draw_channels(self):
        for name in ("first", "second", "third")[: self.random.choice([1, 2, 2, 3])]:
            kind = self.random.choice([*TYPES, "webhook"])
            self.channels[name] = {"type": kind} | self.section(channel_class(kind))
        return self.channels

    def draw_windows(self):
        windows = {name: [self._period() for _ in range(self.random.choice([1, 1, 2]))] for name in WINDOWS}
        first = windows[WINDOWS[0]][0]
        if first.keys() == {"from", "to"} and self.random.random() < 0.25:
            windows[WINDOWS[1]] = [{"from": first["to"], "to": first["from"]}]
        return windows

    def draw_defaults(self):
        """They are all that a wrapped command has."""
        self._defaults = self.section(Job, 0.25 if self.nodes else 1, _NOT_IN_DEFAULTS)
        return self._defaults

    def draw_jobs(self):
        for _ in range(self.random.choice([2, 3, 3, 4]) if self.nodes else 0):
            self._add_job()
        return self._jobs

    def earlier_jobs(self):
        return list(templates.expanded(self._jobs))

    def earlier_job(self):
        names = self.earlier_jobs()
        return self.random.choice(names + names[-1:] * 2) if names else None

    def edited(self, document, favourite=None):
        """Returns a changed copy, and what was changed. `favourite` is the job that it is likeliest to be about."""
        document = deepcopy(document)
        self._jobs, self._defaults = document["jobs"], document["defaults"]
        if not self._jobs or self.random.random() < 0.1:
            return document, self._redraw(document["defaults"], _NOT_IN_DEFAULTS, "defaults")
        favourites = [name for name in self._jobs if _stem(name) == _stem(favourite or "")]
        name = self.random.choice(favourites or list(self._jobs))
        edits = [self.rename] * 4 + [self._change_key] * 3 + [self._reschedule, self._switch, self._remove] * 2
        edits += [self._change_items] * 3 * (ITEM in name)
        return document, self.random.choice([*edits, self._add])(name)

    def renamed(self, document, old):
        """Returns a copy in which the job has a new name, and `renamed_from`."""
        document = deepcopy(document)
        self._jobs, self._defaults = document["jobs"], document["defaults"]
        self.rename(old, says_so=True)
        return document

    def rename(self, old, *, says_so=False):
        new, job = old.replace(_stem(old), f"job{self.serial()}"), self._jobs.pop(old)
        job.pop("renamed_from", None)
        if says_so or self.random.random() < 0.6:
            job["renamed_from"] = old
        self._jobs[new] = job

        def renamed(name):
            return name.replace(_stem(old), _stem(new)) if _stem(name) == _stem(old) else name

        for other in (*self._jobs.values(), self._defaults):
            if "after" in other:
                other["after"] = renamed(other["after"])
            if "needs" in other:
                other["needs"] = [renamed(name) for name in other["needs"]]
        return f"{old} is renamed to {new}, {'with' if 'renamed_from' in job else 'without'} renamed_from"

    def _period(self):
        period = self.section(PeriodKeys)
        opens, closes = (period.get(end, "") for end in ("from", "to"))
        if opens and closes and self.random.random() < 0.85:  # most windows are the short way round the clock
            period["from"], period["to"] = sorted((opens, closes), key=lambda edge: (edge < "12", edge))
        if opens and closes and self.random.random() < 0.15:
            first, last = self.random.choice(["thu", "fri"]), self.random.choice(["fri", "sat"])
            return {"from": f"{first} {opens}", "to": f"{last} {closes}"}
        return period

    def _add_job(self):
        kind = self.random.choices(list(KINDS), [3, 6, 1])[0]
        job = self.section(Job, leave_out=_NOT_FOR_WATCHED if kind == "ping_key" else ()) | self.section(KINDS[kind])
        if "after" in job:
            del job["schedule"]
        self._drop_idle_keys(job)
        name = f"job{self.serial()}"
        if self.random.random() < 0.12:
            name = self._make_template(name, job)
        self._jobs[name] = job
        return f"{name} is added: {job}"

    def _drop_idle_keys(self, job):
        """The reader would refuse them."""
        for key, companions in ONLY_BESIDE.items():
            if not any(each in job or (each in self._defaults and "ping_key" not in job) for each in companions):
                job.pop(key, None)
        if "after" in job:
            job.pop("in_window", None)

    def _make_template(self, name, job):
        """The items are named as the nodes are."""
        job["for_each"] = self.random.choice([["a", "b"], [{"name": "a", "part": 1}, {"name": "b", "part": 2}]])
        for key in job.keys() & {"ping_key", "renamed_from", "url"}:
            job[key] += ITEM
        if "-" in job.get("after", "") and self.random.random() < 0.7:
            job["after"] = f"{_stem(job['after'])}-{ITEM}"
        if len(self.nodes) > 1 and self.random.random() < 0.5:
            job["nodes"] = ITEM
        return f"{name}-{ITEM}"

    def _change_items(self, name):
        job = self._jobs[name]
        job["for_each"] = ["a"] if len(job["for_each"]) > 1 else ["a", "b"]
        return f"{name} gets for_each: {job['for_each']}"

    def _add(self, _):
        if not self._removed:
            return self._add_job()
        name, job = self._removed.popitem()
        self._jobs[name] = job
        return f"{name} is put back"

    def _remove(self, name):
        gone = [name]
        for each in gone:
            gone += [other for other, job in self._jobs.items() if _stem(job.get("after", "")) == _stem(each)]
        self._removed[name] = self._jobs[name]
        for each in gone:
            del self._jobs[each]
        for job in (*self._jobs.values(), self._defaults):
            if needs := [each for each in job.pop("needs", ()) if _stem(each) not in map(_stem, gone)]:
                job["needs"] = needs
        for job in self._jobs.values():
            self._drop_idle_keys(job)
        return f"removed: {', '.join(gone)}"

    def _switch(self, name):
        job = self._jobs[name]
        job["enabled"] = not job.get("enabled", True)
        return f"{name} gets enabled: {job['enabled']}"

    def _reschedule(self, name):
        job = self._jobs[name]
        job.pop("after", None)
        job["schedule"] = GENERATORS[Job]["schedule"].draw(self)
        return f"{name} gets schedule: {job['schedule']}"

    def _change_key(self, name):
        return self._redraw(self._jobs[name], _NOT_IN_DEFAULTS, name)

    def _redraw(self, settings, leave_out, whose):
        key = self.random.choice([name for name in GENERATORS[Job] if name not in leave_out])
        is_taken_out = key in settings and key in ("only_if", "needs", "finally", "params")
        value = None if is_taken_out else GENERATORS[Job][key].draw(self)
        if value is None:
            settings.pop(key, None)
        else:
            settings[key] = value
        return f"{whose} gets {key}: {value}"


def _stem(name):
    """Returns what a template's name has in common with those of its jobs."""
    return name.partition("-")[0]
