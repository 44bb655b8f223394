import { ErrorCode as WireCode, type Error as WireError } from "./gen/stepmesh/v1/error_pb.js";

/** A stable code, such as "NOT_FOUND" or "THREAD_BUSY". `error.proto` describes each. */
export type ErrorCode = keyof typeof WireCode;

type Details = Partial<Pick<StepmeshError, "node" | "channel" | "type" | "trace" | "permanent">>;

/** A refused call or a failed run. Branch on `code`: the message is for people, and may change. */
export class StepmeshError extends Error {
  override name = "StepmeshError";
  /** The node at fault, if there is one. */
  readonly node?: string;
  /** The channel at fault, if there is one. */
  readonly channel?: string;
  /** The error's type in the language of the worker that raised it. */
  readonly type?: string;
  /** That worker's stack trace. */
  readonly trace?: string;
  /** No retry can mend it. */
  readonly permanent?: boolean;

  constructor(
    readonly code: ErrorCode,
    message: string,
    details: Details = {},
  ) {
    super(message);
    Object.assign(this, details);
  }
}

/** The failure of a called task, tool or graph, after its own retries. */
export class CallError extends StepmeshError {
  override name = "CallError";
}

/** The time is up for a question or a wait for an event, or an answer has come too late. */
export class DeadlinePassed extends StepmeshError {
  override name = "DeadlinePassed";
}

/** Throw it from a node, a task or a tool to fail without a retry. */
export class PermanentError extends Error {
  override name = "PermanentError";
}

/**
 * The task must stop here, for an answer, an event or a sleep, and will run again from the top. It is no
 * failure. A task that catches it and returns is paused all the same.
 */
export class Paused extends Error {
  override name = "Paused";

  constructor() {
    super("the task is paused");
  }
}

/** The reason of a task's signal, when the mesh or the worker has stopped the task. */
export class Stopped extends StepmeshError {
  constructor(message: string) {
    super("CANCELLED", message);
  }
}

/** Looks inside an error too, since authors wrap errors, and so do Promise.any and Node's own functions. */
export function causedBy(
  error: unknown,
  Kind: typeof Paused | typeof Stopped | typeof DeadlinePassed,
  depth = 0,
): boolean {
  if (!(error instanceof Error) || depth > 16) return false;
  const inner: unknown[] = error instanceof AggregateError ? error.errors : [error.cause];
  return error instanceof Kind || inner.some((cause) => causedBy(cause, Kind, depth + 1));
}

export function fromWire(error: WireError, Kind = StepmeshError): StepmeshError {
  const { node, channel, type, trace, permanent } = error;
  const details = Object.entries({ node, channel, type, trace, permanent }).filter(([, value]) => value);
  const Made = error.code === WireCode.DEADLINE_PASSED ? DeadlinePassed : Kind;
  return new Made((WireCode[error.code] ?? "UNSPECIFIED") as ErrorCode, error.message, Object.fromEntries(details));
}

export function invalid(message: string): StepmeshError {
  return new StepmeshError("INVALID_ARGUMENT", message, { permanent: true });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
