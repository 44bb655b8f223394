// A view is a path under /console/. All that users name goes in the query, where any text is safe.
import { computed, signal } from "@preact/signals";

const ROOT = "/console/";
const address = signal(new URL(location.href));

export type Params = Record<string, string | undefined>;

export const view = computed(() => address.value.pathname.slice(ROOT.length));
export const param = (name: string): string => address.value.searchParams.get(name) ?? "";
export const namespace = computed(() => param("ns") || "default");

/** The URL of a view, in the current namespace unless `ns` is given. */
export function href(to: string, params: Params = {}): string {
  const all = { ...params, ns: params.ns ?? namespace.value };
  const query = new URLSearchParams(
    Object.entries(all).filter(([name, value]) => value && (name !== "ns" || value !== "default")),
  );
  return ROOT + to + (query.size ? `?${query.toString()}` : "");
}

export function go(url: string): void {
  history.pushState(null, "", url);
  address.value = new URL(location.href);
}

/** Changes some of the current view's parameters, without a new entry in the browser's history. */
export function amend(params: Params): void {
  history.replaceState(null, "", href(view.value, { ...Object.fromEntries(address.value.searchParams), ...params }));
  address.value = new URL(location.href);
}

addEventListener("popstate", () => {
  address.value = new URL(location.href);
});
addEventListener("click", (event) => {
  const link = (event.target as Element).closest("a");
  const isView = link?.origin === location.origin && link.pathname.startsWith(ROOT) && !link.target;
  if (isView && !event.metaKey && !event.ctrlKey && !event.shiftKey && !event.altKey) {
    event.preventDefault();
    go(link.href);
  }
});
