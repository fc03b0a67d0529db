import type { WorkReport } from "../../proto/gen/spokework/v1/report_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { memoryDigest } from "../../shared/delivery/digests.js";
import type { Context } from "../controller/context.js";
import type { Recaller } from "../link/local-cluster.js";
import { memoryOf } from "../status/memory.js";
import { assumeUnreportedRuns, mergeHubMemory, releasedKeys } from "./from-hub.js";

/**
 * A starting agent cannot tell whether its state is a restored copy, so it checks the state against the hub. Nor can
 * a leader whose Lease had expired tell whether it had a successor, as a restore would have left no trace of that.
 */
export interface Startup extends Recaller {
  /** Sends a report. A report replaces the hub's memory, so it is withheld until that has been merged. */
  report(report: WorkReport): void;
  /** Sets the context's `started` and `confirmed`, and resolves once the agent has caught up with the hub. */
  run(signal: AbortSignal): Promise<void>;
  /** Holds writes back, and catches up with the hub again. The hub gives no session to a leader that was replaced. */
  afterLapse(signal: AbortSignal): void;
  /** The last leader may have enforced newer generations than it stored, and the hub has yet to deliver them. */
  isStale(): boolean;
}

/** How long the first writes wait for the hub, which may be down. */
const startWaitMs = 5000;
/**
 * How long they wait once it has answered, as it may take 4 s to decide on the session before it delivers. After a
 * lapse they wait this long for an answer too, as the link to the hub may have been cut with that to the API server.
 */
const longWaitMs = 15_000;
const retryMs = 100;

export function createStartup(
  context: Context,
  send: (report: WorkReport) => void,
  foundStale: boolean,
): Startup {
  const { works, ledger, log } = context;
  /** Undefined once the hub's memory has been merged. */
  let withheld: Map<string, WorkReport> | undefined = new Map();
  /** When the previous agent was last attached. Set while the state is known to be a restored copy. */
  let formerEndedAt: number | undefined;
  let stale = foundStale;
  let hubHasAnswered = false;
  let waitUntil = 0;
  let runs = 0;

  function enqueueAll(): void {
    for (const name of works.keys()) context.enqueue(name);
  }

  function allowForUnreportedRuns(): void {
    if (formerEndedAt === undefined) return;
    for (const work of works.values()) assumeUnreportedRuns(context, work, formerEndedAt);
  }

  /** The stored state may be enforced without the hub, unless a pause or a generation could be missing from it. */
  function startUnconfirmed(): void {
    if (context.started || stale || ledger.policyUnknown || formerEndedAt !== undefined) return;
    if (performance.now() < waitUntil) return;
    context.started = true;
    enqueueAll();
  }

  function holdWrites(): void {
    context.started = false;
    for (const work of works.values()) work.desired.dropPlannedWrites();
  }

  async function run(signal: AbortSignal): Promise<void> {
    const thisRun = ++runs;
    const isLatest = (): boolean => !signal.aborted && runs === thisRun;
    const timer = setTimeout(startUnconfirmed, startWaitMs);
    while (isLatest() && !(await context.reporter.caughtUp())) {
      startUnconfirmed();
      await sleep(retryMs, signal);
    }
    clearTimeout(timer);
    if (!isLatest()) return;
    allowForUnreportedRuns();
    if (ledger.policyUnknown) ledger.saver.touch();
    ledger.policyUnknown = false;
    [formerEndedAt, stale] = [undefined, false];
    context.started = true;
    context.confirmed = true;
    enqueueAll();
  }

  return {
    run,
    isStale: () => stale,
    confirmed: () => context.confirmed,

    afterLapse(signal) {
      context.confirmed = false;
      holdWrites();
      for (const work of works.values()) work.observed.expire();
      [hubHasAnswered, waitUntil] = [false, performance.now() + longWaitMs];
      void run(signal);
    },

    hubAnswered() {
      if (!hubHasAnswered) waitUntil = performance.now() + longWaitMs;
      hubHasAnswered = true;
    },

    report(report) {
      if (withheld) withheld.set(report.name, report);
      else send(report);
    },

    memoryDigests: () =>
      withheld &&
      [...works.values()].map((work) => ({
        name: work.name,
        digest: memoryDigest(memoryOf(work), work.desired.head.pauseStamp),
      })),

    takeRecalled(recalled, offer) {
      const reports = withheld;
      if (!reports) return;
      withheld = undefined;
      const released = releasedKeys(context);
      for (const key of recalled.flatMap(({ memory }) => memory?.released ?? [])) released.add(key);
      let restored = offer.wentBack;
      for (const each of recalled) {
        const work = works.get(each.name);
        if (!work) continue;
        if (mergeHubMemory(context, work, each, released, offer.epoch)) restored = true;
        reports.delete(work.name);
        context.enqueue(work.name);
      }
      for (const report of reports.values()) send(report);
      if (!restored) return;
      log.warn("this cluster is older than what the hub has heard from it: it was restored or rebuilt");
      formerEndedAt = Number(offer.formerEndedAt);
      holdWrites();
      allowForUnreportedRuns();
    },
  };
}
