import { createPublicKey, generateKeyPairSync } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { create, toBinary } from "@bufbuild/protobuf";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { Client } from "../../client/index.js";
import type { WorkSetInput } from "../../client/worksets/methods.js";
import { blobStream } from "../../hub/store/streams.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { CapabilitiesSchema } from "../../proto/gen/spokework/v1/variant_pb.js";
import { decodeJson } from "../../shared/base/json.js";
import { unpackBundle } from "../../shared/work/bundle.js";
import { condition } from "../../shared/work/condition.js";
import { signatureProblem } from "../../shared/work/signature.js";
import { decodeValues, encodeValues } from "../../shared/workset/cluster-values.js";
import type { WorkloadSource } from "../../shared/workset/workload-source.js";
import { eventually } from "../support/eventually.js";
import { withJetStream } from "../support/jetstream.js";
import type { SimulatedCluster } from "../support/simulated-cluster.js";
import { configMap, type SimulatedFleet, startSimulatedFleet } from "../support/simulated-fleet.js";
import { workloadSource } from "../support/workload-source.js";

const names = ["c0", "c1", "c2", "c3"];
const agents = new Map<string, SimulatedCluster>();
/** By "<cluster>/<work>": the objects of the last bundle that arrived. */
const delivered = new Map<string, any[]>();
/** By "<cluster>/<work>": what the cluster reports where it is not simply Ready. */
const outcomes = new Map<string, "slow" | "failed">();
let fleet: SimulatedFleet;
let client: Client;
let other: Client;

beforeAll(async () => {
  fleet = await startSimulatedFleet();
  [client, other] = fleet.clients;
  for (const [index, name] of names.entries()) {
    const agent = await fleet.join(name, fleet.hubs[index % 2]!.address);
    agents.set(name, agent);
    agent.controller.observe = ({ head, bundle }) => {
      if (bundle)
        delivered.set(`${name}/${head.name}`, unpackBundle(bundle).workload!.manifests.map(decodeJson));
    };
    agent.controller.adjust = (status, { head }) => {
      const outcome = outcomes.get(`${name}/${head.name}`);
      if (outcome === "slow") status.conditions[2] = condition("Ready", "False", "InProgress");
      if (outcome === "failed") status.conditions[2] = condition("Ready", "False", "Failed");
    };
    await client.clusters.apply({ name, labels: { name, ring: index === 0 ? "canary" : "main" } });
  }
});
afterAll(() => fleet?.stop());

const only = (...values: string[]) => ({ matchExpressions: [{ key: "name", operator: "In", values }] });
const stages = [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } }, { name: "rest" }];
const held = (cluster: string, name: string) => agents.get(cluster)!.controller.works.get(name)?.head;
const objects = (cluster: string, name: string): any[] => delivered.get(`${cluster}/${name}`) ?? [];
const valuesOf = (name: string): unknown[] => names.map((cluster) => objects(cluster, name)[0]?.data.value);
const patch = (operation: object): Buffer[] => [Buffer.from(JSON.stringify(operation))];

function workSet(name: string, from: WorkloadSource, spec: object = {}): WorkSetInput {
  return { name, from, spec: { clusterSelector: {}, ...spec } };
}

function shows(name: string, expected: object): Promise<unknown> {
  return eventually(async () => expect((await other.workSets.get(name)).status).toMatchObject(expected));
}

async function setValue(cluster: string, key: string, value: any, allowRemoval = false): Promise<void> {
  const { labels, spec } = await client.clusters.get(cluster);
  const values = encodeValues({ ...decodeValues(spec), [key]: value });
  await client.clusters.apply({ name: cluster, labels, spec: values, allowRemoval });
}

function report(cluster: string, name: string, outcome?: "slow" | "failed"): void {
  if (outcome) outcomes.set(`${cluster}/${name}`, outcome);
  else outcomes.delete(`${cluster}/${name}`);
  agents.get(cluster)!.controller.report(name);
}

/** Renders one ConfigMap with the cluster's value of this name. */
function byValue(key: string, digest = "1") {
  return workloadSource(
    digest,
    ({ cluster }) => [configMap(key, `${digest} ${JSON.stringify(cluster.values[key])}`)],
    {
      references: [`cluster.values.${key}`],
    },
  );
}

