import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { output } from "../../../cli/local/run.js";
import { blobStream, recordStream } from "../../../hub/store/streams.js";
import { encodeValues } from "../../../shared/workset/cluster-values.js";
import { eventually } from "../../support/eventually.js";
import { withJetStream } from "../../support/jetstream.js";
import { type BenchEnvironment, withEnvironment } from "../environment.js";
import { median, range, timed } from "../measure.js";
import type { Run } from "../scenario.js";
import { startSimulatedAgents } from "../simulated-agents.js";
import { configMaps } from "../spoke.js";

const longestMs = 600_000;
const distinctInputs = 5;

/** The real Helm, behind a script that counts its renders. */
async function countingHelm(env: BenchEnvironment) {
  const [helm, log] = [join(env.dir, "helm"), join(env.dir, "helm-runs")];
  const script = `#!/bin/sh\necho "$1" >> "${log}"\nexec "${await env.site.program("helm")}" "$@"\n`;
  writeFileSync(helm, script, { mode: 0o755 });
  const renders = (): number => readFileSync(log, "utf8").match(/^template$/gm)?.length ?? 0;
  return { helm, renders };
}

/** Rises with every write of a blob, a WorkSet or a work. Agents' presence and statuses do not count. */
function storePosition(env: BenchEnvironment): Promise<number> {
  return withJetStream(env, async ({ streams }) => {
    let position = (await streams.info(blobStream)).state.last_seq;
    for (const table of ["worksets", "works"])
      position += (await streams.getMessage(recordStream, { last_by_subj: `*.*.*.${table}.>` })).seq;
    return position;
  });
}

/** `apply --helm` with the real program, against its parts: one `helm template` for each input, and an inline WorkSet. */
export async function render(run: Run): Promise<void> {
  await withEnvironment(run, { clusters: [] }, async (env) => {
    const agents = startSimulatedAgents();
    const { helm, renders } = await countingHelm(env);
    const folder = join(env.dir, "chart");
    mkdirSync(join(folder, "templates"), { recursive: true });
    writeFileSync(join(folder, "Chart.yaml"), "{ apiVersion: v2, name: bench, version: 1.0.0 }");

    async function apply(name: string, args: string[], expected: RegExp, stdin?: string): Promise<void> {
      const target = ["--name", name, "--selector", "fleet=bench", "--wait", "--timeout", "10m"];
      const { stdout, stderr } = await env.cli(["apply", ...args, ...target], {
        stdin,
        env: { TEST_ASSET_HELM: helm },
      });
      if (!expected.test(stdout)) throw new Error(stdout + stderr);
    }
    const helmFlags = ["--helm", folder, "--set", "size=${{ cluster.values.size }}"];

    try {
      const clusters = range(run.size(1000, 10)).map((index) => `edge-${index}`);
      await agents.call("join", env.config, clusters);
      await eventually(async () => (await agents.call("connected")) === clusters.length, longestMs);
      await pLimit(32).map(clusters, (name, index) =>
        env.client.clusters.apply({
          name,
          labels: { fleet: "bench" },
          spec: encodeValues({ size: index % distinctInputs }),
        }),
      );
      const times: Record<"parts" | "whole" | "again", number[]> = { parts: [], whole: [], again: [] };
      const counts: Record<"whole" | "again", { renders: number; writes: number }[]> = {
        whole: [],
        again: [],
      };
      for (const _round of range(run.size(5, 1))) {
        const objects = configMaps("chart", 10).map((object) => ({
          ...object,
          data: { ...object.data, size: "{{ .Values.size }}" },
        }));
        writeFileSync(
          join(folder, "templates", "all.yaml"),
          objects.map((object) => JSON.stringify(object)).join("\n---\n"),
        );
        const steps = {
          async parts() {
            let text = "";
            for (const size of range(distinctInputs))
              text = await output(helm, ["template", "bench", folder, "--set", `size=${size}`]);
            await apply("inline", ["-f", "-"], /is Applied/, text);
          },
          whole: () => apply("chart", helmFlags, /is Applied/),
          again: () => apply("chart", helmFlags, /unchanged/),
        };
        times.parts.push((await timed(steps.parts)) / 1000);
        await env.client.workSets.wait({ name: "inline" }, { for: "Complete", timeoutMs: longestMs });
        for (const kind of ["whole", "again"] as const) {
          const before = { renders: renders(), position: await storePosition(env) };
          times[kind].push((await timed(steps[kind])) / 1000);
          await env.client.workSets.wait({ name: "chart" }, { for: "Complete", timeoutMs: longestMs });
          const writes = (await storePosition(env)) - before.position;
          counts[kind].push({ renders: renders() - before.renders, writes });
        }
      }
      const title = "1,000 simulated clusters, a chart with 5 inputs";
      run.recordRounds(`${title}: 5 helm template and an inline WorkSet`, times.parts, "s");
      run.recordRounds(`${title}: apply --helm`, times.whole, "s");
      run.recordRounds(`${title}: the same again`, times.again, "s");
      run.record("apply --helm against its parts", median(times.whole) / median(times.parts), "x", 2);
      if (counts.whole.some(({ renders, writes }) => renders === 0 || writes === 0))
        throw new Error("a changed chart was not seen to be rendered and stored, so the counts mean nothing");
      const most = (kind: keyof typeof counts, what: "renders" | "writes"): number =>
        Math.max(...counts[kind].map((round) => round[what]));
      run.record("apply --helm: renders", most("whole", "renders"), "", distinctInputs);
      run.record("the same chart again: renders", most("again", "renders"), "", 0);
      run.record("the same chart again: writes to the store", most("again", "writes"), "", 0);
    } finally {
      await agents.stop();
    }
  });
}
