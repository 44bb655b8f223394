import assert from "node:assert/strict";
import { test } from "node:test";
import {
  askForRefund,
  assertAccessible,
  becomes,
  holdBack,
  mesh,
  page,
  pressOn,
  role,
  sees,
  tabTo,
  useConsole,
} from "./fixture.js";
import { base64, until } from "./support.js";

useConsole();

test("a run, by keyboard: the form, the picture and an answer", async () => {
  await page.goto("/");
  await pressOn(page.getByRole("link", { name: /^research/ }));
  await tabTo(role("textbox", "topic"));
  await page.keyboard.type("Kelp");
  await pressOn(role("button", "Start run"));
  await role("img", "approve, paused").waitFor();
  await pressOn(role("button", "write, done"));
  assert.match(await role("img", "draft, done").textContent(), /×2/);
  assert.match(await role("img", "search, done").textContent(), /×6/);

  await pressOn(role("combobox", "publish"), "y");
  await page.keyboard.press("Tab");
  await page.keyboard.type("on Friday");
  await pressOn(role("button", "Send answer"));
  await sees("published: on Friday");
  await pressOn(role("link", "Steps"));
  await page
    .locator(".step", { hasText: "search ×6" })
    .locator("ins", { hasText: "papers: 3 results for Kelp" })
    .waitFor();
});

test("a Python graph's form has its types, its models and its context, and carries over to JSON and back", async () => {
  await page.goto("graph?name=py-greet&thread=greeted");
  await role("textbox", "name").fill("Ada");
  await role("combobox", "plan").selectOption("pro");
  await role("textbox", "city").fill("London");
  await role("textbox", "floor").fill("1.5");
  await role("textbox", "currency").fill("GBP");
  await role("button", "Start run").click();
  await sees("“floor” must be a whole number");
  await role("textbox", "floor").fill("2");
  await assertAccessible();

  const inputAs = (style) => role("button", style, role("group", "Input as")).click();
  await inputAs("JSON");
  const typed = JSON.parse(await role("textbox", "Input").inputValue());
  assert.deepEqual(typed, { name: "Ada", plan: "pro", address: { city: "London", floor: 2 } });
  await role("textbox", "Input").fill(JSON.stringify({ ...typed, unknown: 1 }));
  await inputAs("Form");
  await sees("cannot hold all of this JSON");
  await role("textbox", "Input").fill(JSON.stringify({ ...typed, name: "Grace" }));
  await inputAs("Form");
  await page.reload();
  assert.equal(await role("textbox", "name").inputValue(), "Grace");
  await role("button", "Start run").click();
  await sees("Grace of London pays in GBP");
});

test("a TypedDict's text is typed as text, even while no worker can describe the graph", async () => {
  await page.route("**/api/Schemas", (route) => route.fulfill({ json: {} }));
  await page.goto("graph?name=py-steps");
  await role("textbox", "note").fill("Ada");
  await role("button", "Start run").click();
  await sees("second saw Ada");
});

test("an assistant can be chosen, and the chat keeps its settings", async () => {
  const assistant = { graph_id: "py-support", name: "Swiss desk", context: { currency: "CHF" } };
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(assistant) };
  assert.ok((await fetch(new URL("/assistants", mesh.url), request)).ok);
  await page.goto("graph?name=py-support");
  await role("textbox", "messages").fill("Hello");
  await role("combobox", "Assistant").selectOption("Swiss desk");
  await role("button", "Start run").click();
  await role("textbox", "Message").fill("Refund A1");
  await page.keyboard.press("Enter");
  await role("button", "Approve").click();
  await sees("Refunded CHF99.00");
});

test("an answer that could be text or JSON is sent only once the person has chosen", async () => {
  for (const [text, style, got] of [
    ["false", "JSON", "False"],
    ["false", "Text", "'false'"],
    ["go on", "", "'go on'"],
  ]) {
    await mesh.run("py-ask", got, {});
    await page.goto(`thread?id=${encodeURIComponent(got)}`);
    await role("textbox", "Answer").fill(text);
    await role("button", "Send answer").click();
    if (style) {
      await sees("can be text or a JSON value");
      await role("button", style).click();
      await role("button", "Send answer").click();
    }
    await becomes("idle");
    assert.deepEqual(JSON.parse(await mesh.state(got)).log, [got]);
  }
});

