import { badInput } from "../../shared/base/errors.js";
import { fromOf } from "../../source/document/from.js";
import { type Requests, toRequests } from "../../source/document/requests.js";
import { gitSource } from "../../source/git/checkout-source.js";
import { type Decrypt, type Document, type Inputs, readInputs } from "../../source/manifest/read.js";
import { selectorFlag } from "../flags/selector.js";
import { printNote, printWarning } from "../output/print.js";
import type { ApplyFlags } from "./batch.js";
import type { InputChecker } from "./input-checker.js";

function parseLabels(texts: readonly string[]): Record<string, string> {
  const labels = new Map<string, string>();
  for (const text of texts) {
    const [key, value] = text.split(/=(.*)/s);
    if (!key || value === undefined) throw badInput(`--label ${JSON.stringify(text)}: write KEY=VALUE`);
    if (labels.has(key)) throw badInput(`--label ${JSON.stringify(key)} is given twice`);
    labels.set(key, value);
  }
  return Object.fromEntries(labels);
}

/** The flags that mean something only beside another. */
const dependentFlags: [keyof ApplyFlags, string, "helm" | "restricted" | "applyset"][] = [
  ["repo", "--repo", "helm"],
  ["chartVersion", "--version", "helm"],
  ["releaseName", "--release-name", "helm"],
  ["values", "--values", "helm"],
  ["set", "--set", "helm"],
  ["setString", "--set-string", "helm"],
  ["allowRepository", "--allow-repository", "restricted"],
  ["prune", "--prune", "applyset"],
];

function checkFlags(flags: ApplyFlags): void {
  const { filename, helm, kustomize, selector, root, applyset } = flags;
  if (!filename && helm === undefined && kustomize === undefined)
    throw badInput("there is no input: give -f, --filename <path>, --helm <chart> or -k <folder>");
  for (const [name, flag, needed] of dependentFlags) {
    if (flags[name] !== undefined && flags[needed] === undefined)
      throw badInput(`${flag} has no effect without --${needed}`);
  }
  // A shell variable that is not set must not mean every cluster, or the current folder.
  for (const [flag, text] of Object.entries({ selector, helm, kustomize, root, applyset }))
    if (text?.trim() === "") throw badInput(`--${flag} is empty`);
}

async function sourcesOf(documents: readonly Document[]): Promise<(file: string) => boolean> {
  const lists = documents.flatMap((document) => fromOf(document) ?? []);
  return lists.length > 0 ? (await import("../../source/render/named-files.js")).namedBy(lists) : () => false;
}

/** Most input is not encrypted, and should not pay for loading what decrypts it. */
async function readFiles(flags: ApplyFlags): Promise<Inputs> {
  if (!flags.filename) return { documents: [], skipped: [] };
  let checker: InputChecker | undefined;
  async function load(): Promise<InputChecker> {
    checker ??= (await import("./input-checker.js")).inputChecker(flags);
    return checker;
  }
  const decrypt: Decrypt = async (text, file) =>
    text.includes("ENC[") ? (await load()).plaintextOf(text, file) : text;
  try {
    const confine = flags.restricted ? (await load()).confine : undefined;
    const inputs = await readInputs(flags.filename, undefined, decrypt, sourcesOf, confine);
    checker?.check(inputs.documents);
    return inputs;
  } finally {
    checker?.close();
  }
}

export interface InputOptions {
  /** In place of printing. */
  warn?(text: string): void;
  /** In place of asking git. */
  sourceOf?: typeof gitSource;
}

/** Reads and checks everything that the command line names, without the hub. It renders nothing. */
export async function readRequests(
  flags: ApplyFlags,
  { warn, sourceOf = gitSource }: InputOptions = {},
): Promise<Requests> {
  checkFlags(flags);
  const { name, cluster, namespace, createNamespace, adopt, failOnSharedResource, recreateOnImmutable } =
    flags;
  const { documents, skipped } = await readFiles(flags);
  const sourceFlags = (flags.helm ?? flags.kustomize) ? await import("./source-flags.js") : undefined;
  const from = await sourceFlags?.fromOfFlags(flags);
  const renders = from !== undefined || documents.some((document) => fromOf(document));
  const checkoutSource = await sourceOf(sourceFlags?.namedPaths(flags) ?? flags.filename ?? [], renders);
  const requests = await toRequests(documents, {
    name,
    cluster,
    selector: selectorFlag(flags.selector),
    from,
    namespace,
    labels: parseLabels(flags.label ?? []),
    spec: { createNamespace, adopt, failOnSharedResource, recreateOnImmutable },
    source: { uri: flags.sourceUri, revision: flags.sourceRevision },
    checkoutSource,
  });
  const [forAdmin] = [
    ...requests.teams.map(({ name }) => `Team ${name}`),
    ...requests.notifiers.map(({ name }) => `Notifier ${name}`),
  ];
  if (forAdmin && flags.applyset !== undefined)
    throw badInput(`an apply set cannot hold the ${forAdmin}: an admin applies it without --applyset`);
  const versioned = requests.works.length + requests.workSets.length;
  if (flags.expectedGeneration !== undefined && versioned !== 1) {
    throw badInput(`--expected-generation is about one work or WorkSet, and the input has ${versioned}`);
  }
  for (const hook of skipped) (warn ?? printNote)(`skipped ${hook}`);
  for (const warning of requests.warnings) (warn ?? printWarning)(warning);
  for (const request of [...requests.clusters, ...requests.works, ...requests.workSets])
    request.takeOver = flags.takeOver ?? false;
  return requests;
}
