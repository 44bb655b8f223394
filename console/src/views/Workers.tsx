import { CircleAlert, Server } from "lucide-preact";
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { call } from "../api";
import { count, sentence, size } from "../format";
import { useMore, useQuery } from "../hooks";
import { href } from "../route";
import { mostUrgent } from "../thread/Waits";
import { Ago, Badge, Header, More } from "../ui/parts";
import { Empty, Loaded, WithCode } from "../ui/states";
import { Table } from "../ui/Table";
import { type Pool, type ResponseOf, type Thread, type Wait, type Worker, word } from "../wire";
import { listThreads } from "./search";
import { ThreadLink } from "./Threads";

const BUSY_THREADS_SHOWN = 8;

function Load({ running, slots }: { running: number; slots: number }): VNode {
  return (
    <span class="load">
      <progress value={running} max={slots || 1} aria-label="Slots in use" />
      {running} of {count(slots, "slot")}
    </span>
  );
}

/** `trouble` is why one of its tasks cannot go on. A pool may have workers, and none for that task. */
function PoolCard({ pool, trouble }: { pool: Pool; trouble: Wait | undefined }): VNode {
  return (
    <li class="card padded stack" aria-label={`Pool ${pool.name}`}>
      <div class="spread">
        <h3 class="name">{pool.name}</h3>
        <span class={pool.workers && !trouble ? "badge done" : "badge failed"}>
          {pool.workers ? count(pool.workers, "worker") : "no workers"}
        </span>
      </div>
      <dl class="figures">
        <div>
          <dt>Running</dt>
          <dd>{Number(pool.runningTasks).toLocaleString("en")}</dd>
        </div>
        <div>
          <dt>Backlog</dt>
          <dd>{Number(pool.waitingTasks).toLocaleString("en")}</dd>
        </div>
      </dl>
      {pool.workers > 0 && <Load running={Number(pool.runningTasks)} slots={Number(pool.slots)} />}
      {!pool.workers && <p class="muted">Start a worker in this pool.</p>}
      {trouble && <p class="failed toned">{sentence(trouble.detail)}</p>}
    </li>
  );
}

function hostedBy({ hosted }: Worker): VNode[] {
  const names = hosted.map(({ graph, version, name, tool }) => (graph ? `${graph} ${version}` : name || tool));
  return [...new Set(names)].map((name) => <span class="tag">{name}</span>);
}

/** A worker that goes while the view is open stays in it, marked as gone. */
function WorkerTable({ workers }: { workers: Worker[] }): VNode {
  const [shown, more] = useMore(50);
  const seen = useRef(new Map<string, Worker>());
  for (const worker of workers) seen.current.set(worker.id, worker);
  const connected = new Set(workers.map(({ id }) => id));
  const all = [...seen.current.values()];
  if (!all.length) {
    return (
      <Empty icon={Server} title="No worker is connected">
        <p>
          Runs wait until one is. Start a worker with this namespace in <code>STEPMESH_NAMESPACE</code>.
        </p>
      </Empty>
    );
  }
  const load = ({ id, runningTasks, slots }: Worker): VNode =>
    connected.has(id) ? <Load running={runningTasks} slots={slots} /> : <Badge status="gone" />;
  return (
    <>
      <h2>Workers</h2>
      <Table
        label="Workers"
        items={all.slice(0, shown)}
        keyOf={({ id }) => id}
        columns={[
          ["Worker", ({ id }) => <b>{id}</b>],
          ["Pools", ({ hosted }) => [...new Set(hosted.map(({ pool }) => pool))].join(", ")],
          ["Hosts", hostedBy],
          ["Load", load],
          ["Connected", ({ connectedAt }) => <Ago time={connectedAt} />],
        ]}
      />
      <More when={all.length > shown} show={more}>
        Show more workers
      </More>
    </>
  );
}

function Tools(): VNode | null {
  const found = useQuery([], (signal) => call("ListTools", {}, signal), { every: 5000 }).data;
  if (!found?.tools.length) return null;
  const hosts = new Map(Object.entries(found.workers));
  return (
    <>
      <h2>Tools</h2>
      <Table
        label="Tools"
        items={found.tools}
        keyOf={({ name }) => name}
        columns={[
          [
            "Tool",
            ({ name, unsafeToRepeat }) => (
              <>
                <b>{name}</b> {unsafeToRepeat && <span class="tag">unsafe to repeat</span>}
              </>
            ),
          ],
          ["Description", ({ description }) => description.slice(0, 400)],
          ["Pool", ({ pool }) => pool || "tools"],
          ["Workers", ({ name }) => hosts.get(name) || <span class="badge paused">none</span>],
        ]}
      />
    </>
  );
}

