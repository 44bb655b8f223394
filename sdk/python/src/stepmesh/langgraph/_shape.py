"""A compiled graph's spec, and its values on the wire."""

import functools
import hashlib
import json
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, cast

from langgraph.channels import BaseChannel
from langgraph.constants import END, START
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.types import RetryPolicy, Send

from stepmesh import _json, _wire
from stepmesh.errors import EncodingError
from stepmesh.langgraph import _value_schemas
from stepmesh.langgraph._channels import Channel, UnsupportedGraph
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._memo import MessageMemo
from stepmesh.langgraph._private import MISSING, PREVIOUS, ROOT, TASKS, PregelNode, ensure_message_ids, writes_by
from stepmesh.v1 import coordinator_pb2, thread_pb2
from stepmesh.v1 import graph_pb2 as pb

Writes = Sequence[tuple[str, Any]]
Targets = pb.Update | thread_pb2.Command | coordinator_pb2.NodeUpdate

GOTO = "branch:to:"
# In a Send's argument, this key holds the whole Send, if that has a timeout or its argument has one of these two keys.
TIMED = "$timed"
# This key stands for the state that a tool call would carry, which its task reads for itself.
CURRENT_STATE = "$state"
# This key stands for the whole input of a past task, if the server that it was imported from did not show that.
UNKNOWN = "$unknown"

_TOOL_CALL = "tool_call_with_context"

# The names that a workflow's channels have in every language.
_WORKFLOW_CHANNELS = {START: "__input__", END: "output", PREVIOUS: PREVIOUS}


def _has_default(schema: Any, key: str) -> bool:
    if field := getattr(schema, "model_fields", {}).get(key):
        return not field.is_required()
    field = getattr(schema, "__dataclass_fields__", {}).get(key)
    return field is not None and (hasattr(schema, key) or callable(field.default_factory))


def indexed_store(graph: Any) -> BaseStore | None:
    """The store that a graph was compiled with, if it can search by meaning."""
    store = getattr(graph, "store", None)
    return store if getattr(store, "index_config", None) else None


def _gated_tools(node: PregelNode) -> list[str]:
    """If the node is a hook of LangChain's HumanInTheLoopMiddleware, the tools that it asks about."""
    middleware = getattr(getattr(node.bound, "func", None), "__self__", None)
    gates = getattr(middleware, "interrupt_on", None)
    return sorted(map(str, gates)) if isinstance(gates, dict) else []


