"""What lets the adapter work on several releases of LangGraph."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import TypedDict

import langgraph.pregel
import pytest
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from meshes import ROOT
from stepmesh.langgraph import deploy

SDK = ROOT / "sdk" / "python"
SOURCES = sorted((SDK / "src" / "stepmesh").rglob("*.py"))


def is_private(name):
    return name.startswith("_") and not name.startswith("__") and not name.endswith("_")


def names_defined_in(files):
    """The private names of functions and classes, and those that are assigned to a variable or to `self`."""
    pattern = re.compile(r"(?:def |class )(_\w+)|(?:^ *|self\.)(_\w+) *(?::|=[^=]|, )", re.MULTILINE)
    return {"".join(groups) for file in files for groups in pattern.findall(file.read_text())}


@pytest.fixture(scope="module")
def their_names():
    """Python's named tuples have some of these names too."""
    return names_defined_in(Path(langgraph.pregel.__file__).parents[1].rglob("*.py")) - {"_asdict", "_fields"}


def private_uses(source, their_names, our_names):
    """A name that both define cannot be told apart without types, and is taken to be ours."""
    attributes = their_names - our_names
    for node in ast.walk(ast.parse(source)):
        paths = []
        if isinstance(node, ast.Import):
            paths = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            paths = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute):
            paths = [ast.unparse(node)]
            if is_private(node.attr) and node.attr in attributes and ast.unparse(node.value) != "self":
                yield node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            paths = [node.value]
            if node.value.startswith("__pregel") or (is_private(node.value) and node.value in attributes):
                yield node.value
        for parts in (path.split(".") for path in paths):
            if parts[0] == "langgraph" and any(map(is_private, parts)):
                yield ".".join(parts)


def test_one_module_has_all_of_langgraphs_private_names(their_names):
    others = [file for file in SOURCES if file.name != "_private.py"]
    ours = names_defined_in(others)
    uses = [(file.name, name) for file in others for name in private_uses(file.read_text(), their_names, ours)]
    assert uses == [], "move these to stepmesh/langgraph/_private.py"


@pytest.mark.parametrize(
    "source",
    [
        "import langgraph._internal",
        "from langgraph.pregel._algo import local_read",
        "from langgraph.pregel import _algo",
        "langgraph.types._anything",
        "graph._output_mapper",
        "getattr(graph, '_state_mapper')",
        "import_module('langgraph.pregel._loop')",
        "conf['__pregel_send']",
    ],
)
def test_each_kind_of_use_is_noticed(source, their_names):
    assert list(private_uses(source, their_names, set()))


@pytest.mark.parametrize("version", ["1.1.10", "1.4.0a1", "1.20.0", "2.2.0"])
@pytest.mark.parametrize("target", ["langgraph.json", "app.py:graph"])
def test_serve_refuses_other_releases_with_the_range_that_works(version, target, tmp_path):
    (tmp_path / "langgraph.json").write_text('{"graphs": {"graph": "./app.py:graph"}}')
    (tmp_path / "app.py").write_text("graph = None")
    # `python -m` looks in the current folder first.
    installed = tmp_path / f"langgraph-{version}.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text(f"Name: langgraph\nVersion: {version}\n")
    ended = subprocess.run(
        [sys.executable, "-m", "stepmesh", "serve", target], cwd=tmp_path, capture_output=True, text=True
    )
    required = tomllib.loads((SDK / "pyproject.toml").read_text())["project"]["optional-dependencies"]["langgraph"][0]
    assert ended.returncode == 1
    assert ended.stderr == f"stepmesh: LangGraph {version} is installed, and Stepmesh works with {required}\n"


class State(TypedDict):
    seen: list


def graph_of(node):
    return StateGraph(State).add_node("only", node).add_edge(START, "only")


def ask_twice(state):
    return {"seen": [interrupt("first"), interrupt("second")]}


@pytest.mark.parametrize("nested", [False, True])
def test_each_question_of_a_node_has_its_own_id(nested, settings):
    inner = graph_of(ask_twice).compile()
    graph = graph_of((lambda state: inner.invoke(state)) if nested else ask_twice).compile(InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    with deploy(graph, settings=settings) as app:
        (first,) = app.invoke({"seen": []}, config)["__interrupt__"]
        (second,) = app.invoke(Command(resume={first.id: "a"}), config)["__interrupt__"]
        assert (second.value, second.id != first.id) == ("second", True)
        assert app.invoke(Command(resume={second.id: "b"}), config) == {"seen": ["a", "b"]}


def test_a_node_has_the_config_of_both_the_graph_and_the_call(settings):
    def read(state, config: RunnableConfig):
        return {"seen": [config["configurable"][key] for key in ("bound", "given", "thread_id")] + config["tags"]}

    graph = graph_of(read).compile(InMemorySaver()).with_config(configurable={"bound": 1}, tags=["bound"])
    with deploy(graph, settings=settings) as app:
        result = app.invoke({"seen": []}, {"configurable": {"thread_id": "t", "given": 2}, "tags": ["given"]})
    assert result == {"seen": [1, 2, "t", "bound", "given"]}
