import * as grpc from "@grpc/grpc-js";

import { invalid } from "../errors.js";

// A grpc.health.v1.HealthCheckResponse, whose schema is in a package that is not worth a dependency.
const serving = Buffer.from([8, 1]);
const notServing = Buffer.from([8, 2]);

/** Answers gRPC health checks at an address, without TLS, until the function that it gives is called. */
export async function answerProbes(address: string, ready: () => boolean): Promise<() => void> {
  const server = new grpc.Server();
  const check: grpc.handleUnaryCall<Buffer, Buffer> = (_, answer) => answer(null, ready() ? serving : notServing);
  const same = (bytes: Buffer): Buffer => bytes;
  server.register("/grpc.health.v1.Health/Check", check, same, same, "unary");
  const where = address.startsWith(":") ? `[::]${address}` : address;
  const error = await new Promise<Error | null>((resolve) =>
    server.bindAsync(where, grpc.ServerCredentials.createInsecure(), resolve),
  );
  if (!error) return () => server.forceShutdown();
  server.forceShutdown();
  throw invalid(`cannot listen at ${address} (STEPMESH_WORKER_LISTEN): ${error.message}`);
}
