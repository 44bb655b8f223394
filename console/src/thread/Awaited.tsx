import { Send } from "lucide-preact";
import type { VNode } from "preact";
import { call, mayWrite } from "../api";
import { draft, dropDrafts, once } from "../drafts";
import { when } from "../format";
import { DraftField } from "../forms/Fields";
import { useAction, useMore } from "../hooks";
import { encode, parseTyped } from "../json";
import { Form, More } from "../ui/parts";
import type { Thread } from "../wire";

export type AwaitedEvent = Thread["awaitedEvents"][number];

function Wait({
  threadId,
  awaited: { name, key, node, deadline },
}: {
  threadId: string;
  awaited: AwaitedEvent;
}): VNode {
  const scope = `event ${JSON.stringify([threadId, name, key])} `;
  async function submit(): Promise<void> {
    const text = draft<string>(scope) ?? "";
    const event = { name, key, data: text.trim() ? encode(parseTyped("The data", text)) : undefined };
    const { receipts } = await once(scope, event, (id) =>
      call("SendEvent", { threadId, event: { ...event, id }, onlyIfAwaited: true }),
    );
    if (!receipts.length) throw new Error("The thread no longer waits for this event, so it was not sent.");
    dropDrafts(scope);
  }
  return (
    <section class="question" aria-label={`Event ${name}`}>
      <div class="spread">
        <h3>Waiting for an event</h3>
        {deadline && <span class="hint">Until {when(deadline)}</span>}
      </div>
      <Form action={useAction()} submit={submit}>
        <p>
          <b>{node}</b> waits for <code>{name}</code>
          {key && (
            <>
              {" "}
              with the key <code>{key}</code>
            </>
          )}
          .
        </p>
        {mayWrite() && (
          <>
            <DraftField name={scope} label="Data" kind="json" />
            <div class="buttons">
              <button class="primary">
                <Send />
                Send the event
              </button>
            </div>
          </>
        )}
      </Form>
    </section>
  );
}

/** The events that a thread's tasks wait for. */
export function Awaited({ thread }: { thread: Thread }): VNode {
  const [shown, more] = useMore(5);
  const all = thread.awaitedEvents;
  return (
    <>
      {all.slice(0, shown).map((awaited) => (
        <Wait key={awaited.taskIds[0]} threadId={thread.id} awaited={awaited} />
      ))}
      <More when={all.length > shown} show={more}>{`Show more of ${all.length} events`}</More>
    </>
  );
}
