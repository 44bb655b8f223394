import { randomUUID } from "node:crypto";

import { create, fromBinary, toBinary, type DescMessage, type DescMethod, type Message } from "@bufbuild/protobuf";

import { Caller } from "./caller.js";
import { editFields, type Edit } from "./edit.js";
import { invalid, StepmeshError } from "./errors.js";
import { CoordinatorService, ThreadPartSchema } from "./gen/stepmesh/v1/coordinator_pb.js";
import { EventSchema } from "./gen/stepmesh/v1/thread_pb.js";
import { fromPlain, pages, toPlain } from "./plain.js";
import { runRequest, type CallOptions, type RunOptions } from "./request.js";
import { resolveSettings, type ConnectionOptions } from "./settings.js";
import { Store } from "./store.js";
import { ToolResult } from "./tool-result.js";
import {
  changedPaths,
  checkTarget,
  scheduleFields,
  type Delivery,
  type EventReceipt,
  type Limit,
  type LimitStatus,
  type Schedule,
  type ScheduleChanges,
  type ScheduleOptions,
  type SendOptions,
} from "./triggers.js";
import type {
  CheckpointRef,
  Diagnosis,
  Graph,
  GraphSpec,
  Item,
  Pool,
  Retention,
  Run,
  RunEvent,
  State,
  StreamMode,
  Thread,
  ToolSpec,
  Values,
  Wait,
  WorkerInfo,
} from "./types.js";

export interface ClientOptions extends ConnectionOptions {
  /** How many milliseconds a call keeps trying while the mesh is away. The default is one minute. */
  patience?: number;
}

/** How a run ended, if it succeeded or paused. */
export interface Result<Output = Values> {
  output: Output;
  /** Has the status, the interrupts and the warnings. */
  run: Run;
}

/** A run that failed or was cancelled. */
export class RunError extends StepmeshError {
  override name = "RunError";

  constructor(
    readonly run: Run,
    { code, message, node, channel, type, trace, permanent }: StepmeshError,
  ) {
    super(code, message, { node, channel, type, trace, permanent });
  }
}

type ThreadFilter = CallOptions & Partial<Pick<Thread, "status" | "graph" | "version" | "metadata">>;

const api = CoordinatorService.method;

/**
 * Runs graphs, and reads and edits their threads. A client that has reached the mesh once rides out
 * restarts: calls are repeated safely, and waits and streams carry on where they were.
 */
export class Client {
  readonly #caller: Caller;
  readonly #namespace: string;

  /** The long-term store that the namespace's graphs see. */
  readonly store: Store = new Store({
    put: (item) => this.#call(api.putItem, { item }),
    get: (key) => this.#field<Item | undefined>("item", api.getItem, { key }),
    delete: (key) => this.#call(api.deleteItem, { key }),
    search: (query) => this.#field("page", api.searchItems, { query }),
    paths: (query) => this.#field("page", api.listPaths, { query }),
  });

  /** Checks the settings. It connects when it is first used. */
  constructor({ patience = 60_000, ...options }: ClientOptions = {}) {
    if (!(patience >= 0)) throw invalid("patience must be a number of milliseconds");
    const settings = resolveSettings(options);
    this.#namespace = settings.namespace;
    this.#caller = new Caller(settings, patience);
  }

  /** Ends the connection, and the calls under way. Runs go on. */
  close(): void {
    this.#caller.close();
  }

  /** Runs a graph, and waits until the run ends or pauses. One that fails throws a RunError. */
  async invoke<Output = Values>(options: RunOptions): Promise<Result<Output>> {
    const run = runRequest(options);
    const request = this.#request(api.invoke, { cancelOnDisconnect: options.cancelOnDisconnect });
    const response = await this.#caller.call(api.invoke, () => [{ ...request, run: run() }], options.signal);
    return checked(toPlain(api.invoke.output, response));
  }

  /** Starts a run in the background, and returns once it is stored. */
  async start(options: RunOptions): Promise<Run> {
    const run = runRequest(options);
    const request = this.#request(api.startRun, {});
    const response = await this.#caller.call(api.startRun, () => [{ ...request, run: run() }], options.signal);
    return toPlain<{ run: Run }>(api.startRun.output, response).run;
  }

