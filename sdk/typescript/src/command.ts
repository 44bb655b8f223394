import { invalid } from "./errors.js";
import { typeName } from "./json.js";
import type { Values } from "./types.js";

/** Starts one task of a node, whose only input is `arg`. */
export class Send {
  constructor(
    readonly node: string,
    readonly arg: unknown,
  ) {}
}

/** Nodes to start in the next superstep. */
export type Goto = string | Send | readonly (string | Send)[];

/** A node's update together with tasks to start next, beside those of its edges. */
export class Command<Update = Values> {
  readonly update?: Update;
  readonly goto?: Goto;
  /** Ends the subgraph that holds the node. The update and the targets apply to its parent. */
  readonly parent?: boolean;

  constructor({ update, goto, parent }: { update?: Update; goto?: Goto; parent?: boolean }) {
    this.update = update;
    this.goto = goto;
    this.parent = parent;
  }
}

/** As a write, sets a channel past its reducer, and discards the superstep's other writes to it. */
export function overwrite<T>(value: T): Overwrite<T> {
  return { __overwrite__: value };
}

export interface Overwrite<T> {
  __overwrite__: T;
}

export function splitTargets(targets: Goto = []): { goto: string[]; sends: { node: string; arg: unknown }[] } {
  const split: ReturnType<typeof splitTargets> = { goto: [], sends: [] };
  for (const target of [targets].flat()) {
    if (typeof target === "string") split.goto.push(target);
    else if (target instanceof Send) split.sends.push({ node: target.node, arg: target.arg ?? null });
    else throw invalid(`goto takes names of nodes and Sends, not a value of type ${typeName(target)}`);
  }
  return split;
}
