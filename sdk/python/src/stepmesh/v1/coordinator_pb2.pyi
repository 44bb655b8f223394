from google.protobuf import timestamp_pb2 as _timestamp_pb2
from stepmesh.v1 import assistant_pb2 as _assistant_pb2
from stepmesh.v1 import checkpoint_pb2 as _checkpoint_pb2
from stepmesh.v1 import error_pb2 as _error_pb2
from stepmesh.v1 import foreign_pb2 as _foreign_pb2
from stepmesh.v1 import graph_pb2 as _graph_pb2
from stepmesh.v1 import inbox_pb2 as _inbox_pb2
from stepmesh.v1 import item_pb2 as _item_pb2
from stepmesh.v1 import limit_pb2 as _limit_pb2
from stepmesh.v1 import project_pb2 as _project_pb2
from stepmesh.v1 import schedule_pb2 as _schedule_pb2
from stepmesh.v1 import thread_pb2 as _thread_pb2
from stepmesh.v1 import tool_pb2 as _tool_pb2
from stepmesh.v1 import user_pb2 as _user_pb2
from stepmesh.v1 import webhook_pb2 as _webhook_pb2
from stepmesh.v1 import worker_pb2 as _worker_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ThreadOrder(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    THREAD_ORDER_UNSPECIFIED: _ClassVar[ThreadOrder]
    THREAD_ORDER_CREATED: _ClassVar[ThreadOrder]
    THREAD_ORDER_UPDATED: _ClassVar[ThreadOrder]

class SharedKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SHARED_KIND_UNSPECIFIED: _ClassVar[SharedKind]
    SHARED_KIND_GRAPH: _ClassVar[SharedKind]
    SHARED_KIND_TOOL: _ClassVar[SharedKind]
    SHARED_KIND_ASSISTANT: _ClassVar[SharedKind]
    SHARED_KIND_ITEM: _ClassVar[SharedKind]
    SHARED_KIND_SCHEDULE: _ClassVar[SharedKind]
    SHARED_KIND_LIMIT: _ClassVar[SharedKind]
    SHARED_KIND_WEBHOOK_SECRET: _ClassVar[SharedKind]
    SHARED_KIND_DELIVERY: _ClassVar[SharedKind]
THREAD_ORDER_UNSPECIFIED: ThreadOrder
THREAD_ORDER_CREATED: ThreadOrder
THREAD_ORDER_UPDATED: ThreadOrder
SHARED_KIND_UNSPECIFIED: SharedKind
SHARED_KIND_GRAPH: SharedKind
SHARED_KIND_TOOL: SharedKind
SHARED_KIND_ASSISTANT: SharedKind
SHARED_KIND_ITEM: SharedKind
SHARED_KIND_SCHEDULE: SharedKind
SHARED_KIND_LIMIT: SharedKind
SHARED_KIND_WEBHOOK_SECRET: SharedKind
SHARED_KIND_DELIVERY: SharedKind

class InvokeRequest(_message.Message):
    __slots__ = ("namespace", "run", "cancel_on_disconnect")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    CANCEL_ON_DISCONNECT_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    run: _thread_pb2.RunRequest
    cancel_on_disconnect: bool
    def __init__(self, namespace: _Optional[str] = ..., run: _Optional[_Union[_thread_pb2.RunRequest, _Mapping]] = ..., cancel_on_disconnect: bool = ...) -> None: ...

class InvokeResponse(_message.Message):
    __slots__ = ("run", "output")
    RUN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    run: _thread_pb2.Run
    output: bytes
    def __init__(self, run: _Optional[_Union[_thread_pb2.Run, _Mapping]] = ..., output: _Optional[bytes] = ...) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ("namespace", "run", "cancel_on_disconnect", "after_id")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    CANCEL_ON_DISCONNECT_FIELD_NUMBER: _ClassVar[int]
    AFTER_ID_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    run: _thread_pb2.RunRequest
    cancel_on_disconnect: bool
    after_id: int
    def __init__(self, namespace: _Optional[str] = ..., run: _Optional[_Union[_thread_pb2.RunRequest, _Mapping]] = ..., cancel_on_disconnect: bool = ..., after_id: _Optional[int] = ...) -> None: ...

class StreamResponse(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[_thread_pb2.Event]
    def __init__(self, events: _Optional[_Iterable[_Union[_thread_pb2.Event, _Mapping]]] = ...) -> None: ...

class StartRunRequest(_message.Message):
    __slots__ = ("namespace", "run")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    run: _thread_pb2.RunRequest
    def __init__(self, namespace: _Optional[str] = ..., run: _Optional[_Union[_thread_pb2.RunRequest, _Mapping]] = ...) -> None: ...

class StartRunResponse(_message.Message):
    __slots__ = ("run",)
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: _thread_pb2.Run
    def __init__(self, run: _Optional[_Union[_thread_pb2.Run, _Mapping]] = ...) -> None: ...

class GetRunRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "run_id", "with_input")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    WITH_INPUT_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    run_id: str
    with_input: bool
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., run_id: _Optional[str] = ..., with_input: bool = ...) -> None: ...

