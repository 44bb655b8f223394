// test_check.py runs this, with a mesh at API_URL that trusts pages from PAGE_ADDRESS.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Client } from "@langchain/langgraph-sdk";
import { build } from "esbuild";
import { chromium } from "playwright-core";

const { API_URL, API_KEY, PAGE_ADDRESS, CHROMIUM, PATH } = process.env;
const client = new Client({ apiUrl: API_URL, apiKey: API_KEY });
let browser;
let server;

before(async () => {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const executablePath = CHROMIUM || onPath.find(existsSync);
  assert.ok(
    executablePath,
    "Chromium is not on PATH; install it (apt-get install chromium), or set CHROMIUM to its path",
  );
  const { outputFiles } = await build({ entryPoints: ["page/chat.tsx"], bundle: true, write: false, jsx: "automatic" });
  server = createServer((request, response) => {
    const script = request.url === "/chat.js";
    response.setHeader("Content-Type", `text/${script ? "javascript" : "html"}; charset=utf-8`);
    response.end(script ? outputFiles[0].contents : '<!doctype html><body><script src="/chat.js"></script>');
  }).listen(new URL(`http://${PAGE_ADDRESS}`).port, "127.0.0.1");
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ];
  browser = await chromium.launch({ executablePath, args });
});

after(async () => {
  await browser?.close();
  server?.close();
});

async function eventually(read, wanted) {
  for (const deadline = Date.now() + 90_000; ; await setTimeout(50)) {
    try {
      return assert.deepEqual(await read(), wanted);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

for (const hook of ["runs", "protocol"]) {
  for (const graph of ["python-chat", "go-chat"]) {
    test(`useStream on ${hook}, with ${graph}`, async (t) => {
      const page = await browser.newPage();
      t.after(() => page.close());
      page.setDefaultTimeout(90_000);
      const problems = [];
      page.on("pageerror", (error) => problems.push(error.message));
      page.on(
        "response",
        (response) =>
          response.status() >= 400 &&
          response.status() !== 404 &&
          problems.push(`${response.status()} ${response.url()}`),
      );
      await page.goto(`http://${PAGE_ADDRESS}/?${new URLSearchParams({ api: API_URL, key: API_KEY, graph, hook })}`);
      const type = async (label, text) => {
        await page.getByLabel(label).fill(text);
        await page.getByLabel(label).press("Enter");
      };
      const shows = (...lines) => eventually(() => page.locator("p, output").allTextContents(), lines);
      const thread = () => new URL(page.url()).searchParams.get("thread");

      await type("Message", "hi");
      const greeted = ["human: hi", "ai: you said hi"];
      await shows(...greeted, "ready");

      await type("Message", "ask me");
      await shows(...greeted, "human: ask me", "ready");
      await type("Which colour?", "red");
      const answered = [...greeted, "human: ask me", "ai: you said red"];
      await shows(...answered, "ready");
      assert.equal(await page.getByLabel("Which colour?").count(), 0);

      // The model stops after "hold", so the page can only have these words from tokens.
      await type("Message", "hold still");
      await shows(...answered, "human: hold still", "ai: you said hold ", "busy");
      await page.getByRole("button", { name: "Stop" }).click();
      await eventually(async () => (await client.runs.list(thread()))[0].status, "interrupted");
      await page.reload();
      const stopped = [...answered, "human: hold still"];
      await shows(...stopped, "ready");

      await type("Message", "hold on");
      await shows(...stopped, "human: hold on", "ai: you said hold ", "busy");
      await page.reload();
      await shows(...stopped, "human: hold on", "ai: you said hold ", "busy");
      await client.store.putItem(["released"], thread(), {});
      const finished = [...stopped, "human: hold on", "ai: you said hold on"];
      await shows(...finished, "ready");

      if (hook === "runs") {
        await type("Edit 2", "never mind");
        await shows(...greeted, "human: never mind", "ai: you said never mind", "ready");
        await page.getByRole("button", { name: "Branch 1" }).click();
        await shows(...finished, "ready");
      }
      assert.deepEqual(problems, []);
    });
  }
}
