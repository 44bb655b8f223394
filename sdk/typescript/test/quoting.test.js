import assert from "node:assert/strict";
import { test } from "node:test";

import { Command, node, Send } from "stepmesh";

import { shorten } from "../dist/worker/quoting.js";
import { Mesh } from "./support.js";

/** Gives whole numbers below a limit, the same ones for the same seed. */
function seeded(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

const letters = [..."abcdefghijklmnopqrstuvwxyz é日🙂"];
const prose = (below, length) => Array.from({ length }, () => letters[below(letters.length)]).join("");

/** Text that is partly new, partly one letter repeated, and partly cut from earlier texts, which it then joins. */
function patchwork(below, earlier) {
  const parts = Array.from({ length: below(6) }, () => {
    const source = [...earlier[below(earlier.length)]];
    const from = below(2) * below(source.length);
    const cut = source.slice(from, below(2) ? undefined : from + below(source.length)).join("");
    return [cut, cut, prose(below, below(3000)), "x".repeat(below(1000))][below(4)];
  });
  earlier.push(
    parts
      .join("")
      .slice(0, 30_000)
      .replace(/\p{Surrogate}/gu, ""),
  );
  return earlier.at(-1);
}

/** Reads a shortened update as graph.proto tells a coordinator to. */
function expand({ writes, sends }, state) {
  const spelled = [];
  const partsOf = ({ channel, source = 0, offset = 0n, length = 0n, insert = Buffer.of() }) => {
    if (length === 0n) return [insert];
    const text = channel ? state.find((one) => one.channel === channel).value : spelled[source];
    assert.ok(offset + length <= text.length, "a piece reaches past its source");
    return [text.subarray(Number(offset), Number(offset + length)), insert];
  };
  const textOf = (whole, pieces) => (pieces ? Buffer.concat(pieces.flatMap(partsOf)) : whole);
  return {
    writes: writes.map(({ channel, value, pieces }) => ({ channel, value: textOf(value, pieces) })),
    sends: sends.map(({ node, arg, pieces }) => {
      const text = textOf(arg, pieces);
      spelled.push(...(pieces?.map(({ insert }) => insert) ?? [arg]));
      return { node, arg: text };
    }),
  };
}

function bytesSent({ writes, sends }) {
  const texts = [...writes, ...sends].flatMap(({ value, arg, pieces }) => value ?? arg ?? pieces.map((p) => p.insert));
  return texts.reduce((total, text) => total + text.length, 0);
}

test("a shortened update expands to the one that was given", () => {
  let shortened = 0;
  for (let seed = 1; seed <= 200; seed++) {
    const below = seeded(seed);
    const earlier = [prose(below, below(6000)), prose(below, below(6000))];
    const state = earlier.map((text, i) => ({ channel: `c${i}`, value: Buffer.from(text) }));
    const next = () => Buffer.from(patchwork(below, earlier));
    const update = {
      writes: Array.from({ length: below(3) }, () => ({ channel: "c0", value: next() })),
      sends: Array.from({ length: below(6) }, () => ({ node: "n", arg: next() })),
    };
    const short = shorten(update, state);
    assert.deepEqual(expand(short, state), update, `seed ${seed}`);
    if (bytesSent(short) < bytesSent(update)) shortened++;
  }
  assert.ok(shortened > 100, `only ${shortened} updates repeated anything`);
});

test("what the state or an earlier Send has is not sent again", () => {
  const below = seeded(1);
  const old = prose(below, 20_000);
  const state = [{ channel: "text", value: Buffer.from(old) }];
  const writes = [{ channel: "text", value: Buffer.from(`<${old}>`) }];
  assert.equal(bytesSent(shorten({ writes, sends: [] }, state)), 2);

  const shared = prose(below, 20_000);
  const sends = Array.from({ length: 10 }, (_, i) => ({ node: "n", arg: Buffer.from(`${i}${shared}${i}`) }));
  assert.equal(bytesSent(shorten({ writes: [], sends }, state)), Buffer.byteLength(shared) + 2 * sends.length);

  const small = { writes: [{ channel: "text", value: state[0].value.subarray(0, 1000) }], sends: [] };
  assert.deepEqual(shorten(small, state), small);
});

test("the mesh reads shortened updates as they were meant", async (t) => {
  const mesh = await Mesh.start();
  let meant;
  const plan = node("plan", ({ value }, context) => {
    const below = seeded(context.runContext);
    const earlier = [value];
    meant = Array.from({ length: 6 }, () => patchwork(below, earlier));
    return new Command({ update: { value: meant[0] }, goto: meant.slice(1).map((text) => new Send("echo", text)) });
  });
  await mesh.host(t, [plan, node("echo", (text) => ({ log: [text] }))]);
  t.after(() => mesh.stop());
  const graph = await mesh.chain([{ name: "plan", edges: [] }, "echo"]);
  for (let seed = 1; seed <= 20; seed++) {
    const { output } = await mesh.client.invoke({ graph, input: { value: prose(seeded(-seed), 5000) }, context: seed });
    assert.deepEqual([output.value, ...output.log], meant, `seed ${seed}`);
  }
});
