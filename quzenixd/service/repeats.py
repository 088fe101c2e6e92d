"""Makes a request safe to send twice."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any

_MOST_REMEMBERED = 1000


class Repeats:
    def __init__(self) -> None:
        self._calls: OrderedDict[Hashable, asyncio.Task[object]] = OrderedDict()

    async def once(self, key: Hashable, call: Callable[[], Coroutine[Any, Any, object]]) -> object:
        """Returns the first call's answer or error, also while that call is still under way."""
        if key not in self._calls:
            self._calls[key] = asyncio.create_task(call())
        task = self._calls[key]
        if len(self._calls) > _MOST_REMEMBERED:
            self._calls.popitem(last=False)
        return await asyncio.shield(task)
