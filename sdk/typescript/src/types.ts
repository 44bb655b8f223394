// What the mesh tells a client. The files in proto/stepmesh/v1 describe each field in full.
// Durations are in milliseconds.

import type { StepmeshError } from "./errors.js";

export type Values = Record<string, unknown>;
export type StreamMode = "values" | "updates" | "messages" | "custom" | "tasks" | "checkpoints" | "debug";

/** The tokens of a model's calls. The counts of the cache are part of the input, and reasoning of the output. */
export interface ModelUsage {
  model: string;
  calls: number;
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheCreationTokens: number;
  reasoningTokens: number;
}

/** Who answered a question, resumed a thread or edited its state. */
export interface Decider {
  /** What the caller has called itself. */
  name: string;
  /** The name of its token. */
  token: string;
  /** The identity of the request's end user. */
  user: string;
  time: Date;
}

export interface Run {
  id: string;
  threadId: string;
  graph: string;
  version: string;
  status: "queued" | "running" | "succeeded" | "paused" | "failed" | "cancelled" | "rolled_back";
  error?: StepmeshError;
  /** What a paused run is asking. Empty at a breakpoint. */
  interrupts: Interrupt[];
  warnings: string[];
  usage: ModelUsage[];
  /** Why an active run is not moving. */
  waiting: Wait[];
  metadata?: Values;
  createdAt: Date;
  endedAt?: Date;
  checkpointId: string;
  temporary: boolean;
  /** If the run has paused because it was asked to drain: the reason that was given. */
  drained: string;
  /** When its delay ends. */
  notBefore?: Date;
  startedAt?: Date;
  /** When its timeout ends. */
  deadline?: Date;
  /** Who asked for a run without input. */
  decider?: Decider;
}

export interface Wait {
  kind:
    | "stranded"
    | "pool"
    | "store"
    | "tasks"
    | "timer"
    | "retry"
    | "backlog"
    | "silent_worker"
    | "person"
    | "failure"
    | "event"
    | "limit"
    | "delay";
  pool: string;
  detail: string;
  /** What to do about it. Only `explain` gives it. */
  advice: string;
}

export interface Interrupt {
  id: string;
  value: unknown;
  taskId: string;
  node: string;
  answerSchema?: Values;
  timeout?: { after: number; defaultAnswer?: unknown };
  /** When it lapses. */
  deadline?: Date;
}

/** An interrupt that a task has raised, whether or not it is still open. */
export interface Question {
  interrupt: Interrupt;
  /** Absent if it has had none. */
  answer?: unknown;
  /** Its deadline has passed, so the answer is the default one, if any. */
  lapsed: boolean;
  decider?: Decider;
}

export interface RunEvent {
  /** Rises through the run. 0 on events that are not replayed. */
  id: number;
  kind:
    | "run"
    | "data"
    | "interrupt"
    | "task_started"
    | "task_ended"
    | "checkpoint"
    | "superseded"
    | "partial"
    | "waiting"
    | "end";
  mode?: StreamMode;
  /** The subgraph that the event comes from, as `node:task_id` segments. */
  path: string[];
  step: number;
  node: string;
  taskId: string;
  execution: number;
  worker: string;
  data?: unknown;
  interrupts: Interrupt[];
  cached: boolean;
  error?: StepmeshError;
  run?: Run;
  checkpointId: string;
  time?: Date;
}

export interface CheckpointRef {
  /** Empty at the top. A nested graph's is its task's `checkpointNs`. */
  ns?: string;
  /** Empty means the newest. */
  id?: string;
}

export interface State<V = Values> {
  values: V;
  next: string[];
  tasks: TaskState[];
  interrupts: Interrupt[];
  checkpoint?: Required<CheckpointRef>;
  parent?: Required<CheckpointRef>;
  step: number;
  source: string;
  createdAt?: Date;
  graph: string;
  version: string;
  runId: string;
  /** In a nested graph: the checkpoints of the graphs around it, outermost first. */
  around: Required<CheckpointRef>[];
  /** For `ifUnchanged`. Only the thread's newest state has one. */
  stamp: string;
  /** Who made the edit that saved the checkpoint. */
  decider?: Decider;
}

/** A task of the superstep that follows a checkpoint, or a call that such a task has made. */
export interface TaskState {
  id: string;
  /** For a call, the name of what was called. */
  node: string;
  /** Its position among the superstep's Sends, if one of them made it. */
  send?: number;
  /** A finished task's writes. */
  result?: unknown;
  error?: StepmeshError;
  /** Those of its questions that have no answer. */
  interrupts: Interrupt[];
  questions: Question[];
  attempts: Attempt[];
  calls: TaskState[];
  /** The tokens of its own model calls. */
  usage: ModelUsage[];
  /** If it is a graph, or has called one: where that graph's checkpoints are. */
  checkpointNs: string;
  state?: State;
}

