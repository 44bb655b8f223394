"""Reads and edits the threads of a deployed graph."""

import functools
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot, StateUpdate

from stepmesh._connection import Connection
from stepmesh._plans import Feed, Output, Plan
from stepmesh.errors import StepmeshError
from stepmesh.langgraph import _edits, _errors
from stepmesh.langgraph._private import CONF, recast_checkpoint_ns
from stepmesh.langgraph._reading import Reader
from stepmesh.langgraph._running import reference, thread_of
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._thread_ids import ThreadIds
from stepmesh.v1 import coordinator_pb2 as api
from stepmesh.v1 import thread_pb2 as pb

_PAGE = 100


class ThreadView:
    def __init__(self, shape: Shape, connection: Connection, thread_ids: ThreadIds, config: RunnableConfig) -> None:
        if not shape.graph.checkpointer:
            raise ValueError("No checkpointer set")
        self._shape = shape
        self._connection = connection
        self._config = config
        self._on_mesh = functools.partial(thread_ids.on_mesh, thread_of(config))
        self._reader = Reader(shape, thread_of(config))
        self._ref = reference(shape.graph, config)
        self._metadata: dict[str, dict[str, Any]] = {"": {}}

    def _call(self, name: str, request: Any) -> Plan[Any]:
        request.thread_id = yield from self._on_mesh()
        return (yield from self._connection.call(name, request))

    def _find(self, name: str, request: Any) -> Plan[Any]:
        """Gives None for what does not exist."""
        try:
            return (yield from self._call(name, request))
        except StepmeshError as error:
            if error.code != "not_found":
                raise
        return None

    def _snapshot(self, state: pb.State, *, live: bool) -> Plan[StateSnapshot]:
        if state.run_id not in self._metadata:
            got = yield from self._find("GetRun", api.GetRunRequest(run_id=state.run_id))
            metadata = self._shape.codec.decode(got.run.metadata) if got else None
            self._metadata[state.run_id] = metadata or {}
        imported = self._shape.codec.decode(state.metadata) or {}
        return self._reader.snapshot(state, imported | self._metadata[state.run_id], live=live)

    def state(self, *, subgraphs: bool) -> Plan[StateSnapshot]:
        got = yield from self._find("GetState", api.GetStateRequest(checkpoint=self._ref, subgraphs=subgraphs))
        if not got or not got.state.HasField("checkpoint"):
            return StateSnapshot(
                values={},
                next=(),
                config={CONF: self._config[CONF]},
                metadata=None,
                created_at=None,
                parent_config=None,
                tasks=(),
                interrupts=(),
            )
        return (yield from self._snapshot(got.state, live=not self._ref.id))

    def history(
        self, filter: dict[str, Any] | None, before: RunnableConfig | None, limit: int | None
    ) -> Feed[StateSnapshot]:
        ref = self._ref
        request = api.ListHistoryRequest(
            checkpoint_ns=ref.ns, page_token=before[CONF].get("checkpoint_id") if before else ""
        )
        left = float("inf") if limit is None else limit
        while left > 0:
            if ref.id:
                got = yield from self._find("GetState", api.GetStateRequest(checkpoint=ref))
                page = got and api.ListHistoryResponse(states=[got.state])
            else:
                request.limit = _PAGE if filter else int(min(left, _PAGE))
                page = yield from self._find("ListHistory", request)
            for state in page.states if page else ():
                snapshot = yield from self._snapshot(state, live=False)
                if left > 0 and (filter or {}).items() <= (snapshot.metadata or {}).items():
                    left -= 1
                    yield Output(snapshot)
            if not page or not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def update(
        self, supersteps: Sequence[Sequence[StateUpdate]], graph_version: Callable[[], Plan[str]]
    ) -> Plan[RunnableConfig]:
        if not supersteps:
            raise ValueError("No supersteps provided")
        if not all(supersteps):
            raise ValueError("No updates provided")
        ref = self._ref
        try:
            shape = yield from self._shape_to_edit()
            version = yield from graph_version()
            for updates in supersteps:
                for request in _edits.requests(shape, updates):
                    request.graph = self._shape.name
                    request.version = version
                    request.checkpoint.CopyFrom(ref)
                    request.idempotency_key = uuid.uuid4().hex
                    ref = (yield from self._call("UpdateState", request)).checkpoint
            parents = yield from self._parents(ref)
        except StepmeshError as error:
            failed = _errors.native(error)
        else:
            return self._reader.config(ref.ns, ref.id, parents)
        raise failed

    def _shape_to_edit(self) -> Plan[Shape]:
        if not self._ref.ns:
            return self._shape
        got = yield from self._find("GetState", api.GetStateRequest(checkpoint=self._ref))
        shape = self._reader.shape_of(got.state) if got else None
        if shape is None:
            raise ValueError(f"Subgraph {recast_checkpoint_ns(self._ref.ns)} not found")
        return shape

    def _parents(self, ref: pb.CheckpointRef) -> Plan[dict[str, str]]:
        if not ref.ns:
            return {}
        got = yield from self._call("GetState", api.GetStateRequest(checkpoint=ref))
        return {around.ns: around.id for around in got.state.around}
