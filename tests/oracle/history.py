"""One seeded night of crashes, downtime, edits, verbs, outages and jumps of the clock."""

import asyncio
from contextlib import closing, suppress
from datetime import UTC, datetime
from random import Random

from quzenixd.core.model.reasons import BadFile, OutOfMemory
from quzenixd.core.model.runs import Attempt
from quzenixd.errors import BadConfig
from tests.oracle import times
from tests.oracle.configs import Drawing
from tests.oracle.diary import CLEANUP_FAILURE, WRAPPED
from tests.oracle.generators import WARNING_CODE
from tests.oracle.jobs import Settings
from tests.oracle.world import World
from tests.sim.attempts import FILE

_NODES = (("a",), ("a",), (), ("a",), ("a", "b"))
_EVENTFUL_SECONDS = 4 * 3600
_CALM_SECONDS = 4200
_WRONG_BY = 21 * 86400  # whole weeks, so that a schedule has the same slots on either clock
_ENDINGS = ("is killed", "is killed with its holder", "leaves", "is stopped")


def play(folder, seed):
    """Returns the diary. Of five seeds, one has `wrap` alone and one has two nodes."""
    nodes = _NODES[seed % len(_NODES)]
    is_wrong = len(nodes) < 2 and Random(seed).random() < 0.1  # nodes go by the database's clock
    with closing(World(folder, seed, nodes, _WRONG_BY * is_wrong)) as world:
        return History(world, Random(f"history {seed}"), folder).play()


