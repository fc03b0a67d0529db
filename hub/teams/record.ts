import { create, equals } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type TeamLimits, TeamLimitsSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import {
  type TeamRecord,
  TeamRecordSchema,
  type TeamSpec,
  TeamSpecSchema,
} from "../../proto/gen/spokework/v1/team_pb.js";
import { matchesSelector } from "../../shared/work/selector.js";
import type { HubState } from "../index/hub-state.js";
import { nextStamp, type Writer } from "../model/next-stamp.js";

/** The record after an apply; undefined if it stays. After a restore, even the same spec has something to override. */
export function applyTeamStep(
  record: TeamRecord | undefined,
  name: string,
  spec: TeamSpec,
  writer: Writer,
): TeamRecord | undefined {
  if (record?.spec && record.stamp?.epoch === writer.epoch && equals(TeamSpecSchema, record.spec, spec))
    return undefined;
  const createdAt = record?.spec ? record.createdAt : timestampFromMs(writer.now);
  return create(TeamRecordSchema, { name, spec, createdAt, stamp: nextStamp(writer, record?.stamp) });
}

/** The record stays without a spec, so that an agent that was offline learns of the deletion. */
export function deleteTeamStep(record: TeamRecord, writer: Writer): TeamRecord {
  return { ...record, spec: undefined, stamp: nextStamp(writer, record.stamp) };
}

/** A deleted or unknown team has no clusters. */
export function hasCluster(team: TeamRecord | undefined, labels: Readonly<Record<string, string>>): boolean {
  return team?.spec !== undefined && matchesSelector(team.spec.clusterSelector, labels);
}

/** Whether something of this team, or with "" of none, may be on the cluster. */
export function mayBeOn({ teams, clusters }: HubState, team: string, cluster: string): boolean {
  if (team === "") return true;
  const labels = clusters.get(cluster)?.policy?.labels;
  return labels !== undefined && hasCluster(teams.get(team), labels);
}

/** What an agent must know of a team: neither its members nor its other clusters. */
export function limitsOf({ name, stamp, spec }: TeamRecord): TeamLimits {
  const { namespaces, clusterResources, serviceAccount } = spec ?? {};
  return create(TeamLimitsSchema, {
    name,
    stamp,
    namespaces,
    clusterResources,
    serviceAccount,
    deleted: !spec,
  });
}
