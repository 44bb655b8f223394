import { Hourglass } from "lucide-preact";
import type { VNode } from "preact";
import type { Listing } from "../api";
import { instant } from "../format";
import { ListView } from "../ui/ListView";
import { Ago } from "../ui/parts";
import { Empty } from "../ui/states";
import type { Thread } from "../wire";
import { listThreads } from "./search";
import { ThreadLink } from "./Threads";

/** One thing that a thread waits for, and until when. */
interface Wait {
  thread: Thread;
  key: string;
  what: string;
  until?: string;
}

/** These waits have no index of their own, so this many threads are looked at for each that is wanted. */
const THREADS_PER_ENTRY = 10;

function waitsOf(thread: Thread): Wait[] {
  const { id, awaitedEvents, deadline, delayedUntil } = thread;
  const waits: Wait[] = awaitedEvents.map(({ name, key, taskIds, deadline: until }) => ({
    thread,
    key: `${id} ${taskIds[0]}`,
    what: `The event ${name}${key && `, with the key ${key}`}`,
    until,
  }));
  if (deadline) waits.push({ thread, key: `${id} answer`, what: "An answer", until: deadline });
  if (delayedUntil) waits.push({ thread, key: `${id} delay`, what: "The end of a run's delay", until: delayedUntil });
  return waits;
}

async function load(wanted: number, signal: AbortSignal): Promise<Listing<Wait>> {
  const filters = [{ status: "THREAD_STATUS_BUSY" }, { status: "THREAD_STATUS_PAUSED" }, { unseenRuns: true }] as const;
  const listings = await Promise.all(filters.map((filter) => listThreads(filter, wanted * THREADS_PER_ENTRY, signal)));
  const threads = new Map(listings.flatMap(({ items }) => items.map((thread) => [thread.id, thread] as const)));
  const due = ({ until }: Wait): number => (until ? instant(until) : Number.MAX_VALUE);
  const waits = [...threads.values()].flatMap(waitsOf).sort((a, b) => due(a) - due(b));
  return { items: waits.slice(0, wanted), more: waits.length > wanted || listings.some(({ more }) => more) };
}

export const Waiting = (): VNode => (
  <ListView
    title="Waiting"
    about="Events, deadlines and delays, soonest first. Open a thread to act on it."
    load={load}
    every={3000}
    keyOf={({ key }) => key}
    columns={[
      ["Thread", ({ thread }) => <ThreadLink thread={thread} />],
      ["Graph", ({ thread }) => thread.graph],
      ["Waits for", ({ what }) => what],
      ["Deadline", ({ until }) => (until ? <Ago time={until} /> : <span class="muted">None</span>)],
    ]}
    empty={
      <Empty icon={Hourglass} title="No thread waits for an event or a time">
        <p>Questions that have no deadline are in the inbox.</p>
      </Empty>
    }
  />
);
