import { Play } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { startRun } from "../api";
import { nodeList } from "../format";
import { useAction, useMore } from "../hooks";
import { type Json, decode, encode } from "../json";
import { Form, More, Segments } from "../ui/parts";
import { LongText, Value } from "../ui/Value";
import type { Interrupt, State } from "../wire";
import { Approval, gatedCalls } from "./Approval";
import { Fields } from "./Fields";
import { fieldOf, readField, splitQuestion } from "./schema";

function Answer({
  value,
  schema,
  answer,
}: {
  value: Json;
  schema?: Json;
  answer: (value: Json) => Promise<void>;
}): VNode {
  const [style, setStyle] = useState<"Form" | "Text" | "JSON">(schema ? "Form" : "Text");
  const field = fieldOf("Answer", { Form: schema, Text: { type: "string" }, JSON: {} }[style], { required: true });
  const [question, rest] = splitQuestion(value);
  return (
    <Form action={useAction()} submit={(data) => answer(readField(field, "answer", data) ?? null)}>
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
      <Fields field={field} id="answer" />
      <div class="spread">
        <button class="primary">Send answer</button>
        <Segments label="Answer as" options={[schema ? "Form" : "Text", "JSON"]} value={style} choose={setStyle} />
      </div>
    </Form>
  );
}

function Question({ threadId, interrupt }: { threadId: string; interrupt: Interrupt }): VNode {
  const value = decode(interrupt.value) ?? null;
  const calls = gatedCalls(value);
  // Not enqueued, so that the second of two people who answer is told.
  const answer = (given: Json): Promise<void> =>
    startRun({
      threadId,
      ifBusy: "BUSY_STRATEGY_REJECT",
      command: { answers: [{ interruptId: interrupt.id, value: encode(given) }] },
    });
  return (
    <div class="question">
      <h3>{calls.length ? "Approval needed" : `Question from ${interrupt.node}`}</h3>
      {calls.length ? (
        <Approval calls={calls} answer={answer} />
      ) : (
        <Answer value={value} schema={decode(interrupt.answerSchema)} answer={answer} />
      )}
    </div>
  );
}

/** All that a paused thread waits for. */
export function Questions({ threadId, state }: { threadId: string; state: State }): VNode {
  const [shown, more] = useMore(5);
  const action = useAction();
  if (state.interrupts.length) {
    return (
      <>
        {state.interrupts.slice(0, shown).map((interrupt) => (
          <Question key={interrupt.id + interrupt.value} threadId={threadId} interrupt={interrupt} />
        ))}
        <More
          when={state.interrupts.length > shown}
          show={more}
        >{`Show more of ${state.interrupts.length} questions`}</More>
      </>
    );
  }
  return (
    <div class="question">
      <h3>Paused</h3>
      <Form action={action} submit={() => startRun({ threadId })}>
        <p>
          It asks nothing, and goes on{" "}
          {state.next.length > 0 && (
            <>
              with <b>{nodeList(state.next)}</b>{" "}
            </>
          )}
          when you resume it.
        </p>
        <div class="buttons">
          <button class="primary">
            <Play />
            Resume
          </button>
        </div>
      </Form>
    </div>
  );
}
