import { randomInt } from "node:crypto";

import { fromBinary, type DescMethod } from "@bufbuild/protobuf";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { AnySchema, anyUnpack } from "@bufbuild/protobuf/wkt";
import * as grpc from "@grpc/grpc-js";

import { fromWire, StepmeshError, type ErrorCode } from "./errors.js";
import { ErrorSchema } from "./gen/stepmesh/v1/error_pb.js";
import { readTls, readToken, type Settings } from "./settings.js";

const connectWithin = 3000;
const unlimited = -1;
/** The field of google.rpc.Status that holds the details. */
const detailsField = 3;

/** No server answered: there is no connection, or it broke. */
export class Unreachable extends StepmeshError {
  constructor(message: string) {
    super("UNAVAILABLE", message);
  }
}

/** A connection to one of the addresses at a time. When it is lost, the next address is tried. */
export class Connection {
  #next: number;
  #current?: grpc.Client;
  #dialling?: Promise<grpc.Client>;
  #closed = false;

  constructor(readonly settings: Settings) {
    this.#next = randomInt(settings.addresses.length);
  }

  /** Gives a channel on which a server has answered, or throws when none of the addresses does. */
  async open(): Promise<grpc.Client> {
    // gRPC would connect again by itself, but with the old certificates.
    if (this.#current && stateOf(this.#current) !== grpc.connectivityState.READY) this.discard(this.#current);
    if (this.#current) return this.#current;
    this.#dialling ??= this.#dial().finally(() => {
      this.#dialling = undefined;
    });
    return this.#dialling;
  }

  /** Moves later calls to a new connection. Those under way go on. */
  discard(channel: grpc.Client): void {
    if (this.#current !== channel) return;
    this.#current = undefined;
    // Callers that have just been given the channel start their calls first.
    setImmediate(() => channel.close());
  }

  close(): void {
    this.#closed = true;
    if (this.#current) this.discard(this.#current);
  }

  metadata(): grpc.Metadata {
    const metadata = new grpc.Metadata();
    const token = readToken(this.settings);
    if (token) metadata.set("authorization", `Bearer ${token}`);
    return metadata;
  }

  async #dial(): Promise<grpc.Client> {
    const { addresses } = this.settings;
    let reason = "";
    for (let tries = 0; tries < addresses.length && !this.#closed; tries++) {
      const address = addresses[this.#next % addresses.length] as string;
      this.#next += 1;
      const channel = newChannel(address, this.settings);
      const silence = await probe(channel);
      if (!silence && !this.#closed) {
        this.#current = channel;
        return channel;
      }
      channel.close();
      reason = silence?.details.replace(/\.? Resolution note: $/, "") ?? "";
    }
    throw new Unreachable(
      `nothing answers at ${addresses.join(",")}; start \`stepmesh dev\`, or set STEPMESH_ADDRESS (${reason})`,
    );
  }
}

function stateOf(channel: grpc.Client): grpc.connectivityState {
  const tryToConnect = false;
  return channel.getChannel().getConnectivityState(tryToConnect);
}

function newChannel(address: string, settings: Settings): grpc.Client {
  const credentials = settings.tls
    ? grpc.credentials.createFromSecureContext(readTls(settings))
    : grpc.credentials.createInsecure();
  return new grpc.Client(address, credentials, {
    "grpc.max_receive_message_length": unlimited,
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 5000,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.service_config_disable_resolution": 1,
    "grpc.enable_retries": 0,
    "grpc.enable_http_proxy": 0,
    "grpc-node.flow_control_window": 4 << 20,
    ...(settings.tlsServerName && { "grpc.ssl_target_name_override": settings.tlsServerName }),
  });
}

/** Any answer will do. Unlike a wait for the channel's state, a call tells why none came. */
function probe(channel: grpc.Client): Promise<grpc.ServiceError | undefined> {
  return new Promise((resolve) => {
    const options = { deadline: Date.now() + connectWithin };
    channel.makeUnaryRequest("/grpc.health.v1.Health/Check", asBuffer, asBuffer, new Uint8Array(), options, (error) =>
      resolve(error && toError(error) instanceof Unreachable ? error : undefined),
    );
  });
}

export function pathOf(method: DescMethod): string {
  return `/${method.parent.typeName}/${method.name}`;
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

const nearestCodes: Partial<Record<grpc.status, ErrorCode>> = {
  [grpc.status.INVALID_ARGUMENT]: "INVALID_ARGUMENT",
  [grpc.status.RESOURCE_EXHAUSTED]: "LIMIT_EXCEEDED",
  [grpc.status.UNAUTHENTICATED]: "UNAUTHENTICATED",
  [grpc.status.PERMISSION_DENIED]: "PERMISSION_DENIED",
};

export function isStatus(error: unknown): error is grpc.ServiceError {
  return error instanceof Error && "metadata" in error && error.metadata instanceof grpc.Metadata;
}

/** Gives a failed call the Error in its details, or else the code nearest to its status. */
export function toError({ code, details, metadata }: grpc.StatusObject): StepmeshError {
  for (const status of metadata.get("grpc-status-details-bin")) {
    const reader = new BinaryReader(status as Buffer);
    while (reader.pos < reader.len) {
      const [field, type] = reader.tag();
      if (field !== detailsField) {
        reader.skip(type);
        continue;
      }
      const detail = anyUnpack(fromBinary(AnySchema, reader.bytes()), ErrorSchema);
      if (detail) return fromWire(detail);
    }
  }
  const broken = [grpc.status.UNAVAILABLE, grpc.status.CANCELLED, grpc.status.DEADLINE_EXCEEDED].includes(code);
  // grpc-js reports some broken connections as INTERNAL.
  if (broken || (code === grpc.status.INTERNAL && /RST_STREAM|Write error/.test(details))) {
    return new Unreachable(details);
  }
  return new StepmeshError(nearestCodes[code] ?? "INTERNAL", details);
}
