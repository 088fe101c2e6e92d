"""Runs jobs' commands through a real holder, with no daemon and no rules around it."""

import asyncio
from itertools import count
from math import inf

import yaml

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core.model.runs import Run
from quzenixd.core.secrets import Masker
from quzenixd.execution.action import Listener
from quzenixd.execution.actions import Actions
from quzenixd.execution.launch import Order
from quzenixd.host.clock import Clock
from quzenixd.host.state_folder import StateFolder
from tests.support.site import NEVER_SOON, Site

SECRET = "canary-of-the-holder"


def _ignore(*_, **__):
    pass


class RealHolder(Site):
    def __init__(self, folder):
        super().__init__(folder)
        self.state.mkdir()
        self.loop = asyncio.new_event_loop()
        self.actions = Actions(StateFolder(self.state), None, Clock())
        self.actions.hand_over_as("owner")
        self._seqs = count(1)

    def begin(self, job, *, step=None, file_sizes=None, run=None):
        """Returns the attempt, which goes on only while this object waits for something."""
        self.config.write_text(yaml.dump({"jobs": {"a": {"schedule": NEVER_SOON, "cwd": "."} | job}}))
        seq = next(self._seqs)
        run = run or Run(f"{id(self)}-{seq}", "a", "start", 0, 0, 0, "running", attempt=1, seq=seq)
        run.step = step
        listener = Listener(_ignore, _ignore, lambda _: _ignore)
        order = Order(load(Sources(self.config)).config.jobs["a"], run, file_sizes)
        action = self.actions.prepare(order, Masker([SECRET]), listener)
        action.task, action.of_run = self.loop.create_task(action.run()), run
        return action

    def result(self, action, *, release=True):
        attempt = self.loop.run_until_complete(asyncio.wait_for(action.task, 90))
        action.complete(attempt)
        if release:
            self.loop.call_soon(action.release)
        return attempt

    def run(self, job, **options):
        return self.result(self.begin(job, **options))

    def order_end(self, action, by, grace=inf):
        action.task.cancel()
        action.task = self.loop.create_task(action.end(by, lambda: grace))

    def until(self, condition):
        async def poll():
            while not condition():
                await asyncio.sleep(0.01)

        self.loop.run_until_complete(asyncio.wait_for(poll(), 40))

    def close(self):
        self.loop.run_until_complete(self.actions.part())
        self.loop.close()
        super().close()
