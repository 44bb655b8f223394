"""Reports the usage of every LangChain model that a task calls, whether or not it is given the node's config."""

from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from stepmesh._usage import report_usage


def _count(counts: Any, key: str) -> int:
    return max(int((counts or {}).get(key) or 0), 0)


class _Reporter(BaseCallbackHandler):
    """One serves all tasks, so that a call is reported once however the callbacks around it were combined."""

    run_inline = True
    ignore_agent = True
    ignore_chain = True
    ignore_custom_event = True
    ignore_retriever = True
    ignore_retry = True

    def __init__(self) -> None:
        self._models: dict[UUID, str] = {}

    def on_llm_start(self, *_: Any, run_id: UUID, **more: Any) -> None:
        metadata = more.get("metadata") or {}
        self._models[run_id] = ":".join(filter(None, (metadata.get("ls_provider"), metadata.get("ls_model_name"))))

    def on_chat_model_start(self, *_: Any, run_id: UUID, **more: Any) -> None:
        self.on_llm_start(run_id=run_id, **more)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        self.on_llm_end(more.get("response") or LLMResult(generations=[]), run_id=run_id)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **more: Any) -> None:
        model = self._models.pop(run_id, "")
        # Each choice repeats the usage of the whole call.
        first = next((generation for choices in response.generations for generation in choices), None)
        usage = getattr(getattr(first, "message", None), "usage_metadata", None)
        # LangChain gives a reply from its own cache a cost of 0.
        if usage and usage.get("total_cost") != 0:
            report_usage(
                model,
                input_tokens=_count(usage, "input_tokens"),
                output_tokens=_count(usage, "output_tokens"),
                cache_read_tokens=_count(usage.get("input_token_details"), "cache_read"),
                cache_creation_tokens=_count(usage.get("input_token_details"), "cache_creation"),
                reasoning_tokens=_count(usage.get("output_token_details"), "reasoning"),
            )
        elif not usage and (counts := (response.llm_output or {}).get("token_usage")):
            report_usage(
                model, input_tokens=_count(counts, "prompt_tokens"), output_tokens=_count(counts, "completion_tokens")
            )


_reporter = _Reporter()
_current: ContextVar[BaseCallbackHandler | None] = ContextVar("stepmesh_usage", default=None)
register_configure_hook(_current, inheritable=False)


def report_from_here() -> None:
    """Call it in a task's own context."""
    _current.set(_reporter)
