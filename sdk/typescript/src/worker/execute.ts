import { inspect } from "node:util";

import { Command, splitTargets } from "../command.js";
import type { Definition, Node, Task as TaskDefinition, Tool } from "../definitions.js";
import { CallError, causedBy, DeadlinePassed, invalid, Paused, PermanentError, StepmeshError } from "../errors.js";
import { ErrorCode } from "../gen/stepmesh/v1/error_pb.js";
import { TaskKind, type Task } from "../gen/stepmesh/v1/worker_pb.js";
import { decode, definedEntries, encode, isPlain, stringify, typeName } from "../json.js";
import { validatorOf } from "../schema.js";
import { ToolResult } from "../tool-result.js";
import { inSpan } from "../tracing.js";
import type { Host, TaskResult } from "./host.js";
import { shorten } from "./quoting.js";
import { Running } from "./running.js";

const defaultToolTimeout = 5 * 60_000;
const longestErrorText = 8192;
/** The graph or the caller holds the retry policies of what is hosted by name. The first covers all errors. */
const firstRetryPolicy = 0;
const taskKinds = { node: TaskKind.NODE, task: TaskKind.CALL, tool: TaskKind.TOOL };

/** Runs a task's code, and throws if it fails. */
export async function execute(
  definition: Definition | undefined,
  task: Task,
  host: Host,
  workerId: string,
): Promise<TaskResult> {
  // Nodes hosted by name have no routers here.
  if (task.kind === TaskKind.ROUTE) return { kind: { case: "update", value: {} } };
  if (!definition || taskKinds[definition.kind] !== task.kind) {
    const hosted = definition ? `a ${definition.kind}` : "nothing";
    const asked = task.kind === TaskKind.CALL ? "task" : TaskKind[task.kind]?.toLowerCase();
    throw invalid(`the worker hosts "${task.node}" as ${hosted}, but is asked to run it as a ${asked}`);
  }
  const running = new Running(task, host, workerId);
  const { graph, threadId, runId, attempt } = running.info;
  const attributes = {
    "stepmesh.graph": graph,
    "stepmesh.node": task.node,
    "stepmesh.thread": threadId,
    "stepmesh.run": runId,
    "stepmesh.task": task.ref?.taskId ?? "",
    "stepmesh.attempt": attempt,
    "stepmesh.worker": workerId,
  };
  try {
    const result = await inSpan(`execute ${task.node}`, task.traceparent, attributes, async () => {
      try {
        host.signal.throwIfAborted();
        if (definition.kind === "tool") return valueResult(await callTool(definition, task, running, host));
        const output = await definition.run(await inputOf(definition, task), running);
        return definition.kind === "node" ? updateResult(output, task) : valueResult(output);
      } finally {
        await host.waitForRequests();
      }
    });
    return running.pause() ?? result;
  } catch (error) {
    const pause = causedBy(error, Paused) && running.pause();
    if (!pause) throw error;
    return pause;
  }
}

async function inputOf({ schema }: Node | TaskDefinition, task: Task): Promise<unknown> {
  const json = task.arg.length > 0 ? task.arg : stateText(task);
  if (!schema) return decode(json);
  const { value, problems } = await validatorOf(schema).check(json);
  if (problems) throw invalid(`its input does not fit: ${problems}`);
  return value;
}

function stateText({ state }: Task): Uint8Array {
  const members = state.flatMap(({ channel, value }, i) => [
    Buffer.from(`${i > 0 ? "," : ""}${JSON.stringify(channel)}:`),
    value,
  ]);
  return Buffer.concat([Buffer.from("{"), ...members, Buffer.from("}")]);
}

function valueResult(value: unknown): TaskResult {
  return { kind: { case: "value", value: encode("its result", value ?? null) } };
}

function updateResult(output: unknown, task: Task): TaskResult {
  const command = output instanceof Command ? (output as Command<unknown>) : new Command({ update: output });
  const update = command.update ?? {};
  if (!isPlain(update)) {
    throw invalid(
      `a node returns an object keyed by channel, a Command or nothing, not a value of type ${typeName(update)}`,
    );
  }
  const { goto, sends } = splitTargets(command.goto);
  const texts = {
    writes: definedEntries(update).map(([channel, write]) => ({
      channel,
      value: encode(`the write to "${channel}"`, write),
    })),
    sends: sends.map(({ node, arg }) => ({ node, arg: encode(`the argument of a Send to "${node}"`, arg) })),
  };
  const value = { ...shorten(texts, task.state), goto };
  return { kind: { case: command.parent ? "parent" : "update", value } };
}

/** Keeps the timeout even if the tool's code ignores its signal. */
async function callTool(tool: Tool, task: Task, running: Running, host: Host): Promise<ToolResult> {
  const json = task.arg.length > 0 ? task.arg : Buffer.from("{}");
  const { value, problems } = await validatorOf(tool.schema ?? anyObject).check(json);
  if (problems) {
    return new ToolResult({
      content: `Error: invalid arguments for ${tool.name}: ${problems}. Correct them and call it again.`,
      isError: true,
    });
  }

  const { timeout = defaultToolTimeout, unsafeToRepeat } = tool;
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => {
      const passed = `it passed its timeout of ${timeout} ms`;
      const error = unsafeToRepeat
        ? new StepmeshError("OUTCOME_UNKNOWN", `${passed}, so its outcome is unknown`, { permanent: true })
        : new StepmeshError("TIMEOUT", passed);
      reject(error);
      host.stop(error);
    }, timeout).unref();
  });
  try {
    const output: unknown = await Promise.race([tool.run(value, running), late]);
    if (output instanceof ToolResult) return output;
    return new ToolResult({ content: typeof output === "string" ? output : stringify("its result", output ?? null) });
  } finally {
    clearTimeout(timer);
  }
}

const anyObject = { type: "object" };

function textOf(thrown: unknown): string {
  if (thrown instanceof Error) return String(thrown.message || thrown.name);
  return typeof thrown === "string" ? thrown : inspect(thrown);
}

export function failureResult(thrown: unknown): TaskResult {
  const own = thrown instanceof StepmeshError ? thrown : undefined;
  const keepsCode =
    own && !(own instanceof CallError) && ["LIMIT_EXCEEDED", "OUTCOME_UNKNOWN", "TIMEOUT"].includes(own.code);
  const permanent = thrown instanceof PermanentError || Boolean(own?.permanent);
  // With this code, the task asks or waits afresh if it runs again.
  const usualCode = causedBy(thrown, DeadlinePassed) ? ErrorCode.DEADLINE_PASSED : ErrorCode.NODE_FAILED;
  const error = {
    code: keepsCode ? ErrorCode[own.code] : usualCode,
    message: textOf(thrown).slice(0, longestErrorText),
    type: keepsCode ? "" : typeName(thrown),
    trace: thrown instanceof Error && !keepsCode ? String(thrown.stack).slice(0, longestErrorText) : "",
    permanent,
  };
  return { kind: { case: "failure", value: { error, retryPolicy: permanent ? undefined : firstRetryPolicy } } };
}
