"""Small graphs that lean on the server around them."""

import asyncio
import operator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypedDict
from zoneinfo import ZoneInfo

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from langgraph_sdk import get_client
from pydantic import BaseModel, Field, computed_field


class State(TypedDict, total=False):
    out: Any
    log: Annotated[list, operator.add]


def chain(*nodes, state=State, **options):
    builder = StateGraph(state, **options).add_sequence(nodes)
    return builder.add_edge(START, next(iter(builder.nodes))).compile()


@dataclass
class Preferences:
    tone: str = "plain"


class Visitor(TypedDict):
    user: str


tone = chain(("read", lambda state, runtime: {"out": runtime.context.tone}), context_schema=Preferences)
visitor = chain(("read", lambda state, runtime: {"out": runtime.context}), context_schema=Visitor)


def read_ids(state, config):
    present = {key: key in config["configurable"] for key in ("run_id", "thread_id", "assistant_id", "graph_id")}
    return {"out": present | {key: config["metadata"].get(key) for key in ("owner", "plan")}}


ids = chain(read_ids)


def by_key(config):
    key = config["configurable"].get("account", "the operator's")
    return chain(("answer", lambda state: {"out": key}))


def by_shape(config):
    def review(state):
        return {"log": [f"review {interrupt('fine?')}"]}

    middle = [review] if config["configurable"].get("review") else []
    return chain(("draft", lambda state: {"log": ["draft"]}), *middle, ("send", lambda state: {"log": ["send"]}))


def fail(state):
    raise {"connection": ConnectionError, "value": ValueError}[state["out"]]("the password is swordfish")


leaky = chain(fail)


class Public(TypedDict, total=False):
    out: Any


class Full(Public, total=False):
    internal: str


private = chain(("work", lambda state: {"out": "shown", "internal": "hidden"}), state=Full, output_schema=Public)


class Quote(BaseModel):
    price: int
    cost: int = Field(exclude=True)

    @computed_field
    @property
    def label(self) -> str:
        return f"${self.price}"


priced = chain(
    ("quote", lambda state: {"out": Quote(price=9, cost=3)}),
    ("margin", lambda state: {"log": [state["out"].price - state["out"].cost]}),
)

calendar = chain(
    ("book", lambda state: {"out": datetime(2026, 3, 28, 9, tzinfo=ZoneInfo("Europe/Berlin"))}),
    ("postpone", lambda state: {"log": [(state["out"] + timedelta(days=1)).astimezone(UTC).isoformat()]}),
)

background = set()


async def reflect_later(state, store):
    async def later():
        await asyncio.sleep(1)
        await store.aput(("reflections",), "one", {"text": "written after the node returned"})

    background.add(asyncio.create_task(later()))
    return {}


reflect = chain(reflect_later)


async def call_server(state):
    return {"out": (await get_client().runs.wait(None, "letters", input={"log": []}))["log"]}


caller = chain(call_server)

child = chain(("plan", lambda state: {"log": ["planned"]}), ("ask", lambda state: {"out": interrupt("go on?")}))
outer = chain(("inner", child))


@tool
def weather(city: str) -> str:
    """Tell the weather."""
    return f"sunny in {city}"


async def reply(state):
    await weather.ainvoke({"city": "Oslo"})
    return {"messages": [await GenericFakeChatModel(messages=iter(["good morning"])).ainvoke("hi")]}


talker = chain(reply, state=MessagesState)
letters = chain(*[(name, lambda state, name=name: {"log": [name]}) for name in "abc"])
