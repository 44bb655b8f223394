import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { node } from "stepmesh";

import { Mesh, Process } from "./support.js";

test("a worker whose event loop is blocked keeps its task, and gets no more", async (t) => {
  const mesh = await Mesh.start();
  t.after(() => mesh.stop());
  const worker = new Process(process.execPath, [fileURLToPath(new URL("worker.js", import.meta.url))], {
    env: { STEPMESH_GATEWAY: mesh.address },
  });
  t.after(() => worker.kill());
  await worker.says("worker is ready");
  await mesh.client.start({ graph: await mesh.chain(["blocks"]), input: { value: 600_000 } });
  await mesh.host(t, [node("before", () => ({ log: ["elsewhere"] }))]);
  await worker.says("started blocks");
  await sleep(100); // a worker that has just answered is not probed again
  const graph = await mesh.chain(["before"]);
  for (let run = 0; run < 20; run++) {
    const { output } = await mesh.client.invoke({ graph, input: {}, signal: AbortSignal.timeout(30_000) });
    assert.deepEqual(output.log, ["elsewhere"]);
  }
});
