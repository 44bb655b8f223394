import { type Listing, call, gather, pageFrom } from "../api";
import { nodeList } from "../format";
import { type Query, useQuery } from "../hooks";
import type { Checkpoint } from "../wire";

/** A checkpoint's place in the tree. Each branch has a column, as in a version control log. */
export interface Entry {
  state: Checkpoint;
  id: string;
  /** What made the checkpoint. */
  title: string;
  /** The node whose tasks made it, if they were all of one. */
  writer: string;
  /** It is on the branch that leads to the newest checkpoint. */
  current: boolean;
  column: number;
  /** The columns that come down into it from its children, and those that pass it by. */
  children: number[];
  passing: number[];
}

/** A larger page would stall the browser while it is parsed. */
const PAGE = 500;

const SOURCES: Record<string, string> = { input: "New input", update: "Edited state", fork: "Fork" };

function titleOf(state: Checkpoint, ran: string): string {
  return SOURCES[state.source] ?? (ran === "__start__" ? "Start" : ran || "Step");
}

/** Arranges checkpoints, which come newest first. */
function tree(states: Checkpoint[]): Entry[] {
  const byId = new Map(states.map((state) => [state.checkpoint.id, state]));
  // The checkpoint that each column leads down to.
  const columns: (string | undefined)[] = [];
  let onBranch = states[0]?.checkpoint.id;
  return states.map((state) => {
    const { id, ns } = state.checkpoint;
    const parent = state.parent?.ns === ns ? state.parent.id : undefined;
    const children = columns.flatMap((awaited, i) => (awaited === id ? [i] : []));
    const passing = columns.flatMap((awaited, i) => (awaited && awaited !== id ? [i] : []));
    const column = children[0] ?? [...columns, undefined].indexOf(undefined);
    for (const child of children) columns[child] = undefined;
    columns[column] = parent;
    const current = id === onBranch;
    if (current) onBranch = parent;
    const ran = byId.get(parent ?? "")?.next ?? [];
    const writer = state.source === "loop" && new Set(ran).size === 1 ? ran[0]! : "";
    return { state, id, title: titleOf(state, nodeList(ran)), writer, current, column, children, passing };
  });
}

export function useHistory(
  threadId: string,
  checkpointNs: string,
  wanted: number,
  revision: string,
): Query<Listing<Entry>> {
  async function load(signal: AbortSignal): Promise<Listing<Entry>> {
    const { items, more } = await gather(wanted, async (most, pageToken) => {
      const request = { threadId, checkpointNs, limit: Math.min(most, PAGE), pageToken, withoutValues: true };
      const page = await call("ListHistory", request, signal);
      return [page.states as Checkpoint[], page.nextPageToken];
    });
    return { items: tree(items), more };
  }
  return useQuery([threadId, checkpointNs], load, { on: `${wanted} ${revision}` });
}

/** The newest checkpoints of the current branch, with their values. It passes over other branches. */
export function useBranch(threadId: string, wanted: number, revision: string): Query<Listing<Entry>> {
  async function load(signal: AbortSignal): Promise<Listing<Entry>> {
    const { items, more } = await gather(wanted, async (limit, pageToken) => {
      const page = await call("ListHistory", { threadId, limit, pageToken }, signal);
      const branch = tree(page.states as Checkpoint[]).filter((entry) => entry.current);
      const parent = branch.at(-1)?.state.parent;
      return [branch.map((entry) => entry.state), parent && page.nextPageToken ? pageFrom(parent.id) : ""];
    });
    return { items: tree(items), more };
  }
  return useQuery([threadId], load, { on: `${wanted} ${revision}` });
}