/** Generates a password unless `lookup` finds one, as many charts do. */
function withPassword(digest: string) {
  return workloadSource(digest, async ({ objects }, random) => {
    const found: any = (await objects()).find(({ metadata }: any) => metadata.name === "password");
    return [configMap("password", found?.data.value ?? random()), configMap("version", digest)];
  });
}

const blobsWritten = (): Promise<number> =>
  withJetStream(fleet.env, async (manager) => (await manager.streams.info(blobStream)).state.last_seq);

test("each distinct input is rendered once, and the same input again renders and stores nothing", async () => {
  for (const [index, name] of names.entries()) await setValue(name, "size", index === 0 ? 1 : { max: 5 });
  const source = byValue("size");
  await client.workSets.apply(workSet("sized", source), { wait: true });
  expect(valuesOf("sized")).toEqual(["1 1", '1 {"max":5}', '1 {"max":5}', '1 {"max":5}']);
  expect(source.renders).toHaveLength(2);

  const before = await blobsWritten();
  expect(await other.workSets.apply(workSet("sized", source))).toMatchObject({
    outcome: "unchanged",
    generation: 1,
  });
  expect([source.renders.length, await blobsWritten()]).toEqual([2, before]);
});

test("a search by image finds what was rendered for each cluster, after overrides", async () => {
  const source = workloadSource(
    "1",
    ({ cluster }) => [
      {
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name: "web", namespace: "shop" },
        spec: { containers: [{ name: "web", image: `web:${cluster.labels.ring}` }] },
      },
    ],
    { references: ["cluster.labels.ring"] },
  );
  const pin = patch({ op: "replace", path: "/spec/containers/0/image", value: "web:pinned" });
  const overrides = [{ clusterSelector: only("c3"), target: { kind: "Pod" }, patch: pin }];
  await client.workSets.apply(workSet("imaged", source, { overrides }), { wait: true });
  const { works } = await other.api.works.listWorks({ filter: { image: "web" } });
  expect(works.map(({ cluster, images }) => `${cluster} ${images.map(({ image }) => image)}`)).toEqual([
    "c0 web:canary",
    "c1 web:main",
    "c2 web:main",
    "c3 web:pinned",
  ]);
});

test("the same input again is not audited, unless it shows a Secret to someone who has not seen it", async () => {
  const source = workloadSource("1", (_target, random) => [
    { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { word: random() } },
  ]);
  const input = workSet("audited", source);
  // Listing waits for the entries that this replica is still writing.
  const reads = async (): Promise<number> =>
    (await client.connection.stub(AdminService).listAuditEntries({ name: "audited" })).entries.filter(
      ({ action }) => action === "GetRenderInputs",
    ).length;
  const lastEntry = (): Promise<number> =>
    withJetStream(fleet.env, async ({ streams }) => (await streams.info("spokework-audit")).state.last_seq);
  const work = { name: "audited-work", cluster: "c0", from: source };
  await client.apply(work);
  await client.workSets.apply(input, { wait: true });
  // The hub's own entry for the completed rollout may come between.
  await eventually(async () => {
    await reads();
    const before = await lastEntry();
    expect((await client.workSets.apply(input)).outcome).toBe("unchanged");
    expect((await client.apply(work)).outcome).toBe("unchanged");
    expect([await reads(), await lastEntry()]).toEqual([0, before]);
  });

  await other.workSets.apply(input);
  await other.workSets.apply(input);
  expect(await reads()).toBe(1);
});

test("overrides and placeholders apply after rendering, but not to text that was rendered", async () => {
  const from = workloadSource("1", () => [configMap("printed", "${{ not.ours }}"), configMap("patched")]);
  const overrides = [
    {
      clusterSelector: only("c0"),
      target: { name: "patched" },
      patch: patch({ op: "replace", path: "/data/value", value: "${{ cluster.name }}" }),
    },
  ];
  const input = workSet("mixed", from, { clusterSelector: only("c0", "c1"), substitute: true, overrides });
  await client.workSets.apply(
    { ...input, manifests: [configMap("inline", "${{ cluster.values.size }}")] },
    { wait: true },
  );
  const data = (cluster: string) => objects(cluster, "mixed").map(({ data }) => data.value);
  expect([data("c0"), data("c1")]).toEqual([
    ["1", "${{ not.ours }}", "c0"],
    ['{"max":5}', "${{ not.ours }}", "1"],
  ]);

  const missing = [{ ...overrides[0], target: { name: "absent" } }];
  await expect(client.workSets.apply(workSet("mixed", from, { overrides: missing }))).rejects.toThrow(
    "on c0: spec.overrides[0].target matches no manifest",
  );
});

