import { createHash, randomBytes, X509Certificate } from "node:crypto";
import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { create } from "@bufbuild/protobuf";
import { StringValueSchema } from "@bufbuild/protobuf/wkt";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import type { AgentCredentials, IdentityStore } from "../../agent/link/credentials.js";
import { startLink } from "../../agent/link/link.js";
import { renewedEndpoint } from "../../cli/admin/renew.js";
import { type HubSetup, initHub, type LocalHub, startHub } from "../../cli/local/hub.js";
import { type LocalNats, startNats } from "../../cli/local/nats.js";
import type { Site } from "../../cli/local/site.js";
import { fingerprintOf, trustedHub } from "../../cli/login/hub-trust.js";
import { loadConfig } from "../../client/calls/config.js";
import { type Client, createClient } from "../../client/index.js";
import { restore } from "../../hub/admin/backup.js";
import { listRecentReplicas, listReplicas } from "../../hub/admin/hub-replicas.js";
import { issueClientCertificate } from "../../hub/identity/authority.js";
import { storeKeysOf } from "../../hub/identity/keyring.js";
import { adminEndpoint, type HubKeys, keyringFile, loadKeys } from "../../hub/identity/keys.js";
import { startRotation } from "../../hub/identity/rotate-keys.js";
import { readClaims } from "../../hub/model/claims.js";
import { openStore, type Store } from "../../hub/store/store.js";
import { blobStream, recordStream } from "../../hub/store/streams.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { type Claims, IdentityService, JoinService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { RotationStage } from "../../proto/gen/spokework/v1/rotation_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { connect, type Endpoint } from "../../shared/grpc/connect.js";
import { generateKey, prove, publicKeyOf } from "../../shared/identity/key-pair.js";
import { createLogger } from "../../shared/process/log.js";
import { agentCredentials, identityInMemory } from "../support/callers.js";
import { eventually } from "../support/eventually.js";
import { metric } from "../support/hub-replicas.js";
import { connectAsHub, storeOptions, withJetStream } from "../support/jetstream.js";
import { acceptsAdminFrom, storedUnder } from "../support/old-keys.js";
import { scratchSite } from "../support/scratch.js";
import { type SimulatedController, simulatedController } from "../support/simulated-controller.js";
import { bulk, configMap } from "../support/simulated-fleet.js";
import { spokework } from "../support/spokework.js";

// One rotation, from start to finish, so each test goes on from the one before.

const log = createLogger("test", "silent");
const names = ["hub", "hub-2"];
const dayMs = 86_400_000;

let site: Site;
let place: HubSetup & { nats: LocalNats };
let hubs: LocalHub[];
let oldKeys: HubKeys;
let admin: Client;
let online: SimulatedController;
let unusedToken: string;
const identities: Record<string, IdentityStore> = {};
const large = bulk(1);
const extra = { digest: createHash("sha256").update("extra").digest("hex"), bytes: randomBytes(600_000) };

const file = (name: string): string => join(site.dir, name);
const cli = (...args: string[]) => spokework(args, { env: { SPOKEWORK_CONFIG: place.config } });
const finish = (...flags: string[]) => cli("rotation", "finish", "--keys", place.keysDir, ...flags);
const status = () => admin.connection.stub(AdminService).getRotation({});
const claimsOf = ({ cert }: Endpoint): Claims => readClaims(new X509Certificate(cert!).subjectAltName)!;
const newToken = async (cluster: string) =>
  (await admin.connection.stub(IdentityService).createToken({ cluster })).token;
const apply = (cluster: string, name: string, manifests = [configMap(name)]) =>
  admin.apply({ cluster, name, manifests });

