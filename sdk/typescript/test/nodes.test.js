import assert from "node:assert/strict";
import { once } from "node:events";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import * as grpc from "@grpc/grpc-js";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Command, node, overwrite, PermanentError, RunError, Send } from "stepmesh";
import { z } from "zod";

import { HostRequestSchema, HostResponseSchema } from "../dist/gen/stepmesh/v1/hook_pb.js";
import { collect, gate, Mesh } from "./support.js";

let mesh;
let client;
before(async () => {
  mesh = await Mesh.start("--max-bytes=4MiB");
  client = mesh.client;
});
after(() => mesh.stop());

/** Hosts one node, and gives a graph of it. */
async function single(t, run, spec = {}, options = {}) {
  await mesh.host(t, [node(t.name, run, options)]);
  return mesh.chain([{ name: t.name, ...spec }]);
}

const quickly = [{ maxAttempts: 3, initialInterval: 1 }];

test("sync and async nodes update the state, and see their task", async (t) => {
  const worker = await mesh.host(t, [
    node("first", (state) => ({ log: [`first ${state.value}`], value: undefined })),
    node("second", async (_, { info, runContext }) => ({
      log: [info.node, info.threadId, info.step, info.attempt, info.workerId, runContext],
    })),
    node("third", () => {}),
  ]);
  const { output, run } = await client.invoke({
    graph: await mesh.chain(["first", "second", "third"]),
    thread: "线 {1}",
    input: { value: "é" },
    context: { user: 7 },
  });
  assert.deepEqual(output, { log: ["first é", "second", "线 {1}", 2, 1, worker.id, { user: 7 }], value: "é" });
  assert.equal(run.status, "succeeded");
});

test("a node knows its run's user, if there is one", async (t) => {
  await mesh.host(t, [node("who", (_, { user }) => ({ value: user ?? "nobody" }))]);
  const graph = await mesh.chain(["who"]);
  const user = { identity: "ada", permissions: ["read"], details: { plan: "free" } };
  assert.deepEqual((await client.invoke({ graph, input: {}, user })).output.value, user);
  assert.equal((await client.invoke({ graph, input: {} })).output.value, "nobody");
});

test("commands go to nodes, send, overwrite and leave subgraphs", async (t) => {
  await mesh.host(t, [
    node(
      "split",
      () =>
        new Command({
          update: { log: overwrite(["reset"]) },
          goto: ["sub", new Send("each", 1), new Send("each", null)],
        }),
    ),
    node("each", (arg) => ({ log: [arg] })),
    node("inner", () => new Command({ update: { value: "from inside" }, goto: "last", parent: true })),
    node("last", (state) => ({ log: [state.value] })),
  ]);
  const subgraph = {
    name: "sub",
    channels: [{ name: "value" }],
    nodes: [
      { name: "__start__", edges: ["inner"] },
      { name: "inner", hostedByName: true },
    ],
  };
  const graph = await mesh.chain(
    [{ name: "split" }, { name: "each" }, { name: "sub", subgraph }, { name: "last" }].map((spec) => ({
      ...spec,
      edges: [],
    })),
  );
  assert.deepEqual((await client.invoke({ graph, input: { log: ["old"] } })).output.log, [
    "reset",
    1,
    null,
    "from inside",
  ]);
});

test("an error is retried, a permanent one is not, and a handler sees it", async (t) => {
  const attempts = [];
  await mesh.host(t, [
    node("flaky", ({ value }, { info }) => {
      attempts.push(info.attempt);
      throw value === "for good" ? new PermanentError("no use") : new RangeError("not yet");
    }),
    node("handler", (_, { failure }) => ({ log: [failure.type] })),
  ]);
  const graph = await mesh.chain([{ name: "flaky", retry: quickly }]);
  await assert.rejects(client.invoke({ graph, input: {} }), {
    name: "RunError",
    code: "NODE_FAILED",
    node: "flaky",
    type: "RangeError",
    message: /not yet/,
    trace: /nodes\.test\.js/,
  });
  await assert.rejects(
    client.invoke({ graph, input: { value: "for good" } }),
    (error) => error instanceof RunError && error.permanent && error.run.status === "failed",
  );
  assert.deepEqual(attempts, [1, 2, 3, 1]);

  const handled = await mesh.chain([
    { name: "flaky", errorHandler: "handler", edges: [] },
    { name: "handler", callable: true, edges: [] },
  ]);
  assert.deepEqual((await client.invoke({ graph: handled, input: {} })).output.log, ["RangeError"]);
});

