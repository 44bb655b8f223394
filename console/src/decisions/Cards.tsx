import { Play } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { call, decider, mayWrite, refusedAs, startRun } from "../api";
import { nodeList, when } from "../format";
import { useAction, useArmed, useMore } from "../hooks";
import { type Json, encode } from "../json";
import { Form, More } from "../ui/parts";
import { Problem } from "../ui/states";
import type { RunRequest } from "../wire";
import { Answer } from "./Answer";
import { Approval } from "./Approval";
import { gatedCalls } from "./calls";
import { LeftOver, Outcome, markUnsent } from "./Outcome";
import { type Card, type Reading, cardsOf } from "./pause";

/** Sends what a person has decided, for the state with a stamp. */
type Decide = (send: (ifUnchanged: string) => Promise<unknown>) => Promise<void>;

/** This page's own decision on a card. */
interface Sent {
  stamp: string;
  outcome: "used" | "refused";
}

function Stop({
  card,
  resume,
  giveUp,
}: {
  card: Card;
  resume: () => Promise<void>;
  giveUp: () => Promise<void>;
}): VNode {
  return (
    <Form action={useAction()} submit={(data) => (data.has("give-up") ? giveUp() : resume())}>
      <p>
        {card.cancelled ? "Its run was cancelled. It" : "It asks nothing, and"} goes on{" "}
        {card.next.length > 0 && (
          <>
            with <b>{nodeList(card.next)}</b>{" "}
          </>
        )}
        when it is resumed.
      </p>
      {mayWrite() && (
        <div class="buttons">
          <button class="primary">
            <Play />
            Resume
          </button>
          {card.cancelled && <button name="give-up">Drop what is left</button>}
        </div>
      )}
    </Form>
  );
}

/** An edit as the end keeps the tasks that had finished. If those lead to further tasks, a second edit drops them. */
async function dropTasks(threadId: string, ifUnchanged: string): Promise<void> {
  const edit = { threadId, asNode: "__end__", decider: decider() };
  const { checkpoint } = await call("UpdateState", { ...edit, ifUnchanged });
  const { state } = await call("GetState", { threadId, checkpoint });
  if (state.next.length) await call("UpdateState", { ...edit, ifUnchanged: checkpoint.id });
}

function Decidable({
  threadId,
  card,
  scope,
  decide,
}: {
  threadId: string;
  card: Card;
  scope: string;
  decide: Decide;
}): VNode {
  const { interrupt } = card;
  const run = (request: RunRequest): Promise<void> =>
    decide((ifUnchanged) => startRun(scope, { ...request, threadId, ifUnchanged }));
  if (!interrupt) {
    const giveUp = (): Promise<void> => decide((ifUnchanged) => dropTasks(threadId, ifUnchanged));
    return <Stop card={card} resume={() => run({})} giveUp={giveUp} />;
  }
  const calls = gatedCalls(interrupt);
  const answer = (value: Json): Promise<void> =>
    run({ command: { answers: [{ interruptId: interrupt.id, value: encode(value) }] } });
  return calls.length ? (
    <Approval scope={scope} calls={calls} answer={answer} />
  ) : (
    <Answer scope={scope} interrupt={interrupt} answer={answer} />
  );
}

function titleOf({ interrupt, cancelled }: Card, open: boolean): string {
  if (!interrupt) return cancelled ? "Cancelled" : "Paused";
  if (!gatedCalls(interrupt).length) return `Question from ${interrupt.node}`;
  return open ? "Approval needed" : "Approval";
}

interface SlotProps {
  reading: Reading;
  card: Card;
  /** The card as the reading has it, if it is still open. */
  open: Card | undefined;
  sent: Sent | undefined;
  /** It keeps its height once it has closed, so that nothing below it moves. */
  holdsPlace: boolean;
  decide: Decide;
  dismiss?: () => void;
}

/** The start of the names of a card's drafts. */
const scopeOf = (threadId: string, { key }: Card): string => `card ${JSON.stringify(threadId)} ${key} `;

