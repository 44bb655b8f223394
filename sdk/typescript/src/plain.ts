// Converts between wire messages and the plain objects of types.ts: JSON in bytes is decoded, enums
// are lower-case names, timestamps are Dates, durations are milliseconds and integers are numbers.

import {
  create,
  ScalarType,
  type DescField,
  type DescMessage,
  type Message,
  type MessageShape,
} from "@bufbuild/protobuf";
import {
  durationFromMs,
  durationMs,
  timestampDate,
  timestampFromDate,
  type Duration,
  type Timestamp,
} from "@bufbuild/protobuf/wkt";

import { fromWire, invalid } from "./errors.js";
import type { Error as WireError } from "./gen/stepmesh/v1/error_pb.js";
import { decode, definedEntries, encode, isPlain, typeName } from "./json.js";

export function toPlain<Plain>(schema: DescMessage, message: Message): Plain {
  const members = schema.fields.map((field): [string, unknown] => {
    const value = valueOf(message, field);
    if (value === undefined || field.fieldKind === "map") return [field.localName, value];
    return [field.localName, Array.isArray(value) ? value.map((item) => read(field, item)) : read(field, value)];
  });
  return Object.fromEntries(members.filter(([, value]) => value !== undefined)) as Plain;
}

function valueOf(message: Record<string, unknown>, field: DescField): unknown {
  if (!field.oneof) return message[field.localName];
  const chosen = message[field.oneof.localName] as { case?: string; value?: unknown };
  return chosen.case === field.localName ? chosen.value : undefined;
}

function read(field: DescField, value: unknown): unknown {
  if (field.enum) return value ? field.enum.value[value as number]?.localName.toLowerCase() : undefined;
  switch (field.message?.typeName) {
    case undefined:
      if (value instanceof Uint8Array) return decode(value);
      return typeof value === "bigint" ? Number(value) : value;
    case "google.protobuf.Timestamp":
      return timestampDate(value as Timestamp);
    case "google.protobuf.Duration":
      return durationMs(value as Duration);
    case "stepmesh.v1.Error":
      return fromWire(value as WireError);
    default:
      return toPlain(field.message as DescMessage, value as Message);
  }
}

/** Refuses unknown keys and wrong types, which callers without a type checker can give. */
export function fromPlain<Schema extends DescMessage>(schema: Schema, plain: object): MessageShape<Schema> {
  const message = create(schema);
  for (const [key, value] of definedEntries(plain)) {
    const field = schema.fields.find(({ localName }) => localName === key);
    if (!field) throw invalid(`there is no option "${key}" in ${schema.name}`);
    if (field.fieldKind === "list" && !Array.isArray(value)) throw invalid(`"${key}" must be an array`);
    const wire =
      field.fieldKind === "list" ? (value as unknown[]).map((item) => write(field, item)) : write(field, value);
    Object.assign(message, field.oneof ? { [field.oneof.localName]: { case: key, value: wire } } : { [key]: wire });
  }
  return message;
}

function write(field: DescField, value: unknown): unknown {
  const expect = (fits: boolean, kind: string): void => {
    if (!fits) {
      throw invalid(`"${field.localName}" must be ${kind}, not ${typeof value === "number" ? value : typeName(value)}`);
    }
  };
  if (field.fieldKind === "map") {
    expect(isPlain(value) && Object.values(value).every((item) => typeof item === "string"), "an object of strings");
    return value;
  }
  if (field.enum) {
    const names = field.enum.values.slice(1).map(({ localName, number }) => [localName.toLowerCase(), number] as const);
    const known = names.find(([name]) => name === value);
    if (!known) throw invalid(`"${field.localName}" must be one of ${names.map(([name]) => name).join(", ")}`);
    return known[1];
  }
  if (field.message?.typeName === "google.protobuf.Duration") {
    expect(Number.isFinite(value), "a number of milliseconds");
    return durationFromMs(Math.ceil(value as number));
  }
  if (field.message?.typeName === "google.protobuf.Timestamp") {
    expect(value instanceof Date && !Number.isNaN(value.getTime()), "a Date");
    return timestampFromDate(value as Date);
  }
  if (field.message) {
    expect(isPlain(value), "an object");
    return fromPlain(field.message, value as object);
  }
  switch (field.scalar) {
    case ScalarType.BYTES:
      return encode(`"${field.localName}"`, value);
    case ScalarType.STRING:
      // Half of a surrogate pair has no UTF-8, so two different ids would become one.
      expect(typeof value === "string" && !/\p{Surrogate}/u.test(value), "well-formed text");
      return value;
    case ScalarType.BOOL:
      expect(typeof value === "boolean", "true or false");
      return value;
    case ScalarType.DOUBLE:
      expect(Number.isFinite(value), "a number");
      return value;
    case ScalarType.SINT32:
      expect(typeof value === "number" && (value | 0) === value, "a whole number from -2^31 to 2^31 - 1");
      return value;
    case ScalarType.UINT32:
      expect(typeof value === "number" && value >>> 0 === value, "a whole number from 0 to 2^32 - 1");
      return value;
    default:
      expect(Number.isSafeInteger(value) && (value as number) >= 0, "a whole number from 0");
      return BigInt(value as number);
  }
}

/** Yields the entries of every page. */
export async function* pages<Entry>(
  fetch: (pageToken: string) => Promise<[Entry[], string]>,
  first = "",
): AsyncGenerator<Entry> {
  let token = first;
  do {
    const [entries, next] = await fetch(token);
    yield* entries;
    token = next;
  } while (token);
}
