// Messages are Go's, with a `role`, or LangChain's, with a `type`.
import { type Json, asList, asText, member } from "../json";

export interface Message {
  id: string;
  role: string;
  name: string;
  text: string;
  calls: { name: string; args: Json }[];
  failed: boolean;
}

const ROLES = new Map([
  ["", "assistant"],
  ["human", "user"],
  ["ai", "assistant"],
]);

/** A block that is not text, such as an image, is named and never loaded. */
function textOf(content: Json | undefined): string {
  if (!Array.isArray(content)) return asText(content);
  return content.map(textOfBlock).join("");
}

function textOfBlock(block: Json): string {
  if (typeof block === "string") return block;
  const text = member(block, "text");
  if (text !== undefined) return asText(text);
  const type = asText(member(block, "type"));
  return /image|file|audio|video/.test(type) ? `[${type}]` : "";
}

export function messageOf(value: Json | undefined): Message {
  const text = (key: string): string => asText(member(value, key));
  const role =
    typeof value === "string" ? "user" : (text("role") || text("type")).replace(/MessageChunk$/, "").toLowerCase();
  return {
    id: text("id"),
    role: ROLES.get(role) ?? role,
    name: text("name"),
    text: typeof value === "string" ? value : textOf(member(value, "content")),
    calls: asList(member(value, "tool_calls")).map((call) => ({
      name: asText(member(call, "name")),
      args: member(call, "args") ?? {},
    })),
    failed: text("status") === "error",
  };
}
