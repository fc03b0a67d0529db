import { randomUUID } from "node:crypto";
import { sleep, waitAtMost } from "../../shared/base/backoff.js";
import { type JsonObject, textAt } from "../../shared/base/json.js";
import type { Logger } from "../../shared/process/log.js";
import type { KubeClient } from "../kube/client.js";
import { uidOf } from "../kube/metadata.js";
import { type KubeResponse, statusMessage, succeeded } from "../kube/response.js";
import { acquireLease, type HubCheck } from "./acquire.js";
import {
  holderOf,
  leaseDurationMs,
  leaseName,
  leaseRequestMs,
  leasesIn,
  renewedAtOf,
  showsStaleState,
  transitionsOf,
  withStaleState,
} from "./lease-object.js";
import { isRestoredLease, type LeaseTerm, termsAfterTakeover, withTerms } from "./lease-terms.js";
import { type Instant, never, rightToWrite } from "./write-deadline.js";

export interface Lease {
  /** Resolves once this process leads, or the signal aborts. */
  acquire(signal: AbortSignal, hubCheck: HubCheck): Promise<void>;
  /** Renews until the signal aborts or another process leads. */
  hold(signal: AbortSignal): Promise<void>;
  /** Renews now. Success proves that no other process leads. */
  confirm(): Promise<boolean>;
  /** Counts the Lease as lost, whatever it shows: a restored one has no trace of a successor. */
  resign(): void;
  writable(): boolean;
  /** The last renewal is so old that a standby may soon take over, or one has. */
  expired(): boolean;
  /** Why the API server or the Lease cannot be reached; empty when all is well. */
  fault(): string;
  /** Why this process leads without being able to renew; empty while it renews. */
  refusal(): string;
  release(): Promise<void>;
  uid(): string;
  /** The processes that have held the Lease, oldest first. The last is this one. */
  terms(): LeaseTerm[];
  /** Whether the Lease says that a leader has written to the cluster without storing its state. */
  showsStaleState(): boolean;
  /** Each renewal records the answer. Until this is called, the last leader's stays. */
  trackStaleState(isStale: () => boolean): void;
  /** Renews now if the answer has changed. It does not wait long, as the Lease may be refused too. */
  recordStaleState(): Promise<void>;
  /** The listener is called when `fault` changes, and when writing is allowed again after a lapse. */
  onChange(listener: () => void): void;
  /** The listener is called when the Lease shows that etcd was restored, before the Lease is renewed again. */
  onRestored(listener: () => void): void;
  /** After a lapse, in which etcd may have been restored, the listener gets a moment before writing is allowed again. */
  onResuming(listener: () => Promise<void>): void;
}

const renewEveryMs = 2000;
const retryMs = 500;
/** By this time after the last renewal, any standby that can write the Lease has taken it. */
const readInsteadAfterMs = 15_000;

const now = (): Instant => ({ monotonic: performance.now(), wall: Date.now() });

