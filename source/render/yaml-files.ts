import { type Json, stringifyJson } from "../../shared/base/json.js";
import { newBudget } from "../manifest/input-limits.js";
import { splitDocuments } from "../manifest/split.js";

/** The documents of a YAML or JSON file that need not hold manifests, such as a values file or a Chart.yaml. */
export function parseYamlFile(content: Buffer | string, name: string): Json[] {
  const text = content.toString().replace(/^\uFEFF/, "");
  return Array.from(splitDocuments(text, name, newBudget(), new WeakMap()), ([value]) => value);
}

/** YAML that every parser reads alike: JSON, with escapes for the characters that Go's parser folds or refuses. */
export function formatYamlFile(documents: readonly Json[]): Buffer {
  const texts = documents.map((document) =>
    stringifyJson(document).replace(
      /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
    ),
  );
  return Buffer.from(texts.map((text) => `---\n${text}\n`).join(""));
}

/** Every scalar in a value, as text. */
export function scalarsOf(value: Json | undefined): string[] {
  if (value === null || value === undefined) return [];
  return typeof value === "object" ? Object.values(value).flatMap(scalarsOf) : [String(value)];
}
