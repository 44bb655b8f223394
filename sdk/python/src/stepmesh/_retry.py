"""The package's one retry loop. It is a plan, so that a client's call can wait blocking or with asyncio."""

import functools
import random
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from stepmesh._plans import Blocking, Plan, Sleep, Wait, run

T = TypeVar("T")
Y = TypeVar("Y")

# This many doublings pass any longest wait, and the limit keeps the power small during a long outage.
_MOST_DOUBLINGS = 30


@dataclass(frozen=True, kw_only=True)
class Backoff:
    """Waits that double from `first` to `longest` seconds. `jitter` is the fraction by which each may vary."""

    first: float
    longest: float
    jitter: float = 0.0

    def wait_after(self, failures: int) -> float:
        doublings = min(failures - 1, _MOST_DOUBLINGS)
        wait = min(self.first * 2.0**doublings, self.longest)
        return wait * random.uniform(1 - self.jitter, 1 + self.jitter)


@dataclass(frozen=True, kw_only=True)
class Again:
    """What a try returns in order to be repeated. With `afresh` it had worked for a time, so the waits start over."""

    afresh: bool = False


def retry(
    try_once: Callable[[int], Generator[Y, Any, T | Again]], backoff: Backoff, pause: Callable[[float], Wait] = Sleep
) -> Generator[Y | Wait, Any, T]:
    """Repeats a try until it returns a result or raises. Each try is told how many have failed in a row."""
    failures = 0
    while True:
        outcome = yield from try_once(failures)
        if not isinstance(outcome, Again):
            return outcome
        if outcome.afresh:
            failures = 0
        failures += 1
        yield pause(backoff.wait_after(failures))


def retry_until(stopped: threading.Event, try_once: Callable[[int], Again | None], backoff: Backoff) -> None:
    """Is `retry` for a try that blocks. It also ends, without finishing a wait, once `stopped` is set."""

    def unless_stopped(failures: int) -> Plan[Again | None]:
        if stopped.is_set():
            return None
        outcome: Again | None = yield Blocking(functools.partial(try_once, failures))
        return outcome

    def pause(seconds: float) -> Wait:
        return Blocking(functools.partial(stopped.wait, seconds))

    run(retry(unless_stopped, backoff, pause))
