import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, becomes, cli, mesh, page, pressOn, role, sees, useConsole } from "./fixture.js";
import { base64, until } from "./support.js";

useConsole({ flags: ["--replay-window=1s"] });

const row = (name) => page.getByRole("treeitem", { name });
const detail = () => role("region", "Task");

/** Runs a graph as `invoke` does, which records no tasks in its events. */
const invoke = (graph, thread, input) => cli("run", graph, JSON.stringify(input), `--thread=${thread}`).catch(() => {});

test("a run whose events are gone has its tasks, attempts, inputs and outputs, by keyboard", async () => {
  await invoke("research", "aged", { topic: "Kelp" });
  const { runId } = (await mesh.call("GetThread", { threadId: "aged" })).thread;
  await until(() =>
    mesh.call("WatchRun", { threadId: "aged", runId }).then(
      (events) => events.includes("EVENTS_EXPIRED"),
      () => true,
    ),
  );
  await page.goto("thread/timeline?id=aged");
  await pressOn(role("tree", "Tasks"), "ArrowDown");
  await role("heading", "plan").waitFor();
  await row(/2 attempts/).click();
  await sees("the archive is busy", detail());
  await sees("Kelp", role("region", "Input"));
  await role("region", "Output").getByText("archive: ").waitFor();
  assert.match(await detail().innerText(), /Attempt 2 on search-[ab]-\w+[^]+Attempt 1 on search-/);
  await assertAccessible();

  assert.equal(await row(/^draft/).count(), 2);
  await row(/^write/).click();
  await page.keyboard.press("ArrowLeft");
  await row(/^review/)
    .first()
    .waitFor({ state: "detached" });
  await row(/^approve paused/).waitFor();
});

test("an exception that was raised from another shows each with its own frames", async () => {
  await invoke("py-reprice", "repriced", {});
  await page.goto("thread?id=repriced");
  const banner = role("note", "Why it waits");
  await sees("It followed KeyError: 'discount'", banner);
  assert.doesNotMatch(await role("list", "Frames in your code", banner).innerText(), /in discount_of/);
  assert.match(await role("list", "Frames of the earlier error", banner).innerText(), /in discount_of/);
});

