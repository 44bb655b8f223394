import assert from "node:assert/strict";
import { once } from "node:events";
import { after, before, test } from "node:test";

import { Client, node, Send, tool, Worker } from "stepmesh";

import { collect, freeAddress, gate, Mesh, silent } from "./support.js";

let mesh;
let client;
before(async () => {
  mesh = await Mesh.start();
  client = mesh.client;
});
after(() => mesh.stop());

const logs = (name) => node(name, (input) => ({ log: [input?.sent ?? name] }));

test("threads are read, edited, forked, copied, moved and deleted", async (t) => {
  await mesh.host(t, [logs("a"), logs("b")]);
  const graph = await mesh.chain(["a", "b"]);
  const thread = await client.putThread("edits", { metadata: { user: "ada" }, retention: { ttl: 3_600_000 } });
  assert.deepEqual([thread.status, thread.retention], ["idle", { ttl: 3_600_000 }]);
  await client.invoke({ graph, thread: "edits", input: {}, interruptBefore: ["b"] });
  const paused = await client.getState("edits");
  assert.deepEqual([paused.values, paused.next], [{ log: ["a"] }, ["b"]]);

  const edit = await client.updateState("edits", { values: { log: ["edit"] }, asNode: "a" });
  assert.deepEqual(
    (await client.invoke({ thread: "edits", update: { log: ["update"] }, goto: new Send("b", { sent: "sent" }) }))
      .output.log,
    ["a", "edit", "update", "b", "sent"],
  );
  assert.deepEqual((await client.invoke({ thread: "edits", checkpoint: paused.checkpoint })).output.log, ["a", "b"]);
  assert.deepEqual(
    (await collect(client.history("edits", { before: edit.id }))).map((state) => state.step),
    [1, 0, -1],
  );
  assert.deepEqual(
    (await collect(client.runs("edits"))).map((run) => run.status),
    ["succeeded", "succeeded", "paused"],
  );

  const copy = await client.copyThread("edits");
  const parts = await client.exportThread("edits");
  await client.deleteThread("edits");
  await assert.rejects(client.getThread("edits"), { name: "StepmeshError", code: "NOT_FOUND" });
  await client.importThread(parts);
  assert.deepEqual((await client.getState("edits")).values, (await client.getState(copy.id)).values);
  assert.deepEqual(
    (await collect(client.threads({ metadata: { user: "ada" }, status: "idle" }))).map(({ id }) => id).sort(),
    [copy.id, "edits"].sort(),
  );
});

test("a copy's pending task has a key of its own, unless it is restored", async (t) => {
  const pay = node("pay", async (_, { info, interrupt }) => {
    await interrupt("Pay?");
    return { value: info.taskId };
  });
  await mesh.host(t, [pay]);
  const { run } = await client.invoke({ graph: await mesh.chain(["pay"]), thread: "paying", input: {} });
  const [question] = run.interrupts;
  const keyOf = async (thread) => (await client.invoke({ thread, answers: { [question.id]: true } })).output.value;
  const parts = await client.exportThread("paying", { secrets: true });
  const copy = await client.copyThread("paying");
  const keys = [await keyOf("paying"), await keyOf(copy.id)];
  for (const restore of [false, true]) {
    await client.deleteThread("paying");
    await client.importThread(parts, { restore });
    keys.push(await keyOf("paying"));
  }
  assert.deepEqual([keys[0], keys[3], new Set(keys).size], [question.taskId, question.taskId, 3]);
});

test("threads are counted and ordered", async () => {
  const metadata = { shelf: "ordered" };
  for (const id of ["first", "second", "third"]) await client.putThread(id, { metadata });
  await client.putThread("first", { metadata: { changed: true } });
  assert.equal(await client.countThreads({ metadata }), 3);
  assert.deepEqual(
    (await collect(client.threads({ metadata, order: "updated", oldestFirst: true }))).map(({ id }) => id),
    ["second", "third", "first"],
  );
});

test("runs are started once, refused when busy, watched and rolled back", async (t) => {
  const graph = await mesh.chain(["later"]);
  const request = { graph, thread: "busy", input: { value: 1 }, idempotencyKey: "once" };
  const run = await client.start(request);
  assert.equal((await client.start(request)).id, run.id);
  await assert.rejects(client.invoke({ graph, thread: "busy", input: {}, ifBusy: "reject" }), { code: "THREAD_BUSY" });
  const other = await client.start({ graph, thread: "undone", input: {} });
  assert.equal((await client.cancel("undone", other.id, { rollback: true })).status, "rolled_back");

  assert.deepEqual(
    (await client.explain("busy")).map(({ kind, pool }) => [kind, pool]),
    [["pool", "default"]],
  );

  const worker = await mesh.host(t, [logs("later")]);
  assert.equal((await client.workers()).workers.find(({ id }) => id === worker.id).hosted[0].name, "later");
  assert.deepEqual((await client.join("busy", run.id)).output, { log: ["later"], value: 1 });
  assert.equal((await client.getRun("busy", run.id)).status, "succeeded");
  const events = (await collect(client.watch("busy", run.id, { modes: ["values"] }))).filter(({ id }) => id > 0);
  assert.deepEqual(
    events.map(({ kind }) => kind),
    ["data", "data", "end"],
  );
  assert.deepEqual(
    (await collect(client.watch("busy", run.id, { modes: ["values"], after: events[0].id }))).slice(1),
    events.slice(1),
  );
});

