import type { ClusterFacts } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { HeldPolicy } from "../../proto/gen/spokework/v1/store_pb.js";
import type { TeamRecord } from "../../proto/gen/spokework/v1/team_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { messageOf } from "../../shared/base/errors.js";
import type { Transfer } from "../../shared/delivery/chunks.js";
import { type Held, heldDigest } from "../../shared/delivery/digests.js";
import { type Outbox, smallBytes } from "../../shared/delivery/outbox.js";
import type { Logger } from "../../shared/process/log.js";
import { supersedes } from "../../shared/work/stamp.js";
import { type WorkEntry, workKey } from "../index/entries.js";
import type { HubState } from "../index/hub-state.js";
import { intern } from "../index/interning.js";
import { limitsOf } from "../teams/record.js";
import { deliveryMessage, pauseMessage, workMessage } from "./messages.js";
import { heldAfter, type Pending, pendingFor, sharedHeld } from "./pending.js";

/** Sends one agent the difference between the store and what it holds. */
export interface Publisher {
  /**
   * Records what the agent says it holds, except for what was sent after the `frames` frames that it had
   * received.
   */
  onHeartbeat(
    policy: HeldPolicy | undefined,
    works: readonly Held[] | undefined,
    frames: number,
    facts: ClusterFacts | undefined,
  ): void;
  /** The digest of the list of works that the agent should hold; undefined while a delivery is in flight. */
  expectedDigest(frames: number): string | undefined;
  workChanged(work: WorkEntry): void;
  policyChanged(): void;
  teamChanged(name: string): void;
  /** Resolves once every delivery that is pending at the call has been put in a frame. */
  drained(): Promise<void>;
}

const mebibyte = 1024 * 1024;
const maxLoading = 16;
const retryMs = 3000;
const unframed = Number.POSITIVE_INFINITY;

/**
 * Bounds the bytes of large bundles in memory at both ends. Those of up to 2 MiB do not wait for the largest.
 */
const fits = (bytes: number, inFlight: number): boolean =>
  inFlight <= (bytes <= 2 * mebibyte ? 96 : 32) * mebibyte;

