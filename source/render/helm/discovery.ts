import type { ApiKind } from "../../../proto/gen/spokework/v1/variant_pb.js";
import { type JsonObject, listAt, textAt, valueAt } from "../../../shared/base/json.js";
import { apiVersionOf } from "../../../shared/work/api-version.js";

export type Kind = Pick<ApiKind, "group" | "version" | "kind" | "resource" | "namespaced">;

/** The kinds that a CustomResourceDefinition serves; none for another object. */
export function kindsDefinedBy(object: JsonObject): Kind[] {
  if (textAt(object, "kind") !== "CustomResourceDefinition") return [];
  return listAt(object, "spec", "versions")
    .filter((version) => valueAt(version, "served") !== false)
    .map((version) => ({
      group: textAt(object, "spec", "group"),
      version: textAt(version, "name"),
      kind: textAt(object, "spec", "names", "kind"),
      resource: textAt(object, "spec", "names", "plural"),
      namespaced: textAt(object, "spec", "scope") !== "Cluster",
    }));
}

/** The kinds that Helm's error says the cluster lacks. Their plural and scope are guesses, which no output shows. */
export function unmappedKinds(stderr: string): Kind[] {
  const found = stderr.matchAll(/no matches for kind "(\w+)" in version "(?:([\w.-]+)\/)?(\w+)"/g);
  return Array.from(found, ([, kind = "", group = "", version = ""]) => ({
    ...{ group, version, kind },
    resource: `${kind.toLowerCase()}s`,
    namespaced: true,
  }));
}

/** The first of each kind. */
export function distinctKinds(kinds: readonly Kind[]): Kind[] {
  const byName = new Map(kinds.toReversed().map((kind) => [`${apiVersionOf(kind)}/${kind.kind}`, kind]));
  return [...byName.values()].reverse();
}

function groupedBy(kinds: readonly Kind[], field: "group" | "version"): [string, Kind[]][] {
  const groups = new Map<string, Kind[]>();
  for (const kind of kinds) if (!groups.get(kind[field])?.push(kind)) groups.set(kind[field], [kind]);
  return [...groups];
}

const verbs = ["get", "list"];

export const aggregatedType = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/** The answer to `/api` or `/apis` that lists every kind at once. */
export function aggregatedDiscovery(kinds: readonly Kind[]): JsonObject {
  const items = groupedBy(kinds, "group").map(([group, ofGroup]) => ({
    metadata: { name: group },
    versions: groupedBy(ofGroup, "version").map(([version, ofVersion]) => ({
      version,
      freshness: "Current",
      resources: ofVersion.map(({ kind, resource, namespaced }) => ({
        resource,
        singularResource: kind.toLowerCase(),
        responseKind: { group, version, kind },
        scope: namespaced ? "Namespaced" : "Cluster",
        verbs,
      })),
    })),
  }));
  return { apiVersion: "apidiscovery.k8s.io/v2", kind: "APIGroupDiscoveryList", metadata: {}, items };
}

/** The answer to `/api/v1` or `/apis/GROUP/VERSION`. */
export function resourceList(groupVersion: string, kinds: readonly Kind[]): JsonObject {
  const resources = kinds
    .filter((kind) => apiVersionOf(kind) === groupVersion)
    .map(({ kind, resource, namespaced }) => ({ name: resource, kind, namespaced, verbs }));
  return { apiVersion: "v1", kind: "APIResourceList", groupVersion, resources };
}
