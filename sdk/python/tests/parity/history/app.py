"""Small graphs whose history, nested state and edits are looked at."""

import operator
import tempfile
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    fixed: bool


def chain(*nodes, state=State):
    builder = StateGraph(state).add_sequence(nodes)
    return builder.add_edge(START, next(iter(builder.nodes))).compile()


def letter(name):
    return name, lambda state: {"log": [name]}


def side_by_side(*nodes):
    builder = StateGraph(State)
    for name, node in nodes:
        builder.add_node(name, node)
    return builder


letters = chain(letter("a"), letter("b"), letter("c"))

pair = side_by_side(letter("a"), letter("b"), letter("c"))
pair = pair.add_edge(START, "a").add_edge(START, "b").add_edge("a", "c").add_edge("b", "c").compile()

fan = side_by_side(letter("a"), ("work", lambda item: {"log": [item]})).add_edge(START, "a")
fan = fan.add_conditional_edges(START, lambda state: [Send("work", "x"), Send("work", "y")]).compile()


def ask(state):
    return {"log": [interrupt("fine?")]}


def count(state):
    return {"log": [interrupt("how many?", response_schema=int)]}


def fail(state):
    if not state.get("fixed"):
        raise ValueError("not yet")
    return {"log": ["done"]}


def fail_once(state):
    """Leaves a mark in a file, since the next try may be in another process."""
    mark = Path(tempfile.gettempdir(), f"stepmesh-tried-{state['log'][0]}")
    if not mark.exists():
        mark.touch()
        raise ValueError("not yet")
    mark.unlink()
    return {"log": ["done"]}


second_try = chain(fail_once)
asker = chain(letter("a"), ask)
strict = chain(count)
flaky = chain(letter("a"), fail)


class Inner(TypedDict, total=False):
    draft: str
    sent: str


inner = chain(
    ("write", lambda state: {"draft": "first"}),
    ("send", lambda state: {"sent": f"{state['draft']} {interrupt('send?')}"}),
    state=Inner,
)


def invoke(state):
    return {"log": [inner.invoke({})["sent"]]}


added = chain(("before", lambda state: {}), ("child", inner), state=Inner)
invoked = chain(letter("before"), ("child", invoke))

chat = chain(
    ("greet", lambda state: {"messages": [("ai", "hello")]}),
    ("wait", lambda state: {"messages": [("human", interrupt("and?"))]}),
    state=MessagesState,
)


def invoke_chat(state):
    return {"log": [message.content for message in chat.invoke({"messages": [("human", "hi")]})["messages"]]}


chatting = chain(("child", invoke_chat))
