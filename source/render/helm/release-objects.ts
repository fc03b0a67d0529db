import { isObject, type JsonObject, textAt } from "../../../shared/base/json.js";
import { clusterScopedKinds } from "../../../shared/validation/cluster-scoped-kinds.js";
import { optionAnnotations } from "../../../shared/work/annotations.js";
import { groupOf } from "../../../shared/work/api-version.js";
import { type Release, releaseAnnotations } from "../../../shared/work/helm-release.js";
import { shown } from "../../manifest/files.js";
import { type Document, parseDocuments } from "../../manifest/read.js";

/** The objects that `helm template` printed, each placed in its template. */
export function parseHelmOutput(output: string): Document[] {
  const [, ...parts] = output.split(/^---\n# Source: (.*)\n/m);
  return parts.flatMap((source, index) =>
    index % 2 === 0 ? parseDocuments(parts[index + 1] ?? "", `${shown(source)} (rendered)`).documents : [],
  );
}

export function identityOf(object: JsonObject): string {
  const name = textAt(object, "metadata", "name");
  return `${groupOf(textAt(object, "apiVersion"))}/${textAt(object, "kind")}/${name}`;
}

/** What is not an object is left for the check of the manifest to refuse. */
function withEntries(object: JsonObject, field: "labels" | "annotations", entries: JsonObject): JsonObject {
  const { metadata } = object;
  const own = isObject(metadata) ? (metadata[field] ?? {}) : undefined;
  if (!isObject(metadata) || !isObject(own)) return object;
  return { ...object, metadata: { ...metadata, [field]: { ...own, ...entries } } };
}

function inNamespace(object: JsonObject, namespace: string): JsonObject {
  const type = `${groupOf(textAt(object, "apiVersion"))}/${textAt(object, "kind")}`;
  const { metadata } = object;
  if (!isObject(metadata) || metadata.namespace || clusterScopedKinds.has(type)) return object;
  return { ...object, metadata: { ...metadata, namespace } };
}

/**
 * Makes of the rendered objects what `helm install` would have sent. `crds` has the identities of those from `crds/`,
 * which belong to no release and are never deleted.
 */
export function asInstalled(
  documents: readonly Document[],
  release: Release,
  defaultNamespace: string,
  crds: ReadonlySet<string>,
): Document[] {
  const installedCrds = new Set<string>();
  return documents.flatMap(({ value, place }) => {
    let object = release.namespace === defaultNamespace ? value : inNamespace(value, release.namespace);
    const identity = identityOf(object);
    if (crds.has(identity)) {
      // Two subcharts may bring the same one, and Helm keeps the first.
      if (installedCrds.has(identity)) return [];
      installedCrds.add(identity);
      object = withEntries(object, "annotations", { [optionAnnotations.prune]: "false" });
    } else if (!textAt(object, "metadata", "annotations", "helm.sh/hook")) {
      object = withEntries(object, "labels", { "app.kubernetes.io/managed-by": "Helm" });
      object = withEntries(object, "annotations", {
        [releaseAnnotations.name]: release.name,
        [releaseAnnotations.namespace]: release.namespace,
      });
    }
    return { value: object, place };
  });
}