test("typed text outlasts a send, another view and a reload", async (t) => {
  await mesh.run("support", "typing", { messages: "Hello" });
  await page.goto("thread?id=typing");
  const release = await holdBack(t, "StartRun");
  await role("textbox", "Message").fill("first");
  await page.keyboard.press("Enter");
  await page.keyboard.type("second");
  release();
  await sees("first", role("log", "Messages"));
  await until(async () => (await role("textbox", "Message").inputValue()) === "second");
  await role("link", "History").click();
  await role("link", "Chat").click();
  await page.reload();
  assert.equal(await role("textbox", "Message").inputValue(), "second");

  await askForRefund("support", "reasoned");
  await page.goto("inbox");
  await role("button", "Reject", role("article", "reasoned")).click();
  await role("textbox", "Reason").fill("out of warranty");
  await role("link", "reasoned").click();
  await role("button", "Reject the call", role("log", "Messages")).click();
  await sees("with reason: out of warranty");
});

test("a fork by keyboard keeps large integers and the old branch", async () => {
  await mesh.run("counter", "fork", { to: 2 });
  await mesh.call("UpdateState", { threadId: "fork", asNode: "add", values: base64('{"seen":[9007199254740993]}') });
  await page.goto("thread/history?id=fork");
  await page.locator("ins", { hasText: "9007199254740993" }).waitFor();
  await mesh.run("counter", "fork", { to: 3 });
  await page.getByRole("option", { name: /^11 check current/ }).waitFor();

  await tabTo(role("listbox", "Checkpoints"));
  await page.keyboard.press("ArrowDown");
  await role("heading", "Step 10: add").waitFor();
  await pressOn(role("button", "Edit and fork"));
  await page.reload();
  const editor = role("textbox", "State");
  await tabTo(editor);
  await assertAccessible();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(
    (await editor.inputValue()).replace('"to": 3', '"to": 4').replace('"seen": [', '"seen": [-9007199254740995,'),
  );
  await pressOn(role("button", "Fork and run"));

  await page.getByRole("option", { name: /^14 check current/ }).waitFor();
  await page.getByRole("option", { name: /^11 check old branch/ }).waitFor();
  assert.equal(await mesh.state("fork"), '{"to":4,"count":4,"seen":[-9007199254740995,1,2,9007199254740993,3,4]}');
});

for (const [graph, input, step, change, result] of [
  ["research", { topic: "tides" }, /^1 plan/, ["tides", "waves"], "papers: 3 results for tides"],
  ["py-jump", { note: "old" }, /^1 jump/, ["old", "new"], "second saw new"],
]) {
  test(`${graph}: an edit after a command warns of what it drops, and can keep it`, async () => {
    const threadId = `${graph}-jumped`;
    await mesh.run(graph, threadId, input);
    await page.goto(`thread/history?id=${threadId}`);
    await page.getByRole("option", { name: step }).click();
    await role("button", "Edit and fork").click();
    await sees("An edit drops what was next");
    await role("textbox", "State").fill((await role("textbox", "State").inputValue()).replace(...change));
    await page.getByRole("checkbox").uncheck();
    await role("button", "Fork and run").click();
    await sees("nothing follows this step, so no run was started");

    await page.reload();
    await role("button", "Fork and run").click();
    await until(async () => (await mesh.state(threadId)).includes(result));
    assert.ok((await mesh.state(threadId)).includes(change[1]));
  });
}

test("an edit is refused if the thread has changed since its form was opened", async () => {
  await mesh.run("counter", "changed", { to: 1 });
  await page.goto("thread/history?id=changed");
  await role("button", "Edit and fork").click();
  await role("textbox", "State").fill('{"to": 9, "count": 1, "seen": [1]}');
  await mesh.run("counter", "changed", { to: 2 });
  await role("button", "Save without running").click();
  await sees("changed since you saw it");
  assert.equal(JSON.parse(await mesh.state("changed")).to, 2);
});
