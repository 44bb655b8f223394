import { durationMs } from "@bufbuild/protobuf/wkt";
import { status } from "@grpc/grpc-js";

import { Connection, isStatus, toError } from "../connection.js";
import { invalid, messageOf, StepmeshError } from "../errors.js";
import type { FromGateway } from "../gen/stepmesh/v1/gateway_pb.js";
import { tries, type Backoff } from "../retry.js";
import { ValueCache } from "./cache.js";
import { Claim } from "./claim.js";
import type { FromLink, LinkData, ToLink } from "./messages.js";
import { encodeMessage, Session } from "./session.js";

const drain = encodeMessage({ kind: { case: "drain", value: {} } });
const awake = encodeMessage({ kind: { case: "awake", value: {} } });
const backoff: Backoff = { first: 0, next: (wait) => Math.min(2 * wait + 10, 250) };

/** Keeps a stream to a gateway, and keeps the worker's tasks when it has to open another. */
export class Link {
  readonly #connection: Connection;
  readonly #byId = new Map<number, Claim>();
  readonly #byHandle = new Map<bigint, Claim>();
  #session?: Session;
  #lastId = 0;
  #interval = 0;
  #everAccepted = false;
  #draining = false;

  constructor(
    readonly data: LinkData,
    readonly post: (messages: FromLink[]) => void,
  ) {
    this.#connection = new Connection(data.settings);
  }

  /** Returns once the worker has drained, or has been refused. */
  async run(): Promise<void> {
    for await (const current of tries(backoff)) {
      let reason: unknown = "the gateway ended the stream";
      try {
        await this.#serveStream();
      } catch (error) {
        reason = error;
      }
      const accepted = this.#session?.accepted;
      this.#session = undefined;
      for (const claim of this.#byId.values()) if (claim.released) this.#forget(claim);
      if (this.#draining && this.#byId.size === 0) return this.post([{ kind: "drained" }]);
      const refusal = accepted ? undefined : this.#refusal(reason);
      if (refusal) return this.post([{ kind: "refused", code: refusal.code, reason: refusal.message }]);
      this.post([{ kind: "lost", reason: messageOf(reason) }]);
      if (accepted) current.startOver();
    }
  }

  take(message: ToLink): void {
    if (message.kind === "awake") return this.#session?.send(awake);
    if (message.kind === "drain") {
      this.#draining = true;
      this.#session?.send(drain);
      if (!this.#session?.accepted && this.#byId.size === 0) this.post([{ kind: "drained" }]);
      return;
    }
    const claim = this.#byId.get(message.id);
    claim?.put(message);
    if (claim?.finished) this.#forget(claim);
  }

  async #serveStream(): Promise<void> {
    const channel = await this.#connection.open();
    try {
      const attaches = [...this.#byId.values()].map(({ handle, ref }) =>
        encodeMessage({ handle, kind: { case: "attach", value: { task: ref } } }),
      );
      const opening = [this.data.offer, ...attaches, ...(this.#draining ? [drain] : [])];
      const cache = new ValueCache();
      const earlierInterval = attaches.length > 0 ? this.#interval : 0;
      const metadata = this.#connection.metadata();
      const session: Session = new Session(channel, metadata, opening, earlierInterval, (messages) => {
        const news: FromLink[] = [];
        try {
          for (const message of messages) this.#receive(session, cache, message, news);
        } finally {
          if (news.length > 0) this.post(news);
        }
      });
      this.#session = session;
      await session.ended;
    } finally {
      this.#connection.discard(channel);
    }
  }

  /** Picks out an error that trying again cannot mend. A worker that has served may be waiting for a new token. */
  #refusal(reason: unknown): StepmeshError | undefined {
    if (!isStatus(reason)) return undefined;
    if (reason.code === status.UNIMPLEMENTED && !this.#everAccepted) {
      return invalid(
        `${this.data.settings.addresses.join(",")} is no gateway; ` +
          "set STEPMESH_GATEWAY to the address of `stepmesh nodeworker`",
      );
    }
    const error = toError(reason);
    const denied = error.code === "UNAUTHENTICATED" || error.code === "PERMISSION_DENIED";
    return reason.code === status.INVALID_ARGUMENT || (denied && !this.#everAccepted) ? error : undefined;
  }

  #receive(session: Session, cache: ValueCache, { handle, kind }: FromGateway, news: FromLink[]): void {
    switch (kind.case) {
      case "accepted": {
        const { heartbeatInterval, maxBytes, warnings } = kind.value;
        this.#interval = heartbeatInterval ? durationMs(heartbeatInterval) : 0;
        session.accept(this.#interval);
        this.#everAccepted = true;
        for (const claim of this.#byId.values()) claim.sendAgain();
        news.push({ kind: "accepted", maxBytes: Number(maxBytes), warnings });
        return;
      }
      case "probe":
        // The thread that runs users' code answers, so that a blocked event loop gets no new tasks.
        news.push({ kind: "probe" });
        return;
      case "forget":
        return cache.forget(kind.value.threadKeys);
      case "task": {
        cache.resolve(kind.value);
        this.#lastId += 1;
        const claim = new Claim(this.#lastId, handle, kind.value.ref, (bytes) => {
          if (this.#session?.accepted) this.#session.send(bytes);
        });
        this.#byId.set(claim.id, claim);
        this.#byHandle.set(handle, claim);
        news.push({ kind: "task", id: claim.id, handle, task: kind.value });
        return;
      }
    }
    const claim = this.#byHandle.get(handle);
    if (!claim) return;
    const { id } = claim;
    switch (kind.case) {
      case "emitAck":
        claim.acknowledge(Number(kind.value.sequence));
        news.push({ kind: "ack", id, sequence: Number(kind.value.sequence) });
        break;
      case "reply":
        claim.answered(Number(kind.value.id));
        news.push({ kind: "reply", id, reply: kind.value });
        break;
      case "release":
        claim.release();
        if (claim.finished) this.#forget(claim);
        else news.push({ kind: "release", id });
    }
  }

  #forget(claim: Claim): void {
    this.#byId.delete(claim.id);
    this.#byHandle.delete(claim.handle);
  }
}
