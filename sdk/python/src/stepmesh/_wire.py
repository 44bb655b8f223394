"""Between the wire's messages and the package's own types."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from google.protobuf.duration_pb2 import Duration

from stepmesh import types
from stepmesh._json import decode, encode
from stepmesh.errors import StepmeshError, from_wire
from stepmesh.v1 import coordinator_pb2, graph_pb2, inbox_pb2, item_pb2, thread_pb2, tool_pb2, user_pb2

# Takes a value, and what to call it in an error.
Encoder = Callable[[Any, str], bytes]


def duration(seconds: float | timedelta | None) -> Duration | None:
    if seconds is None:
        return None
    span = Duration()
    span.FromTimedelta(seconds if isinstance(seconds, timedelta) else timedelta(seconds=seconds))
    return span


def question_timeout(
    after: float | timedelta | None, default: Any, encoder: Encoder = encode
) -> graph_pb2.QuestionTimeout | None:
    span = duration(after)
    has_default = default is not types.NO_DEFAULT
    if span is None and has_default:
        raise TypeError("a default answer needs a timeout for the question")
    if span is None:
        return None
    if span.ToNanoseconds() <= 0:
        raise ValueError("a question's timeout must be longer than 0")
    answer = encoder(default, "the default answer") if has_default else None
    return graph_pb2.QuestionTimeout(after=span, default_answer=answer)


def moment(message: Any, field: str) -> datetime | None:
    return getattr(message, field).ToDatetime(UTC) if message.HasField(field) else None


def label(message: Any, field: str) -> str:
    """Gives RUN_STATUS_ROLLED_BACK as "rolled_back", and an unset or unknown value as ""."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    number = getattr(message, field)
    return values[number].name.split("_", 2)[2].lower() if number and number in values else ""


def choice(enum: Any, name: str, what: str) -> Any:
    """The inverse of `label`."""
    known = {value.name.split("_", 2)[2].lower(): value.number for value in enum.DESCRIPTOR.values if value.number}
    if name and name not in known:
        raise ValueError(f"{what} must be one of {', '.join(known)}, not {name!r}")
    return known.get(name, 0)


def modes(names: str | Iterable[str]) -> list[graph_pb2.StreamMode]:
    return [
        choice(graph_pb2.StreamMode, name, "a stream mode") for name in ([names] if isinstance(names, str) else names)
    ]


def retry_policy(policy: Any) -> graph_pb2.RetryPolicy:
    return graph_pb2.RetryPolicy(
        max_attempts=policy.max_attempts,
        initial_interval=duration(policy.initial_interval),
        backoff_factor=policy.backoff_factor,
        max_interval=duration(policy.max_interval),
        jitter=policy.jitter,
    )


def add_targets(
    to: graph_pb2.Update | thread_pb2.Command | coordinator_pb2.UpdateStateRequest | coordinator_pb2.NodeUpdate,
    goto: types.Goto,
) -> None:
    for target in [goto] if isinstance(goto, str | types.Send) else goto:
        if isinstance(target, types.Send):
            to.sends.add(node=target.node, arg=encode(target.arg, f"the argument of a Send to {target.node!r}"))
        else:
            to.goto.append(target)


def reference(checkpoint: types.Checkpoint | str | None) -> thread_pb2.CheckpointRef | None:
    if isinstance(checkpoint, str):
        return thread_pb2.CheckpointRef(id=checkpoint)
    return thread_pb2.CheckpointRef(id=checkpoint.id, ns=checkpoint.ns) if checkpoint else None


def _checkpoint(message: Any, field: str) -> types.Checkpoint | None:
    ref = getattr(message, field)
    return types.Checkpoint(ref.id, ref.ns) if message.HasField(field) else None


def error(message: Any, field: str = "error") -> StepmeshError | None:
    return from_wire(getattr(message, field)) if message.HasField(field) else None


def _interrupt(m: graph_pb2.Interrupt) -> types.Interrupt:
    return types.Interrupt(m.id, decode(m.value), m.node, m.task_id, moment(m, "deadline"))


def _interrupts(message: Any) -> list[types.Interrupt]:
    return [_interrupt(interrupt) for interrupt in message.interrupts]


def decider_named(name: str) -> user_pb2.Decider | None:
    return user_pb2.Decider(name=name) if name else None


def _decider(m: thread_pb2.Run | thread_pb2.State | graph_pb2.Question) -> types.Decider | None:
    who = m.decider
    return types.Decider(who.name, who.token, who.user, moment(who, "time")) if m.HasField("decider") else None


def _usage(m: thread_pb2.Run | thread_pb2.Thread | thread_pb2.TaskState) -> list[types.ModelUsage]:
    return [types.ModelUsage(**{f.name: getattr(one, f.name) for f in fields(types.ModelUsage)}) for one in m.usage]


