from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from stepmesh.v1 import error_pb2 as _error_pb2
from stepmesh.v1 import graph_pb2 as _graph_pb2
from stepmesh.v1 import inbox_pb2 as _inbox_pb2
from stepmesh.v1 import invoked_pb2 as _invoked_pb2
from stepmesh.v1 import item_pb2 as _item_pb2
from stepmesh.v1 import stage_pb2 as _stage_pb2
from stepmesh.v1 import tool_pb2 as _tool_pb2
from stepmesh.v1 import usage_pb2 as _usage_pb2
from stepmesh.v1 import user_pb2 as _user_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Holdup(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    HOLDUP_UNSPECIFIED: _ClassVar[Holdup]
    HOLDUP_BLOCKED: _ClassVar[Holdup]
    HOLDUP_RESERVED: _ClassVar[Holdup]

class ReleaseReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RELEASE_REASON_UNSPECIFIED: _ClassVar[ReleaseReason]
    RELEASE_REASON_ACCEPTED: _ClassVar[ReleaseReason]
    RELEASE_REASON_STALE: _ClassVar[ReleaseReason]
    RELEASE_REASON_CANCELLED: _ClassVar[ReleaseReason]
    RELEASE_REASON_MOVED: _ClassVar[ReleaseReason]

class TaskKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TASK_KIND_UNSPECIFIED: _ClassVar[TaskKind]
    TASK_KIND_NODE: _ClassVar[TaskKind]
    TASK_KIND_ROUTE: _ClassVar[TaskKind]
    TASK_KIND_REDUCE: _ClassVar[TaskKind]
    TASK_KIND_CALL: _ClassVar[TaskKind]
    TASK_KIND_TOOL: _ClassVar[TaskKind]
    TASK_KIND_BUILD: _ClassVar[TaskKind]
    TASK_KIND_MIGRATE: _ClassVar[TaskKind]
HOLDUP_UNSPECIFIED: Holdup
HOLDUP_BLOCKED: Holdup
HOLDUP_RESERVED: Holdup
RELEASE_REASON_UNSPECIFIED: ReleaseReason
RELEASE_REASON_ACCEPTED: ReleaseReason
RELEASE_REASON_STALE: ReleaseReason
RELEASE_REASON_CANCELLED: ReleaseReason
RELEASE_REASON_MOVED: ReleaseReason
TASK_KIND_UNSPECIFIED: TaskKind
TASK_KIND_NODE: TaskKind
TASK_KIND_ROUTE: TaskKind
TASK_KIND_REDUCE: TaskKind
TASK_KIND_CALL: TaskKind
TASK_KIND_TOOL: TaskKind
TASK_KIND_BUILD: TaskKind
TASK_KIND_MIGRATE: TaskKind

class WorkRequest(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[WorkerMessage]
    def __init__(self, messages: _Optional[_Iterable[_Union[WorkerMessage, _Mapping]]] = ...) -> None: ...

class WorkResponse(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[CoordinatorMessage]
    def __init__(self, messages: _Optional[_Iterable[_Union[CoordinatorMessage, _Mapping]]] = ...) -> None: ...

class WorkerMessage(_message.Message):
    __slots__ = ("handle", "hello", "heartbeat", "claim", "attach", "emit", "progress", "request", "result", "leaving")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    HELLO_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    CLAIM_FIELD_NUMBER: _ClassVar[int]
    ATTACH_FIELD_NUMBER: _ClassVar[int]
    EMIT_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    LEAVING_FIELD_NUMBER: _ClassVar[int]
    handle: int
    hello: Hello
    heartbeat: Heartbeat
    claim: Claim
    attach: Attach
    emit: Emit
    progress: Progress
    request: Request
    result: TaskResult
    leaving: Leaving
    def __init__(self, handle: _Optional[int] = ..., hello: _Optional[_Union[Hello, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ..., claim: _Optional[_Union[Claim, _Mapping]] = ..., attach: _Optional[_Union[Attach, _Mapping]] = ..., emit: _Optional[_Union[Emit, _Mapping]] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., request: _Optional[_Union[Request, _Mapping]] = ..., result: _Optional[_Union[TaskResult, _Mapping]] = ..., leaving: _Optional[_Union[Leaving, _Mapping]] = ...) -> None: ...

class Leaving(_message.Message):
    __slots__ = ("finishing_runs",)
    FINISHING_RUNS_FIELD_NUMBER: _ClassVar[int]
    finishing_runs: bool
    def __init__(self, finishing_runs: bool = ...) -> None: ...

class Dismissal(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CoordinatorMessage(_message.Message):
    __slots__ = ("handle", "welcome", "heartbeat", "task", "attached", "emit_ack", "reply", "release", "wrap_up", "dismissal", "direct_ticket")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    ATTACHED_FIELD_NUMBER: _ClassVar[int]
    EMIT_ACK_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    WRAP_UP_FIELD_NUMBER: _ClassVar[int]
    DISMISSAL_FIELD_NUMBER: _ClassVar[int]
    DIRECT_TICKET_FIELD_NUMBER: _ClassVar[int]
    handle: int
    welcome: Welcome
    heartbeat: Heartbeat
    task: Task
    attached: Attached
    emit_ack: EmitAck
    reply: Reply
    release: Release
    wrap_up: WrapUp
    dismissal: Dismissal
    direct_ticket: DirectTicket
    def __init__(self, handle: _Optional[int] = ..., welcome: _Optional[_Union[Welcome, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ..., task: _Optional[_Union[Task, _Mapping]] = ..., attached: _Optional[_Union[Attached, _Mapping]] = ..., emit_ack: _Optional[_Union[EmitAck, _Mapping]] = ..., reply: _Optional[_Union[Reply, _Mapping]] = ..., release: _Optional[_Union[Release, _Mapping]] = ..., wrap_up: _Optional[_Union[WrapUp, _Mapping]] = ..., dismissal: _Optional[_Union[Dismissal, _Mapping]] = ..., direct_ticket: _Optional[_Union[DirectTicket, _Mapping]] = ...) -> None: ...

class DirectTicket(_message.Message):
    __slots__ = ("consumer", "ticket")
    CONSUMER_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    consumer: str
    ticket: Ticket
    def __init__(self, consumer: _Optional[str] = ..., ticket: _Optional[_Union[Ticket, _Mapping]] = ...) -> None: ...

class WrapUp(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Hello(_message.Message):
    __slots__ = ("namespace", "worker_id", "hosted", "slots")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    HOSTED_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    worker_id: str
    hosted: _containers.RepeatedCompositeFieldContainer[Hosted]
    slots: int
    def __init__(self, namespace: _Optional[str] = ..., worker_id: _Optional[str] = ..., hosted: _Optional[_Iterable[_Union[Hosted, _Mapping]]] = ..., slots: _Optional[int] = ...) -> None: ...

class Hosted(_message.Message):
    __slots__ = ("pool", "graph", "version", "name", "tool", "slots")
    POOL_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    pool: str
    graph: str
    version: str
    name: str
    tool: str
    slots: int
    def __init__(self, pool: _Optional[str] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ..., name: _Optional[str] = ..., tool: _Optional[str] = ..., slots: _Optional[int] = ...) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("coordinator_id", "peers", "heartbeat_interval", "grace", "max_bytes", "nats_url", "queues")
    COORDINATOR_ID_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    GRACE_FIELD_NUMBER: _ClassVar[int]
    MAX_BYTES_FIELD_NUMBER: _ClassVar[int]
    NATS_URL_FIELD_NUMBER: _ClassVar[int]
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    coordinator_id: str
    peers: _containers.RepeatedCompositeFieldContainer[Peer]
    heartbeat_interval: _duration_pb2.Duration
    grace: _duration_pb2.Duration
    max_bytes: int
    nats_url: str
    queues: _containers.RepeatedCompositeFieldContainer[Queue]
    def __init__(self, coordinator_id: _Optional[str] = ..., peers: _Optional[_Iterable[_Union[Peer, _Mapping]]] = ..., heartbeat_interval: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., grace: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_bytes: _Optional[int] = ..., nats_url: _Optional[str] = ..., queues: _Optional[_Iterable[_Union[Queue, _Mapping]]] = ...) -> None: ...

class Peer(_message.Message):
    __slots__ = ("id", "address")
    ID_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    id: str
    address: str
    def __init__(self, id: _Optional[str] = ..., address: _Optional[str] = ...) -> None: ...

class Queue(_message.Message):
    __slots__ = ("stream", "consumer", "quick", "slots")
    STREAM_FIELD_NUMBER: _ClassVar[int]
    CONSUMER_FIELD_NUMBER: _ClassVar[int]
    QUICK_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    stream: str
    consumer: str
    quick: bool
    slots: int
    def __init__(self, stream: _Optional[str] = ..., consumer: _Optional[str] = ..., quick: bool = ..., slots: _Optional[int] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ("peers", "upcoming_bytes", "holdup")
    PEERS_FIELD_NUMBER: _ClassVar[int]
    UPCOMING_BYTES_FIELD_NUMBER: _ClassVar[int]
    HOLDUP_FIELD_NUMBER: _ClassVar[int]
    peers: _containers.RepeatedCompositeFieldContainer[Peer]
    upcoming_bytes: int
    holdup: Holdup
    def __init__(self, peers: _Optional[_Iterable[_Union[Peer, _Mapping]]] = ..., upcoming_bytes: _Optional[int] = ..., holdup: _Optional[_Union[Holdup, str]] = ...) -> None: ...

class Ticket(_message.Message):
    __slots__ = ("owner", "task", "alone", "suspicion")
    OWNER_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    ALONE_FIELD_NUMBER: _ClassVar[int]
    SUSPICION_FIELD_NUMBER: _ClassVar[int]
    owner: str
    task: TaskRef
    alone: bool
    suspicion: int
    def __init__(self, owner: _Optional[str] = ..., task: _Optional[_Union[TaskRef, _Mapping]] = ..., alone: bool = ..., suspicion: _Optional[int] = ...) -> None: ...

class TaskRef(_message.Message):
    __slots__ = ("thread_key", "task_id", "lease")
    THREAD_KEY_FIELD_NUMBER: _ClassVar[int]
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    thread_key: str
    task_id: str
    lease: int
    def __init__(self, thread_key: _Optional[str] = ..., task_id: _Optional[str] = ..., lease: _Optional[int] = ...) -> None: ...

class Claim(_message.Message):
    __slots__ = ("task", "cached_versions", "reports_waiting", "waits_turn")
    TASK_FIELD_NUMBER: _ClassVar[int]
    CACHED_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_WAITING_FIELD_NUMBER: _ClassVar[int]
    WAITS_TURN_FIELD_NUMBER: _ClassVar[int]
    task: TaskRef
    cached_versions: _containers.RepeatedScalarFieldContainer[int]
    reports_waiting: bool
    waits_turn: bool
    def __init__(self, task: _Optional[_Union[TaskRef, _Mapping]] = ..., cached_versions: _Optional[_Iterable[int]] = ..., reports_waiting: bool = ..., waits_turn: bool = ...) -> None: ...

class Attach(_message.Message):
    __slots__ = ("task",)
    TASK_FIELD_NUMBER: _ClassVar[int]
    task: TaskRef
    def __init__(self, task: _Optional[_Union[TaskRef, _Mapping]] = ...) -> None: ...

class Attached(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Release(_message.Message):
    __slots__ = ("reason", "owner")
    REASON_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    reason: ReleaseReason
    owner: str
    def __init__(self, reason: _Optional[_Union[ReleaseReason, str]] = ..., owner: _Optional[str] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("kind", "graph", "version", "path", "node", "thread_id", "run_id", "checkpoint_id", "checkpoint_ns", "attempt", "execution", "first_attempt_at", "state", "arg", "writes", "step", "stop", "recursion_limit", "answers", "spare_answer", "config", "context", "stream_modes", "stream_subgraphs", "failure", "hosted_by_name", "ref", "traceparent", "temporary", "user", "built_from", "turns", "retries", "invoked", "new_step", "former_node", "idempotency_key", "former_ns", "former_checkpoint_id", "limited_tools")
    KIND_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_NS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    FIRST_ATTEMPT_AT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ARG_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    RECURSION_LIMIT_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    SPARE_ANSWER_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    STREAM_MODES_FIELD_NUMBER: _ClassVar[int]
    STREAM_SUBGRAPHS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    HOSTED_BY_NAME_FIELD_NUMBER: _ClassVar[int]
    REF_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    TEMPORARY_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    BUILT_FROM_FIELD_NUMBER: _ClassVar[int]
    TURNS_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    INVOKED_FIELD_NUMBER: _ClassVar[int]
    NEW_STEP_FIELD_NUMBER: _ClassVar[int]
    FORMER_NODE_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    FORMER_NS_FIELD_NUMBER: _ClassVar[int]
    FORMER_CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    LIMITED_TOOLS_FIELD_NUMBER: _ClassVar[int]
    kind: TaskKind
    graph: str
    version: str
    path: _containers.RepeatedScalarFieldContainer[str]
    node: str
    thread_id: str
    run_id: str
    checkpoint_id: str
    checkpoint_ns: str
    attempt: int
    execution: int
    first_attempt_at: _timestamp_pb2.Timestamp
    state: _containers.RepeatedCompositeFieldContainer[ChannelValue]
    arg: bytes
    writes: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Write]
    step: int
    stop: int
    recursion_limit: int
    answers: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Answer]
    spare_answer: bool
    config: bytes
    context: bytes
    stream_modes: _containers.RepeatedScalarFieldContainer[_graph_pb2.StreamMode]
    stream_subgraphs: bool
    failure: _error_pb2.Error
    hosted_by_name: bool
    ref: TaskRef
    traceparent: str
    temporary: bool
    user: _user_pb2.User
    built_from: BuildSettings
    turns: _containers.RepeatedCompositeFieldContainer[Turn]
    retries: int
    invoked: bool
    new_step: bool
    former_node: str
    idempotency_key: str
    former_ns: str
    former_checkpoint_id: str
    limited_tools: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, kind: _Optional[_Union[TaskKind, str]] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ..., path: _Optional[_Iterable[str]] = ..., node: _Optional[str] = ..., thread_id: _Optional[str] = ..., run_id: _Optional[str] = ..., checkpoint_id: _Optional[str] = ..., checkpoint_ns: _Optional[str] = ..., attempt: _Optional[int] = ..., execution: _Optional[int] = ..., first_attempt_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., state: _Optional[_Iterable[_Union[ChannelValue, _Mapping]]] = ..., arg: _Optional[bytes] = ..., writes: _Optional[_Iterable[_Union[_graph_pb2.Write, _Mapping]]] = ..., step: _Optional[int] = ..., stop: _Optional[int] = ..., recursion_limit: _Optional[int] = ..., answers: _Optional[_Iterable[_Union[_graph_pb2.Answer, _Mapping]]] = ..., spare_answer: bool = ..., config: _Optional[bytes] = ..., context: _Optional[bytes] = ..., stream_modes: _Optional[_Iterable[_Union[_graph_pb2.StreamMode, str]]] = ..., stream_subgraphs: bool = ..., failure: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., hosted_by_name: bool = ..., ref: _Optional[_Union[TaskRef, _Mapping]] = ..., traceparent: _Optional[str] = ..., temporary: bool = ..., user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., built_from: _Optional[_Union[BuildSettings, _Mapping]] = ..., turns: _Optional[_Iterable[_Union[Turn, _Mapping]]] = ..., retries: _Optional[int] = ..., invoked: bool = ..., new_step: bool = ..., former_node: _Optional[str] = ..., idempotency_key: _Optional[str] = ..., former_ns: _Optional[str] = ..., former_checkpoint_id: _Optional[str] = ..., limited_tools: _Optional[_Iterable[str]] = ...) -> None: ...

class Turn(_message.Message):
    __slots__ = ("step", "send")
    STEP_FIELD_NUMBER: _ClassVar[int]
    SEND_FIELD_NUMBER: _ClassVar[int]
    step: int
    send: int
    def __init__(self, step: _Optional[int] = ..., send: _Optional[int] = ...) -> None: ...

class BuildSettings(_message.Message):
    __slots__ = ("config", "context", "user")
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    config: bytes
    context: bytes
    user: _user_pb2.User
    def __init__(self, config: _Optional[bytes] = ..., context: _Optional[bytes] = ..., user: _Optional[_Union[_user_pb2.User, _Mapping]] = ...) -> None: ...

class ChannelValue(_message.Message):
    __slots__ = ("channel", "version", "value", "base_version", "deltas")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    BASE_VERSION_FIELD_NUMBER: _ClassVar[int]
    DELTAS_FIELD_NUMBER: _ClassVar[int]
    channel: str
    version: int
    value: bytes
    base_version: int
    deltas: _containers.RepeatedCompositeFieldContainer[Delta]
    def __init__(self, channel: _Optional[str] = ..., version: _Optional[int] = ..., value: _Optional[bytes] = ..., base_version: _Optional[int] = ..., deltas: _Optional[_Iterable[_Union[Delta, _Mapping]]] = ...) -> None: ...

class Delta(_message.Message):
    __slots__ = ("edits",)
    EDITS_FIELD_NUMBER: _ClassVar[int]
    edits: _containers.RepeatedCompositeFieldContainer[Edit]
    def __init__(self, edits: _Optional[_Iterable[_Union[Edit, _Mapping]]] = ...) -> None: ...

class Edit(_message.Message):
    __slots__ = ("offset", "length", "insert")
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    INSERT_FIELD_NUMBER: _ClassVar[int]
    offset: int
    length: int
    insert: bytes
    def __init__(self, offset: _Optional[int] = ..., length: _Optional[int] = ..., insert: _Optional[bytes] = ...) -> None: ...

class Emit(_message.Message):
    __slots__ = ("sequence", "mode", "data", "path")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    mode: _graph_pb2.StreamMode
    data: bytes
    path: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sequence: _Optional[int] = ..., mode: _Optional[_Union[_graph_pb2.StreamMode, str]] = ..., data: _Optional[bytes] = ..., path: _Optional[_Iterable[str]] = ...) -> None: ...

class EmitAck(_message.Message):
    __slots__ = ("sequence",)
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    def __init__(self, sequence: _Optional[int] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("waiting",)
    WAITING_FIELD_NUMBER: _ClassVar[int]
    waiting: bool
    def __init__(self, waiting: bool = ...) -> None: ...

class Request(_message.Message):
    __slots__ = ("id", "call", "take_answer", "get_item", "put_item", "delete_item", "search_items", "list_paths", "get_cache", "put_cache", "put_journal", "list_journal", "list_tools", "put_items", "open_stages", "get_checkpoint", "put_checkpoint", "put_task", "list_tasks", "clear_cache", "begin", "report_usage", "tool_use")
    ID_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    TAKE_ANSWER_FIELD_NUMBER: _ClassVar[int]
    GET_ITEM_FIELD_NUMBER: _ClassVar[int]
    PUT_ITEM_FIELD_NUMBER: _ClassVar[int]
    DELETE_ITEM_FIELD_NUMBER: _ClassVar[int]
    SEARCH_ITEMS_FIELD_NUMBER: _ClassVar[int]
    LIST_PATHS_FIELD_NUMBER: _ClassVar[int]
    GET_CACHE_FIELD_NUMBER: _ClassVar[int]
    PUT_CACHE_FIELD_NUMBER: _ClassVar[int]
    PUT_JOURNAL_FIELD_NUMBER: _ClassVar[int]
    LIST_JOURNAL_FIELD_NUMBER: _ClassVar[int]
    LIST_TOOLS_FIELD_NUMBER: _ClassVar[int]
    PUT_ITEMS_FIELD_NUMBER: _ClassVar[int]
    OPEN_STAGES_FIELD_NUMBER: _ClassVar[int]
    GET_CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    PUT_CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    PUT_TASK_FIELD_NUMBER: _ClassVar[int]
    LIST_TASKS_FIELD_NUMBER: _ClassVar[int]
    CLEAR_CACHE_FIELD_NUMBER: _ClassVar[int]
    BEGIN_FIELD_NUMBER: _ClassVar[int]
    REPORT_USAGE_FIELD_NUMBER: _ClassVar[int]
    TOOL_USE_FIELD_NUMBER: _ClassVar[int]
    id: int
    call: Call
    take_answer: str
    get_item: _item_pb2.ItemKey
    put_item: _item_pb2.ItemWrite
    delete_item: _item_pb2.ItemKey
    search_items: _item_pb2.ItemQuery
    list_paths: _item_pb2.PathQuery
    get_cache: str
    put_cache: CacheWrite
    put_journal: Journal
    list_journal: JournalQuery
    list_tools: _tool_pb2.ToolQuery
    put_items: _item_pb2.ItemWrites
    open_stages: _stage_pb2.Stages
    get_checkpoint: _invoked_pb2.Invocation
    put_checkpoint: _invoked_pb2.InvokedCheckpoint
    put_task: _invoked_pb2.InvokedTask
    list_tasks: _invoked_pb2.InvokedTaskQuery
    clear_cache: str
    begin: bool
    report_usage: _usage_pb2.UsageReport
    tool_use: ToolUse
    def __init__(self, id: _Optional[int] = ..., call: _Optional[_Union[Call, _Mapping]] = ..., take_answer: _Optional[str] = ..., get_item: _Optional[_Union[_item_pb2.ItemKey, _Mapping]] = ..., put_item: _Optional[_Union[_item_pb2.ItemWrite, _Mapping]] = ..., delete_item: _Optional[_Union[_item_pb2.ItemKey, _Mapping]] = ..., search_items: _Optional[_Union[_item_pb2.ItemQuery, _Mapping]] = ..., list_paths: _Optional[_Union[_item_pb2.PathQuery, _Mapping]] = ..., get_cache: _Optional[str] = ..., put_cache: _Optional[_Union[CacheWrite, _Mapping]] = ..., put_journal: _Optional[_Union[Journal, _Mapping]] = ..., list_journal: _Optional[_Union[JournalQuery, _Mapping]] = ..., list_tools: _Optional[_Union[_tool_pb2.ToolQuery, _Mapping]] = ..., put_items: _Optional[_Union[_item_pb2.ItemWrites, _Mapping]] = ..., open_stages: _Optional[_Union[_stage_pb2.Stages, _Mapping]] = ..., get_checkpoint: _Optional[_Union[_invoked_pb2.Invocation, _Mapping]] = ..., put_checkpoint: _Optional[_Union[_invoked_pb2.InvokedCheckpoint, _Mapping]] = ..., put_task: _Optional[_Union[_invoked_pb2.InvokedTask, _Mapping]] = ..., list_tasks: _Optional[_Union[_invoked_pb2.InvokedTaskQuery, _Mapping]] = ..., clear_cache: _Optional[str] = ..., begin: bool = ..., report_usage: _Optional[_Union[_usage_pb2.UsageReport, _Mapping]] = ..., tool_use: _Optional[_Union[ToolUse, _Mapping]] = ...) -> None: ...

class ToolUse(_message.Message):
    __slots__ = ("step", "number", "tool", "arg")
    class Step(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STEP_UNSPECIFIED: _ClassVar[ToolUse.Step]
        STEP_ASK: _ClassVar[ToolUse.Step]
        STEP_HOLD: _ClassVar[ToolUse.Step]
        STEP_END: _ClassVar[ToolUse.Step]
    STEP_UNSPECIFIED: ToolUse.Step
    STEP_ASK: ToolUse.Step
    STEP_HOLD: ToolUse.Step
    STEP_END: ToolUse.Step
    STEP_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ARG_FIELD_NUMBER: _ClassVar[int]
    step: ToolUse.Step
    number: int
    tool: str
    arg: bytes
    def __init__(self, step: _Optional[_Union[ToolUse.Step, str]] = ..., number: _Optional[int] = ..., tool: _Optional[str] = ..., arg: _Optional[bytes] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("key", "node", "name", "graph", "sleep", "record", "tool", "event", "arg", "pool", "retry", "timeouts", "shared_channels")
    KEY_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    SLEEP_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    ARG_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUTS_FIELD_NUMBER: _ClassVar[int]
    SHARED_CHANNELS_FIELD_NUMBER: _ClassVar[int]
    key: str
    node: str
    name: str
    graph: str
    sleep: _duration_pb2.Duration
    record: bool
    tool: str
    event: _inbox_pb2.EventWait
    arg: bytes
    pool: str
    retry: _containers.RepeatedCompositeFieldContainer[_graph_pb2.RetryPolicy]
    timeouts: _graph_pb2.Timeouts
    shared_channels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, key: _Optional[str] = ..., node: _Optional[str] = ..., name: _Optional[str] = ..., graph: _Optional[str] = ..., sleep: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., record: bool = ..., tool: _Optional[str] = ..., event: _Optional[_Union[_inbox_pb2.EventWait, _Mapping]] = ..., arg: _Optional[bytes] = ..., pool: _Optional[str] = ..., retry: _Optional[_Iterable[_Union[_graph_pb2.RetryPolicy, _Mapping]]] = ..., timeouts: _Optional[_Union[_graph_pb2.Timeouts, _Mapping]] = ..., shared_channels: _Optional[_Iterable[str]] = ...) -> None: ...

class CacheWrite(_message.Message):
    __slots__ = ("key", "value", "ttl")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: bytes
    ttl: _duration_pb2.Duration
    def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Journal(_message.Message):
    __slots__ = ("entries",)
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[JournalEntry]
    def __init__(self, entries: _Optional[_Iterable[_Union[JournalEntry, _Mapping]]] = ...) -> None: ...

class JournalEntry(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: bytes
    def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...

class JournalQuery(_message.Message):
    __slots__ = ("prefix", "limit", "before")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    limit: int
    before: str
    def __init__(self, prefix: _Optional[str] = ..., limit: _Optional[int] = ..., before: _Optional[str] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("id", "error", "value", "interrupted", "suspended_until", "items", "paths", "cached", "journal", "tools", "stages", "checkpoint", "tasks")
    ID_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTED_FIELD_NUMBER: _ClassVar[int]
    SUSPENDED_UNTIL_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    JOURNAL_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    id: int
    error: _error_pb2.Error
    value: bytes
    interrupted: Interrupted
    suspended_until: _timestamp_pb2.Timestamp
    items: _item_pb2.ItemPage
    paths: _item_pb2.PathPage
    cached: bytes
    journal: Journal
    tools: _tool_pb2.Tools
    stages: _stage_pb2.Stages
    checkpoint: _invoked_pb2.InvokedCheckpoint
    tasks: _invoked_pb2.InvokedTasks
    def __init__(self, id: _Optional[int] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., value: _Optional[bytes] = ..., interrupted: _Optional[_Union[Interrupted, _Mapping]] = ..., suspended_until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., items: _Optional[_Union[_item_pb2.ItemPage, _Mapping]] = ..., paths: _Optional[_Union[_item_pb2.PathPage, _Mapping]] = ..., cached: _Optional[bytes] = ..., journal: _Optional[_Union[Journal, _Mapping]] = ..., tools: _Optional[_Union[_tool_pb2.Tools, _Mapping]] = ..., stages: _Optional[_Union[_stage_pb2.Stages, _Mapping]] = ..., checkpoint: _Optional[_Union[_invoked_pb2.InvokedCheckpoint, _Mapping]] = ..., tasks: _Optional[_Union[_invoked_pb2.InvokedTasks, _Mapping]] = ...) -> None: ...

class TaskResult(_message.Message):
    __slots__ = ("update", "parent", "value", "interrupted", "failure", "suspended_until", "shape", "pieces", "cached", "drain")
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTED_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    SUSPENDED_UNTIL_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    DRAIN_FIELD_NUMBER: _ClassVar[int]
    update: _graph_pb2.Update
    parent: _graph_pb2.Update
    value: bytes
    interrupted: Interrupted
    failure: Failure
    suspended_until: _timestamp_pb2.Timestamp
    shape: _graph_pb2.GraphSpec
    pieces: Pieces
    cached: bool
    drain: str
    def __init__(self, update: _Optional[_Union[_graph_pb2.Update, _Mapping]] = ..., parent: _Optional[_Union[_graph_pb2.Update, _Mapping]] = ..., value: _Optional[bytes] = ..., interrupted: _Optional[_Union[Interrupted, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., suspended_until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., shape: _Optional[_Union[_graph_pb2.GraphSpec, _Mapping]] = ..., pieces: _Optional[_Union[Pieces, _Mapping]] = ..., cached: bool = ..., drain: _Optional[str] = ...) -> None: ...

class Pieces(_message.Message):
    __slots__ = ("pieces",)
    PIECES_FIELD_NUMBER: _ClassVar[int]
    pieces: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Piece]
    def __init__(self, pieces: _Optional[_Iterable[_Union[_graph_pb2.Piece, _Mapping]]] = ...) -> None: ...

class Interrupted(_message.Message):
    __slots__ = ("interrupts",)
    INTERRUPTS_FIELD_NUMBER: _ClassVar[int]
    interrupts: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Interrupt]
    def __init__(self, interrupts: _Optional[_Iterable[_Union[_graph_pb2.Interrupt, _Mapping]]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("error", "retry_policy", "refused_event")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    RETRY_POLICY_FIELD_NUMBER: _ClassVar[int]
    REFUSED_EVENT_FIELD_NUMBER: _ClassVar[int]
    error: _error_pb2.Error
    retry_policy: int
    refused_event: str
    def __init__(self, error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., retry_policy: _Optional[int] = ..., refused_event: _Optional[str] = ...) -> None: ...
