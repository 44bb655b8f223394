import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { Command, node, Send } from "stepmesh";

import { collect, gate, Mesh } from "./support.js";

let mesh;
let client;
before(async () => {
  mesh = await Mesh.start();
  client = mesh.client;
});
after(() => mesh.stop());

const logs = (name) => node(name, (input) => ({ log: [input?.sent ?? name] }));
const unlinked = (...names) => names.map((name) => ({ name, edges: [] }));

async function pastTasks(thread, checkpointNs) {
  const states = await collect(client.history(thread, { checkpointNs }));
  return states.reverse().flatMap(({ tasks }) => tasks.filter((task) => task.node !== "__start__"));
}

test("history keeps results, failures and answers", async (t) => {
  await mesh.host(t, [
    node("plan", ({ value }) => new Command({ goto: new Send("ask", value) })),
    node("ask", async (question, context) => {
      if (!question) throw new RangeError("nothing to ask");
      return { log: [await context.interrupt(question)] };
    }),
  ]);
  const graph = await mesh.chain(unlinked("plan", "ask"));
  await assert.rejects(client.invoke({ graph, thread: "past", input: { value: "" } }), /nothing to ask/);
  await client.invoke({ graph, thread: "past", input: { value: "why" } });
  const { stamp: ifUnchanged } = await client.getState("past");
  await client.invoke({ thread: "past", resume: "tea", ifUnchanged, decider: "Ada" });
  await assert.rejects(client.invoke({ thread: "past", resume: "coffee", ifUnchanged }), { code: "STALE" });
  await assert.rejects(client.updateState("past", { values: { value: "x" }, ifUnchanged }), { code: "STALE" });

  const [plan, failed, , answered] = await pastTasks("past");
  assert.deepEqual([plan.send, failed.send, failed.result, failed.error.type], [undefined, 0, undefined, "RangeError"]);
  const [attempt] = failed.attempts;
  assert.deepEqual([attempt.number, attempt.worker], [1, (await client.workers()).workers[0].id]);
  assert.ok(plan.attempts[0].endedAt <= attempt.startedAt && attempt.startedAt <= attempt.endedAt);
  assert.match(attempt.error.trace, /history\.test\.js/);
  assert.deepEqual(answered.result, { log: ["tea"] });
  assert.deepEqual(
    answered.questions.map(({ interrupt, answer, decider }) => [interrupt.value, answer, decider.name]),
    [["why", "tea", "Ada"]],
  );
});

test("a called graph is read and edited", async (t) => {
  const helper = await mesh.chain(["wait"]);
  await mesh.host(t, [
    node("call", async (_, context) => ({ value: (await context.callGraph(helper, {})).log })),
    node("wait", async (_, context) => ({ log: [await context.interrupt("?")] })),
  ]);
  await client.invoke({ graph: await mesh.chain(["call"]), thread: "nested", input: {} });
  const top = await client.getState("nested", { subgraphs: true });
  const [{ calls, state }] = top.tasks;
  const ns = state.checkpoint.ns;
  assert.deepEqual([calls[0].node, calls[0].checkpointNs, state.around], [helper, ns, [top.checkpoint]]);
  await client.updateState("nested", { values: { log: ["edit"] }, asNode: "wait", checkpoint: { ns } });
  assert.deepEqual((await client.invoke({ thread: "nested" })).output.value, ["edit"]);
  assert.deepEqual((await pastTasks("nested", ns))[0].result, { log: ["edit"] });
});

test("each form of edit", async (t) => {
  await mesh.host(t, [logs("a"), logs("b")]);
  const graph = await mesh.chain(unlinked("a", "b"));
  const logAfter = async (request) => (await client.invoke({ thread: "edits", ...request })).output.log;
  await client.updateState("edits", { graph, values: { log: ["in"] }, asNode: "__input__" });
  assert.deepEqual(await logAfter(), ["in", "a"]);
  const beside = [{ asNode: "b", values: { log: [2] }, goto: new Send("b", { sent: "sent" }) }];
  const both = await client.updateState("edits", { values: { log: [1] }, asNode: "a", goto: "a", beside });
  assert.deepEqual((await client.getState("edits")).next, ["a", "b"]);
  await client.updateState("edits", { asNode: "__end__" });
  assert.deepEqual((await client.getState("edits")).next, []);
  await client.updateState("edits", { asNode: "__copy__", checkpoint: both });
  assert.deepEqual(await logAfter(), ["in", "a", 1, 2, "a", "sent"]);
  assert.deepEqual(await logAfter({ graph, thread: "new", update: { log: [0] }, goto: "b" }), [0, "a", "b"]);
  await assert.rejects(client.updateState("edits", { asNode: "a", beside: beside[0] }), /"beside" must be an array/);
  await assert.rejects(client.updateState("edits", { asNode: "a", beside: [{ node: "b" }] }), /no option "node"/);
});

test("a drain pauses after the running node", async (t) => {
  const entered = gate();
  const released = gate();
  const slow = node("slow", async () => {
    entered.open();
    await released.opened;
    return { log: ["slow"] };
  });
  await mesh.host(t, [slow, logs("then")]);
  const { id } = await client.start({ graph: await mesh.chain(["slow", "then"]), thread: "drained", input: {} });
  await entered.opened;
  await client.drain("drained", id, { reason: "deploy" });
  released.open();
  const { run, output } = await client.join("drained", id);
  assert.deepEqual([run.status, run.drained, output.log], ["paused", "deploy", ["slow"]]);
  assert.deepEqual((await client.invoke({ thread: "drained" })).output.log, ["slow", "then"]);
});
