import { CornerDownRight, Wrench } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { capital, tokens } from "../format";
import type { Json } from "../json";
import { LongText, Value } from "../ui/Value";
import { Attachments } from "./Attachments";
import { Markdown } from "./Markdown";
import type { Message } from "./messages";

/** A tool's result, or a text among its arguments, is folded past this many characters. */
const SHORT_TEXT = 200;

export function ToolCall({
  name,
  args,
  depth,
  fold,
}: {
  name: string;
  args: Json;
  depth: number;
  fold?: number;
}): VNode {
  return (
    <div class="call">
      <div class="call-name">
        <Wrench />
        {name}
      </div>
      <Value value={args} depth={depth} fold={fold} />
    </div>
  );
}

function Reasoning({ text }: { text: string }): VNode {
  const [open, setOpen] = useState(false);
  return (
    <details class="reasoning" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Reasoning</summary>
      {open && <Markdown text={text} />}
    </details>
  );
}

function Result({ message: { name, text, attachments, failed } }: { message: Message }): VNode {
  return (
    <article class={failed ? "message result failed" : "message result"} aria-label={`Result of ${name || "a tool"}`}>
      <CornerDownRight />
      <div>
        <p class="prose">
          {failed && <b>Failed: </b>}
          <LongText text={text} fold={SHORT_TEXT} />
        </p>
        <Attachments attachments={attachments} />
      </div>
    </article>
  );
}

export function Bubble({ message, streaming }: { message: Message; streaming?: boolean }): VNode {
  const { role, text, reasoning, attachments, calls, usage, within } = message;
  if (role === "tool") return <Result message={message} />;
  const isUsers = role === "user";
  return (
    <article class={isUsers ? "message user" : "message"} aria-label={`Message from ${role}`} aria-busy={streaming}>
      {!isUsers && role !== "assistant" && <span class="tag">{capital(role)}</span>}
      {within && <span class="tag">In {within}</span>}
      {reasoning && <Reasoning text={reasoning} />}
      {text && (isUsers ? <p class="prose">{text}</p> : <Markdown text={text} />)}
      <Attachments attachments={attachments} />
      {calls.map(({ name, args }) => (
        <ToolCall name={name} args={args} depth={1} fold={SHORT_TEXT} />
      ))}
      {usage && !streaming && <p class="usage">{tokens(...usage)}</p>}
    </article>
  );
}
