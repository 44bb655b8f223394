from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Project(_message.Message):
    __slots__ = ("graphs", "labels", "auth", "web", "store", "thread_ttl", "webhooks", "thread_trim_after")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: GraphLabel
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[GraphLabel, _Mapping]] = ...) -> None: ...
    GRAPHS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    AUTH_FIELD_NUMBER: _ClassVar[int]
    WEB_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    THREAD_TTL_FIELD_NUMBER: _ClassVar[int]
    WEBHOOKS_FIELD_NUMBER: _ClassVar[int]
    THREAD_TRIM_AFTER_FIELD_NUMBER: _ClassVar[int]
    graphs: _containers.RepeatedScalarFieldContainer[str]
    labels: _containers.MessageMap[str, GraphLabel]
    auth: bool
    web: WebSettings
    store: StoreSettings
    thread_ttl: _duration_pb2.Duration
    webhooks: WebhookSettings
    thread_trim_after: _duration_pb2.Duration
    def __init__(self, graphs: _Optional[_Iterable[str]] = ..., labels: _Optional[_Mapping[str, GraphLabel]] = ..., auth: bool = ..., web: _Optional[_Union[WebSettings, _Mapping]] = ..., store: _Optional[_Union[StoreSettings, _Mapping]] = ..., thread_ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., webhooks: _Optional[_Union[WebhookSettings, _Mapping]] = ..., thread_trim_after: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class WebhookSettings(_message.Message):
    __slots__ = ("disabled", "require_https", "allowed_domains", "allowed_ports", "max_url_length", "allow_paths", "headers", "allowed_fields")
    class HeadersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_HTTPS_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_DOMAINS_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_PORTS_FIELD_NUMBER: _ClassVar[int]
    MAX_URL_LENGTH_FIELD_NUMBER: _ClassVar[int]
    ALLOW_PATHS_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_FIELDS_FIELD_NUMBER: _ClassVar[int]
    disabled: bool
    require_https: bool
    allowed_domains: _containers.RepeatedScalarFieldContainer[str]
    allowed_ports: _containers.RepeatedScalarFieldContainer[int]
    max_url_length: int
    allow_paths: bool
    headers: _containers.ScalarMap[str, str]
    allowed_fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, disabled: bool = ..., require_https: bool = ..., allowed_domains: _Optional[_Iterable[str]] = ..., allowed_ports: _Optional[_Iterable[int]] = ..., max_url_length: _Optional[int] = ..., allow_paths: bool = ..., headers: _Optional[_Mapping[str, str]] = ..., allowed_fields: _Optional[_Iterable[str]] = ...) -> None: ...

class GraphLabel(_message.Message):
    __slots__ = ("name", "description")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ...) -> None: ...

class WebSettings(_message.Message):
    __slots__ = ("paths", "authenticated", "disabled", "cors", "included_headers", "excluded_headers", "mount_prefix")
    PATHS_FIELD_NUMBER: _ClassVar[int]
    AUTHENTICATED_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    CORS_FIELD_NUMBER: _ClassVar[int]
    INCLUDED_HEADERS_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_HEADERS_FIELD_NUMBER: _ClassVar[int]
    MOUNT_PREFIX_FIELD_NUMBER: _ClassVar[int]
    paths: _containers.RepeatedScalarFieldContainer[str]
    authenticated: bool
    disabled: _containers.RepeatedScalarFieldContainer[str]
    cors: Cors
    included_headers: _containers.RepeatedScalarFieldContainer[str]
    excluded_headers: _containers.RepeatedScalarFieldContainer[str]
    mount_prefix: str
    def __init__(self, paths: _Optional[_Iterable[str]] = ..., authenticated: bool = ..., disabled: _Optional[_Iterable[str]] = ..., cors: _Optional[_Union[Cors, _Mapping]] = ..., included_headers: _Optional[_Iterable[str]] = ..., excluded_headers: _Optional[_Iterable[str]] = ..., mount_prefix: _Optional[str] = ...) -> None: ...

class Cors(_message.Message):
    __slots__ = ("origins", "origin_pattern", "methods", "headers", "exposed_headers", "credentials", "max_age_seconds")
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_PATTERN_FIELD_NUMBER: _ClassVar[int]
    METHODS_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    EXPOSED_HEADERS_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    origins: _containers.RepeatedScalarFieldContainer[str]
    origin_pattern: str
    methods: _containers.RepeatedScalarFieldContainer[str]
    headers: _containers.RepeatedScalarFieldContainer[str]
    exposed_headers: _containers.RepeatedScalarFieldContainer[str]
    credentials: bool
    max_age_seconds: int
    def __init__(self, origins: _Optional[_Iterable[str]] = ..., origin_pattern: _Optional[str] = ..., methods: _Optional[_Iterable[str]] = ..., headers: _Optional[_Iterable[str]] = ..., exposed_headers: _Optional[_Iterable[str]] = ..., credentials: bool = ..., max_age_seconds: _Optional[int] = ...) -> None: ...

class StoreSettings(_message.Message):
    __slots__ = ("index", "default_ttl", "refresh_on_read")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_TTL_FIELD_NUMBER: _ClassVar[int]
    REFRESH_ON_READ_FIELD_NUMBER: _ClassVar[int]
    index: StoreIndex
    default_ttl: _duration_pb2.Duration
    refresh_on_read: bool
    def __init__(self, index: _Optional[_Union[StoreIndex, _Mapping]] = ..., default_ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., refresh_on_read: bool = ...) -> None: ...

class StoreIndex(_message.Message):
    __slots__ = ("dimensions", "embedder", "fields")
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    EMBEDDER_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    dimensions: int
    embedder: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, dimensions: _Optional[int] = ..., embedder: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ...) -> None: ...