class History:
    def __init__(self, world, random, folder):
        self.world, self.random, self.nodes = world, random, world.diary.nodes
        (folder / "any").touch()
        self.drawing = Drawing(random, self.nodes, folder / "any")
        self.has_cron = not self.nodes or random.random() < 0.2
        self.broken, self.slow, self.down = set(), set(), set()
        self.unready, self.odd = set(), set()  # their conditions say no; they warn, spoil a file or fail to clean up
        self.calm = False
        self.calls = []
        world.behaviour, world.step_behaviour = self._behave, self._behave_in_step

    def play(self):
        world, random = self.world, self.random
        while world.document is None:
            with suppress(BadConfig):
                world.deploy(self.drawing.config())
        for node in self.nodes:
            world.start_daemon(node)
        outsiders = [world.loop.create_task(work) for work in (self._cron(), self._elsewhere())]
        upsets = self._upsets()
        try:
            while world.loop.time() < _EVENTFUL_SECONDS:
                self._wait(random.expovariate(1 / 400))
                random.choice(upsets)()
            self._calm_down()
            self._ask_what_is_lost()
            return world.finish()
        finally:
            self._end(outsiders + self.calls)

    def _end(self, tasks):
        """Raises what has ended one of them before its time."""
        finished = [task for task in tasks if not task.cancel()]
        self.world.wait(asyncio.wait(tasks))
        for task in finished:
            task.result()

    def _upsets(self):
        """Each history leaves some out, so that the others meet more often."""
        upsets = [self._break] * 3 + [self._slow_down, self._outage, self._pause, self._pause, self._edit, self._edit]
        upsets += [self._answer_an_alert, self._turn_away, self._turn_away, self._turn_odd]
        if self.nodes:
            upsets += [self._operate] * 3 + [self._rerun] * 2 + [self._restart] * 2 + [self._downtime]
            upsets += [self._operate_on_many, self._set_values]
        if len(self.nodes) == 1:
            upsets += [self._full_disk]
        upsets += [self._jump] if len(self.nodes) < 2 else [self._reuse_a_name]
        kinds = list(dict.fromkeys(upsets))
        left_out = self.random.sample(kinds[1:], self.random.randrange(4))
        return [each for each in upsets if each not in left_out]

    def _wait(self, seconds):
        """Until well inside a minute, where no slot is, so that it is plain which of the two came first."""
        self.world.run(seconds)
        self.world.run((self.random.uniform(10, 25) - self.world.now) % 60)

    # How jobs behave.

    def _behave(self, name, _):
        random = self.random
        seconds = random.choice([1, 5, 5, 25, 100])
        job = self.world.jobs.get(name, {})
        if self.calm:
            return 5, self._success(name, job)
        if name in self.slow or random.random() < 0.1:
            seconds = random.choice([400, 800, 1700, 4000])
        seconds += random.uniform(0.3, 0.7)
        if random.random() > (0.9 if name in self.broken else 0.08):
            return seconds, self._success(name, job)
        if "max_memory" in job and random.random() < 0.3:
            return seconds, Attempt("memory", detail=OutOfMemory(2 * 10**9))
        if "url" not in job:
            return seconds, random.choice([1, 1, 75])
        status = random.choice([None, 404, 503, 504])
        return seconds, Attempt("http_status", status=status) if status else Attempt("connection")

    def _success(self, name, job):
        is_odd = not self.calm and self.random.random() < (0.8 if name in self.odd else 0.15)
        warns = "warning_codes" in job and is_odd and self.random.random() < 0.8
        if "expect_file" not in job:
            return WARNING_CODE * warns
        if is_odd and self.random.random() < 0.25:
            return Attempt("file", 0, detail=BadFile(FILE, "not_written"))
        size = self.random.randrange(950, 1000) * (1 if is_odd and self.random.random() < 0.7 else 10)
        return Attempt("success", WARNING_CODE * warns, warning=int(warns), files={FILE: size})

    def _behave_in_step(self, name, kind):
        """A condition that says no may go on doing so to the end."""
        random = self.random
        seconds = random.choice([0, 0, 0, 2]) + random.uniform(0.1, 0.3)
        if self.calm:
            return seconds, int(kind == "condition" and name in self.unready)
        if kind == "cleanup":
            fails = random.random() < (0.6 if name in self.odd else 0.08)
            return seconds + random.choice([0, 0, 20, 20, 100, 700 * fails]), CLEANUP_FAILURE * fails
        if random.random() < 0.03:
            return random.choice([(seconds, 127), (70, 0), (40 + seconds, 0)])
        return seconds, int(random.random() < (0.98 if name in self.unready else 0.15))

    def _turn_away(self):
        self.unready ^= {self._job_with("only_if")}

    def _turn_odd(self):
        self.odd ^= {self._job_with("finally", "expect_file", "warning_codes")}

    def _job_with(self, *keys):
        """Or any job, if none has one of them."""
        names = [name for name, job in self.world.jobs.items() if job.keys() & keys]
        return self.random.choice(names or [self._any_job()])

    def _break(self):
        self.broken ^= {self._any_job()}

    def _slow_down(self):
        self.slow ^= {self._any_job()}

    def _any_job(self):
        return self.random.choice([*self.world.jobs, *[WRAPPED] * self.has_cron] or [WRAPPED])

    def _job_in_the_news(self):
        """One that is running, failing or paused, since that is when an edit or a verb meets other features."""
        world = self.world
        names = [seen.job for seen in world.active if seen.over_at > world.loop.time()]
        names += [message.job for message in world.diary.messages[-1:] if message.job]
        names += [command.job for command in world.diary.commands[-2:] if command.job]
        return self.random.choice([*names, self._any_job()])

    async def _cron(self):
        world, step = self.world, self.random.choice([1200, 1800, 3600])
        while self.has_cron:
            await asyncio.sleep((4 - world.now) % step or step)
            if not world.disk_full and not world.is_behind:
                killed = not self.calm and self.random.random() < 0.08
                self.calls.append(world.loop.create_task(world.wrap(self.random.choice([3, 200]) if killed else None)))
            await asyncio.sleep(1)

    async def _elsewhere(self):
        """A watched job reports 50 s after each slot. While it is broken, it fails or says nothing."""
        world = self.world
        while True:
            await asyncio.sleep((50 - world.now) % 300)
            document, slot = world.document, round(world.now - 50)
            for name, job in world.jobs.items():
                if "ping_key" not in job or world.is_behind or not _is_a_slot(slot, Settings(document, job)):
                    continue
                if name not in self.broken or self.random.random() < 0.5:
                    await world.report(name, world.diary.true_time(slot), int(name in self.broken))
            await asyncio.sleep(1)

    # The operator.

    def _operate(self):
        verb = self.random.choice(["run", "start", "start", "retry", "retry", "cancel"])
        job = self.random.choice([self._any_job, self._job_in_the_news])()
        force = {"force": "true"} if verb != "cancel" and self.random.random() < 0.15 else {}
        self.world.type(verb, job, **force)

    def _operate_on_many(self):
        random = self.random
        jobs = random.choice(["job*", "*-a", f"{self._any_job()} {self._job_in_the_news()}"])
        verb, given = random.choice(
            [
                ("retry", {"failing": "true"}),
                ("retry", {"failing": "true"}),
                ("ack", {"failing": "true"}),
                ("pause", {"jobs": jobs, "for": "300"}),
                *((verb, {"jobs": jobs}) for verb in ("resume", "start", "cancel")),
            ]
        )
        self.world.type_for_many(verb, **given)

    def _set_values(self):
        values = self.random.choice([{"set.MODE": "all"}] * 4 + [{"set.MODE": "due"}, {"set.PART": "few"}])
        force = {"force": "true"} if self.random.random() < 0.3 else {}
        self.world.type(self.random.choice(["start"] * 4 + ["run"]), self._job_with("params"), **values, **force)

    def _answer_an_alert(self):
        """Sometimes two people do."""
        job = next((message.job for message in reversed(self.world.diary.messages) if message.job), None)
        if job and (not self.nodes or self.random.random() < 0.25):
            self.world.type("ack", job)
        elif job:
            self.broken.discard(job)
            accepts = "expect_file" in self.world.jobs.get(job, ()) and self.random.random() < 0.7
            self.world.type("retry", job, **({"accept": "true"} if accepts else {}))
            self._wait(self.random.choice([0, 60, 200]))
            self.world.type("retry", job)

    def _rerun(self):
        world, job = self.world, self.random.choice([self._any_job, self._job_in_the_news])()
        given = {"all": "true"} if self.random.random() < 0.2 else {}
        if world.starts and self.random.random() < 0.6:
            seen = self.random.choice(world.starts[-5:])
            world.type("rerun", self.random.choice([seen.job, seen.job, job]), at=_iso(seen.slot), **given)
        else:
            world.type("rerun", job, from_=_iso(world.now - self.random.choice([1800, 4000])), **given)

    def _pause(self):
        world, random = self.world, self.random
        paused = [command.job for command in world.diary.commands if command.verb == "pause"]
        if paused and random.random() < 0.4:
            world.type("resume", paused[-1])
        else:
            world.type("pause", self._job_in_the_news(), for_=random.choice(["300", "300", "1800", "forever"]))

    def _edit(self):
        document, change = self.drawing.edited(self.world.document, self._job_in_the_news())
        with suppress(BadConfig):
            self.world.read(document)
            self.world.note(f"config: {change}")
            if len(self.world.diary.versions) % 2:
                self.world.rename_channels()
            self.world.deploy(document)

    def _reuse_a_name(self):
        """One node gets a rename, and then another job by the former name. The other node gets its config late."""
        world, random = self.world, self.random
        names = [name for name in world.document["jobs"] if name in world.jobs]
        if not names:
            return
        old, node = random.choice(names), random.choice(self.nodes)
        document = self.drawing.renamed(world.document, old)
        with suppress(BadConfig):
            world.deploy(document, [node])
            self._wait(random.choice([0, 200]))
            next(reversed(document["jobs"].values())).pop("renamed_from")
            with suppress(BadConfig):
                world.reuse_name(document, old, node)
            self._wait(random.choice([600, 1900]))
            world.deploy(document)

    # The machine.

    def _restart(self):
        """Of one node, often just as a process starts or ends."""
        world, random = self.world, self.random
        ends = [seen.over_at - world.loop.time() for seen in world.active]
        ends += [end + 5 for end in ends]  # which may be in its clean-up
        moments = [0, -world.now % 300 - 0.5, -world.now % 300 + 0.1, *(end + 0.0005 for end in ends if 0 < end < 300)]
        world.run(random.choice(moments))
        node = random.choice(self.nodes)
        world.end_daemon(node, random.choice(_ENDINGS))
        self._wait(random.choice([0, 0, 200, 1300]))
        if len(self.nodes) == 1 and random.random() < 0.3:
            self._edit()
        world.start_daemon(node)

    def _downtime(self):
        """Of every node. Cron is away too, if it is long."""
        world, random = self.world, self.random
        for node in self.nodes:
            world.end_daemon(node, random.choice(_ENDINGS))
        seconds = random.choice([600, 1000, 2000])
        self._wait(seconds)
        if random.random() < 0.3:
            self._pause()
        if len(self.nodes) == 1 and not world.is_behind and random.random() < 0.3:
            world.move_clock(random.choice([7200, 2 * 86400]), asleep=True)
        self._wait(seconds / 2)
        if random.random() < 0.4:
            self._edit()
        for node in self.nodes:
            world.start_daemon(node)

    def _full_disk(self):
        self.world.fill_disk(self.random.choice([60, 420]))

    def _jump(self):
        world, random = self.world, self.random
        if world.diary.corrected > world.at and not world.is_behind:
            world.correct_clock()
        elif not world.is_behind:
            seconds = random.choice([-120, -1200, 900, 5400, 86400])
            world.move_clock(seconds, asleep=seconds > 0 and random.random() < 0.5)

    def _outage(self):
        name = self.random.choice([*self.world.document.get("channels", ()), "pings"])
        self.down ^= {name}
        self.world.switch(name, down=name in self.down)

    def _calm_down(self):
        world = self.world
        self.calm = True
        self.broken.clear()
        for name in sorted(self.down):
            world.switch(name, down=False)
        world.note("all is calm from here on")
        self._wait(_CALM_SECONDS)

    def _ask_what_is_lost(self):
        world, diary = self.world, self.world.diary
        since = diary.began + diary.ahead if diary.corrected > world.at else max(diary.began, diary.corrected)
        for name in world.jobs:
            world.type("rerun", name, from_=_iso(since), dry_run="true")


def _is_a_slot(instant, settings):
    document = settings.document
    periods = [period for name in times.listed(settings["skip_during"]) for period in document["windows"][name]]
    if not settings["enabled"] or instant in times.window(periods, document["timezone"], instant, instant):
        return False
    return bool(times.slots_of(settings, instant - 1, instant))


def _iso(instant):
    return datetime.fromtimestamp(instant, UTC).isoformat(timespec="seconds")
