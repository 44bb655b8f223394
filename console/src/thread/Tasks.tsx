import type { VNode } from "preact";
import { call } from "../api";
import { duration } from "../format";
import { useMore, useQuery } from "../hooks";
import { decode } from "../json";
import { href } from "../route";
import { More } from "../ui/parts";
import { Loaded } from "../ui/states";
import { LongText, Value } from "../ui/Value";
import type { Checkpoint, TaskState } from "../wire";

const PAGE = 20;

function Attempt({ attempt }: { attempt: TaskState["attempts"][number] }): VNode {
  const { worker, startedAt, endedAt, error } = attempt;
  return (
    <>
      <dt>Attempt {attempt.number}</dt>
      <dd>
        <p>
          {new Date(startedAt).toLocaleString()}, for {duration(Date.parse(endedAt) - Date.parse(startedAt))}
          {worker && ` on ${worker}`}
        </p>
        {error && (
          <p>
            Failed: <LongText text={error.message} />
          </p>
        )}
        {error?.trace && (
          <details>
            <summary>Stack trace</summary>
            <pre>{error.trace}</pre>
          </details>
        )}
      </dd>
    </>
  );
}

/** A `bytes` field under a label, or nothing if it is absent. */
function Fact({ label, bytes }: { label: string; bytes: string }): VNode | null {
  const value = decode(bytes);
  return value === undefined ? null : (
    <>
      <dt>{label}</dt>
      <dd>
        <Value value={value} />
      </dd>
    </>
  );
}

function Task({ threadId, task }: { threadId: string; task: TaskState }): VNode {
  const name = task.send === undefined ? task.node : `${task.node}, Send ${task.send}`;
  return (
    <article class="past-task" aria-label={name}>
      <div class="spread">
        <h3>{name}</h3>
        {task.checkpointNs && (
          <a href={href("thread/history", { id: threadId, subgraph: task.checkpointNs })}>Open its graph</a>
        )}
      </div>
      <dl class="facts">
        <dt>Task</dt>
        <dd>
          <code>{task.id}</code>
        </dd>
        {task.attempts.map((attempt) => (
          <Attempt attempt={attempt} />
        ))}
        {task.questions.map(({ interrupt, answer }) => (
          <>
            <Fact label="Asked" bytes={interrupt.value} />
            <Fact label="Answer" bytes={answer} />
          </>
        ))}
        {task.error && <dt>Error</dt>}
        {task.error && (
          <dd>
            <LongText text={task.error.message} />
          </dd>
        )}
        <Fact label="Result" bytes={task.result} />
      </dl>
      {task.calls.length > 0 && <TaskList threadId={threadId} tasks={task.calls} />}
    </article>
  );
}

function TaskList({ threadId, tasks }: { threadId: string; tasks: TaskState[] }): VNode {
  const [shown, more] = useMore(PAGE);
  return (
    <div class="stack">
      {tasks.slice(0, shown).map((task) => (
        <Task key={task.id} threadId={threadId} task={task} />
      ))}
      <More when={tasks.length > shown} show={more}>{`Show more of ${tasks.length} tasks`}</More>
    </div>
  );
}

/** What came of the tasks that follow a checkpoint, and of their calls. */
export function Tasks({ threadId, state }: { threadId: string; state: Checkpoint }): VNode {
  const { checkpoint } = state;
  // The list of checkpoints has the tasks without their results. When it shows a change, they are read again.
  const query = useQuery([threadId, checkpoint], (signal) => call("GetState", { threadId, checkpoint }, signal), {
    on: JSON.stringify(state.tasks),
  });
  return (
    <Loaded query={query}>
      {({ state: { tasks } }) =>
        tasks.length ? <TaskList threadId={threadId} tasks={tasks} /> : <p class="muted">No task follows this step.</p>
      }
    </Loaded>
  );
}
