import { setMaxListeners } from "node:events";

import type { MessageInitShape } from "@bufbuild/protobuf";

import { StepmeshError } from "../errors.js";
import type { ToGatewaySchema } from "../gen/stepmesh/v1/gateway_pb.js";
import type { StreamMode } from "../gen/stepmesh/v1/graph_pb.js";
import type { Reply, Request, TaskResultSchema } from "../gen/stepmesh/v1/worker_pb.js";
import { UnackedEvents, type Outgoing } from "../link/messages.js";
import { encodeMessage } from "../link/session.js";

export type TaskResult = MessageInitShape<typeof TaskResultSchema>;

/** Spares the stream when a tight loop reports progress. */
const progressEvery = 10;
const anyNumberOfListeners = 0;
/** Only events and requests have numbers. */
const unnumbered = 0;

/** Keeps a promise that the author has yet to await, or never will, from ending the process. */
export function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}

export class Deferred<T> {
  resolve!: (value: T) => void;
  reject!: (reason: unknown) => void;
  readonly promise = handled(new Promise<T>((resolve, reject) => Object.assign(this, { resolve, reject })));
}

/** A running task's way to the mesh. */
export class Host {
  readonly #stopping = new AbortController();
  readonly signal: AbortSignal = this.#stopping.signal;
  readonly #events = new UnackedEvents();
  readonly #requests = new Map<number, Deferred<Reply>>();
  #room?: Deferred<void>;
  #lastEvent = 0;
  #lastRequest = 0;
  #lastProgress = -Infinity;
  #finished = false;

  constructor(
    readonly handle: bigint,
    readonly maxBytes: number,
    readonly post: (message: Outgoing) => void,
  ) {
    setMaxListeners(anyNumberOfListeners, this.signal);
  }

  stop(reason: StepmeshError): void {
    this.#stopping.abort(reason);
    this.#room?.reject(reason);
    for (const request of this.#requests.values()) request.reject(reason);
    this.#requests.clear();
  }

  /** Throws if the event is too large. One that comes after the task has ended is dropped. */
  emit(mode: StreamMode, data: Uint8Array): Promise<void> {
    if (this.signal.aborted || this.#finished) return this.progress();
    const number = this.#lastEvent + 1;
    this.#send("an event", number, { case: "emit", value: { sequence: BigInt(number), mode, data } });
    this.#lastEvent = number;
    this.#events.add({ number, size: data.length });
    if (!this.#events.full) return Promise.resolve();
    this.#room ??= new Deferred();
    return this.#room.promise;
  }

  acknowledge(sequence: number): void {
    this.#events.acknowledge(sequence);
    if (this.#events.full) return;
    this.#room?.resolve();
    this.#room = undefined;
  }

  /** Rejects if the task has been stopped, so that a loop that awaits its events ends. */
  progress(): Promise<void> {
    if (this.signal.aborted) return handled(Promise.reject(this.signal.reason as StepmeshError));
    if (this.#finished || performance.now() - this.#lastProgress < progressEvery) return Promise.resolve();
    this.#lastProgress = performance.now();
    this.#send("progress", unnumbered, { case: "progress", value: {} });
    // Gives a loop that awaits nothing else the chance to hear of a cancellation.
    return new Promise((resolve) => setImmediate(resolve));
  }

  async ask(request: Request): Promise<Reply> {
    this.signal.throwIfAborted();
    if (this.#finished) throw new StepmeshError("CANCELLED", "the task has ended");
    this.#lastRequest += 1;
    const number = this.#lastRequest;
    this.#send("a call", number, { case: "request", value: { ...request, id: BigInt(number) } });
    const reply = new Deferred<Reply>();
    this.#requests.set(number, reply);
    return reply.promise;
  }

  reply(reply: Reply): void {
    this.#requests.get(Number(reply.id))?.resolve(reply);
    this.#requests.delete(Number(reply.id));
  }

  /** Waits until no request is open, those that follow from a reply included. */
  async waitForRequests(): Promise<void> {
    if (this.#lastRequest === 0) return;
    do {
      await Promise.allSettled([...this.#requests.values()].map((request) => request.promise));
      await new Promise((resolve) => setImmediate(resolve));
    } while (this.#requests.size > 0);
  }

  /** Throws if the result is too large. */
  finish(result: TaskResult): void {
    this.#send("its result", unnumbered, { case: "result", value: result });
    this.#finished = true;
    this.#room?.resolve();
  }

  #send(
    what: string,
    number: number,
    kind: MessageInitShape<typeof ToGatewaySchema>["kind"] & { case: Outgoing["kind"] },
  ): void {
    const bytes = encodeMessage({ handle: this.handle, kind });
    // A failure is short, and is what stands in for a result that is too large.
    if (bytes.length > this.maxBytes && !(kind.case === "result" && kind.value.kind?.case === "failure")) {
      const message =
        `${what} is ${bytes.length} bytes, over the limit of ${this.maxBytes}; ` +
        "keep large data outside the state and pass a reference";
      throw new StepmeshError("LIMIT_EXCEEDED", message, { permanent: true });
    }
    this.post({ kind: kind.case, bytes, number });
  }
}
