from stepmesh.v1 import error_pb2 as _error_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class MutationKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MUTATION_KIND_UNSPECIFIED: _ClassVar[MutationKind]
    MUTATION_KIND_PUT: _ClassVar[MutationKind]
    MUTATION_KIND_INSERT: _ClassVar[MutationKind]
    MUTATION_KIND_DELETE: _ClassVar[MutationKind]
    MUTATION_KIND_DELETE_RANGE: _ClassVar[MutationKind]
    MUTATION_KIND_DROP_TABLE: _ClassVar[MutationKind]
    MUTATION_KIND_REPLACE_TABLE: _ClassVar[MutationKind]

class CheckLevel(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CHECK_LEVEL_UNSPECIFIED: _ClassVar[CheckLevel]
    CHECK_LEVEL_OK: _ClassVar[CheckLevel]
    CHECK_LEVEL_WARNING: _ClassVar[CheckLevel]
    CHECK_LEVEL_FAILED: _ClassVar[CheckLevel]
MUTATION_KIND_UNSPECIFIED: MutationKind
MUTATION_KIND_PUT: MutationKind
MUTATION_KIND_INSERT: MutationKind
MUTATION_KIND_DELETE: MutationKind
MUTATION_KIND_DELETE_RANGE: MutationKind
MUTATION_KIND_DROP_TABLE: MutationKind
MUTATION_KIND_REPLACE_TABLE: MutationKind
CHECK_LEVEL_UNSPECIFIED: CheckLevel
CHECK_LEVEL_OK: CheckLevel
CHECK_LEVEL_WARNING: CheckLevel
CHECK_LEVEL_FAILED: CheckLevel

class ExchangeRequest(_message.Message):
    __slots__ = ("operations",)
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    operations: _containers.RepeatedCompositeFieldContainer[Operation]
    def __init__(self, operations: _Optional[_Iterable[_Union[Operation, _Mapping]]] = ...) -> None: ...

class ExchangeResponse(_message.Message):
    __slots__ = ("outcomes",)
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    outcomes: _containers.RepeatedCompositeFieldContainer[Outcome]
    def __init__(self, outcomes: _Optional[_Iterable[_Union[Outcome, _Mapping]]] = ...) -> None: ...

class Operation(_message.Message):
    __slots__ = ("namespace", "partition", "commit", "read")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    partition: int
    commit: Commit
    read: Read
    def __init__(self, namespace: _Optional[str] = ..., partition: _Optional[int] = ..., commit: _Optional[_Union[Commit, _Mapping]] = ..., read: _Optional[_Union[Read, _Mapping]] = ...) -> None: ...

class Commit(_message.Message):
    __slots__ = ("guard", "mutations", "urgent")
    GUARD_FIELD_NUMBER: _ClassVar[int]
    MUTATIONS_FIELD_NUMBER: _ClassVar[int]
    URGENT_FIELD_NUMBER: _ClassVar[int]
    guard: Guard
    mutations: _containers.RepeatedCompositeFieldContainer[Mutation]
    urgent: bool
    def __init__(self, guard: _Optional[_Union[Guard, _Mapping]] = ..., mutations: _Optional[_Iterable[_Union[Mutation, _Mapping]]] = ..., urgent: bool = ...) -> None: ...

class Guard(_message.Message):
    __slots__ = ("table", "key", "expect", "next")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    table: str
    key: bytes
    expect: bytes
    next: bytes
    def __init__(self, table: _Optional[str] = ..., key: _Optional[bytes] = ..., expect: _Optional[bytes] = ..., next: _Optional[bytes] = ...) -> None: ...

class Mutation(_message.Message):
    __slots__ = ("kind", "table", "key", "value", "end", "source_table")
    KIND_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    SOURCE_TABLE_FIELD_NUMBER: _ClassVar[int]
    kind: MutationKind
    table: str
    key: bytes
    value: bytes
    end: bytes
    source_table: str
    def __init__(self, kind: _Optional[_Union[MutationKind, str]] = ..., table: _Optional[str] = ..., key: _Optional[bytes] = ..., value: _Optional[bytes] = ..., end: _Optional[bytes] = ..., source_table: _Optional[str] = ...) -> None: ...

class Read(_message.Message):
    __slots__ = ("table", "start", "end", "limit", "reverse", "count")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    REVERSE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    table: str
    start: bytes
    end: bytes
    limit: int
    reverse: bool
    count: bool
    def __init__(self, table: _Optional[str] = ..., start: _Optional[bytes] = ..., end: _Optional[bytes] = ..., limit: _Optional[int] = ..., reverse: bool = ..., count: bool = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("error", "refused", "entries", "more", "count")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    error: _error_pb2.Error
    refused: bool
    entries: _containers.RepeatedCompositeFieldContainer[Entry]
    more: bool
    count: int
    def __init__(self, error: _Optional[_Union[_error_pb2.Error, _Mapping]] = ..., refused: bool = ..., entries: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ..., more: bool = ..., count: _Optional[int] = ...) -> None: ...

class Entry(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: bytes
    value: bytes
    def __init__(self, key: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...

class InspectRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class InspectResponse(_message.Message):
    __slots__ = ("checks",)
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    checks: _containers.RepeatedCompositeFieldContainer[Check]
    def __init__(self, checks: _Optional[_Iterable[_Union[Check, _Mapping]]] = ...) -> None: ...

class Check(_message.Message):
    __slots__ = ("name", "level", "detail", "space")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    SPACE_FIELD_NUMBER: _ClassVar[int]
    name: str
    level: CheckLevel
    detail: str
    space: Space
    def __init__(self, name: _Optional[str] = ..., level: _Optional[_Union[CheckLevel, str]] = ..., detail: _Optional[str] = ..., space: _Optional[_Union[Space, _Mapping]] = ...) -> None: ...

class Space(_message.Message):
    __slots__ = ("used_bytes", "limit_bytes")
    USED_BYTES_FIELD_NUMBER: _ClassVar[int]
    LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    used_bytes: int
    limit_bytes: int
    def __init__(self, used_bytes: _Optional[int] = ..., limit_bytes: _Optional[int] = ...) -> None: ...
