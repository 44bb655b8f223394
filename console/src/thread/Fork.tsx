import { GitFork, TriangleAlert } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call, decider, startRun } from "../api";
import { draft, dropDrafts, once } from "../drafts";
import { nodeList } from "../format";
import { DraftField } from "../forms/Fields";
import { useAction, useQuery } from "../hooks";
import { type JsonObject, encode, member, parseTypedObject, pretty, same } from "../json";
import { amend } from "../route";
import { Form } from "../ui/parts";
import { Loaded } from "../ui/states";
import { type Checkpoint, type GraphSpec, type RequestOf, type TaskState, inSegment, nodeOf } from "../wire";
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

/**
 * The tasks that a node's own command started. An edit as that node would drop them, since it follows only edges and
 * routers. If the node has routers, there is no telling which tasks were theirs.
 */
function commandedTasks(spec: GraphSpec, writer: string, state: Checkpoint): TaskState[] {
  const node = spec.nodes.find(({ name }) => name === writer);
  if (!node || node.routed || node.routes.length) return [];
  const joined = spec.joins.filter(({ sources }) => sources.includes(writer)).map(({ target }) => target);
  return state.tasks.filter((task) => task.send !== undefined || ![...node.edges, ...joined].includes(task.node));
}

/** Reading a Send's argument takes a call, so a wider fan-out is not started again. */
const MOST_SENDS_KEPT = 100;

async function targetsOf(threadId: string, state: Checkpoint, tasks: TaskState[]): Promise<RequestOf<"updateState">> {
  const sends = tasks
    .filter((task) => task.send !== undefined)
    .map(async ({ id, node }) => {
      const read = await call("GetState", { threadId, checkpoint: state.checkpoint, withArgOf: id });
      return { node, arg: read.state.tasks.find((task) => task.id === id)?.arg };
    });
  return {
    goto: tasks.filter((task) => task.send === undefined).map(({ node }) => node),
    sends: await Promise.all(sends),
  };
}

interface Props {
  threadId: string;
  state: Checkpoint;
  /** The node that made the checkpoint, if it was one. */
  writer: string;
}

function ForkForm({
  threadId,
  state,
  writer,
  values,
  spec,
  stamp,
}: Props & { values: JsonObject; spec: GraphSpec; stamp: string }): VNode {
  const name = `fork ${JSON.stringify(threadId)} ${state.checkpoint.id}`;
  const [asNode, setAsNode] = useState(writer);
  const commanded = asNode === writer ? commandedTasks(spec, writer, state) : [];
  const canKeep = commanded.length <= MOST_SENDS_KEPT;

  async function saveEdit(writes: JsonObject, keepsNext: boolean): Promise<Checkpoint["checkpoint"]> {
    const edit = {
      ...(await targetsOf(threadId, state, keepsNext ? commanded : [])),
      threadId,
      checkpoint: state.checkpoint,
      asNode,
      values: Object.keys(writes).length ? encode(writes) : undefined,
    };
    const saved = await once(name, edit, (idempotencyKey) =>
      call("UpdateState", { ...edit, idempotencyKey, ifUnchanged: stamp, decider: decider() }),
    );
    return saved.checkpoint;
  }

  async function submit(data: FormData): Promise<void> {
    const writes = writesBetween(values, parseTypedObject("The state", draft<string>(name) ?? pretty(values)), spec);
    const isEdit = Object.keys(writes).length > 0 || asNode !== writer;
    if (!isEdit && data.has("hold")) throw new Error("Nothing has changed, so there is nothing to save.");
    const checkpoint = isEdit ? await saveEdit(writes, data.has("keep")) : state.checkpoint;
    if (!data.has("hold")) {
      const { next } = isEdit ? (await call("GetState", { threadId, checkpoint })).state : state;
      if (!next.length && !checkpoint.ns) {
        throw new Error(
          `${isEdit ? "The edit was saved, but nothing" : "Nothing"} follows this step, so no run was started.`,
        );
      }
      const afterEdit = checkpoint.ns ? "" : checkpoint.id;
      await startRun(name, { threadId, checkpoint, ifUnchanged: isEdit ? afterEdit : stamp });
    }
    dropDrafts(name);
    amend({ checkpoint: "", subgraph: "", panel: "" });
  }
  return (
    <Form action={useAction()} submit={submit}>
      <DraftField
        name={name}
        label="State"
        kind="json"
        initial={pretty(values)}
        hint="Change any value, or none to run again as it was. The old branch stays in the history."
      />
      <label class="field">
        As if written by
        <select value={asNode} onChange={(event) => setAsNode(event.currentTarget.value)}>
          <option value={writer}>{writer ? `${writer}, which made this checkpoint` : "The node that ran last"}</option>
          {spec.nodes
            .filter((node) => !node.callable && node.name !== writer)
            .map((node) => (
              <option value={node.name}>{node.name}</option>
            ))}
        </select>
      </label>
      {commanded.length > 0 && (
        <div class="notice paused" role="note">
          <TriangleAlert />
          <div>
            <p>
              An edit drops what was next, since {writer} chose it with a command:{" "}
              {nodeList(commanded.map(({ node }) => node))}.
            </p>
            {canKeep && (
              <label class="tick-box">
                <input type="checkbox" name="keep" defaultChecked /> Start it all the same, with any arguments that it
                had
              </label>
            )}
          </div>
        </div>
      )}
      <div class="buttons">
        <button class="primary">
          <GitFork />
          Fork and run
        </button>
        <button name="hold">Save without running</button>
      </div>
    </Form>
  );
}

export function Fork(props: Props): VNode {
  const { threadId, state } = props;
  // This is read again only after a press on this page, so a change from elsewhere makes the edit stale.
  const query = useQuery([threadId, state.checkpoint], async (signal) => {
    const { stamp } = (await call("GetState", { threadId }, signal)).state;
    const [values, { spec }] = await Promise.all([
      valuesAt(threadId, state.checkpoint),
      call("GetGraph", { graph: state.graph, version: state.version, threadId }, signal),
    ]);
    return { values, stamp, spec: specAt(spec, state.checkpoint.ns) };
  });
  return <Loaded query={query}>{(read) => <ForkForm {...props} {...read} />}</Loaded>;
}
