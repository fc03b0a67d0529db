import { setTimeout as delay } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { createLoop } from "./loop.js";

const hour = 3_600_000;

test("wakes during a run lead to one more run, and a wake between runs starts one", async () => {
  const stop = new AbortController();
  const loop = createLoop(hour, stop.signal);
  let runs = 0;
  const ended = loop.start(async () => {
    if (++runs === 1) for (const _wake of [1, 2, 3]) loop.wake();
    return { retry: false };
  });
  await vi.waitUntil(() => runs === 2, 30_000);
  await delay(50);
  expect(runs).toBe(2);
  loop.wake();
  await vi.waitUntil(() => runs === 3, 30_000);
  stop.abort();
  await ended;
});

test("a failure that may pass is tried again before the interval is over", async () => {
  const stop = new AbortController();
  let runs = 0;
  await createLoop(hour, stop.signal).start(async () => {
    if (++runs === 2) stop.abort();
    return { retry: true };
  });
  expect(runs).toBe(2);
});
