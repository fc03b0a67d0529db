import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { eventually } from "../../support/eventually.js";
import { withEnvironment } from "../environment.js";
import { median, range, timed } from "../measure.js";
import type { Run } from "../scenario.js";
import { startSimulatedAgents } from "../simulated-agents.js";
import { configMaps } from "../spoke.js";

const longestMs = 600_000;

function workSet(name: string, objects: number, matchLabels: Record<string, string>): string {
  const template = { workload: { manifests: configMaps(name, objects) } };
  const spec = { clusterSelector: { matchLabels }, template };
  return JSON.stringify({ apiVersion: "spokework.dev/v1", kind: "WorkSet", metadata: { name }, spec });
}

/**
 * A previewer's `diff -o markdown` of a whole repository, against `apply --wait` of the one file that has changed. That
 * file and nine others are for every cluster, and each of the rest for one in a hundred.
 */
export async function preview(run: Run): Promise<void> {
  await withEnvironment(run, { clusters: [] }, async (env) => {
    const agents = startSimulatedAgents();
    const [folder, config] = [join(env.dir, "fleet"), join(env.dir, "previewer.yaml")];
    mkdirSync(folder);

    async function cli(args: string[], expected: string, as = env.config): Promise<void> {
      const { stdout, stderr } = await env.cli(args, { cwd: env.dir, env: { SPOKEWORK_CONFIG: as } });
      if (!stdout.includes(expected)) throw new Error(stdout + stderr);
    }

    try {
      const clusters = range(run.size(1000, 10)).map((index) => `edge-${index}`);
      const groups = run.size(100, 2);
      await agents.call("join", env.config, clusters);
      await agents.call("previewWithDiffs");
      await eventually(async () => (await agents.call("connected")) === clusters.length, longestMs);
      await pLimit(32).map(clusters, (name, index) =>
        env.client.clusters.apply({ name, labels: { fleet: "bench", group: `g${index % groups}` } }),
      );
      for (const index of range(run.size(500, 4))) {
        const selector: Record<string, string> =
          index < run.size(10, 1) ? { fleet: "bench" } : { group: `g${index % groups}` };
        writeFileSync(
          join(folder, `app-${index}.json`),
          workSet(`app-${index}`, index === 0 ? 10 : 3, selector),
        );
      }
      const wait = ["--wait", "--timeout", "10m"];
      await cli(["apply", "-f", folder, ...wait], "workset/app-0 is Applied");
      await cli(["credential", "create", "bench", "--role", "previewer", "--out", config], "");

      const file = join(folder, "app-0.json");
      const totals = `**${clusters.length} clusters would change.** Objects: ${clusters.length * 10} to update.`;
      const steps = {
        repository: () => cli(["diff", "-f", folder, "-o", "markdown"], totals, config),
        file: () => cli(["diff", "-f", file, "-o", "markdown"], totals, config),
        apply: () => cli(["apply", "-f", file, ...wait], "workset/app-0 is Applied"),
      };
      const times: Record<keyof typeof steps, number[]> = { repository: [], file: [], apply: [] };
      for (const _round of range(run.size(5, 1))) {
        writeFileSync(file, workSet("app-0", 10, { fleet: "bench" }));
        for (const step of ["repository", "file", "apply"] as const)
          times[step].push((await timed(steps[step])) / 1000);
        await env.client.workSets.wait({ name: "app-0" }, { for: "Complete", timeoutMs: longestMs });
      }
      const title = "1,000 simulated clusters, a 10 KB change";
      run.recordRounds(`${title}: apply --wait of its file`, times.apply, "s");
      run.recordRounds(`${title}: preview of its file`, times.file, "s");
      run.recordRounds(`${title}: preview of 500 documents`, times.repository, "s");
      run.record(
        "a preview of the file against applying it",
        median(times.file) / median(times.apply),
        "x",
        2,
      );
      run.record(
        "a preview of 500 documents against applying the one",
        median(times.repository) / median(times.apply),
        "x",
        2,
      );
    } finally {
      await agents.stop();
    }
  });
}
