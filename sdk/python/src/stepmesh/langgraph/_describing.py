"""What the HTTP API shows of a graph: its drawing, its schemas and its subgraphs."""

import json
import warnings
from collections.abc import Callable
from typing import Any

from langgraph.channels import BaseChannel
from pydantic import TypeAdapter, create_model

from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._stages import UNNAMED
from stepmesh.v1 import hook_pb2 as pb


def describe(shape: Shape, request: pb.Describe) -> pb.HookResult:
    """It may take long for a large graph, so keep it off the event loop."""
    match request.aspect:
        case pb.Describe.ASPECT_DRAWING:
            found = _drawing(shape.graph, request.depth)
        case pb.Describe.ASPECT_SCHEMAS:
            name = shape.name if shape.graph.name == UNNAMED else shape.graph.name
            found = {"graph_id": shape.name} | _schemas(shape.graph, shape.graph.get_name("State", name=name))
        case pb.Describe.ASPECT_SUBGRAPHS:
            inner = shape.graph.get_subgraphs(namespace=request.subgraph or None, recurse=request.depth < 0)
            found = {path: _schemas(graph, graph.get_name("State")) for path, graph in inner}
        case _:
            return pb.HookResult(spec=shape.spec)
    return pb.HookResult(description=json.dumps(found, default=str).encode())


def _drawing(graph: Any, depth: int) -> dict[str, Any]:
    drawing: dict[str, Any] = graph.get_graph(xray=True if depth < 0 else depth).to_json()
    for node in drawing["nodes"]:
        if isinstance(node.get("data"), dict):
            node["data"].pop("id", None)  # the path of LangGraph's own class
    return drawing


def _or_none(make: Callable[[], Any]) -> Any:
    """Many types have no JSON Schema, and one such must not hide the other schemas."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return make()
    except Exception:
        return None


def _schemas(graph: Any, title: str) -> dict[str, Any]:
    return {
        "input_schema": _or_none(graph.get_input_jsonschema),
        "output_schema": _or_none(graph.get_output_jsonschema),
        "state_schema": _or_none(lambda: _state_schema(graph, title)),
        "config_schema": _or_none(graph.get_context_jsonschema) or {},
        "context_schema": _or_none(graph.get_context_jsonschema),
    }


def _state_schema(graph: Any, title: str) -> Any:
    fields: dict[str, Any] = {}
    for name in graph.stream_channels_list:
        channel: BaseChannel[Any, Any, Any] = graph.channels[name]
        fields[name] = (channel.UpdateType if _has_schema(channel.UpdateType) else Any, None)
    return create_model(title, **fields).model_json_schema()


def _has_schema(hint: Any) -> bool:
    return _or_none(lambda: TypeAdapter(hint).json_schema()) is not None
