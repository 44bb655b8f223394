"""An agent keeps its finished tool calls when new input follows a run that stopped short. LangGraph forgets them."""

import asyncio
import contextlib

import pytest
from langchain.agents import create_agent
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.types import interrupt

from meshes import until
from scenarios.kit import Scripted, calls, effect, line
from stepmesh.langgraph import deploy

REFUND = ("refund", {})
NOTIFY = ("notify", {})


@tool
def refund() -> str:
    """Pays money back."""
    effect("refund")
    return "paid"


def clerk(stop, turns, may_stop):
    """An agent whose tool `notify` never finishes. It stops in one of three ways, once `may_stop` has returned."""

    @tool
    async def notify() -> str:
        """Tells the customer."""
        await asyncio.to_thread(may_stop)
        effect("notify")
        if stop == "failure":
            raise ConnectionError("the mail is away")
        if stop == "pause":
            interrupt("send?")
        return await asyncio.Event().wait()

    def reply(messages):
        if messages[-1].text == "never mind":
            return "all right"
        return calls(*turns[sum(message.type == "ai" for message in messages)])

    return create_agent(Scripted(replies=[reply]), [refund, notify])


def nested(agent, depth):
    return nested(line(MessagesState, clerk=agent).compile(), depth - 1) if depth else agent


def has_paid(state):
    results = [message for task in state.tasks for message in (task.result or {}).get("messages", ())]
    is_here = any(message.text == "paid" for message in [*state.values["messages"], *results])
    return is_here or any(has_paid(task.state) for task in state.tasks if task.state)


async def stop_short(app, config, stop, ledger):
    call = asyncio.create_task(app.ainvoke({"messages": [("user", "refund me")]}, config))
    if stop == "cancel":
        await asyncio.to_thread(ledger.wait_for, "notify")
        call.cancel()
    ending = {"failure": ConnectionError, "cancel": asyncio.CancelledError}.get(stop)
    with pytest.raises(ending) if ending else contextlib.nullcontext():
        await call


def conversation_after(stop, turns, depth, settings, ledger):
    config = {"configurable": {"thread_id": "t", "ledger": str(ledger.path)}}

    def may_stop():
        until(lambda: has_paid(app.get_state({"configurable": {"thread_id": "t"}}, subgraphs=True)), "the refund")

    graph = nested(clerk(stop, turns, may_stop), depth).copy({"checkpointer": InMemorySaver()})
    with deploy(graph, "shop", settings=settings) as app:
        asyncio.run(stop_short(app, config, stop, ledger))
        messages = app.invoke({"messages": [("user", "never mind")]}, config)["messages"]
    assert ledger.counts()["refund"] == 1
    return [
        (message.name, message.status) if message.type == "tool" else message.text or len(message.tool_calls)
        for message in messages
    ]


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("stop", ["failure", "cancel", "pause"])
def test_a_call_of_an_earlier_turn_is_kept(stop, depth, settings, ledger):
    conversation = conversation_after(stop, [[REFUND], [NOTIFY]], depth, settings, ledger)
    assert conversation == ["refund me", 1, ("refund", "success"), "never mind", "all right"]


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("stop", ["failure", "cancel", "pause"])
def test_a_call_beside_the_one_that_stopped_is_kept_and_that_one_gets_an_error(stop, depth, settings, ledger):
    conversation = conversation_after(stop, [[REFUND, NOTIFY]], depth, settings, ledger)
    assert conversation == ["refund me", 2, ("refund", "success"), ("notify", "error"), "never mind", "all right"]


def test_an_agent_that_is_the_whole_graph_keeps_its_finished_call(settings, ledger):
    conversation = conversation_after("pause", [[REFUND, NOTIFY]], 0, settings, ledger)
    assert conversation == ["refund me", 2, ("refund", "success"), "never mind", "all right"]