test("generated values differ by cluster, survive the same input, and come back with a rollback", async () => {
  const random = (digest: string) => workloadSource(digest, (_target, draw) => [configMap("token", draw())]);
  // Two pipelines apply the same commit at once, and each has drawn its own values.
  await Promise.all(
    [client, other].map((each) => each.workSets.apply(workSet("random", random("1")), { wait: true })),
  );
  const first = valuesOf("random");
  expect(new Set(first).size).toBe(4);
  expect(await client.workSets.apply(workSet("random", random("1")))).toMatchObject({
    outcome: "unchanged",
    generation: 1,
  });
  await client.workSets.apply(workSet("random", random("1"), { rollout: { maxFailures: 1 } }), {
    wait: true,
  });
  expect(valuesOf("random")).toEqual(first);

  await client.workSets.apply(workSet("random", random("2")), { wait: true });
  expect(valuesOf("random").filter((value) => first.includes(value))).toEqual([]);
  await other.workSets.rollback("random", { wait: true });
  expect(valuesOf("random")).toEqual(first);
});

test("lookup finds each cluster's own previous generation, so passwords survive a change", async () => {
  await client.workSets.apply(workSet("db", withPassword("1")), { wait: true });
  const passwords = valuesOf("db");
  await other.workSets.apply(workSet("db", withPassword("2")), { wait: true });
  expect([new Set(passwords).size, valuesOf("db"), objects("c3", "db")[1].data.value]).toEqual([
    4,
    passwords,
    "2",
  ]);
});

test("lookup finds the password that a cluster is about to get", async () => {
  const input = (digest: string) =>
    workSet("upcoming", withPassword(digest), {
      rollout: { stages: [{ ...stages[0], manualPromotion: true }, stages[1]] },
    });
  const password = async (): Promise<unknown> => {
    const { spec } = await client.workSets.render("upcoming", "c1");
    return spec?.workload?.manifests.map(decodeJson)[0];
  };
  await client.workSets.apply(input("1"));
  const first = await password();
  expect(await client.workSets.apply(input("2"))).toMatchObject({ generation: 2 });
  expect([held("c1", "upcoming"), await password()]).toEqual([undefined, first]);
});

test("a work reuses its stored render, also after a rollback", async () => {
  const work = { cluster: "c1", name: "single" };
  const random = (digest: string) => workloadSource(digest, (_target, draw) => [configMap("token", draw())]);
  await client.apply({ ...work, from: random("1"), manifests: [configMap("inline")] }, { wait: true });
  const token = objects("c1", "single")[1].data.value;
  await client.apply({ ...work, from: random("2") }, { wait: true });
  await client.rollback(work, { wait: true });

  const again = random("1");
  expect((await other.apply({ ...work, from: again, manifests: [configMap("inline")] })).outcome).toBe(
    "unchanged",
  );
  await other.apply({ ...work, from: again, manifests: [configMap("inline", "2")] }, { wait: true });
  expect([again.renders, objects("c1", "single").map(({ data }) => data.value)]).toEqual([[], ["2", token]]);
  await expect(client.apply({ ...work, from: byValue("unset") })).rejects.toThrow(
    "on c1: cluster.values.unset is not set",
  );
});

