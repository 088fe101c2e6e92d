"""When each job needs its next visit. Only a hint: what is due is decided from the database."""

from heapq import heapify, heappop, heappush


class Agenda:
    def __init__(self) -> None:
        self._times: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # entries that `_times` no longer agrees with are dead

    def set(self, name: str, time: float | None) -> None:
        if time is None:
            self._times.pop(name, None)
        elif self._times.get(name) != time:
            self._times[name] = time
            heappush(self._heap, (time, name))
            if len(self._heap) > 4 * len(self._times) + 1000:
                self._heap = [(time, name) for name, time in self._times.items()]
                heapify(self._heap)

    def no_later_than(self, name: str, time: float) -> None:
        self.set(name, min(time, self._times.get(name, time)))

    def earliest(self) -> float | None:
        while self._heap and self._times.get(self._heap[0][1]) != self._heap[0][0]:
            heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def take_due(self, now: float, most: int) -> list[str]:
        heap, times = self._heap, self._times
        due: list[str] = []
        while heap and heap[0][0] <= now and len(due) < most:
            time, name = heappop(heap)
            if times.get(name) == time:
                del times[name]
                due.append(name)
        return due
