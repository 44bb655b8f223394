"""OpenTelemetry spans, where that package is installed."""

import logging
import os
from collections.abc import Callable
from typing import Any

from stepmesh._job import Job
from stepmesh.v1.worker_pb2 import TaskResult

try:
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    AVAILABLE = True
except ImportError:
    AVAILABLE = False


def traced(job: Job, run: Callable[[Job], TaskResult]) -> TaskResult:
    """Runs a job in a child of its task's span, if the run is traced."""
    task = job.task
    if not AVAILABLE or not task.traceparent:
        return run(job)
    parent = TraceContextTextMapPropagator().extract({"traceparent": task.traceparent})
    attributes = {"stepmesh.task.id": task.ref.task_id, "stepmesh.worker": job.worker}
    tracer = trace.get_tracer("stepmesh")
    with tracer.start_as_current_span(
        task.node, parent, trace.SpanKind.CONSUMER, attributes, record_exception=False
    ) as span:
        result = run(job)
        if result.HasField("failure"):
            # Only the type, since a message may hold state.
            span.set_status(trace.StatusCode.ERROR, result.failure.error.type)
        return result


def export_from_environment() -> None:
    """Sends spans to OTEL_EXPORTER_OTLP_ENDPOINT, unless the program has set up its own provider."""
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return
    try:
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        logging.getLogger("stepmesh").warning("an OTLP endpoint is set, but spans need the extra stepmesh[otel]")
        return
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    exporters: dict[str, Any] = {"grpc": over_grpc, "http/protobuf": over_http}
    if protocol and protocol not in exporters:
        raise ValueError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf, not {protocol!r}")
    name = os.environ.get("OTEL_SERVICE_NAME") or "stepmesh-python"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(exporters[protocol or "http/protobuf"].OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
