"""States, reducers, channels and the values in them."""

import enum
import operator
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, NamedTuple, TypedDict
from uuid import UUID

from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import EphemeralValue, Topic, UntrackedValue
from langgraph.channels.delta import DeltaChannel
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite, interrupt
from pydantic import BaseModel, HttpUrl

from scenarios.kit import Log, line, logs, scenario


class Colour(enum.Enum):
    RED = "red"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Point(NamedTuple):
    x: int
    y: int


@dataclass(frozen=True, slots=True)
class Price:
    amount: Decimal


class Item(BaseModel):
    sku: str
    price: Price | None = None
    link: HttpUrl | None = None


EVERY_TYPE = [
    Item(sku="a", price=Price(Decimal("1.10")), link="https://example.com/a"),
    *(datetime(2020, 1, 1, tzinfo=UTC), date(2020, 1, 2), timedelta(days=-1, microseconds=5), UUID(int=7)),
    *(b"\x00\xff", Colour.RED, Access.READ | Access.WRITE, {1, 2}, frozenset("a"), ("user", "hi"), Point(1, 2)),
    *(2**70, 3.0, float("inf"), {1: "one", (2, 3): None}, {"$t": "set", "v": []}, Path("a/b"), "日本語 \u2028"),
    *(Counter("aab"), defaultdict(list, a=[1]), deque([1], maxlen=3)),
]


@scenario({"n": EVERY_TYPE})
def value_types():
    return line(Log, a=lambda state: {"log": state["n"]}, b=lambda state: {"n": state["log"] == EVERY_TYPE}).compile()


@scenario(
    {"items": [Item(sku="a")]},
    {"items": [{"sku": "b"}], "total": "3"},
)
def pydantic_state():
    class Line(BaseModel):
        count: int

    class Cart(BaseModel):
        items: Annotated[list[Item], operator.add] = []
        total: int = 0
        note: str | None = None
        last: Line | None = None

    def add(cart: Cart):
        return {"total": cart.total + len(cart.items), "last": Line(count=cart.total)}

    def label(cart: Cart):
        return Cart(note=f"{cart.items[-1].sku} {type(cart.last) is Line}", total=cart.total)

    return line(Cart, add, label).compile()


@dataclass
class Draft:
    title: str
    tags: Annotated[set, operator.or_] = field(default_factory=set)


@scenario(Draft("t", {"a"}))
def dataclass_state():
    return line(Draft, tag=lambda draft: {"tags": {draft.title}}).compile()


class Totals(BaseModel):
    seen: int = 0


class Reduced(TypedDict, total=False):
    text: Annotated[str, operator.add]
    votes: Annotated[Counter, operator.add]
    first: Annotated[int | None, lambda old, new: old * 10 + new]
    totals: Annotated[Totals, lambda old, new: Totals(seen=old.seen + new)]
    batches: Annotated[list, DeltaChannel(lambda old, writes: [*old, *writes])]


@scenario({"text": "in", "first": 1}, {"text": Overwrite("new"), "first": 4})
def custom_reducers():
    builder = StateGraph(Reduced).add_node("seen", lambda state: {"text": repr(sorted(state.items()))})
    for n in (2, 3):
        write = {"text": str(n), "votes": Counter(a=n), "first": n, "totals": n, "batches": n}
        builder.add_node(f"n{n}", lambda state, write=write: write).add_edge(START, f"n{n}")
    return builder.add_conditional_edges("n2", lambda state: "seen" if state["votes"]["a"] == 2 else []).compile()


@scenario({"log": ["old"]})
def overwrite():
    return line(Log, a=lambda state: {"log": Overwrite(["new"])}, b=logs("b")).compile()


class Special(Log):
    hint: Annotated[str, EphemeralValue]
    counter: Annotated[int, UntrackedValue]
    news: Annotated[list, Topic(str)]
    archive: Annotated[list, Topic(str, accumulate=True)]


class Private(TypedDict):
    secret: str


class Answer(TypedDict):
    log: Annotated[list, operator.add]


@scenario({"n": 0, "secret": "dropped"}, {"n": 1})
def special_channels():
    def write(state):
        return {"hint": "h", "counter": state.get("counter", 0) + 1, "news": "x", "archive": ["y"], "secret": "s"}

    def look(state):
        return {"log": [sorted((key, value) for key, value in state.items() if key != "log")]}

    def reveal(state: Private):
        return {"log": [state["secret"]]}

    nodes = [("before", look), write, look, reveal, ("after", look)]
    return StateGraph(Special, output_schema=Answer).add_sequence(nodes).add_edge(START, "before").compile()


@scenario([("user", "hi")], "again")
def single_value_state():
    return line(Annotated[list, add_messages], reply=lambda messages: AIMessage(str(len(messages)))).compile()


@scenario(
    {"messages": [{"role": "user", "content": "a", "id": "m1"}, ("ai", "b"), "c"]},
    lambda session: session.update({"messages": RemoveMessage("m1")}),
    {"messages": Overwrite([AIMessage("only", id="m2")])},
)
def messages():
    def reply(state):
        tool = ToolMessage([{"type": "text", "text": "t"}], tool_call_id="c", artifact=Item(sku="z"), status="error")
        return {"messages": [AIMessage(state["messages"][0].content, additional_kwargs={"k": 1}), tool]}

    return line(MessagesState, reply).compile()


@dataclass
class Context:
    user: str


@scenario(
    lambda session: session.run(
        {"n": 0}, session.config | {"tags": ["t"], "metadata": {"m": 1}}, context={"user": "a"}
    ),
    lambda session: session.run(Command(resume=1), context=Context("b")),
)
def context_and_config():
    def read(state, config: RunnableConfig, runtime: Runtime[Context]):
        metadata = {key: value for key, value in config["metadata"].items() if key != "langgraph_checkpoint_ns"}
        return {
            "log": [
                runtime.context,
                config["configurable"]["model"],
                config.get("tags") or [],
                sorted(metadata.items()),
            ]
        }

    builder = StateGraph(Log, context_schema=Context).add_sequence([read, ("ask", lambda s: {"n": interrupt(0)})])
    builder.add_node("again", read).add_edge(START, "read").add_edge("ask", "again")
    return builder.compile().with_config(configurable={"model": "small"})


@scenario(lambda session: session.run({"n": session.token}))
def store():
    def write(state):
        for n in range(4):
            get_store().put((state["n"], f"u{n % 2}", "notes"), f"k{n}", {"n": n, "on": date(2020, 1, 1)})
        get_store().delete((state["n"], "u0", "notes"), "k0")

    def read(state):
        store = get_store()
        root = state["n"]
        found = store.search((root,), filter={"n": {"$gte": 2}})
        paths = store.list_namespaces(prefix=(root, "*"), suffix=("notes",), max_depth=2)
        page = [item.key for item in store.search((root, "u1"), limit=1, offset=1)]
        got = [store.get((root, "u1", "notes"), "k1").value, store.get((root, "u0", "notes"), "k0")]
        return {"log": [sorted(item.key for item in found), paths, page, got]}

    return line(Log, write, read).compile()
