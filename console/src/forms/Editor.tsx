// A value that is typed in a form or as JSON. What was typed in one carries over to the other.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { diff } from "../diff";
import { draft, keepDraft } from "../drafts";
import { type Json, parseTyped, pretty } from "../json";
import { Segments } from "../ui/parts";
import { Problem } from "../ui/states";
import { Fields } from "./Fields";
import { type Field, type Texts, fieldOf, fillField, readField } from "./schema";

export interface Editable {
  /** The name of its draft. */
  name: string;
  label: string;
  field: Field;
  initial?: Json;
}

interface Typed {
  style: "Form" | "JSON";
  texts: Texts;
}

const ID = "value";

const asJson = (value: Json | undefined): Typed => ({
  style: "JSON",
  texts: { [ID]: value === undefined ? "" : pretty(value) },
});

/** Gives undefined if the form would lose a part of the value. */
function asForm(field: Field, value: Json | undefined): Typed | undefined {
  const texts = fillField(field, ID, value);
  try {
    const changes = diff(value, readField(field, ID, texts) ?? (field.kind === "group" ? {} : undefined));
    return changes.every(({ before }) => before === undefined) ? { style: "Form", texts } : undefined;
  } catch {
    return undefined;
  }
}

function typedIn({ name, field, initial }: Editable): Typed {
  return draft<Typed>(name) ?? (field.kind === "json" ? undefined : asForm(field, initial)) ?? asJson(initial);
}

const fieldIn = ({ label, field }: Editable, { style }: Typed): Field =>
  style === "Form" ? field : fieldOf(label, {}, { required: field.required });

/** The value as it now stands. It throws if that cannot be read, and is undefined if nothing is typed. */
export function valueOf(editable: Editable): Json | undefined {
  const typed = typedIn(editable);
  if (typed.style === "Form") return readField(editable.field, ID, typed.texts);
  const text = typed.texts[ID] ?? "";
  return text.trim() ? parseTyped(`The ${editable.label.toLowerCase()}`, text) : undefined;
}

export function Editor({ editable, heading }: { editable: Editable; heading?: VNode }): VNode {
  const { name, label, field } = editable;
  const typed = typedIn(editable);
  const [error, setError] = useState<Error>();
  function choose(style: Typed["style"]): void {
    if (style === typed.style) return;
    try {
      const value = valueOf(editable);
      const converted = style === "JSON" ? asJson(value) : asForm(field, value);
      if (!converted) throw new Error("The form cannot hold all of this JSON, so it stays as it is.");
      keepDraft(name, converted);
      setError(undefined);
    } catch (refusal) {
      setError(refusal as Error);
    }
  }
  const type = (id: string, text: string): void => {
    const latest = typedIn(editable);
    keepDraft(name, { ...latest, texts: { ...latest.texts, [id]: text } });
  };
  return (
    <div class="form" role="group" aria-label={label}>
      {(heading ?? field.kind !== "json") && (
        <div class="spread">
          {heading ?? <span />}
          {field.kind !== "json" && (
            <Segments label={`${label} as`} options={["Form", "JSON"]} value={typed.style} choose={choose} />
          )}
        </div>
      )}
      <Fields field={fieldIn(editable, typed)} id={ID} texts={typed.texts} type={type} />
      <Problem error={error} />
    </div>
  );
}