  /** Waits for a run as `invoke` does. */
  async join<Output = Values>(threadId: string, runId: string, options: CallOptions = {}): Promise<Result<Output>> {
    return checked(await this.#call(api.joinRun, { ...options, threadId, runId }));
  }

  /** Runs a graph and yields its events, from "run" to "end". If the run failed, a RunError follows. */
  async *stream(options: RunOptions): AsyncGenerator<RunEvent> {
    const run = runRequest(options);
    const request = this.#request(api.stream, { cancelOnDisconnect: options.cancelOnDisconnect });
    yield* this.#follow(api.stream, { signal: options.signal }, (afterId, started) => ({
      ...request,
      afterId,
      run: run({ started }),
    }));
  }

  /** Yields the events of a run that has been started, as `stream` does, from after the event `after`. */
  async *watch(
    threadId: string,
    runId: string,
    options: CallOptions & { after?: number; modes?: StreamMode[]; subgraphs?: boolean } = {},
  ): AsyncGenerator<RunEvent> {
    const request = this.#request(api.watchRun, {
      threadId,
      runId,
      streamModes: options.modes,
      streamSubgraphs: options.subgraphs,
    });
    yield* this.#follow(api.watchRun, options, (afterId) => ({ ...request, afterId }));
  }

  getRun(threadId: string, runId: string, options: CallOptions = {}): Promise<Run> {
    return this.#field("run", api.getRun, { ...options, threadId, runId });
  }

  /** Yields a thread's runs, newest first. */
  runs(threadId: string, options: CallOptions = {}): AsyncGenerator<Run> {
    return this.#list("runs", api.listRuns, { ...options, threadId });
  }

  /** Stops a run. It keeps its finished supersteps, unless `rollback` is set. */
  cancel(threadId: string, runId: string, options: CallOptions & { rollback?: boolean } = {}): Promise<Run> {
    return this.#field("run", api.cancelRun, { ...options, threadId, runId });
  }

  /** Has a run pause before its next superstep, and does not wait for that. A queued run is cancelled. */
  drain(threadId: string, runId: string, { reason, signal }: CallOptions & { reason?: string } = {}): Promise<Run> {
    // An empty reason would cancel the run.
    return this.#field("run", api.cancelRun, { signal, threadId, runId, drain: reason || "requested" });
  }

  /** Gives a thread's state, with its pending tasks and interrupts. */
  getState<V = Values>(
    threadId: string,
    options: CallOptions & { checkpoint?: CheckpointRef; subgraphs?: boolean } = {},
  ): Promise<State<V>> {
    return this.#field("state", api.getState, { ...options, threadId });
  }

  /** Saves a checkpoint as if `asNode`, by default the node that ran last, had written `values`. */
  async updateState(threadId: string, edit: Edit): Promise<Required<CheckpointRef>> {
    return this.#field("checkpoint", api.updateState, { ...editFields(edit), threadId, idempotencyKey: randomUUID() });
  }

  /** Yields a thread's checkpoints on all branches, newest first, from the one before the id `before`. */
  history<V = Values>(
    threadId: string,
    { before, ...options }: CallOptions & { checkpointNs?: string; before?: string } = {},
  ): AsyncGenerator<State<V>> {
    return this.#list("states", api.listHistory, { ...options, threadId }, before);
  }

  /** Creates a thread or changes its settings. A null in `metadata` deletes its key. */
  putThread(
    threadId?: string,
    settings: CallOptions & { metadata?: Values; retention?: Retention } = {},
  ): Promise<Thread> {
    return this.#field("thread", api.putThread, { ...settings, threadId: threadId || randomUUID() });
  }

  getThread(threadId: string, options: CallOptions = {}): Promise<Thread> {
    return this.#field("thread", api.getThread, { ...options, threadId });
  }

  /** Yields the threads that match every filter given, by default the newest first. */
  threads(
    filter: ThreadFilter & { order?: "created" | "updated"; oldestFirst?: boolean } = {},
  ): AsyncGenerator<Thread> {
    return this.#list("threads", api.searchThreads, filter);
  }

  countThreads(filter: ThreadFilter = {}): Promise<number> {
    return this.#field("count", api.countThreads, filter);
  }

  /** Makes a new thread with the whole history of another. */
  copyThread(threadId: string, copyId?: string, options: CallOptions = {}): Promise<Thread> {
    return this.#field("thread", api.copyThread, {
      ...options,
      threadId,
      newThreadId: copyId || randomUUID(),
      idempotencyKey: randomUUID(),
    });
  }

  /** Cancels a thread's runs and deletes all that it stored, if it exists. */
  async deleteThread(threadId: string, options: CallOptions = {}): Promise<void> {
    await this.#call(api.deleteThread, { ...options, threadId });
  }

  /**
   * Gives all that a thread has stored, as opaque parts for `importThread`. `secrets` keeps its runs' config, context
   * and user, and needs an admin.
   */
  async exportThread(
    threadId: string,
    { signal, secrets }: CallOptions & { secrets?: boolean } = {},
  ): Promise<Uint8Array[]> {
    const method = secrets ? api.backUpThread : api.exportThread;
    let parts: Uint8Array[] = [];
    const begin = (): Message[] => {
      parts = [];
      return [this.#request(method, { threadId })];
    };
    for await (const { part } of this.#caller.stream<typeof method.output>(method, begin, { signal })) {
      if (part) parts.push(toBinary(ThreadPartSchema, part));
    }
    return parts;
  }

  /**
   * Creates the thread of an export. It appears whole or not at all. `restore` says that the original will not run
   * again, so that pending tasks keep their idempotency keys.
   */
  async importThread(
    parts: Uint8Array[],
    { signal, restore }: CallOptions & { restore?: boolean } = {},
  ): Promise<Thread> {
    const requests = parts.map((part) =>
      create(api.importThread.input, { namespace: this.#namespace, part: fromBinary(ThreadPartSchema, part), restore }),
    );
    const response = await this.#caller.call(api.importThread, () => requests, signal);
    return toPlain<{ thread: Thread }>(api.importThread.output, response).thread;
  }

  /** Stores a spec. One that is new becomes its graph's current version. */
  registerGraph(spec: GraphSpec, options: CallOptions = {}): Promise<{ version: string; warnings: string[] }> {
    return this.#call(api.registerGraph, { ...options, spec });
  }

  graphs(options: CallOptions = {}): Promise<Graph[]> {
    return this.#field("graphs", api.listGraphs, options);
  }

  /** Gives the shape of a version, by default the current one. */
  getSpec(graph: string, options: CallOptions & { version?: string } = {}): Promise<GraphSpec> {
    return this.#field("spec", api.getGraph, { ...options, graph });
  }

  /** Picks the version that new input runs on. */
  setCurrentVersion(graph: string, version: string, options: CallOptions = {}): Promise<Graph> {
    return this.#field("graph", api.setCurrentVersion, { ...options, graph, version });
  }

  /** Makes a version's threads move to the current one when they next run. */
  retireVersion(graph: string, version: string, options: CallOptions = {}): Promise<Graph> {
    return this.#field("graph", api.retireVersion, { ...options, graph, version });
  }

  /** Lists the named tools, or all, with how many workers host each. */
  async tools({ names, signal }: CallOptions & { names?: string[] } = {}): Promise<(ToolSpec & { workers: number })[]> {
    const { tools, workers } = await this.#call<{ tools: ToolSpec[]; workers: Record<string, number> }>(api.listTools, {
      signal,
      query: { names },
    });
    const counts = new Map(Object.entries(workers));
    return tools.map((tool) => ({ ...tool, workers: counts.get(tool.name) ?? 0 }));
  }

  /** Runs a tool once, and waits for its result. The tool goes on if the signal aborts. */
  async callTool(
    name: string,
    args: Values = {},
    options: CallOptions & { idempotencyKey?: string } = {},
  ): Promise<ToolResult> {
    const request = { ...options, name, arguments: args, idempotencyKey: options.idempotencyKey || randomUUID() };
    return ToolResult.fromWire(await this.#field("result", api.callTool, request));
  }

  /** Forgets a tool, until a worker that hosts it next connects. */
  async deleteTool(name: string, options: CallOptions = {}): Promise<void> {
    await this.#call(api.deleteTool, { ...options, name });
  }

  /** Gives an event to a thread, or to all that wait for its key. There is a receipt from each that has got it. */
  sendEvent(name: string, data: unknown, { thread, id, signal, ...rest }: SendOptions): Promise<EventReceipt[]> {
    // With an id, the request can be repeated when its answer is lost.
    const event = { ...rest, name, data, id: id || randomUUID() };
    return this.#field("receipts", api.sendEvent, { signal, threadId: thread, event });
  }

  /** Has a run start at each tick of a cron expression. An id that is taken is refused. */
  async createSchedule(options: ScheduleOptions): Promise<Schedule> {
    const schedule = { ...scheduleFields(options), id: options.id || randomUUID() };
    const request = { signal: options.signal, schedule, idempotencyKey: randomUUID() };
    return this.#field("schedule", api.createSchedule, request);
  }

  /** Replaces what is given, in `run` too, and keeps the rest. `metadata` is merged. */
  async updateSchedule(id: string, changes: ScheduleChanges): Promise<Schedule> {
    const schedule = { ...scheduleFields(changes), id };
    const request = { signal: changes.signal, schedule, fields: { paths: changedPaths(changes) } };
    return this.#field("schedule", api.updateSchedule, request);
  }

  getSchedule(id: string, options: CallOptions = {}): Promise<Schedule> {
    return this.#field("schedule", api.getSchedule, { ...options, id });
  }

  /** Yields all of them, sorted by id. */
  schedules(options: CallOptions = {}): AsyncGenerator<Schedule> {
    return this.#list("schedules", api.listSchedules, options);
  }

  /** Deletes a schedule, if it exists. The runs that it has started go on. */
  async deleteSchedule(id: string, options: CallOptions = {}): Promise<void> {
    await this.#call(api.deleteSchedule, { ...options, id });
  }

  /** Yields the calls of runs' webhooks, newest first. */
  deliveries({
    thread,
    ...filter
  }: CallOptions & { thread?: string; status?: Delivery["status"] } = {}): AsyncGenerator<Delivery> {
    return this.#list("deliveries", api.listDeliveries, { ...filter, threadId: thread });
  }

  /** Has a delivery start its tries again, at once. */
  resend(deliveryId: string, options: CallOptions = {}): Promise<Delivery> {
    return this.#field("delivery", api.resendDelivery, { ...options, id: deliveryId });
  }

  /** Gives the key that signs the namespace's webhooks, as Standard Webhooks' libraries take it. */
  webhookSecret(options: CallOptions = {}): Promise<string> {
    return this.#field("secret", api.getWebhookSecret, options);
  }

  /** Replaces that key. For a day, webhooks are signed with the old one too. */
  async setWebhookSecret(secret: string, options: CallOptions = {}): Promise<void> {
    await this.#call(api.setWebhookSecret, { ...options, secret });
  }

  /** Stores a limit, in place of any with its name. */
  async setLimit(limit: Limit, options: CallOptions = {}): Promise<void> {
    checkTarget(limit);
    await this.#call(api.putLimit, { ...options, limit });
  }

  /** Lists them by name, each with how many tasks run under it and wait for it. */
  limits(options: CallOptions = {}): Promise<LimitStatus[]> {
    return this.#field("limits", api.listLimits, options);
  }

  async deleteLimit(name: string, options: CallOptions = {}): Promise<void> {
    await this.#call(api.deleteLimit, { ...options, name });
  }

  /** Says what a thread is waiting for, and what to do about it. */
  explain(threadId: string, options: CallOptions = {}): Promise<Wait[]> {
    return this.#field("waits", api.explainThread, { ...options, threadId });
  }

  /** Reports on the namespace's pools and workers. */
  workers(options: CallOptions = {}): Promise<{ pools: Pool[]; workers: WorkerInfo[] }> {
    return this.#call(api.listWorkers, { ...options });
  }

  /** Checks the mesh's connections and settings, and reports on its pools. */
  diagnose(options: CallOptions = {}): Promise<Diagnosis> {
    return this.#call(api.diagnose, { ...options });
  }

  #request(method: DescMethod, fields: object): Message {
    return fromPlain<DescMessage>(method.input, { ...fields, namespace: this.#namespace });
  }

  async #call<Response>(method: DescMethod, { signal, ...fields }: CallOptions & Values): Promise<Response> {
    const request = this.#request(method, fields);
    return toPlain(method.output, await this.#caller.call(method, () => [request], signal));
  }

  async #field<Field>(name: string, method: DescMethod, fields: object): Promise<Field> {
    return (await this.#call<Values>(method, { ...fields }))[name] as Field;
  }

  #list<Entry>(name: string, method: DescMethod, fields: object, first?: string): AsyncGenerator<Entry> {
    return pages(async (pageToken) => {
      const page = await this.#call<Values>(method, { ...fields, pageToken });
      return [page[name] as Entry[], page.nextPageToken as string];
    }, first);
  }

  async *#follow(
    method: typeof api.stream | typeof api.watchRun,
    options: CallOptions & { after?: number },
    request: (afterId: bigint, greeted: boolean) => Message,
  ): AsyncGenerator<RunEvent> {
    let after = options.after ?? 0;
    let greeted = false;
    const requests = (): Message[] => [request(BigInt(after), greeted)];
    const responses = this.#caller.stream<typeof method.output>(method, requests, {
      signal: options.signal,
      endless: true,
    });
    for await (const response of responses) {
      for (const wire of response.events) {
        const event = toPlain<RunEvent>(EventSchema, wire);
        if (event.kind === "run" && greeted) continue;
        after = Math.max(after, event.id);
        greeted = true;
        yield event;
        if (event.kind !== "end") continue;
        if (event.run?.error) throw new RunError(event.run, event.run.error);
        return;
      }
    }
  }
}

function checked<Output>(result: Result<Output>): Result<Output> {
  if (result.run.error) throw new RunError(result.run, result.run.error);
  return result;
}
