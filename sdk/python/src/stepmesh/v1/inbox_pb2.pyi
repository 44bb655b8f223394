from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SentEvent(_message.Message):
    __slots__ = ("name", "key", "id", "data")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    name: str
    key: str
    id: str
    data: bytes
    def __init__(self, name: _Optional[str] = ..., key: _Optional[str] = ..., id: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class EventWait(_message.Message):
    __slots__ = ("name", "key", "timeout")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    key: str
    timeout: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., key: _Optional[str] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class AwaitedEvent(_message.Message):
    __slots__ = ("name", "key", "deadline", "node", "task_ids")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    TASK_IDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    key: str
    deadline: _timestamp_pb2.Timestamp
    node: str
    task_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., key: _Optional[str] = ..., deadline: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., node: _Optional[str] = ..., task_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class SendEventRequest(_message.Message):
    __slots__ = ("namespace", "thread_id", "event", "filter", "only_if_awaited", "dry_run")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    ONLY_IF_AWAITED_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    thread_id: str
    event: SentEvent
    filter: bytes
    only_if_awaited: bool
    dry_run: bool
    def __init__(self, namespace: _Optional[str] = ..., thread_id: _Optional[str] = ..., event: _Optional[_Union[SentEvent, _Mapping]] = ..., filter: _Optional[bytes] = ..., only_if_awaited: bool = ..., dry_run: bool = ...) -> None: ...

class SendEventResponse(_message.Message):
    __slots__ = ("receipts",)
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[EventReceipt]
    def __init__(self, receipts: _Optional[_Iterable[_Union[EventReceipt, _Mapping]]] = ...) -> None: ...

class EventReceipt(_message.Message):
    __slots__ = ("thread_id", "awaited", "repeat")
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    AWAITED_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    thread_id: str
    awaited: bool
    repeat: bool
    def __init__(self, thread_id: _Optional[str] = ..., awaited: bool = ..., repeat: bool = ...) -> None: ...
