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

const pageSize = 100;

/** The long-term store, which all threads of a namespace share. A path is a folder, such as ["users", "42"]. */
export class Store {
  readonly #transport: StoreTransport;

  /** @internal */
  constructor(transport: StoreTransport) {
    this.#transport = transport;
  }

  /** Creates or replaces an item, which expires after `ttl` milliseconds if that is given. */
  async put(path: string[], key: string, value: unknown, options: { ttl?: number } = {}): Promise<void> {
    await this.#transport.put({ ...options, path, key, value });
  }

  async get<V = unknown>(path: string[], key: string): Promise<Item<V> | undefined> {
    return (await this.#transport.get({ path, key })) as Item<V> | undefined;
  }

  async delete(path: string[], key: string): Promise<void> {
    await this.#transport.delete({ path, key });
  }

  /** Yields the items under a path whose values match `filter`, such as `{ age: { $gte: 18 } }`. */
  search<V = unknown>(pathPrefix: string[], options: { filter?: Values } = {}): AsyncGenerator<Item<V>> {
    return pages(async (pageToken) => {
      const page = await this.#transport.search({ ...options, pathPrefix, limit: pageSize, pageToken });
      return [page.items as Item<V>[], page.nextPageToken];
    });
  }

  /** Yields the paths that hold items, cut to `maxDepth` labels if that is given. */
  paths(prefix: string[] = [], options: { maxDepth?: number } = {}): AsyncGenerator<string[]> {
    return pages(async (pageToken) => {
      const page = await this.#transport.paths({ ...options, prefix, limit: pageSize, pageToken });
      return [page.paths.map((path) => path.labels), page.nextPageToken];
    });
  }
}
