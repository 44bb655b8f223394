"""The Python workers' part of the workload. It emits ticks and keeps a ledger as nodes.go does."""

import itertools
import json
import os
import tempfile
import time
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import stepmesh

POOL = "python"

State = dict[str, Any]
Function = Callable[[Any], Any]

worker = stepmesh.Worker()
serials = itertools.count(1)
folder = os.environ["STEPMESH_CHAOS_WORKER"]
ledger = tempfile.mkstemp(".ledger", f"{os.getpid()}-", folder)[0] if folder else None


def write(**entry: object) -> None:
    """Adds an entry in the form that the ledger package reads."""
    if ledger is not None:
        os.write(ledger, f"{json.dumps(entry)}\n".encode())


def now() -> str:
    return datetime.now(UTC).isoformat()


def digest(*parts: object) -> int:
    return zlib.crc32(json.dumps(parts, sort_keys=True).encode())


def take_time(task: str) -> None:
    """Lasts long enough for faults to find tasks half done. A few tasks outlast a lease, and stream many ticks."""
    luck = digest(task)
    is_long = luck % 41 == 0
    seconds = 1.5 if is_long else luck % 160 / 1000
    ticks = 60 if is_long else 2
    for n in range(1, ticks + 1):
        stepmesh.emit({"N": n, "Of": ticks})
        time.sleep(seconds / ticks)


def recorded(paused: str = "asked") -> Callable[[Function], Function]:
    """Hosts a function so that it is in the ledger, where a pause has the outcome `paused`."""

    def host(function: Function) -> Function:
        def run(arg: Any) -> Any:
            info = stepmesh.info()
            serial = next(serials)
            outcome = "failed"
            task = {"Thread": info.thread, "Run": info.run_id, "Task": info.task_id, "Node": info.node}
            start = {"Step": info.step, "Attempt": info.attempt, "PID": os.getpid(), "Python": True, "Started": now()}
            write(Serial=serial, Start=task | start)
            try:
                take_time(info.task_id)
                result = function(arg)
                outcome = "done"
                return result
            except stepmesh.Paused:
                outcome = paused
                raise
            finally:
                write(Serial=serial, Outcome=outcome)

        return worker.node(name=function.__name__, pool=POOL)(run)

    return host


def note(*seen: object) -> State:
    """Leaves a mark that depends on all that the node saw. It is long enough to be cached and sent as a change."""
    return {"rounds": 1, "trail": [f"{stepmesh.info().node} {digest(*seen)} " * 20]}


def fail_first_attempt() -> None:
    if stepmesh.info().attempt == 1:
        raise RuntimeError("the first attempt always fails")


@recorded()
def scatter(state: State) -> stepmesh.Command:
    sends = [stepmesh.Send("item", state["seed"] + i) for i in range(2 + state["seed"] % 4)]
    return stepmesh.Command(update=note(state), goto=sends)


@recorded()
def item(n: int) -> State:
    return note(n)


@recorded()
def flaky(state: State) -> State:
    fail_first_attempt()
    return note(state)


@recorded()
def gather(state: State) -> State:
    return note(state)


@recorded()
def ask(state: State) -> State:
    return note(state, stepmesh.interrupt("budget"))


@recorded()
def compute(n: int) -> State:
    if n % 3 == 0:
        fail_first_attempt()
    return {"task": stepmesh.info().task_id, "value": digest(n)}


@recorded(paused="slept")
def call(state: State) -> State:
    retry = stepmesh.Retry(initial_interval=0.02)
    values = []
    for started in [stepmesh.call_task("compute", state["seed"] + i, pool=POOL, retry=retry) for i in range(2)]:
        made = started.result()
        write(Receipt={"Thread": stepmesh.info().thread, "Task": made["task"], "At": now()})
        values.append(made["value"])
    stepmesh.sleep(0.1)
    return note(state, values)


@recorded()
def delegate(state: State) -> State:
    """Calls a graph that the Go workers run."""
    return note(state, stepmesh.call_graph("loop", {"seed": state["seed"]}).result()["digest"])
