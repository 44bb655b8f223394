import { MessagesSquare, Search } from "lucide-preact";
import type { VNode } from "preact";
import { call, mayWrite } from "../api";
import { useMoreInUrl, useQuery, useScrollPosition } from "../hooks";
import { asObject, decode } from "../json";
import { amend, href, param } from "../route";
import { Ago, Badge, Header, Metadata, More } from "../ui/parts";
import { SearchBox } from "../ui/SearchBox";
import { Empty, Loaded } from "../ui/states";
import { StatusFilter } from "../ui/StatusFilter";
import { type Column, Table } from "../ui/Table";
import { type ThreadFilter, type ThreadStatus, statusOf } from "../wire";
import { type Found, useThreads } from "./search";

const STATUSES = ["Busy", "Paused", "Failed", "Idle", "Cancelled", "Stranded"];

function Filters(): VNode {
  const graphs = useQuery([], (signal) => call("ListGraphs", {}, signal)).data?.graphs ?? [];
  return (
    <div class="filters" role="search">
      <SearchBox label="Search threads" placeholder="An id, or metadata such as user=42" />
      <select
        aria-label="Graph"
        value={param("graph")}
        onChange={(event) => amend({ graph: event.currentTarget.value, version: "", n: "" })}
      >
        <option value="">All graphs</option>
        {graphs.map(({ name }) => (
          <option value={name}>{name}</option>
        ))}
      </select>
      <StatusFilter statuses={STATUSES} />
    </div>
  );
}

/** For the first column of a table of threads. It covers the row. */
export const ThreadLink = ({ thread: { id, matchedRun } }: { thread: Found }): VNode => (
  <a class="whole" href={matchedRun ? href("thread/timeline", { id, run: matchedRun }) : href("thread", { id })}>
    {id}
  </a>
);

const COLUMNS: Column<Found>[] = [
  ["Thread", (thread) => <ThreadLink thread={thread} />],
  ["Status", (thread) => <Badge status={statusOf(thread)} />],
  ["Graph", (thread) => thread.graph],
  [
    "Metadata",
    (thread) => (
      <>
        {thread.matchedRun && <span class="tag accent">one of its runs matches</span>}
        <Metadata values={asObject(decode(thread.metadata))} />
      </>
    ),
  ],
  ["Updated", (thread) => <Ago time={thread.updatedAt} />],
];

const NoMatch = ({ more }: { more: boolean }): VNode => (
  <Empty icon={Search} title={more ? "None of the newest threads matches" : "No thread matches"}>
    <p>Check the spelling, or widen the search.</p>
    <a class="button" href={href("threads")}>
      Clear the filters
    </a>
  </Empty>
);

const NoThreads = (): VNode => (
  <Empty icon={MessagesSquare} title="No threads yet">
    <p>A thread keeps a graph's state from one run to the next.</p>
    {mayWrite() && (
      <a class="button primary" href={href("graphs")}>
        Start a run
      </a>
    )}
  </Empty>
);

function filterInUrl(): ThreadFilter {
  const status = param("status");
  const text = param("q").trim();
  // Their index takes no other filter, so the graph is checked in the page.
  if (status === "cancelled") return { text, cancelled: true };
  const common = { text, graph: param("graph"), version: param("version") };
  if (status === "stranded") return { ...common, stranded: true };
  return { ...common, status: status ? (`THREAD_STATUS_${status.toUpperCase()}` as ThreadStatus) : undefined };
}

export function Threads(): VNode {
  const [wanted, more] = useMoreInUrl(50);
  const query = useThreads(filterInUrl(), wanted);
  const isFiltered = ["q", "graph", "status"].some(param);
  return (
    <>
      <Header
        title="Threads"
        about={param("version") ? `On version ${param("version")}, newest first.` : "Newest first."}
      />
      <div class="scroll padded stack" ref={useScrollPosition(query.data !== undefined)}>
        <Filters />
        <Loaded query={query}>
          {({ items, more: hasMore }) => {
            const threads = items.filter(({ graph }) => graph === (param("graph") || graph));
            const none = isFiltered ? <NoMatch more={hasMore} /> : <NoThreads />;
            return (
              <>
                {threads.length ? (
                  <Table label="Threads" items={threads} keyOf={({ id }) => id} columns={COLUMNS} partial />
                ) : (
                  none
                )}
                <More when={hasMore} show={more}>
                  {items.length < wanted ? "Search older threads" : "Show more threads"}
                </More>
              </>
            );
          }}
        </Loaded>
      </div>
    </>
  );
}
