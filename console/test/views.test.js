import assert from "node:assert/strict";
import { readFile, rm } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";
import { assertAccessible, cli, mesh, openTab, page, role, sees, useConsole } from "./fixture.js";
import { base64, scratch, startMesh, stepmesh } from "./support.js";

useConsole({ withPython: false });

/** Each view of the demo, with a text that shows it has loaded. */
const VIEWS = [
  ["graphs", "support"],
  ["graph?name=shipping", "parcel-c3"],
  ["threads", "refund-a1"],
  ["inbox", "Approval needed"],
  ["thread/chat?id=open-orders", "To follow the one"],
  ["thread/chat?id=refund-a1", "Approval needed"],
  ["thread/state?id=parcel-c3", "The whole trace"],
  ["thread/steps?id=tidal-power", "remarks"],
  ["thread/timeline?id=open-orders", "lookup_order"],
  ["thread/timeline?id=parcel-c3", "The checkpoint before it"],
  ["thread/history?id=tidal-power&panel=fork", "Saved"],
  ["waiting", "parcel-b2"],
  ["schedules", "morning-report"],
  ["webhooks", "parcel-c3"],
  ["store", "profile"],
  ["workers", "It holds its lease"],
  ["releases", "2 threads"],
  ["limits", "lookups"],
];

for (const [width, colorScheme] of [
  [390, "dark"],
  [1280, "light"],
]) {
  test(`every view is accessible, and fits ${width} pixels in the ${colorScheme} theme`, async (t) => {
    const tab = await openTab(t, "graphs", mesh, {
      viewport: { width, height: 800 },
      colorScheme,
      reducedMotion: "reduce",
    });
    for (const [url, text] of VIEWS) {
      await tab.goto(url);
      await sees(text, tab.getByRole("main"));
      await assertAccessible(tab);
      const { tooWide, bars } = await tab.evaluate(() => ({
        tooWide: [...document.querySelectorAll("html, .header, .scroll, .split, .pane, .detail, .table, .rows")]
          .filter((box) => box.scrollWidth > box.clientWidth + 1)
          .map((box) => box.className || box.tagName),
        bars: (document.querySelector(".tabs") ?? document.querySelector(".header")).getBoundingClientRect().bottom,
      }));
      assert.deepEqual(tooWide, [], url);
      assert.ok(bars <= 130, `the bars of ${url} take ${bars} pixels`);
    }
  });
}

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

test("a reader is offered no change, a decision has its token, and a refused token has its reason", async (t) => {
  const folder = await scratch();
  const file = path.join(folder, "auth.yaml");
  const create = (name, kind) => stepmesh("tokens", "create", file, name, `--role=${kind}`, "--namespace=shop");
  const admin = await create("demo", "admin");
  const reader = await create("auditor", "reader");
  const approver = await create("night-shift", "client");
  const secured = await startMesh(["--demo", `--auth-file=${file}`], {
    STEPMESH_TOKEN: admin,
    STEPMESH_NAMESPACE: "shop",
  });
  const tab = await openTab(t, "inbox", secured);
  t.after(async () => {
    await secured.stop();
    await rm(folder, { recursive: true });
  });
  const signIn = async (token) => {
    await tab.getByLabel("Token").fill(token);
    await tab.keyboard.press("Enter");
  };

  await signIn("wrong");
  await sees("The token is not known", tab);
  await signIn(reader);
  await role("button", "Sign out (reader)", tab).waitFor();
  assert.equal(await role("combobox", "Namespace", tab).inputValue(), "shop");
  const changes =
    /Approve|Reject|Edit|Send|Resume|Start|run$|Cancel run|Delete|Pause$|Retire|current|limit|Change$|Attach/;
  for (const [url, text] of VIEWS) {
    await tab.goto(`${url}${url.includes("?") ? "&" : "?"}ns=shop`);
    await sees(text, tab.getByRole("main"));
    assert.deepEqual(await tab.locator("main :is(form :is(input, textarea, select), .composer)").count(), 0, url);
    assert.deepEqual(
      (await tab.locator("main :is(button, .button)").allInnerTexts()).filter((name) => changes.test(name)),
      [],
      url,
    );
  }

  await tab.goto("inbox?ns=shop");
  await role("button", "Sign out (reader)", tab).click();
  await signIn(approver);
  await role("button", "Approve", tab).click();
  await sees("By token night-shift", role("article", "refund-a1", tab));
  await stepmesh("tokens", "revoke", file, "night-shift");
  await tab.getByLabel("Token").waitFor();
  await sees("The token is not known", tab);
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
