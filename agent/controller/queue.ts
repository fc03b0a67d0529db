import { backoffMs } from "../../shared/base/backoff.js";

export interface Queue {
  add(key: string): void;
  /** The key's pass is waiting for something slow, so it no longer counts against the concurrency. */
  yieldSlot(key: string): void;
  /** Whether at least half of the slots are taken. */
  isBusy(): boolean;
  /** Starts no more passes, and resolves when the running ones are over. */
  stop(): Promise<void>;
}

/** A pass that takes longer yields its slot, whatever it waits for. */
const slotMs = 1500;

/**
 * Gives each key passes, never two at once, however often it is added.
 * A pass returns in how many milliseconds it wants the next, if at all; one that throws is retried with backoff.
 */
export function createQueue(
  concurrency: number,
  reconcile: (key: string) => Promise<number | undefined>,
  failed: (key: string, error: unknown) => void,
): Queue {
  const waiting = new Set<string>();
  const running = new Map<string, Promise<void>>();
  const slots = new Set<string>();
  const timers = new Map<string, NodeJS.Timeout>();
  const failures = new Map<string, number>();
  let scheduled = false;
  let stopped = false;

  function add(key: string): void {
    waiting.add(key);
    schedule();
  }

  function yieldSlot(key: string): void {
    if (slots.delete(key)) schedule();
  }

  // Deferred, so that the events of one network read share a pass.
  function schedule(): void {
    if (scheduled) return;
    scheduled = true;
    setImmediate(() => {
      scheduled = false;
      for (const key of waiting) {
        if (stopped || slots.size >= concurrency) return;
        if (running.has(key)) continue;
        waiting.delete(key);
        running.set(key, run(key));
      }
    });
  }

  async function run(key: string): Promise<void> {
    clearTimeout(timers.get(key));
    timers.delete(key);
    slots.add(key);
    const overdue = setTimeout(yieldSlot, slotMs, key).unref();
    const nextMs = await reconcile(key).then(
      (wanted) => {
        // Passes mostly throw for a shared cause, such as state that cannot be stored. It may be over for all.
        if (failures.delete(key)) for (const other of failures.keys()) add(other);
        return wanted;
      },
      (error: unknown) => {
        failed(key, error);
        failures.set(key, (failures.get(key) ?? 0) + 1);
        return backoffMs(failures.get(key) ?? 0, 10_000);
      },
    );
    clearTimeout(overdue);
    slots.delete(key);
    running.delete(key);
    if (nextMs !== undefined && nextMs <= 0) waiting.add(key);
    // Capped, because timers do not follow a wall clock that is set, and overflow after 24 days.
    else if (nextMs !== undefined) timers.set(key, setTimeout(add, Math.min(nextMs, 60_000), key).unref());
    schedule();
  }

  return {
    add,
    yieldSlot,
    isBusy: () => slots.size >= concurrency / 2,
    async stop() {
      stopped = true;
      await Promise.all(running.values());
    },
  };
}
