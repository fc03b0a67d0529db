import { createHash } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import {
  type Assignment as AssignmentMessage,
  type Variant as VariantMessage,
  type Variants,
  VariantsSchema,
} from "../../proto/gen/spokework/v1/variant_pb.js";
import { badInput } from "../base/errors.js";
import { limits, pastLimit } from "../work/limits.js";

/** The result of one render. variant.proto explains the fields. */
export interface Variant
  extends Pick<
    VariantMessage,
    "key" | "inputDigest" | "capabilitiesDigest" | "cluster" | "signature" | "adopting"
  > {
  manifests: readonly Uint8Array[];
  generated?: number[];
}

/** The variant that a cluster gets. */
export interface Assignment extends Partial<Pick<AssignmentMessage, "signature" | "signedDigest">> {
  variant: Variant;
}

/** The variants of one generation. */
export interface VariantSet {
  /** By cluster. */
  assignments: ReadonlyMap<string, Assignment>;
  /** The variants that any cluster with their key may get, by key. */
  shared: ReadonlyMap<string, readonly Variant[]>;
}

/** What selects a cluster's variant, beside its key. */
export interface VariantTarget {
  name: string;
  capabilitiesDigest?: string;
  /** The capabilities that the cluster's present variant was rendered with. */
  heldCapabilitiesDigest?: string;
}

const digests = new WeakMap<object, string>();

export function manifestDigest(manifest: Uint8Array): string {
  const digest = digests.get(manifest) ?? createHash("sha256").update(manifest).digest("hex");
  digests.set(manifest, digest);
  return digest;
}

/** Equal for variants with the same manifests in the same order. */
export function contentDigest({ manifests }: Pick<Variant, "manifests">): string {
  const digest =
    digests.get(manifests) ?? createHash("sha256").update(manifests.map(manifestDigest).join()).digest("hex");
  digests.set(manifests, digest);
  return digest;
}

/** `unassigned` are shared variants to keep although no cluster is assigned to them. */
export function variantSet(
  assignments: ReadonlyMap<string, Assignment>,
  unassigned: readonly Variant[] = [],
): VariantSet {
  const shared = new Map<string, Variant[]>();
  for (const variant of [...unassigned, ...Array.from(assignments.values(), ({ variant }) => variant)]) {
    const known = shared.get(variant.key) ?? [];
    if (variant.cluster || known.some((other) => other.capabilitiesDigest === variant.capabilitiesDigest))
      continue;
    shared.set(variant.key, [...known, variant]);
  }
  return { assignments, shared };
}

/**
 * The variant for a cluster whose placeholders have the values of `key`. Capabilities choose only among shared
 * variants, for a cluster that has none yet. So a change of capabilities never moves a cluster to another variant.
 */
export function selectVariant(set: VariantSet, key: string, cluster: VariantTarget): Assignment | undefined {
  const assignment = set.assignments.get(cluster.name);
  if (assignment?.variant.key === key) return assignment;
  for (const wanted of ["", cluster.heldCapabilitiesDigest, cluster.capabilitiesDigest]) {
    const variant = set.shared.get(key)?.find(({ capabilitiesDigest }) => capabilitiesDigest === wanted);
    if (variant) return { variant };
  }
  return undefined;
}

/** The form that is sent and stored. Equal sets give equal messages. */
export function encodeVariants({ assignments, shared }: VariantSet): Variants {
  const manifests: Uint8Array[] = [];
  const manifestIndexes = new Map<string, number>();
  const variantIndexes = new Map<string, number>();

  function addManifest(manifest: Uint8Array): number {
    const digest = manifestDigest(manifest);
    const index = manifestIndexes.get(digest) ?? manifests.push(manifest) - 1;
    manifestIndexes.set(digest, index);
    return index;
  }

  const variants: (Omit<Variant, "manifests"> & { manifests: number[] })[] = [];
  function addVariant(variant: Variant): number {
    const id = [variant.key, variant.capabilitiesDigest, variant.cluster, contentDigest(variant)].join();
    const index =
      variantIndexes.get(id) ??
      variants.push({ ...variant, manifests: variant.manifests.map(addManifest) }) - 1;
    variantIndexes.set(id, index);
    return index;
  }

  const byKey = <Value>(map: ReadonlyMap<string, Value>): [string, Value][] =>
    [...map].sort(([a], [b]) => (a < b ? -1 : 1));
  for (const [, list] of byKey(shared)) for (const variant of list) addVariant(variant);
  const encoded = byKey(assignments).map(([cluster, { variant, signature, signedDigest }]) => ({
    cluster,
    variant: addVariant(variant),
    signature,
    signedDigest,
  }));
  if (sizeOf(manifests) > limits.workBytes) {
    throw badInput("the variants are too large: the limit is 32 MiB of distinct objects for all clusters");
  }
  return create(VariantsSchema, { manifests, variants, assignments: encoded });
}

function sizeOf(manifests: readonly Uint8Array[]): number {
  return manifests.reduce((sum, { length }) => sum + length, 0);
}

/** Throws on a message whose parts do not fit together. */
export function decodeVariants(message: Variants): VariantSet {
  const variants = message.variants.map((variant, position): Variant => {
    const place = `variants.variants[${position}]`;
    const manifests = variant.manifests.map((index) => {
      const manifest = message.manifests[index];
      if (!manifest) throw badInput(`${place}: there is no manifest ${index}`);
      return manifest;
    });
    if (sizeOf(manifests) > limits.workBytes) throw badInput(`${place}: ${pastLimit.workBytes}`);
    const { key, inputDigest, capabilitiesDigest, cluster, signature, adopting, generated } = variant;
    return { key, inputDigest, capabilitiesDigest, cluster, signature, adopting, generated, manifests };
  });
  const assignments = new Map<string, Assignment>();
  for (const [
    position,
    { cluster, variant: index, signature, signedDigest },
  ] of message.assignments.entries()) {
    const place = `variants.assignments[${position}]`;
    const variant = variants[index];
    if (!variant) throw badInput(`${place}: there is no variant ${index}`);
    if (variant.cluster && variant.cluster !== cluster)
      throw badInput(`${place}: variant ${index} is for ${variant.cluster} alone`);
    if (assignments.has(cluster)) throw badInput(`${place}: ${cluster} has two variants`);
    assignments.set(cluster, { variant, signature, signedDigest });
  }
  return variantSet(assignments, variants);
}
