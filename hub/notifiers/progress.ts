import type { EventRecord } from "../../proto/gen/spokework/v1/event_pb.js";
import type { NotifierRecord } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { backoffMs } from "../../shared/base/backoff.js";

// Each step is a pure function from a notifier's record to the next.

export const answerTimeoutMs = 10_000;
/** If the replica that is sending dies, another sends the event again after this long. */
const attemptLastsMs = 2 * answerTimeoutMs;
const maxBackoffMs = 60_000;

/**
 * Passes over the events that do not match, and claims the first that does, which is then the one after the
 * cursor. Undefined if there is nothing to do yet. `unsent` are the kept events after the cursor.
 */
export function claimStep(
  record: NotifierRecord,
  unsent: readonly EventRecord[],
  matches: (event: EventRecord) => boolean,
  attempt: string,
  now: number,
): NotifierRecord | undefined {
  const waitMs = Number(record.notBefore) - now;
  const [first, last] = [unsent[0], unsent.at(-1)];
  // A much longer wait comes from a clock that was ahead.
  if (!first || !last || (waitMs > 0 && waitMs < 2 * maxBackoffMs)) return undefined;
  const missed = record.missed + Number(first.sequence - record.cursor - 1n);
  const next = unsent.find(matches);
  if (!next) return { ...record, missed, cursor: last.sequence, attempt: "" };
  return { ...record, missed, cursor: next.sequence - 1n, attempt, notBefore: BigInt(now + attemptLastsMs) };
}

/** Ends the attempt. `error` is empty if the receiver took the event. */
export function resultStep(record: NotifierRecord, error: string, now: number): NotifierRecord {
  const ended = { ...record, attempt: "", error };
  if (!error) {
    const delivered = { cursor: record.cursor + 1n, lastDeliveredAt: BigInt(now) };
    return { ...ended, ...delivered, notBefore: 0n, failures: 0, failingSince: 0n };
  }
  return {
    ...ended,
    failures: record.failures + 1,
    failingSince: record.failingSince || BigInt(now),
    // From about a second.
    notBefore: BigInt(now + backoffMs(record.failures + 4, maxBackoffMs)),
  };
}
