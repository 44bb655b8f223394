// The approval of tool calls, in the form of LangChain's HumanInTheLoopMiddleware, which Go's agents share.
import { type Json, asList, asText, decode, member } from "../json";
import type { Interrupt } from "../wire";

export const DECISIONS = ["approve", "edit", "reject", "respond"] as const;
export type Decision = (typeof DECISIONS)[number];

export interface GatedCall {
  name: string;
  args: Json;
  /** The JSON Schema of the tool's arguments, if it is known. */
  schema: Json | undefined;
  description: string;
  allowed: Decision[];
}

/** The tool calls that an interrupt asks about. There are none if it is another kind of question. */
export function gatedCalls(interrupt: Interrupt): GatedCall[] {
  const value = decode(interrupt.value);
  const schemas = member(decode(interrupt.answerSchema), "$defs");
  const configs = asList(member(value, "review_configs"));
  const requests = configs.length ? asList(member(value, "action_requests")) : [];
  return requests.map((request, i) => {
    const name = asText(member(request, "name"));
    const description = asText(member(request, "description"));
    return {
      name,
      args: member(request, "args") ?? {},
      schema: member(configs[i], "args_schema") ?? member(schemas, `tool.${name}`),
      // The default only repeats the call.
      description: description.startsWith("Tool execution requires approval\n") ? "" : description,
      allowed: DECISIONS.filter((decision) => asList(member(configs[i], "allowed_decisions")).includes(decision)),
    };
  });
}