test("a Python failure shows its type, its own frames and its Send, and goes on after a fix", async () => {
  await invoke("py-price", "priced", { count: 4 });
  await page.goto("thread?id=priced");
  const banner = role("note", "Why it waits");
  await sees('note: "item 2"', banner);
  assert.match(
    await banner.innerText(),
    /KeyError[^]+'discount'\s+return order\["discount"\]\s+in discount_of, .*graphs.py:\d+/,
  );
  await role("link", "See the task").click();
  await row(/item 2" failed/).waitFor();
  const frames = await role("list", "Frames in your code", detail()).getByRole("listitem").allInnerTexts();
  assert.deepEqual(
    frames.map((frame) => frame.match(/in (\w+),/)[1]),
    ["discount_of", "price"],
  );
  assert.ok((await detail().boundingBox()).width > 480);
  await assertAccessible();

  await cli("store", "put", "prices", "default", '{"discount":5}');
  await role("button", "Resume").click();
  await becomes("idle");
  await row(/item 0/).waitFor({ state: "detached" });
  assert.match(await mesh.state("priced"), /item 2 less 5/);
});

test("a Go panic shows the frame that it came from", async () => {
  await invoke("shipping", "panicked", { order: "X", country: "Atlantis" });
  await page.goto("thread/timeline?id=panicked");
  await sees("index out of range", detail());
  const frame = role("list", "Frames in your code", detail()).getByRole("listitem").first();
  assert.match(await frame.innerText(), /demo\.price, .*shipping\.go:\d+/);
});

for (const [graph, tool, argument, tokens] of [
  ["analyst", "lookup_order", 'order_id: "B2"', /\d+ tokens in, \d+ out, in 1 call/],
  ["py-deep", "refund", 'order_id: "A1"', /120 tokens in, 8 out, in 1 call/],
]) {
  test(`${graph}: a subagent's steps and tool calls are in the tree, and a model's call has its tokens`, async () => {
    await invoke(graph, graph, { messages: "Go" });
    if (graph === "py-deep") {
      await page.goto(`thread?id=${graph}`);
      await role("button", "Edit").click();
      await role("textbox", "amount").fill("12");
      await role("button", "Run the edited call").click();
      await becomes("idle");
    }
    await page.goto(`thread/timeline?id=${graph}`);
    await row(/^task .*subagent_type/)
      .first()
      .waitFor();
    const call = row(new RegExp(`^${tool} ${argument}`)).first();
    assert.ok(Number(await call.getAttribute("aria-level")) > 1);
    await call.click();
    await sees(/Order B2|Refunded \$12.00/, role("region", "Output"));
    await row(/^model/)
      .and(page.locator("[aria-level='1']"))
      .last()
      .click();
    await sees(tokens, detail());
  });
}

test("a tool's error shows on its row, with the call's arguments, although its task succeeded", async () => {
  for (const [graph, name] of [
    ["support", /^lookup_order order_id: "Z9" tool error/],
    ["py-miscall", /^tools refund\(order_id: "A1", amount: "plenty"\) tool error/],
  ]) {
    await invoke(graph, `${graph}-mistake`, { messages: "Where is Z9?" });
    await page.goto(`thread/timeline?id=${graph}-mistake`);
    await row(name).waitFor();
  }
});

test("Sends to a subgraph have their arguments, and open; so does a graph that a node invokes", async () => {
  await invoke("py-many", "many", { count: 25 });
  await page.goto("thread/timeline?id=many");
  await sees("25 tasks");
  await row(/^each note: "item 24"/).click();
  await page.keyboard.press("ArrowRight");
  await row(/^first/).waitFor();
  await sees("26 tasks");

  await invoke("py-invoke", "invoked", { note: "hi" });
  await page.goto("thread/timeline?id=invoked");
  await row(/^second/)
    .and(page.locator("[aria-level='3']"))
    .click();
  await sees("second saw hi", role("region", "Output"));
});

test("history shows what came of each task, and opens a nested graph", async () => {
  await mesh.run("research", "past", { topic: "tides" });
  await mesh.run("research", "past", "", { command: { resume: base64({ publish: true }) } });
  const { states } = await mesh.call("ListHistory", { threadId: "past" });
  const open = async (wanted) => {
    const { checkpoint, tasks } = states.find((state) => state.tasks.some(wanted));
    await page.goto(`thread/history?id=past&checkpoint=${checkpoint.id}&panel=tasks`);
    const task = tasks.find(wanted);
    return [task, page.getByRole("article").filter({ hasText: task.id })];
  };

  const [{ attempts }, retried] = await open((task) => task.attempts.some(({ error }) => error));
  await retried.getByText(attempts[0].error.message).waitFor();
  for (const text of ["Attempt 2", attempts[1].worker, "Result"]) assert.ok((await retried.innerText()).includes(text));
  await assertAccessible();

  const [, asked] = await open((task) => task.questions.length > 0);
  assert.match(await asked.innerText(), /Asked[^]+Answer\s+publish\s*true/);

  const [{ node }, nested] = await open((task) => task.checkpointNs);
  await role("link", "Open its graph", nested).click();
  await page.locator(".within", { hasText: node }).waitFor();
});

test("earlier steps show at once after a fork of a long thread", async () => {
  await mesh.run("counter", "long", { to: 60 });
  const { states } = await mesh.call("ListHistory", { threadId: "long", limit: 200, withoutValues: true });
  await mesh.call("UpdateState", {
    threadId: "long",
    asNode: "add",
    checkpoint: states.find(({ step }) => step === "30").checkpoint,
  });
  await page.goto("thread/steps?id=long");
  await page.locator(".step").nth(11).waitFor();
  await role("button", "Show earlier steps").click();
  await page.locator(".step").nth(23).waitFor();
  assert.equal(await page.locator(".step .step-number").last().innerText(), "8");
});
