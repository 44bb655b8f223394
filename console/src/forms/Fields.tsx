import type { VNode } from "preact";
import { useId } from "preact/hooks";
import { draft, keepDraft } from "../drafts";
import { type Json, pretty } from "../json";
import { type Field, type Texts, fieldOf, innerId } from "./schema";

function choiceLabel(choice: Json): string {
  if (typeof choice === "string") return choice;
  if (typeof choice === "boolean") return choice ? "Yes" : "No";
  return JSON.stringify(choice);
}

const PLACEHOLDERS: Partial<Record<Field["kind"], string>> = {
  lines: "One on each line",
  json: "JSON",
  number: "A number",
  integer: "A whole number",
};

interface Props {
  field: Field;
  id: string;
  texts: Texts;
  type: (id: string, text: string) => void;
  nested?: boolean;
}

/** Renders a field, whose text is under `id`. */
export function Fields({ field, id, texts, type, nested }: Props): VNode {
  const element = useId();
  if (field.kind === "group") {
    const inner = field.fields.map((one) => (
      <Fields key={one.name} field={one} id={innerId(id, one)} texts={texts} type={type} nested />
    ));
    return nested ? (
      <fieldset class="form nested">
        <legend>{field.name}</legend>
        {inner}
      </fieldset>
    ) : (
      <>{inner}</>
    );
  }
  const common = {
    id: element,
    value: texts[id] ?? "",
    onInput: (event: Event) => type(id, (event.currentTarget as HTMLInputElement).value),
    required: field.required && field.kind !== "text" && field.kind !== "lines",
    "aria-describedby": field.hint ? `${element}-hint` : undefined,
  };
  // A default is not filled in, since it would then replace what an assistant or the thread has.
  const fallback =
    field.fallback === null || field.fallback === "" ? "" : `Default: ${choiceLabel(field.fallback).slice(0, 80)}`;
  const typing = { ...common, placeholder: fallback || PLACEHOLDERS[field.kind], autocomplete: "off" };
  function control(): VNode {
    if (field.kind === "number" || field.kind === "integer") return <input {...typing} />;
    if (field.kind !== "choice") {
      return <textarea {...typing} class={field.kind} rows={1} spellcheck={field.kind !== "json"} />;
    }
    return (
      <select {...common}>
        <option value="">{field.required ? "Choose…" : fallback || "Not set"}</option>
        {field.choices.map((choice) => (
          <option value={pretty(choice)}>{choiceLabel(choice)}</option>
        ))}
      </select>
    );
  }
  return (
    <div class="field">
      <label for={element}>{field.name}</label>
      {control()}
      {field.hint && (
        <p class="hint" id={`${element}-hint`}>
          {field.hint}
        </p>
      )}
    </div>
  );
}

interface DraftProps {
  /** The name of the draft that holds the text. */
  name: string;
  label: string;
  kind?: "text" | "json";
  initial?: string;
  hint?: string;
}

/** One box, whose text is a draft. */
export function DraftField({ name, label, kind = "text", initial = "", hint = "" }: DraftProps): VNode {
  return (
    <Fields
      id="text"
      field={{ ...fieldOf(label, {}), kind, hint }}
      texts={{ text: draft<string>(name) ?? initial }}
      type={(_, text) => keepDraft(name, text)}
    />
  );
}
