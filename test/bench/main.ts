import { mkdirSync, writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { Argument, Command } from "commander";
import { packageRoot } from "../../shared/process/version.js";
import { drawChart } from "./chart.js";
import { median } from "./measure.js";
import { formatFigure, loadResults, saveResults } from "./results.js";
import type { Figure, Scenario } from "./scenario.js";
import { burst } from "./scenarios/burst.js";
import { converged } from "./scenarios/converged.js";
import { fleet, manyClusters, millionWorks } from "./scenarios/fleet.js";
import { follow } from "./scenarios/follow.js";
import { footprint } from "./scenarios/footprint.js";
import { hang } from "./scenarios/hang.js";
import { latency } from "./scenarios/latency.js";
import { preview } from "./scenarios/preview.js";
import { render } from "./scenarios/render.js";
import { replicas } from "./scenarios/replicas.js";
import { sizes } from "./scenarios/sizes.js";
import { view } from "./scenarios/view.js";

const usual: Record<string, Scenario> = {
  latency,
  burst,
  converged,
  footprint,
  sizes,
  hang,
  fleet,
  render,
  preview,
  follow,
  view,
};

/** These take long, so they run only by name. */
const optional: Record<string, Scenario> = { clusters: manyClusters, million: millionWorks, replicas };
const scenarios = { ...usual, ...optional };
const usualHelp = `the default is all but ${Object.keys(optional).join(", ")}`;

const command = new Command("npm run bench --")
  .addArgument(new Argument("[scenario...]", usualHelp).choices(Object.keys(scenarios)))
  .option("--tiny", "run at a size that only shows that the benchmark works")
  .option("--profile <dir>", "write CPU profiles of the hub and the agent there")
  .parse();
const { tiny, profile } = command.opts<{ tiny?: boolean; profile?: string }>();
if (process.platform !== "linux") command.error("the benchmark reads /proc, so it needs Linux");

const output = join(packageRoot, ".bench", tiny ? "tiny" : profile ? "profiled" : "full");
const resultsFile = join(output, "results.json");
const profileDir = profile && resolve(profile);
for (const dir of [output, profileDir]) if (dir) mkdirSync(dir, { recursive: true });

async function runScenario(name: string): Promise<void> {
  const figures: Figure[] = [];
  function add(figure: Figure): void {
    if (!Number.isFinite(figure.value)) throw new Error(`${figure.label} came out as ${figure.value}`);
    figures.push(figure);
    console.log(formatFigure(tiny ? { ...figure, target: undefined } : figure));
  }
  console.log(`\n${name}`);
  await scenarios[name]!({
    profileDir,
    size: (full, small) => (tiny ? small : full),
    record: (label, value, unit, target) => add({ label, value, unit, target }),
    recordRounds: (label, values, unit, target) =>
      add({ label, value: median(values), unit, target, spread: [Math.min(...values), Math.max(...values)] }),
  });
  saveResults(resultsFile, name, figures);
}

const memory = `${Math.round(totalmem() / 2 ** 30)} GB`;
console.log(`${cpus().length} cores of ${cpus()[0]?.model}, ${memory}, Node.js ${process.version}`);
if (tiny)
  console.log("A tiny run: the sizes are not those that the labels name, and the figures mean nothing.");
for (const name of command.args.length > 0 ? command.args : Object.keys(usual)) await runScenario(name);

const results = loadResults(resultsFile);
writeFileSync(
  join(output, "chart.svg"),
  drawChart(Object.keys(scenarios).flatMap((name) => results[name] ?? [])),
);
console.log(`\nThe figures and their chart are in ${output}`);
