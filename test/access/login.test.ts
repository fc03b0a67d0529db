import { once } from "node:events";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { JWTPayload } from "jose";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { guardedSpawn } from "../../cli/local/guarded-spawn.js";
import { childEnv, cliPath } from "../../cli/local/self.js";
import { loadConfig } from "../../client/calls/config.js";
import { loadKeys } from "../../hub/identity/keys.js";
import { forgetOldSignIns } from "../../hub/login/sign-in-records.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { CredentialRecordSchema, IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { LoginService } from "../../proto/gen/spokework/v1/login_pb.js";
import { connect } from "../../shared/grpc/connect.js";
import { generateKey, publicKeyOf } from "../../shared/identity/key-pair.js";
import { outcomeOf } from "../support/callers.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { metric } from "../support/hub-replicas.js";
import { browse, clientId, startProvider, type TestProvider } from "../support/oidc-provider.js";
import { removeScratch, scratchDir } from "../support/scratch.js";
import { spokework } from "../support/spokework.js";
import { succeed } from "../support/succeed.js";
import { openStoreOf } from "../support/test-store.js";

const dir = scratchDir();
const file = (name: string) => join(dir, name);
const apiVersion = "spokework.dev/v1";

let env: TestEnvironment;
let company: TestProvider;
let ci: TestProvider;
let stranger: TestProvider;
/** The arguments that an admin hands to new users. */
let first: string[];

beforeAll(async () => {
  const person = (name: string, ...groups: string[]) => ({ email: `${name}@example.com`, groups });
  [company, ci, stranger] = await Promise.all([
    startProvider({
      operator: person("operator", "platform"),
      developer: person("developer", "shop-developers", "bank-developers"),
      guest: person("guest", "sales"),
    }),
    startProvider(),
    startProvider(),
  ]);
  const edge = { matchLabels: { tier: "edge" } };
  const issuers = [
    { name: "company", url: company.url, clientId, roles: [{ group: "platform", role: "admin" }] },
    {
      name: "ci",
      url: ci.url,
      audiences: ["hub"],
      roles: [
        {
          claims: { repository: "example/fleet", ref: "refs/heads/main" },
          role: "editor",
          clusterSelector: edge,
        },
        { claims: { repository: "example/*" }, role: "previewer" },
      ],
    },
  ];
  writeFileSync(file("login.json"), JSON.stringify({ apiVersion, kind: "LoginConfig", issuers }));
  env = await startEnvironment({ clusters: [], hubEnv: { SPOKEWORK_LOGIN_CONFIG: file("login.json") } });
  await env.client.api.clusters.applyCluster({ name: "edge", labels: { tier: "edge" } });
  await env.client.api.clusters.applyCluster({ name: "core" });
  first = (await succeed(env.cli(["login", "--print-command"]))).trim().split(" ").slice(2);
});
afterAll(async () => {
  for (const provider of [company, ci, stranger]) provider?.stop();
  await env?.stop();
  removeScratch(dir);
});

const as = (config: string, args: string[], stdin?: string) =>
  spokework(["--config", file(config), ...args], { stdin });

/** Runs `login`, and has a person do what it prints. */
async function signIn(config: string, args: string[], person: (printed: string) => Promise<unknown>) {
  const child = guardedSpawn(process.execPath, [cliPath, "--config", file(config), "login", ...args], {
    env: childEnv({ BROWSER: file("browser") }),
  });
  onTestFinished(() => void child.kill());
  let stderr = "";
  child.stderr!.on("data", (chunk) => {
    stderr += chunk;
  });
  const closed = once(child, "close");
  await eventually(() => stderr.includes("\n"));
  await person(stderr);
  const [code] = await closed;
  return { code, stderr };
}

const urlIn = (printed: string) => /http:\S+/.exec(printed)![0];
const inBrowser = (login: string) => (printed: string) => browse(urlIn(printed), { login, password: "any" });

const job = (claims: JWTPayload = {}, provider = ci) =>
  provider.sign({ aud: "hub", sub: "job", repository: "example/fleet", ref: "refs/heads/main", ...claims });

function trade(token: string, address = env.hub.address) {
  const connection = connect({ address, ca: env.endpoint.ca });
  const request = { token, publicKey: publicKeyOf(generateKey()) };
  return connection.stub(LoginService).login(request).finally(connection.close);
}

