import { call } from "../api";
import { digest } from "../drafts";
import { type CheckpointRef, type Interrupt, type State, type Thread, statusOf, word } from "../wire";

/** A thread with its newest state. */
export interface Reading {
  thread: Thread;
  state: State;
  /** No run was under way while the state was read, so its pending tasks wait for a person. */
  atRest: boolean;
}

/** `before` is the thread as it was read earlier. */
export async function readState(before: Thread, signal: AbortSignal): Promise<Reading> {
  const threadId = before.id;
  const { state } = await call("GetState", { threadId }, signal);
  if (word(before.status) === "busy") return { thread: before, state, atRest: false };
  const { thread } = await call("GetThread", { threadId }, signal);
  return { thread, state, atRest: thread.updatedAt === before.updatedAt };
}

/** One thing for a person to decide: a question, or else whether the thread goes on. */
export interface Card {
  /** It differs for any other question, and for the same one asked in other words. */
  key: string;
  checkpoint: CheckpointRef;
  interrupt?: Interrupt;
  next: string[];
  cancelled: boolean;
  /** The thread's last change when the card was made. */
  since: string;
}

/** The cards that a reading holds, whether or not they can be decided now. */
export function cardsOf({ thread, state }: Reading): Card[] {
  const { checkpoint, interrupts, next, tasks, stamp } = state;
  if (!checkpoint) return [];
  // `next` is empty if the run was cancelled after its last task had finished, and before the step was merged.
  const cancelled = statusOf(thread) === "cancelled" && tasks.length > 0;
  const common = { checkpoint, next, cancelled, since: thread.updatedAt };
  if (!interrupts.length) return cancelled || word(thread.status) === "paused" ? [{ ...common, key: stamp }] : [];
  return interrupts.map((interrupt) => ({
    ...common,
    interrupt,
    key: `${checkpoint.id} ${interrupt.id} ${digest(interrupt.value)}`,
  }));
}