class GetRunResponse(_message.Message):
    __slots__ = ("run", "input")
    RUN_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    run: _thread_pb2.Run
    input: bytes
    def __init__(self, run: _Optional[_Union[_thread_pb2.Run, _Mapping]] = ..., input: _Optional[bytes] = ...) -> None: ...

class ListRunsRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "limit", "page_token")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    limit: int
    page_token: str
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., limit: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListRunsResponse(_message.Message):
    __slots__ = ("runs", "next_page_token")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[_thread_pb2.Run]
    next_page_token: str
    def __init__(self, runs: _Optional[_Iterable[_Union[_thread_pb2.Run, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class JoinRunRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "run_id")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    run_id: str
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., run_id: _Optional[str] = ...) -> None: ...

class JoinRunResponse(_message.Message):
    __slots__ = ("run", "output")
    RUN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    run: _thread_pb2.Run
    output: bytes
    def __init__(self, run: _Optional[_Union[_thread_pb2.Run, _Mapping]] = ..., output: _Optional[bytes] = ...) -> None: ...

class WatchRunRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "run_id", "after_id", "stream_modes", "stream_subgraphs", "without_state", "only_new")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    AFTER_ID_FIELD_NUMBER: _ClassVar[int]
    STREAM_MODES_FIELD_NUMBER: _ClassVar[int]
    STREAM_SUBGRAPHS_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_STATE_FIELD_NUMBER: _ClassVar[int]
    ONLY_NEW_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    run_id: str
    after_id: int
    stream_modes: _containers.RepeatedScalarFieldContainer[_graph_pb2.StreamMode]
    stream_subgraphs: bool
    without_state: bool
    only_new: bool
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., run_id: _Optional[str] = ..., after_id: _Optional[int] = ..., stream_modes: _Optional[_Iterable[_Union[_graph_pb2.StreamMode, str]]] = ..., stream_subgraphs: bool = ..., without_state: bool = ..., only_new: bool = ...) -> None: ...

class WatchRunResponse(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[_thread_pb2.Event]
    def __init__(self, events: _Optional[_Iterable[_Union[_thread_pb2.Event, _Mapping]]] = ...) -> None: ...

class CancelRunRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "run_id", "rollback", "filter", "drain", "only_if_queued")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    ROLLBACK_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    DRAIN_FIELD_NUMBER: _ClassVar[int]
    ONLY_IF_QUEUED_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    run_id: str
    rollback: bool
    filter: bytes
    drain: str
    only_if_queued: bool
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., run_id: _Optional[str] = ..., rollback: bool = ..., filter: _Optional[bytes] = ..., drain: _Optional[str] = ..., only_if_queued: bool = ...) -> None: ...

class CancelRunResponse(_message.Message):
    __slots__ = ("run",)
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: _thread_pb2.Run
    def __init__(self, run: _Optional[_Union[_thread_pb2.Run, _Mapping]] = ...) -> None: ...

class DeleteRunRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "run_id", "filter")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    run_id: str
    filter: bytes
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., run_id: _Optional[str] = ..., filter: _Optional[bytes] = ...) -> None: ...

class DeleteRunResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStateRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "checkpoint", "subgraphs", "with_arg_of")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    SUBGRAPHS_FIELD_NUMBER: _ClassVar[int]
    WITH_ARG_OF_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    checkpoint: _thread_pb2.CheckpointRef
    subgraphs: bool
    with_arg_of: str
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., checkpoint: _Optional[_Union[_thread_pb2.CheckpointRef, _Mapping]] = ..., subgraphs: bool = ..., with_arg_of: _Optional[str] = ...) -> None: ...

class GetStateResponse(_message.Message):
    __slots__ = ("state",)
    STATE_FIELD_NUMBER: _ClassVar[int]
    state: _thread_pb2.State
    def __init__(self, state: _Optional[_Union[_thread_pb2.State, _Mapping]] = ...) -> None: ...

class UpdateStateRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "graph", "values", "as_node", "checkpoint", "idempotency_key", "filter", "built_from", "goto", "sends", "beside", "version", "if_unchanged", "decider")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    AS_NODE_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    BUILT_FROM_FIELD_NUMBER: _ClassVar[int]
    GOTO_FIELD_NUMBER: _ClassVar[int]
    SENDS_FIELD_NUMBER: _ClassVar[int]
    BESIDE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    IF_UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    DECIDER_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    graph: str
    values: bytes
    as_node: str
    checkpoint: _thread_pb2.CheckpointRef
    idempotency_key: str
    filter: bytes
    built_from: _worker_pb2.BuildSettings
    goto: _containers.RepeatedScalarFieldContainer[str]
    sends: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Send]
    beside: _containers.RepeatedCompositeFieldContainer[NodeUpdate]
    version: str
    if_unchanged: str
    decider: _user_pb2.Decider
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., graph: _Optional[str] = ..., values: _Optional[bytes] = ..., as_node: _Optional[str] = ..., checkpoint: _Optional[_Union[_thread_pb2.CheckpointRef, _Mapping]] = ..., idempotency_key: _Optional[str] = ..., filter: _Optional[bytes] = ..., built_from: _Optional[_Union[_worker_pb2.BuildSettings, _Mapping]] = ..., goto: _Optional[_Iterable[str]] = ..., sends: _Optional[_Iterable[_Union[_graph_pb2.Send, _Mapping]]] = ..., beside: _Optional[_Iterable[_Union[NodeUpdate, _Mapping]]] = ..., version: _Optional[str] = ..., if_unchanged: _Optional[str] = ..., decider: _Optional[_Union[_user_pb2.Decider, _Mapping]] = ...) -> None: ...

class NodeUpdate(_message.Message):
    __slots__ = ("as_node", "values", "goto", "sends")
    AS_NODE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    GOTO_FIELD_NUMBER: _ClassVar[int]
    SENDS_FIELD_NUMBER: _ClassVar[int]
    as_node: str
    values: bytes
    goto: _containers.RepeatedScalarFieldContainer[str]
    sends: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Send]
    def __init__(self, as_node: _Optional[str] = ..., values: _Optional[bytes] = ..., goto: _Optional[_Iterable[str]] = ..., sends: _Optional[_Iterable[_Union[_graph_pb2.Send, _Mapping]]] = ...) -> None: ...

class UpdateStateResponse(_message.Message):
    __slots__ = ("checkpoint",)
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    checkpoint: _thread_pb2.CheckpointRef
    def __init__(self, checkpoint: _Optional[_Union[_thread_pb2.CheckpointRef, _Mapping]] = ...) -> None: ...

class ListHistoryRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "checkpoint_ns", "limit", "page_token", "without_values", "with_brief_args")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_NS_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_VALUES_FIELD_NUMBER: _ClassVar[int]
    WITH_BRIEF_ARGS_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    checkpoint_ns: str
    limit: int
    page_token: str
    without_values: bool
    with_brief_args: bool
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., checkpoint_ns: _Optional[str] = ..., limit: _Optional[int] = ..., page_token: _Optional[str] = ..., without_values: bool = ..., with_brief_args: bool = ...) -> None: ...

class ListHistoryResponse(_message.Message):
    __slots__ = ("states", "next_page_token")
    STATES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedCompositeFieldContainer[_thread_pb2.State]
    next_page_token: str
    def __init__(self, states: _Optional[_Iterable[_Union[_thread_pb2.State, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class PutThreadRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "metadata", "retention", "create_only", "filter", "trim")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    CREATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    TRIM_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    metadata: bytes
    retention: _thread_pb2.Retention
    create_only: bool
    filter: bytes
    trim: bool
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., metadata: _Optional[bytes] = ..., retention: _Optional[_Union[_thread_pb2.Retention, _Mapping]] = ..., create_only: bool = ..., filter: _Optional[bytes] = ..., trim: bool = ...) -> None: ...

class PutThreadResponse(_message.Message):
    __slots__ = ("thread",)
    THREAD_FIELD_NUMBER: _ClassVar[int]
    thread: _thread_pb2.Thread
    def __init__(self, thread: _Optional[_Union[_thread_pb2.Thread, _Mapping]] = ...) -> None: ...

class GetThreadRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "with_storage")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    WITH_STORAGE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    with_storage: bool
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., with_storage: bool = ...) -> None: ...

class GetThreadResponse(_message.Message):
    __slots__ = ("thread", "storage")
    THREAD_FIELD_NUMBER: _ClassVar[int]
    STORAGE_FIELD_NUMBER: _ClassVar[int]
    thread: _thread_pb2.Thread
    storage: _thread_pb2.ThreadStorage
    def __init__(self, thread: _Optional[_Union[_thread_pb2.Thread, _Mapping]] = ..., storage: _Optional[_Union[_thread_pb2.ThreadStorage, _Mapping]] = ...) -> None: ...

class SearchThreadsRequest(_message.Message):
    __slots__ = ("namespace", "status", "graph", "version", "metadata", "limit", "page_token", "id_contains", "order", "oldest_first", "offset", "unseen_runs", "text", "stranded", "cancelled")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ID_CONTAINS_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    OLDEST_FIRST_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    UNSEEN_RUNS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    STRANDED_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    status: _thread_pb2.ThreadStatus
    graph: str
    version: str
    metadata: bytes
    limit: int
    page_token: str
    id_contains: str
    order: ThreadOrder
    oldest_first: bool
    offset: int
    unseen_runs: bool
    text: str
    stranded: bool
    cancelled: bool
    def __init__(self, namespace: _Optional[str] = ..., status: _Optional[_Union[_thread_pb2.ThreadStatus, str]] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ..., metadata: _Optional[bytes] = ..., limit: _Optional[int] = ..., page_token: _Optional[str] = ..., id_contains: _Optional[str] = ..., order: _Optional[_Union[ThreadOrder, str]] = ..., oldest_first: bool = ..., offset: _Optional[int] = ..., unseen_runs: bool = ..., text: _Optional[str] = ..., stranded: bool = ..., cancelled: bool = ...) -> None: ...

