from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from stepmesh.v1 import error_pb2 as _error_pb2
from stepmesh.v1 import user_pb2 as _user_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Reducer(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REDUCER_UNSPECIFIED: _ClassVar[Reducer]
    REDUCER_OVERWRITE: _ClassVar[Reducer]
    REDUCER_APPEND: _ClassVar[Reducer]
    REDUCER_SUM: _ClassVar[Reducer]
    REDUCER_MAX: _ClassVar[Reducer]
    REDUCER_MERGE: _ClassVar[Reducer]
    REDUCER_MESSAGES: _ClassVar[Reducer]
    REDUCER_WORKER: _ClassVar[Reducer]

class Lifetime(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LIFETIME_UNSPECIFIED: _ClassVar[Lifetime]
    LIFETIME_STEP: _ClassVar[Lifetime]
    LIFETIME_RUN: _ClassVar[Lifetime]

class StreamMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STREAM_MODE_UNSPECIFIED: _ClassVar[StreamMode]
    STREAM_MODE_VALUES: _ClassVar[StreamMode]
    STREAM_MODE_UPDATES: _ClassVar[StreamMode]
    STREAM_MODE_MESSAGES: _ClassVar[StreamMode]
    STREAM_MODE_CUSTOM: _ClassVar[StreamMode]
    STREAM_MODE_TASKS: _ClassVar[StreamMode]
    STREAM_MODE_CHECKPOINTS: _ClassVar[StreamMode]
    STREAM_MODE_DEBUG: _ClassVar[StreamMode]
    STREAM_MODE_EVENTS: _ClassVar[StreamMode]
REDUCER_UNSPECIFIED: Reducer
REDUCER_OVERWRITE: Reducer
REDUCER_APPEND: Reducer
REDUCER_SUM: Reducer
REDUCER_MAX: Reducer
REDUCER_MERGE: Reducer
REDUCER_MESSAGES: Reducer
REDUCER_WORKER: Reducer
LIFETIME_UNSPECIFIED: Lifetime
LIFETIME_STEP: Lifetime
LIFETIME_RUN: Lifetime
STREAM_MODE_UNSPECIFIED: StreamMode
STREAM_MODE_VALUES: StreamMode
STREAM_MODE_UPDATES: StreamMode
STREAM_MODE_MESSAGES: StreamMode
STREAM_MODE_CUSTOM: StreamMode
STREAM_MODE_TASKS: StreamMode
STREAM_MODE_CHECKPOINTS: StreamMode
STREAM_MODE_DEBUG: StreamMode
STREAM_MODE_EVENTS: StreamMode

class GraphSpec(_message.Message):
    __slots__ = ("name", "revision", "channels", "nodes", "joins", "input", "output", "interrupt_before", "interrupt_after", "recursion_limit", "pool", "context_schema", "tagged_values", "factory", "invoked", "build", "made_with", "migrations")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    JOINS_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    INTERRUPT_BEFORE_FIELD_NUMBER: _ClassVar[int]
    INTERRUPT_AFTER_FIELD_NUMBER: _ClassVar[int]
    RECURSION_LIMIT_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    TAGGED_VALUES_FIELD_NUMBER: _ClassVar[int]
    FACTORY_FIELD_NUMBER: _ClassVar[int]
    INVOKED_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    MADE_WITH_FIELD_NUMBER: _ClassVar[int]
    MIGRATIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    revision: str
    channels: _containers.RepeatedCompositeFieldContainer[ChannelSpec]
    nodes: _containers.RepeatedCompositeFieldContainer[NodeSpec]
    joins: _containers.RepeatedCompositeFieldContainer[JoinSpec]
    input: Selection
    output: Selection
    interrupt_before: _containers.RepeatedScalarFieldContainer[str]
    interrupt_after: _containers.RepeatedScalarFieldContainer[str]
    recursion_limit: int
    pool: str
    context_schema: bytes
    tagged_values: bool
    factory: bool
    invoked: bool
    build: str
    made_with: str
    migrations: _containers.RepeatedCompositeFieldContainer[Migration]
    def __init__(self, name: _Optional[str] = ..., revision: _Optional[str] = ..., channels: _Optional[_Iterable[_Union[ChannelSpec, _Mapping]]] = ..., nodes: _Optional[_Iterable[_Union[NodeSpec, _Mapping]]] = ..., joins: _Optional[_Iterable[_Union[JoinSpec, _Mapping]]] = ..., input: _Optional[_Union[Selection, _Mapping]] = ..., output: _Optional[_Union[Selection, _Mapping]] = ..., interrupt_before: _Optional[_Iterable[str]] = ..., interrupt_after: _Optional[_Iterable[str]] = ..., recursion_limit: _Optional[int] = ..., pool: _Optional[str] = ..., context_schema: _Optional[bytes] = ..., tagged_values: bool = ..., factory: bool = ..., invoked: bool = ..., build: _Optional[str] = ..., made_with: _Optional[str] = ..., migrations: _Optional[_Iterable[_Union[Migration, _Mapping]]] = ...) -> None: ...

class Migration(_message.Message):
    __slots__ = ("name", "renamed_nodes", "only_renames", "hosted_by_name")
    class RenamedNodesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    RENAMED_NODES_FIELD_NUMBER: _ClassVar[int]
    ONLY_RENAMES_FIELD_NUMBER: _ClassVar[int]
    HOSTED_BY_NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    renamed_nodes: _containers.ScalarMap[str, str]
    only_renames: bool
    hosted_by_name: bool
    def __init__(self, name: _Optional[str] = ..., renamed_nodes: _Optional[_Mapping[str, str]] = ..., only_renames: bool = ..., hosted_by_name: bool = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ("channels", "bare")
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    BARE_FIELD_NUMBER: _ClassVar[int]
    channels: _containers.RepeatedScalarFieldContainer[str]
    bare: bool
    def __init__(self, channels: _Optional[_Iterable[str]] = ..., bare: bool = ...) -> None: ...

class ChannelSpec(_message.Message):
    __slots__ = ("name", "reducer", "initial", "lifetime", "schema", "hidden", "eager_removal", "value_schema")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REDUCER_FIELD_NUMBER: _ClassVar[int]
    INITIAL_FIELD_NUMBER: _ClassVar[int]
    LIFETIME_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    EAGER_REMOVAL_FIELD_NUMBER: _ClassVar[int]
    VALUE_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    name: str
    reducer: Reducer
    initial: bytes
    lifetime: Lifetime
    schema: bytes
    hidden: bool
    eager_removal: bool
    value_schema: bytes
    def __init__(self, name: _Optional[str] = ..., reducer: _Optional[_Union[Reducer, str]] = ..., initial: _Optional[bytes] = ..., lifetime: _Optional[_Union[Lifetime, str]] = ..., schema: _Optional[bytes] = ..., hidden: bool = ..., eager_removal: bool = ..., value_schema: _Optional[bytes] = ...) -> None: ...

class NodeSpec(_message.Message):
    __slots__ = ("name", "edges", "routed", "destinations", "defer", "pool", "retry", "timeouts", "error_handler", "subgraph", "callable", "hosted_by_name", "hidden", "metadata", "open_ended", "routes", "tool", "keep_writes", "asks_about")
    NAME_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    ROUTED_FIELD_NUMBER: _ClassVar[int]
    DESTINATIONS_FIELD_NUMBER: _ClassVar[int]
    DEFER_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUTS_FIELD_NUMBER: _ClassVar[int]
    ERROR_HANDLER_FIELD_NUMBER: _ClassVar[int]
    SUBGRAPH_FIELD_NUMBER: _ClassVar[int]
    CALLABLE_FIELD_NUMBER: _ClassVar[int]
    HOSTED_BY_NAME_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    OPEN_ENDED_FIELD_NUMBER: _ClassVar[int]
    ROUTES_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    KEEP_WRITES_FIELD_NUMBER: _ClassVar[int]
    ASKS_ABOUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    edges: _containers.RepeatedScalarFieldContainer[str]
    routed: bool
    destinations: _containers.RepeatedCompositeFieldContainer[Destination]
    defer: bool
    pool: str
    retry: _containers.RepeatedCompositeFieldContainer[RetryPolicy]
    timeouts: Timeouts
    error_handler: str
    subgraph: GraphSpec
    callable: bool
    hosted_by_name: bool
    hidden: bool
    metadata: bytes
    open_ended: bool
    routes: _containers.RepeatedCompositeFieldContainer[Route]
    tool: ToolStep
    keep_writes: bool
    asks_about: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., edges: _Optional[_Iterable[str]] = ..., routed: bool = ..., destinations: _Optional[_Iterable[_Union[Destination, _Mapping]]] = ..., defer: bool = ..., pool: _Optional[str] = ..., retry: _Optional[_Iterable[_Union[RetryPolicy, _Mapping]]] = ..., timeouts: _Optional[_Union[Timeouts, _Mapping]] = ..., error_handler: _Optional[str] = ..., subgraph: _Optional[_Union[GraphSpec, _Mapping]] = ..., callable: bool = ..., hosted_by_name: bool = ..., hidden: bool = ..., metadata: _Optional[bytes] = ..., open_ended: bool = ..., routes: _Optional[_Iterable[_Union[Route, _Mapping]]] = ..., tool: _Optional[_Union[ToolStep, _Mapping]] = ..., keep_writes: bool = ..., asks_about: _Optional[_Iterable[str]] = ...) -> None: ...

class Route(_message.Message):
    __slots__ = ("expression", "paths")
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    expression: str
    paths: _containers.RepeatedCompositeFieldContainer[Destination]
    def __init__(self, expression: _Optional[str] = ..., paths: _Optional[_Iterable[_Union[Destination, _Mapping]]] = ...) -> None: ...

class ToolStep(_message.Message):
    __slots__ = ("tool", "arguments", "result")
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    tool: str
    arguments: str
    result: str
    def __init__(self, tool: _Optional[str] = ..., arguments: _Optional[str] = ..., result: _Optional[str] = ...) -> None: ...

class Destination(_message.Message):
    __slots__ = ("node", "label")
    NODE_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    node: str
    label: str
    def __init__(self, node: _Optional[str] = ..., label: _Optional[str] = ...) -> None: ...

class JoinSpec(_message.Message):
    __slots__ = ("sources", "target")
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    sources: _containers.RepeatedScalarFieldContainer[str]
    target: str
    def __init__(self, sources: _Optional[_Iterable[str]] = ..., target: _Optional[str] = ...) -> None: ...

class RetryPolicy(_message.Message):
    __slots__ = ("max_attempts", "initial_interval", "backoff_factor", "max_interval", "jitter")
    MAX_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    INITIAL_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    BACKOFF_FACTOR_FIELD_NUMBER: _ClassVar[int]
    MAX_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    JITTER_FIELD_NUMBER: _ClassVar[int]
    max_attempts: int
    initial_interval: _duration_pb2.Duration
    backoff_factor: float
    max_interval: _duration_pb2.Duration
    jitter: bool
    def __init__(self, max_attempts: _Optional[int] = ..., initial_interval: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., backoff_factor: _Optional[float] = ..., max_interval: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., jitter: bool = ...) -> None: ...

class Timeouts(_message.Message):
    __slots__ = ("run", "idle")
    RUN_FIELD_NUMBER: _ClassVar[int]
    IDLE_FIELD_NUMBER: _ClassVar[int]
    run: _duration_pb2.Duration
    idle: _duration_pb2.Duration
    def __init__(self, run: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., idle: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Write(_message.Message):
    __slots__ = ("channel", "value", "pieces")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    channel: str
    value: bytes
    pieces: _containers.RepeatedCompositeFieldContainer[Piece]
    def __init__(self, channel: _Optional[str] = ..., value: _Optional[bytes] = ..., pieces: _Optional[_Iterable[_Union[Piece, _Mapping]]] = ...) -> None: ...

class Send(_message.Message):
    __slots__ = ("node", "arg", "pieces")
    NODE_FIELD_NUMBER: _ClassVar[int]
    ARG_FIELD_NUMBER: _ClassVar[int]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    node: str
    arg: bytes
    pieces: _containers.RepeatedCompositeFieldContainer[Piece]
    def __init__(self, node: _Optional[str] = ..., arg: _Optional[bytes] = ..., pieces: _Optional[_Iterable[_Union[Piece, _Mapping]]] = ...) -> None: ...

class Piece(_message.Message):
    __slots__ = ("channel", "source", "offset", "length", "insert")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    INSERT_FIELD_NUMBER: _ClassVar[int]
    channel: str
    source: int
    offset: int
    length: int
    insert: bytes
    def __init__(self, channel: _Optional[str] = ..., source: _Optional[int] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ..., insert: _Optional[bytes] = ...) -> None: ...

class Update(_message.Message):
    __slots__ = ("writes", "goto", "sends")
    WRITES_FIELD_NUMBER: _ClassVar[int]
    GOTO_FIELD_NUMBER: _ClassVar[int]
    SENDS_FIELD_NUMBER: _ClassVar[int]
    writes: _containers.RepeatedCompositeFieldContainer[Write]
    goto: _containers.RepeatedScalarFieldContainer[str]
    sends: _containers.RepeatedCompositeFieldContainer[Send]
    def __init__(self, writes: _Optional[_Iterable[_Union[Write, _Mapping]]] = ..., goto: _Optional[_Iterable[str]] = ..., sends: _Optional[_Iterable[_Union[Send, _Mapping]]] = ...) -> None: ...

class Interrupt(_message.Message):
    __slots__ = ("id", "value", "task_id", "node", "answer_schema", "refusal", "timeout", "deadline")
    ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    ANSWER_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    id: str
    value: bytes
    task_id: str
    node: str
    answer_schema: bytes
    refusal: _error_pb2.Error
    timeout: QuestionTimeout
    deadline: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., value: _Optional[bytes] = ..., task_id: _Optional[str] = ..., node: _Optional[str] = ..., answer_schema: _Optional[bytes] = ..., refusal: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., timeout: _Optional[_Union[QuestionTimeout, _Mapping]] = ..., deadline: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class QuestionTimeout(_message.Message):
    __slots__ = ("after", "default_answer")
    AFTER_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_ANSWER_FIELD_NUMBER: _ClassVar[int]
    after: _duration_pb2.Duration
    default_answer: bytes
    def __init__(self, after: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., default_answer: _Optional[bytes] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("interrupt", "answer", "latest", "lapsed", "decider")
    INTERRUPT_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    LAPSED_FIELD_NUMBER: _ClassVar[int]
    DECIDER_FIELD_NUMBER: _ClassVar[int]
    interrupt: Interrupt
    answer: bytes
    latest: bool
    lapsed: bool
    decider: _user_pb2.Decider
    def __init__(self, interrupt: _Optional[_Union[Interrupt, _Mapping]] = ..., answer: _Optional[bytes] = ..., latest: bool = ..., lapsed: bool = ..., decider: _Optional[_Union[_user_pb2.Decider, _Mapping]] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("interrupt_id", "value", "lapsed")
    INTERRUPT_ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LAPSED_FIELD_NUMBER: _ClassVar[int]
    interrupt_id: str
    value: bytes
    lapsed: bool
    def __init__(self, interrupt_id: _Optional[str] = ..., value: _Optional[bytes] = ..., lapsed: bool = ...) -> None: ...
