const shortestTimeoutMs = 10_000;

/**
 * Makes every timeout of 10 s or more in this process `factor` times as long. With a million works on two cores, one
 * turn of the simulated clusters' event loop has taken 18 s, which ends all their sessions at once. Real agents share
 * no CPU. Heartbeats and pings are load on the hub, so they stay as frequent.
 */
export function lengthenTimeouts(factor: number): void {
  const original = globalThis.setTimeout;
  function longer(callback: (...args: unknown[]) => void, ms = 0, ...args: unknown[]): NodeJS.Timeout {
    // grpc-js waits as long between pings as for an answer, so only the callback tells the two apart.
    const isTimeout = ms >= shortestTimeoutMs && !String(callback).includes("maybeSendPing()");
    return original(callback, isTimeout ? ms * factor : ms, ...args);
  }
  globalThis.setTimeout = Object.assign(longer, original) as typeof setTimeout;
}
