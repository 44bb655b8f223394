import type { VNode } from "preact";
import { useId } from "preact/hooks";
import { type Json, pretty } from "../json";
import type { Field } from "./schema";

function choiceLabel(choice: Json): string {
  if (typeof choice === "string") return choice;
  if (typeof choice === "boolean") return choice ? "Yes" : "No";
  return JSON.stringify(choice);
}

const PLACEHOLDERS: Partial<Record<Field["kind"], string>> = {
  lines: "One on each line",
  json: "JSON",
  number: "A number",
};
const NUMBER = String.raw`\s*-?\d+(\.\d+)?([eE][+\-]?\d+)?\s*`;

/** Renders a field under the name `id`, for readField. */
export function Fields({ field, id, top = true }: { field: Field; id: string; top?: boolean }): VNode {
  const element = useId();
  if (field.kind === "group") {
    const inner = field.fields.map((one, i) => <Fields key={one.name} field={one} id={`${id}.${i}`} top={false} />);
    return top ? (
      <>{inner}</>
    ) : (
      <fieldset class="form nested">
        <legend>{field.name}</legend>
        {inner}
      </fieldset>
    );
  }
  const common = {
    id: element,
    name: id,
    required: field.required && field.kind !== "text" && field.kind !== "lines",
    "aria-describedby": field.hint ? `${element}-hint` : undefined,
  };
  const typing = { ...common, defaultValue: field.initial, placeholder: PLACEHOLDERS[field.kind], autocomplete: "off" };
  const chooseInitial = (select: HTMLSelectElement | null): void => {
    if (select && !select.value) select.value = field.initial;
  };
  function control(): VNode {
    if (field.kind === "number") return <input {...typing} pattern={NUMBER} title="A number" />;
    if (field.kind !== "choice") {
      return <textarea {...typing} class={field.kind} rows={1} spellcheck={field.kind !== "json"} />;
    }
    return (
      <select {...common} ref={chooseInitial}>
        <option value="">{field.required ? "Choose…" : "Not set"}</option>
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

export function JsonField({
  label,
  name,
  initial,
  hint,
}: {
  label: string;
  name: string;
  initial: string;
  hint?: string;
}): VNode {
  return (
    <Fields
      id={name}
      field={{ name: label, kind: "json", initial, hint: hint ?? "", required: false, choices: [], fields: [] }}
    />
  );
}
