"""A drill's list against what the channels get when the job then really fails. DRILL_SEEDS=17 repeats one config.

Every tenth config is played for the whole week.
"""

import asyncio
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from random import Random

import pytest

from quzenixd.core.model.runs import Attempt
from quzenixd.core.rules.draft import Draft
from quzenixd.errors import BadConfig
from quzenixd.service.drill import WEEK_SECONDS, drill
from tests.oracle import idling
from tests.oracle.configs import Drawing
from tests.oracle.world import World

FIRST, _, LAST = os.environ.get("DRILL_SEEDS", "0-5").partition("-")
# The drawn windows lie in the first hours. No slot is near either end.
HOURS, WEEK = 4 * 3600 + 433, WEEK_SECONDS + 433
SLACK_SECONDS = 15  # for the work that takes no time in a drill, and the pace that other jobs' messages use up
# For a week, what comes often comes seldom. Some slots still fall into the windows.
SELDOM = ("15,45 12 * * *", "0 */8 * * *", "@every 11h", "20 13 * * *", "0 14 * * mon,thu")
STRETCHED = ("remind_after_seconds", "max_age_seconds", "flap_seconds")
NOT_ABOUT_A_FAILURE = ("output", "report", "daemon")


class Night:
    def __init__(self, world, random, folder, seconds):
        self.world, self.random, self.seconds = world, random, seconds
        (folder / "any").touch()
        drawing = Drawing(random, ("a",), folder / "any")
        while world.document is None:
            with suppress(BadConfig):
                document = drawing.config()
                world.deploy(_stretched(document, random) if seconds == WEEK else document)
        self.jobs = world.config.jobs
        self.name = random.choice(list(self.jobs))
        self.fails_from = 0 if random.random() < 0.3 else float("inf")
        world.behaviour = lambda name, _: (self._duration(name), self._result(name))

    def warm_up(self):
        """The drill then begins from a record, which may have failures, a waiting alert, an ack or a pause."""
        world, random = self.world, self.random
        world.start_daemon("a")
        for job in self.jobs.values():
            if job.watched and job.enabled:
                world.engine.tasks.spawn(self._report(job))
        world.run(random.randrange(0, 3600, 60) + 7)
        if random.random() < 0.15:
            world.type("pause", self.name, for_=f"{random.randrange(600, 7200, 60)}s")
        if random.random() < 0.3:
            world.type("ack", self.name)

    def foretold(self):
        source = self.world.source()
        with pytest.MonkeyPatch.context() as patch:  # the virtual loop has no threads, and cannot hold another loop
            patch.setattr(self.world.loop, "run_in_executor", self._in_a_real_thread)
            answer = self.world.wait(drill(source, [self.name], None, self.seconds))
        return sorted((each.channel, each.event, datetime.fromisoformat(each.at).timestamp()) for each in answer.told)

    def sent(self):
        world, head = self.world, self.world.config.head(self.jobs[self.name])
        begins = self.fails_from = (head.enabled and head.slots.next_after(world.now)) or world.now
        world.run(begins + self.seconds - world.now)
        concerned = {self.name}
        for _ in self.jobs:
            concerned |= {job.name for job in self.jobs.values() if {job.after, *job.needs} & concerned}
        messages = (each for each in world.diary.messages if _jobs_in(each) & concerned and each.wall >= begins)
        return sorted(
            (each.channel, each.event, each.wall) for each in messages if each.event not in NOT_ABOUT_A_FAILURE
        )

    def _in_a_real_thread(self, _, work):
        with ThreadPoolExecutor(1) as pool:
            done = self.world.loop.create_future()
            done.set_result(pool.submit(work).result())
            return done

    def _duration(self, name):
        """A job lasts as long as a drill takes it to."""
        return self.jobs[name].min_duration_seconds or 1

    def _result(self, name):
        if name != self.name or self.world.now < self.fails_from - 0.01:
            return 0
        return Attempt("http_status", status=503) if self.jobs[name].host else 1

    async def _report(self, job):
        while slot := job.slots.next_after(self.world.now):
            await asyncio.sleep(slot + self._duration(job.name) - self.world.now)
            if self.world.state(job.name)["awaited"]:
                await self.world.send_ping(job.name, self._result(job.name))


def _jobs_in(message):
    """A message about lost slots has its jobs only in its text."""
    return {message.job} if message.job else set(re.findall(r"[\w-]+", message.text))


def _stretched(document, random):
    for keys in (document["defaults"], *document["jobs"].values()):
        keys |= {name: keys[name] * 24 for name in STRETCHED if name in keys}
        if "schedule" in keys:
            keys["schedule"] = random.choice(SELDOM)
    return {name: value for name, value in document.items() if name not in ("heartbeat_url", "report")}


def compare(folder, seed, monkeypatch):
    """Returns how many alerts were sent."""
    idling.stretch(monkeypatch)
    luck = Random(seed).random()
    monkeypatch.setattr(Draft, "luck", lambda _: luck)  # or the drill would draw another jitter than the daemon
    with closing(World(folder, seed, ("a",))) as world:
        night = Night(world, Random(f"drill {seed}"), folder, WEEK if seed % 10 == 9 else HOURS)
        night.warm_up()
        foretold, sent = night.foretold(), night.sent()
        expected = [(channel, event, pytest.approx(at, abs=SLACK_SECONDS)) for channel, event, at in foretold]
        assert sent == expected, f"seed {seed}: {night.name} fails\n{foretold}\n{sent}\n{world.diary.versions[0].text}"
    return len(sent)


def test_a_drill_foretells_what_is_sent(tmp_path_factory, monkeypatch):
    seeds = range(int(FIRST), int(LAST or FIRST) + 1)
    assert sum(compare(tmp_path_factory.mktemp("night"), seed, monkeypatch) for seed in seeds) > 0


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(200))
def test_a_drill_foretells_what_is_sent_for_200_configs(tmp_path, seed, monkeypatch):
    compare(tmp_path, seed, monkeypatch)
