"""One call of a deployed graph: its request, its events and its outcome."""

import asyncio
import contextlib
import functools
import math
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.constants import START
from langgraph.errors import EmptyInputError, GraphDrained
from langgraph.pregel.protocol import StreamChunk
from langgraph.types import Command, GraphOutput

from stepmesh import _plans, _threads, _wire
from stepmesh._connection import Connection
from stepmesh._plans import Feed, Output, Plan
from stepmesh._run_options import waiting_fields
from stepmesh.errors import EncodingError, StepmeshError, from_wire
from stepmesh.langgraph import _errors, _nesting
from stepmesh.langgraph._callers import Caller, callers
from stepmesh.langgraph._private import (
    CONF,
    INTERRUPT,
    format_chunk,
    get_callback_manager_for_config,
    is_internal_key,
    is_xxh3_128_hexdigest,
    keys,
    map_command,
    output_mapper,
    state_mapper,
)
from stepmesh.langgraph._reading import Reader
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._stages import INTEGRATION
from stepmesh.langgraph._task_context import carriers_of
from stepmesh.langgraph._thread_ids import ThreadIds
from stepmesh.langgraph._watching import Watcher
from stepmesh.v1 import coordinator_pb2 as api
from stepmesh.v1 import thread_pb2 as pb
from stepmesh.v1.graph_pb2 import STREAM_MODE_DEBUG, STREAM_MODE_EVENTS

_COORDINATES = ("checkpoint_id", "checkpoint_ns", "checkpoint_map")
_DRAIN_POLL_SECONDS = 0.02
_LARGEST = 2**32 - 1


def thread_of(config: RunnableConfig) -> str:
    thread = config[CONF].get("thread_id")
    if thread is None or thread == "":
        raise ValueError("Checkpointer requires a thread_id in the config's 'configurable'")
    return str(thread)


def reference(graph: Any, config: RunnableConfig) -> pb.CheckpointRef:
    ns = _nesting.stored_ns(graph, config[CONF].get("checkpoint_ns") or "")
    return pb.CheckpointRef(ns=ns, id=config[CONF].get("checkpoint_id"))


def _listed(modes: Any) -> list[str]:
    return [modes] if isinstance(modes, str) else list(modes or ())


def _is_scalar(value: Any) -> bool:
    return type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))


