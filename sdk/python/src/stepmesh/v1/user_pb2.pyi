from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class User(_message.Message):
    __slots__ = ("identity", "permissions", "details")
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    PERMISSIONS_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    identity: str
    permissions: _containers.RepeatedScalarFieldContainer[str]
    details: bytes
    def __init__(self, identity: _Optional[str] = ..., permissions: _Optional[_Iterable[str]] = ..., details: _Optional[bytes] = ...) -> None: ...
