import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { isRolledBack, type Member } from "../../model/membership.js";
import { entryOf, newestOf } from "./history.js";

export function workSetMember(record: WorkSetRecord | undefined): Member | undefined {
  if (!record?.membership || record.goneAt) return undefined;
  const { membership, revisions, tombstone, pause } = record;
  const { generation, signature } = entryOf(newestOf(record));
  const rolledBack = isRolledBack(revisions.map(entryOf), membership.generation);
  return {
    membership,
    generation,
    deleted: tombstone !== undefined,
    pinned: membership.takenOver ? "TakenOver" : rolledBack ? "RolledBack" : "",
    paused: pause !== undefined,
    signed: signature !== undefined,
  };
}
