import { Database, Folder } from "lucide-preact";
import type { VNode } from "preact";
import { type Listing, call, gather, mayWrite } from "../api";
import { useMore, useQuery } from "../hooks";
import { decode } from "../json";
import { amend, href, param } from "../route";
import { ListView } from "../ui/ListView";
import { Act, Ago, More, Segments } from "../ui/parts";
import { SearchBox } from "../ui/SearchBox";
import { Empty } from "../ui/states";
import { Value } from "../ui/Value";
import type { ResponseOf } from "../wire";

type Item = ResponseOf<"searchItems">["page"]["items"][number];

/** A search for text has no index, so it reads pages of this many items, and this many for each that is wanted. */
const SCAN = { page: 200, perEntry: 100 };

/** The path is in the URL as a JSON list, since a label may hold any text. */
const pathInUrl = (): string[] => JSON.parse(param("path") || "[]") as string[];
const folderHref = (path: string[]): string => href("store", { path: path.length ? JSON.stringify(path) : "" });
const byMeaning = (): boolean => param("by") === "meaning" && param("q").trim() !== "";

function holdsWords(item: Item, words: string[]): boolean {
  const text = [...item.path, item.key, JSON.stringify(decode(item.value))].join(" ").toLowerCase();
  return words.every((one) => text.includes(one));
}

async function load(wanted: number, signal: AbortSignal): Promise<Listing<Item>> {
  const words = byMeaning() ? [] : (param("q").toLowerCase().match(/\S+/g) ?? []);
  // Looking at an item must not lengthen its life.
  const query = { pathPrefix: pathInUrl(), query: byMeaning() ? param("q") : "", refresh: "REFRESH_NEVER" } as const;
  async function page(left: number, pageToken: string): Promise<[Item[], string]> {
    const limit = words.length ? SCAN.page : left;
    const found = (await call("SearchItems", { query: { ...query, limit, pageToken } }, signal)).page;
    return [found.items.filter((item) => holdsWords(item, words)), found.nextPageToken];
  }
  const { items, more } = await gather(wanted, page, (wanted * SCAN.perEntry) / SCAN.page);
  return { items: items.slice(0, wanted), more: more || items.length > wanted };
}

function Folders({ path }: { path: string[] }): VNode {
  const [wanted, more] = useMore(30);
  const read = (signal: AbortSignal): Promise<Listing<string[]>> =>
    gather(wanted, async (limit, pageToken) => {
      const query = { prefix: path, maxDepth: path.length + 1, limit, pageToken };
      const { page } = await call("ListPaths", { query }, signal);
      return [page.paths.map(({ labels }) => labels), page.nextPageToken];
    });
  const folders = useQuery([path], read, { on: wanted }).data;
  return (
    <nav class="folders" aria-label="Folders">
      <p>
        {["All items", ...path].map((label, i) => (
          <a class="crumb" href={folderHref(path.slice(0, i))}>
            {label}
          </a>
        ))}
      </p>
      {folders?.items
        .filter((labels) => labels.length > path.length)
        .map((labels) => (
          <a class="button" href={folderHref(labels)}>
            <Folder />
            <span class="name">{labels.at(-1)}</span>
          </a>
        ))}
      <More when={!!folders?.more} show={more}>
        Show more folders
      </More>
    </nav>
  );
}

const nameOf = ({ path, key }: Item): VNode => (
  <>
    <span class="muted">{path.join(" / ")} / </span>
    <b>{key}</b>
  </>
);

const remove = ({ path, key }: Item): VNode => (
  <Act
    confirm={`Delete the item ${key}? This cannot be undone.`}
    change={() => call("DeleteItem", { key: { path, key } })}
  >
    Delete
  </Act>
);

export const Store = (): VNode => (
  <ListView
    title="Store"
    about="The long-term store, which all threads share."
    identity={[param("path"), param("q"), byMeaning()]}
    load={load}
    // Each search by meaning calls the embedder.
    every={byMeaning() ? 0 : 5000}
    keyOf={({ path, key }) => JSON.stringify([path, key])}
    columns={[
      ["Item", nameOf],
      ["Value", ({ value }) => <Value value={decode(value) ?? null} depth={0} fold={200} />],
      byMeaning() && ["Score", ({ score }) => (score === undefined ? "" : Number(score).toFixed(3))],
      ["Updated", ({ updatedAt }) => <Ago time={updatedAt} />],
      ["Expires", ({ expiresAt }) => (expiresAt ? <Ago time={expiresAt} /> : <span class="muted">Never</span>)],
      mayWrite() && ["Actions", remove],
    ]}
    empty={
      <Empty icon={Database} title={param("q") ? "No item matches" : "No items"}>
        <p>Nodes and clients put JSON values here, each under a path and a key.</p>
      </Empty>
    }
  >
    <div class="filters" role="search">
      <SearchBox label="Search the store" placeholder="Words in a path, a key or a value" />
      <Segments
        label="Search by"
        options={["Text", "Meaning"]}
        value={param("by") === "meaning" ? "Meaning" : "Text"}
        choose={(by) => amend({ by: by === "Meaning" ? "meaning" : "" })}
      />
    </div>
    <Folders key={param("path")} path={pathInUrl()} />
  </ListView>
);
