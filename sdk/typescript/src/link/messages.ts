// What passes between the thread that runs users' code and the thread that holds the stream. A task
// goes by an id of the link's own, since two gateways may give out the same handle.

import type { ErrorCode } from "../errors.js";
import type { Reply, Task } from "../gen/stepmesh/v1/worker_pb.js";
import type { Settings } from "../settings.js";

export interface LinkData {
  settings: Settings;
  /** An encoded ToGateway. */
  offer: Uint8Array;
}

/** An encoded ToGateway of a task. `number` is an event's sequence or a request's id. */
export interface Outgoing {
  kind: "emit" | "request" | "progress" | "result";
  bytes: Uint8Array;
  number: number;
}

export type ToLink = ({ id: number } & Outgoing) | { kind: "drain" } | { kind: "awake" };

export type FromLink =
  | { kind: "accepted"; maxBytes: number; warnings: string[] }
  | { kind: "lost"; reason: string }
  | { kind: "refused"; code: ErrorCode; reason: string }
  | { kind: "drained" }
  | { kind: "probe" }
  | { kind: "task"; id: number; handle: bigint; task: Task }
  | { kind: "ack"; id: number; sequence: number }
  | { kind: "reply"; id: number; reply: Reply }
  | { kind: "release"; id: number };

const mostUnackedEvents = 1024;
const mostUnackedBytes = 1 << 20;

/** The events that a task has sent, and that the mesh has yet to acknowledge. */
export class UnackedEvents<Entry extends { number: number; size: number }> {
  readonly entries = new Set<Entry>();
  #bytes = 0;

  get full(): boolean {
    return this.entries.size >= mostUnackedEvents || this.#bytes >= mostUnackedBytes;
  }

  add(entry: Entry): void {
    this.entries.add(entry);
    this.#bytes += entry.size;
  }

  acknowledge(sequence: number): void {
    for (const entry of this.entries) {
      if (entry.number > sequence) return;
      this.entries.delete(entry);
      this.#bytes -= entry.size;
    }
  }
}
