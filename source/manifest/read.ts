import { at, badInput, placed, SpokeworkError } from "../../shared/base/errors.js";
import { isObject, type Json, textAt } from "../../shared/base/json.js";
import { describeHook, hookOf, neverRuns, withHookOptions } from "../../shared/work/hooks.js";
import {
  type ByteSource,
  type Confine,
  type FoundFile,
  filesUnder,
  isPipe,
  notManifests,
  readFileText,
  readText,
  shown,
  type ToolFolder,
} from "./files.js";
import { type Budget, newBudget, spend } from "./input-limits.js";
import { type Document, withoutLists } from "./lists.js";
import { splitDocuments } from "./split.js";
import type { Lines } from "./yaml.js";

export type { Document };

export interface Inputs {
  documents: Document[];
  /** One line for each Helm hook that was left out. */
  skipped: string[];
}

export class EmptyFolderError extends SpokeworkError {}

/** Gives the text to parse in place of a file's own. `file` is undefined for stdin. */
export type Decrypt = (text: string, file: string | undefined) => Promise<string>;

/** Gives a test for the files that these documents render from, such as their values files. */
export type SourcesOf = (documents: readonly Document[]) => Promise<(file: string) => boolean>;

/** One file, or stdin. */
interface Part extends Inputs, Partial<FoundFile> {
  /** Kept until it is known whether the file is input to rendering. */
  text?: string;
}

const ownGroup = String.raw`(spokework\.dev|work\.open-cluster-management\.io)/`;
const ownVersion = new RegExp(`^${ownGroup}`);
/** With a mistyped apiVersion, these must be an error. Left out as some chart's file, they would be pruned. */
const prunedKinds = ["ManifestWork", "WorkSet"];
const mentionOfOwn = new RegExp(
  String.raw`apiVersion["']?\s*:\s*["']?${ownGroup}|kind["']?\s*:\s*["']?(${prunedKinds.join("|")})\b`,
);

const isOwn = ({ value }: Document): boolean =>
  ownVersion.test(textAt(value, "apiVersion")) || prunedKinds.includes(textAt(value, "kind"));

/**
 * Reads what `-f` names: files, folders, and `-` for stdin. A folder of Spokework's own documents may also hold
 * what they render from, which is left out.
 */
export async function readInputs(
  paths: readonly string[],
  stdin?: ByteSource,
  decrypt: Decrypt = async (text) => text,
  sourcesOf: SourcesOf = async () => () => false,
  confine?: Confine,
): Promise<Inputs> {
  const budget = newBudget();
  if (paths.indexOf("-") !== paths.lastIndexOf("-")) throw badInput("stdin can be read only once");

  async function parse(part: Part): Promise<void> {
    const { text, path } = part;
    part.text = undefined;
    if (text !== undefined)
      addDocuments(part, await decrypt(text, path), shown(path ?? "stdin"), budget, path);
  }

  const given: { path: string; folder: boolean; parts: Part[] }[] = [];
  for (const path of paths) {
    const { files, folder } =
      path === "-" ? { files: [undefined], folder: false } : await filesUnder(path, confine);
    const parts: Part[] = [];
    for (const file of files) {
      const text = await (file
        ? readFileText(file.path, budget)
        : readText(stdin ?? process.stdin, "stdin", budget));
      const part: Part = { ...file, text, documents: [], skipped: [] };
      // Wherever one of our documents lies, it is read, so that a new Chart.yaml beside it cannot hide it.
      if (!folder || mentionOfOwn.test(text)) await parse(part);
      parts.push(part);
    }
    given.push({ path, folder, parts });
  }

  const own = joined(given.flatMap(({ parts }) => parts)).documents.filter(isOwn);
  const isSource = await sourcesOf(own);
  let unnamedFolder: ToolFolder | undefined;
  const read: Inputs[] = [];
  for (const { path, folder, parts } of given) {
    const kept: Part[] = [];
    for (const part of parts) {
      const mayBeSource = folder && !part.documents.some(isOwn);
      if (mayBeSource && isSource(part.path ?? "")) continue;
      if (mayBeSource && part.toolFolder) {
        unnamedFolder ??= part.toolFolder;
        if (own.length === 0) throw notManifests(unnamedFolder);
        continue;
      }
      await parse(part);
      kept.push(part);
    }
    const inputs = joined(kept);
    // A render that failed prints nothing. Applying the other paths without it would prune its objects.
    if (inputs.documents.length === 0) {
      if (isPipe(path)) throw noManifests(path === "-" ? "stdin" : shown(path), inputs);
      if (folder && !parts.some((part) => isSource(part.path ?? "")))
        throw new EmptyFolderError("InvalidArgument", noManifests(shown(path), inputs).message);
    }
    read.push(inputs);
  }
  const inputs = joined(read);
  // The folder may have been a part of the plain manifests' work, which would prune its objects.
  const plain = inputs.documents.find((document) => !isOwn(document));
  if (unnamedFolder && plain)
    throw placed(
      `${plain.place} is no Spokework document, so the folder counts as manifests`,
      notManifests(unnamedFolder),
    );
  if (inputs.documents.length === 0) throw noManifests(paths.map(shown).join(", "), inputs);
  return inputs;
}

function joined(parts: readonly Inputs[]): Inputs {
  return {
    documents: parts.flatMap(({ documents }) => documents),
    skipped: parts.flatMap(({ skipped }) => skipped),
  };
}

/** As `readInputs`, for text that is already at hand. `name` stands for its file in messages. */
export function parseDocuments(text: string, name: string): Inputs {
  const inputs: Inputs = { documents: [], skipped: [] };
  const budget = newBudget();
  at(name, () => spend(budget, "textBytes", text.length));
  addDocuments(inputs, text, name, budget);
  return inputs;
}

function noManifests(name: string, { skipped }: Inputs): Error {
  const cause = skipped.length > 0 ? "only Helm hooks that are skipped" : "it is empty or has only comments";
  return badInput(`${name}: no manifests found: ${cause}`);
}

function addDocuments(inputs: Inputs, text: string, name: string, budget: Budget, file?: string): void {
  const lines: Lines = new WeakMap();
  const placeOf = (inner: Json): string | undefined =>
    isObject(inner) && lines.has(inner) ? `${name}:${lines.get(inner)}` : undefined;
  for (const [root, line] of splitDocuments(text, name, budget, lines)) {
    for (const { value, place } of withoutLists(root, `${name}:${line}`, placeOf)) {
      at(place, () => spend(budget, "documents", 1));
      if (textAt(value, "apiVersion").startsWith("kustomize.config.k8s.io/")) {
        throw badInput(
          `${place}: this is a kustomization; give its folder to -k, or use: kustomize build FOLDER | spokework apply -f -`,
        );
      }
      const hook = hookOf(value);
      // `helm template` prints test Pods with random names, each of which would make a new generation.
      if (hook?.tool === "Helm" && neverRuns(hook))
        inputs.skipped.push(`${describeHook(value, hook)} at ${place}`);
      else inputs.documents.push({ value: withHookOptions(value), place, file, placeOf });
    }
  }
}
