const shortestMs = 15_000;
const longestMs = 120_000;

/**
 * How long one attempt to attach may take, for an agent that has had no session for `detachedMs`. When a fleet dials
 * faster than its hub can answer, the dials queue up. If each gave up after a fixed time, the hub would reach only
 * abandoned ones, and would never recover. Waiting as long as it has already waited at most doubles an agent's outage.
 */
export function attachTimeoutMs(detachedMs: number): number {
  return Math.min(longestMs, Math.max(shortestMs, Math.round(detachedMs)));
}