async function succeeds(...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await cli(...args);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** Gives a replica the folder as the kubelet updates a Secret's volume: in one step, by swapping a link. */
function mount(name: string, from = place.keysDir): void {
  const [dir, version] = [file(`mount-${name}`), `..${randomBytes(4).toString("hex")}`];
  mkdirSync(dir, { recursive: true });
  cpSync(from, join(dir, version), { recursive: true });
  symlinkSync(version, join(dir, "..next"));
  renameSync(join(dir, "..next"), join(dir, "..data"));
  const [present, wanted] = [readdirSync(dir).filter((each) => !each.startsWith("..")), readdirSync(from)];
  for (const each of wanted) if (!present.includes(each)) symlinkSync(join("..data", each), join(dir, each));
  for (const each of present) if (!wanted.includes(each)) rmSync(join(dir, each));
}

async function connectAdmin(): Promise<void> {
  admin?.close();
  admin = await createClient(await loadConfig(place.config));
}

/** The agent's own code for its identity and its link, in front of a cluster in memory. */
async function runAgent(cluster: string, token?: string) {
  identities[cluster] ??= identityInMemory();
  const credentials = await agentCredentials({ store: identities[cluster], token });
  const controller = simulatedController();
  const link = startLink({ credentials, local: controller, leader: cluster, log });
  controller.reporter = link;
  function stop(): Promise<void> {
    credentials.stop();
    return link.stop();
  }
  site.signal.addEventListener("abort", stop);
  await eventually(() => link.connected());
  return { credentials, controller, stop };
}

async function storedIdentity(cluster: string) {
  return JSON.parse(Buffer.from((await identities[cluster]!.load())!).toString());
}

/** Leaves the agent with a certificate for its next key, which it has never shown to the hub. */
async function renewKeyOffline(cluster: string, credentials: AgentCredentials): Promise<void> {
  const old = credentials.endpoint();
  const due = [publicKeyOf(old.key!), dayMs, Date.now() - 2 * dayMs] as const;
  const certificate = await issueClientCertificate(oldKeys, claimsOf(old), ...due);
  await identities[cluster]!.save(
    Buffer.from(JSON.stringify({ ...(await storedIdentity(cluster)), certificate })),
  );
  const renewing = await agentCredentials({ store: identities[cluster] });
  await eventually(async () => (await storedIdentity(cluster)).key !== old.key);
  renewing.stop();
}

async function open(keys: HubKeys, replica?: string, at = place): Promise<Store> {
  const nats = await connectAsHub(at);
  onTestFinished(nats.close);
  const store = await openStore({ nats, ...storeKeysOf(keys), replicas: 1, replica, log });
  onTestFinished(store.close);
  return store;
}

const limitBlobs = (full: boolean) =>
  withJetStream(place, async ({ streams }) => {
    const { state } = await streams.info(blobStream);
    await streams.update(blobStream, { max_bytes: full ? state.bytes + 100_000 : -1 });
  });

const storeFormat = () =>
  withJetStream(
    place,
    async ({ streams }) => JSON.parse((await streams.info(recordStream)).config.description!).format,
  );

beforeAll(async () => {
  site = await scratchSite();
  const setup = await initHub(site);
  place = { ...setup, nats: await startNats(site, setup.keysDir) };
  oldKeys = await loadKeys(place.keysDir);
  cpSync(place.keysDir, file("old-keys"), { recursive: true });
  for (const name of names) mount(name);
  hubs = await Promise.all(
    names.map((name) => startHub(site, name, { ...place, keysDir: file(`mount-${name}`) })),
  );
  await connectAdmin();

  online = (await runAgent("online", await newToken("online"))).controller;
  for (const cluster of ["offline", "renewed"]) {
    const { credentials, stop } = await runAgent(cluster, await newToken(cluster));
    await stop();
    if (cluster === "renewed") await renewKeyOffline(cluster, credentials);
    await apply(cluster, "before", large);
  }
  await apply("online", "before");
  unusedToken = await newToken("late");
  await Promise.all([
    succeeds("credential", "create", "away", "--role", "viewer", "--out", file("away.yaml")),
    succeeds("backup", file("old.backup")),
  ]);
});
afterAll(async () => {
  admin?.close();
  await site?.close();
});

test("nothing changes until every replica has the new keys, and the status names the one that lacks them", async () => {
  expect(await acceptsAdminFrom(oldKeys, hubs[0]!.address)).toBe(true);
  await succeeds("rotation", "start", "--keys", place.keysDir);
  expect((await finish()).stderr).toContain("does not have the new keys");
  mount("hub");
  await eventually(async () => (await status()).replica!.rotating);
  const port = hubs[1]!.address.split(":")[1];
  expect(await succeeds("rotation", "status")).toMatch(new RegExp(`replicas +waiting .*:${port}\n`));
  expect(await finish("--force")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("replicas, store"),
  });
  await apply("online", "before-the-switch");
  await eventually(() => online.works.has("before-the-switch"));
  expect(await storeFormat()).toBe(1);
});

