from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from stepmesh.v1 import error_pb2 as _error_pb2
from stepmesh.v1 import graph_pb2 as _graph_pb2
from stepmesh.v1 import inbox_pb2 as _inbox_pb2
from stepmesh.v1 import stage_pb2 as _stage_pb2
from stepmesh.v1 import usage_pb2 as _usage_pb2
from stepmesh.v1 import user_pb2 as _user_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BusyStrategy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BUSY_STRATEGY_UNSPECIFIED: _ClassVar[BusyStrategy]
    BUSY_STRATEGY_REJECT: _ClassVar[BusyStrategy]
    BUSY_STRATEGY_ENQUEUE: _ClassVar[BusyStrategy]
    BUSY_STRATEGY_INTERRUPT: _ClassVar[BusyStrategy]
    BUSY_STRATEGY_ROLLBACK: _ClassVar[BusyStrategy]

class RunStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RUN_STATUS_UNSPECIFIED: _ClassVar[RunStatus]
    RUN_STATUS_QUEUED: _ClassVar[RunStatus]
    RUN_STATUS_RUNNING: _ClassVar[RunStatus]
    RUN_STATUS_SUCCEEDED: _ClassVar[RunStatus]
    RUN_STATUS_PAUSED: _ClassVar[RunStatus]
    RUN_STATUS_FAILED: _ClassVar[RunStatus]
    RUN_STATUS_CANCELLED: _ClassVar[RunStatus]
    RUN_STATUS_ROLLED_BACK: _ClassVar[RunStatus]

class WaitKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WAIT_KIND_UNSPECIFIED: _ClassVar[WaitKind]
    WAIT_KIND_POOL: _ClassVar[WaitKind]
    WAIT_KIND_STORE: _ClassVar[WaitKind]
    WAIT_KIND_TASKS: _ClassVar[WaitKind]
    WAIT_KIND_TIMER: _ClassVar[WaitKind]
    WAIT_KIND_RETRY: _ClassVar[WaitKind]
    WAIT_KIND_BACKLOG: _ClassVar[WaitKind]
    WAIT_KIND_SILENT_WORKER: _ClassVar[WaitKind]
    WAIT_KIND_PERSON: _ClassVar[WaitKind]
    WAIT_KIND_FAILURE: _ClassVar[WaitKind]
    WAIT_KIND_QUEUE: _ClassVar[WaitKind]
    WAIT_KIND_SUSPECT: _ClassVar[WaitKind]
    WAIT_KIND_EVENT: _ClassVar[WaitKind]
    WAIT_KIND_LIMIT: _ClassVar[WaitKind]
    WAIT_KIND_DELAY: _ClassVar[WaitKind]
    WAIT_KIND_STRANDED: _ClassVar[WaitKind]

class EventKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EVENT_KIND_UNSPECIFIED: _ClassVar[EventKind]
    EVENT_KIND_RUN: _ClassVar[EventKind]
    EVENT_KIND_DATA: _ClassVar[EventKind]
    EVENT_KIND_INTERRUPT: _ClassVar[EventKind]
    EVENT_KIND_TASK_STARTED: _ClassVar[EventKind]
    EVENT_KIND_TASK_ENDED: _ClassVar[EventKind]
    EVENT_KIND_CHECKPOINT: _ClassVar[EventKind]
    EVENT_KIND_SUPERSEDED: _ClassVar[EventKind]
    EVENT_KIND_PARTIAL: _ClassVar[EventKind]
    EVENT_KIND_WAITING: _ClassVar[EventKind]
    EVENT_KIND_END: _ClassVar[EventKind]
    EVENT_KIND_STAGE: _ClassVar[EventKind]

class ThreadStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    THREAD_STATUS_UNSPECIFIED: _ClassVar[ThreadStatus]
    THREAD_STATUS_IDLE: _ClassVar[ThreadStatus]
    THREAD_STATUS_BUSY: _ClassVar[ThreadStatus]
    THREAD_STATUS_PAUSED: _ClassVar[ThreadStatus]
    THREAD_STATUS_FAILED: _ClassVar[ThreadStatus]
