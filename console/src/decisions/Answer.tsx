import type { VNode } from "preact";
import { mayWrite } from "../api";
import { draft, keepDraft } from "../drafts";
import { check } from "../forms/check";
import { type Editable, Editor, valueOf } from "../forms/Editor";
import { DraftField } from "../forms/Fields";
import { fieldOf, splitQuestion } from "../forms/schema";
import { useAction } from "../hooks";
import { type Json, decode, member, parse, parseTyped } from "../json";
import { Form, Segments } from "../ui/parts";
import { LongText, Value } from "../ui/Value";
import type { Interrupt } from "../wire";

type Style = "Text" | "JSON";

/** A LangGraph program's schema comes inside one that any answer fits. */
function schemaOf(interrupt: Interrupt): Json | undefined {
  const given = decode(interrupt.answerSchema);
  const inner = member(given, "x-response-schema");
  return inner === undefined ? given : (inner ?? undefined);
}

function isJson(text: string): boolean {
  try {
    parse(text);
    return true;
  } catch {
    return false;
  }
}

/** To Python, the text "false" is true. So an answer that could be either is sent only once the person has chosen. */
function readUnshaped(text: string, style: Style | undefined): Json {
  if (!style && isJson(text)) {
    throw new Error("That can be text or a JSON value. Choose Text or JSON, and send it again.");
  }
  return style === "JSON" ? parseTyped("The answer", text) : text;
}

interface Props {
  scope: string;
  interrupt: Interrupt;
  answer: (value: Json) => Promise<void>;
}

export function Answer({ scope, interrupt, answer }: Props): VNode {
  const [question, rest] = splitQuestion(decode(interrupt.value) ?? null);
  const schema = schemaOf(interrupt);
  const shaped: Editable = {
    name: `${scope}form`,
    label: "Answer",
    field: fieldOf("Answer", schema, { required: true }),
  };
  const style = draft<{ style: Style }>(`${scope}style`)?.style;
  function submit(): Promise<void> {
    const value = schema ? (valueOf(shaped) ?? null) : readUnshaped(draft<string>(`${scope}text`) ?? "", style);
    check("The answer", value, schema);
    return answer(value);
  }
  return (
    <Form action={useAction()} submit={submit}>
      {question && (
        <p class="prose asked">
          <LongText text={question} />
        </p>
      )}
      {rest !== undefined && (
        <div class="call">
          <Value value={rest} />
        </div>
      )}
      {mayWrite() && (
        <>
          {schema ? <Editor editable={shaped} /> : <DraftField name={`${scope}text`} label="Answer" />}
          <div class="spread">
            <button class="primary">Send answer</button>
            {!schema && (
              <Segments
                label="Answer as"
                options={["Text", "JSON"]}
                value={style}
                choose={(chosen) => keepDraft(`${scope}style`, { style: chosen })}
              />
            )}
          </div>
        </>
      )}
    </Form>
  );
}
