import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { ApplySetRecordSchema } from "../../../proto/gen/spokework/v1/apply_set_pb.js";
import { nothingAnnounced, withEvent } from "../announced.js";
import { nextOfApplySet } from "./followers.js";

const failing = (revision: string, message = "broken") => ({ lastError: { revision, message } });

test.each<[string, MessageInitShape<typeof ApplySetRecordSchema>[], string[]]>([
  ["a set that never fails", [{}, { appliedRevision: "a" }], []],
  ["an error whose text changes", [failing("", "after 3 ms"), failing("", "after 4 ms")], ["FollowerFailed"]],
  [
    "two broken commits, and a fix",
    [failing("a"), failing("b"), {}],
    ["FollowerFailed", "FollowerFailed", "FollowerRecovered"],
  ],
  ["an error that a force-push replaces", [failing("a"), { unrelated: {} }], ["FollowerFailed"]],
])("%s", (_name, records, expected) => {
  let announced = nothingAnnounced;
  const types = records.flatMap((record) => {
    const step = nextOfApplySet(create(ApplySetRecordSchema, record), announced);
    if (!step || !("event" in step)) return [];
    announced = withEvent(announced, step.event);
    return step.event.type;
  });
  expect(types).toEqual(expected);
});
