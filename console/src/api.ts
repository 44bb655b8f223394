import { effect, signal } from "@preact/signals";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { once } from "./drafts";
import { namespace } from "./route";
import {
  type Calls,
  type Fault,
  type RequestOf,
  type ResponseOf,
  type Run,
  type RunEvent,
  type RunRequest,
  type Session,
  type StreamMode,
  word,
} from "./wire";

/** A refused call. `code` is an ErrorCode in words, such as "not found". */
export class Refusal extends Error {
  readonly code: string;
  constructor(fault: Partial<Fault>) {
    super(fault.message);
    this.code = word(fault.code ?? "");
  }
}

export const refusedAs = (error: unknown, code: string): boolean => error instanceof Refusal && error.code === code;

/** What the token grants. Null means that the mesh wants another, and undefined that it has not said. */
export const session = signal<Session | null | undefined>(undefined);

export const mayWrite = (): boolean => ["client", "admin"].includes(session.value?.role ?? "");

export const mayManage = (): boolean => session.value?.role === "admin";

/** Why the mesh has refused the token that this page had. */
export const signedOutFor = signal<Error | undefined>(undefined);

/** What the person calls themselves. It is kept with their decisions. */
export const ownName = signal(localStorage.getItem("stepmesh.name") ?? "");
effect(() => localStorage.setItem("stepmesh.name", ownName.value));

export const decider = (): { name: string } => ({ name: ownName.peek().trim() });

/** Rises after each change made from this page, so that all on it is read again. */
export const changes = signal(0);

const TOKEN = "stepmesh.token";

export function keepToken(token: string): void {
  sessionStorage.setItem(TOKEN, token);
}

/** Takes the token from the link that `stepmesh dev` prints, and out of the address bar. */
export function takeLinkedToken(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  keepToken(token);
  history.replaceState(null, "", location.pathname + location.search);
}

function unreachable(): never {
  throw new Refusal({ code: "ERROR_CODE_UNAVAILABLE", message: "The coordinator cannot be reached." });
}

async function post(method: string, request: object, signal?: AbortSignal): Promise<Response> {
  const token = sessionStorage.getItem(TOKEN);
  const response = await fetch(`/console/api/${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ namespace: namespace.peek(), ...request }),
    signal,
  }).catch(unreachable);
  if (response.ok) return response;
  // A proxy's own answer is no JSON.
  const refusal = new Refusal((await response.json().catch(unreachable)) as Fault);
  if (response.status === 401) {
    signedOutFor.value = token ? refusal : undefined;
    session.value = null;
  }
  throw refusal;
}

export async function call<M extends keyof Calls>(
  method: M,
  request: Calls[M]["request"],
  signal?: AbortSignal,
): Promise<Calls[M]["response"]> {
  const response = await post(method, request, signal);
  return (await response.json().catch(unreachable)) as Calls[M]["response"];
}

/** Starts a run once, however often the same request is sent from the place that `name` stands for. */
export async function startRun(name: string, run: RunRequest): Promise<void> {
  // A repeat after a lost reply may have read the thread's state again.
  await once(name, { ...run, ifUnchanged: "" }, (idempotencyKey) =>
    call("StartRun", { run: { ...run, idempotencyKey, decider: decider() } }),
  );
}

const streamModes: StreamMode[] = [
  "STREAM_MODE_TASKS",
  "STREAM_MODE_CHECKPOINTS",
  "STREAM_MODE_MESSAGES",
  "STREAM_MODE_VALUES",
];

/** Yields a run's events after an id, in batches, until the connection ends. */
export async function* watchRun(
  threadId: string,
  runId: string,
  afterId: string,
  signal: AbortSignal,
): AsyncGenerator<RunEvent[]> {
  const request: RequestOf<"watchRun"> = {
    threadId,
    runId,
    afterId,
    streamModes,
    streamSubgraphs: true,
    withoutState: true,
  };
  const response = await post("WatchRun", request, signal);
  const reader = response
    .body!.pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  for (;;) {
    const { value } = await reader.read().catch(unreachable);
    if (!value) return;
    if (value.event === "error") throw new Refusal(JSON.parse(value.data) as Fault);
    yield (JSON.parse(value.data) as ResponseOf<"watchRun">).events;
  }
}

export interface Listing<T> {
  items: T[];
  more: boolean;
}

/** Reads pages until it has `wanted` entries, or all of them, or has read `mostPages`. */
export async function gather<T>(
  wanted: number,
  page: (limit: number, pageToken: string) => Promise<[T[], string]>,
  mostPages = Infinity,
): Promise<Listing<T>> {
  const items: T[] = [];
  let token = "";
  let pages = 0;
  do {
    const [entries, next] = await page(wanted - items.length, token);
    items.push(...entries);
    token = next;
    pages++;
  } while (token && items.length < wanted && pages < mostPages);
  return { items, more: token !== "" };
}

/** The page token with which a history starts at a checkpoint. */
export const pageFrom = (checkpointId: string): string =>
  (BigInt(`0x${checkpointId}`) + 1n).toString(16).padStart(checkpointId.length, "0");

export const listRuns = (threadId: string, wanted: number, signal: AbortSignal): Promise<Listing<Run>> =>
  gather(wanted, async (limit, pageToken) => {
    const page = await call("ListRuns", { threadId, limit, pageToken }, signal);
    return [page.runs, page.nextPageToken];
  });
