import { createHash, randomInt } from "node:crypto";

import { create, type DescMessage, type Message } from "@bufbuild/protobuf";
import { timestampMs, type Timestamp } from "@bufbuild/protobuf/wkt";

import type { Context, InterruptOptions, Keyed, TaskInfo, User } from "../context.js";
import type { Task as TaskDefinition, TaskPolicy } from "../definitions.js";
import { CallError, DeadlinePassed, fromWire, Paused, type StepmeshError } from "../errors.js";
import { InterruptSchema, QuestionTimeoutSchema, StreamMode, type Interrupt } from "../gen/stepmesh/v1/graph_pb.js";
import { CallSchema, ReplySchema, RequestSchema, type Reply, type Task } from "../gen/stepmesh/v1/worker_pb.js";
import { decode, encode } from "../json.js";
import { fromPlain, toPlain } from "../plain.js";
import { questionTimeoutOf } from "../request.js";
import { validatorOf, type Validator } from "../schema.js";
import { Store } from "../store.js";
import { ToolResult } from "../tool-result.js";
import type { Item, ToolSpec, Values } from "../types.js";
import { handled, type Host, type TaskResult } from "./host.js";

const defaultRetry = { maxAttempts: 3, initialInterval: 500, backoffFactor: 2, maxInterval: 128_000, jitter: true };

function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** The Context of one execution of a task. Its functions are bound, so authors may destructure it. */
export class Running implements Context {
  readonly info: TaskInfo;
  readonly signal: AbortSignal;
  readonly runContext: unknown;
  readonly user?: User;
  readonly failure?: StepmeshError;
  readonly #task: Task;
  readonly #host: Host;
  #questions = 0;
  /** Counts the calls that share a name and an argument. */
  readonly #occurrences = new Map<string, number>();
  // These outlive the error that reported them, so that code cannot lose a pause.
  #interrupts?: Map<string, Interrupt>;
  #wakeAt?: Timestamp;

  constructor(task: Task, host: Host, workerId: string) {
    this.#task = task;
    this.#host = host;
    const { graph, version, node, threadId, runId, checkpointId, checkpointNs, attempt } = task;
    this.info = {
      taskId: task.idempotencyKey || (task.ref?.taskId ?? ""),
      graph,
      version,
      node,
      threadId,
      runId,
      checkpointId,
      checkpointNs,
      workerId,
      attempt,
      step: Number(task.step),
      remainingSteps: Number(task.stop - task.step),
    };
    this.signal = host.signal;
    this.runContext = decode(task.context);
    const { user } = task;
    this.user = user && {
      identity: user.identity,
      permissions: user.permissions,
      details: (decode(user.details) ?? {}) as Values,
    };
    this.failure = task.failure && fromWire(task.failure);
  }

