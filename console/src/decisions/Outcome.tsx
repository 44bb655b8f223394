import type { VNode } from "preact";
import { call, listRuns } from "../api";
import { draft, draftsFrom, dropDrafts, keepDraft } from "../drafts";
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

const unsentName = (threadId: string): string => `unsent ${JSON.stringify(threadId)}`;
const unsentOf = (threadId: string): string[] => draft<string[]>(unsentName(threadId)) ?? [];

/** Keeps track of the cards of a thread that this tab has shown and has not decided, by their scopes. */
export function markUnsent(threadId: string, scope: string, isUnsent: boolean): void {
  const others = unsentOf(threadId).filter((one) => one !== scope);
  keepDraft(unsentName(threadId), isUnsent ? [...others, scope] : others);
}

/** What was typed on cards that were settled while they were out of sight. `inSight` has the others' scopes. */
export function LeftOver({ threadId, inSight }: { threadId: string; inSight: string[] }): VNode {
  const scopes = unsentOf(threadId).filter((scope) => !inSight.includes(scope));
  const typed = scopes.flatMap(typedOn);
  function dismiss(): void {
    for (const scope of scopes) {
      dropDrafts(scope);
      markUnsent(threadId, scope, false);
    }
  }
  if (!typed.length) return <></>;
  return (
    <div class="question closed form" role="status">
      <div class="spread">
        <h3>Settled without you</h3>
        <button class="link" onClick={dismiss}>
          Dismiss
        </button>
      </div>
      <p class="hint prose">The history says what was decided. You had typed: {typed.join(" · ")}</p>
    </div>
  );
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
