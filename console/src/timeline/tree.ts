// Arranges a run's tasks, their calls and the tasks of their graphs as one tree.
import { instant } from "../format";
import type { Span } from "../thread/feed";
import { type Attempt, type Checkpoint, type Fault, type Run, type TaskState, word } from "../wire";
import type { RunRecord } from "./record";

export type Status = "waiting" | "running" | "retrying" | "lost" | "done" | "paused" | "failed" | "cancelled";

/** An attempt. Times are in milliseconds, and `to` is undefined while it lasts. */
export interface Stretch {
  worker: string;
  /** Since when the task had been ready for it. */
  ready: number;
  from: number;
  to?: number;
  error?: Fault;
}

export interface Row {
  task: TaskState;
  /** The checkpoint that the task, or the one that called it, follows. */
  after: Checkpoint;
  isCall: boolean;
  depth: number;
  status: Status;
  /** Those of this run. */
  stretches: Stretch[];
  /** Undefined if there is nothing inside the task. */
  open?: boolean;
  inside: Row[];
}

export interface Facts {
  run: Run;
  /** No later run has touched the thread. */
  isLatest: boolean;
  /** From the run's events, if it records any. Only they tell of an attempt that has not ended. */
  spans: ReadonlyMap<string, Span>;
  /** The ids of the workers that are connected, if that is known. */
  workers?: ReadonlySet<string>;
  /** The rows that a person has opened or closed, by task id. */
  toggled: ReadonlyMap<string, boolean>;
}

/** Opening a graph takes a read, so only this many open by themselves. */
const OPENED_UNASKED = 12;

/** A task's times are stored in whole microseconds, so they may be this many milliseconds off. */
const MICROSECONDS = 0.002;

const URGENT: Status[] = ["failed", "lost", "paused", "retrying", "running"];
const ENDED: Status[] = ["done", "paused", "failed", "cancelled"];

interface Period {
  from: number;
  to: number;
}

/** Where a task stands. `isNewest` says that its checkpoint is the last one of its graph in the run. */
interface Place {
  after: Checkpoint;
  isNewest: boolean;
  depth: number;
  period: Period;
  caller?: Row;
}

/** The namespace of the graph that a task is itself. It has none if that belongs to one of its calls. */
const ownGraph = (task: TaskState): string =>
  task.calls.some((call) => call.checkpointNs === task.checkpointNs) ? "" : task.checkpointNs;

function statusAfter(error: Fault, task: TaskState, run: Run): Status {
  const code = word(error.code);
  if (code === "cancelled") return "cancelled";
  if (task.error || run.endedAt) return "failed";
  return code === "worker lost" ? "lost" : "retrying";
}

class Builder {
  cut = false;
  private unasked = OPENED_UNASKED;

  constructor(
    private readonly record: RunRecord,
    private readonly facts: Facts,
    private readonly signal: AbortSignal,
  ) {}

  async graph(ns: string, final: boolean, depth: number, period: Period): Promise<Row[]> {
    const steps = await this.record.read(this.facts.run, ns, final, this.signal);
    this.cut ||= steps.cut;
    const checkpoints = steps.checkpoints.filter((state) => instant(state.createdAt) <= period.to + 1);
    const rows = checkpoints.toReversed().flatMap((after) => {
      const place = { after, isNewest: after === checkpoints[0], depth, period };
      return after.tasks.flatMap((task) => (task.node === "__start__" ? [] : (this.row(task, place) ?? [])));
    });
    await this.openAll(rows, period);
    return rows;
  }

  /** It is undefined for a task that had no part in the run. */
  private row(task: TaskState, place: Place): Row | undefined {
    const { after, depth, period, caller } = place;
    // The one attempt of an invoked graph lasts through its pauses, and so may have begun in an earlier run.
    const within = task.attempts.filter(({ startedAt, endedAt }) => {
      const reachesIn = instant(startedAt) >= period.from || instant(endedAt) > period.from + 2 * MICROSECONDS;
      return reachesIn && instant(startedAt) <= period.to;
    });
    const stretches: Stretch[] = [];
    const add = (worker: string, from: number, end?: Attempt): void => {
      const ready = stretches.at(-1)?.to ?? (caller ? from : Math.max(period.from, instant(after.createdAt)));
      const to = end && Math.min(period.to, instant(end.endedAt));
      stretches.push({ worker, ready: Math.min(ready, from), from, to, error: end?.error });
    };
    for (const attempt of within) add(attempt.worker, Math.max(period.from, instant(attempt.startedAt)), attempt);
    const span = this.facts.run.endedAt ? undefined : this.facts.spans.get(task.id);
    const isUnderWay = span?.status === "running" && place.isNewest && !task.result;
    if (isUnderWay && instant(span.startedAt) >= (stretches.at(-1)?.to ?? 0)) add(span.worker, instant(span.startedAt));

    const status = this.statusOf(task, place, stretches);
    return status && { task, after, isCall: caller !== undefined, depth, status, stretches, inside: [] };
  }

