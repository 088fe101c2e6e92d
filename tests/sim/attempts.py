"""Attempts and holders on the virtual clock. A command goes on whatever becomes of the process that started it."""

import asyncio
from functools import partial
from math import inf

from quzenixd.core.model.reasons import BadFile, CouldNotStart
from quzenixd.core.model.runs import Attempt
from quzenixd.core.policy.retry import note_unknown_fate
from quzenixd.execution.action import ended_early
from quzenixd.execution.launch import Order
from quzenixd.host.holders import HolderSurvey, name_of
from quzenixd.host.kept_output import Piece
from tests.sim.started import Started

FILE = "file"  # the one that a job with `expect_file` writes
_LOOK_SECONDS = 2


class FakeAttempt:
    """It plays what the run has started: the job's action, or a step in its place."""

    def __init__(self, actions, job, run, seen=None, file_sizes=None, inputs=()):
        self._actions, self._stage, self._job, self._run, self.seen = actions, actions.stage, job, run, seen
        self._adopted, self._normal_size = seen is not None, (file_sizes or {}).get(FILE)
        self._kind, self._inputs = run.step.kind if run.step else "attempt", inputs
        holder_keeps_time = seen or job.cleanup or run.step
        self.timeout = inf if holder_keeps_time else job.timeout_seconds

    @property
    def held(self):
        return bool(self.seen) and self.seen.held and self._seconds_left() > 0

    async def run(self):
        self.seen = self.seen or await self._cleanup_by_a_holder() or self._start()
        self._actions.attempts.append(self.seen)
        self._actions.extend_lease(self._actions.lease_until, 0)
        while (left := self._seconds_left()) > 0:
            await asyncio.sleep(left)
        return self.seen.outcome()

    async def end(self, by, grace):
        """Returns only once the clean-up has ended too."""
        while self.seen:
            self.seen.end(self._stage.loop.time(), by, forced=grace() == 0)
            if (left := self._seconds_left()) <= 0:
                return self.seen.outcome() if self.seen.cleanup or self._kind == "cleanup" else None
            await asyncio.sleep(min(left, _LOOK_SECONDS))
        return None

    def complete(self, attempt):
        seen, stage = self.seen, self._stage
        if seen and not seen.is_command and attempt.outcome != "connection":  # which stands for a refusal
            note_unknown_fate(self._job, attempt)
        attempt.output = f"{self._run.id}/{self._run.attempt}".encode()
        if self._adopted:
            attempt.finished_at = stage.now + min(self._seconds_left(), 0)
            attempt.started_at = min(seen.at, attempt.finished_at)
            attempt.duration = attempt.finished_at - attempt.started_at
        if self._adopted or (seen and seen.cleanup):
            attempt.duration = min(attempt.duration, seen.over_at - seen.began)

    def recent_output(self, read_to):
        return Piece(0, b"")

    def release(self):
        if self.seen:
            self.seen.heard = self._stage.loop.time(), self._stage.now
        if self._kind != "condition":
            self._stage.reports.pop(name_of(self._run), None)

    def _seconds_left(self):
        return self.seen.seconds_left(self._stage.loop.time())

    async def _cleanup_by_a_holder(self):
        """Returns the clean-up that this step is to make up for, if a holder has run it after all.

        A command that had ended by itself comes with it.
        """
        run, loop = self._run, self._stage.loop
        if self._kind != "cleanup" or not (run.step.attempt or run.trigger == "cleanup"):
            return None
        seen = self._actions.attempt_behind(run)
        while seen and seen.seconds_left(loop.time()) > 0 and seen.held:
            await asyncio.sleep(_LOOK_SECONDS)
        has_ended = seen and seen.cleanup and seen.cleanup.over_at <= loop.time()
        if not has_ended or seen.cleanup.outcome().outcome == "interrupted":
            return None
        was_cut_off = seen.outcome().outcome in ("cancelled", "interrupted", "timeout", "memory")
        return seen.cleanup if was_cut_off or not run.step.attempt else seen

    def _start(self):
        stage, job, run, began = self._stage, self._job, self._run, self._stage.loop.time()
        if self._kind in ("condition", "cleanup"):
            seen = self._start_step(self._kind, began, Order(job, run).timeout)
        else:
            seconds, result = self._measure() if run.step else self._work()
            seen = self._started(self._kind, began, seconds, result)
            stage.note_start(seen, job)
        if self._kind == "attempt" and seen.is_command:
            seen.normal_size = self._normal_size
            seen.start_cleanup = partial(self._start_cleanup, seen) if job.cleanup else None
            self._actions.note(seen)
        shares_its_folder = self._actions.is_replaced  # see History._freeze
        if seen.is_command and self._actions.hands_over and not shares_its_folder and self._kind != "condition":
            seen.held = True
            stage.reports[name_of(run)] = seen
        return seen

    def _work(self):
        job = self._job
        if any(file.job in self._stage.emptied for file in self._inputs):
            return 0.1, Attempt("spawn", detail=CouldNotStart("a file is empty"))
        self._stage.emptied.discard(job.name)
        seconds, result = self._stage.behaviour(job.name, self._run.attempt)
        if result in getattr(job.action, "warning_codes", ()):
            result = Attempt("success", result, warning=1)
        seconds, result = _within(job.timeout_seconds, seconds, result)
        if result.files and result.files[FILE] < (self._normal_size or 0) * (1 - job.action.expect_file[0].max_shrink):
            shrunk = BadFile(FILE, "shrunk", result.files[FILE], self._normal_size)
            result = Attempt("file", 0, files=result.files, detail=shrunk)
        return seconds, result

    def _measure(self):
        """Finds what the slot has written, or else what an earlier one has left."""
        key = self._run.key or self._run.id
        writers = [seen for seen in self._stage.starts if seen.result.files]
        own = [seen for seen in writers if seen.key == key]
        written = [seen.result.files for seen in own or writers if own or seen.job == self._job.name]
        if not written:
            return 0.1, Attempt("file", detail=BadFile(FILE, "missing"))
        return 0.1, Attempt("success", files=written[-1])

    def _start_cleanup(self, seen):
        return self._start_step("cleanup", seen.over_at, self._job.finally_timeout_seconds)

    def _start_step(self, kind, began, timeout):
        seen = self._started(kind, began, *_within(timeout, *self._stage.step_behaviour(self._job.name, kind)))
        self._stage.steps.append(seen)
        return seen

    def _started(self, kind, began, seconds, result):
        job, run = self._job, self._run
        where = (job.name, run.id, run.attempt, run.trigger, run.scheduled_at, run.era, run.key or run.id, job.lock)
        is_command = job.host is None or kind != "attempt"
        when = (self._stage.now, began, began + seconds)
        return Started(*where, *when, self._actions.process, is_command, result, run, kind)


