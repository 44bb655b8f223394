// Values keep their numbers as written, so that 9007199254740993 and 1.0 survive an edit.

/** A number that a double would not write back as it was. */
export interface ExactNumber {
  readonly rawJSON: string;
}
export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

declare global {
  interface JSON {
    rawJSON(text: string): ExactNumber;
    isRawJSON(value: unknown): value is ExactNumber;
  }
}

export function parse(text: string): Json {
  // A reviver is slow, and short integers need none.
  if (!/\d{16}|\d[.eE]|-0/.test(text)) return JSON.parse(text) as Json;
  return JSON.parse(text, (_, value: unknown, context?: { source: string }) =>
    typeof value === "number" && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value,
  ) as Json;
}

/** Parses what a person typed, naming it in the error. */
export function parseTyped(what: string, text: string): Json {
  try {
    return parse(text.trim());
  } catch (error) {
    throw new Error(`${what} is not JSON: ${(error as Error).message}`, { cause: error });
  }
}

export function parseTypedObject(what: string, text: string): JsonObject {
  const value = parseTyped(what, text);
  if (!isObject(value)) throw new Error(`${what} must be a JSON object.`);
  return value;
}

export const pretty = (value: Json): string => JSON.stringify(value, null, 2);

export const same = (a: Json | undefined, b: Json | undefined): boolean => JSON.stringify(a) === JSON.stringify(b);

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

/** Reads a key that the object itself has, so that a key such as "constructor" is ordinary. */
export const member = (value: Json | undefined, key: string): Json | undefined =>
  isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;

export const asText = (value: Json | undefined): string => (typeof value === "string" ? value : "");
export const asList = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
export const asObject = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});

/** Reads a `bytes` field. Empty means absent. */
export function decode(bytes: string | undefined): Json | undefined {
  return bytes ? parse(new TextDecoder().decode(Uint8Array.fromBase64(bytes))) : undefined;
}

export const encode = (value: Json): string => new TextEncoder().encode(JSON.stringify(value)).toBase64();
