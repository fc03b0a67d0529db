// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are WorkSet placeholders
import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Client, createClient, type WorkSetInput, type WorkSetStatus } from "../../client/index.js";
import { IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { generateKey, publicKeyOf } from "../../shared/identity/key-pair.js";
import { condition } from "../../shared/work/condition.js";
import { resourceError } from "../../shared/work/resource-error.js";
import { secret } from "../../shared/workset/workset.fixture.js";
import { eventually } from "../support/eventually.js";
import type { SimulatedCluster } from "../support/simulated-cluster.js";
import { configMap, type SimulatedFleet, shown, startSimulatedFleet } from "../support/simulated-fleet.js";

const names = Array.from({ length: 8 }, (_, index) => `c${index}`);
const agents = new Map<string, SimulatedCluster>();
let fleet: SimulatedFleet;
let client: Client;
let other: Client;

/** What the simulated clusters report of a work, where it is not simply Ready. */
const outcomes = new Map<
  string,
  (cluster: string) => "slow" | "conflict" | "complete" | "crashed" | undefined
>();

beforeAll(async () => {
  fleet = await startSimulatedFleet({ SPOKEWORK_OUT_OF_TOUCH_AFTER: "6s" });
  [client, other] = fleet.clients;
  for (const [index, name] of names.entries()) {
    const agent = await fleet.join(name, fleet.hubs[index % 2]!.address);
    agents.set(name, agent);
    await client.clusters.apply({
      name,
      labels: { tier: "edge", ring: index === 0 ? "canary" : "main", name },
    });
    agent.controller.adjust = (status, { head }) => {
      const outcome = outcomes.get(head.name)?.(name);
      if (outcome === "slow") status.conditions[2] = condition("Ready", "False", "InProgress");
      if (outcome === "crashed") status.conditions[2] = condition("Ready", "False", "Failed");
      if (outcome === "complete" || outcome === "crashed")
        status.conditions.push(condition("Complete", "True", "Complete"));
      if (outcome !== "conflict") return;
      status.conditions[0] = condition(
        "Applied",
        "False",
        "ApplyConflict",
        "autoscaler holds .spec.replicas",
      );
      status.error = resourceError("autoscaler holds .spec.replicas", { case: "applyConflict", value: {} });
    };
  }
});
afterAll(() => fleet?.stop());

const edge = { matchLabels: { tier: "edge" } };
const only = (...values: string[]) => ({ matchExpressions: [{ key: "name", operator: "In", values }] });
const stages = [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } }, { name: "rest" }];

function workSet(name: string, value = "1", spec: object = {}): WorkSetInput {
  return { name, manifests: [configMap(name, value)], spec: { clusterSelector: edge, ...spec } };
}

const held = (cluster: string, name: string) => agents.get(cluster)!.controller.works.get(name);
const clustersWith = (name: string, generation?: number): string[] =>
  names.filter(
    (cluster) =>
      held(cluster, name)?.gone === false &&
      (!generation || held(cluster, name)?.head.generation === generation),
  );

function shows(name: string, expected: object): Promise<WorkSetStatus> {
  return eventually(async () => {
    const { status } = await other.workSets.get(name);
    expect(status).toMatchObject(expected);
    return status!;
  });
}

test("two replicas together never have more than maxConcurrent clusters updating", async () => {
  const ready = new Set<string>();
  outcomes.set("paced", (cluster) => (ready.has(cluster) ? undefined : "slow"));
  await client.workSets.apply(workSet("paced", "1", { rollout: { maxConcurrent: 3 } }));
  while (ready.size < names.length) {
    const updating = (): string[] => clustersWith("paced").filter((cluster) => !ready.has(cluster));
    await eventually(() => updating().length >= Math.min(3, names.length - ready.size));
    await delay(100);
    expect(updating().length).toBeLessThanOrEqual(3);
    const done = updating().at(-1)!;
    ready.add(done);
    agents.get(done)!.controller.report("paced");
  }
  await shows("paced", { phase: "Complete", counts: { ready: 8 } });
  const works = names.map((cluster) => held(cluster, "paced")?.head);
  expect(new Set(works.map((head) => `${head?.generation} ${head?.digest}`)).size).toBe(1);
});

