import { ChevronDown, ChevronRight } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { duration, instant } from "../format";
import { Badge } from "../ui/parts";
import { RowList } from "../ui/RowList";
import { describeTask, inOneLine } from "./labels";
import { mayCallTools, useToolCalls } from "./toolCalls";
import type { Row, Stretch, Tree } from "./tree";

const INDENT = 16;

/** Round times that divide an axis into about four parts. */
function ticks(length: number): number[] {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, length / 4)));
  const gap = [1, 2, 5, 10].map((factor) => factor * power).find((candidate) => length / candidate <= 4) ?? length;
  return Array.from({ length: Math.ceil((length * 0.8) / gap) }, (_, i) => i * gap);
}

function useClock(running: boolean): number {
  const [clock, setClock] = useState(Date.now());
  useEffect(() => {
    const timer = running ? setInterval(() => setClock(Date.now()), 200) : 0;
    return () => clearInterval(timer);
  }, [running]);
  return clock;
}

const Label = ({ name, arg }: { name: string; arg: string }): VNode => (
  <span class="name">
    {name} <span class="muted">{arg}</span>
  </span>
);

function ToolLabel({ threadId, row }: { threadId: string; row: Row }): VNode {
  const [name, arg] = describeTask(row.task);
  const made = useToolCalls(threadId, row);
  const edit = made.find(({ edited }) => edited);
  const own = arg && edit ? inOneLine(edit.args) : arg;
  const calls = made.map((one) => `${one.name}(${inOneLine(one.args).slice(0, 200)})`).join(", ");
  return (
    <>
      <Label name={name} arg={own || calls} />
      {edit && <span class="badge paused">edited</span>}
      {made.some(({ failed }) => failed) && <span class="badge failed">tool error</span>}
    </>
  );
}

function Name({ threadId, row, toggle }: { threadId: string; row: Row; toggle: () => void }): VNode {
  const [name, arg] = describeTask(row.task);
  const Chevron = row.open ? ChevronDown : ChevronRight;
  return (
    <span class="task" style={{ paddingLeft: INDENT * row.depth }}>
      <span class="twisty" onClick={row.open === undefined ? undefined : toggle}>
        {row.open !== undefined && <Chevron />}
      </span>
      {mayCallTools(row) ? <ToolLabel threadId={threadId} row={row} /> : <Label name={name} arg={arg} />}
      {row.status !== "done" && <Badge status={row.status} />}
      {row.stretches.some(({ error }) => error) && row.stretches.length > 1 && (
        <span class="tag">{row.stretches.length} attempts</span>
      )}
    </span>
  );
}

interface Props {
  tree: Tree;
  selected: number;
  select: (row: Row) => void;
  toggle: (row: Row) => void;
}

/** A row for each task, with a bar for each of its attempts. */
export function Chart({ tree: { run, rows }, selected, select, toggle }: Props): VNode {
  const clock = useClock(!run.endedAt);
  const start = instant(run.startedAt ?? run.createdAt);
  // The browser's clock may be behind the coordinator's.
  const now = rows.reduce(
    (last, { stretches }) => Math.max(last, stretches.at(-1)?.to ?? stretches.at(-1)?.from ?? 0),
    run.endedAt ? instant(run.endedAt) : clock,
  );
  const share = (ms: number): string => `${(100 * ms) / Math.max(1, now - start)}%`;
  const bars = (row: Row, { ready, from, to = now, error }: Stretch): VNode => (
    <>
      <span class="bar queued" style={{ left: share(ready - start), width: share(from - ready) }} />
      <span
        class={`bar ${error ? "failed" : row.status}`}
        style={{ left: share(from - start), width: share(to - from) }}
      />
    </>
  );
  const took = (row: Row): number => row.stretches.reduce((sum, { from, to = now }) => sum + to - from, 0);
  const used = (row: Row): number =>
    row.task.usage.reduce((sum, one) => sum + Number(one.inputTokens) + Number(one.outputTokens), 0);
  return (
    <div class="list">
      <div class="row head" aria-hidden>
        <span>Task</span>
        <span class="worker">Worker</span>
        <span class="figure spent">Tokens</span>
        <span class="figure">Time</span>
        <span class="track">
          {ticks(now - start).map((at) => (
            <span class="tick" style={{ left: share(at) }}>
              {duration(at).replace(/\.0+ |(\.\d)0 /, "$1 ")}
            </span>
          ))}
        </span>
      </div>
      <RowList label="Tasks" rows={rows} selected={selected} select={select} tree={{ place: (row) => row, toggle }}>
        {(row) => (
          <>
            <Name threadId={run.threadId} row={row} toggle={() => toggle(row)} />
            <span class="worker name muted">{row.stretches.at(-1)?.worker}</span>
            <span class="figure spent muted">{used(row) ? used(row).toLocaleString("en") : ""}</span>
            <span class="figure">{row.stretches.length ? duration(took(row)) : ""}</span>
            <span class="track">{row.stretches.map((stretch) => bars(row, stretch))}</span>
          </>
        )}
      </RowList>
    </div>
  );
}
