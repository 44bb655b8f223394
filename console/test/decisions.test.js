import assert from "node:assert/strict";
import { test } from "node:test";
import {
  AGENTS,
  askForRefund,
  assertAccessible,
  becomes,
  cli,
  holdBack,
  loseReply,
  mesh,
  openTab,
  page,
  role,
  sees,
  useConsole,
} from "./fixture.js";
import { base64, until } from "./support.js";

useConsole();

const approveIn = (within) => role("button", "Approve", within);

for (const graph of AGENTS) {
  test(`${graph}: nothing in the inbox moves under the pointer`, async () => {
    const [lower, read, newcomer] = ["lower", "read", "newcomer"].map((name) => `${graph}-${name}`);
    await askForRefund(graph, lower);
    await askForRefund(graph, read);
    await page.goto("inbox");
    const button = approveIn(role("article", read));
    await button.click({ trial: true });
    const { x, y } = await button.boundingBox();
    const below = await role("article", lower).boundingBox();
    await page.mouse.move(x + 9, y + 9);

    await askForRefund(graph, newcomer);
    await role("article", newcomer).waitFor();
    await page.mouse.click(x + 9, y + 9);
    await sees("Approved refund", role("article", read));
    await role("article", read).locator(".question:focus").waitFor();
    await page.mouse.click(x + 9, y + 9);
    await until(async () => (await mesh.status(read)) === "idle");
    assert.deepEqual(await role("article", lower).boundingBox(), below);
    assert.deepEqual([await mesh.status(lower), await mesh.status(newcomer)], ["paused", "paused"]);
    assert.equal(await role("button", "Resume", role("article", read)).count(), 0);
    await role("button", "Clear decided").click();
    await role("article", read).waitFor({ state: "detached" });
  });

  test(`${graph}: an edit is checked first, and cannot be approved at its old value`, async () => {
    await askForRefund(graph, `${graph}-edit`);
    await page.goto(`thread?id=${graph}-edit`);
    await role("button", "Edit").click();
    await role("textbox", "amount").fill("10");
    assert.ok(await approveIn(page).isDisabled());

    await role("button", "JSON").click();
    await role("textbox", "Arguments").fill('{"order_id": "A1", "amount": "40"}');
    await role("button", "Run the edited call").click();
    await sees("“amount” must be of the type number");
    await assertAccessible();
    assert.equal((await mesh.call("ListRuns", { threadId: `${graph}-edit` })).runs.length, 1);
    await role("textbox", "Arguments").fill('{"order_id": "A1", "amount": 10, "curency": "EUR"}');
    await role("button", "Run the edited call").click();
    await sees("has no argument “curency”");
    await role("textbox", "Arguments").fill('{"order_id": "A1", "amount": 10}');
    await role("button", "Edit").first().click();
    await sees("Your edit is set aside");
    await role("button", "Edit").first().click();
    await role("button", "Run the edited call").click();
    await sees("Refunded $10.00");
    await role("link", "Timeline").click();
    await page.getByRole("treeitem", { name: /amount: 10\b/ }).waitFor();
  });

  test(`${graph}: whoever loses a race is told what was decided, and history keeps it`, async (t) => {
    const thread = `${graph}-race`;
    await askForRefund(graph, thread);
    const loser = await openTab(t, `thread?id=${thread}`);
    await role("button", "Reject", loser).click();
    await role("textbox", "Reason", loser).fill("out of warranty");
    const catchUp = await holdBack(t, "GetThread|GetState", loser);

    await page.goto(`thread?id=${thread}`);
    await role("textbox", "Your name").fill("Ada");
    await approveIn(page).click();
    await sees("Refunded $99.00");
    await role("button", "Reject the call", loser).click();
    await sees("changed since you saw it", loser);
    catchUp();
    await loser.locator(".header [role=status]", { hasText: "idle" }).waitFor();
    for (const text of ["was not used", "Approved refund", "By Ada", "out of warranty"]) await sees(text, loser);

    await role("link", "History").click();
    await page.getByRole("option", { name: /approved/ }).click();
    assert.match(await role("region", "Checkpoint").innerText(), /Decided\s+Approved refund\s+By Ada, .*\d/);
  });

  test(`${graph}: a queued message leaves the approval standing, and can be withdrawn`, async () => {
    const thread = `${graph}-queue`;
    await askForRefund(graph, thread);
    await page.goto(`thread?id=${thread}`);
    const queued = (text) => role("region", "Queued run").filter({ hasText: text });
    for (const text of ["thanks", "never mind"]) {
      await role("textbox", "Message").fill(text);
      await page.keyboard.press("Enter");
      await sees("Queued until the pause", queued(text));
    }
    await assertAccessible();
    await role("button", "Withdraw", queued("never mind")).click();
    await queued("never mind").waitFor({ state: "detached" });
    assert.equal(await role("textbox", "Message").inputValue(), "never mind");

    await approveIn(page).click();
    await until(async () => /Refunded \$99.00.*"thanks"/.test(await mesh.state(thread)));
    assert.doesNotMatch(await mesh.state(thread), /never mind/);
  });
}

