import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

export const ROW_HEIGHT = 34;

interface Props<T> {
  label: string;
  rows: T[];
  /** -1 for none. */
  selected: number;
  select: (row: T) => void;
  children: (row: T) => ComponentChildren;
}

/** A list box of any length, which renders only the rows in sight. */
export function RowList<T>({ label, rows, selected, select, children }: Props<T>): VNode {
  const id = useId();
  const box = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  useLayoutEffect(() => {
    const list = box.current!;
    if (selected >= 0) {
      list.scrollTop = Math.min(
        selected * ROW_HEIGHT,
        Math.max(list.scrollTop, (selected + 1) * ROW_HEIGHT - list.clientHeight),
      );
    }
    setTop(list.scrollTop);
  }, [selected]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const page = Math.floor(box.current!.clientHeight / ROW_HEIGHT);
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[
      event.key
    ];
    const row = move && rows[Math.max(0, Math.min(rows.length - 1, selected + move))];
    if (!row) return;
    event.preventDefault();
    select(row);
  };
  const first = Math.max(0, Math.floor(top / ROW_HEIGHT) - 10);
  const last = first + Math.ceil(Math.max(screen.height, innerHeight) / ROW_HEIGHT) + 20;
  return (
    <div
      ref={box}
      class="rows"
      role="listbox"
      tabIndex={0}
      aria-label={label}
      onKeyDown={onKeyDown}
      aria-activedescendant={selected >= first && selected < last ? `${id}-${selected}` : undefined}
      onScroll={(event) => setTop(event.currentTarget.scrollTop)}
    >
      <div style={{ height: rows.length * ROW_HEIGHT, paddingTop: first * ROW_HEIGHT }}>
        {rows.slice(first, last).map((row, i) => (
          <div
            key={first + i}
            id={`${id}-${first + i}`}
            class="row"
            style={{ height: ROW_HEIGHT }}
            role="option"
            onClick={() => select(row)}
            aria-selected={first + i === selected}
            aria-setsize={rows.length}
            aria-posinset={first + i + 1}
          >
            {children(row)}
          </div>
        ))}
      </div>
    </div>
  );
}
