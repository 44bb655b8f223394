// A worker process for the tests of faults. A line on its input lets waiting nodes go on.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import { node, serve, task } from "stepmesh";

const go = (signal) => once(process.stdin, "data", { signal });
process.stdin.resume().on("end", () => process.exit(1));

await serve([
  node("blocks", ({ value }) => {
    console.log("started blocks");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, value);
    return { log: ["blocks"] };
  }),
  node("before", () => {
    console.log("started before");
    return { log: ["before"] };
  }),
  task("child", (text) => {
    console.log("started child");
    return text;
  }),
  node("waits", async (_, { emit, call, signal, info }) => {
    await emit("first");
    console.log("started waits");
    await go(signal);
    await emit("second");
    return { log: [await call("child", "waits"), info.attempt] };
  }),
  node("quiet", async (_, { signal, info }) => {
    console.log("started quiet");
    await go(signal);
    return { log: [info.attempt] };
  }),
  node("asks", async ({ value }, { interrupt }) => {
    const ask = async (question) =>
      question === "bug" ? Promise.reject(new Error("a stray rejection")) : `${await interrupt(question)}!`;
    const first = ask("first");
    const second = ask(value);
    return { log: [await first, await second] };
  }),
  node("deaf", () => {
    console.log("started deaf");
    return sleep(600_000);
  }),
]);
process.stdin.unref();
