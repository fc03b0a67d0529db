import { manifestFromBytes } from "../../shared/validation/normalize-manifest.js";
import type { RenderResult } from "../../shared/workset/workload-source.js";

function idOf(bytes: Uint8Array): string {
  const { group, kind, namespace, name, hook } = manifestFromBytes(bytes);
  return JSON.stringify([group, kind, namespace, name, hook?.names]);
}

/**
 * What a cluster gets when the same input is rendered again, for other capabilities or to adopt a release. It keeps
 * the objects with generated values, and those that the new render lacks: a missing API must not prune them.
 */
export function mergeRerender(
  before: readonly Uint8Array[],
  { manifests, generated }: Pick<RenderResult, "manifests" | "generated">,
): Uint8Array[] {
  const earlier = new Map(before.map((manifest) => [idOf(manifest), manifest]));
  const listed = new Set(manifests.map(idOf));
  return [
    ...manifests.map(
      (manifest, index) => (generated.includes(index) && earlier.get(idOf(manifest))) || manifest,
    ),
    ...before.filter((manifest) => !listed.has(idOf(manifest))),
  ];
}