BUSY_STRATEGY_UNSPECIFIED: BusyStrategy
BUSY_STRATEGY_REJECT: BusyStrategy
BUSY_STRATEGY_ENQUEUE: BusyStrategy
BUSY_STRATEGY_INTERRUPT: BusyStrategy
BUSY_STRATEGY_ROLLBACK: BusyStrategy
RUN_STATUS_UNSPECIFIED: RunStatus
RUN_STATUS_QUEUED: RunStatus
RUN_STATUS_RUNNING: RunStatus
RUN_STATUS_SUCCEEDED: RunStatus
RUN_STATUS_PAUSED: RunStatus
RUN_STATUS_FAILED: RunStatus
RUN_STATUS_CANCELLED: RunStatus
RUN_STATUS_ROLLED_BACK: RunStatus
WAIT_KIND_UNSPECIFIED: WaitKind
WAIT_KIND_POOL: WaitKind
WAIT_KIND_STORE: WaitKind
WAIT_KIND_TASKS: WaitKind
WAIT_KIND_TIMER: WaitKind
WAIT_KIND_RETRY: WaitKind
WAIT_KIND_BACKLOG: WaitKind
WAIT_KIND_SILENT_WORKER: WaitKind
WAIT_KIND_PERSON: WaitKind
WAIT_KIND_FAILURE: WaitKind
WAIT_KIND_QUEUE: WaitKind
WAIT_KIND_SUSPECT: WaitKind
WAIT_KIND_EVENT: WaitKind
WAIT_KIND_LIMIT: WaitKind
WAIT_KIND_DELAY: WaitKind
WAIT_KIND_STRANDED: WaitKind
EVENT_KIND_UNSPECIFIED: EventKind
EVENT_KIND_RUN: EventKind
EVENT_KIND_DATA: EventKind
EVENT_KIND_INTERRUPT: EventKind
EVENT_KIND_TASK_STARTED: EventKind
EVENT_KIND_TASK_ENDED: EventKind
EVENT_KIND_CHECKPOINT: EventKind
EVENT_KIND_SUPERSEDED: EventKind
EVENT_KIND_PARTIAL: EventKind
EVENT_KIND_WAITING: EventKind
EVENT_KIND_END: EventKind
EVENT_KIND_STAGE: EventKind
THREAD_STATUS_UNSPECIFIED: ThreadStatus
THREAD_STATUS_IDLE: ThreadStatus
THREAD_STATUS_BUSY: ThreadStatus
THREAD_STATUS_PAUSED: ThreadStatus
THREAD_STATUS_FAILED: ThreadStatus

