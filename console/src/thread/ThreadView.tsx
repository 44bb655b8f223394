import { Braces, ChartGantt, CircleStop, GitFork, Hourglass, ListOrdered, MessageSquare, Play } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import { call, mayWrite } from "../api";
import { capital } from "../format";
import { Questions } from "../forms/Questions";
import { holdsMessages, inputChannels } from "../forms/schema";
import { useAction, useQuery } from "../hooks";
import { type JsonObject, asList, asObject, decode, member } from "../json";
import { type Lights, Picture, lightKey } from "../picture/Picture";
import { href, param, view } from "../route";
import { Ago, Badge, Header } from "../ui/parts";
import { Loaded, Loading, Problem } from "../ui/states";
import { Value } from "../ui/Value";
import { type State, type Thread, word } from "../wire";
import { Chat } from "./Chat";
import { type Feed, useFeed } from "./feed";
import { History } from "./History";
import { Steps } from "./Steps";
import { Timeline } from "./Timeline";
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

function Actions({ thread }: { thread: Thread }): VNode | null {
  const action = useAction();
  if (!mayWrite()) return null;
  if (word(thread.status) !== "busy") {
    return thread.graph ? (
      <a class="button" href={href("graph", { name: thread.graph, thread: thread.id })}>
        <Play />
        New run
      </a>
    ) : null;
  }
  return (
    <>
      <Problem error={action.error} />
      <button onClick={() => action.run(() => call("CancelRun", { threadId: thread.id, runId: thread.runId }))}>
        <CircleStop />
        Cancel run
      </button>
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
  const quiet = word(thread.status) === "busy" && !feed.spans.length;
  const second = quiet && Math.floor(Date.now() / 1000);
  const revision = `${thread.updatedAt} ${thread.status} ${thread.runId} ${feed.revision} ${second}`;
  const named = view.value.slice("thread/".length);
  const wide = named === "timeline" || named === "history";
  async function loadState(signal: AbortSignal) {
    const { state } = await call("GetState", { threadId }, signal);
    return {
      state,
      values: asObject(decode(state.values)),
      revision,
      runId: thread.runId,
      status: word(thread.status),
    };
  }
  const query = useQuery([threadId], loadState, { on: wide || revision });
  if (spec === undefined) return specQuery.error ? <Loaded query={specQuery}>{() => null}</Loaded> : <Loading />;

  const channel = spec?.channels.find((one) => holdsMessages(one) && !one.hidden);
  const chatty = channel ?? spec?.channels.find((one) => one.name === "messages");
  const firstTab = chatty ? "chat" : "state";
  const tab = Object.hasOwn(TABS, named) ? named : firstTab;
  const read = query.data;
  const asks = word(thread.status) === "paused" && read?.status === "paused" && read.runId === thread.runId;
  const questions = asks && <Questions threadId={threadId} state={read.state} />;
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
        {word(thread.status) !== "paused" ? (
          <Waits thread={thread} />
        ) : (
          tab !== "chat" &&
          tab !== "state" && (
            <div class="notice strip paused">
              <Hourglass />
              <p>
                <b>Waiting for a person</b> <a href={href("thread", { id: threadId })}>Answer or resume it</a>
              </p>
            </div>
          )
        )}
        {tab === "chat" && (
          <Loaded query={query}>
            {({ values }) => (
              <Chat
                thread={thread}
                saved={asList(chatty && member(values, chatty.name))}
                drafts={drafts}
                channel={writable}
              >
                {questions}
              </Chat>
            )}
          </Loaded>
        )}
        {tab === "state" && (
          <Loaded query={query}>
            {({ values }) => (
              <div class="scroll padded stack" tabIndex={0}>
                {questions}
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
        <Badge status={word(thread.status)} />
      </span>
      {thread.graph && <a href={href("graph", { name: thread.graph })}>{thread.graph}</a>}
      <span>
        Updated <Ago time={thread.updatedAt} />
      </span>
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
