"""Runs the Python in the manual and the README."""

import re
import runpy
import shlex
import subprocess
import sys
from typing import TypedDict

import httpx
import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from meshes import ROOT, binary, free_address
from scenarios.kit import Log, Scripted, calls, echo, line
from specs import chain
from stepmesh import Client, Settings, Worker, interrupt
from stepmesh.langgraph import deploy


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def type_commands(page, folder):
    """Saves the page's graph file, runs its stepmesh commands, and gives what the last one prints."""
    (graph,) = blocks(page, "yaml")
    lines = re.findall(r"^stepmesh (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    applying, running = (shlex.split(typed, comments=True) for typed in lines)
    (folder / applying[-1]).write_text(graph)
    subprocess.run([binary(), *applying], cwd=folder, check=True)
    return subprocess.check_output([binary(), *running], text=True, timeout=120)


def run(block, **names):
    exec(block, names)
    return names


@pytest.fixture(autouse=True)
def environment(settings, monkeypatch):
    monkeypatch.setenv("STEPMESH_ADDRESS", settings.address)
    monkeypatch.setenv("STEPMESH_NAMESPACE", settings.namespace)


def test_the_readme(tmp_path):
    program, block = blocks("sdk/python/README.md")
    (tmp_path / "hello.py").write_text(program)
    printed = subprocess.check_output([sys.executable, "hello.py"], cwd=tmp_path, text=True, timeout=180)
    assert printed == "How shall I greet Ada?\nHello, Ada!\n"
    with run(block)["worker"].serving():
        assert '"greeting": "Hello, Ada"' in type_commands("sdk/python/README.md", tmp_path)


def test_the_python_page(client, capsys, tmp_path):
    hosting, waiting, calling, scheduling = blocks("docs/python.md")
    names = run(waiting, **run(hosting))
    worker = names["worker"]

    @worker.node
    def confirm(state):
        return {"log": [state["item"] == "jam" or interrupt("sure?")]}

    client.register_graph(chain("orders", "confirm", channels=("item",)))
    with worker.serving():
        assert '"words": 3' in type_commands("docs/python.md", tmp_path)
        assert client.call_tool("add", {"a": 2}).content == "3"
        assert run(calling, **names)["result"].output == {"item": "tea", "log": [True]}
        run(scheduling, **names)
        assert client.schedule("daily").paused
        client.register_graph(chain("paying", "collect", channels=("item",)))
        client.send_event("paid", 5, thread="p", key="tea")
        assert client.invoke("paying", {"item": "tea"}, thread="p").paused
        assert client.invoke(thread="p", resume=True).output["log"] == [5, True]
    assert "confirm {'log': [True]}" in capsys.readouterr().out


def test_the_langgraph_page(ledger):
    deploying, _, _, using_tools, _ = blocks("docs/langgraph.md")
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


def test_the_langgraph_page_on_nested_graphs_and_history():
    _, correcting, searching, _, _ = blocks("docs/langgraph.md")
    config = {"configurable": {"thread_id": "t"}}
    inner = line(Log, draft=lambda state: {"n": 0}, divide=lambda state: {"n": 6 / state["n"]}).compile()
    with deploy(line(Log, work=lambda state: inner.invoke(state)).compile(InMemorySaver())) as app:
        with pytest.raises(ZeroDivisionError):
            app.invoke({"log": []}, config)
        failed = run(searching)["failures"](app, config)
        assert [error for _, error in failed] == ["ZeroDivisionError('division by zero')"]
        assert run(correcting)["correct"](app, config, {"n": 2})["n"] == 3


def test_the_langgraph_page_on_events(client):
    names = run(blocks("docs/langgraph.md")[-1])
    client.send_event("paid", {"cents": 500}, thread="t", key="A1")
    config = {"configurable": {"thread_id": "t"}}
    graph = line(Log, work=lambda state: {"n": names["collect"].invoke("A1")}).compile(InMemorySaver())
    with deploy(graph) as app:
        (question,) = app.invoke({"log": []}, config)["__interrupt__"]
    assert question.value == "Ship A1, for 500 cents?"


def test_the_shipping_page():
    (block,) = blocks("docs/shipping.md")
    config = {"configurable": {"thread_id": "t"}}
    before = line(TypedDict("Order", {"total": int}), ask=lambda state: {})
    after = line(TypedDict("Order", {"total": dict}), approve=lambda state: {})
    with deploy(before.compile(InMemorySaver(), interrupt_before=["ask"]), "orders") as app:
        app.invoke({"total": 3}, config)
    with deploy(after.compile(InMemorySaver()), "orders", migrations=run(block)["orders"]) as app:
        assert app.invoke(None, config) == {"total": {"cents": 300, "currency": "EUR"}}


def test_the_http_page(processes, capsys):
    usual = "127.0.0.1:7422"
    http = free_address()
    settings = Settings(address=processes.dev("--http", http).address, namespace="default")
    (streaming,) = blocks("docs/http-api.md")
    curl = blocks("docs/http-api.md", "sh")[0]
    _, url, _, body = shlex.split(curl)
    assert usual in streaming and usual in url

    worker = Worker()
    worker.node(name="greet")(lambda state: {"log": [state["name"]]})
    with Client(settings=settings) as client, worker.serving(settings):
        client.register_graph(chain("greeting", "greet", channels=("name",)))
        run(streaming.replace(usual, http))
        assert httpx.post(f"http://{url.replace(usual, http)}", content=body, timeout=120).json()["log"] == ["Ada"]
    assert "updates {'greet': {'log': ['Ada']}}" in capsys.readouterr().out
