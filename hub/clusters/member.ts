import type { ClusterRecord } from "../../proto/gen/spokework/v1/store_pb.js";
import type { Member } from "../model/membership.js";

export function clusterMember(record: ClusterRecord | undefined): Member | undefined {
  if (!record?.membership) return undefined;
  const { membership, policy } = record;
  const pinned = membership.takenOver ? "TakenOver" : "";
  return { membership, pinned, generation: 0, deleted: false, paused: Boolean(policy?.pause), signed: false };
}
