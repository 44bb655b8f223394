"""Runs the Python in the manual and the README."""

import re
import runpy

import pytest
from langchain.agents import create_agent

from meshes import ROOT
from scenarios.kit import Scripted, calls, echo
from specs import chain
from stepmesh import Worker, interrupt
from stepmesh.v1 import graph_pb2


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def run(block, **names):
    exec(block, names)
    return names


@pytest.fixture(autouse=True)
def environment(settings, monkeypatch):
    monkeypatch.setenv("STEPMESH_ADDRESS", settings.address)
    monkeypatch.setenv("STEPMESH_NAMESPACE", settings.namespace)


def test_the_readme(client):
    (block,) = blocks("sdk/python/README.md")
    client.register_graph(chain("g", "greet", channels=("name", "greeting")))
    with run(block)["worker"].serving():
        assert client.invoke("g", {"name": "Ada"}).output["greeting"] == "Hello, Ada"


def test_the_python_page(client, capsys):
    hosting, calling = blocks("docs/python.md")
    names = run(hosting)
    worker = names["worker"]

    @worker.node
    def confirm(state):
        return {"log": [state["item"] == "jam" or interrupt("sure?")]}

    spec = chain("essay", "plan", "write", channels=("topics",), linked=False)
    spec.channels.add(name="words", reducer=graph_pb2.REDUCER_SUM)
    client.register_graph(spec)
    client.register_graph(chain("orders", "confirm", channels=("item",)))
    with worker.serving():
        assert client.invoke("essay", {"topics": ["a b", "c"]}).output["words"] == 3
        assert client.call_tool("add", {"a": 2}).content == "3"
        assert run(calling, **names)["result"].output == {"item": "tea", "log": [True]}
    assert "confirm {'log': [True]}" in capsys.readouterr().out


def test_the_langgraph_page(ledger):
    deploying, using_tools = blocks("docs/langgraph.md")
    graph = runpy.run_path(str(ROOT / "examples/langgraph/report.py"))["graph"]
    with run(deploying, graph=graph)["app"] as app:
        assert app.get_state({"configurable": {"thread_id": "t2"}}).next == ("publish",)

    worker = Worker()
    worker.tool(name="search")(lambda: "found")
    worker.tool(name="refund")(lambda: "refunded")
    config = {"configurable": {"ledger": str(ledger.path)}}
    model = Scripted(replies=[calls(("search", {}), ("refund", {})), echo])
    with worker.serving():
        agent = run(using_tools, create_agent=create_agent, model=model)["agent"]
        assert agent.invoke({"messages": "hi"}, config)["messages"][-1].content == "found | refunded"
