import { backoffMs, sleep } from "../../shared/base/backoff.js";

export interface Loop {
  /** Starts a run now. During a run, any number of calls lead to one more after it. */
  wake(): void;
  /** Runs until the signal aborts. `run` returns whether its failure may pass by itself. */
  start(run: () => Promise<{ retry: boolean }>): Promise<void>;
}

export function createLoop(intervalMs: number, signal: AbortSignal): Loop {
  let woken = new AbortController();
  signal.addEventListener("abort", () => woken.abort(), { once: true });
  return {
    wake: () => woken.abort(),
    async start(run) {
      let failures = 0;
      while (!signal.aborted) {
        woken = new AbortController();
        failures = (await run()).retry ? failures + 1 : 0;
        // The first retry comes after about a second.
        await sleep(failures > 0 ? backoffMs(failures + 3, intervalMs) : intervalMs, woken.signal);
      }
    },
  };
}
