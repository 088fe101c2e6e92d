"""How many attempts may run at once, and which jobs wait for a permit.

Each host has a lane of its own, and commands share the lane None, so a dead host holds up only its own jobs.
"""

from collections import OrderedDict
from itertools import islice

from quzenixd.config.settings import InForce

Lane = str | None


class Capacity:
    def __init__(self, in_force: InForce, most: int) -> None:
        """`most` is what the limit of open files allows in all."""
        self._in_force, self._most = in_force, most
        self._most_in_a_lane = max(most * 3 // 4, 1)
        self.in_use = 0
        self._taken: dict[Lane, int] = {}
        self._queues: OrderedDict[Lane, OrderedDict[str, None]] = OrderedDict()
        self._lanes: dict[str, Lane] = {}

    def free(self, lane: Lane) -> int:
        config, taken = self._in_force.config, self._taken.get(lane, 0)
        room = min(self._most_in_a_lane - taken, self._most - self.in_use)
        if lane is None:
            return min(room, config.max_concurrent_commands - taken)
        return min(room, config.max_requests_per_host - taken, self._free_for_requests())

    def take(self, lane: Lane) -> None:
        self._taken[lane] = self._taken.get(lane, 0) + 1
        self.in_use += 1

    def release(self, lane: Lane) -> None:
        self._taken[lane] -= 1
        if not self._taken[lane]:
            del self._taken[lane]
        self.in_use -= 1

    @property
    def anyone_waits(self) -> bool:
        return bool(self._lanes)

    def queued(self, name: str) -> bool:
        return name in self._lanes

    def enqueue(self, name: str, lane: Lane) -> int:
        """Queues the job and returns the length of the queue. A job that is already in it keeps its position."""
        if self._lanes.get(name, lane) != lane:
            self.leave(name)
        self._lanes[name] = lane
        if lane not in self._queues:
            self._queues[lane] = OrderedDict()
        queue = self._queues[lane]
        queue[name] = None
        return len(queue)

    def leave(self, name: str) -> None:
        if name in self._lanes:
            lane = self._lanes.pop(name)
            del self._queues[lane][name]
            if not self._queues[lane]:
                del self._queues[lane]

    def admit(self, most: int) -> list[str]:
        """Returns the jobs at the front of the lanes that have room. A lane that was served goes to the back."""
        most = min(most, self._most - self.in_use)
        for_requests = self._free_for_requests()
        # The one half is on the wire while the other is committed.
        half_a_host = (self._in_force.config.max_requests_per_host + 1) // 2
        admitted: list[str] = []
        served = []
        for lane, queue in self._queues.items():
            count = min(self.free(lane), len(queue), most - len(admitted))
            if lane is not None:
                count = min(count, for_requests, half_a_host)
                for_requests -= max(count, 0)
            if count > 0:
                admitted += islice(queue, count)
                served.append(lane)
            if len(admitted) >= most or (for_requests <= 0 and None not in self._queues):
                break
        for lane in served:
            self._queues.move_to_end(lane)
        return admitted

    def _free_for_requests(self) -> int:
        requests = self.in_use - self._taken.get(None, 0)
        return self._in_force.config.max_concurrent_requests - requests
