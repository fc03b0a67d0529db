import { X509Certificate } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { TeamRecordSchema } from "../../proto/gen/spokework/v1/team_pb.js";
import { messageOf } from "../../shared/base/errors.js";
import type { JsonObject } from "../../shared/base/json.js";
import { generateKey, publicKeyOf } from "../../shared/identity/key-pair.js";
import { formatSelector, parseSelector } from "../../shared/work/selector.js";
import { createAuthority, issueClientCertificate } from "../identity/authority.js";
import { newClaims, readClaims } from "../model/claims.js";
import { chooseGrant, grantsOf } from "./grants.js";
import { issuerWith, tokenWith } from "./token.fixture.js";
import { nameOf } from "./token-claims.js";

const company = issuerWith({
  roles: [
    { group: "platform", role: "admin" },
    { group: "staff", role: "viewer" },
    { group: "edge", role: "editor", clusterSelector: parseSelector("tier=edge") },
    { claims: { repository: "example/*", protected: "true" }, role: "editor", team: "shop" },
    { claims: { repository: "example/old" }, role: "editor", team: "deleted" },
    { claims: { email: "*@example.com" }, role: "previewer" },
    { claims: { "/kubernetes.io/namespace": "ci" }, role: "editor" },
  ],
});
const partner = issuerWith({ name: "partner", teamGroupPrefix: "partner:" });
const team = (name: string, ...members: [string, string][]) =>
  create(TeamRecordSchema, { name, spec: { members: members.map(([group, role]) => ({ group, role })) } });
const teams = [
  team("shop", ["shop", "editor"], ["support", "viewer"], ["partner:agency", "editor"]),
  team("bank", ["bank", "editor"]),
  create(TeamRecordSchema, { name: "deleted" }),
];

function outcome(claims: JsonObject, wanted = {}, issuer = company): string {
  const token = tokenWith(claims, issuer);
  try {
    const grant = chooseGrant(token, grantsOf(token, [company, partner], teams), {
      role: "",
      team: "",
      ...wanted,
    });
    return [grant.role, grant.team, formatSelector(grant.clusterSelector)].filter(Boolean).join(" ");
  } catch (error) {
    return messageOf(error).replace(/^\w+:\S+ (has no role).*/, "$1");
  }
}

test.each<[JsonObject, object, string]>([
  [{ groups: ["staff", "platform"] }, {}, "admin"],
  [{ groups: "staff" }, {}, "viewer"],
  [{ groups: ["staff", "shop"] }, {}, "editor shop"],
  [{ groups: ["staff", "shop"] }, { role: "viewer" }, "viewer"],
  [{ groups: ["shop", "edge"] }, {}, "editor tier=edge"],
  [{ groups: ["platform", "support"] }, { team: "shop" }, "viewer shop"],
  [{ groups: ["support", "bank"] }, {}, "editor bank"],
  [{ groups: ["shop", "bank"] }, {}, "company:u1 is editor in bank, shop: choose one with --team"],
  [{ groups: ["shop"] }, { team: "bank" }, "company:u1 is not a member in bank, only editor in shop"],
  [{ groups: ["shop"] }, { role: "admin" }, "company:u1 is not admin, only editor in shop"],
  [{ groups: ["Platform", "plat*"] }, {}, "has no role"],
  [{ repository: "example/a", protected: true }, {}, "editor shop"],
  [{ repository: "example/a" }, {}, "has no role"],
  [{ repository: "not-example/a", protected: true }, {}, "has no role"],
  [{ repository: "example/old" }, {}, "has no role"],
  [{ email: "a@example.com" }, {}, "previewer"],
  [{ email: "a@example.com", email_verified: false }, {}, "has no role"],
  [{ "kubernetes.io": { namespace: "ci" } }, {}, "editor"],
])("a token with %j that asks for %j gets: %s", (claims, wanted, expected) => {
  expect(outcome(claims, wanted)).toBe(expected);
});

test("one issuer's groups never pass for another's in a Team", () => {
  expect(outcome({ groups: ["agency"] }, {}, partner)).toBe("editor shop");
  expect(outcome({ groups: ["shop"] }, {}, partner)).toBe("has no role");
  expect(outcome({ groups: ["partner:agency"] })).toBe("has no role");
  expect(outcome({ groups: ["shop"] }, {}, issuerWith({ clientId: "", audiences: ["hub"] }))).toBe(
    "has no role",
  );
});

test("any printable name fits into a certificate", async () => {
  const name = nameOf(tokenWith({ email: `${"a".repeat(55)}😀, "b"@example.com` }));
  const claims = newClaims(name, "viewer", 1);
  const pem = await issueClientCertificate(await createAuthority(), claims, publicKeyOf(generateKey()), 1000);
  expect(readClaims(new X509Certificate(pem).subjectAltName)?.name).toBe(name);
});

test("the name is the issuer's, with the chosen claim, else a verified email, else the subject", () => {
  expect(nameOf(tokenWith({ email: "a@example.com" }))).toBe("company:a@example.com");
  expect(nameOf(tokenWith({ email: "a@example.com", email_verified: "false" }))).toBe("company:u1");
  const byLogin = issuerWith({ nameClaim: "login" });
  expect(nameOf(tokenWith({ login: "Zoë" }, byLogin))).toBe("company:Zoë");
  expect(() => nameOf(tokenWith({}, byLogin))).toThrow("has no login claim");
  expect(() => nameOf(tokenWith({ login: "a\nadmin" }, byLogin))).toThrow("not printable");
});