class Running:
    """`options` are the keyword arguments of `stream`. `mode` is "sync" or "async", as the caller is."""

    def __init__(
        self,
        shape: Shape,
        connection: Connection,
        thread_ids: ThreadIds,
        graph_version: Callable[[], Plan[str]],
        mode: str,
        input: Any,
        config: RunnableConfig,
        options: dict[str, Any],
    ) -> None:
        self._shape = shape
        self._connection = connection
        self._thread_ids = thread_ids
        self._graph_version = graph_version
        self._graph = shape.graph
        self._codec = shape.codec
        self._input = input
        self._config = config
        self._options = options
        if config["recursion_limit"] < 1:
            raise ValueError("recursion_limit must be at least 1")
        self._printed: Any = (
            ["updates", "values"] if options.get("debug") or self._graph.debug else _listed(options.get("print_mode"))
        )
        self._version = options.get("version", "v1")
        self._caller = Caller(control=options.get("control"))
        self._run = pb.Run()
        self._reader = Reader(shape, thread_of(config) if self._graph.checkpointer else None, config)
        self._request = self._new_request()
        self._settings = self._new_settings(mode)
        self._outcome: Any = None
        self._watcher: Watcher | None = None

    def _new_request(self) -> pb.RunRequest:
        config = self._config
        limit = self._config["recursion_limit"]
        scalars = {k: v for k, v in config["metadata"].items() if _is_scalar(v) and k != "thread_id"}
        request = pb.RunRequest(
            graph=self._shape.name,
            thread_id=thread_of(config) if self._graph.checkpointer else "",
            metadata=self._codec.encode(scalars, "the metadata") if scalars else None,
            recursion_limit=min(limit, _LARGEST),
            max_concurrency=config.get("max_concurrency"),
            interrupt_before=self._shape.breakpoints(_listed(self._options.get("interrupt_before"))),
            interrupt_after=self._shape.breakpoints(_listed(self._options.get("interrupt_after"))),
            idempotency_key=uuid.uuid4().hex,
            own_settings=True,
            stream_subgraphs=bool(self._options.get("subgraphs")),
            brief_history=self._durability() == "exit",
        )
        request.MergeFrom(waiting_fields(self._options, self._codec.encode))
        if request.thread_id and config[CONF].get("checkpoint_id"):
            request.checkpoint.CopyFrom(reference(self._graph, config))
        if isinstance(self._input, Command):
            self._add_command(request, self._input)
        elif self._input is not None:
            request.input = self._encoded_input()
        return request

    def _durability(self) -> Any:
        return self._options.get("durability") or self._config[CONF].get(keys.CONFIG_KEY_DURABILITY)

    def _encoded_input(self) -> bytes:
        shape = self._shape
        if shape.is_workflow:
            return self._codec.encode(self._input, "the input")
        writes = shape.writes_of(START, self._input)
        return shape.channels[writes[0][0]].encode(writes[0][1]) if shape.spec.input.bare else shape.object(writes)

    def _add_command(self, request: pb.RunRequest, command: Command[Any]) -> None:
        writes = [(key, value) for _, key, value in map_command(command)]
        if not writes:
            raise EmptyInputError("Received empty Command input")
        resume = command.resume
        if resume is not None and not request.thread_id:
            raise RuntimeError("Cannot use Command(resume=...) without checkpointer")
        if isinstance(resume, dict) and all(isinstance(key, str) and is_xxh3_128_hexdigest(key) for key in resume):
            for id, answer in resume.items():
                request.command.answers.add(interrupt_id=id, value=self._codec.encode(answer, "an answer"))
        elif resume is not None:
            request.command.resume = self._codec.encode(resume, "the answer")
        if command.update:
            request.command.update = self._shape.object(self._shape.identified(writes))
        self._shape.add_targets(request.command, writes)

    def _new_settings(self, mode: str) -> dict[str, Any]:
        """What tasks need of the config. A value that cannot be encoded is lent to this process's worker."""
        config = self._config
        codec = self._codec
        lent = list[str]()
        own = (self._graph.config or {}).get(CONF, {})
        configurable = {}
        for key, value in config[CONF].items():
            if key in _COORDINATES or is_internal_key(key) or (key in own and own[key] is value):
                continue
            try:
                codec.encode(value, f"configurable[{key!r}]")
                configurable[key] = value
            except EncodingError as error:
                self._caller.configurable[key] = value
                lent.append(str(error))
        if (context := self._options.get("context")) is not None:
            self._caller.context = context
            try:
                self._request.context = codec.encode(context, "the context")
            except EncodingError as error:
                lent.append(str(error))
        own_tags = (self._graph.config or {}).get("tags", ())
        settings = {
            "mode": mode,
            "caller": self._request.idempotency_key,
            "lent": lent,
            "configurable": configurable,
            "metadata": {key: value for key, value in config["metadata"].items() if codec.accepts(value)},
            "tags": [tag for tag in config["tags"] if tag not in own_tags],
            "max_concurrency": config.get("max_concurrency"),
            "run_id": str(config.get("run_id") or ""),
        }
        return {key: value for key, value in settings.items() if value}

    @contextlib.contextmanager
    def _calling(self) -> Iterator[None]:
        name = self._config.get("run_name") or self._graph.get_name()
        callbacks = get_callback_manager_for_config(self._config)
        if "ls_integration" not in callbacks.metadata:
            callbacks.add_metadata(INTEGRATION)
        manager = callbacks.on_chain_start(None, self._input, name=name, run_id=self._config.get("run_id"))
        self._caller.manager = manager if callbacks.handlers else None
        self._caller.loop = asyncio.get_running_loop() if self._settings["mode"] == "async" else None
        callers[self._request.idempotency_key] = self._caller
        try:
            try:
                self._watch()
                self._request.config = self._codec.encode(self._settings, "the config")
                yield
            except StepmeshError as error:
                failed = _errors.native(error)
            else:
                manager.on_chain_end(self._outcome)
                return
            raise failed
        except BaseException as error:
            manager.on_chain_error(error)
            raise
        finally:
            del callers[self._request.idempotency_key]

    def _watch(self) -> None:
        """Has the run record its tree, if the caller is in `astream_events` or is traced by LangSmith."""
        self._watcher = Watcher.of(self._caller, self._shape, self._reader)
        if self._watcher:
            self._settings["tree"] = self._watcher.settings()
            self._request.stream_modes.append(STREAM_MODE_EVENTS)

    def _check(self, run: pb.Run) -> None:
        if run.HasField("error"):
            raise from_wire(run.error)
        if run.drained:
            raise GraphDrained(run.drained)
        for question in run.interrupts:
            if question.HasField("refusal"):
                raise from_wire(question.refusal)

    def nodes_here(self) -> list[Future[None]]:
        """The run's async nodes that this process is running. Each is done when its code has ended."""
        return list(self._caller.nodes)

    def _prepare(self) -> Plan[None]:
        self._request.version = yield from self._graph_version()
        if self._request.thread_id:
            self._request.thread_id = yield from self._thread_ids.on_mesh(self._request.thread_id)
        control = self._caller.control
        if control and control.drain_requested:
            self._request.drain = control.drain_reason or "shutdown"

    def _pass_on_drain(self, ended: threading.Event) -> None:
        """A RunControl tells nobody, so it is watched for the sake of tasks in other processes."""
        control = self._caller.control
        while control and not ended.wait(_DRAIN_POLL_SECONDS):
            if control.drain_requested and self._run.id:
                reason = control.drain_reason or "shutdown"
                request = api.CancelRunRequest(thread_id=self._run.thread_id, run_id=self._run.id, drain=reason)
                self._connection.call_once("CancelRun", request)
                return

    def invoke(self) -> Plan[Any]:
        stream_mode = self._options.get("stream_mode", "values")
        if stream_mode != "values" or self._printed or self._options.get("output_keys") is not None:
            return (yield from self._invoke_by_stream(stream_mode))
        with self._calling():
            yield from self._prepare()
            if self._watcher or self._caller.control:
                yield from self._follow(lambda event: iter(()))  # type: ignore[misc]
            else:
                request = api.InvokeRequest(run=self._request, cancel_on_disconnect=True)
                response = yield from self._connection.start("Invoke", request)
                self._run = response.run
                self._check(response.run)
                self._outcome = self._reader.output(self._shape, response.output)
        return self._returned(self._outcome, self._run)

    def _returned(self, value: Any, run: pb.Run) -> Any:
        interrupts = self._reader.interrupts(run.interrupts)
        if self._version == "v2":
            mapper = output_mapper(self._graph)
            return GraphOutput(mapper(value) if mapper and isinstance(value, dict) else value, interrupts)
        if not interrupts:
            return value
        return (value if isinstance(value, dict) else {}) | {INTERRUPT: list(interrupts)}

    def _invoke_by_stream(self, stream_mode: Any) -> Plan[Any]:
        chunks: list[Any] = []

        def keep(chunk: Any) -> Feed[Any]:
            chunks.append(chunk)
            yield from ()

        if self._options.get("output_keys") is None:
            self._options["output_keys"] = self._graph.output_channels
        if stream_mode == "values":
            version = self._version
            self._version = "v1"
            self._request.stream_subgraphs = False
        self._options["stream_mode"] = stream_mode
        yield from _plans.each(self.stream(), keep)  # type: ignore[misc]
        if stream_mode != "values":
            return chunks
        self._version = version
        latest = chunks[-1] if chunks else None
        if isinstance(latest, dict):
            latest.pop(INTERRUPT, None)
        return self._returned(latest, self._run)

    def stream(self) -> Feed[Any]:
        asked = self._options.get("stream_mode") or self._graph.stream_mode
        modes = {*_listed(asked), *self._printed}
        self._settings["stream_modes"] = sorted(modes)
        self._request.stream_modes.extend(_wire.modes(carriers_of(modes)))

        def outputs(event: pb.Event) -> Iterator[Any]:
            if event.mode != STREAM_MODE_DEBUG or event.kind == pb.EVENT_KIND_DATA:
                for chunk in self._reader.chunks(event, modes, self._options.get("output_keys")):
                    yield from self._formatted(chunk, asked)

        with self._calling():
            yield from self._prepare()
            yield from self._follow(outputs)
            if self._watcher and self._watcher.whole_state is not None:
                self._outcome = self._watcher.whole_state

    def _follow(self, outputs: Callable[[pb.Event], Iterator[Any]]) -> Feed[Any]:
        """Starts the run, and gives the caller what `outputs` makes of each event."""

        def relay(event: pb.Event) -> Feed[Any]:
            if event.kind == pb.EVENT_KIND_RUN:
                self._run = event.run
            elif event.kind == pb.EVENT_KIND_END:
                self._run = event.run
                self._check(event.run)
                if self._caller.manager or self._caller.control:
                    self._outcome = self._reader.output(self._shape, event.data)
            elif event.mode == STREAM_MODE_EVENTS and self._watcher:
                self._watcher.take(event)
            else:
                yield from map(Output, outputs(event))

        request = api.StreamRequest(run=self._request, cancel_on_disconnect=True)
        ended = threading.Event()
        if self._caller.control:
            _threads.spawn(functools.partial(self._pass_on_drain, ended))
        try:
            yield from _plans.each(self._connection.follow("Stream", request), relay)
        finally:
            ended.set()
            self._abandon()
            if self._watcher:
                self._watcher.close()

    def _formatted(self, chunk: StreamChunk, asked: Any) -> Iterator[Any]:
        graph = self._graph
        v2 = self._version == "v2"
        mappers = (output_mapper(graph), state_mapper(graph)) if v2 and not chunk[0] else ()
        wanted = asked if isinstance(asked, list) or chunk[1] in _listed(asked) else ()
        subgraphs = self._request.stream_subgraphs
        return format_chunk(wanted, self._printed, subgraphs, [chunk].pop, IndexError, self._version, *mappers)

    def _abandon(self) -> None:
        """Cancels a run that its caller has left, and waits, so that the next call finds the thread free."""
        run = self._run
        if run.id and not run.HasField("ended_at"):
            self._connection.call_once("CancelRun", api.CancelRunRequest(thread_id=run.thread_id, run_id=run.id))
