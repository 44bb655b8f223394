"""`python -m stepmesh serve`."""

import json
import sys

import pytest
from langgraph.types import Command

import crashing
from meshes import ROOT, until
from stepmesh import Client, Settings
from stepmesh.__main__ import main
from stepmesh.langgraph import deploy

GRAPH = """
import os
from dataclasses import dataclass
from typing import TypedDict
from langgraph.graph import START, StateGraph

GREETING = os.environ["GREETING"]

@dataclass
class Card:
    text: str

class State(TypedDict):
    name: str
    card: Card

builder = StateGraph(State).add_node("greet", lambda s: {"card": Card(f"{GREETING}, {s['name']}")})
builder.add_edge(START, "greet")
graph = builder.compile(name="greeter")

async def make(config):
    return builder

if __name__ == "__main__":
    from stepmesh.langgraph import deploy
    card = deploy(graph, "graph", serve=False).invoke({"name": "Bo"})["card"]
    print(type(card) is Card, card.text)
"""


def write(path, text, encoding="utf-8", newline="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding=encoding, newline=newline)


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}], ids=["clean", "windows"])
def test_a_project_with_its_env(processes, mesh, settings, client, tmp_path, saved):
    project = tmp_path / "my project"
    graphs = {"a": "./src/shop/graph.py:graph", "b": {"path": "shop.graph:make"}}
    write(
        project / "langgraph.json",
        json.dumps({"dependencies": ["."], "graphs": graphs, "env": ".env"}, indent=1),
        **saved,
    )
    write(project / ".env", f'GREETING="Привет"\n# a comment\nSTEPMESH_NAMESPACE={settings.namespace}\n', **saved)
    write(project / "src/shop/__init__.py", "")
    write(project / "src/shop/graph.py", GRAPH, **saved)
    processes.worker(str(project / "langgraph.json"), mesh, cwd=tmp_path)
    for name in graphs:
        card = client.invoke(name, {"name": "Ada"}, thread=name).output["card"]
        assert card == {"$t": "object", "$c": "shop.graph:Card", "text": "Привет, Ada"}
        assert client.state(name).values["name"] == "Ada"


def test_a_script_and_the_workers_that_import_it_agree_on_its_classes(processes, mesh, settings, tmp_path):
    write(tmp_path / "app.py", GRAPH)
    env = {"GREETING": "Hi", "STEPMESH_NAMESPACE": settings.namespace}
    processes.worker("app:graph", mesh, cwd=tmp_path, **env)
    script = processes.start(sys.executable, "app.py", STEPMESH_ADDRESS=mesh.address, **env)
    assert (script.wait(), script.log.read_text()) == (0, "True Hi, Bo\n")


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("nothing", "is not MODULE:ATTR"),
        ("missing:graph", "there is no module 'missing'"),
        ("app.py:other", "app.py has no 'other'"),
        ("app:number", "graph 'number' cannot be served: it is a int, not a compiled graph"),
        ("langgraph.json", "langgraph.json: it cannot be read: .*line 2"),
    ],
)
def test_refusals(tmp_path, monkeypatch, target, reason):
    write(tmp_path / "app.py", "number = 7")
    write(tmp_path / "langgraph.json", '{\n"graphs" {}}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "argv", ["stepmesh", "serve", target])
    sys.modules.pop("app", None)
    with pytest.raises(SystemExit, match=f"^stepmesh: .*{reason}"):
        main()


def test_workers_die_inside_a_nested_graph_and_after_a_resume(processes, ledger):
    mesh = processes.dev("--grace=2s")
    config = {"configurable": {"thread_id": "t", "ledger": str(ledger.path)}}
    processes.workers(3, "crashing:graph", mesh)
    with deploy(crashing.graph, "graph", settings=Settings(address=mesh.address), serve=False) as app:
        assert app.invoke({}, config)["__interrupt__"][0].value == "first"
        assert app.invoke(Command(resume="yes"), config)["__interrupt__"][0].value == "second"
        assert app.invoke(Command(resume="no"), config)["log"] == ["input", "before", "yes", "no"]
    assert ledger.counts() == {"prepare": 1, "before": 1, "crash": 2, "answered": 3}


STUCK = """
import threading
from langchain.agents import create_agent
from scenarios.kit import Scripted, calls, effect

def stuck():
    "Never returns."
    effect("stuck")
    threading.Event().wait()

graph = create_agent(Scripted(replies=[calls(("stuck", {}), ("stuck", {}))]), [stuck])
"""


def test_a_stuck_tool_does_not_hold_up_the_exit(processes, mesh, settings, client, tmp_path, ledger):
    (tmp_path / "stuck.py").write_text(STUCK)
    env = {"STEPMESH_NAMESPACE": settings.namespace, "STEPMESH_DRAIN_TIMEOUT": "50ms"}
    worker = processes.worker(f"{tmp_path}/stuck.py:graph", mesh, **env)
    for mode in ("sync", "async"):
        client.start("graph", {"messages": "go"}, config={"mode": mode, "configurable": {"ledger": str(ledger.path)}})
    until(lambda: ledger.counts()["stuck"] == 4, "the tools")
    worker.terminate()
    assert worker.wait(60) == 0


def test_the_example(processes, mesh, settings):
    example = ROOT / "examples" / "langgraph"
    env = {"STEPMESH_NAMESPACE": settings.namespace}
    script = processes.start(sys.executable, "main.py", cwd=example, STEPMESH_ADDRESS=mesh.address, **env)
    assert script.wait() == 0, script.log.read_text()
    assert script.log.read_text().splitlines()[-1] == "published: 3 sections on tides"
    processes.worker("langgraph.json", mesh, cwd=example, **env)
    client = Client(settings=settings)
    assert client.invoke("report", {"topic": "bees"}, thread="t").paused
    assert client.invoke(thread="t", resume=False).output["outcome"] == "dropped"
