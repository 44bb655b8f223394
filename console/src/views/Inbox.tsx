// Nothing in the inbox moves unless the person moves it. A newcomer goes to the end, and an item that has been decided
// keeps its place and its height until it is cleared.
import { CheckCheck } from "lucide-preact";
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { call, refusedAs } from "../api";
import { messageOf } from "../chat/messages";
import { Cards } from "../decisions/Cards";
import { type Reading, cardsOf, readState } from "../decisions/pause";
import { useMoreInUrl, useQuery, useScrollPosition } from "../hooks";
import { asList, decode, member } from "../json";
import { href } from "../route";
import { Ago, Header } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import type { Thread } from "../wire";
import { listThreads } from "./search";

const PAGE = 15;
const LOOK_EVERY = 2000;

/** One stop of a thread. If the thread stops again, that is another entry. */
interface Entry {
  key: string;
  first: Reading;
  /** The last thing that the thread's user said. */
  request: string;
  /** None of its cards is open. */
  closed: boolean;
}

function entryOf(first: Reading): Entry {
  const messages = asList(member(decode(first.state.values), "messages"));
  const request = messageOf(messages.findLast((message) => messageOf(message).role === "user")).text;
  return { key: `${first.thread.id} ${first.state.stamp}`, first, request: request.slice(0, 400), closed: false };
}

interface ItemProps {
  entry: Entry;
  /** The thread as the latest list has it, if it does. */
  listed: Thread | undefined;
  setClosed: (closed: boolean) => void;
}

function Item({ entry: { first, request, closed }, listed, setClosed }: ItemProps): VNode {
  const { id: threadId, graph, updatedAt } = first.thread;
  const latest = useRef(first);
  async function load(signal: AbortSignal): Promise<Reading> {
    const { thread } = await call("GetThread", { threadId }, signal);
    const isSame = latest.current.atRest && thread.updatedAt === latest.current.thread.updatedAt;
    latest.current = isSame ? latest.current : await readState(thread, signal);
    return latest.current;
  }
  const query = useQuery([threadId], load, { on: listed?.updatedAt, every: listed || closed ? 0 : LOOK_EVERY });
  const isDeleted = refusedAs(query.error, "not found");
  return (
    <article class="card item" aria-label={threadId}>
      <header>
        <h2 class="name">
          <a href={href("thread", { id: threadId })}>{threadId}</a>
        </h2>
        <span class="tag">{isDeleted ? "deleted" : graph}</span>
        <Ago time={updatedAt} />
      </header>
      {request && <blockquote class="prose">{request}</blockquote>}
      <fieldset disabled={isDeleted}>
        <Cards reading={latest.current} inList={setClosed} />
      </fieldset>
    </article>
  );
}

/** Reads the threads that wait, and gives an entry for each that has none. Each is whole before it is shown. */
async function readInbox(entries: Entry[], wanted: number, signal: AbortSignal) {
  const [paused, cancelled] = await Promise.all([
    listThreads({ status: "THREAD_STATUS_PAUSED" }, wanted, signal),
    listThreads({ cancelled: true }, wanted, signal),
  ]);
  const threads = [...paused.items, ...cancelled.items];
  const hasEntry = (thread: Thread): boolean =>
    entries.some(
      ({ first, closed }) => first.thread.id === thread.id && (!closed || first.thread.updatedAt === thread.updatedAt),
    );
  const missing = threads.filter((thread) => !hasEntry(thread));
  // A busy mesh could otherwise fill the page without end.
  const room = 2 * wanted - entries.filter(({ closed }) => !closed).length;
  const reads = missing
    .slice(0, Math.max(0, room))
    .map((thread) =>
      readState(thread, signal).catch((error: Error) =>
        refusedAs(error, "unavailable") ? Promise.reject(error) : undefined,
      ),
    );
  const added = (await Promise.all(reads)).flatMap((reading) =>
    reading?.atRest && cardsOf(reading).length ? [entryOf(reading)] : [],
  );
  const listed = new Map(threads.map((thread) => [thread.id, thread]));
  return { added, listed, more: paused.more || cancelled.more || missing.length > room };
}

export function Inbox(): VNode {
  const [wanted, more] = useMoreInUrl(PAGE);
  const [entries, setEntries] = useState<Entry[]>([]);
  async function load(signal: AbortSignal) {
    const read = await readInbox(entries, wanted, signal);
    setEntries((old) => [...old, ...read.added.filter(({ key }) => !old.some((entry) => entry.key === key))]);
    return read;
  }
  const query = useQuery([], load, { every: LOOK_EVERY, on: wanted });
  const setClosed = (key: string, closed: boolean): void =>
    setEntries((old) => old.map((entry) => (entry.key === key ? { ...entry, closed } : entry)));
  const scroller = useScrollPosition(entries.length > 0);
  return (
    <>
      <Header title="Inbox" about="Everything that waits for a person.">
        <button disabled={!query.data?.more} onClick={more}>
          Show more
        </button>
        <button
          disabled={!entries.some(({ closed }) => closed)}
          onClick={() => setEntries(entries.filter(({ closed }) => !closed))}
        >
          Clear decided
        </button>
        <a class="button wide" href={href("threads", { status: "failed" })}>
          Failed threads
        </a>
      </Header>
      <Loaded query={query}>
        {({ listed }) =>
          entries.length ? (
            <div class="scroll padded" ref={scroller}>
              <div class="stack column">
                {entries.map((entry) => (
                  <Item
                    key={entry.key}
                    entry={entry}
                    listed={listed.get(entry.first.thread.id)}
                    setClosed={(closed) => setClosed(entry.key, closed)}
                  />
                ))}
              </div>
            </div>
          ) : (
            <Empty icon={CheckCheck} title="Nothing is waiting for you">
              <p>Approvals, questions, breakpoints and cancelled runs appear here.</p>
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
