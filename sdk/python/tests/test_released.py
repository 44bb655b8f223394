"""Threads that were paused under the released mesh and SDK open and go on. See released/README.md."""

import contextlib
import gzip
import json
from types import SimpleNamespace

import pytest

from meshes import TESTS, Processes
from stepmesh import Client
from web import Connect

FIXTURE = TESTS / "released"
EUR = {"currency": "EUR"}
# The values are as the nodes after the pause read them.
BOOKED = ["booked in EUR", "19.00", "2026-04-01", "2026-03-01 12:00:00+00:00", "2026-03-28 10:30:00+01:00", "AIMessage"]
# Each graph, its thread that was started over HTTP, and the node at which it is paused.
THREADS = [
    ("plain", "00000000-0000-4000-8000-000000000001", "ask"),
    ("made", "00000000-0000-4000-8000-000000000002", "approval"),
]

pytestmark = pytest.mark.xdist_group("released")


@contextlib.contextmanager
def opened(fixture, folder):
    (folder / "stepmesh.db").write_bytes(gzip.decompress((fixture / "stepmesh.db.gz").read_bytes()))
    processes = Processes(folder)
    try:
        mesh = processes.web_dev("--data", folder)
        processes.worker("langgraph.json", mesh, cwd=fixture)
        with Client(mesh.address) as client, Connect([mesh.http]) as connect:
            yield SimpleNamespace(client=client, api=connect())
    finally:
        processes.close()


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    with opened(FIXTURE, tmp_path_factory.mktemp("released")) as mesh:
        yield mesh


@pytest.mark.parametrize(("graph", "_", "paused_at"), THREADS)
def test_by_grpc(upgraded, graph, _, paused_at):
    client = upgraded.client
    state = client.state(graph)
    assert (state.values["log"], [i.value for i in state.interrupts]) == (["quoted in EUR"], [{"price": "9.50"}])
    history = list(client.history(graph))
    assert [state.next for state in history] == [[paused_at], ["quote"], ["__start__"]]

    resumed = client.invoke(thread=graph, resume="yes", context=EUR)
    assert resumed.output["log"][-7:] == ["answered yes", *BOOKED]

    fork = client.invoke(thread=graph, checkpoint=history[1].checkpoint, context={"currency": "NOK"})
    assert fork.paused and client.state(graph).values["log"] == ["quoted in NOK"]


@pytest.mark.parametrize(("graph", "thread", "paused_at"), THREADS)
def test_over_http(upgraded, graph, thread, paused_at):
    api = upgraded.api
    values = api.threads.get_state(thread)["values"]
    assert [message["content"] for message in values["messages"]] == ["How much?", "It is 9.50."]
    assert values["order"] == {"price": 9.5, "due": "2026-04-01", "placed": "2026-03-01T12:00:00+00:00"}
    assert values["slot"]["starts"] == "2026-03-28T09:00:00+01:00"
    assert [state["next"] for state in api.threads.get_history(thread)] == [[paused_at], ["quote"], ["__start__"]]
    assert api.threads.get(thread)["status"] == "interrupted"

    copy = api.threads.copy(thread)["thread_id"]
    api.threads.update_state(copy, {"log": ["edited"]}, as_node=paused_at)
    assert api.runs.wait(copy, graph, context=EUR)["log"] == ["quoted in EUR", "edited", *BOOKED]

    resumed = api.runs.wait(thread, graph, command={"resume": "yes"}, context=EUR)
    assert resumed["log"][-7:] == ["answered yes", *BOOKED]


def test_new_runs_follow_the_upgraded_worker(upgraded):
    (graph,) = [graph for graph in upgraded.client.graphs() if graph.name == "plain"]
    assert [version.workers for version in graph.versions] == [0, 1]
    assert graph.current_version == graph.versions[1].version


@pytest.fixture(scope="module")
def nested(tmp_path_factory):
    with opened(FIXTURE / "nested", tmp_path_factory.mktemp("nested")) as mesh:
        yield mesh.client


def test_an_invoked_graph_goes_on_from_the_journal(nested):
    resumed = nested.invoke(thread="invoking", resume="yes")
    assert resumed.output["log"] == ["first old", "answered yes", "beside old", "last new"]


def test_a_graph_with_its_own_memory_still_has_it(nested):
    assert nested.invoke("remembering", {"log": []}, thread="remembering").output["log"] == ["old", "new"]
    assert nested.invoke("remembering", {"log": []}, thread="remembering").output["log"] == ["old", "new", "new"]


def test_a_finished_task_does_not_run_again(nested):
    assert nested.invoke(thread="workflow", resume="yes").output == ["first old", "yes", "last new"]


def test_a_thread_that_was_imported_from_langgraph(tmp_path):
    ids = json.loads((TESTS / "imported" / "ids.json").read_text())
    with opened(TESTS / "imported", tmp_path) as mesh:
        state = mesh.api.threads.get_state("t", checkpoint_id=ids["checkpoint"])
        assert (state["next"], state["metadata"]["shop"]) == (["approval"], "north")
        resumed = mesh.client.invoke(thread="t", answers={ids["question"]: "yes"})
        assert resumed.output["log"] == ["quoted in LangGraph", "large", "yes", "ended in the mesh"]
