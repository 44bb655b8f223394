import { Check, type LucideIcon, Pencil, Reply, Wrench, X } from "lucide-preact";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { capital } from "../format";
import { useAction } from "../hooks";
import { type Json, asList, asText, member, parseTypedObject, pretty } from "../json";
import { Form, typed } from "../ui/parts";
import { Value } from "../ui/Value";
import { JsonField } from "./Fields";

const DECISIONS = {
  approve: { icon: Check, confirm: "Approve" },
  edit: { icon: Pencil, confirm: "Run the edited call" },
  reject: { icon: X, confirm: "Reject the call" },
  respond: { icon: Reply, confirm: "Send as the result" },
} satisfies Record<string, { icon: LucideIcon; confirm: string }>;
type Decision = keyof typeof DECISIONS;

export interface GatedCall {
  name: string;
  args: Json;
  description: string;
  allowed: Decision[];
}

/** The tool calls that an interrupt asks about. There are none if it is another kind of question. */
export function gatedCalls(value: Json | undefined): GatedCall[] {
  const configs = asList(member(value, "review_configs"));
  const requests = configs.length ? asList(member(value, "action_requests")) : [];
  return requests.map((request, i) => {
    const description = asText(member(request, "description"));
    return {
      name: asText(member(request, "name")),
      args: member(request, "args") ?? {},
      // The default only repeats the call.
      description: description.startsWith("Tool execution requires approval\n") ? "" : description,
      allowed: (Object.keys(DECISIONS) as Decision[]).filter((decision) =>
        asList(member(configs[i], "allowed_decisions")).includes(decision),
      ),
    };
  });
}

function readDecision(call: GatedCall, type: Decision | undefined, text: string): Json {
  if (!type) throw new Error(`Decide about ${call.name} first.`);
  if (type === "edit") {
    return { type, edited_action: { name: call.name, args: parseTypedObject(`The edit of ${call.name}`, text) } };
  }
  return type === "respond" || (type === "reject" && text) ? { type, message: text } : { type };
}

function Particulars({ call, decision, name }: { call: GatedCall; decision: Decision; name: string }): VNode {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    box.current?.closest("form")?.scrollIntoView({ block: "nearest" });
    box.current?.querySelector<HTMLElement>("textarea, input")?.focus();
  }, []);
  return (
    <div ref={box}>
      {decision === "edit" && <JsonField label="Arguments" name={name} initial={pretty(call.args)} />}
      {decision === "reject" && (
        <label class="field">
          Reason
          <input name={name} placeholder="Optional. The model is told." autocomplete="off" />
        </label>
      )}
      {decision === "respond" && (
        <label class="field">
          Result
          <textarea name={name} rows={1} required placeholder="What the model gets in place of the tool's result" />
        </label>
      )}
    </div>
  );
}

/** A single call is approved with one press. Several are each decided, and then sent together. */
export function Approval({ calls, answer }: { calls: GatedCall[]; answer: (value: Json) => Promise<void> }): VNode {
  const [chosen, setChosen] = useState<(Decision | undefined)[]>(calls.map(() => undefined));
  const action = useAction();
  const single = calls.length === 1;
  const choose = (i: number, decision: Decision): void => {
    setChosen(chosen.with(i, chosen[i] === decision || (single && decision === "approve") ? undefined : decision));
    if (single && decision === "approve") action.run(() => answer({ decisions: [{ type: decision }] }));
  };
  const submit = (data: FormData): Promise<void> =>
    answer({ decisions: calls.map((call, i) => readDecision(call, chosen[i], typed(data, `call-${i}`))) });
  const confirm = single ? chosen[0] && DECISIONS[chosen[0]].confirm : "Send decisions";
  return (
    <Form action={action} submit={submit}>
      {calls.map((call, i) => (
        <div class="form" role="group" aria-label={`Call of ${call.name}`}>
          {call.description && <p class="prose">{call.description}</p>}
          <div class="call">
            <div class="call-name">
              <Wrench />
              {call.name}
            </div>
            <Value value={call.args} />
          </div>
          <div class="buttons">
            {call.allowed.map((decision) => {
              const Icon = DECISIONS[decision].icon;
              const atOnce = single && decision === "approve";
              return (
                <button
                  type="button"
                  class={atOnce && !chosen[0] ? "primary" : ""}
                  aria-pressed={atOnce ? undefined : chosen[i] === decision}
                  onClick={() => choose(i, decision)}
                >
                  <Icon />
                  {capital(decision)}
                </button>
              );
            })}
          </div>
          {chosen[i] && chosen[i] !== "approve" && (
            <Particulars key={chosen[i]} call={call} decision={chosen[i]} name={`call-${i}`} />
          )}
        </div>
      ))}
      {confirm && (
        <div class="buttons">
          <button class="primary">{confirm}</button>
        </div>
      )}
    </Form>
  );
}
