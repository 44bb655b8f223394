"""Reads and edits the threads of a deployed graph."""

import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.constants import END, START
from langgraph.errors import InvalidUpdateError
from langgraph.types import Command, StateSnapshot, StateUpdate

from stepmesh._connection import Connection
from stepmesh._plans import Feed, Output, Plan
from stepmesh.errors import StepmeshError
from stepmesh.langgraph import _errors
from stepmesh.langgraph._private import CONF, INPUT
from stepmesh.langgraph._reading import Reader
from stepmesh.langgraph._running import reference, thread_of
from stepmesh.langgraph._shape import Shape
from stepmesh.v1 import coordinator_pb2 as api
from stepmesh.v1 import thread_pb2 as pb

_PAGE = 100


class ThreadView:
    def __init__(self, shape: Shape, connection: Connection, config: RunnableConfig) -> None:
        if not shape.graph.checkpointer:
            raise ValueError("No checkpointer set")
        self._shape = shape
        self._connection = connection
        self._config = config
        self._thread = thread_of(config)
        self._reader = Reader(shape, self._thread)
        self._metadata: dict[str, dict[str, Any]] = {"": {}}

    def _find(self, name: str, request: Any) -> Plan[Any]:
        """Gives None for what does not exist."""
        try:
            return (yield from self._connection.call(name, request))
        except StepmeshError as error:
            if error.code != "not_found":
                raise
        return None

    def _snapshot(self, state: pb.State) -> Plan[StateSnapshot]:
        if state.run_id not in self._metadata:
            got = yield from self._find("GetRun", api.GetRunRequest(thread_id=self._thread, run_id=state.run_id))
            metadata = self._shape.codec.decode(got.run.metadata) if got else None
            self._metadata[state.run_id] = metadata or {}
        return self._reader.snapshot(state, self._metadata[state.run_id])

    def state(self, *, subgraphs: bool) -> Plan[StateSnapshot]:
        request = api.GetStateRequest(thread_id=self._thread, checkpoint=reference(self._config), subgraphs=subgraphs)
        got = yield from self._find("GetState", request)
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
        return (yield from self._snapshot(got.state))

    def history(
        self, filter: dict[str, Any] | None, before: RunnableConfig | None, limit: int | None
    ) -> Feed[StateSnapshot]:
        ref = reference(self._config)
        request = api.ListHistoryRequest(
            thread_id=self._thread, checkpoint_ns=ref.ns, page_token=reference(before).id if before else ""
        )
        left = float("inf") if limit is None else limit
        while left > 0:
            if ref.id:
                got = yield from self._find("GetState", api.GetStateRequest(thread_id=self._thread, checkpoint=ref))
                page = got and api.ListHistoryResponse(states=[got.state])
            else:
                request.limit = _PAGE if filter else int(min(left, _PAGE))
                page = yield from self._find("ListHistory", request)
            for state in page.states if page else ():
                snapshot = yield from self._snapshot(state)
                if left > 0 and (filter or {}).items() <= (snapshot.metadata or {}).items():
                    left -= 1
                    yield Output(snapshot)
            if not page or not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def update(self, supersteps: Sequence[Sequence[StateUpdate]]) -> Plan[RunnableConfig]:
        if not supersteps or not all(supersteps):
            raise ValueError("No updates provided")
        if any(len(updates) > 1 for updates in supersteps):
            raise NotImplementedError("a mesh takes one update for each superstep")
        ref = reference(self._config)
        for ((values, as_node, *_),) in supersteps:
            as_node = START if as_node == INPUT else as_node
            request = api.UpdateStateRequest(
                thread_id=self._thread,
                graph=self._shape.name,
                values=self._encoded(self._shape.at(ref.ns.split("|")), values, as_node),
                as_node=as_node,
                checkpoint=ref,
                idempotency_key=uuid.uuid4().hex,
            )
            try:
                ref = (yield from self._connection.call("UpdateState", request)).checkpoint
            except StepmeshError as error:
                failed = _errors.native(error)
            else:
                continue
            raise failed
        return self._reader.config(ref.ns, ref.id)

    @staticmethod
    def _encoded(shape: Shape, values: Any, as_node: str | None) -> bytes:
        if values is None:
            return b""
        if as_node == END:
            raise InvalidUpdateError("an update as the end node takes no values")
        if isinstance(values, Command) and values.goto:
            raise NotImplementedError("an update on a mesh takes no goto; continue with Command(goto=...) instead")
        # The first writer of every node but the entry takes the whole state.
        writer = next((name for name in shape.graph.nodes if name != START), START)
        return shape.object(shape.writes_of(writer, values))
