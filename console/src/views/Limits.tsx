import { Gauge } from "lucide-preact";
import type { VNode } from "preact";
import { call, mayManage } from "../api";
import { dropDrafts, keepDraft, draft } from "../drafts";
import { duration } from "../format";
import { type Editable, Editor, valueOf } from "../forms/Editor";
import { fieldOf } from "../forms/schema";
import { useAction } from "../hooks";
import type { Json } from "../json";
import { ListView } from "../ui/ListView";
import { Act, Form } from "../ui/parts";
import { Empty } from "../ui/states";
import type { RequestOf, ResponseOf } from "../wire";

type Status = ResponseOf<"listLimits">["limits"][number];
type Limit = Status["limit"];

const text = (description: string): Json => ({ type: "string", description });
const ALLOWANCE: Json = {
  properties: {
    concurrency: { type: "integer", description: "The most tasks at once." },
    rate: { type: "integer", description: "The most tasks that start in the time below." },
    per: text("In seconds, such as 60s."),
  },
};
const LIMIT = fieldOf("Limit", {
  properties: {
    name: { type: "string" },
    node: text("Give one of node, tool and pool."),
    tool: { type: "string" },
    pool: { type: "string" },
    graph: text("Only this graph's tasks."),
    key: text("Where a task's key comes from, such as user or context.tenant."),
    total: ALLOWANCE,
    perKey: ALLOWANCE,
  },
});

/** The draft that holds the limit which the form began with. The form is open while there is one. */
const EDITED = "limit";

function edit(limit: object): void {
  dropDrafts(EDITED);
  // The wire's form has a zero or an empty text for each field that is not set.
  keepDraft(EDITED, JSON.parse(JSON.stringify(limit, (_, value: unknown) => value || undefined)));
}

function LimitForm({ initial }: { initial: Json }): VNode {
  const editable: Editable = { name: `${EDITED} form`, label: "Limit", field: LIMIT, initial };
  async function submit(): Promise<void> {
    await call("PutLimit", { limit: valueOf(editable) as RequestOf<"putLimit">["limit"] });
    dropDrafts(EDITED);
  }
  return (
    <div class="card padded limit-form">
      <Form action={useAction()} submit={submit}>
        <Editor editable={editable} heading={<h2>Set a limit</h2>} />
        <div class="buttons">
          <button class="primary">Save the limit</button>
          <button type="button" onClick={() => dropDrafts(EDITED)}>
            Discard
          </button>
        </div>
      </Form>
    </div>
  );
}

function allowance(allowed: Limit["total"]): string {
  const per = duration(1000 * parseFloat(allowed?.per ?? "1"));
  const parts = [
    allowed?.concurrency && `${allowed.concurrency} at once`,
    allowed?.rate && `${allowed.rate} in ${per}`,
  ];
  return parts.filter(Boolean).join(", ");
}

function covers({ node, tool, pool, graph }: Limit): string {
  const [kind, name] = Object.entries({ Node: node, Tool: tool, Pool: pool }).find(([, one]) => one) ?? [];
  return `${kind} ${name}${graph && ` of ${graph}`}`;
}

const actions = ({ limit }: Status): VNode => (
  <>
    <button disabled={draft(EDITED) !== undefined} onClick={() => edit(limit)}>
      Change
    </button>
    <Act confirm={`Delete the limit ${limit.name}?`} change={() => call("DeleteLimit", { name: limit.name })}>
      Delete
    </Act>
  </>
);

export function Limits(): VNode {
  const edited = mayManage() ? draft<Json>(EDITED) : undefined;
  return (
    <ListView
      title="Limits"
      about="What holds tasks back, over all workers."
      load={async (_, signal) => ({ items: (await call("ListLimits", {}, signal)).limits, more: false })}
      keyOf={({ limit }) => limit.name}
      columns={[
        ["Limit", ({ limit }) => <b>{limit.name}</b>],
        ["Covers", ({ limit }) => covers(limit)],
        ["In all", ({ limit }) => allowance(limit.total)],
        ["For each key", ({ limit }) => limit.key && `${limit.key}: ${allowance(limit.perKey) || "keys take turns"}`],
        ["Running", ({ running }) => running],
        ["Waiting", ({ waiting }) => waiting],
        mayManage() && ["Actions", actions],
      ]}
      empty={
        <Empty icon={Gauge} title="No limits">
          <p>A limit caps how many tasks of a node, a tool or a pool run at once, or start in a given time.</p>
        </Empty>
      }
    >
      {edited !== undefined && <LimitForm initial={edited} />}
      {edited === undefined && mayManage() && (
        <div class="buttons">
          <button onClick={() => edit({})}>Add a limit</button>
        </div>
      )}
    </ListView>
  );
}
