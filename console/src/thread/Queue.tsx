import { Hourglass } from "lucide-preact";
import type { VNode } from "preact";
import { call, listRuns, mayWrite, startRun } from "../api";
import { Bubble } from "../chat/Bubble";
import { giveBack } from "../chat/Composer";
import { type Message, messageOf } from "../chat/messages";
import type { Reading } from "../decisions/pause";
import { when } from "../format";
import { useAction, useArmed, useQuery } from "../hooks";
import { decode, member } from "../json";
import { Form } from "../ui/parts";
import { Value } from "../ui/Value";
import { type Run, type Thread, word } from "../wire";

const RUNS_READ = 100;

interface Queued {
  run: Run;
  input: string;
}

async function readQueue(thread: Thread, signal: AbortSignal): Promise<Queued[]> {
  if (word(thread.status) !== "busy" && !thread.heldRuns && !thread.delayedUntil) return [];
  const { items } = await listRuns(thread.id, RUNS_READ, signal);
  const queued = items.filter((run) => word(run.status) === "queued").reverse();
  const read = queued.map(({ id }) => call("GetRun", { threadId: thread.id, runId: id, withInput: true }, signal));
  return (await Promise.all(read)).filter(({ run }) => word(run.status) === "queued");
}

function reasonOf({ notBefore }: Run, isHeld: boolean): string {
  if (notBefore) return `Queued until ${when(notBefore)}`;
  return isHeld ? "Queued until the pause above has ended" : "Queued";
}

function Entry({
  reading,
  queued: { run, input },
  channel,
}: {
  reading: Reading;
  queued: Queued;
  channel?: string;
}): VNode {
  const threadId = reading.thread.id;
  const value = decode(input);
  const written = channel === undefined ? undefined : member(value, channel);
  const messages: Message[] = [written ?? []].flat().map(messageOf);
  const isHeld = run.keepPause && word(reading.thread.status) === "paused";
  const restore = (): void => {
    for (const { text, attachments } of messages.toReversed()) giveBack(threadId, text, attachments);
  };
  async function submit(data: FormData): Promise<void> {
    await call("CancelRun", { threadId, runId: run.id, onlyIfQueued: true });
    if (!data.has("now")) return restore();
    await startRun(run.id, { threadId, input, keepSettings: true, ifUnchanged: reading.state.stamp }).catch((error) => {
      restore();
      throw error;
    });
  }
  return (
    <section class="queued-run" aria-label="Queued run">
      {messages.map((message) => (
        <Bubble message={message} />
      ))}
      {!messages.length && value !== undefined && (
        <div class="call">
          <Value value={value} depth={1} />
        </div>
      )}
      <fieldset disabled={!useArmed()}>
        <Form action={useAction()} submit={submit} class="buttons">
          <span class="hint">
            <Hourglass />
            {reasonOf(run, isHeld)}
          </span>
          {mayWrite() && isHeld && messages.length > 0 && (
            <button class="link" name="now">
              Drop what is waiting, and send now
            </button>
          )}
          {mayWrite() && <button class="link">Withdraw</button>}
        </Form>
      </fieldset>
    </section>
  );
}

/** The runs that wait for their turn on a thread. `channel` is the one that holds its messages. */
export function Queue({ reading, channel }: { reading: Reading; channel?: string }): VNode {
  const { thread } = reading;
  const query = useQuery([thread.id], (signal) => readQueue(thread, signal), { on: thread.updatedAt });
  return (
    <>
      {query.data?.map((queued) => (
        <Entry key={queued.run.id} reading={reading} queued={queued} channel={channel} />
      ))}
    </>
  );
}
