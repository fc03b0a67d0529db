import { randomBytes, randomUUID } from "node:crypto";
import pLimit, { type LimitFunction } from "p-limit";
import type { HeartbeatRequest, Receipt } from "../../proto/gen/spokework/v1/agent_pb.js";
import type { TeamLimits } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Preview } from "../../proto/gen/spokework/v1/status_pb.js";
import { hasCode, messageOf, SpokeworkError } from "../../shared/base/errors.js";
import { createOutbox } from "../../shared/delivery/outbox.js";
import { deriveKey } from "../../shared/delivery/seal.js";
import { deliveryPrefix } from "../../shared/nats/connect.js";
import type { Logger } from "../../shared/process/log.js";
import { storeCapabilities } from "../clusters/capabilities.js";
import { afterHeartbeat, type Claim } from "../clusters/presence.js";
import type { HubState } from "../index/hub-state.js";
import { applyHeldList } from "./held-list.js";
import { deliveryMessage } from "./messages.js";
import type { DeliveryMetrics } from "./metrics.js";
import { createPublisher, type Publisher } from "./publisher.js";
import type { ReceiptChecks } from "./receipt-checks.js";

/** One agent's session with this replica. None of its state outlives it. */
export interface Session {
  id: string;
  cluster: string;
  claim: Claim;
  subject: string;
  key: Uint8Array;
  publisher: Publisher;
  /** Bounds the reports that are being stored. */
  storing: LimitFunction;
  /** The Report calls in progress. */
  reportCalls: number;
  /** Aborts with the SpokeworkError that ended the session. */
  signal: AbortSignal;
  end(cause: string): void;
  /** Resolves with whether the agent should list what it holds. */
  heartbeat(request: HeartbeatRequest): Promise<boolean>;
  acknowledge(receipt: Receipt): void;
  /** Sends an empty frame, which the agent answers with a receipt. */
  probe(): void;
  frames(): number;
  /** As of the last heartbeat. */
  leaseRenewedAt(): bigint;
  /** Undefined before the first heartbeat. */
  redactsPreviews(): boolean | undefined;
  enforcesTeams(): boolean | undefined;
  preview(question: Question, signal: AbortSignal): Promise<Preview>;
  answerPreview(id: string, preview: Preview): void;
}

/** A preview of the work's bundle or, with `readsRelease`, an encoded ReadReleaseRequest. */
export interface Question {
  name: string;
  body: Uint8Array;
  readsRelease?: boolean;
  /** For a caller who may not see Secret values. */
  redacted?: boolean;
  /** The limits that the agent must keep to. */
  team?: TeamLimits;
}

export interface SessionDeps {
  state: HubState;
  secret: Uint8Array;
  metrics: DeliveryMetrics;
  receiptChecks: ReceiptChecks;
  outOfTouchAfter: number;
  log: Logger;
}

/** If an agent's digest keeps differing from the expected one, it is asked for its list only this often. */
const relistMs = 15_000;
/** Together with the works in flight, this stays within what an agent assembles at once. */
const maxPreviewBytes = 32 * 1024 * 1024;

