"""The graphs that the tests serve, besides those of graphs.py. goworker has a twin of `python-chat`."""

import dataclasses
import datetime
import time
from typing import Any, TypedDict

from graphs import GRAPHS as CHECKED
from graphs import Parrot, chain
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.config import get_config, get_store
from langgraph.graph import MessagesState
from langgraph.types import interrupt


class Hesitant(Parrot):
    """Stops after the word "hold", until the store has an item for the thread under "released"."""

    def _stream(self, *args, **kwargs):
        for chunk in super()._stream(*args, **kwargs):
            yield chunk
            while chunk.text == "hold " and not get_store().get(("released",), thread_id()):
                time.sleep(0.05)


def thread_id():
    return get_config()["configurable"]["thread_id"]


def reply(state):
    said = state["messages"][-1].content
    if said == "ask me":
        said = interrupt("Which colour?")
    return {"messages": [Hesitant().invoke([HumanMessage(said)])]}


def call(state):
    return {"messages": [AIMessage("", tool_calls=[{"id": "c1", "name": "add", "args": {"a": 1}}])]}


def answer(state):
    return {"messages": [ToolMessage("2", tool_call_id="c1", name="add")]}


@dataclasses.dataclass
class Parcel:
    sent: datetime.date
    sizes: tuple


class Typed(TypedDict):
    given: Any
    made: Any


def make(state):
    return {"made": [type(state["given"]).__name__, Parcel(datetime.date(2020, 1, 2), (1, 2)), {3: {"x"}}]}


GRAPHS = CHECKED | {
    "python-chat": chain(reply, state=MessagesState),
    "tools": chain(call, answer, state=MessagesState),
    "typed": chain(make, state=Typed),
}
