import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { node } from "stepmesh";

import { Mesh } from "./support.js";

let mesh;
before(async () => {
  mesh = await Mesh.start();
});
after(() => mesh.stop());

const none = { cacheReadTokens: 0, cacheCreationTokens: 0, reasoningTokens: 0 };

test("reported calls and LangChain's messages count towards a run, its thread and its budget", async (t) => {
  const reports = node("reports", (_, { reportUsage }) => {
    reportUsage({ model: "own", inputTokens: 9, outputTokens: 4, cacheReadTokens: 2 });
    return {};
  });
  const message = {
    role: "assistant",
    content: "Hi",
    usage_metadata: { input_tokens: 7, output_tokens: 1 },
    response_metadata: { model_provider: "openai", model_name: "small" },
  };
  await mesh.host(t, [reports, node("writes", () => ({ messages: [message] }))]);
  const graph = await mesh.chain(["reports", "writes"]);
  const own = { ...none, model: "own", calls: 1, inputTokens: 9, outputTokens: 4, cacheReadTokens: 2 };
  const written = { ...none, model: "openai:small", calls: 1, inputTokens: 7, outputTokens: 1 };

  const limited = mesh.client.invoke({ graph, thread: "usage", input: {}, tokenBudget: 10 });
  await assert.rejects(limited, { code: "TOKEN_BUDGET_SPENT" });
  assert.deepEqual((await mesh.client.invoke({ thread: "usage" })).run.usage, [written]);
  assert.deepEqual((await mesh.client.getThread("usage")).usage, [written, own]);
});
