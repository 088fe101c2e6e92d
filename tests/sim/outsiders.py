"""What calls on quzenixd while a history is played: a job that runs elsewhere, and cron with a wrapped command."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from quzenixd.cli.wrapped_run import Call
from quzenixd.errors import Unavailable
from quzenixd.scheduler.environment import Role
from tests.sim.watchman import LONGEST_SUCCESS_SECONDS

WATCHED, WRAPPED = "watched", "wrapped"
_RID_SECONDS = 30 * 60  # after this a repeated ping is a new run


class Elsewhere:
    """Runs about once a minute, and reports to whichever daemon it reaches. While broken, it fails or says nothing."""

    def __init__(self, history):
        self._history, self._stage = history, history.stage
        self.ends_sent = self.ends_answered = 0

    async def run(self):
        history, stage, random = self._history, self._stage, self._stage.random
        while True:
            longest = 70 if history.calm_from is None else 40  # a later ping is overdue, and a history must end well
            await asyncio.sleep(random.uniform(30, longest) * history.pace)
            broken = WATCHED in history.broken
            if broken and random.random() < 0.7:
                continue
            rid = random.choice([None, str(self.ends_sent)])
            if random.random() < 0.5:
                await self._ping("start", rid)
                await asyncio.sleep(random.random() * LONGEST_SUCCESS_SECONDS / 2 * history.pace)
            if not stage.process.dead:
                self.ends_sent += 1
                sent_at = stage.now
                answered = await self._ping(int(broken), rid)
                if rid and history.loses_answers and random.random() < 0.3:
                    await asyncio.sleep(random.random() * 5)
                    answered |= not stage.process.dead and await self._ping(int(broken), rid)
                    self.ends_sent += abs(stage.now - sent_at) >= _RID_SECONDS  # the clock has leapt in between
                self.ends_answered += answered

    async def _ping(self, exit_code, rid):
        with suppress(Unavailable):
            await self._stage.send_ping(WATCHED, exit_code, rid)
            return True
        return False


class Cron:
    """Calls `wrap` about once a minute, whether or not the last call has ended. Some calls are killed."""

    def __init__(self, history, settings):
        self._history, self._stage = history, history.stage
        self._job = self._stage.configure({WRAPPED: settings}, **history.top).config.jobs[WRAPPED]
        self.exit_codes = []
        self.calls = 0

    async def run(self):
        async with asyncio.TaskGroup() as calls:
            while not self._history.ending:
                calls.create_task(self._call())
                await asyncio.sleep(self._stage.random.uniform(10, 110) * self._history.pace)

    async def _call(self):
        history, stage, call = self._history, self._stage, Call(self._job)
        config = replace(stage.config, jobs={**stage.config.jobs, WRAPPED: self._job})
        process = stage.new_process(
            config, Role(recovers=frozenset([WRAPPED]), sends_backlog=True, on_commit=call.observe)
        )
        killed = history.calm_from is None and stage.random.random() < 0.15
        lifetime = stage.random.choice([0.01, 0.02, 3, 10]) * history.pace if killed else None
        self.calls += 1
        try:
            async with asyncio.timeout(lifetime):
                await process.engine.start()
                self.exit_codes.append(await call.run(process.engine, readdress=False))
                await process.engine.stop(0)
        except (TimeoutError, Unavailable):
            history.upsets.append(stage.loop.time())
        finally:
            await stage.kill(process)