  private statusOf(task: TaskState, place: Place, stretches: Stretch[]): Status | undefined {
    const { run, workers, isLatest } = this.facts;
    const last = stretches.at(-1);
    if (!last) return this.statusWithoutAttempts(task, place);
    if (last.to === undefined) return last.worker && workers && !workers.has(last.worker) ? "lost" : "running";
    if (last.error) return statusAfter(last.error, task, run);
    const wentOnLater = task.attempts.some(({ endedAt }) => instant(endedAt) > place.period.to + MICROSECONDS);
    const isUnfinished = isLatest && place.isNewest && !place.caller && !task.result;
    if (task.interrupts.length || wentOnLater || (isUnfinished && word(run.status) === "paused")) return "paused";
    return isUnfinished && !run.endedAt ? "waiting" : "done";
  }

  private statusWithoutAttempts(task: TaskState, { after, isNewest, caller }: Place): Status | undefined {
    const { run } = this.facts;
    if (caller && task.error) return "failed";
    if (caller && task.interrupts.length) return "paused";
    if (caller) return task.attempts.length && ENDED.includes(caller.status) ? undefined : caller.status;
    // A result from the cache has no attempt, and neither has a task that an earlier release stored.
    if (!isNewest || task.result) return after.runId === run.id && !task.attempts.length ? "done" : undefined;
    if (!run.endedAt) return "waiting";
    return word(run.status) === "cancelled" ? "cancelled" : undefined;
  }

  private async openAll(rows: Row[], period: Period): Promise<void> {
    const holders = rows.filter(({ task }) => task.calls.length || task.checkpointNs);
    const urgent = holders.filter((row) => URGENT.includes(row.status));
    const others = holders.filter((row) => !URGENT.includes(row.status));
    // Of a wide fan-out, only what needs attention is opened.
    const wanted = new Set([...urgent, ...(holders.length <= OPENED_UNASKED ? others : [])]);
    for (const row of holders) row.open = this.facts.toggled.get(row.task.id);
    for (const row of [...urgent, ...others].filter(({ open }) => open === undefined)) {
      row.open = wanted.has(row) && (!ownGraph(row.task) || this.unasked > 0);
      if (row.open && ownGraph(row.task)) this.unasked--;
    }
    await Promise.all(holders.filter((row) => row.open).map((row) => this.open(row, period)));
  }

  private async open(row: Row, around: Period): Promise<void> {
    const { task, after, stretches } = row;
    const hasEnded = ENDED.includes(row.status);
    const depth = row.depth + 1;
    // A graph that remembers its invocations has the checkpoints of them all, so only this task's time counts.
    const period = {
      from: Math.max(around.from, (stretches[0]?.ready ?? 0) - 1),
      to: Math.min(around.to, ((hasEnded ? stretches.at(-1)?.to : undefined) ?? Infinity) + 1),
    };
    const calls = task.calls.flatMap(
      (call) => this.row(call, { after, isNewest: !hasEnded, depth, period, caller: row }) ?? [],
    );
    const ns = ownGraph(task);
    const isLasting = !ns.includes(":");
    const [own] = await Promise.all([
      ns ? this.graph(ns, row.status === "done" && !isLasting, depth, period) : [],
      this.openAll(calls, period),
    ]);
    row.inside = [...own, ...calls];
  }
}

const flatten = (rows: Row[]): Row[] => rows.flatMap((row) => [row, ...flatten(row.inside)]);

export interface Tree {
  run: Run;
  /** In the order in which they are shown. */
  rows: Row[];
  /** The run has earlier tasks, which were not read. */
  cut: boolean;
}

export async function buildTree(record: RunRecord, facts: Facts, signal: AbortSignal): Promise<Tree> {
  const { run } = facts;
  // A run that was refused at its turn, or rolled back, has left nothing.
  if (!run.startedAt || (run.endedAt && !run.checkpointId)) return { run, rows: [], cut: false };
  const builder = new Builder(record, facts, signal);
  const period = { from: instant(run.startedAt) - MICROSECONDS, to: run.endedAt ? instant(run.endedAt) : Infinity };
  const rows = flatten(await builder.graph("", run.endedAt !== undefined, 0, period));
  return { run, rows, cut: builder.cut };
}
