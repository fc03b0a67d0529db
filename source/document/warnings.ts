import type { ResourceIdentifier, WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { matchesGlob } from "../../shared/base/glob.js";
import { clusterScopedKinds } from "../../shared/validation/cluster-scoped-kinds.js";
import { type Manifest, manifestFromBytes } from "../../shared/validation/normalize-manifest.js";
import { describeHook, hooksOf, neverRuns } from "../../shared/work/hooks.js";

/** One line for each hook that stays in the spec and is never applied. */
export function skippedHookWarnings(spec: WorkSpec | undefined): string[] {
  return hooksOf(spec).flatMap(({ manifest, hook }) =>
    neverRuns(hook) ? `skipped ${describeHook(manifest, hook)}` : [],
  );
}

/** Options that OCM accepts, and so we do, but that will not do what their author meant. */
export function specWarnings(spec: WorkSpec): string[] {
  const warnings: string[] = [];
  const byName = new Map<string, Manifest[]>();
  const manifests = (spec.workload?.manifests ?? []).map(manifestFromBytes);
  for (const manifest of manifests) {
    if (!byName.get(manifest.name)?.push(manifest)) byName.set(manifest.name, [manifest]);
  }
  warnings.push(...skippedHookWarnings(spec));
  const seen = new Set<string>();
  for (const [index, { resourceIdentifier: id }] of spec.manifestConfigs.entries()) {
    if (!id) continue;
    const field = `spec.manifestConfigs[${index}]`;
    const candidates = id.name.includes("*") ? manifests : (byName.get(id.name) ?? []);
    if (!candidates.some((manifest) => mayMatch(id, manifest, spec.defaultNamespace || "default"))) {
      warnings.push(
        `${field} matches no manifest; check its group, resource (a lower-case plural), namespace and name`,
      );
    } else if (seen.size === seen.add(JSON.stringify([id.group, id.resource, id.namespace, id.name])).size) {
      warnings.push(
        `${field} has no effect: an earlier entry has the same resourceIdentifier, and the first wins`,
      );
    }
  }
  const completes = spec.manifestConfigs.some(({ conditionRules }) =>
    conditionRules.some(({ condition }) => condition === "Complete"),
  );
  if (spec.deleteOption?.ttlSecondsAfterFinished !== undefined && !completes) {
    warnings.push("spec.deleteOption.ttlSecondsAfterFinished has no effect: no condition rule sets Complete");
  }
  return warnings;
}

/** Only a cluster knows a kind's plural, and the scope of a custom one. */
function mayMatch(
  id: ResourceIdentifier,
  { group, kind, namespace, name }: Manifest,
  defaultNamespace: string,
): boolean {
  const clusterScoped = clusterScopedKinds.has(`${group}/${kind}`);
  const builtIn = !group.includes(".") || group.endsWith(".k8s.io");
  const namespaces = clusterScoped
    ? [""]
    : builtIn
      ? [namespace || defaultNamespace]
      : [namespace || defaultNamespace, ""];
  const plural = builtIn
    ? id.resource.startsWith(kind.toLowerCase().slice(0, -1)) && id.resource.endsWith("s")
    : id.resource === id.resource.toLowerCase();
  return (
    (plural || id.resource.includes("*")) &&
    matchesGlob(id.group, group) &&
    matchesGlob(id.name, name) &&
    namespaces.some((candidate) => matchesGlob(id.namespace, candidate))
  );
}
