import { ListOrdered } from "lucide-preact";
import type { VNode } from "preact";
import { useMore } from "../hooks";
import { href } from "../route";
import { Ago, More } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import { Changes } from "./Changes";
import { useBranch } from "./checkpoints";

export const NoSteps = (): VNode => (
  <Empty icon={ListOrdered} title="No steps yet">
    <p>Each step is saved as a checkpoint. Start a run on this thread to make some.</p>
  </Empty>
);

/** What each step of the current branch changed, newest first. */
export function Steps({ threadId, revision }: { threadId: string; revision: string }): VNode {
  const [wanted, more] = useMore(12);
  // One more names the oldest step.
  return (
    <Loaded query={useBranch(threadId, wanted + 1, revision)}>
      {({ items }) => (
        <div class="stack">
          {!items.length && <NoSteps />}
          {items.slice(0, wanted).map(({ id, title, state }) => (
            <article class="card step" key={id}>
              <header>
                <span class="step-number">{state.step}</span>
                <h2>
                  <a href={href("thread/history", { id: threadId, checkpoint: id })}>{title}</a>
                </h2>
                <Ago time={state.createdAt} />
              </header>
              <Changes threadId={threadId} state={state} atHand={items.map((entry) => entry.state)} />
            </article>
          ))}
          <More when={items.length > wanted} show={more}>
            Show earlier steps
          </More>
        </div>
      )}
    </Loaded>
  );
}
