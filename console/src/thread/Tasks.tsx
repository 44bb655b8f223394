import type { VNode } from "preact";
import { call, pageFrom } from "../api";
import { duration, when } from "../format";
import { useMore, useQuery } from "../hooks";
import { decode } from "../json";
import { href } from "../route";
import { describeTask } from "../timeline/labels";
import { Failure } from "../ui/Failure";
import { Badge, More } from "../ui/parts";
import { Loaded } from "../ui/states";
import { Value } from "../ui/Value";
import type { Checkpoint, TaskState } from "../wire";

const PAGE = 20;

function Attempt({ attempt }: { attempt: TaskState["attempts"][number] }): VNode {
  const { worker, startedAt, endedAt, error } = attempt;
  return (
    <>
      <dt>Attempt {attempt.number}</dt>
      <dd>
        <p>
          {when(startedAt)}, for {duration(Date.parse(endedAt) - Date.parse(startedAt))}
          {worker && ` on ${worker}`}
        </p>
        {error && <Failure error={error} />}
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

function statusOf({ error, interrupts, result }: TaskState): string {
  if (error) return "failed";
  if (interrupts.length) return "paused";
  return result && "done";
}

function Task({ threadId, task }: { threadId: string; task: TaskState }): VNode {
  const name = task.send === undefined ? task.node : `${task.node}, Send ${task.send}`;
  return (
    <article class="past-task" aria-label={name}>
      <div class="spread">
        <h3>
          {name} <span class="hint">{describeTask(task)[1]}</span> {statusOf(task) && <Badge status={statusOf(task)} />}
        </h3>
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
  const request = {
    threadId,
    checkpointNs: checkpoint.ns,
    pageToken: pageFrom(checkpoint.id),
    limit: 1,
    withBriefArgs: true,
  };
  const query = useQuery([request], (signal) => call("ListHistory", request, signal), {
    on: JSON.stringify(state.tasks),
  });
  return (
    <Loaded query={query}>
      {({ states: [read] }) =>
        read?.tasks.length ? (
          <TaskList threadId={threadId} tasks={read.tasks} />
        ) : (
          <p class="muted">No task follows this step.</p>
        )
      }
    </Loaded>
  );
}
