"""The client's operations on sent events, schedules, webhooks and limits, as plans."""

import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, Unpack, cast

from google.protobuf.field_mask_pb2 import FieldMask

from stepmesh import _wire, types
from stepmesh._connection import Connection
from stepmesh._json import decode, encode, encode_optional
from stepmesh._plans import Feed, Plan, convert
from stepmesh._run_options import RunOptions, ScheduledOptions, run_request
from stepmesh.v1 import inbox_pb2, limit_pb2, schedule_pb2, webhook_pb2


class ScheduleOptions(ScheduledOptions, total=False):
    """`metadata` is that of each run, and `schedule_metadata` the schedule's own."""

    time_zone: str
    ends_at: datetime | None
    paused: bool
    keep_threads: bool
    schedule_metadata: Mapping[str, Any]


class ScheduleChanges(ScheduleOptions, total=False):
    cron: str
    graph: str
    input: Any


# The fields of a Schedule that options set, apart from those that are fields of its run under the same name.
_FIELDS = {
    "cron": "expression",
    "time_zone": "time_zone",
    "ends_at": "ends_at",
    "paused": "paused",
    "keep_threads": "keep_threads",
    "schedule_metadata": "metadata",
    "thread": "run.thread_id",
    "update": "run.command",
    "goto": "run.command",
    "default_answer": "run.question_timeout",
    "modes": "run.stream_modes",
    "subgraphs": "run.stream_subgraphs",
}


def _encoded_schedule(id: str, options: Mapping[str, Any]) -> schedule_pb2.Schedule:
    if unknown := options.keys() - ScheduleChanges.__optional_keys__:
        known = ", ".join(ScheduleChanges.__annotations__)
        raise TypeError(f"unknown option {min(unknown)!r}; a schedule takes {known}")
    of_run = {key: value for key, value in options.items() if key in ScheduledOptions.__optional_keys__}
    run = run_request(options.get("graph", ""), options.get("input"), cast(RunOptions, of_run))
    run.ClearField("idempotency_key")
    schedule = schedule_pb2.Schedule(
        id=id,
        expression=options.get("cron"),
        time_zone=options.get("time_zone"),
        paused=options.get("paused", False),
        run=run,
        keep_threads=options.get("keep_threads", False),
        metadata=encode_optional(options.get("schedule_metadata"), "the schedule's metadata"),
    )
    if ends_at := options.get("ends_at"):
        if ends_at.utcoffset() is None:
            raise ValueError("ends_at needs a time zone, as in datetime(2030, 1, 1, tzinfo=UTC)")
        schedule.ends_at.FromDatetime(ends_at)
    return schedule


def _schedule(m: schedule_pb2.Schedule) -> types.Schedule:
    tick = types.Tick(
        _wire.moment(m.last_tick, "at"), m.last_tick.thread_id, m.last_tick.run_id, _wire.error(m.last_tick)
    )
    return types.Schedule(
        id=m.id,
        cron=m.expression,
        time_zone=m.time_zone,
        ends_at=_wire.moment(m, "ends_at"),
        paused=m.paused,
        graph=m.run.graph,
        thread=m.run.thread_id,
        input=decode(m.run.input),
        keep_threads=m.keep_threads,
        metadata=decode(m.metadata) or {},
        created_at=_wire.moment(m, "created_at"),
        updated_at=_wire.moment(m, "updated_at"),
        next_tick_at=_wire.moment(m, "next_tick_at"),
        last_tick=tick if m.HasField("last_tick") else None,
    )


def _delivery(m: webhook_pb2.Delivery) -> types.Delivery:
    return types.Delivery(
        id=m.id,
        thread=m.thread_id,
        run_id=m.run_id,
        origin=m.origin,
        status=_wire.label(m, "status"),
        tries=m.tries,
        last_failure=m.last_failure,
        created_at=_wire.moment(m, "created_at"),
        last_try_at=_wire.moment(m, "last_try_at"),
        next_try_at=_wire.moment(m, "next_try_at"),
    )


def _encoded_allowance(allowance: types.Allowance | None) -> limit_pb2.Allowance | None:
    if allowance is None:
        return None
    per = _wire.duration(allowance.per or None)
    return limit_pb2.Allowance(concurrency=allowance.concurrency, rate=allowance.rate, per=per)


def _allowance(limit: limit_pb2.Limit, field: Literal["total", "per_key"]) -> types.Allowance | None:
    m = getattr(limit, field)
    read = types.Allowance(concurrency=m.concurrency, rate=m.rate, per=m.per.ToTimedelta().total_seconds())
    return read if limit.HasField(field) else None


def _limit(status: limit_pb2.LimitStatus) -> types.Limit:
    m = status.limit
    return types.Limit(
        name=m.name,
        node=m.node,
        tool=m.tool,
        pool=m.pool,
        graph=m.graph,
        total=_allowance(m, "total"),
        key=m.key,
        per_key=_allowance(m, "per_key"),
        running=status.running,
        waiting=status.waiting,
    )


