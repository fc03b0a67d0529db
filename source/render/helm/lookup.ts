import { isObject, type JsonObject, textAt } from "../../../shared/base/json.js";
import { quote } from "../../../shared/base/suggest.js";
import { apiVersionOf, groupOf } from "../../../shared/work/api-version.js";
import type { Kind } from "./discovery.js";

/** One call of `lookup` in a template. */
export interface Lookup {
  apiVersion: string;
  /** Undefined where the cluster does not serve it. */
  kind?: Kind;
  namespace: string;
  /** Empty for a list. */
  name: string;
}

export interface AnsweredLookup extends Lookup {
  found: JsonObject[];
}

export function isLookedUp(
  object: JsonObject,
  { kind, namespace, name }: Lookup,
  defaultNamespace: string,
): boolean {
  if (kind?.kind !== object.kind || kind?.group !== groupOf(textAt(object, "apiVersion"))) return false;
  if (name && name !== textAt(object, "metadata", "name")) return false;
  if (!kind.namespaced || (!name && !namespace)) return true;
  return namespace === (textAt(object, "metadata", "namespace") || defaultNamespace);
}

/** A manifest as the API server would return it, as far as that can be told without asking. */
function asLive(object: JsonObject, kind: Kind, defaultNamespace: string): JsonObject {
  const { namespace, ...metadata } = object.metadata as JsonObject;
  if (kind.namespaced) metadata.namespace = namespace || defaultNamespace;
  const live: JsonObject = { ...object, apiVersion: apiVersionOf(kind), metadata };
  if (kind.group !== "" || kind.kind !== "Secret") return live;
  const { stringData: _stringData, ...secret } = live;
  return { type: "Opaque", ...secret, data: secretDataOf(object) };
}

/** A Secret's `data` once the API server has merged its `stringData` in. */
export function secretDataOf({ data, stringData }: JsonObject): JsonObject {
  const encoded = Object.entries(isObject(stringData) ? stringData : {}).map(([key, value]) => [
    key,
    Buffer.from(String(value ?? "")).toString("base64"),
  ]);
  return { ...(isObject(data) ? data : {}), ...Object.fromEntries(encoded) };
}

export function hookAnnotation(object: JsonObject, suffix = ""): string {
  return textAt(object, "metadata", "annotations", `helm.sh/hook${suffix}`);
}

/** Whether Helm would have left the object on the cluster after an install or an upgrade. */
function stays(object: JsonObject): boolean {
  const phases = hookAnnotation(object);
  return (
    !phases ||
    (/install|upgrade/i.test(phases) && !/hook-succeeded/i.test(hookAnnotation(object, "-delete-policy")))
  );
}

/** What a lookup finds among a work's objects. Of two with one name, an ordinary manifest wins over a hook. */
export function findObjects(
  objects: readonly JsonObject[],
  lookup: Lookup,
  defaultNamespace: string,
): JsonObject[] {
  const { kind } = lookup;
  if (!kind) return [];
  const found = new Map<string, JsonObject>();
  for (const object of objects) {
    if (!stays(object) || !isLookedUp(object, lookup, defaultNamespace)) continue;
    const live = asLive(object, kind, defaultNamespace);
    const id = `${textAt(live, "metadata", "namespace")}/${textAt(live, "metadata", "name")}`;
    if (!found.has(id) || !hookAnnotation(object)) found.set(id, live);
  }
  return [...found.values()];
}

/** A warning for each lookup that Helm might have answered otherwise. A new object of the chart's own needs none. */
export function lookupWarnings(
  lookups: readonly AnsweredLookup[],
  rendered: readonly JsonObject[],
  defaultNamespace: string,
): string[] {
  return lookups.flatMap((lookup) => {
    const { apiVersion, kind, namespace, name, found } = lookup;
    if (name && (found.length > 0 || rendered.some((object) => isLookedUp(object, lookup, defaultNamespace))))
      return [];
    const type = kind?.kind ?? `a kind of ${apiVersion} that the cluster does not serve`;
    const subject = name
      ? `${type} ${quote(namespace ? `${namespace}/${name}` : name)}`
      : `${kind ? "every " : ""}${type}${namespace && ` in ${quote(namespace)}`}`;
    return `lookup of ${subject} ${name || found.length === 0 ? "found nothing" : "may be incomplete"}: it sees only the work's own objects`;
  });
}
