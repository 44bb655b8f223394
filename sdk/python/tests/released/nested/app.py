"""Graphs that run inside a task. Each step says under which release it ran."""

import operator
import os
from typing import Annotated, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

ERA = os.environ.get("ERA", "new")


def extend(old, writes):
    return [*old, *(entry for write in writes for entry in write)]


class Outer(TypedDict):
    log: list


class Inner(TypedDict):
    log: Annotated[list, DeltaChannel(extend)]


class Memory(TypedDict):
    log: list
    seen: Annotated[list, operator.add]


def says(word):
    return lambda state: {"log": [f"{word} {ERA}"]}


def ask(state):
    return {"log": [f"answered {interrupt('go on?')}"]}


inner = (
    StateGraph(Inner)
    .add_node("first", says("first"))
    .add_node("beside", says("beside"))
    .add_node(ask)
    .add_node("last", says("last"))
    .add_edge(START, "first")
    .add_edge("first", "beside")
    .add_edge("first", "ask")
    .add_edge(["beside", "ask"], "last")
    .compile()
)
invoking = (
    StateGraph(Outer)
    .add_node("outer", lambda state: inner.invoke(state))
    .add_edge(START, "outer")
    .compile()
)


def remember(state):
    return {"seen": [ERA], "log": [*state["seen"], ERA]}


memory = (
    StateGraph(Memory)
    .add_node(remember)
    .add_edge(START, "remember")
    .compile(checkpointer=True)
)
remembering = (
    StateGraph(Outer).add_node("memory", memory).add_edge(START, "memory").compile()
)


@task
def step(word):
    return f"{word} {ERA}"


@entrypoint()
def workflow(_):
    return [step("first").result(), interrupt("go on?"), step("last").result()]
