import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Client, node, Worker } from "stepmesh";

import { binary, Mesh, silent, tempFolder } from "./support.js";

const folder = tempFolder();
const file = (name) => join(folder, name);

/** Writes a self-signed certificate that serves both ends, and is its own authority. */
function issue() {
  execFileSync(
    "openssl",
    [
      "req",
      "-x509",
      "-newkey",
      "ec",
      "-pkeyopt",
      "ec_paramgen_curve:P-256",
      "-nodes",
      "-days",
      "2",
      "-subj",
      "/CN=mesh.test",
      "-addext",
      "subjectAltName=DNS:mesh.test",
      "-keyout",
      file("key"),
      "-out",
      file("cert"),
    ],
    { stdio: "pipe" },
  );
}

function tokens(verb, ...args) {
  return execFileSync(binary, ["tokens", verb, file("auth"), ...args], { stdio: "pipe" })
    .toString()
    .trim();
}

test("tokens and certificates are sent, checked, and read again when they change", async (t) => {
  issue();
  writeFileSync(file("token"), `\ufeff${tokens("create", "first", "--role=admin")}\r\n`);
  const reader = tokens("create", "reader", "--role=reader");
  const mesh = await Mesh.start(
    "--auth-file",
    file("auth"),
    "--require-client-cert",
    "--tls-server-name=mesh.test",
    "--tls-ca-file",
    file("cert"),
    "--tls-cert-file",
    file("cert"),
    "--tls-key-file",
    file("key"),
  );
  t.after(() => mesh.stop());
  const options = {
    address: mesh.address,
    tokenFile: file("token"),
    tlsCaFile: file("cert"),
    tlsCertFile: file("cert"),
    tlsKeyFile: file("key"),
    tlsServerName: "mesh.test",
  };
  const hosted = [node("secure", () => ({ log: ["ran"] }))];

  await assert.rejects(new Client({ ...options, tlsServerName: "other.test" }).graphs(), {
    code: "UNAVAILABLE",
    message: /other\.test/,
  });
  await assert.rejects(new Client({ ...options, tlsCaFile: undefined }).graphs(), {
    code: "UNAVAILABLE",
    message: /self.signed/,
  });
  await assert.rejects(new Client({ ...options, tlsCertFile: undefined, tlsKeyFile: undefined }).graphs(), {
    code: "UNAVAILABLE",
  });
  for (const [token, code] of [
    ["wrong", "UNAUTHENTICATED"],
    [reader, "PERMISSION_DENIED"],
  ]) {
    const refused = { ...options, tokenFile: undefined, token };
    await assert.rejects(new Client(refused).putThread(), { code });
    await assert.rejects(new Worker(hosted, { ...refused, logger: silent }).run(), { code });
  }

  await mesh.host(t, hosted, options);
  mesh.client = new Client(options);
  const request = { graph: await mesh.chain(["secure"]), input: {} };
  assert.deepEqual((await mesh.client.invoke(request)).output.log, ["ran"]);

  await mesh.server.kill("SIGTERM");
  tokens("revoke", "first");
  writeFileSync(file("token"), tokens("create", "second", "--role=admin"));
  issue();
  await mesh.launch();
  assert.deepEqual((await mesh.client.invoke(request)).output.log, ["ran"]);
});

test("a token implies its namespace", async (t) => {
  const token = tokens("create", "shop", "--role=admin", "--namespace=shop");
  const mesh = await Mesh.start("--auth-file", file("auth"));
  t.after(() => mesh.stop());
  const implied = new Client({ address: mesh.address, token });
  const named = new Client({ address: mesh.address, token, namespace: "shop" });
  t.after(() => [implied, named].forEach((client) => client.close()));
  await implied.putThread("t");
  assert.equal((await named.getThread("t")).id, "t");
});
