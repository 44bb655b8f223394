from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ErrorCode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ERROR_CODE_UNSPECIFIED: _ClassVar[ErrorCode]
    ERROR_CODE_INVALID_ARGUMENT: _ClassVar[ErrorCode]
    ERROR_CODE_NOT_FOUND: _ClassVar[ErrorCode]
    ERROR_CODE_ALREADY_EXISTS: _ClassVar[ErrorCode]
    ERROR_CODE_INVALID_GRAPH: _ClassVar[ErrorCode]
    ERROR_CODE_NODE_FAILED: _ClassVar[ErrorCode]
    ERROR_CODE_RECURSION_LIMIT: _ClassVar[ErrorCode]
    ERROR_CODE_INVALID_UPDATE: _ClassVar[ErrorCode]
    ERROR_CODE_REDUCER_FAILED: _ClassVar[ErrorCode]
    ERROR_CODE_INVALID_ROUTE: _ClassVar[ErrorCode]
    ERROR_CODE_INVALID_RESUME: _ClassVar[ErrorCode]
    ERROR_CODE_EMPTY_INPUT: _ClassVar[ErrorCode]
    ERROR_CODE_THREAD_BUSY: _ClassVar[ErrorCode]
    ERROR_CODE_LIMIT_EXCEEDED: _ClassVar[ErrorCode]
    ERROR_CODE_OVERLOADED: _ClassVar[ErrorCode]
    ERROR_CODE_TIMEOUT: _ClassVar[ErrorCode]
    ERROR_CODE_WORKER_LOST: _ClassVar[ErrorCode]
    ERROR_CODE_CANCELLED: _ClassVar[ErrorCode]
    ERROR_CODE_VERSION_RETIRED: _ClassVar[ErrorCode]
    ERROR_CODE_EVENTS_EXPIRED: _ClassVar[ErrorCode]
    ERROR_CODE_UNAVAILABLE: _ClassVar[ErrorCode]
    ERROR_CODE_STORE_FULL: _ClassVar[ErrorCode]
    ERROR_CODE_CORRUPT_RECORD: _ClassVar[ErrorCode]
    ERROR_CODE_INTERNAL: _ClassVar[ErrorCode]
    ERROR_CODE_OUTCOME_UNKNOWN: _ClassVar[ErrorCode]
    ERROR_CODE_UNAUTHENTICATED: _ClassVar[ErrorCode]
    ERROR_CODE_PERMISSION_DENIED: _ClassVar[ErrorCode]
    ERROR_CODE_EMBEDDING_FAILED: _ClassVar[ErrorCode]
    ERROR_CODE_DEADLINE_PASSED: _ClassVar[ErrorCode]
    ERROR_CODE_TOKEN_BUDGET_SPENT: _ClassVar[ErrorCode]
    ERROR_CODE_STALE: _ClassVar[ErrorCode]
ERROR_CODE_UNSPECIFIED: ErrorCode
ERROR_CODE_INVALID_ARGUMENT: ErrorCode
ERROR_CODE_NOT_FOUND: ErrorCode
ERROR_CODE_ALREADY_EXISTS: ErrorCode
ERROR_CODE_INVALID_GRAPH: ErrorCode
ERROR_CODE_NODE_FAILED: ErrorCode
ERROR_CODE_RECURSION_LIMIT: ErrorCode
ERROR_CODE_INVALID_UPDATE: ErrorCode
ERROR_CODE_REDUCER_FAILED: ErrorCode
ERROR_CODE_INVALID_ROUTE: ErrorCode
ERROR_CODE_INVALID_RESUME: ErrorCode
ERROR_CODE_EMPTY_INPUT: ErrorCode
ERROR_CODE_THREAD_BUSY: ErrorCode
ERROR_CODE_LIMIT_EXCEEDED: ErrorCode
ERROR_CODE_OVERLOADED: ErrorCode
ERROR_CODE_TIMEOUT: ErrorCode
ERROR_CODE_WORKER_LOST: ErrorCode
ERROR_CODE_CANCELLED: ErrorCode
ERROR_CODE_VERSION_RETIRED: ErrorCode
ERROR_CODE_EVENTS_EXPIRED: ErrorCode
ERROR_CODE_UNAVAILABLE: ErrorCode
ERROR_CODE_STORE_FULL: ErrorCode
ERROR_CODE_CORRUPT_RECORD: ErrorCode
ERROR_CODE_INTERNAL: ErrorCode
ERROR_CODE_OUTCOME_UNKNOWN: ErrorCode
ERROR_CODE_UNAUTHENTICATED: ErrorCode
ERROR_CODE_PERMISSION_DENIED: ErrorCode
ERROR_CODE_EMBEDDING_FAILED: ErrorCode
ERROR_CODE_DEADLINE_PASSED: ErrorCode
ERROR_CODE_TOKEN_BUDGET_SPENT: ErrorCode
ERROR_CODE_STALE: ErrorCode

class Error(_message.Message):
    __slots__ = ("code", "message", "node", "channel", "type", "trace", "permanent", "public_message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    PERMANENT_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: ErrorCode
    message: str
    node: str
    channel: str
    type: str
    trace: str
    permanent: bool
    public_message: str
    def __init__(self, code: _Optional[_Union[ErrorCode, str]] = ..., message: _Optional[str] = ..., node: _Optional[str] = ..., channel: _Optional[str] = ..., type: _Optional[str] = ..., trace: _Optional[str] = ..., permanent: bool = ..., public_message: _Optional[str] = ...) -> None: ...
