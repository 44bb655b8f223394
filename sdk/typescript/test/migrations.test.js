import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { binary, collect, Mesh, Process, tempFolder } from "./support.js";

const mesh = await Mesh.start();
const { client } = mesh;
after(() => mesh.stop());

const env = { STEPMESH_ADDRESS: mesh.address };

function save(graph) {
  const file = join(tempFolder(), "graph.json");
  writeFileSync(file, JSON.stringify(graph));
  return file;
}

function apply(graph) {
  execFileSync(binary, ["apply", save(graph)], { env: { ...process.env, ...env }, stdio: "pipe" });
}

function graphFile(name, node, type, migrations) {
  return {
    name,
    pool: name,
    channels: { total: { schema: { type } }, note: null },
    nodes: { [node]: null },
    edges: [["__start__", node, "__end__"]],
    migrations,
  };
}

/** Node's arguments for a worker that hosts one node, which asks a question, and the migration `as-money`. */
function workerArguments(pool, node) {
  const code = `
    import { node, serve, task } from "stepmesh";
    const options = { pool: "${pool}" };
    const ask = node("${node}", async (_, { interrupt }) => ({ note: "${node} " + (await interrupt("ok?")) }), options);
    const asMoney = task("as-money", ({ total }) => {
      console.log("migrating");
      if (total < 0) throw new Error("it is negative");
      return { total: { cents: 100 * total } };
    }, options);
    await serve([ask, asMoney]);`;
  return ["--input-type=module", "--eval", code];
}

async function start(t, pool, node) {
  const worker = new Process(process.execPath, workerArguments(pool, node), { env });
  t.after(() => worker.kill());
  await worker.says("worker is ready");
  return worker;
}

async function pause(graph, thread, total) {
  await client.invoke({ graph, thread, input: { total } });
  return (await client.getState(thread)).interrupts[0].id;
}

test("a file's migration runs once, and a renamed node's question is still answered", async (t) => {
  apply(graphFile("orders", "ask", "number"));
  const old = await start(t, "orders", "ask");
  const id = await pause("orders", "by-id", 3);
  await pause("orders", "bare", 4);
  await pause("orders", "faulty", -1);
  await old.kill("SIGTERM");

  const next = graphFile("orders", "approve", "object", [{ name: "as-money", renamed_nodes: { ask: "approve" } }]);
  const script = '"$0" apply "$1" && shift && exec "$@"';
  const command = ["sh", "-c", script, binary, save(next), process.execPath, ...workerArguments("orders", "approve")];
  const check = new Process(binary, ["check-build", "--", ...command], { env });
  assert.equal(await check.exited, 1);
  assert.equal(check.count("2 fit, 1 would break"), 1, check.lines.join("\n"));

  apply(next);
  const worker = await start(t, "orders", "approve");
  const byId = await client.invoke({ thread: "by-id", answers: { [id]: "yes" } });
  assert.deepEqual(byId.output, { total: { cents: 300 }, note: "approve yes" });
  const bare = await client.invoke({ thread: "bare", resume: "no" });
  assert.deepEqual(bare.output, { total: { cents: 400 }, note: "approve no" });

  await client.invoke({ thread: "bare", input: { note: "again" } });
  const history = await collect(client.history("bare"));
  assert.equal(history.filter(({ source }) => source === "migration").length, 1);
  assert.deepEqual(history[0].values.total, { cents: 400 });

  const before = await client.getState("faulty");
  await assert.rejects(client.invoke({ thread: "faulty", resume: "yes" }), /migration "as-money".*it is negative/);
  assert.deepEqual(await client.getState("faulty"), before);
  await worker.kill("SIGTERM");
  assert.equal(worker.count("migrating"), 3);
});

test("a registered spec may only rename, and a run or an edit may name its version", async (t) => {
  const spec = (node, migrations) => ({
    name: "renaming",
    pool: "renaming",
    channels: [{ name: "total" }, { name: "note" }],
    nodes: [
      { name: "__start__", edges: [node] },
      { name: node, hostedByName: true, edges: ["__end__"] },
    ],
    migrations,
  });
  await Promise.all([start(t, "renaming", "ask"), start(t, "renaming", "approve")]);
  const { version } = await client.registerGraph(spec("ask"));
  await pause("renaming", "renamed", 1);
  await client.registerGraph(spec("approve", [{ name: "r", renamedNodes: { ask: "approve" }, onlyRenames: true }]));
  assert.deepEqual((await client.invoke({ thread: "renamed", resume: 1 })).output, { total: 1, note: "approve 1" });

  await client.invoke({ graph: "renaming", version, thread: "old", input: { total: 2 } });
  assert.deepEqual((await client.getState("old")).next, ["ask"]);
  await client.updateState("edited", { graph: "renaming", version, asNode: "__input__", values: { total: 2 } });
  assert.equal((await client.getState("edited")).version, version);
  assert.equal((await client.setCurrentVersion("renaming", version)).pinned, true);
});
