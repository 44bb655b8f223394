import { splitTargets, type Goto } from "./command.js";
import { invalid } from "./errors.js";
import { deciderNamed, type CallOptions } from "./request.js";
import type { CheckpointRef, Values } from "./types.js";

/** One node's part in a state edit. */
export interface NodeUpdate {
  /** Writes by channel, which go through the reducers. */
  values?: Values;
  /** The node whose edges and routers then fire. */
  asNode: string;
  /** Adds tasks to those that they start. */
  goto?: Goto;
}

/** A change to a thread's state. */
export interface Edit extends Partial<NodeUpdate>, CallOptions {
  /** By default the node that ran last. It may also be "__input__", "__copy__" or "__end__". */
  asNode?: string;
  /** Further updates, as if their nodes had run in the same superstep. With any, `asNode` is needed. */
  beside?: NodeUpdate[];
  /** Forks from an earlier checkpoint, or names a nested graph. */
  checkpoint?: CheckpointRef;
  /** Needed only on a thread that has not run. */
  graph?: string;
  /** The version of the graph to save the edit on. By default the mesh chooses. */
  version?: string;
  /** These two are as for a run. */
  ifUnchanged?: string;
  decider?: string;
}

/** Gives an edit as the fields of an UpdateStateRequest. */
export function editFields({ beside = [], ...edit }: Edit): object {
  if (!Array.isArray(beside)) throw invalid('"beside" must be an array');
  return { ...withTargets(edit), decider: deciderNamed(edit.decider), beside: beside.map(withTargets) };
}

function withTargets(update: Partial<NodeUpdate>): object {
  return { ...update, ...splitTargets(update.goto) };
}
