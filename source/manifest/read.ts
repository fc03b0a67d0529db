import { at, badInput } from "../../shared/base/errors.js";
import { isObject, type Json, textAt } from "../../shared/base/json.js";
import { describeHook, hookOf, neverRuns, withHookOptions } from "../../shared/work/hooks.js";
import { type ByteSource, filesUnder, readFileText, readText, shown } from "./files.js";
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

/** Gives the text to parse in place of a file's own. `file` is undefined for stdin. */
export type Decrypt = (text: string, file: string | undefined) => Promise<string>;

/** Reads what `-f` names: files, folders, and `-` for stdin. */
export async function readInputs(
  paths: readonly string[],
  stdin?: ByteSource,
  decrypt: Decrypt = async (text) => text,
): Promise<Inputs> {
  const inputs: Inputs = { documents: [], skipped: [] };
  const budget = newBudget();
  if (paths.indexOf("-") !== paths.lastIndexOf("-")) throw badInput("stdin can be read only once");
  for (const path of paths) {
    const before = inputs.documents.length;
    if (path === "-") {
      const text = await readText(stdin ?? process.stdin, "stdin", budget);
      addDocuments(inputs, await decrypt(text, undefined), "stdin", budget);
      // A render that failed prints nothing. Applying the other paths without it would prune its objects.
      if (inputs.documents.length === before) throw noManifests("stdin", inputs);
      continue;
    }
    const { files, folder } = await filesUnder(path);
    for (const file of files)
      addDocuments(inputs, await decrypt(await readFileText(file, budget), file), shown(file), budget, file);
    if (folder && inputs.documents.length === before) throw noManifests(shown(path), inputs);
  }
  if (inputs.documents.length === 0) throw noManifests(paths.map(shown).join(", "), inputs);
  return inputs;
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
