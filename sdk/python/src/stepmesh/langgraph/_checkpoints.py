"""Between LangGraph's checkpoints and writes, and the mesh's of an invoked graph."""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from langgraph.checkpoint.base import Checkpoint
from langgraph.constants import START
from langgraph.types import Send

from stepmesh import _quoting
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._private import LATEST_VERSION, TASKS, DeltaSnapshot, writes_by
from stepmesh.langgraph._shape import CURRENT_STATE, GOTO, TIMED, Shape, Writes
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import invoked_pb2 as pb


def _checkpoint(stored: pb.InvokedCheckpoint, values: dict[str, Any], versions: Any, seen: Any) -> Checkpoint:
    """One that the mesh has made gets an id that is the same in every execution, as its tasks' ids then are."""
    return Checkpoint(
        v=LATEST_VERSION,
        id=stored.alias or str(uuid.UUID(stored.id * 2)),
        ts=datetime.fromtimestamp(int(stored.id, 16) / 1e9, UTC).isoformat(),
        channel_values=values,
        channel_versions=versions,
        versions_seen=seen,
        updated_channels=None,
    )


def _add_values(to: pb.InvokedCheckpoint, codec: Codec, values: Mapping[str, Any], unchanged: Collection[str]) -> None:
    for name, value in values.items():
        if name in unchanged:
            to.unchanged.append(name)
            continue
        whole = value.value if isinstance(value, DeltaSnapshot) else value
        to.values.add(channel=name, value=codec.encode(whole, f"channel {name!r} of a nested graph"))


def deferred_in(shape: Shape) -> set[str]:
    return {node.name for node in shape.spec.nodes if node.defer}


def joins_of(shape: Shape) -> dict[str, tuple[Sequence[str], str]]:
    """The sources and the target of each join, by the name of LangGraph's channel for it."""
    return {
        f"join:{'+'.join(join.sources)}:{join.target}": (list(join.sources), join.target) for join in shape.spec.joins
    }


class Opaque:
    """For a graph that no spec describes. Its channels show as they are, and it has no tasks to show."""

    def __init__(self, root: Shape, shown: Iterable[str]) -> None:
        self._codec = root.codec
        self.spec = graph_pb2.GraphSpec(
            name=root.name,
            invoked=True,
            tagged_values=True,
            channels=[graph_pb2.ChannelSpec(name=name) for name in shown],
            nodes=[graph_pb2.NodeSpec(name=START, edges=["__end__"])],
        )

    def name_of(self, key: str) -> str:
        return key

    def encode(self, checkpoint: Checkpoint, unchanged: Collection[str]) -> pb.InvokedCheckpoint:
        versions = [checkpoint["channel_versions"], checkpoint["versions_seen"]]
        encoded = pb.InvokedCheckpoint(notes=self._codec.encode(versions, "a nested checkpoint"))
        _add_values(encoded, self._codec, checkpoint["channel_values"], unchanged)
        return encoded

    def decode(self, stored: pb.InvokedCheckpoint) -> Checkpoint:
        values = {value.channel: self._codec.decode(value.value) for value in stored.values}
        return _checkpoint(stored, values, *self._codec.decode(stored.notes))

    def split(self, writes: Writes) -> tuple[graph_pb2.Update, Writes]:
        return graph_pb2.Update(), writes

    def join(self, update: graph_pb2.Update) -> Writes:
        return []