def run(m: thread_pb2.Run) -> types.Run:
    return types.Run(
        id=m.id,
        thread=m.thread_id,
        graph=m.graph,
        version=m.version,
        status=label(m, "status"),
        error=error(m),
        interrupts=_interrupts(m),
        warnings=list(m.warnings),
        waiting=[wait.detail for wait in m.waiting],
        metadata=decode(m.metadata) or {},
        created_at=moment(m, "created_at"),
        ended_at=moment(m, "ended_at"),
        checkpoint_id=m.checkpoint_id,
        drained=m.drained,
        not_before=moment(m, "not_before"),
        started_at=moment(m, "started_at"),
        deadline=moment(m, "deadline"),
        usage=_usage(m),
        decider=_decider(m),
    )


def event(m: thread_pb2.Event) -> types.Event:
    return types.Event(
        id=m.id,
        kind=label(m, "kind"),
        mode=label(m, "mode"),
        path=list(m.path),
        step=m.step,
        node=m.node,
        task_id=m.task_id,
        execution=m.execution,
        worker=m.worker,
        data=decode(m.data),
        interrupts=_interrupts(m),
        cached=m.cached,
        error=error(m),
        run=run(m.run) if m.HasField("run") else None,
        checkpoint_id=m.checkpoint_id,
        time=moment(m, "time"),
    )


def _question(m: graph_pb2.Question) -> types.Question:
    return types.Question(_interrupt(m.interrupt), bool(m.answer), decode(m.answer), m.lapsed, _decider(m))


def _attempt(m: thread_pb2.Attempt) -> types.Attempt:
    return types.Attempt(m.number, m.worker, moment(m, "started_at"), moment(m, "ended_at"), error(m))


def _task(m: thread_pb2.TaskState) -> types.TaskState:
    return types.TaskState(
        id=m.id,
        node=m.node,
        result=decode(m.result),
        error=error(m),
        interrupts=_interrupts(m),
        checkpoint_ns=m.checkpoint_ns,
        state=state(m.state) if m.HasField("state") else None,
        send=m.send if m.HasField("send") else None,
        questions=[_question(question) for question in m.questions],
        attempts=[_attempt(attempt) for attempt in m.attempts],
        calls=[_task(call) for call in m.calls],
        usage=_usage(m),
    )


def state(m: thread_pb2.State) -> types.State:
    return types.State(
        values=decode(m.values) or {},
        next=list(m.next),
        tasks=[_task(task) for task in m.tasks],
        interrupts=_interrupts(m),
        checkpoint=_checkpoint(m, "checkpoint"),
        parent=_checkpoint(m, "parent"),
        step=m.step,
        source=m.source,
        created_at=moment(m, "created_at"),
        graph=m.graph,
        version=m.version,
        run_id=m.run_id,
        around=[types.Checkpoint(ref.id, ref.ns) for ref in m.around],
        stamp=m.stamp,
        decider=_decider(m),
    )


def _awaited_event(m: inbox_pb2.AwaitedEvent) -> types.AwaitedEvent:
    return types.AwaitedEvent(m.name, m.key, m.node, moment(m, "deadline"))


def thread(m: thread_pb2.Thread) -> types.Thread:
    return types.Thread(
        id=m.id,
        status=label(m, "status"),
        graph=m.graph,
        version=m.version,
        metadata=decode(m.metadata) or {},
        created_at=moment(m, "created_at"),
        updated_at=moment(m, "updated_at"),
        run_id=m.run_id,
        awaited_events=[_awaited_event(event) for event in m.awaited_events],
        kept_events=m.kept_events,
        deadline=moment(m, "deadline"),
        delayed_until=moment(m, "delayed_until"),
        usage=_usage(m),
    )


def item(m: item_pb2.Item) -> types.Item:
    times = moment(m, "created_at"), moment(m, "updated_at"), moment(m, "expires_at")
    return types.Item(tuple(m.path), m.key, decode(m.value), *times, score(m))


def score(m: item_pb2.Item) -> float | None:
    return m.score if m.HasField("score") else None


def refresh(*, refresh_ttl: bool | None, unsaid: item_pb2.Refresh = item_pb2.REFRESH_UNSPECIFIED) -> item_pb2.Refresh:
    if refresh_ttl is None:
        return unsaid
    return item_pb2.REFRESH_ALWAYS if refresh_ttl else item_pb2.REFRESH_NEVER


def item_index(fields: Sequence[str] | Literal[False] | None) -> item_pb2.ItemIndex | None:
    if fields is None:
        return None
    if fields is False:
        return item_pb2.ItemIndex()
    if isinstance(fields, str | bool):
        raise TypeError(f"index is False or a list of field paths, such as ['text'], not {fields!r}")
    return item_pb2.ItemIndex(fields=fields)


def tool(m: tool_pb2.ToolSpec) -> types.Tool:
    schema = decode(m.input_schema) or {"type": "object"}
    return types.Tool(m.name, m.description, schema, m.pool, m.unsafe_to_repeat)


def tool_result(text: bytes) -> types.ToolResult:
    fields = decode(text)
    return types.ToolResult(fields["content"], fields.get("artifact"), fields.get("is_error", False))
