from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from stepmesh.v1 import error_pb2 as _error_pb2
from stepmesh.v1 import graph_pb2 as _graph_pb2
from stepmesh.v1 import invoked_pb2 as _invoked_pb2
from stepmesh.v1 import item_pb2 as _item_pb2
from stepmesh.v1 import thread_pb2 as _thread_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ImportOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    IMPORT_OUTCOME_UNSPECIFIED: _ClassVar[ImportOutcome]
    IMPORT_OUTCOME_CREATED: _ClassVar[ImportOutcome]
    IMPORT_OUTCOME_UPDATED: _ClassVar[ImportOutcome]
    IMPORT_OUTCOME_UNCHANGED: _ClassVar[ImportOutcome]
    IMPORT_OUTCOME_DIVERGED: _ClassVar[ImportOutcome]
    IMPORT_OUTCOME_TAKEN: _ClassVar[ImportOutcome]
IMPORT_OUTCOME_UNSPECIFIED: ImportOutcome
IMPORT_OUTCOME_CREATED: ImportOutcome
IMPORT_OUTCOME_UPDATED: ImportOutcome
IMPORT_OUTCOME_UNCHANGED: ImportOutcome
IMPORT_OUTCOME_DIVERGED: ImportOutcome
IMPORT_OUTCOME_TAKEN: ImportOutcome

class ForeignThread(_message.Message):
    __slots__ = ("info", "source", "fingerprint")
    INFO_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    info: _thread_pb2.Thread
    source: str
    fingerprint: bytes
    def __init__(self, info: _Optional[_Union[_thread_pb2.Thread, _Mapping]] = ..., source: _Optional[str] = ..., fingerprint: _Optional[bytes] = ...) -> None: ...

class ForeignCheckpoints(_message.Message):
    __slots__ = ("graphs", "checkpoints")
    GRAPHS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    graphs: _containers.RepeatedCompositeFieldContainer[ForeignGraph]
    checkpoints: _containers.RepeatedCompositeFieldContainer[ForeignCheckpoint]
    def __init__(self, graphs: _Optional[_Iterable[_Union[ForeignGraph, _Mapping]]] = ..., checkpoints: _Optional[_Iterable[_Union[ForeignCheckpoint, _Mapping]]] = ...) -> None: ...

class ForeignGraph(_message.Message):
    __slots__ = ("spec", "factory")
    SPEC_FIELD_NUMBER: _ClassVar[int]
    FACTORY_FIELD_NUMBER: _ClassVar[int]
    spec: _graph_pb2.GraphSpec
    factory: _graph_pb2.GraphSpec
    def __init__(self, spec: _Optional[_Union[_graph_pb2.GraphSpec, _Mapping]] = ..., factory: _Optional[_Union[_graph_pb2.GraphSpec, _Mapping]] = ...) -> None: ...

class ForeignCheckpoint(_message.Message):
    __slots__ = ("contents", "created_at", "metadata", "graph", "caller", "suffix", "lasting_ns", "tasks", "preview")
    CONTENTS_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    SUFFIX_FIELD_NUMBER: _ClassVar[int]
    LASTING_NS_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    contents: _invoked_pb2.InvokedCheckpoint
    created_at: _timestamp_pb2.Timestamp
    metadata: bytes
    graph: int
    caller: str
    suffix: str
    lasting_ns: str
    tasks: _containers.RepeatedCompositeFieldContainer[ForeignTask]
    preview: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Write]
    def __init__(self, contents: _Optional[_Union[_invoked_pb2.InvokedCheckpoint, _Mapping]] = ..., created_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., metadata: _Optional[bytes] = ..., graph: _Optional[int] = ..., caller: _Optional[str] = ..., suffix: _Optional[str] = ..., lasting_ns: _Optional[str] = ..., tasks: _Optional[_Iterable[_Union[ForeignTask, _Mapping]]] = ..., preview: _Optional[_Iterable[_Union[_graph_pb2.Write, _Mapping]]] = ...) -> None: ...

class ForeignTask(_message.Message):
    __slots__ = ("alias", "node", "send", "update", "interrupts", "error", "notes", "answers", "ns")
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    SEND_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    NS_FIELD_NUMBER: _ClassVar[int]
    alias: str
    node: str
    send: int
    update: _graph_pb2.Update
    interrupts: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Interrupt]
    error: _error_pb2.Error
    notes: bytes
    answers: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Answer]
    ns: str
    def __init__(self, alias: _Optional[str] = ..., node: _Optional[str] = ..., send: _Optional[int] = ..., update: _Optional[_Union[_graph_pb2.Update, _Mapping]] = ..., interrupts: _Optional[_Iterable[_Union[_graph_pb2.Interrupt, _Mapping]]] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., notes: _Optional[bytes] = ..., answers: _Optional[_Iterable[_Union[_graph_pb2.Answer, _Mapping]]] = ..., ns: _Optional[str] = ...) -> None: ...

class ForeignItem(_message.Message):
    __slots__ = ("item", "ttl")
    ITEM_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    item: _item_pb2.Item
    ttl: _duration_pb2.Duration
    def __init__(self, item: _Optional[_Union[_item_pb2.Item, _Mapping]] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...