class SearchThreadsResponse(_message.Message):
    __slots__ = ("threads", "next_page_token", "matched_runs")
    class MatchedRunsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    THREADS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MATCHED_RUNS_FIELD_NUMBER: _ClassVar[int]
    threads: _containers.RepeatedCompositeFieldContainer[_thread_pb2.Thread]
    next_page_token: str
    matched_runs: _containers.ScalarMap[str, str]
    def __init__(self, threads: _Optional[_Iterable[_Union[_thread_pb2.Thread, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., matched_runs: _Optional[_Mapping[str, str]] = ...) -> None: ...

class CountThreadsRequest(_message.Message):
    __slots__ = ("namespace", "status", "graph", "version", "metadata")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    status: _thread_pb2.ThreadStatus
    graph: str
    version: str
    metadata: bytes
    def __init__(self, namespace: _Optional[str] = ..., status: _Optional[_Union[_thread_pb2.ThreadStatus, str]] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ..., metadata: _Optional[bytes] = ...) -> None: ...

class CountThreadsResponse(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class CopyThreadRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "new_thread_id", "idempotency_key", "filter", "metadata", "withhold_settings")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    NEW_THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    WITHHOLD_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    new_thread_id: str
    idempotency_key: str
    filter: bytes
    metadata: bytes
    withhold_settings: bool
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., new_thread_id: _Optional[str] = ..., idempotency_key: _Optional[str] = ..., filter: _Optional[bytes] = ..., metadata: _Optional[bytes] = ..., withhold_settings: bool = ...) -> None: ...

class CopyThreadResponse(_message.Message):
    __slots__ = ("thread",)
    THREAD_FIELD_NUMBER: _ClassVar[int]
    thread: _thread_pb2.Thread
    def __init__(self, thread: _Optional[_Union[_thread_pb2.Thread, _Mapping]] = ...) -> None: ...

class DeleteThreadRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "filter")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    filter: bytes
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., filter: _Optional[bytes] = ...) -> None: ...

class DeleteThreadResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExportThreadRequest(_message.Message):
    __slots__ = ("namespace", "thread_id")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ...) -> None: ...

class ExportThreadResponse(_message.Message):
    __slots__ = ("part",)
    PART_FIELD_NUMBER: _ClassVar[int]
    part: ThreadPart
    def __init__(self, part: _Optional[_Union[ThreadPart, _Mapping]] = ...) -> None: ...

class ImportThreadRequest(_message.Message):
    __slots__ = ("namespace", "part", "restore")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    RESTORE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    part: ThreadPart
    restore: bool
    def __init__(self, namespace: _Optional[str] = ..., part: _Optional[_Union[ThreadPart, _Mapping]] = ..., restore: bool = ...) -> None: ...

class ImportThreadResponse(_message.Message):
    __slots__ = ("thread",)
    THREAD_FIELD_NUMBER: _ClassVar[int]
    thread: _thread_pb2.Thread
    def __init__(self, thread: _Optional[_Union[_thread_pb2.Thread, _Mapping]] = ...) -> None: ...

class ThreadPart(_message.Message):
    __slots__ = ("thread_id", "records", "specs", "total_records")
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    SPECS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_RECORDS_FIELD_NUMBER: _ClassVar[int]
    thread_id: str
    records: _containers.RepeatedCompositeFieldContainer[_checkpoint_pb2.Entry]
    specs: _containers.RepeatedCompositeFieldContainer[_graph_pb2.GraphSpec]
    total_records: int
    def __init__(self, thread_id: _Optional[str] = ..., records: _Optional[_Iterable[_Union[_checkpoint_pb2.Entry, _Mapping]]] = ..., specs: _Optional[_Iterable[_Union[_graph_pb2.GraphSpec, _Mapping]]] = ..., total_records: _Optional[int] = ...) -> None: ...

class BackUpThreadRequest(_message.Message):
    __slots__ = ("namespace", "thread_id")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ...) -> None: ...

class BackUpThreadResponse(_message.Message):
    __slots__ = ("part",)
    PART_FIELD_NUMBER: _ClassVar[int]
    part: ThreadPart
    def __init__(self, part: _Optional[_Union[ThreadPart, _Mapping]] = ...) -> None: ...