test("replicas with new keys from two copies of the folder do not switch", async () => {
  cpSync(file("old-keys"), file("other-copy"), { recursive: true });
  await startRotation(file("other-copy"));
  mount("hub-2", file("other-copy"));
  await eventually(async () => expect(await succeeds("rotation", "status")).toContain("has other new keys"));
  // Time for each replica to look at the others again.
  await sleep(1500);
  expect(await storeFormat()).toBe(1);

  // This reader holds the switch back while the replica restarts.
  await open(oldKeys);
  mount("hub-2", file("old-keys"));
  await site.server("hub-2").kill("SIGKILL");
  await site.server("hub-2").ready(site.signal);
});

test("a replica that is opening its store again counts for the switch, as it last described itself", async () => {
  const watcher = await open(oldKeys);
  const reopening = (rotation: number) => open(oldKeys, JSON.stringify({ name: "reopening", rotation }));
  const rotationsIn = async (list: typeof listReplicas) =>
    (await list(watcher)).filter(({ name }) => name === "reopening").map(({ rotation }) => rotation);
  (await reopening(0)).close();
  await eventually(async () => expect(await rotationsIn(listReplicas)).toEqual([]));
  expect(await rotationsIn(listRecentReplicas)).toEqual([0]);
  await reopening(1);
  expect(await rotationsIn(listRecentReplicas)).toEqual([1]);
});

test("a replica that lacks the new secret stops at the switch, and takes no record for removed", async () => {
  // It claims to have the keys, as if it had started at the very moment.
  const late = await open(
    oldKeys,
    JSON.stringify({
      name: "late",
      rotation: 1,
      rotating: true,
      secretFingerprint: (await status()).replica!.secretFingerprint,
    }),
  );
  const table = late.table("extra", StringValueSchema);
  const record = create(StringValueSchema, { value: "kept" });
  await late.blobs.keep(extra.digest, extra.bytes, () => table.update("key", () => record));
  await limitBlobs(true);
  mount("hub-2");
  await eventually(() => late.signal.aborted);
  await expect(table.update("key", () => ({ ...record, value: "late" }))).rejects.toThrow("new secret");
  await eventually(async () => (await status()).stage === RotationStage.SWITCHED);
  await eventually(async () => (await status()).previousRecords === 0);
  expect([late.records.forged(), table.get("key")?.value]).toEqual([0, "kept"]);
  await expect(open(oldKeys)).rejects.toThrow("needs the keys of rotation 1");
  expect(await storeFormat()).toBe(2);
});

test("a half-resealed store survives a crash of every replica, and can be backed up but not finished", async () => {
  await Promise.all(names.map((name) => site.server(name).kill("SIGKILL")));
  await Promise.all(names.map((name) => site.server(name).ready(site.signal)));
  await eventually(async () => expect((await status()).previousBlobs).toBeGreaterThan(0));
  expect((await admin.get({ cluster: "offline", name: "before" }, { withSpec: true })).manifests).toEqual(
    large,
  );
  await succeeds("backup", file("halfway.backup"));
  expect((await finish("--force")).stderr).toContain("store");
  const { secret, rotation } = await loadKeys(place.keysDir);
  await expect(open({ ...oldKeys, secret, rotation })).rejects.toThrow("needs an earlier secret");

  await limitBlobs(false);
  await eventually(async () => (await status()).stage === RotationStage.RESEALED);
});

