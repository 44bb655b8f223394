import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, credentials } from "@grpc/grpc-js";
import { node, Worker } from "stepmesh";

import { freeAddress, gate, Mesh, silent } from "./support.js";

const serving = "0801";
const notServing = "0802";

test("a worker is healthy while it has a gateway and is not draining", async (t) => {
  const mesh = await Mesh.start();
  t.after(() => mesh.stop());
  const listen = await freeAddress();
  const started = gate();
  const finish = gate();
  const stop = new AbortController();
  const waits = node("waits", () => {
    started.open();
    return finish.opened;
  });
  const options = { address: mesh.address, listen: listen.slice(listen.indexOf(":")), logger: silent };
  const worker = new Worker([waits], options);
  const running = worker.run({ signal: stop.signal });
  t.after(() => {
    finish.open();
    stop.abort();
    return running;
  });
  await worker.ready;

  const probe = new Client(listen, credentials.createInsecure());
  t.after(() => probe.close());
  const check = () =>
    new Promise((resolve, reject) => {
      const answered = (error, status) => (error ? reject(error) : resolve(status));
      probe.makeUnaryRequest(
        "/grpc.health.v1.Health/Check",
        Buffer.from,
        (bytes) => bytes.toString("hex"),
        "",
        answered,
      );
    });
  assert.equal(await check(), serving);
  await assert.rejects(new Worker([waits], { ...options, listen }).run(), /cannot listen at .*STEPMESH_WORKER_LISTEN/);

  await mesh.server.kill();
  while ((await check()) !== notServing) await sleep(20);
  await mesh.launch();
  while ((await check()) !== serving) await sleep(20);

  await mesh.client.start({ graph: await mesh.chain(["waits"]), input: {} });
  await started.opened;
  stop.abort();
  assert.equal(await check(), notServing);
  finish.open();
  await running;
  await assert.rejects(check(), /UNAVAILABLE/);
});

test("an address without a port is refused", () => {
  assert.throws(() => new Worker([node("n", () => {})], { listen: "7421" }), /STEPMESH_WORKER_LISTEN/);
});
