"""What makes a new version of a LangGraph graph, and what does not."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, BeforeValidator, field_validator

from scenarios.kit import Log, Scripted, line
from stepmesh import StepmeshError
from stepmesh.langgraph import _contents, _sources, deploy

AGENT = """
from langgraph.graph import START, MessagesState, StateGraph

def greet(state):
    from helpers.words import WORD
    return {"messages": [WORD]}

graph = StateGraph(MessagesState).add_node(greet).add_edge(START, "greet").compile()
"""
PROJECT = {
    "agent.py": AGENT,
    "other.py": "def make(): raise NotImplementedError",
    "helpers/__init__.py": "",
    "helpers/words.py": "WORD = 'hello'",
    "helpers/plugin.py": "",
    "langgraph.json": json.dumps({"graphs": {"g": "./agent.py:graph", "made": "./other.py:make"}}),
    "call.py": (
        "import setuptools_like, agent\nfrom agent import graph\nfrom stepmesh.langgraph import deploy\n"
        "print(deploy(graph, 'g', serve=False)._shape.spec.build)"
    ),
    "setuptools_like.py": "import sys\nsys.path.append('site-packages/tool/_vendor')",
    "site-packages/tool/_vendor/bundled-1.0.dist-info/METADATA": "",
}
SERVED = "from stepmesh._loading import load\nprint(*{spec.build for spec in load('langgraph.json')._offer.graphs})"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def printed(folder, *arguments, **env):
    return subprocess.check_output([sys.executable, *arguments], cwd=folder, env=os.environ | env, text=True).strip()


def test_a_build_stands_for_code_and_dependencies_alone(tmp_path):
    first = write(tmp_path / "first", PROJECT)
    build = printed(first, "-c", SERVED, PYTHONHASHSEED="1")
    assert len(build) == 16

    copy = shutil.copytree(first, tmp_path / "elsewhere" / "copy")
    write(copy, {".env": "A=1", "run.log": "", "written_by_a_tool.py": "", "helpers/cache/made.py": ""})
    assert printed(copy, "call.py", PYTHONHASHSEED="2") == build

    write(copy, {"helpers/plugin.py": "# no import names this"})
    changed = printed(copy, "-c", SERVED)
    write(copy, {"dependency-2.0.dist-info/METADATA": ""})
    assert len({build, changed, printed(copy, "-c", SERVED)}) == 3
    assert printed(copy, "-c", SERVED, STEPMESH_BUILD="v7") == "v7"


def test_a_script_and_a_worker_agree_without_a_project_file(tmp_path):
    write(tmp_path, PROJECT | {"langgraph.json": "{}"})
    served = printed(tmp_path, "-c", SERVED.replace("langgraph.json", "agent.py:graph"))
    assert printed("/", tmp_path / "call.py") == served


def test_typed_code_counts_with_the_functions_that_it_calls():
    def typed(word):
        return AGENT.replace("[WORD]", "[word()]") + (
            f"def word(): return {word!r} in {{'a', 'b', 'c'}}\n"
            "from stepmesh.langgraph import deploy\nprint(deploy(graph, serve=False)._shape.spec.build)"
        )

    build = printed("/", "-c", typed("a"), PYTHONHASHSEED="1")
    assert printed("/", "-c", "\n\n" + typed("a"), PYTHONHASHSEED="2") == build
    assert printed("/", "-c", typed("b")) != build


def test_each_form_of_import_is_followed(tmp_path):
    entry = (
        "import a, b as c\nfrom loose.d import name\nfrom loose import (\n    e,  # why\n    f,\n)\n"
        "from . import g\nfrom .h import *\nimportlib.import_module('i')\nimport json, pydantic\n"
    )
    used = dict.fromkeys(["a.py", "b.py", "loose/d.py", "loose/e.py", "loose/f.py", "g.py", "h.py", "i.py"], "")
    write(tmp_path, used | {"entry.py": entry, "unused.py": "", "loose/unused.py": ""})
    found = _sources.reachable([tmp_path / "entry.py"])
    assert {file.relative_to(tmp_path).as_posix() for file in found} == {"entry.py", *used}


def tools(*names):
    return [StructuredTool.from_function(lambda: "done", name=name, description="A tool.") for name in names]


def agent(*names, prompt="Help."):
    return create_agent(Scripted(replies=["hi"]), tools(*names), system_prompt=prompt)


@pytest.mark.parametrize("nest", [lambda inner: inner, lambda inner: line(Log, inner=inner).compile()])
def test_an_agent_is_made_with_its_tools_and_not_its_prompt(nest):
    made_with = _contents.made_with(nest(agent("a", "b")))
    assert _contents.made_with(nest(agent("b", "a", prompt=f"It is {date.today()}."))) == made_with
    assert _contents.made_with(nest(agent("a", "b", "c"))) != made_with


def test_a_deep_agent_is_made_with_its_subagents_tools():
    deepagents = pytest.importorskip("deepagents")

    def made_with(*names):
        helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help.", "tools": tools(*names)}
        return _contents.made_with(deepagents.create_deep_agent(Scripted(replies=["hi"]), subagents=[helper]))

    assert made_with("a") == made_with("a") != made_with("a", "b")


@dataclass
class Money:
    cents: int


class Coercing(BaseModel):
    total: Money

    @field_validator("total", mode="before")
    @classmethod
    def from_number(cls, value):
        return Money(value)


def typed(hint):
    return TypedDict("State", {"total": hint})


def validated(hint):
    return type("State", (BaseModel,), {"__annotations__": {"total": hint}})


@pytest.mark.parametrize(
    ("stored", "state", "fits"),
    [
        (3, typed(Money), False),
        (3, typed(list[int] | None), False),
        ({"cents": 3}, typed(int), False),
        ("", typed(Money), True),
        (["a"], typed(str), True),
        (None, typed(Money), True),
        (date(2030, 1, 1), typed(int), True),
        (3, typed(Money | int), True),
        (3, validated(Money), False),
        ("a", validated(list[str]), False),
        ("3", validated(int), True),
        (("a",), validated(list[str]), True),
        (Money(3), validated(Money), True),
        ({"cents": 3}, validated(Money), True),
        (3, validated(Annotated[Money, BeforeValidator(Money)]), True),
        (3, Coercing, True),
    ],
)
def test_a_value_is_refused_only_if_its_new_type_rules_it_out(stored, state, fits, settings):
    config = {"configurable": {"thread_id": "t"}}
    with deploy(line(typed(Any), only=lambda _: {}).compile(InMemorySaver()), "g", settings=settings) as app:
        app.invoke({"total": stored}, config)
    with deploy(line(state, only=lambda _: {}).compile(InMemorySaver()), "g", settings=settings) as app:
        if fits:
            assert app.invoke({}, config) == {"total": stored}
        else:
            with pytest.raises(StepmeshError, match='key "total" has changed'):
                app.invoke({}, config)