test("clusters with the same failure are one group, in the rollout and in the fleet's status", async () => {
  outcomes.set("clash", (cluster) => (cluster === "c0" ? undefined : "conflict"));
  await expect(client.workSets.apply(workSet("clash"), { wait: true })).rejects.toMatchObject({
    name: "RolloutError",
    cause: { name: "ApplyConflictError" },
  });
  const group = { reason: "ApplyConflict", count: 7, message: "autoscaler holds .spec.replicas" };
  await shows("clash", { counts: { ready: 1, failed: 7 }, failures: [group] });
  expect(await client.status()).toMatchObject({
    works: { failed: 7 },
    failures: [{ ...group, work: "clash" }],
  });
  expect((await fleet.env.cli(["rollout", "status", "clash"])).stdout).toMatch(
    /ApplyConflict +7 clusters: c1, c2, c3 and 4 more/,
  );
});

test("a canary that never gets Ready halts at the deadline, and a new generation starts afresh", async () => {
  outcomes.set("stuck", () => "slow");
  await client.workSets.apply(workSet("stuck", "1", { rollout: { stages, progressDeadline: "500ms" } }));
  await shows("stuck", { phase: "Halted", failures: [{ reason: "DeadlineExceeded", clusters: ["c0"] }] });
  await expect(client.workSets.promote("stuck")).rejects.toThrow("it has halted");
  expect(clustersWith("stuck").filter((cluster) => cluster !== "c0")).toEqual([]);
  outcomes.delete("stuck");
  await other.workSets.apply(workSet("stuck", "2", { rollout: { stages } }), { wait: true });
  expect((await client.workSets.history("stuck"))[0]?.outcome).toBe("Halted");
});

test("a cluster that starts to match in mid-rollout gets the last complete generation", async () => {
  const gated = [{ ...stages[0], manualPromotion: true }, stages[1]];
  const clusterSelector = { matchLabels: { gated: "yes" } };
  for (const name of ["c0", "c1"]) await client.clusters.label(name, { set: clusterSelector.matchLabels });
  await client.workSets.apply(workSet("gated", "1", { clusterSelector }));
  await shows("gated", { phase: "Complete" });
  await client.workSets.apply(workSet("gated", "2", { clusterSelector, rollout: { stages: gated } }));
  await shows("gated", { phase: "AwaitingPromotion" });
  await client.clusters.label("c2", { set: clusterSelector.matchLabels });
  await eventually(() => expect(held("c2", "gated")?.head.digest).toBe(held("c1", "gated")?.head.digest));
  expect(await other.workSets.promote("gated")).toBe("canary");
  await shows("gated", { phase: "Complete", counts: { ready: 3 } });
  expect(held("c2", "gated")?.head.digest).toBe(held("c0", "gated")?.head.digest);
});

test("offline and paused clusters are listed, do not hold a rollout up, and catch up", async () => {
  await agents.get("c7")!.stop();
  await client.clusters.pause("c6", { wait: true });
  await shows("paced", { counts: { offline: 1 } });
  await client.workSets.apply(workSet("late", "1", { rollout: { stages, maxConcurrent: 2 } }), {
    wait: true,
  });
  const { lagging } = await shows("late", { phase: "Complete", counts: { ready: 6, offline: 1, paused: 1 } });
  expect(lagging.map(({ reason, clusters }) => `${reason} ${clusters}`).sort()).toEqual([
    "Offline c7",
    "Paused c6",
  ]);
  const where = async (negate: boolean): Promise<string[]> => {
    const conditions = [{ type: "Ready", status: "True", negate }];
    const { works } = await client.api.works.listWorks({
      filter: { resource: { name: "paced" }, conditions },
    });
    return works.map(({ cluster }) => cluster);
  };
  expect([await where(true), await where(false)]).toEqual([["c7"], names.slice(0, 7)]);
  await agents.get("c7")!.restart();
  await client.clusters.resume("c6");
  await shows("late", { counts: { ready: 8 }, lagging: [] });
});

