// Times the console's views on a mesh with many threads, a long history, a wide fan-out and a long chat.
import { base64, openPage, startBrowser, startMesh } from "./test/support.js";

const THREADS = 10_000;
const STEPS = 1000;
const WIDTH = 1000;
const MESSAGES = 500;
const REPEATS = 3;

const [mesh, browser] = await Promise.all([startMesh(["--demo"]), startBrowser()]);
const { page } = await openPage(browser, mesh);

await page.addInitScript(() => {
  window.longest = 0;
  new window.PerformanceObserver((list) => {
    for (const { duration } of list.getEntries()) window.longest = Math.max(window.longest, duration);
  }).observe({ type: "longtask" });
});

/** Resolves to the page's own clock, in the first frame in which a selector has a text. */
async function shown(selector, text) {
  const has = ([css, part]) =>
    [...document.querySelectorAll(css)].some((element) => element.textContent.includes(part)) && performance.now();
  return (await page.waitForFunction(has, [selector, text])).jsonValue();
}

async function report(name, measure) {
  const times = [];
  const stalls = [];
  for (let i = 0; i < REPEATS; i++) {
    times.push(await measure(i));
    stalls.push(await page.evaluate(() => window.longest));
  }
  const median = (values) => Math.round(values.sort((a, b) => a - b)[values.length >> 1]);
  console.log(`| ${name} | ${median(times)} ms | ${median(stalls) ? `${median(stalls)} ms` : "under 50 ms"} |`);
}

const open = (url, selector, text) => async () => {
  await page.goto(url);
  return shown(selector, text);
};

const toEnd = (url, selector, text) => async () => {
  await open(url, ".rows", "check")();
  await page.locator(".rows").focus();
  await page.evaluate(() =>
    document.addEventListener(
      "keydown",
      (event) => {
        window.pressedAt = event.timeStamp;
      },
      { capture: true },
    ),
  );
  await page.keyboard.press("End");
  return (await shown(selector, text)) - (await page.evaluate(() => window.pressedAt));
};

/** How long after a run's end the open view shows it. */
const live = (view, input, selector, text) => async (i) => {
  const threadId = `live-${view}-${i}`;
  await mesh.run("counter", threadId, { to: 0 });
  await open(`thread/${view}?id=${threadId}`, ".rows", "check")();
  await mesh.call("StartRun", { run: { threadId, input: base64(input) } });
  const seenAt = (await shown(selector, text)) + (await page.evaluate(() => performance.timeOrigin));
  await shown(".header", "idle");
  return Math.max(0, seenAt - Date.parse((await mesh.call("ListRuns", { threadId })).runs[0].endedAt));
};

/** A question, or an answer with a heading, a list, a table and some code. */
function message(_, i) {
  if (i % 2 === 0) return { role: "user", content: `Question ${i}: how did the regions do?` };
  const rows = ["North", "South", "East", "West"].map((region, n) => `| ${region} | ${i * n} | **${n}%** |`);
  const content = [
    `## Answer ${i}`,
    "Sales *rose* in most regions, as [the report](https://example.com/report) shows. ".repeat(4),
    "- The `north` is new.\n- The south is flat.\n- The rest have grown.",
    ["| Region | Sales | Growth |", "|---|--:|--:|", ...rows].join("\n"),
    "```sql\nselect region, sum(total)\nfrom orders\ngroup by region;\n```",
  ].join("\n\n");
  return { role: "assistant", content };
}

/** The time from a press of Enter to the end of the streamed reply, whose tokens the demo spreads over 0.7 s. */
async function reply(i) {
  await open("thread?id=chat", ".message", "Question 20:")();
  // A search by role would itself keep a page of this size busy for 30 ms.
  await page.locator(".compose textarea").fill(`Hello ${i}`);
  const sentAt = await page.evaluate(() => performance.now());
  await page.keyboard.press("Enter");
  await page.locator(".message.user", { hasText: `Hello ${i}` }).waitFor();
  return (await shown(".chat > .message:last-of-type .usage", "tokens")) - sentAt;
}

try {
  let made = 0;
  await Promise.all(
    Array.from({ length: 64 }, async () => {
      // Each is paused before "check", so all are in the inbox.
      while (made < THREADS) {
        const threadId = `thread-${made}.`;
        made += 1;
        await mesh.call("UpdateState", { threadId, graph: "counter", asNode: "add" });
      }
    }),
  );
  const long = { to: STEPS / 2 };
  const wide = { to: WIDTH, spread: true };
  await mesh.run("counter", "long", long);
  await mesh.run("counter", "wide", wide);
  await mesh.run("support", "chat", { messages: Array.from({ length: MESSAGES - 1 }, message) });

  console.log("| View | Time | Longest stall |\n|---|---|---|");
  await report("For comparison: a history of 11 steps", open("thread/history?id=count-to-five", ".changes", ""));
  await report("Threads, of 10,000", open("threads", "tbody", "thread-"));
  await report("Search by id for one of the oldest", open("threads?q=thread-7.", "tbody", "thread-7."));
  await report("Inbox, with 10,000 waiting", open("inbox", ".item:nth-child(15)", "Resume"));
  await report("History of 1,000 steps", open("thread/history?id=long", ".changes", ""));
  await report(
    "From its newest checkpoint to its oldest",
    toEnd("thread/history?id=long", ".detail:has(.changes)", "New input"),
  );
  await report("Steps of that thread", open("thread/steps?id=long", ".step:nth-child(12) .changes", ""));
  await report("Timeline of 1,000 steps", open("thread/timeline?id=long", ".toolbar", "1,001 tasks"));
  await report("Picture of a 1,000-way fan-out", open("thread?id=wide", ".node", `×${WIDTH}`));
  await report("Its timeline", open("thread/timeline?id=wide", ".toolbar", "1,002 tasks"));
  await report("From its first task to its last", toEnd("thread/timeline?id=wide", ".detail", "check"));
  await report("Markdown chat of 500 messages, to its newest", open("thread?id=chat", ".markdown", "Answer 497"));
  await report("Until all 500 are on the page", open("thread?id=chat", ".message", "Question 0:"));
  await report("A message and its streamed reply, in that chat", reply);
  await report("Lag of a live timeline, 1,000-way fan-out", live("timeline", wide, ".toolbar", "1,002 tasks"));
  await report(
    "Lag of a live history, 1,000 steps",
    live("history", long, "[role=option] .step-number", String(STEPS + 4)),
  );
} finally {
  await browser.close();
  await mesh.stop();
}