def _within(timeout, seconds, result):
    if seconds > timeout:
        return timeout, ended_early("timeout", timeout)
    return seconds, result if isinstance(result, Attempt) else Attempt("exit_code" if result else "success", result)


class FakeActions:
    def __init__(self, process):
        self.process, self.stage = process, process.stage
        self.hands_over, self.lease_until = False, inf
        self.attempts = []
        self._known = {}  # by its key, each run's latest command whose clean-up this process can learn of
        self.is_replaced = False  # by a second daemon on its state folder

    def expect_request(self):
        pass

    def hand_over_as(self, owner):
        self.hands_over = True

    def prepare(self, order, masker, listener):
        return FakeAttempt(self, order.job, order.run, file_sizes=order.file_sizes, inputs=order.inputs)

    def note(self, seen):
        if seen.start_cleanup or seen.cleanup:
            self._known[seen.key] = seen

    def attempt_behind(self, run):
        """Returns the command whose clean-up the run's step stands in for."""
        for name in self.survey().attempts:
            self.note(self.stage.reports[name])
        seen = self._known.get(run.key or run.id)
        is_the_one = seen and (seen.run_id, seen.attempt) == (run.step.left_by or (run.id, run.attempt))
        return seen if is_the_one else None

    def extend_lease(self, until, grace):
        self.lease_until = until
        self.attempts = [seen for seen in self.attempts if seen.over_at > self.stage.loop.time()]
        for seen in self.attempts:
            if seen.is_command and seen.kind != "cleanup":
                seen.lease_until = until - self.stage.suspended

    async def part(self):
        pass

    def survey(self):
        names = [name for name, seen in self.stage.reports.items() if seen.process.dead and self._is_here(seen)]
        return HolderSurvey(attempts=dict.fromkeys(names, "holder"), alive={"holder"})

    def adopt(self, survey, run, listener):
        seen = self.stage.reports[name_of(run)] if name_of(run) in survey.attempts else None
        return seen and FakeAttempt(self, None, run, seen)

    def standing(self, survey, name):
        seen = self.stage.reports[name]
        self.note(seen)
        return "running" if seen.seconds_left(self.stage.loop.time()) > 0 else seen.outcome()

    def order_end(self, name, by, grace):
        for each in self.survey().attempts:
            if name in (None, each):
                self.stage.reports[each].end(self.stage.loop.time(), by, forced=grace == 0)

    def discard(self, survey, name):
        del self.stage.reports[name]

    def remove_spent_holders(self, survey):
        pass

    async def end_leftovers(self, run, grace, on_stuck, stop_signal=15):
        stage = self.stage
        await asyncio.sleep(stage.random.random() * min(grace, 1))
        if stage.unkillable_until > stage.loop.time():
            stuck = stage.loop.call_later(grace + 10, on_stuck, (7,))
            await asyncio.sleep(stage.unkillable_until - stage.loop.time())
            stuck.cancel()
        for seen in (*stage.active, *stage.steps):
            if (seen.run_id, seen.attempt) == (run.id, run.attempt) and self._is_here(seen):
                seen.kill(stage.loop.time(), "takeover")
        return Attempt("interrupted")

    def _is_here(self, seen):
        return seen.process.node == self.process.node
