import type { VNode } from "preact";
import { call, listRuns } from "../api";
import { draftsFrom } from "../drafts";
import { instant } from "../format";
import type { Texts } from "../forms/schema";
import { useQuery } from "../hooks";
import { Loaded } from "../ui/states";
import { type Decided, DecidedNote, ofEdit, ofQuestion, ofResume } from "./Decided";
import type { Card, Reading } from "./pause";

const RUNS_READ = 50;

/** Finds what has closed a card. */
async function findOutcome(threadId: string, card: Card, signal: AbortSignal): Promise<Decided> {
  const { checkpoint, interrupt, since } = card;
  if (interrupt) {
    const { state } = await call("GetState", { threadId, checkpoint }, signal);
    const asked = state.tasks.flatMap((task) => task.questions).find((one) => one.interrupt.id === interrupt.id);
    const decided = asked?.interrupt.value === interrupt.value ? ofQuestion(asked) : undefined;
    if (decided) return decided;
  }
  const [runs, history] = await Promise.all([
    listRuns(threadId, RUNS_READ, signal),
    call("ListHistory", { threadId, limit: RUNS_READ, withoutValues: true }, signal),
  ]);
  const next = runs.items.findLast(({ startedAt }) => startedAt && instant(startedAt) > instant(since));
  const edit = history.states.findLast(({ decider }) => decider && instant(decider.time) > instant(since));
  if (edit && (!next || instant(edit.decider!.time) < instant(next.startedAt!))) return ofEdit(edit);
  if (next && !next.hasInput && !interrupt) return ofResume(next);
  const what = next?.hasInput
    ? "New input has taken its place"
    : "The thread has changed, and no longer waits for this";
  return { verb: "dropped", what: [what], decider: next?.decider };
}

/** What a person had typed on a card. */
function typedOn(scope: string): string[] {
  return draftsFrom(scope)
    .flatMap((held) => (typeof held === "string" ? [held] : Object.values((held as { texts?: Texts })?.texts ?? {})))
    .filter((text) => text.trim() !== "");
}

interface Props {
  reading: Reading;
  card: Card;
  scope: string;
  /** What came of this page's own decision, if it sent one. */
  own: "used" | "refused" | undefined;
}

/** Takes the place of a card's form once there is nothing left to decide. */
export function Outcome({ reading: { thread }, card, scope, own }: Props): VNode {
  const query = useQuery([thread.id, card.key], (signal) => findOutcome(thread.id, card, signal), {
    on: thread.updatedAt,
  });
  const typed = own === "used" ? [] : typedOn(scope);
  return (
    <div class="form" role="status">
      {own === "refused" && <p class="lost">Your decision was not used, since this had already been settled.</p>}
      <Loaded query={query}>{(decided) => <DecidedNote decided={decided} />}</Loaded>
      {typed.length > 0 && <p class="hint prose">You had typed: {typed.join(" · ")}</p>}
    </div>
  );
}
