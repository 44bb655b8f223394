// What a person has typed lasts until it is sent or the tab closes, whatever becomes of the view that it was typed in.
import { type Signal, signal } from "@preact/signals";
import { namespace } from "./route";

const PREFIX = "stepmesh.draft ";
const drafts = new Map<string, Signal<unknown>>();

const keyOf = (name: string): string => `${PREFIX}${namespace.peek()} ${name}`;

function held(key: string): Signal<unknown> {
  if (!drafts.has(key)) drafts.set(key, signal(JSON.parse(sessionStorage.getItem(key) ?? "null") as unknown));
  return drafts.get(key)!;
}

/** A component that reads a draft is rendered again when it changes. */
export const draft = <T>(name: string): T | undefined => (held(keyOf(name)).value ?? undefined) as T | undefined;

export function keepDraft<T>(name: string, value: T): void {
  held(keyOf(name)).value = value;
  try {
    sessionStorage.setItem(keyOf(name), JSON.stringify(value));
  } catch {
    // It is too large for the browser to store, and lasts until the page is reloaded.
    sessionStorage.removeItem(keyOf(name));
  }
}

const keysFrom = (start: string): string[] =>
  [...new Set([...drafts.keys(), ...Object.keys(sessionStorage)])].filter((key) => key.startsWith(start));

function drop(keys: string[]): void {
  for (const key of keys) {
    held(key).value = null;
    sessionStorage.removeItem(key);
  }
}

/** Drops the drafts whose names start with a text. */
export const dropDrafts = (start: string): void => drop(keysFrom(keyOf(start)));

export const dropAllDrafts = (): void => drop(keysFrom(PREFIX));

/** Lists the drafts whose names start with a text. */
export const draftsFrom = (start: string): unknown[] => keysFrom(keyOf(start)).map((key) => held(key).peek());

/** A digest of any length of text. It only has to tell one request from the next. */
export function digest(text: string): string {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 31) + text.charCodeAt(i)) | 0;
  return `${text.length}.${hash >>> 0}`;
}

/**
 * Sends a request under an idempotency key. If its reply is lost and the same request is sent again, it has the same
 * key, so the mesh carries it out once.
 */
export async function once<T>(name: string, request: unknown, send: (key: string) => Promise<T>): Promise<T> {
  const slot = `once ${name} `;
  const content = digest(JSON.stringify(request));
  const earlier = draft<{ content: string; key: string }>(slot);
  const key = earlier?.content === content ? earlier.key : crypto.getRandomValues(new Uint8Array(16)).toHex();
  keepDraft(slot, { content, key });
  const reply = await send(key);
  dropDrafts(slot);
  return reply;
}
