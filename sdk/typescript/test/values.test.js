import assert from "node:assert/strict";
import { test } from "node:test";

import { node, task, tool, Worker } from "stepmesh";

import { decode, stringify } from "../dist/json.js";

test("integers are exact, and floats stay floats", () => {
  const read = (text) => decode(Buffer.from(text));
  assert.deepEqual(
    read("[9007199254740991,9007199254740992, -9007199254740993,1e20,0.12345678901234567891,12345678901234567890.0]"),
    [2 ** 53 - 1, 2n ** 53n, -(2n ** 53n) - 1n, 1e20, 0.12345678901234568, 12345678901234567000],
  );
  assert.equal(read("18446744073709551616"), 2n ** 64n);
  assert.deepEqual(read('["a\\" 12345678901234567890 \\\\",12345678901234567890]'), [
    'a" 12345678901234567890 \\',
    12345678901234567890n,
  ]);
  assert.deepEqual(Object.entries(read('{"__proto__":12345678901234567890}')), [["__proto__", 12345678901234567890n]]);
  for (const value of [1e20, -(2 ** 53), 2n ** 53n, 0.1]) assert.equal(read(stringify("it", value)), value);
});

test("what JSON cannot hold is refused by type and key", () => {
  const shared = { a: 1 };
  assert.equal(
    stringify("it", [shared, shared, { gone: undefined, at: new Date(0) }]),
    '[{"a":1},{"a":1},{"at":"1970-01-01T00:00:00.000Z"}]',
  );
  const circle = {};
  circle.self = circle;
  const nested = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
  for (const [value, message] of [
    [{ a: [NaN] }, /the number NaN at \.a\[0\]/],
    [[undefined], /type undefined at \[0\]/],
    [{ s: Symbol() }, /type symbol at \.s/],
    [{ b: Buffer.from("x") }, /type Buffer at \.b/],
    [{ p: Promise.resolve() }, /type Promise at \.p/],
    [{ u: new (class User {})() }, /type User at \.u/],
    [{ d: new Date(NaN) }, /an invalid Date at \.d/],
    [circle, /a circular Object at \.self/],
    [nested(5000), /deeper than the limit of 200/],
  ]) {
    assert.throws(() => stringify("it", value), message);
  }
});

test("a bad setting or definition is refused by name", () => {
  const hosted = [node("a", () => {})];
  for (const [name, value] of Object.entries({
    SLOTS: "many",
    DRAIN_TIMEOUT: "30",
    POOLS: "other",
    GATEWAY: "http://localhost",
    ADDRESS: "localhost",
    TLS: "maybe",
    TOKEN: "two\nlines",
    TOKEN_FILE: "no-such-file",
    TLS_CA_FILE: "package.json",
    TLS_CERT_FILE: "package.json",
  })) {
    process.env[`STEPMESH_${name}`] = value;
    assert.throws(() => new Worker(hosted), new RegExp(`STEPMESH_${name}\\b`));
    delete process.env[`STEPMESH_${name}`];
  }
  assert.throws(() => new Worker([...hosted, task("a", () => 1)]), /given node or task "a" twice/);
  assert.throws(() => new Worker([() => {}]), /hosts what node\(\)/);
  assert.throws(() => tool({ name: "t", description: "", schema: { type: 7 } }, () => ""), /schema of tool "t"/);
});
