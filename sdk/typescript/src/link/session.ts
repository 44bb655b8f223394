import { create, fromBinary, toBinary, type MessageInitShape } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import type * as grpc from "@grpc/grpc-js";

import { asBuffer, pathOf, Unreachable } from "../connection.js";
import {
  GatewayService,
  ServeResponseSchema,
  ToGatewaySchema,
  type FromGateway,
  type ServeResponse,
} from "../gen/stepmesh/v1/gateway_pb.js";

const batchBytes = 1 << 20;
const missedBeats = 3;
/** The field of ServeRequest that holds the messages. */
const messagesField = 1;
/** The rate, in bytes a millisecond, at which a large message is still waited for. */
const slowestLink = (1 << 20) / 1000;
/** The pace of the gateway's heartbeats, until it has named one. */
const firstInterval = 1000;
/** Three of these must outlast `firstInterval`. */
const shortestFirstInterval = 500;

export function encodeMessage(message: MessageInitShape<typeof ToGatewaySchema>): Uint8Array {
  return toBinary(ToGatewaySchema, create(ToGatewaySchema, message));
}

function heartbeat(upcomingBytes = 0): Uint8Array {
  return encodeMessage({ kind: { case: "heartbeat", value: { upcomingBytes: BigInt(upcomingBytes) } } });
}

/** Makes a ServeRequest of messages that are encoded already. */
function serveRequest(messages: Uint8Array[]): Buffer {
  const writer = new BinaryWriter();
  for (const message of messages) writer.tag(messagesField, WireType.LengthDelimited).bytes(message);
  return asBuffer(writer.finish());
}

/** One stream to one gateway. */
export class Session {
  accepted = false;
  /** Resolves when the gateway ends the stream with OK, and rejects when it ends in any other way. */
  readonly ended: Promise<void>;
  readonly #call: grpc.ClientDuplexStream<Uint8Array[], ServeResponse>;
  #fail: (error: unknown) => void = () => undefined;
  #over = false;
  #batch: Uint8Array[] = [];
  #batchSize = 0;
  #pulse?: NodeJS.Timeout;
  #missed = 0;
  #upcomingBytes = 0;

  /** `earlierInterval` is the pace of the stream whose tasks, and so whose grace, this one takes over. */
  constructor(
    channel: grpc.Client,
    metadata: grpc.Metadata,
    opening: Uint8Array[],
    earlierInterval: number,
    receive: (messages: FromGateway[]) => void,
  ) {
    const path = pathOf(GatewayService.method.serve);
    this.#call = channel.makeBidiStreamRequest(
      path,
      serveRequest,
      (bytes) => fromBinary(ServeResponseSchema, bytes),
      metadata,
    );
    this.ended = new Promise<void>((resolve, reject) => {
      this.#fail = reject;
      this.#call.on("error", reject).on("end", resolve);
    }).finally(() => {
      this.#over = true;
      clearInterval(this.#pulse);
      this.#call.cancel();
    });
    this.#call.on("data", ({ messages }: ServeResponse) => {
      if (this.#over) return;
      this.#missed = 0;
      this.#upcomingBytes = 0;
      for (const { kind } of messages) {
        if (kind.case === "heartbeat") this.#upcomingBytes = Number(kind.value.upcomingBytes);
      }
      try {
        receive(messages);
      } catch (error) {
        this.#over = true;
        this.#fail(error);
      }
    });
    this.#call.write(opening);
    let interval = earlierInterval || firstInterval;
    if (interval > firstInterval) interval = firstInterval;
    if (interval < shortestFirstInterval) interval = shortestFirstInterval;
    this.#beat(interval);
  }

  accept(interval: number): void {
    this.accepted = true;
    this.#beat(interval || firstInterval);
  }

  /** Sends a message together with whatever else is ready in this turn of the event loop. */
  send(message: Uint8Array): void {
    if (this.#batchSize + message.length > batchBytes) this.#flush();
    if (message.length > batchBytes && !this.#over) this.#call.write([heartbeat(message.length)]);
    this.#batch.push(message);
    if (this.#batch.length === 1) setImmediate(() => this.#flush());
    this.#batchSize += message.length;
  }

  #flush(): void {
    if (this.#batch.length > 0 && !this.#over) this.#call.write(this.#batch);
    this.#batch = [];
    this.#batchSize = 0;
  }

  /** Counts beats instead of time, so that a pause of this process does not look like silence. */
  #beat(interval: number): void {
    clearInterval(this.#pulse);
    this.#pulse = setInterval(() => {
      const overdue = (this.#missed - missedBeats) * interval;
      this.#missed += 1;
      if (overdue >= this.#upcomingBytes / slowestLink) this.#fail(new Unreachable("the gateway has gone silent"));
      else if (this.accepted) this.send(heartbeat());
    }, interval);
  }
}
