"""The client's operations as plans. client.py gives each a blocking and an async form."""

import functools
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from stepmesh import _wire, types
from stepmesh._connection import Connection, Line
from stepmesh._json import decode, encode_optional
from stepmesh._plans import Blocking, Feed, Output, Plan, convert, each
from stepmesh._run_options import RunOptions, run_request
from stepmesh._triggers import TriggerOperations
from stepmesh.settings import Settings
from stepmesh.v1 import coordinator_pb2 as api
from stepmesh.v1 import graph_pb2, thread_pb2, tool_pb2


def _result(response: api.InvokeResponse | api.JoinRunResponse) -> types.Result:
    run = _wire.run(response.run)
    if run.error:
        raise run.error
    return types.Result(decode(response.output), run)


def _event(message: thread_pb2.Event) -> Feed[types.Event]:
    event = _wire.event(message)
    yield Output(event)
    if event.kind == "end" and event.run and event.run.error:
        raise event.run.error


class Operations(TriggerOperations):
    def __init__(self, address: str | None = None, *, settings: Settings | None = None) -> None:
        if settings and address:
            raise TypeError("give the address in the settings")
        self._connection = Connection(settings or (Settings(address=address) if address else Settings()))
        self._call = self._connection.call

    def close(self) -> None:
        """Ends the connection. Runs go on."""
        self._connection.close()

    def _invoke(self, graph: str = "", input: Any = None, **options: Unpack[RunOptions]) -> Plan[types.Result]:
        """Runs a graph until the run ends or pauses. A run that fails raises its StepmeshError."""
        cancel = options.get("cancel_on_disconnect", False)
        request = api.InvokeRequest(run=run_request(graph, input, options), cancel_on_disconnect=cancel)
        return _result((yield from self._connection.start("Invoke", request)))

    def _stream(self, graph: str = "", input: Any = None, **options: Unpack[RunOptions]) -> Feed[types.Event]:
        """Runs a graph and yields its events, from "run" to "end". A run that fails then raises."""
        cancel = options.get("cancel_on_disconnect", False)
        request = api.StreamRequest(run=run_request(graph, input, options), cancel_on_disconnect=cancel)
        return each(self._connection.follow("Stream", request), _event)

    def _start(self, graph: str = "", input: Any = None, **options: Unpack[RunOptions]) -> Plan[types.Run]:
        """Begins a run in the background, and returns once it is stored."""
        request = api.StartRunRequest(run=run_request(graph, input, options))
        return _wire.run((yield from self._connection.start("StartRun", request)).run)

    def _join(self, thread: str, run: str) -> Plan[types.Result]:
        """Waits for a run as `invoke` does."""
        return _result((yield from self._call("JoinRun", api.JoinRunRequest(thread_id=thread, run_id=run))))

    def _watch(
        self, thread: str, run: str, *, after: int = 0, modes: Sequence[types.StreamMode] = (), subgraphs: bool = False
    ) -> Feed[types.Event]:
        """Yields a run's events after an id, as `stream` does."""
        request = api.WatchRunRequest(
            thread_id=thread, run_id=run, after_id=after, stream_modes=_wire.modes(modes), stream_subgraphs=subgraphs
        )
        return each(self._connection.follow("WatchRun", request), _event)

    def _run(self, thread: str, run: str) -> Plan[types.Run]:
        return _wire.run((yield from self._call("GetRun", api.GetRunRequest(thread_id=thread, run_id=run))).run)

    def _runs(self, thread: str) -> Feed[types.Run]:
        """Yields a thread's runs, newest first."""
        return convert(self._connection.pages("ListRuns", api.ListRunsRequest(thread_id=thread), "runs"), _wire.run)

    def _cancel(self, thread: str, run: str, *, rollback: bool = False) -> Plan[types.Run]:
        """Stops a run. It keeps its finished supersteps, unless it is rolled back."""
        request = api.CancelRunRequest(thread_id=thread, run_id=run, rollback=rollback)
        return _wire.run((yield from self._call("CancelRun", request)).run)

    def _drain(self, thread: str, run: str, reason: str = "") -> Plan[types.Run]:
        """Has a run pause before its next superstep, and does not wait for that. A queued run is cancelled."""
        # An empty reason would cancel the run.
        request = api.CancelRunRequest(thread_id=thread, run_id=run, drain=reason or "requested")
        return _wire.run((yield from self._call("CancelRun", request)).run)

    def _state(
        self, thread: str, *, checkpoint: types.Checkpoint | str | None = None, subgraphs: bool = False
    ) -> Plan[types.State]:
        request = api.GetStateRequest(thread_id=thread, checkpoint=_wire.reference(checkpoint), subgraphs=subgraphs)
        return _wire.state((yield from self._call("GetState", request)).state)

    def _update_state(
        self,
        thread: str,
        values: Mapping[str, Any] | None = None,
        *,
        as_node: str = "",
        goto: types.Goto = (),
        beside: Sequence[types.NodeUpdate] = (),
        checkpoint: types.Checkpoint | str | None = None,
        graph: str = "",
        version: str = "",
        if_unchanged: str = "",
        decider: str = "",
    ) -> Plan[types.Checkpoint]:
        """Saves a checkpoint as if a node had written the values. A thread that has not run needs `graph`.

        `as_node` may also be "__input__", "__copy__" or "__end__". `beside` has the updates of further nodes in
        the same superstep. `if_unchanged` and `decider` are as for a run.
        """
        request = api.UpdateStateRequest(
            thread_id=thread,
            graph=graph,
            version=version,
            values=encode_optional(values, "the update"),
            as_node=as_node,
            checkpoint=_wire.reference(checkpoint),
            if_unchanged=if_unchanged,
            decider=_wire.decider_named(decider),
            idempotency_key=uuid.uuid4().hex,
        )
        _wire.add_targets(request, goto)
        for update in beside:
            added = request.beside.add(as_node=update.as_node, values=encode_optional(update.values, "the update"))
            _wire.add_targets(added, update.goto)
        saved = (yield from self._call("UpdateState", request)).checkpoint
        return types.Checkpoint(saved.id, saved.ns)

    def _history(self, thread: str, *, ns: str = "", before: str = "") -> Feed[types.State]:
        """Yields the checkpoints of all branches, newest first, each with what came of its tasks."""
        request = api.ListHistoryRequest(thread_id=thread, checkpoint_ns=ns, page_token=before)
        return convert(self._connection.pages("ListHistory", request, "states"), _wire.state)

    def _put_thread(
        self,
        thread: str = "",
        *,
        metadata: Mapping[str, Any] | None = None,
        keep_checkpoints: int | None = None,
        ttl: float | None = None,
    ) -> Plan[types.Thread]:
        """Creates a thread, or sets keys of its metadata (None deletes one) and its retention."""
        request = api.PutThreadRequest(
            thread_id=thread or str(uuid.uuid4()), metadata=encode_optional(metadata, "the metadata")
        )
        if keep_checkpoints is not None or ttl is not None:
            request.retention.CopyFrom(thread_pb2.Retention(keep_checkpoints=keep_checkpoints, ttl=_wire.duration(ttl)))
        return _wire.thread((yield from self._call("PutThread", request)).thread)

    def _thread(self, thread: str) -> Plan[types.Thread]:
        return _wire.thread((yield from self._call("GetThread", api.GetThreadRequest(thread_id=thread))).thread)

    def _threads(
        self,
        *,
        status: str = "",
        graph: str = "",
        version: str = "",
        metadata: Mapping[str, Any] | None = None,
        order: Literal["created", "updated"] = "created",
        oldest_first: bool = False,
    ) -> Feed[types.Thread]:
        """Yields the threads that match, by default the newest first."""
        request = api.SearchThreadsRequest(
            status=_wire.choice(thread_pb2.ThreadStatus, status, "status"),
            graph=graph,
            version=version,
            metadata=encode_optional(metadata, "the metadata"),
            order=_wire.choice(api.ThreadOrder, order, "order"),
            oldest_first=oldest_first,
            limit=50,
        )
        return convert(self._connection.pages("SearchThreads", request, "threads"), _wire.thread)

    def _count_threads(
        self, *, status: str = "", graph: str = "", version: str = "", metadata: Mapping[str, Any] | None = None
    ) -> Plan[int]:
        request = api.CountThreadsRequest(
            status=_wire.choice(thread_pb2.ThreadStatus, status, "status"),
            graph=graph,
            version=version,
            metadata=encode_optional(metadata, "the metadata"),
        )
        return int((yield from self._call("CountThreads", request)).count)

    def _copy_thread(self, thread: str, to: str = "") -> Plan[types.Thread]:
        request = api.CopyThreadRequest(
            thread_id=thread, new_thread_id=to or str(uuid.uuid4()), idempotency_key=uuid.uuid4().hex
        )
        return _wire.thread((yield from self._call("CopyThread", request)).thread)

    def _delete_thread(self, thread: str) -> Plan[None]:
        """Cancels a thread's runs and deletes all that it stored, if it exists."""
        yield from self._call("DeleteThread", api.DeleteThreadRequest(thread_id=thread))

    def _export_thread(self, thread: str, *, secrets: bool = False) -> Plan[list[api.ThreadPart]]:
        """Returns all that a thread has stored, for `import_thread`.

        `secrets` keeps its runs' config, context and user, and needs an admin.
        """
        method = "BackUpThread" if secrets else "ExportThread"
        request_type = api.BackUpThreadRequest if secrets else api.ExportThreadRequest
        request = request_type(namespace=self._connection.settings.namespace, thread_id=thread)

        def use(line: Line) -> Plan[list[api.ThreadPart]]:
            responses = yield Blocking(functools.partial(list, line.open(method, request)))
            return [response.part for response in responses]

        return self._connection.persist(use)

    def _import_thread(
        self, parts: Sequence[api.ThreadPart], to: str = "", *, restore: bool = False
    ) -> Plan[types.Thread]:
        """Creates a thread from an export, under its own id unless `to` gives another.

        `restore` says that the original will not run again, so that pending tasks keep their idempotency keys.
        """
        namespace = self._connection.settings.namespace
        requests = [api.ImportThreadRequest(namespace=namespace, part=part, restore=restore) for part in parts]
        if to and requests:
            requests[0].part.thread_id = to

        def use(line: Line) -> Plan[types.Thread]:
            return _wire.thread((yield line.unary("ImportThread", iter(requests))).thread)

        return self._connection.persist(use)

    def _register_graph(self, spec: graph_pb2.GraphSpec) -> Plan[str]:
        """Stores a graph's shape, and returns its version."""
        return str((yield from self._call("RegisterGraph", api.RegisterGraphRequest(spec=spec))).version)

    def _graphs(self) -> Plan[list[api.Graph]]:
        return list((yield from self._call("ListGraphs", api.ListGraphsRequest())).graphs)

    def _spec(self, graph: str, version: str = "") -> Plan[graph_pb2.GraphSpec]:
        got: api.GetGraphResponse = yield from self._call("GetGraph", api.GetGraphRequest(graph=graph, version=version))
        return got.spec

    def _set_current_version(self, graph: str, version: str) -> Plan[None]:
        yield from self._call("SetCurrentVersion", api.SetCurrentVersionRequest(graph=graph, version=version))

    def _retire_version(self, graph: str, version: str) -> Plan[None]:
        yield from self._call("RetireVersion", api.RetireVersionRequest(graph=graph, version=version))

    def _tools(self, *names: str) -> Plan[list[types.Tool]]:
        """Returns the named tools, or all of them."""
        got = yield from self._call("ListTools", api.ListToolsRequest(query=tool_pb2.ToolQuery(names=names)))
        return [_wire.tool(tool) for tool in got.tools]

    def _call_tool(
        self, name: str, arguments: Mapping[str, Any] | None = None, *, idempotency_key: str = ""
    ) -> Plan[types.ToolResult]:
        request = api.CallToolRequest(
            name=name,
            arguments=encode_optional(arguments, f"the arguments of tool {name!r}"),
            idempotency_key=idempotency_key or uuid.uuid4().hex,
        )
        return _wire.tool_result((yield from self._call("CallTool", request)).result)

    def _delete_tool(self, name: str) -> Plan[None]:
        yield from self._call("DeleteTool", api.DeleteToolRequest(name=name))

    def _workers(self) -> Plan[api.ListWorkersResponse]:
        """Reports on the namespace's pools and workers."""
        return self._call("ListWorkers", api.ListWorkersRequest())

    def _explain(self, thread: str) -> Plan[api.ExplainThreadResponse]:
        """Says what a thread is waiting for, and what to do about it."""
        return self._call("ExplainThread", api.ExplainThreadRequest(thread_id=thread))

    def _diagnose(self) -> Plan[api.DiagnoseResponse]:
        return self._call("Diagnose", api.DiagnoseRequest())
