import type { VNode } from "preact";
import { call } from "../api";
import { DecidedNote, ofQuestion } from "../decisions/Decided";
import { count, duration, totalTokens, when } from "../format";
import { useQuery } from "../hooks";
import { type Json, decode, member } from "../json";
import { href } from "../route";
import type { Span } from "../thread/feed";
import { Failure } from "../ui/Failure";
import { Badge } from "../ui/parts";
import { Loaded } from "../ui/states";
import { Value } from "../ui/Value";
import type { Usage } from "../wire";
import { describeTask, toolCallIn } from "./labels";
import type { Row, Stretch } from "./tree";

function Part({ heading, value, depth }: { heading: string; value: Json | undefined; depth?: number }): VNode | null {
  if (value === undefined) return null;
  return (
    <section class="part" aria-label={heading}>
      <h3>{heading}</h3>
      <div class="call">
        <Value value={value} depth={depth} />
      </div>
    </section>
  );
}

function Tokens({ usage }: { usage: Usage }): VNode {
  return (
    <>
      {usage.map((one) => (
        <>
          <dt>{one.model || "Model"}</dt>
          <dd>
            {totalTokens([one])}, in {count(Number(one.calls), "call")}
            {Number(one.cacheReadTokens) > 0 && `; ${one.cacheReadTokens} from the cache`}
            {Number(one.reasoningTokens) > 0 && `; ${one.reasoningTokens} for reasoning`}
          </dd>
        </>
      ))}
    </>
  );
}

function Attempt({ stretch: { worker, ready, from, to, error }, number }: { stretch: Stretch; number: number }): VNode {
  return (
    <li>
      <p>
        <b>Attempt {number}</b> {worker ? `on ${worker}` : "on the coordinator"}
      </p>
      <p class="hint">
        {when(from)}. It waited {duration(from - ready)}
        {to === undefined ? ", and has not ended." : `, and ran for ${duration(to - from)}.`}
      </p>
      {error && (
        <div class="notice failed">
          <Failure error={error} />
        </div>
      )}
    </li>
  );
}

function NodeValues({ threadId, row }: { threadId: string; row: Row }): VNode {
  const { id } = row.task;
  const request = { threadId, checkpoint: row.after.checkpoint, withArgOf: id };
  const query = useQuery([request], (signal) => call("GetState", request, signal), { on: row.status });
  return (
    <Loaded query={query}>
      {({ state }) => {
        const task = state.tasks.find((one) => one.id === id);
        const arg = decode(task?.arg);
        return (
          <>
            <Part
              heading="Input"
              value={toolCallIn(arg)?.args ?? (arg === undefined ? decode(state.values) : arg)}
              depth={1}
            />
            {row.status === "done" && <Part heading="Output" value={decode(task?.result)} depth={3} />}
          </>
        );
      }}
    </Loaded>
  );
}

/** The first and the last state of a graph that a task has called. */
function GraphValues({ threadId, row }: { threadId: string; row: Row }): VNode {
  const ns = row.task.checkpointNs;
  async function load(signal: AbortSignal): Promise<(Json | undefined)[]> {
    const { states } = await call(
      "ListHistory",
      { threadId, checkpointNs: ns, limit: 1000, withoutValues: true },
      signal,
    );
    const ends = [states.findLast((state) => state.source !== "input"), states[0]];
    const read = ends.map(
      async (end) => end && (await call("GetState", { threadId, checkpoint: end.checkpoint }, signal)),
    );
    return (await Promise.all(read)).map((found) => decode(found?.state.values));
  }
  return (
    <Loaded query={useQuery([threadId, ns], load, { on: row.status })}>
      {([first, last]) => (
        <>
          <Part heading="Input" value={first} depth={1} />
          {row.status === "done" && <Part heading="Output" value={last} depth={1} />}
        </>
      )}
    </Loaded>
  );
}

function CallValues({ span }: { span: Span | undefined }): VNode {
  if (!span) return <p class="muted">The input and output of a call are kept only with its run's events.</p>;
  return (
    <>
      <Part heading="Input" value={member(decode(span.started), "input")} />
      <Part heading="Output" value={member(decode(span.ended), "result") ?? undefined} />
    </>
  );
}

export function TaskDetail({ threadId, row, span }: { threadId: string; row: Row; span: Span | undefined }): VNode {
  const { task, after, stretches } = row;
  const { id: checkpoint, ns } = after.checkpoint;
  const [name] = describeTask(task);
  return (
    <section class="detail stack" aria-label="Task" tabIndex={0}>
      <div class="spread">
        <h2>{name}</h2>
        <Badge status={row.status} />
      </div>
      {row.status === "lost" && (
        <p class="notice failed">Its worker has gone. The task starts again once a worker can take it.</p>
      )}
      <ol class="attempts" aria-label="Attempts">
        {stretches.map((stretch, i) => <Attempt stretch={stretch} number={i + 1} />).reverse()}
      </ol>
      {!stretches.length && task.error && <Failure error={task.error} />}
      {!row.isCall && <NodeValues threadId={threadId} row={row} />}
      {row.isCall && (task.checkpointNs ? <GraphValues threadId={threadId} row={row} /> : <CallValues span={span} />)}
      {task.questions.map((question) => {
        const decided = ofQuestion(question);
        return (
          <>
            <Part heading="Asked" value={decode(question.interrupt.value)} depth={1} />
            {decided && <DecidedNote decided={decided} />}
          </>
        );
      })}
      <dl class="facts">
        <Tokens usage={task.usage} />
        <dt>{row.isCall ? "Call" : "Node"}</dt>
        <dd>{task.send === undefined ? task.node : `${task.node}, Send ${task.send}`}</dd>
        <dt>Task</dt>
        <dd>
          <code>{task.id}</code>
        </dd>
        <dt>History</dt>
        <dd>
          <a href={href("thread/history", { id: threadId, subgraph: ns, checkpoint })}>The checkpoint before it</a>
          {task.checkpointNs && (
            <a href={href("thread/history", { id: threadId, subgraph: task.checkpointNs })}>Its graph</a>
          )}
        </dd>
      </dl>
    </section>
  );
}