  /** The result that the task must end with, if anything has paused. */
  pause(): TaskResult | undefined {
    if (this.#interrupts) {
      return { kind: { case: "interrupted", value: { interrupts: [...this.#interrupts.values()] } } };
    }
    return this.#wakeAt && { kind: { case: "suspendedUntil", value: this.#wakeAt } };
  }

  readonly store = new Store({
    put: (putItem) => this.#ask({ putItem }),
    get: async (getItem) => (await this.#fetch<{ items: Item[] } | undefined>({ getItem }))?.items[0],
    delete: (deleteItem) => this.#ask({ deleteItem }),
    search: (searchItems) => this.#fetch({ searchItems }),
    paths: (listPaths) => this.#fetch({ listPaths }),
  });

  readonly interrupt = <Answer>(question: unknown, options: InterruptOptions<Answer> = {}): Promise<Answer> =>
    handled(this.#interrupt(question, options) as Promise<Answer>);

  readonly emit = (value: unknown): Promise<void> => this.#emit(StreamMode.CUSTOM, value);

  readonly emitToken = (chunk: Values): Promise<void> =>
    this.#emit(StreamMode.MESSAGES, [
      { role: "assistant", ...chunk },
      { langgraph_node: this.info.node, langgraph_step: this.info.step },
    ]);

  readonly progress = (): void => void this.#host.progress();

  readonly reportUsage = (usage: object): void => {
    const request = fromPlain(RequestSchema, { reportUsage: { id: randomInt(2 ** 47), usage } });
    void handled(this.#host.ask(request));
  };

  readonly call = <Output>(
    target: string | TaskDefinition<unknown, Output>,
    input?: unknown,
    options: Keyed & TaskPolicy = {},
  ): Promise<Output> => {
    const { name, pool, retry, timeouts, key } = {
      ...(typeof target === "string" ? { name: target } : target),
      ...options,
    };
    return this.#call(
      `task ${JSON.stringify(name)}`,
      { name, pool, timeouts, retry: retry && [{ ...defaultRetry, ...retry }] },
      input,
      key,
    );
  };

  readonly callTool = (tool: string, args: Values = {}, { key }: Keyed = {}): Promise<ToolResult> =>
    handled(this.#call(`tool ${JSON.stringify(tool)}`, { tool }, args, key).then((wire) => ToolResult.fromWire(wire)));

  readonly callGraph = <Output>(graph: string, input: unknown, { key }: Keyed = {}): Promise<Output> =>
    this.#call(`graph ${JSON.stringify(graph)}`, { graph }, input, key);

  readonly sleep = (milliseconds: number, { key }: Keyed = {}): Promise<void> =>
    handled(this.#call("sleep", { sleep: milliseconds }, null, key).then(() => undefined));

  readonly waitForEvent = <Data>(name: string, options: { key?: string; timeout?: number } = {}): Promise<Data> =>
    this.#call(`event ${JSON.stringify([name, options.key ?? ""])}`, { event: { ...options, name } }, null);

  readonly record = <T>(name: string, value: T): Promise<T> =>
    this.#call(`record ${JSON.stringify(name)}`, { record: true }, value);

  readonly tools = async (names?: string[]): Promise<ToolSpec[]> =>
    (await this.#fetch<{ tools: ToolSpec[] }>({ listTools: { names } })).tools;

  #emit(mode: StreamMode, value: unknown): Promise<void> {
    return this.#task.streamModes.includes(mode)
      ? this.#host.emit(mode, encode("an event", value))
      : this.#host.progress();
  }

  async #interrupt(question: unknown, options: InterruptOptions<unknown>): Promise<unknown> {
    const validator = options.schema && validatorOf(options.schema);
    const timeout = questionTimeoutOf(options.timeout, options.default);
    const position = this.#questions;
    this.#questions += 1;
    // A question keeps its id when a migration renames its node, and in a copy of its thread.
    const node = this.#task.formerNode || this.info.node;
    const id = sha256(`${this.#task.ref?.taskId ?? ""}/${node}/${position}`).slice(0, 32);
    const given = this.#task.answers.findLast(({ interruptId }) => interruptId === id);
    if (given?.lapsed && given.value.length === 0) {
      throw new DeadlinePassed("DEADLINE_PASSED", "a question had no answer in time");
    }
    let answer = given?.value;
    if (!answer && this.#task.spareAnswer) {
      const { kind } = await this.#ask({ takeAnswer: id });
      if (kind.case === "value") answer = kind.value;
    }
    if (answer?.length) {
      // An answer that does not fit must not wedge the thread, so the question is asked again.
      const { value, problems } = validator ? await validator.check(answer) : { value: decode(answer) };
      if (!problems) return value;
    }
    const value = encode("an interrupt's value", question ?? null);
    this.#addInterrupts([
      create(InterruptSchema, {
        id,
        value,
        answerSchema: validator && describedBy(validator),
        timeout: timeout && fromPlain(QuestionTimeoutSchema, timeout),
      }),
    ]);
    throw new Paused();
  }

  #addInterrupts(interrupts: Interrupt[]): void {
    this.#interrupts ??= new Map();
    for (const interrupt of interrupts) this.#interrupts.set(interrupt.id, interrupt);
  }

  /** `name` stands for the target in the call's key, which must not depend on timing. */
  #call<Output>(name: string, target: object, input: unknown, ownKey?: string): Promise<Output> {
    const call = fromPlain(CallSchema, target);
    call.arg = encode(`the argument of ${name}`, input ?? null);
    let key = name;
    if (ownKey) key += ` key ${JSON.stringify(ownKey)}`;
    else if (call.target.case !== "record") key += ` ${sha256(call.arg)}`;
    const occurrence = this.#occurrences.get(key) ?? 0;
    this.#occurrences.set(key, occurrence + 1);
    call.key = `${key} ${occurrence}`;
    const request = create(RequestSchema, { kind: { case: "call", value: call } });
    return handled(this.#host.ask(request).then((reply) => this.#outcome(reply) as Output));
  }

  #outcome({ kind }: Reply): unknown {
    switch (kind.case) {
      case "error":
        throw fromWire(kind.value, CallError);
      case "interrupted":
        this.#addInterrupts(kind.value.interrupts);
        throw new Paused();
      case "suspendedUntil":
        if (!this.#wakeAt || timestampMs(kind.value) < timestampMs(this.#wakeAt)) this.#wakeAt = kind.value;
        throw new Paused();
      default:
        return kind.case === "value" ? decode(kind.value) : undefined;
    }
  }

  async #ask(request: object): Promise<Reply> {
    const reply = await this.#host.ask(fromPlain(RequestSchema, request));
    if (reply.kind.case === "error") throw fromWire(reply.kind.value);
    return reply;
  }

  /** Gives the message that a reply holds, in plain form. */
  async #fetch<Plain>(request: object): Promise<Plain> {
    const { kind } = await this.#ask(request);
    return (kind.case && toPlain(ReplySchema.field[kind.case].message as DescMessage, kind.value as Message)) as Plain;
  }
}

/** An answer is checked here in any case, so a schema that has no JSON form is only not shown. */
function describedBy(validator: Validator): Uint8Array | undefined {
  try {
    return encode("the answer's schema", validator.jsonSchema());
  } catch {
    return undefined;
  }
}
