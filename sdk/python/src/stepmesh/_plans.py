"""Operations that are written once, and run either blocking or with asyncio.

A plan is a generator. It yields a Wait for whatever it has to wait for and is sent the outcome,
and it yields an Output for each item that it produces.
"""

import asyncio
import functools
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, Protocol, TypeVar

from stepmesh import _threads

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")


class Wait(Protocol):
    def block(self) -> Any: ...
    async def wait(self) -> Any: ...


@dataclass(slots=True)
class Output(Generic[T]):
    item: T


Plan = Generator[Wait, Any, T]
Feed = Generator[Wait | Output[T], Any, None]


@dataclass(slots=True)
class Sleep:
    seconds: float

    def block(self) -> None:
        time.sleep(self.seconds)

    async def wait(self) -> None:
        await asyncio.sleep(self.seconds)


@dataclass(slots=True)
class ResultOf:
    """Waits for a future, and never cancels it."""

    future: Future[Any]

    def block(self) -> Any:
        return self.future.result()

    async def wait(self) -> Any:
        return await asyncio.shield(asyncio.wrap_future(self.future))


@dataclass(slots=True)
class Blocking:
    function: Callable[[], Any]

    def block(self) -> Any:
        return self.function()

    async def wait(self) -> Any:
        return await asyncio.wrap_future(_threads.submit(self.function))


def _advance(plan: Generator[Any, Any, Any], outcome: Any = None, error: Exception | None = None) -> Any:
    """Returns the plan's next step, or the StopIteration that ends it."""
    try:
        return plan.send(outcome) if error is None else plan.throw(error)
    except StopIteration as end:
        return end


def _drive(plan: Generator[Any, Any, T]) -> Generator[Any, None, T]:
    with closing(plan):
        step = _advance(plan)
        while not isinstance(step, StopIteration):
            outcome = None
            error = None
            if isinstance(step, Output):
                yield step.item
            else:
                try:
                    outcome = step.block()
                except Exception as failure:
                    error = failure
            step = _advance(plan, outcome, error)
        return step.value  # type: ignore[no-any-return]


async def _until_output(plan: Generator[Any, Any, Any]) -> Output[Any] | StopIteration:
    step = _advance(plan)
    while not isinstance(step, Output | StopIteration):
        outcome = None
        error = None
        try:
            outcome = await step.wait()
        except Exception as failure:
            error = failure
        step = _advance(plan, outcome, error)
    return step


def run(plan: Plan[T]) -> T:
    return _advance(_drive(plan)).value  # type: ignore[no-any-return]


async def arun(plan: Plan[T]) -> T:
    with closing(plan):
        return (await _until_output(plan)).value  # type: ignore[no-any-return, union-attr]


def iterate(feed: Feed[T]) -> Generator[T, None, None]:
    return _drive(feed)


async def aiterate(feed: Feed[T]) -> AsyncGenerator[T, None]:
    with closing(feed):
        step = await _until_output(feed)
        while isinstance(step, Output):
            yield step.item
            step = await _until_output(feed)


def each(feed: Feed[T], handle: Callable[[T], Feed[U]]) -> Feed[U]:
    """Runs `handle` on each item of a feed, and produces what it does."""
    with closing(feed):
        step = _advance(feed)
        while not isinstance(step, StopIteration):
            outcome = None
            error = None
            if isinstance(step, Output):
                yield from handle(step.item)
            else:
                try:
                    outcome = yield step
                except Exception as failure:
                    error = failure
            step = _advance(feed, outcome, error)


def convert(feed: Feed[T], function: Callable[[T], U]) -> Feed[U]:
    def one(item: T) -> Feed[U]:
        yield Output(function(item))

    return each(feed, one)


def blocking(operation: Callable[P, Plan[T]]) -> Callable[P, T]:
    @functools.wraps(operation)
    def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return run(operation(*args, **kwargs))

    return method


def awaitable(operation: Callable[P, Plan[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return await arun(operation(*args, **kwargs))

    return method


def iterator(operation: Callable[P, Feed[T]]) -> Callable[P, Generator[T, None, None]]:
    @functools.wraps(operation)
    def method(*args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        return iterate(operation(*args, **kwargs))

    return method


def async_iterator(operation: Callable[P, Feed[T]]) -> Callable[P, AsyncGenerator[T, None]]:
    @functools.wraps(operation)
    def method(*args: P.args, **kwargs: P.kwargs) -> AsyncGenerator[T, None]:
        return aiterate(operation(*args, **kwargs))

    return method