test("a result that cannot be sent fails its task", async (t) => {
  const results = [
    [
      { value: { users: [new Map()] } },
      "NODE_FAILED",
      /the write to "value" cannot be encoded as JSON: it holds a value of type Map at \.users\[0\]/,
    ],
    [
      new Command({ goto: new Send("x", () => 1) }),
      "NODE_FAILED",
      /a Send to "x" cannot be encoded as JSON: it is a value of type function/,
    ],
    [new Command({ goto: 5 }), "NODE_FAILED", /goto takes names/],
    [["a"], "NODE_FAILED", /not a value of type Array/],
    [{ value: "x".repeat(5 << 20) }, "LIMIT_EXCEEDED", /over the limit of 4194304/],
  ];
  let starts = 0;
  const counted = ({ value }) => {
    starts += 1;
    return results[value][0];
  };
  const graph = await single(t, counted, { retry: quickly });
  for (const [value, [, code, message]] of results.entries()) {
    await assert.rejects(client.invoke({ graph, input: { value } }), { code, message });
  }
  assert.equal(starts, results.length);
});

test("large integers and large values make the round trip", async (t) => {
  const graph = await single(t, ({ value }) => ({ value: { next: value.id + 1n, text: value.text + "!" } }));
  const text = "ü".repeat(800_000);
  assert.deepEqual((await client.invoke({ graph, input: { value: { id: 2n ** 64n, text } } })).output.value, {
    next: 2n ** 64n + 1n,
    text: text + "!",
  });
});

test("a schema checks the input", async (t) => {
  const graph = await single(
    t,
    ({ value }) => ({ log: [value] }),
    {},
    { schema: z.object({ value: z.number().default(3) }) },
  );
  assert.deepEqual((await client.invoke({ graph, input: {} })).output.log, [3]);
  await assert.rejects(client.invoke({ graph, input: { value: "3" } }), {
    message: /its input does not fit: value: .*number/,
  });
});

test("cached state stays right through changes, evictions and nodes that edit it", async (t) => {
  const grow = node("grow", (state) => {
    const count = state.log.length;
    assert.deepEqual(
      state.log,
      Array.from({ length: count }, (_, i) => `${state.value} ${i} `.repeat(50)),
    );
    state.log.length = 0;
    return new Command({ update: { log: [`${state.value} ${count} `.repeat(50)] }, goto: count < 19 ? "grow" : [] });
  });
  await mesh.host(t, [grow], { cacheBytes: 12_000 });
  const graph = await mesh.chain(["grow"]);
  for (const { output } of await Promise.all(
    ["a", "b", "c"].map((value) => client.invoke({ graph, input: { value } })),
  )) {
    assert.equal(output.log.length, 20);
  }
});

test("interrupts pause, and ask again for an answer that does not fit", async (t) => {
  const graph = await single(t, async (_, { interrupt }) => {
    const name = await interrupt("name?");
    const age = await interrupt({ ask: "age?" }, { schema: z.number().refine((n) => n >= 0) });
    return { log: [name, age] };
  });
  const thread = t.name;
  let { run } = await client.invoke({ graph, thread, input: {} });
  assert.deepEqual([run.status, run.interrupts[0].value], ["paused", "name?"]);
  ({ run } = await client.invoke({ thread, resume: null }));
  assert.deepEqual([run.interrupts[0].value, run.interrupts[0].answerSchema.type], [{ ask: "age?" }, "number"]);
  ({ run } = await client.invoke({ thread, resume: -1 }));
  assert.deepEqual(run.interrupts[0].value, { ask: "age?" });
  assert.deepEqual((await client.invoke({ thread, answers: { [run.interrupts[0].id]: 36 } })).output.log, [null, 36]);
});

test("a pause that is caught or wrapped still pauses", async (t) => {
  const graph = await single(t, ({ value }, { interrupt }) =>
    interrupt("sure?").catch((cause) => {
      if (value === "wrap") throw new Error("wrapped", { cause });
      return { log: ["lost"] };
    }),
  );
  for (const value of ["wrap", "swallow"]) {
    const { run, output } = await client.invoke({ graph, thread: value, input: { value } });
    assert.deepEqual([run.status, output.log], ["paused", []]);
  }
});

test("events and tokens arrive in order, awaited or not", async (t) => {
  const count = 2500;
  const graph = await single(t, async (_, { emit, emitToken }) => {
    for (let i = 0; i < count; i++) emit(i);
    for (let i = count; i < 2 * count; i++) await emit(i);
    emitToken({ id: "m", content: "Hi" });
  });
  const events = await collect(client.stream({ graph, input: {}, modes: ["custom", "messages"] }));
  assert.deepEqual([events[0].kind, events.at(-1).kind], ["run", "end"]);
  const data = (mode) =>
    events.filter((event) => event.kind === "data" && event.mode === mode).map((event) => event.data);
  assert.deepEqual(data("custom"), [...Array(2 * count).keys()]);
  assert.deepEqual(data("messages"), [
    [
      { role: "assistant", id: "m", content: "Hi" },
      { langgraph_node: t.name, langgraph_step: 1 },
    ],
  ]);
});