test("a missing value and a hand-made work each fail their own cluster alone", async () => {
  const regions = { c0: "eu", c1: "eu", c2: "us" };
  const setRegion = async (name: string, region: string) =>
    client.clusters.apply({
      name,
      labels: (await client.clusters.get(name)).labels,
      spec: { values: { region } },
    });
  for (const [name, region] of Object.entries(regions)) await setRegion(name, region);
  const { work } = await client.apply({ cluster: "c2", name: "valued", manifests: [configMap("mine")] });
  const spec = {
    clusterSelector: only("c0", "c1", "c2", "c3"),
    substitute: true,
    rollout: { maxConcurrent: 1 },
  };
  const { warnings } = await client.workSets.apply(workSet("valued", "${{ cluster.values.region }}", spec));
  expect(warnings).toEqual([
    expect.stringMatching(/by hand.*\(c2\)/),
    "cluster.values.region is not set on 1 cluster (c3)",
  ]);
  await shows("valued", { phase: "Complete", counts: { ready: 2, failed: 2 } });
  expect(await client.get(work)).toMatchObject({ digest: work.digest, workSet: "" });
  await expect(client.apply({ cluster: "c0", name: "valued", manifests: [configMap("x")] })).rejects.toThrow(
    "WorkSet valued",
  );

  await setRegion("c3", "ap");
  await setRegion("c1", "ap");
  await client.delete(work);
  await shows("valued", { counts: { ready: 4 } });
  await eventually(() => expect(held("c1", "valued")?.head.digest).toBe(held("c3", "valued")?.head.digest));
});

test("a cluster for which neither its generation nor the newest renders causes no stream of writes", async () => {
  const { labels } = await client.clusters.get("c4");
  await client.clusters.apply({ name: "c4", labels, spec: { values: { zone: "a" } } });
  const spec = { clusterSelector: only("c4", "c5"), substitute: true, rollout: { maxConcurrent: 1 } };
  await client.workSets.apply(workSet("zoned", "${{ cluster.values.zone }}", spec));
  await shows("zoned", { phase: "Complete" });
  await client.clusters.apply({ name: "c4", labels });
  await client.workSets.apply(workSet("zoned", "${{ cluster.values.zone }}-2", spec));
  const position = async (): Promise<string | undefined> =>
    (await client.api.works.listWorks({ filter: { name: "zoned" } })).resumeToken.split(".")[1];
  await eventually(async () => {
    const before = await position();
    await delay(1000);
    expect(await position()).toBe(before);
  });
  await shows("zoned", { failures: [{ reason: "RenderFailed", count: 2 }] });
});

test("a change that would remove works is refused with their number, until it is allowed", async () => {
  await client.workSets.apply(workSet("shrink"), { wait: true });
  const typo = workSet("shrink", "1", { clusterSelector: { matchLabels: { tier: "egde" } } });
  await expect(other.workSets.apply(typo)).rejects.toThrow(/from 8 clusters .*--allow-removal/);
  await expect(other.clusters.apply({ name: "c5", labels: {} })).rejects.toThrow("--allow-removal");
  await other.workSets.apply(workSet("shrink", "1", { clusterSelector: only("c0", "c1") }), {
    allowRemoval: true,
  });
  await eventually(() => expect(clustersWith("shrink")).toEqual(["c0", "c1"]));
  await client.workSets.rollback("shrink", { wait: true });
  await expect(client.workSets.rollback("shrink")).rejects.toThrow("from 6 clusters");
  expect(clustersWith("shrink")).toEqual(names);
  const { warnings } = await client.workSets.apply({ ...typo, name: "nowhere" });
  expect(warnings).toEqual(["the selector tier=egde matches no cluster"]);
});

test("a label that would take an override's object away is refused, until it is allowed", async () => {
  const patch = [
    Buffer.from(JSON.stringify({ op: "add", path: "/workload/manifests/-", value: configMap("driver") })),
  ];
  const overrides = [{ clusterSelector: { matchLabels: { gpu: "true" } }, patch }];
  const { labels } = await client.clusters.get("c3");
  await client.clusters.label("c3", { set: { gpu: "true" } });
  await client.workSets.apply(workSet("extra", "1", { clusterSelector: only("c3"), overrides }), {
    wait: true,
  });
  const refusal = /1 object \(ConfigMap driver\) of the work extra from c3.*--allow-removal/;
  await expect(other.clusters.label("c3", { set: { gpu: "ture" } })).rejects.toThrow(refusal);
  await expect(other.clusters.apply({ name: "c3", labels })).rejects.toThrow(refusal);
  await other.clusters.label("c3", { remove: ["gpu"], allowRemoval: true });
  await eventually(() => held("c3", "extra")?.objects.length === 1);
});

