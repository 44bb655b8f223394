import { useEffect, useMemo, useState } from "preact/hooks";
import { refusedAs, watchRun } from "../api";
import { RECONNECT_AFTER, delay } from "../hooks";
import { asList, asText, decode, member } from "../json";
import { type Light, type Lights, lightKey } from "../picture/Picture";
import { type RunEvent, nodeOf, word } from "../wire";
import { type Message, messageOf } from "../chat/messages";

/** The latest execution of a task. */
export interface Span {
  path: string[];
  worker: string;
  startedAt: string;
  status: "running" | "done" | "paused" | "failed" | "stopped";
  /** The data of its first and last events. */
  started?: string;
  ended?: string;
}

/** What a run's events have told so far. */
export interface Feed {
  /** Set once the run's last event has come, or none will. */
  over: boolean;
  /** Rises whenever the thread's state may have changed. */
  revision: number;
  /** Rises whenever a task has started or ended. */
  progress: number;
  /** By task id. */
  spans: ReadonlyMap<string, Span>;
  /** Messages that are being streamed, or have been, in a live run. */
  drafts: Message[];
  lights: Lights;
}

class Reader {
  over = false;
  private progress = 0;
  private revision = 0;
  private readonly drafts = new Map<string, Message & { taskId: string }>();
  private readonly latest = new Map<string, Span>();
  /** The nodes of the tasks that each (sub)graph has yet to start. */
  private readonly planned = new Map<string, string[]>();

  constructor(private readonly live: boolean) {}

  snapshot(): Feed {
    const { over, revision, progress } = this;
    const drafts = Array.from(this.drafts.values(), (draft) => ({ ...draft }));
    return { over, revision, progress, spans: new Map(this.latest), drafts, lights: this.lights() };
  }

  add(event: RunEvent): void {
    switch (word(event.kind)) {
      case "task started":
        return this.begin(event);
      case "task ended":
        return this.finish(event);
      case "checkpoint":
        this.planned.set(event.path.join("|"), asList(member(decode(event.data), "next")).map(asText));
        this.revision++;
        break;
      case "superseded":
      case "partial":
        for (const [key, draft] of this.drafts) if (draft.taskId === event.taskId) this.drafts.delete(key);
        this.stop(event.taskId);
        break;
      case "data":
        if (word(event.mode) === "messages" && this.live) this.addToken(event);
        else if (word(event.mode) === "values") this.revision++;
        break;
      case "end":
        for (const taskId of this.latest.keys()) this.stop(taskId);
        this.planned.clear();
        this.over = true;
        this.revision++;
    }
  }

  private note(taskId: string, span: Span): void {
    this.latest.set(taskId, span);
    this.progress++;
  }

  private stop(taskId: string): void {
    const span = this.latest.get(taskId);
    if (span?.status === "running") this.note(taskId, { ...span, status: "stopped" });
  }

  private begin(event: RunEvent): void {
    const planned = this.planned.get(event.path.join("|")) ?? [];
    if (!this.latest.has(event.taskId) && planned.includes(event.node)) planned.splice(planned.indexOf(event.node), 1);
    this.note(event.taskId, {
      path: [...event.path.map(nodeOf), event.node],
      worker: event.worker,
      startedAt: event.time,
      status: "running",
      started: event.data,
    });
  }

  private finish(event: RunEvent): void {
    if (!this.latest.has(event.taskId)) this.begin(event);
    let status: Span["status"] = "done";
    if (event.error) status = "failed";
    else if (event.interrupts.length) status = "paused";
    this.note(event.taskId, { ...this.latest.get(event.taskId)!, status, ended: event.data });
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
        within: event.path.map(nodeOf).join(" › "),
      });
    }
    // A subgraph's messages come again when its parent writes them.
    else if (draft.taskId === event.taskId) {
      draft.text += chunk.text;
      draft.reasoning += chunk.reasoning;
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
        repaint();
      }
    }
    void (async () => {
      while (runId && !reader.over && !stop.signal.aborted) {
        await follow().catch((error: Error) => {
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
