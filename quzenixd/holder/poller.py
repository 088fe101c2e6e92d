"""Waits for descriptors, and calls what belongs to each. It is lighter than `selectors`, which a burst would feel."""

import os
import select
from collections.abc import Callable


class Poller:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._actions: dict[int, Callable[[], object]] = {}

    def watch(self, descriptor: int, action: Callable[[], object], events: int = select.EPOLLIN) -> None:
        """An action must bear being called when there is nothing to do."""
        if descriptor in self._actions:
            self._epoll.modify(descriptor, events)
        else:
            self._epoll.register(descriptor, events)
        self._actions[descriptor] = action

    def unwatch(self, descriptor: int) -> None:
        del self._actions[descriptor]
        self._epoll.unregister(descriptor)

    def close(self, descriptor: int) -> None:
        self.unwatch(descriptor)
        os.close(descriptor)

    def run_once(self, seconds: float | None) -> None:
        for descriptor, _ in self._epoll.poll(None if seconds is None else max(seconds, 0)):
            if action := self._actions.get(descriptor):  # an earlier action may have closed it
                action()