test("a removal that is undone while its cluster is away is not carried out, whatever the limit", async () => {
  const input = workSet("undone", "1", { clusterSelector: only("c6"), rollout: { maxConcurrent: 1 } });
  const work = { cluster: "c6", name: "undone" };
  await client.workSets.apply(input, { wait: true });
  const { uid } = await client.get(work);
  await client.clusters.pause("c6", { wait: true });
  await client.workSets.delete("undone");
  await eventually(() => held("c6", "undone")?.head.tombstone !== undefined);
  await client.workSets.apply(input);
  await eventually(() => held("c6", "undone")?.head.tombstone === undefined);
  await client.clusters.resume("c6", { wait: true });
  expect(held("c6", "undone")).toMatchObject({ gone: false, head: { uid } });
});

test("WorkSets are listed by label, page by page", async () => {
  for (const name of ["page-b", "page-a"])
    await client.workSets.apply({ ...workSet(name), labels: { paged: "y" } });
  const request = { labelSelector: { matchLabels: { paged: "y" } }, pageSize: 1 };
  const first = await client.api.fleet.listWorkSets(request);
  const second = await other.api.fleet.listWorkSets({ ...request, pageToken: first.nextPageToken });
  const shown = [first, second].flatMap(({ workSets }) => workSets.map(({ name }) => name));
  expect([shown, second.nextPageToken]).toEqual([["page-a", "page-b"], ""]);
});

test("an automatic rollback to a narrower selector leaves the works, and lists them", async () => {
  const rollout = { autoRollback: true };
  const narrow = workSet("widen", "1", { clusterSelector: only("c0"), rollout });
  await client.workSets.apply(narrow);
  await shows("widen", { phase: "Complete" });
  outcomes.set("widen", (cluster) => (cluster === "c1" ? "conflict" : undefined));
  await client.workSets.apply(workSet("widen", "2", { clusterSelector: only("c0", "c1"), rollout }));
  await shows("widen", {
    phase: "Complete",
    rollbackOf: 1,
    lagging: [{ reason: "Unmatched", clusters: ["c1"] }],
  });
  expect((await client.workSets.apply(narrow)).outcome).toBe("unchanged");
  await client.workSets.apply(narrow, { allowRemoval: true });
  await eventually(() => expect(clustersWith("widen")).toEqual(["c0"]));
});

test("a pause reaches every work and holds a new generation; resume leaves a work's own pause", async () => {
  await client.workSets.apply(workSet("held"), { wait: true });
  await client.pause({ cluster: "c1", name: "held" }, { reason: "mine" });
  await client.workSets.pause("held", { wait: true });
  expect(names.filter((cluster) => held(cluster, "held")?.head.pause)).toEqual(names);
  await client.workSets.apply({ ...workSet("held", "2"), labels: { team: "shop" } });
  await delay(300);
  expect(clustersWith("held", 2)).toEqual([]);
  await other.workSets.resume("held", { wait: true });
  await eventually(() => expect(clustersWith("held", 2)).toEqual(names));
  expect(names.filter((cluster) => held(cluster, "held")?.head.pause)).toEqual(["c1"]);

  const { workSet: relabelled } = await client.workSets.apply({
    ...workSet("held", "2"),
    labels: { team: "web" },
  });
  expect(relabelled.generation).toBe(2);
  await eventually(async () =>
    expect(await client.get({ cluster: "c4", name: "held" })).toMatchObject({
      generation: 2,
      labels: { team: "web" },
    }),
  );
});

test("a pause in mid-stage neither ends a wait nor lets the stage pass when it is lifted", async () => {
  await client.workSets.apply(workSet("midway"), { wait: true });
  outcomes.set("midway", (cluster) => (cluster === "c1" ? "slow" : undefined));
  const rollout = { stages: [{ name: "pair", clusterSelector: only("c0", "c1") }, { name: "rest" }] };
  await client.workSets.apply(workSet("midway", "2", { rollout }));
  const underWay = { stage: "pair", counts: { ready: 1, updating: 1, waiting: 6 } };
  await shows("midway", underWay);
  const { status } = await client.workSets.pause("midway", { wait: true });
  expect(status?.conditions[0]).toMatchObject({ type: "Applied", status: "Unknown" });
  await client.workSets.resume("midway", { wait: true });
  await delay(300);
  await shows("midway", { ...underWay, phase: "Progressing" });
  expect(clustersWith("midway", 2)).toEqual(["c0", "c1"]);
});

