import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { binary, Mesh, tempFolder } from "./support.js";

const run = promisify(execFile);
const root = fileURLToPath(new URL("..", import.meta.url));

test("the README's program runs outside the checkout, from the packed package", async (t) => {
  const mesh = await Mesh.start();
  t.after(() => mesh.stop());
  const cwd = tempFolder();
  // Building again would rewrite files that other tests are loading.
  const packed = await run("npm", ["pack", "--ignore-scripts", "--pack-destination", cwd], { cwd: root });
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", ["install", "--prefer-offline", "--no-audit", "--ignore-scripts", `./${packed.stdout.trim()}`], {
    cwd,
  });
  writeFileSync(join(cwd, "hello.mjs"), /```js\n(.*?)```/s.exec(readFileSync(join(root, "README.md"), "utf8"))[1]);
  const { stdout } = await run(process.execPath, ["hello.mjs"], {
    cwd,
    env: { ...process.env, STEPMESH_ADDRESS: mesh.address },
  });
  assert.equal(stdout, "How shall I greet Ada?\nHello, Ada!\n");
});

test("a worker passes check-worker", async () => {
  const { stdout } = await run(binary, ["check-worker", "--", process.execPath, join(root, "test/echo.js")]);
  assert.match(stdout, /0 failed/);
});
