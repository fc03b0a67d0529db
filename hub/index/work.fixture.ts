import { create } from "@bufbuild/protobuf";
import { type Stamp, StampSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import {
  ClusterRecordSchema,
  PresenceRecordSchema,
  StatusRecordSchema,
  WorkRecordSchema,
} from "../../proto/gen/spokework/v1/store_pb.js";
import { condition } from "../../shared/work/condition.js";
import type { ClusterEntry, WorkEntry } from "./entries.js";
import { type Desired, desiredOf, type Reported, reportedOf } from "./summaries.js";

export const epoch = 10n;

export function stamp(revision: number, of = epoch): Stamp {
  return create(StampSchema, { epoch: of, revision: BigInt(revision) });
}

export const healthy = [
  ...["Applied", "Available", "Ready"].map((type) => condition(type, "True", type)),
  condition("Paused", "False", "NotPaused"),
];

/** By default a work at stamp 5 that its agent has reported as healthy. `null` leaves a record out. */
export function entry(
  desired: Partial<Desired> | null,
  reported: Partial<Reported> | null,
  cluster: Partial<ClusterEntry> = {},
): WorkEntry {
  const specStamp = stamp(5);
  const [record, presence] = [create(ClusterRecordSchema), create(PresenceRecordSchema)];
  return {
    name: "web",
    revision: 1,
    cluster: { name: "edge", record, presence, works: new Map(), revision: 1, ...cluster },
    desired: desired
      ? { ...desiredOf(create(WorkRecordSchema)), specStamp, digest: "a", ...desired }
      : undefined,
    reported: reported
      ? { ...reportedOf(create(StatusRecordSchema)), specStamp, conditions: healthy, ...reported }
      : undefined,
  };
}
