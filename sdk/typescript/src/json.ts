import { randomUUID } from "node:crypto";

import { invalid, StepmeshError } from "./errors.js";

const maxDepth = 200;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * Reads JSON text. Empty text means absent. An integer that a number cannot hold exactly becomes
 * a bigint, unless `exact` is false.
 */
export function decode(bytes: Uint8Array, { exact = true } = {}): unknown {
  if (bytes.length === 0) return undefined;
  const text = decoder.decode(bytes);
  if (!exact || !/(?:^|[\s,:[-])\d{16}/.test(text)) return JSON.parse(text);

  // Node.js 20 does not show a reviver a number's digits, so they pass through as marked strings.
  const mark = randomUUID();
  let quoted = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') quoted = !quoted;
    return !quoted && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token;
  });
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

export function encode(what: string, value: unknown): Uint8Array {
  return encoder.encode(stringify(what, value));
}

/** Writes JSON text, and refuses whatever JSON.stringify would lose or change without a word. */
export function stringify(what: string, root: unknown): string {
  const keys: (string | number)[] = [];
  const ancestors = new Set<object>();

  function refuse(kind: string): never {
    const path = keys.map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`)).join("");
    throw invalid(`${what} cannot be encoded as JSON: it ${path ? `holds ${kind} at ${path}` : `is ${kind}`}`);
  }

  function member(key: string | number, value: unknown): string {
    keys.push(key);
    const text = write(value);
    keys.pop();
    return text;
  }

  function write(value: unknown): string {
    switch (typeof value) {
      case "string":
      case "boolean":
        return JSON.stringify(value);
      case "bigint":
        return value.toString();
      case "number":
        if (!Number.isFinite(value)) refuse(`the number ${value}`);
        // The exponent keeps it from being read back as an exact integer.
        return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
      case "object":
        return value === null ? "null" : writeObject(value);
      default:
        return refuse(`a value of type ${typeof value}`);
    }
  }

  function writeObject(value: object): string {
    if (ancestors.has(value)) refuse(`a circular ${typeName(value)}`);
    if (ancestors.size > maxDepth) {
      throw new StepmeshError("LIMIT_EXCEEDED", `${what} nests deeper than the limit of ${maxDepth}`, {
        permanent: true,
      });
    }
    if (value instanceof Date && Number.isNaN(value.getTime())) refuse("an invalid Date");
    ancestors.add(value);
    let text: string;
    if (Array.isArray(value)) {
      text = `[${Array.from(value, (item, i) => member(i, item)).join(",")}]`;
    } else if ("toJSON" in value && typeof value.toJSON === "function" && !ArrayBuffer.isView(value)) {
      text = write((value as { toJSON(): unknown }).toJSON());
    } else if (isPlain(value)) {
      const members = definedEntries(value).map(([key, item]) => `${JSON.stringify(key)}:${member(key, item)}`);
      text = `{${members.join(",")}}`;
    } else {
      refuse(`a value of type ${typeName(value)}`);
    }
    ancestors.delete(value);
    return text;
  }

  return write(root);
}

export function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function definedEntries(value: object): [string, unknown][] {
  return Object.entries(value).filter(([, item]) => item !== undefined);
}

export function typeName(value: unknown): string {
  return typeof value === "object" && value !== null ? (value.constructor?.name ?? "Object") : typeof value;
}
