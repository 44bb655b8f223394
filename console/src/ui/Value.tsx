import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { count, unmasked } from "../format";
import { useMore } from "../hooks";
import { type Json, type JsonObject, isObject } from "../json";
import { More } from "./parts";

const LONGEST_TEXT = 4000;
const PAGE = 100;
const MOST_UNFOLDED = 12;

/** Text of any length, shown a part at a time. `fold` is the length of the first part. */
export function LongText({ text, fold = LONGEST_TEXT }: { text: string; fold?: number }): VNode {
  const [shown, setShown] = useState(fold);
  return (
    <>
      {text.slice(0, shown)}
      {text.length > shown && (
        <button type="button" class="link" onClick={() => setShown(Math.max(shown, LONGEST_TEXT) * 16)}>
          … show more
        </button>
      )}
    </>
  );
}

const isBranch = (value: Json): value is Json[] | JsonObject =>
  (Array.isArray(value) || isObject(value)) && Object.keys(value).length > 0;

function Leaf({ value, fold }: { value: Json; fold?: number }): VNode {
  return typeof value === "string" ? (
    <span class="string">
      "<LongText text={unmasked(value)} fold={fold} />"
    </span>
  ) : (
    <span class="literal">{JSON.stringify(value)}</span>
  );
}

function Entry({ name, value, depth, fold }: { name: string; value: Json; depth: number; fold?: number }): VNode {
  const size = isBranch(value) ? Object.keys(value).length : 0;
  const [open, setOpen] = useState(depth > 0 && size <= MOST_UNFOLDED);
  if (!isBranch(value)) {
    return (
      <div class="entry">
        <span class="key">{unmasked(name)}</span>
        <Leaf value={value} fold={fold} />
      </div>
    );
  }
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="key">{unmasked(name)}</span>
        <span class="muted">{count(size, Array.isArray(value) ? "item" : "key")}</span>
      </summary>
      {open && <Entries value={value} depth={depth - 1} fold={fold} />}
    </details>
  );
}

function Entries({ value, depth, fold }: { value: Json[] | JsonObject; depth: number; fold?: number }): VNode {
  const [shown, more] = useMore(PAGE);
  const entries: [string, Json][] = Object.entries(value);
  return (
    <div class="entries">
      {entries.slice(0, shown).map(([name, inner]) => (
        <Entry key={name} name={name} value={inner} depth={depth} fold={fold} />
      ))}
      <More when={entries.length > shown} show={more}>
        Show more
      </More>
    </div>
  );
}

/** JSON as a tree that folds. It starts unfolded to `depth`, with `fold` characters of each text. */
export function Value({ value, depth = 2, fold }: { value: Json; depth?: number; fold?: number }): VNode {
  return (
    <div class="value">
      {isBranch(value) ? <Entries value={value} depth={depth} fold={fold} /> : <Leaf value={value} fold={fold} />}
    </div>
  );
}
