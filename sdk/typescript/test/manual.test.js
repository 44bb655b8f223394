import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import ts from "typescript";

const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));

test("the manual's TypeScript passes the type checker", () => {
  const pages = ["typescript", "shipping"].map((page) => readFileSync(pathOf(`../../../docs/${page}.md`), "utf8"));
  const blocks = [...pages.join("\n").matchAll(/^```ts\n(.*?)^```/gms)];
  assert.ok(blocks.length > 0);
  // They are checked as if they were files of this folder, from where the package finds itself by name.
  const files = new Map(blocks.map(([, code], i) => [pathOf(`block${i + 1}.ts`), code]));
  const options = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2023,
    lib: ["lib.es2023.d.ts"],
    types: ["node"],
  };
  const host = ts.createCompilerHost(options);
  host.readFile = (name) => files.get(name) ?? ts.sys.readFile(name);
  const program = ts.createProgram([...files.keys()], options, host);
  assert.equal(ts.formatDiagnostics(ts.getPreEmitDiagnostics(program), host), "");
});
