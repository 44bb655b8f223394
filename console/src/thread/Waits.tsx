import { CircleAlert, Hourglass, RotateCw } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { call, mayWrite, startRun } from "../api";
import type { Reading } from "../decisions/pause";
import { sentence } from "../format";
import { useArmed, useQuery } from "../hooks";
import { href } from "../route";
import { describeTask } from "../timeline/labels";
import { Failure } from "../ui/Failure";
import { Act } from "../ui/parts";
import { WithCode } from "../ui/states";
import { type Thread, type Wait, word } from "../wire";

export const mostUrgent = (waits: Wait[]): Wait | undefined => waits.toSorted((a, b) => b.urgency - a.urgency)[0];

const FAILED_TASKS_NAMED = 3;

async function readFailure({ id: threadId, runId }: Thread, signal: AbortSignal) {
  const [{ run }, { states }] = await Promise.all([
    call("GetRun", { threadId, runId }, signal),
    call("ListHistory", { threadId, limit: 1, withoutValues: true, withBriefArgs: true }, signal),
  ]);
  return { error: run.error, tasks: states[0]?.tasks.filter((task) => task.error && task.arg) ?? [] };
}

function Failed({
  thread,
  reading,
  detail,
  brief,
}: {
  thread: Thread;
  reading?: Reading;
  detail: string;
  brief: boolean;
}): VNode {
  const threadId = thread.id;
  // The run may have been deleted, which leaves only the wait's own words.
  const found = useQuery([threadId, thread.runId], (signal) => readFailure(thread, signal)).data;
  const stamp = reading?.atRest && reading.thread.runId === thread.runId ? reading.state.stamp : "";
  const armed = useArmed();
  return (
    <div class="notice strip failed" role="note" aria-label="Why it waits">
      <div class="failed-run" tabIndex={0}>
        <div class="spread">
          <p>
            <b>The last run failed</b>
            {!brief && <a href={href("thread/timeline", { id: threadId })}>See the task</a>}
          </p>
          {mayWrite() && (
            <Act
              disabled={!stamp || !armed}
              change={() => startRun(`resume ${stamp}`, { threadId, ifUnchanged: stamp })}
            >
              <RotateCw />
              Resume
            </Act>
          )}
        </div>
        {!brief &&
          found?.tasks.slice(0, FAILED_TASKS_NAMED).map((task) => (
            <p>
              It failed in <code>{describeTask(task).join(" ")}</code>
            </p>
          ))}
        {!brief && (found?.error ? <Failure error={found.error} mostFrames={2} /> : <p>{sentence(detail)}</p>)}
      </div>
    </div>
  );
}

const Strip = ({ tone = "", children }: { tone?: string; children: ComponentChildren }): VNode => (
  <div class={`notice strip ${tone}`} role="note" aria-label="Why it waits">
    {tone === "failed" ? <CircleAlert /> : <Hourglass />}
    <div>{children}</div>
  </div>
);

const Advice = ({ wait }: { wait: Wait }): VNode => (
  <span class="muted">
    <WithCode text={wait.advice} />
  </span>
);

interface Props {
  thread: Thread;
  reading?: Reading;
  /** The view that is open. Two show the thread's questions themselves, and one its failure. */
  tab: string;
}

/** Why a thread is not moving. */
export function Waits({ thread, reading, tab }: Props): VNode | null {
  const threadId = thread.id;
  const busy = word(thread.status) === "busy";
  const query = useQuery([threadId, thread.status], (signal) => call("ExplainThread", { threadId }, signal), {
    // A deploy can strand a thread that has not changed.
    every: busy ? 1000 : 10_000,
    on: thread.updatedAt,
  });
  const waits = query.data?.waits ?? [];
  const wait = mostUrgent(waits);
  // While the thread is busy the strip stays, so that the page does not jump between steps.
  if (!wait) {
    return busy ? (
      <Strip>
        <b>Running</b>
      </Strip>
    ) : null;
  }
  const kind = word(wait.kind);
  if (kind === "failure") {
    return (
      <Failed key={thread.runId} thread={thread} reading={reading} detail={wait.detail} brief={tab === "timeline"} />
    );
  }
  if (kind === "person") {
    return tab === "chat" || tab === "state" ? null : (
      <Strip tone="paused">
        <b>Waiting for a person</b> <a href={href("thread", { id: threadId })}>See what it waits for</a>
      </Strip>
    );
  }
  const troubled = kind === "stranded" ? "failed" : "paused";
  return (
    <Strip tone={wait.routine ? "" : troubled}>
      <details key={wait.routine} open={!wait.routine}>
        <summary class="name">
          <b>{wait.heading}</b> {sentence(wait.detail)}
        </summary>
        <p>
          <Advice wait={wait} />
        </p>
        {waits
          .filter((other) => other !== wait && word(other.kind) !== "person")
          .map((other) => (
            <p>
              {sentence(other.detail)} <Advice wait={other} />
            </p>
          ))}
      </details>
    </Strip>
  );
}
