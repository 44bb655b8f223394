import { once, setMaxListeners } from "node:events";

import {
  fromBinary,
  toBinary,
  type DescMessage,
  type DescMethod,
  type Message,
  type MessageShape,
} from "@bufbuild/protobuf";
import type * as grpc from "@grpc/grpc-js";

import { asBuffer, Connection, isStatus, pathOf, toError, Unreachable } from "./connection.js";
import { StepmeshError } from "./errors.js";
import { tries, type Backoff } from "./retry.js";
import type { Settings } from "./settings.js";

/** Longer than a coordinator takes to find that it cannot reach the store. */
const slowestRefusal = 30_000;
/** How long a call is repeated while the mesh has no memory for it. It ends while a run may still be started. */
const memoryPatience = 30_000;
const backoff: Backoff = { first: 20, next: (wait) => Math.min(2 * wait, 500) };
const anyNumberOfListeners = 0;

type Method<Output extends DescMessage> = DescMethod & { output: Output };

interface StreamOptions {
  signal?: AbortSignal;
  /** The end of a stream counts as a break. */
  endless?: boolean;
}

/** Makes calls that are safe to repeat, and repeats them while the mesh is away. */
export class Caller {
  readonly #connection: Connection;
  readonly #closing = new AbortController();
  #reached = false;

  constructor(
    settings: Settings,
    readonly patience: number,
  ) {
    this.#connection = new Connection(settings);
    setMaxListeners(anyNumberOfListeners, this.#closing.signal);
  }

  close(): void {
    this.#closing.abort(new StepmeshError("CANCELLED", "the client is closed"));
    this.#connection.close();
  }

  /** `requests` gives the messages of each try. */
  async call<Output extends DescMessage>(
    method: Method<Output>,
    requests: () => Message[],
    signal?: AbortSignal,
  ): Promise<MessageShape<Output>> {
    let response: MessageShape<Output> | undefined;
    for await (const received of this.stream(method, requests, { signal })) response = received;
    if (!response) throw new StepmeshError("INTERNAL", `${method.name} brought no answer`);
    return response;
  }

  /** Yields the responses of each try. */
  async *stream<Output extends DescMessage>(
    method: Method<Output>,
    requests: () => Message[],
    { signal, endless = false }: StreamOptions,
  ): AsyncGenerator<MessageShape<Output>> {
    const stop = new AbortController();
    const sources = signal ? [signal, this.#closing.signal] : [this.#closing.signal];
    const abort = (): void => stop.abort(sources.find((source) => source.aborted)?.reason);
    const stopped = once(stop.signal, "abort").then(() => undefined);
    for (const source of sources) source.addEventListener("abort", abort);
    if (sources.some((source) => source.aborted)) abort();
    try {
      let awaySince: number | undefined;
      const firstSent = performance.now();
      for await (const _ of tries(backoff, stop.signal)) {
        let channel: grpc.Client | undefined;
        let began = Infinity;
        try {
          channel = await Promise.race([this.#connection.open(), stopped]);
          if (!channel) continue;
          this.#reached = true;
          began = performance.now();
          yield* this.#tryOnce(channel, method, requests(), stop.signal);
          if (!endless) return;
          throw new Unreachable("the stream ended before its run");
        } catch (thrown) {
          stop.signal.throwIfAborted();
          const error = isStatus(thrown) ? toError(thrown) : thrown;
          if (!(error instanceof StepmeshError)) throw error;
          const shortOfMemory = error.code === "OVERLOADED" && error.type === "memory";
          if (shortOfMemory && performance.now() - firstSent < Math.min(this.patience, memoryPatience)) continue;
          if (error.code !== "UNAVAILABLE") throw error;
          if (channel) this.#connection.discard(channel);
          // A call that waited in good order until it was cut off starts a new absence.
          const cutOff = error instanceof Unreachable || error.type === "leaving";
          const now = performance.now();
          const healthyAfter = cutOff ? Math.min(this.patience / 2, 1000) : slowestRefusal;
          if (awaySince === undefined || now - began > healthyAfter) awaySince = now;
          if (!this.#reached || now - awaySince > this.patience) throw error;
        }
      }
    } finally {
      for (const source of sources) source.removeEventListener("abort", abort);
    }
  }

  /** On the wire, every kind of call is a stream in both directions. */
  async *#tryOnce<Output extends DescMessage>(
    channel: grpc.Client,
    method: Method<Output>,
    requests: Message[],
    signal: AbortSignal,
  ): AsyncGenerator<MessageShape<Output>> {
    signal.throwIfAborted();
    const metadata = this.#connection.metadata();
    const encoded = requests.map((request) => toBinary(method.input, request));
    const call = channel.makeBidiStreamRequest(
      pathOf(method),
      asBuffer,
      (bytes) => fromBinary<Output>(method.output, bytes),
      metadata,
    );
    const cancel = (): void => call.cancel();
    // Cancelling raises an error after the loop below has stopped listening.
    call.on("error", () => undefined);
    signal.addEventListener("abort", cancel);
    try {
      for (const request of encoded) call.write(request);
      call.end();
      yield* call as AsyncIterable<MessageShape<Output>>;
    } finally {
      signal.removeEventListener("abort", cancel);
      cancel();
    }
  }
}
