"""Rollouts of LangGraph programs, with each build in processes of its own."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt

from meshes import TESTS, binary, until
from scenarios.kit import Log, line
from specs import chain
from stepmesh import StepmeshError, Worker
from stepmesh import interrupt as plain_interrupt
from stepmesh.langgraph import Migration, deploy

ORDERS = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

class Buyer(BaseModel):
    name: str

class State(TypedDict, total=False):
    total: int
    buyer: Buyer
    log: Annotated[list, operator.add]

def quote(state):
    return {"log": ["quoted by v1"], "buyer": Buyer(name="Ada Lovelace")}

def ask(state):
    return {"log": [f"v1 got {interrupt('ok?')} for {state['total']}, {state['buyer']!r}"]}

graph = StateGraph(State).add_sequence([quote, ask]).add_edge(START, "quote").compile()

def make():
    return graph
"""
NEW_CODE = ORDERS.replace("v1", "v2")
NEW_TYPE = NEW_CODE.replace("total: int", "total: dict[str, int]")
RENAMED = NEW_TYPE.replace("ask", "approve").replace("name: str", "first: str").replace('name="Ada', 'first="Ada')
MIGRATIONS = """
import os
from app import Buyer
from meshes import Ledger
from stepmesh.langgraph import Migration

def as_money(old):
    Ledger(os.environ["LEDGER"]).add("migrated")
    if old["total"] < 0:
        raise ValueError("it is negative")
    return {"total": {"cents": 100 * old["total"]}, "buyer": Buyer(first=old["buyer"].name.split()[0])}

orders = [Migration("as-money", as_money), Migration("renaming", renamed_nodes={"ask": "approve"})]
"""
AGENT = """
import os
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from scenarios.kit import Scripted, calls, echo

names = os.environ["TOOLS"].split()
tools = [StructuredTool.from_function(lambda name=name: name, name=name, description="A tool.") for name in names]
graph = create_agent(Scripted(replies=[calls((names[-1], {})), echo]), tools)
"""
GATED = """
import os
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import StructuredTool
from scenarios.kit import Scripted, calls, echo

tools = [StructuredTool.from_function(lambda: "paid", name=name, description="A tool.") for name in ("refund", "wire")]
gates = HumanInTheLoopMiddleware(dict.fromkeys(os.environ["GATES"].split(), True))
graph = create_agent(Scripted(replies=[calls(("refund", {})), echo]), tools, middleware=[gates])
"""
MAIN = """
import pathlib, sys, time
from langgraph.checkpoint.memory import InMemorySaver
from scenarios.kit import Log, line
from stepmesh.langgraph import deploy

with deploy(line(Log, answer=lambda state: {"n": "WHO"}).compile()) as app:
    def meet(place):
        pathlib.Path(f"{place} WHO").touch()
        while len(list(pathlib.Path().glob(f"{place} *"))) < 2:
            time.sleep(0.02)

    meet("up")
    print(*{app.invoke({"log": []})["n"] for _ in range(20)})
    meet("done")
"""
THREAD = {"configurable": {"thread_id": "t"}}


class Builds:
    """Writes projects, and serves them in the test's namespace."""

    def __init__(self, processes, mesh, client, settings, ledger):
        self._processes = processes
        self._mesh = mesh
        self._client = client
        self._count = 0
        self.env = {
            "STEPMESH_ADDRESS": mesh.address,
            "STEPMESH_NAMESPACE": settings.namespace,
            "PYTHONPATH": str(TESTS),
            "LEDGER": str(ledger.path),
        }

    def write(self, code, *, attribute="graph", migrations=""):
        self._count += 1
        folder = self._processes.folder / f"project{self._count}"
        folder.mkdir()
        entry = {"path": f"./app.py:{attribute}", "migrations": migrations and "./migrations.py:orders"}
        (folder / "langgraph.json").write_text(json.dumps({"graphs": {"orders": entry}}))
        (folder / "app.py").write_text(code)
        (folder / "migrations.py").write_text(migrations)
        return folder

    def workers(self):
        return [version.workers for graph in self._client.graphs() for version in graph.versions]

    def serve(self, folder, **env):
        before = sum(self.workers())
        worker = self._processes.worker("langgraph.json", self._mesh, cwd=folder, **self.env | env)
        until(lambda: sum(self.workers()) > before, "the worker to be counted")
        return worker

    def stop(self, worker):
        before = sum(self.workers())
        worker.terminate()
        worker.wait()
        until(lambda: sum(self.workers()) < before, "the worker to be missed")

    def check(self, folder):
        command = [binary(), "check-build", "--", sys.executable, "-m", "stepmesh", "serve", "langgraph.json"]
        process = self._processes.start(*command, cwd=folder, **self.env)
        return process.wait(), process.log.read_text()


@pytest.fixture
def builds(processes, mesh, client, settings, ledger):
    return Builds(processes, mesh, client, settings, ledger)


