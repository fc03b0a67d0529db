import { isAbsolute, join, resolve as resolvePath } from "node:path";
import { badInput } from "../../shared/base/errors.js";
import { isObject, type Json } from "../../shared/base/json.js";
import {
  type ClusterInputs,
  referencesIn,
  resolve,
  substitute,
  textOf,
} from "../../shared/workset/substitution.js";

/** Stands for the cluster where a text has no placeholder. */
export const anyCluster: ClusterInputs = { name: "", labels: {}, values: {} };

export function hasPlaceholder(value: Json): boolean {
  return referencesIn(value, true).length > 0;
}

function clusterValue(reference: string, cluster: ClusterInputs): Json {
  const value = resolve(reference, cluster);
  if (value === undefined) throw badInput(`${reference} is not set on the cluster`);
  return value;
}

/** `encode` sees each value before it is put in. */
export function fillText(
  text: string,
  cluster: ClusterInputs,
  encode: (value: string, reference: string) => string = (value) => value,
): string {
  return substitute(text, (reference) =>
    encode(textOf(clusterValue(reference, cluster)), reference),
  ) as string;
}

/** A copy in which a string that is only a placeholder is replaced by the value itself, of whatever type. */
export function fillValues(value: Json, cluster: ClusterInputs): Json {
  if (typeof value === "string") {
    const [reference] = /^\$\{\{[^{}]*\}\}$/.test(value) ? referencesIn(value, true) : [];
    return reference ? clusterValue(reference, cluster) : fillText(value, cluster);
  }
  if (Array.isArray(value)) return value.map((item) => fillValues(item, cluster));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, fillValues(member, cluster)]));
}

/** The absolute path for this cluster. A value only picks among what is under the folder written before it. */
export function fillPath(base: string, written: string, cluster: ClusterInputs): string {
  const path = fillText(written, cluster, (value, reference) => {
    if (value !== "" && !/(^|[/\\])\.{1,2}([/\\]|$)|^[/\\]|\p{Cc}/u.test(value)) return value;
    throw badInput(
      `${reference} could lead the path outside the root: it may not be empty, start with "/", or hold "." or ".." as a part`,
    );
  });
  return isAbsolute(path) ? resolvePath(path) : join(base, path);
}

/** The absolute path up to the folder in which the first placeholder picks something. */
export function fixedPartOf(base: string, written: string): string {
  const start = hasPlaceholder(written) ? written.search(/(?<!\$)\$\{\{/) : -1;
  return resolvePath(base, start < 0 ? written : written.slice(0, written.lastIndexOf("/", start) + 1));
}
