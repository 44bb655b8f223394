"""Reports stages to LangSmith, so that the nodes of a run are one trace wherever they run."""

import asyncio
import contextlib
import json
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers import LangChainTracer
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt
from langsmith import Client, RunTree
from langsmith.run_helpers import get_tracing_context
from langsmith.utils import tracing_is_enabled

from stepmesh import _hooks
from stepmesh._link import log
from stepmesh.langgraph._codec import Codec, DecodingError
from stepmesh.settings import Settings
from stepmesh.v1 import hook_pb2, stage_pb2

# The graphs for which this process answers hooks. It cannot be told that another graph's run has ended.
hooked: set[str] = set()

# The most that a task waits for its clock to reach that of the worker which opened its stage.
_SKEW_SECONDS = 1.0


@dataclass(frozen=True)
class Trace:
    """Where a run's tree goes. It is a stage's `trace`."""

    project: str | None
    # The dotted order of the run that the tree hangs from, if there is one.
    above: str = ""
    # That run is the graph's own, which its caller reports.
    by_caller: bool = False
    # What the tracer adds to each run's metadata. An end replaces the metadata of its start, so it needs this too.
    metadata: dict[str, Any] = field(default_factory=dict)

    def encoded(self) -> bytes:
        return json.dumps(asdict(self), default=str).encode()

    @staticmethod
    def of(stage: stage_pb2.Stage) -> "Trace":
        return Trace(**json.loads(stage.trace))


def tracer_among(handlers: Iterable[BaseCallbackHandler]) -> LangChainTracer | None:
    return next((handler for handler in handlers if isinstance(handler, LangChainTracer)), None)


def metadata_of(tracer: LangChainTracer) -> dict[str, Any]:
    given = getattr(tracer, "tracing_metadata", None) or {}  # older releases of LangChain have none
    return {key: value for key, value in given.items() if isinstance(value, str | int | float)}


def is_off() -> bool:
    """Whether the current context silences even a tracer that was given as a callback."""
    return get_tracing_context()["enabled"] is False


def send_to(project: str, handlers: Iterable[BaseCallbackHandler]) -> None:
    for handler in handlers:
        if isinstance(handler, LangChainTracer):
            handler.project_name = project


def _started(stage: stage_pb2.Stage) -> datetime:
    return stage.started_at.ToDatetime(UTC)


def _order(stage: stage_pb2.Stage, trace: Trace) -> list[str]:
    """The parts of the stage's dotted order. Each is a time, "Z" and an id."""
    own = [f"{_started(one):%Y%m%dT%H%M%S%fZ}{one.id}" for one in (*stage.ancestors, stage)]
    above = trace.above.split(".") if trace.above else []
    return above + (own[1:] if trace.by_caller else own)


def _id(part: str) -> uuid.UUID:
    return uuid.UUID(part.partition("Z")[2])


def adopt(tracer: LangChainTracer, stage: stage_pb2.Stage, trace: Trace) -> uuid.UUID:
    """Lets a tracer place runs below a stage, and returns the id to give as their parent's."""
    order = _order(stage, trace)
    tracer.order_map[_id(order[-1])] = (_id(order[0]), ".".join(order))
    # LangSmith refuses a run that starts before its parent.
    ahead = _started(stage).timestamp() - time.time()
    if ahead > 0:
        time.sleep(min(ahead, _SKEW_SECONDS))
    return _id(order[-1])


def values(text: bytes, codec: Codec) -> Any:
    """Decodes a stage's input or output. One that cannot be decoded is no reason to fail a task."""
    try:
        return codec.decode(text)
    except DecodingError:
        return json.loads(text)


def _as_dict(value: Any, key: str) -> dict[str, Any]:
    return value if isinstance(value, dict) else {key: value}


def _run(stage: stage_pb2.Stage, codec: Codec, client: Client | None) -> RunTree | None:
    """Gives None for the run that the caller reports."""
    trace = Trace.of(stage)
    if trace.by_caller and not stage.ancestors:
        return None
    order = _order(stage, trace)
    head = codec.decode(stage.head)
    project: dict[str, Any] = {"project_name": trace.project} if trace.project else {}
    return RunTree(
        id=_id(order[-1]),
        name=head["name"],
        run_type="chain",
        start_time=_started(stage),
        trace_id=_id(order[0]),
        parent_run_id=_id(order[-2]) if len(order) > 1 else None,
        dotted_order=".".join(order),
        tags=head["tags"],
        extra={"metadata": trace.metadata | head["metadata"]},
        ls_client=client,
        **project,
    )


@contextlib.contextmanager
def _harmless() -> Iterator[None]:
    """As in LangChain, a fault in tracing does not fail the run."""
    try:
        yield
    except Exception:
        log.exception("a run could not be reported to LangSmith")


@_harmless()
def start(stage: stage_pb2.Stage, codec: Codec, tracer: LangChainTracer) -> None:
    if run := _run(stage, codec, tracer.client):
        run.inputs = _as_dict(values(stage.input, codec), "input")
        run.post()


@_harmless()
def end(stage: stage_pb2.Stage, codec: Codec, client: Client | None = None) -> None:
    """Operators read traces, so an error's text is whole."""
    run = _run(stage, codec, client)
    if not run:
        return
    run.end_time = max(stage.ended_at.ToDatetime(UTC), run.start_time)
    if stage.HasField("error"):
        run.error = f"{stage.error.message}\n\n{stage.error.trace}".strip()
    elif not stage.output:
        asked = tuple(Interrupt(codec.decode(one.value), one.id) for one in stage.interrupts)
        run.error = repr(GraphInterrupt(asked))
    else:
        run.outputs = _as_dict(values(stage.output, codec), "output")
    run.patch(exclude_inputs=True)


async def answer(call: hook_pb2.HookCall, send: _hooks.Send) -> hook_pb2.HookResult:
    """Answers the hook for a stage that has ended."""
    await asyncio.to_thread(end, call.stage_ended, Codec())
    return hook_pb2.HookResult()


def listen(settings: Settings, worker_id: str, graph: str) -> _hooks.HookLink | None:
    """Lets a worker that is no project end the traces of runs which others start. Gives None if it has none."""
    if not tracing_is_enabled():
        return None
    hooked.add(graph)
    offer = hook_pb2.HookOffer(namespace=settings.namespace, worker_id=worker_id, ends_stages_of=[graph])
    return _hooks.HookLink(settings, offer, answer)
