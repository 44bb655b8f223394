"""Threads on LangGraph's own server, stopped at each of their first three stops."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from langgraph_sdk import get_sync_client

from importing import GRAPHS, PROJECT, effects_in, finish_over_http, first_input, run_import, step_over_http
from meshes import ROOT, Processes, free_address, listens
from parity.record import FLAGS, OFFLINE

pytestmark = pytest.mark.xdist_group("import_server")

SERVER = Path(os.environ.get("LANGGRAPH", ROOT / ".tools" / "langgraph-server" / "bin" / "langgraph"))
CONFIGS = {"built": {"configurable": {"step_name": "special"}}}
# The server does not show all that these graphs' paused threads need.
HIDDEN = {
    "invoked_twice": "a graph that has run inside node 'call'",
    "built_inside": "a graph that has run inside node 'call'",
    # The server's environment can hold only an older deepagents, whose graph differs.
    "deep": "which the project's lacks",
    "graph_in_task": "the @task calls in node 'call'",
    "tasks": "the @task calls in node 'pay'",
    "workflow": "@entrypoint",
    "invoked_workflow": "@entrypoint",
}


def write_stop(api, graph, steps):
    thread = api.threads.create(metadata={"user": "ann", "steps": steps})["thread_id"]
    api.runs.wait(thread, graph, input=first_input(graph), config=CONFIGS.get(graph), raise_error=False)
    for _ in range(steps):
        step_over_http(api, thread, graph, CONFIGS.get(graph))
    return thread


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    assert SERVER.is_file(), f"{SERVER} is missing; run `make .tools/langgraph-server/requirements.txt`"
    folder = tmp_path_factory.mktemp("server")
    processes = Processes(folder)
    address = free_address()
    # The server keeps its data in its project's folder. It polls for runs, so many at once take little longer than one.
    command = [SERVER, *FLAGS.split(), "--n-jobs-per-worker", "32", "--port", address.partition(":")[2]]
    copy = shutil.copytree(PROJECT, folder / "project")
    try:
        server = processes.start(*command, cwd=copy, EFFECTS=str(folder / "there"), **OFFLINE)
        mesh = processes.web_dev()
        processes.worker("langgraph.json", mesh, cwd=PROJECT, EFFECTS=str(folder / "here"))
        processes.ready(server, lambda: listens(address))
        there = get_sync_client(url=f"http://{address}", api_key=None)
        here = get_sync_client(url=f"http://{mesh.http}", api_key=None)
        with ThreadPoolExecutor(32) as pool:
            stops = [(graph, steps) for steps in (2, 1, 0) for graph in GRAPHS]
            ids = pool.map(lambda stop: write_stop(there, *stop), stops)
            threads = {thread: graph for (graph, _), thread in zip(stops, ids)}
        blank = there.threads.create(metadata={"user": "bob"})["thread_id"]
        there.store.put_item(["users", "ann"], "diet", {"likes": ["tea"]})
        shown = {thread: all_of(there, thread) for thread in threads}
        url = f"http://someone:hunter2@{address}"
        outcome = run_import(mesh, url)
        yield SimpleNamespace(**locals())
    finally:
        processes.close()


def written(result):
    """The mesh shows a message that was written in a short form with all its fields."""
    if isinstance(result, dict):
        is_users = result.get("role") == "user" or result.get("type") == "human"
        return result["content"] if is_users else {key: written(value) for key, value in result.items()}
    return list(map(written, result)) if isinstance(result, list) else result


def history_of(api, thread, ns=""):
    states = api.threads.get_history(thread, limit=100, checkpoint={"checkpoint_ns": ns})
    ids = [state["checkpoint_id"] for state in states]
    return [
        {
            "parent": state["parent_checkpoint_id"] and ids.index(state["parent_checkpoint_id"]),
            # The mesh shows an empty Topic as null.
            "values": {key: value for key, value in (state["values"] or {}).items() if value is not None},
            "next": sorted(state["next"]),
            "metadata": state["metadata"] | {"parents": None, "counters_since_delta_snapshot": None},
            "tasks": {str(task["path"]): task_of(api, thread, task) for task in state["tasks"]},
        }
        for state in states
    ]


def task_of(api, thread, task):
    inside = task["checkpoint"] and history_of(api, thread, task["checkpoint"]["checkpoint_ns"])
    return task["name"], task["error"], task["interrupts"], written(task["result"] or {}), inside or None


def all_of(api, thread):
    found = api.threads.get(thread)
    times = [datetime.fromisoformat(found[name]) for name in ("created_at", "updated_at")]
    return found["status"], found["metadata"], times, history_of(api, thread)


def test_what_is_left_out_is_named_and_absent(moved):
    paused = {thread for thread, graph in moved.threads.items() if graph in HIDDEN and moved.shown[thread][0] != "idle"}
    assert paused <= moved.outcome.left_out.keys()
    for thread, cause in moved.outcome.left_out.items():
        assert HIDDEN.get(moved.threads[thread], "no cause") in cause
    present = {thread["thread_id"] for thread in moved.here.threads.search(limit=1000)}
    assert present == moved.threads.keys() - moved.outcome.left_out.keys() | {moved.blank}
    assert "hunter2" not in moved.outcome.errors


@pytest.mark.parametrize("graph", [graph for graph in GRAPHS if graph not in ("workflow", "invoked_workflow", "deep")])
def test_threads_look_the_same(graph, moved):
    for thread in moved.threads.keys() - moved.outcome.left_out.keys():
        if moved.threads[thread] == graph:
            assert all_of(moved.here, thread) == moved.shown[thread]
            assert all_of(moved.there, thread) == moved.shown[thread]


def test_items_blank_threads_and_failures(moved):
    ours, theirs = (api.store.get_item(["users", "ann"], "diet") for api in (moved.here, moved.there))
    assert ours["value"] == theirs["value"]
    assert datetime.fromisoformat(ours["updated_at"]) == datetime.fromisoformat(theirs["updated_at"])
    assert all_of(moved.here, moved.blank) == all_of(moved.there, moved.blank)
    (failed,) = moved.here.threads.search(status="error")
    assert failed["error"] == {"error": "ValueError", "message": "ValueError('not mended')"}


def test_catches_up_and_ends_as_on_the_server(moved):
    ahead = next(id for id, graph in moved.threads.items() if graph == "questions" and moved.shown[id][1]["steps"] == 0)
    step_over_http(moved.there, ahead, "questions")
    again = run_import(moved.mesh, moved.url, "--thread", ahead, "--thread", moved.blank)
    assert (again.code, again.threads) == (0, {"updated": 1, "unchanged": 1})

    def check(thread):
        graph = moved.threads[thread]
        before = effects_in(moved.folder / "there", thread)
        ours, theirs = (finish_over_http(api, thread, graph, CONFIGS.get(graph)) for api in (moved.here, moved.there))
        assert ours == theirs, graph
        assert sorted(before + effects_in(moved.folder / "here", thread)) == effects_in(moved.folder / "there", thread)

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(check, moved.threads.keys() - moved.outcome.left_out.keys()))
