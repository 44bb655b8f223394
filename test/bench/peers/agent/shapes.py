"""Graphs that could send a large value to Redis again although it has not changed."""

import operator
from typing import Annotated, Any, TypedDict

from graphs import Model, agent, look_up
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send

KEPT_MESSAGES = 1000


def around(node: Any) -> Any:
    return StateGraph(MessagesState).add_node("inner", node).add_edge(START, "inner").compile()


async def invoke_agent(state: MessagesState) -> Any:
    return await agent.ainvoke({"messages": state["messages"]})


as_node = around(agent)
in_node = around(invoke_agent)


def keep_latest(old: Any, new: Any) -> Any:
    return add_messages(old, new)[-KEPT_MESSAGES:]


class Latest(TypedDict):
    messages: Annotated[list[Any], keep_latest]


async def call_model(state: Latest) -> Latest:
    return {"messages": [await Model().ainvoke(state["messages"])]}


own_reducer = (
    StateGraph(Latest)
    .add_node("model", call_model)
    .add_node("tools", ToolNode([look_up]))
    .add_edge(START, "model")
    .add_conditional_edges("model", tools_condition)
    .add_edge("tools", "model")
    .compile()
)


class Reading(TypedDict):
    document: str
    readers: int
    read: Annotated[int, operator.add]


class Assignment(TypedDict):
    document: str
    reader: int


def hand_out(state: Reading) -> list[Send]:
    return [Send("reader", {"document": state["document"], "reader": i}) for i in range(state["readers"])]


async def reader(assignment: Assignment) -> dict[str, int]:
    return {"read": len(assignment["document"])}


shared_sends = StateGraph(Reading).add_node(reader).add_conditional_edges(START, hand_out, ["reader"]).compile()
