import { optionAnnotations } from "../../shared/work/annotations.js";
import { isDefinition, isNamespace } from "../kube/address.js";
import type { Manifest } from "./manifests.js";

function declaredWave({ options, syncWave }: Manifest): number | undefined {
  const own = options[optionAnnotations.wave];
  return own === undefined ? syncWave : Number(own);
}

export function firstWaveOf(manifests: readonly Manifest[]): number {
  return manifests.reduce((least, manifest) => Math.min(least, declaredWave(manifest) ?? 0), 0);
}

/** A Namespace or a CRD that names no wave is in the first, because the objects of any wave may need it. */
export function waveOf(manifest: Manifest, firstWave: number): number {
  return declaredWave(manifest) ?? (isNamespace(manifest) || isDefinition(manifest) ? firstWave : 0);
}
