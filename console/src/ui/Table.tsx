import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";

/** A heading and what goes under it. A column of actions has the heading "Actions", which only screen readers get. */
export type Column<T> = [heading: string, cell: (item: T) => ComponentChildren];

interface Props<T> {
  label: string;
  items: T[];
  keyOf: (item: T) => string;
  /** One that is false is left out. */
  columns: (Column<T> | false)[];
  /** The items are only the start of a list, so one that leaves them may still exist. */
  partial?: boolean;
}

/** Keeps the rows that were shown in their places, with their latest contents. It adds only those that follow them. */
function inPlace<T>(shown: T[], items: T[], keyOf: (item: T) => string): T[] {
  const latest = new Map(items.map((item) => [keyOf(item), item]));
  const known = new Set(shown.map(keyOf));
  const lastKnown = items.findLastIndex((item) => known.has(keyOf(item)));
  const following = lastKnown < 0 ? [] : items.slice(lastKnown + 1);
  return [...shown.map((item) => latest.get(keyOf(item)) ?? item), ...following];
}

/** A table that follows its items, except that no row moves while the pointer is on it. */
export function Table<T>({ label, items, keyOf, columns: given, partial }: Props<T>): VNode {
  const [pointedAt, setPointedAt] = useState(false);
  const rows = useRef(items);
  rows.current = pointedAt && rows.current.length ? inPlace(rows.current, items, keyOf) : items;
  const present = new Set(items.map(keyOf));
  const columns = given.filter((column) => column !== false);
  return (
    <div
      class="card table"
      onPointerEnter={(event) => setPointedAt(event.pointerType === "mouse")}
      onPointerLeave={() => setPointedAt(false)}
    >
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(([heading]) => (
              <th scope="col">{heading === "Actions" ? <span class="unseen">{heading}</span> : heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.current.map((item) => (
            <tr key={keyOf(item)} inert={!partial && !present.has(keyOf(item))}>
              {columns.map(([heading, cell]) => (
                <td data-heading={heading}>{cell(item)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
