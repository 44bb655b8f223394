"""Errors, with the stable codes of proto/stepmesh/v1/error.proto."""

from stepmesh.v1 import error_pb2

_PREFIX = "ERROR_CODE_"


class StepmeshError(Exception):
    """A refused call or a failed run.

    `code` is stable: an ErrorCode's name in lower case, such as "not_found". The text is for people.
    `node` and `channel` name what is at fault, and `type` and `trace` are the worker's, if known.
    """

    def __init__(
        self,
        message: str,
        code: str = "internal",
        *,
        node: str = "",
        channel: str = "",
        type: str = "",
        trace: str = "",
        permanent: bool = False,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.node = node
        self.channel = channel
        self.type = type
        self.trace = trace
        self.permanent = permanent


class DeadlinePassed(StepmeshError):
    """The time is up for a question, a wait for an event or a run, or an answer has come too late."""


class PermanentError(Exception):
    """Raise it from a node to fail without a retry."""


class EncodingError(PermanentError, TypeError):
    """A value has no JSON form. The text names its type and where it is."""


class Paused(BaseException):
    """The task stops here, for an answer, an event or a sleep, and will run again from the top. Let it pass."""


class Cancelled(BaseException):
    """The task was cancelled, timed out or given to another worker. Let it pass."""


def from_wire(error: error_pb2.Error) -> StepmeshError:
    known = error_pb2.ErrorCode.DESCRIPTOR.values_by_number.get(error.code)
    kind = DeadlinePassed if error.code == error_pb2.ERROR_CODE_DEADLINE_PASSED else StepmeshError
    return kind(
        error.message,
        known.name.removeprefix(_PREFIX).lower() if known else "unspecified",
        node=error.node,
        channel=error.channel,
        type=error.type,
        trace=error.trace,
        permanent=error.permanent,
    )


def wire_code(code: str) -> str:
    return _PREFIX + code.upper()