type Check = ResponseOf<"diagnose">["checks"][number];

function findingOf({ detail, space }: Check): VNode {
  const used = Number(space?.usedBytes);
  const limit = Number(space?.limitBytes);
  return (
    <>
      <WithCode text={sentence(detail)} />
      {limit > 0 && (
        <span class="load">
          <progress value={used} max={limit} aria-label="Space in use" />
          {size(used)} of {size(limit)}
        </span>
      )}
    </>
  );
}

/** What `stepmesh doctor` finds. */
function Health(): VNode {
  return (
    <>
      <h2>Health</h2>
      <Loaded query={useQuery([], (signal) => call("Diagnose", { withThreads: true }, signal), { every: 15_000 })}>
        {({ checks }) => (
          <Table
            label="Health"
            items={checks}
            keyOf={({ name }) => name}
            columns={[
              ["Check", ({ name }) => <b>{name}</b>],
              ["Status", ({ level }) => <Badge status={word(level)} />],
              ["Finding", findingOf],
            ]}
          />
        )}
      </Loaded>
    </>
  );
}

interface Busy {
  thread: Thread;
  wait: Wait | undefined;
}

function BusyThreads({ busy }: { busy: Busy[] }): VNode | null {
  if (!busy.length) return null;
  return (
    <>
      <div class="spread">
        <h2>Busy threads</h2>
        <a href={href("threads", { status: "busy" })}>See all</a>
      </div>
      <Table
        label="Busy threads"
        items={busy}
        keyOf={({ thread }) => thread.id}
        partial
        columns={[
          ["Thread", ({ thread }) => <ThreadLink thread={thread} />],
          ["Graph", ({ thread }) => thread.graph],
          [
            "Why it waits",
            ({ wait }) => (
              <span class={wait?.routine === false ? "failed toned" : ""}>{wait?.heading ?? "Running"}</span>
            ),
          ],
        ]}
      />
    </>
  );
}

async function readBusy(signal: AbortSignal): Promise<Busy[]> {
  const { items } = await listThreads({ status: "THREAD_STATUS_BUSY" }, BUSY_THREADS_SHOWN, signal);
  const explain = async (thread: Thread): Promise<Busy> => {
    const { waits } = await call("ExplainThread", { threadId: thread.id }, signal);
    return { thread, wait: mostUrgent(waits) };
  };
  return Promise.all(items.map(explain));
}

function Unserved(): VNode | null {
  const graphs = useQuery([], (signal) => call("ListGraphs", {}, signal), { every: 2000 }).data?.graphs ?? [];
  const unserved = graphs.filter(({ versions, currentVersion }) =>
    versions.some(({ version, workers }) => version === currentVersion && !workers),
  );
  if (!unserved.length) return null;
  return (
    <p class="notice paused" role="note">
      <CircleAlert />
      <span>
        No worker serves the current version of {unserved.map(({ name }) => name).join(", ")}.{" "}
        <a href={href("releases")}>See the releases</a>
      </span>
    </p>
  );
}

export function Workers(): VNode {
  const busy = useQuery([], readBusy, { every: 2000 }).data ?? [];
  const troubleIn = ({ name }: Pool): Wait | undefined =>
    busy.find(({ wait }) => wait?.pool === name && !wait.routine)?.wait;
  return (
    <>
      <Header title="Workers" about="Pools, their backlog, and who serves them." />
      <div class="scroll padded stack sections" tabIndex={0}>
        <Loaded query={useQuery([], (signal) => call("ListWorkers", {}, signal), { every: 1500 })}>
          {({ pools, workers }) => (
            <>
              <Unserved />
              {pools.length > 0 && <h2>Pools</h2>}
              <ul class="gallery">
                {pools.map((pool) => (
                  <PoolCard key={pool.name} pool={pool} trouble={troubleIn(pool)} />
                ))}
              </ul>
              <WorkerTable workers={workers} />
              <BusyThreads busy={busy} />
              <Tools />
              <Health />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