export function createPublisher(
  state: HubState,
  cluster: string,
  outbox: Outbox,
  signal: AbortSignal,
  log: Logger,
): Publisher {
  const { epoch } = state.store;
  const held = new Map<string, Held>();
  /** For each work, the frame of its last delivery, until a heartbeat confirms that frame. */
  const sentIn = new Map<string, number>();
  const queue = new Set<string>();
  const inFlight = new Set<string>();
  const waiters = new Set<{ names: Set<string>; resolve(): void }>();
  /** The teams that have works here, each with the record that this session has sent. */
  const teams = new Map<string, TeamRecord | undefined>();
  let policy: Pick<HeldPolicy, "specStamp" | "pauseStamp" | "paused"> = { paused: false };
  let facts: ClusterFacts | undefined;
  let policySentIn = 0;
  let resumeWaits = false;
  let started = false;
  let expected: string | undefined;
  let inOrder: Promise<unknown> = Promise.resolve();
  let loading = 0;
  let largeBytes = 0;

  function setHeld(name: string, next: Held | undefined): void {
    if (next) held.set(intern(name), sharedHeld(next));
    else held.delete(name);
    expected = undefined;
  }

  function post(transfer: Transfer, urgent: boolean): Promise<number> {
    return new Promise((framed) => {
      outbox.add(transfer, urgent, framed);
      queueMicrotask(outbox.flush);
    });
  }

  function settle(name: string): void {
    if (queue.has(name) || inFlight.has(name)) return;
    for (const waiter of waiters) {
      if (waiter.names.delete(name) && waiter.names.size === 0 && waiters.delete(waiter)) waiter.resolve();
    }
  }

  function drained(): Promise<void> {
    const names = new Set([...queue, ...inFlight]);
    return names.size === 0 ? Promise.resolve() : new Promise((resolve) => waiters.add({ names, resolve }));
  }

  async function deliver(work: WorkEntry, what: Pending, large: number): Promise<void> {
    const { name } = work;
    const key = workKey(cluster, name);
    const before = held.get(name);
    setHeld(name, heldAfter(work, before, what, epoch));
    sentIn.set(name, unframed);
    inFlight.add(name);
    largeBytes += large;
    if (!large) loading++;
    try {
      const loaded =
        what === "pause"
          ? pauseMessage(state, key)
          : workMessage(state, key, {
              bundle: what === "bundle",
              memory: !before?.specStamp || before.gone,
              transitionsAfter: before?.specStamp,
            });
      // Small works load together, and leave in the order in which they were written.
      const posted = Promise.allSettled([loaded, large ? undefined : inOrder]).then(async () => ({
        framed: post(await loaded, false),
      }));
      if (!large) inOrder = posted;
      const { framed } = await posted.finally(() => {
        if (!large) loading--;
      });
      queueMicrotask(sendQueued);
      sentIn.set(name, await framed);
    } catch (error) {
      log.warn({ cluster, work: name, cause: messageOf(error) }, "cannot deliver a work");
      setHeld(name, before);
      sentIn.delete(name);
      queueMicrotask(sendQueued);
      void sleep(retryMs, signal).then(() => workChanged(work));
    }
    largeBytes -= large;
    inFlight.delete(name);
    settle(name);
    sendQueued();
  }

  function sendQueued(): void {
    for (const name of queue) {
      if (signal.aborted || loading >= maxLoading || outbox.waitingBytes() > smallBytes) return;
      if (inFlight.has(name)) continue;
      const work = state.index.work(cluster, name);
      const what = work ? pendingFor(work, held.get(name), epoch, facts) : "nothing";
      const bytes = what === "bundle" ? (work?.desired?.bundleBytes ?? 0) : 0;
      if (bytes > smallBytes && !fits(bytes, largeBytes)) continue;
      queue.delete(name);
      if (work && what !== "nothing") void deliver(work, what, bytes > smallBytes ? bytes : 0);
      else settle(name);
    }
  }

  /** It is urgent, so it arrives before the team's works. */
  function sendTeam(name: string | undefined): void {
    if (!name || !facts?.enforcesTeams) return;
    const record = state.teams.get(name);
    if (record && record !== teams.get(name))
      void post(deliveryMessage({ case: "team", value: limitsOf(record) }), true);
    teams.set(name, record);
  }

  function enqueue(work: WorkEntry): void {
    const { name, desired, reported } = work;
    sendTeam(desired?.team);
    // The agent may still go by an earlier write, which named another team.
    sendTeam(reported?.team);
    const before = held.get(name);
    if (pendingFor(work, before, epoch, facts) === "nothing") return;
    // A pause overtakes everything. A resume stays in the queue, so that the agent resumes with the newest
    // generation.
    if (
      desired?.paused &&
      before &&
      !before.gone &&
      supersedes(desired.pauseStamp, before.pauseStamp, epoch)
    ) {
      setHeld(name, heldAfter(work, before, "pause", epoch));
      sentIn.set(name, unframed);
      void post(pauseMessage(state, workKey(cluster, name)), true).then((frame) => {
        if (!inFlight.has(name)) sentIn.set(name, frame);
      });
    }
    queue.add(name);
  }

  function workChanged(work: WorkEntry): void {
    if (!started || signal.aborted) return;
    enqueue(work);
    sendQueued();
  }

  // A cluster's resume is sent after its pending works, so that the agent does not apply the older ones
  // first.
  function sendPolicy(worksSent: boolean): void {
    const wanted = state.clusters.get(cluster)?.policy;
    if (!started || !wanted || signal.aborted) return;
    const newPause = supersedes(wanted.pauseStamp, policy.pauseStamp, epoch);
    const newSpec = supersedes(wanted.specStamp, policy.specStamp, epoch);
    if (newPause && policy.paused && !wanted.pause && !worksSent) {
      if (resumeWaits) return;
      resumeWaits = true;
      void drained().then(() => {
        resumeWaits = false;
        sendPolicy(true);
      });
    } else if (newPause || newSpec) {
      if (newPause) policy = { ...policy, pauseStamp: wanted.pauseStamp, paused: wanted.pause !== undefined };
      if (newSpec) policy = { ...policy, specStamp: wanted.specStamp };
      policySentIn = unframed;
      void post(deliveryMessage({ case: "policy", value: wanted }), true).then((frame) => {
        policySentIn = frame;
      });
    }
  }

  signal.addEventListener("abort", () => {
    for (const { resolve } of waiters) resolve();
  });

  return {
    onHeartbeat(heldPolicy, works, frames, newFacts) {
      facts = newFacts;
      for (const [name, frame] of sentIn) if (frame <= frames) sentIn.delete(name);
      if (policySentIn <= frames) policy = heldPolicy ?? { paused: false };
      if (works) {
        started = true;
        for (const name of held.keys()) if (!sentIn.has(name)) setHeld(name, undefined);
        for (const work of works) if (!sentIn.has(work.name)) setHeld(work.name, work);
        const all = [...(state.index.clusters.get(cluster)?.works.values() ?? [])];
        for (const work of all.sort((a, b) => (a.desiredRevision ?? 0) - (b.desiredRevision ?? 0)))
          enqueue(work);
      }
      sendPolicy(false);
      sendQueued();
    },
    expectedDigest(frames) {
      expected ??= heldDigest(held.values());
      return [...sentIn.values()].every((frame) => frame <= frames) ? expected : undefined;
    },
    workChanged,
    policyChanged: () => sendPolicy(false),
    teamChanged(name) {
      if (teams.has(name) && !signal.aborted) sendTeam(name);
    },
    drained,
  };
}
