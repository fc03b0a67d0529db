import type { TeamLimits } from "../../proto/gen/spokework/v1/head_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { decodeJson } from "../../shared/base/json.js";
import { clusterScopedKinds } from "../../shared/validation/cluster-scoped-kinds.js";
import { hookOf, neverRuns } from "../../shared/work/hooks.js";
import { type ObjectName, objectNameOf } from "../../shared/work/object-name.js";
import {
  executorProblem,
  namespaceOf,
  namespaceProblem,
  objectProblem,
} from "../../shared/work/team-limits.js";

const hasPlaceholder = (...texts: string[]): boolean => texts.some((text) => text.includes("${{"));

/** A kind that is not Kubernetes' own may have either scope, so it is refused only if neither would do. */
function problemOf(team: TeamLimits, object: ObjectName): string | undefined {
  const unscoped = { ...object, namespace: "" };
  const scopes = clusterScopedKinds.has(`${object.group}/${object.kind}`) ? [unscoped] : [object, unscoped];
  if (hasPlaceholder(object.group, object.kind, ...scopes.map(namespaceOf))) return undefined;
  const problems = scopes.map((each) => objectProblem(team, each));
  const title = `${object.kind} ${object.name}`.trim();
  return problems.every(Boolean) ? `${title}: ${problems[0]}` : undefined;
}

/** The first way in which a spec leaves the team's limits, as far as that shows without a cluster. */
export function visibleProblem(team: TeamLimits, spec: WorkSpec): string | undefined {
  const created = spec.createNamespace ? [spec.defaultNamespace || "default"] : [];
  const problem = [...created, ...spec.adoptReleases.map(({ namespace }) => namespace)].reduce(
    (found, namespace) => found ?? namespaceProblem(team, namespace),
    executorProblem(team, spec),
  );
  if (problem) return problem;
  for (const bytes of spec.workload?.manifests ?? []) {
    const manifest = decodeJson(bytes);
    const found = neverRuns(hookOf(manifest))
      ? undefined
      : problemOf(team, objectNameOf(manifest, spec.defaultNamespace));
    if (found) return found;
  }
  return undefined;
}
