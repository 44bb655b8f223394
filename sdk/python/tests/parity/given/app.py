"""Nodes and factories that report what they were given, in a project without `auth`."""

import contextlib
import operator
import os
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from langgraph_sdk.runtime import ServerRuntime
from pydantic import BaseModel
from typing_extensions import TypedDict


class State(TypedDict, total=False):
    out: Any
    log: Annotated[list[Any], operator.add]


def chain(*nodes, **options):
    builder = StateGraph(State, **options).add_sequence(nodes)
    return builder.add_edge(START, next(iter(builder.nodes))).compile()


def pick(found, keys):
    return {key: found[key] for key in keys if key in found}


def look(state, config, runtime):
    """The input lists the keys to look for."""
    keys = state["out"]
    info = runtime.server_info
    seen = {
        "configurable": pick(config["configurable"], keys),
        "metadata": pick(config["metadata"], keys),
        "context": runtime.context and pick(runtime.context, keys),
        "tags": config.get("tags"),
        "server_info": info and [info.graph_id, info.assistant_id, info.user],
        "execution_info": [runtime.execution_info.thread_id, runtime.execution_info.run_id],
        "env": os.environ["SHOP_NAME"],
    }
    return {"out": seen}


looks = chain(look)


class Limits(BaseModel):
    most: int = 3


class Model(BaseModel):
    user_id: str = "default"
    retries: int = 1
    limits: Limits = Limits()


@dataclass(kw_only=True)
class Plain:
    user_id: str = "default"
    currency: str = "USD"
    tools: list[str] = field(default_factory=list)


by_model = chain(("read", lambda state, runtime: {"out": runtime.context.model_dump()}), context_schema=Model)
by_dataclass = chain(("read", lambda state, runtime: {"out": asdict(runtime.context)}), context_schema=Plain)


def note(state, config, runtime):
    return {"log": [[runtime.context.currency, config["configurable"].get("shop")]]}


asks = chain(("before", note), ("ask", lambda state: {"out": interrupt("pay?")}), ("after", note), context_schema=Plain)
counts = chain(*[(name, lambda state, name=name: {"log": [name]}) for name in "abcd"])
outer = chain(("middle", chain(("inner", counts), context_schema=Model)), ("last", note), context_schema=Plain)


class Order(BaseModel):
    price: Decimal
    placed: datetime


ORDER = Order(price=Decimal("9.50"), placed=datetime(2026, 3, 1, 12, tzinfo=UTC))
orders = chain(("order", lambda state: {"out": ORDER}))


def says(value):
    return chain(("say", lambda state: {"out": value}))


def takes_nothing():
    return StateGraph(State).add_node("say", lambda state: {"out": "not compiled"}).add_edge(START, "say")


async def takes_config(config):
    ids = [key in config["configurable"] for key in ("run_id", "thread_id", "assistant_id", "graph_id")]
    return says([config["configurable"].get("shop"), config.get("metadata", {}).get("topic"), ids])


def takes_both(config: RunnableConfig, runtime: ServerRuntime):
    run = runtime.execution_runtime
    return says([config["configurable"].get("shop"), runtime.access_context, runtime.user, run and run.context])


async def takes_both_reversed(runtime: ServerRuntime, config: RunnableConfig):
    return takes_both(config, runtime)


def takes_optional(cfg=None):
    return says(cfg["configurable"].get("shop"))


def takes_optional_too(rt: ServerRuntime, settings: dict | None = None):
    return says([rt.access_context, settings["configurable"].get("shop")])


def while_open(shop):
    resource = {"shop": shop, "open": True}
    yield chain(("use", lambda state: {"out": dict(resource)}))
    resource["open"] = False


@contextlib.contextmanager
def opens(config):
    yield from while_open(config["configurable"].get("shop"))


@contextlib.asynccontextmanager
async def opens_async(config):
    for graph in while_open(config["configurable"].get("shop")):
        yield graph


async def reads_store(runtime: ServerRuntime):
    item = await runtime.store.aget(("prompts",), "greeting")
    return chain(("say", lambda state: {"out": [item and item.value, get_config()["configurable"].get("shop")]}))
