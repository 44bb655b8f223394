import { GitFork } from "lucide-preact";
import type { VNode } from "preact";
import { call, startRun } from "../api";
import { JsonField } from "../forms/Fields";
import { useAction, useQuery } from "../hooks";
import { type JsonObject, encode, member, parseTypedObject, pretty, same } from "../json";
import { amend } from "../route";
import { Form, typed } from "../ui/parts";
import { Loaded } from "../ui/states";
import { type Checkpoint, type GraphSpec, inSegment, nodeOf } from "../wire";
import { valuesAt } from "./Changes";

/** The (sub)graph that saved a checkpoint. A segment that is no subgraph is the call of `top`. */
function specAt(top: GraphSpec, ns: string): GraphSpec {
  return ns
    .split("|")
    .reduce(
      (spec, segment) => spec.nodes.find((node) => inSegment(node.name) === nodeOf(segment))?.subgraph ?? top,
      top,
    );
}

/** The writes that turn one state into another, whatever the channels' reducers. */
function writesBetween(before: JsonObject, after: JsonObject, spec: GraphSpec): JsonObject {
  const dropped = Object.keys(before).find((name) => member(after, name) === undefined);
  if (dropped !== undefined) {
    throw new Error(`The channel "${dropped}" cannot be removed. Give it an empty value instead.`);
  }
  const replaces = (name: string): boolean =>
    /_(UNSPECIFIED|OVERWRITE)$/.test(spec.channels.find((channel) => channel.name === name)?.reducer ?? "");
  const changed = Object.entries(after).filter(([name, value]) => !same(member(before, name), value));
  const unknown = changed.find(([name]) => !spec.channels.some((channel) => channel.name === name));
  if (unknown) throw new Error(`The graph has no channel "${unknown[0]}".`);
  return Object.fromEntries(changed.map(([name, value]) => [name, replaces(name) ? value : { __overwrite__: value }]));
}

export function Fork({ threadId, state, writer }: { threadId: string; state: Checkpoint; writer: string }): VNode {
  const action = useAction();
  const query = useQuery([threadId, state.checkpoint], async (signal) => {
    const [values, { spec }] = await Promise.all([
      valuesAt(threadId, state.checkpoint),
      call("GetGraph", { graph: state.graph, version: state.version, threadId }, signal),
    ]);
    return { values, spec: specAt(spec, state.checkpoint.ns) };
  });
  async function submit(data: FormData): Promise<void> {
    const { values, spec } = query.data!;
    const writes = writesBetween(values, parseTypedObject("The state", typed(data, "state")), spec);
    const asNode = typed(data, "node");
    const edited = Object.keys(writes).length > 0;
    let { checkpoint } = state;
    if (edited || asNode !== writer) {
      const saved = await call("UpdateState", {
        threadId,
        checkpoint,
        asNode,
        values: edited ? encode(writes) : undefined,
      });
      checkpoint = saved.checkpoint;
    } else if (data.has("hold")) {
      throw new Error("Nothing has changed, so there is nothing to save.");
    }
    if (!data.has("hold")) await startRun({ threadId, checkpoint });
    amend({ checkpoint: "", subgraph: "", panel: "" });
  }
  return (
    <Loaded query={query}>
      {({ values, spec }) => (
        <Form action={action} submit={submit}>
          <JsonField
            label="State"
            name="state"
            initial={pretty(values)}
            hint="Change any value, or none to run again as it was. The old branch stays in the history."
          />
          <label class="field">
            As if written by
            <select name="node">
              <option value={writer}>
                {writer ? `${writer}, which made this checkpoint` : "The node that ran last"}
              </option>
              {spec.nodes
                .filter((node) => !node.callable && node.name !== writer)
                .map((node) => (
                  <option value={node.name}>{node.name}</option>
                ))}
            </select>
          </label>
          <div class="buttons">
            <button class="primary">
              <GitFork />
              Fork and run
            </button>
            <button name="hold">Save without running</button>
          </div>
        </Form>
      )}
    </Loaded>
  );
}
