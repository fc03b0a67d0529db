import { setMaxListeners } from "node:events";
import {
  AgentService,
  type AttachResponse,
  type CatchUpResponse,
  type RecallResponse,
} from "../../proto/gen/spokework/v1/agent_pb.js";
import type { Preview } from "../../proto/gen/spokework/v1/status_pb.js";
import { hasCode, SpokeworkError } from "../../shared/base/errors.js";
import { connect, type Endpoint, type Stub } from "../../shared/grpc/connect.js";
import type { Lease } from "../election/lease.js";
import { unavailable } from "../kube/api-error.js";
import { createHeartbeats } from "./heartbeats.js";
import type { LocalCluster, PruneQuestion, Recaller } from "./local-cluster.js";
import type { NatsLink } from "./nats-link.js";
import { type MessageCounters, receivePackets } from "./packets.js";
import { createReceiver } from "./receiver.js";
import type { Reports } from "./reports.js";

/** What every session of a link needs of the rest of the agent. */
export interface AgentParts {
  local: LocalCluster;
  /** The pod that leads. */
  leader: string;
  /** Without it, the hub cannot tell this cluster from a clone. */
  lease?: Pick<Lease, "terms" | "confirm" | "expired" | "resign">;
  recaller?: Recaller;
}

interface SessionParts extends AgentParts {
  endpoint: Endpoint;
  instance: string;
  /** How long the hub may take to offer a session. */
  attachMs: number;
  reports: Reports;
  nats: NatsLink;
  counters: MessageCounters;
  /** Aborted by whoever ends the session, with the reason. */
  ended: AbortController;
  /** The hub has answered the first heartbeat. */
  opened(session: OpenSession): void;
}

export interface OpenSession {
  heartbeatNow(): void;
  /** Resolves once everything that the hub had at the time of the call has been received. */
  caughtUp(question?: PruneQuestion): Promise<CatchUpResponse>;
}

type Hub = Stub<typeof AgentService>;

const callMs = 20_000;
/** Well within the 3 s from the Lease's expiry until a standby may take it. */
const leaseCheckMs = 1000;
/** A report's timeout grows with its size, to allow for a link as slow as this. */
const slowestBytesPerMs = 4;

async function recall(
  hub: Hub,
  offer: AttachResponse,
  { recaller, ended: { signal } }: SessionParts,
): Promise<void> {
  const works = recaller?.memoryDigests();
  if (!works) return;
  const recalled: RecallResponse[] = [];
  for await (const each of offer.remembers ? hub.recall({ session: offer.session, works }, { signal }) : [])
    recalled.push(each);
  recaller?.takeRecalled(recalled, offer);
}

/**
 * Attaches, and yields the hub's offer of a session. If another process claims the cluster, the hub names it as a
 * rival instead. Renewing the Lease and attaching again then tells the hub that we lead a live cluster.
 */
async function* offers(
  hub: Hub,
  { instance, leader, lease, recaller, ended }: SessionParts,
): AsyncIterable<AttachResponse> {
  for (let renewedDespite = ""; ; ) {
    let rival = "";
    const mayBeReplaced = lease?.expired() || recaller?.confirmed() === false;
    const request = { instance, leader, renewedDespite, mayBeReplaced, terms: lease?.terms() };
    for await (const offer of hub.attach(request, { signal: ended.signal })) {
      recaller?.hubAnswered();
      if (offer.replaced) {
        lease?.resign();
        throw new SpokeworkError("Aborted", "another process has led this cluster since this one did");
      }
      rival = offer.rival;
      if (!rival) yield offer;
    }
    if (!rival) return;
    // Twice, as the first call may join a renewal that began before the rival's.
    await lease?.confirm();
    if (!(await lease?.confirm()))
      throw new SpokeworkError(
        "FailedPrecondition",
        "another process claims this cluster, and the Lease cannot be renewed",
      );
    renewedDespite = rival;
  }
}

