import type { WorkRecord } from "../../proto/gen/spokework/v1/store_pb.js";
import { isRolledBack, type Member } from "../model/membership.js";
import { historyOf } from "./history.js";

/** A work that a WorkSet has adopted is no member: the WorkSet may be. */
export function workMember(record: WorkRecord | undefined): Member | undefined {
  const { membership, head } = record ?? {};
  if (!membership || !head || head.workSet) return undefined;
  const { generation, tombstone } = head;
  const pinned = (): Member["pinned"] => {
    if (membership.takenOver) return "TakenOver";
    if (tombstone?.expired) return "Expired";
    const stored = membership.generation;
    return generation !== stored && isRolledBack(historyOf(record, undefined), stored) ? "RolledBack" : "";
  };
  return {
    membership,
    generation,
    deleted: tombstone?.expired === false,
    pinned: pinned(),
    paused: head.pause !== undefined,
    signed: head.signature !== undefined,
  };
}
