import { randomUUID } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import type { Clone } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { StampSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { hasCode, messageOf, SpokeworkError } from "../../shared/base/errors.js";
import { sameStamp, supersedes } from "../../shared/work/stamp.js";
import type { Audit } from "../audit/audit-log.js";
import type { Liveness } from "../clusters/liveness.js";
import { type Claim, claimed, ended } from "../clusters/presence.js";
import {
  type AdmissionDecision,
  admit,
  awaitsAnswer,
  type Candidate,
} from "../clusters/session-admission.js";
import { hubAuthor } from "../model/next-stamp.js";
import { openSession, type Session, type SessionDeps } from "./session.js";

/** The agents that this replica serves. A cluster has one session among all replicas: its newest. */
export interface Sessions {
  replica: string;
  heartbeatMs: number;
  /**
   * The cluster must be registered. If another process claims it too, the result is a challenge that names
   * that process. A former leader may instead be told that it was replaced.
   */
  open(
    cluster: string,
    fingerprint: string,
    candidate: Candidate,
    signal: AbortSignal,
  ): Promise<Session | { rival: string } | { replaced: true }>;
  of(cluster: string): Session | undefined;
  count(): number;
  /** Ends the session, and says so in the store unless another has replaced it. */
  close(session: Session): Promise<void>;
}

const challengePollMs = 100;

function refusal(cluster: string, asClone: boolean): SpokeworkError {
  const message = asClone
    ? `this cluster is a clone: another live cluster had the name ${cluster} first. See \`spokework describe cluster ${cluster}\``
    : `a newer leader of cluster ${cluster} is attached`;
  return new SpokeworkError("FailedPrecondition", message);
}

export function createSessions(deps: SessionDeps, liveness: Liveness, audit: Audit): Sessions {
  const { state, log } = deps;
  const { store, index } = state;
  const replica = randomUUID();
  const heartbeatMs = Math.ceil(Math.min(10_000, deps.outOfTouchAfter / 6));
  const sessions = new Map<string, Session>();

  index.onWork((work) => sessions.get(work.cluster.name)?.publisher.workChanged(work));
  index.onCluster(({ name, record, presence }) => {
    const session = sessions.get(name);
    if (!record) session?.end("the cluster was removed");
    else if (supersedes(presence?.session, session?.claim.session, store.epoch))
      session?.end("another has begun");
    // Its agent attaches again at once, and is then challenged.
    else if (awaitsAnswer(presence?.challenge, Date.now()))
      session?.end("another process claims the cluster");
    else session?.publisher.policyChanged();
  });
  state.teams.onChange((name) => {
    for (const session of sessions.values()) session.publisher.teamChanged(name);
  });
  state.statuses.onChange((key, status) => {
    const session = sessions.get(key.slice(0, key.indexOf("/")));
    // An earlier session has overwritten a report, so the digests that this agent got at its start are out of
    // date.
    if (status && !sameStamp(status.session, session?.claim.session))
      session?.end("an earlier one wrote late");
  });
  store.signal.addEventListener("abort", () => {
    for (const session of sessions.values()) session.end("the hub has closed its store");
  });

  /** Stores the decision, and the claim if the candidate is admitted. */
  async function tryClaim(
    cluster: string,
    candidate: Candidate,
  ): Promise<{ decision: AdmissionDecision; claim: Claim }> {
    const { instance, terms, credential } = candidate;
    const newClaim = (): Claim => {
      const session = create(StampSchema, { epoch: store.epoch, revision: BigInt(store.position() + 1) });
      return { session, replica, instance, terms, credential };
    };
    let outcome = { decision: { is: "waiting" } as AdmissionDecision, claim: newClaim() };
    let raised: Clone | undefined;
    try {
      await state.presence.update(cluster, (before) => {
        const { decision, presence } = admit(before, candidate, {
          now: Date.now(),
          heardAt: liveness.heardAt(cluster) ?? 0,
          listeningSince: liveness.listening().listeningSince,
          heartbeatMs,
        });
        outcome = { decision, claim: newClaim() };
        raised = before?.clone ? undefined : presence?.clone;
        if (decision.is === "admitted") return claimed(presence, outcome.claim, Date.now());
        return presence === before ? undefined : presence;
      });
    } catch (error) {
      if (!hasCode(error, "ResourceExhausted")) throw error;
      // With a full store delivery goes on, and a later heartbeat stores the claim. A challenge must be
      // stored to work.
      if (outcome.decision.is === "waiting") throw error;
    }
    if (raised) {
      const detail = `a second live cluster has this identity, and is refused: leader=${raised.leader}`;
      await audit.record({
        author: hubAuthor,
        action: "CloneDetected",
        cluster,
        detail,
        peer: raised.peer,
      });
    }
    return outcome;
  }

  return {
    replica,
    heartbeatMs,
    async open(cluster, fingerprint, candidate, signal) {
      let { decision, claim } = await tryClaim(cluster, candidate);
      while (decision.is === "waiting") {
        await sleep(challengePollMs, signal);
        signal.throwIfAborted();
        ({ decision, claim } = await tryClaim(cluster, candidate));
      }
      if (decision.is === "challenged") return { rival: decision.rival };
      if (decision.is === "replaced") return { replaced: true };
      if (decision.is === "refused") throw refusal(cluster, decision.asClone);
      store.signal.throwIfAborted();
      if (supersedes(state.presence.get(cluster)?.session, claim.session, store.epoch)) {
        throw new SpokeworkError("Aborted", "the session is over: another has begun");
      }
      const session = openSession(deps, cluster, fingerprint, claim);
      sessions.get(cluster)?.end("another has begun");
      sessions.set(cluster, session);
      return session;
    },
    of(cluster) {
      const session = sessions.get(cluster);
      return session?.signal.aborted ? undefined : session;
    },
    count: () => sessions.size,
    async close(session) {
      const { cluster, claim } = session;
      session.end("its stream has ended");
      if (sessions.get(cluster) !== session) return;
      sessions.delete(cluster);
      if (store.signal.aborted || store.nats.error()) return;
      const heardAt = liveness.heardAt(cluster);
      await state.presence
        .update(cluster, (presence) =>
          presence && sameStamp(presence.session, claim.session)
            ? ended(presence, session.leaseRenewedAt(), heardAt, Date.now())
            : undefined,
        )
        .catch((error: unknown) =>
          log.debug({ cluster, cause: messageOf(error) }, "cannot store a session's end"),
        );
    },
  };
}
