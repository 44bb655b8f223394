"""Events and deadlines at each depth of a LangGraph program."""

import asyncio
import contextlib
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt

import stepmesh
from meshes import until
from scenarios.kit import Log, Scripted, calls, echo, line
from stepmesh import DeadlinePassed
from stepmesh.langgraph import deploy

# Each of these makes a graph that runs `code` twice, one after the other, and logs what it returns.


def in_nodes(code):
    return line(Log, first=lambda state: {"log": [code()]}, second=lambda state: {"log": [code()]})


def in_a_subgraph(code):
    return line(Log, inner=in_nodes(code).compile())


def in_tasks(code):
    @task
    def step():
        return code()

    return line(Log, work=lambda state: {"log": [step().result(), step().result()]})


def in_an_invoked_graph(code, checkpointer=None):
    inner = in_nodes(code).compile(checkpointer)
    return line(Log, work=lambda state: inner.invoke({"log": []}))


def in_a_graph_without_checkpoints(code):
    return in_an_invoked_graph(code, checkpointer=False)


def in_a_graph_with_a_memory(code):
    return in_an_invoked_graph(code, checkpointer=True)


def in_tasks_of_an_invoked_graph(code):
    inner = in_tasks(code).compile()

    async def work(state):
        return await inner.ainvoke({"log": []})

    return line(Log, work)


def as_tool(code):
    return tool("act", description="Acts.")(lambda: json.dumps(code()))


def tool_results(messages):
    return {"log": [json.loads(message.content) for message in messages if message.type == "tool"]}


def in_an_invoked_agent(code):
    agent = create_agent(Scripted(replies=[calls(("act", {})), calls(("act", {})), "done"]), [as_tool(code)])
    return line(Log, work=lambda state: tool_results(agent.invoke({"messages": "go"})["messages"]))


def in_tool_nodes(code):
    class State(MessagesState):
        log: list

    def plan(state):
        return {"messages": [calls(("act", {}))]}

    tools = ToolNode([as_tool(code)])
    return line(State, plan, first=tools, again=plan, second=tools, end=lambda state: tool_results(state["messages"]))


at_each_depth = pytest.mark.parametrize(
    "depth",
    [
        *(in_nodes, in_a_subgraph, in_tasks, in_an_invoked_graph, in_a_graph_without_checkpoints),
        *(in_a_graph_with_a_memory, in_tasks_of_an_invoked_graph, in_an_invoked_agent, in_tool_nodes),
    ],
)


@pytest.fixture
def on_mesh(settings):
    with contextlib.ExitStack() as stack:
        yield lambda builder: stack.enter_context(deploy(builder.compile(InMemorySaver()), "g", settings=settings))


@pytest.fixture
def config(ledger):
    return {"configurable": {"thread_id": "t", "ledger": str(ledger.path)}}


def ended(client):
    until(lambda: client.thread("t").status in ("idle", "failed"), "the thread to go on by itself", seconds=60)
    return client.join("t", client.thread("t").run_id).output


@at_each_depth
def test_each_wait_takes_its_own_event(on_mesh, client, config, depth):
    on_mesh(depth(lambda: stepmesh.wait_for_event("paid", key="7"))).get_state(config)
    client.start("g", {"log": []}, thread="t", config=config)
    for amount in (1, 2):
        until(lambda amount=amount: client.send_event("paid", amount, key="7"), "a wait", seconds=60)
    assert ended(client)["log"] == [1, 2]


@at_each_depth
def test_a_wait_times_out(on_mesh, config, depth):
    def wait():
        try:
            return stepmesh.wait_for_event("paid", timeout=0.05)
        except DeadlinePassed:
            return "late"

    assert on_mesh(depth(wait)).invoke({"log": []}, config)["log"] == ["late", "late"]


@at_each_depth
@pytest.mark.parametrize("default", [None, "no"])
def test_langgraphs_interrupt_takes_the_runs_default(on_mesh, client, config, depth, default):
    app = on_mesh(depth(lambda: interrupt("ok?")))
    app.invoke({"log": []}, config, question_timeout=0.05, default_answer=default)
    assert ended(client)["log"] == [default, default]


