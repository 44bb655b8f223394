import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { binary, Mesh, Process, tempFolder } from "./support.js";

const run = promisify(execFile);

test("the project of `stepmesh new` installs, compiles and serves its graph", async (t) => {
  const mesh = await Mesh.start();
  t.after(() => mesh.stop());
  const cwd = join(tempFolder(), "My Agent");
  const env = { ...process.env, STEPMESH_ADDRESS: mesh.address };
  const { stderr } = await run(binary, ["new", cwd, "--language", "typescript"]);
  assert.match(stderr, /npm install\n.*apply hello.yaml\n {2}npm start\n/);

  await run("npm", ["install", "--prefer-offline", "--no-audit"], { cwd });
  await run(binary, ["apply", "hello.yaml"], { cwd, env });
  // npm does not pass every signal on to the worker, so the whole group is ended.
  const worker = new Process("npm", ["start"], { cwd, env, detached: true });
  const ended = worker.exited.then(() => assert.fail(worker.lines.join("\n")));
  t.after(() => process.kill(-worker.child.pid, "SIGKILL"));

  const thread = (await mesh.client.putThread()).id;
  const paused = await Promise.race([mesh.client.invoke({ graph: "hello", thread, input: { name: "Ada" } }), ended]);
  assert.equal(paused.run.interrupts[0].value, "How shall I greet Ada?");
  const { output } = await mesh.client.invoke({ thread, resume: "Hello" });
  assert.deepEqual(output.lines, ["Hello, Ada!", "Goodbye."]);
});
