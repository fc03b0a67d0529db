import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { PresenceRecordSchema } from "../../../proto/gen/spokework/v1/store_pb.js";
import { condition } from "../../../shared/work/condition.js";
import { entry, epoch, stamp } from "../../index/work.fixture.js";
import { observeWork } from "./works.js";

const notReady = [condition("Applied", "True", "Applied"), condition("Ready", "False", "InProgress")];
const conflict = { errorTypes: ["ApplyConflict"], conditions: notReady };
const crashed = { settled: true, problem: { reason: "Failed", message: "" }, conditions: notReady };
const presence = create(PresenceRecordSchema, { outOfTouch: true });

test.each([
  ["is Ready", entry({}, {}), "healthy"],
  ["has an error", entry({}, conflict), "failed"],
  ["has a Job that failed", entry({}, crashed), "failed"],
  ["is not Ready yet", entry({}, { conditions: notReady }), "unknown"],
  ["failed at an earlier generation", entry({ specStamp: stamp(6) }, conflict), "unknown"],
  ["was Ready when its cluster went silent", entry({}, {}, { presence }), "unknown"],
  ["is unclaimed", entry(null, conflict), "unknown"],
  ["is deleted", entry({ deleting: true }, { gone: true }), "gone"],
])("a work that %s", (_name, work, expected) => {
  expect(observeWork(work, epoch).is).toBe(expected);
});

test("a failure outlasts the work's TTL until it is announced, but not a deletion by hand", () => {
  const failure = observeWork(entry({}, crashed), epoch);
  const deleted = (expired: boolean) => entry({ deleting: true, expired }, { gone: true });
  expect(observeWork(deleted(true), epoch, failure)).toBe(failure);
  expect(observeWork(deleted(true), epoch).is).toBe("gone");
  expect(observeWork(deleted(false), epoch, failure).is).toBe("gone");
});
