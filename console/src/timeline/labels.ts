import { type Json, asList, asText, decode, isObject, member } from "../json";
import type { TaskState } from "../wire";

/** The tool call that a Send carries, in the forms of Go's agents and of LangChain's. */
export function toolCallIn(arg: Json | undefined): { name: string; args: Json } | undefined {
  const call = member(arg, "tool_call") ?? (asList(arg).length === 1 ? asList(arg)[0] : arg);
  const name = asText(member(call, "name"));
  const args = member(call, "args");
  return name && args !== undefined && member(call, "id") !== undefined ? { name, args } : undefined;
}

export function inOneLine(value: Json): string {
  if (!isObject(value)) return JSON.stringify(value);
  return Object.entries(value)
    .filter(([key]) => !key.startsWith("$"))
    .map(([key, inner]) => `${key}: ${JSON.stringify(inner)}`)
    .join(", ");
}

/** A task's name, which for a tool's call is the tool's, and its argument in one line. */
export function describeTask(task: TaskState): [name: string, arg: string] {
  const arg = decode(task.arg);
  const call = toolCallIn(arg);
  if (call) return [call.name, inOneLine(call.args)];
  return [task.node, arg === undefined ? "" : inOneLine(arg)];
}
