import type { Issuer, LoginRequest, RoleRule } from "../../proto/gen/spokework/v1/login_pb.js";
import type { LabelSelector } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { TeamRecord } from "../../proto/gen/spokework/v1/team_pb.js";
import { badInput } from "../../shared/base/errors.js";
import { matchesGlob } from "../../shared/base/glob.js";
import { quote } from "../../shared/base/suggest.js";
import { Refusal } from "../model/refusal.js";
import { claimValues, groupsOf, nameOf, type VerifiedToken } from "./token-claims.js";

/** A role that a token's holder may have. A certificate carries one grant. */
export interface Grant {
  role: string;
  /** Empty for none. */
  team: string;
  clusterSelector?: LabelSelector;
}

const groupsShown = 20;

const rankOf = (role: string): number => ["viewer", "previewer", "editor", "admin"].indexOf(role);
const breadthOf = ({ team, clusterSelector }: Grant): number => (team ? 0 : clusterSelector ? 1 : 2);

function matchesRule(token: VerifiedToken, { group, claims }: RoleRule): boolean {
  return (
    (!group || groupsOf(token).includes(group)) &&
    Object.entries(claims).every(([name, pattern]) =>
      claimValues(token, name).some((value) => matchesGlob(pattern, value)),
    )
  );
}

/** The groups as a Team names them. A name belongs to the issuer with the longest prefix of it, and to no other. */
function teamGroupsOf(token: VerifiedToken, issuers: readonly Issuer[]): string[] {
  const own = token.issuer.teamGroupPrefix;
  const longer = issuers.map((each) => each.teamGroupPrefix).filter((prefix) => prefix.length > own.length);
  return groupsOf(token)
    .map((group) => own + group)
    .filter((group) => !longer.some((prefix) => group.startsWith(prefix)));
}

/** All that the issuer's rules and the Teams' members grant. A team that does not exist grants nothing. */
export function grantsOf(
  token: VerifiedToken,
  issuers: readonly Issuer[],
  teams: readonly TeamRecord[],
): Grant[] {
  const exists = (team: string): boolean => teams.some(({ name, spec }) => spec && name === team);
  const groups = teamGroupsOf(token, issuers);
  return [
    ...token.issuer.roles.filter((rule) => matchesRule(token, rule) && (!rule.team || exists(rule.team))),
    ...teams.flatMap(({ name, spec }) =>
      (spec?.members ?? []).flatMap(({ group, role }) =>
        groups.includes(group) ? { role, team: name } : [],
      ),
    ),
  ];
}

export function teamsIn(grants: readonly Grant[]): string[] {
  return [...new Set(grants.map(({ team }) => team).filter(Boolean))].sort();
}

function noGrant(token: VerifiedToken): Refusal {
  const groups = groupsOf(token);
  const listed =
    groups.slice(0, groupsShown).map(quote).join(", ") + (groups.length > groupsShown ? ", …" : "");
  return new Refusal(
    "no_role",
    `${nameOf(token)} has no role on this hub: no rule and no Team matches the token, which has ` +
      `the subject ${quote(token.subject)} and ${listed ? `the groups ${listed}` : "no groups"}`,
  );
}

/**
 * The grant with the highest role, and of those the widest, and of those the first. A role that is asked for
 * lowers the higher ones to it.
 */
export function chooseGrant(
  token: VerifiedToken,
  grants: readonly Grant[],
  { role, team }: Pick<LoginRequest, "role" | "team">,
): Grant {
  if (grants.length === 0) throw noGrant(token);
  const fitting = grants
    .filter((grant) => (!team || grant.team === team) && rankOf(grant.role) >= rankOf(role))
    .map((grant) => ({ ...grant, role: role || grant.role }))
    .sort((a, b) => rankOf(b.role) - rankOf(a.role) || breadthOf(b) - breadthOf(a));
  const [best] = fitting;
  if (!best) {
    const held = new Set(grants.map((grant) => `${grant.role}${grant.team && ` in ${grant.team}`}`));
    const wanted = `${role || "a member"}${team && ` in ${team}`}`;
    throw new Refusal("no_role", `${nameOf(token)} is not ${wanted}, only ${[...held].join(", ")}`);
  }
  // What is applied belongs to the certificate's team, so the hub does not guess.
  const equals = teamsIn(fitting.filter((grant) => grant.role === best.role));
  if (best.team && equals.length > 1)
    throw badInput(`${nameOf(token)} is ${best.role} in ${equals.join(", ")}: choose one with --team`);
  return best;
}
