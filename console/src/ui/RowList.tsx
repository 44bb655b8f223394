import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

export const ROW_HEIGHT = 34;

interface Props<T> {
  label: string;
  rows: T[];
  /** -1 for none. */
  selected: number;
  select: (row: T) => void;
  /** Makes the list a tree. `open` is undefined for a row with nothing inside it. */
  tree?: { place: (row: T) => { depth: number; open?: boolean }; toggle: (row: T) => void };
  children: (row: T) => ComponentChildren;
}

/** A list box or a tree of any length, which renders only the rows in sight. */
export function RowList<T>({ label, rows, selected, select, tree, children }: Props<T>): VNode {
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
    const chosen = rows[selected];
    const open = chosen && tree?.place(chosen).open;
    if (open !== undefined && event.key === (open ? "ArrowLeft" : "ArrowRight")) {
      event.preventDefault();
      tree!.toggle(chosen!);
    }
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
      role={tree ? "tree" : "listbox"}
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
            role={tree ? "treeitem" : "option"}
            aria-level={tree && tree.place(row).depth + 1}
            aria-expanded={tree?.place(row).open}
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