test("a new cluster gets a shared variant at once, and any other with the next apply, in the same generation", async () => {
  for (const [cluster, value] of Object.entries({ c0: "a", c1: "a", c2: "b" }))
    await setValue(cluster, "zone", value);
  const clusterSelector = { matchLabels: { zoned: "yes" } };
  const input = workSet("zoned", byValue("zone"), { clusterSelector });
  const secrets = workSet("zoned-db", withPassword("1"), { clusterSelector });
  await client.clusters.label("c0", { set: clusterSelector.matchLabels });
  for (const each of [input, secrets]) await client.workSets.apply(each, { wait: true });
  for (const name of names.slice(1)) await client.clusters.label(name, { set: clusterSelector.matchLabels });
  await shows("zoned", { counts: { ready: 2, failed: 2 } });
  // Each replica finds by itself that a cluster cannot be rendered for, so this asks the one that has.
  const { failures } = (await other.workSets.get("zoned")).status!;
  expect(failures.map(({ reason, clusters }) => `${reason} ${clusters}`).sort()).toEqual([
    "RenderFailed c3",
    "RenderPending c2",
  ]);
  await shows("zoned-db", { failures: [{ reason: "RenderPending", count: 3 }] });

  expect(await client.workSets.apply(input)).toMatchObject({
    outcome: "configured",
    generation: 1,
    warnings: expect.arrayContaining(["not rendered for c3: cluster.values.zone is not set"]),
  });
  await shows("zoned", { counts: { ready: 3, failed: 1 } });
  expect(valuesOf("zoned")).toEqual(['1 "a"', '1 "a"', '1 "b"', undefined]);
  const [password] = valuesOf("zoned-db");
  expect((await client.workSets.apply(secrets, { wait: true })).generation).toBe(1);
  expect([valuesOf("zoned-db")[0], new Set(valuesOf("zoned-db")).size]).toEqual([password, 4]);
});

test("a variant that would take an object from a cluster with new values needs allowRemoval", async () => {
  const from = workloadSource("1", ({ cluster }) => [configMap(`tier-${cluster.values.tier}`)], {
    references: ["cluster.values.tier"],
  });
  const input = workSet("tiered", from, { clusterSelector: only("c2") });
  await setValue("c2", "tier", "gold");
  await client.workSets.apply(input, { wait: true });
  await setValue("c2", "tier", "glod");
  await shows("tiered", { failures: [{ reason: "RenderPending" }] });
  await expect(client.workSets.apply(input)).rejects.toThrow(/ConfigMap tier-gold.*--allow-removal/);
  await client.workSets.apply(input, { allowRemoval: true, wait: true });
  await expect(setValue("c2", "tier", "gold")).rejects.toThrow(/ConfigMap tier-glod.*--allow-removal/);
});

test("unreported capabilities skip that cluster, and changed ones add objects but prune none", async () => {
  async function serve(cluster: string, kind: string): Promise<void> {
    const agent = agents.get(cluster)!;
    const capabilities = create(CapabilitiesSchema, { version: "v1.33.0", kinds: [{ version: "v1", kind }] });
    agent.controller.capabilities = toBinary(CapabilitiesSchema, capabilities);
    agent.link.heartbeatNow();
    await eventually(async () => {
      const inputs = await client.api.render.getRenderInputs({ cluster, name: "capable" });
      expect(Object.values(inputs.capabilities)).toEqual([capabilities]);
    });
  }
  const from = workloadSource(
    "1",
    ({ capabilities }, random) => [
      configMap("token", random()),
      configMap(capabilities!.kinds[0]!.kind.toLowerCase()),
    ],
    { usesCapabilities: true },
  );
  const input = workSet("capable", from, { clusterSelector: only("c0", "c1") });
  await serve("c0", "Old");
  expect((await client.workSets.apply(input)).warnings).toEqual([
    expect.stringMatching(/^not rendered for c1: .*capabilities/),
  ]);
  await shows("capable", {
    phase: "Complete",
    counts: { ready: 1 },
    failures: [{ reason: "RenderPending", clusters: ["c1"] }],
  });
  const [token] = valuesOf("capable");

  await serve("c0", "New");
  await serve("c1", "New");
  await shows("capable", { counts: { ready: 1 } });
  await client.workSets.apply(input, { wait: true });
  const listed = (cluster: string) => objects(cluster, "capable").map(({ metadata }) => metadata.name);
  expect([listed("c0"), listed("c1"), valuesOf("capable")[0]]).toEqual([
    ["token", "new", "old"],
    ["token", "new"],
    token,
  ]);
  expect((await client.workSets.apply(input)).outcome).toBe("unchanged");
});

test("a broken render names the cluster, and leaves what is stored", async () => {
  const broken = workloadSource(
    "2",
    ({ cluster }) => [cluster.name === "c2" ? { kind: "ConfigMap" } : configMap("x")],
    { references: ["cluster.name"] },
  );
  await expect(client.workSets.apply(workSet("sized", broken))).rejects.toThrow(
    /^on c2: rendered object 1: /,
  );
  expect((await client.workSets.get("sized")).generation).toBe(1);
});

