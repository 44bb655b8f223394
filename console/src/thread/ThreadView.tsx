import { Braces, ChartGantt, CircleStop, GitFork, ListOrdered, MessageSquare, Play } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import { call, mayWrite } from "../api";
import { Chat } from "../chat/Chat";
import { Cards } from "../decisions/Cards";
import { readState } from "../decisions/pause";
import { capital, totalTokens } from "../format";
import { holdsMessages, inputChannels } from "../forms/schema";
import { useQuery } from "../hooks";
import { type JsonObject, asList, asObject, decode, member } from "../json";
import { type Lights, Picture, lightKey } from "../picture/Picture";
import { href, param, view } from "../route";
import { Timeline } from "../timeline/Timeline";
import { Act, Ago, Badge, Header } from "../ui/parts";
import { Loaded, Loading } from "../ui/states";
import { Value } from "../ui/Value";
import { type State, type Thread, statusOf, word } from "../wire";
import { Awaited } from "./Awaited";
import { type Feed, useFeed } from "./feed";
import { History } from "./History";
import { Queue } from "./Queue";
import { Steps } from "./Steps";
import { Waits } from "./Waits";

const TABS = { chat: MessageSquare, state: Braces, steps: ListOrdered, timeline: ChartGantt, history: GitFork };

/** A run's events tell most. The state tells of a run that recorded none, or whose events are gone. */
function lightsOf(feed: Feed, thread: Thread, state: State | undefined): Lights {
  const lights = new Map(feed.lights);
  if (word(thread.status) === "busy") return lights;
  for (const [node, tasks] of Map.groupBy(state?.tasks.filter((task) => !task.result) ?? [], (task) => task.node)) {
    const waiting = word(thread.status) === "paused" ? "paused" : "queued";
    const status = tasks.some((task) => task.error) ? "failed" : waiting;
    lights.set(lightKey([node]), { status, count: tasks.length });
  }
  return lights;
}

function StateCards({ thread, values }: { thread: Thread; values: JsonObject }): VNode {
  const metadata = asObject(decode(thread.metadata));
  return (
    <>
      <section class="card padded" aria-label="Values">
        {Object.keys(values).length ? (
          <Value value={values} />
        ) : (
          <p class="muted">The state is empty. A run's input gives it its first values.</p>
        )}
      </section>
      {Object.keys(metadata).length > 0 && (
        <>
          <h2>Metadata</h2>
          <div class="card padded">
            <Value value={metadata} />
          </div>
        </>
      )}
    </>
  );
}

/** Both are always there, so that neither takes the other's place under the pointer. */
function Actions({ thread }: { thread: Thread }): VNode | null {
  if (!mayWrite() || !thread.graph) return null;
  const cancel = (): Promise<unknown> => call("CancelRun", { threadId: thread.id, runId: thread.runId });
  return (
    <>
      <Act label="Cancel run" disabled={word(thread.status) !== "busy"} change={cancel}>
        <CircleStop />
        <span class="wide">Cancel run</span>
      </Act>
      <a class="button" aria-label="New run" href={href("graph", { name: thread.graph, thread: thread.id })}>
        <Play />
        <span class="wide">New run</span>
      </a>
    </>
  );
}

