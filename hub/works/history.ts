import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import {
  type StatusRecord,
  WorkHistorySchema,
  type WorkRecord,
} from "../../proto/gen/spokework/v1/store_pb.js";
import type { Generation } from "../../proto/gen/spokework/v1/work_pb.js";
import { badInput } from "../../shared/base/errors.js";
import { findCondition } from "../../shared/work/condition.js";
import { sameStamp } from "../../shared/work/stamp.js";

const keptGenerations = 10;

/** Oldest first. The newest generation's outcome is stored only when the next write replaces it. */
export function historyOf(record: WorkRecord | undefined, reported: StatusRecord | undefined): Generation[] {
  if (!record) return [];
  const { generations } = fromBinary(WorkHistorySchema, record.history);
  const newest = generations.at(-1);
  if (newest && !record.head?.tombstone && sameStamp(reported?.specStamp, record.head?.specStamp)) {
    newest.outcome = findCondition(reported?.status?.conditions, "Applied")?.reason ?? newest.outcome;
  }
  return generations;
}

export function storedHistory(all: readonly Generation[]): Pick<WorkRecord, "history" | "keptDigests"> {
  const generations = all
    .slice(-keptGenerations)
    .map((each) =>
      each !== all.at(-1) && each.outcome === "Pending" ? { ...each, outcome: "Superseded" } : each,
    );
  return {
    history: toBinary(WorkHistorySchema, create(WorkHistorySchema, { generations })),
    keptDigests: [...new Set(generations.flatMap(blobsOf))],
  };
}

export function keptGeneration(history: readonly Generation[], field: string, wanted: number): Generation {
  const found = history.find(({ generation }) => generation === wanted);
  if (found) return found;
  const kept = history.map(({ generation }) => generation).join(", ") || "none";
  throw badInput(`${field}: generation ${wanted} is not kept; the kept generations are ${kept}`);
}

/** The digests of the blobs that a generation of a work or a WorkSet needs. */
export function blobsOf({ digest, variantsDigest }: Generation): string[] {
  return variantsDigest ? [digest, variantsDigest] : [digest];
}

/** Whether the generation was replaced before it was ever enforced. Returning to it is a step forward. */
export function neverStarted({ outcome }: Generation): boolean {
  return ["WaitingForDependency", "WaitingForHook", "HookFailed"].includes(outcome);
}
