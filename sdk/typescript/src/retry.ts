import { setTimeout as sleep } from "node:timers/promises";

/** The waits between tries, in milliseconds. */
export interface Backoff {
  first: number;
  /** Gives the wait that follows another. */
  next(wait: number): number;
}

/** One turn of a retry loop. */
export interface Try {
  /** Says that this try worked for a time before it failed, so the waits start over. */
  startOver(): void;
}

/**
 * The package's one retry loop. It yields at once, and then again after each wait, until its user leaves the loop.
 * It throws the signal's reason once that aborts, without finishing a wait.
 */
export async function* tries(backoff: Backoff, signal?: AbortSignal): AsyncGenerator<Try, never> {
  let wait = backoff.first;
  const startOver = (): void => {
    wait = backoff.first;
  };
  while (true) {
    signal?.throwIfAborted();
    yield { startOver };
    // An abort is thrown above, with its own reason.
    await sleep(wait, undefined, { signal }).catch(() => undefined);
    wait = backoff.next(wait);
  }
}
