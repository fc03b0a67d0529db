import { LRUCache } from "lru-cache";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { extended } from "../../shared/base/extended.js";
import type { JsonObject } from "../../shared/base/json.js";
import { type Address, objectPath } from "../kube/address.js";
import type { KubeClient, KubeRequest } from "../kube/client.js";
import { heldWrite, type KubeResponse, noAnswer } from "../kube/response.js";
import { targetOf } from "../kube/throttle.js";
import { createLanes, slowMs } from "./lanes.js";

/** Requests in flight for one work: half of a lane, so that a large work holds up no other. */
export const requestsPerWork = 16;
/** A retry is admitted while a lane has fewer requests than this: one that hangs, and one that lately did. */
const retryRoom = { hanging: 4, recovering: 24 };

/** The one way from a step to the cluster. */
export interface WriteGate {
  leading(): boolean;
  /**
   * Requests as the spec's executor. A write goes out only while this agent leads and `open` says so.
   * A caller that gives `delayed` hears when a request is slow, and stops waiting for it once `open` says no.
   */
  sender(spec: WorkSpec | undefined, open: () => boolean, delayed?: () => void): KubeClient["send"];
  /** False while enough requests are finding out whether this kind and namespace still hang. */
  admitsRetry(address: Address, writing: boolean): boolean;
  /** Resolves once no write that was sent before the call is in flight. */
  drain(): Promise<void>;
  /** Gives a write whose answer was lost a moment to land, if there was one lately. */
  settle(): Promise<void>;
}

/** Reads pass no admission webhook, so they have lanes of their own. */
function laneOf(path: string, writing: boolean): string {
  const { kind, namespace } = targetOf(path);
  return `${writing ? "write" : "read"} ${kind} ${namespace}`;
}

/** A DELETE that has a body takes its options from there, and ignores the query. */
function asDryRun(call: KubeRequest): KubeRequest {
  const query = { ...call.query, dryRun: "All" };
  const body = call.method === "DELETE" ? { ...(call.body as JsonObject), dryRun: ["All"] } : call.body;
  return extended(call, { query, body });
}

const isUnanswered = ({ code }: KubeResponse): boolean => code === noAnswer.unanswered || code === 504;
const isOutage = (response: KubeResponse): boolean =>
  isUnanswered(response) || response.code >= 500 || response.code === 429;

/** `expired` says that the Lease is about to pass to a standby, or has. */
export function createGate(client: KubeClient, leading: () => boolean, expired: () => boolean): WriteGate {
  /** The lanes in which a request failed slowly in the last minute, and whether none has got through since. */
  const hanging = new LRUCache<string, boolean>({ max: 1000, ttl: 60_000 });
  const lanes = createLanes((lane) => hanging.get(lane) === true);
  const inFlight = new Set<Promise<KubeResponse>>();
  let inDoubt = false;
  let settling: Promise<void> | undefined;

  async function send(lane: string, call: KubeRequest): Promise<KubeResponse> {
    const began = performance.now();
    const response = await client.send(call);
    if (call.query?.dryRun && call.signal?.aborted) return heldWrite;
    if (isOutage(response) && performance.now() - began > slowMs) hanging.set(lane, true);
    else if (response.code >= 200 && !isOutage(response) && hanging.get(lane)) hanging.set(lane, false);
    return response;
  }

  async function write(lane: string, call: KubeRequest): Promise<KubeResponse> {
    const sent = send(lane, call);
    inFlight.add(sent);
    const response = await sent;
    inFlight.delete(sent);
    inDoubt ||= isUnanswered(response);
    return response;
  }

  return {
    leading,
    sender(spec, open, delayed) {
      const account = spec?.executor?.subject?.serviceAccount;
      const identity = account && {
        "impersonate-user": `system:serviceaccount:${account.namespace}:${account.name}`,
      };
      const allowed = (): boolean => leading() && open();
      return (request) => {
        const call = identity ? extended(request, { headers: { ...request.headers, ...identity } }) : request;
        const writing = request.method !== "GET";
        const lane = laneOf(request.path, writing);
        let started = false;
        let dryRun: AbortController | undefined;
        let sending: AbortController | undefined;

        async function run(): Promise<KubeResponse> {
          started = true;
          if (!writing) return send(lane, call);
          if (call.query?.dryRun || hanging.get(lane)) dryRun = new AbortController();
          if (call.query?.dryRun) return send(lane, extended(call, { signal: dryRun?.signal }));
          // A pause must wait for a write that hangs, and need not wait for a dry run.
          const probe =
            dryRun && (await send(lane, extended(asDryRun(call), { signal: dryRun.signal, allowed })));
          if (probe && isOutage(probe))
            return isUnanswered(probe) ? { ...probe, code: noAnswer.unsent } : probe;
          sending = new AbortController();
          return write(lane, extended(call, { allowed, signal: sending.signal }));
        }

        return new Promise((resolve, reject) =>
          lanes.add(lane, {
            start: () => run().then(resolve, reject),
            delayed() {
              // A write that is stuck on its way must not arrive after the next leader has acknowledged a pause.
              if (expired()) sending?.abort();
              delayed?.();
              if (!delayed || !writing || open()) return false;
              if (started) dryRun?.abort();
              else resolve(heldWrite);
              return true;
            },
          }),
        );
      };
    },
    admitsRetry(address, writing) {
      const lane = laneOf(objectPath(address), writing);
      const hangs = hanging.get(lane);
      return hangs === undefined || lanes.size(lane) < (hangs ? retryRoom.hanging : retryRoom.recovering);
    },
    async drain() {
      await Promise.all(inFlight);
    },
    async settle() {
      if (inDoubt) settling = sleep(1000);
      inDoubt = false;
      await settling;
    },
  };
}
