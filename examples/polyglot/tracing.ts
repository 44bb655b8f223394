import { OTLPTraceExporter as OverGrpc } from "@opentelemetry/exporter-trace-otlp-grpc";
import { OTLPTraceExporter as OverHttp } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

/** Sends spans to OTEL_EXPORTER_OTLP_ENDPOINT. Shutting the provider down sends the last of them. */
export function exportTraces(): NodeTracerProvider {
  const exporter = process.env.OTEL_EXPORTER_OTLP_PROTOCOL === "grpc" ? new OverGrpc() : new OverHttp();
  const provider = new NodeTracerProvider({
    resource: resourceFromAttributes({ "service.name": process.env.OTEL_SERVICE_NAME || "stepmesh-typescript" }),
    spanProcessors: [new BatchSpanProcessor(exporter)],
  });
  provider.register();
  return provider;
}
