import { randomUUID } from "node:crypto";

import { splitTargets, type Goto } from "./command.js";
import { invalid } from "./errors.js";
import { RunRequestSchema, type RunRequest } from "./gen/stepmesh/v1/thread_pb.js";
import { fromPlain } from "./plain.js";
import type { CheckpointRef, StreamMode, Values } from "./types.js";

export interface CallOptions {
  /** Ends the call with the signal's reason. A run goes on, unless it has `cancelOnDisconnect`. */
  signal?: AbortSignal;
}

/** Describes a run. With no `input`, `resume`, `answers`, `update` or `goto`, it continues the thread. */
export interface RunOptions extends CallOptions {
  /** May be left out when the thread has run before. */
  graph?: string;
  /** The version of the graph to run on. By default the mesh chooses. */
  version?: string;
  /** Any text. Without one the run gets a temporary thread, which cannot be resumed. */
  thread?: string;
  /** An object keyed by channel. */
  input?: unknown;
  /** The answer to the only pending interrupt. */
  resume?: unknown;
  /** Answers by interrupt id. */
  answers?: Values;
  /** Reduced into the state before the pending tasks run. */
  update?: Values;
  /** Adds tasks to the pending ones. */
  goto?: Goto;
  /** Replays from an earlier checkpoint, on a new branch. */
  checkpoint?: CheckpointRef;
  /** Any JSON, which nodes may read. */
  context?: unknown;
  /** Settings for a worker's framework, such as LangGraph's config. */
  config?: Values;
  metadata?: Values;
  /** Fails a run that must go on after its models have used this many tokens. */
  tokenBudget?: number;
  recursionLimit?: number;
  /** The most tasks that run at once, over all workers. */
  maxConcurrency?: number;
  interruptBefore?: string[];
  interruptAfter?: string[];
  /** Makes a continuation take no context, config, limits or breakpoints from the run that it continues. */
  ownSettings?: boolean;
  /** Has new input take the context and the other settings of the run before it. */
  keepSettings?: boolean;
  /** Has new input stay queued while the thread is paused, so that it drops no question. */
  keepPause?: boolean;
  /** The `stamp` of the state that the run was decided on. If the thread has changed since, the code is "STALE". */
  ifUnchanged?: string;
  /** Who answers or resumes. History keeps it, beside the name of the token. */
  decider?: string;
  /** The run joins its thread's queue only after this many milliseconds. */
  delay?: number;
  /** The run fails if it has not ended or paused this many milliseconds after it began. */
  timeout?: number;
  /** Each question that has no timeout of its own lapses after this many milliseconds. */
  questionTimeout?: number;
  /** What such a question then gets as its answer. Without one, it throws DeadlinePassed. */
  defaultAnswer?: unknown;
  /** A URL that gets a POST when the run ends or pauses. */
  webhook?: string;
  /** Of the tasks that wait for a limit, those with the highest priority go first. */
  priority?: number;
  /** By default, a run that brings input or answers by id is enqueued, and any other is rejected. */
  ifBusy?: "reject" | "enqueue" | "interrupt" | "rollback";
  /** Makes a repeat of this request join the first run. */
  idempotencyKey?: string;
  /** The kinds of event to record. By default `start` records all, `stream` "values", and `invoke` none. */
  modes?: StreamMode[];
  /** Records the events of subgraphs too. */
  subgraphs?: boolean;
  /** Cancels the run if `invoke` or `stream` goes away. */
  cancelOnDisconnect?: boolean;
}

/** Gives the fields of the wire's QuestionTimeout, in plain form. */
export function questionTimeoutOf(after: number | undefined, defaultAnswer: unknown): Values | undefined {
  if (after === undefined && defaultAnswer !== undefined) {
    throw invalid("a default answer needs a timeout for the question");
  }
  if (after === undefined) return undefined;
  if (!(after > 0)) throw invalid("a question's timeout must be a number of milliseconds above 0");
  return { after, defaultAnswer };
}

export const deciderNamed = (name: string | undefined): Values | undefined => (name ? { name } : undefined);

/** Gives the fields of the wire's RunRequest, in plain form. */
export function runFields(options: RunOptions): Values {
  const { thread, resume, answers, update, goto, modes, subgraphs, questionTimeout, defaultAnswer, ...rest } = options;
  const commanded = [resume, answers, update, goto].some((part) => part !== undefined);
  const byId = Object.entries(answers ?? {}).map(([interruptId, value]) => ({ interruptId, value: value ?? null }));
  return {
    ...rest,
    signal: undefined,
    cancelOnDisconnect: undefined,
    threadId: thread,
    decider: deciderNamed(options.decider),
    command: commanded ? { resume, update, answers: byId, ...splitTargets(goto) } : undefined,
    streamModes: modes,
    streamSubgraphs: subgraphs,
    questionTimeout: questionTimeoutOf(questionTimeout, defaultAnswer),
  };
}

/** Less than the shortest time for which the mesh keeps a run that has ended. */
const startWithin = 50_000;

/**
 * Returns a function that gives the request for each try. Once the run is known to have
 * started, or may have come and gone, the request can only join it.
 */
export function runRequest(options: RunOptions): (known?: { started?: boolean }) => RunRequest {
  const request = fromPlain(RunRequestSchema, {
    ...runFields(options),
    // With a key, the request can be repeated when its answer is lost.
    idempotencyKey: options.idempotencyKey || randomUUID(),
  });
  // By the wall clock, which goes on while a laptop sleeps.
  const first = Date.now();
  return ({ started = false } = {}) => ({ ...request, joinOnly: started || Date.now() - first > startWithin });
}
