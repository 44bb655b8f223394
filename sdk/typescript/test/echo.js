// The worker that `stepmesh check-worker` asks for.

import { node, serve } from "stepmesh";

await serve([
  node("echo", (input) => {
    const value = input?.input === undefined ? input : input.input;
    if (value === "fail") throw new Error("asked to fail");
    return { output: value };
  }),
  node("wait", async ({ input }, { waitForEvent }) => ({ output: await waitForEvent(input) })),
  node("ask", async ({ input }, { interrupt }) => ({
    output: await interrupt("ok?", { timeout: 50, default: input === "fail" ? undefined : input }),
  })),
]);
