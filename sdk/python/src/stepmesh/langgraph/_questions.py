"""LangGraph's interrupts on the wire."""

from typing import Any

from langgraph.types import Interrupt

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


def schema_in(answer_schema: Any) -> Any:
    return answer_schema.get(_RESPONSE_SCHEMA, answer_schema) if isinstance(answer_schema, dict) else None


def decoded(codec: Codec, question: pb.Interrupt) -> Interrupt:
    schema = schema_in(codec.decode(question.answer_schema))
    return Interrupt(codec.decode(question.value), question.id, response_schema=schema)
