import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { DeadlinePassed, node } from "stepmesh";

import { collect, Mesh } from "./support.js";

let mesh;
let client;
before(async () => {
  mesh = await Mesh.start();
  client = mesh.client;
});
after(() => mesh.stop());

async function until(read) {
  for (; ; await sleep(20)) {
    const value = await read();
    if (value) return value;
  }
}

async function graphOf(t, name, run) {
  await mesh.host(t, [node(name, run)]);
  return mesh.chain([name]);
}

async function ended(thread) {
  await until(async () => ["idle", "failed"].includes((await client.getThread(thread)).status));
  return (await client.join(thread, (await client.getThread(thread)).runId)).output.value;
}

test("a node takes a kept event, times out on another, and gets a third by its key", async (t) => {
  const graph = await graphOf(t, "pay", async (_, { waitForEvent }) => {
    const note = await waitForEvent("note");
    const late = await waitForEvent("never", { timeout: 20 }).catch((error) => {
      if (error instanceof DeadlinePassed) return "late";
      throw error;
    });
    return { value: [note, late, await waitForEvent("paid", { key: "7" })] };
  });
  const thread = "events";
  await client.sendEvent("note", "early", { thread, id: "n" });
  assert.equal((await client.sendEvent("note", "again", { thread, id: "n" }))[0].repeat, true);
  assert.equal((await client.getThread(thread)).keptEvents, 1);
  await client.start({ graph, thread, input: {} });
  await until(async () => (await client.getThread(thread)).awaitedEvents[0]?.key === "7");
  assert.deepEqual(await client.sendEvent("paid", 5, { key: "8" }), []);
  assert.deepEqual(await client.sendEvent("paid", 5, { key: "7" }), [
    { threadId: thread, awaited: true, repeat: false },
  ]);
  assert.deepEqual(await ended(thread), ["early", "late", 5]);
});

test("a question takes its default answer, and a late one is refused", async (t) => {
  const graph = await graphOf(t, "ask", async (_, { interrupt }) => ({
    value: [await interrupt("ok?", { timeout: 20, default: null }), await interrupt("sure?")],
  }));
  const thread = "default";
  const { run } = await client.invoke({ graph, thread, input: {}, questionTimeout: 20, defaultAnswer: "no" });
  assert.ok(run.interrupts[0].deadline instanceof Date);
  assert.deepEqual(await ended(thread), [null, "no"]);
  await assert.rejects(client.invoke({ thread, resume: true }), DeadlinePassed);
  await assert.rejects(client.start({ graph, input: {}, defaultAnswer: 1 }), /needs a timeout/);
});

test("a lapse that ends a task keeps its code, and a run has a delay and a timeout", async (t) => {
  const graph = await graphOf(t, "insist", async ({ value }, { interrupt, waitForEvent }) => {
    await (value ? waitForEvent("never") : interrupt("ok?", { timeout: 20 })).catch((cause) => {
      throw new Error("nobody approved", { cause });
    });
  });
  await client.invoke({ graph, thread: "lapse", input: {} });
  await assert.rejects(ended("lapse"), { code: "DEADLINE_PASSED", message: /nobody approved/ });
  await assert.rejects(client.invoke({ graph, input: { value: 1 }, timeout: 50 }), { code: "DEADLINE_PASSED" });
  const { notBefore } = await client.start({ graph, thread: "later", input: {}, delay: 3_600_000, priority: -1 });
  assert.ok(notBefore > new Date());
  assert.deepEqual((await client.getThread("later")).delayedUntil, notBefore);
});

test("a schedule is created, changed, listed and deleted", async (t) => {
  const graph = await graphOf(t, "double", ({ value }) => ({ value: value * 2 }));
  const endsAt = new Date("2100-01-01T00:00:00Z");
  const run = { graph, thread: "ticks", input: { value: 1 } };
  const made = await client.createSchedule({ expression: "@daily", timeZone: "Asia/Tokyo", endsAt, paused: true, run });
  assert.deepEqual([made.endsAt, made.nextTickAt], [endsAt, undefined]);
  const changes = { expression: "* * * * * *", paused: false, endsAt: null, run: { input: { value: 2 } } };
  await client.updateSchedule(made.id, changes);
  const tick = await until(async () => (await client.getSchedule(made.id)).lastTick);
  assert.equal((await client.join("ticks", tick.runId)).output.value, 4);
  const [listed] = await collect(client.schedules());
  assert.deepEqual([listed.timeZone, listed.endsAt], ["Asia/Tokyo", undefined]);
  await client.deleteSchedule(made.id);
  await assert.rejects(client.getSchedule(made.id), { code: "NOT_FOUND" });
  await assert.rejects(client.createSchedule({ expression: "@daily", endsAt: "soon", run }), /must be a Date/);
});

test("a webhook is listed and sent again, and its secret can be replaced", async (t) => {
  const graph = await graphOf(t, "report", () => ({ value: 1 }));
  const ids = [];
  const receiver = createServer((request, response) => {
    ids.push(request.headers["webhook-id"]);
    response.end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  t.after(() => receiver.close());
  const thread = "hooked";
  await client.invoke({ graph, thread, input: {}, webhook: `http://127.0.0.1:${receiver.address().port}` });
  const { id } = await until(async () => (await collect(client.deliveries({ thread, status: "delivered" })))[0]);
  await client.resend(id);
  await until(() => ids.length === 2);
  assert.deepEqual(ids, [id, id]);
  const secret = `whsec_${Buffer.alloc(32, "k").toString("base64")}`;
  await client.setWebhookSecret(secret);
  assert.equal(await client.webhookSecret(), secret);
});

test("a limit holds a task back until it is deleted", async (t) => {
  const graph = await graphOf(t, "scarce", () => ({ value: 1 }));
  await client.setLimit({ name: "slow", node: "scarce", total: { rate: 1, per: 3_600_000 } });
  await client.invoke({ graph, input: {} });
  await client.start({ graph, thread: "held", input: {} });
  const { limit } = await until(async () => (await client.limits()).find(({ waiting }) => waiting === 1));
  assert.deepEqual([limit.node, limit.tool, limit.total.per], ["scarce", undefined, 3_600_000]);
  await client.deleteLimit("slow");
  assert.equal(await ended("held"), 1);
  await assert.rejects(client.setLimit({ name: "both", node: "a", tool: "b" }), /only one/);
});
