import type { TeamLimits } from "../../proto/gen/spokework/v1/head_pb.js";
import type { ServiceAccountName, WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { matchesGlob } from "../base/glob.js";
import type { ObjectName } from "./object-name.js";

// What a team's works may do. The hub asks early, and the agent again once it knows each kind's scope.
// Each `…Problem` says why the team may not, if it may not.

export function namespaceProblem(team: TeamLimits, namespace: string): string | undefined {
  if (team.namespaces.some((pattern) => matchesGlob(pattern, namespace))) return undefined;
  return `the namespace ${namespace} is outside team ${team.name}`;
}

/** The namespace that the object is in, or that it is. Empty for any other cluster-scoped object. */
export function namespaceOf({ group, kind, namespace, name }: ObjectName): string {
  return group === "" && kind === "Namespace" ? name : namespace;
}

/** The object's namespace must be empty if its kind is cluster-scoped. */
export function objectProblem(team: TeamLimits, object: ObjectName): string | undefined {
  const namespace = namespaceOf(object);
  if (namespace) return namespaceProblem(team, namespace);
  const listed = team.clusterResources.some(
    ({ group, kind }) => matchesGlob(group, object.group) && matchesGlob(kind, object.kind),
  );
  return listed
    ? undefined
    : `${object.kind} is cluster-scoped, and not among the clusterResources of team ${team.name}`;
}

function accountName(account: ServiceAccountName | undefined): string | undefined {
  return account && `${account.namespace}/${account.name}`;
}

/** Whether the executor is the team's service account, or is absent like it. */
export function hasTeamExecutor(team: TeamLimits, { executor }: Pick<WorkSpec, "executor">): boolean {
  return accountName(executor?.subject?.serviceAccount) === accountName(team.serviceAccount);
}

export function executorProblem(
  team: TeamLimits,
  { executor }: Pick<WorkSpec, "executor">,
): string | undefined {
  if (!executor || hasTeamExecutor(team, { executor })) return undefined;
  const own = team.serviceAccount ? `runs as ${accountName(team.serviceAccount)}` : "has no serviceAccount";
  return `team ${team.name} ${own}, and cannot name the executor ${accountName(executor.subject?.serviceAccount)}`;
}

/** Whether a work of one team may take over what a work of the other holds. "" is no team, which may take anything. */
export function mayInherit(heir: string, holder: string): boolean {
  return heir === "" || heir === holder;
}

/** The name of another's work or WorkSet, as the status of a work in `team` may show it. */
export function nameShownTo(team: string, name: string, owner: string): string {
  return mayInherit(team, owner) ? name : "(outside the team)";
}
