import { distance } from "fastest-levenshtein";
import { badInput } from "../../shared/base/errors.js";
import { type JsonObject, textAt } from "../../shared/base/json.js";
import { quote, suggest } from "../../shared/base/suggest.js";
import { annotationPrefix } from "../../shared/validation/option-annotations.js";
import { lastAppliedAnnotation } from "../../shared/work/annotations.js";
import { expectObject, expectString, refuseUnknownFields, stringMap } from "./message.js";

export const apiVersion = "spokework.dev/v1";
export const ocmApiVersion = "work.open-cluster-management.io/v1";

export const kinds = ["ManifestWork", "Cluster", "WorkSet", "Team", "Notifier"] as const;
export type Kind = (typeof kinds)[number];

/** The metadata that each kind takes. */
export const metadataFields: Record<Kind, readonly string[]> = {
  ManifestWork: ["name", "namespace", "labels", "annotations"],
  Notifier: ["name"],
  Cluster: ["name", "labels"],
  WorkSet: ["name", "labels", "annotations"],
  Team: ["name"],
};

/** What a hub, ours or OCM's, adds to the metadata. It is passed over, so that `get -o yaml` can be applied. */
export const serverMetadata = [
  "uid",
  "generation",
  "resourceVersion",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "finalizers",
  "generateName",
  "managedFields",
  "ownerReferences",
  "selfLink",
];

/** Which of our documents this is; undefined for a plain manifest. */
export function kindOf(document: JsonObject): Kind | undefined {
  const version = textAt(document, "apiVersion");
  const kind = textAt(document, "kind");
  // OCM's other kinds, such as ManifestWorkReplicaSet, are objects like any other.
  const ocm = version.startsWith("work.open-cluster-management.io/") && distance(kind, "ManifestWork") <= 2;
  if (!ocm && !/^spokework(\.\w+)?(\/|$)/i.test(version)) return undefined;
  const expected = ocm ? ocmApiVersion : apiVersion;
  if (version !== expected)
    throw badInput(`unknown apiVersion ${quote(version)}; this version reads ${expected}`);
  const known = kinds.find((name) => name === kind);
  if (!known) throw badInput(`unknown kind ${quote(kind)} of ${expected}; ${suggest(kind, kinds)}`);
  return known;
}

export interface Metadata {
  name: string;
  namespace: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

/** Checks all of a document that is not under `spec`. */
export function readMetadata(document: JsonObject, kind: Kind): Metadata {
  refuseUnknownFields(document, ["apiVersion", "kind", "metadata", "spec", "status"], "");
  const own = Object.entries(expectObject(document.metadata, "metadata")).filter(
    ([key, value]) => value !== null && !serverMetadata.includes(key),
  );
  const metadata = Object.fromEntries(own);
  refuseUnknownFields(metadata, metadataFields[kind], `the metadata of a ${kind}`);
  // The last-applied copy of a ManifestWork holds its Secrets in plain text.
  const { [lastAppliedAnnotation]: _copy, ...annotations } = stringMap(
    metadata.annotations,
    "metadata.annotations",
  );
  const option = Object.keys(annotations).find((key) => key.toLowerCase().startsWith(annotationPrefix));
  if (option) {
    throw badInput(
      `the annotation ${quote(option)} has no effect on a ${kind}; put it on a manifest, or use a field of spec`,
    );
  }
  return {
    name: expectString(metadata.name ?? "", "metadata.name"),
    namespace: expectString(metadata.namespace ?? "", "metadata.namespace"),
    labels: stringMap(metadata.labels, "metadata.labels"),
    annotations,
  };
}
