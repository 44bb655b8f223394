import type * as OpenTelemetry from "@opentelemetry/api";

import { causedBy, Paused } from "./errors.js";
import { typeName } from "./json.js";

let loading: Promise<typeof OpenTelemetry | undefined> | undefined;

/** The API is an optional peer. */
function api(): Promise<typeof OpenTelemetry | undefined> {
  loading ??= import("@opentelemetry/api").catch(() => undefined);
  return loading;
}

/** Runs `body` in a span below `traceparent`. An error's message may hold state, so only its type is kept. */
export async function inSpan<T>(
  name: string,
  traceparent: string,
  attributes: Record<string, string | number>,
  body: () => Promise<T>,
): Promise<T> {
  const otel = await api();
  if (!otel) return body();
  const [, traceId, spanId, flags] = traceparent.split("-");
  const parent =
    traceId && spanId && flags
      ? otel.trace.setSpanContext(otel.ROOT_CONTEXT, {
          traceId,
          spanId,
          traceFlags: parseInt(flags, 16),
          isRemote: true,
        })
      : otel.ROOT_CONTEXT;
  return otel.trace
    .getTracer("stepmesh")
    .startActiveSpan(name, { kind: otel.SpanKind.CONSUMER, attributes }, parent, async (span) => {
      try {
        return await body();
      } catch (error) {
        if (!causedBy(error, Paused)) {
          span.setAttribute("error.type", typeName(error)).setStatus({ code: otel.SpanStatusCode.ERROR });
        }
        throw error;
      } finally {
        span.end();
      }
    });
}
