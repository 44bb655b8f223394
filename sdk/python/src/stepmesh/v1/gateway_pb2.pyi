from google.protobuf import duration_pb2 as _duration_pb2
from stepmesh.v1 import graph_pb2 as _graph_pb2
from stepmesh.v1 import hook_pb2 as _hook_pb2
from stepmesh.v1 import tool_pb2 as _tool_pb2
from stepmesh.v1 import worker_pb2 as _worker_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ServeRequest(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[ToGateway]
    def __init__(self, messages: _Optional[_Iterable[_Union[ToGateway, _Mapping]]] = ...) -> None: ...

class ServeResponse(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[FromGateway]
    def __init__(self, messages: _Optional[_Iterable[_Union[FromGateway, _Mapping]]] = ...) -> None: ...

class ToGateway(_message.Message):
    __slots__ = ("handle", "offer", "result", "emit", "progress", "request", "heartbeat", "attach", "drain", "awake")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    OFFER_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    EMIT_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    ATTACH_FIELD_NUMBER: _ClassVar[int]
    DRAIN_FIELD_NUMBER: _ClassVar[int]
    AWAKE_FIELD_NUMBER: _ClassVar[int]
    handle: int
    offer: Offer
    result: _worker_pb2.TaskResult
    emit: _worker_pb2.Emit
    progress: _worker_pb2.Progress
    request: _worker_pb2.Request
    heartbeat: _worker_pb2.Heartbeat
    attach: _worker_pb2.Attach
    drain: Drain
    awake: Awake
    def __init__(self, handle: _Optional[int] = ..., offer: _Optional[_Union[Offer, _Mapping]] = ..., result: _Optional[_Union[_worker_pb2.TaskResult, _Mapping]] = ..., emit: _Optional[_Union[_worker_pb2.Emit, _Mapping]] = ..., progress: _Optional[_Union[_worker_pb2.Progress, _Mapping]] = ..., request: _Optional[_Union[_worker_pb2.Request, _Mapping]] = ..., heartbeat: _Optional[_Union[_worker_pb2.Heartbeat, _Mapping]] = ..., attach: _Optional[_Union[_worker_pb2.Attach, _Mapping]] = ..., drain: _Optional[_Union[Drain, _Mapping]] = ..., awake: _Optional[_Union[Awake, _Mapping]] = ...) -> None: ...

class FromGateway(_message.Message):
    __slots__ = ("handle", "accepted", "task", "release", "emit_ack", "reply", "heartbeat", "forget", "wrap_up", "probe")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    EMIT_ACK_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    FORGET_FIELD_NUMBER: _ClassVar[int]
    WRAP_UP_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    handle: int
    accepted: Accepted
    task: _worker_pb2.Task
    release: _worker_pb2.Release
    emit_ack: _worker_pb2.EmitAck
    reply: _worker_pb2.Reply
    heartbeat: _worker_pb2.Heartbeat
    forget: Forget
    wrap_up: _worker_pb2.WrapUp
    probe: Probe
    def __init__(self, handle: _Optional[int] = ..., accepted: _Optional[_Union[Accepted, _Mapping]] = ..., task: _Optional[_Union[_worker_pb2.Task, _Mapping]] = ..., release: _Optional[_Union[_worker_pb2.Release, _Mapping]] = ..., emit_ack: _Optional[_Union[_worker_pb2.EmitAck, _Mapping]] = ..., reply: _Optional[_Union[_worker_pb2.Reply, _Mapping]] = ..., heartbeat: _Optional[_Union[_worker_pb2.Heartbeat, _Mapping]] = ..., forget: _Optional[_Union[Forget, _Mapping]] = ..., wrap_up: _Optional[_Union[_worker_pb2.WrapUp, _Mapping]] = ..., probe: _Optional[_Union[Probe, _Mapping]] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("namespace", "worker_id", "hosted", "graphs", "tools", "pools", "slots", "reattaches", "cache_bytes", "answers_probes", "answers_pings")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    HOSTED_FIELD_NUMBER: _ClassVar[int]
    GRAPHS_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    REATTACHES_FIELD_NUMBER: _ClassVar[int]
    CACHE_BYTES_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_PROBES_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_PINGS_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    worker_id: str
    hosted: _containers.RepeatedCompositeFieldContainer[_worker_pb2.Hosted]
    graphs: _containers.RepeatedCompositeFieldContainer[_graph_pb2.GraphSpec]
    tools: _containers.RepeatedCompositeFieldContainer[_tool_pb2.ToolSpec]
    pools: _containers.RepeatedScalarFieldContainer[str]
    slots: int
    reattaches: bool
    cache_bytes: int
    answers_probes: bool
    answers_pings: bool
    def __init__(self, namespace: _Optional[str] = ..., worker_id: _Optional[str] = ..., hosted: _Optional[_Iterable[_Union[_worker_pb2.Hosted, _Mapping]]] = ..., graphs: _Optional[_Iterable[_Union[_graph_pb2.GraphSpec, _Mapping]]] = ..., tools: _Optional[_Iterable[_Union[_tool_pb2.ToolSpec, _Mapping]]] = ..., pools: _Optional[_Iterable[str]] = ..., slots: _Optional[int] = ..., reattaches: bool = ..., cache_bytes: _Optional[int] = ..., answers_probes: bool = ..., answers_pings: bool = ...) -> None: ...

class Probe(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Awake(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Accepted(_message.Message):
    __slots__ = ("worker_id", "heartbeat_interval", "max_bytes", "versions", "warnings")
    class VersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    MAX_BYTES_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    worker_id: str
    heartbeat_interval: _duration_pb2.Duration
    max_bytes: int
    versions: _containers.ScalarMap[str, str]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, worker_id: _Optional[str] = ..., heartbeat_interval: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_bytes: _Optional[int] = ..., versions: _Optional[_Mapping[str, str]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class Drain(_message.Message):
    __slots__ = ("finish_runs_within",)
    FINISH_RUNS_WITHIN_FIELD_NUMBER: _ClassVar[int]
    finish_runs_within: _duration_pb2.Duration
    def __init__(self, finish_runs_within: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Forget(_message.Message):
    __slots__ = ("thread_keys",)
    THREAD_KEYS_FIELD_NUMBER: _ClassVar[int]
    thread_keys: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, thread_keys: _Optional[_Iterable[str]] = ...) -> None: ...
