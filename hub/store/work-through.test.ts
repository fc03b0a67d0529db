import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { workThrough } from "./work-through.js";

const items = Array.from({ length: 50 }, (_, i) => i);

test("every item is taken once", async () => {
  const taken: number[] = [];
  await workThrough(items, 4, async (item) => taken.push(item));
  expect(taken.sort((a, b) => a - b)).toEqual(items);
});

test("after a failure nothing more is begun, and nothing is left running", async () => {
  const counts = { begun: 0, ended: 0 };
  async function step(): Promise<void> {
    if (++counts.begun === 1) throw new Error("the store is full");
    await turn();
    counts.ended++;
  }
  await expect(workThrough(items, 4, step)).rejects.toThrow("full");
  expect(counts).toEqual({ begun: 4, ended: 3 });
});
