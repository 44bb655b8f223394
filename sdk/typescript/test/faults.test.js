import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { Client, node } from "stepmesh";

import { collect, freeAddress, Mesh, Process, startServer } from "./support.js";

async function startMesh(t, ...flags) {
  const mesh = await Mesh.start("--lease=1s", ...flags);
  t.after(() => mesh.stop());
  return mesh;
}

async function startWorker(t, gateways, env = {}) {
  const worker = new Process(process.execPath, [fileURLToPath(new URL("worker.js", import.meta.url))], {
    env: { STEPMESH_GATEWAY: gateways, ...env },
  });
  t.after(() => worker.kill());
  await worker.says("worker is ready");
  worker.go = () => worker.child.stdin.write("\n");
  return worker;
}

/** Streams `before → waits`, breaks something during `waits`, and checks that all happened once. */
async function survives(mesh, worker, fault) {
  const events = [];
  for await (const event of mesh.client.stream({
    graph: await mesh.chain(["before", "waits"]),
    input: {},
    modes: ["custom"],
  })) {
    events.push(event);
    if (event.data === "first") await fault();
  }
  assert.deepEqual(
    events.filter(({ kind }) => kind !== "waiting").map(({ kind, data }) => data ?? kind),
    ["run", "first", "second", { log: ["before", "waits", 1] }],
  );
  await worker.says("started child");
  assert.deepEqual(
    ["before", "waits", "child"].map((name) => worker.count(`started ${name}`)),
    [1, 1, 1],
  );
}

describe("a node starts once", { concurrency: 3 }, () => {
  test("when it blocks the event loop for several grace periods, and its worker gets SIGTERM", async (t) => {
    const mesh = await startMesh(t, "--grace=3s");
    const worker = await startWorker(t, mesh.address);
    const result = mesh.client.invoke({ graph: await mesh.chain(["blocks"]), input: { value: 10_000 } });
    await worker.says("started blocks");
    await mesh.host(t, [node("blocks", () => ({ log: ["started again"] }))]);
    assert.equal(await worker.kill("SIGTERM"), 0);
    assert.deepEqual((await result).output.log, ["blocks"]);
    assert.equal(worker.count("started blocks"), 1);
  });

  test("when `stepmesh dev` is killed and restarted", async (t) => {
    const mesh = await startMesh(t);
    const worker = await startWorker(t, mesh.address);
    const impatient = new Client({ address: mesh.address, patience: 100 });
    await impatient.graphs();
    await survives(mesh, worker, async () => {
      await mesh.server.kill();
      worker.go();
      await assert.rejects(impatient.graphs(), { code: "UNAVAILABLE" });
      const listed = collect(mesh.client.threads());
      await sleep(1500);
      await mesh.launch();
      await listed;
    });
  });

  for (const signal of ["SIGKILL", "SIGSTOP", "SIGTERM"]) {
    test(`when its gateway gets ${signal}`, async (t) => {
      const mesh = await startMesh(t, "--grace=4s");
      const addresses = [await freeAddress(), await freeAddress()];
      const startGateway = async (address) => {
        const gateway = await startServer(address, "nodeworker", "--address", mesh.address);
        t.after(() => gateway.kill());
        return gateway;
      };
      const first = await startGateway(addresses[0]);
      const worker = await startWorker(t, addresses.join(","));
      await startGateway(addresses[1]);
      await survives(mesh, worker, () => {
        first.kill(signal);
        return worker.go();
      });
    });
  }
});

describe("a worker that gets SIGTERM", { concurrency: 2 }, () => {
  test("finishes its task, and exits", async (t) => {
    const mesh = await startMesh(t);
    const worker = await startWorker(t, mesh.address);
    const result = mesh.client.invoke({ graph: await mesh.chain(["quiet", "before"]), input: {} });
    await worker.says("started quiet");
    const exited = worker.kill("SIGTERM");
    await worker.says("draining");
    await mesh.host(t, [node("before", () => ({ log: ["elsewhere"] }))]);
    worker.go();
    assert.equal(await exited, 0);
    assert.deepEqual((await result).output.log, [1, "elsewhere"]);
  });

  test("hands back what outlasts the drain timeout, and exits though code ignores its signal", async (t) => {
    const mesh = await startMesh(t, "--grace=60s");
    const worker = await startWorker(t, mesh.address, { STEPMESH_DRAIN_TIMEOUT: "100ms" });
    await mesh.client.start({ graph: await mesh.chain(["deaf"]), input: {} });
    const result = mesh.client.invoke({
      graph: await mesh.chain(["quiet"]),
      input: {},
      signal: AbortSignal.timeout(40_000),
    });
    await Promise.all([worker.says("started quiet"), worker.says("started deaf")]);
    await mesh.host(t, [node("quiet", (_, { info }) => ({ log: ["elsewhere", info.attempt] }))]);
    assert.equal(await worker.kill("SIGTERM"), 0);
    assert.deepEqual((await result).output.log, ["elsewhere", 1]);
  });
});

test("a pause that nothing awaits spares the process, and another stray rejection does not", async (t) => {
  const mesh = await startMesh(t);
  const worker = await startWorker(t, mesh.address);
  const graph = await mesh.chain(["asks"]);
  const { run } = await mesh.client.invoke({ graph, thread: "t", input: { value: "second" } });
  const answers = Object.fromEntries(run.interrupts.map(({ id, value }) => [id, value]));
  assert.deepEqual((await mesh.client.invoke({ thread: "t", answers })).output.log, ["first!", "second!"]);
  await mesh.client.start({ graph, input: { value: "bug" } });
  await worker.says("a stray rejection");
  assert.notEqual(await worker.exited, 0);
});
