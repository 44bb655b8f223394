import { setTimeout as sleep } from "node:timers/promises";
import { Worker as Thread } from "node:worker_threads";

import type { Definition } from "../definitions.js";
import { causedBy, invalid, Paused, StepmeshError, Stopped } from "../errors.js";
import { TaskKind, type Task } from "../gen/stepmesh/v1/worker_pb.js";
import type { FromLink, LinkData, ToLink } from "../link/messages.js";
import { encodeMessage } from "../link/session.js";
import { execute, failureResult } from "./execute.js";
import { answerProbes } from "./health.js";
import { Deferred, Host } from "./host.js";
import { catalogKey, plan, type Logger, type Plan, type WorkerOptions } from "./options.js";

/** How long stopped tasks get to return and be handed back. */
const handBackWithin = 2000;

/** Runs nodes, tasks and tools for a mesh. Start more processes to share the work. */
export class Worker {
  /** Names the worker in events and errors. */
  readonly id: string;
  /** Resolves when a gateway has accepted the worker, and rejects if it stops before that. */
  readonly ready: Promise<void>;
  readonly #plan: Plan;
  readonly #log: Logger;
  readonly #ready = new Deferred<void>();
  readonly #ended = new Deferred<void>();
  readonly #hosts = new Map<number, Host>();
  readonly #shuttingDown = new Stopped("the worker is shutting down");
  #thread?: Thread;
  #maxBytes = 0;
  #connected?: boolean;
  #started = false;
  #draining = false;
  #outOfTime = false;

  /** Checks the settings. Nothing connects until `run`. */
  constructor(definitions: readonly Definition[], options: WorkerOptions = {}) {
    this.#plan = plan(definitions, options);
    this.id = this.#plan.offer.workerId;
    this.ready = this.#ready.promise;
    const write = (message: string): void => console.error(`stepmesh worker ${this.id}: ${message}`);
    this.#log = options.logger ?? { info: write, warn: write };
  }

  /** Whether the worker has a gateway now. */
  get connected(): boolean {
    return this.#connected === true;
  }

  /** How many tasks' code is running. */
  get activeTasks(): number {
    return this.#hosts.size;
  }

  /**
   * Serves until `signal` aborts, waiting for the mesh whenever it is away. Then it takes nothing
   * new, and finishes its tasks up to the drain timeout. It rejects if the mesh refuses the worker.
   */
  async run({ signal }: { signal?: AbortSignal } = {}): Promise<void> {
    if (this.#started) throw invalid("a worker runs only once");
    this.#started = true;
    let stopAnswering: (() => void) | undefined;
    try {
      if (this.#plan.listen) {
        stopAnswering = await answerProbes(this.#plan.listen, () => this.connected && !this.#draining);
      }
      await this.#serve(signal);
    } catch (error) {
      this.#ready.reject(error);
      throw error;
    } finally {
      this.#ready.reject(this.#shuttingDown);
      stopAnswering?.();
    }
  }

  async #serve(signal?: AbortSignal): Promise<void> {
    const workerData: LinkData = {
      settings: this.#plan.settings,
      offer: encodeMessage({ kind: { case: "offer", value: this.#plan.offer } }),
    };
    // The program's own flags, such as loaders and --input-type, are not meant for this thread.
    const thread = new Thread(new URL("../link/thread.js", import.meta.url), { workerData, execArgv: [] });
    this.#thread = thread;
    thread.on("message", (messages: FromLink[]) => messages.forEach((message) => this.#receive(message)));
    thread.on("error", this.#ended.reject);

    const over = new AbortController();
    const drain = (): void => void this.#drain(over.signal).catch(() => undefined);
    if (signal?.aborted) drain();
    signal?.addEventListener("abort", drain);
    try {
      await this.#ended.promise;
    } finally {
      signal?.removeEventListener("abort", drain);
      over.abort();
      this.#stopTasks();
      this.#connected = false;
      await thread.terminate();
    }
  }

  async #drain(over: AbortSignal): Promise<void> {
    this.#draining = true;
    this.#post({ kind: "drain" });
    this.#log.info("draining");
    await sleep(this.#plan.drainTimeout, undefined, { signal: over });
    if (this.#hosts.size > 0) this.#log.warn("cancelling the tasks that outlasted the drain timeout");
    this.#stopTasks();
    await sleep(handBackWithin, undefined, { signal: over });
    this.#ended.resolve();
  }

  #stopTasks(): void {
    this.#outOfTime = true;
    for (const host of this.#hosts.values()) host.stop(this.#shuttingDown);
  }

  #post(message: ToLink): void {
    this.#thread?.postMessage(message);
  }

  #receive(message: FromLink): void {
    switch (message.kind) {
      case "accepted":
        this.#maxBytes = message.maxBytes;
        this.#connected = true;
        for (const warning of message.warnings) this.#log.warn(warning);
        this.#log.info(`worker is ready, with ${this.#plan.offer.slots} slots`);
        return this.#ready.resolve();
      case "lost":
        if (this.#connected !== false) this.#log.warn(`waiting for a gateway: ${message.reason}`);
        this.#connected = false;
        return;
      case "refused":
        return this.#ended.reject(new StepmeshError(message.code, `the mesh refused the worker: ${message.reason}`));
      case "drained":
        return this.#ended.resolve();
      case "probe":
        return this.#post({ kind: "awake" });
      case "task":
        return void this.#work(message.id, message.handle, message.task);
      case "ack":
        return this.#hosts.get(message.id)?.acknowledge(message.sequence);
      case "reply":
        return this.#hosts.get(message.id)?.reply(message.reply);
      case "release":
        return this.#hosts
          .get(message.id)
          ?.stop(new Stopped("the task was cancelled, timed out or given to another worker"));
    }
  }

  async #work(id: number, handle: bigint, task: Task): Promise<void> {
    const host = new Host(handle, this.#maxBytes, (message) => this.#post({ ...message, id }));
    this.#hosts.set(id, host);
    if (this.#outOfTime) host.stop(this.#shuttingDown);
    try {
      const definition = this.#plan.catalog.get(catalogKey(task.node, { isTool: task.kind === TaskKind.TOOL }));
      const result = await execute(definition, task, host, this.id);
      host.finish(result);
    } catch (error) {
      // A time that has passed gives the task back without using an attempt.
      host.finish(
        host.signal.reason === this.#shuttingDown
          ? { kind: { case: "suspendedUntil", value: {} } }
          : failureResult(error),
      );
    } finally {
      this.#hosts.delete(id);
    }
  }
}

/** Code that has started two things and awaits the first never gets to the second, if the task pauses or is stopped. */
function excusePauses(reason: unknown): void {
  if (!causedBy(reason, Paused) && !causedBy(reason, Stopped) && process.listenerCount("unhandledRejection") === 1) {
    throw reason;
  }
}

/**
 * Serves until SIGINT or SIGTERM, and resolves when it has drained. A second signal ends the process.
 * So does code that goes on after its task was stopped, two seconds after this resolves.
 */
export async function serve(definitions: readonly Definition[], options?: WorkerOptions): Promise<void> {
  const worker = new Worker(definitions, options);
  const stopping = new AbortController();
  const stop = (): void => {
    process.off("SIGINT", stop).off("SIGTERM", stop);
    stopping.abort();
  };
  process.on("SIGINT", stop).on("SIGTERM", stop);
  process.off("unhandledRejection", excusePauses).on("unhandledRejection", excusePauses);
  try {
    await worker.run({ signal: stopping.signal });
  } finally {
    stop();
    setTimeout(() => {
      if (worker.activeTasks > 0) process.exit();
    }, handBackWithin).unref();
  }
}
