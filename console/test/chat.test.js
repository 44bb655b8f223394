import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import {
  AGENTS,
  assertAccessible,
  becomes,
  cli,
  faults,
  holdBack,
  mesh,
  page,
  pressOn,
  role,
  sees,
  tabTo,
  useConsole,
} from "./fixture.js";
import { base64 } from "./support.js";

useConsole();

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

async function openChat(threadId, messages) {
  await mesh.call("UpdateState", { threadId, graph: "support", asNode: "tools", values: base64({ messages }) });
  await page.goto(`thread?id=${threadId}`);
  await role("article", "Message from assistant").last().waitFor();
}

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

  await role("button", "Approve").waitFor();
  assert.equal(await page.getByText("I will ask a colleague").count(), 1);
  await assertAccessible();
  await pressOn(role("button", "Approve"));
  await role("article", "Result of refund").getByText("Refunded $99.00 on order A1.").waitFor();
  await page.locator("[role=log]:focus").waitFor();
});

test("Markdown has its code and tables, reasoning is folded, and a long answer is whole", async () => {
  const start = "# Plan\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n```go\nif a < b {}\n```\n\n";
  const text = `${start}${"word ".repeat(3000)}**the end**`;
  const thought = { type: "thinking", thinking: "Let me think." };
  await openChat("rich", [
    { role: "assistant", content: "Earlier", provider_reply: { slots: [{ block: thought }] } },
    { role: "assistant", content: [thought, { type: "text", text }] },
  ]);
  await role("heading", "Plan").waitFor();
  assert.equal(await role("cell", "2").getAttribute("align"), "right");
  assert.equal(await page.locator(".markdown pre").innerText(), "if a < b {}\n");
  await page.locator("strong", { hasText: "the end" }).waitFor();
  assert.equal(await page.getByText("Let me think.").count(), 0);
  for (const fold of await page.getByText("Reasoning", { exact: true }).all()) await fold.click();
  await page.getByText("Let me think.").nth(1).waitFor();
  await assertAccessible();
});

test("a message runs no script and fetches nothing", async () => {
  // Another port of this machine stands for a remote host. The page notes any request for it.
  const remote = "http://127.0.0.1:1";
  const text = [
    `![chart](${remote}/a.png) ![own](/console/icon.svg) ![ref][r]`,
    `<img src="${remote}/b.png" onerror="document.title='ran'">`,
    "[press](javascript:document.title='ran') [page](data:text/html,x) [inside](/console/inbox)",
    `![held](data:image/png;base64,${PIXEL})`,
    `<script>document.title='ran'</script>\n\n<style>*{background:url(${remote}/c)}</style>\n\n[r]: ${remote}/d.png`,
  ].join("\n\n");
  const blocks = [
    { type: "image_url", image_url: { url: `${remote}/e.png` } },
    { type: "image", url: "javascript:document.title='ran'" },
    { type: "image", mime_type: "image/svg+xml", base64: base64(`<svg><image href="${remote}/f"/></svg>`) },
  ];
  await openChat("hostile", [{ role: "assistant", content: [{ type: "text", text }, ...blocks] }]);
  const message = role("article", "Message from assistant");
  await sees("<script>document.title='ran'</script>", message);
  const all = (selector, read) => message.locator(selector).evaluateAll(read);
  assert.deepEqual(await all("img", (images) => images.map((image) => image.alt)), ["held"]);
  assert.deepEqual(
    await all("a[href]", (links) => links.map((link) => `${link.href} ${link.target}`)),
    // An address in plain text becomes a link too.
    ["a.png", "d.png", "b.png", "c)%7D", "e.png"].map((name) => `${remote}/${name} _blank`),
  );
  await message.getByText("press").click();
  assert.equal(await page.title(), "hostile · Stepmesh");
});

for (const graph of AGENTS) {
  test(`${graph}: an image and a file are sent, shown and saved`, async () => {
    await mesh.run(graph, `${graph}-files`, { messages: "Hello" });
    await page.goto(`thread?id=${graph}-files`);
    const chooser = page.waitForEvent("filechooser");
    await role("button", "Attach files").click();
    await (
      await chooser
    ).setFiles([
      { name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") },
      { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("naïve notes") },
    ]);
    await role("button", "Remove notes.txt").waitFor();
    await role("textbox", "Message").fill("See these");
    await page.keyboard.press("Enter");
    await role("article", "Message from assistant").nth(1).waitFor();
    await becomes("idle");
    if (graph === "py-support") await sees("I got ['text', 'image', 'file'].");

    await page.reload();
    const sent = role("article", "Message from user").filter({ hasText: "See these" });
    assert.equal(await sent.getByRole("img").evaluate((image) => image.decode().then(() => image.naturalWidth)), 1);
    const download = page.waitForEvent("download");
    await sent.getByRole("button", { name: /^notes.txt/ }).click();
    assert.equal(await readFile(await (await download).path(), "utf8"), "naïve notes");
  });
}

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
  await role("article", "Message from user").getByText(`asked ${markup}`).waitFor();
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
