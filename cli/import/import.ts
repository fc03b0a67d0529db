import { statSync } from "node:fs";
import { badInput, SpokeworkError } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import { dnsLabelProblem } from "../../shared/work/names.js";
import { checkoutAt } from "../../source/import/checkout.js";
import { importDocuments } from "../../source/import/import.js";
import { readInputs } from "../../source/manifest/read.js";
import { print, printError, printNote, printWarning } from "../output/print.js";
import { formatYaml } from "../output/yaml.js";

export interface ImportFlags {
  filename: string[];
  repo: string;
  destination?: string[];
}

function parseDestinations(texts: string[]): Map<string, string> {
  const destinations = new Map<string, string>();
  for (const text of texts) {
    const [, from, cluster = ""] = /^(.+)=([^=]*)$/.exec(text) ?? [];
    if (!from) throw badInput(`--destination ${quote(text)}: write NAME=CLUSTER or SERVER=CLUSTER`);
    const fault = destinations.has(from) ? `${quote(from)} is given twice` : dnsLabelProblem(cluster);
    if (fault) throw badInput(`--destination: ${fault}`);
    destinations.set(from, cluster);
  }
  return destinations;
}

export async function runImport({ filename, repo, destination = [] }: ImportFlags): Promise<void> {
  const destinations = parseDestinations(destination);
  if (!statSync(repo, { throwIfNoEntry: false })?.isDirectory())
    throw badInput(`--repo: ${quote(repo)} is not a folder`);
  const inputs = await readInputs(filename);
  const options = { checkout: checkoutAt(repo), destinations };
  const { documents, warnings, failures } = importDocuments(inputs.documents, options);
  if (documents.length > 0) print(documents.map(formatYaml).join("\n---\n"));
  for (const hook of inputs.skipped) printNote(`skipped ${hook}`);
  for (const warning of warnings) printWarning(warning);
  for (const failure of failures) printError(failure);
  if (failures.length > 0)
    throw new SpokeworkError(
      "FailedPrecondition",
      `the output lacks ${failures.length} of the input's documents`,
    );
}
