from google.protobuf import duration_pb2 as _duration_pb2
from stepmesh.v1 import error_pb2 as _error_pb2
from stepmesh.v1 import graph_pb2 as _graph_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Invocation(_message.Message):
    __slots__ = ("ns", "lasting_ns")
    NS_FIELD_NUMBER: _ClassVar[int]
    LASTING_NS_FIELD_NUMBER: _ClassVar[int]
    ns: str
    lasting_ns: str
    def __init__(self, ns: _Optional[str] = ..., lasting_ns: _Optional[str] = ...) -> None: ...

class InvokedCheckpoint(_message.Message):
    __slots__ = ("invocation", "id", "parent_id", "alias", "spec", "notes", "step", "source", "values", "unchanged", "has_input", "input", "next", "sends", "joins", "deferred", "plan", "resumed")
    class DeferredEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bool
        def __init__(self, key: _Optional[str] = ..., value: bool = ...) -> None: ...
    INVOCATION_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    HAS_INPUT_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    SENDS_FIELD_NUMBER: _ClassVar[int]
    JOINS_FIELD_NUMBER: _ClassVar[int]
    DEFERRED_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    RESUMED_FIELD_NUMBER: _ClassVar[int]
    invocation: Invocation
    id: str
    parent_id: str
    alias: str
    spec: _graph_pb2.GraphSpec
    notes: bytes
    step: int
    source: str
    values: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Write]
    unchanged: _containers.RepeatedScalarFieldContainer[str]
    has_input: bool
    input: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Write]
    next: _containers.RepeatedScalarFieldContainer[str]
    sends: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Send]
    joins: _containers.RepeatedCompositeFieldContainer[JoinProgress]
    deferred: _containers.ScalarMap[str, bool]
    plan: _containers.RepeatedCompositeFieldContainer[InvokedTask]
    resumed: bool
    def __init__(self, invocation: _Optional[_Union[Invocation, _Mapping]] = ..., id: _Optional[str] = ..., parent_id: _Optional[str] = ..., alias: _Optional[str] = ..., spec: _Optional[_Union[_graph_pb2.GraphSpec, _Mapping]] = ..., notes: _Optional[bytes] = ..., step: _Optional[int] = ..., source: _Optional[str] = ..., values: _Optional[_Iterable[_Union[_graph_pb2.Write, _Mapping]]] = ..., unchanged: _Optional[_Iterable[str]] = ..., has_input: bool = ..., input: _Optional[_Iterable[_Union[_graph_pb2.Write, _Mapping]]] = ..., next: _Optional[_Iterable[str]] = ..., sends: _Optional[_Iterable[_Union[_graph_pb2.Send, _Mapping]]] = ..., joins: _Optional[_Iterable[_Union[JoinProgress, _Mapping]]] = ..., deferred: _Optional[_Mapping[str, bool]] = ..., plan: _Optional[_Iterable[_Union[InvokedTask, _Mapping]]] = ..., resumed: bool = ...) -> None: ...

class JoinProgress(_message.Message):
    __slots__ = ("join", "seen", "released")
    JOIN_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    RELEASED_FIELD_NUMBER: _ClassVar[int]
    join: _graph_pb2.JoinSpec
    seen: _containers.RepeatedScalarFieldContainer[str]
    released: bool
    def __init__(self, join: _Optional[_Union[_graph_pb2.JoinSpec, _Mapping]] = ..., seen: _Optional[_Iterable[str]] = ..., released: bool = ...) -> None: ...

class InvokedTask(_message.Message):
    __slots__ = ("checkpoint_ns", "checkpoint_id", "id", "node", "send", "alias", "caller", "update", "interrupts", "error", "notes", "took")
    CHECKPOINT_NS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    SEND_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    TOOK_FIELD_NUMBER: _ClassVar[int]
    checkpoint_ns: str
    checkpoint_id: str
    id: str
    node: str
    send: int
    alias: str
    caller: str
    update: _graph_pb2.Update
    interrupts: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Interrupt]
    error: _error_pb2.Error
    notes: bytes
    took: _duration_pb2.Duration
    def __init__(self, checkpoint_ns: _Optional[str] = ..., checkpoint_id: _Optional[str] = ..., id: _Optional[str] = ..., node: _Optional[str] = ..., send: _Optional[int] = ..., alias: _Optional[str] = ..., caller: _Optional[str] = ..., update: _Optional[_Union[_graph_pb2.Update, _Mapping]] = ..., interrupts: _Optional[_Iterable[_Union[_graph_pb2.Interrupt, _Mapping]]] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., notes: _Optional[bytes] = ..., took: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class InvokedTaskQuery(_message.Message):
    __slots__ = ("checkpoint_ns", "checkpoint_id", "after")
    CHECKPOINT_NS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    checkpoint_ns: str
    checkpoint_id: str
    after: str
    def __init__(self, checkpoint_ns: _Optional[str] = ..., checkpoint_id: _Optional[str] = ..., after: _Optional[str] = ...) -> None: ...

class InvokedTasks(_message.Message):
    __slots__ = ("tasks", "more")
    TASKS_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    tasks: _containers.RepeatedCompositeFieldContainer[InvokedTask]
    more: bool
    def __init__(self, tasks: _Optional[_Iterable[_Union[InvokedTask, _Mapping]]] = ..., more: bool = ...) -> None: ...
