import { ArrowUp, CornerDownRight, MessageSquare, Wrench } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { startRun } from "../api";
import { capital } from "../format";
import { userMessage } from "../forms/schema";
import { useAction, useMore } from "../hooks";
import { type Json, encode } from "../json";
import { Form, More, typed } from "../ui/parts";
import { Empty } from "../ui/states";
import { LongText, Value } from "../ui/Value";
import type { Thread } from "../wire";
import { type Message, messageOf } from "./messages";

function Bubble({
  message: { role, name, text, calls, failed },
  streaming,
}: {
  message: Message;
  streaming: boolean;
}): VNode {
  if (role === "tool") {
    return (
      <article class={failed ? "message result failed" : "message result"} aria-label={`Result of ${name || "a tool"}`}>
        <CornerDownRight />
        <p class="prose">
          {failed && <b>Failed: </b>}
          <LongText text={text} />
        </p>
      </article>
    );
  }
  return (
    <article
      class={role === "user" ? "message user" : "message"}
      aria-label={`Message from ${role}`}
      aria-busy={streaming}
    >
      {role !== "user" && role !== "assistant" && <span class="tag">{capital(role)}</span>}
      {text && (
        <p class="prose">
          <LongText text={text} />
        </p>
      )}
      {calls.map((call) => (
        <div class="call">
          <div class="call-name">
            <Wrench />
            {call.name}
          </div>
          <Value value={call.args} depth={1} />
        </div>
      ))}
    </article>
  );
}

function Composer({ thread, channel }: { thread: Thread; channel: string }): VNode {
  async function submit(data: FormData, form: HTMLFormElement): Promise<void> {
    await startRun({ threadId: thread.id, input: encode({ [channel]: userMessage(typed(data, "text")) }) });
    form.reset();
  }
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    (event.currentTarget as HTMLTextAreaElement).form?.requestSubmit();
  };
  const placeholder =
    thread.status === "THREAD_STATUS_PAUSED" ? "A new message drops what is waiting" : "Send a message";
  return (
    <div class="composer">
      <Form action={useAction()} submit={submit} class="compose">
        <textarea name="text" aria-label="Message" placeholder={placeholder} rows={1} required onKeyDown={onKeyDown} />
        <button class="primary" aria-label="Send">
          <ArrowUp />
        </button>
      </Form>
    </div>
  );
}

interface Props {
  thread: Thread;
  saved: Json[];
  drafts: Message[];
  /** The channel that new messages go to, if input may write it. */
  channel?: string;
  /** What follows the last message. */
  children: ComponentChildren;
}

export function Chat({ thread, saved, drafts, channel, children }: Props): VNode {
  const [shown, more] = useMore(100);
  const messages = useMemo(() => saved.map(messageOf), [saved]);
  const ids = useMemo(() => new Set(messages.map((message) => message.id)), [messages]);
  const all = [...messages, ...drafts.filter((draft) => !draft.id || !ids.has(draft.id))];
  const first = Math.max(0, all.length - shown);

  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    const box = scroller.current!;
    const grown = new ResizeObserver(() => {
      if (following.current) box.scrollTo({ left: 0, top: box.scrollHeight });
    });
    grown.observe(box.firstElementChild!);
    return () => grown.disconnect();
  }, []);
  const onScrollEnd = (): void => {
    const box = scroller.current!;
    following.current = box.scrollHeight - box.scrollTop - box.clientHeight < 60;
  };
  return (
    <>
      <div class="scroll" ref={scroller} onScrollEnd={onScrollEnd} tabIndex={0} role="log" aria-label="Messages">
        <div class="chat">
          <More when={first > 0} show={more}>
            Show earlier messages
          </More>
          {!all.length && (
            <Empty icon={MessageSquare} title="No messages">
              <p>{channel ? "Send the first one below." : "This graph has kept none. Its values are under State."}</p>
            </Empty>
          )}
          {all.slice(first).map((message, i) => (
            <Bubble
              key={first + i}
              message={message}
              streaming={first + i >= messages.length && first + i === all.length - 1}
            />
          ))}
          {children}
        </div>
      </div>
      {channel !== undefined && <Composer thread={thread} channel={channel} />}
    </>
  );
}
