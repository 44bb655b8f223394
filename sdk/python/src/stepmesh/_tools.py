"""A function's signature as a tool's schema, with Pydantic."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

from stepmesh._json import encode
from stepmesh.types import ToolResult

try:
    import pydantic
except ImportError as missing:
    raise ImportError("tools need Pydantic: install the extra stepmesh[tools]") from missing


class Signature:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        hints = typing.get_type_hints(function, include_extras=True)
        self._name = name
        # Fields go by position, since a parameter may have a name that a model keeps for itself.
        self._parameters: dict[str, str] = {}
        fields: dict[str, Any] = {}
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"tool {name!r} must take {parameter.name!r} as one named argument")
            field = f"field{len(fields)}"
            alias = pydantic.Field(alias=parameter.name)
            hint = typing.Annotated[hints.get(parameter.name, Any), alias]  # type: ignore[valid-type]
            fields[field] = hint, ... if parameter.default is parameter.empty else parameter.default
            self._parameters[field] = parameter.name
        try:
            self._model = pydantic.create_model(name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)
            self.schema = encode(self._model.model_json_schema(), f"the schema of tool {name!r}")
        except pydantic.PydanticUserError as error:
            raise TypeError(f"the arguments of tool {name!r} have no JSON Schema: {error}") from None

    def bind(self, text: bytes) -> dict[str, Any] | ToolResult:
        """Returns the arguments, or the mistake that names each bad one."""
        try:
            given = self._model.model_validate_json(text or b"{}")
        except pydantic.ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, e['loc'])) or 'the whole'}: {e['msg']}" for e in error.errors())
            advice = f"Error: invalid arguments for {self._name}: {faults}. Correct them and call it again."
            return ToolResult(advice, is_error=True)
        return {name: getattr(given, field) for field, name in self._parameters.items()}


def result_text(result: Any) -> bytes:
    if not isinstance(result, ToolResult):
        result = ToolResult(result if isinstance(result, str) else encode(result, "its result").decode())
    fields: dict[str, Any] = {"content": result.content}
    if result.artifact is not None:
        fields["artifact"] = result.artifact
    if result.is_error:
        fields["is_error"] = True
    return encode(fields, "its result")