def test_new_code_is_a_new_version_and_threads_come_along_both_ways(builds, client):
    old = [builds.serve(builds.write(ORDERS), PYTHONHASHSEED=seed) for seed in "12"]
    assert builds.workers() == [2]
    client.invoke("orders", {"total": 1}, thread="before")

    new = builds.serve(builds.write(NEW_CODE))
    assert builds.workers() == [2, 1]
    assert client.invoke("orders", {"total": 2}, thread="after").output["log"] == ["quoted by v2"]
    first = client.graphs()[0].versions[0].version
    assert client.invoke("orders", {"total": 3}, version=first).output["log"] == ["quoted by v1"]
    client.update_state("edited", {"total": 4}, graph="orders", as_node="quote", version=first)
    assert client.state("edited").version == first
    for worker in old:
        builds.stop(worker)
    assert client.invoke(thread="before", resume="yes").output["log"][1].startswith("v2 got yes for 1")

    builds.serve(builds.write(ORDERS))
    builds.stop(new)
    assert client.invoke(thread="after", resume="yes").output["log"][1].startswith("v1 got yes for 2")
    assert client.invoke("orders", {"total": 5}).output["log"] == ["quoted by v1"]


def test_a_decision_is_not_passed_by_on_a_build_that_no_longer_asks(builds, client, ledger):
    folder = builds.write(GATED)
    config = {"configurable": {"ledger": str(ledger.path)}}
    rejection = {"decisions": [{"type": "reject"}]}
    asking = builds.serve(folder, GATES="refund")
    client.invoke("orders", {"messages": [{"role": "user", "content": "hi"}]}, thread="t", config=config)
    silent = builds.serve(folder, GATES="wire")
    builds.stop(asking)
    with pytest.raises(StepmeshError, match='a decision on tool "refund"'):
        client.invoke(thread="t", resume=rejection)

    builds.serve(folder, GATES="refund wire")
    builds.stop(silent)
    result = client.invoke(thread="t", resume=rejection).output["messages"][2]
    assert "rejected" in str(result)


def test_an_agent_never_meets_the_tools_of_another_worker(builds, client, ledger):
    folder = builds.write(AGENT)
    builds.serve(folder, TOOLS="search")
    builds.serve(folder, TOOLS="search refund")
    old, new = (version.version for version in client.graphs()[0].versions)

    def answer(version):
        config = {"configurable": {"ledger": str(ledger.path)}}
        result = client.invoke(
            "orders", {"messages": [{"role": "user", "content": "hi"}]}, config=config, version=version
        )
        return result.run.version, result.output["messages"][-1]["content"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, ["", old] * 10)) == [(new, "refund"), (old, "search")] * 10


def test_two_programs_of_one_name_and_shape_answer_only_themselves(builds, processes, client):
    programs = {}
    for who in ("billing", "support"):
        script = processes.folder / who / "main.py"
        script.parent.mkdir()
        script.write_text(MAIN.replace("WHO", who))
        programs[who] = processes.start(sys.executable, script, **builds.env)
    for who, program in programs.items():
        assert (program.wait(), program.log.read_text()) == (0, f"{who}\n")
    (graph,) = client.graphs()
    assert (graph.name, len(graph.versions), graph.pinned) == ("main", 2, False)


def test_a_caller_uses_its_own_version_only_while_that_has_workers(builds, processes, client):
    def call(folder):
        code = (
            "from app import graph\nfrom stepmesh.langgraph import deploy\n"
            "print(*deploy(graph, 'orders', serve=False).invoke({'total': 1})['log'])"
        )
        process = processes.start(sys.executable, "-c", code, cwd=folder, **builds.env)
        assert process.wait() == 0, process.log.read_text()
        return process.log.read_text().strip()

    first = builds.write(ORDERS)
    old = builds.serve(first)
    builds.serve(builds.write(NEW_CODE))
    assert call(first) == "quoted by v1"
    assert call(builds.write(ORDERS.replace("v1", "v3"))) == "quoted by v2"
    builds.stop(old)
    assert call(first) == "quoted by v2"
    assert builds.workers() == [0, 1]