class ExportSharedRequest(_message.Message):
    __slots__ = ("namespace",)
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    def __init__(self, namespace: _Optional[str] = ...) -> None: ...

class ExportSharedResponse(_message.Message):
    __slots__ = ("part",)
    PART_FIELD_NUMBER: _ClassVar[int]
    part: SharedPart
    def __init__(self, part: _Optional[_Union[SharedPart, _Mapping]] = ...) -> None: ...

class BackUpSharedRequest(_message.Message):
    __slots__ = ("namespace",)
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    def __init__(self, namespace: _Optional[str] = ...) -> None: ...

class BackUpSharedResponse(_message.Message):
    __slots__ = ("part",)
    PART_FIELD_NUMBER: _ClassVar[int]
    part: SharedPart
    def __init__(self, part: _Optional[_Union[SharedPart, _Mapping]] = ...) -> None: ...

class ImportSharedRequest(_message.Message):
    __slots__ = ("namespace", "part")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    part: SharedPart
    def __init__(self, namespace: _Optional[str] = ..., part: _Optional[_Union[SharedPart, _Mapping]] = ...) -> None: ...

class ImportSharedResponse(_message.Message):
    __slots__ = ("skipped",)
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    skipped: int
    def __init__(self, skipped: _Optional[int] = ...) -> None: ...

class CheckForeignThreadRequest(_message.Message):
    __slots__ = ("namespace", "thread")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread: _foreign_pb2.ForeignThread
    def __init__(self, namespace: _Optional[str] = ..., thread: _Optional[_Union[_foreign_pb2.ForeignThread, _Mapping]] = ...) -> None: ...

class CheckForeignThreadResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: _foreign_pb2.ImportOutcome
    def __init__(self, outcome: _Optional[_Union[_foreign_pb2.ImportOutcome, str]] = ...) -> None: ...

class ImportForeignThreadRequest(_message.Message):
    __slots__ = ("namespace", "thread", "checkpoints", "status", "accept")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ACCEPT_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread: _foreign_pb2.ForeignThread
    checkpoints: _foreign_pb2.ForeignCheckpoints
    status: _thread_pb2.ThreadStatus
    accept: bool
    def __init__(self, namespace: _Optional[str] = ..., thread: _Optional[_Union[_foreign_pb2.ForeignThread, _Mapping]] = ..., checkpoints: _Optional[_Union[_foreign_pb2.ForeignCheckpoints, _Mapping]] = ..., status: _Optional[_Union[_thread_pb2.ThreadStatus, str]] = ..., accept: bool = ...) -> None: ...

class ImportForeignThreadResponse(_message.Message):
    __slots__ = ("states", "shown", "outcome")
    STATES_FIELD_NUMBER: _ClassVar[int]
    SHOWN_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedCompositeFieldContainer[_thread_pb2.State]
    shown: bool
    outcome: _foreign_pb2.ImportOutcome
    def __init__(self, states: _Optional[_Iterable[_Union[_thread_pb2.State, _Mapping]]] = ..., shown: bool = ..., outcome: _Optional[_Union[_foreign_pb2.ImportOutcome, str]] = ...) -> None: ...

class ImportForeignItemsRequest(_message.Message):
    __slots__ = ("namespace", "items", "dry_run")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    items: _containers.RepeatedCompositeFieldContainer[_foreign_pb2.ForeignItem]
    dry_run: bool
    def __init__(self, namespace: _Optional[str] = ..., items: _Optional[_Iterable[_Union[_foreign_pb2.ForeignItem, _Mapping]]] = ..., dry_run: bool = ...) -> None: ...

class ImportForeignItemsResponse(_message.Message):
    __slots__ = ("items",)
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ImportedItem]
    def __init__(self, items: _Optional[_Iterable[_Union[ImportedItem, _Mapping]]] = ...) -> None: ...

class ImportedItem(_message.Message):
    __slots__ = ("outcome", "error", "stored")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    outcome: _foreign_pb2.ImportOutcome
    error: _error_pb2.Error
    stored: _item_pb2.Item
    def __init__(self, outcome: _Optional[_Union[_foreign_pb2.ImportOutcome, str]] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., stored: _Optional[_Union[_item_pb2.Item, _Mapping]] = ...) -> None: ...

class SharedPart(_message.Message):
    __slots__ = ("records",)
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[SharedRecord]
    def __init__(self, records: _Optional[_Iterable[_Union[SharedRecord, _Mapping]]] = ...) -> None: ...

class SharedRecord(_message.Message):
    __slots__ = ("kind", "record", "attached")
    KIND_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    ATTACHED_FIELD_NUMBER: _ClassVar[int]
    kind: SharedKind
    record: _checkpoint_pb2.Entry
    attached: _containers.RepeatedCompositeFieldContainer[_checkpoint_pb2.Entry]
    def __init__(self, kind: _Optional[_Union[SharedKind, str]] = ..., record: _Optional[_Union[_checkpoint_pb2.Entry, _Mapping]] = ..., attached: _Optional[_Iterable[_Union[_checkpoint_pb2.Entry, _Mapping]]] = ...) -> None: ...

