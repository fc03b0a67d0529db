import { at, badInput } from "../../../shared/base/errors.js";
import { isObject, type Json, stringifyJson } from "../../../shared/base/json.js";
import { type ClusterInputs, referencesIn } from "../../../shared/workset/substitution.js";
import { shown } from "../../manifest/files.js";
import { type EntryContext, type Input, openInput } from "../entry.js";
import type { HelmOptions, ValuesFile } from "../from.js";
import { fillPath, fillText, fillValues, hasPlaceholder } from "../placeholders.js";
import { decryptFile, type Plaintext, plainFile } from "../sops/decrypt.js";
import { sopsFormatOf } from "../sops/encrypted-file.js";
import { digestOf, SizeLimit } from "../workspace/file-tree.js";
import { nameOf } from "../workspace/root.js";
import type { Workspace } from "../workspace/workspace.js";
import { formatYamlFile, parseYamlFile, scalarsOf } from "../yaml-files.js";

interface StoredValues {
  name: string;
  /** Absent for an optional file that does not exist. */
  content?: Buffer;
  /** The parsed file, where it has placeholders. Any other file goes to Helm byte for byte. */
  template?: Json[];
  digest: string;
}

/** The values of one render, in the order in which Helm merges them. */
export interface Values {
  files: Plaintext[];
  /** `--set` and its like. */
  flags: string[];
}

export interface ValuesSource {
  inputs: Input<StoredValues>[];
  /** The placeholders in the values, those of files included. */
  references: string[];
  /** The texts that are known before a cluster is. */
  fixedTexts: string[];
  forCluster(cluster: ClusterInputs): Promise<Values>;
}

/** A file may have been written for Helm alone, so any `${{` that is not about `cluster` stays as it is. */
function escapingOthers(value: Json): Json {
  if (typeof value === "string") return value.replace(/\$\{\{(?! *cluster\.)/g, () => "$${{");
  if (Array.isArray(value)) return value.map(escapingOthers);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, escapingOthers(member)]));
}

function storedValues(name: string, content: Buffer | undefined): StoredValues {
  const isTemplate = content && /\$\{\{ *cluster\./.test(content.toString()) && !sopsFormatOf(content, name);
  const template = isTemplate ? parseYamlFile(content, shown(name)).map(escapingOthers) : undefined;
  return { name, content, template, digest: digestOf(content ? [content] : []) };
}

function readValuesFile({ root }: Workspace, path: string, optional: boolean): Promise<StoredValues> {
  const read = async (): Promise<Buffer | undefined> =>
    optional && !(await root.find(path)) ? undefined : root.readFile(path, new SizeLimit());
  return read().then((content) => storedValues(nameOf(path), content));
}

function openValuesFile(file: ValuesFile, context: EntryContext): Promise<Input<StoredValues>> {
  const { workspace, base, givenFiles } = context;
  const { path: written, optional = false } = file;
  return openInput(written, async (cluster) => {
    const given = givenFiles?.get(written);
    if (given) return storedValues(written, given);
    const path = fillPath(base, written, cluster);
    const stored = await workspace.once(["values file", path, optional], () =>
      readValuesFile(workspace, path, optional),
    );
    // The hub must know every placeholder before it knows the cluster, to tell which clusters share a variant.
    if (stored.template && hasPlaceholder(written) && hasPlaceholder(stored.template)) {
      throw badInput(
        `${shown(stored.name)} is selected by a placeholder, so it may have none itself; move them to "values"`,
      );
    }
    return stored;
  });
}

/** A cluster's value stays one value, whatever commas and braces it has. */
function assignmentFlag(flag: string, assignment: string, cluster: ClusterInputs): string {
  const [, key, placeholder] = /^([^=$]+)=(\$\{\{[^{}]*\}\})$/.exec(assignment) ?? [];
  if (flag === "--set" && placeholder)
    return `--set-json=${key}=${stringifyJson(fillValues(placeholder, cluster))}`;
  return `${flag}=${fillText(assignment, cluster, (value) => value.replace(/[\\,{}=.[]/g, "\\$&"))}`;
}

export async function openValues(options: HelmOptions, context: EntryContext): Promise<ValuesSource> {
  const { valuesFiles = [], values, set = [], setString = [] } = options;
  const inputs: Input<StoredValues>[] = [];
  for (const file of valuesFiles)
    inputs.push(await openValuesFile(typeof file === "string" ? { path: file } : file, context));
  const fixed = inputs.flatMap((input) => input.fixed ?? []);

  async function forCluster(cluster: ClusterInputs): Promise<Values> {
    const filled = (name: string, documents: Json[]): Plaintext =>
      plainFile(name, formatYamlFile(documents.map((document) => fillValues(document, cluster))));
    const files: Plaintext[] = [];
    for (const input of inputs) {
      const { name, content, template } = await input.forCluster(cluster);
      if (template) files.push(filled(name, template));
      else if (content) files.push(await decryptFile(context.workspace, name, content));
    }
    if (values) files.push(filled("values", [values]));
    const flags = [
      ...set.map((assignment) => assignmentFlag("--set", assignment, cluster)),
      ...setString.map((assignment) => assignmentFlag("--set-string", assignment, cluster)),
    ];
    return { files, flags };
  }

  return {
    inputs,
    references: [
      ...fixed.flatMap(({ name, template }) => at(shown(name), () => referencesIn(template ?? null, true))),
      ...referencesIn([values ?? null, set, setString], true),
    ],
    fixedTexts: [
      ...fixed.map(({ content }) => String(content ?? "")),
      ...scalarsOf([values ?? null, set, setString]),
    ],
    forCluster,
  };
}
