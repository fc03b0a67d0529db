import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { createQueue } from "./queue.js";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

test("a key that is added during its pass gets one more, never two at once, and others go meanwhile", async () => {
  const passes: string[] = [];
  const queue = createQueue(
    2,
    async (key) => {
      passes.push(key);
      await new Promise((resolve) => setTimeout(resolve, 100));
      return undefined;
    },
    () => undefined,
  );
  queue.add("a");
  await pass(10);
  for (const key of ["a", "a", "b", "c"]) queue.add(key);
  await pass(10);
  expect(passes).toEqual(["a", "b"]);
  await pass(1000);
  expect(passes).toEqual(["a", "b", "a", "c"]);
});

test("a pass that throws is retried ever more slowly, and one that asks for a time gets it", async () => {
  const times: number[] = [];
  const failures: unknown[] = [];
  const queue = createQueue(
    1,
    async () => {
      times.push(Date.now());
      if (times.length <= 5) throw new Error("no");
      return times.length === 6 ? 7000 : undefined;
    },
    (_key, error) => failures.push(error),
  );
  queue.add("a");
  await pass(120_000);
  const gaps = times.slice(1).map((time, index) => time - times[index]!);
  expect([times.length, failures.length]).toEqual([7, 5]);
  expect(gaps[4]).toBeGreaterThan(gaps[0]! * 4);
  expect(Math.round(gaps[5]! / 100)).toBe(70);
});

test("once a failing key recovers, the other failing keys are retried at once", async () => {
  let broken = true;
  const succeeded: string[] = [];
  const queue = createQueue(
    2,
    async (key) => {
      if (broken) throw new Error("no");
      succeeded.push(key);
      return undefined;
    },
    () => undefined,
  );
  for (const key of ["a", "b"]) queue.add(key);
  await pass(60_000);
  // After these passes, the next retries are seconds away.
  for (const key of ["a", "b"]) queue.add(key);
  await pass(10);
  broken = false;
  queue.add("a");
  await pass(10);
  expect(succeeded).toEqual(["a", "b"]);
});