test("an approval spells out the characters that would disguise a value", async () => {
  await mesh.run("py-support", "disguised", { messages: "disguise" });
  await page.goto("thread?id=disguised");
  await sees(String.raw`A\u{202e}21`, role("group", "Call of refund"));
});

test("text outlasts a card that was decided while the page was elsewhere", async () => {
  await askForRefund("support", "away");
  await page.goto("thread?id=away");
  await role("button", "Reject").click();
  await role("textbox", "Reason").fill("out of warranty");
  await page.goto("threads");
  await cli("resume", "away", JSON.stringify({ decisions: [{ type: "approve" }] }));
  await page.goto("thread?id=away");
  await sees("You had typed: out of warranty");
  await role("button", "Dismiss").click();
  await page.getByText("You had typed").waitFor({ state: "detached" });
});

test("the mesh refuses an edit that a Go tool would, and the approval stands", async () => {
  await askForRefund("support", "unfit");
  const edit = { type: "edit", edited_action: { name: "refund", args: { order_id: "A1", amount: "40" } } };
  await assert.rejects(cli("resume", "unfit", JSON.stringify({ decisions: [edit] })), /amount/);
  assert.equal(await mesh.status("unfit"), "paused");
});

test("a message that is sent while the agent works waits out the approval that follows", async (t) => {
  await mesh.call("PutLimit", { limit: { name: "slow", node: "model", total: { rate: 1, per: "3600s" } } });
  const lift = () => mesh.call("DeleteLimit", { name: "slow" });
  t.after(lift);
  const run = { graph: "support", threadId: "working", input: base64({ messages: "Refund A1" }) };
  await mesh.call("StartRun", { run });
  await page.goto("thread?id=working");
  await becomes("busy");
  await role("textbox", "Message").fill("thanks");
  await page.keyboard.press("Enter");
  await sees("thanks", role("region", "Queued run"));
  await lift();
  await sees("Queued until the pause");
  await approveIn(page).click({ trial: true });
});

for (const [graph, input, interruptBefore] of [
  ["counter", { to: 1 }, ["check", "add"]],
  ["py-steps", {}, ["first", "second"]],
]) {
  test(`${graph}: of two resumes of one breakpoint, the second is refused`, async (t) => {
    const threadId = `${graph}-twice`;
    await mesh.run(graph, threadId, input, { interruptBefore });
    const late = await openTab(t, `thread?id=${threadId}`);
    await role("button", "Resume", late).click({ trial: true });
    const catchUp = await holdBack(t, "GetThread|GetState", late);
    await page.goto(`thread?id=${threadId}`);
    await role("button", "Resume").click();
    await sees(`goes on with ${interruptBefore[1]}`);

    await role("button", "Resume", late).click();
    await sees("changed since you saw it", late);
    catchUp();
    await sees("Resumed the thread", late);
    assert.deepEqual((await mesh.call("GetState", { threadId })).state.next, [interruptBefore[1]]);
  });
}

