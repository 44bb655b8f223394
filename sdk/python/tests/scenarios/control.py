"""Control flow, interrupts and node policies."""

import asyncio
from typing import Literal

from langgraph.cache.memory import InMemoryCache
from langgraph.config import get_stream_writer
from langgraph.errors import NodeError
from langgraph.graph import END, START, StateGraph
from langgraph.managed import IsLastStep, RemainingSteps
from langgraph.runtime import Runtime
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, StateUpdate, TimeoutPolicy, interrupt
from pydantic import BaseModel

from scenarios.kit import Log, answer_all, effect, line, logs, scenario

QUICKLY = {"initial_interval": 0.001, "jitter": False}


def fan(**nodes):
    builder = StateGraph(Log)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


@scenario({"log": []}, {"log": ["again"]})
def parallel_join_and_defer():
    builder = fan(b=logs("b"), a=logs("a")).add_node("a2", logs("a2")).add_edge("a", "a2")
    builder.add_node("joined", logs("joined")).add_edge(["a2", "b"], "joined")
    return builder.add_node("last", logs("last"), defer=True).add_edge("b", "last").compile()


@scenario({"n": 0})
def loop():
    builder = line(Log, count=lambda state: {"n": state["n"] + 1, "log": [effect("count")]})
    return builder.add_conditional_edges("count", lambda state: state["n"] < 5, {True: "count", False: END}).compile()


@scenario(lambda session: session.run({"n": 0}, read_state=False))
def write_conflict():
    return fan(a=lambda state: {"n": 1}, b=lambda state: {"n": 2}).compile()


@scenario({"n": [3, 1, 2]})
def sends():
    builder = StateGraph(Log).add_node("square", lambda n: {"log": [n * n]})
    return builder.add_conditional_edges(START, lambda state: [Send("square", n) for n in state["n"]]).compile()


@scenario({"n": 0}, Command(update={"n": 7}, goto="b"))
def commands():
    def a(state) -> Command[Literal["b"]]:
        return [Command(update={"log": ["one"]}), Command(update={"log": ["two"]}, goto="b")]

    return line(Log, a).add_node("b", lambda state: {"log": [state["n"]]}).compile()


@scenario({"n": 0}, Command(resume="yes"), Command(resume=("a", {1})), answer_all(lambda question: None))
def repeated_interrupts():
    def ask(state):
        effect("ask")
        return {"log": [interrupt("first"), interrupt({"second": b"?"}), interrupt("third")]}

    return line(Log, ask).compile()


@scenario({"n": 0}, Command(resume="ambiguous"), answer_all(str.upper))
def parallel_interrupts():
    return fan(a=lambda s: {"log": [interrupt("a?")]}, b=lambda s: {"log": [interrupt("b?")]}, c=logs("c")).compile()


class Verdict(BaseModel):
    approved: bool


@scenario({"n": 0}, Command(resume={"approved": "yes"}))
def typed_answer():
    return line(Log, ask=lambda state: {"n": interrupt("ok?", response_schema=Verdict)}).compile()


@scenario({"n": 0}, lambda session: session.update({"n": 5}), None)
def breakpoint_and_update():
    builder = line(Log, a=logs("a")).add_node("b", logs("b")).add_node("c", logs("c"))
    return builder.add_conditional_edges("a", lambda s: "c" if s["n"] else "b").compile(interrupt_before=["b"])


@scenario(
    {"n": 0},
    lambda session: session.run(None, session.history()[1].config),
    lambda session: session.run(None, session.update({"log": ["edit"]}, session.history()[-3].config)),
    lambda session: session.app.bulk_update_state(session.config, [[StateUpdate({"n": n}, "a")] for n in (1, 2)]),
    lambda session: session.history(filter={"source": "update"}, limit=2),
)
def time_travel():
    return line(Log, a=logs("a"), b=logs("b")).compile()


@scenario({"n": 3}, {"n": 100}, {"n": "fatal"})
def retry():
    def flaky(state, runtime: Runtime):
        effect("flaky")
        if state["n"] == "fatal":
            raise KeyError("fatal")
        if runtime.execution_info.node_attempt < state["n"]:
            raise ConnectionError("try again")
        return {"log": [runtime.execution_info.node_attempt]}

    policies = [
        RetryPolicy(retry_on=OverflowError, **QUICKLY),
        RetryPolicy(max_attempts=4, retry_on=OSError, **QUICKLY),
    ]
    return StateGraph(Log).add_node(flaky, retry_policy=policies).add_edge(START, "flaky").compile()


class Declined(Exception):
    pass


@scenario({"n": 0})
def error_handler():
    def charge(state):
        effect("charge")
        raise Declined("no funds")

    def refund(state, error: NodeError):
        return Command(update={"log": [error.node, isinstance(error.error, Declined), str(error.error)]}, goto="tell")

    builder = StateGraph(Log).add_node(charge, error_handler=refund, retry_policy=RetryPolicy(**QUICKLY))
    builder.add_node("ship", logs("ship")).add_node("tell", logs("tell"))
    return builder.add_edge(START, "charge").add_edge("charge", "ship").compile()


@scenario({"n": 0}, {"n": 1})
def async_node_with_a_timeout():
    async def slow(state):
        if effect("slow") == 1:
            await asyncio.Event().wait()
        return {"log": ["done"]}

    async def route(state):
        return Send("slow", {}, timeout=3) if state["n"] == 0 else "slow"

    builder = StateGraph(Log).add_node(
        slow, timeout=TimeoutPolicy(run_timeout=600), retry_policy=RetryPolicy(**QUICKLY)
    )
    return builder.add_conditional_edges(START, route).compile()


@scenario(lambda session: session.run({"n": 0}, session.config | {"recursion_limit": 4}))
def recursion_limit():
    return line(Log, again=logs("again")).add_edge("again", "again").compile()


class Budgeted(Log):
    remaining: RemainingSteps
    last: IsLastStep


@scenario({"n": 0})
def remaining_steps():
    builder = line(Budgeted, step=lambda state: {"log": [[state["remaining"], state["last"]]]})
    builder.add_conditional_edges("step", lambda state: END if state["remaining"] <= 2 else "step")
    return builder.compile().with_config(recursion_limit=6)


@scenario(*(lambda session, n=n: session.run({"n": [n, session.token]}) for n in (1, 1, 2)))
def node_cache():
    policy = CachePolicy(key_func=lambda state: str(state["n"]), ttl=600)
    builder = StateGraph(Log).add_node("costly", logs("costly"), cache_policy=policy)
    return builder.add_edge(START, "costly").compile(cache=InMemoryCache())


@scenario({"n": 0})
def custom_events():
    def report(state):
        for done in range(3):
            get_stream_writer()({"done": done, "of": (3,)})

    return line(Log, report).compile()
