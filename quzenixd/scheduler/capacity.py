"""How many attempts may run at once, and which jobs wait for a place.

Each host has a lane of its own, and commands share the lane None, so a dead host holds up only its own jobs.
"""

from collections import OrderedDict

from quzenixd.core.settings import Config

Lane = str | None


class Places:
    def __init__(self, config: Config, most: int) -> None:
        """`most` is what the limit of open files allows in all."""
        self.config = config
        self._most = most
        self._most_in_a_lane = max(most * 3 // 4, 1)
        self.taken: dict[Lane, int] = {}
        self._requests = 0
        self._queues: OrderedDict[Lane, OrderedDict[str, None]] = OrderedDict()
        self._lanes: dict[str, Lane] = {}

    def free(self, lane: Lane) -> int:
        config, taken = self.config, self.taken.get(lane, 0)
        room = min(self._most_in_a_lane - taken, self._free_in_all())
        if lane is None:
            return min(config.max_concurrent_commands - taken, room)
        return min(config.max_requests_per_host - taken, config.max_concurrent_requests - self._requests, room)

    def _free_in_all(self) -> int:
        return self._most - self._requests - self.taken.get(None, 0)

    def take(self, lane: Lane, count: int) -> None:
        self.taken[lane] = taken = self.taken.get(lane, 0) + count
        if not taken:
            del self.taken[lane]
        if lane is not None:
            self._requests += count

    def release(self, lane: Lane) -> None:
        self.take(lane, -1)

    @property
    def anyone_waits(self) -> bool:
        return bool(self._lanes)

    def queued(self, name: str) -> bool:
        return name in self._lanes

    def enqueue(self, name: str, lane: Lane) -> int:
        """Returns the length of the queue. A job that is already in it keeps its position."""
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
        """The jobs at the front of the lanes that have room. A lane that was served goes to the back."""
        admitted: list[str] = []
        requests_free = self.config.max_concurrent_requests - self._requests
        most = min(most, self._free_in_all())
        served = []
        for lane, queue in self._queues.items():
            count = min(self.free(lane), len(queue), most - len(admitted), most if lane is None else requests_free)
            if count > 0:
                requests_free -= 0 if lane is None else count
                admitted += [name for name, _ in zip(queue, range(count), strict=False)]
                served.append(lane)
            if len(admitted) >= most or (requests_free <= 0 and None not in self._queues):
                break
        for lane in served:
            self._queues.move_to_end(lane)
        return admitted
