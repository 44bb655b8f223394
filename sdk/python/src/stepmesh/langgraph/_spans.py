"""Spans for model and tool calls, in OpenTelemetry's GenAI conventions. They hold no content."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp
from opentelemetry import context, trace

from stepmesh.langgraph._tools import HOSTED


class Spans(BaseCallbackHandler):
    """Make it where the task's span is current."""

    run_inline = True

    def __init__(self) -> None:
        self._task = context.get_current()
        self._open: dict[UUID, trace.Span] = {}
        # The nearest span above each of LangChain's runs.
        self._above: dict[UUID | None, context.Context] = {}

    def _start(self, run: UUID, parent: UUID | None, name: str, kind: trace.SpanKind, about: dict[str, Any]) -> None:
        attributes = {f"gen_ai.{key}": value for key, value in about.items() if value}
        span = trace.get_tracer("stepmesh").start_span(name, self._above.get(parent, self._task), kind, attributes)
        self._open[run] = span
        self._above[run] = trace.set_span_in_context(span)

    def _end(self, run: UUID, error: BaseException | None = None) -> None:
        span = self._open.pop(run, None)
        if span:
            if error and not isinstance(error, GraphBubbleUp):
                span.set_attribute("error.type", type(error).__qualname__)
                span.set_status(trace.StatusCode.ERROR)
            span.end()

    def on_chain_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **more: Any) -> None:
        self._above[run_id] = self._above.get(parent_run_id, self._task)

    def on_chat_model_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **more: Any) -> None:
        metadata = more.get("metadata") or {}
        model = metadata.get("ls_model_name") or ""
        about = {"operation.name": "chat", "provider.name": metadata.get("ls_provider"), "request.model": model}
        self._start(run_id, parent_run_id, f"chat {model}".strip(), trace.SpanKind.CLIENT, about)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **more: Any) -> None:
        first = next((generation for choices in response.generations for generation in choices), None)
        usage = getattr(getattr(first, "message", None), "usage_metadata", None)
        if usage and (span := self._open.get(run_id)):
            span.set_attributes({f"gen_ai.usage.{key}": usage[key] for key in ("input_tokens", "output_tokens")})
        self._end(run_id)

    def on_tool_start(
        self, serialized: dict[str, Any], *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **more: Any
    ) -> None:
        if not (more.get("metadata") or {}).get(HOSTED):
            name = serialized.get("name")
            about = {"operation.name": "execute_tool", "tool.name": name, "tool.call.id": more.get("tool_call_id")}
            self._start(run_id, parent_run_id, f"execute_tool {name}", trace.SpanKind.INTERNAL, about)

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        self._end(run_id)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        self._end(run_id, error)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        self._end(run_id, error)
