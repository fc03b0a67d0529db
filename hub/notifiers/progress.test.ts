import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { EventRecordSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import { type NotifierRecord, NotifierRecordSchema } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { claimStep, resultStep } from "./progress.js";

const now = 1_000_000;
const idle = create(NotifierRecordSchema, { cursor: 4n });

/** The even sequences match. */
function claim(record: NotifierRecord, sequences: number[], at = now): NotifierRecord | undefined {
  const unsent = sequences.map((sequence) => create(EventRecordSchema, { sequence: BigInt(sequence) }));
  return claimStep(record, unsent, ({ sequence }) => sequence % 2n === 0n, "mine", at);
}

test.each([
  ["nothing is new", [], undefined],
  ["nothing matches", [5], { cursor: 5n, attempt: "", missed: 0 }],
  ["a later one matches", [5, 6, 7, 8], { cursor: 5n, attempt: "mine", missed: 0 }],
  ["the log has dropped some", [8, 9], { cursor: 7n, attempt: "mine", missed: 3 }],
])("a claim when %s", (_name, sequences, expected) => {
  expect(claim(idle, sequences)).toEqual(expected && expect.objectContaining(expected));
});

test("another replica takes an attempt over only after its time, or if a clock was far ahead", () => {
  const claimed = claim(idle, [5, 6])!;
  const taken = [15_000, 20_000, -3_600_000].map((after) => claim(claimed, [6], now + after) !== undefined);
  expect(taken).toEqual([false, true, true]);
});

test("only a delivery moves the cursor, and failures back off to at most a minute", () => {
  let record = claim(idle, [5, 6])!;
  const waits = Array.from({ length: 30 }, (_, index) => {
    record = resultStep(record, "HTTP 503", now + index);
    return Number(record.notBefore) - now - index;
  });
  expect(record).toMatchObject({ cursor: 5n, failingSince: BigInt(now), error: "HTTP 503" });
  expect([waits[0]! < 2000, waits[29]! >= 30_000, Math.max(...waits) <= 60_000]).toEqual([true, true, true]);
  expect(resultStep(record, "", now)).toMatchObject({
    cursor: 6n,
    failingSince: 0n,
    error: "",
    notBefore: 0n,
  });
});
