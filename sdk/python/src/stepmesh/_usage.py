"""The tokens that a run's model calls have used."""

import secrets
from contextlib import suppress

from stepmesh import _job
from stepmesh.errors import Cancelled
from stepmesh.v1 import usage_pb2
from stepmesh.v1 import worker_pb2 as pb


def report_usage(
    model: str,
    *,
    input_tokens: int = 0,
    output_tokens: int = 0,
    cache_read_tokens: int = 0,
    cache_creation_tokens: int = 0,
    reasoning_tokens: int = 0,
) -> None:
    """Adds one call of a model to the usage of the run and its thread, even if the task then fails.

    It does not wait, and does nothing outside a task. In a LangGraph program, LangChain's models report by themselves.
    """
    job = _job.current.get(None)
    if not job:
        return
    usage = usage_pb2.ModelUsage(
        model=model,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read_tokens,
        cache_creation_tokens=cache_creation_tokens,
        reasoning_tokens=reasoning_tokens,
    )
    with suppress(Cancelled):
        job.request(pb.Request(report_usage=usage_pb2.UsageReport(id=secrets.randbits(64), usage=usage)))