class Shape:
    """`channels` go by LangGraph's names and `wired` by the mesh's. `children` are subgraphs that the mesh runs."""

    graph: Any

    def __init__(
        self, graph: Any, name: str, codec: Codec | None = None, parent: "Shape | None" = None, *, invoked: bool = False
    ) -> None:
        """An `invoked` graph is one that a task of the graph `name` walks itself, with all its subgraphs."""
        if not isinstance(graph, Pregel):
            hint = "; compile it first" if hasattr(graph, "compile") else ""
            raise UnsupportedGraph(f"it is a {type(graph).__name__}, not a compiled graph{hint}")
        self.is_workflow = not isinstance(graph, CompiledStateGraph)
        if self.is_workflow and (len(graph.nodes) != 1 or graph.channels.keys() - {TASKS} != _WORKFLOW_CHANNELS.keys()):
            raise UnsupportedGraph("it is a hand-built Pregel with its own triggers; use StateGraph or @entrypoint")
        self.name = name
        self.parent = parent
        self.codec = codec or Codec()
        self.root: Shape = parent.root if parent else self
        # What the nodes get in place of the mesh's store, if anything.
        self.own_store = indexed_store(graph)
        self.graph = cast(Any, graph)
        names = _WORKFLOW_CHANNELS if self.is_workflow else {key: key for key in self.graph.builder.channels}
        self.channels = {key: Channel(wired, self.graph.channels[key], self.codec) for key, wired in names.items()}
        self.wired = {channel.name: channel for channel in self.channels.values()}
        self.managed = {key: spec for key, spec in graph.channels.items() if not isinstance(spec, BaseChannel)}
        self.children: dict[str, Shape] = {}
        # The paths of the nodes whose middleware has turned out to have no async hooks.
        self.sync_only: set[tuple[str, ...]] = set()
        self.spec = pb.GraphSpec(name=name, invoked=invoked)
        if self.is_workflow:
            self._describe_workflow()
        else:
            self._describe_graph()
        self.spec.channels.extend(channel.spec for channel in self.channels.values())
        self.spec.interrupt_before.extend(self.breakpoints(graph.interrupt_before_nodes))
        self.spec.interrupt_after.extend(self.breakpoints(graph.interrupt_after_nodes))
        if invoked:
            self.spec.tagged_values = True
            self.spec.revision = _json.mended(graph.get_name())
        elif not parent:
            self._describe_root()

    def _describe_root(self) -> None:
        self.spec.tagged_values = True
        self.spec.recursion_limit = min((self.graph.config or {}).get("recursion_limit", 0), 2**32 - 1)
        try:
            self.spec.context_schema = _json.encode_optional(self.graph.get_context_jsonschema(), "")
        except Exception:
            self.spec.context_schema = b""  # it is for display, and many contexts hold live objects

    def _describe_workflow(self) -> None:
        (name,) = self.graph.nodes
        for key, channel in self.channels.items():
            channel.spec.hidden = key != END
        self.channels[END].spec.lifetime = pb.LIFETIME_STEP
        self.spec.input.CopyFrom(pb.Selection(channels=[_WORKFLOW_CHANNELS[START]], bare=True))
        self.spec.output.CopyFrom(pb.Selection(channels=[_WORKFLOW_CHANNELS[END]], bare=True))
        self.spec.nodes.add(name=START, edges=[name])
        self.spec.nodes.add(name=name, edges=[END], retry=map(_wire.retry_policy, self.retry_policies(name)))

    def _describe_graph(self) -> None:
        builder = self.graph.builder
        for selection, schema in ((self.spec.input, builder.input_schema), (self.spec.output, builder.output_schema)):
            selection.channels.extend(key for key in builder.schemas[schema] if key in self.channels)
            selection.bare = selection.channels == [ROOT]
        for name, node in self.graph.nodes.items():
            self.spec.nodes.append(self._describe_node(name, node))
        for sources, target in sorted(builder.waiting_edges):
            self.spec.joins.add(sources=sources, target=target)
        if not self.spec.invoked:
            self._describe_values()

    def _describe_values(self) -> None:
        for key, channel in self.channels.items():
            if not channel.opaque and not channel.holds_messages:
                is_reduced = channel.spec.reducer not in (pb.REDUCER_UNSPECIFIED, pb.REDUCER_OVERWRITE)
                channel.spec.value_schema = _value_schemas.of_key(self.graph.builder, key, is_reduced=is_reduced)

    def _describe_node(self, name: str, node: PregelNode) -> pb.NodeSpec:
        builder = self.graph.builder
        branches = builder.branches.get(name, {}).values()
        spec = pb.NodeSpec(
            name=name,
            edges=sorted(target for source, target in builder.edges if source == name),
            routed=bool(branches),
            open_ended=any(branch.ends is None for branch in branches),
        )
        paths = {(target, str(label)) for branch in branches for label, target in (branch.ends or {}).items()}
        if name != START:
            declared = builder.nodes[name]
            ends = declared.ends or ()
            paths |= set(ends.items()) if isinstance(ends, dict) else {(target, target) for target in ends}
            spec.defer = declared.defer
            spec.callable = node.is_error_handler
            joined = any(name in sources for sources, _ in builder.waiting_edges)
            if not (spec.edges or branches or paths or joined or spec.callable):
                spec.edges.append(END)  # as LangGraph draws it; the mesh would warn of a dead end
            spec.asks_about.extend(_gated_tools(node))
            spec.error_handler = node.error_handler_node or ""
            spec.retry.extend(map(_wire.retry_policy, self.retry_policies(name)))
            if shown := {k: v for k, v in (node.metadata or {}).items() if type(k) is type(v) is str}:
                spec.metadata = _json.encode(shown, "")
            if child := self._delegated(name, node):
                self.children[name] = child
                spec.subgraph.CopyFrom(child.spec)
        for target, label in sorted(paths):
            spec.destinations.add(node=target, label="" if label == target else label)
        return spec

    def _delegated(self, name: str, node: PregelNode) -> "Shape | None":
        """Returns a subgraph's shape, unless it would not act the same outside its node's task."""
        inner: Any = node.bound
        if not isinstance(inner, CompiledStateGraph) or isinstance(inner.checkpointer, bool) or self.spec.invoked:
            return None
        if inner.step_timeout or self.graph.step_timeout:
            return None
        if node.timeout or node.cache_policy or node.is_error_handler or len(self.retry_policies(name)) > 1:
            return None
        try:
            child = Shape(inner, name, self.codec, self)
        except UnsupportedGraph:
            return None
        if ROOT in child.channels or ROOT in self.channels or self.managed.keys() & set(child.spec.input.channels):
            return None
        schema = self.graph.builder.nodes[name].input_schema
        for key in child.channels.keys() & self.channels.keys():
            ours = self.channels[key]
            theirs = child.channels[key]
            # The coordinator passes on stored values as they are: all of them, and no defaults.
            defaulted = node.mapper and not ours.spec.initial and _has_default(schema, key)
            hidden = key not in node.channels or ours.spec.lifetime == pb.LIFETIME_RUN
            if ours.opaque or theirs.opaque or (key in child.spec.input.channels and (hidden or defaulted)):
                return None
        return child

    @functools.cached_property
    def digest(self) -> str:
        """The mesh ends the version of a graph that is not registered with the start of this."""
        return hashlib.sha256(self.spec.SerializeToString(deterministic=True)).hexdigest()

    def has_version(self, version: str) -> bool:
        return self.digest.startswith(version.partition(".")[2])

    def breakpoints(self, names: Iterable[str]) -> list[str]:
        """LangGraph takes the name of an error handler, and never stops at it."""
        return [name for name in names if not getattr(self.graph.nodes.get(name), "is_error_handler", False)]

    def retry_policies(self, node: str) -> Sequence[RetryPolicy]:
        policies: Sequence[RetryPolicy] = self.graph.nodes[node].retry_policy or self.graph.retry_policy
        return policies

    def at(self, path: Iterable[str]) -> "Shape":
        """Follows nodes' names or namespace segments, as far as they lead through subgraphs."""
        shape = self
        for segment in path:
            if not (child := shape.children.get(segment.partition(":")[0])):
                break
            shape = child
        return shape

    def identified(self, writes: Writes) -> Writes:
        """Gives new messages their ids, so that routers, streams and the state agree on them."""
        writes = list(writes)
        ensure_message_ids(self.graph.channels, writes)
        return writes

    def writes_of(self, node: str, returned: Any) -> Writes:
        """The writes and targets of what a node returned, without its edges and routers."""
        return self.identified(writes_by(self.graph.nodes[node].writers[0], returned))

    def update(self, writes: Writes) -> pb.Update:
        update = pb.Update()
        for key, value in writes:
            if channel := self.channels.get(key):
                update.writes.add(channel=channel.name, value=channel.encode(value))
        self.add_targets(update, writes)
        return update

    def add_targets(self, to: Targets, writes: Writes) -> None:
        for key, value in writes:
            if key.startswith(GOTO):
                to.goto.append(key.removeprefix(GOTO))
            elif key == TASKS:
                to.sends.add(node=value.node, arg=self._argument(value))

    def _argument(self, send: Send) -> bytes:
        arg = send.arg
        wrapped = send.timeout or (isinstance(arg, dict) and (TIMED in arg or CURRENT_STATE in arg))
        if not wrapped and isinstance(arg, dict) and arg.get("__type") == _TOOL_CALL and not self.spec.invoked:
            # Each call would carry the whole conversation.
            arg = {key: value for key, value in arg.items() if key != "state"} | {CURRENT_STATE: True}
        if child := self.children.get(send.node):
            if send.timeout:
                raise EncodingError(
                    f"a Send to subgraph {send.node!r} cannot have a timeout; set it on the nodes inside"
                )
            return child.object(child.writes_of(START, arg))
        if wrapped:
            arg = {TIMED: Send(send.node, arg, timeout=send.timeout)}
        return self.codec.encode(arg, f"the argument of a Send to {send.node!r}")

    def object(self, writes: Writes) -> bytes:
        """Encodes writes as one object, keyed by channel."""
        channels = [(self.channels[key], value) for key, value in writes if key in self.channels]
        return b"{%s}" % b",".join(_json.encode(c.name, "") + b":" + c.encode(value) for c, value in channels)

    def read(self, channel: Channel, text: str, start: int, memo: MessageMemo, thread: Hashable) -> tuple[Any, int]:
        """Decodes a channel's stored value at `start`, and says where its text ends."""
        if channel.holds_messages:
            return memo.read((thread, id(channel)), text, start, self.codec.decoder, channel.messages)
        return self.codec.decoder.raw_decode(text, start)

    def state(self, encoded: bytes, memo: MessageMemo, thread: Hashable) -> dict[str, Any]:
        """Decodes the coordinator's compact object of stored values, into what nodes would read."""
        text = encoded.decode()
        values = {}
        position = 1
        while text[position : position + 1] == '"':
            name, position = json.decoder.scanstring(text, position + 1)  # type: ignore[attr-defined]
            if channel := self.wired.get(name):
                value, position = self.read(channel, text, position + 1, memo, thread)
                if channel.opaque:
                    loaded = channel.load(value)
                    value = loaded.get() if loaded.is_available() else MISSING
            else:  # it is from another version of the graph
                value, position = self.codec.decoder.raw_decode(text, position + 1)
            if value is not MISSING:
                values[name] = value
            position += 1
        return values