@at_each_depth
def test_langgraphs_interrupt_raises_without_a_default(on_mesh, client, config, depth):
    on_mesh(depth(lambda: interrupt("ok?"))).invoke({"log": []}, config, question_timeout=0.05)
    with pytest.raises(DeadlinePassed, match="no answer in time"):
        ended(client)


@at_each_depth
def test_code_escalates_after_its_own_deadline(on_mesh, client, config, depth):
    def ask():
        try:
            return stepmesh.interrupt("ok?", timeout=0.05)
        except DeadlinePassed:
            return [stepmesh.interrupt("anyone?", timeout=0.05, default=None), interrupt("boss?")]

    def open_question():
        return [question.id for question in client.state("t").interrupts if question.value == "boss?"]

    app = on_mesh(depth(ask))
    app.invoke({"log": []}, config)
    for answer in ("yes", "no"):
        (id,) = until(open_question, "the escalation", seconds=60)
        client.invoke(thread="t", answers={id: answer})
    assert ended(client)["log"] == [[None, "yes"], [None, "no"]]


def test_a_default_that_does_not_fit_lapses_with_an_error(on_mesh, client, config):
    app = on_mesh(line(Log, ask=lambda state: {"log": [interrupt("how many?", response_schema=int)]}))
    app.invoke({"log": []}, config, question_timeout=0.05, default_answer="many")
    with pytest.raises(DeadlinePassed, match="no answer in time"):
        ended(client)
    (question,) = app.invoke(None, config)["__interrupt__"]
    assert app.invoke(Command(resume={question.id: 3}), config)["log"] == [3]


def test_parallel_questions_without_checkpoints_keep_their_answers(on_mesh, config):
    asking = line(Log, ask=lambda state: {"log": [[state["n"], interrupt(state["n"])]]}).compile()
    spread = StateGraph(Log).add_node("one", lambda state: {"log": asking.invoke(state)["log"]})
    spread.add_conditional_edges(START, lambda state: [Send("one", {"n": n}) for n in range(6)])
    inner = spread.compile(checkpointer=False)
    app = on_mesh(line(Log, work=lambda state: inner.invoke({"log": []})))
    questions = app.invoke({"log": []}, config)["__interrupt__"]
    answers = {question.id: -question.value for question in questions}
    assert app.invoke(Command(resume=answers), config)["log"] == [[n, -n] for n in range(6)]


def test_a_wait_lets_the_nested_task_beside_it_finish_once(on_mesh, client, config, ledger):
    async def wait(state):
        return {"log": [await stepmesh.await_for_event("paid")]}

    async def beside(state):
        await asyncio.sleep(0.05)
        return {"n": ledger.add("beside")}

    inner = StateGraph(Log).add_node(wait).add_node(beside).add_edge(START, "wait").add_edge(START, "beside").compile()

    async def work(state):
        return await inner.ainvoke({"log": []})

    on_mesh(line(Log, work)).get_state(config)
    client.start("g", {"log": []}, thread="t")
    until(lambda: client.thread("t").awaited_events, "the wait")
    client.send_event("paid", 5, thread="t")
    assert ended(client) == {"log": [5], "n": 1}


def test_an_approval_lapses_and_a_late_one_is_refused(settings, client, config):
    model = Scripted(replies=[calls(("act", {})), echo])
    gate = HumanInTheLoopMiddleware({"act": True})
    agent = create_agent(model, [as_tool(lambda: "acted")], middleware=[gate], checkpointer=InMemorySaver())
    rejection = {"decisions": [{"type": "reject", "message": "too late"}]}
    approval = {"decisions": [{"type": "approve"}]}
    with deploy(agent, "g", settings=settings) as app:
        paused = app.invoke({"messages": "go"}, config, question_timeout=0.05, default_answer=rejection)
        ended(client)
        assert "too late" in app.get_state(config).values["messages"][-1].content
        for late in (approval, {paused["__interrupt__"][0].id: approval}):
            with pytest.raises(DeadlinePassed, match="passed its deadline"):
                app.invoke(Command(resume=late), config)
        app.invoke({"messages": "again"}, config, question_timeout=0.05)
        with pytest.raises(DeadlinePassed):
            ended(client)
