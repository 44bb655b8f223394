import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const binary = process.env.STEPMESH_BINARY ?? path.join(import.meta.dirname, "../../bin/stepmesh");
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("STEPMESH_")));

export const stepmesh = async (...args) => (await promisify(execFile)(binary, args, { env })).stdout.trim();
export const scratch = () => mkdtemp(path.join(tmpdir(), "stepmesh-console-"));
export const base64 = (json) => Buffer.from(typeof json === "string" ? json : JSON.stringify(json)).toString("base64");

const PATIENCE = Number(process.env.BROWSER_TIMEOUT_MS ?? 90_000);

/** Asks until the answer is true. */
export async function until(holds) {
  const deadline = Date.now() + 2 * PATIENCE;
  while (!(await holds())) {
    assert.ok(Date.now() < deadline, `still waiting for ${holds}`);
    await setTimeout(100);
  }
}

/** Starts `stepmesh dev` on free ports. */
export async function startMesh(flags, variables = {}) {
  assert.ok(existsSync(binary), `there is no ${binary}; run \`make build\``);
  const data = await scratch();
  const child = spawn(
    binary,
    ["dev", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", `--data=${data}`, "--log-level=error", ...flags],
    { env: { ...env, ...variables }, stdio: ["ignore", "pipe", "inherit"] },
  );
  const ended = once(child, "exit");
  process.once("exit", () => child.kill());
  let greeting = "";
  await new Promise((resolve, reject) => {
    child.stdout.on("data", (text) => {
      greeting += text;
      if (greeting.includes("Next,")) resolve();
    });
    ended.then(() => reject(new Error("stepmesh dev ended")));
  });
  const url = new URL(greeting.match(/^ +console +(\S+)/m)[1]);
  return {
    url,
    address: greeting.match(/^ +address +(\S+)/m)[1],
    async call(method, request) {
      const response = await fetch(new URL(`api/${method}`, url), { method: "POST", body: JSON.stringify(request) });
      const body = await response.text();
      assert.ok(response.ok, body);
      return method === "WatchRun" ? body : JSON.parse(body);
    },
    /** Runs a graph until it ends or pauses. */
    async run(graph, threadId, input, more = {}) {
      const { run } = await this.call("StartRun", { run: { graph, threadId, input: base64(input), ...more } });
      await this.call("WatchRun", { threadId, runId: run.id, withoutState: true });
    },
    async status(threadId) {
      return (await this.call("GetThread", { threadId })).thread.status.replace("THREAD_STATUS_", "").toLowerCase();
    },
    /** A thread's state, as JSON text. */
    async state(threadId) {
      return Buffer.from((await this.call("GetState", { threadId })).state.values, "base64").toString();
    },
    async stop() {
      child.kill();
      await ended;
      await rm(data, { recursive: true, force: true });
    },
  };
}

/** Starts a Python worker of the graphs in graphs.py, and waits until it serves them. */
export async function startPython(mesh, variables = {}) {
  const root = path.join(import.meta.dirname, "../..");
  const python = path.join(root, ".tools/venv/bin/python");
  assert.ok(existsSync(python), "there is no Python environment; run `make test-console`");
  const before = new Set((await mesh.call("ListWorkers", {})).workers.map(({ id }) => id));
  const child = spawn(python, ["-m", "stepmesh", "serve", "graphs.py:graphs"], {
    cwd: import.meta.dirname,
    env: {
      ...env,
      PYTHONPATH: path.join(root, "sdk/python/src"),
      STEPMESH_ADDRESS: mesh.address,
      ...variables,
    },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const ended = once(child, "exit");
  process.once("exit", () => child.kill("SIGKILL"));
  let log = "";
  child.stderr.on("data", (text) => {
    log += text;
  });
  const serves = ({ id, hosted }) => !before.has(id) && hosted.some(({ graph }) => graph === "py-invoke");
  async function kill() {
    child.kill("SIGKILL");
    await ended;
  }
  try {
    await until(async () => {
      assert.equal(child.exitCode, null, log);
      return (await mesh.call("ListWorkers", {})).workers.some(serves);
    });
  } catch (error) {
    await kill();
    throw error;
  }
  return { kill };
}

/** Starts a Redis on a socket of its own. `command` runs redis-cli on it. */
export async function startRedis() {
  const tool = (name) => path.join(import.meta.dirname, "../../.tools/bin", name);
  assert.ok(existsSync(tool("redis-server")), "there is no redis-server; run `make test-tools`");
  const folder = await scratch();
  const socket = path.join(folder, "redis.sock");
  const child = spawn(tool("redis-server"), ["--port", "0", "--unixsocket", socket, "--save", "", "--dir", folder]);
  const ended = once(child, "exit");
  process.once("exit", () => child.kill());
  let log = "";
  await new Promise((resolve, reject) => {
    child.stdout.on("data", (text) => {
      log += text;
      if (/ready to accept connections/i.test(log)) resolve();
    });
    ended.then(() => reject(new Error(`redis-server ended: ${log}`)));
  });
  return {
    url: `unix://${socket}`,
    command: async (...words) => (await promisify(execFile)(tool("redis-cli"), ["-s", socket, ...words])).stdout,
    async stop() {
      child.kill();
      await ended;
      await rm(folder, { recursive: true, force: true });
    },
  };
}

export function startBrowser() {
  const onPath = process.env.PATH.split(path.delimiter).flatMap((dir) =>
    ["chromium", "chromium-browser", "google-chrome"].map((name) => path.join(dir, name)),
  );
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "Chromium is not on PATH; install it (apt-get install chromium), or name it in CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Opens a page that notes uncaught errors, breaches of the content security policy, and requests to other hosts. */
export async function openPage(browser, mesh, options = {}) {
  const page = await browser.newPage({ baseURL: mesh.url.href, viewport: { width: 1360, height: 850 }, ...options });
  page.setDefaultTimeout(PATIENCE);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  const isForeign = (url) => url.protocol.startsWith("http") && url.host !== mesh.url.host;
  page.on("request", (request) => isForeign(new URL(request.url())) && faults.push(request.url()));
  return { page, faults };
}
