"""An ordinary LangGraph program. It writes a report's sections in parallel, and asks before publishing."""

import operator
from typing import Annotated, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


class Report(TypedDict, total=False):
    topic: str
    sections: Annotated[list[str], operator.add]
    outcome: str


class Assignment(TypedDict):
    title: str


def plan(state: Report) -> list[Send]:
    return [Send("write", {"title": f"{part} of {state['topic']}"}) for part in ("History", "Uses", "Future")]


def write(state: Assignment) -> Report:
    return {"sections": [state["title"]]}


def publish(state: Report) -> Report:
    if interrupt({"publish": state["sections"]}):
        return {"outcome": f"published: {len(state['sections'])} sections on {state['topic']}"}
    return {"outcome": "dropped"}


builder = StateGraph(Report)
builder.add_node(write)
builder.add_node(publish)
builder.add_conditional_edges(START, plan, ["write"])
builder.add_edge("write", "publish")
graph = builder.compile(checkpointer=InMemorySaver(), name="report")
