import { CheckCheck } from "lucide-preact";
import type { VNode } from "preact";
import { call } from "../api";
import { Questions } from "../forms/Questions";
import { useMore, useQuery } from "../hooks";
import { asList, decode, member } from "../json";
import { href } from "../route";
import { messageOf } from "../thread/messages";
import { Ago, Header, More } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import type { Thread } from "../wire";
import { useThreads } from "./Threads";

export const usePaused = (wanted: number): ReturnType<typeof useThreads> =>
  useThreads({ status: "THREAD_STATUS_PAUSED" }, wanted);

function Item({ thread }: { thread: Thread }): VNode {
  async function load(signal: AbortSignal) {
    const { state } = await call("GetState", { threadId: thread.id }, signal);
    const request = asList(member(decode(state.values), "messages"))
      .map(messageOf)
      .findLast((message) => message.role === "user");
    return { state, request: request?.text.slice(0, 400) };
  }
  return (
    <article class="card item" aria-label={thread.id}>
      <header>
        <h2 class="name">
          <a href={href("thread", { id: thread.id })}>{thread.id}</a>
        </h2>
        <span class="tag">{thread.graph}</span>
        <Ago time={thread.updatedAt} />
      </header>
      <Loaded query={useQuery([thread.id], load, { on: thread.updatedAt })}>
        {({ state, request }) => (
          <>
            {request && <blockquote class="prose">{request}</blockquote>}
            <Questions threadId={thread.id} state={state} />
          </>
        )}
      </Loaded>
    </article>
  );
}

export function Inbox(): VNode {
  const [wanted, more] = useMore(15);
  return (
    <>
      <Header title="Inbox" about="Everything that waits for a person.">
        <a class="button" href={href("threads", { status: "failed" })}>
          Failed threads
        </a>
      </Header>
      <Loaded query={usePaused(wanted)}>
        {({ items, more: hasMore }) =>
          items.length ? (
            <div class="scroll padded">
              <div class="stack column">
                {items.map((thread) => (
                  <Item key={thread.id} thread={thread} />
                ))}
                <More when={hasMore} show={more}>
                  Show more
                </More>
              </div>
            </div>
          ) : (
            <Empty icon={CheckCheck} title="Nothing is waiting for you">
              <p>Approvals, questions and breakpoints appear here as runs pause.</p>
              <a class="button" href={href("threads")}>
                See all threads
              </a>
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
