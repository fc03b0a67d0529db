// `npm run faults`. See docs/reliability.md.
import { parseArgs } from "node:util";
import pLimit from "p-limit";
import { count } from "./flags.js";
import { rotationFaults } from "./rotation-fault.js";
import { faultKinds, runSeed, type SeedResult } from "./run-seed.js";

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    seeds: { type: "string", default: "20" },
    faults: { type: "string", default: "50" },
    parallel: { type: "string", default: "3" },
    only: { type: "string", default: "" },
    rotation: { type: "boolean", default: false },
  },
});
const [first, seeds, faults, parallel] = (["seed", "seeds", "faults", "parallel"] as const).map((flag) =>
  count(flag, values[flag]),
) as [number, number, number, number];
const kinds = Object.keys(values.rotation ? rotationFaults : faultKinds).filter((kind) =>
  new RegExp(values.only).test(kind),
);
if (kinds.length === 0) {
  console.error(`--only matches none of: ${Object.keys(faultKinds).join(", ")}`);
  process.exit(2);
}

const seconds = (ms = 0): string => `${(ms / 1000).toFixed(1)} s`;

async function report(seed: number): Promise<SeedResult | undefined> {
  const natsNodes = seed % 4 === 0 ? 3 : 1;
  const result = await runSeed({
    seed,
    faults: values.rotation ? 1 : faults,
    kinds,
    natsNodes,
    graceMs: 30_000,
  }).catch((error) => console.log(`seed ${seed} could not run:`, error));
  if (!result) return undefined;
  const { injected, convergenceMs, violations, failure } = result;
  const slowest = seconds(Math.max(0, ...convergenceMs));
  console.log(
    `seed ${seed}: ${failure ? "FAILED" : "ok"}, ${injected.length} faults, slowest convergence ${slowest}`,
  );
  for (const { check, subject = "", text } of violations.slice(0, 5))
    console.log(`  [${check}] ${subject} ${text}`);
  if (failure)
    console.log(
      `${failure.timeline}\n  Logs: ${failure.dir}\n  Again: npm run faults -- --seed ${seed} --seeds 1${values.rotation ? " --rotation" : ""}\n`,
    );
  return result;
}

const outcomes = await pLimit(parallel).map(
  Array.from({ length: seeds }, (_, index) => first + index),
  report,
);
const results = outcomes.filter((result) => result !== undefined);
const injected = results.flatMap((result) => result.injected);
const times = results.flatMap((result) => result.convergenceMs).sort((a, b) => a - b);
const failed = outcomes.filter((result) => !result || result.failure).length;
const total = (name: keyof SeedResult["counts"]): number =>
  results.reduce((sum, { counts }) => sum + counts[name], 0);
const share = (part: number): string => seconds(times[Math.ceil(times.length * part) - 1]);

console.log();
for (const kind of kinds)
  console.log(`${String(injected.filter((each) => each === kind).length).padStart(5)}  ${kind}`);
console.log(`
${injected.length} faults over ${seeds} seeds; ${failed} seeds failed.
Convergence in ${times.length} rounds: median ${share(0.5)}, 95th percentile ${share(0.95)}, slowest ${share(1)}.
${total("acknowledged")} answered requests, ${total("agentWrites")} writes by agents, ${total("pauses")} acknowledged pauses.
${total("hooks")} runs of hooks, ${total("uncertain")} apply-once objects reported as uncertain.
Left in place: ${total("kept")} objects that were marked or orphaned, ${total("unproven")} that were not provably a work's own.`);
process.exit(failed > 0 ? 1 : 0);
