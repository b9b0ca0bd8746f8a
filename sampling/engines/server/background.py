"""An event loop on a thread of its own."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

_SECONDS_TO_CLOSE = 2

_Result = TypeVar("_Result")


class Background:
    """Runs coroutines for other threads.

    Python raises KeyboardInterrupt in the main thread only, so it never lands inside this loop. Replies are also read
    while the caller is busy, and the caller may have a running loop of its own, as in a notebook.
    """

    def __init__(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        self._clean_up = clean_up
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()  # the loop itself holds them only weakly
        self._is_open = True
        self._thread = threading.Thread(target=self._serve, name="server client", daemon=True)
        self._thread.start()

    def start(self, work: Callable[[], Awaitable[_Result]]) -> Future[_Result]:
        future: Future[_Result] = Future()
        self._loop.call_soon_threadsafe(self._begin, work, future)
        return future

    def run(self, work: Callable[[], Awaitable[_Result]]) -> _Result:
        future = self.start(work)
        while True:
            try:
                future.exception(timeout=0.2)
            except TimeoutError:
                if not self._thread.is_alive():  # it has been closed
                    future.cancel()
            else:
                return future.result()

    def close(self) -> None:
        """Cancel all that runs."""
        if self._is_open:
            self._is_open = False
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(_SECONDS_TO_CLOSE)

    def _begin(self, work: Callable[[], Awaitable[_Result]], future: Future[_Result]) -> None:
        async def run() -> None:
            try:
                future.set_result(await work())
            except Exception as error:
                future.set_exception(error)

        task = self._loop.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_closed())

    async def _until_closed(self) -> None:
        await self._closing.wait()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=0.1)  # the HTTP library can swallow a cancellation
        await self._clean_up()
