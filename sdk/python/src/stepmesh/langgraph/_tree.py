"""Puts what a task does in its run's tree, for the `events` mode and for LangSmith."""

import uuid
from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.context import tracing_v2_callback_var
from langsmith.run_helpers import get_tracing_context
from langsmith.utils import tracing_is_enabled

from stepmesh import _plans, _threads
from stepmesh._job import Job
from stepmesh._link import log
from stepmesh.errors import EncodingError, StepmeshError
from stepmesh.langgraph import _langsmith, _stages
from stepmesh.langgraph._callers import Caller
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._langsmith import Trace
from stepmesh.langgraph._private import EventsHandler, EventsRelay
from stepmesh.v1 import graph_pb2, stage_pb2
from stepmesh.v1 import worker_pb2 as pb


class Tree:
    """`settings` is the object in the run's config."""

    def __init__(self, job: Job, codec: Codec, settings: dict[str, Any]) -> None:
        self._job = job
        self._codec = codec
        recorded = graph_pb2.STREAM_MODE_EVENTS in job.task.stream_modes
        # What a caller through `deploy` wants. A continuation has its config too, but not its modes.
        self._asked: dict[str, Any] = settings.get("tree", {}) if recorded else {}
        self._sends_events = recorded and self._asked.get("events", True)
        # LangGraph streams its nodes for `astream_events`, unless it is called in its sync form.
        self.streams_nodes = self._sends_events and settings.get("mode") != "sync"
        self._relay: EventsRelay | None = None
        self._stages: list[stage_pb2.Stage] | None = None

    def is_wanted(self) -> bool:
        return self._sends_events or bool(tracing_is_enabled() or tracing_v2_callback_var.get())

    def attach(self, manager: BaseCallbackManager, caller: Caller, around: list[_stages.Head]) -> None:
        """Makes the runs that a manager starts children of the stage that holds the task."""
        tracer = _langsmith.tracer_among(manager.handlers)
        trace = self._trace(tracer, caller)
        if not self._job.task.run_id or not (self._sends_events or trace):
            return
        if self._stages is None:
            self._stages = self._open(around, trace, tracer, caller)
        if not self._stages:
            return
        ids = [caller.run_id_of(stage) for stage in self._stages]
        innermost = self._stages[-1]
        if tracer and innermost.trace:
            trace = Trace.of(innermost)
            ids[-1] = _langsmith.adopt(tracer, innermost, trace)
            if trace.project and not caller.manager:
                _langsmith.send_to(trace.project, [*manager.handlers, *manager.inheritable_handlers])
        manager.parent_run_id = ids[-1]
        if self._sends_events:
            # A caller in this process gets the events from the run's stream, as any other does.
            for handler in [handler for handler in manager.handlers if isinstance(handler, EventsHandler)]:
                manager.remove_handler(handler)
            self._relay = _threads.on_loop(self._new_relay(ids))
            manager.add_handler(self._relay)

    def _trace(self, tracer: LangChainTracer | None, caller: Caller) -> Trace | None:
        """Gives None if the stages are not traced, or if nobody could be told of their ends."""
        if not tracer or _langsmith.is_off():
            return None
        if "trace" in self._asked:
            return Trace(**self._asked["trace"])
        if caller.manager or self._job.task.graph not in _langsmith.hooked:
            return None
        # A factory may have set a parent, to continue its client's trace.
        parent = get_tracing_context()["parent"]
        above = parent.dotted_order if parent else ""
        return Trace(tracer.project_name, above, metadata=_langsmith.metadata_of(tracer))

    def _open(
        self, around: list[_stages.Head], trace: Trace | None, tracer: LangChainTracer | None, caller: Caller
    ) -> list[stage_pb2.Stage]:
        proposed = _stages.propose(around, self._job.task, self._codec)
        if trace:
            for stage in proposed.stages:
                stage.trace = trace.encoded()
                stage.reader_ends_trace = trace.by_caller
        stages = list(_plans.run(self._job.ask(pb.Request(open_stages=proposed))).stages.stages)
        for stage in stages:
            if tracer and stage.trace and stage.input:
                _langsmith.start(stage, self._codec, tracer)
            if caller.manager:
                caller.enter(stage, self._codec.decode(stage.head), _langsmith.values(stage.input, self._codec))
        return stages

    async def _new_relay(self, around: list[uuid.UUID]) -> EventsRelay:
        return EventsRelay(self._send, around)

    def _send(self, event: Any) -> None:
        if self._job.cancelled:
            return
        try:
            self._job.emit(graph_pb2.STREAM_MODE_EVENTS, self._encoded(event))
        except StepmeshError as error:
            if error.code != "limit_exceeded":
                raise
            # Readers still learn that the run has started or ended.
            log.warning("the data of an event of %r is left out: %s", event["name"], error)
            data = None if event["event"] == "on_custom_event" else dict.fromkeys(event["data"])
            self._job.emit(graph_pb2.STREAM_MODE_EVENTS, self._encoded(event | {"data": data}))

    def _encoded(self, event: Any) -> bytes:
        try:
            return self._codec.encode(event, "an event")
        except EncodingError:
            return self._codec.encode(self._encodable(event), "an event")

    def _encodable(self, value: Any) -> Any:
        """Puts None in the place of a live object, whose repr could hold a secret."""
        if self._codec.accepts(value):
            return value
        if isinstance(value, dict):
            return {key: self._encodable(item) for key, item in value.items() if self._codec.accepts(key)}
        return [self._encodable(item) for item in value] if isinstance(value, list | tuple) else None

    def streamed(self, run_id: uuid.UUID, chunk: Any) -> None:
        """Sends the one chunk of a run that LangGraph would have streamed."""
        if self._relay and self.streams_nodes:
            for _ in self._relay.tap_output_iter(run_id, iter([chunk])):
                pass
