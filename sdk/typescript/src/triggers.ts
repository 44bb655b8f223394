// Sent events, schedules, webhooks and limits. Durations are in milliseconds.

import { invalid, type StepmeshError } from "./errors.js";
import { definedEntries } from "./json.js";
import { runFields, type CallOptions, type RunOptions } from "./request.js";
import type { Values } from "./types.js";

/** Says whom an event is for. It needs a `thread`, a `key` or both. */
export interface SendOptions extends CallOptions {
  /** Keeps the event until a wait takes it. Without one, it goes to each thread that waits for `key` now. */
  thread?: string;
  key?: string;
  /** A thread drops a repeat with the same name and id. */
  id?: string;
}

export interface EventReceipt {
  threadId: string;
  /** A task was waiting for the event. Otherwise the thread keeps it. */
  awaited: boolean;
  /** The thread had got the event before, and has dropped this one. */
  repeat: boolean;
}

type NotScheduled = "signal" | "resume" | "answers" | "checkpoint" | "idempotencyKey" | "cancelOnDisconnect";

/** What each tick starts. Its `ifBusy` says what a tick does while the last one's run is going. */
export type ScheduledRun = Omit<RunOptions, NotScheduled>;

export interface ScheduleOptions extends CallOptions {
  /** Any text. The default is a new id. */
  id?: string;
  /** A cron expression such as "30 9 * * MON-FRI". */
  expression: string;
  /** An IANA name such as "Europe/Paris". The default is UTC. */
  timeZone?: string;
  /** There is no tick after this time. Null means no end. */
  endsAt?: Date | null;
  paused?: boolean;
  run: ScheduledRun;
  /** Keeps the new thread that each tick has, if `run` names none. */
  keepThreads?: boolean;
  metadata?: Values;
}

export type ScheduleChanges = Partial<Omit<ScheduleOptions, "id">>;

export interface Schedule {
  id: string;
  expression: string;
  timeZone: string;
  endsAt?: Date;
  paused: boolean;
  /** It never has its config, context or webhook. */
  run: { graph: string; threadId: string; input?: unknown } & Values;
  keepThreads: boolean;
  metadata?: Values;
  createdAt: Date;
  updatedAt: Date;
  /** Absent while it is paused, and once it has ended. */
  nextTickAt?: Date;
  /** With an `error` the tick started no run, and names an earlier tick's. */
  lastTick?: { at: Date; threadId: string; runId: string; error?: StepmeshError };
}

/** The call of a run's webhook, with all its tries. */
export interface Delivery {
  id: string;
  threadId: string;
  runId: string;
  /** The scheme and the host of the webhook. */
  origin: string;
  status: "pending" | "delivered" | "failed";
  tries: number;
  lastFailure: string;
  createdAt: Date;
  lastTryAt?: Date;
  nextTryAt?: Date;
}

/** At most `concurrency` tasks run at once, and at most `rate` start in any stretch of the length `per`. */
export interface Allowance {
  concurrency?: number;
  rate?: number;
  per?: number;
}

/** Holds back the tasks of one `node`, `tool` or `pool`, over the whole mesh. */
export interface Limit {
  name: string;
  node?: string;
  tool?: string;
  pool?: string;
  /** Covers only this graph's tasks. */
  graph?: string;
  total?: Allowance;
  /** Where a task's key comes from: "user", "thread", or a path such as "context.tenant". */
  key?: string;
  perKey?: Allowance;
}

export interface LimitStatus {
  limit: Limit;
  running: number;
  waiting: number;
}

export function checkTarget({ node, tool, pool }: Limit): void {
  const targets = [node, tool, pool].filter((target) => target !== undefined);
  if (targets.length !== 1) throw invalid("a limit covers a node, a tool or a pool, and only one");
}

/** Gives the fields of the wire's Schedule, in plain form. */
export function scheduleFields({ run, endsAt, ...rest }: ScheduleChanges): Values {
  return { ...rest, signal: undefined, endsAt: endsAt ?? undefined, run: run && runFields(run) };
}

/** Names the fields that `changes` gives, as a field mask does. */
export function changedPaths({ run = {}, ...rest }: ScheduleChanges): string[] {
  const pathsOf = (fields: object): string[] =>
    definedEntries(fields).map(([key]) => key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`));
  return [...pathsOf({ ...rest, signal: undefined }), ...pathsOf(runFields(run)).map((path) => `run.${path}`)];
}
