import { expect, test } from "vitest";
import { sleep } from "../../../shared/base/backoff.js";
import { createPacer, watchAnswers } from "./watch-answers.js";

test("a reader that is behind costs no refresh, and then gets only the latest answer", async () => {
  const over = new AbortController();
  let [value, refreshes, changed] = [0, 0, (): void => undefined];
  function open(notify: () => void) {
    changed = notify;
    return async () => {
      refreshes++;
      return value;
    };
  }
  const answers = watchAnswers(open, createPacer(), over.signal)[Symbol.asyncIterator]();
  expect((await answers.next()).value).toBe(0);
  for (let step = 0; step < 1000; step++) {
    value++;
    changed();
  }
  await sleep(400);
  expect(refreshes).toBe(1);
  expect((await answers.next()).value).toBe(1000);
  over.abort();
  expect((await answers.next()).done).toBe(true);
  expect(refreshes).toBe(2);
});

test("a refresh that fails or hangs does not hold up the other watches", async () => {
  const paced = createPacer();
  void paced(() => new Promise(() => undefined));
  await expect(paced(() => Promise.reject(new Error("lost")))).rejects.toThrow("lost");
  expect(await paced(async () => "next")).toBe("next");
});
