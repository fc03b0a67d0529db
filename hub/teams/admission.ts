import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { TeamRecord } from "../../proto/gen/spokework/v1/team_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import type { HubState } from "../index/hub-state.js";
import { type Caller, teamOfCaller } from "../model/call-context.js";
import { Refusal } from "../model/refusal.js";
import { visibleProblem } from "./early-checks.js";
import { limitsOf, mayBeOn } from "./record.js";

/**
 * The team that an apply or a preview is for: the caller's own, else the one that the spec names, else the `present`
 * one. So a document without `spec.team` never frees a work from its team's limits.
 */
export function teamFor(
  { teams }: HubState,
  caller: Caller,
  named: string | undefined,
  present: string,
): TeamRecord | undefined {
  const own = teamOfCaller(caller);
  if (own && (named ?? own) !== own)
    throw new Refusal(
      "scope",
      `spec.team is ${quote(named ?? "")}, and ${caller.name} is limited to team ${own}`,
    );
  const name = own || (named ?? present);
  if (name === "") return undefined;
  const team = teams.get(name);
  if (team?.spec) return team;
  throw new SpokeworkError(
    "FailedPrecondition",
    `there is no team ${name}: apply its document, or set spec.team to another team or to ""`,
  );
}

export function requireTeamCluster(state: HubState, team: string, cluster: string): void {
  if (!mayBeOn(state, team, cluster))
    throw new Refusal("scope", `the cluster ${quote(cluster)} is outside team ${team}`);
}

/** Returns a function that throws if the spec visibly leaves a team's limits. It reads the manifests once for a team. */
export function earlyCheck(spec: () => WorkSpec | undefined): (team: TeamRecord | undefined) => void {
  let passed: TeamRecord | undefined;
  return (team) => {
    const visible = team && team !== passed ? spec() : undefined;
    const problem = team && visible && visibleProblem(limitsOf(team), visible);
    if (problem) throw new Refusal("scope", problem);
    passed = team;
  };
}
