"""The application whose threads are imported. One request in ten pauses two subgraphs deep, beside a finished node."""

from typing import Any

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


def reply(state: MessagesState) -> dict[str, Any]:
    return {"messages": [AIMessage(f"About {state['messages'][-1].text}: " + "it is in hand. " * 20)]}


def check(state: MessagesState) -> dict[str, Any]:
    return {"messages": [AIMessage(f"Checked {state['messages'][-1].text}")]}


def approve(state: MessagesState) -> dict[str, Any]:
    return {"messages": [AIMessage(f"Approved by {interrupt('Who approves?')}")]}


def route(state: MessagesState) -> str:
    return "desk" if state["messages"][-1].text.startswith("refund") else "reply"


refund = StateGraph(MessagesState).add_node(check).add_node(approve).add_edge(START, "check").add_edge(START, "approve")
desk = StateGraph(MessagesState).add_node("refund", refund.compile()).add_edge(START, "refund")
support = StateGraph(MessagesState).add_node(reply).add_node("desk", desk.compile())
graph = support.add_conditional_edges(START, route).compile()