async function auditOf(author: string) {
  return (await env.client.connection.stub(AdminService).listAuditEntries({ author })).entries;
}

test("the hub has asked no issuer for anything by the time it serves", () => {
  expect([company.requests, ci.requests]).toEqual([[], []]);
});

describe("a person", () => {
  test("signs in with a browser, gets the group's role for hours, and is named in the audit log", async () => {
    writeFileSync(file("browser"), `#!/bin/sh\necho "$1" > '${file("opened")}'\n`, { mode: 0o755 });
    const result = await signIn("operator.yaml", first, async () => {
      const page = await eventually(() => new URL(readFileSync(file("opened"), "utf8")));
      expect(page.searchParams.get("code_challenge_method")).toBe("S256");
      const stray = await fetch(`${page.searchParams.get("redirect_uri")}?code=other&state=other`);
      expect(stray.status).toBe(404);
      expect(await inBrowser("operator")(page.href)).toContain("Close this page");
    });
    expect(result).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("company:operator@example.com, admin"),
    });
    expect(statSync(file("operator.yaml")).mode & 0o777).toBe(0o600);

    await succeed(as("operator.yaml", ["label", "cluster", "core", "ring=late"]));
    expect(await auditOf("company:operator@example.com")).toMatchObject([
      { action: "Login", detail: 'role="admin" subject="operator"' },
      { action: "LabelCluster" },
    ]);
    expect((await as("operator.yaml", ["doctor"])).stdout).toMatch(
      /credential +ok +company:operator@example.com, role admin, expires in 47\d minutes/,
    );
  });

  test("signs in again with a device code and no address, and may ask for a lower role", async () => {
    const result = await signIn("operator.yaml", ["--device", "--role", "viewer"], (printed) =>
      browse(urlIn(printed), {
        user_code: /code (\S+)/.exec(printed)![1]!,
        login: "operator",
        password: "any",
      }),
    );
    expect(result.code, result.stderr).toBe(0);
    const refused = await as("operator.yaml", ["credential", "list"]);
    expect(refused.stderr).toContain("company:operator@example.com has the viewer role");
  });

  test("gets a team from its members, and chooses between two", async () => {
    const teams = ["shop", "bank"].map((name) => ({
      apiVersion,
      kind: "Team",
      metadata: { name },
      spec: {
        clusterSelector: {},
        namespaces: [name],
        members: [{ group: `${name}-developers`, role: "editor" }],
      },
    }));
    await succeed(
      env.cli(["apply", "-f", "-"], { stdin: teams.map((each) => JSON.stringify(each)).join("\n---\n") }),
    );
    const token = await company.sign({
      aud: clientId,
      sub: "developer",
      groups: ["shop-developers", "bank-developers"],
    });
    await expect(trade(token)).rejects.toThrow("is editor in bank, shop: choose one with --team");

    const result = await signIn(
      "developer.yaml",
      [...first, "--no-open", "--team", "shop"],
      inBrowser("developer"),
    );
    expect(result.stderr).toMatch(/editor in the team shop.*\nWith --team you can also sign in to: bank/);
    const manifest = JSON.stringify({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "a", namespace: "shop" },
    });
    await succeed(
      as("developer.yaml", ["apply", "-f", "-", "--name", "shop", "--cluster", "edge"], manifest),
    );
    expect(await env.client.get({ cluster: "edge", name: "shop" })).toMatchObject({ team: "shop" });
  });

  test.each([
    [
      "without a role is told which groups the hub saw",
      inBrowser("guest"),
      /has no role.*the groups "sales"/,
    ],
    [
      "who gives up is told so",
      (printed: string) => browse(urlIn(printed), {}, true),
      /access_denied: End-User aborted/,
    ],
  ])("%s, and gets no config", async (_case, person, message) => {
    const result = await signIn("guest.yaml", [...first, "--no-open"], person);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect(existsSync(file("guest.yaml"))).toBe(false);
  });
});