test("a connected agent moves to the new CA by itself, with the same key", async () => {
  const { ca } = await loadKeys(place.keysDir);
  await eventually(async () => expect((await storedIdentity("online")).ca).toBe(ca));
  const { certificate } = await storedIdentity("online");
  expect(claimsOf({ address: "", ca, cert: certificate })).toMatchObject({ rotation: 1, keySerial: 0 });
  await apply("online", "after-the-switch");
  await eventually(() => online.works.has("after-the-switch"));
});

test("login finds both CAs by their fingerprints", async () => {
  for (const { ca } of [oldKeys, await loadKeys(place.keysDir)]) {
    const caFingerprint = fingerprintOf(new X509Certificate(ca));
    expect((await trustedHub(hubs[0]!.address, { caFingerprint }, undefined)).ca).toBe(ca);
  }
});

test("finishing waits for NATS, and unless it is forced for operators, but not for offline clusters", async () => {
  expect((await finish("--force")).stderr).toContain("waits for: NATS");
  await site.server("nats").kill("SIGHUP");
  await eventually(async () => expect((await status()).natsError).toBe(""));
  expect((await cli("doctor")).stdout).toMatch(
    /hub's keys +warning .*\ntrusted CA +warning .*credential renew/,
  );
  await succeeds("credential", "renew");
  await connectAdmin();

  const refused = await finish();
  expect(refused.stderr).toContain("waits for: operators; --force");
  expect(refused.stdout).toMatch(/agents +later +2 .*: offline, renewed\n/);
  expect(refused.stdout).toMatch(/operators +waiting .*away \(/);
  await succeeds("rotation", "finish", "--keys", place.keysDir, "--force");
  mount("hub");
  await eventually(async () => !(await status()).replica!.rotating);
  expect(await succeeds("rotation", "status")).toContain("the previous keys still work");
  mount("hub-2");
  await eventually(async () => (await status()).stage === RotationStage.FINISHED);
  expect(await succeeds("rotation", "status")).toContain("Rotation 1 is finished.");
  expect((await cli("doctor")).stdout).not.toMatch(/hub's keys|trusted CA/);
});

test("the old keys then open nothing in the store, and make no credential", async () => {
  const keys = await loadKeys(place.keysDir);
  expect(await storedUnder(oldKeys, place)).toEqual([]);
  expect((await storedUnder(keys, place)).length).toBeGreaterThan(10);
  for (const hub of hubs) {
    expect(await eventually(async () => [await acceptsAdminFrom(oldKeys, hub.address)])).toEqual([false]);
    expect(await metric(hub, "spokework_hub_forged_records")).toBe(0);
  }

  // The claims of a cluster and of an operator that have yet to renew, with another key.
  const [key, away] = [generateKey(), await loadConfig(file("away.yaml"))];
  const guest = connect({ address: away.address, ca: keys.ca });
  onTestFinished(guest.close);
  const agent = claimsOf({ ...away, cert: (await storedIdentity("offline")).certificate });
  const certificate = await issueClientCertificate(oldKeys, agent, publicKeyOf(key), dayMs);
  await expect(
    guest.stub(JoinService).renew({ certificate, proof: prove(key, Buffer.from(certificate)) }),
  ).rejects.toThrow("not the one that the hub has recorded");
  const cert = await issueClientCertificate(oldKeys, claimsOf(away), publicKeyOf(key), dayMs);
  await expect(renewedEndpoint({ ...away, cert, key })).rejects.toThrow(
    "not the one that the hub has recorded",
  );

  const asAdmin = { ...claimsOf(away), role: "admin" };
  const raised = await issueClientCertificate(oldKeys, asAdmin, publicKeyOf(away.key!), 3000 * dayMs);
  const renewed = await renewedEndpoint({ ...away, cert: raised });
  expect(claimsOf(renewed).role).toBe("viewer");
  expect(Date.parse(new X509Certificate(renewed.cert!).validTo)).toBeLessThan(Date.now() + 366 * dayMs);
});

test("a table and a blob that the rotation knows nothing of have come through", async () => {
  const store = await open(await loadKeys(place.keysDir));
  expect(store.table("extra", StringValueSchema).get("key")?.value).toBe("kept");
  expect(extra.bytes.equals(await store.blobs.get(extra.digest))).toBe(true);
});

test.each(["offline", "renewed"])(
  "the cluster `%s`, which has missed it all, returns without a token",
  async (cluster) => {
    const before = await storedIdentity(cluster);
    expect(before.ca).toBe(oldKeys.ca);
    const { controller } = await runAgent(cluster);
    await eventually(() => controller.works.get("before")?.objects.length === 1);
    expect(await storedIdentity(cluster)).toMatchObject({
      ca: (await loadKeys(place.keysDir)).ca,
      key: before.key,
    });
    expect(controller.works.get("before")!.head.markKey).toEqual(online.works.get("before")!.head.markKey);
  },
);

test("an operator who has missed it is told to renew, and a token from before still works", async () => {
  const away = ["--config", file("away.yaml")];
  expect((await cli(...away, "get", "clusters")).stderr).toContain("spokework credential renew");
  await succeeds(...away, "credential", "renew");
  expect(await succeeds(...away, "get", "clusters")).toContain("offline");
  const { credentials } = await runAgent("late", unusedToken);
  expect(credentials.endpoint().ca).toBe((await loadKeys(place.keysDir)).ca);
});

test("the audit log has each stage once, and no second join", async () => {
  const { entries } = await admin.connection.stub(AdminService).listAuditEntries({ limit: 1000 });
  const actions = entries.map(({ action }) => action);
  expect(actions.filter((action) => /Keys|Reseal/.test(action))).toEqual([
    "SwitchKeys",
    "ResealStore",
    "RetireKeys",
  ]);
  expect(actions).toContain("RenewCredential");
  expect(entries.filter(({ action }) => action === "RenewWithOtherKey")).toMatchObject([
    { cluster: "renewed" },
  ]);
  const joins = entries.filter(({ action }) => action === "Join").map(({ cluster }) => cluster);
  expect(joins).toEqual(["online", "offline", "renewed", "late"]);
});

test("a running replica ignores older or damaged keys", async () => {
  mount("hub", file("old-keys"));
  writeFileSync(join(file("mount-hub-2"), keyringFile), "{");
  for (const [i, name] of names.entries()) {
    await eventually(() => readFileSync(file(`logs/${name}.log`), "utf8").includes("cannot use the keys"));
    expect(await acceptsAdminFrom(oldKeys, hubs[i]!.address)).toBe(false);
  }
  for (const name of names) mount(name);
});

test.each(["old", "halfway"])("the %s backup is restored under the new secret alone", async (name) => {
  const other = await scratchSite();
  onTestFinished(other.close);
  const at = { ...place, nats: await startNats(other, place.keysDir) };
  if (name === "halfway") {
    const withOldKeys = { ...storeOptions(at), keys: file("old-keys") };
    await expect(restore(file("halfway.backup"), withOldKeys)).rejects.toThrow("another CA");
  }
  await restore(file(`${name}.backup`), storeOptions(at));
  expect(await storedUnder(oldKeys, at)).toEqual([]);
  const { address } = await startHub(other, "hub", at);
  const client = await createClient(await adminEndpoint(await loadKeys(place.keysDir), address));
  onTestFinished(client.close);
  expect((await client.get({ cluster: "offline", name: "before" }, { withSpec: true })).manifests).toEqual(
    large,
  );
});
