import type { Command, Overwrite } from "./command.js";
import type { Context } from "./context.js";
import { invalid, messageOf } from "./errors.js";
import { validatorOf, type Schema } from "./schema.js";
import type { RetryPolicy, Timeouts, Values } from "./types.js";

type Awaitable<T> = T | Promise<T>;

/** Writes by channel. A channel that is left out, or is `undefined`, is not written. */
export type Update<State = Values> = { [Channel in keyof State]?: State[Channel] | Overwrite<State[Channel]> } | Values;

export interface NodeOptions<Input> {
  /** Must be the pool that the graph, or the caller, gives it. The default is "default". */
  pool?: string;
  /** Input that does not fit fails the task, without a retry. */
  schema?: Schema<Input>;
}

/** Where a called task runs, and how it is retried and timed. */
export interface TaskPolicy {
  pool?: string;
  /** What is left out defaults to 3 attempts, waits from 500 ms that double up to 128 s, and jitter. */
  retry?: RetryPolicy;
  timeouts?: Timeouts;
}

export interface ToolOptions<Args> {
  /** Up to 64 letters, digits, underscores and hyphens. */
  name: string;
  description: string;
  /** Arguments that do not fit give the caller a result that names each bad field. */
  schema?: Schema<Args>;
  /** The default is "tools". */
  pool?: string;
  /** Bounds one call, in milliseconds. The default is five minutes. */
  timeout?: number;
  /** Limits the calls that one worker runs at once. */
  concurrency?: number;
  /** A call whose worker was lost, or that timed out, fails with OUTCOME_UNKNOWN and does not run again. */
  unsafeToRepeat?: boolean;
}

interface Code<Kind, Input, Output> {
  readonly kind: Kind;
  readonly name: string;
  readonly pool: string;
  readonly schema?: Schema<Input>;
  run(this: void, input: Input, context: Context): Awaitable<Output>;
}

export type Node<Input = unknown> = Code<"node", Input, unknown>;
export type Task<Input = unknown, Output = unknown> = Code<"task", Input, Output> & TaskPolicy;
export type Tool<Args = unknown> = Code<"tool", Args, unknown> & ToolOptions<Args> & { readonly inputSchema?: Values };

/** What a worker can host. */
export type Definition = Node | Task | Tool;

/** Defines a node, which any graph may use by name. It gets the state, or the argument of its Send. */
export function node<Input = Values>(
  name: string,
  run: (input: Input, context: Context) => Awaitable<Update<Input> | Command<Update<Input>> | null | void>,
  options: NodeOptions<Input> = {},
): Node<Input> {
  return checked({ ...options, kind: "node", name, pool: options.pool ?? "default", run });
}

/** Defines a task, which nodes in any language may call by name. Its result is stored. */
export function task<Input, Output>(
  name: string,
  run: (input: Input, context: Context) => Awaitable<Output>,
  options: NodeOptions<Input> & TaskPolicy = {},
): Task<Input, Output> {
  return checked({ ...options, kind: "task", name, pool: options.pool ?? "default", run });
}

const longestTimer = 2 ** 31 - 1;

/** Defines a tool. A model is shown a string as it is, a ToolResult's content, and anything else as JSON text. */
export function tool<Args = Values>(
  options: ToolOptions<Args>,
  run: (args: Args, context: Context) => unknown,
): Tool<Args> {
  const { name, schema, timeout = 1, concurrency = 1 } = options;
  if (!(timeout > 0 && timeout <= longestTimer)) {
    throw invalid(`the timeout of tool "${name}" must be from 1 to ${longestTimer} milliseconds`);
  }
  if (!(Number.isInteger(concurrency) && concurrency > 0)) {
    throw invalid(`the concurrency of tool "${name}" must be a whole number above 0`);
  }
  const inputSchema = schema && naming("tool", name, () => validatorOf(schema).jsonSchema());
  return checked({ ...options, kind: "tool", pool: options.pool ?? "tools", inputSchema, run });
}

function checked<D extends Code<string, unknown, unknown>>(definition: D): D {
  const { kind, name, run, schema } = definition;
  if (typeof name !== "string" || !name) throw invalid(`a ${kind} needs a name`);
  if (typeof run !== "function") throw invalid(`${kind} "${name}" has no function`);
  if (schema) naming(kind, name, () => validatorOf(schema));
  return definition;
}

function naming<T>(kind: string, name: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw invalid(`the schema of ${kind} "${name}": ${messageOf(error)}`);
  }
}
