import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";

import * as grpc from "@grpc/grpc-js";

import { Session } from "../dist/link/session.js";

/** Returns a channel to a server that opens the stream and says nothing. */
async function silentGateway(t) {
  const server = new grpc.Server();
  const same = (bytes) => bytes;
  server.register("/stepmesh.v1.GatewayService/Serve", () => {}, same, same, "bidi");
  const port = await new Promise((resolve) =>
    server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  const channel = new grpc.Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure());
  t.after(() => {
    channel.close();
    server.forceShutdown();
  });
  return channel;
}

for (const [earlierInterval, patience] of [
  [0, 4000],
  [5000, 4000],
  [800, 3200],
  [100, 2000],
]) {
  test(`after a pace of ${earlierInterval} ms, a gateway has ${patience} ms to speak`, async (t) => {
    const channel = await silentGateway(t);
    t.mock.timers.enable({ apis: ["setInterval"] });
    const session = new Session(channel, new grpc.Metadata(), [], earlierInterval, () => {});
    const verdict = session.ended.catch((error) => error.message);
    const after = (ms) => {
      t.mock.timers.tick(ms);
      return Promise.race([verdict, nextTurn("waiting")]);
    };
    assert.equal(await after(patience - 1), "waiting");
    assert.equal(await after(1), "the gateway has gone silent");
  });
}
