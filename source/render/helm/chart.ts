import { join } from "node:path";
import { type JsonObject, textAt, valueAt } from "../../../shared/base/json.js";
import { shown } from "../../manifest/files.js";
import { parseDocuments } from "../../manifest/read.js";
import { decryptTree, type Plaintext, plainFile } from "../sops/decrypt.js";
import { digestOfTree, type FileTree, writeTree } from "../workspace/file-tree.js";
import type { Workspace } from "../workspace/workspace.js";
import { parseYamlFile } from "../yaml-files.js";
import { type ChartFiles, readChartFiles } from "./chart-files.js";
import type { RemoteChart } from "./pull.js";
import { schemaThatReachesOut } from "./schema-references.js";
import { isReadByHelm, isTestTemplate, scanChart, type Traits } from "./template-scan.js";

/** A chart that has been read. Nothing is decrypted or copied until it has to be rendered. */
export interface Chart extends ChartFiles {
  digest: string;
  /** Such as `shop 1.2.0`. */
  nameAndVersion: string;
  traits(values: readonly string[]): Traits;
}

/** The private copy that Helm reads. */
export interface ChartCopy {
  folder: string;
  plaintext: Plaintext[];
  /** The objects in `crds/`, of disabled subcharts too. */
  crds: JsonObject[];
  /** A schema that Helm may not load. */
  unsafeSchema: string | undefined;
  traits: Chart["traits"];
}

function traitsOf(files: FileTree, metadata: JsonObject | undefined): Chart["traits"] {
  const scanned = scanChart(files);
  // Helm compares this range with the cluster's version.
  if (!textAt(metadata, "kubeVersion")) return scanned;
  return (values) => ({ ...scanned(values), readsCapabilities: true });
}

function metadataOf({ files, title }: ChartFiles): JsonObject | undefined {
  return parseYamlFile(files.get("Chart.yaml") ?? "", shown(join(title, "Chart.yaml")))[0] as
    | JsonObject
    | undefined;
}

export function readChart(workspace: Workspace, location: string | RemoteChart): Promise<Chart> {
  return workspace.once(["chart", location], async () => {
    const chart = await readChartFiles(workspace, location);
    const metadata = metadataOf(chart);
    return {
      ...chart,
      digest: digestOfTree(chart.files),
      nameAndVersion: `${textAt(metadata, "name")} ${valueAt(metadata, "version") ?? ""}`,
      traits: traitsOf(chart.files, metadata),
    };
  });
}

export function copyChart(workspace: Workspace, chart: Chart): Promise<ChartCopy> {
  return workspace.once(["chart copy", chart.title, chart.digest], async () => {
    // Encrypted values for other environments often lie in a chart's folder, and must need no key.
    const { readsFiles } = chart.traits([]);
    const isReadable = (path: string): boolean =>
      isReadByHelm(path) || (readsFiles && !/^(values|secrets)[^/]*\.ya?ml$/.test(path));
    const readable = new Map([...chart.files].filter(([path]) => isReadable(path)));
    const decrypted = await decryptTree(workspace, readable, chart.title);
    const files = new Map([...chart.files, ...decrypted.files].filter((file) => !isTestTemplate(...file)));
    const folder = await workspace.newFolder();
    await writeTree(folder, files);
    const crds = [...files]
      .filter(([path]) => /^(charts\/[^/]+\/)*crds\/.*\.(ya?ml|json)$/i.test(path))
      .flatMap(
        ([path, content]) => parseDocuments(content.toString(), shown(join(chart.title, path))).documents,
      );
    const isPlain = decrypted.plaintext.every(({ content, stored }) => content === stored);
    return {
      folder,
      plaintext: [...decrypted.plaintext, plainFile("Chart.yaml", files.get("Chart.yaml") as Buffer)],
      crds: crds.map(({ value }) => value),
      unsafeSchema: schemaThatReachesOut(files, workspace),
      traits: isPlain ? chart.traits : traitsOf(files, metadataOf(chart)),
    };
  });
}
