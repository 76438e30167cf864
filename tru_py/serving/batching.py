"""Requests that arrive while a batch is being answered make up the next one."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Form = TypeVar("Form")
Reply = TypeVar("Reply")

MAX_BATCH = 64


class Batcher(Generic[Form, Reply]):
    def __init__(self, answer: Callable[[Sequence[Form]], Sequence[Reply | Exception]]) -> None:
        self._answer, self._waiting = answer, asyncio.Queue[tuple[Form, asyncio.Future[Reply | Exception]]]()

    async def ask(self, form: Form) -> Reply:
        self._waiting.put_nowait((form, future := asyncio.get_running_loop().create_future()))
        if isinstance(reply := await future, Exception):
            raise reply
        return reply

    async def run(self) -> None:
        while True:
            batch = [await self._waiting.get()]
            batch += [self._waiting.get_nowait() for _ in range(min(self._waiting.qsize(), MAX_BATCH - 1))]
            try:
                replies = await asyncio.to_thread(self._answer, [form for form, _ in batch])
            except Exception as error:
                replies = [error] * len(batch)
            for (_, future), reply in zip(batch, replies, strict=True):
                if not future.cancelled():
                    future.set_result(reply)
