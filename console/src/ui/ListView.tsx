import type { ComponentChildren, VNode } from "preact";
import type { Listing } from "../api";
import { useMoreInUrl, useQuery, useScrollPosition } from "../hooks";
import { Header, More } from "./parts";
import { Loaded } from "./states";
import { type Column, Table } from "./Table";

interface Props<T> {
  title: string;
  about: string;
  /** What the list depends on. */
  identity?: unknown[];
  load: (wanted: number, signal: AbortSignal) => Promise<Listing<T>>;
  /** In milliseconds. */
  every?: number;
  keyOf: (item: T) => string;
  columns: (Column<T> | false)[];
  empty: VNode;
  /** What comes above the table. */
  children?: ComponentChildren;
}

/** A view that is one table, kept up to date and read a page at a time. */
export function ListView<T>(props: Props<T>): VNode {
  const { title, about, identity = [], load, every = 2000, keyOf, columns, empty, children } = props;
  const [wanted, more] = useMoreInUrl(50);
  const query = useQuery(identity, (signal) => load(wanted, signal), { every, on: wanted });
  return (
    <>
      <Header title={title} about={about} />
      <div class="scroll padded stack" tabIndex={0} ref={useScrollPosition(query.data !== undefined)}>
        {children}
        <Loaded query={query}>
          {({ items, more: hasMore }) => (
            <>
              {items.length ? (
                <Table label={title} items={items} keyOf={keyOf} columns={columns} partial={hasMore} />
              ) : (
                empty
              )}
              <More when={hasMore} show={more}>
                Show more
              </More>
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
