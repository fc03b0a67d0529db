import { once } from "node:events";
import { join } from "node:path";
import { badInput } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import { packageRoot } from "../../shared/process/version.js";
import { dnsLabelProblem } from "../../shared/work/names.js";
import { color } from "../output/color.js";
import { commandsWith } from "../output/command-lines.js";
import { plain } from "../output/plain.js";
import { print, printNote, printWarning } from "../output/print.js";
import { shellCommand } from "../output/shell.js";
import { findContexts, type KubeContext } from "./contexts.js";
import { checkFolder, keptClusters, markFolder } from "./dev-folder.js";
import { type Environment, startEnvironment } from "./environment.js";
import { openSite } from "./site.js";

export interface DevFlags {
  dir: string;
  clusters?: string;
  contexts?: string;
  pods: boolean;
}

const defaultClusters = ["edge-1", "edge-2"];

function chooseClusters(flags: DevFlags): { clusters: string[]; contexts: KubeContext[] } {
  const contexts = findContexts(flags.contexts?.split(",") ?? []);
  let clusters = flags.clusters?.split(",") ?? [];
  if (clusters.length + contexts.length === 0) clusters = keptClusters(flags.dir);
  if (clusters.length + contexts.length === 0) clusters = defaultClusters;
  const names = [...clusters, ...contexts.map(({ cluster }) => cluster)];
  for (const [index, name] of names.entries()) {
    const twice = names.indexOf(name) < index ? `two clusters would be called ${quote(name)}` : undefined;
    const fault = dnsLabelProblem(name) ?? twice;
    if (fault) throw badInput(`${index < clusters.length ? "--clusters" : "--contexts"}: ${fault}`);
  }
  return { clusters, contexts };
}

function instructions(dir: string, { config, hub, planes, agents }: Environment): string {
  const names = [...agents.keys()];
  const example = join(packageRoot, "examples", "web");
  const { spokework } = commandsWith(undefined);
  const commands = [
    `export SPOKEWORK_CONFIG=${shellCommand(config)}`,
    spokework("ui"),
    spokework("get", "clusters"),
    spokework("apply", "-f", example, "--name", "web", "--cluster", names[0] ?? "", "--wait"),
    ...[...planes.values()].map(({ kubeconfig }) =>
      shellCommand("kubectl", "--kubeconfig", kubeconfig, "get", "all", "-A"),
    ),
  ];
  return [
    `Spokework is ${color.green("ready")}: the hub is at ${hub.address}, connected to ${names.join(", ")}.`,
    "\nIn another terminal:",
    ...commands.map((command) => `  ${command}`),
    `\nLogs are in ${plain(join(dir, "logs"))}. Ctrl-C stops everything and keeps the data.`,
  ].join("\n");
}

/** Runs a local environment until the signal aborts. */
export async function runDev(flags: DevFlags, signal: AbortSignal): Promise<void> {
  if (flags.dir === "") throw badInput("--dir: the value is empty");
  const { clusters, contexts } = chooseClusters(flags);
  checkFolder(flags.dir, clusters);
  const site = await openSite(flags.dir, { progress: printNote, notify: printWarning, signal });
  try {
    markFolder(site.dir);
    print(instructions(site.dir, await startEnvironment(site, { clusters, contexts, pods: flags.pods })));
    if (!signal.aborted) await once(signal, "abort");
    printNote("Stopping");
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await site.close();
  }
}
