import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { changes, refusedAs } from "./api";
import { amend, param } from "./route";

/** `data` is the last that was read, even when the latest read has failed. */
export interface Query<T> {
  data?: T;
  error?: Error;
  reload: () => void;
}

interface Refresh {
  /** Read again this many milliseconds after each answer, while the page is visible. */
  every?: number;
  /** Read again when this changes, showing the old data meanwhile. */
  on?: unknown;
}

/** The shortest time between two reads of one query. */
const SHORTEST_GAP = 150;

/** How often to look whether a hidden page is visible again. */
const LOOK_EVERY = 500;

/** A query that is repeated rests for at least this many times as long as its last read took. */
const REST_FACTOR = 4;

/** How long to leave a coordinator that cannot be reached. */
export const RECONNECT_AFTER = 1000;

export const delay = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Reads what `identity` names. One read is under way at a time, however often more are asked for.
 * One that finds the mesh unavailable is repeated.
 */
export function useQuery<T>(
  identity: unknown[],
  load: (signal: AbortSignal) => Promise<T>,
  { every, on }: Refresh = {},
): Query<T> {
  const key = JSON.stringify(identity);
  const [result, setResult] = useState<{ key?: string; data?: T; error?: Error }>({});
  const latest = useRef({ load, reload: () => {} });
  latest.current.load = load;

  useEffect(() => {
    const stop = new AbortController();
    let busy = false;
    let wanted = false;
    let unavailable = false;
    let timer = 0;
    const poll = (): void => {
      if (document.hidden) timer = setTimeout(poll, LOOK_EVERY);
      else void read();
    };
    async function read(): Promise<void> {
      wanted = true;
      if (busy) return;
      clearTimeout(timer);
      busy = true;
      let took = 0;
      while (wanted && !stop.signal.aborted) {
        wanted = false;
        const began = performance.now();
        const outcome = await Promise.try(latest.current.load, stop.signal).then(
          (data) => ({ data, error: undefined }),
          (error: Error) => ({ error }),
        );
        took = performance.now() - began;
        unavailable = refusedAs(outcome.error, "unavailable");
        if (!stop.signal.aborted) setResult((old) => ({ ...(old.key === key && old), key, ...outcome }));
        await delay(SHORTEST_GAP);
      }
      busy = false;
      const rest = every && !unavailable ? Math.max(every, REST_FACTOR * took) : RECONNECT_AFTER;
      if ((every || unavailable) && !stop.signal.aborted) timer = setTimeout(poll, rest);
    }
    latest.current.reload = () => void read();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, every]);
  useEffect(() => latest.current.reload(), [key, every, on, changes.value]);

  return { ...(result.key === key && result), reload: () => latest.current.reload() };
}

export interface Action {
  busy: boolean;
  error?: Error;
  run: (change: () => Promise<unknown>) => void;
}

/** Makes one change at a time, and then has the page read again. */
export function useAction(): Action {
  const [status, setStatus] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const run = (change: () => Promise<unknown>): void => {
    if (status.busy) return;
    setStatus({ busy: true });
    void Promise.try(change)
      .then(
        () => setStatus({ busy: false }),
        (error: Error) => setStatus({ busy: false, error }),
      )
      .then(() => {
        changes.value += 1;
      });
  };
  return { ...status, run };
}

/** A count that grows by `step`, for lists that are shown a part at a time. */
export function useMore(step: number): [number, () => void] {
  const [count, setCount] = useState(step);
  return [count, () => setCount(count + step)];
}

/** useMore for a view's main list. The count is in the URL, so going back finds the list as far as it was read. */
export function useMoreInUrl(step: number): [number, () => void] {
  const count = Number(param("n")) || step;
  return [count, () => amend({ n: String(count + step) })];
}

const scrollPositions = new Map<string, number>();

/** Gives a scrolling element the position that it last had at this URL, once its content is `ready`. */
export function useScrollPosition(ready: boolean): RefObject<HTMLDivElement> {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = box.current;
    if (!ready || !element) return;
    element.scrollTop = scrollPositions.get(location.href) ?? 0;
    const remember = (): void => void scrollPositions.set(location.href, element.scrollTop);
    element.addEventListener("scroll", remember);
    element.addEventListener("click", remember);
    return () => {
      element.removeEventListener("scroll", remember);
      element.removeEventListener("click", remember);
    };
  }, [ready]);
  return box;
}

/** Longer than a person takes to notice that something has appeared under the pointer, and to hold a click back. */
const ARMED_AFTER = 600;

/** False at first. A control that decides something ignores presses until then, since they were meant for another. */
export function useArmed(): boolean {
  const [armed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMED_AFTER);
    return () => clearTimeout(timer);
  }, []);
  return armed;
}