test("a signature names each cluster and covers its overrides, and a new cluster waits for its own", async () => {
  const sign = generateKeyPairSync("ed25519").privateKey;
  const from = workloadSource("1", () => [configMap("signed")]);
  const overrides = [
    { clusterSelector: only("c0"), patch: patch({ op: "add", path: "/defaultNamespace", value: "canary" }) },
  ];
  const clusterSelector = { matchLabels: { signed: "yes" } };
  const input = (revision: string) =>
    workSet("signed", from, { clusterSelector, overrides, template: { source: { revision } } });
  const faultOf = (cluster: string, as = cluster) => {
    const { signature, digest } = held(cluster, "signed")!;
    return signatureProblem(signature, [createPublicKey(sign)], "signed", as, { action: "apply", digest });
  };
  for (const name of ["c0", "c1"]) await client.clusters.label(name, { set: clusterSelector.matchLabels });
  // A render that this key did not make is not signed without a look at the source.
  await client.workSets.apply(input("a"), { wait: true });
  await client.workSets.apply(input("a"), { sign, wait: true });
  expect([from.renders.length, faultOf("c0"), faultOf("c1")]).toEqual([2, undefined, undefined]);
  expect(faultOf("c1", "c2")).toContain("another apply, work or cluster");

  await client.clusters.label("c2", { set: clusterSelector.matchLabels });
  await shows("signed", {
    failures: [{ reason: "RenderPending", message: expect.stringContaining("--sign") }],
  });
  expect((await client.workSets.apply(input("b"), { sign, wait: true })).generation).toBe(2);
  expect([from.renders.length, faultOf("c2")]).toEqual([2, undefined]);
  expect((await client.get({ cluster: "c2", name: "signed" })).source?.revision).toBe("b");
});

test("new values go by stage and within maxConcurrent, and a failure halts them without a rollback", async () => {
  const setAll = async (value: string): Promise<void> => {
    for (const name of names.toReversed()) await setValue(name, "level", value);
  };
  await setAll("a");
  const rollout = { stages, maxConcurrentPercent: 25, autoRollback: true };
  const spec = { clusterSelector: {}, substitute: true, rollout };
  await client.workSets.apply({
    name: "staged",
    manifests: [configMap("level", "${{ cluster.values.level }}")],
    spec,
  });
  await shows("staged", { phase: "Complete" });
  await client.clusters.label("c1", { set: { unread: "yes" } });
  expect((await client.workSets.get("staged")).status).toMatchObject({
    phase: "Complete",
    counts: { ready: 4 },
  });

  for (const name of names) outcomes.set(`${name}/staged`, "slow");
  await setAll("b");
  expect((await client.workSets.get("staged")).status?.phase).toBe("Progressing");
  await shows("staged", { stage: "canary", counts: { updating: 1, waiting: 3 } });
  await eventually(() => expect(valuesOf("staged")).toEqual(["b", "a", "a", "a"]));
  report("c0", "staged");
  await eventually(() => expect(valuesOf("staged")).toEqual(["b", "b", "a", "a"]));
  report("c1", "staged", "failed");
  await shows("staged", { phase: "Halted", observedGeneration: 1 });
  await setAll("c");
  await delay(1300);
  expect(valuesOf("staged")).toEqual(["b", "b", "a", "a"]);

  outcomes.clear();
  await client.workSets.resume("staged");
  await shows("staged", { phase: "Complete", counts: { ready: 4 } });
  expect(valuesOf("staged")).toEqual(["c", "c", "c", "c"]);
});

test("a paused WorkSet holds new values back", async () => {
  await setValue("c0", "mode", "a");
  const spec = { clusterSelector: only("c0"), substitute: true };
  await client.workSets.apply(
    { name: "paused", manifests: [configMap("mode", "${{ cluster.values.mode }}")], spec },
    { wait: true },
  );
  await client.workSets.pause("paused", { wait: true });
  await setValue("c0", "mode", "b");
  await shows("paused", { counts: { waiting: 1 } });
  await delay(300);
  expect(valuesOf("paused")[0]).toBe("a");
  await client.workSets.resume("paused");
  await eventually(() => expect(valuesOf("paused")[0]).toBe("b"));
});