test("a failed run's stream ends with its event, and then its error", async (t) => {
  await mesh.host(t, [node("throws", () => Promise.reject("only text"))]);
  const kinds = [];
  await assert.rejects(
    async () => {
      for await (const event of client.stream({ graph: await mesh.chain(["throws"]), input: {} })) {
        kinds.push(event.kind);
      }
    },
    { name: "RunError", message: /only text/ },
  );
  assert.equal(kinds.at(-1), "end");
});

test("a caller that goes away can cancel its run", async (t) => {
  let started;
  let stopped;
  await mesh.host(t, [
    node("hangs", (_, { signal }) => {
      started.open();
      return once(signal, "abort").then(() => stopped.open());
    }),
  ]);
  const request = { graph: await mesh.chain(["hangs"]), input: {}, cancelOnDisconnect: true };
  const ways = [
    async () => {
      const abort = new AbortController();
      started.opened.then(() => abort.abort(new Error("enough")));
      await assert.rejects(client.invoke({ ...request, signal: abort.signal }), /enough/);
    },
    async () => {
      const closing = new Client({ address: mesh.address });
      started.opened.then(() => closing.close());
      await assert.rejects(closing.invoke(request), { code: "CANCELLED" });
    },
    async () => {
      for await (const event of client.stream(request)) if (await started.opened.then(() => event)) break;
    },
  ];
  for (const leave of ways) {
    started = gate();
    stopped = gate();
    await leave();
    await stopped.opened;
  }
});

test("graphs have versions, in their own namespace", async (t) => {
  const own = new Client({ address: mesh.address, namespace: "versions" });
  t.after(() => own.close());
  const spec = (revision) => ({
    name: "v",
    revision,
    channels: [{ name: "n", reducer: "sum", initial: 0 }],
    nodes: [{ name: "__start__", edges: ["__end__"] }],
  });
  const first = await own.registerGraph(spec("1"));
  const second = await own.registerGraph(spec("2"));
  assert.equal((await own.setCurrentVersion("v", first.version)).currentVersion, first.version);
  assert.deepEqual(
    (await own.retireVersion("v", second.version)).versions.map(({ retired }) => retired),
    [false, true],
  );
  assert.equal((await own.registerGraph(await own.getSpec("v"))).version, first.version);
  assert.deepEqual(
    (await own.graphs()).map(({ name }) => name),
    ["v"],
  );
  assert.ok((await own.diagnose()).checks.some(({ level }) => level === "ok"));
});

test("a bad request names what is wrong", async () => {
  for (const [request, message] of [
    [{ inputs: {} }, /no option "inputs"/],
    [{ ifBusy: "wait" }, /"ifBusy" must be one of reject, enqueue/],
    [{ recursionLimit: -1 }, /"recursionLimit" must be a whole number/],
    [{ thread: "\ud800" }, /well-formed text/],
    [{ input: { at: new Set() } }, /"input" cannot be encoded as JSON: it holds a value of type Set at \.at/],
  ]) {
    await assert.rejects(client.invoke({ graph: "g", ...request }), { code: "INVALID_ARGUMENT", message });
  }
});

test("a client skips a dead address, and gives up at once if all are", async (t) => {
  const dead = await freeAddress();
  const lost = new Client({ address: dead });
  const lucky = new Client({ address: `${dead}, ${mesh.address},${dead}` });
  t.after(() => lucky.close());
  await assert.rejects(lost.graphs(), { code: "UNAVAILABLE", message: new RegExp(`nothing answers at ${dead}`) });
  assert.ok((await lucky.diagnose()).checks.length > 0);
});

test("a worker that the mesh refuses stops with the reason", async () => {
  const worker = new Worker([tool({ name: "two words", description: "" }, () => "")], {
    address: mesh.address,
    logger: silent,
  });
  await assert.rejects(worker.run(), { code: "INVALID_ARGUMENT", message: /refused the worker.*two words/ });
  await assert.rejects(worker.ready, /refused/);
});