describe("a CI job", () => {
  test("trades its token for the role and the clusters of the rule that its claims match", async () => {
    // As `mktemp` leaves it.
    writeFileSync(file("job.yaml"), "");
    writeFileSync(file("token"), `${await job()}\n`);
    await succeed(
      as("job.yaml", [
        "login",
        env.hub.address,
        "--ca",
        join(env.dir, "ca.crt"),
        "--token-file",
        file("token"),
      ]),
    );
    expect(await succeed(as("job.yaml", ["get", "clusters", "-o", "name"]))).toBe("cluster/edge\n");

    const { claims, expiresAt } = await trade(await job({ ref: "refs/pull/1/merge" }));
    expect(claims).toMatchObject({ name: "ci:job", role: "previewer" });
    expect(Number(expiresAt!.seconds) - Math.floor(Number(claims!.issuedAt) / 1000)).toBe(3600);
    await expect(trade(await job({ repository: "other/fleet" }))).rejects.toMatchObject({
      code: "PermissionDenied",
    });
  });

  test("tokens without a role share one rate limit, which keeps out no job that has one", async () => {
    const tokens = await Promise.all(
      [1, 2, 3, 4, 5, 6, 7, 8].map((n) => job({ sub: `branch-${n}`, repository: "other/a" })),
    );
    const connection = connect({ address: env.hub.address, ca: env.endpoint.ca });
    onTestFinished(connection.close);
    const publicKey = publicKeyOf(generateKey());
    const attempt = (token: string) => outcomeOf(connection.stub(LoginService).login({ token, publicKey }));
    // At most 280 calls for each subject, which its own limit would allow.
    const outcomes = new Set<string>();
    for (let round = 0; round < 280 && outcomes.size < 2; round++)
      for (const outcome of await Promise.all(tokens.map(attempt))) outcomes.add(outcome);
    expect([...outcomes]).toEqual(["PermissionDenied", "ResourceExhausted"]);
    expect(await attempt(await job())).toBe("OK");
  });

  const inSeconds = (seconds: number) => Math.floor(Date.now() / 1000) + seconds;
  test.each<[string, () => Promise<string>, RegExp]>([
    ["issuer", () => job({}, stranger), /issuer is "http:\S+", which the hub does not trust/],
    ["audience", () => job({ aud: "cloud" }), /audience is "cloud", and the hub accepts "hub"/],
    ["signature", () => job({ iss: ci.url }, stranger), /signature was not made with a key of the issuer ci/],
    ["signer, though a trusted one", () => job({ iss: ci.url }, company), /signature was not made/],
    ["expiry", () => job({ exp: inSeconds(-120) }), /expired at \S+; by the hub's clock it is/],
    ["start", () => job({ nbf: inSeconds(600) }), /not valid before/],
  ])("a token with the wrong %s is refused with its cause, and counted", async (_case, token, cause) => {
    const refusals = () => metric(env.hub, 'spokework_hub_refusals_total{reason="identity_token"}');
    const before = await refusals();
    await expect(trade(await token())).rejects.toMatchObject({
      code: "Unauthenticated",
      message: expect.stringMatching(cause),
    });
    expect(await refusals()).toBe(before + 1);
    expect(stranger.requests).toEqual([]);
  });
});

describe("the command", () => {
  test.each<[string, () => string[], number, string]>([
    ["without a hub", () => [], 2, "--print-command"],
    ["without its CA", () => [env.hub.address], 2, "give --ca-fingerprint or --ca"],
    [
      "with another CA's fingerprint",
      () => [env.hub.address, "--ca-fingerprint", "0".repeat(64)],
      1,
      "not your hub",
    ],
  ])("sends no token %s", async (_case, args, code, message) => {
    const result = await as(
      "none.yaml",
      ["login", ...args(), "--token-file", "-"],
      await job({ sub: "unsent" }),
    );
    expect(result).toMatchObject({ code, stderr: expect.stringContaining(message) });
    expect([existsSync(file("none.yaml")), await auditOf("ci:unsent")]).toEqual([false, []]);
  });

  test("does not overwrite a credential that is no sign-in, but takes the hub from it", async () => {
    const [before, stdin] = [readFileSync(env.config, "utf8"), await job()];
    const refused = await env.cli(["login", "--token-file", "-"], { stdin });
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('holds the credential "admin"'),
    });
    await succeed(env.cli(["login", "--token-file", "-", "--out", file("out.yaml")], { stdin }));
    expect(readFileSync(env.config, "utf8")).toBe(before);
    expect(await loadConfig(file("out.yaml"))).toMatchObject({
      address: env.hub.address,
      ca: env.endpoint.ca,
    });
  });

  test("a hub with a bad login config does not start, and names the place", async () => {
    const issuers = [{ name: "ci", url: ci.url, audiences: ["hub"], roles: [{ role: "admin" }] }];
    writeFileSync(file("bad.json"), JSON.stringify({ apiVersion, kind: "LoginConfig", issuers }));
    const flags = [
      "--keys",
      env.keysDir,
      "--nats-url",
      env.nats.urls[0]!,
      "--login-config",
      file("bad.json"),
    ];
    expect(await spokework(["hub", ...flags])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("bad.json: issuers[0].roles[0]: name a group or claims"),
    });
  });
});

