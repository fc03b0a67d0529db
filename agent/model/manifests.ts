import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { canonicalJson, decodeJson, type JsonObject, textAt } from "../../shared/base/json.js";
import {
  argoOptions,
  argoWave,
  fluxPrune,
  helmPolicy,
  optionAnnotations,
} from "../../shared/work/annotations.js";
import { splitApiVersion } from "../../shared/work/api-version.js";
import { type Hook, hookOf, numberIn } from "../../shared/work/hooks.js";
import { annotationsNamed } from "../../shared/work/read-annotations.js";
import { type Address, isDefinition, isNamespace } from "../kube/address.js";
import { shortDigest } from "../kube/digest.js";
import { dropExportedFields } from "./exports-not-applied.js";

/** What a manifest says by itself, before the cluster has said what its kind is. */
export interface Manifest extends Omit<Address, "resource"> {
  ordinal: number;
  bytes: Uint8Array;
  /** For an export, the manifest with the fields of its old cluster, which `bytes` lacks. */
  written?: Uint8Array;
  /** Of the content. Options are no part of it, so setting one never runs an apply-once object again. */
  digest: string;
  /** The annotations that steer its handling, ours and those of other tools. */
  options: Readonly<Record<string, string>>;
  /** For a CRD, the "group/Kind" that it defines. */
  defines?: string;
  /** The namespace of `createNamespace`, which is never pruned. */
  isWorkNamespace: boolean;
  hook?: Hook;
  /** For a hook without a name. */
  generateName?: string;
  /** Argo CD's sync wave. It is not among the options, whose digest would make an upgraded agent write the object. */
  syncWave?: number;
}

const ownOptions: readonly string[] = Object.values(optionAnnotations);
const allOptions = [...ownOptions, helmPolicy, argoOptions, fluxPrune];

export function optionsOf(object: JsonObject): Readonly<Record<string, string>> {
  return annotationsNamed(object, allOptions);
}

function contentDigest(object: JsonObject, bytes: Uint8Array, options: Manifest["options"]): string {
  if (!ownOptions.some((key) => key in options)) return shortDigest(bytes);
  const { annotations, ...metadata } = object.metadata as JsonObject;
  const kept = Object.entries(annotations as JsonObject).filter(([key]) => !ownOptions.includes(key));
  if (kept.length > 0) metadata.annotations = Object.fromEntries(kept);
  return shortDigest(canonicalJson({ ...object, metadata }));
}

function readManifest(bytes: Uint8Array, ordinal: number): Manifest {
  const object = decodeJson(bytes) as JsonObject;
  const options = optionsOf(object);
  // Of the manifest as it was written, so that what is dropped from it never runs an apply-once object again.
  const digest = contentDigest(object, bytes, options);
  const exported = dropExportedFields(object);
  const manifest: Manifest = {
    kind: textAt(object, "kind"),
    ...splitApiVersion(textAt(object, "apiVersion")),
    namespace: textAt(object, "metadata", "namespace"),
    name: textAt(object, "metadata", "name"),
    ordinal,
    bytes: exported ? Buffer.from(canonicalJson(object)) : bytes,
    digest,
    options,
    isWorkNamespace: false,
    hook: hookOf(object),
    syncWave: numberIn(object, argoWave),
  };
  if (!manifest.name) manifest.generateName = textAt(object, "metadata", "generateName");
  if (exported) manifest.written = bytes;
  if (isDefinition(manifest)) {
    manifest.defines = `${textAt(object, "spec", "group")}/${textAt(object, "spec", "names", "kind")}`;
  }
  return manifest;
}

/** The namespace of `createNamespace`: the work's own manifest for it if there is one, with the managed metadata. */
function workNamespace(spec: WorkSpec, name: string, listed: Manifest | undefined): Manifest {
  const object = listed
    ? (decodeJson(listed.bytes) as JsonObject)
    : { apiVersion: "v1", kind: "Namespace", metadata: { name } };
  const metadata = object.metadata as JsonObject;
  for (const part of ["labels", "annotations"] as const) {
    const managed = spec.managedNamespaceMetadata?.[part] ?? {};
    if (Object.keys(managed).length > 0) metadata[part] = { ...(metadata[part] as JsonObject), ...managed };
  }
  return {
    ...readManifest(Buffer.from(canonicalJson(object)), listed?.ordinal ?? -1),
    isWorkNamespace: true,
  };
}

export function readManifests(spec: WorkSpec): Manifest[] {
  const manifests = (spec.workload?.manifests ?? []).map(readManifest);
  if (!spec.createNamespace) return manifests;
  const name = spec.defaultNamespace || "default";
  const listed = manifests.find(
    (manifest) => isNamespace(manifest) && manifest.name === name && !manifest.hook,
  );
  const namespace = workNamespace(spec, name, listed);
  return listed ? manifests.with(listed.ordinal, namespace) : [...manifests, namespace];
}
