// A tool's error is a message for the model, so its task succeeds. And one task of LangGraph's ToolNode may make
// several calls. Both show only in the state, which is read for those rows of a tool's node that are in sight.
import { call } from "../api";
import { useQuery } from "../hooks";
import { type Json, asList, asText, decode, member, parse } from "../json";
import type { Checkpoint, State } from "../wire";
import { toolCallIn } from "./labels";
import type { Row } from "./tree";

export interface MadeCall {
  name: string;
  args: Json;
  failed: boolean;
  edited: boolean;
}

// LangChain leaves an edited call's message as the model wrote it, and starts the result with the call that ran.
const EDIT_NOTICE = / Executed instead: (\S+) with arguments (\{.*\})\.$/;
const LONGEST_NOTICE = 20_000;

function editIn(answer: Json): { name: string; args: Json } | undefined {
  const content = member(answer, "content");
  const [firstLine = ""] = (asText(content) || asText(member(asList(content)[0], "text"))).split("\n", 1);
  const [, name, args] = EDIT_NOTICE.exec(firstLine.slice(0, LONGEST_NOTICE)) ?? [];
  try {
    return name && args ? { name, args: parse(args) } : undefined;
  } catch {
    return undefined;
  }
}

/** By task id. */
function callsIn(state: State): Map<string, MadeCall[]> {
  const asked = asList(member(decode(state.values), "messages")).flatMap((one) => asList(member(one, "tool_calls")));
  const byId = new Map(asked.map((one) => [asText(member(one, "id")), one]));
  const madeBy = (answer: Json): MadeCall[] => {
    const made = toolCallIn(byId.get(asText(member(answer, "tool_call_id"))));
    const edit = editIn(answer);
    return made ? [{ ...made, ...edit, edited: edit !== undefined, failed: member(answer, "status") === "error" }] : [];
  };
  return new Map(
    state.tasks.map(({ id, result }) => [id, [member(decode(result), "messages") ?? []].flat().flatMap(madeBy)]),
  );
}

/** The tasks of one step share a read. */
const reads = new WeakMap<Checkpoint, Promise<Map<string, MadeCall[]>>>();

function read(threadId: string, after: Checkpoint): Promise<Map<string, MadeCall[]>> {
  if (!reads.has(after)) {
    const reading = call("GetState", { threadId, checkpoint: after.checkpoint }).then(({ state }) => callsIn(state));
    reading.catch(() => reads.delete(after));
    reads.set(after, reading);
  }
  return reads.get(after)!;
}

export const mayCallTools = ({ task, isCall, status }: Row): boolean =>
  status === "done" && !isCall && (task.node === "tools" || toolCallIn(decode(task.arg)) !== undefined);

/** The tool calls that a finished task has answered. */
export function useToolCalls(threadId: string, { task, after }: Row): MadeCall[] {
  return useQuery([threadId, task.id], async () => (await read(threadId, after)).get(task.id)).data ?? [];
}
