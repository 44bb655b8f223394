"""Factories that note what they open and close, in the ledger that LEDGER names."""

import asyncio
import contextlib
import contextvars
import gc
import operator
import os
import uuid
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Send, interrupt

from meshes import Ledger, until

ledger = Ledger(os.environ["LEDGER"])


class State(TypedDict, total=False):
    out: Any
    log: Annotated[list, operator.add]


def chain(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0][0]).compile()


def _held(config):
    """A graph with several tasks. The input says how its run ends."""
    label = config["configurable"]["label"]
    build = uuid.uuid4().hex

    def work(state):
        ledger.add(f"{label} worked")
        return {"log": [[os.getpid(), build]]}

    def finish(state):
        match state["out"]:
            case "failure":
                raise ValueError("it failed")
            case "pause":
                interrupt("go on?")
            case "wait":
                ledger.add(f"{label} waits")
                until(lambda: ledger.counts()[f"{label} may go"], "the test")
                ledger.add(f"{label} went")

    builder = StateGraph(State).add_sequence([work, finish])
    builder.add_conditional_edges(START, lambda state: [Send("work", {})] * 8, ["work"])
    ledger.add(f"{label} opened")
    try:
        yield builder
    finally:
        ledger.add(f"{label} closed")


held = contextlib.contextmanager(_held)


@contextlib.asynccontextmanager
async def held_async(config):
    with held(config) as graph:
        yield graph


def shaped(config):
    """Has a node for each of `steps`. The one called "ask" pauses."""
    shop = config["configurable"].get("shop")

    def node(name):
        def run(state, config):
            if name == "ask":
                interrupt("go on?")
            return {"log": [f"{name}: built for {shop}, run for {config['configurable'].get('shop')}"]}

        return name, run

    return chain(*map(node, config["configurable"].get("steps", ["usual"])))


def fragile(config):
    match config["configurable"].get("fault"):
        case "raises":
            raise ConnectionError("the password is swordfish")
        case "exits":
            raise SystemExit(1)
        case "stops":
            return next(iter(()))
        case "returns nothing":
            return None
        case "returns no entry":
            return StateGraph(State)
    return chain(("work", lambda state: {"out": "built"}))


async def fragile_async(config):
    if config["configurable"].get("fault") == "cancelled":
        raise asyncio.CancelledError
    return fragile(config)


@contextlib.contextmanager
def cannot_close():
    yield chain(("work", lambda state: {"out": "built"}))
    raise OSError("it would not close")


@contextlib.contextmanager
def slow(config):
    label = config["configurable"]["label"]
    ledger.add(f"{label} waits")
    until(lambda: ledger.counts()[f"{label} may go"], "the test")
    with held(config) as graph:
        yield graph


project = contextvars.ContextVar("project", default=None)


def _traced(config):
    token = project.set(config["configurable"]["shop"])
    yield chain(("read", lambda state: {"out": project.get()}))
    project.reset(token)
    ledger.add(f"{config['configurable']['label']} closed")


traced = contextlib.contextmanager(_traced)


@contextlib.asynccontextmanager
async def traced_async(config):
    with traced(config) as graph:
        yield graph


def count_graphs(state):
    gc.collect()
    return {"out": sum(Pregel in type(found).__mro__ for found in gc.get_objects())}


census = chain(("count", count_graphs))

graphs = {
    factory.__name__.lstrip("_"): factory
    for factory in (held, held_async, shaped, fragile, fragile_async, cannot_close, slow, traced, traced_async)
} | {"census": census}
