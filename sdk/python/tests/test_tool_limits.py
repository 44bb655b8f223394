"""A limit on a tool holds wherever a LangGraph program calls it."""

import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode

from meshes import until
from scenarios.kit import Scripted, calls, line
from stepmesh import Allowance
from stepmesh.langgraph import deploy

FETCHES = [("fetch", {"host": host}) for host in "aaab"]


def in_an_agent(fetch):
    return create_agent(Scripted(replies=[calls(*FETCHES), "done"]), [fetch], checkpointer=InMemorySaver())


def in_a_tool_node(fetch):
    wanted = [{"name": name, "args": args, "id": str(i)} for i, (name, args) in enumerate(FETCHES)]
    builder = line(MessagesState, ask=lambda state: {"messages": AIMessage("", tool_calls=wanted)}, t=ToolNode([fetch]))
    return builder.compile(InMemorySaver())


def in_an_invoked_agent(fetch):
    agent = create_agent(Scripted(replies=[calls(*FETCHES), "done"]), [fetch])

    async def work(state):
        return await agent.ainvoke(state)

    return line(MessagesState, work).compile(InMemorySaver())


@pytest.mark.parametrize("place", [in_an_agent, in_a_tool_node, in_an_invoked_agent])
def test_a_tool_runs_once_at_a_time_for_each_key(settings, client, ledger, place):
    begun = []
    leave = threading.Event()

    def fetch(host: str) -> str:
        """Fetches."""
        begun.append(host)
        leave.wait(60)
        return host

    async def afetch(host: str) -> str:
        return await asyncio.to_thread(fetch, host)

    with deploy(place(StructuredTool.from_function(fetch, afetch)), "g", settings=settings) as app:
        app.get_state({"configurable": {"thread_id": "t"}})
        client.set_limit("polite", tool="fetch", key="arg.host", per_key=Allowance(concurrency=1))
        run = client.start("g", {"messages": "go"}, thread="t", config={"configurable": {"ledger": str(ledger.path)}})
        until(lambda: len(begun) > 1 and client.limits()[0].waiting == 2, "two calls to wait", seconds=60)
        assert sorted(begun) == ["a", "b"]
        assert '"polite"' in str(client.explain("t")).replace("\\", "")
        leave.set()
        client.join("t", run.id)
        assert sorted(begun) == ["a", "a", "a", "b"]
        until(lambda: client.limits()[0].running == 0, "the places to be given back")
