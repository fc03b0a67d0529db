import { expect, test } from "vitest";
import { sleep } from "./backoff.js";

test("a sleep of ten years does not end at once", async () => {
  const stop = new AbortController();
  const long = sleep(3650 * 86_400_000, stop.signal).then(() => "long");
  expect(await Promise.race([long, sleep(20).then(() => "short")])).toBe("short");
  stop.abort();
});