class Graph(_message.Message):
    __slots__ = ("name", "current_version", "versions", "pinned")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CURRENT_VERSION_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    name: str
    current_version: str
    versions: _containers.RepeatedCompositeFieldContainer[GraphVersion]
    pinned: bool
    def __init__(self, name: _Optional[str] = ..., current_version: _Optional[str] = ..., versions: _Optional[_Iterable[_Union[GraphVersion, _Mapping]]] = ..., pinned: bool = ...) -> None: ...

class GraphVersion(_message.Message):
    __slots__ = ("version", "revision", "registered_at", "retired", "workers", "passed_over")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    REGISTERED_AT_FIELD_NUMBER: _ClassVar[int]
    RETIRED_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    PASSED_OVER_FIELD_NUMBER: _ClassVar[int]
    version: str
    revision: str
    registered_at: _timestamp_pb2.Timestamp
    retired: bool
    workers: int
    passed_over: bool
    def __init__(self, version: _Optional[str] = ..., revision: _Optional[str] = ..., registered_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., retired: bool = ..., workers: _Optional[int] = ..., passed_over: bool = ...) -> None: ...

class RegisterGraphRequest(_message.Message):
    __slots__ = ("namespace", "spec")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    spec: _graph_pb2.GraphSpec
    def __init__(self, namespace: _Optional[str] = ..., spec: _Optional[_Union[_graph_pb2.GraphSpec, _Mapping]] = ...) -> None: ...

class RegisterGraphResponse(_message.Message):
    __slots__ = ("version", "warnings")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    version: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, version: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class ListGraphsRequest(_message.Message):
    __slots__ = ("namespace",)
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    def __init__(self, namespace: _Optional[str] = ...) -> None: ...

class ListGraphsResponse(_message.Message):
    __slots__ = ("graphs",)
    GRAPHS_FIELD_NUMBER: _ClassVar[int]
    graphs: _containers.RepeatedCompositeFieldContainer[Graph]
    def __init__(self, graphs: _Optional[_Iterable[_Union[Graph, _Mapping]]] = ...) -> None: ...

class GetGraphRequest(_message.Message):
    __slots__ = ("namespace", "graph", "version", "thread_id", "unbuilt")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    UNBUILT_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    graph: str
    version: str
    thread_id: str
    unbuilt: bool
    def __init__(self, namespace: _Optional[str] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ..., thread_id: _Optional[str] = ..., unbuilt: bool = ...) -> None: ...

class GetGraphResponse(_message.Message):
    __slots__ = ("graph", "spec")
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    graph: Graph
    spec: _graph_pb2.GraphSpec
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ..., spec: _Optional[_Union[_graph_pb2.GraphSpec, _Mapping]] = ...) -> None: ...

class SetCurrentVersionRequest(_message.Message):
    __slots__ = ("namespace", "graph", "version")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    graph: str
    version: str
    def __init__(self, namespace: _Optional[str] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class SetCurrentVersionResponse(_message.Message):
    __slots__ = ("graph",)
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    graph: Graph
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ...) -> None: ...

class RetireVersionRequest(_message.Message):
    __slots__ = ("namespace", "graph", "version")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    graph: str
    version: str
    def __init__(self, namespace: _Optional[str] = ..., graph: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class RetireVersionResponse(_message.Message):
    __slots__ = ("graph",)
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    graph: Graph
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ...) -> None: ...

class RegisterToolsRequest(_message.Message):
    __slots__ = ("namespace", "tools")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    tools: _containers.RepeatedCompositeFieldContainer[_tool_pb2.ToolSpec]
    def __init__(self, namespace: _Optional[str] = ..., tools: _Optional[_Iterable[_Union[_tool_pb2.ToolSpec, _Mapping]]] = ...) -> None: ...

class RegisterToolsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListToolsRequest(_message.Message):
    __slots__ = ("namespace", "query")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    query: _tool_pb2.ToolQuery
    def __init__(self, namespace: _Optional[str] = ..., query: _Optional[_Union[_tool_pb2.ToolQuery, _Mapping]] = ...) -> None: ...

class ListToolsResponse(_message.Message):
    __slots__ = ("tools", "workers")
    class WorkersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    tools: _containers.RepeatedCompositeFieldContainer[_tool_pb2.ToolSpec]
    workers: _containers.ScalarMap[str, int]
    def __init__(self, tools: _Optional[_Iterable[_Union[_tool_pb2.ToolSpec, _Mapping]]] = ..., workers: _Optional[_Mapping[str, int]] = ...) -> None: ...

