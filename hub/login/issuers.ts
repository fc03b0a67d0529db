import { X509Certificate } from "node:crypto";
import type { Issuer, RoleRule } from "../../proto/gen/spokework/v1/login_pb.js";
import { parseDuration } from "../../shared/base/duration.js";
import { at, badInput } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import { secureUrl } from "../../shared/net/secure-url.js";
import { formatSelector } from "../../shared/work/selector.js";

/** A certificate outlives a change at the provider, so this is how long a leaver may keep access. */
const longestLifetime = "24h";

function checkedRule(rule: RoleRule, { groupsClaim }: Issuer): RoleRule {
  const { group, claims, role, team } = rule;
  // Anyone can get a token from a public issuer, such as a CI service, for any audience.
  if (!group && Object.keys(claims).length === 0)
    throw badInput("name a group or claims, or everyone who has an account at the issuer would get the role");
  if (group && !groupsClaim) throw badInput("a group needs the issuer's groupsClaim");
  if (team && role === "admin") throw badInput("an admin cannot be limited to a team");
  const clusterSelector = formatSelector(rule.clusterSelector) ? rule.clusterSelector : undefined;
  if (team && clusterSelector) throw badInput("give a team or a clusterSelector, not both");
  return { ...rule, clusterSelector };
}

function withDefaults(issuer: Issuer): Issuer {
  const { clientId, audiences, scopes } = issuer;
  return {
    ...issuer,
    audiences: clientId ? [clientId, ...audiences] : audiences,
    scopes: [...new Set(["openid", ...(scopes.length > 0 ? scopes : ["email", "profile"])])],
    groupsClaim: issuer.groupsClaim || (clientId ? "groups" : ""),
    lifetime: issuer.lifetime || (clientId ? "8h" : "1h"),
  };
}

function checkCertificate(pem: string): void {
  try {
    new X509Certificate(pem);
  } catch {
    throw badInput("it is not a certificate in PEM");
  }
}

function checkedIssuer(written: Issuer, path: string): Issuer {
  const issuer = withDefaults(written);
  const { url, jwksUrl, ca, audiences, lifetime, redirectPort, roles } = issuer;
  const { search, hash, pathname } = at(`${path}.url`, () => secureUrl(url));
  if (search || hash || pathname.includes("/.well-known/"))
    throw badInput(`${path}.url: give the issuer as its tokens name it, without a query or /.well-known/`);
  if (jwksUrl) at(`${path}.jwksUrl`, () => secureUrl(jwksUrl));
  if (ca) at(`${path}.ca`, () => checkCertificate(ca));
  if (audiences.length === 0) throw badInput(`${path}: give a clientId for people, or audiences for CI jobs`);
  if (redirectPort > 65_535) throw badInput(`${path}.redirectPort: ${redirectPort} is not a port`);
  if (parseDuration(lifetime) < 1000 || parseDuration(lifetime) > parseDuration(longestLifetime))
    throw badInput(`${path}.lifetime: ${lifetime} is not between 1s and ${longestLifetime}`);
  return {
    ...issuer,
    roles: roles.map((rule, index) => at(`${path}.roles[${index}]`, () => checkedRule(rule, issuer))),
  };
}

/** Checks what the proto's rules cannot say, and fills in the defaults. It contacts no issuer. */
export function checkedIssuers(written: readonly Issuer[]): Issuer[] {
  const issuers = written.map((issuer, index) => checkedIssuer(issuer, `issuers[${index}]`));
  for (const [index, issuer] of issuers.entries()) {
    for (const earlier of issuers.slice(0, index)) {
      const twice = (["name", "url"] as const).find((field) => earlier[field] === issuer[field]);
      if (twice) throw badInput(`issuers[${index}].${twice}: ${quote(issuer[twice])} is listed twice`);
      if (earlier.groupsClaim && issuer.groupsClaim && earlier.teamGroupPrefix === issuer.teamGroupPrefix) {
        throw badInput(
          `issuers[${index}].teamGroupPrefix must differ from that of ${earlier.name}, ` +
            "or the groups of one would pass for the other's in a Team's members",
        );
      }
    }
  }
  return issuers;
}
