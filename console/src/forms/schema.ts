// Turns a JSON Schema into the fields of a form, and what was typed back into a value. The mesh
// does the checking, so what a form cannot express is simply typed as JSON.
import {
  type Json,
  type JsonObject,
  asList,
  asObject,
  asText,
  decode,
  isObject,
  member,
  parseTyped,
  pretty,
} from "../json";
import { typed } from "../ui/parts";
import type { GraphSpec } from "../wire";

export interface Field {
  /** The key in the enclosing object. */
  name: string;
  kind: "text" | "message" | "number" | "choice" | "lines" | "group" | "json";
  hint: string;
  required: boolean;
  initial: string;
  choices: Json[];
  fields: Field[];
}

const DEEPEST_GROUP = 4;

/** Looks through references, and through "or null". */
function resolve(schema: Json | undefined, root: Json | undefined, hops = 8): JsonObject {
  const own = asObject(schema);
  const reference = asText(own.$ref);
  const branches = asList(own.anyOf ?? own.oneOf ?? own.allOf).filter((branch) => member(branch, "type") !== "null");
  let target: Json | undefined;
  if (reference.startsWith("#")) target = reference.split("/").slice(1).reduce(member, root);
  else if (branches.length === 1) target = branches[0];
  return target && hops > 0 ? { ...resolve(target, root, hops - 1), ...own } : own;
}

function typeOf(schema: JsonObject): string {
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  return types.length === 1 ? asText(types[0]) : "";
}

/** What a field starts with, given its schema's default. */
function initialText(kind: Field["kind"], fallback: Json): string {
  if (fallback === null) return "";
  if (kind === "text") return asText(fallback);
  if (kind === "lines") return asList(fallback).map(asText).join("\n");
  return pretty(fallback);
}

export function fieldOf(
  name: string,
  given: Json | undefined,
  { required = false, root = given, depth = 0 } = {},
): Field {
  const schema = resolve(given, root);
  const type = typeOf(schema);
  const choices = type === "boolean" ? [true, false] : asList(schema.enum);
  const properties = depth < DEEPEST_GROUP ? Object.entries(asObject(schema.properties)) : [];
  const fields = properties.map(([key, inner]) =>
    fieldOf(key, inner, { required: required && asList(schema.required).includes(key), root, depth: depth + 1 }),
  );
  let kind: Field["kind"] = "json";
  if (choices.length) kind = "choice";
  else if (fields.length) kind = "group";
  else if (type === "string") kind = "text";
  else if (type === "integer" || type === "number") kind = "number";
  else if (type === "array" && typeOf(resolve(schema.items, root)) === "string") kind = "lines";
  const initial = initialText(kind, schema.default ?? null);
  return { name, kind, hint: asText(schema.description), required, initial, choices, fields };
}

export const inputChannels = (spec: GraphSpec): GraphSpec["channels"] =>
  spec.channels.filter((channel) => (spec.input ? spec.input.channels.includes(channel.name) : !channel.hidden));

export const holdsMessages = (channel: GraphSpec["channels"][number]): boolean =>
  channel.reducer === "REDUCER_MESSAGES" || (channel.name === "messages" && channel.reducer === "REDUCER_WORKER");

export const userMessage = (content: string): Json => [{ role: "user", content }];

/** The form of a graph's input. */
export function inputField(spec: GraphSpec): Field {
  const fields = inputChannels(spec).map((channel): Field =>
    holdsMessages(channel)
      ? { ...fieldOf(channel.name, {}), kind: "message", hint: "Sent as a message from the user." }
      : fieldOf(channel.name, decode(channel.schema)),
  );
  return spec.input?.bare && fields[0]
    ? { ...fields[0], name: "input" }
    : { ...fieldOf("input", {}), kind: "group", fields };
}

/** Reads the field that was rendered under `id`. One that is left empty is absent. */
export function readField(field: Field, id: string, data: FormData): Json | undefined {
  if (field.kind === "group") {
    const entries = field.fields
      .map((inner, i) => [inner.name, readField(inner, `${id}.${i}`, data)] as const)
      .filter(([, value]) => value !== undefined);
    return entries.length || field.required ? (Object.fromEntries(entries) as JsonObject) : undefined;
  }
  const text = typed(data, id);
  if (!text.trim()) return field.required ? { text, lines: [] }[field.kind as "text" | "lines"] : undefined;
  switch (field.kind) {
    case "text":
      return text;
    case "message":
      return userMessage(text);
    case "lines":
      return text.split("\n").filter((line) => line.trim());
    default:
      return parseTyped(field.name, text);
  }
}

/** The question in an interrupt's value, and whatever else the value holds. */
export function splitQuestion(value: Json): [string, Json | undefined] {
  if (!isObject(value)) return typeof value === "string" ? [value, undefined] : ["", value];
  const key = ["question", "message", "prompt"].find((name) => typeof value[name] === "string");
  const rest = Object.entries(value).filter(([name]) => name !== key);
  return [key ? asText(value[key]) : "", rest.length ? Object.fromEntries(rest) : undefined];
}