test("revoking a name ends each of its sign-ins and refuses its earlier tokens, but not a new one", async () => {
  const [used, unused] = [await job({ sub: "leaver" }), await job({ sub: "leaver", jti: "2" })];
  await succeed(as("leaver.yaml", ["login", ...first, "--token-file", "-"], used));
  await trade(used);
  const revoked = await succeed(env.cli(["credential", "revoke", "--name", "ci:leaver"]));
  expect(revoked).toMatch(/^(credential \w{16} \(ci:leaver\) revoked\n){2}$/);
  expect((await as("leaver.yaml", ["get", "clusters"])).stderr).toContain("is revoked");
  for (const token of [used, unused]) await expect(trade(token)).rejects.toThrow("from before credential");
  expect((await trade(await job({ sub: "leaver" }))).claims?.role).toBe("editor");
  await succeed(as("job.yaml", ["get", "clusters"]));
});

test("during a rotation the old fingerprint still identifies the hub, and a sign-in brings the new CA", async () => {
  await succeed(env.cli(["rotation", "start", "--keys", env.keysDir]));
  const token = await job({ sub: "rotated" });
  const { ca } = await loadKeys(env.keysDir);
  await eventually(async () => expect((await trade(token)).ca).toBe(ca));
  expect(ca).not.toBe(env.endpoint.ca);
  await succeed(as("rotated.yaml", ["login", ...first, "--token-file", "-"], token));
  expect((await loadConfig(file("rotated.yaml"))).ca).toBe(ca);

  const next = (await succeed(as("rotated.yaml", ["login", "--print-command"]))).trim().split(" ").slice(2);
  expect(next).not.toEqual(first);
  await succeed(as("rotated.yaml", ["login", ...next, "--token-file", "-"], token));
  expect((await as("job.yaml", ["credential", "renew"])).stderr).toContain("sign in again");
});

test("with the providers down a hub starts, serves issued certificates, and says why nobody can sign in", async () => {
  const token = await job();
  for (const provider of [company, ci]) provider.stop();
  await env.hold("hub");
  await env.release("hub");
  await env.ready("hub");
  await succeed(as("operator.yaml", ["get", "clusters"]));
  await expect(trade(token)).rejects.toMatchObject({
    code: "Unavailable",
    message: expect.stringContaining(`the keys of the issuer ci: cannot reach ${ci.url}`),
  });
  const before = readFileSync(file("operator.yaml"), "utf8");
  const failed = await as("operator.yaml", ["login", "--no-open"]);
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining(`cannot reach ${company.url}`) });
  expect(readFileSync(file("operator.yaml"), "utf8")).toBe(before);
});

test("sign-ins are forgotten a day after they are over, and other credentials are not", async () => {
  const table = (await openStoreOf(env)).table("credentials", CredentialRecordSchema);
  const records = new Map(table.keys().map((key) => [key, table.get(key)!]));
  const memory = { records, confirmed: new Set(records.keys()) };
  async function namesAfter(hours: number): Promise<string[]> {
    await forgetOldSignIns(table, memory, Date.now() + hours * 3_600_000);
    const { credentials } = await env.client.connection.stub(IdentityService).listCredentials({});
    return credentials.map(({ claims }) => claims!.name);
  }
  expect(await namesAfter(24)).toContain("ci:leaver");
  expect(await namesAfter(34)).toEqual(["admin"]);
  expect([records.size, memory.confirmed.size]).toEqual([1, 1]);
});
