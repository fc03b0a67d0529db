import { PassThrough } from "node:stream";
import { setImmediate as settled } from "node:timers/promises";
import { expect, test } from "vitest";
import { latestOf } from "./feeds.js";

function twoFeeds() {
  const [first, second] = [new PassThrough({ objectMode: true }), new PassThrough({ objectMode: true })];
  const states = latestOf(new AbortController().signal, first, second)[Symbol.asyncIterator]();
  return { first, second, states };
}

test("a reader gets nothing until each feed has a value, and then skips what it was too slow for", async () => {
  const { first, second, states } = twoFeeds();
  const pending = states.next();
  first.write(1);
  await settled();
  second.write("a");
  expect((await pending).value).toEqual([1, "a"]);
  for (const value of [2, 3, 4]) first.write(value);
  await settled();
  expect((await states.next()).value).toEqual([4, "a"]);
});

test("the failure of one feed comes at once, also while another has sent nothing", async () => {
  const { second, states } = twoFeeds();
  const pending = states.next();
  second.destroy(new Error("gone"));
  await expect(pending).rejects.toThrow("gone");
});

test("the end of one feed ends them all", async () => {
  const { first, states } = twoFeeds();
  first.end();
  expect((await states.next()).done).toBe(true);
});
