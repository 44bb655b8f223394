"""The updates of `update_state` as the mesh's edits."""

from collections.abc import Iterator, Sequence
from typing import Any

from langgraph.constants import END, START
from langgraph.errors import InvalidUpdateError
from langgraph.types import StateUpdate

from stepmesh import _json
from stepmesh.langgraph._private import INPUT, ROOT
from stepmesh.langgraph._shape import Shape
from stepmesh.v1 import coordinator_pb2 as api

_COPY = "__copy__"


def requests(shape: Shape, updates: Sequence[StateUpdate]) -> Iterator[api.UpdateStateRequest]:
    """Gives the edits of one superstep, each of which is to follow the one before."""
    values, as_node = updates[0][:2]
    if len(updates) > 1:
        _check_several(updates)
    if as_node == _COPY:
        yield api.UpdateStateRequest(as_node=_COPY)
        if isinstance(values, list) and values:
            yield from requests(shape, [StateUpdate(*item[:2]) for item in values])
        return
    first, *others = (_encoded(shape, *update[:2]) for update in updates)
    yield api.UpdateStateRequest(
        as_node=first.as_node, values=first.values, goto=first.goto, sends=first.sends, beside=others
    )


def _check_several(updates: Sequence[StateUpdate]) -> None:
    values, as_node = updates[0][:2]
    if as_node == _COPY:
        raise InvalidUpdateError("Cannot copy checkpoint with multiple updates")
    if as_node == INPUT:
        raise InvalidUpdateError("Cannot apply multiple updates when updating as input")
    if as_node == END and values is None:
        raise InvalidUpdateError("Cannot apply multiple updates when clearing state")
    if any(update[1] is None for update in updates):
        raise InvalidUpdateError("as_node is required when applying multiple updates")


def _encoded(shape: Shape, values: Any, as_node: str | None) -> api.NodeUpdate:
    nodes = shape.graph.nodes
    if as_node == END and values is None:
        return api.NodeUpdate(as_node=END)
    if as_node not in (None, INPUT, *nodes):
        raise InvalidUpdateError(f"Node {as_node} does not exist")
    if shape.is_workflow:
        (name,) = nodes
        writes = [(START, values)] if as_node == INPUT else shape.writes_of(name, values)
        return api.NodeUpdate(as_node=as_node or name, values=shape.object(writes))
    if values is None:
        return api.NodeUpdate(as_node=as_node)
    # The first writer of every node but the entry takes the whole state.
    writer = START if as_node == INPUT else next((name for name in nodes if name != START), START)
    writes = shape.writes_of(writer, values)
    update = api.NodeUpdate(as_node=as_node, values=_with_other_keys(shape, shape.object(writes), values))
    shape.add_targets(update, writes)
    return update


def _with_other_keys(shape: Shape, text: bytes, values: Any) -> bytes:
    """Adds the keys that are no channels, since the node's routers are given them."""
    if not isinstance(values, dict) or ROOT in shape.channels:
        return text
    members = [
        _json.encode(key, "") + b":" + shape.codec.encode(value, "")
        for key, value in values.items()
        if isinstance(key, str) and key not in shape.channels and shape.codec.accepts(value)
    ]
    return b"{%s}" % b",".join(filter(None, [text[1:-1], *members]))
