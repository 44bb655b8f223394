"""LangGraph's interrupts on the wire."""

import contextlib
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Interrupt

from stepmesh import _json
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._private import response_schema_of
from stepmesh.v1 import graph_pb2 as pb

# Holds an interrupt's response_schema inside a JSON Schema that any answer fits. LangGraph checks the answer.
_RESPONSE_SCHEMA = "x-response-schema"


def encoded(codec: Codec, question: Interrupt) -> pb.Interrupt:
    schema = response_schema_of(question)
    return pb.Interrupt(
        id=question.id,
        value=codec.encode(question.value, "an interrupt's value"),
        answer_schema=codec.encode({_RESPONSE_SCHEMA: schema}, "a response_schema") if schema else None,
    )


def imported_answer_id(task_id: str, position: int) -> str:
    """What an answer goes by that one of LangGraph's tasks had before its thread was imported."""
    return f"{task_id} {position}"


def approval_schema(graph: Any, value: Any) -> bytes:
    """If a question asks to approve calls of a graph's tools, gives a schema that holds their arguments' schemas.

    Any answer fits it, since a tool may coerce its arguments. A form for editing a call is made from it.
    """
    requests = value.get("action_requests") if isinstance(value, dict) else None
    if not isinstance(requests, list):
        return b""
    names = [request.get("name") for request in requests if isinstance(request, dict)]
    schemas = {}
    for node in getattr(graph, "nodes", {}).values():
        tools = getattr(node.bound, "tools_by_name", {})
        for name in (name for name in tools if name in names):
            # A tool whose arguments have no JSON Schema can still be approved.
            with contextlib.suppress(Exception):
                schema = convert_to_openai_tool(tools[name])["function"]["parameters"]
                _json.encode(schema, "")
                schemas[f"tool.{name}"] = schema
    return _json.encode({_RESPONSE_SCHEMA: None, "$defs": schemas}, "") if schemas else b""


def schema_in(answer_schema: Any) -> Any:
    return answer_schema.get(_RESPONSE_SCHEMA, answer_schema) if isinstance(answer_schema, dict) else None


def decoded(codec: Codec, question: pb.Interrupt) -> Interrupt:
    schema = schema_in(codec.decode(question.answer_schema))
    return Interrupt(codec.decode(question.value), question.id, response_schema=schema)
