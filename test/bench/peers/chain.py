"""The 20-step chain as a LangGraph graph. Stepmesh serves `graph` as it is.

Run by itself, as `chain.py URL setup|latency|throughput`, it measures LangGraph with the
checkpointer for URL, and prints milliseconds a step or steps a second.
"""

import operator
import os
import statistics
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph

STEPS = 20
# Each has a connection of its own.
THREADS = 2
WARM_UP = 2.0
WINDOW = 3.0
COOL_DOWN = 1.0


class State(TypedDict):
    count: Annotated[int, operator.add]


def count(state: State) -> State:
    return {"count": 1}


builder = StateGraph(State)
builder.add_sequence([(f"n{i}", count) for i in range(STEPS)])
builder.add_edge(START, "n0")
graph = builder.compile()


def saver(url: str, *, pipeline: bool = True) -> AbstractContextManager[Any]:
    if url.startswith("redis"):
        from langgraph.checkpoint.redis import RedisSaver

        return RedisSaver.from_conn_string(url)
    from langgraph.checkpoint.postgres import PostgresSaver

    return PostgresSaver.from_conn_string(url, pipeline=pipeline)


def chain_on(checkpointer: Any) -> Callable[[], float]:
    compiled = builder.compile(checkpointer=checkpointer)

    def chain() -> float:
        began = time.perf_counter()
        # As on the mesh, a step is stored before the next begins.
        result = compiled.invoke({"count": 0}, {"configurable": {"thread_id": str(uuid.uuid4())}}, durability="sync")
        if result["count"] != STEPS:
            raise RuntimeError(f"a chain counted {result['count']}")
        return time.perf_counter() - began

    return chain


def latency(url: str) -> float:
    with saver(url) as checkpointer:
        chain = chain_on(checkpointer)
        return statistics.median([chain() for _ in range(110)][10:]) * 1000 / STEPS


def throughput(url: str) -> float:
    ended: list[float] = []

    def work() -> None:
        with saver(url) as checkpointer:
            chain = chain_on(checkpointer)
            while True:
                chain()
                ended.append(time.perf_counter())

    threads = [threading.Thread(target=work, daemon=True) for _ in range(THREADS)]
    for thread in threads:
        thread.start()
    began = time.perf_counter() + WARM_UP
    # The cool-down keeps the other process's window under load.
    time.sleep(WARM_UP + WINDOW + COOL_DOWN)
    if not all(thread.is_alive() for thread in threads):
        raise RuntimeError("a thread failed")
    return sum(began <= at < began + WINDOW for at in ended) * STEPS / WINDOW


if __name__ == "__main__":
    url, work = sys.argv[1:]
    if work == "setup":
        with saver(url, pipeline=False) as fresh:
            fresh.setup()
    else:
        print({"latency": latency, "throughput": throughput}[work](url), flush=True)
        os._exit(0)
