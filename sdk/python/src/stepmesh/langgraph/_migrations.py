"""Functions that turn a thread's state into the form that a new version of its graph needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from inspect import isawaitable
from typing import Any

from stepmesh import _json
from stepmesh._job import Job
from stepmesh.langgraph import _tags
from stepmesh.langgraph._channels import UnsupportedGraph
from stepmesh.langgraph._shape import Shape
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import worker_pb2 as pb


@dataclass(frozen=True)
class Migration:
    """Is applied once to each thread from a version that lacked it. Its name must never change.

    `change` takes the old state as a dict, and returns the keys that are to have new values. It may be async. Keep it
    pure, since it runs again if its worker is lost. `renamed_nodes` gives nodes' new names by their old ones.
    """

    name: str
    change: Callable[[dict[str, Any]], Any] | None = None
    _: KW_ONLY
    renamed_nodes: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ValueError("a migration's first argument is its name")
        if not (callable(self.change) or (self.change is None and self.renamed_nodes)):
            raise ValueError(f"migration {self.name!r} needs a function, renamed_nodes or both")


class Migrations:
    """A graph's migrations, oldest first."""

    def __init__(self, listed: Sequence[Migration] = ()) -> None:
        if not isinstance(listed, list | tuple) or not all(isinstance(item, Migration) for item in listed):
            raise UnsupportedGraph("its migrations must be a list of stepmesh.langgraph.Migration")
        self.changes = {migration.name: migration.change for migration in listed if migration.change}
        self.specs = [
            graph_pb2.Migration(name=item.name, renamed_nodes=item.renamed_nodes, only_renames=item.change is None)
            for item in listed
        ]

    def run(self, shape: Shape, job: Job) -> pb.TaskResult:
        state = _old_state(shape, job.task.arg)
        before = {key: _encoded(shape, key, value) for key, value in state.items()}
        returned = self.changes[job.task.node](state)
        if isawaitable(returned):
            returned = job.wait_for(returned)
        if not isinstance(returned, Mapping) or not all(isinstance(key, str) for key in returned):
            raise TypeError(f"a migration returns a dict of the state's keys, not {type(returned).__qualname__}")
        after = {key: _encoded(shape, key, value) for key, value in returned.items()}
        # An equal value may be stored as other text, and a key that counts as changed can keep a thread from moving.
        members = [_json.encode(key, "") + b":" + text for key, text in after.items() if text != before.get(key)]
        return pb.TaskResult(value=b"{%s}" % b",".join(members))


def _as_nodes_read(shape: Shape, key: str, value: Any) -> Any:
    channel = shape.wired.get(key)
    return channel.messages(value) if channel and channel.holds_messages else value


def _old_state(shape: Shape, text: bytes) -> dict[str, Any]:
    stored = shape.codec.decode_keeping_fields(text)
    written = {key: value for key, value in stored.items() if not (type(value) is dict and value == _tags.EMPTY)}
    return {key: _as_nodes_read(shape, key, value) for key, value in written.items()}


def _encoded(shape: Shape, key: str, value: Any) -> bytes:
    channel = shape.wired.get(key)
    if channel and channel.holds_messages and isinstance(value, list):
        return channel.encode(channel.messages(value))  # this gives new messages their ids
    return shape.codec.encode(value, f"the new value of {key!r}")
