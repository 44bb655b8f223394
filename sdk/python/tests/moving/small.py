"""Two of the graphs of leaving.py, and one that has since changed. Their threads do not say which has written them."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, MessagesState, StateGraph


class Log(TypedDict):
    log: Annotated[list, operator.add]


def chain(state, *nodes):
    return (
        StateGraph(state)
        .add_sequence([(name, lambda state: None) for name in nodes])
        .add_edge(START, nodes[0])
        .compile()
    )


graphs = {
    "chat": chain(MessagesState, "reply"),
    "questions": chain(Log, "first", "form", "last"),
    "stopped": chain(Log, "draft", "send"),
}
