import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { EventRecordSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import { holdMs, isSpent, nothingAnnounced, withEvent } from "./announced.js";
import { surplus } from "./event-log.js";

const minute = 60_000;
const day = 24 * 60 * minute;
const event = (type: string, time: number) =>
  create(EventRecordSchema, { type, time: BigInt(time), parts: [{ clusters: { a: 1n } }] });
const [fails, recovers] = [event("WorkFailed", day), event("WorkRecovered", day)];

test.each([
  ["the first", [], fails, 0],
  ["a recovery", [fails], recovers, 0],
  ["a second failure after a recovery", [fails, recovers], fails, 0],
  ["a failure that spreads", [fails], fails, 50_000],
  ["a work that flaps", [fails, recovers, fails, recovers], fails, 50_000],
  ["a work that flapped long ago", [...Array(4).fill(event("WorkFailed", 0)), recovers], fails, 0],
  ["one after a clock that was ahead", [event("WorkFailed", 2 * day)], fails, 0],
])("how long an event waits: %s", (_name, earlier, next, expected) => {
  expect(holdMs(earlier.reduce(withEvent, nothingAnnounced), next, minute, day + 10_000)).toBe(expected);
});

test("a subject's record is kept while it fails, and a little longer", () => {
  const [failing, recovered] = [[fails], [fails, recovers]].map((all) =>
    all.reduce(withEvent, nothingAnnounced),
  );
  expect([
    isSpent(failing!, 2 * day),
    isSpent(recovered!, day + minute),
    isSpent(recovered!, 2 * day),
  ]).toEqual([false, false, true]);
});

test.each([
  ["none that are young and fit", 7 * day, 10_000, []],
  ["those over a week old", 9 * day + 1, 10_000, [1, 2]],
  ["the oldest that do not fit", 4 * day, 2500, [1]],
  ["never the newest", 100 * day, 0, [1, 2]],
])("the log drops %s", (_name, now, roomBytes, expected) => {
  const events = [1, 2, 3].map((days) => ({ ...event("WorkFailed", days * day), name: "x".repeat(1000) }));
  expect(surplus(events, roomBytes, now).map(({ time }) => Number(time) / day)).toEqual(expected);
});
