import { MessageSquare } from "lucide-preact";
import type { ComponentChildren, RefObject, VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { mayWrite } from "../api";
import type { Json } from "../json";
import { More } from "../ui/parts";
import { Empty } from "../ui/states";
import type { Thread } from "../wire";
import { Bubble } from "./Bubble";
import { Composer } from "./Composer";
import { type Message, messageOf } from "./messages";

/** Messages are added this many at a time, newest first, so that a long chat never stalls the page. */
const SLICE = 6;
const PAGE = 500;

/** The position of the first message that is rendered, and a function that goes a page further back. */
function useFirstShown(length: number): [first: number, waiting: boolean, more: () => void] {
  const [goal, setGoal] = useState(Math.max(0, length - PAGE));
  const [reached, setReached] = useState(Math.max(0, length - SLICE));
  useEffect(() => {
    if (reached > goal) setReached(Math.max(goal, reached - SLICE));
  }, [reached, goal]);
  // An edit or a summary may have shortened the list.
  const first = Math.min(reached, Math.max(0, length - SLICE));
  const more = (): void => {
    setReached(first);
    setGoal(Math.max(0, first - PAGE));
  };
  return [first, reached > goal, more];
}

/** Keeps the end of a log in sight as it grows, unless the reader has scrolled up or points at a question. */
function useFollowing(): RefObject<HTMLDivElement> {
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const box = scroller.current!;
    let following = true;
    let top = 0;
    const onScroll = (): void => {
      const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 60;
      following = atEnd || (following && box.scrollTop >= top);
      top = box.scrollTop;
    };
    const grown = new ResizeObserver(() => {
      if (following && !box.querySelector(".question:not(.closed):hover")) box.scrollTo({ top: box.scrollHeight });
    });
    grown.observe(box.firstElementChild!);
    grown.observe(box);
    box.addEventListener("scroll", onScroll);
    return () => grown.disconnect();
  }, []);
  return scroller;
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
  const messages = useMemo(() => saved.map(messageOf), [saved]);
  const ids = useMemo(() => new Set(messages.map((message) => message.id)), [messages]);
  // Preact passes over an element that it has rendered before, so a token costs only its own message.
  const bubbles = useMemo(() => messages.map((message, i) => <Bubble key={i} message={message} />), [messages]);
  const unsaved = drafts.filter((draft) => !draft.id || !ids.has(draft.id));
  const [first, waiting, more] = useFirstShown(messages.length);
  const writable = channel !== undefined && mayWrite();
  return (
    <>
      <div class="scroll" ref={useFollowing()} tabIndex={0} role="log" aria-label="Messages">
        <div class="chat">
          <More when={first > 0 && !waiting} show={more}>
            Show earlier messages
          </More>
          {!messages.length && !unsaved.length && (
            <Empty icon={MessageSquare} title="No messages">
              <p>{writable ? "Send the first one below." : "This graph has kept none. Its values are under State."}</p>
            </Empty>
          )}
          {bubbles.slice(first)}
          {unsaved.map((message, i) => (
            <Bubble message={message} streaming={i === unsaved.length - 1} />
          ))}
          {children}
        </div>
      </div>
      {writable && <Composer thread={thread} channel={channel} />}
    </>
  );
}
