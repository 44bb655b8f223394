from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PermitPhase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PERMIT_PHASE_UNSPECIFIED: _ClassVar[PermitPhase]
    PERMIT_PHASE_WANTED: _ClassVar[PermitPhase]
    PERMIT_PHASE_GRANTED: _ClassVar[PermitPhase]
    PERMIT_PHASE_STARTED: _ClassVar[PermitPhase]
    PERMIT_PHASE_ENDED: _ClassVar[PermitPhase]
    PERMIT_PHASE_ABANDONED: _ClassVar[PermitPhase]
PERMIT_PHASE_UNSPECIFIED: PermitPhase
PERMIT_PHASE_WANTED: PermitPhase
PERMIT_PHASE_GRANTED: PermitPhase
PERMIT_PHASE_STARTED: PermitPhase
PERMIT_PHASE_ENDED: PermitPhase
PERMIT_PHASE_ABANDONED: PermitPhase

class Limit(_message.Message):
    __slots__ = ("name", "node", "tool", "pool", "graph", "total", "key", "per_key")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    PER_KEY_FIELD_NUMBER: _ClassVar[int]
    name: str
    node: str
    tool: str
    pool: str
    graph: str
    total: Allowance
    key: str
    per_key: Allowance
    def __init__(self, name: _Optional[str] = ..., node: _Optional[str] = ..., tool: _Optional[str] = ..., pool: _Optional[str] = ..., graph: _Optional[str] = ..., total: _Optional[_Union[Allowance, _Mapping]] = ..., key: _Optional[str] = ..., per_key: _Optional[_Union[Allowance, _Mapping]] = ...) -> None: ...

class Allowance(_message.Message):
    __slots__ = ("concurrency", "rate", "per")
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    RATE_FIELD_NUMBER: _ClassVar[int]
    PER_FIELD_NUMBER: _ClassVar[int]
    concurrency: int
    rate: int
    per: _duration_pb2.Duration
    def __init__(self, concurrency: _Optional[int] = ..., rate: _Optional[int] = ..., per: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class PutLimitRequest(_message.Message):
    __slots__ = ("namespace", "limit")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    limit: Limit
    def __init__(self, namespace: _Optional[str] = ..., limit: _Optional[_Union[Limit, _Mapping]] = ...) -> None: ...

class PutLimitResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteLimitRequest(_message.Message):
    __slots__ = ("namespace", "name")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    name: str
    def __init__(self, namespace: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class DeleteLimitResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListLimitsRequest(_message.Message):
    __slots__ = ("namespace",)
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    def __init__(self, namespace: _Optional[str] = ...) -> None: ...

class ListLimitsResponse(_message.Message):
    __slots__ = ("limits",)
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    limits: _containers.RepeatedCompositeFieldContainer[LimitStatus]
    def __init__(self, limits: _Optional[_Iterable[_Union[LimitStatus, _Mapping]]] = ...) -> None: ...

class LimitStatus(_message.Message):
    __slots__ = ("limit", "running", "waiting")
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    limit: Limit
    running: int
    waiting: int
    def __init__(self, limit: _Optional[_Union[Limit, _Mapping]] = ..., running: _Optional[int] = ..., waiting: _Optional[int] = ...) -> None: ...

class TradeRequest(_message.Message):
    __slots__ = ("owner", "changes", "listed_all")
    OWNER_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    LISTED_ALL_FIELD_NUMBER: _ClassVar[int]
    owner: str
    changes: _containers.RepeatedCompositeFieldContainer[Permit]
    listed_all: bool
    def __init__(self, owner: _Optional[str] = ..., changes: _Optional[_Iterable[_Union[Permit, _Mapping]]] = ..., listed_all: bool = ...) -> None: ...

class TradeResponse(_message.Message):
    __slots__ = ("granted",)
    GRANTED_FIELD_NUMBER: _ClassVar[int]
    granted: _containers.RepeatedCompositeFieldContainer[Permit]
    def __init__(self, granted: _Optional[_Iterable[_Union[Permit, _Mapping]]] = ...) -> None: ...

class Permit(_message.Message):
    __slots__ = ("id", "serial", "phase", "namespace", "pool", "uses", "priority", "calling")
    ID_FIELD_NUMBER: _ClassVar[int]
    SERIAL_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    USES_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    CALLING_FIELD_NUMBER: _ClassVar[int]
    id: str
    serial: int
    phase: PermitPhase
    namespace: str
    pool: str
    uses: _containers.RepeatedCompositeFieldContainer[LimitUse]
    priority: int
    calling: bool
    def __init__(self, id: _Optional[str] = ..., serial: _Optional[int] = ..., phase: _Optional[_Union[PermitPhase, str]] = ..., namespace: _Optional[str] = ..., pool: _Optional[str] = ..., uses: _Optional[_Iterable[_Union[LimitUse, _Mapping]]] = ..., priority: _Optional[int] = ..., calling: bool = ...) -> None: ...

class LimitUse(_message.Message):
    __slots__ = ("limit", "key", "borrowed")
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    BORROWED_FIELD_NUMBER: _ClassVar[int]
    limit: str
    key: str
    borrowed: bool
    def __init__(self, limit: _Optional[str] = ..., key: _Optional[str] = ..., borrowed: bool = ...) -> None: ...