test("diff shows what a Cluster document would do to the works, and values keep their types", async () => {
  const { stdout: document } = await fleet.env.cli(["get", "cluster", "c3", "-o", "json"]);
  const cluster = JSON.parse(document);
  expect(cluster.spec).toEqual({ values: { size: { max: 5 }, level: "c" } });
  cluster.spec.values.level = true;
  delete cluster.metadata.labels.zoned;
  const { code, stderr } = await fleet.env.cli(["diff", "-f", "-"], { stdin: JSON.stringify(cluster) });
  expect([code, stderr.match(/^workset.*/gm)]).toEqual([
    1,
    ["workset/staged on c3: 1 to create", "workset/zoned-db on c3: to remove"],
  ]);
});

test("adopt takes over a hand-made work when the rollout reaches it, with its identity and generated values", async () => {
  const from = workloadSource("1", (_target, random) => [configMap("token", random())], {
    releases: [{ name: "mine", namespace: "shop" }],
  });
  for (const cluster of ["c0", "c1"]) await client.apply({ cluster, name: "mine", from }, { wait: true });
  const [passwords, uid] = [valuesOf("mine"), held("c1", "mine")!.uid];
  const rollout = { stages: [{ ...stages[0], manualPromotion: true }, stages[1]] };
  const input = workSet("mine", from, {
    clusterSelector: only("c0", "c1"),
    rollout,
    template: { adopt: true },
  });
  await client.workSets.apply(input);
  await shows("mine", { failures: [{ reason: "NameTaken", count: 2 }] });

  // An agent lists its works anew when it reconnects, and must be sent the takeover all the same.
  await agents.get("c0")!.restart();
  expect((await client.workSets.apply({ ...input, adopt: true })).warnings).toEqual([]);
  await shows("mine", { phase: "AwaitingPromotion" });
  expect(["c0", "c1"].map((cluster) => held(cluster, "mine")?.workSet)).toEqual(["mine", ""]);
  await client.workSets.promote("mine");
  await shows("mine", { phase: "Complete", counts: { ready: 2 } });
  expect([held("c1", "mine"), valuesOf("mine")]).toMatchObject([{ uid, workSet: "mine" }, passwords]);
});

test("what get prints keeps the variants when it is applied, and a viewer's copy is refused", async () => {
  const get = async (...flags: string[]) =>
    (await fleet.env.cli(["get", "workset", "db", "-o", "yaml", ...flags])).stdout;
  const apply = async (stdin: string) => fleet.env.cli(["apply", "-f", "-"], { stdin });
  expect(await apply(await get("--show-secrets"))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("unchanged"),
  });
  expect((await apply(await get())).stderr).toContain("--show-secrets");
});

test("a backup has the variants, and lookup does not guess at a generation that the hub has lost", async () => {
  const { env } = fleet;
  const backup = join(env.dir, "hub.backup");
  const [tokens, passwords] = [valuesOf("random"), valuesOf("db")];
  expect(await env.cli(["backup", backup])).toMatchObject({ code: 0 });
  await client.workSets.apply(workSet("lost", withPassword("1")), { wait: true });
  await env.hold("nats");
  await rm(join(env.dir, "nats"), { recursive: true });
  await env.release("nats");
  await eventually(async () => {
    for (const replica of fleet.clients)
      await expect(replica.workSets.get("db")).rejects.toMatchObject({ code: "NotFound" });
  });
  expect(
    await env.cli(["restore", backup, "--keys", env.keysDir, "--nats-url", env.nats.urls[0]!]),
  ).toMatchObject({ code: 0 });
  await eventually(async () => {
    for (const replica of fleet.clients) await replica.workSets.get("db");
    for (const cluster of names) expect((await client.get({ cluster, name: "lost" })).unclaimed).toBe(true);
  });

  const source = withPassword("2");
  await client.workSets.apply(workSet("db", source), { wait: true });
  await client.workSets.rollback("random", { toGeneration: 1, wait: true });
  expect([source.renders, valuesOf("db"), valuesOf("random")]).toEqual([[], passwords, tokens]);
  expect((await client.workSets.apply(workSet("lost", withPassword("1")))).warnings).toEqual([
    expect.stringMatching(/^not rendered for c0, c1, c2, c3: the hub has lost/),
  ]);
});
