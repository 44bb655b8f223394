import type { Task, TaskPolicy } from "./definitions.js";
import type { StepmeshError } from "./errors.js";
import type { Schema } from "./schema.js";
import type { Store } from "./store.js";
import type { ToolResult } from "./tool-result.js";
import type { ModelUsage, ToolSpec, Values } from "./types.js";

/** Says which task is running. */
export interface TaskInfo {
  /**
   * The same across retries, lost workers and resumes. Use it as an idempotency key. A task that was pending when its
   * thread was copied or imported gets a new one, which its history does not show.
   */
  taskId: string;
  graph: string;
  version: string;
  node: string;
  threadId: string;
  runId: string;
  checkpointId: string;
  /** Empty outside subgraphs. */
  checkpointNs: string;
  workerId: string;
  step: number;
  /** How many supersteps the recursion limit allows after this one. */
  remainingSteps: number;
  /** Counts from 1, and rises with each retry. */
  attempt: number;
}

/** An end user, as a project's auth described them. */
export interface User {
  identity: string;
  permissions: string[];
  details: Values;
}

export interface Keyed {
  /** Identifies the call in place of its argument. Use it when that differs between runs of the caller. */
  key?: string;
}

export interface InterruptOptions<Answer> {
  schema?: Schema<Answer>;
  /** The question lapses after this many milliseconds, and the thread goes on by itself. */
  timeout?: number;
  /** The answer then, which may be null. Without one, the question throws DeadlinePassed. */
  default?: NoInfer<Answer>;
}

/**
 * What a running node, task or tool can do. Calls start at once, and run side by side. Their results
 * are stored, so code that runs again gets them without the work being repeated.
 */
export interface Context {
  readonly info: TaskInfo;
  /** Aborts when the run is cancelled, the task times out or goes to another worker, or a drain runs out of time. */
  readonly signal: AbortSignal;
  /** What the caller gave the run as `context`. */
  readonly runContext: unknown;
  /** The end user whom the run is for. A run that an operator started has none. */
  readonly user?: User;
  /** In an error handler: what went wrong. */
  readonly failure?: StepmeshError;
  readonly store: Store;

  /**
   * Asks a question and pauses the run, by throwing Paused. When the thread is resumed the code runs
   * again from the top, and this gives the answer. Questions are told apart by their order, which must
   * not vary. An answer that does not fit `schema` is asked for again.
   */
  interrupt<Answer = unknown>(question: unknown, options?: InterruptOptions<Answer>): Promise<Answer>;
  /** Sends a value to the run's "custom" stream. Awaiting it holds a fast loop to the pace of the mesh. */
  emit(value: unknown): Promise<void>;
  /** Sends part of a message to the "messages" stream. Give each chunk the id of the finished message. */
  emitToken(chunk: { id?: string; content: unknown; role?: string } & Values): Promise<void>;
  /** Restarts the task's idle timeout. */
  progress(): void;
  /** Adds one call of a model to the usage of the run and its thread, even if the task then fails. */
  reportUsage(usage: Partial<Omit<ModelUsage, "calls">>): void;

  /** Runs a task on whichever worker hosts it. A failure is thrown as a CallError. */
  call<Input, Output>(task: Task<Input, Output>, input: Input, options?: Keyed & TaskPolicy): Promise<Output>;
  call<Output = unknown>(name: string, input?: unknown, options?: Keyed & TaskPolicy): Promise<Output>;
  callTool(name: string, args?: Values, options?: Keyed): Promise<ToolResult>;
  /** Runs the current version of any registered graph as a child of this task. */
  callGraph<Output = Values>(name: string, input: unknown, options?: Keyed): Promise<Output>;
  /** Lists the named tools, or all. */
  tools(names?: string[]): Promise<ToolSpec[]>;
  /** Waits without a worker, through any restart. Until the time is up it throws Paused. */
  sleep(milliseconds: number, options?: Keyed): Promise<void>;
  /**
   * Gives the data of the oldest such event that the thread has been sent and no wait has taken. Until there is one
   * it waits as `sleep` does, and after `timeout` milliseconds it throws DeadlinePassed. A `key`, such as an order's
   * id, lets a sender reach the thread without knowing its id.
   */
  waitForEvent<Data = unknown>(name: string, options?: { key?: string; timeout?: number }): Promise<Data>;
  /** Stores `value` the first time the task gets here, and always gives what was stored. */
  record<T>(name: string, value: T): Promise<T>;
}
