import { hash } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import { type WorkSpec, WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { decodeJson, encodeJson, textAt } from "../base/json.js";
import { argoOptions, fluxPrune, helmPolicy, optionAnnotations } from "./annotations.js";
import { specDigest } from "./bundle.js";
import { objectNameOf } from "./object-name.js";
import { annotationsNamed } from "./read-annotations.js";

// An outline is a spec reduced to what decides whether a dropped object is orphaned or pruned: the objects'
// names, a few annotations and a few options. The hub uses it only to pick candidates; the agent's rules
// decide.

const { prune, updateStrategy, actuationMode } = optionAnnotations;
const keepAnnotations = [prune, updateStrategy, actuationMode, helmPolicy, argoOptions, fluxPrune];

interface Outlined {
  kind: string;
  /** The group, the kind and the name. Only the cluster knows whether the namespace counts as well. */
  id: string;
  namespace: string;
  readOnly: boolean;
  bytes: Uint8Array;
}

function outlineManifest(manifest: Uint8Array, defaultNamespace: string): Outlined {
  const object = decodeJson(manifest);
  const apiVersion = textAt(object, "apiVersion");
  const { group, kind, namespace, name } = objectNameOf(object, defaultNamespace);
  const annotations = annotationsNamed(object, keepAnnotations);
  return {
    kind,
    id: JSON.stringify([group, kind, name]),
    namespace,
    readOnly: annotations[updateStrategy] === "ReadOnly",
    bytes: encodeJson({ apiVersion, kind, metadata: { name, namespace, annotations } }),
  };
}

/** Manifests are canonical JSON, so a search of the bytes misses no annotation and saves parsing most. */
function mayBeMarked({ buffer, byteOffset, length }: Uint8Array): boolean {
  const bytes = Buffer.from(buffer, byteOffset, length);
  return keepAnnotations.some((key) => bytes.includes(key));
}

function hasReadOnlyConfig({ manifestConfigs }: WorkSpec): boolean {
  return manifestConfigs.some((config) => config.updateStrategy?.type === "ReadOnly");
}

/** Whether options can keep an object that has no annotation. */
function keepsByRule(spec: WorkSpec): boolean {
  const { propagationPolicy, selectivelyOrphans } = spec.deleteOption ?? {};
  return propagationPolicy === "Orphan" || selectivelyOrphans !== undefined || hasReadOnlyConfig(spec);
}

function outlineManifests(spec: WorkSpec, all: boolean): Outlined[] {
  return (spec.workload?.manifests ?? [])
    .filter((manifest) => all || mayBeMarked(manifest))
    .map((manifest) => outlineManifest(manifest, spec.defaultNamespace));
}

function outline(spec: WorkSpec, manifests: readonly Outlined[]): WorkSpec {
  const { defaultNamespace, createNamespace, deleteOption } = spec;
  const configs = keepsByRule(spec) ? spec.manifestConfigs : [];
  return create(WorkSpecSchema, {
    defaultNamespace,
    createNamespace,
    deleteOption,
    manifestConfigs: configs.map(({ resourceIdentifier, updateStrategy }) => ({
      resourceIdentifier,
      updateStrategy,
    })),
    workload: { manifests: manifests.map(({ bytes }) => bytes) },
  });
}

/**
 * A digest of all that can make this spec orphan an object; empty if nothing can. A change between two specs
 * with the same digest orphans nothing.
 */
export function keepDigest(spec: WorkSpec): string {
  const byRule = keepsByRule(spec);
  const manifests = outlineManifests(spec, byRule);
  if (manifests.length === 0 && !byRule && !spec.createNamespace) return "";
  return hash("sha256", specDigest(outline(spec, manifests)), "base64url").slice(0, 22);
}

/**
 * Outlines both sides of a change. `before` has the objects that the change stops managing and may orphan;
 * `after` has the next spec's objects of the same names. A delete has no `after`.
 */
export function outlineTransition(
  before: WorkSpec,
  after: WorkSpec | undefined,
  orphansAll: boolean,
): { before: WorkSpec; after?: WorkSpec } {
  const byRule = orphansAll || keepsByRule(before);
  if (!after) return { before: outline(before, outlineManifests(before, byRule)) };
  const next = outlineManifests(after, true);
  const listed = new Map(next.map((manifest) => [manifest.namespace + manifest.id, manifest]));
  const [keepsAny, observesAny] = [byRule || keepsByRule(after), hasReadOnlyConfig(after)];
  const candidates = outlineManifests(before, true).filter(({ id, namespace, bytes }) => {
    const successor = listed.get(namespace + id);
    return successor ? observesAny || successor.readOnly : keepsAny || mayBeMarked(bytes);
  });
  const ids = new Set(candidates.map(({ id }) => id));
  const namesakes = next.filter(({ id, kind }) => ids.has(id) || kind === "Namespace");
  return { before: outline(before, candidates), after: outline(after, namesakes) };
}

/** An outline of the objects of a spec that the other one does not list. */
export function withoutObjectsOf(spec: WorkSpec, other: WorkSpec): WorkSpec {
  const listed = new Set(outlineManifests(other, true).map(({ id, namespace }) => namespace + id));
  return outline(
    spec,
    outlineManifests(spec, true).filter(({ id, namespace }) => !listed.has(namespace + id)),
  );
}
