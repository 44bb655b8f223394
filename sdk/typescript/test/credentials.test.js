import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";
import { join } from "node:path";
import { test } from "node:test";

import { Client, node, Worker } from "stepmesh";

import { Mesh, silent, tempFolder } from "./support.js";

const folder = tempFolder();
const file = (name) => join(folder, name);

/** Writes a self-signed certificate that serves both ends, and is its own authority. */
function issue() {
  execFileSync("openssl", [
    "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", "/CN=mesh.test",
    "-addext", "subjectAltName=DNS:mesh.test", "-keyout", file("key"), "-out", file("cert"),
  ], { stdio: "pipe" });
  return { key: readFileSync(file("key")), cert: readFileSync(file("cert")), ca: readFileSync(file("cert")) };
}

/** An ingress in front of the mesh, which wants a client certificate and `front.token`. */
async function startFront(t, mesh) {
  const upstream = connect(`http://${mesh.address}`).on("error", () => {});
  const sessions = new Set();
  const front = createSecureServer({ ...issue(), requestCert: true, rejectUnauthorized: true });
  front.on("session", (session) => sessions.add(session));
  front.on("stream", (stream, headers) => {
    stream.on("error", () => {});
    if (headers.authorization !== `Bearer ${front.token}`) {
      return stream.respond({ "content-type": "application/grpc", "grpc-status": 16, "grpc-message": "wrong token" }, { endStream: true });
    }
    const call = upstream.request(headers).on("error", () => {});
    let trailers = {};
    call.on("response", (response) => stream.destroyed || stream.respond(response, { waitForTrailers: true }));
    call.on("trailers", (given) => (trailers = given));
    stream.on("wantTrailers", () => stream.sendTrailers(trailers)).on("close", () => call.destroy());
    stream.pipe(call).pipe(stream);
  });
  front.hangUp = () => sessions.forEach((session) => session.destroy());
  t.after(() => (front.close(), front.hangUp(), upstream.destroy()));
  await once(front.listen(0, "127.0.0.1"), "listening");
  return front;
}

test("tokens and certificates are sent, checked, and read again when they change", async (t) => {
  const mesh = await Mesh.start();
  t.after(() => mesh.stop());
  const front = await startFront(t, mesh);
  front.token = "first";
  writeFileSync(file("token"), "\ufefffirst\r\n");
  const options = {
    address: `127.0.0.1:${front.address().port}`, tokenFile: file("token"),
    tlsCaFile: file("cert"), tlsCertFile: file("cert"), tlsKeyFile: file("key"), tlsServerName: "mesh.test",
  };
  const hosted = [node("secure", () => ({ log: ["ran"] }))];

  await assert.rejects(new Client({ ...options, tlsServerName: "other.test" }).graphs(), { code: "UNAVAILABLE", message: /other\.test/ });
  await assert.rejects(new Client({ ...options, tlsCaFile: undefined }).graphs(), { code: "UNAVAILABLE", message: /self.signed/ });
  const wrong = { ...options, tokenFile: undefined, token: "wrong" };
  await assert.rejects(new Client(wrong).graphs(), { code: "UNAUTHENTICATED" });
  await assert.rejects(new Worker(hosted, { ...wrong, logger: silent }).run(), { code: "UNAUTHENTICATED" });

  await mesh.host(t, hosted, options);
  const client = new Client(options);
  t.after(() => client.close());
  const request = { graph: await mesh.chain(["secure"]), input: {} };
  assert.deepEqual((await client.invoke(request)).output.log, ["ran"]);

  writeFileSync(file("token"), (front.token = "second"));
  front.setSecureContext(issue());
  front.hangUp();
  assert.deepEqual((await client.invoke(request)).output.log, ["ran"]);
});
