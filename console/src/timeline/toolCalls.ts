// A tool's error is a message for the model, so its task succeeds. And one task of LangGraph's ToolNode may make
// several calls. Both show only in the state, which is read for those rows of a tool's node that are in sight.
import { call } from "../api";
import { gatedCalls } from "../decisions/calls";
import { useQuery } from "../hooks";
import { type Json, asList, asText, decode, member } from "../json";
import type { Checkpoint, State } from "../wire";
import { toolCallIn } from "./labels";
import type { Row } from "./tree";

export interface MadeCall {
  name: string;
  args: Json;
  failed: boolean;
  edited: boolean;
}

/** The arguments that a person gave calls in place of the model's, by the call as the model made it. */
type Edits = Map<string, Json>;

const identityOf = ({ name, args }: { name: string; args: Json }): string => JSON.stringify([name, args]);

/** LangChain leaves an edited call's message as the model wrote it, so the edit shows only in the step before. */
function editsIn(before: State | undefined): Edits {
  const edits: Edits = new Map();
  for (const { interrupt, answer } of before?.tasks.flatMap((task) => task.questions) ?? []) {
    const decisions = asList(member(decode(answer), "decisions"));
    for (const [i, asked] of gatedCalls(interrupt).entries()) {
      const args = member(member(decisions[i], "edited_action"), "args");
      if (args !== undefined) edits.set(identityOf(asked), args);
    }
  }
  return edits;
}

/** By task id. */
function callsIn(state: State, edits: Edits): Map<string, MadeCall[]> {
  const asked = asList(member(decode(state.values), "messages")).flatMap((one) => asList(member(one, "tool_calls")));
  const byId = new Map(asked.map((one) => [asText(member(one, "id")), one]));
  const madeBy = (answer: Json): MadeCall[] => {
    const made = toolCallIn(byId.get(asText(member(answer, "tool_call_id"))));
    if (!made) return [];
    const args = edits.get(identityOf(made));
    const failed = member(answer, "status") === "error";
    return [{ name: made.name, args: args ?? made.args, edited: args !== undefined, failed }];
  };
  return new Map(
    state.tasks.map(({ id, result }) => [id, [member(decode(result), "messages") ?? []].flat().flatMap(madeBy)]),
  );
}

async function readCalls(threadId: string, { checkpoint }: Checkpoint): Promise<Map<string, MadeCall[]>> {
  const { state } = await call("GetState", { threadId, checkpoint });
  // The step before may have been pruned.
  const before =
    state.parent && (await call("GetState", { threadId, checkpoint: state.parent }).catch(() => undefined));
  return callsIn(state, editsIn(before?.state));
}

/** The tasks of one step share a read. */
const reads = new WeakMap<Checkpoint, Promise<Map<string, MadeCall[]>>>();

function read(threadId: string, after: Checkpoint): Promise<Map<string, MadeCall[]>> {
  if (!reads.has(after)) {
    const reading = readCalls(threadId, after);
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