class Described:
    """For a graph with a shape. Its checkpoints are as a subgraph's, so the mesh can make one that it goes on from."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._codec = shape.codec
        self._keys = {channel.name: key for key, channel in shape.channels.items()}
        self.spec = shape.spec
        self._deferred = deferred_in(shape)
        self._joins = joins_of(shape)

    def name_of(self, key: str) -> str:
        """The mesh's name for one of LangGraph's channels."""
        channel = self._shape.channels.get(key)
        return channel.name if channel else key

    def encode(self, checkpoint: Checkpoint, unchanged: Collection[str]) -> pb.InvokedCheckpoint:
        """`unchanged` has the mesh's names of the channels that have their values from the checkpoint before."""
        shape = self._shape
        encoded = pb.InvokedCheckpoint()
        values = checkpoint["channel_values"]
        state = {shape.channels[key].name: value for key, value in values.items() if key in shape.channels}
        _add_values(encoded, self._codec, state, unchanged)
        for key, value in values.items():
            if key == START and shape.is_workflow:
                encoded.next.extend(shape.graph.nodes)
            elif key == START:
                encoded.has_input = True
                encoded.input.extend(self._writes(writes_by(shape.graph.nodes[START].writers[0], value)))
            elif key == TASKS:
                targets = graph_pb2.Update()
                shape.add_targets(targets, [(TASKS, send) for send in value])
                encoded.sends.extend(targets.sends)
            else:
                self._add_trigger(encoded, key, value)
        return encoded

    def _add_trigger(self, to: pb.InvokedCheckpoint, key: str, value: Any) -> None:
        node = key.removeprefix(GOTO)
        if key.startswith(GOTO) and node in self._deferred:
            to.deferred[node] = value[1]
        elif key.startswith(GOTO):
            to.next.append(node)
        elif key in self._joins:
            sources, target = self._joins[key]
            seen, released = value if target in self._deferred else (value, False)
            if seen:
                to.joins.add(join=graph_pb2.JoinSpec(sources=sources, target=target), seen=seen, released=released)

    def _writes(self, writes: Writes) -> list[graph_pb2.Write]:
        """Unlike a task's own writes, these belong to a graph that is still running, so nothing in them is changed."""
        encoded = []
        for key, value in writes:
            channel = self._shape.channels.get(key)
            if channel and channel.spec.lifetime != graph_pb2.LIFETIME_RUN:
                text = self._codec.encode(value, f"the write to {key!r} of a nested graph")
                encoded.append(graph_pb2.Write(channel=channel.name, value=text))
        return encoded

    def decode(self, stored: pb.InvokedCheckpoint) -> Checkpoint:
        values = {}
        for key, value in self._decoded(stored.values):
            channel = self._shape.channels[key]
            values[key] = channel.messages(value) if channel.holds_messages else value
        sends = self._sends(stored.sends, dict(values))
        if sends:
            values[TASKS] = sends
        if stored.has_input:
            input = dict(self._decoded(stored.input))
            values[START] = next(iter(input.values())) if self.spec.input.bare else input
        values |= self._triggers(stored)
        # With no versions seen, each trigger that has a value starts its node. LangGraph goes on only from a checkpoint
        # that has some version.
        return _checkpoint(stored, values, dict.fromkeys([*values, START], 1), {})

    def _triggers(self, stored: pb.InvokedCheckpoint) -> dict[str, Any]:
        triggers: dict[str, Any] = {} if self._shape.is_workflow else {GOTO + node: None for node in stored.next}
        triggers |= {GOTO + node: (None, released) for node, released in stored.deferred.items()}
        for progress in stored.joins:
            for key, (sources, target) in self._joins.items():
                if (set(sources), target) == (set(progress.join.sources), progress.join.target):
                    seen = set(progress.seen)
                    triggers[key] = (seen, progress.released) if target in self._deferred else seen
        return triggers

    def _decoded(self, writes: Sequence[graph_pb2.Write]) -> Writes:
        return [(self._keys[w.channel], self._codec.decode(w.value)) for w in writes if w.channel in self._keys]

    def _sends(self, sends: Sequence[graph_pb2.Send], state: dict[str, Any]) -> list[Send]:
        decoded = []
        for send, text in zip(sends, _quoting.arguments(sends), strict=True):
            arg = self._codec.decode(text)
            if type(arg) is dict and TIMED in arg:
                decoded.append(arg[TIMED])
                continue
            if type(arg) is dict and CURRENT_STATE in arg:
                del arg[CURRENT_STATE]
                arg["state"] = state
            decoded.append(Send(send.node, arg))
        return decoded

    def split(self, writes: Writes) -> tuple[graph_pb2.Update, Writes]:
        """Gives the writes that an update can hold, and the rest."""
        update = graph_pb2.Update(writes=self._writes(writes))
        self._shape.add_targets(update, writes)
        held = (TASKS, *self._shape.channels)
        return update, [(key, value) for key, value in writes if key not in held and not key.startswith(GOTO)]

    def join(self, update: graph_pb2.Update) -> Writes:
        """The inverse of the first part of `split`."""
        targets = [(GOTO + node, None) for node in update.goto]
        return [*self._decoded(update.writes), *targets, *((TASKS, send) for send in self._sends(update.sends, {}))]


Form = Described | Opaque
