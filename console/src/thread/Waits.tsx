import { CircleAlert, Hourglass, RotateCw } from "lucide-preact";
import type { VNode } from "preact";
import { call, mayWrite, startRun } from "../api";
import { sentence } from "../format";
import { useAction, useQuery } from "../hooks";
import { Problem } from "../ui/states";
import { type Thread, word } from "../wire";

/** Why a thread is not moving. */
export function Waits({ thread }: { thread: Thread }): VNode | null {
  const threadId = thread.id;
  const action = useAction();
  const busy = word(thread.status) === "busy";
  const query = useQuery([threadId, thread.status], (signal) => call("ExplainThread", { threadId }, signal), {
    every: busy ? 1000 : 0,
    on: thread.updatedAt,
  });
  const waits = query.data?.waits ?? [];
  const highestUrgency = Math.max(...waits.map((one) => one.urgency));
  const wait = waits.find((one) => one.urgency === highestUrgency);
  // While the thread is busy the strip stays, so that the page does not jump between steps.
  if (!wait) {
    return busy ? (
      <div class="notice strip">
        <Hourglass />
        <p>
          <b>Running</b>
        </p>
      </div>
    ) : null;
  }
  const kind = word(wait.kind);
  let tone = "";
  if (kind === "failure") tone = "failed";
  else if (!wait.routine) tone = "paused";
  return (
    <div class={`notice strip ${tone}`} role="note" aria-label="Why it waits">
      {kind === "failure" ? <CircleAlert /> : <Hourglass />}
      <div>
        <details key={wait.routine} open={!wait.routine}>
          <summary class="name">
            <b>{wait.heading}</b> {sentence(wait.detail.replace(/^its last run failed: /, ""))}
          </summary>
          {wait.advice && <p class="muted">{wait.advice}</p>}
          {waits
            .filter((other) => other !== wait)
            .map((other) => (
              <p>
                {sentence(other.detail)} <span class="muted">{other.advice}</span>
              </p>
            ))}
        </details>
        <Problem error={action.error} />
      </div>
      {kind === "failure" && (
        <button disabled={!mayWrite()} onClick={() => action.run(() => startRun({ threadId }))}>
          <RotateCw />
          Resume
        </button>
      )}
    </div>
  );
}
