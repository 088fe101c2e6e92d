"""What an operator or a watched job can ask of a running engine. Answers are JSON."""

import asyncio
import codecs
from collections.abc import Callable
from functools import partial
from typing import Any

from quzenixd.core import controls, watched
from quzenixd.core.job import Job
from quzenixd.core.records import Run
from quzenixd.core.settings import Channel, Undelivered
from quzenixd.core.step import Refused, Step, UnknownJob
from quzenixd.core.words import suggestion
from quzenixd.execution.output import STORED_BYTES
from quzenixd.scheduler.engine import Engine
from quzenixd.store import history

Json = dict[str, Any]
_CHUNK_BYTES = 256 << 10
_FOLLOW_SECONDS = 1


class Operations:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._context = engine, engine.context

    async def run(self, name: str, by: str) -> Json:
        return await self._start(name, by, controls.run_now, "started a run by hand")

    async def retry(self, name: str, by: str) -> Json:
        return await self._start(name, by, controls.retry, "trying again now")

    async def cancel(self, name: str, by: str, run_id: str | None = None) -> Json:
        return await self._control(name, partial(controls.cancel, by=by, run_id=run_id))

    async def ack(self, name: str, by: str) -> Json:
        return await self._control(name, partial(controls.ack, by=by))

    async def pause(
        self, name: str, by: str, seconds: float | None, note: str | None = None, of_all: bool = False
    ) -> Json:
        return await self._control(name, partial(controls.pause, by=by, seconds=seconds, note=note, of_all=of_all))

    async def resume(self, name: str, by: str, of_all: bool = False) -> Json:
        return await self._control(name, partial(controls.resume, by=by, of_all=of_all))

    async def ping(
        self, job: Job, exit_code: int | None, output: bytes, *, start: bool = False, rid: str | None = None
    ) -> None:
        masked = self._context.config.masker.split(output, final=True)[0][-STORED_BYTES:]
        report: Callable[..., None] = (
            watched.started if start else partial(watched.ended, exit_code=exit_code, output=masked)
        )
        await self._engine.scheduler.ask(job.name, partial(report, rid=rid))

    async def follow(self, name: str, run_id: str, number: int, offset: int) -> Json:
        """More of an attempt's output, waiting a moment for it. Number 0 means the latest, and the answer has it."""
        deadline = self._context.clock.steady() + _FOLLOW_SECONDS
        while True:
            answer = await self._read_output(name, run_id, number, offset)
            if answer["text"] or answer["done"] or self._context.clock.steady() > deadline:
                return answer
            await asyncio.sleep(0.05)

    async def test_alert(self, only: str | None, by: str) -> Json:
        """Past the outbox, so that the answer is the channel's own."""
        channels = self._context.config.channels
        if only and only not in channels:
            raise UnknownJob(f"there is no channel {only}{suggestion(only, channels)}")
        if not channels:
            raise Refused("there are no channels, so alerts are only logged: add one under `channels`")
        alert = self._context.daemon_alert("test alert", f"{by} asked for this test. Nothing is wrong.")

        async def answer(channel: Channel) -> str | None:
            try:
                return await self._engine.notifier.send(channel, [alert])
            except Undelivered as refusal:
                return str(refusal)

        names = [only] if only else list(channels)
        errors = await asyncio.gather(*(answer(channels[name]) for name in names))
        return {
            "channels": [
                {"name": n, "accepted": not error, "error": error} for n, error in zip(names, errors, strict=True)
            ]
        }

    async def _start(self, name: str, by: str, control: Callable[[Step], Run], done: str) -> Json:
        job = self._context.config.jobs.get(name)
        if job is None:
            raise Refused(f"{name} is not in the config, so there is nothing to run")
        if job.watched:
            raise Refused(f"{name} runs elsewhere, so it cannot be started from here")
        if not self._engine.scheduler.writer.accepting:
            raise Refused("the daemon is stopping")
        run, made = await self._engine.scheduler.ask(name, lambda step: (run := control(step), run.attempt))
        self._context.log.info("run_requested", job=name, run_id=run.id, message=f"{done}, for {by}")
        return {"message": f"{name}: {done}", "run_id": run.id, "attempt": made + 1}

    async def _control(self, name: str, control: Callable[[Step], str]) -> Json:
        return {"message": await self._engine.scheduler.ask(name, control)}

    async def _read_output(self, name: str, run_id: str, number: int, offset: int) -> Json:
        async with self._context.database.reading() as tx:
            run = await history.run_by_id(tx, name, run_id)
            if run is None:
                raise UnknownJob(f"{name} has no such run")
            number = number or max(run.attempt, 1)
            over = not run.live or run.attempt > number or (run.attempt == number and run.state != "running")
            ended = (await history.attempts(tx, [run]))[run.seq][number - 1 : number] if over else []
        if live := self._engine.runner.live_output(run.id, number):
            (start, data), size = live.read(offset, _CHUNK_BYTES), live.size
        else:  # an HTTP job, or another process's attempt: its output comes at the end
            start, data, size = offset, ended[0].output if ended and not offset else b"", 0
        done = over and start + len(data) >= size
        text, used = codecs.utf_8_decode(data, "replace", done)
        answer = {"text": text, "attempt": number, "offset": start + used, "skipped": start - offset, "done": done}
        if not ended:
            return answer | {"outcome": None, "cause": run.reason}
        return answer | {"outcome": ended[0].outcome, "cause": ended[0].cause, "duration": ended[0].duration}
