import { once } from "node:events";
import { create } from "@bufbuild/protobuf";
import { AgentService, type AttachRequest } from "../../../proto/gen/spokework/v1/agent_pb.js";
import { PreviewSchema } from "../../../proto/gen/spokework/v1/status_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { nameShownTo } from "../../../shared/work/team-limits.js";
import { awaitsRun, heldSuccessor } from "../../applysets/unfinished-change.js";
import { registerCluster } from "../../clusters/register.js";
import type { Candidate } from "../../clusters/session-admission.js";
import { recall } from "../../delivery/recall.js";
import type { Session } from "../../delivery/session.js";
import { pendingWrites, successorsOf } from "../../fleet/removal/moving-between-worksets.js";
import { presentTeamOf } from "../../index/work-state.js";
import { type CallContext, type Service, service } from "../../model/call-context.js";
import type { ServiceDeps } from "./deps.js";
import { storeBatch } from "./report-batches.js";

const maxTerms = 16;

/** Truncates what the agent sends, because it is stored. */
function candidateOf(
  { instance, terms, renewedDespite, mayBeReplaced, leader }: AttachRequest,
  { caller, peer }: CallContext,
): Candidate {
  return {
    instance,
    renewedDespite,
    mayBeReplaced,
    peer,
    terms: terms.slice(-maxTerms),
    leader: leader.slice(0, 253).toWellFormed(),
    credential: caller.claims?.id ?? "",
  };
}

export function agentService(deps: ServiceDeps): Service {
  const { state, sessions, liveness, holds, applySets, fleet, natsAccess, log } = deps;

  function sessionOf(request: { session: string }, { caller }: CallContext): Session {
    const session = sessions.of(caller.cluster);
    if (session?.id === request.session) return session;
    throw new SpokeworkError("Aborted", "the session is over");
  }

  return service(AgentService, {
    async *attach(request, context) {
      const { caller, signal } = context;
      const { cluster, fingerprint } = caller;
      await state.store.catchUp();
      // The gate ends the stream if catching up has brought a revocation.
      signal.throwIfAborted();
      if (!state.clusters.get(cluster)) await registerCluster(state, cluster);
      const session = await sessions.open(cluster, fingerprint, candidateOf(request, context), signal);
      if (!("id" in session)) {
        yield session;
        return;
      }
      const end = (): void => session.end("its stream has ended");
      signal.addEventListener("abort", end);
      try {
        if (signal.aborted) end();
        const works = [...(state.index.clusters.get(cluster)?.works.values() ?? [])];
        log.debug({ cluster }, "an agent has attached");
        yield {
          ...natsAccess,
          session: session.id,
          epoch: state.store.epoch,
          subject: session.subject,
          key: session.key,
          heartbeatMs: sessions.heartbeatMs,
          servesExchange: true,
          remembers: works.some(({ reported }) => reported),
          wentBack: state.presence.get(cluster)?.wentBack,
          formerEndedAt: state.presence.get(cluster)?.formerEndedAt,
          reportDigests: Object.fromEntries(
            works.flatMap(({ name, reported }) => (reported ? [[name, reported.reportDigest]] : [])),
          ),
        };
        if (!session.signal.aborted) await once(session.signal, "abort");
        throw session.signal.reason;
      } finally {
        await sessions.close(session);
      }
    },

    recall: (request, context) =>
      recall(
        state,
        sessionOf(request, context).cluster,
        new Map(request.works.map(({ name, digest }) => [name, digest])),
      ),

    async heartbeat(request, context) {
      const session = sessionOf(request, context);
      liveness.heard(session.cluster);
      const sendHeld = await session.heartbeat(request);
      return { sendHeld, capabilitiesDigest: state.presence.get(session.cluster)?.capabilitiesDigest };
    },

    async report(request, context) {
      const session = sessionOf(request, context);
      if (request.receipt) session.acknowledge(request.receipt);
      // An empty call answers a probe. A call with reports does not count: the agent may be cut off by what
      // it reports.
      if (request.reports.length === 0) liveness.heard(session.cluster);
      return { refused: request.reports.length > 0 ? await storeBatch(deps, session, request) : [] };
    },

    async catchUp(request, context) {
      const session = sessionOf(request, context);
      await state.store.catchUp();
      // Read these before waiting for the publisher, so that each write counts as either still to come or
      // already sent.
      const team = presentTeamOf(state.index.work(session.cluster, request.work), state.store.epoch) ?? "";
      const pruningHeld =
        holds.covers(session.cluster, team) || awaitsRun(applySets, session.cluster, request.work);
      const pending = pendingWrites(fleet, session.cluster, request.relatedWorks);
      const held = heldSuccessor(applySets, session.cluster, request.work);
      const heldName = held && nameShownTo(team, held.name, applySets.records.get(held.applySet)?.team ?? "");
      const successors = heldName
        ? Object.fromEntries(request.leaving.map((_object, index) => [index, heldName]))
        : await successorsOf(fleet, session.cluster, request.work, request.leaving);
      await session.publisher.drained();
      session.signal.throwIfAborted();
      return {
        frames: session.frames(),
        pruningHeld,
        successors,
        heldByApplySet: held?.applySet,
        ...pending,
      };
    },

    getNatsAccess: async () => natsAccess,

    async answerPreview(request, context) {
      sessionOf(request, context).answerPreview(request.id, request.preview ?? create(PreviewSchema));
      return {};
    },
  });
}
