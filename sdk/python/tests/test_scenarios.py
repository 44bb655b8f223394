"""Each scenario natively and on two worker processes, with the same results, events and side effects."""

import copy
import uuid

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from meshes import Ledger, Processes
from scenarios.served import SCENARIOS
from sessions import Session
from stepmesh import Settings
from stepmesh.langgraph import deploy

pytestmark = pytest.mark.xdist_group("scenarios")

STYLES = {
    "async_node_with_a_timeout": ("ainvoke", "astream"),
    "async_tasks_with_retries_and_tokens": ("ainvoke", "astream"),
    # Natively, each attempt's nested graph streams under a namespace of its own.
    "a_retry_runs_nested_graphs_and_tasks_again": ("invoke", "ainvoke", "stream"),
}
ERRORS = {
    "write_conflict": ["InvalidUpdateError"],
    "parallel_interrupts": ["RuntimeError"],
    "retry": ["ConnectionError", "KeyError"],
    "recursion_limit": ["GraphRecursionError"],
    "finished_tasks_survive_a_failure": ["ValueError"],
}
CASES = [(name, style) for name in SCENARIOS for style in STYLES.get(name, ("invoke", "stream", "astream"))]


@pytest.fixture(scope="module")
def served(mesh, tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("workers"))
    processes.workers(2, "scenarios.served:GRAPHS", mesh, STEPMESH_NAMESPACE="scenarios")
    yield Settings(address=mesh.address, namespace="scenarios")
    processes.close()


class Lossless:
    """LangGraph's own serializer turns tuples into lists and local classes into dicts. The mesh does not."""

    def __init__(self):
        self.values = {}

    def dumps_typed(self, value):
        key = uuid.uuid4().bytes
        self.values[key] = repr(value) if isinstance(value, BaseException) else copy.deepcopy(value)
        return "copy", key

    def loads_typed(self, stored):
        return copy.deepcopy(self.values[stored[1]])


def play_both(name, style, served, folder):
    build, script = SCENARIOS[name]
    graph = build().copy({"checkpointer": InMemorySaver(serde=Lossless()), "store": InMemoryStore()})
    native = Session(graph, style, Ledger(folder / "native"))
    with deploy(graph, name, settings=served, serve=False) as app:
        meshed = Session(app, style, Ledger(folder / "mesh"))
        native.play(script), meshed.play(script)
        meshed.final = meshed.state()
    return native, meshed


@pytest.mark.parametrize(("name", "style"), CASES)
def test_same_as_native(name, style, served, tmp_path):
    native, meshed = play_both(name, style, served, tmp_path)
    assert [error for what, error in native.seen if what == "error"] == ERRORS.get(name, [])
    for on_mesh, natively in zip(meshed.seen, native.seen, strict=True):
        assert on_mesh == natively


def test_the_deep_agent_uses_all_that_it_is_meant_to(served, tmp_path):
    _, meshed = play_both("deep_agent", "invoke", served, tmp_path)
    files = meshed.final.values["files"]
    assert sorted(path.split("/")[1] for path in files) == ["found.txt", "large_tool_results"]
    assert files["/found.txt"]["content"] == "more facts"
    assert meshed.ledger.counts() == {"model": 9, "dump": 1, "publish draft": 1, "publish final": 1}


def test_both_workers_take_part(served, ledger):
    with deploy(SCENARIOS["loop"][0](), "loop", settings=served, serve=False) as app:
        app.invoke({"n": -100}, {"configurable": {"ledger": str(ledger.path)}})
    assert len({pid for _, pid in ledger.entries()}) == 2
