// Turns a JSON Schema into the fields of a form, and converts between a value and what is typed in them. What a form
// cannot express is typed as JSON.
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
import type { GraphSpec } from "../wire";

export interface Field {
  /** The key in the enclosing object. */
  name: string;
  kind: "text" | "message" | "number" | "integer" | "choice" | "lines" | "group" | "json";
  hint: string;
  required: boolean;
  /** The schema's default, or null. */
  fallback: Json;
  choices: Json[];
  fields: Field[];
}

/** What has been typed, by the id of each field. */
export type Texts = Record<string, string>;

const DEEPEST_GROUP = 4;

/** Looks through references, through "or null", and through "or anything", which LangGraph's channels have. */
function resolve(schema: Json | undefined, root: Json | undefined, hops = 8): JsonObject {
  const own = asObject(schema);
  const reference = asText(own.$ref);
  const branches = asList(own.anyOf ?? own.oneOf ?? own.allOf).filter(
    (branch) => member(branch, "type") !== "null" && Object.keys(asObject(branch)).length > 0,
  );
  let target: Json | undefined;
  if (reference.startsWith("#")) target = reference.split("/").slice(1).reduce(member, root);
  else if (branches.length === 1) target = branches[0];
  return target && hops > 0 ? { ...resolve(target, root, hops - 1), ...own } : own;
}

function typeOf(schema: JsonObject): string {
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  return types.length === 1 ? asText(types[0]) : "";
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
  else if (type === "integer" || type === "number") kind = type;
  else if (type === "array" && typeOf(resolve(schema.items, root)) === "string") kind = "lines";
  return { name, kind, hint: asText(schema.description), required, fallback: schema.default ?? null, choices, fields };
}

export const inputChannels = (spec: GraphSpec): GraphSpec["channels"] =>
  spec.channels.filter((channel) => (spec.input ? spec.input.channels.includes(channel.name) : !channel.hidden));

export const holdsMessages = (channel: GraphSpec["channels"][number]): boolean =>
  channel.reducer === "REDUCER_MESSAGES" || (channel.name === "messages" && channel.reducer === "REDUCER_WORKER");

export const userMessage = (content: Json): Json => [{ role: "user", content }];

/** The form of a graph's input. `described` is the schema that a worker has given, which knows more than the spec. */
export function inputField(spec: GraphSpec, described: Json | undefined): Field {
  const properties = resolve(described, described).properties;
  const fields = inputChannels(spec).map((channel): Field => {
    const { name } = channel;
    if (holdsMessages(channel)) {
      return { ...fieldOf(name, {}), kind: "message", hint: "Sent as a message from the user." };
    }
    const property = member(properties, name);
    return property ? fieldOf(name, property, { root: described }) : fieldOf(name, decode(channel.schema));
  });
  if (!spec.input?.bare || !fields[0]) return { ...fieldOf("input", {}), kind: "group", fields };
  return described && fields[0].kind === "json" ? fieldOf("input", described) : { ...fields[0], name: "input" };
}

export const innerId = (id: string, field: Field): string => `${id}/${JSON.stringify(field.name)}`;

function readNumber({ name, kind }: Field, text: string): Json {
  const form = kind === "integer" ? /^-?\d+$/ : /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;
  if (!form.test(text.trim())) throw new Error(`“${name}” must be ${kind === "integer" ? "a whole" : "a"} number.`);
  return parseTyped(`“${name}”`, text);
}

/** Reads the field with an id. One that is left empty is absent. */
export function readField(field: Field, id: string, texts: Texts): Json | undefined {
  if (field.kind === "group") {
    const entries = field.fields
      .map((inner) => [inner.name, readField(inner, innerId(id, inner), texts)] as const)
      .filter(([, value]) => value !== undefined);
    return entries.length || field.required ? (Object.fromEntries(entries) as JsonObject) : undefined;
  }
  const text = texts[id] ?? "";
  if (!text.trim()) return field.required ? { text, lines: [] }[field.kind as "text" | "lines"] : undefined;
  switch (field.kind) {
    case "text":
      return text;
    case "message":
      return userMessage(text);
    case "lines":
      return text.split("\n").filter((line) => line.trim());
    case "number":
    case "integer":
      return readNumber(field, text);
    default:
      return parseTyped(`“${field.name}”`, text);
  }
}

/** Fills a value in, as far as the field can hold it. Reading the texts back shows whether it could. */
export function fillField(field: Field, id: string, value: Json | undefined): Texts {
  if (value === undefined) return {};
  switch (field.kind) {
    case "group":
      return Object.fromEntries(
        field.fields.flatMap((inner) =>
          Object.entries(fillField(inner, innerId(id, inner), member(value, inner.name))),
        ),
      );
    case "text":
      return { [id]: asText(value) };
    case "message":
      return { [id]: asText(member(asList(value)[0], "content")) };
    case "lines":
      return { [id]: asList(value).map(asText).join("\n") };
    case "choice":
      return field.choices.map(pretty).includes(pretty(value)) ? { [id]: pretty(value) } : {};
    default:
      return { [id]: pretty(value) };
  }
}

/** The question in an interrupt's value, and whatever else the value holds. */
export function splitQuestion(value: Json): [string, Json | undefined] {
  if (!isObject(value)) return typeof value === "string" ? [value, undefined] : ["", value];
  const key = ["question", "message", "prompt"].find((name) => typeof value[name] === "string");
  const rest = Object.entries(value).filter(([name]) => name !== key);
  return [key ? asText(value[key]) : "", rest.length ? Object.fromEntries(rest) : undefined];
}
