import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../shared/base/backoff.js";
import { removeScratch, scratchDir } from "../support/scratch.js";
import { apiFaults } from "./api-faults.js";
import { readWrites, type Write } from "./audit-log.js";
import type { Patch } from "./build.js";
import { cloneFaults } from "./clone-faults.js";
import { etcdFaults } from "./etcd-faults.js";
import { type Fault, type FaultKinds, limitMs, persistently } from "./fault.js";
import { generationFaults } from "./generation-faults.js";
import { checkHistory } from "./history.js";
import { checkHooks } from "./hooks.js";
import { linkFaults } from "./link-faults.js";
import { isHook } from "./manifests.js";
import { checkOutputs } from "./outputs.js";
import { processFaults } from "./process-faults.js";
import { type Random, seeded } from "./random.js";
import { checkWaves } from "./readiness.js";
import { type Check, note, type Violation } from "./record.js";
import { rotationFaults } from "./rotation-fault.js";
import { settle } from "./settle.js";
import { startRun } from "./start-run.js";
import { stateFaults } from "./state-faults.js";
import { backUp, storeFaults } from "./store-faults.js";
import { startSystem } from "./system.js";
import { timeline } from "./timeline.js";
import { createTogether, type Run, runWorkload } from "./workload.js";

export const faultKinds: FaultKinds = {
  ...processFaults,
  ...linkFaults,
  ...apiFaults,
  ...storeFaults,
  ...stateFaults,
  ...etcdFaults,
  ...cloneFaults,
  ...generationFaults,
};

export interface SeedOptions {
  seed: number;
  /** The run ends with the round in which this many have been injected. */
  faults: number;
  kinds: string[];
  natsNodes: number;
  patches?: readonly Patch[];
  /** Only a violation of this check ends the run early. */
  until?: Check;
  /** How long past the limit to wait, to tell slow from never. */
  graceMs: number;
}

export interface SeedResult {
  seed: number;
  injected: string[];
  /** For each round, from the end of its last fault to convergence. */
  convergenceMs: number[];
  counts: Record<
    "acknowledged" | "agentWrites" | "hooks" | "pauses" | "uncertain" | "kept" | "unproven",
    number
  >;
  violations: Violation[];
  /** With a violation: what led up to the first, and the folder with the logs. */
  failure?: { timeline: string; dir: string };
}

const faultsPerRound = 7;
const startsWithinMs = 12_000;

/** Takes faults that can overlap off the deck, so that every kind comes up before any does again. */
function deal(run: Run, deck: string[], random: Random): [kind: string, fault: Fault][] {
  const round: [string, Fault][] = [];
  for (const [place, kind] of [...deck].entries()) {
    const fault = (faultKinds[kind] ?? rotationFaults[kind]!)(run, random.fork(`${place}`));
    const clashes = round.some(([, other]) => other.needs.some((need) => fault.needs.includes(need)));
    if (clashes || round.length === faultsPerRound) continue;
    round.push([kind, fault]);
    deck.splice(deck.indexOf(kind), 1);
  }
  return round;
}

async function playRound(run: Run, deck: string[], random: Random, options: SeedOptions, result: SeedResult) {
  const { system, record } = run;
  // The first backup holds no work yet, so the second round takes another.
  if (!run.backup || result.convergenceMs.length === 1 || random.fork("backup").chance(0.25))
    run.backup = await persistently(run, () => backUp(system));
  await createTogether(run);
  const calm = new AbortController();
  const workload = runWorkload(run, random.fork("workload"), calm.signal);
  const injections: Promise<void>[] = deal(run, deck, random).map(
    async ([kind, { target, inject }], place) => {
      await sleep(random.between(1000, startsWithinMs));
      note(record, `FAULT ${kind} ${target}`);
      if (await inject(() => Promise.all(injections.toSpliced(place, 1)))) result.injected.push(kind);
      note(record, `over: ${kind} ${target}`);
    },
  );
  await Promise.all(injections).finally(() => calm.abort());
  const endedAt = Date.now();
  await workload;

  let writes: Write[] = [];
  let readAt = 0;
  function ran(cluster: string, object: string): boolean {
    const builtAt = record.rebuilds.at(-1) ?? 0;
    const known = (): boolean =>
      writes.some((write) => write.cluster === cluster && write.object === object && write.at > builtAt);
    if (!known() && Date.now() - readAt > 2000) [writes, readAt] = [readWrites(system.kube), Date.now()];
    return known();
  }
  const gaps = await settle(run, { ran, deadline: endedAt + limitMs + options.graceMs });
  const ms = Date.now() - endedAt;
  if (gaps.length > 0) return void record.violations.push(...gaps);
  note(record, `converged after ${ms} ms`);
  result.convergenceMs.push(ms);
  if (ms > limitMs)
    record.violations.push({ check: "in time", at: Date.now(), text: `convergence took ${ms} ms` });
}

/** Runs one seed in a system of its own. The seed fixes every choice, but not how the processes interleave. */
export async function runSeed(options: SeedOptions): Promise<SeedResult> {
  const { seed, kinds, natsNodes, patches } = options;
  const random = seeded(String(seed));
  const dir = scratchDir();
  const system = await startSystem({ dir, natsNodes, patches });
  const counts = { acknowledged: 0, agentWrites: 0, hooks: 0, pauses: 0, uncertain: 0, kept: 0, unproven: 0 };
  const result: SeedResult = { seed, injected: [], convergenceMs: [], counts, violations: [] };
  try {
    const run = await startRun(system, random);
    const { record } = run;
    const deck: string[] = [];
    let writes: Write[] = [];
    const failed = (): boolean => result.violations.some(({ check }) => check === (options.until ?? check));
    for (let round = 1; result.injected.length < options.faults && !failed(); round++) {
      if (deck.length < faultsPerRound) deck.push(...random.shuffled(kinds));
      note(record, `round ${round}`);
      await playRound(run, deck, random.fork(`round ${round}`), options, result);
      writes = readWrites(system.kube);
      result.violations = [
        ...checkHistory(record, writes),
        ...checkWaves(record, writes),
        ...checkHooks(record, writes),
        ...record.violations,
        ...(await checkOutputs(run)),
      ];
    }
    const notes = (start: string): number =>
      record.timeline.filter(({ text }) => text.startsWith(start)).length;
    Object.assign(counts, {
      acknowledged: record.acknowledged,
      agentWrites: writes.filter(({ byAgent }) => byAgent).length,
      hooks: writes.filter(({ object, action }) => isHook(object) && action === "create").length,
      pauses: record.pauses.length,
      uncertain: notes("uncertain"),
      kept: notes("left behind as kept"),
      unproven: notes("left behind as unproven"),
    });
    writeFileSync(join(dir, "timeline.txt"), timeline(record, writes).join("\n"));
    const [first] = result.violations;
    if (first) result.failure = { dir, timeline: timeline(record, writes, first).slice(-30).join("\n") };
  } finally {
    await system.site.close();
  }
  if (!result.failure) removeScratch(dir);
  return result;
}
