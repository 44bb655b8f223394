"""The threads and the event loop that user code runs on. None of them keeps the process alive."""

import asyncio
import contextvars
import functools
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 60
_work: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
_idle = threading.Semaphore(0)
_starting = threading.Lock()


def spawn(work: Callable[[], None]) -> None:
    """Runs work at once. ThreadPoolExecutor would hold up an exit for as long as a node is stuck."""
    if not _idle.acquire(blocking=False):
        threading.Thread(target=_serve, name="stepmesh", daemon=True).start()
    _work.put(work)


def _serve() -> None:
    while True:
        try:
            _work.get(timeout=_IDLE_SECONDS)()
        except queue.Empty:
            if _idle.acquire(blocking=False):
                return
        else:
            _idle.release()


def submit(function: Callable[[], T]) -> Future[T]:
    """Runs a function on another thread, with the caller's context variables."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def work() -> None:
        try:
            future.set_result(context.run(function))
        except BaseException as error:
            future.set_exception(error)

    spawn(work)
    return future


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # Slots limit the work. The default size would let a few blocking tools hold up every task.
    loop.set_default_executor(ThreadPoolExecutor(max_workers=4096, thread_name_prefix="stepmesh-blocking"))
    threading.Thread(target=loop.run_forever, name="stepmesh-loop", daemon=True).start()
    return loop


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except BaseException as error:  # a SystemExit would otherwise end the loop for every task
        return None, error


def on_loop(awaitable: Awaitable[T], when_cancelled: Callable[[Callable[[], Any]], None]) -> T:
    """Blocks while the shared loop awaits. `when_cancelled` is given the function that stops it."""
    with _starting:
        loop = _loop()
    future = asyncio.run_coroutine_threadsafe(_outcome(awaitable), loop)
    when_cancelled(future.cancel)
    value: T
    value, error = future.result()
    if error is not None:
        raise error
    return value