class RunRequest(_message.Message):
    __slots__ = ("graph", "thread_id", "input", "command", "checkpoint", "context", "config", "metadata", "recursion_limit", "max_concurrency", "interrupt_before", "interrupt_after", "if_busy", "idempotency_key", "stream_modes", "stream_subgraphs", "join_only", "require_thread", "thread_metadata", "note", "user", "own_settings", "thread_filter", "new_thread", "brief_history", "drain", "version", "delay", "timeout", "question_timeout", "webhook", "priority", "token_budget", "if_unchanged", "decider", "keep_pause", "keep_settings")
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    RECURSION_LIMIT_FIELD_NUMBER: _ClassVar[int]
    MAX_CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    INTERRUPT_BEFORE_FIELD_NUMBER: _ClassVar[int]
    INTERRUPT_AFTER_FIELD_NUMBER: _ClassVar[int]
    IF_BUSY_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    STREAM_MODES_FIELD_NUMBER: _ClassVar[int]
    STREAM_SUBGRAPHS_FIELD_NUMBER: _ClassVar[int]
    JOIN_ONLY_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_THREAD_FIELD_NUMBER: _ClassVar[int]
    THREAD_METADATA_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    OWN_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    THREAD_FILTER_FIELD_NUMBER: _ClassVar[int]
    NEW_THREAD_FIELD_NUMBER: _ClassVar[int]
    BRIEF_HISTORY_FIELD_NUMBER: _ClassVar[int]
    DRAIN_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    QUESTION_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    WEBHOOK_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    TOKEN_BUDGET_FIELD_NUMBER: _ClassVar[int]
    IF_UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    DECIDER_FIELD_NUMBER: _ClassVar[int]
    KEEP_PAUSE_FIELD_NUMBER: _ClassVar[int]
    KEEP_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    graph: str
    thread_id: str
    input: bytes
    command: Command
    checkpoint: CheckpointRef
    context: bytes
    config: bytes
    metadata: bytes
    recursion_limit: int
    max_concurrency: int
    interrupt_before: _containers.RepeatedScalarFieldContainer[str]
    interrupt_after: _containers.RepeatedScalarFieldContainer[str]
    if_busy: BusyStrategy
    idempotency_key: str
    stream_modes: _containers.RepeatedScalarFieldContainer[_graph_pb2.StreamMode]
    stream_subgraphs: bool
    join_only: bool
    require_thread: bool
    thread_metadata: bytes
    note: bytes
    user: _user_pb2.User
    own_settings: bool
    thread_filter: bytes
    new_thread: NewThread
    brief_history: bool
    drain: str
    version: str
    delay: _duration_pb2.Duration
    timeout: _duration_pb2.Duration
    question_timeout: _graph_pb2.QuestionTimeout
    webhook: str
    priority: int
    token_budget: int
    if_unchanged: str
    decider: _user_pb2.Decider
    keep_pause: bool
    keep_settings: bool
    def __init__(self, graph: _Optional[str] = ..., thread_id: _Optional[str] = ..., input: _Optional[bytes] = ..., command: _Optional[_Union[Command, _Mapping]] = ..., checkpoint: _Optional[_Union[CheckpointRef, _Mapping]] = ..., context: _Optional[bytes] = ..., config: _Optional[bytes] = ..., metadata: _Optional[bytes] = ..., recursion_limit: _Optional[int] = ..., max_concurrency: _Optional[int] = ..., interrupt_before: _Optional[_Iterable[str]] = ..., interrupt_after: _Optional[_Iterable[str]] = ..., if_busy: _Optional[_Union[BusyStrategy, str]] = ..., idempotency_key: _Optional[str] = ..., stream_modes: _Optional[_Iterable[_Union[_graph_pb2.StreamMode, str]]] = ..., stream_subgraphs: bool = ..., join_only: bool = ..., require_thread: bool = ..., thread_metadata: _Optional[bytes] = ..., note: _Optional[bytes] = ..., user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., own_settings: bool = ..., thread_filter: _Optional[bytes] = ..., new_thread: _Optional[_Union[NewThread, _Mapping]] = ..., brief_history: bool = ..., drain: _Optional[str] = ..., version: _Optional[str] = ..., delay: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., question_timeout: _Optional[_Union[_graph_pb2.QuestionTimeout, _Mapping]] = ..., webhook: _Optional[str] = ..., priority: _Optional[int] = ..., token_budget: _Optional[int] = ..., if_unchanged: _Optional[str] = ..., decider: _Optional[_Union[_user_pb2.Decider, _Mapping]] = ..., keep_pause: bool = ..., keep_settings: bool = ...) -> None: ...

class NewThread(_message.Message):
    __slots__ = ("metadata", "retention")
    METADATA_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    metadata: bytes
    retention: Retention
    def __init__(self, metadata: _Optional[bytes] = ..., retention: _Optional[_Union[Retention, _Mapping]] = ...) -> None: ...

class Command(_message.Message):
    __slots__ = ("resume", "answers", "update", "goto", "sends")
    RESUME_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    GOTO_FIELD_NUMBER: _ClassVar[int]
    SENDS_FIELD_NUMBER: _ClassVar[int]
    resume: bytes
    answers: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Answer]
    update: bytes
    goto: _containers.RepeatedScalarFieldContainer[str]
    sends: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Send]
    def __init__(self, resume: _Optional[bytes] = ..., answers: _Optional[_Iterable[_Union[_graph_pb2.Answer, _Mapping]]] = ..., update: _Optional[bytes] = ..., goto: _Optional[_Iterable[str]] = ..., sends: _Optional[_Iterable[_Union[_graph_pb2.Send, _Mapping]]] = ...) -> None: ...

