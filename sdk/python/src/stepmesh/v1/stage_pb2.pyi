from google.protobuf import timestamp_pb2 as _timestamp_pb2
from stepmesh.v1 import error_pb2 as _error_pb2
from stepmesh.v1 import graph_pb2 as _graph_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Stage(_message.Message):
    __slots__ = ("id", "started_at", "head", "input_channels", "trace", "reader_ends_trace", "kind", "ancestors", "path", "input", "ended_at", "output", "error", "interrupts")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[Stage.Kind]
        KIND_RUN: _ClassVar[Stage.Kind]
        KIND_NODE: _ClassVar[Stage.Kind]
        KIND_GRAPH: _ClassVar[Stage.Kind]
    KIND_UNSPECIFIED: Stage.Kind
    KIND_RUN: Stage.Kind
    KIND_NODE: Stage.Kind
    KIND_GRAPH: Stage.Kind
    ID_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    INPUT_CHANNELS_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    READER_ENDS_TRACE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    ANCESTORS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    ENDED_AT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTS_FIELD_NUMBER: _ClassVar[int]
    id: str
    started_at: _timestamp_pb2.Timestamp
    head: bytes
    input_channels: _containers.RepeatedScalarFieldContainer[str]
    trace: bytes
    reader_ends_trace: bool
    kind: Stage.Kind
    ancestors: _containers.RepeatedCompositeFieldContainer[Stage]
    path: _containers.RepeatedScalarFieldContainer[str]
    input: bytes
    ended_at: _timestamp_pb2.Timestamp
    output: bytes
    error: _error_pb2.Error
    interrupts: _containers.RepeatedCompositeFieldContainer[_graph_pb2.Interrupt]
    def __init__(self, id: _Optional[str] = ..., started_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., head: _Optional[bytes] = ..., input_channels: _Optional[_Iterable[str]] = ..., trace: _Optional[bytes] = ..., reader_ends_trace: bool = ..., kind: _Optional[_Union[Stage.Kind, str]] = ..., ancestors: _Optional[_Iterable[_Union[Stage, _Mapping]]] = ..., path: _Optional[_Iterable[str]] = ..., input: _Optional[bytes] = ..., ended_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., output: _Optional[bytes] = ..., error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., interrupts: _Optional[_Iterable[_Union[_graph_pb2.Interrupt, _Mapping]]] = ...) -> None: ...

class Stages(_message.Message):
    __slots__ = ("stages",)
    STAGES_FIELD_NUMBER: _ClassVar[int]
    stages: _containers.RepeatedCompositeFieldContainer[Stage]
    def __init__(self, stages: _Optional[_Iterable[_Union[Stage, _Mapping]]] = ...) -> None: ...
