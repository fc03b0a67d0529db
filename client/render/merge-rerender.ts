import { manifestFromBytes } from "../../shared/validation/normalize-manifest.js";
import { manifestDigest, type Variant } from "../../shared/workset/variants.js";

type Objects = Pick<Variant, "manifests" | "generated">;

function entriesOf({ manifests, generated = [] }: Objects): Entry[] {
  return manifests.map((manifest, index) => {
    const { group, kind, namespace, name, hook } = manifestFromBytes(manifest);
    const type = JSON.stringify([group, kind, namespace, hook?.names]);
    return { manifest, type, id: `${type} ${name}`, isGenerated: generated.includes(index) };
  });
}

interface Entry {
  manifest: Uint8Array;
  /** All of the id but the name. */
  type: string;
  id: string;
  isGenerated: boolean;
}

/**
 * What a cluster gets when the same input is rendered again, for other capabilities or to adopt a release. It keeps
 * the objects for which either render generated values, and those that the new render lacks: a missing API must not
 * prune them.
 */
export function mergeRerender(before: Objects, after: Objects): Objects {
  const unpaired = new Set(entriesOf(before));
  const earlier = new Map(Array.from(unpaired, (entry) => [entry.id, entry]));
  const entries = entriesOf(after);
  const listed = new Set(entries.map(({ id }) => id));
  // A Job's name is often generated too.
  const renamed = ({ type }: Entry): Entry | undefined =>
    [...unpaired].find((other) => other.isGenerated && other.type === type && !listed.has(other.id));

  const merged = entries.map((entry) => {
    const twin = earlier.get(entry.id) ?? (entry.isGenerated ? renamed(entry) : undefined);
    if (!twin) return entry;
    unpaired.delete(twin);
    return twin.isGenerated || entry.isGenerated ? { ...twin, isGenerated: true } : entry;
  });
  merged.push(...unpaired);
  const known = new Set(before.manifests.map(manifestDigest));
  // A different order alone must not make a new generation.
  if (merged.every(({ manifest }) => known.has(manifestDigest(manifest)))) return before;
  return {
    manifests: merged.map(({ manifest }) => manifest),
    generated: merged.flatMap(({ isGenerated }, index) => (isGenerated ? index : [])),
  };
}
