import { createHash } from "node:crypto";
import { badInput } from "../base/errors.js";
import { canonicalJson, isObject, type Json, valueAt } from "../base/json.js";
import { quote } from "../base/suggest.js";

const opening = "${{";
/** An escaped opening, a placeholder, or an opening that is neither. */
const token = /\$\$\{\{|\$\{\{ *(cluster\.(?:name|(?:values|labels)\.[\w./-]+)) *\}\}|\$\{\{/g;

/**
 * The references in a value's strings, such as `cluster.values.region`. Throws on one that is malformed,
 * and shows it only where the value holds no Secret.
 */
export function referencesIn(value: Json, confidential: boolean, path = ""): string[] {
  if (typeof value === "string") {
    return [...value.matchAll(token)].flatMap(({ 0: found, 1: reference, index }) => {
      if (found !== opening) return reference ? [reference] : [];
      const shown = /^.{0,60}?\}\}|^.{0,20}/s.exec(value.slice(index, index + 62))?.[0] ?? "";
      throw badInput(
        `${quote(path)} has a bad placeholder${confidential ? "" : ` ${quote(shown)}`}; write ` +
          `${opening} cluster.values.NAME }}, cluster.labels.NAME or cluster.name, or $${opening} for the text itself`,
      );
    });
  }
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, member]) => {
    if (key.includes(opening)) {
      throw badInput(`the key ${quote(`${path}/${key}`)} has a placeholder; only string values may`);
    }
    return referencesIn(member, confidential, `${path}/${key}`);
  });
}

/**
 * A copy with every placeholder replaced. Inserted values stay plain text: they are never parsed or
 * substituted again.
 */
export function substitute(value: Json, lookUp: (reference: string) => string): Json {
  return mapStrings(value, (text) =>
    text.replace(token, (_found, reference?: string) => (reference ? lookUp(reference) : opening)),
  );
}

/** A copy that `substitute` turns back into the value, whatever text it holds. */
export function escapePlaceholders(value: Json): Json {
  return mapStrings(value, (text) => text.replaceAll(opening, () => `$${opening}`));
}

function mapStrings(value: Json, change: (text: string) => string): Json {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, mapStrings(member, change)]));
}

/** What a rendering may read of a cluster. */
export interface ClusterInputs {
  name: string;
  labels: Readonly<Record<string, string>>;
  values: Readonly<Record<string, Json>>;
}

/** In `cluster.values.db.host`, a value with the whole name `db.host` goes before the member `host` of `db`. */
export function resolve(reference: string, cluster: ClusterInputs): Json | undefined {
  const [, source, ...path] = reference.split(".");
  if (source === "name") return cluster.name;
  const entries = source === "values" ? cluster.values : cluster.labels;
  const whole = valueAt(entries, path.join("."));
  return whole === undefined ? valueAt(entries, ...path) : whole;
}

/** A value as part of a string. */
export function textOf(value: Json): string {
  return typeof value === "string" ? value : canonicalJson(value);
}

/** The references that the cluster has no value for. */
export function unsetReferences(references: readonly string[], cluster: ClusterInputs): string[] {
  return references.filter((reference) => resolve(reference, cluster) === undefined);
}

/** Equal for clusters that have the same values, or lack them alike, for these references. */
export function valuesDigest(references: readonly string[], cluster: ClusterInputs): string {
  const values = references.toSorted().map((reference) => {
    const value = resolve(reference, cluster);
    return value === undefined ? [reference] : [reference, value];
  });
  return createHash("sha256").update(canonicalJson(values)).digest("hex").slice(0, 32);
}
