"""Run as a program, this leaves a thread in source.sqlite, paused at its second question inside a subgraph."""

import json
import operator
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

WHERE = "LangGraph" if __name__ == "__main__" else "the mesh"


class Order(TypedDict):
    log: Annotated[list[str], operator.add]


@task
def quote():
    return f"quoted in {WHERE}"


def ask(order):
    return {"log": [quote().result(), interrupt("size?"), interrupt("ship?"), f"ended in {WHERE}"]}


approval = StateGraph(Order).add_node(ask).add_edge(START, "ask").compile()
orders = StateGraph(Order).add_node("approval", approval).add_edge(START, "approval")

if __name__ == "__main__":
    from langgraph.checkpoint.sqlite import SqliteSaver

    config = {"configurable": {"thread_id": "t"}, "metadata": {"shop": "north"}}
    with SqliteSaver.from_conn_string("source.sqlite") as saver:
        app = orders.compile(saver)
        app.invoke({"log": []}, config)
        (question,) = app.invoke(Command(resume="large"), config)["__interrupt__"]
        checkpoint = app.get_state(config).config["configurable"]["checkpoint_id"]
    Path("ids.json").write_text(json.dumps({"question": question.id, "checkpoint": checkpoint}) + "\n")
