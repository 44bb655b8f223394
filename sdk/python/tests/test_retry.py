import threading

import pytest

from stepmesh._plans import Blocking, run
from stepmesh._retry import Again, Backoff, retry, retry_until


def test_waits_double_to_the_longest_and_start_over_after_a_try_that_worked():
    outcomes = iter([Again(), Again(), Again(), Again(), Again(afresh=True), Again(), "done"])
    told = []
    waits = []

    def try_once(failures):
        told.append(failures)
        return (yield Blocking(lambda: next(outcomes)))

    def pause(seconds):
        return Blocking(lambda: waits.append(seconds))

    assert run(retry(try_once, Backoff(first=1, longest=5), pause)) == "done"
    assert told == [0, 1, 2, 3, 4, 1, 2]
    assert waits == [1, 2, 4, 5, 1, 2]


def test_a_long_outage_keeps_the_longest_wait():
    assert 4 <= Backoff(first=1, longest=5, jitter=0.2).wait_after(10**6) <= 6


def test_a_stop_cuts_the_wait_short_and_ends_the_tries():
    stopped = threading.Event()
    told = []

    def try_once(failures):
        told.append(failures)
        stopped.set()
        return Again()

    retry_until(stopped, try_once, Backoff(first=3600, longest=3600))
    assert told == [0]


def test_an_error_ends_the_tries():
    def try_once(_):
        raise LookupError("refused")

    with pytest.raises(LookupError, match="refused"):
        retry_until(threading.Event(), try_once, Backoff(first=1, longest=1))
