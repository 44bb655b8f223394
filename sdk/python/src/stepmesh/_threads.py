"""The threads and the event loop that user code runs on. None of them keeps the process alive."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import os
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 60
_EXIT_WITHIN_SECONDS = 2.0
_WAKE_SECONDS = 0.2
_starting = threading.Lock()


class _Pool:
    """Runs all work at once. ThreadPoolExecutor would hold up an exit for as long as a node is stuck.

    While work waits, exactly one thread is on its way to it, and calls the next when it arrives. So short pieces run
    back to back on one thread, where waking a thread for each would have them all contend for the interpreter.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._work: deque[Callable[[], None]] = deque()
        # Each idle thread waits for its own lock. The latest to finish is the first to be called.
        self._idle: list[threading.Lock] = []
        self._called = False
        self.running = 0

    def spawn(self, work: Callable[[], None]) -> None:
        with self._lock:
            self._work.append(work)
            self._call()

    def _call(self) -> None:
        if self._work and not self._called:
            if self._idle:
                self._idle.pop().release()
            else:
                threading.Thread(target=self._serve, name="stepmesh", daemon=True).start()
            self._called = True

    def _serve(self) -> None:
        wakeup = threading.Lock()
        called = True
        wakeup.acquire()
        while work := self._next(wakeup, called=called):
            work()
            work = None
            called = False

    def _next(self, wakeup: threading.Lock, *, called: bool) -> Callable[[], None] | None:
        """Gives None to a thread that has been idle for too long."""
        while True:
            with self._lock:
                if called:
                    self._called = False
                else:
                    self.running -= 1
                if self._work:
                    self.running += 1
                    work = self._work.popleft()
                    # If the system has no more threads to give, what is left waits for one to finish.
                    with contextlib.suppress(RuntimeError):
                        self._call()
                    return work
                self._idle.append(wakeup)
            woken = wakeup.acquire(timeout=_IDLE_SECONDS)
            if not woken:
                with self._lock:
                    # It may have been called between the timeout and this lock.
                    woken = wakeup.acquire(blocking=False)
                    if not woken:
                        self._idle.remove(wakeup)
                        return None
            called = True


_pool = _Pool()
spawn = _pool.spawn


def wait_awake(event: threading.Event) -> None:
    """Waits on the main thread. A signal that the system gives to another thread is handled only when this wakes."""
    while not event.wait(_WAKE_SECONDS):
        pass


def result_awake(future: Future[T]) -> T:
    """Is to a future what `wait_awake` is to an event."""
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    wait_awake(done)
    return future.result()


def limit_exit() -> None:
    """Ends the process soon if abandoned work still runs then, since an exit waits for any executor that it uses."""

    def watch() -> None:
        time.sleep(_EXIT_WITHIN_SECONDS)
        if _pool.running:
            os._exit(0)

    threading.Thread(target=watch, name="stepmesh-exit", daemon=True).start()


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


class _Executor(ThreadPoolExecutor):
    """For what async code runs on a thread, such as a sync tool. asyncio takes no other kind of executor."""

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return submit(functools.partial(for_asyncio, functools.partial(function, *args, **kwargs)))


def for_asyncio(function: Callable[[], T]) -> T:
    """An asyncio future cannot hold a StopIteration. On Python 3.11, whoever awaits it would wait for ever."""
    try:
        return function()
    except StopIteration as error:
        raise RuntimeError("the function raised StopIteration") from error


def off_loop(function: Callable[[], T]) -> asyncio.Future[T]:
    """Runs a project's sync function on another thread, with the caller's context variables."""
    return asyncio.wrap_future(submit(functools.partial(for_asyncio, function)))


@functools.cache
def _new_loop() -> asyncio.AbstractEventLoop:
    made = asyncio.new_event_loop()
    made.set_default_executor(_Executor())
    threading.Thread(target=made.run_forever, name="stepmesh-loop", daemon=True).start()
    return made


def loop() -> asyncio.AbstractEventLoop:
    """The event loop that all async code of a worker shares."""
    with _starting:
        return _new_loop()


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except BaseException as error:  # a SystemExit would otherwise end the loop for every task
        return None, error


def on_loop(
    awaitable: Awaitable[T],
    when_cancelled: Callable[[Callable[[], Any]], None] | None = None,
    where: asyncio.AbstractEventLoop | None = None,
) -> T:
    """Blocks while a loop awaits, by default the shared one. `when_cancelled` is given the function that stops it."""
    future = asyncio.run_coroutine_threadsafe(_outcome(awaitable), where or loop())
    if when_cancelled:
        when_cancelled(future.cancel)
    value: T
    value, error = future.result()
    if error is not None:
        raise error
    return value


async def until(signal: Future[Any], awaitable: Awaitable[T], *, after: float = 0) -> T:
    """Awaits, and cancels that some seconds after a signal is done."""
    running = asyncio.get_running_loop()
    task = asyncio.current_task()
    is_over = False

    def cancel() -> None:
        if task and not is_over:
            task.cancel()

    def schedule(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            running.call_soon_threadsafe(running.call_later, after, cancel)

    signal.add_done_callback(schedule)
    try:
        return await awaitable
    finally:
        is_over = True
