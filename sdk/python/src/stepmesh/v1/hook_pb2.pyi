from google.protobuf import timestamp_pb2 as _timestamp_pb2
from stepmesh.v1 import error_pb2 as _error_pb2
from stepmesh.v1 import graph_pb2 as _graph_pb2
from stepmesh.v1 import project_pb2 as _project_pb2
from stepmesh.v1 import stage_pb2 as _stage_pb2
from stepmesh.v1 import thread_pb2 as _thread_pb2
from stepmesh.v1 import user_pb2 as _user_pb2
from stepmesh.v1 import worker_pb2 as _worker_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class HostRequest(_message.Message):
    __slots__ = ("id", "offer", "result", "drain")
    ID_FIELD_NUMBER: _ClassVar[int]
    OFFER_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    DRAIN_FIELD_NUMBER: _ClassVar[int]
    id: int
    offer: HookOffer
    result: HookResult
    drain: HookDrain
    def __init__(self, id: _Optional[int] = ..., offer: _Optional[_Union[HookOffer, _Mapping]] = ..., result: _Optional[_Union[HookResult, _Mapping]] = ..., drain: _Optional[_Union[HookDrain, _Mapping]] = ...) -> None: ...

class HostResponse(_message.Message):
    __slots__ = ("id", "accepted", "call", "cancel", "ack", "heartbeat")
    ID_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    ACK_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    id: int
    accepted: HookAccepted
    call: HookCall
    cancel: HookCancel
    ack: HookAck
    heartbeat: _worker_pb2.Heartbeat
    def __init__(self, id: _Optional[int] = ..., accepted: _Optional[_Union[HookAccepted, _Mapping]] = ..., call: _Optional[_Union[HookCall, _Mapping]] = ..., cancel: _Optional[_Union[HookCancel, _Mapping]] = ..., ack: _Optional[_Union[HookAck, _Mapping]] = ..., heartbeat: _Optional[_Union[_worker_pb2.Heartbeat, _Mapping]] = ...) -> None: ...

class HookOffer(_message.Message):
    __slots__ = ("namespace", "worker_id", "project", "started_at", "slots", "describes", "ends_stages_of")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    DESCRIBES_FIELD_NUMBER: _ClassVar[int]
    ENDS_STAGES_OF_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    worker_id: str
    project: _project_pb2.Project
    started_at: _timestamp_pb2.Timestamp
    slots: int
    describes: bool
    ends_stages_of: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, namespace: _Optional[str] = ..., worker_id: _Optional[str] = ..., project: _Optional[_Union[_project_pb2.Project, _Mapping]] = ..., started_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., slots: _Optional[int] = ..., describes: bool = ..., ends_stages_of: _Optional[_Iterable[str]] = ...) -> None: ...

class HookAccepted(_message.Message):
    __slots__ = ("peers", "coordinator_id")
    PEERS_FIELD_NUMBER: _ClassVar[int]
    COORDINATOR_ID_FIELD_NUMBER: _ClassVar[int]
    peers: _containers.RepeatedCompositeFieldContainer[_worker_pb2.Peer]
    coordinator_id: str
    def __init__(self, peers: _Optional[_Iterable[_Union[_worker_pb2.Peer, _Mapping]]] = ..., coordinator_id: _Optional[str] = ...) -> None: ...

