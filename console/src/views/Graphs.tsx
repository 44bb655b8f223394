import { Workflow } from "lucide-preact";
import type { VNode } from "preact";
import { call, mayWrite } from "../api";
import { count } from "../format";
import { StartForm } from "../forms/StartForm";
import { useMore, useQuery } from "../hooks";
import { Picture, Thumbnail } from "../picture/Picture";
import { amend, href, param } from "../route";
import { Ago, Badge, Header, More } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import { type Graph, statusOf } from "../wire";
import { useThreads } from "./search";

function Hosts({ graph, version = graph.currentVersion }: { graph: Graph; version?: string }): VNode {
  const workers = graph.versions.find((one) => one.version === version)?.workers;
  return workers ? (
    <span class="badge done">{count(workers, "worker")}</span>
  ) : (
    <span class="badge paused">no workers</span>
  );
}

export function Graphs(): VNode {
  const [shown, more] = useMore(24);
  return (
    <>
      <Header title="Graphs" about={mayWrite() && "Choose one to start a run."} />
      <Loaded query={useQuery([], (signal) => call("ListGraphs", {}, signal), { every: 3000 })}>
        {({ graphs }) =>
          graphs.length ? (
            <div class="scroll padded stack">
              <ul class="gallery">
                {graphs.slice(0, shown).map((graph) => (
                  <li key={graph.name}>
                    <a class="card" href={href("graph", { name: graph.name })}>
                      <Thumbnail graph={graph.name} version={graph.currentVersion} />
                      <div class="spread">
                        <div class="name">
                          <h2 class="name">{graph.name}</h2>
                          <code class="muted">{graph.currentVersion}</code>
                        </div>
                        <Hosts graph={graph} />
                      </div>
                    </a>
                  </li>
                ))}
              </ul>
              <More when={graphs.length > shown} show={more}>
                Show more graphs
              </More>
            </div>
          ) : (
            <Empty icon={Workflow} title="No graphs in this namespace">
              <p>A graph appears here when a worker that serves it connects. To look around with examples, run:</p>
              <pre class="call">stepmesh dev --demo</pre>
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Recent({ graph }: { graph: string }): VNode {
  return (
    <section class="stack recent">
      <div class="spread">
        <h2>Recent threads</h2>
        <a href={href("threads", { graph })}>See all</a>
      </div>
      <Loaded query={useThreads({ graph }, 6)}>
        {({ items }) =>
          items.length ? (
            <ul class="card">
              {items.map((thread) => (
                <li key={thread.id}>
                  <a class="name" href={href("thread", { id: thread.id })}>
                    {thread.id}
                  </a>
                  <Badge status={statusOf(thread)} />
                  <Ago time={thread.updatedAt} />
                </li>
              ))}
            </ul>
          ) : (
            <p class="muted">None yet. A run starts the first.</p>
          )
        }
      </Loaded>
    </section>
  );
}

export function GraphView(): VNode {
  const name = param("name");
  const query = useQuery([name], (signal) => call("GetGraph", { graph: name, version: "" }, signal), { every: 3000 });
  const graph = query.data?.graph;
  const version = param("version") || (graph?.currentVersion ?? "");
  return (
    <>
      <Header
        title={name}
        parent={["Graphs", href("graphs")]}
        about={graph && <Hosts graph={graph} version={version} />}
      >
        {graph && (
          <select
            aria-label="Version to picture"
            value={version}
            onChange={(event) => amend({ version: event.currentTarget.value })}
          >
            {graph.versions.toReversed().map((one) => (
              <option key={one.version} value={one.version}>
                Version {one.version}
                {one.version === graph.currentVersion ? " (current)" : one.retired && " (retired)"}
              </option>
            ))}
          </select>
        )}
      </Header>
      <Loaded query={query}>
        {({ graph: { currentVersion }, spec }) => (
          <div class="split">
            <div class="scroll padded stack" tabIndex={0}>
              {version !== currentVersion && (
                <p class="notice paused">The picture is of another version. New runs use the current one.</p>
              )}
              {mayWrite() && (
                <div class="card padded">
                  <StartForm key={name} spec={spec} thread={param("thread")} />
                </div>
              )}
              <Recent graph={name} />
            </div>
            <Picture graph={name} version={version} />
          </div>
        )}
      </Loaded>
    </>
  );
}
