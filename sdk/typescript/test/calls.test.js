import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";

import { context, propagation, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { CallError, node, task, tool, ToolResult } from "stepmesh";
import { z } from "zod";

import { collect, gate, Mesh } from "./support.js";

let mesh;
let client;
// The mesh traces runs only when it has a collector.
const collected = [];
const collector = createServer(async (request, response) => {
  collected.push(...(await collect(request)));
  response.end();
  collector.emit("collected");
});
before(async () => {
  await once(collector.listen(0, "127.0.0.1"), "listening");
  process.env.OTEL_EXPORTER_OTLP_ENDPOINT = `http://127.0.0.1:${collector.address().port}`;
  process.env.OTEL_BSP_SCHEDULE_DELAY = "50";
  mesh = await Mesh.start();
  client = mesh.client;
});
after(() => mesh.stop().then(() => collector.close()));

test("calls run once through a pause and a sleep, on a worker with one slot", async (t) => {
  const squared = [];
  const square = task(
    "square",
    (n) => {
      squared.push(n);
      return n * n;
    },
    { pool: "maths" },
  );
  let starts = 0;
  const caller = node("caller", async (_, { call, record, sleep, interrupt }) => {
    starts++;
    const squares = await Promise.all([
      call(square, 2),
      call(square, 2),
      call("square", 3, { pool: "maths" }),
      call(square, starts + 3, { key: "own" }),
    ]);
    const first = await record("first start", starts);
    await sleep(300);
    return { log: [squares, first, await call("ask"), await interrupt("more?")] };
  });
  await mesh.host(t, [caller, square, task("ask", (_, { interrupt }) => interrupt("from a task"))], { slots: 1 });
  const { run } = await client.invoke({ graph: await mesh.chain(["caller"]), thread: "calls", input: {} });
  assert.equal(run.interrupts[0].value, "from a task");
  assert.ok(run.endedAt - run.createdAt >= 300);
  await client.invoke({ thread: "calls", resume: "yes" });
  assert.deepEqual((await client.invoke({ thread: "calls", resume: "no" })).output.log, [
    [4, 4, 9, 16],
    1,
    "yes",
    "no",
  ]);
  assert.deepEqual(squared.sort(), [2, 2, 3, 4]);
});

test("a failed call is retried and then thrown, and one that is never awaited harms nothing", async (t) => {
  const attempts = [];
  const fails = task(
    "fails",
    (label, { info }) => {
      attempts.push(`${label} ${info.attempt}`);
      throw new Error("broken");
    },
    { retry: { maxAttempts: 2, initialInterval: 1 } },
  );
  await mesh.host(t, [
    fails,
    node("catches", async (_, { call }) => {
      const error = await call(fails, "awaited").catch((error) => error);
      call(fails, "dropped");
      return { log: [error instanceof CallError, error.code, error.message.includes("broken")] };
    }),
  ]);
  assert.deepEqual((await client.invoke({ graph: await mesh.chain(["catches"]), input: {} })).output.log, [
    true,
    "NODE_FAILED",
    true,
  ]);
  assert.deepEqual(attempts, ["awaited 1", "awaited 2", "dropped 1", "dropped 2"]);
});

test("a node calls a graph and a tool", async (t) => {
  const child = await mesh.chain(["child"]);
  await mesh.host(t, [
    node("child", ({ value }) => ({ value: value + 1 })),
    tool({ name: "clock", description: "Tells the time" }, () => "noon"),
    node("parent", async (_, { callGraph, callTool, tools }) => ({
      log: [
        (await callGraph(child, { value: 1 })).value,
        (await callTool("clock")).text,
        (await tools(["clock"]))[0].description,
      ],
    })),
  ]);
  assert.deepEqual((await client.invoke({ graph: await mesh.chain(["parent"]), input: {} })).output.log, [
    2,
    "noon",
    "Tells the time",
  ]);
});

test("tools check their arguments by either kind of schema", async (t) => {
  const properties = { a: { type: "integer" }, b: { type: "integer" } };
  const schemas = {
    zod: z.strictObject({ a: z.int(), b: z.int() }),
    json: { type: "object", properties, required: ["a", "b"], additionalProperties: false },
    draft7: {
      $schema: "http://json-schema.org/draft-07/schema#",
      type: "object",
      properties,
      additionalProperties: false,
    },
  };
  await mesh.host(
    t,
    Object.entries(schemas).map(([name, schema]) =>
      tool({ name, description: "Adds", schema }, ({ a, b }) => ({ sum: a + b })),
    ),
  );
  for (const name of Object.keys(schemas)) {
    assert.equal((await client.callTool(name, { a: 1, b: 2 })).text, '{"sum":3}');
    const mistake = await client.callTool(name, { a: "1", b: 1.5, extra: 0 });
    assert.ok(mistake.isError);
    for (const field of [/a: /, /b: /, /extra/]) assert.match(mistake.text, field);
    const [listed] = await client.tools({ names: [name] });
    assert.deepEqual([listed.inputSchema.properties.a.type, listed.pool, listed.workers], ["integer", "tools", 1]);
  }
  assert.equal((await client.callTool("json", { a: 2n ** 60n, b: 2n ** 60n })).text, `{"sum":${2n ** 61n}}`);
});

test("tools give artifacts, fail, time out and keep their concurrency", async (t) => {
  const never = gate().opened;
  let running = 0;
  let most = 0;
  await mesh.host(t, [
    tool(
      { name: "rich", description: "" },
      () =>
        new ToolResult({
          content: [
            { type: "text", text: "a" },
            { type: "text", text: "b" },
          ],
          artifact: [1],
        }),
    ),
    tool({ name: "faulty", description: "" }, () => Promise.reject(new Error("disk on fire"))),
    tool({ name: "stuck", description: "", timeout: 20 }, () => never),
    tool({ name: "pay", description: "", timeout: 20, unsafeToRepeat: true }, () => never),
    tool({ name: "single", description: "", concurrency: 1 }, async (_, { store }) => {
      running += 1;
      most = Math.max(most, running);
      await store.get(["a"], "b");
      running--;
    }),
  ]);
  const rich = await client.callTool("rich");
  assert.deepEqual([rich.text, rich.artifact, rich.isError], ["a\nb", [1], false]);
  await assert.rejects(client.callTool("faulty"), { code: "NODE_FAILED", message: /disk on fire/ });
  await assert.rejects(client.callTool("stuck"), { code: "TIMEOUT" });
  await assert.rejects(client.callTool("pay"), { code: "OUTCOME_UNKNOWN" });
  await Promise.all([1, 2, 3, 4].map(() => client.callTool("single")));
  assert.equal(most, 1);
  await client.deleteTool("rich");
  await assert.rejects(client.callTool("rich"), { code: "NOT_FOUND" });
});

test("a task runs in a span below the mesh's", async (t) => {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  t.after(() => [trace, context, propagation].forEach((api) => api.disable()));
  const tracer = trace.getTracer("test");
  await mesh.host(t, [
    node("traced", async () => {
      await Promise.resolve();
      tracer.startSpan("inner").end();
      throw new TypeError("a secret");
    }),
  ]);
  const graph = await mesh.chain(["traced"]);
  await assert.rejects(client.invoke({ graph, input: {} }));
  const [inner, span] = exporter.getFinishedSpans();
  assert.deepEqual(
    [span.name, span.status, span.attributes["error.type"]],
    ["execute traced", { code: SpanStatusCode.ERROR }, "TypeError"],
  );
  assert.equal(inner.parentSpanContext.spanId, span.spanContext().spanId);
  while (!Buffer.concat(collected).includes(span.parentSpanContext.spanId, "hex")) await once(collector, "collected");
});