class CheckpointRef(_message.Message):
    __slots__ = ("ns", "id")
    NS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ns: str
    id: str
    def __init__(self, ns: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ("id", "thread_id", "graph", "version", "status", "error", "interrupts", "warnings", "waiting", "metadata", "created_at", "ended_at", "checkpoint_id", "temporary", "number", "note", "drained", "not_before", "started_at", "deadline", "has_input", "usage", "decider", "continued_from", "keep_pause")
    ID_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    ENDED_AT_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    TEMPORARY_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    DRAINED_FIELD_NUMBER: _ClassVar[int]
    NOT_BEFORE_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    HAS_INPUT_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    DECIDER_FIELD_NUMBER: _ClassVar[int]
    CONTINUED_FROM_FIELD_NUMBER: _ClassVar[int]
    KEEP_PAUSE_FIELD_NUMBER: _ClassVar[int]
    id: str
    thread_id: str
    graph: str
    version: str
    status: RunStatus
    error: _error_pb2.Error
    interrupts: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Interrupt]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    waiting: _containers.RepeatedCompositeFieldContainer[Wait]
    metadata: bytes
    created_at: _timestamp_pb2.Timestamp
    ended_at: _timestamp_pb2.Timestamp
    checkpoint_id: str
    temporary: bool
    number: int
    note: bytes
    drained: str
    not_before: _timestamp_pb2.Timestamp
    started_at: _timestamp_pb2.Timestamp
    deadline: _timestamp_pb2.Timestamp
    has_input: bool
    usage: _containers.RepeatedCompositeFieldContainer[_usage_pb2.ModelUsage]
    decider: _user_pb2.Decider
    continued_from: str
    keep_pause: bool
    def __init__(self, id: _Optional[str] = ..., thread_id: _Optional[str] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ..., status: _Optional[_Union[RunStatus, str]] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., interrupts: _Optional[_Iterable[_Union[_graph_pb2.Interrupt, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., waiting: _Optional[_Iterable[_Union[Wait, _Mapping]]] = ..., metadata: _Optional[bytes] = ..., created_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., ended_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., checkpoint_id: _Optional[str] = ..., temporary: bool = ..., number: _Optional[int] = ..., note: _Optional[bytes] = ..., drained: _Optional[str] = ..., not_before: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., started_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., deadline: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., has_input: bool = ..., usage: _Optional[_Iterable[_Union[_usage_pb2.ModelUsage, _Mapping]]] = ..., decider: _Optional[_Union[_user_pb2.Decider, _Mapping]] = ..., continued_from: _Optional[str] = ..., keep_pause: bool = ...) -> None: ...

class Wait(_message.Message):
    __slots__ = ("kind", "pool", "detail", "advice", "heading", "urgency", "routine", "command")
    KIND_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    HEADING_FIELD_NUMBER: _ClassVar[int]
    URGENCY_FIELD_NUMBER: _ClassVar[int]
    ROUTINE_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    kind: WaitKind
    pool: str
    detail: str
    advice: str
    heading: str
    urgency: int
    routine: bool
    command: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, kind: _Optional[_Union[WaitKind, str]] = ..., pool: _Optional[str] = ..., detail: _Optional[str] = ..., advice: _Optional[str] = ..., heading: _Optional[str] = ..., urgency: _Optional[int] = ..., routine: bool = ..., command: _Optional[_Iterable[str]] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("id", "kind", "mode", "path", "step", "node", "task_id", "execution", "worker", "data", "interrupts", "cached", "error", "run", "checkpoint_id", "time", "queued_at", "output_unchanged", "stage", "has_arg")
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTS_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    QUEUED_AT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    HAS_ARG_FIELD_NUMBER: _ClassVar[int]
    id: int
    kind: EventKind
    mode: _graph_pb2.StreamMode
    path: _containers.RepeatedScalarFieldContainer[str]
    step: int
    node: str
    task_id: str
    execution: int
    worker: str
    data: bytes
    interrupts: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Interrupt]
    cached: bool
    error: _error_pb2.Error
    run: Run
    checkpoint_id: str
    time: _timestamp_pb2.Timestamp
    queued_at: _timestamp_pb2.Timestamp
    output_unchanged: bool
    stage: _stage_pb2.Stage
    has_arg: bool
    def __init__(self, id: _Optional[int] = ..., kind: _Optional[_Union[EventKind, str]] = ..., mode: _Optional[_Union[_graph_pb2.StreamMode, str]] = ..., path: _Optional[_Iterable[str]] = ..., step: _Optional[int] = ..., node: _Optional[str] = ..., task_id: _Optional[str] = ..., execution: _Optional[int] = ..., worker: _Optional[str] = ..., data: _Optional[bytes] = ..., interrupts: _Optional[_Iterable[_Union[_graph_pb2.Interrupt, _Mapping]]] = ..., cached: bool = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., run: _Optional[_Union[Run, _Mapping]] = ..., checkpoint_id: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., queued_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., output_unchanged: bool = ..., stage: _Optional[_Union[_stage_pb2.Stage, _Mapping]] = ..., has_arg: bool = ...) -> None: ...

class Thread(_message.Message):
    __slots__ = ("id", "status", "graph", "version", "metadata", "created_at", "updated_at", "retention", "run_id", "awaited_events", "kept_events", "deadline", "delayed_until", "usage", "held_runs", "cancelled")
    ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    AWAITED_EVENTS_FIELD_NUMBER: _ClassVar[int]
    KEPT_EVENTS_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    DELAYED_UNTIL_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    HELD_RUNS_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    id: str
    status: ThreadStatus
    graph: str
    version: str
    metadata: bytes
    created_at: _timestamp_pb2.Timestamp
    updated_at: _timestamp_pb2.Timestamp
    retention: Retention
    run_id: str
    awaited_events: _containers.RepeatedCompositeFieldContainer[_inbox_pb2.AwaitedEvent]
    kept_events: int
    deadline: _timestamp_pb2.Timestamp
    delayed_until: _timestamp_pb2.Timestamp
    usage: _containers.RepeatedCompositeFieldContainer[_usage_pb2.ModelUsage]
    held_runs: int
    cancelled: bool
    def __init__(self, id: _Optional[str] = ..., status: _Optional[_Union[ThreadStatus, str]] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ..., metadata: _Optional[bytes] = ..., created_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., updated_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., retention: _Optional[_Union[Retention, _Mapping]] = ..., run_id: _Optional[str] = ..., awaited_events: _Optional[_Iterable[_Union[_inbox_pb2.AwaitedEvent, _Mapping]]] = ..., kept_events: _Optional[int] = ..., deadline: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., delayed_until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., usage: _Optional[_Iterable[_Union[_usage_pb2.ModelUsage, _Mapping]]] = ..., held_runs: _Optional[int] = ..., cancelled: bool = ...) -> None: ...

class Retention(_message.Message):
    __slots__ = ("keep_checkpoints", "ttl", "trim_after")
    KEEP_CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    TRIM_AFTER_FIELD_NUMBER: _ClassVar[int]
    keep_checkpoints: int
    ttl: _duration_pb2.Duration
    trim_after: _duration_pb2.Duration
    def __init__(self, keep_checkpoints: _Optional[int] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., trim_after: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ThreadStorage(_message.Message):
    __slots__ = ("checkpoints", "values", "channels", "tasks")
    class ChannelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: RecordSizes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[RecordSizes, _Mapping]] = ...) -> None: ...
    CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    checkpoints: RecordSizes
    values: RecordSizes
    channels: _containers.MessageMap[str, RecordSizes]
    tasks: RecordSizes
    def __init__(self, checkpoints: _Optional[_Union[RecordSizes, _Mapping]] = ..., values: _Optional[_Union[RecordSizes, _Mapping]] = ..., channels: _Optional[_Mapping[str, RecordSizes]] = ..., tasks: _Optional[_Union[RecordSizes, _Mapping]] = ...) -> None: ...

class RecordSizes(_message.Message):
    __slots__ = ("count", "bytes")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    count: int
    bytes: int
    def __init__(self, count: _Optional[int] = ..., bytes: _Optional[int] = ...) -> None: ...

class State(_message.Message):
    __slots__ = ("values", "next", "tasks", "interrupts", "checkpoint", "parent", "step", "source", "created_at", "graph", "version", "run_id", "around", "invoked", "stamp", "decider", "alias", "metadata")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    AROUND_FIELD_NUMBER: _ClassVar[int]
    INVOKED_FIELD_NUMBER: _ClassVar[int]
    STAMP_FIELD_NUMBER: _ClassVar[int]
    DECIDER_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    values: bytes
    next: _containers.RepeatedScalarFieldContainer[str]
    tasks: _containers.RepeatedCompositeFieldContainer[TaskState]
    interrupts: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Interrupt]
    checkpoint: CheckpointRef
    parent: CheckpointRef
    step: int
    source: str
    created_at: _timestamp_pb2.Timestamp
    graph: str
    version: str
    run_id: str
    around: _containers.RepeatedCompositeFieldContainer[CheckpointRef]
    invoked: str
    stamp: str
    decider: _user_pb2.Decider
    alias: str
    metadata: bytes
    def __init__(self, values: _Optional[bytes] = ..., next: _Optional[_Iterable[str]] = ..., tasks: _Optional[_Iterable[_Union[TaskState, _Mapping]]] = ..., interrupts: _Optional[_Iterable[_Union[_graph_pb2.Interrupt, _Mapping]]] = ..., checkpoint: _Optional[_Union[CheckpointRef, _Mapping]] = ..., parent: _Optional[_Union[CheckpointRef, _Mapping]] = ..., step: _Optional[int] = ..., source: _Optional[str] = ..., created_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ..., run_id: _Optional[str] = ..., around: _Optional[_Iterable[_Union[CheckpointRef, _Mapping]]] = ..., invoked: _Optional[str] = ..., stamp: _Optional[str] = ..., decider: _Optional[_Union[_user_pb2.Decider, _Mapping]] = ..., alias: _Optional[str] = ..., metadata: _Optional[bytes] = ...) -> None: ...

