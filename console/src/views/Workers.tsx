import { Server } from "lucide-preact";
import type { VNode } from "preact";
import { call } from "../api";
import { count } from "../format";
import { useMore, useQuery } from "../hooks";
import { href } from "../route";
import { Ago, Header, More, Table } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import type { Pool, Worker } from "../wire";
import { ThreadTable, useThreads } from "./Threads";

function Load({ running, slots }: { running: number; slots: number }): VNode {
  return (
    <span class="load">
      <progress value={running} max={slots || 1} aria-label="Slots in use" />
      {running} of {count(slots, "slot")}
    </span>
  );
}

function PoolCard({ pool }: { pool: Pool }): VNode {
  return (
    <li class="card padded stack" aria-label={`Pool ${pool.name}`}>
      <div class="spread">
        <h3 class="name">{pool.name}</h3>
        <span class={pool.workers ? "badge done" : "badge failed"}>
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
      {pool.workers ? (
        <Load running={Number(pool.runningTasks)} slots={Number(pool.slots)} />
      ) : (
        <p class="muted">Start a worker in this pool.</p>
      )}
    </li>
  );
}

function WorkerTable({ workers }: { workers: Worker[] }): VNode {
  const [shown, more] = useMore(50);
  const distinct = (names: string[]): string[] => [...new Set(names)];
  return (
    <>
      <Table label="Workers" columns={["Worker", "Pools", "Hosts", "Load", "Connected"]}>
        {workers.slice(0, shown).map(({ id, hosted, runningTasks, slots, connectedAt }) => (
          <tr key={id}>
            <td class="name">
              <b>{id}</b>
            </td>
            <td>{distinct(hosted.map((one) => one.pool)).join(", ")}</td>
            <td>
              {distinct(hosted.map((one) => one.graph || one.name || one.tool)).map((name) => (
                <span class="tag">{name}</span>
              ))}
            </td>
            <td>
              <Load running={runningTasks} slots={slots} />
            </td>
            <td>
              <Ago time={connectedAt} />
            </td>
          </tr>
        ))}
      </Table>
      <More when={workers.length > shown} show={more}>
        Show more workers
      </More>
    </>
  );
}

function Tools(): VNode {
  return (
    <Loaded query={useQuery([], (signal) => call("ListTools", {}, signal), { every: 5000 })}>
      {({ tools, workers }) =>
        tools.length ? (
          <Table label="Tools" columns={["Tool", "Description", "Pool", "Workers"]}>
            {tools.map(({ name, description, pool, unsafeToRepeat }) => (
              <tr key={name}>
                <td>
                  <b>{name}</b> {unsafeToRepeat && <span class="tag">unsafe to repeat</span>}
                </td>
                <td class="prose">{description.slice(0, 400)}</td>
                <td>{pool || "tools"}</td>
                <td>{(Object.hasOwn(workers, name) && workers[name]) || <span class="badge paused">none</span>}</td>
              </tr>
            ))}
          </Table>
        ) : (
          <p class="muted">
            No tools are registered. <code>stepmesh toolsvc</code> hosts them for any graph to call.
          </p>
        )
      }
    </Loaded>
  );
}

function BusyThreads(): VNode | null {
  const busy = useThreads({ status: "THREAD_STATUS_BUSY" }, 8).data;
  if (!busy?.items.length) return null;
  return (
    <>
      <div class="spread">
        <h2>
          Busy threads <span class="hint">Open one to see what it waits for.</span>
        </h2>
        <a href={href("threads", { status: "busy" })}>See all</a>
      </div>
      <ThreadTable threads={busy.items} />
    </>
  );
}

export function Workers(): VNode {
  return (
    <>
      <Header title="Workers" about="Pools, their backlog, and who serves them." />
      <div class="scroll padded stack sections" tabIndex={0}>
        <Loaded query={useQuery([], (signal) => call("ListWorkers", {}, signal), { every: 1500 })}>
          {({ pools, workers }) => (
            <>
              {pools.length > 0 && (
                <>
                  <h2>Pools</h2>
                  <ul class="gallery">
                    {pools.map((pool) => (
                      <PoolCard key={pool.name} pool={pool} />
                    ))}
                  </ul>
                </>
              )}
              {workers.length ? (
                <>
                  <h2>Workers</h2>
                  <WorkerTable workers={workers} />
                </>
              ) : (
                <Empty icon={Server} title="No worker is connected">
                  <p>
                    Runs wait until one is. Start a worker with this namespace in <code>STEPMESH_NAMESPACE</code>.
                  </p>
                </Empty>
              )}
              <h2>Tools</h2>
              <Tools />
              <BusyThreads />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
