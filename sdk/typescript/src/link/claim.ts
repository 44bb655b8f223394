import type { TaskRef } from "../gen/stepmesh/v1/worker_pb.js";
import { UnackedEvents, type Outgoing } from "./messages.js";

/** A task's side of the protocol: what it has to send, and to send again after an Attach. */
export class Claim {
  released = false;
  readonly #events = new UnackedEvents<Outgoing & { size: number }>();
  readonly #requests = new Map<number, Uint8Array>();
  #result?: Uint8Array;
  /** Messages that wait, in order, until enough events are acknowledged. */
  readonly #held = new Set<Outgoing>();

  constructor(
    readonly id: number,
    readonly handle: bigint,
    readonly ref: TaskRef | undefined,
    readonly send: (bytes: Uint8Array) => void,
  ) {}

  get finished(): boolean {
    return this.released && this.#result !== undefined;
  }

  put(message: Outgoing): void {
    if (message.kind !== "progress") this.#held.add(message);
    else if (!this.released) this.send(message.bytes);
    this.#flush();
  }

  acknowledge(sequence: number): void {
    this.#events.acknowledge(sequence);
    this.#flush();
  }

  answered(request: number): void {
    this.#requests.delete(request);
  }

  release(): void {
    this.released = true;
    this.#flush();
  }

  sendAgain(): void {
    for (const event of this.#events.entries) this.send(event.bytes);
    for (const request of this.#requests.values()) this.send(request);
    if (this.#result) this.send(this.#result);
  }

  #flush(): void {
    for (const message of this.#held) {
      if (message.kind === "emit" && this.#events.full && !this.released) return;
      this.#held.delete(message);
      if (message.kind === "result") this.#result = message.bytes;
      else if (this.released) continue;
      else if (message.kind === "emit") this.#events.add({ ...message, size: message.bytes.length });
      else this.#requests.set(message.number, message.bytes);
      this.send(message.bytes);
    }
  }
}
