"""The agenda says when to wake each job. It is only a hint: what is due is decided from the database."""

from heapq import heappop, heappush
from itertools import islice
from zlib import crc32

from quzenixd.config.settings import InForce
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.lease import Lease

_HEAD_START_SECONDS = 0.25  # of the node that a job's name points to


class Agenda:
    def __init__(self, in_force: InForce, lease: Lease, capacity: Capacity, wakeup: Wakeup) -> None:
        self._in_force, self._lease, self._capacity, self._wakeup = in_force, lease, capacity, wakeup
        self._times: dict[str, float] = {}
        self._names: dict[float, dict[str, None]] = {}  # by time, since many jobs share one
        self._heap: list[float] = []  # a time that `_names` no longer has is dead

    def plan(self, name: str, time: float | None) -> None:
        """Sets the job's wake-up time as its latest decision says."""
        if time is None:
            self._remove(name)
        else:
            self.set(name, self._staggered(name, time))

    def wake(self, name: str, time: float = 0) -> None:
        """Wakes the job no later than `time`. A job that waits for a permit is woken when it gets one."""
        if not self._capacity.queued(name):
            time = self._staggered(name, time)
            self.set(name, min(time, self._times.get(name, time)))
            self._wakeup.wake()

    def set(self, name: str, time: float) -> None:
        self._remove(name)
        self._times[name] = time
        if time not in self._names:
            self._names[time] = {}
            heappush(self._heap, time)
            if len(self._heap) > 4 * len(self._names) + 1000:
                self._heap = sorted(self._names)
        self._names[time][name] = None

    def earliest(self) -> float | None:
        while self._heap and self._heap[0] not in self._names:
            heappop(self._heap)
        return self._heap[0] if self._heap else None

    def take_due(self, now: float, most: int) -> list[str]:
        due: list[str] = []
        while len(due) < most and (time := self.earliest()) is not None and time <= now:
            names = list(islice(self._names[time], most - len(due)))
            for name in names:
                self._remove(name)
            due += names
        return due

    def _remove(self, name: str) -> None:
        time = self._times.pop(name, None)
        if time is not None:
            names = self._names[time]
            del names[name]
            if not names:
                del self._names[time]

    def _staggered(self, name: str, time: float) -> float:
        """Gives one node a head start for each job.

        Any node may claim a slot. This only spreads the work, and spares them the race.
        """
        nodes = self._lease.scheduling_nodes
        if len(nodes) < 2:
            return time
        job = self._in_force.config.jobs.get(name)
        if job and job.nodes:
            nodes = [node for node in nodes if node in job.nodes] or nodes
        first = nodes[crc32(name.encode()) % len(nodes)]
        return time if first == self._in_force.config.node else time + _HEAD_START_SECONDS
