// The worker that `stepmesh check-worker` asks for.

import { node, serve } from "stepmesh";

await serve([
  node("echo", (input) => {
    const value = input?.input === undefined ? input : input.input;
    if (value === "fail") throw new Error("asked to fail");
    return { output: value };
  }),
]);
