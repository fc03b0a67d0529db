import { type JsonObject, textAt } from "../../../shared/base/json.js";
import type { Field } from "../field.js";

export interface WorkInWave {
  work: JsonObject;
  wave: number;
}

export function readWave(application: Field): number {
  const field = application.get("metadata", "annotations", "argocd.argoproj.io/sync-wave");
  const text = field.text() || "0";
  if (!/^[-+]?\d+$/.test(text)) throw field.invalid("expected a whole number");
  return Number(text);
}

/** In an app of apps, waves order the Applications. Each work comes to depend on its cluster's previous wave. */
export function addDependencies(works: WorkInWave[]): void {
  const clusterOf = (work: JsonObject): string => textAt(work, "metadata", "namespace");
  for (const { work, wave } of works) {
    const earlier = works.filter((other) => other.wave < wave && clusterOf(other.work) === clusterOf(work));
    const previous = Math.max(...earlier.map((other) => other.wave));
    const dependsOn = earlier
      .filter((other) => other.wave === previous)
      .map((other) => ({ name: textAt(other.work, "metadata", "name") }));
    if (dependsOn.length > 0) work.spec = { dependsOn, ...(work.spec as JsonObject) };
  }
}
