// What each test file has: a mesh with the demo, a page on it, and words for using them.
import assert from "node:assert/strict";
import { after, afterEach, before } from "node:test";
import axe from "axe-core";
import { openPage, startBrowser, startMesh, startPython, stepmesh } from "./support.js";

export let mesh;
export let browser;
export let page;
export let faults;
export let python;

/** Starts them for the tests of the calling file. */
export function useConsole({ withPython = true, flags = [] } = {}) {
  before(async () => {
    [mesh, browser] = await Promise.all([startMesh(["--demo", ...flags]), startBrowser()]);
    python = withPython && (await startPython(mesh));
    ({ page, faults } = await openPage(browser, mesh, { reducedMotion: "reduce" }));
  });
  afterEach(async () => {
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.mouse.move(0, 0);
    assert.deepEqual(faults.splice(0), []);
  });
  after(() => Promise.all([browser?.close(), python && python.kill(), mesh?.stop()]));
}

/** The same agent in each language. It asks to refund 99 on order A1. */
export const AGENTS = ["support", "py-support"];

export const role = (kind, name, within = page) => within.getByRole(kind, { name, exact: true });
export const sees = (text, within = page) => within.getByText(text).first().waitFor();
export const becomes = (status) => page.locator(".header [role=status]", { hasText: status }).waitFor();
export const cli = (...args) => stepmesh(`--address=${mesh.address}`, ...args);
export const askForRefund = (graph, thread, more) => mesh.run(graph, thread, { messages: "Please refund A1" }, more);

/** Opens another page, as another person would, until the test ends. */
export async function openTab(t, url, on = mesh, options = {}) {
  const opened = await openPage(browser, on, options);
  t.after(async () => {
    await opened.page.close();
    assert.deepEqual(opened.faults, []);
  });
  await opened.page.goto(url);
  return opened.page;
}

export async function tabTo(target) {
  await target.and(page.locator(":not(:disabled)")).waitFor();
  for (let presses = 0; presses < 80; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab never reaches ${target}`);
}

export async function pressOn(target, key = "Enter") {
  await tabTo(target);
  await page.keyboard.press(key);
}

/** Keeps the calls of some methods waiting until the function that it returns is called, or the test ends. */
export async function holdBack(t, methods, tab = page) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  t.after(() => release());
  await tab.route(new RegExp(`/api/(${methods})$`), (route) => released.then(() => route.continue()).catch(() => {}));
  return release;
}

/** Lets the next call of a method reach the mesh, and loses its reply. */
export function loseReply(method) {
  return page.route(`**/api/${method}`, (route) => route.fetch().then(() => route.abort()), { times: 1 });
}

export async function assertAccessible(tab = page) {
  await tab.evaluate(`window.axe || (() => { ${axe.source} })()`);
  const { violations } = await tab.evaluate(() => window.axe.run({ runOnly: ["wcag2a", "wcag2aa"], preload: false }));
  assert.deepEqual(
    violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
    [],
  );
}
