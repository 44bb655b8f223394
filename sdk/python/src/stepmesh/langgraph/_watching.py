"""Passes a run's tree to a caller that is in `astream_events`, or that LangSmith traces."""

from dataclasses import asdict
from typing import Any

from langchain_core.callbacks import CallbackManagerForChainRun
from langgraph.errors import GraphInterrupt

from stepmesh.errors import from_wire
from stepmesh.langgraph import _errors, _langsmith
from stepmesh.langgraph._callers import Caller
from stepmesh.langgraph._private import EventsHandler, ancestors_in, pass_event
from stepmesh.langgraph._reading import Reader
from stepmesh.langgraph._shape import Shape
from stepmesh.v1 import error_pb2, stage_pb2
from stepmesh.v1 import thread_pb2 as pb

_LEFT = error_pb2.Error(code=error_pb2.ERROR_CODE_CANCELLED, message="the caller left the run")


class Watcher:
    """`run` is the call's own run, which stands for the outermost stage."""

    def __init__(self, caller: Caller, run: CallbackManagerForChainRun, root: Shape, reader: Reader) -> None:
        self._caller = caller
        self._run = run
        self._root = root
        self._reader = reader
        self._listeners = [handler for handler in run.inheritable_handlers if isinstance(handler, EventsHandler)]
        self._tracer = None if _langsmith.is_off() else _langsmith.tracer_among(run.inheritable_handlers)
        self._open: dict[str, stage_pb2.Stage] = {}
        # The state that the run ended with, which is the output of LangGraph's run when it streams.
        self.whole_state: Any = None

    @staticmethod
    def of(caller: Caller, root: Shape, reader: Reader) -> "Watcher | None":
        watcher = Watcher(caller, caller.manager, root, reader) if caller.manager else None
        return watcher if watcher and (watcher._listeners or watcher._tracer) else None

    def settings(self) -> dict[str, Any]:
        """What the run's tasks need, as `Tree` reads it."""
        settings: dict[str, Any] = {"events": bool(self._listeners)}
        if self._tracer and (traced := self._tracer.run_map.get(str(self._run.run_id))):
            metadata = _langsmith.metadata_of(self._tracer)
            trace = _langsmith.Trace(traced.session_name, traced.dotted_order, by_caller=True, metadata=metadata)
            settings["trace"] = asdict(trace)
        return settings

    def take(self, event: pb.Event) -> None:
        if not event.HasField("stage"):
            self._pass(self._root.codec.decode(event.data))
        elif event.stage.ancestors and event.stage.HasField("ended_at"):
            self._end(event.stage)
        elif event.stage.ancestors:
            self._start(event.stage)
        elif event.stage.output:
            self.whole_state = self._reader.output(self._root, event.stage.output)

    def close(self) -> None:
        """Ends the stages whose ends the caller has not waited for."""
        for stage in reversed(list(self._open.values())):
            stage.error.CopyFrom(_LEFT)
            stage.ended_at.GetCurrentTime()
            self._end(stage)

    def _pass(self, event: dict[str, Any]) -> None:
        name = event["event"]
        kind = event["name"] if name == "on_custom_event" else name.removeprefix("on_").rpartition("_")[0]
        for listener in self._listeners:
            above = [*ancestors_in(listener, self._run.run_id), str(self._run.run_id)]
            pass_event(listener, event | {"parent_ids": above + event["parent_ids"][1:]}, kind)

    def _pass_stage(self, stage: stage_pb2.Stage, phase: str, data: dict[str, Any]) -> None:
        ids = {"run_id": stage.id, "parent_ids": [outer.id for outer in stage.ancestors]}
        self._pass({"event": f"on_chain_{phase}", "data": data, **self._root.codec.decode(stage.head), **ids})

    def _input(self, stage: stage_pb2.Stage) -> Any:
        return self._reader.state(self._root.at(stage.path[:-1]), stage.input)

    def _start(self, stage: stage_pb2.Stage) -> None:
        self._open[stage.id] = stage
        input = self._input(stage)
        self._caller.enter(stage, self._root.codec.decode(stage.head), input)
        self._pass_stage(stage, "start", {"input": input})

    def _end(self, stage: stage_pb2.Stage) -> None:
        self._open.pop(stage.id, None)
        if self._tracer and stage.trace:
            _langsmith.end(stage, self._root.codec, self._tracer.client)
        error = self._error(stage)
        if error:
            self._caller.leave(stage, None, error)
            self._pass_stage(stage, "error", {"error": error, "input": self._input(stage)})
            return
        output = self._reader.state(self._root.at(stage.path), stage.output)
        self._caller.leave(stage, output, None)
        if stage.kind == stage_pb2.Stage.KIND_NODE:
            self._pass_stage(stage, "stream", {"chunk": output})
        self._pass_stage(stage, "end", {"output": output, "input": self._input(stage)})

    def _error(self, stage: stage_pb2.Stage) -> Exception | None:
        if stage.interrupts:
            return GraphInterrupt(self._reader.interrupts(stage.interrupts))
        return _errors.native(from_wire(stage.error)) if stage.HasField("error") else None
