import { type Listing, call, gather } from "../api";
import { instant } from "../format";
import { type Query, useQuery } from "../hooks";
import { type Json, encode, parse } from "../json";
import type { Thread, ThreadFilter } from "../wire";

/** `matchedRun` is the id of the run by which a search has found the thread. */
export type Found = Thread & { matchedRun?: string };

/** A search that has no index looks at this many threads in each call, for each entry that is wanted, and in all. */
const SCAN = { text: { page: 1000, perEntry: 400 }, stranded: { page: 100, perEntry: 20 } };

export function listThreads(filter: ThreadFilter, wanted: number, signal: AbortSignal): Promise<Listing<Found>> {
  const scan = filter.stranded ? SCAN.stranded : filter.text && SCAN.text;
  const mostPages = scan ? Math.ceil((wanted * scan.perEntry) / scan.page) : Infinity;
  async function page(left: number, pageToken: string): Promise<[Found[], string]> {
    const request = { ...filter, limit: scan ? scan.page : left, pageToken };
    const { threads, matchedRuns, nextPageToken } = await call("SearchThreads", request, signal);
    const runs = new Map(Object.entries(matchedRuns));
    return [threads.map((thread) => ({ ...thread, matchedRun: runs.get(thread.id) })), nextPageToken];
  }
  return gather(wanted, page, mostPages);
}

function jsonOrText(text: string): Json {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** For a search that is one `key=value`: the metadata that it may stand for, which has an index. */
function readingsOf(text: string): string[] {
  const [, key, value] = /^\s*([^\s=]+)=("(?:[^"\\]|\\.)*"|\S+)\s*$/.exec(text) ?? [];
  return key && value ? [...new Set([jsonOrText(value), value].map((one) => encode({ [key]: one })))] : [];
}

/** A scan reaches only the newest threads, so the index is asked too where it can answer. */
async function search(filter: ThreadFilter, wanted: number, signal: AbortSignal): Promise<Listing<Found>> {
  const indexed = filter.cancelled
    ? []
    : readingsOf(filter.text ?? "").map((metadata) => ({ ...filter, text: "", metadata }));
  const listings = await Promise.all([...indexed, filter].map((one) => listThreads(one, wanted, signal)));
  const byId = new Map(listings.flatMap(({ items }) => items.map((thread) => [thread.id, thread] as const)));
  const items = [...byId.values()].sort((a, b) => instant(b.createdAt) - instant(a.createdAt));
  return { items: items.slice(0, wanted), more: items.length > wanted || listings.some(({ more }) => more) };
}

/** The newest threads that match, kept up to date. */
export function useThreads(filter: ThreadFilter, wanted: number): Query<Listing<Found>> {
  return useQuery([filter], (signal) => search(filter, wanted, signal), { every: 2000, on: wanted });
}
