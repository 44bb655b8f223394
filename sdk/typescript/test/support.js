import { spawn } from "node:child_process";
import { randomInt, randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { Client, Worker } from "stepmesh";

export const binary =
  process.env.STEPMESH_TEST_BINARY ?? fileURLToPath(new URL("../../../bin/stepmesh", import.meta.url));
if (!existsSync(binary)) throw new Error(`${binary} is missing; run \`make build\``);
for (const name of Object.keys(process.env)) if (name.startsWith("STEPMESH_")) delete process.env[name];

const children = new Set();
const folders = [];
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});
process.on("SIGTERM", () => process.exit(1));

export function tempFolder() {
  folders.push(mkdtempSync(join(tmpdir(), "stepmesh-")));
  return folders.at(-1);
}

/** A process whose output, on both streams, is kept by line. */
export class Process extends EventEmitter {
  lines = [];

  constructor(command, args, options = {}) {
    super();
    this.child = spawn(command, args, { ...options, env: { ...process.env, ...options.env } });
    children.add(this.child);
    this.exited = once(this.child, "close").then(([code, signal]) => code ?? signal);
    for (const input of [this.child.stdout, this.child.stderr]) {
      createInterface({ input }).on("line", (line) => this.lines.push(line) && this.emit("line"));
    }
  }

  count(text) {
    return this.lines.filter((line) => line.includes(text)).length;
  }

  async says(text, times = 1) {
    const died = this.exited.then(() => true);
    while (this.count(text) < times) {
      if (await Promise.race([once(this, "line").then(() => false), died])) {
        throw new Error(`it ended without "${text}":\n${this.lines.join("\n")}`);
      }
    }
  }

  kill(signal = "SIGKILL") {
    this.child.kill(signal);
    return this.exited;
  }
}

/** Below the ports of outgoing connections, one of which could take it before a server does. */
export async function freeAddress() {
  for (let attempt = 0; attempt < 200; attempt++) {
    const port = randomInt(12000, 32000);
    const server = createServer().listen(port, "127.0.0.1");
    if (
      await once(server, "listening").then(
        () => once(server.close(), "close"),
        () => false,
      )
    ) {
      return `127.0.0.1:${port}`;
    }
  }
  throw new Error("no free loopback port");
}

/** Starts the binary, and waits until it takes connections. */
export async function startServer(address, ...args) {
  const server = new Process(binary, [...args, "--listen", address]);
  for (; server.child.exitCode === null; await sleep(20)) {
    const socket = connect(Number(address.split(":")[1]), "127.0.0.1");
    if (
      await once(socket, "connect").then(
        () => socket.destroy(),
        () => false,
      )
    ) {
      return server;
    }
  }
  throw new Error(`stepmesh ${args[0]} did not start:\n${server.lines.join("\n")}`);
}

export const silent = { info() {}, warn() {} };

const channels = [
  { name: "log", reducer: "append", initial: [] },
  { name: "value" },
  { name: "messages", reducer: "messages" },
];

/** `stepmesh dev`, with a client. */
export class Mesh {
  static async start(...flags) {
    const mesh = new Mesh();
    mesh.address = await freeAddress();
    mesh.args = ["dev", "--http=", "--no-sync", "--data", tempFolder(), ...flags];
    await mesh.launch();
    mesh.client = new Client({ address: mesh.address });
    return mesh;
  }

  async launch() {
    this.server = await startServer(this.address, ...this.args);
  }

  stop() {
    this.client.close();
    return this.server.kill();
  }

  /** Registers a new graph whose nodes, given as names or specs, run one after another. */
  async chain(nodes, more = {}) {
    const specs = nodes.map((node) => (typeof node === "string" ? { name: node } : node));
    const linked = [{ name: "__start__" }, ...specs].map((spec, i) => ({
      hostedByName: i > 0 && !spec.subgraph,
      edges: [specs[i]?.name ?? "__end__"],
      ...spec,
    }));
    const name = `g-${randomUUID()}`;
    await this.client.registerGraph({ name, channels, nodes: linked, ...more });
    return name;
  }

  /** Runs a worker in this process until the test ends. */
  async host(t, definitions, options = {}) {
    const worker = new Worker(definitions, { address: this.address, logger: silent, drainTimeout: 0, ...options });
    const stop = new AbortController();
    const running = worker.run({ signal: stop.signal });
    t.after(() => {
      stop.abort();
      return running;
    });
    await worker.ready;
    return worker;
  }
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
