import { setTimeout as delay } from "node:timers/promises";

/** Milliseconds to wait after this many failures in a row: doubling, jittered, and never above `maxMs`. */
export function backoffMs(failures: number, maxMs: number, random: () => number = Math.random): number {
  const ceiling = Math.min(maxMs, 100 * 2 ** Math.min(failures, 20));
  return Math.round(ceiling * (0.5 + random() / 2));
}

/** About 25 days. Node fires a longer timer at once. */
export const longestTimerMs = 2 ** 31 - 1;

/** Waits, and returns early, without throwing, when the signal aborts or after `longestTimerMs`. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  // Node 24 warns on stderr of a negative delay, which a deadline that has just passed gives.
  await delay(Math.min(Math.max(0, ms), longestTimerMs), undefined, { signal }).catch(() => undefined);
}

/** Waits for the promise, but no longer than this. */
export async function waitAtMost(ms: number, promise: Promise<unknown>): Promise<void> {
  const over = new AbortController();
  await Promise.race([promise, sleep(ms, over.signal)]).finally(() => over.abort());
}
