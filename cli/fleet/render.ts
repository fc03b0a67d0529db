import type { Client } from "../../client/index.js";
import type { ApplyWorkSetRequest } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { badInput } from "../../shared/base/errors.js";
import type { JsonObject } from "../../shared/base/json.js";
import { apiVersion } from "../../source/document/kinds.js";
import { specDocument } from "../../source/document/write.js";
import { formatJson, formatYaml } from "../output/document.js";
import { print, printWarning } from "../output/print.js";

export interface RenderFlags {
  cluster: string;
  filename?: string[];
  output?: "json" | "yaml";
  showSecrets?: boolean;
}

async function fromFiles(
  client: Client,
  paths: string[],
  name: string | undefined,
): Promise<ApplyWorkSetRequest[]> {
  const flags = { filename: paths };
  const requests = await (await import("../apply/input.js")).readRequests(flags);
  const chosen = requests.workSets.filter((workSet) => name === undefined || workSet.name === name);
  if (chosen.length === 0) throw badInput(`the input has no WorkSet${name ? ` ${name}` : ""}`);
  const unrendered = new Map(
    [...requests.unrendered].filter(([request]) => chosen.some((one) => one === request)),
  );
  if (unrendered.size > 0)
    await (await import("../apply/render-requests.js")).renderRequests(
      client,
      { ...requests, unrendered },
      flags,
    );
  return chosen;
}

/** Prints the ManifestWork that the cluster would get. */
export async function render(client: Client, name: string | undefined, flags: RenderFlags): Promise<void> {
  const { cluster, filename, showSecrets } = flags;
  const stored = name ? [{ name, spec: undefined, variants: undefined }] : [];
  const workSets = filename ? await fromFiles(client, filename, name) : stored;
  if (workSets.length === 0) throw badInput("which WorkSet? Give its name, or a file with -f");
  const documents: JsonObject[] = [];
  for (const workSet of workSets) {
    const { spec, selected } = await client.workSets.render(workSet.name, cluster, {
      spec: workSet.spec,
      variants: workSet.variants,
      showSecrets,
    });
    if (!selected) printWarning(`workset ${workSet.name} does not select ${cluster}`);
    const metadata = { name: workSet.name, namespace: cluster };
    documents.push({ apiVersion, kind: "ManifestWork", metadata, spec: spec ? specDocument(spec) : {} });
  }
  print(
    flags.output === "json"
      ? documents.map(formatJson).join("\n")
      : documents.map(formatYaml).join("\n---\n"),
  );
}
