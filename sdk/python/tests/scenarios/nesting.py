"""Subgraphs, and graphs that are invoked inside nodes."""

from langgraph.config import get_stream_writer
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel

from scenarios.kit import Log, Scripted, answer_all, effect, line, logs, scenario
from scenarios.values import Answer


def asking():
    def ask(state):
        effect("ask")
        get_stream_writer()("asking")
        return {"log": [interrupt(f"first {state['n']}"), interrupt(f"second {state['n']}")]}

    return line(Log, before=logs("before"), ask=ask).add_node("beside", logs("beside")).add_edge("before", "beside")


@scenario({"n": 1}, lambda session: session.update({"n": 2}, session.state().tasks[0].state.config), None)
def editing_a_subgraph():
    child = line(Log, a=logs("a"), b=lambda state: {"log": [state["n"]]}).compile(interrupt_before=["b"])
    return line(Log, child=child).compile()


@scenario({"n": 1}, Command(resume="a"), Command(resume="b"))
def subgraph_node():
    return line(Log, child=asking().compile(), after=logs("after")).compile()


@scenario({"n": [1, 2]}, answer_all(str.upper), answer_all(str.title))
def subgraphs_by_send():
    child = StateGraph(Log, output_schema=Answer).add_node("inner", asking().compile()).add_edge(START, "inner")
    builder = StateGraph(Log).add_node("child", child.compile())
    return builder.add_conditional_edges(START, lambda s: [Send("child", {"n": n}) for n in s["n"]]).compile()


def leaving():
    return line(Log, leave=lambda state: Command(graph=Command.PARENT, update={"log": ["left"]}, goto="far")).compile()


@scenario({"n": 0})
def command_to_parent():
    return line(Log, child=leaving(), near=logs("near")).add_node("far", logs("far")).compile()


@scenario({"n": 0})
def command_to_parent_from_inside_a_node():
    return line(Log, call=lambda state: leaving().invoke(state)).add_node("far", logs("far")).compile()


@scenario({"n": 1}, Command(resume="a"), Command(resume="b"), Command(resume="c"), Command(resume="d"))
def two_deep_inside_a_node():
    def middle(state):
        effect("middle")
        return {"log": [asking().compile().invoke({"n": n})["log"] for n in (1, 2)]}

    def outer(state):
        effect("outer")
        return line(Log, first=logs("first"), middle=middle).compile().invoke({"n": 0})

    return line(Log, outer).compile()


@scenario({"n": 0}, None)
def breakpoint_inside_a_node():
    def call(state):
        return line(Log, a=logs("a"), b=logs("b")).compile(interrupt_before=["b"]).invoke(state)

    return line(Log, call).compile()


@scenario({"n": 1}, Command(resume="a"), {"n": 2}, Command(resume="b"))
def subgraph_with_its_own_memory():
    def call(state):
        inner = line(Log, note=logs("note"), ask=lambda state: {"log": [interrupt(state["n"])]})
        return {"n": inner.compile(checkpointer=True).invoke({"n": state["n"]})["log"]}

    return line(Log, call).compile()


class Defaulted(BaseModel):
    n: int = 5


@scenario({})
def subgraph_sees_its_parents_defaults():
    return line(Defaulted, child=line(Log, add=lambda state: {"n": state["n"] + 1}).compile()).compile()


@scenario({"messages": "hi"})
def tokens_from_a_subgraph():
    def talk(state):
        return {"messages": Scripted(replies=["a reply that comes in several chunks"]).invoke(state["messages"])}

    return line(MessagesState, child=line(MessagesState, talk).compile(), talk=talk).compile()


@scenario({"n": 0})
def subgraphs_without_a_checkpointer():
    inner = line(Log, a=logs("a"), b=logs("b")).compile(checkpointer=False)
    return line(Log, child=inner, call=lambda state: inner.invoke({"n": 1})).compile()


@scenario({"n": 0})
def a_retry_runs_nested_graphs_and_tasks_again():
    @task
    def draw():
        return effect("task")

    def check(state):
        drawn = [line(Log, draw=lambda state: {"n": effect("graph")}).compile().invoke(state)["n"], draw().result()]
        if drawn != [2, 2]:
            raise ConnectionError
        return {"n": drawn}

    retry = RetryPolicy(initial_interval=0.01, jitter=False)
    return StateGraph(Log).add_node(check, retry_policy=retry).add_edge(START, "check").compile()


@scenario({"messages": "hi"})
def plain_messages_sent_to_a_subgraph():
    child = line(MessagesState, talk=lambda state: {"messages": Scripted(replies=["yes"]).invoke("go")}).compile()
    sent = {"messages": [{"role": "user", "content": "a task"}]}
    builder = StateGraph(MessagesState).add_node("child", child)
    return builder.add_conditional_edges(START, lambda state: [Send("child", sent)]).compile()


@scenario({"n": 0})
def values_that_look_like_the_adapters_own():
    def relay(arg):
        get_stream_writer()(arg)
        return {"log": [arg]}

    args = [{"$chunk": "updates"}, {"$state": 1}, {"$timed": 2}]
    builder = StateGraph(Log).add_node(relay)
    return builder.add_conditional_edges(START, lambda state: [Send("relay", arg) for arg in args]).compile()
