"""Each scenario natively and on two worker processes, with the same results, events and side effects."""

import copy
import uuid

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from meshes import Ledger, Processes
from scenarios.kit import SCENARIOS
from sessions import Session
from stepmesh import Settings
from stepmesh.langgraph import deploy

pytestmark = pytest.mark.xdist_group("scenarios")

ASYNC_ONLY = {"async_node_with_a_timeout", "async_tasks_with_retries_and_tokens"}
ERRORS = {
    "write_conflict": ["InvalidUpdateError"],
    "parallel_interrupts": ["RuntimeError"],
    "retry": ["ConnectionError", "KeyError"],
    "recursion_limit": ["GraphRecursionError"],
    "finished_tasks_survive_a_failure": ["ValueError"],
}
CASES = [
    (name, style)
    for name in SCENARIOS
    for style in (("ainvoke", "astream") if name in ASYNC_ONLY else ("invoke", "stream", "astream"))
]


@pytest.fixture(scope="module")
def served(mesh, tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("workers"))
    processes.workers(2, "scenarios:GRAPHS", mesh, STEPMESH_NAMESPACE="scenarios")
    yield Settings(address=mesh.address, namespace="scenarios")
    processes.close()


class Lossless:
    """LangGraph's own serializer turns tuples into lists and local classes into dicts. The mesh does not."""

    def __init__(self):
        self.values = {}

    def dumps_typed(self, value):
        key = uuid.uuid4().bytes
        self.values[key] = copy.deepcopy(value)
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
    return native, meshed


@pytest.mark.parametrize(("name", "style"), CASES)
def test_same_as_native(name, style, served, tmp_path):
    native, meshed = play_both(name, style, served, tmp_path)
    assert [error for what, error in native.seen if what == "error"] == ERRORS.get(name, [])
    assert meshed.seen == native.seen
