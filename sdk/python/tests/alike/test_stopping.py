"""Failures, answers, cancels and drains."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphDrained, NodeError
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.runtime import RunControl
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, ValidationError

from alike.kit import asks, says
from scenarios.kit import Log, line


def test_failed_handler_resumes_without_its_node(serve, config):
    """A node fails and then its error handler does. Continuing the thread runs only the handler again."""
    calls = []

    def charge(state):
        calls.append("charge")
        raise RuntimeError("declined")

    def refund(state, error: NodeError):
        calls.append("refund")
        if calls.count("refund") == 1:
            raise ConnectionError("the bank is away")
        return {"log": ["refunded"]}

    builder = StateGraph(Log).add_node("charge", charge, error_handler=refund).add_edge(START, "charge")
    app = serve(builder.compile(InMemorySaver()))
    with pytest.raises(ConnectionError):
        app.invoke({"log": []}, config)
    app.invoke(None, config)
    assert calls == ["charge", "refund", "refund"]


def test_cancelled_task_stops(serve):
    """Cancelling the future of an async @task stops it."""
    seen = []

    @task
    async def send_mail():
        seen.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            seen.append("stopped")

    @entrypoint()
    async def flow(_):
        mail = send_mail()
        while not seen:
            await asyncio.sleep(0.02)
        mail.cancel()
        while "stopped" not in seen:
            await asyncio.sleep(0.02)
        return "called off"

    assert asyncio.run(serve(flow).ainvoke(0)) == "called off"
    assert seen == ["started", "stopped"]


def test_failure_cancels_async_siblings(serve):
    """When a node raises, the async nodes beside it are cancelled, or else the call would never end."""
    seen = []

    async def slow(state):
        seen.append("started")
        await asyncio.Event().wait()

    async def broken(state):
        while not seen:
            await asyncio.sleep(0.02)
        raise ValueError("no")

    builder = StateGraph(Log).add_node(slow).add_node(broken).add_edge(START, "slow").add_edge(START, "broken")
    with pytest.raises(ValueError):
        asyncio.run(serve(builder.compile()).ainvoke({"log": []}))
    assert seen == ["started"]


def test_cancelled_call_has_stopped_its_node(serve):
    """Once a cancelled ainvoke has been awaited, its node has been cancelled and has cleaned up."""
    seen = []

    async def hold(state):
        seen.append("locked")
        try:
            await asyncio.Event().wait()
        finally:
            seen.append("released")

    async def main(app):
        call = asyncio.create_task(app.ainvoke({"log": []}))
        while not seen:
            await asyncio.sleep(0.02)
        call.cancel()
        await asyncio.gather(call, return_exceptions=True)
        assert seen == ["locked", "released"]

    asyncio.run(main(serve(line(Log, hold=hold).compile())))


def test_resume_by_id_again_after_failure(serve, config):
    """If a node fails after its question was answered, the question still shows, and the same call can be retried."""
    tries = []

    def publish(state):
        tries.append(interrupt("publish?"))
        if len(tries) == 1:
            raise ConnectionError("the site is away")
        return {"log": [tries[-1]]}

    app = serve(line(Log, publish=publish).compile(InMemorySaver()))
    (question,) = app.invoke({"log": []}, config)["__interrupt__"]
    with pytest.raises(ConnectionError):
        app.invoke(Command(resume={question.id: "yes"}), config)
    shown = app.get_state(config).interrupts
    assert app.invoke(Command(resume={question.id: "yes"}), config) == {"log": ["yes"]}
    assert shown == (question,)


def test_breakpoint_before_error_handler(serve, config):
    """A graph with a breakpoint on an error handler can be run."""

    def fail(state):
        raise ValueError("no")

    builder = StateGraph(Log).add_node("pay", fail, error_handler=says("handled")).add_edge(START, "pay")
    app = serve(builder.compile(InMemorySaver(), interrupt_before=["__error_handler__pay"]))
    app.invoke({"log": []}, config)
    assert app.invoke(None, config) == {"log": ["handled"]}


def test_hundred_async_sends_run_at_once(serve):
    """None of them ends until all have begun, which is more than a worker has slots for by default."""
    begun = set()

    async def fetch(number):
        begun.add(number)
        while len(begun) < 100:
            await asyncio.sleep(0.02)
        return {"log": [number]}

    builder = StateGraph(Log).add_node(fetch)
    builder.add_conditional_edges(START, lambda s: [Send("fetch", number) for number in range(100)])
    assert asyncio.run(serve(builder.compile()).ainvoke({"log": []})) == {"log": list(range(100))}


def test_bad_answer_raises(serve, config):
    """An answer that does not fit the response_schema raises, and says why."""

    class Order(BaseModel):
        quantity: int

    builder = line(Log, ask=lambda s: {"log": [interrupt("how many?", response_schema=Order).quantity]})
    app = serve(builder.compile(InMemorySaver()))
    app.invoke({"log": []}, config)
    with pytest.raises(ValidationError):
        app.invoke(Command(resume={"quantity": "lots"}), config)


def test_answer_sent_twice_is_harmless(serve, config):
    """A resume by id that arrives twice, as from a double click, returns the thread's output."""
    app = serve(line(Log, ask=lambda s: {"log": [interrupt("go?")]}).compile(InMemorySaver()))
    (question,) = app.invoke({"log": []}, config)["__interrupt__"]
    for _ in range(2):
        assert app.invoke(Command(resume={question.id: "yes"}), config) == {"log": ["yes"]}