export function createLease(client: KubeClient, namespace: string, identity: string, log: Logger): Lease {
  const collection = leasesIn(namespace);
  const path = `${collection}/${leaseName}`;
  const instance = randomUUID();
  let current: JsonObject | undefined;
  let terms: LeaseTerm[] = [];
  let renewedAt = never;
  let readAt = never;
  /** Since when renewals have failed while reads have not. An outage does not count, as nobody could take over in it. */
  let refusedSince: number | undefined;
  let lastFailure = "";
  let renewing: Promise<boolean> | undefined;
  let lost = false;
  /** The API server was out of reach, and may come back with a restored etcd. The Lease will show that. */
  let interrupted = false;
  let changed = (): void => undefined;
  let restored = (): void => undefined;
  let resuming = async (): Promise<void> => undefined;
  let isStale = (): boolean => showsStaleState(current);

  const right = (): string | undefined => (lost ? undefined : rightToWrite(renewedAt, readAt, now()));
  const writable = (): boolean => !interrupted && right() !== undefined;
  const fault = (): string => (right() ? "" : lastFailure);
  const pauseMs = (): number => (lastFailure ? retryMs : renewEveryMs);
  const isOurs = (lease: JsonObject): boolean =>
    holderOf(lease) === identity && transitionsOf(lease) === transitionsOf(current);
  const read = (): Promise<KubeResponse> =>
    client.send({ method: "GET", path, timeoutMs: leaseRequestMs, urgent: true });

  async function prepareToResume(): Promise<void> {
    if (!writable()) await waitAtMost(leaseRequestMs, resuming());
  }

  function endInterruption(): void {
    if (!interrupted) return;
    interrupted = false;
    changed();
  }

  /** `base` is the version of the Lease to replace. */
  async function write(action: "take" | "renew" | "release", base = current): Promise<KubeResponse> {
    const began = now();
    // Within a term it rises even if the clock is set back, because copies of the Lease are ordered by it.
    const time = action === "take" ? began.wall : Math.max(began.wall, Number(renewedAtOf(current)) + 1);
    const renewTime = new Date(time).toISOString().replace("Z", "000Z");
    const metadata = (base?.metadata as JsonObject | undefined) ?? { name: leaseName };
    const body = {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: withStaleState(withTerms(metadata, terms), isStale()),
      spec: {
        holderIdentity: action === "release" ? "" : identity,
        leaseDurationSeconds: leaseDurationMs / 1000,
        renewTime,
        acquireTime: (action !== "take" && textAt(current, "spec", "acquireTime")) || renewTime,
        leaseTransitions: transitionsOf(current) + Number(action === "take"),
      },
    };
    const target = current
      ? ({ method: "PUT", path } as const)
      : ({ method: "POST", path: collection } as const);
    const response = await client.send({ ...target, body, timeoutMs: leaseRequestMs, urgent: true });
    if (succeeded(response) && action === "renew") await prepareToResume();
    if (succeeded(response)) [current, renewedAt, refusedSince] = [response.body, began, undefined];
    lastFailure = succeeded(response) ? "" : statusMessage(response);
    if (succeeded(response)) endInterruption();
    return response;
  }

  function onSeen(lease: JsonObject | undefined): void {
    [current, lastFailure] = [lease, ""];
  }

  function onWatchError(cause: string): void {
    lastFailure = cause;
  }

  function takeOver(): Promise<KubeResponse> {
    terms = termsAfterTakeover(current, instance);
    return write("take");
  }

  async function renew(): Promise<boolean> {
    const response = await write("renew");
    if (succeeded(response)) return true;
    const fresh = await read();
    if (!succeeded(fresh) && fresh.code !== 404) {
      [interrupted, refusedSince] = [true, undefined];
      return false;
    }
    const isRestored = succeeded(fresh) && isRestoredLease(fresh.body, current);
    if (response.code !== 409 && response.code !== 404) {
      // Only writes to the Lease are refused, as by a webhook. The read has to end the interruption.
      refusedSince ??= now().monotonic;
      if (interrupted && isOurs(fresh.body)) {
        if (isRestored) restored();
        await prepareToResume();
        endInterruption();
      }
      return false;
    }
    if (isRestored) restored();
    // It is still ours if only a renewal's response was lost. If it was deleted, another process may have led since.
    else lost = !isOurs(fresh.body);
    return !lost && succeeded(await write("renew", fresh.body));
  }

  function confirm(): Promise<boolean> {
    if (lost) return Promise.resolve(false);
    renewing ??= renew().finally(() => {
      renewing = undefined;
    });
    return renewing;
  }

  const isOutdated = (): boolean => showsStaleState(current) !== isStale();

  async function renewIfOutdated(): Promise<void> {
    // A renewal that is under way may have the earlier answer.
    await renewing;
    if (isOutdated()) await confirm();
  }

  /**
   * A webhook may refuse every write to the Lease, and only a leader can remove that webhook. So when renewals
   * have long failed, a read that still shows us as the holder stands in for one, for a much shorter time.
   */
  async function readWhileRefused(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !lost) {
      const { monotonic } = now();
      const refusedMs = monotonic - (refusedSince ?? monotonic);
      if (refusedMs > leaseDurationMs && monotonic - renewedAt.monotonic > readInsteadAfterMs) {
        await prepareToResume();
        const began = now();
        const response = await read();
        if (succeeded(response) && isOurs(response.body)) readAt = began;
      }
      await sleep(pauseMs(), signal);
    }
  }

  return {
    confirm,
    resign() {
      lost = true;
    },
    writable,
    expired: () => right() === undefined,
    fault,
    refusal: () => (right() === "read" ? `cannot renew the agent's Lease: ${lastFailure}` : ""),
    uid: () => uidOf(current),
    terms: () =>
      terms.map((term) => (term.instance === instance ? { ...term, renewedAt: renewedAtOf(current) } : term)),
    showsStaleState: () => showsStaleState(current),
    trackStaleState(query) {
      isStale = query;
    },
    async recordStaleState() {
      if (!lastFailure && isOutdated()) await waitAtMost(leaseRequestMs, renewIfOutdated());
    },
    onChange(listener) {
      changed = listener;
    },
    onRestored(listener) {
      restored = listener;
    },
    onResuming(listener) {
      resuming = listener;
    },
    acquire: (signal, hubCheck) =>
      acquireLease({ client, namespace, identity, hubCheck, log, onSeen, onWatchError, takeOver }, signal),
    async hold(signal) {
      void readWhileRefused(signal);
      for (let reported = ""; !signal.aborted && !lost; ) {
        await sleep(pauseMs(), signal);
        const lapsed = !writable();
        if (!signal.aborted && !(await confirm())) log.warn({ cause: lastFailure }, "cannot renew the lease");
        if (fault() !== reported || (lapsed && writable())) changed();
        reported = fault();
      }
    },
    async release() {
      await renewing;
      if (lost || holderOf(current) !== identity) return;
      lost = true;
      await write("release");
    },
  };
}
