import { GitFork } from "lucide-preact";
import type { VNode } from "preact";
import { listRuns, mayWrite } from "../api";
import { type Decided, DecidedNote, decisionsAt } from "../decisions/Decided";
import { nodeList, when, who } from "../format";
import { useMore, useQuery } from "../hooks";
import { amend, href, param } from "../route";
import { More, Segments } from "../ui/parts";
import { ROW_HEIGHT, RowList } from "../ui/RowList";
import { Empty, Loaded } from "../ui/states";
import { Value } from "../ui/Value";
import { type Checkpoint, nodeOf } from "../wire";
import { Changes, valuesAt } from "./Changes";
import { type Entry, useHistory } from "./checkpoints";
import { Fork } from "./Fork";
import { NoSteps } from "./Steps";
import { Tasks } from "./Tasks";

const COLUMN_WIDTH = 16;
const WIDEST_TREE = 160;
const RUNS_READ = 200;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

function Branches({ entry, columns }: { entry: Entry; columns: number }): VNode {
  const gap = Math.min(COLUMN_WIDTH, WIDEST_TREE / columns);
  const x = (column: number): number => COLUMN_WIDTH / 2 + column * gap;
  const middle = ROW_HEIGHT / 2;
  const line = (column: number, d: string): VNode => <path class={column === 0 ? "trunk" : ""} d={d} />;
  return (
    <svg class="branches" width={x(columns - 1) + COLUMN_WIDTH / 2} height={ROW_HEIGHT} aria-hidden>
      {entry.passing.map((column) => line(column, `M${x(column)} 0 V${ROW_HEIGHT}`))}
      {entry.children.map((column) =>
        line(column, `M${x(column)} 0 Q${x(column)} ${middle} ${x(entry.column)} ${middle}`),
      )}
      {entry.state.parent && line(entry.column, `M${x(entry.column)} ${middle} V${ROW_HEIGHT}`)}
      <circle class={`${entry.current ? "trunk" : ""} ${entry.state.source}`} cx={x(entry.column)} cy={middle} r={4} />
    </svg>
  );
}

const LastDecision = ({ decided }: { decided?: Decided }): VNode | null =>
  decided ? (
    <span class="tag name decision" title={decided.decider && who(decided.decider)}>
      {decided.verb}
    </span>
  ) : null;

function Values({ threadId, state }: { threadId: string; state: Checkpoint }): VNode {
  return (
    <Loaded query={useQuery([threadId, state.checkpoint], () => valuesAt(threadId, state.checkpoint))}>
      {(values) => <Value value={values} />}
    </Loaded>
  );
}

const PANELS = { Changes, State: Values, Tasks, "Edit and fork": Fork };
const slug = (name: string): string => name.split(" ").at(-1)!.toLowerCase();

function Detail({ threadId, entry, decisions }: { threadId: string; entry: Entry; decisions: Decided[] }): VNode {
  const { id, state, title, writer } = entry;
  const names = (Object.keys(PANELS) as (keyof typeof PANELS)[]).filter((name) => PANELS[name] !== Fork || mayWrite());
  const panel = names.find((name) => slug(name) === param("panel")) ?? "Changes";
  const Panel = PANELS[panel];
  return (
    <section class="detail stack" aria-label="Checkpoint">
      <div class="spread">
        <h2>
          Step {state.step}: {title}
        </h2>
        <Segments
          label="Show"
          options={names}
          value={panel}
          choose={(name) => amend({ panel: slug(name), checkpoint: id })}
        />
      </div>
      <dl class="facts">
        <dt>Checkpoint</dt>
        <dd>
          <code>{id}</code>
        </dd>
        <dt>Saved</dt>
        <dd>{when(state.createdAt)}</dd>
        <dt>Next</dt>
        <dd>{nodeList(state.next) || "Nothing: the graph had ended"}</dd>
        {state.runId && <dt>Run</dt>}
        {state.runId && (
          <dd>
            <a href={href("thread/timeline", { id: threadId, run: state.runId })}>Its timeline</a>
          </dd>
        )}
        {decisions.length > 0 && <dt>Decided</dt>}
        {decisions.length > 0 && (
          <dd class="form">
            {decisions.map((decided) => (
              <DecidedNote decided={decided} />
            ))}
          </dd>
        )}
      </dl>
      <div class="card padded">
        <Panel key={id} threadId={threadId} state={state} writer={writer} />
      </div>
    </section>
  );
}

/** Every branch of a thread, or of one of its subgraphs. */
export function History({ threadId, revision }: { threadId: string; revision: string }): VNode {
  const [wanted, more] = useMore(2000);
  const subgraph = param("subgraph");
  const runs = useQuery([threadId], (signal) => listRuns(threadId, RUNS_READ, signal), { on: revision }).data;
  const continuations = Map.groupBy(runs?.items.toReversed() ?? [], (run) => run.continuedFrom);
  const decisionsOf = (entry: Entry): Decided[] => decisionsAt(entry.state, continuations.get(entry.id) ?? []);
  return (
    <Loaded query={useHistory(threadId, subgraph, wanted, revision)}>
      {({ items, more: hasOlder }) => {
        if (!items.length) return <NoSteps />;
        const selected = param("checkpoint") ? items.findIndex((entry) => entry.id === param("checkpoint")) : 0;
        const columns = items.reduce((most, entry) => Math.max(most, entry.column + 1), 1);
        return (
          <div class="history">
            <div class="list">
              {subgraph && (
                <p class="within">
                  In <b>{subgraph.split("|").map(nodeOf).join(" › ")}</b>
                  <a href={href("thread/history", { id: threadId })}>Back to the whole thread</a>
                </p>
              )}
              <RowList
                label="Checkpoints"
                rows={items}
                selected={selected}
                select={(entry) => amend({ checkpoint: entry.id })}
              >
                {(entry) => (
                  <>
                    <Branches entry={entry} columns={columns} />
                    <span class="step-number">{entry.state.step}</span>
                    <span class={entry.current ? "name" : "name muted"}>{entry.title}</span>
                    <LastDecision decided={decisionsOf(entry).at(-1)} />
                    {!entry.children.length && (
                      <span class={entry.current ? "tag accent" : "tag"}>
                        {entry.current ? "current" : "old branch"}
                      </span>
                    )}
                    <time>{clock.format(Date.parse(entry.state.createdAt))}</time>
                  </>
                )}
              </RowList>
              <More when={hasOlder} show={more}>
                Show older checkpoints
              </More>
            </div>
            {items[selected] ? (
              <Detail threadId={threadId} entry={items[selected]} decisions={decisionsOf(items[selected])} />
            ) : (
              <Empty icon={GitFork} title="That checkpoint is not in the list">
                <p>Choose another{hasOlder && ", or show older ones"}.</p>
              </Empty>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}