/** One stretch of work on a task, up to a result, a question, a failure or the loss of its worker. */
export interface Attempt {
  /** Counts from 1 in each run, and rises with each retry. */
  number: number;
  worker: string;
  startedAt: Date;
  endedAt: Date;
  error?: StepmeshError;
}

export interface Thread {
  id: string;
  status: "idle" | "busy" | "paused" | "failed";
  graph: string;
  version: string;
  metadata?: Values;
  createdAt: Date;
  updatedAt: Date;
  /** The sum over its runs that have ended or paused. */
  usage: ModelUsage[];
  retention?: Retention;
  runId: string;
  /** What its tasks wait for, oldest first. */
  awaitedEvents: AwaitedEvent[];
  /** How many sent events it keeps that no wait has taken. */
  keptEvents: number;
  /** When the first of its open questions lapses. */
  deadline?: Date;
  /** When the first of its delayed runs is to start. */
  delayedUntil?: Date;
}

export interface AwaitedEvent {
  name: string;
  key: string;
  node: string;
  deadline?: Date;
}

/** Fields that are left out take the coordinator's defaults, and 0 means no limit. */
export interface Retention {
  keepCheckpoints?: number;
  ttl?: number;
}

export interface Graph {
  name: string;
  currentVersion: string;
  /** An operator has chosen the current version, which otherwise follows the workers. */
  pinned: boolean;
  versions: {
    version: string;
    revision: string;
    registeredAt: Date;
    retired: boolean;
    workers: number;
    passedOver: boolean;
  }[];
}

export interface GraphSpec {
  name: string;
  revision?: string;
  channels?: ChannelSpec[];
  /** Must include `__start__`, whose edges lead to the first nodes. */
  nodes: NodeSpec[];
  joins?: { sources: string[]; target: string }[];
  input?: { channels: string[]; bare?: boolean };
  output?: { channels: string[]; bare?: boolean };
  interruptBefore?: string[];
  interruptAfter?: string[];
  recursionLimit?: number;
  pool?: string;
  contextSchema?: Values;
  taggedValues?: boolean;
  /** Oldest first. */
  migrations?: Migration[];
}

/** Is applied once to each thread from a version that lacked it. Set `hostedByName` or `onlyRenames`. */
export interface Migration {
  /** It must never change. */
  name: string;
  /** The `task` of this name, in the graph's pool, takes the old state and returns the channels that change. */
  hostedByName?: boolean;
  /** The new names of nodes, by their old ones. */
  renamedNodes?: Record<string, string>;
  /** It changes no value, so it has no task. */
  onlyRenames?: boolean;
}

export interface ChannelSpec {
  name: string;
  reducer?: "overwrite" | "append" | "sum" | "max" | "merge" | "messages" | "worker";
  initial?: unknown;
  lifetime?: "step" | "run";
  schema?: Values;
  /** What a thread's value must fit for the thread to move to this version. The default is `schema`. */
  valueSchema?: Values;
  hidden?: boolean;
  eagerRemoval?: boolean;
}

export interface NodeSpec {
  name: string;
  edges?: string[];
  /** Set it on each node that a worker of this package runs. */
  hostedByName?: boolean;
  pool?: string;
  /** Routers in CEL. */
  routes?: { expression: string; paths?: { node: string; label?: string }[] }[];
  destinations?: { node: string; label?: string }[];
  retry?: RetryPolicy[];
  timeouts?: Timeouts;
  errorHandler?: string;
  subgraph?: GraphSpec;
  tool?: { tool: string; arguments: string; result: string };
  defer?: boolean;
  callable?: boolean;
  hidden?: boolean;
  routed?: boolean;
  openEnded?: boolean;
  keepWrites?: boolean;
  metadata?: Values;
}

export interface RetryPolicy {
  /** Includes the first attempt. */
  maxAttempts?: number;
  initialInterval?: number;
  backoffFactor?: number;
  maxInterval?: number;
  jitter?: boolean;
}

export interface Timeouts {
  /** From the start of an attempt to its result. */
  run?: number;
  /** Between events, requests and calls of `progress`. */
  idle?: number;
}

export interface ToolSpec {
  name: string;
  description: string;
  inputSchema?: Values;
  pool: string;
  unsafeToRepeat: boolean;
}

export interface Item<V = unknown> {
  path: string[];
  key: string;
  value: V;
  createdAt: Date;
  updatedAt: Date;
  expiresAt?: Date;
  /** From `nearest`, for an item that is embedded: its cosine similarity with the query, from -1 to 1. */
  score?: number;
}

export interface Diagnosis {
  checks: { name: string; level: "ok" | "warning" | "failed"; detail: string }[];
  pools: Pool[];
}

export interface Pool {
  name: string;
  workers: number;
  slots: number;
  waitingTasks: number;
  runningTasks: number;
}

export interface WorkerInfo {
  id: string;
  slots: number;
  runningTasks: number;
  hosted: { pool: string; graph: string; version: string; name: string; tool: string; slots: number }[];
  connectedAt: Date;
}
