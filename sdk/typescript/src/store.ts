import { invalid } from "./errors.js";
import { pages } from "./plain.js";
import type { Item, Values } from "./types.js";

/** How a store's requests travel: on a task's stream, or as a client's calls. Each takes its message in plain form. */
export interface StoreTransport {
  put(write: object): Promise<unknown>;
  get(key: object): Promise<Item | undefined>;
  delete(key: object): Promise<unknown>;
  search(query: object): Promise<{ items: Item[]; nextPageToken: string }>;
  paths(query: object): Promise<{ paths: { labels: string[] }[]; nextPageToken: string }>;
}

export interface PutOptions {
  /** The item expires after this many milliseconds, or never if 0. The project has the default. */
  ttl?: number;
  /** The field paths to embed in place of the project's, or `false` for none. */
  index?: string[] | false;
}

export interface ReadOptions {
  /** Whether the read starts the lifetime of what it returns again. The project has the default. */
  refreshTtl?: boolean;
}

export interface SearchOptions extends ReadOptions {
  filter?: Values;
}

export interface NearestOptions extends SearchOptions {
  /** Default 10. */
  limit?: number;
  offset?: number;
}

const pageSize = 100;
const largestPage = 1000;

/** Puts a read's options in the wire's terms. */
function forReading({ refreshTtl, ...rest }: ReadOptions): object {
  if (refreshTtl === undefined) return rest;
  if (typeof refreshTtl !== "boolean") throw invalid('"refreshTtl" must be true or false');
  return { ...rest, refresh: refreshTtl ? "always" : "never" };
}

/** The long-term store, which all threads of a namespace share. A path is a folder, such as ["users", "42"]. */
export class Store {
  readonly #transport: StoreTransport;

  /** @internal */
  constructor(transport: StoreTransport) {
    this.#transport = transport;
  }

  /** Creates or replaces an item. */
  async put(path: string[], key: string, value: unknown, options: PutOptions = {}): Promise<void> {
    const { index, ...rest } = options;
    const fields = index === false ? [] : index;
    await this.#transport.put({ ...rest, path, key, value, index: fields === undefined ? undefined : { fields } });
  }

  async get<V = unknown>(path: string[], key: string, options: ReadOptions = {}): Promise<Item<V> | undefined> {
    return (await this.#transport.get({ ...forReading(options), path, key })) as Item<V> | undefined;
  }

  async delete(path: string[], key: string): Promise<void> {
    await this.#transport.delete({ path, key });
  }

  /** Yields the items under a path whose values match `filter`, such as `{ age: { $gte: 18 } }`. */
  search<V = unknown>(pathPrefix: string[], options: SearchOptions = {}): AsyncGenerator<Item<V>> {
    return pages(async (pageToken) => {
      const page = await this.#transport.search({ ...forReading(options), pathPrefix, limit: pageSize, pageToken });
      return [page.items as Item<V>[], page.nextPageToken];
    });
  }

  /** Gives the items under a path that are nearest in meaning to `query`, best first. */
  async nearest<V = unknown>(pathPrefix: string[], query: string, options: NearestOptions = {}): Promise<Item<V>[]> {
    const { limit = 10, ...rest } = options;
    if (!query) throw invalid("nearest needs a query; use search to list items");
    if (!Number.isSafeInteger(limit) || limit < 0) throw invalid('"limit" must be a whole number from 0');
    const found: Item[] = [];
    let pageToken = "";
    while (found.length < limit) {
      const wanted = Math.min(limit - found.length, largestPage);
      const page = await this.#transport.search({ ...forReading(rest), pathPrefix, query, limit: wanted, pageToken });
      found.push(...page.items);
      pageToken = page.nextPageToken;
      if (!pageToken) break;
    }
    return found as Item<V>[];
  }

  /** Yields the paths that hold items, cut to `maxDepth` labels if that is given. */
  paths(prefix: string[] = [], options: { maxDepth?: number } = {}): AsyncGenerator<string[]> {
    return pages(async (pageToken) => {
      const page = await this.#transport.paths({ ...options, prefix, limit: pageSize, pageToken });
      return [page.paths.map((path) => path.labels), page.nextPageToken];
    });
  }
}