test("a work that its TTL removed is made again only when the template changes", async () => {
  outcomes.set("job", () => "complete");
  const job = (value: string, revision: string): WorkSetInput =>
    workSet("job", value, {
      clusterSelector: only("c0", `not-${revision}`),
      template: { deleteOption: { ttlSecondsAfterFinished: 0 }, source: { revision } },
    });
  await client.workSets.apply(job("1", "a"));
  await eventually(() => held("c0", "job")?.gone === true);
  const { uid } = held("c0", "job")!.head;
  await client.workSets.apply(job("1", "b"));
  await shows("job", { phase: "Complete", observedGeneration: 2, counts: { ready: 1 } });
  expect(held("c0", "job")?.head.uid).toBe(uid);
  await client.workSets.apply(job("2", "b"));
  await eventually(() => held("c0", "job")?.head.uid !== uid);

  outcomes.set("job", () => "crashed");
  await client.workSets.apply(job("3", "b"));
  await shows("job", { counts: { failed: 1 }, failures: [{ message: expect.stringContaining("TTL") }] });
});

test("a deleted WorkSet takes its works along, and its name can be used again", async () => {
  await client.clusters.apply({ name: "never-joined", labels: edge.matchLabels });
  const { workSet: first } = await client.workSets.apply(workSet("again"), { wait: true });
  await other.workSets.delete("again", { wait: true });
  expect(clustersWith("again")).toEqual([]);
  await expect(client.workSets.get("again")).rejects.toMatchObject({ code: "NotFound" });
  const { workSet: second } = await client.workSets.apply(workSet("again"), {
    wait: true,
    expectedGeneration: 0,
  });
  expect(second.uid).not.toBe(first.uid);
  expect(clustersWith("again", 1)).toEqual(names);
});

test("a WorkSet that is applied again in mid-deletion gives no cluster what it had before the delete", async () => {
  const spec = { clusterSelector: only("c0", "c1") };
  await client.workSets.apply(workSet("reborn", "1", spec));
  await shows("reborn", { phase: "Complete" });
  await client.clusters.pause("c0", { wait: true });
  await client.workSets.delete("reborn");
  await shows("reborn", { lagging: [{ reason: "Removing", clusters: ["c0"] }] });
  await client.workSets.apply(workSet("reborn", "2", { ...spec, rollout: { stages } }));
  await eventually(() => held("c0", "reborn")?.head.tombstone === undefined);
  await delay(300);
  expect(clustersWith("reborn")).toEqual(["c0"]);
  await client.clusters.resume("c0");
  await shows("reborn", { phase: "Complete", counts: { ready: 2 } });
});

test("get and render hide Secret values unless asked", async () => {
  await client.workSets.apply({
    name: "keys",
    manifests: [secret("db", { password: "hunter2" })],
    spec: { clusterSelector: edge },
  });
  for (const line of ["get workset keys -o yaml", "render keys --cluster c0"]) {
    expect((await fleet.env.cli(line.split(" "))).stdout).toMatch(/password: .*hidden/);
    expect((await fleet.env.cli([...line.split(" "), "--show-secrets"])).stdout).toContain("hunter2");
  }
});

test("a credential that is limited to some clusters reaches no WorkSet, and counts only its own", async () => {
  const key = generateKey();
  const request = { name: "local", role: "editor", clusters: only("c0"), publicKey: publicKeyOf(key) };
  const { certificate } = await client.connection.stub(IdentityService).createCredential(request);
  const scoped = await createClient({ ...fleet.env.endpoint, cert: certificate, key });
  try {
    await expect(scoped.workSets.apply(workSet("reach"))).rejects.toMatchObject({ code: "PermissionDenied" });
    await expect(scoped.workSets.get("clash")).rejects.toMatchObject({ code: "PermissionDenied" });
    expect(await scoped.status()).toMatchObject({
      clusters: { total: 1, offline: [] },
      workSets: [],
      failures: [],
    });
  } finally {
    scoped.close();
  }
});

async function wipeStore(): Promise<void> {
  await fleet.env.hold("nats");
  await rm(join(fleet.env.dir, "nats"), { recursive: true });
  await fleet.env.release("nats");
  await eventually(async () => {
    for (const replica of fleet.clients)
      await expect(replica.workSets.get("kept")).rejects.toMatchObject({ code: "NotFound" });
  });
}

