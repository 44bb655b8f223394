// What was decided, by whom and when.
import type { VNode } from "preact";
import { unmasked, when, who } from "../format";
import { splitQuestion } from "../forms/schema";
import { type Json, asList, asText, decode, member } from "../json";
import { LongText } from "../ui/Value";
import type { Decider, Question, Run, State } from "../wire";
import { gatedCalls } from "./calls";

export interface Decided {
  /** One word for a list. */
  verb: string;
  /** A sentence for each call or answer, without its full stop. */
  what: string[];
  decider?: Decider;
}

function ofCall(name: string, decision: Json | undefined): [verb: string, what: string] {
  const message = asText(member(decision, "message"));
  switch (member(decision, "type")) {
    case "approve":
      return ["approved", `Approved ${name}`];
    case "edit":
      return ["edited", `Edited ${name} to ${JSON.stringify(member(member(decision, "edited_action"), "args"))}`];
    case "reject":
      return ["rejected", `Rejected ${name}${message && `: ${message}`}`];
    default:
      return ["answered", `Gave ${name} the result: ${message}`];
  }
}

/** It is undefined for a question that is open, or was dropped. */
export function ofQuestion({ interrupt, answer, lapsed, decider }: Question): Decided | undefined {
  const value = decode(answer);
  const text = JSON.stringify(value);
  if (lapsed) return { verb: "lapsed", what: [`The deadline passed${answer && `, so the answer was ${text}`}`] };
  if (!answer) return undefined;
  const decisions = asList(member(value, "decisions"));
  const calls = gatedCalls(interrupt).map(({ name }, i) => ofCall(name, decisions[i]));
  const [question] = splitQuestion(decode(interrupt.value) ?? null);
  const answered = `Answered ${text}${question && ` to “${question.slice(0, 200)}”`}`;
  if (!calls.length) return { verb: "answered", what: [answered], decider };
  const verbs = new Set(calls.map(([verb]) => verb));
  return { verb: verbs.size === 1 ? calls[0]![0] : "decided", what: calls.map(([, what]) => what), decider };
}

export const ofResume = ({ decider }: Run): Decided => ({ verb: "resumed", what: ["Resumed the thread"], decider });

export const ofEdit = ({ decider }: State): Decided => ({ verb: "edited", what: ["Edited the state"], decider });

/** All that was decided at a checkpoint. `runs` are those that went on from it, oldest first. */
export function decisionsAt(state: State, runs: Run[]): Decided[] {
  const answers = state.tasks.flatMap((task) => task.questions.flatMap((question) => ofQuestion(question) ?? []));
  const times = new Set(answers.map(({ decider }) => decider?.time));
  const resumes = runs.filter(({ decider }) => decider && !times.has(decider.time)).map(ofResume);
  return [...(state.decider ? [ofEdit(state)] : []), ...answers, ...resumes];
}

export function DecidedNote({ decided: { what, decider } }: { decided: Decided }): VNode {
  return (
    <div class="decided">
      {what.map((line) => (
        <p class="prose">
          <LongText text={unmasked(line)} />
        </p>
      ))}
      {decider && (
        <p class="hint">
          By {who(decider)}, {when(decider.time)}
        </p>
      )}
    </div>
  );
}
