"""The runs of LangChain's tree that no worker carries out: the graph's own, and those of its subgraphs.

A task that is traced, or whose events are recorded, proposes them to the coordinator, which keeps the first.
"""

import time
import uuid
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig

from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._private import PregelNode, keys
from stepmesh.langgraph._shape import Shape
from stepmesh.v1 import stage_pb2
from stepmesh.v1 import worker_pb2 as pb

# LangGraph marks its runs so, unless the graph's own metadata says otherwise.
INTEGRATION = {"ls_integration": "langgraph"}
# LangGraph's name for a graph that was compiled without one.
UNNAMED = "LangGraph"


@dataclass(frozen=True)
class Level:
    """A node that is running: a task's own, or a subgraph that holds the task."""

    name: str
    node: PregelNode
    # The graph that the node is, for all but the task's own.
    inner: Shape | None
    ns: str
    turn: pb.Turn

    def metadata(self) -> dict[str, Any]:
        sent = self.turn.HasField("send")
        return {
            "langgraph_step": self.turn.step,
            "langgraph_node": self.name,
            "langgraph_triggers": (keys.PUSH,) if sent else tuple(sorted(self.node.triggers)),
            "langgraph_path": (keys.PUSH, self.turn.send, False) if sent else (keys.PULL, self.name),
            "langgraph_checkpoint_ns": self.ns,
            **(self.node.metadata or {}),
        }


@dataclass(frozen=True)
class Head:
    name: str
    # Every run below inherits these, but not `own_tags`.
    tags: list[str]
    metadata: dict[str, Any]
    own_tags: tuple[str, ...] = ()
    input_channels: tuple[str, ...] = ()


def _levels(root: Shape, task: pb.Task, ns: str) -> list[Level]:
    names = [*task.path, task.node]
    segments = ns.split("|")
    turns = list(task.turns)
    if len(turns) != len(names):
        turns = [pb.Turn(step=task.step, send=0 if task.arg else None) for _ in names]
    levels = []
    shape = root
    for depth, (name, turn) in enumerate(zip(names, turns, strict=True)):
        inner = shape.children[name] if depth < len(task.path) else None
        own_ns = "|".join(segments[: len(segments) - len(task.path) + depth])
        levels.append(Level(name, shape.graph.nodes[name], inner, own_ns, turn))
        shape = inner or shape
    return levels


def heads(root: Shape, task: pb.Task, ns: str, config: RunnableConfig) -> list[Head]:
    """Describes the stages around a task, outermost first, and then its node. `config` is the root graph's."""
    tags = list(config["tags"])
    metadata = dict(config["metadata"])
    name = config.get("run_name") or root.graph.get_name()
    found = [Head(task.graph if name == UNNAMED else name, tags, metadata)]
    for level in _levels(root, task, ns):
        reads = level.node.channels
        channels = (reads,) if isinstance(reads, str) else tuple(reads)
        tags = [*tags, *(level.node.tags or ())]
        metadata = metadata | level.metadata()
        found.append(Head(level.name, tags, metadata, (f"graph:step:{level.turn.step}",), channels))
        if level.inner:
            own = level.inner.graph.config or {}
            tags = list(dict.fromkeys([*own.get("tags", ()), *tags]))
            metadata = {"checkpoint_ns": level.ns, **own.get("metadata", {}), **metadata}
            name = own.get("run_name") or level.inner.graph.get_name()
            found.append(Head(name, tags, metadata, ("seq:step:1",), channels))
    return found


def propose(around: list[Head], task: pb.Task, codec: Codec) -> stage_pb2.Stages:
    proposed = stage_pb2.Stages()
    now = time.time_ns()
    for position, head in enumerate(around):
        metadata = {key: value for key, value in (INTEGRATION | head.metadata).items() if codec.accepts(value)}
        fields = {"name": head.name, "tags": [*head.own_tags, *head.tags], "metadata": metadata}
        # A graph that another graph has called is not the run's own.
        is_run = position == 0 and len(task.path) == task.checkpoint_ns.count("|") + bool(task.checkpoint_ns)
        stage = proposed.stages.add(
            id=task.run_id if is_run else str(uuid.uuid4()),
            head=codec.encode(fields, "a run's metadata"),
            input_channels=head.input_channels,
        )
        stage.started_at.FromNanoseconds(now)
    return proposed
