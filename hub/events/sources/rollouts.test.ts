import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import {
  type RolloutState,
  type WorkSetRecord,
  WorkSetRecordSchema,
  WorkSetRevisionSchema,
} from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { rolloutOf, withRevision, withRollout } from "../../fleet/generations/history.js";
import { resumeRollout } from "../../fleet/rollout/decide.js";
import { nothingAnnounced, withEvent } from "../announced.js";
import { nextOfRollout } from "./rollouts.js";

type Change = (record: WorkSetRecord, now: number) => WorkSetRecord;

const writer = (now: number) => ({ author: "", epoch: 0n, now });
const apply =
  (autoRollback = false): Change =>
  (record, now) =>
    withRevision(record, create(WorkSetRevisionSchema, { rollout: { autoRollback } }), writer(now));
const enter =
  (phase: string, more: Partial<RolloutState> = {}): Change =>
  (record, now) =>
    withRollout(record, { ...rolloutOf(record), phase, since: BigInt(now), ...more }, writer(now));
const resume: Change = (record, now) => ({ ...record, rollout: resumeRollout(rolloutOf(record), now) });
const recreate: Change = (_record, now) => apply()(create(WorkSetRecordSchema, { uid: "second" }), now);
const together =
  (...changes: Change[]): Change =>
  (record, now) =>
    changes.reduce((next, change) => change(next, now), record);
const [complete, halt, wait] = [enter("Complete"), enter("Halted"), enter("AwaitingPromotion")];

test.each<[string, Change[], string[]]>([
  ["a completion, and a resume after it", [apply(), complete, resume], ["Completed 1"]],
  ["a halt, a retry and another halt", [apply(), halt, resume, halt], ["Halted 1", "Halted 1"]],
  [
    "each stage that waits, once",
    [apply(), wait, enter("Progressing"), wait, enter("AwaitingPromotion", { stage: 1 })],
    ["AwaitingPromotion 1", "AwaitingPromotion 1"],
  ],
  ["a superseded generation", [apply(), apply(), complete, apply()], ["Completed 2"]],
  [
    "a later round",
    [apply(), complete, enter("Progressing", { round: 1 }), complete],
    ["Completed 1", "Completed 1"],
  ],
  [
    "a halt that is rolled back in the same write",
    [apply(), complete, apply(true), halt, complete],
    ["Completed 1", "Halted 2 rolled back to generation 1", "Completed 3"],
  ],
  [
    "generations that passed unseen",
    [together(apply(), complete, apply(), halt, apply())],
    ["Completed 1", "Halted 2"],
  ],
  [
    "a WorkSet of the same name",
    [apply(), apply(), complete, recreate, complete],
    ["Completed 2", "Completed 1"],
  ],
])("%s", (_name, changes, expected) => {
  let [record, announced] = [create(WorkSetRecordSchema, { uid: "first" }), nothingAnnounced];
  const events: string[] = [];
  for (const [now, change] of changes.entries()) {
    record = change(record, now);
    for (
      let step = nextOfRollout(record, announced);
      step && "event" in step;
      step = nextOfRollout(record, announced)
    ) {
      const { type, generation, parts } = step.event;
      const note = type === "RolloutHalted" ? parts[0]!.message : "";
      events.push(`${type.replace("Rollout", "")} ${generation} ${note}`.trim());
      announced = withEvent(announced, step.event);
    }
  }
  expect(events).toEqual(expected);
  expect(nextOfRollout(undefined, announced)).toMatchObject({ announced: { state: "" } });
});
