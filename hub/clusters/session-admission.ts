import { create } from "@bufbuild/protobuf";
import { timestampFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import { CloneSchema } from "../../proto/gen/spokework/v1/cluster_pb.js";
import {
  type Challenge,
  ChallengeSchema,
  type PresenceRecord,
} from "../../proto/gen/spokework/v1/store_pb.js";
import type { Term } from "../../proto/gen/spokework/v1/term_pb.js";

// Decides which agent process gets a cluster's session. Within one cluster only one process can renew the
// Lease. So if two both renew it after being challenged, they run on two clusters, and one is a clone.

/** A process that asks for the cluster's session. */
export interface Candidate {
  instance: string;
  /** The processes that have held its Lease. Empty for an agent that is too old to answer a challenge. */
  terms: Term[];
  /** Its answer to a challenge: it has renewed its Lease after learning of this other process. */
  renewedDespite: string;
  /** It cannot rule out that another process has led in its place, as after its Lease had expired. */
  mayBeReplaced: boolean;
  /** The id of its credential, which only a join changes. */
  credential: string;
  leader: string;
  peer: string;
}

export interface AdmissionTiming {
  now: number;
  /** When the current process was last heard, and since when this replica could have heard it. */
  heardAt: number;
  listeningSince: number;
  heartbeatMs: number;
}

export type AdmissionDecision =
  | { is: "admitted" }
  | { is: "challenged"; rival: string }
  | { is: "waiting" }
  | { is: "replaced" }
  | { is: "refused"; asClone: boolean };

export interface Admission {
  decision: AdmissionDecision;
  /** The record after the decision; the same object if nothing changes. */
  presence: PresenceRecord | undefined;
}

/** Longer than an agent waits between two tries to attach. */
const answerMs = 4000;
/** An agent whose session has ended attaches again within this time, if it can. */
const reattachMs = 1000;
const lateHeartbeatMs = 2000;
/** A challenge starts again if its challenger has been away for this long. */
const abandonedMs = 5000;
const maxClones = 32;

const admitted = { is: "admitted" } as const;
const waiting = { is: "waiting" } as const;

/** Until when the current process might still show that it is alive. */
function answersUntil(presence: PresenceRecord, { terms }: Candidate, when: AdmissionTiming): number {
  const previous = terms.at(-2);
  const handedOver = previous?.instance === presence.instance && previous.released;
  if (handedOver || presence.terms.length === 0 || presence.facts?.kubernetesError) return 0;
  const expectedBy = presence.replica
    ? when.heardAt + when.heartbeatMs + lateHeartbeatMs
    : Number(presence.endedAt) + reattachMs;
  return Math.min(when.now + answerMs, Math.max(expectedBy, when.listeningSince + answerMs));
}

/**
 * Whether the candidate's cluster is the original. A clone's Lease lacks the later renewals of the last
 * common term.
 */
function isOriginal(presence: PresenceRecord, { instance, terms }: Candidate): boolean {
  const currentTerms = new Map(presence.terms.map((term) => [term.instance, term]));
  const common = terms.findLast((term) => currentTerms.has(term.instance));
  if (!common) {
    const first = presence.formerInstances.find(
      (former) => currentTerms.has(former) || terms.some((term) => term.instance === former),
    );
    return first !== undefined && !currentTerms.has(first);
  }
  if (common.instance === presence.instance) return false;
  return (
    common.instance === instance || common.renewedAt > (currentTerms.get(common.instance)?.renewedAt ?? 0n)
  );
}

function withClone(
  presence: PresenceRecord,
  { instance, leader, peer }: Pick<Candidate, "instance" | "leader" | "peer">,
  { now, heartbeatMs }: AdmissionTiming,
): PresenceRecord {
  const { clone, cloneInstances, challenge } = presence;
  const known = cloneInstances.includes(instance);
  if (known && clone?.lastSeen && now - timestampMs(clone.lastSeen) < 2 * heartbeatMs) return presence;
  const lastSeen = timestampFromMs(now);
  return {
    ...presence,
    challenge: challenge?.challenger === instance ? undefined : challenge,
    cloneInstances: known ? cloneInstances : [...cloneInstances, instance].slice(-maxClones),
    clone: create(CloneSchema, { leader, peer, since: clone?.since ?? lastSeen, lastSeen }),
  };
}

/** Whether the process that has the session came after this one. */
function isPredecessor({ formerInstances, terms }: PresenceRecord, instance: string): boolean {
  return formerInstances.includes(instance) || terms.slice(0, -1).some((term) => term.instance === instance);
}

/**
 * Admits a new process, and notes whether its Lease lacks renewals that the hub has seen, as after a restore.
 * A restore can also give the Lease back to a former leader, which knows nothing of what its successor did.
 */
function handOver(presence: PresenceRecord, candidate: Candidate, now: number): Admission {
  if (candidate.mayBeReplaced && isPredecessor(presence, candidate.instance))
    return { decision: { is: "replaced" }, presence };
  const last = presence.terms.at(-1);
  const inLease = candidate.terms.find(({ instance }) => instance === last?.instance);
  const behind = last !== undefined && (!inLease || inLease.renewedAt < last.renewedAt);
  const endedAt = presence.replica ? BigInt(now) : presence.endedAt;
  return {
    decision: admitted,
    presence: {
      ...presence,
      challenge: undefined,
      formerEndedAt: presence.wentBack ? presence.formerEndedAt : endedAt,
      wentBack: presence.wentBack || behind,
    },
  };
}

export function awaitsAnswer(challenge: Challenge | undefined, now: number): boolean {
  return challenge !== undefined && !challenge.answered && now < challenge.until;
}

function admitCurrent(presence: PresenceRecord, candidate: Candidate, now: number): Admission {
  const { challenge } = presence;
  if (!challenge || !awaitsAnswer(challenge, now)) return { decision: admitted, presence };
  return candidate.renewedDespite === challenge.challenger
    ? { decision: admitted, presence: { ...presence, challenge: { ...challenge, answered: true } } }
    : { decision: { is: "challenged", rival: challenge.challenger }, presence };
}

function admitChallenger(presence: PresenceRecord, candidate: Candidate, when: AdmissionTiming): Admission {
  const { now } = when;
  const { challenge } = presence;
  const open = challenge && now < Number(challenge.until) + abandonedMs ? challenge : undefined;
  if (open?.challenger !== candidate.instance) {
    const until = answersUntil(presence, candidate, when);
    if (now >= until) return handOver(presence, candidate, now);
    if (candidate.terms.length > 0 && candidate.renewedDespite !== presence.instance)
      return { decision: { is: "challenged", rival: presence.instance }, presence };
    if (open && now < open.until) return { decision: waiting, presence };
    const next = create(ChallengeSchema, { challenger: candidate.instance, until: BigInt(until) });
    return { decision: waiting, presence: { ...presence, challenge: next } };
  }
  if (!open.answered)
    return now < open.until ? { decision: waiting, presence } : handOver(presence, candidate, now);
  if (!isOriginal(presence, candidate))
    return { decision: { is: "refused", asClone: true }, presence: withClone(presence, candidate, when) };
  const current = { instance: presence.instance, leader: presence.facts?.leader ?? "", peer: "" };
  return { decision: admitted, presence: { ...withClone(presence, current, when), challenge: undefined } };
}

/** Decides on one attempt to attach. After `waiting`, call it again until it gives another decision. */
export function admit(
  presence: PresenceRecord | undefined,
  candidate: Candidate,
  when: AdmissionTiming,
): Admission {
  if (!presence) return { decision: admitted, presence };
  const { instance, terms, credential } = candidate;
  // A join is an admin's decision, and has revoked every copy of the earlier identity.
  if (presence.credential && presence.credential !== credential)
    return handOver({ ...presence, clone: undefined, cloneInstances: [] }, candidate, when.now);
  if (instance === presence.instance) return admitCurrent(presence, candidate, when.now);
  if ([candidate, ...terms].some((term) => presence.cloneInstances.includes(term.instance)))
    return { decision: { is: "refused", asClone: true }, presence: withClone(presence, candidate, when) };
  // Where no challenge is possible, refuse a former leader that wakes from a freeze while its successor is
  // attached.
  const recentlyHeard = presence.replica !== "" && when.now - when.heardAt < 2 * when.heartbeatMs;
  const canChallenge = terms.length > 0 && presence.terms.length > 0;
  if (!canChallenge && recentlyHeard && presence.formerInstances.includes(instance))
    return { decision: { is: "refused", asClone: false }, presence };
  return admitChallenger(presence, candidate, when);
}
