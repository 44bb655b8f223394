import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, mesh, page, role, sees, useConsole } from "./fixture.js";
import { base64 } from "./support.js";

useConsole({ withPython: false });

const listed = () => role("table", "Threads").locator("a.whole").allInnerTexts();

async function assertFinds(text, threads) {
  await page.goto(`threads?q=${encodeURIComponent(text)}`);
  await page.locator("table, .empty").waitFor();
  assert.deepEqual(await listed(), threads, text);
}

test("a search takes any id, and the metadata of threads and runs as people type it", async () => {
  await mesh.run("counter", "dXNlcg==", { to: 0 }, { threadMetadata: base64({ uid: "1042", plan: "free trial" }) });
  await mesh.run("counter", "team=red", { to: 0 }, { threadMetadata: base64({ uid: 1042 }) });
  await mesh.run("counter", "ordered", { to: 0 }, { metadata: base64({ order: "77" }) });
  for (let i = 0; i < 25; i++) await mesh.run("counter", "ordered", { to: 0 }, { metadata: base64({ turn: i }) });
  const { runs } = await mesh.call("ListRuns", { threadId: "ordered", limit: 100 });
  const first = runs.at(-1);

  await assertFinds("dXNlcg==", ["dXNlcg=="]);
  await assertFinds("team=red", ["team=red"]);
  await assertFinds("uid=1042", ["team=red", "dXNlcg=="]);
  await assertFinds('plan="free trial" uid=1042', ["dXNlcg=="]);
  await assertFinds("TEAM uid=1042", ["team=red"]);
  await assertFinds("uid=104", []);
  await assertFinds(first.checkpointId, ["ordered"]);
  await assertFinds(first.id, ["ordered"]);
  // Runs are stored in the order of their ids, so this one is on the last page that a search reads.
  const { metadata } = runs.toSorted((a, b) => b.id.localeCompare(a.id))[0];
  await assertFinds(Object.entries(JSON.parse(Buffer.from(metadata, "base64")))[0].join("="), ["ordered"]);
  await assertFinds("order=77", ["ordered"]);
  await role("link", "ordered").click();
  await page.waitForURL(new RegExp(`timeline.*run=${first.id}`));
});

test("results stay live, and no row moves under the pointer", async () => {
  await mesh.run("counter", "live-1", { to: 0 });
  await assertFinds("live-", ["live-1"]);
  await role("link", "live-1").hover();
  await mesh.run("counter", "live-2", { to: 0 });
  await mesh.run("counter", "live-1", { to: 1 }, { interruptBefore: ["add"] });
  await sees("paused", role("table", "Threads"));
  assert.deepEqual(await listed(), ["live-1"]);
  await page.mouse.move(0, 0);
  await role("link", "live-2").waitFor();
});

test("going back finds a list as far as it was read", async () => {
  const add = (_, i) => mesh.call("UpdateState", { threadId: `many-${i}`, graph: "counter", asNode: "add" });
  await Promise.all(Array.from({ length: 120 }, add));
  await page.goto("threads");
  await role("button", "Show more threads").click();
  const link = role("table", "Threads").getByRole("link").nth(80);
  await link.scrollIntoViewIfNeeded();
  const place = await link.boundingBox();
  await link.click();
  await becomes("paused");
  await page.goBack();
  await link.waitFor();
  assert.deepEqual(await link.boundingBox(), place);
});

test("what is typed as a view appears keeps its text and the focus", async () => {
  await page.goto("graphs");
  await role("link", "Threads").evaluate((link) => {
    new window.MutationObserver((_, observer) => {
      const box = document.querySelector("input[type=search]");
      if (!box) return;
      observer.disconnect();
      box.focus();
      box.value = "early";
      box.dispatchEvent(new window.Event("input"));
    }).observe(document.body, { childList: true, subtree: true });
    link.click();
  });
  await page.waitForURL(/q=early/);
  assert.equal(await page.evaluate(() => document.activeElement.value), "early");
});