test("a restored WorkSet writes nothing until it is applied again", async () => {
  const { env } = fleet;
  const backup = join(env.dir, "hub.backup");
  // The backup has generation 2 still to be given out, and the clusters go on to 3.
  outcomes.set("kept", (cluster) => (cluster === "c0" ? "slow" : undefined));
  await client.workSets.apply(workSet("kept", "1"), { wait: true });
  await client.workSets.apply(workSet("kept", "2", { rollout: { stages } }));
  await eventually(() => held("c0", "kept")?.head.generation === 2);
  expect(await env.cli(["backup", backup])).toMatchObject({ code: 0 });
  outcomes.delete("kept");
  await client.workSets.apply(workSet("kept", "3"), { wait: true });
  const digests = () => names.map((cluster) => held(cluster, "kept")?.head.digest);
  const newest = digests();
  await client.workSets.pause("kept", { wait: true });

  await wipeStore();
  const restore = ["restore", backup, "--keys", env.keysDir, "--nats-url", env.nats.urls[0]!];
  expect(await env.cli(restore)).toMatchObject({ code: 0 });
  await shows("kept", { phase: "Restored", counts: { failed: 8 }, failures: [{ reason: "HubBehind" }] });
  expect(digests()).toEqual(newest);
  // The backup knows of no pause.
  await eventually(() => client.workSets.resume("kept"));
  await eventually(() => names.every((cluster) => !held(cluster, "kept")?.head.pause));
  await eventually(() => client.workSets.apply(workSet("kept", "4"), { wait: true }));
  expect(digests().filter((digest) => newest.includes(digest))).toEqual([]);
});

test("undoing a removal after a restore sends no generation of the backup", async () => {
  const { env } = fleet;
  const backup = join(env.dir, "before-undo.backup");
  const input = (value: string) =>
    workSet("revived", value, { clusterSelector: only("c6"), rollout: { maxConcurrent: 1 } });
  const head = () => held("c6", "revived")!.head;
  await client.workSets.apply(input("1"), { wait: true });
  const stale = head().digest;
  expect(await env.cli(["backup", backup])).toMatchObject({ code: 0 });
  await client.workSets.apply(input("2"), { wait: true });

  await wipeStore();
  const restore = ["restore", backup, "--keys", env.keysDir, "--nats-url", env.nats.urls[0]!];
  expect(await env.cli(restore)).toMatchObject({ code: 0 });
  await shows("revived", { phase: "Restored", failures: [{ reason: "HubBehind" }] });
  await eventually(() => client.clusters.pause("c6", { wait: true }));
  await client.workSets.delete("revived");
  await eventually(() => head().tombstone !== undefined);
  await client.workSets.apply(input("3"));
  await eventually(() => head().tombstone === undefined);
  expect(head().digest).not.toBe(stale);
  await client.clusters.resume("c6", { wait: true });
});

test("after a wipe, clusters without labels lose nothing, and a WorkSet takes back only its own works", async () => {
  await client.apply({ cluster: "c0", name: "by-hand", manifests: [configMap("mine")] }, { wait: true });
  await wipeStore();
  await eventually(async () => {
    for (const cluster of names) expect((await client.get({ cluster, name: "kept" })).unclaimed).toBe(true);
    expect((await client.get({ cluster: "c0", name: "by-hand" })).unclaimed).toBe(true);
  });
  const { uid } = held("c0", "kept")!.head;
  await client.workSets.apply(workSet("kept", "4"), { allowRemoval: true });
  await client.workSets.apply(workSet("by-hand"));
  await client.clusters.label("c0", { set: edge.matchLabels, allowRemoval: true });
  await shows("kept", { phase: "Complete", counts: { total: 1, ready: 1 } });
  await shows("by-hand", { failures: [{ reason: "NameTaken" }] });
  expect(held("c0", "kept")?.head.uid).toBe(uid);
  expect(clustersWith("kept")).toEqual(names);
});

test("a WorkSet takes back a work that was written while a hub's clock was ahead", async () => {
  const { head } = held("c0", "kept")!;
  head.specStamp = { ...head.specStamp!, revision: BigInt(Date.now() + 7_200_000) * 1000n };
  agents.get("c0")!.controller.report("kept");
  await wipeStore();
  for (const cluster of names)
    await eventually(async () => (await client.get({ cluster, name: "kept" })).unclaimed);
  await client.clusters.label("c0", { set: edge.matchLabels });
  await client.workSets.apply(workSet("kept", "5"), { wait: true });
  expect(held("c0", "kept")?.head.digest).not.toBe(head.digest);
});

