import assert from "node:assert/strict";
import { readFile, rm } from "node:fs/promises";
import path from "node:path";
import { after, afterEach, before, test } from "node:test";
import axe from "axe-core";
import { base64, openPage, scratch, startBrowser, startMesh, startRedis, stepmesh } from "./support.js";

let mesh;
let browser;
let page;
let faults;

before(async () => {
  [mesh, browser] = await Promise.all([startMesh(["--demo"]), startBrowser()]);
  ({ page, faults } = await openPage(browser, mesh, { reducedMotion: "reduce" }));
});
afterEach(() => assert.deepEqual(faults.splice(0), []));
after(() => Promise.all([browser?.close(), mesh?.stop()]));

const role = (kind, name, within = page) => within.getByRole(kind, { name, exact: true });
const sees = (text) => page.getByText(text).first().waitFor();
const becomes = (status) => page.locator(".header [role=status]", { hasText: status }).waitFor();
const cli = (...args) => stepmesh(`--address=${mesh.address}`, ...args);
const askForRefund = (thread, messages = "Please refund A1") => mesh.run("support", thread, { messages });

async function tabTo(target) {
  await target.waitFor();
  for (let presses = 0; presses < 80; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab never reaches ${target}`);
}

async function pressOn(target, key = "Enter") {
  await tabTo(target);
  await page.keyboard.press(key);
}

/** Keeps a method's calls waiting until the function that it returns is called, or the test ends. */
async function holdBack(t, method) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  t.after(() => release());
  await page.route(`**/api/${method}`, (route) => released.then(() => route.continue()));
  return release;
}

async function assertAccessible(tab = page) {
  await tab.evaluate(`window.axe || (() => { ${axe.source} })()`);
  const { violations } = await tab.evaluate(() => window.axe.run({ runOnly: ["wcag2a", "wcag2aa"], preload: false }));
  assert.deepEqual(
    violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
    [],
  );
}

test("a run, by keyboard: the form, the picture, the timeline and an answer", async () => {
  await page.goto("/");
  await pressOn(page.getByRole("link", { name: /^research/ }));
  await tabTo(role("textbox", "topic"));
  await page.keyboard.type("Kelp");
  await pressOn(role("button", "Start run"));
  await role("img", "approve, paused").waitFor();
  await pressOn(role("button", "write, done"));
  assert.match(await role("img", "draft, done").textContent(), /×2/);
  assert.match(await role("img", "search, done").textContent(), /×6/);

  await pressOn(role("link", "Timeline"));
  await pressOn(role("listbox", "Tasks"), "ArrowDown");
  await role("heading", "plan").waitFor();
  await page.getByRole("option", { name: /retried/ }).click();
  await sees("the archive is busy");
  assert.match(await role("region", "Task").innerText(), /Worker\s+search-[ab]-\w+[^]+Queued\s+\d[^]+Running\s+\d/);
  await assertAccessible();

  await page.goBack();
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

test("a chat shows tokens before their message is saved, and its call is approved by keyboard", async (t) => {
  await page.goto("graph?name=support&thread=chat");
  await role("textbox", "messages").fill("Hello");
  await role("button", "Start run").click();
  await sees("Try A1 or B2.");
  await becomes("idle");

  // With the state held back, only tokens can show the reply, even if its run ends before the page hears of it.
  const releaseState = await holdBack(t, "GetState");
  const releaseEvents = await holdBack(t, "WatchRun");
  await tabTo(role("textbox", "Message"));
  await page.keyboard.type("Refund A1");
  await page.keyboard.press("Enter");
  await becomes("paused");
  releaseEvents();
  await sees("I will ask a colleague to approve a full refund.");
  releaseState();
  await page.unrouteAll({ behavior: "wait" });

  await role("button", "Approve").waitFor();
  assert.equal(await page.getByText("I will ask a colleague").count(), 1);
  await assertAccessible();
  await pressOn(role("button", "Approve"));
  await role("article", "Result of refund").getByText("Refunded $99.00 on order A1.").waitFor();
});

test("the inbox edits and rejects calls, and keeps a bad edit", async () => {
  await Promise.all([askForRefund("to-edit"), askForRefund("to-reject")]);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto("inbox");
  const edited = role("article", "to-edit");
  const rejected = role("article", "to-reject");
  await role("button", "Edit", edited).click();
  await role("textbox", "Arguments").fill('{"order_id": "A1", "amount": 4');
  await role("button", "Run the edited call").click();
  await sees("The edit of refund is not JSON");
  await assertAccessible();
  await role("textbox", "Arguments").press("End");
  await page.keyboard.type("0}");
  await role("button", "Run the edited call").click();
  await edited.waitFor({ state: "detached" });

  await role("button", "Reject", rejected).click();
  await role("textbox", "Reason").fill("out of warranty");
  await page.keyboard.press("Enter");
  await rejected.waitFor({ state: "detached" });

  await page.goto("thread?id=to-edit");
  await sees("Refunded $40.00");
  await page.goto("thread?id=to-reject");
  await sees("with reason: out of warranty");
});

test("several calls are decided together, and a breakpoint is resumed", async () => {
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

  await mesh.run("counter", "held", { to: 1 }, { interruptBefore: ["add"] });
  await page.goto("thread?id=held");
  await role("button", "Resume").click();
  await becomes("idle");
  assert.equal(JSON.parse(await mesh.state("held")).count, 1);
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
  await retried.getByText(`Failed: ${attempts[0].error.message}`).waitFor();
  for (const text of ["Attempt 2", attempts[1].worker, "Result"]) assert.ok((await retried.innerText()).includes(text));
  await assertAccessible();

  const [, asked] = await open((task) => task.questions.length > 0);
  assert.match(await asked.innerText(), /Asked[^]+Answer\s+publish\s*true/);

  const [{ node }, nested] = await open((task) => task.checkpointNs);
  await role("link", "Open its graph", nested).click();
  await page.locator(".within", { hasText: node }).waitFor();
});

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
  await role("link", "New run").waitFor();
  assert.equal((await mesh.call("ListRuns", { threadId: "slow" })).runs[0].status, "RUN_STATUS_CANCELLED");
});

test("markup stays text in every view, and the policy is in force", async () => {
  const markup = '<img src=/x onerror="document.title=1"><u>../?&#%';
  const messages = [
    {
      $t: "message",
      type: "human",
      id: "1",
      content: [
        { type: "text", text: `asked ${markup}` },
        { type: "image_url", image_url: { url: "/x" } },
      ],
    },
    {
      $t: "message",
      type: "ai",
      id: "2",
      content: `replied ${markup}`,
      tool_calls: [{ id: "c", name: markup, args: { [markup]: markup } }],
    },
    { $t: "message", type: "tool", id: "3", tool_call_id: "c", name: "search", content: `returned ${markup}` },
  ];
  await mesh.call("UpdateState", { threadId: markup, graph: "support", asNode: "tools", values: base64({ messages }) });
  await cli("threads", "set", markup, "--metadata", JSON.stringify({ user: 42, note: markup }));
  const assertInert = async (text) => {
    await sees(text);
    assert.equal(await page.locator("main img, main u").count(), 0);
  };

  await page.goto("threads");
  await role("searchbox", "Search threads").fill("ONERROR user=42");
  await role("link", "count-to-five").waitFor({ state: "detached" });
  await page.waitForURL(/q=ONERROR/);
  await assertInert("note=");
  await role("link", markup).click();
  await role("article", "Message from user").getByText(`asked ${markup}[image_url]`).waitFor();
  await role("article", "Message from assistant").getByText(`replied ${markup}`).waitFor();
  await role("article", "Result of search").getByText(`returned ${markup}`).waitFor();
  await assertInert(markup);
  for (const tab of ["State", "Steps", "History"]) {
    await role("link", tab).click();
    await assertInert(`replied ${markup}`);
  }
  assert.equal(await page.title(), `${markup} · Stepmesh`);

  await assert.rejects(
    page.evaluate(() => {
      document.body.innerHTML = "<u>";
    }),
    /TrustedHTML/,
  );
  while (!faults.length) await page.evaluate(() => {});
  assert.match(faults.splice(0).join(), /Trusted/);
});

test("empty and failed views say what to do, and recover", async () => {
  await page.goto("graphs");
  await role("combobox", "Namespace").fill("bare");
  await page.keyboard.press("Enter");
  await sees("stepmesh dev --demo");
  for (const [section, advice] of [
    ["Threads", "No threads yet"],
    ["Inbox", "Nothing is waiting"],
    ["Workers", "No worker is connected"],
  ]) {
    await role("link", section).click();
    await sees(advice);
  }
  await page.goto("thread?id=missing");
  await sees("Check the name, and the namespace");

  await mesh.run("research", "fails", {});
  await page.goto("thread?id=fails");
  await role("img", "plan, failed").waitFor();
  await sees("give a topic");
  await page.context().setOffline(true);
  await sees("The coordinator cannot be reached");
  await page.context().setOffline(false);
  await page.getByRole("alert").first().waitFor({ state: "detached" });

  // The graph is read only once, so nothing but a retry can bring it.
  for (const fail of [(route) => route.abort(), (route) => route.fulfill({ body: '{"cut": "sho' })]) {
    await page.route("**/api/GetGraph", fail, { times: 1 });
    await page.reload();
    await role("img", "plan, failed").waitFor();
  }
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

test("with tokens on, it asks for one and keeps to its role", async (t) => {
  const folder = await scratch();
  t.after(() => rm(folder, { recursive: true }));
  const file = path.join(folder, "auth.yaml");
  const create = (name) => stepmesh("tokens", "create", file, name, `--role=${name}`, "--namespace=shop");
  const admin = await create("admin");
  const reader = await create("reader");
  const secured = await startMesh(["--demo", `--auth-file=${file}`], {
    STEPMESH_TOKEN: admin,
    STEPMESH_NAMESPACE: "shop",
  });
  t.after(() => secured.stop());
  const { page: tab, faults: tabFaults } = await openPage(browser, secured);
  const signIn = async (token) => {
    await tab.getByLabel("Token").fill(token);
    await tab.keyboard.press("Enter");
  };

  await tab.goto("inbox");
  await signIn("wrong");
  await tab.getByText("The token is not known").waitFor();
  await signIn(reader);
  assert.ok(await role("button", "Approve", tab).isDisabled());
  assert.equal(await role("combobox", "Namespace", tab).inputValue(), "shop");
  await role("button", "Sign out (reader)", tab).click();
  await signIn(admin);
  await role("button", "Approve", tab).click();
  await role("article", "refund-a1", tab).waitFor({ state: "detached" });
  assert.deepEqual(tabFaults, []);
  await tab.close();
});

test("a store that is filling up or full is announced above every view", async (t) => {
  const redis = await startRedis();
  const onRedis = await startMesh([`--redis=${redis.url}`]);
  t.after(async () => {
    await onRedis.stop();
    await redis.stop();
  });
  const { page: tab, faults: tabFaults } = await openPage(browser, onRedis);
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
  await tab.goto("threads");
  await warning.getByText("The store is full", { exact: true }).waitFor();
  await assertAccessible(tab);

  await limitTo(used * 4);
  await warning.waitFor({ state: "detached" });
  assert.deepEqual(tabFaults, []);
  await tab.close();
});

test("stepmesh draw writes pictures that the browser can show", async (t) => {
  const folder = await scratch();
  t.after(() => rm(folder, { recursive: true }));
  await cli("draw", "research", "-o", path.join(folder, "graph.png"));
  const sources = [
    `data:image/png;base64,${await readFile(path.join(folder, "graph.png"), "base64")}`,
    `data:image/svg+xml;base64,${base64(await cli("draw", "research", "--format=svg"))}`,
  ];
  await page.goto("about:blank");
  const [png, svg] = await page.evaluate(
    (all) =>
      Promise.all(
        all.map(async (src) => {
          const image = Object.assign(document.createElement("img"), { src });
          await image.decode();
          return image.naturalHeight;
        }),
      ),
    sources,
  );
  assert.ok(svg > 500 && png === 2 * svg, `the heights are ${png} and ${svg}`);
  await assert.rejects(cli("draw", "research", "--format=png"), /give --output FILE/);
});