test("nodes and clients share the store", async (t) => {
  await Promise.all(
    [...Array(120).keys()].map((n) => client.store.put(["numbers", "small"], String(n).padStart(3, "0"), { n })),
  );
  const graph = await single(t, async (_, { store }) => {
    await store.delete(["numbers", "small"], "119");
    const found = await collect(store.search(["numbers"], { filter: { n: { $gte: 10 } } }));
    const log = [
      found.length,
      (await store.get(["numbers", "small"], "007")).value,
      (await store.get(["numbers"], "none")) ?? "absent",
      await collect(store.paths([], { maxDepth: 1 })),
    ];
    store.put(["notes"], "unawaited", null, { ttl: 60_000 });
    return { log };
  });
  assert.deepEqual((await client.invoke({ graph, input: {} })).output.log, [109, { n: 7 }, "absent", [["numbers"]]]);
  const note = await client.store.get(["notes"], "unawaited");
  assert.ok(note.value === null && note.expiresAt > note.createdAt);
  await client.store.delete(["notes"], "unawaited");
  assert.equal(await client.store.get(["notes"], "unawaited"), undefined);
  assert.equal((await collect(client.store.search(["numbers"]))).length, 119);
  assert.deepEqual(await collect(client.store.paths()), [["numbers", "small"]]);
});

test("cancelling a run aborts the signal, and frees the slot", async (t) => {
  const started = gate();
  const aborted = gate();
  const waits = node("waits", async ({ value }, { signal }) => {
    if (value) return { log: ["ran"] };
    started.open();
    await once(signal, "abort");
    aborted.open(signal.reason.code);
  });
  await mesh.host(t, [waits], { slots: 1 });
  const graph = await mesh.chain(["waits"]);
  const run = await client.start({ graph, input: {} });
  await started.opened;
  await client.cancel(run.threadId, run.id);
  assert.equal(await aborted.opened, "CANCELLED");
  await assert.rejects(client.join(run.threadId, run.id), { code: "CANCELLED" });
  assert.deepEqual((await client.invoke({ graph, input: { value: 1 } })).output.log, ["ran"]);
});

test("progress holds off the idle timeout, even from code that blocks", async (t) => {
  const graph = await single(
    t,
    ({ value }, { progress, signal }) => {
      if (!value) return once(signal, "abort");
      for (
        const until = Date.now() + 4500;
        Date.now() < until;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20)
      ) {
        progress();
      }
      return { log: ["done"] };
    },
    { timeouts: { idle: 3000 } },
  );
  const idle = assert.rejects(client.invoke({ graph, input: {} }), { code: "TIMEOUT" });
  assert.deepEqual((await client.invoke({ graph, input: { value: true } })).output.log, ["done"]);
  await idle;
});

test("a read refreshes an item's lifetime only when it asks to", async () => {
  await client.store.put(["lasting"], "k", {}, { ttl: 20_000, index: false });
  const expiry = async (options) => (await client.store.get(["lasting"], "k", options)).expiresAt.getTime();
  const first = await expiry();
  await sleep(250);
  assert.equal(await expiry(), first);
  assert.ok((await expiry({ refreshTtl: true })) > first);
  await client.store.delete(["lasting"], "k");
  await assert.rejects(client.store.nearest(["lasting"], "anything"), {
    code: "INVALID_ARGUMENT",
    message: /no index/,
  });
});

/** Stands in for the Go or Python worker that has the embedder, which counts two words. */
async function hostEmbedder(t) {
  const connection = new grpc.Client(mesh.address, grpc.credentials.createInsecure());
  const encode = (message) => Buffer.from(toBinary(HostRequestSchema, create(HostRequestSchema, message)));
  const stream = connection.makeBidiStreamRequest("/stepmesh.v1.HookService/Host", encode, (bytes) =>
    fromBinary(HostResponseSchema, bytes),
  );
  t.after(() => {
    stream.on("error", () => {}).cancel();
    connection.close();
  });
  const vectorOf = (text) =>
    new Uint8Array(Float32Array.from(["nut", "jazz"], (word) => text.split(word).length - 1).buffer);
  stream.on("data", ({ id, kind }) => {
    if (kind.case !== "call") return;
    const vectors = kind.value.kind.value.texts.map(vectorOf);
    stream.write({ id, kind: { case: "result", value: { kind: { case: "vectors", value: { vectors } } } } });
  });
  stream.write({
    kind: {
      case: "offer",
      value: { project: { store: { index: { dimensions: 2, embedder: "words", fields: ["text"] } } } },
    },
  });
  await once(stream, "data");
}

test("nodes and clients search the store by meaning", async (t) => {
  await hostEmbedder(t);
  await client.store.put(["tastes"], "hidden", { text: "nut" }, { index: false });
  await client.store.put(["tastes"], "music", { text: "jazz" });
  await client.store.put(["tastes"], "own", { text: "jazz", note: "nut" }, { index: ["note"] });
  const scores = (items) => items.map(({ key, score }) => [key, score]);
  assert.deepEqual(scores(await client.store.nearest(["tastes"], "nut")), [
    ["own", 1],
    ["music", 0],
    ["hidden", undefined],
  ]);
  const graph = await single(t, async (_, { store }) => ({
    log: scores(await store.nearest(["tastes"], "nut", { filter: { text: "jazz" }, offset: 1, limit: 1 })),
  }));
  assert.deepEqual((await client.invoke({ graph, input: {} })).output.log, [["music", 0]]);
});
