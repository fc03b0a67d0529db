import { expect, test } from "vitest";
import { attachTimeoutMs } from "./attach-timeout.js";

test("attempts that are not answered take twice as long from the third on, up to two minutes", () => {
  const seconds = [];
  for (let detachedMs = 0; seconds.length < 6; detachedMs += attachTimeoutMs(detachedMs))
    seconds.push(attachTimeoutMs(detachedMs) / 1000);
  expect(seconds).toEqual([15, 15, 30, 60, 120, 120]);
});
