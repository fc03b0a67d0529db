import { create, equals } from "@bufbuild/protobuf";
import { timestampFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import type { HeartbeatRequest } from "../../proto/gen/spokework/v1/agent_pb.js";
import { ClusterFactsSchema } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { Stamp } from "../../proto/gen/spokework/v1/head_pb.js";
import { type PresenceRecord, PresenceRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import type { Term } from "../../proto/gen/spokework/v1/term_pb.js";
import { extended } from "../../shared/base/extended.js";

export interface Claim {
  session: Stamp;
  replica: string;
  instance: string;
  terms: Term[];
  credential: string;
}

const formerInstances = 8;
/** How often `lastSeen` is stored, which bounds how old it is after a restart of the hub. */
const refreshMs = 5 * 60_000;

export function claimed(presence: PresenceRecord | undefined, claim: Claim, now: number): PresenceRecord {
  const former = [...(presence?.formerInstances ?? []), ...(presence ? [presence.instance] : [])];
  return extended(presence ?? create(PresenceRecordSchema, { lastSeen: timestampFromMs(now) }), {
    session: claim.session,
    replica: claim.replica,
    instance: claim.instance,
    terms: claim.terms,
    credential: claim.credential,
    formerInstances: former.filter((instance) => instance !== claim.instance).slice(-formerInstances),
    hasHeartbeat: false,
  });
}

/** The record once the session is over. */
export function ended(
  presence: PresenceRecord,
  leaseRenewedAt: bigint,
  heardAt: number | undefined,
  now: number,
): PresenceRecord {
  const own = presence.terms.at(-1);
  return {
    ...presence,
    replica: "",
    endedAt: BigInt(now),
    lastSeen: heardAt ? timestampFromMs(heardAt) : presence.lastSeen,
    terms: presence.terms.map((term) =>
      term === own && leaseRenewedAt > term.renewedAt ? { ...term, renewedAt: leaseRenewedAt } : term,
    ),
  };
}

/** The record after a heartbeat; undefined if nothing has changed, which is the usual case. */
export function afterHeartbeat(
  presence: PresenceRecord | undefined,
  claim: Claim,
  { facts, policy, reportsPending }: HeartbeatRequest,
  now: number,
): PresenceRecord | undefined {
  const cut = (text = ""): string => text.slice(0, 500).toWellFormed();
  const next = extended(claimed(presence, claim, now), {
    hasHeartbeat: true,
    // The cluster stays out of touch until every work is reported again, or old statuses would look current.
    outOfTouch: reportsPending && presence?.outOfTouch === true,
    fromBackup: reportsPending && presence?.fromBackup === true,
    wentBack: reportsPending && presence?.wentBack === true,
    held: policy,
    facts: create(ClusterFactsSchema, {
      kubernetesVersion: cut(facts?.kubernetesVersion),
      agentVersion: cut(facts?.agentVersion),
      runsHooks: facts?.runsHooks,
      enforcesTeams: facts?.enforcesTeams,
      stateError: cut(facts?.stateError),
      leader: cut(facts?.leader),
      kubernetesError: cut(facts?.kubernetesError),
      natsError: cut(facts?.natsError),
    }),
  });
  const fresh = presence?.lastSeen && now - timestampMs(presence.lastSeen) < refreshMs;
  return fresh && equals(PresenceRecordSchema, presence, next)
    ? undefined
    : { ...next, lastSeen: timestampFromMs(now) };
}
