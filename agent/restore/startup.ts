import type { WorkReport } from "../../proto/gen/spokework/v1/report_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { memoryDigest } from "../../shared/delivery/digests.js";
import type { Context } from "../controller/context.js";
import type { Recaller } from "../link/local-cluster.js";
import { memoryOf } from "../status/memory.js";
import { assumeUnreportedRuns, mergeHubMemory, releasedKeys } from "./from-hub.js";

/** A starting agent cannot tell whether its state is a restored copy, so it checks the state against the hub. */
export interface Startup extends Recaller {
  /** Sends a report. A report replaces the hub's memory, so it is withheld until that has been merged. */
  report(report: WorkReport): void;
  /** Sets the context's `started` and `confirmed`, and resolves once the agent has caught up with the hub. */
  run(signal: AbortSignal): Promise<void>;
}

/** How long the first writes wait for the hub, which may be down. */
const startWaitMs = 5000;
/** How long they wait once it has answered, as it may take 4 s to decide on the session before it delivers. */
const answeredWaitMs = 15_000;
const retryMs = 100;

/** `stale` says that the last leader may have enforced newer generations than it stored. */
export function createStartup(context: Context, send: (report: WorkReport) => void, stale: boolean): Startup {
  const { works, ledger, log } = context;
  /** Undefined once the hub's memory has been merged. */
  let withheld: Map<string, WorkReport> | undefined = new Map();
  /** When the previous agent was last attached. Set only once the state is known to be restored. */
  let formerEndedAt: number | undefined;
  let hubAnsweredAt: number | undefined;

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
    if (hubAnsweredAt !== undefined && performance.now() - hubAnsweredAt < answeredWaitMs) return;
    context.started = true;
    enqueueAll();
  }

  return {
    hubAnswered() {
      hubAnsweredAt ??= performance.now();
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
      context.started = false;
      for (const work of works.values()) work.desired.dropPlannedWrites();
      allowForUnreportedRuns();
    },

    async run(signal) {
      const timer = setTimeout(startUnconfirmed, startWaitMs);
      while (!signal.aborted && !(await context.reporter.caughtUp())) {
        startUnconfirmed();
        await sleep(retryMs, signal);
      }
      clearTimeout(timer);
      if (signal.aborted) return;
      allowForUnreportedRuns();
      if (ledger.policyUnknown) ledger.saver.touch();
      ledger.policyUnknown = false;
      context.started = true;
      context.confirmed = true;
      enqueueAll();
    },
  };
}