export function openSession(deps: SessionDeps, cluster: string, fingerprint: string, claim: Claim): Session {
  const { state, metrics, log } = deps;
  const { nats } = state.store;
  const id = randomBytes(16).toString("hex");
  const subject = `${deliveryPrefix}.${randomBytes(16).toString("hex")}`;
  const key = deriveKey(deps.secret, `delivery ${fingerprint} ${id}`);
  const ended = new AbortController();
  const { signal } = ended;
  const end = (cause: string): void =>
    ended.abort(new SpokeworkError("Aborted", `the session is over: ${cause}`));
  const silence = setTimeout(end, deps.outOfTouchAfter, "no heartbeat came");
  const previews = new Map<string, (outcome: Preview | Error) => void>();
  let previewBytes = 0;
  let leaseRenewedAt = 0n;
  let redactsPreviews: boolean | undefined;
  let enforcesTeams: boolean | undefined;
  let listed = { digest: "", at: 0 };

  const checkReceipt = (): boolean => !signal.aborted && outbox.tick();

  const outbox = createOutbox({
    key,
    subject,
    now: () => performance.now(),
    publish(message, resent) {
      if (signal.aborted) return;
      deps.receiptChecks.add(checkReceipt);
      if (nats.error()) return;
      nats.connection.publish(subject, message);
      metrics.packets.labels(resent ? "resent" : "first").inc();
      metrics.bytes.inc(message.length);
    },
  });
  const publisher = createPublisher(state, cluster, outbox, signal, log);

  async function record(request: HeartbeatRequest, first: boolean): Promise<void> {
    if (request.held)
      await applyHeldList(state, { cluster, session: claim.session, signal }, request.held.works, first);
    // An agent on the wrong NATS, or in the wrong account, sees no error itself.
    if (request.facts && outbox.unansweredMs() > deps.outOfTouchAfter / 2) {
      request.facts.natsError ||=
        "the agent is connected, but nothing from the hub arrives: see --advertise-nats";
    }
    // First, so that a cluster that shows as connected can be rendered for.
    if (request.capabilities.length > 0)
      await storeCapabilities(state, cluster, request.capabilities, signal);
    if (afterHeartbeat(state.presence.get(cluster), claim, request, Date.now())) {
      await state.presence.update(cluster, (presence) =>
        signal.aborted ? undefined : afterHeartbeat(presence, claim, request, Date.now()),
      );
    }
  }

  signal.addEventListener("abort", () => {
    clearTimeout(silence);
    const cause = `the agent of cluster ${cluster} was disconnected before it answered`;
    for (const settle of previews.values()) settle(new SpokeworkError("Unavailable", cause));
  });

  return {
    id,
    cluster,
    claim,
    subject,
    key,
    publisher,
    storing: pLimit(16),
    reportCalls: 0,
    signal,
    end,
    acknowledge: outbox.acknowledge,
    probe: outbox.probe,
    frames: outbox.frames,
    leaseRenewedAt: () => leaseRenewedAt,
    redactsPreviews: () => redactsPreviews,
    enforcesTeams: () => enforcesTeams,

    async heartbeat(request) {
      const { held, heldDigest, frames } = request;
      const first = listed.at === 0;
      silence.refresh();
      leaseRenewedAt = request.leaseRenewedAt;
      redactsPreviews = request.redactsPreviews;
      enforcesTeams = request.facts?.enforcesTeams ?? false;
      metrics.heartbeats.labels(held ? "list" : "digest").inc();
      publisher.onHeartbeat(request.policy, held?.works, frames, request.facts);
      // Asking again is throttled only after a requested list did not help. The first list was not requested.
      if (held) listed = { digest: first ? "" : heldDigest, at: performance.now() };
      const expected = publisher.expectedDigest(frames);
      const due = performance.now() - listed.at > relistMs;
      const differs =
        expected === undefined ? due : expected !== heldDigest && (due || heldDigest !== listed.digest);
      await record(request, first).catch((error: unknown) => {
        // A full store must not keep acknowledged writes from their cluster.
        if (!hasCode(error, "ResourceExhausted")) throw error;
        log.warn({ cluster, cause: messageOf(error) }, "cannot store a heartbeat");
      });
      return differs;
    },

    async preview({ name, body, readsRelease, redacted, team }, cancelled) {
      cancelled.throwIfAborted();
      if (previewBytes > maxPreviewBytes) {
        throw new SpokeworkError(
          "ResourceExhausted",
          `too many previews wait for cluster ${cluster}: try again`,
        );
      }
      const request = { id: randomUUID(), name, readsRelease, redacted, team };
      const outcome = await new Promise<Preview | Error>((settle) => {
        previews.set(request.id, settle);
        cancelled.addEventListener("abort", () => settle(cancelled.reason), { once: true });
        previewBytes += body.length;
        outbox.add(deliveryMessage({ case: "preview", value: request }, body), false, () => {
          previewBytes -= body.length;
        });
        outbox.flush();
      });
      previews.delete(request.id);
      if (outcome instanceof Error) throw outcome;
      return outcome;
    },
    answerPreview: (previewId, preview) => previews.get(previewId)?.(preview),
  };
}
