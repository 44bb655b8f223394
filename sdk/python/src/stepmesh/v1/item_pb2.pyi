from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Refresh(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REFRESH_UNSPECIFIED: _ClassVar[Refresh]
    REFRESH_ALWAYS: _ClassVar[Refresh]
    REFRESH_NEVER: _ClassVar[Refresh]
    REFRESH_UNLESS_OFF: _ClassVar[Refresh]
REFRESH_UNSPECIFIED: Refresh
REFRESH_ALWAYS: Refresh
REFRESH_NEVER: Refresh
REFRESH_UNLESS_OFF: Refresh

class Item(_message.Message):
    __slots__ = ("path", "key", "value", "created_at", "updated_at", "expires_at", "score")
    PATH_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    path: _containers.RepeatedScalarFieldContainer[str]
    key: str
    value: bytes
    created_at: _timestamp_pb2.Timestamp
    updated_at: _timestamp_pb2.Timestamp
    expires_at: _timestamp_pb2.Timestamp
    score: float
    def __init__(self, path: _Optional[_Iterable[str]] = ..., key: _Optional[str] = ..., value: _Optional[bytes] = ..., created_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., updated_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., expires_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., score: _Optional[float] = ...) -> None: ...

class ItemKey(_message.Message):
    __slots__ = ("path", "key", "refresh")
    PATH_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    REFRESH_FIELD_NUMBER: _ClassVar[int]
    path: _containers.RepeatedScalarFieldContainer[str]
    key: str
    refresh: Refresh
    def __init__(self, path: _Optional[_Iterable[str]] = ..., key: _Optional[str] = ..., refresh: _Optional[_Union[Refresh, str]] = ...) -> None: ...

class ItemWrite(_message.Message):
    __slots__ = ("path", "key", "value", "ttl", "index")
    PATH_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    path: _containers.RepeatedScalarFieldContainer[str]
    key: str
    value: bytes
    ttl: _duration_pb2.Duration
    index: ItemIndex
    def __init__(self, path: _Optional[_Iterable[str]] = ..., key: _Optional[str] = ..., value: _Optional[bytes] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., index: _Optional[_Union[ItemIndex, _Mapping]] = ...) -> None: ...

class ItemIndex(_message.Message):
    __slots__ = ("fields",)
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, fields: _Optional[_Iterable[str]] = ...) -> None: ...

class ItemWrites(_message.Message):
    __slots__ = ("writes",)
    WRITES_FIELD_NUMBER: _ClassVar[int]
    writes: _containers.RepeatedCompositeFieldContainer[ItemWrite]
    def __init__(self, writes: _Optional[_Iterable[_Union[ItemWrite, _Mapping]]] = ...) -> None: ...

class ItemQuery(_message.Message):
    __slots__ = ("path_prefix", "filter", "limit", "page_token", "query", "offset", "refresh", "filter_as_shown")
    PATH_PREFIX_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    REFRESH_FIELD_NUMBER: _ClassVar[int]
    FILTER_AS_SHOWN_FIELD_NUMBER: _ClassVar[int]
    path_prefix: _containers.RepeatedScalarFieldContainer[str]
    filter: bytes
    limit: int
    page_token: str
    query: str
    offset: int
    refresh: Refresh
    filter_as_shown: bool
    def __init__(self, path_prefix: _Optional[_Iterable[str]] = ..., filter: _Optional[bytes] = ..., limit: _Optional[int] = ..., page_token: _Optional[str] = ..., query: _Optional[str] = ..., offset: _Optional[int] = ..., refresh: _Optional[_Union[Refresh, str]] = ..., filter_as_shown: bool = ...) -> None: ...

class ItemPage(_message.Message):
    __slots__ = ("items", "next_page_token")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[Item]
    next_page_token: str
    def __init__(self, items: _Optional[_Iterable[_Union[Item, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class PathQuery(_message.Message):
    __slots__ = ("prefix", "max_depth", "limit", "page_token")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    MAX_DEPTH_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prefix: _containers.RepeatedScalarFieldContainer[str]
    max_depth: int
    limit: int
    page_token: str
    def __init__(self, prefix: _Optional[_Iterable[str]] = ..., max_depth: _Optional[int] = ..., limit: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class PathPage(_message.Message):
    __slots__ = ("paths", "next_page_token")
    PATHS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    paths: _containers.RepeatedCompositeFieldContainer[Path]
    next_page_token: str
    def __init__(self, paths: _Optional[_Iterable[_Union[Path, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Path(_message.Message):
    __slots__ = ("labels",)
    LABELS_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, labels: _Optional[_Iterable[str]] = ...) -> None: ...