function Slot({ reading, card, open, sent, holdsPlace, decide, dismiss }: SlotProps): VNode {
  const threadId = reading.thread.id;
  const scope = scopeOf(threadId, card);
  useEffect(() => markUnsent(threadId, scope, true), [scope]);
  const armed = useArmed();
  const box = useRef<HTMLDivElement>(null);
  const height = useRef<number>();
  height.current = open ? undefined : (height.current ?? box.current?.getBoundingClientRect().height);
  const refusal = open?.interrupt?.refusal;
  const deadline = card.interrupt?.deadline;
  return (
    <div
      ref={box}
      class={open ? "question" : "question closed"}
      style={{ height: holdsPlace ? height.current : undefined }}
      tabIndex={open ? -1 : 0}
    >
      <div class="spread">
        <h3>{titleOf(card, open !== undefined)}</h3>
        {open && deadline && <span class="hint">Lapses {when(deadline)}</span>}
        {!open && dismiss && (
          <button class="link" onClick={dismiss}>
            Dismiss
          </button>
        )}
      </div>
      {open ? (
        <fieldset class="form" disabled={!armed || !reading.atRest}>
          <Decidable threadId={threadId} card={card} scope={scope} decide={decide} />
          <Problem error={refusal && new Error(`The last answer was refused: ${refusal.message}`)} />
        </fieldset>
      ) : (
        <Outcome reading={reading} card={card} scope={scope} own={sent?.outcome} />
      )}
    </div>
  );
}

/**
 * Gives a function to call once the focused card is settled, since its buttons then go. That moves the focus to the
 * card if it `stays`, and otherwise to what is around it, unless the user has moved on.
 */
function focusKeeper(stays: boolean): () => void {
  const card = document.activeElement?.closest<HTMLElement>(".question");
  const heir = stays ? card : card?.parentElement?.closest<HTMLElement>("[tabindex]");
  return () => {
    const focused = document.activeElement;
    if (focused === document.body || card?.contains(focused)) heir?.focus({ preventScroll: true });
  };
}

const NOTES_KEPT = 3;

interface Props {
  reading: Reading;
  /**
   * Set in a list of threads. The cards are then those of the first reading, each keeps its place for good, and
   * this is told whether all have closed.
   */
  inList?: (closed: boolean) => void;
}

/** All that a thread waits for a person to decide. A card that another person decides becomes a note. */
export function Cards({ reading, inList }: Props): VNode {
  const [shown, more] = useMore(5);
  const [sent, setSent] = useState<Record<string, Sent>>({});
  const [dismissed, setDismissed] = useState<string[]>([]);
  const { stamp } = reading.state;
  const threadId = reading.thread.id;
  const isAnswered = ({ key }: Card): boolean => sent[key]?.outcome === "used" && sent[key].stamp === stamp;
  const open = new Map(cardsOf(reading).flatMap((card) => (isAnswered(card) ? [] : [[card.key, card] as const])));

  const known = useRef(new Map<string, Card>());
  if (reading.atRest && !(inList && known.current.size)) {
    for (const [key, card] of open) if (!known.current.has(key)) known.current.set(key, card);
  }
  const cards = [...known.current.values()];
  const allClosed = !cards.some(({ key }) => open.has(key));
  useEffect(() => inList?.(allClosed), [allClosed]);

  const openAt = new Set([...open.values()].map(({ checkpoint }) => checkpoint.id));
  const holdsPlace = (card: Card): boolean =>
    inList !== undefined || (card.interrupt !== undefined && openAt.has(card.checkpoint.id));
  const notes = cards
    .filter(({ key }) => !open.has(key) && sent[key]?.outcome !== "used" && !dismissed.includes(key))
    .slice(-NOTES_KEPT);
  const visible = cards.filter((card) => open.has(card.key) || holdsPlace(card) || notes.includes(card));

  const decideOn =
    (card: Card): Decide =>
    async (send) => {
      const { key } = card;
      const keepFocus = focusKeeper(inList !== undefined || open.size > 1);
      const note = (outcome: Sent["outcome"]): void => {
        keepFocus();
        setSent((old) => ({ ...old, [key]: { stamp, outcome } }));
      };
      try {
        await send(stamp);
        note("used");
        markUnsent(threadId, scopeOf(threadId, card), false);
      } catch (error) {
        if (refusedAs(error, "stale")) note("refused");
        throw error;
      }
    };
  return (
    <>
      {!inList && reading.atRest && (
        <LeftOver threadId={threadId} inSight={cards.map((card) => scopeOf(threadId, card))} />
      )}
      {visible.slice(0, shown).map((card) => (
        <Slot
          key={card.key}
          reading={reading}
          card={card}
          open={open.get(card.key)}
          sent={sent[card.key]}
          holdsPlace={holdsPlace(card)}
          decide={decideOn(card)}
          dismiss={holdsPlace(card) ? undefined : () => setDismissed([...dismissed, card.key])}
        />
      ))}
      <More when={visible.length > shown} show={more}>{`Show more of ${visible.length} questions`}</More>
    </>
  );
}