class TaskState(_message.Message):
    __slots__ = ("id", "node", "result", "error", "interrupts", "checkpoint_ns", "state", "send", "questions", "attempts", "calls", "arg", "usage")
    ID_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_NS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SEND_FIELD_NUMBER: _ClassVar[int]
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    ARG_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    id: str
    node: str
    result: bytes
    error: _error_pb2.Error
    interrupts: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Interrupt]
    checkpoint_ns: str
    state: State
    send: int
    questions: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Question]
    attempts: _containers.RepeatedCompositeFieldContainer[Attempt]
    calls: _containers.RepeatedCompositeFieldContainer[TaskState]
    arg: bytes
    usage: _containers.RepeatedCompositeFieldContainer[_usage_pb2.ModelUsage]
    def __init__(self, id: _Optional[str] = ..., node: _Optional[str] = ..., result: _Optional[bytes] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., interrupts: _Optional[_Iterable[_Union[_graph_pb2.Interrupt, _Mapping]]] = ..., checkpoint_ns: _Optional[str] = ..., state: _Optional[_Union[State, _Mapping]] = ..., send: _Optional[int] = ..., questions: _Optional[_Iterable[_Union[_graph_pb2.Question, _Mapping]]] = ..., attempts: _Optional[_Iterable[_Union[Attempt, _Mapping]]] = ..., calls: _Optional[_Iterable[_Union[TaskState, _Mapping]]] = ..., arg: _Optional[bytes] = ..., usage: _Optional[_Iterable[_Union[_usage_pb2.ModelUsage, _Mapping]]] = ...) -> None: ...

class Attempt(_message.Message):
    __slots__ = ("number", "worker", "started_at", "ended_at", "error")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    ENDED_AT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    number: int
    worker: str
    started_at: _timestamp_pb2.Timestamp
    ended_at: _timestamp_pb2.Timestamp
    error: _error_pb2.Error
    def __init__(self, number: _Optional[int] = ..., worker: _Optional[str] = ..., started_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., ended_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ...) -> None: ...
