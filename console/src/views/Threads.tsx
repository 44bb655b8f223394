import { MessagesSquare, Search } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { type Listing, call, gather } from "../api";
import { capital } from "../format";
import { type Query, useMore, useQuery } from "../hooks";
import { type Json, asObject, decode, encode, parse } from "../json";
import { amend, href, param } from "../route";
import { Ago, Badge, Header, More, Segments, Table } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import { type Thread, type ThreadFilter, type ThreadStatus, word } from "../wire";

export function useThreads(filter: ThreadFilter, wanted: number): Query<Listing<Thread>> {
  const load = (signal: AbortSignal): Promise<Listing<Thread>> =>
    gather(wanted, async (limit, pageToken) => {
      const page = await call("SearchThreads", { ...filter, limit, pageToken }, signal);
      return [page.threads, page.nextPageToken];
    });
  // A search by id may read every thread, so it is not repeated.
  return useQuery([filter], load, { every: filter.idContains ? 0 : 2000, on: wanted });
}

function jsonOrText(text: string): Json {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** `key=value` terms match metadata, and the rest is part of the id. */
function parseSearch(text: string): ThreadFilter {
  const term = /([^\s=]+)=("(?:[^"\\]|\\.)*"|\S+)/g;
  const pairs = [...text.matchAll(term)].map(([, key, value]) => [key!, jsonOrText(value!)] as const);
  return {
    idContains: text.replace(term, "").trim(),
    metadata: pairs.length ? encode(Object.fromEntries(pairs)) : undefined,
  };
}

const STATUSES = ["All", "Busy", "Paused", "Failed", "Idle"];
const TYPING_PAUSE = 200;

function Filters(): VNode {
  const [text, setText] = useState(param("q"));
  // A later effect could undo a key pressed since.
  useLayoutEffect(() => setText(param("q")), [param("q")]);
  useEffect(() => {
    const timer = text === param("q") ? 0 : setTimeout(() => amend({ q: text }), TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [text]);
  const graphs = useQuery([], (signal) => call("ListGraphs", {}, signal)).data?.graphs ?? [];
  return (
    <div class="filters" role="search">
      <label class="search">
        <Search />
        <input
          type="search"
          aria-label="Search threads"
          placeholder="Search by id, or metadata such as user=42"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      <select
        aria-label="Graph"
        value={param("graph")}
        onChange={(event) => amend({ graph: event.currentTarget.value })}
      >
        <option value="">All graphs</option>
        {graphs.map(({ name }) => (
          <option value={name}>{name}</option>
        ))}
      </select>
      <Segments
        label="Status"
        options={STATUSES}
        value={capital(param("status")) || "All"}
        choose={(status) => amend({ status: status === "All" ? "" : status.toLowerCase() })}
      />
    </div>
  );
}

export function ThreadTable({ threads }: { threads: Thread[] }): VNode {
  return (
    <Table label="Threads" columns={["Thread", "Status", "Graph", "Metadata", "Created", "Updated"]}>
      {threads.map((thread) => (
        <tr key={thread.id}>
          <td class="name">
            <a class="whole" href={href("thread", { id: thread.id })}>
              {thread.id}
            </a>
          </td>
          <td>
            <Badge status={word(thread.status)} />
          </td>
          <td class="name">{thread.graph}</td>
          <td class="name">
            {Object.entries(asObject(decode(thread.metadata)))
              .slice(0, 4)
              .map(([key, value]) => (
                <span class="tag">{`${key}=${JSON.stringify(value)}`.slice(0, 60)}</span>
              ))}
          </td>
          <td>
            <Ago time={thread.createdAt} />
          </td>
          <td>
            <Ago time={thread.updatedAt} />
          </td>
        </tr>
      ))}
    </Table>
  );
}

const NoMatch = (): VNode => (
  <Empty icon={Search} title="No thread matches">
    <p>Check the spelling, or widen the search.</p>
    <a class="button" href={href("threads")}>
      Clear the filters
    </a>
  </Empty>
);

const NoThreads = (): VNode => (
  <Empty icon={MessagesSquare} title="No threads yet">
    <p>A thread keeps a graph's state from one run to the next.</p>
    <a class="button primary" href={href("graphs")}>
      Start a run
    </a>
  </Empty>
);

export function Threads(): VNode {
  const [wanted, more] = useMore(50);
  const filters = [param("q"), param("graph"), param("status")] as const;
  const [search, graph, status] = filters;
  const query = useThreads(
    {
      ...parseSearch(search),
      graph,
      status: status ? (`THREAD_STATUS_${status.toUpperCase()}` as ThreadStatus) : undefined,
    },
    wanted,
  );
  return (
    <>
      <Header title="Threads" about="Newest first." />
      <div class="scroll padded stack">
        <Filters />
        <Loaded query={query}>
          {({ items, more: hasMore }) => {
            if (!items.length) return filters.some(Boolean) ? <NoMatch /> : <NoThreads />;
            return (
              <>
                <ThreadTable threads={items} />
                <More when={hasMore} show={more}>
                  Show more threads
                </More>
              </>
            );
          }}
        </Loaded>
      </div>
    </>
  );
}