class DeleteToolRequest(_message.Message):
    __slots__ = ("namespace", "name")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    name: str
    def __init__(self, namespace: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class DeleteToolResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CallToolRequest(_message.Message):
    __slots__ = ("namespace", "name", "arguments", "idempotency_key")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    name: str
    arguments: bytes
    idempotency_key: str
    def __init__(self, namespace: _Optional[str] = ..., name: _Optional[str] = ..., arguments: _Optional[bytes] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class CallToolResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: bytes
    def __init__(self, result: _Optional[bytes] = ...) -> None: ...

class PutItemRequest(_message.Message):
    __slots__ = ("namespace", "item")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    item: _item_pb2.ItemWrite
    def __init__(self, namespace: _Optional[str] = ..., item: _Optional[_Union[_item_pb2.ItemWrite, _Mapping]] = ...) -> None: ...

class PutItemResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetItemRequest(_message.Message):
    __slots__ = ("namespace", "key")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    key: _item_pb2.ItemKey
    def __init__(self, namespace: _Optional[str] = ..., key: _Optional[_Union[_item_pb2.ItemKey, _Mapping]] = ...) -> None: ...

class GetItemResponse(_message.Message):
    __slots__ = ("item",)
    ITEM_FIELD_NUMBER: _ClassVar[int]
    item: _item_pb2.Item
    def __init__(self, item: _Optional[_Union[_item_pb2.Item, _Mapping]] = ...) -> None: ...

class DeleteItemRequest(_message.Message):
    __slots__ = ("namespace", "key")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    key: _item_pb2.ItemKey
    def __init__(self, namespace: _Optional[str] = ..., key: _Optional[_Union[_item_pb2.ItemKey, _Mapping]] = ...) -> None: ...

class DeleteItemResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SearchItemsRequest(_message.Message):
    __slots__ = ("namespace", "query")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    query: _item_pb2.ItemQuery
    def __init__(self, namespace: _Optional[str] = ..., query: _Optional[_Union[_item_pb2.ItemQuery, _Mapping]] = ...) -> None: ...

class SearchItemsResponse(_message.Message):
    __slots__ = ("page",)
    PAGE_FIELD_NUMBER: _ClassVar[int]
    page: _item_pb2.ItemPage
    def __init__(self, page: _Optional[_Union[_item_pb2.ItemPage, _Mapping]] = ...) -> None: ...

class ListPathsRequest(_message.Message):
    __slots__ = ("namespace", "query")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    query: _item_pb2.PathQuery
    def __init__(self, namespace: _Optional[str] = ..., query: _Optional[_Union[_item_pb2.PathQuery, _Mapping]] = ...) -> None: ...

class ListPathsResponse(_message.Message):
    __slots__ = ("page",)
    PAGE_FIELD_NUMBER: _ClassVar[int]
    page: _item_pb2.PathPage
    def __init__(self, page: _Optional[_Union[_item_pb2.PathPage, _Mapping]] = ...) -> None: ...

class CreateAssistantRequest(_message.Message):
    __slots__ = ("namespace", "assistant")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    ASSISTANT_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    assistant: _assistant_pb2.Assistant
    def __init__(self, namespace: _Optional[str] = ..., assistant: _Optional[_Union[_assistant_pb2.Assistant, _Mapping]] = ...) -> None: ...

class CreateAssistantResponse(_message.Message):
    __slots__ = ("assistant",)
    ASSISTANT_FIELD_NUMBER: _ClassVar[int]
    assistant: _assistant_pb2.Assistant
    def __init__(self, assistant: _Optional[_Union[_assistant_pb2.Assistant, _Mapping]] = ...) -> None: ...

class UpdateAssistantRequest(_message.Message):
    __slots__ = ("namespace", "assistant", "filter")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    ASSISTANT_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    assistant: _assistant_pb2.Assistant
    filter: bytes
    def __init__(self, namespace: _Optional[str] = ..., assistant: _Optional[_Union[_assistant_pb2.Assistant, _Mapping]] = ..., filter: _Optional[bytes] = ...) -> None: ...

class UpdateAssistantResponse(_message.Message):
    __slots__ = ("assistant",)
    ASSISTANT_FIELD_NUMBER: _ClassVar[int]
    assistant: _assistant_pb2.Assistant
    def __init__(self, assistant: _Optional[_Union[_assistant_pb2.Assistant, _Mapping]] = ...) -> None: ...

class GetAssistantRequest(_message.Message):
    __slots__ = ("namespace", "id")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    id: str
    def __init__(self, namespace: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class GetAssistantResponse(_message.Message):
    __slots__ = ("assistant",)
    ASSISTANT_FIELD_NUMBER: _ClassVar[int]
    assistant: _assistant_pb2.Assistant
    def __init__(self, assistant: _Optional[_Union[_assistant_pb2.Assistant, _Mapping]] = ...) -> None: ...

class ListAssistantsRequest(_message.Message):
    __slots__ = ("namespace", "versions_of", "limit", "page_token")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_OF_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    versions_of: str
    limit: int
    page_token: str
    def __init__(self, namespace: _Optional[str] = ..., versions_of: _Optional[str] = ..., limit: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListAssistantsResponse(_message.Message):
    __slots__ = ("assistants", "next_page_token")
    ASSISTANTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    assistants: _containers.RepeatedCompositeFieldContainer[_assistant_pb2.Assistant]
    next_page_token: str
    def __init__(self, assistants: _Optional[_Iterable[_Union[_assistant_pb2.Assistant, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteAssistantRequest(_message.Message):
    __slots__ = ("namespace", "id", "filter")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    id: str
    filter: bytes
    def __init__(self, namespace: _Optional[str] = ..., id: _Optional[str] = ..., filter: _Optional[bytes] = ...) -> None: ...

class DeleteAssistantResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetProjectRequest(_message.Message):
    __slots__ = ("namespace",)
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    def __init__(self, namespace: _Optional[str] = ...) -> None: ...

class GetProjectResponse(_message.Message):
    __slots__ = ("project", "auth_workers")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    AUTH_WORKERS_FIELD_NUMBER: _ClassVar[int]
    project: _project_pb2.Project
    auth_workers: int
    def __init__(self, project: _Optional[_Union[_project_pb2.Project, _Mapping]] = ..., auth_workers: _Optional[int] = ...) -> None: ...

class ResetProjectRequest(_message.Message):
    __slots__ = ("namespace", "turn_off_auth")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    TURN_OFF_AUTH_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    turn_off_auth: bool
    def __init__(self, namespace: _Optional[str] = ..., turn_off_auth: bool = ...) -> None: ...

class ResetProjectResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DiagnoseRequest(_message.Message):
    __slots__ = ("namespace", "with_threads")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    WITH_THREADS_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    with_threads: bool
    def __init__(self, namespace: _Optional[str] = ..., with_threads: bool = ...) -> None: ...

class DiagnoseResponse(_message.Message):
    __slots__ = ("checks", "pools")
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    checks: _containers.RepeatedCompositeFieldContainer[_checkpoint_pb2.Check]
    pools: _containers.RepeatedCompositeFieldContainer[Pool]
    def __init__(self, checks: _Optional[_Iterable[_Union[_checkpoint_pb2.Check, _Mapping]]] = ..., pools: _Optional[_Iterable[_Union[Pool, _Mapping]]] = ...) -> None: ...

class Pool(_message.Message):
    __slots__ = ("name", "workers", "waiting_tasks", "running_tasks", "slots")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    WAITING_TASKS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_TASKS_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    workers: int
    waiting_tasks: int
    running_tasks: int
    slots: int
    def __init__(self, name: _Optional[str] = ..., workers: _Optional[int] = ..., waiting_tasks: _Optional[int] = ..., running_tasks: _Optional[int] = ..., slots: _Optional[int] = ...) -> None: ...

class Worker(_message.Message):
    __slots__ = ("id", "slots", "running_tasks", "hosted", "connected_at")
    ID_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_TASKS_FIELD_NUMBER: _ClassVar[int]
    HOSTED_FIELD_NUMBER: _ClassVar[int]
    CONNECTED_AT_FIELD_NUMBER: _ClassVar[int]
    id: str
    slots: int
    running_tasks: int
    hosted: _containers.RepeatedCompositeFieldContainer[_worker_pb2.Hosted]
    connected_at: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., slots: _Optional[int] = ..., running_tasks: _Optional[int] = ..., hosted: _Optional[_Iterable[_Union[_worker_pb2.Hosted, _Mapping]]] = ..., connected_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListWorkersRequest(_message.Message):
    __slots__ = ("namespace",)
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    def __init__(self, namespace: _Optional[str] = ...) -> None: ...

class ListWorkersResponse(_message.Message):
    __slots__ = ("pools", "workers")
    POOLS_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    pools: _containers.RepeatedCompositeFieldContainer[Pool]
    workers: _containers.RepeatedCompositeFieldContainer[Worker]
    def __init__(self, pools: _Optional[_Iterable[_Union[Pool, _Mapping]]] = ..., workers: _Optional[_Iterable[_Union[Worker, _Mapping]]] = ...) -> None: ...

class ExplainThreadRequest(_message.Message):
    __slots__ = ("namespace", "thread_id")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ...) -> None: ...

class ExplainThreadResponse(_message.Message):
    __slots__ = ("thread", "waits")
    THREAD_FIELD_NUMBER: _ClassVar[int]
    WAITS_FIELD_NUMBER: _ClassVar[int]
    thread: _thread_pb2.Thread
    waits: _containers.RepeatedCompositeFieldContainer[_thread_pb2.Wait]
    def __init__(self, thread: _Optional[_Union[_thread_pb2.Thread, _Mapping]] = ..., waits: _Optional[_Iterable[_Union[_thread_pb2.Wait, _Mapping]]] = ...) -> None: ...