/** `frequent` is for heartbeats and reports. */
async function serve(hub: Hub, frequent: Hub, offer: AttachResponse, parts: SessionParts): Promise<void> {
  const { local, reports, counters, ended } = parts;
  const { signal } = ended;
  const { session } = offer;
  const fail = (error: unknown): void => ended.abort(error);

  function answerPreview(id: string, preview: Preview): void {
    const options = { signal, timeoutMs: 600_000 };
    hub.answerPreview({ session, id, preview }, options).catch((error: unknown) => {
      if (!hasCode(error, "ResourceExhausted")) return fail(error);
      const tooLarge = { error: unavailable("the preview is too large to send") };
      return hub.answerPreview({ session, id, preview: tooLarge }, options).catch(fail);
    });
  }

  const packets = receivePackets({
    offer,
    counters,
    onTransfer: createReceiver(local, offer.epoch, answerPreview),
    onReceiptDue: () => void send([]).catch(fail),
    signal,
  });

  async function send(batch: Uint8Array[]): Promise<string[]> {
    const bytes = batch.reduce((sum, { length }) => sum + length, 0);
    const receipt = packets.receiptFor(bytes);
    if (!receipt && batch.length === 0) return [];
    const { refused } = await frequent.report(
      { session, reports: batch, receipt, nameRefused: true },
      { signal, timeoutMs: callMs + bytes / slowestBytesPerMs },
    );
    return refused;
  }

  function take(message: Uint8Array): void {
    try {
      packets.take(message);
    } catch (error) {
      fail(error);
    }
  }

  const heartbeats = createHeartbeats({
    local,
    reports,
    signal,
    leader: parts.leader,
    intervalMs: offer.heartbeatMs,
    natsError: parts.nats.error,
    frames: packets.frames,
    send: (heartbeat) =>
      frequent.heartbeat(
        { ...heartbeat, session, leaseRenewedAt: parts.lease?.terms().at(-1)?.renewedAt ?? 0n },
        { signal, timeoutMs: callMs },
      ),
  });

  await Promise.all([parts.nats.listen(offer, take, signal), recall(hub, offer, parts)]);
  const held = await heartbeats.first();
  parts.opened({
    heartbeatNow: heartbeats.hurry,
    async caughtUp(question) {
      const answer = await hub.catchUp({ session, ...question }, { signal, timeoutMs: 3_600_000 });
      await packets.untilFrames(answer.frames);
      signal.throwIfAborted();
      return answer;
    },
  });
  // The first heartbeat has made the hub set aside its reports of the works that we do not have.
  const hubDigests = Object.entries(offer.reportDigests).filter(([name]) => held.has(name));
  await Promise.all([
    heartbeats.run(),
    reports.run({ hubDigests, send, arrived: heartbeats.reported, signal }),
  ]);
}

/**
 * Ends an attempt to attach that takes too long, until the returned function is called. The Lease's state limits it
 * too. A request from before its expiry denies a successor that there may now be, and a dial from during the lapse may
 * be stuck in a network that has healed.
 */
function limitAttempt({ endpoint, attachMs, lease, ended }: SessionParts): () => void {
  const giveUp = (cause: string): void => ended.abort(new SpokeworkError("Unavailable", cause));
  const timer = setTimeout(giveUp, attachMs, `the hub at ${endpoint.address} does not answer`);
  const wasExpired = lease?.expired();
  const leaseCheck = setInterval(() => {
    if (lease?.expired() !== wasExpired)
      giveUp(`the Lease ${wasExpired ? "was renewed" : "has expired"} meanwhile`);
  }, leaseCheckMs);
  return () => {
    clearTimeout(timer);
    clearInterval(leaseCheck);
  };
}

/** Runs one session on a connection of its own, and resolves with why it ended. */
export async function runSession(parts: SessionParts): Promise<unknown> {
  const { ended, attachMs } = parts;
  setMaxListeners(0, ended.signal);
  const connection = connect(parts.endpoint, attachMs);
  const hub = connection.stub(AgentService);
  const endLimit = limitAttempt(parts);
  try {
    for await (const offer of offers(hub, parts)) {
      endLimit();
      const frequent = offer.servesExchange
        ? connection.exchangeStub(AgentService, AgentService.method.exchange, ended.signal)
        : hub;
      serve(hub, frequent, offer, parts).catch((error: unknown) => ended.abort(error));
    }
    ended.abort(new SpokeworkError("Aborted", "the hub has ended the session"));
  } catch (error) {
    ended.abort(error);
  }
  endLimit();
  connection.close();
  return ended.signal.reason;
}
