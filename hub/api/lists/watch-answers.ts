import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { sleep, waitAtMost } from "../../../shared/base/backoff.js";
import { createBacklog } from "./backlog.js";

/** Runs a refresh when it is its turn. */
export type Pacer = <Answer>(refresh: () => Promise<Answer>) => Promise<Answer>;

const intervalMs = 333;
/** After a refresh, all watches rest this many times as long as it took. */
const restFactor = 3;
/** A refresh that takes longer is waiting for the store, or yields by itself, and must not hold up the others. */
const longestTurnMs = 100;

/** Watches that share a pacer take turns, and so use about a quarter of the hub's time at most, however many they are. */
export function createPacer(): Pacer {
  const inTurn = pLimit(1);
  let restUntil = 0;
  return async (refresh) => {
    const { answer } = await inTurn(async () => {
      if (restUntil > performance.now()) await sleep(restUntil - performance.now());
      const start = performance.now();
      const started = refresh();
      await waitAtMost(longestTurnMs, started);
      restUntil = performance.now() + restFactor * Math.min(performance.now() - start, longestTurnMs);
      return { answer: started };
    });
    return answer;
  };
}

/**
 * Sends a query's answer at once, and again whenever it differs. Nothing is computed while the reader is behind, so a
 * slow one skips answers.
 */
export async function* watchAnswers<Answer>(
  open: (changed: () => void) => () => Promise<Answer>,
  paced: Pacer,
  signal: AbortSignal,
): AsyncIterable<Answer> {
  const changes = createBacklog<true>(signal);
  const query = open(() => changes.add("", true));
  let sent = await query();
  yield sent;
  await sleep(intervalMs, signal);
  for await (const _change of changes.drain()) {
    if (signal.aborted) return;
    const answer = await paced(query);
    if (!isDeepStrictEqual(answer, sent)) {
      sent = answer;
      yield answer;
    }
    await sleep(intervalMs, signal);
  }
}