def test_caller_drains_a_run(serve, config):
    """A RunControl stops a run between two supersteps."""
    control = RunControl()
    app = serve(line(Log, a=lambda s: control.request_drain(), b=says("b")).compile(InMemorySaver()))
    with pytest.raises(GraphDrained):
        app.invoke({"log": []}, config, control=control)


def test_step_timeout(serve):
    """A graph may have a step_timeout."""
    graph = line(Log, a=says("a")).compile()
    graph.step_timeout = 30
    assert asyncio.run(serve(graph).ainvoke({"log": []})) == {"log": ["a"]}


def test_a_step_that_outlasts_its_timeout_fails(serve):
    async def stuck(state):
        await asyncio.Event().wait()

    graph = line(Log, stuck).compile()
    graph.step_timeout = 0.05
    with pytest.raises(TimeoutError):
        asyncio.run(serve(graph).ainvoke({"log": []}))


def test_a_drained_subgraph_goes_on_where_it_stopped(serve, config):
    control = RunControl()
    runs = []

    def first(state):
        runs.append("first")
        control.request_drain("deploying")
        return {"log": ["first"]}

    inner = line(Log, first, second=says("second")).compile()
    app = serve(line(Log, inner=inner, after=says("after")).compile(InMemorySaver()))
    with pytest.raises(GraphDrained, match="deploying"):
        app.invoke({"log": []}, config, control=control)
    assert app.get_state(config, subgraphs=True).tasks[0].state.next == ("second",)
    assert app.invoke(None, config) == {"log": ["first", "second", "after"]}
    assert runs == ["first"]


def test_a_control_that_has_drained_lets_no_node_start(serve, config):
    control = RunControl()
    control.request_drain()
    app = serve(line(Log, a=says("a")).compile(InMemorySaver()))
    with pytest.raises(GraphDrained):
        app.invoke({"log": []}, config, control=control)
    assert "a" not in app.get_state(config).values["log"]
    assert app.invoke(None, config) == {"log": ["a"]}


def test_a_breakpoint_stops_a_graph_without_a_checkpointer(serve):
    app = serve(line(Log, a=says("a"), b=says("b")).compile(interrupt_before=["b"]))
    assert app.invoke({"log": []}) == {"log": ["a"]}


def test_an_answer_without_an_id_is_used_once(deployed, config):
    """Natively it also answers the question that follows the edit."""
    inner = line(Log, first=asks("first?"), second=asks("second?")).compile()
    app = deployed(line(Log, inner=inner).compile(InMemorySaver()))
    app.invoke({"log": []}, config)
    app.invoke(Command(resume="yes"), config)
    app.update_state(app.get_state(config).tasks[0].state, {"log": ["edit"]})
    assert [question.value for question in app.invoke(None, config)["__interrupt__"]] == ["second?"]
