import threading

from stepmesh import _threads


def test_work_never_waits_for_other_work():
    for count in (50, 10, 100):
        together = threading.Barrier(count, timeout=120)
        started = [_threads.submit(together.wait) for _ in range(count)]
        assert sorted(work.result() for work in started) == list(range(count))


def test_work_that_comes_as_idle_threads_end_is_not_lost(monkeypatch):
    monkeypatch.setattr(_threads, "_IDLE_SECONDS", 0.0001)
    assert [_threads.submit(lambda i=i: i).result(120) for i in range(500)] == list(range(500))
