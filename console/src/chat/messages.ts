// Messages are Go's, with a `role`, or LangChain's, with a `type`. Their blocks are in the form of any provider.
import { type Json, asList, asText, member } from "../json";

/** An image or a file. It has either its data, in base64, or the URL where it is. */
export interface Attachment {
  name: string;
  type: string;
  data: string;
  url: string;
}

export interface Message {
  id: string;
  role: string;
  name: string;
  text: string;
  reasoning: string;
  attachments: Attachment[];
  calls: { name: string; args: Json }[];
  failed: boolean;
  usage?: [input: number, output: number];
  /** For a message that is being streamed: the nested graph that it comes from. */
  within?: string;
}

const ROLES = new Map([
  ["", "assistant"],
  ["human", "user"],
  ["ai", "assistant"],
]);

/** The first text that one of some objects has under one of some keys. */
function firstText(objects: (Json | undefined)[], ...keys: string[]): string {
  return objects.flatMap((object) => keys.map((key) => asText(member(object, key)))).find(Boolean) ?? "";
}

const typeOf = (block: Json | undefined): string => asText(member(block, "type"));
const isReasoning = (block: Json): boolean => /reasoning|thinking/.test(typeOf(block));
const isAttachment = (block: Json): boolean => /image|file|audio|video|document/.test(typeOf(block));

function textOf(block: Json): string {
  if (typeof block === "string") return block;
  return isReasoning(block) ? "" : asText(member(block, "text"));
}

function reasoningOf(block: Json | undefined): string {
  const summary = asList(member(block, "summary")).map(textOf).join("\n\n");
  const own = isReasoning(block ?? null) ? firstText([block], "text") : "";
  return firstText([block], "reasoning", "thinking", "reasoning_content") || summary || own;
}

function attachmentOf(block: Json): Attachment {
  const parts = [block, ...["source", "image_url", "file", "input_audio", "extras"].map((key) => member(block, key))];
  const held = firstText(parts, "base64", "data", "file_data", "url", "image_url", "file_url", "image");
  const [prefix = "", typeInUrl] = /^data:([^;,]*)[^,]*;base64,/.exec(held) ?? [];
  const isElsewhere = !prefix && /^[^/]*:|^\/(?!9j\/)/.test(held.slice(0, 200));
  return {
    name: firstText(parts, "filename", "title", "name") || typeOf(block).replace(/^input_|_url$/, ""),
    type: typeInUrl ?? firstText(parts, "mime_type", "mimeType", "media_type", "mediaType"),
    data: isElsewhere ? "" : held.slice(prefix.length),
    url: isElsewhere ? held : "",
  };
}

export function messageOf(value: Json | undefined): Message {
  const text = (key: string): string => asText(member(value, key));
  const role =
    typeof value === "string" ? "user" : (text("role") || text("type")).replace(/MessageChunk$/, "").toLowerCase();
  const blocks = [typeof value === "string" ? value : (member(value, "content") ?? [])].flat();
  // Go's agents keep a provider's own blocks beside the text.
  const kept = asList(member(member(value, "provider_reply"), "slots")).map((slot) => member(slot, "block"));
  const usage = member(value, "usage_metadata");
  return {
    id: text("id"),
    role: ROLES.get(role) ?? role,
    name: text("name"),
    text: blocks.map(textOf).join(""),
    reasoning: [value, member(value, "additional_kwargs"), ...blocks, ...kept]
      .map(reasoningOf)
      .filter(Boolean)
      .join("\n\n"),
    attachments: blocks.filter(isAttachment).map(attachmentOf),
    calls: asList(member(value, "tool_calls")).map((call) => ({
      name: asText(member(call, "name")),
      args: member(call, "args") ?? {},
    })),
    failed: text("status") === "error",
    usage: usage ? [Number(member(usage, "input_tokens")), Number(member(usage, "output_tokens"))] : undefined,
  };
}
