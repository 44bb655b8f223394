import { ChartGantt } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { call, listRuns } from "../api";
import { count, duration, instant, totalTokens, when, who } from "../format";
import { delay, useMore, useQuery } from "../hooks";
import { asObject, decode } from "../json";
import { amend, param } from "../route";
import { type Feed, useFeed } from "../thread/feed";
import { Failure } from "../ui/Failure";
import { Metadata, More } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import { type Thread, word } from "../wire";
import { Chart } from "./Chart";
import { RunRecord } from "./record";
import { TaskDetail } from "./TaskDetail";
import { type Row, type Tree, buildTree } from "./tree";

const STEPS_READ = 5000;

function summary({ run, rows }: Tree): string {
  const workers = new Set(rows.flatMap((row) => row.stretches.map(({ worker }) => worker)).filter(Boolean));
  const parts = [
    run.endedAt && duration(instant(run.endedAt) - instant(run.startedAt ?? run.createdAt)),
    count(rows.length, "task"),
    workers.size && count(workers.size, "worker"),
    totalTokens(run.usage),
    run.decider && `continued by ${who(run.decider)}`,
    !run.endedAt && run.deadline && `must end by ${when(run.deadline)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

function RunChooser({ thread, runId }: { thread: Thread; runId: string }): VNode {
  const [wanted, more] = useMore(50);
  const load = (signal: AbortSignal) => listRuns(thread.id, wanted, signal);
  const runs = useQuery([thread.id], load, { on: `${wanted} ${thread.updatedAt}` }).data;
  return (
    <>
      <select aria-label="Run" value={runId} onChange={(event) => amend({ run: event.currentTarget.value, task: "" })}>
        {runs?.items.map((run) => (
          <option key={run.id} value={run.id}>
            {when(run.createdAt)} · {word(run.status)}
          </option>
        ))}
        {!runs?.items.some((run) => run.id === runId) && <option value={runId}>{runId}</option>}
      </select>
      <More when={!!runs?.more} show={more}>
        List older runs
      </More>
    </>
  );
}

/** The task that a failure began in: the innermost of the first that has failed. */
function firstFailure(rows: Row[]): Row | undefined {
  const failed = rows.find((row) => row.status === "failed");
  return failed && (firstFailure(failed.inside) ?? failed);
}

function NoTasks({ tree: { run } }: { tree: Tree }): VNode {
  const why = run.endedAt ? "It needed none, or its checkpoints are no longer kept." : "They show here as they start.";
  return (
    <Empty icon={ChartGantt} title="This run has no tasks">
      {run.error ? <Failure error={run.error} /> : <p>{why}</p>}
    </Empty>
  );
}

function RunTimeline({ thread, runId, feed }: { thread: Thread; runId: string; feed: Feed }): VNode {
  const threadId = thread.id;
  const [most, more] = useMore(STEPS_READ);
  const record = useMemo(() => new RunRecord(threadId, most), [most]);
  const [toggled, setToggled] = useState<ReadonlyMap<string, boolean>>(new Map());
  const isLatest = runId === thread.runId;
  const isActive = isLatest && word(thread.status) === "busy";
  const connected = useQuery(
    [isActive],
    async (signal) => isActive && (await call("ListWorkers", {}, signal)).workers,
    {
      every: isActive ? 2000 : 0,
    },
  ).data;
  async function load(signal: AbortSignal): Promise<Tree> {
    const { run } = await call("GetRun", { threadId, runId }, signal);
    // A worker that has just connected is not in a list that was read before then.
    const isListed = (id: string): boolean => !connected || connected.some((worker) => worker.id === id);
    const hasStranger = [...feed.spans.values()].some(
      (span) => span.status === "running" && span.worker && !isListed(span.worker),
    );
    const workers = hasStranger
      ? new Set((await call("ListWorkers", {}, signal)).workers.map(({ id }) => id))
      : undefined;
    const built = await buildTree(record, { run, isLatest, spans: feed.spans, workers, toggled }, signal);
    // The page can answer input between building a large tree and drawing it.
    await delay(0);
    return built;
  }
  const query = useQuery([threadId, runId], load, {
    every: isActive ? 1000 : 0,
    on: JSON.stringify([thread.updatedAt, isActive && feed.progress, feed.over, most, [...toggled]]),
  });
  const tree = query.data;
  const rows = tree?.rows ?? [];
  const chosen = param("task") ? rows.find((row) => row.task.id === param("task")) : firstFailure(rows);
  return (
    <>
      <div class="toolbar">
        <RunChooser thread={thread} runId={runId} />
        <span class="muted">{tree && summary(tree)}</span>
        <Metadata values={asObject(decode(tree?.run.metadata))} />
        <More when={!!tree?.cut} show={more}>
          Show earlier tasks
        </More>
      </div>
      {tree?.run.warnings.slice(0, 3).map((warning) => (
        <p class="notice strip paused">
          <b>Warning</b>
          {warning}
        </p>
      ))}
      <Loaded query={query}>
        {(found) =>
          rows.length ? (
            <div class={chosen ? "timeline detailed" : "timeline"}>
              <Chart
                tree={found}
                selected={chosen ? rows.indexOf(chosen) : -1}
                select={(row) => amend({ run: runId, task: row.task.id })}
                toggle={(row) => setToggled(new Map(toggled).set(row.task.id, !row.open))}
              />
              {chosen && (
                <TaskDetail
                  key={chosen.task.id}
                  threadId={threadId}
                  row={chosen}
                  span={feed.spans.get(chosen.task.id)}
                />
              )}
            </div>
          ) : (
            <NoTasks tree={found} />
          )
        }
      </Loaded>
    </>
  );
}

export function Timeline({ thread, latest }: { thread: Thread; latest: Feed }): VNode {
  const runId = param("run") || thread.runId;
  const earlier = useFeed(thread.id, runId === thread.runId ? "" : runId);
  if (!runId) {
    return (
      <Empty icon={ChartGantt} title="No runs yet">
        <p>Start a run on this thread to see where its time goes.</p>
      </Empty>
    );
  }
  return <RunTimeline key={runId} thread={thread} runId={runId} feed={runId === thread.runId ? latest : earlier} />;
}
