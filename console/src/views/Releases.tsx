import { Package } from "lucide-preact";
import type { VNode } from "preact";
import { type Listing, call, mayManage } from "../api";
import { count } from "../format";
import { useQuery } from "../hooks";
import { href } from "../route";
import { ListView } from "../ui/ListView";
import { Act, Ago } from "../ui/parts";
import { Empty } from "../ui/states";
import type { Graph } from "../wire";
import { listThreads } from "./search";

type Release = Graph["versions"][number] & { graph: Graph; isCurrent: boolean };

const STRANDED_COUNTED = 10;

async function load(wanted: number, signal: AbortSignal): Promise<Listing<Release>> {
  const { graphs } = await call("ListGraphs", {}, signal);
  const all = graphs.flatMap((graph) =>
    graph.versions.toReversed().map((one) => ({ ...one, graph, isCurrent: one.version === graph.currentVersion })),
  );
  return { items: all.slice(0, wanted), more: all.length > wanted };
}

async function countThreads({ graph: { name }, version, isCurrent }: Release, signal: AbortSignal) {
  const filter = { graph: name, version };
  const all = Number((await call("CountThreads", filter, signal)).count);
  // Paused threads are looked at apart, so that many idle ones cannot hide them.
  const statuses = all && !isCurrent ? (["THREAD_STATUS_PAUSED", undefined] as const) : [];
  const found = await Promise.all(
    statuses.map((status) => listThreads({ ...filter, status, stranded: true }, STRANDED_COUNTED, signal)),
  );
  const stranded = new Set(found.flatMap(({ items }) => items.map(({ id }) => id))).size;
  return { all, stranded, mayBeMore: found.some(({ more }) => more) };
}

function Threads({ release }: { release: Release }): VNode | null {
  const { graph, version, workers, retired } = release;
  const counted = useQuery([graph.name, version], (signal) => countThreads(release, signal), {
    every: 30_000,
    on: `${graph.currentVersion} ${workers} ${retired}`,
  }).data;
  if (!counted) return null;
  const where = { graph: graph.name, version };
  return (
    <>
      <a href={href("threads", where)}>{count(counted.all, "thread")}</a>{" "}
      {counted.stranded > 0 && (
        <a class="badge failed" href={href("threads", { ...where, status: "stranded" })}>
          {counted.mayBeMore && "at least "}
          {counted.stranded} stranded
        </a>
      )}
    </>
  );
}

const versionOf = ({ version, revision, retired, isCurrent, graph }: Release): VNode => (
  <>
    <code>{version}</code> {revision && <span class="tag">{revision}</span>}
    {isCurrent && <span class="tag accent">{graph.pinned ? "current, by choice" : "current"}</span>}
    {retired && <span class="tag">retired</span>}
  </>
);

function workersOf({ workers, isCurrent }: Release): VNode {
  if (workers) return <span class="badge done">{count(workers, "worker")}</span>;
  return <span class={isCurrent ? "badge failed" : "badge"}>no workers</span>;
}

function actions({ graph: { name, pinned }, version, retired, isCurrent }: Release): VNode | null {
  const choose = (chosen: string) => () => call("SetCurrentVersion", { graph: name, version: chosen });
  if (isCurrent && !pinned) return null;
  if (isCurrent) {
    return (
      <Act confirm={`Let the current version of ${name} follow its workers?`} change={choose("")}>
        Follow the workers
      </Act>
    );
  }
  return (
    <>
      <Act confirm={`Run all new input of ${name} on version ${version}?`} change={choose(version)}>
        Make current
      </Act>
      <Act
        disabled={retired}
        confirm={`Move the threads of version ${version} to the current one, when they next run?`}
        change={() => call("RetireVersion", { graph: name, version })}
      >
        Retire
      </Act>
    </>
  );
}

export const Releases = (): VNode => (
  <ListView
    title="Releases"
    about="Each graph's versions, with their workers and their threads."
    load={load}
    keyOf={({ graph, version }) => `${graph.name} ${version}`}
    columns={[
      ["Graph", ({ graph, version }) => <a href={href("graph", { name: graph.name, version })}>{graph.name}</a>],
      ["Version", versionOf],
      ["Workers", workersOf],
      ["Threads", (release) => <Threads release={release} />],
      ["Registered", ({ registeredAt }) => registeredAt && <Ago time={registeredAt} />],
      mayManage() && ["Actions", actions],
    ]}
    empty={
      <Empty icon={Package} title="No releases">
        <p>A version appears here when a worker that serves it connects.</p>
      </Empty>
    }
  />
);
