import { ChartGantt } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call, gather, refusedAs } from "../api";
import { count, duration } from "../format";
import { useMore, useQuery } from "../hooks";
import { decode, member } from "../json";
import { amend, href, param } from "../route";
import { Badge, More } from "../ui/parts";
import { RowList } from "../ui/RowList";
import { Empty, Loading, Problem } from "../ui/states";
import { LongText, Value } from "../ui/Value";
import { type Run, type Thread, word } from "../wire";
import { type Feed, type Span, useFeed } from "./feed";

function Detail({ span, now }: { span: Span; now: number }): VNode {
  const input = member(decode(span.started), "input");
  const result = member(decode(span.ended), "result");
  return (
    <section class="detail stack" aria-label="Task" tabIndex={0}>
      <div class="spread">
        <h2>{span.path.join(" › ")}</h2>
        <Badge status={span.status} />
      </div>
      <dl class="facts">
        <dt>Worker</dt>
        <dd>{span.worker || "None: the coordinator ran it"}</dd>
        <dt>Step</dt>
        <dd>{span.step}</dd>
        <dt>Attempt</dt>
        <dd>{span.execution}</dd>
        <dt>Queued</dt>
        <dd>{duration(span.startedAt - span.queuedAt)}</dd>
        <dt>Running</dt>
        <dd>{duration((span.endedAt ?? now) - span.startedAt)}</dd>
      </dl>
      <Problem error={span.error && new Error(span.error.message)} />
      {span.error?.trace && (
        <pre class="call">
          <LongText text={span.error.trace} />
        </pre>
      )}
      {input !== undefined && (
        <>
          <h3>Argument</h3>
          <div class="call">
            <Value value={input} />
          </div>
        </>
      )}
      {result != null && (
        <>
          <h3>Result</h3>
          <div class="call">
            <Value value={result} />
          </div>
        </>
      )}
    </section>
  );
}

/** Round times that divide an axis into about five parts. */
function ticks(length: number): number[] {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, length / 5)));
  const gap = [1, 2, 5, 10].map((factor) => factor * power).find((candidate) => length / candidate <= 5.5) ?? length;
  return Array.from({ length: Math.ceil((length * 0.94) / gap) }, (_, i) => i * gap);
}

function Chart({ run, spans }: { run: Run; spans: Span[] }): VNode {
  const [clock, setClock] = useState(Date.now());
  useEffect(() => {
    const timer = run.endedAt ? 0 : setInterval(() => setClock(Date.now()), 200);
    return () => clearInterval(timer);
  }, [run.endedAt]);
  const start = Date.parse(run.createdAt);
  // The browser's clock may be behind the coordinator's.
  const now = spans.reduce(
    (last, span) => Math.max(last, span.endedAt ?? span.startedAt),
    run.endedAt ? Date.parse(run.endedAt) : clock,
  );
  const share = (ms: number): string => `${(100 * ms) / Math.max(1, now - start)}%`;
  const selected = spans.findIndex((span) => span.id === param("task"));
  return (
    <div class="timeline">
      <div class="list">
        <div class="row head" aria-hidden>
          <span>Task</span>
          <span>Worker</span>
          <span>Queued</span>
          <span>Running</span>
          <span class="track">
            {ticks(now - start).map((at) => (
              <span class="tick" style={{ left: share(at) }}>
                {duration(at).replace(/\.0+ |(\.\d)0 /, "$1 ")}
              </span>
            ))}
          </span>
        </div>
        <RowList
          label="Tasks"
          rows={spans}
          selected={selected}
          select={(span) => amend({ run: run.id, task: span.id })}
        >
          {(span) => (
            <>
              <span class="task" style={{ paddingLeft: 16 * (span.path.length - 1) }}>
                <span class="name">{span.path.at(-1)}</span>
                {span.status !== "done" ? (
                  <Badge status={span.status} />
                ) : (
                  span.execution > 1 && <span class="tag">attempt {span.execution}</span>
                )}
              </span>
              <span class="name muted">{span.worker || "coordinator"}</span>
              <span class="muted">{span.worker && duration(span.startedAt - span.queuedAt)}</span>
              <span>{duration((span.endedAt ?? now) - span.startedAt)}</span>
              <span class="track">
                <span
                  class="bar queued"
                  style={{ left: share(span.queuedAt - start), width: share(span.startedAt - span.queuedAt) }}
                />
                <span
                  class={`bar ${span.status}`}
                  style={{ left: share(span.startedAt - start), width: share((span.endedAt ?? now) - span.startedAt) }}
                />
              </span>
            </>
          )}
        </RowList>
      </div>
      {spans[selected] && <Detail span={spans[selected]} now={now} />}
    </div>
  );
}

