import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseLoginConfig } from "./login-config.js";

const company = { name: "company", url: "https://login.example.com", clientId: "spokework" };
const parse = (...issuers: object[]) =>
  parseLoginConfig(
    JSON.stringify({ apiVersion: "spokework.dev/v1", kind: "LoginConfig", issuers }),
    "login.yaml",
  );
const withRule = (rule: object) => [{ ...company, roles: [{ group: "a", role: "editor", ...rule }] }];

test("the manual's example is read, and gets the defaults for people and for CI jobs", async () => {
  const page = readFileSync(new URL("../../docs/login.md", import.meta.url), "utf8");
  const example = /```yaml\n(apiVersion: \S+\nkind: LoginConfig.*?)```/s.exec(page)![1]!;
  expect(await parseLoginConfig(example, "login.yaml")).toMatchObject([
    {
      audiences: ["spokework"],
      scopes: ["openid", "email", "groups"],
      groupsClaim: "groups",
      lifetime: "8h",
    },
    { audiences: ["hub.example.com"], groupsClaim: "", lifetime: "1h" },
  ]);
});

test.each<[object[], string]>([
  [
    [{ ...company, url: "http://login.example.com" }],
    'issuers[0].url: "http://login.example.com" is not an https://',
  ],
  [
    [{ ...company, url: `${company.url}/.well-known/openid-configuration` }],
    "issuers[0].url: give the issuer as",
  ],
  [[{ ...company, jwksUrl: "file:///keys" }], "issuers[0].jwksUrl"],
  [[{ ...company, ca: "ca.crt" }], "issuers[0].ca: it is not a certificate"],
  [[{ ...company, clientId: undefined }], "issuers[0]: give a clientId for people, or audiences"],
  [[{ ...company, lifetime: "30d" }], "issuers[0].lifetime: 30d is not between 1s and 24h"],
  [[{ ...company, name: "a:b" }], "issuers[0].name"],
  [[company, { ...company, name: "other" }], "issuers[1].url"],
  [
    [company, { ...company, name: "b", url: "https://b.example.com" }],
    "issuers[1].teamGroupPrefix must differ",
  ],
  [withRule({ group: undefined, claims: {} }), "issuers[0].roles[0]: name a group or claims"],
  [
    withRule({ claim: { ref: "main" } }),
    'unknown field "claim" in issuers[0].roles[0]; did you mean claims?',
  ],
  [withRule({ team: null }), "issuers[0].roles[0].team is empty"],
  [withRule({ role: "owner" }), 'issuers[0].roles[0].role: unknown value "owner"'],
  [withRule({ role: "admin", team: "shop" }), "issuers[0].roles[0]: an admin cannot be limited to a team"],
  [
    withRule({ clusterSelector: { matchExpressions: [{ key: "a", operator: "In" }] } }),
    "issuers[0].roles[0].clusterSel",
  ],
])("%j is refused", async (issuers, message) => {
  await expect(parse(...issuers)).rejects.toThrow(`login.yaml: ${message}`);
});

test("a document of another kind is refused", async () => {
  await expect(parseLoginConfig("apiVersion: v1\nkind: ConfigMap", "a")).rejects.toThrow("kind LoginConfig");
});