class TriggerOperations:
    _connection: Connection

    def _send_event(
        self, name: str, data: Any = None, *, thread: str = "", key: str = "", id: str = ""
    ) -> Plan[list[types.EventReceipt]]:
        """Gives an event to a thread, which keeps it until a wait takes it, or else to all that wait for `key` now.

        It returns a receipt from each thread that has got it. A thread drops a repeat with the same name and `id`.
        """
        # With an id, the request can be repeated when its answer is lost.
        event = inbox_pb2.SentEvent(
            name=name, key=key, id=id or uuid.uuid4().hex, data=encode(data, "the event's data")
        )
        sent = yield from self._connection.call("SendEvent", inbox_pb2.SendEventRequest(thread_id=thread, event=event))
        return [types.EventReceipt(m.thread_id, m.awaited, m.repeat) for m in sent.receipts]

    def _create_schedule(
        self, cron: str, graph: str, input: Any = None, *, id: str = "", **options: Unpack[ScheduleOptions]
    ) -> Plan[types.Schedule]:
        """Has a run start at each tick of a cron expression. An `id` that is taken is refused."""
        schedule = _encoded_schedule(id or str(uuid.uuid4()), {"cron": cron, "graph": graph, "input": input, **options})
        request = schedule_pb2.CreateScheduleRequest(schedule=schedule, idempotency_key=uuid.uuid4().hex)
        return _schedule((yield from self._connection.call("CreateSchedule", request)).schedule)

    def _update_schedule(self, id: str, **changes: Unpack[ScheduleChanges]) -> Plan[types.Schedule]:
        """Replaces what is given, and keeps the rest. `schedule_metadata` is merged."""
        fields = FieldMask(paths=sorted({_FIELDS.get(key, f"run.{key}") for key in changes}))
        request = schedule_pb2.UpdateScheduleRequest(schedule=_encoded_schedule(id, changes), fields=fields)
        return _schedule((yield from self._connection.call("UpdateSchedule", request)).schedule)

    def _schedule(self, id: str) -> Plan[types.Schedule]:
        return _schedule(
            (yield from self._connection.call("GetSchedule", schedule_pb2.GetScheduleRequest(id=id))).schedule
        )

    def _schedules(self) -> Feed[types.Schedule]:
        """Yields all of them, sorted by id."""
        return convert(
            self._connection.pages("ListSchedules", schedule_pb2.ListSchedulesRequest(), "schedules"), _schedule
        )

    def _delete_schedule(self, id: str) -> Plan[None]:
        """Deletes a schedule, if it exists. The runs that it has started go on."""
        yield from self._connection.call("DeleteSchedule", schedule_pb2.DeleteScheduleRequest(id=id))

    def _deliveries(
        self, *, thread: str = "", status: Literal["", "pending", "delivered", "failed"] = ""
    ) -> Feed[types.Delivery]:
        """Yields the calls of runs' webhooks, newest first."""
        wanted = _wire.choice(webhook_pb2.DeliveryStatus, status, "status")
        request = webhook_pb2.ListDeliveriesRequest(thread_id=thread, status=wanted)
        return convert(self._connection.pages("ListDeliveries", request, "deliveries"), _delivery)

    def _resend(self, delivery: str) -> Plan[types.Delivery]:
        """Has a delivery start its tries again, at once."""
        request = webhook_pb2.ResendDeliveryRequest(id=delivery)
        return _delivery((yield from self._connection.call("ResendDelivery", request)).delivery)

    def _webhook_secret(self) -> Plan[str]:
        """Gives the key that signs the namespace's webhooks, as Standard Webhooks' libraries take it."""
        return str((yield from self._connection.call("GetWebhookSecret", webhook_pb2.GetWebhookSecretRequest())).secret)

    def _set_webhook_secret(self, secret: str) -> Plan[None]:
        """Replaces that key. For a day, webhooks are signed with the old one too."""
        yield from self._connection.call("SetWebhookSecret", webhook_pb2.SetWebhookSecretRequest(secret=secret))

    def _set_limit(
        self,
        name: str,
        *,
        node: str = "",
        tool: str = "",
        pool: str = "",
        graph: str = "",
        total: types.Allowance | None = None,
        key: str = "",
        per_key: types.Allowance | None = None,
    ) -> Plan[None]:
        """Stores a limit on the tasks of one node, tool or pool, in place of any with its name."""
        if [node, tool, pool].count("") != 2:
            raise TypeError("a limit covers a node, a tool or a pool, and only one")
        limit = limit_pb2.Limit(
            name=name,
            node=node or None,
            tool=tool or None,
            pool=pool or None,
            graph=graph,
            total=_encoded_allowance(total),
            key=key,
            per_key=_encoded_allowance(per_key),
        )
        yield from self._connection.call("PutLimit", limit_pb2.PutLimitRequest(limit=limit))

    def _limits(self) -> Plan[list[types.Limit]]:
        """Lists them by name."""
        listed = yield from self._connection.call("ListLimits", limit_pb2.ListLimitsRequest())
        return [_limit(status) for status in listed.limits]

    def _delete_limit(self, name: str) -> Plan[None]:
        yield from self._connection.call("DeleteLimit", limit_pb2.DeleteLimitRequest(name=name))