test("the command line and the HTTP API are refused a stale answer or edit too", async () => {
  await mesh.run("py-ask", "clients", {});
  const url = (path) => new URL(`/threads/clients/${path}`, mesh.url);
  const { stamp } = await (await fetch(url("state"))).json();
  await cli("resume", "clients", "true", `--if-unchanged=${stamp}`, "--decider=Grace");
  await assert.rejects(cli("resume", "clients", "false", `--if-unchanged=${stamp}`), /changed since you saw it/);
  await assert.rejects(cli("update", "clients", '{"note":"x"}', `--if-unchanged=${stamp}`), /changed since you saw it/);
  for (const [path, body] of [
    ["runs", { assistant_id: "py-ask", command: { resume: false } }],
    ["state", { values: { note: "x" } }],
  ]) {
    const request = { method: "POST", body: JSON.stringify({ ...body, if_unchanged: stamp }) };
    assert.equal((await fetch(url(path), { ...request, headers: { "Content-Type": "application/json" } })).status, 409);
  }
  assert.match(await cli("history", "clients", "--tasks"), /decider +Grace at /);
  assert.deepEqual(JSON.parse(await mesh.state("clients")), { log: ["True"] });
});

test("a message and an approval keep the context of the run before", async () => {
  await mesh.run("py-support", "euro", { messages: "Hello" }, { context: base64({ currency: "EUR" }) });
  await page.goto("thread?id=euro");
  await role("textbox", "Message").fill("Refund A1");
  await page.keyboard.press("Enter");
  await approveIn(page).click();
  await sees("Refunded EUR99.00");
});

test("a send whose reply is lost makes one message, and a start one thread", async () => {
  await page.goto("graph?name=support");
  await role("textbox", "messages").fill("Only once");
  const count = async () => Number((await mesh.call("CountThreads", { graph: "support" })).count);
  const before = await count();
  await loseReply("StartRun");
  await role("button", "Start run").click();
  await sees("cannot be reached");
  await role("button", "Start run").click();
  await becomes("idle");
  assert.equal(await count(), before + 1);

  await loseReply("StartRun");
  await role("textbox", "Message").fill("Again once");
  await page.keyboard.press("Enter");
  await sees("cannot be reached");
  await page.keyboard.press("Enter");
  await until(async () => (await role("textbox", "Message").inputValue()) === "");
  const threadId = new URL(page.url()).searchParams.get("id");
  assert.equal((await mesh.call("ListRuns", { threadId })).runs.length, 2);
});

test("several calls are decided together", async () => {
  const tool_calls = ["A1", "B2"].map((id) => ({ id, name: "refund", args: { order_id: id, amount: 5 } }));
  await mesh.run("support", "two-calls", { messages: "Hello" });
  const command = {
    update: base64({ messages: { role: "assistant", content: "", tool_calls } }),
    goto: ["HumanInTheLoopMiddleware.after_model"],
  };
  await mesh.run("support", "two-calls", "", { command });
  await page.goto("thread?id=two-calls");
  await role("button", "Approve").first().click();
  await role("button", "Send decisions").click();
  await sees("Decide about refund first.");
  await role("button", "Respond").last().click();
  await role("textbox", "Result").fill("Paid by hand");
  await role("button", "Send decisions").click();
  await sees("Refunded $5.00 on order A1.");
  await role("article", "Result of refund").getByText("Paid by hand").waitFor();
});

test("a cancelled run is in the inbox, where it is resumed or dropped", async () => {
  for (const threadId of ["cut-a", "cut-b"]) {
    const input = base64({ to: 1, pause_ms: 300_000 });
    const { run } = await mesh.call("StartRun", { run: { graph: "counter", threadId, input } });
    await mesh.call("CancelRun", { threadId, runId: run.id });
  }
  await page.goto("inbox");
  await role("button", "Drop what is left", role("article", "cut-a")).click();
  await sees("Edited the state", role("article", "cut-a"));
  await until(async () => (await mesh.call("GetState", { threadId: "cut-a" })).state.next.length === 0);
  await role("link", "cut-b").click();
  await becomes("cancelled");
  await role("button", "Resume").click();
  await becomes("busy");
});