@pytest.mark.parametrize("attribute", ["graph", "make"])
def test_a_misfit_is_refused_until_a_migration_mends_it(attribute, builds, client, ledger):
    worker = builds.serve(builds.write(ORDERS, attribute=attribute))
    for thread, total in [("by id", 1), ("bare", 2), ("idle", 3), ("faulty", -1)]:
        client.invoke("orders", {"total": total}, thread=thread)
    client.invoke(thread="idle", resume="yes")
    builds.stop(worker)
    before = {thread: list(client.history(thread)) for thread in ("by id", "idle", "faulty")}

    worker = builds.serve(builds.write(NEW_TYPE, attribute=attribute))
    for options in ({"thread": "by id", "resume": "yes"}, {"thread": "idle", "input": {"log": []}}):
        with pytest.raises(StepmeshError, match=r'key "total" has changed \(got number, want object\)'):
            client.invoke("orders", **options)
    builds.stop(worker)

    builds.serve(builds.write(RENAMED, attribute=attribute, migrations=MIGRATIONS))
    with pytest.raises(StepmeshError, match=r'migration "as-money".*it is negative'):
        client.invoke(thread="faulty", resume="yes")
    assert {thread: list(client.history(thread)) for thread in before} == before

    by_id = client.invoke(thread="by id", answers={before["by id"][0].interrupts[0].id: "yes"})
    assert by_id.output["log"] == ["quoted by v1", "v2 got yes for {'cents': 100}, Buyer(first='Ada')"]
    bare = client.invoke(thread="bare", resume="no")
    assert bare.output["log"] == ["quoted by v1", "v2 got no for {'cents': 200}, Buyer(first='Ada')"]
    for thread, cents in [("idle", 300), ("bare", 200)]:
        assert client.invoke("orders", {"log": []}, thread=thread).output["total"] == {"cents": cents}
        assert [state.source for state in client.history(thread)].count("migration") == 1
    assert ledger.counts() == {"migrated": 4}


def test_check_build_lists_the_threads_that_would_break(builds, client):
    builds.serve(builds.write(ORDERS))
    client.invoke("orders", {"total": 1}, thread="paused")
    client.invoke("orders", {"total": 2}, thread="idle")
    client.invoke(thread="idle", resume="yes")
    before = client.state("paused")

    status, report = builds.check(builds.write(NEW_CODE.replace("ask", "approve")))
    assert status == 1 and "1 fit, 1 would break" in report, report
    assert 'thread "paused"' in report and 'lacks node "ask"' in report
    status, report = builds.check(builds.write(RENAMED, migrations=MIGRATIONS))
    assert status == 0 and "2 fit, 0 would break" in report, report
    assert (client.state("paused"), builds.workers()) == (before, [1])


def test_deploy_migrates_messages_and_an_object_whose_class_has_gone(settings, client):
    class Chat(MessagesState):
        note: object

    def ask(state):
        return {"note": [state["note"], interrupt("first"), interrupt("second")]}

    async def change(old):
        assert old["messages"] == [HumanMessage("hi", id="1")]
        return old | {"messages": [*old["messages"], ("ai", "migrated")], "note": old["note"].text}

    with deploy(line(Chat, ask=ask).compile(InMemorySaver()), "g", settings=settings) as app:
        note = {"$t": "object", "$c": "gone:LostNote", "text": "kept"}
        client.invoke("g", {"messages": [{"role": "user", "content": "hi", "id": "1"}], "note": note}, thread="t")
        app.invoke(Command(resume="a"), THREAD)
    migrations = [Migration("m", change, renamed_nodes={"ask": "approve"})]
    with deploy(line(Chat, approve=ask).compile(InMemorySaver()), "g", settings=settings, migrations=migrations) as app:
        result = app.invoke(Command(resume="b"), THREAD)
    added = result["messages"][1]
    assert added.id
    assert result == {
        "messages": [HumanMessage("hi", id="1"), AIMessage("migrated", id=added.id)],
        "note": ["kept", "a", "b"],
    }


def test_a_migration_that_returns_nothing_fails_an_edit(settings):
    graph = line(Log, only=lambda state: {"n": 1}).compile(InMemorySaver())
    with deploy(graph, "g", settings=settings) as app:
        app.invoke({"log": []}, THREAD)
    with deploy(graph, "g", settings=settings, migrations=[Migration("m", lambda old: old.update(n=2))]) as app:
        with pytest.raises(TypeError, match="returns a dict of the state's keys, not NoneType"):
            app.update_state(THREAD, {"log": ["edited"]})
        assert app.get_state(THREAD).values == {"log": [], "n": 1}


def test_a_node_that_is_hosted_by_name_keeps_its_question_through_a_migration(settings, client):
    worker = Worker()
    worker.node(name="ask")(lambda state: plain_interrupt("ok?"))
    worker.node(name="approve")(lambda state: {"output": [state["input"], plain_interrupt("ok?")]})
    worker.task(name="double")(lambda old: {"input": 2 * old["input"]})
    with worker.serving(settings):
        client.register_graph(chain("g", "ask"))
        (question,) = client.invoke("g", {"input": 2}, thread="t").run.interrupts
        renamed = chain("g", "approve")
        renamed.migrations.add(name="double", hosted_by_name=True, renamed_nodes={"ask": "approve"})
        client.register_graph(renamed)
        assert client.invoke(thread="t", answers={question.id: "yes"}).output["output"] == [4, "yes"]


def test_serve_refuses_migrations_that_are_no_list_of_them(builds):
    folder = builds.write(ORDERS, migrations="orders = [print]")
    ended = subprocess.run([sys.executable, "-m", "stepmesh", "serve"], cwd=folder, capture_output=True, text=True)
    assert ended.returncode == 1
    assert "graph 'orders': its migrations must be a list of stepmesh.langgraph.Migration" in ended.stderr
