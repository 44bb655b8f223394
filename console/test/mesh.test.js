import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, becomes, cli, mesh, openTab, page, python, role, sees, useConsole } from "./fixture.js";
import { base64, startMesh, startPython, startRedis, until } from "./support.js";

useConsole();

const rowOf = (text) => page.getByRole("row").filter({ hasText: text });
const confirmNext = () => page.once("dialog", (dialog) => dialog.accept());

test("a busy thread lights its node, says why it waits, and can be cancelled", async () => {
  await page.goto("graph?name=counter&thread=slow");
  await role("textbox", "to").fill("40");
  await role("textbox", "pause_ms").fill("300000");
  await role("combobox", "spread").selectOption("Yes");
  await role("button", "Start run").click();
  await role("img", "add, running").waitFor();
  await sees('for a free slot in pool "default"');

  await role("link", "Workers").click();
  await role("listitem", "Pool default")
    .filter({ hasText: /Running32Backlog8/ })
    .waitFor();
  await role("table", "Tools").getByText("lookup_order").waitFor();
  await role("link", "slow").click();
  await role("button", "Cancel run").click();
  await becomes("cancelled");
  assert.equal((await mesh.call("ListRuns", { threadId: "slow" })).runs[0].status, "RUN_STATUS_CANCELLED");
});

test("a deadline and an awaited event are listed, and the event is sent", async () => {
  await page.goto("waiting");
  await sees(/in 2[34] hours|tomorrow/, rowOf("parcel-b2"));
  await role("link", "parcel-b2").click();
  await sees("Lapses ");
  await role("combobox", "Answer").selectOption("No");
  await role("button", "Send answer").click();
  await role("region", "Event delivered").waitFor();
  await role("link", "Waiting").click();
  await sees("The event delivered, with the key B2", rowOf("parcel-b2"));
  await page.goBack();
  await role("textbox", "Data").fill('"Ada"');
  await role("button", "Send the event").click();
  await becomes("idle");
  assert.equal(JSON.parse(await mesh.state("parcel-b2")).signed_by, "Ada");
});

test("a schedule is paused, resumed and deleted", async () => {
  const isPaused = async () => (await mesh.call("ListSchedules", {})).schedules[0].paused;
  await page.goto("schedules");
  await role("button", "Pause").click();
  await until(isPaused);
  await role("button", "Resume").click();
  await until(async () => !(await isPaused()));
  confirmNext();
  await role("button", "Delete").click();
  await sees("No schedules");
});

test("a limit is changed, and shows what it holds back", async () => {
  await page.goto("limits");
  await role("button", "Add a limit").click();
  await role("textbox", "name").fill("adds");
  await role("textbox", "node").fill("add");
  await role("textbox", "concurrency").first().fill("5");
  await assertAccessible();
  await role("button", "Save the limit").click();
  await role("button", "Change", rowOf("adds")).click();
  await role("textbox", "concurrency").first().fill("1");
  await role("button", "Save the limit").click();
  await sees("1 at once", rowOf("adds"));
  const input = base64({ to: 3, spread: true, pause_ms: 300_000 });
  const { run } = await mesh.call("StartRun", { run: { graph: "counter", threadId: "limited", input } });
  await rowOf("adds").locator("[data-heading=Waiting]", { hasText: "2" }).waitFor();
  await mesh.call("CancelRun", { threadId: "limited", runId: run.id });
  confirmNext();
  await role("button", "Delete", rowOf("adds")).click();
  await until(async () => (await mesh.call("ListLimits", {})).limits.length === 1);
});

test("a webhook's delivery is listed, and sent again", async () => {
  const lastTry = async () => (await mesh.call("ListDeliveries", {})).deliveries[0].lastTryAt;
  await page.goto("webhooks");
  await sees("delivered", rowOf("parcel-c3"));
  const first = await lastTry();
  await role("button", "Send again").click();
  await until(async () => (await lastTry()) > first);
  await role("button", "Failed").click();
  await sees("No deliveries");
});

test("the long-term store is browsed and searched, and an item is deleted", async () => {
  await page.goto("store");
  await role("link", "customers").click();
  await role("link", "grace").waitFor();
  assert.equal(await rowOf("refunds").count(), 0);
  await role("searchbox", "Search the store").fill("FREE");
  await rowOf("ada").waitFor({ state: "detached" });
  confirmNext();
  await role("button", "Delete", rowOf("grace")).click();
  await sees("No item matches");
  await role("button", "Meaning").click();
  await page.getByRole("alert").filter({ hasText: /index/i }).waitFor();
});

test("a lost worker shows in the timeline and the pool, and the next release strands a thread", async (t) => {
  await mesh.run("py-ask", "left-behind", {});
  const { run } = await mesh.call("StartRun", { run: { graph: "py-linger", threadId: "orphan", input: base64({}) } });
  const workers = await openTab(t, "workers");
  const hosting = workers.getByRole("row").filter({ hasText: `py-linger ${run.version}` });
  await hosting.waitFor();
  await page.goto("thread/timeline?id=orphan");
  await page.getByRole("treeitem", { name: /^linger running/ }).waitFor();

  await python.kill();
  await page.getByRole("treeitem", { name: /^linger lost/ }).waitFor();
  await sees("gone", hosting);
  await sees("No worker serves the current version of", workers);
  await role("listitem", "Pool default", workers).locator(".badge.failed").waitFor();
  await mesh.call("CancelRun", { threadId: "orphan", runId: run.id });

  const next = await startPython(mesh, { RELEASE: "2" });
  t.after(() => next.kill());
  await page.goto("releases");
  await sees("1 worker", rowOf("py-ask").filter({ has: page.locator(".tag.accent") }));
  await role("link", "1 stranded").click();
  await role("link", "left-behind").click();
  await sees(/The thread is stranded[^]+lacks node "ask"/);
  await assertAccessible();
  assert.match(await cli("why", "left-behind"), /does not fit version/);
  assert.match(await cli("doctor").catch(({ stdout }) => stdout), /would refuse at least 1 thread/);
});

test("a store that is filling up or full is announced in every view", async (t) => {
  const redis = await startRedis();
  const onRedis = await startMesh([`--redis=${redis.url}`]);
  t.after(async () => {
    await onRedis.stop();
    await redis.stop();
  });
  const tab = await openTab(t, "graphs", onRedis);
  const warning = role("status", "Space in the store", tab);
  const limitTo = (mebibytes) => redis.command("config", "set", "maxmemory", `${mebibytes}mb`);
  // Beside this much, what the mesh itself stores hardly counts.
  await redis.command("setrange", "ballast", String(64 << 20), "x");
  const used = Number((await redis.command("info", "memory")).match(/used_memory:(\d+)/)[1]) >> 20;

  await limitTo(Math.round(used / 0.82));
  await tab.goto("graphs");
  await warning.getByText("The store is filling up", { exact: true }).click();
  await warning.getByText("stepmesh threads delete THREAD").waitFor();
  await assertAccessible(tab);

  await limitTo(used - 1);
  await tab.goto("workers");
  await role("progressbar", "Space in use", tab).waitFor();
  await warning.getByText("The store is full", { exact: true }).waitFor();
  await assertAccessible(tab);

  await limitTo(used * 4);
  await warning.waitFor({ state: "detached" });
});