function Tasks({ threadId, feed }: { threadId: string; feed: Feed }): VNode {
  const steps = <a href={href("thread/steps", { id: threadId })}>See what its steps changed</a>;
  if (feed.run && feed.spans.length) return <Chart run={feed.run} spans={feed.spans} />;
  if (refusedAs(feed.error, "events expired")) {
    return (
      <Empty icon={ChartGantt} title="This run's events are no longer kept">
        <p>
          They outlast a run by the coordinator's <code>--replay-window</code>.
        </p>
        {steps}
      </Empty>
    );
  }
  if (feed.error) {
    return (
      <div class="padded">
        <Problem error={feed.error} />
      </div>
    );
  }
  if (!feed.run || (feed.run.endedAt && !feed.over)) return <Loading />;
  return (
    <Empty icon={ChartGantt} title={feed.over ? "This run recorded no tasks" : "No task has been seen yet"}>
      <p>
        Tasks show here as they start, in a run that is started in the background or with the stream mode{" "}
        <code>tasks</code>.
      </p>
      {steps}
    </Empty>
  );
}

function summary({ run, spans }: Feed): string {
  const retries = spans.filter((span) => span.execution > 1).length;
  const parts = [
    run?.endedAt && duration(Date.parse(run.endedAt) - Date.parse(run.createdAt)),
    spans.length && count(spans.length - retries, "task"),
    spans.length && count(new Set(spans.map((span) => span.worker).filter(Boolean)).size, "worker"),
    retries && `${retries} started again`,
  ];
  return parts.filter(Boolean).join(" · ");
}

export function Timeline({ thread, latest }: { thread: Thread; latest: Feed }): VNode {
  const [wanted, more] = useMore(50);
  const runId = param("run") || thread.runId;
  const earlier = useFeed(thread.id, runId === thread.runId ? "" : runId);
  const feed = runId === thread.runId ? latest : earlier;
  const load = (signal: AbortSignal) =>
    gather(wanted, async (limit, pageToken) => {
      const page = await call("ListRuns", { threadId: thread.id, limit, pageToken }, signal);
      return [page.runs, page.nextPageToken];
    });
  const runs = useQuery([thread.id], load, { on: `${wanted} ${thread.updatedAt}` }).data;
  if (!runId) {
    return (
      <Empty icon={ChartGantt} title="No runs yet">
        <p>Start a run on this thread to see where its time goes.</p>
      </Empty>
    );
  }
  return (
    <>
      <div class="toolbar">
        <select
          aria-label="Run"
          value={runId}
          onChange={(event) => amend({ run: event.currentTarget.value, task: "" })}
        >
          {runs?.items.map((run) => (
            <option key={run.id} value={run.id}>
              {new Date(run.createdAt).toLocaleString()} · {word(run.status)}
            </option>
          ))}
        </select>
        <More when={!!runs?.more} show={more}>
          List older runs
        </More>
        <span class="muted">{summary(feed)}</span>
        <ul class="legend" aria-hidden>
          {["queued", "running", "done", "failed"].map((status) => (
            <li class={status}>{status}</li>
          ))}
        </ul>
      </div>
      {feed.run?.warnings.slice(0, 3).map((warning) => (
        <p class="notice strip paused">
          <b>Warning</b>
          {warning}
        </p>
      ))}
      <Tasks threadId={thread.id} feed={feed} />
    </>
  );
}