test("a WorkSet that is applied or deleted before an agent is back leaves its hand-made works alone", async () => {
  const mine = ["early", "early-and-deleted"];
  for (const name of mine)
    await client.apply({ cluster: "c1", name, manifests: [configMap("mine")] }, { wait: true });
  const before = mine.map((name) => held("c1", name));
  await agents.get("c1")!.stop();
  await wipeStore();
  await client.clusters.apply({ name: "c1", labels: edge.matchLabels });
  for (const name of mine) {
    await client.workSets.apply(workSet(name));
    await eventually(() => client.get({ cluster: "c1", name }));
  }
  await client.workSets.delete("early-and-deleted", { wait: true });
  await client.workSets.pause("early");
  await agents.get("c1")!.restart();
  await eventually(() => agents.get("c1")!.link.connected());
  await agents.get("c1")!.link.caughtUp();
  expect(mine.map((name) => held("c1", name))).toEqual(before);
  await shows("early", { failures: [{ reason: "NameTaken" }] });
  await eventually(async () => {
    for (const name of mine)
      expect(await client.get({ cluster: "c1", name })).toMatchObject({ unclaimed: true, workSet: "" });
  });

  await client.workSets.resume("early");
  await client.delete({ cluster: "c1", name: "early" });
  await shows("early", { counts: { ready: 1 } });
});

test("a store that is rolled back neither expires a newer work nor rolls an older generation over one", async () => {
  const { env } = fleet;
  const [store, copy] = [join(env.dir, "nats"), join(env.dir, "nats-copy")];
  const agent = agents.get("c2")!;
  const job = { cluster: "c2", name: "expiring", manifests: [configMap("job")] };
  const clusterSelector = { matchLabels: { soaks: "yes" } };
  await client.clusters.apply({ name: "c2", labels: clusterSelector.matchLabels });
  await client.clusters.apply({ name: "c3", labels: { ...clusterSelector.matchLabels, ring: "canary" } });
  for (const name of ["soaked", "dropped"])
    await client.workSets.apply(workSet(name, "1", { clusterSelector }), { wait: true });

  // The copy has a soak and a TTL running, and both are over by the time that it is used.
  const rollout = { stages: [{ ...stages[0], soak: "3s" }, stages[1]] };
  outcomes.set(job.name, () => "complete");
  await client.workSets.apply(workSet("soaked", "2", { clusterSelector, rollout }));
  await client.workSets.apply(workSet("first", "1", { clusterSelector, rollout }));
  for (const name of ["soaked", "first"])
    await eventually(async () => (await client.workSets.get(name)).status?.counts?.ready !== 0);
  await client.apply({ ...job, spec: { deleteOption: { ttlSecondsAfterFinished: 3 } } }, { wait: true });
  await env.hold("nats");
  await cp(store, copy, { recursive: true });
  await env.release("nats");
  outcomes.delete(job.name);
  await eventually(() => client.apply(job, { wait: true }));
  await client.workSets.delete("dropped", { wait: true });
  // The canary keeps what the copy knows, so that it can let the old rollouts go on.
  const canary = agents.get("c3")!;
  await canary.stop();
  for (const name of ["soaked", "first"])
    await client.workSets.apply(workSet(name, "3", { clusterSelector }), { wait: true });
  const holding = () => [job.name, "soaked", "first"].map((name) => held("c2", name));
  const before = holding();

  await agent.stop();
  await env.hold("nats");
  await rm(store, { recursive: true });
  await cp(copy, store, { recursive: true });
  await env.release("nats");
  await canary.restart();
  await eventually(async () => {
    expect((await client.get(job)).tombstone).toMatchObject({ expired: true });
    expect(await client.get({ cluster: "c2", name: "soaked" })).toMatchObject({ generation: 2 });
    await client.get({ cluster: "c2", name: "first" });
  });
  await canary.stop();
  await agent.restart();
  await eventually(() => agent.link.connected());
  await agent.link.caughtUp();
  expect(holding()).toEqual(before);
  await eventually(async () => expect(shown(await client.get(job))).toBe("Unknown/HubBehind"));
  await eventually(async () => (await client.status()).works?.hubBehind === 4);
  await client.workSets.apply(workSet("soaked", "4", { clusterSelector }));
  await eventually(() => held("c2", "soaked")?.head.digest !== before[1]?.head.digest);
  await shows("dropped", { failures: [{ reason: "HubBehind" }] });
  await client.workSets.apply(workSet("dropped", "1", { clusterSelector }));
  await eventually(() => held("c2", "dropped")?.gone === false);
});