class HookDrain(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class HookCancel(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class HookAck(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class HookCall(_message.Message):
    __slots__ = ("authenticate", "authorize", "describe", "embed", "http", "run_ended", "stage_ended")
    AUTHENTICATE_FIELD_NUMBER: _ClassVar[int]
    AUTHORIZE_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    EMBED_FIELD_NUMBER: _ClassVar[int]
    HTTP_FIELD_NUMBER: _ClassVar[int]
    RUN_ENDED_FIELD_NUMBER: _ClassVar[int]
    STAGE_ENDED_FIELD_NUMBER: _ClassVar[int]
    authenticate: HttpRequest
    authorize: Authorize
    describe: Describe
    embed: Embed
    http: HttpRequest
    run_ended: RunEnded
    stage_ended: _stage_pb2.Stage
    def __init__(self, authenticate: _Optional[_Union[HttpRequest, _Mapping]] = ..., authorize: _Optional[_Union[Authorize, _Mapping]] = ..., describe: _Optional[_Union[Describe, _Mapping]] = ..., embed: _Optional[_Union[Embed, _Mapping]] = ..., http: _Optional[_Union[HttpRequest, _Mapping]] = ..., run_ended: _Optional[_Union[RunEnded, _Mapping]] = ..., stage_ended: _Optional[_Union[_stage_pb2.Stage, _Mapping]] = ...) -> None: ...

class HookResult(_message.Message):
    __slots__ = ("error", "denial", "user", "decisions", "spec", "description", "vectors", "http", "more")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    DENIAL_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    HTTP_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    error: _error_pb2.Error
    denial: Denial
    user: _user_pb2.User
    decisions: Decisions
    spec: _graph_pb2.GraphSpec
    description: bytes
    vectors: Vectors
    http: HttpPart
    more: bool
    def __init__(self, error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., denial: _Optional[_Union[Denial, _Mapping]] = ..., user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., decisions: _Optional[_Union[Decisions, _Mapping]] = ..., spec: _Optional[_Union[_graph_pb2.GraphSpec, _Mapping]] = ..., description: _Optional[bytes] = ..., vectors: _Optional[_Union[Vectors, _Mapping]] = ..., http: _Optional[_Union[HttpPart, _Mapping]] = ..., more: bool = ...) -> None: ...

class Denial(_message.Message):
    __slots__ = ("status", "message", "headers")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    status: int
    message: str
    headers: _containers.RepeatedCompositeFieldContainer[HttpHeader]
    def __init__(self, status: _Optional[int] = ..., message: _Optional[str] = ..., headers: _Optional[_Iterable[_Union[HttpHeader, _Mapping]]] = ...) -> None: ...

class Authorize(_message.Message):
    __slots__ = ("user", "operations", "request")
    class Operation(_message.Message):
        __slots__ = ("resource", "action", "value")
        RESOURCE_FIELD_NUMBER: _ClassVar[int]
        ACTION_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        resource: str
        action: str
        value: bytes
        def __init__(self, resource: _Optional[str] = ..., action: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    USER_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    user: _user_pb2.User
    operations: _containers.RepeatedCompositeFieldContainer[Authorize.Operation]
    request: HttpRequest
    def __init__(self, user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., operations: _Optional[_Iterable[_Union[Authorize.Operation, _Mapping]]] = ..., request: _Optional[_Union[HttpRequest, _Mapping]] = ...) -> None: ...

class Decisions(_message.Message):
    __slots__ = ("decisions", "user")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[Decision]
    user: _user_pb2.User
    def __init__(self, decisions: _Optional[_Iterable[_Union[Decision, _Mapping]]] = ..., user: _Optional[_Union[_user_pb2.User, _Mapping]] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("filter", "value")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    filter: bytes
    value: bytes
    def __init__(self, filter: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...

class Describe(_message.Message):
    __slots__ = ("graph", "config", "context", "user", "aspect", "depth", "subgraph")
    class Aspect(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ASPECT_UNSPECIFIED: _ClassVar[Describe.Aspect]
        ASPECT_DRAWING: _ClassVar[Describe.Aspect]
        ASPECT_SCHEMAS: _ClassVar[Describe.Aspect]
        ASPECT_SUBGRAPHS: _ClassVar[Describe.Aspect]
    ASPECT_UNSPECIFIED: Describe.Aspect
    ASPECT_DRAWING: Describe.Aspect
    ASPECT_SCHEMAS: Describe.Aspect
    ASPECT_SUBGRAPHS: Describe.Aspect
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    ASPECT_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    SUBGRAPH_FIELD_NUMBER: _ClassVar[int]
    graph: str
    config: bytes
    context: bytes
    user: _user_pb2.User
    aspect: Describe.Aspect
    depth: int
    subgraph: str
    def __init__(self, graph: _Optional[str] = ..., config: _Optional[bytes] = ..., context: _Optional[bytes] = ..., user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., aspect: _Optional[_Union[Describe.Aspect, str]] = ..., depth: _Optional[int] = ..., subgraph: _Optional[str] = ...) -> None: ...

class Embed(_message.Message):
    __slots__ = ("texts", "queries")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    queries: bool
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., queries: bool = ...) -> None: ...

class Vectors(_message.Message):
    __slots__ = ("vectors",)
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    vectors: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, vectors: _Optional[_Iterable[bytes]] = ...) -> None: ...

class RunEnded(_message.Message):
    __slots__ = ("run",)
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: _thread_pb2.Run
    def __init__(self, run: _Optional[_Union[_thread_pb2.Run, _Mapping]] = ...) -> None: ...

class HttpRequest(_message.Message):
    __slots__ = ("method", "target", "headers", "body", "scheme", "remote_address", "caller")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    SCHEME_FIELD_NUMBER: _ClassVar[int]
    REMOTE_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    method: str
    target: str
    headers: _containers.RepeatedCompositeFieldContainer[HttpHeader]
    body: bytes
    scheme: str
    remote_address: str
    caller: Caller
    def __init__(self, method: _Optional[str] = ..., target: _Optional[str] = ..., headers: _Optional[_Iterable[_Union[HttpHeader, _Mapping]]] = ..., body: _Optional[bytes] = ..., scheme: _Optional[str] = ..., remote_address: _Optional[str] = ..., caller: _Optional[_Union[Caller, _Mapping]] = ...) -> None: ...

class HttpHeader(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: bytes
    def __init__(self, name: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...

class Caller(_message.Message):
    __slots__ = ("user", "operator", "read_only")
    USER_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    user: _user_pb2.User
    operator: bool
    read_only: bool
    def __init__(self, user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., operator: bool = ..., read_only: bool = ...) -> None: ...

class HttpPart(_message.Message):
    __slots__ = ("status", "headers", "body")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    status: int
    headers: _containers.RepeatedCompositeFieldContainer[HttpHeader]
    body: bytes
    def __init__(self, status: _Optional[int] = ..., headers: _Optional[_Iterable[_Union[HttpHeader, _Mapping]]] = ..., body: _Optional[bytes] = ...) -> None: ...

class UseStoreRequest(_message.Message):
    __slots__ = ("namespace", "request")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    request: _worker_pb2.Request
    def __init__(self, namespace: _Optional[str] = ..., request: _Optional[_Union[_worker_pb2.Request, _Mapping]] = ...) -> None: ...

class UseStoreResponse(_message.Message):
    __slots__ = ("reply",)
    REPLY_FIELD_NUMBER: _ClassVar[int]
    reply: _worker_pb2.Reply
    def __init__(self, reply: _Optional[_Union[_worker_pb2.Reply, _Mapping]] = ...) -> None: ...

class CallApiRequest(_message.Message):
    __slots__ = ("namespace", "request")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    request: HttpRequest
    def __init__(self, namespace: _Optional[str] = ..., request: _Optional[_Union[HttpRequest, _Mapping]] = ...) -> None: ...

class CallApiResponse(_message.Message):
    __slots__ = ("part",)
    PART_FIELD_NUMBER: _ClassVar[int]
    part: HttpPart
    def __init__(self, part: _Optional[_Union[HttpPart, _Mapping]] = ...) -> None: ...
