"""A worker for the tests that run it as a process."""

import ctypes
import time

import stepmesh
from meshes import Ledger

worker = stepmesh.Worker()


@worker.node
def before(state):
    Ledger(state["input"]).add("before")
    return {"log": ["before"]}


@worker.node
def gated(state):
    ledger = Ledger(state["input"])
    stepmesh.emit("waiting")
    ledger.add("gated")
    ledger.wait_for("open")
    stepmesh.emit("opened")
    ledger.add("asking")
    return {"log": [stepmesh.record("note", "gated")]}


@worker.task
def double(n):
    return 2 * n


@worker.node
def calls_late(state):
    ledger = Ledger(state["input"])
    ledger.add("calls_late")
    ledger.wait_for("open")
    return {"output": stepmesh.call_task("double", 21).result()}


@worker.node
async def blocks_loop(state):
    Ledger(state["input"]).add("blocks_loop")
    time.sleep(state["seconds"])


@worker.node
def holds_gil(state):
    Ledger(state["input"]).add("holds_gil")
    ctypes.PyDLL(None).sleep(state["seconds"])  # PyDLL keeps the GIL during a call


@worker.node
def echo(given):
    """What `stepmesh check-worker` asks for."""
    state = stepmesh.info().state
    value = state.get("input") if given == state else given
    if value == "fail":
        raise ValueError("as asked")
    return {"output": value}


@worker.node
def wait(state):
    return {"output": stepmesh.wait_for_event(state["input"])}


@worker.node
def ask(state):
    default = {} if state["input"] == "fail" else {"default": state["input"]}
    return {"output": stepmesh.interrupt("ok?", timeout=0.05, **default)}