function Body({ thread, feed }: { thread: Thread; feed: Feed }): VNode {
  const { id: threadId, graph, version } = thread;
  const specQuery = useQuery([graph, version], async (signal) =>
    graph ? (await call("GetGraph", { graph, version, threadId }, signal)).spec : null,
  );
  const spec = specQuery.data;
  // A run that records no events is polled.
  const busy = word(thread.status) === "busy";
  const quiet = busy && !feed.spans.size;
  const second = quiet && Math.floor(Date.now() / 1000);
  const revision = `${thread.updatedAt} ${thread.status} ${thread.runId} ${feed.revision} ${second}`;
  const named = view.value.slice("thread/".length);
  const wide = named === "timeline" || named === "history";
  async function loadState(signal: AbortSignal) {
    const reading = await readState(thread, signal);
    return { ...reading, values: asObject(decode(reading.state.values)), revision };
  }
  const query = useQuery([threadId], loadState, { on: (wide && busy) || revision });
  if (spec === undefined) return specQuery.error ? <Loaded query={specQuery}>{() => null}</Loaded> : <Loading />;

  const channel = spec?.channels.find((one) => holdsMessages(one) && !one.hidden);
  const chatty = channel ?? spec?.channels.find((one) => one.name === "messages");
  const firstTab = chatty ? "chat" : "state";
  const tab = Object.hasOwn(TABS, named) ? named : firstTab;
  const read = query.data;
  const pending = read && (
    <>
      <Cards reading={read} />
      <Awaited thread={thread} />
      <Queue reading={read} channel={chatty?.name} />
    </>
  );
  const drafts = !feed.over || read?.revision !== revision ? feed.drafts : [];
  const writable = spec && channel && inputChannels(spec).includes(channel) ? channel.name : undefined;
  return (
    <div class="split">
      <div class="pane">
        <nav class="tabs" aria-label="Thread">
          {Object.entries(TABS)
            .filter(([name]) => name !== "chat" || chatty || tab === name)
            .map(([name, Icon]) => (
              <a href={href(`thread/${name}`, { id: threadId })} aria-current={name === tab ? "page" : undefined}>
                <Icon />
                {capital(name)}
              </a>
            ))}
        </nav>
        <Waits thread={thread} reading={read} tab={tab} />
        {tab === "chat" && (
          <Loaded query={query}>
            {({ values }) => (
              <Chat
                thread={thread}
                saved={asList(chatty && member(values, chatty.name))}
                drafts={drafts}
                channel={writable}
              >
                {pending}
              </Chat>
            )}
          </Loaded>
        )}
        {tab === "state" && (
          <Loaded query={query}>
            {({ values }) => (
              <div class="scroll padded stack" tabIndex={0}>
                {pending}
                <StateCards thread={thread} values={values} />
              </div>
            )}
          </Loaded>
        )}
        {tab === "steps" && (
          <div class="scroll padded">
            <Steps threadId={threadId} revision={revision} />
          </div>
        )}
        {tab === "timeline" && <Timeline thread={thread} latest={feed} />}
        {tab === "history" && <History threadId={threadId} revision={revision} />}
      </div>
      {!wide && graph && (
        <Picture graph={graph} version={version} threadId={threadId} lights={lightsOf(feed, thread, read?.state)} />
      )}
    </div>
  );
}

export function ThreadView(): VNode {
  const threadId = param("id");
  const query = useQuery([threadId], async (signal) => (await call("GetThread", { threadId }, signal)).thread, {
    every: 1000,
  });
  const thread = query.data;
  const runId = thread?.runId ?? "";
  const endedBeforeOpening = useMemo(() => (thread && word(thread.status) !== "busy" ? runId : ""), [thread?.id]);
  const feed = useFeed(threadId, runId, { live: runId !== endedBeforeOpening });
  useEffect(() => {
    if (feed.over) query.reload();
  }, [feed.over]);
  const about = thread && (
    <>
      <span role="status">
        <Badge status={statusOf(thread)} />
      </span>
      {thread.graph && (
        <a class="wide" href={href("graph", { name: thread.graph })}>
          {thread.graph}
        </a>
      )}
      <span class="wide">
        Updated <Ago time={thread.updatedAt} />
      </span>
      <span class="wide name">{totalTokens(thread.usage)}</span>
    </>
  );
  return (
    <>
      <Header title={threadId} parent={["Threads", href("threads")]} about={about}>
        {thread && <Actions thread={thread} />}
      </Header>
      <Loaded query={query}>{(found) => <Body key={threadId} thread={found} feed={feed} />}</Loaded>
    </>
  );
}
