import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Release } from "../../../shared/work/helm-release.js";
import type { Output } from "../workspace/run-program.js";
import type { Workspace } from "../workspace/workspace.js";
import { formatYamlFile } from "../yaml-files.js";
import type { ChartCopy } from "./chart.js";
import type { AnsweredLookup } from "./lookup.js";
import { type StandInOptions, startStandIn } from "./stand-in.js";
import type { Values } from "./values.js";

export interface TemplateRun {
  chart: ChartCopy;
  release: Release;
  values: Values;
  includeCrds: boolean;
  isUpgrade?: boolean;
  /** Absent for a chart that asks nothing of its cluster. */
  cluster?: StandInOptions;
  signal?: AbortSignal;
}

export interface TemplateOutput extends Output {
  lookups: AnsweredLookup[];
  /** The names of the values files, by the paths of their private copies. */
  valuesNames: [copy: string, name: string][];
}

/** With these, Helm asks only for the version, discovery and objects by name, and does not slow itself down. */
const serverFlags = [
  "--dry-run=server",
  "--disable-openapi-validation",
  "--take-ownership",
  "--qps=100000",
  "--burst-limit=100000",
];

function kubeconfigFor(server: string): Buffer {
  const name = "stand-in";
  const entries = {
    clusters: [{ name, cluster: { server } }],
    contexts: [{ name, context: { cluster: name } }],
  };
  return formatYamlFile([{ apiVersion: "v1", kind: "Config", "current-context": name, ...entries }]);
}

/** Runs `helm template` once, with none of the user's settings, plugins or clusters. */
export function runTemplate(workspace: Workspace, run: TemplateRun): Promise<TemplateOutput> {
  const { chart, release, values, cluster, signal } = run;
  return workspace.withFolder(async (cwd) => {
    const valuesNames: TemplateOutput["valuesNames"] = [];
    for (const [index, { name, content }] of values.files.entries()) {
      await writeFile(join(cwd, `values-${index}.yaml`), content);
      valuesNames.push([`values-${index}.yaml`, name]);
    }
    const args = [
      "template",
      `--namespace=${release.namespace}`,
      ...valuesNames.map(([copy]) => `--values=${copy}`),
      ...values.flags,
      ...(run.includeCrds ? ["--include-crds"] : []),
      ...(run.isUpgrade ? ["--is-upgrade"] : []),
      ...(chart.unsafeSchema ? ["--skip-schema-validation"] : []),
      ...(cluster ? serverFlags : []),
      ...["--", release.name, chart.folder],
    ];
    const KUBECONFIG = join(cwd, "kubeconfig");
    const env = {
      KUBECONFIG,
      KUBECACHEDIR: cwd,
      HELM_CACHE_HOME: cwd,
      HELM_CONFIG_HOME: cwd,
      HELM_DATA_HOME: cwd,
    };
    const standIn = cluster && (await startStandIn(cluster));
    try {
      if (standIn) await writeFile(KUBECONFIG, kubeconfigFor(standIn.url), { mode: 0o600 });
      const output = await workspace.run("helm", args, { cwd, env, signal });
      return { ...output, lookups: standIn?.lookups ?? [], valuesNames };
    } finally {
      await standIn?.close();
    }
  });
}
