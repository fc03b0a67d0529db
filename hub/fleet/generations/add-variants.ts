import {
  contentDigest,
  selectVariant,
  type VariantSet,
  type VariantTarget,
  variantSet,
} from "../../../shared/workset/variants.js";

export interface AddedVariants {
  set: VariantSet;
  /** The clusters that could not be given the generation before. */
  served: string[];
}

/**
 * A generation's variants with those of another apply of the same spec. Undefined if they contradict each other,
 * which takes a new generation. Where both were rendered from the same input, the stored one stays, whatever the
 * chart has generated this time.
 */
export function addVariants(
  stored: VariantSet,
  given: VariantSet,
  targetOf: (cluster: string) => VariantTarget,
): AddedVariants | undefined {
  const assignments = new Map(stored.assignments);
  const served: string[] = [];
  for (const [cluster, next] of given.assignments) {
    const { key, inputDigest, capabilitiesDigest } = next.variant;
    const present = selectVariant(stored, key, targetOf(cluster));
    const sameKey = present?.variant ?? stored.shared.get(key)?.[0];
    if (sameKey && sameKey.inputDigest !== inputDigest) return undefined;

    const sameCapabilities = present?.variant.capabilitiesDigest === capabilitiesDigest;
    if (present && contentDigest(present.variant) !== contentDigest(next.variant)) {
      // A signature holds only for the variant that it came with.
      if (sameCapabilities && !next.signature) continue;
      return undefined;
    }
    const signedAnew = Boolean(next.signedDigest) && next.signedDigest !== present?.signedDigest;
    if (!present || signedAnew) served.push(cluster);
    if (!sameCapabilities || signedAnew) assignments.set(cluster, next);
  }
  const changed = [...assignments].some(([cluster, each]) => each !== stored.assignments.get(cluster));
  return { served, set: changed ? variantSet(assignments, [...stored.shared.values()].flat()) : stored };
}
