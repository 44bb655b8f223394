"""Graphs whose threads LangGraph writes, and the mesh imports. Each node that has an effect notes it in $EFFECTS."""

import operator
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, TypedDict

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.channels import Topic
from langgraph.config import get_config
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel


def effect(name):
    with open(os.environ["EFFECTS"], "a") as file:
        file.write(f"{get_config()['configurable']['thread_id']} {name}\n")
    return name


class Log(TypedDict):
    log: Annotated[list, operator.add]


class Inner(TypedDict):
    notes: Annotated[list, operator.add]


def does(name, key="log"):
    return lambda state: {key: [effect(name)]}


def asks(*questions, key="log"):
    return lambda state: {key: [f"{question}={interrupt(question)}" for question in questions]}


def chain(state, **nodes):
    return StateGraph(state).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


def beside(state, **nodes):
    builder = StateGraph(state)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


chat = chain(MessagesState, reply=lambda state: {"messages": [AIMessage(f"re: {state['messages'][-1].text}")]})
chat = chat.compile()

questions = chain(Log, first=does("first"), form=asks("name", "age", "town"), last=does("last")).compile()

siblings = beside(Log, paid=does("paid"), left=asks("left"), right=asks("right", "again"), later=lambda state: None)
siblings.add_node("joined", does("joined")).add_edge(["paid", "left", "right"], "joined")
siblings.add_node("deferred", does("deferred"), defer=True).add_edge("later", "deferred")
siblings = siblings.compile()

waiting = beside(Log, quick=does("quick"), slow=does("slow"))
waiting.add_node("check", asks("check")).add_edge("slow", "check")
waiting.add_node("joined", does("joined")).add_edge(["quick", "check"], "joined")
waiting.add_node("deferred", does("deferred"), defer=True).add_edge("quick", "deferred")
waiting = waiting.compile()


def each(item):
    return {"log": [f"{item['n']}={interrupt(item['n'])}" if item["n"] % 2 else effect(f"item {item['n']}")]}


sends = StateGraph(Log).add_node(each)
sends = sends.add_conditional_edges(START, lambda state: [Send("each", {"n": n}) for n in range(4)]).compile()

stopped = chain(Log, draft=does("draft"), publish=does("publish")).compile(interrupt_before=["publish"])

_core = beside(Log, done=does("core"), ask=asks("deep", "deeper")).compile()
_middle = chain(Log, before=does("middle"), core=_core).compile()
nested = beside(Log, middle=_middle, other=does("other")).compile()

_helper = chain(Inner, work=does("work", "notes"), ask=asks("one", "two", key="notes")).compile()
_quiet = chain(Inner, calm=does("calm", "notes")).compile()


def call_both(state):
    return {"log": _quiet.invoke({"notes": []})["notes"] + _helper.invoke({"notes": []})["notes"]}


invoked = chain(Log, call=lambda state: {"log": _helper.invoke({"notes": []})["notes"]}).compile()
invoked_twice = chain(Log, call=call_both).compile()

asks_first = chain(Log, call=lambda state: {"log": [interrupt("first"), *_helper.invoke({"notes": []})["notes"]]})
asks_first = asks_first.compile()


def build_inside(state):
    made = chain(Inner, made=does("made", "notes"), only_here=asks("one", "two", key="notes")).compile()
    return {"log": made.invoke({"notes": []})["notes"]}


built_inside = chain(Log, call=build_inside).compile()

sent_subgraphs = StateGraph(Log).add_node("core", _core)
sent_subgraphs.add_conditional_edges(START, lambda state: [Send("core", {"log": [name]}) for name in "ab"])
sent_subgraphs = sent_subgraphs.compile()

_memory = chain(Inner, work=does("work", "notes"), ask=asks("sure", key="notes")).compile(checkpointer=True)
lasting = chain(Log, call=lambda state: {"log": _memory.invoke({"notes": ["called"]})["notes"]}).compile()


@task
def charge(cents):
    return effect(f"charge {cents}")


@task
def confirm(what):
    return [charge(1).result(), interrupt(what), interrupt(f"{what} again")]


@entrypoint()
def workflow(order, *, previous=None):
    paid = [call.result() for call in [charge(5), charge(7)]]
    return {"paid": paid, "ship": interrupt("ship"), "sure": confirm("sure").result(), "before": bool(previous)}


@task
def delegate():
    return _helper.invoke({"notes": []})["notes"]


graph_in_task = chain(Log, call=lambda state: {"log": [charge(2).result(), *delegate().result()]}).compile()
invoked_workflow = chain(Log, call=lambda state: {"log": [workflow.invoke("order")]}).compile()
tasks = chain(Log, pay=lambda state: {"log": [charge(3).result(), interrupt("ship")]}).compile()


def fragile(state):
    if "mended" not in state["log"]:
        raise ValueError("not mended")
    return {"log": [effect("fragile")]}


failing = chain(Log, first=does("first"), fragile=fragile).compile()


@dataclass
class Point:
    x: int


class Order(BaseModel):
    at: datetime | None = None
    tags: set[str] = set()
    point: Point | None = None
    seen: Annotated[list, Topic(str, accumulate=True)] = []
    log: Annotated[list, operator.add] = []


def fill(order):
    return {"at": datetime(2026, 3, 1, tzinfo=UTC), "tags": {"a"}, "point": Point(4), "seen": "fill"}


def use(order):
    return {"log": [f"{interrupt('go')} {order.at.year} {order.tags | {'a'}} {order.point.x}"], "seen": "use"}


typed = chain(Order, fill=fill, use=use).compile()


class Scripted(BaseChatModel):
    """Calls its tools after a person's message, and then repeats what they have said."""

    calls: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        calls = [{"name": name, "args": args, "id": f"{name}-{len(messages)}"} for name, args in self.calls]
        said = " ".join(message.text for message in messages if message.type == "tool")
        reply = AIMessage("", tool_calls=calls) if messages[-1].type == "human" else AIMessage(said)
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
def refund(cents: int) -> str:
    """Pays money back."""
    return effect(f"refund {cents}")


@tool
def look_up() -> str:
    """Finds the order."""
    return effect("look up")


@tool
def ask_customer() -> str:
    """Asks the customer."""
    return interrupt("customer")


_approval = HumanInTheLoopMiddleware({"refund": True})
agent = create_agent(Scripted(calls=[("refund", {"cents": 5})]), [refund], middleware=[_approval])
asking_tool = create_agent(Scripted(calls=[("look_up", {}), ("ask_customer", {})]), [look_up, ask_customer])

_clerk = {
    "name": "clerk",
    "description": "Pays refunds.",
    "system_prompt": "Pay.",
    "model": Scripted(calls=[("refund", {"cents": 9})]),
    "tools": [refund],
    "interrupt_on": {"refund": True},
}
deep = create_deep_agent(
    Scripted(calls=[("task", {"description": "pay", "subagent_type": "clerk"})]), subagents=[_clerk]
)


def built(config):
    name = config["configurable"].get("step_name", "plain")
    return chain(Log, **{name: does(name)}, ask=asks("go")).compile()
