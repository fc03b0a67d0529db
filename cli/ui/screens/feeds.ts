import type { WatchEvent, WatchOptions } from "../../../client/index.js";
import { sleep } from "../../../shared/base/backoff.js";

// A feed gives the present state of something, and then later states. Only the newest matters.

type Feeds<T> = { [K in keyof T]: AsyncIterable<T[K]> };

/**
 * The newest value of each feed, once each has one and then after each change. A slow reader skips states.
 * It ends or fails as soon as a feed does. The signal must end the feeds too.
 */
export async function* latestOf<T extends unknown[]>(
  signal: AbortSignal,
  ...feeds: Feeds<T>
): AsyncIterable<T> {
  const values: unknown[] = [];
  const awaited = new Set(feeds.keys());
  let changed = false;
  let end: { failure?: unknown } | undefined;
  let wake = (): void => undefined;

  async function read(feed: AsyncIterable<unknown>, index: number): Promise<void> {
    try {
      for await (const value of feed) {
        if (end) return;
        values[index] = value;
        awaited.delete(index);
        changed = awaited.size === 0;
        wake();
      }
      end ??= {};
    } catch (failure) {
      end ??= { failure };
    }
    wake();
  }

  for (const [index, feed] of feeds.entries()) void read(feed, index);
  try {
    while (!end && !signal.aborted) {
      if (changed) {
        changed = false;
        yield [...values] as T;
      } else {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
    }
    if (end?.failure && !signal.aborted) throw end.failure;
  } finally {
    end ??= {};
  }
}

const leastRestMs = 50;
const mostRestMs = 250;

/** Rests after each value for about as long as its reader took, so that a burst costs a few updates. */
export async function* paced<T>(signal: AbortSignal, feed: AsyncIterable<T>): AsyncIterable<T> {
  for await (const value of feed) {
    const start = performance.now();
    yield value;
    await sleep(Math.min(Math.max(performance.now() - start, leastRestMs), mostRestMs), signal);
  }
}

/** Counts from 0, which comes at once. */
export async function* ticks(signal: AbortSignal, everyMs: number): AsyncIterable<number> {
  for (let tick = 0; !signal.aborted; tick++) {
    yield tick;
    await sleep(everyMs, signal);
  }
}

/** For what the hub has no watch. */
export async function* polled<T>(signal: AbortSignal, read: () => Promise<T>): AsyncIterable<T> {
  for await (const _tick of ticks(signal, 700)) yield await read();
}

/** A watch that fails when the hub goes, so that the screen can say so. */
export function failFast(signal: AbortSignal): WatchOptions {
  return {
    signal,
    onDisconnect(error) {
      throw error;
    },
  };
}

/** Reads something again whenever its watch reports a change. So a large work is fetched once for a whole burst. */
export async function* reread<T>(
  signal: AbortSignal,
  watch: AsyncIterable<WatchEvent<unknown>>,
  read: () => Promise<T>,
): AsyncIterable<T> {
  async function* changes(): AsyncIterable<void> {
    let synced = false;
    for await (const { type } of watch) {
      synced ||= type === "synced";
      if (synced) yield;
    }
  }
  for await (const _change of paced(signal, latestOf(signal, changes()))) yield await read();
}
