import { Check, type LucideIcon, Pencil, Reply, X } from "lucide-preact";
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { mayWrite } from "../api";
import { ToolCall } from "../chat/Bubble";
import { draft, keepDraft } from "../drafts";
import { capital, unmasked } from "../format";
import { check } from "../forms/check";
import { type Editable, Editor, valueOf } from "../forms/Editor";
import { DraftField } from "../forms/Fields";
import { fieldOf } from "../forms/schema";
import { useAction } from "../hooks";
import { type Json, type JsonObject, isObject, member } from "../json";
import { Form } from "../ui/parts";
import type { Decision, GatedCall } from "./calls";

const LOOKS: Record<Decision, { icon: LucideIcon; confirm: string }> = {
  approve: { icon: Check, confirm: "Approve" },
  edit: { icon: Pencil, confirm: "Run the edited call" },
  reject: { icon: X, confirm: "Reject the call" },
  respond: { icon: Reply, confirm: "Send as the result" },
};

/** A call, with the start of the names of the drafts that are about it. */
interface Subject extends GatedCall {
  scope: string;
}

const choiceOf = ({ scope }: Subject): Decision | undefined => draft<{ chosen?: Decision }>(`${scope}choice`)?.chosen;

const argumentsOf = ({ scope, schema, args }: Subject): Editable => ({
  name: `${scope}edit`,
  label: "Arguments",
  field: fieldOf("Arguments", schema, { required: true }),
  initial: args,
});

/** A tool may ignore an argument that it does not know, and use its default for the one that was meant. */
function checkKeys(call: Subject, edited: JsonObject): void {
  const known = argumentsOf(call).field.fields.map(({ name }) => name);
  if (!known.length || member(call.schema, "additionalProperties")) return;
  const unknown = Object.keys(edited).find((key) => !known.includes(key) && member(call.args, key) === undefined);
  if (unknown !== undefined) throw new Error(`${call.name} has no argument “${unknown}”, so nothing was sent.`);
}

function readDecision(call: Subject): Json {
  const type = choiceOf(call);
  if (!type) throw new Error(`Decide about ${call.name} first.`);
  if (type === "edit") {
    const args = valueOf(argumentsOf(call));
    if (!isObject(args)) throw new Error(`The arguments of ${call.name} must be a JSON object.`);
    checkKeys(call, args);
    check(`The edit of ${call.name}`, args, call.schema);
    return { type, edited_action: { name: call.name, args } };
  }
  const message = draft<string>(call.scope + type) ?? "";
  if (type === "respond" && !message.trim()) throw new Error(`Give the result of ${call.name} first.`);
  return message ? { type, message } : { type };
}

function Particulars({ call, decision }: { call: Subject; decision: Decision }): VNode {
  const name = call.scope + decision;
  return (
    <div class="particulars">
      {decision === "edit" && <Editor editable={argumentsOf(call)} />}
      {decision === "reject" && <DraftField name={name} label="Reason" hint="It is optional, and the model is told." />}
      {decision === "respond" && (
        <DraftField name={name} label="Result" hint="The model gets this in place of the tool's result." />
      )}
    </div>
  );
}

/** `approve` is set if one press is to approve the call. */
function Call({ call, approve }: { call: Subject; approve?: () => void }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const chosen = choiceOf(call);
  function choose(decision: Decision): void {
    keepDraft(`${call.scope}choice`, { chosen: chosen === decision ? undefined : decision });
    requestAnimationFrame(() => box.current?.querySelector<HTMLElement>(".particulars .field > :not(label)")?.focus());
  }
  function button(decision: Decision): VNode {
    const Icon = LOOKS[decision].icon;
    const atOnce = decision === "approve" ? approve : undefined;
    // Beside an open edit, Approve would seem to approve the edit.
    const misleads = decision === "approve" && (atOnce ? chosen !== undefined : chosen === "edit");
    return (
      <button
        type="button"
        class={atOnce && !chosen ? "primary" : ""}
        aria-pressed={atOnce ? undefined : chosen === decision}
        disabled={misleads}
        title={misleads ? `Press ${capital(chosen!)} again to approve the call as it was` : undefined}
        onClick={atOnce ?? (() => choose(decision))}
      >
        <Icon />
        {capital(decision)}
      </button>
    );
  }
  return (
    <div ref={box} class="form" role="group" aria-label={`Call of ${call.name}`}>
      {call.description && <p class="prose">{unmasked(call.description)}</p>}
      <ToolCall name={call.name} args={call.args} depth={4} />
      {mayWrite() && <div class="buttons">{call.allowed.map(button)}</div>}
      {chosen !== "edit" && draft(argumentsOf(call).name) !== undefined && (
        <p class="lost">Your edit is set aside. Approve runs the call as it is shown above.</p>
      )}
      {mayWrite() && chosen && chosen !== "approve" && <Particulars key={chosen} call={call} decision={chosen} />}
    </div>
  );
}

interface Props {
  scope: string;
  calls: GatedCall[];
  answer: (value: Json) => Promise<void>;
}

/** A single call is approved with one press. Several are each decided, and then sent together. */
export function Approval({ scope, calls, answer }: Props): VNode {
  const action = useAction();
  const subjects = calls.map((call, i) => ({ ...call, scope: `${scope}${i} ` }));
  const single = subjects.length === 1;
  const approve = (): void => action.run(() => answer({ decisions: [{ type: "approve" }] }));
  const first = choiceOf(subjects[0]!);
  const confirm = single ? first && LOOKS[first].confirm : "Send decisions";
  return (
    <Form action={action} submit={() => answer({ decisions: subjects.map(readDecision) })}>
      {subjects.map((call) => (
        <Call call={call} approve={single ? approve : undefined} />
      ))}
      {mayWrite() && confirm && (
        <div class="buttons">
          <button class="primary">{confirm}</button>
        </div>
      )}
    </Form>
  );
}
