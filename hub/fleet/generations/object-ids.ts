import type { WorkSpec } from "../../../proto/gen/spokework/v1/spec_pb.js";
import { decodeJson } from "../../../shared/base/json.js";
import { hookOf, neverRuns } from "../../../shared/work/hooks.js";
import { type ObjectName, objectNameOf } from "../../../shared/work/object-name.js";

export function objectId({ group, kind, namespace, name }: ObjectName): string {
  return JSON.stringify([group, kind, namespace, name]);
}

/** The objects that a spec applies. */
export function objectsOf({ workload, defaultNamespace }: WorkSpec): ObjectName[] {
  return (workload?.manifests ?? [])
    .map(decodeJson)
    .filter((manifest) => !neverRuns(hookOf(manifest)))
    .map((manifest) => objectNameOf(manifest, defaultNamespace));
}

/** Every id that an agent may know one of the spec's objects by: with its namespace, or as cluster-scoped. */
export function possibleIds(spec: WorkSpec): Set<string> {
  const home = { group: "", kind: "Namespace", namespace: "", name: spec.defaultNamespace || "default" };
  const objects = [...objectsOf(spec), ...(spec.createNamespace ? [home] : [])];
  return new Set(objects.flatMap((object) => [objectId(object), objectId({ ...object, namespace: "" })]));
}
