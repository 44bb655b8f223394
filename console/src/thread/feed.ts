import { useEffect, useMemo, useState } from "preact/hooks";
import { refusedAs, watchRun } from "../api";
import { RECONNECT_AFTER, delay } from "../hooks";
import { asList, asText, decode, member } from "../json";
import { type Light, type Lights, lightKey } from "../picture/Picture";
import { type Fault, type Run, type RunEvent, nodeOf, word } from "../wire";
import { type Message, messageOf } from "./messages";

/** One execution of a task. Times are in milliseconds. */
export interface Span {
  /** The id of the event that began it. */
  id: string;
  path: string[];
  step: string;
  worker: string;
  /** Which start of the task in this run, from 1. */
  execution: number;
  queuedAt: number;
  startedAt: number;
  endedAt?: number;
  status: "running" | "done" | "paused" | "failed" | "retried" | "restarted" | "cancelled";
  error?: Fault;
  /** The data of its first and last events. */
  started?: string;
  ended?: string;
}

/** What a run's events have told so far. */
export interface Feed {
  run?: Run;
  error?: Error;
  /** Set once the run's last event has come, or none will. */
  over: boolean;
  /** Rises whenever the thread's state may have changed. */
  revision: number;
  spans: Span[];
  /** Messages that are being streamed, or have been, in a live run. */
  drafts: Message[];
  lights: Lights;
}

class Reader {
  error?: Error;
  over = false;
  private run?: Run;
  private revision = 0;
  private readonly spans: Span[] = [];
  private readonly drafts = new Map<string, Message & { taskId: string }>();
  private readonly latest = new Map<string, Span>();
  /** The nodes of the tasks that each (sub)graph has yet to start. */
  private readonly planned = new Map<string, string[]>();

  constructor(private readonly live: boolean) {}

  snapshot(): Feed {
    const { run, error, over, revision } = this;
    const copy = <T>(items: Iterable<T>): T[] => Array.from(items, (item) => ({ ...item }));
    return {
      run,
      error,
      over,
      revision,
      spans: copy(this.spans),
      drafts: copy(this.drafts.values()),
      lights: this.lights(),
    };
  }

  add(event: RunEvent): void {
    this.run = event.run ?? this.run;
    switch (word(event.kind)) {
      case "task started":
        return void this.begin(event);
      case "task ended":
        return this.finish(event);
      case "checkpoint":
        this.planned.set(event.path.join("|"), asList(member(decode(event.data), "next")).map(asText));
        this.revision++;
        break;
      case "superseded":
      case "partial":
        for (const [key, draft] of this.drafts) if (draft.taskId === event.taskId) this.drafts.delete(key);
        break;
      case "data":
        if (word(event.mode) === "messages" && this.live) this.addToken(event);
        else if (word(event.mode) === "values") this.revision++;
        break;
      case "end":
        for (const span of this.spans) this.cutShort(span, "cancelled", event);
        this.planned.clear();
        this.over = true;
        this.revision++;
    }
  }

  private cutShort(span: Span, status: Span["status"], event: RunEvent): void {
    if (span.status === "running") Object.assign(span, { status, endedAt: Date.parse(event.time) });
  }

  private begin(event: RunEvent): Span {
    const earlier = this.latest.get(event.taskId);
    if (earlier?.status === "failed") earlier.status = "retried";
    if (earlier) this.cutShort(earlier, "restarted", { ...event, time: event.queuedAt ?? event.time });
    const planned = this.planned.get(event.path.join("|")) ?? [];
    if (!earlier && planned.includes(event.node)) planned.splice(planned.indexOf(event.node), 1);
    const span: Span = {
      id: event.id,
      path: [...event.path.map(nodeOf), event.node],
      step: event.step,
      worker: event.worker,
      execution: (earlier?.execution ?? 0) + 1,
      queuedAt: Date.parse(event.queuedAt ?? event.time),
      startedAt: Date.parse(event.time),
      status: "running",
      started: event.data,
    };
    this.spans.push(span);
    this.latest.set(event.taskId, span);
    return span;
  }

  private finish(event: RunEvent): void {
    const span = this.latest.get(event.taskId) ?? this.begin(event);
    if (event.error) span.status = "failed";
    else if (event.interrupts.length) span.status = "paused";
    else span.status = "done";
    Object.assign(span, { endedAt: Date.parse(event.time), error: event.error, ended: event.data });
    // One without an id cannot be told from its copy in the state.
    this.drafts.delete(event.taskId);
  }

  private addToken(event: RunEvent): void {
    const chunk = messageOf(asList(decode(event.data))[0]);
    const draft = this.drafts.get(chunk.id || event.taskId);
    if (!draft) {
      this.drafts.set(chunk.id || event.taskId, {
        ...chunk,
        calls: chunk.calls.filter((call) => call.name),
        taskId: event.taskId,
      });
    }
    // A subgraph's messages come again when its parent writes them.
    else if (draft.taskId === event.taskId) {
      draft.text += chunk.text;
    }
  }

  /** Gives each node the most urgent status among its tasks. */
  private lights(): Lights {
    const urgency = ["done", "queued", "paused", "failed", "running"];
    const lights = new Map<string, Light>();
    const note = (path: string[], status: string): void => {
      const key = lightKey(path);
      const light = lights.get(key);
      if (light?.status === status) {
        light.count++;
      } else if (urgency.indexOf(status) > urgency.indexOf(light?.status ?? "")) {
        lights.set(key, { status: status as Light["status"], count: 1 });
      }
    };
    for (const span of this.latest.values()) note(span.path, span.status);
    for (const [ns, nodes] of this.planned) {
      for (const node of nodes) {
        if (node !== "__start__") note([...ns.split("|").filter(Boolean).map(nodeOf), node], "queued");
      }
    }
    return lights;
  }
}

const REPAINT_EVERY = 50;

/** Follows a run to its end, carrying on after a lost connection. Only a `live` run's tokens are kept. */
export function useFeed(threadId: string, runId: string, { live = false } = {}): Feed {
  const reader = useMemo(() => new Reader(live), [threadId, runId, live]);
  const [paints, setPaints] = useState(0);
  useEffect(() => {
    const stop = new AbortController();
    let after = "0";
    let due = 0;
    const repaint = (): void => {
      due ||= setTimeout(() => {
        due = 0;
        setPaints((n) => n + 1);
      }, REPAINT_EVERY);
    };
    async function follow(): Promise<void> {
      for await (const events of watchRun(threadId, runId, after, stop.signal)) {
        for (const event of events) {
          reader.add(event);
          if (event.id !== "0") after = event.id;
        }
        reader.error = undefined;
        repaint();
      }
    }
    void (async () => {
      while (runId && !reader.over && !stop.signal.aborted) {
        await follow().catch((error: Error) => {
          reader.error = error;
          reader.over = !refusedAs(error, "unavailable");
          repaint();
        });
        await delay(RECONNECT_AFTER);
      }
    })();
    return () => {
      stop.abort();
      clearTimeout(due);
    };
  }, [reader]);
  return useMemo(() => reader.snapshot(), [reader, paints]);
}
