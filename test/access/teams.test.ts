import { rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type Client, createClient, type WatchEvent } from "../../client/index.js";
import { unrenderedWork } from "../../client/works/write.js";
import { unrenderedWorkSet } from "../../client/worksets/methods.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { condition } from "../../shared/work/condition.js";
import { newOperator } from "../support/callers.js";
import { eventually } from "../support/eventually.js";
import { configMap, inNamespace } from "../support/objects.js";
import type { SimulatedCluster } from "../support/simulated-cluster.js";
import { type SimulatedFleet, startSimulatedFleet } from "../support/simulated-fleet.js";
import { workloadSource } from "../support/workload-source.js";

// The hub's side of teams. Everything that the team `shop` must not learn of has "hidden" in its name.

let fleet: SimulatedFleet;
let admin: Client;
let shop: Client;
let other: Client;
let edge: SimulatedCluster;
const clients: Client[] = [];
const waiting = { wait: true, timeoutMs: 60_000 };
const everywhere = { clusterSelector: {} };

const work = (name: string, namespace: string, more: object = {}) => ({
  cluster: "edge",
  name,
  manifests: [inNamespace(configMap(name), namespace)],
  ...more,
});

const text = (value: unknown): string =>
  JSON.stringify(value, (_key, each) => (typeof each === "bigint" ? `${each}` : each));

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}

/** Collects a watch's events until the test ends. */
async function watching<T>(open: (options: { signal: AbortSignal }) => AsyncIterable<WatchEvent<T>>) {
  const ended = new AbortController();
  const events: WatchEvent<T>[] = [];
  const reading = (async () => {
    for await (const event of open({ signal: ended.signal })) events.push(event);
  })();
  onTestFinished(() => {
    ended.abort();
    return reading;
  });
  await eventually(() => events.some(({ type }) => type === "synced"));
  return events;
}

/** The team has the clusters with a label of its name, and the namespace of its name. */
async function newTeam(name: string, clusters: string[], replica = 0): Promise<Client> {
  for (const cluster of clusters) await admin.clusters.label(cluster, { set: { [name]: "yes" } });
  await admin.teams.apply({
    name,
    spec: { clusterSelector: { matchLabels: { [name]: "yes" } }, namespaces: [name] },
  });
  const hub = { endpoint: fleet.env.endpoint, stub: admin.connection.stub };
  const operator = await newOperator(hub, `${name}-editor`, "editor", { team: name });
  const client = await createClient({ ...operator, address: fleet.hubs[replica]!.address });
  clients.push(client);
  return client;
}

beforeAll(async () => {
  fleet = await startSimulatedFleet();
  [admin] = fleet.clients;
  [edge] = await Promise.all([fleet.join("edge"), fleet.join("edge-2"), fleet.join("hidden-cluster")]);
  edge.controller.adjust = (status, { head }) => {
    if (head.name.endsWith("failing"))
      status.conditions[2] = condition("Ready", "False", "Failed", head.name);
  };
  // The agents are with the first replica, so a preview of the second is passed on.
  shop = await newTeam("shop", ["edge", "edge-2"], 1);
  other = await newTeam("rival", ["edge", "hidden-cluster"]);

  await shop.apply(work("cart-failing", "shop"), waiting);
  await shop.applySets.apply({
    name: "storefront",
    workSets: [{ name: "web", manifests: work("web", "shop").manifests, spec: everywhere }],
  });
  await other.apply(work("hidden-failing", "rival"), waiting);
  const hiddenSet = { name: "hidden-set", manifests: work("set", "rival").manifests, spec: everywhere };
  await other.applySets.apply({ name: "hidden-apps", workSets: [hiddenSet] });
  await admin.apply(work("hidden-platform", "shop"), waiting);
  for (const name of ["web", "hidden-set"]) await admin.workSets.wait({ name });
});
afterAll(async () => {
  for (const client of clients) client.close();
  await fleet?.stop();
});

describe("a member sees nothing of another team, or of none", () => {
  test("in lists and counts", async () => {
    const seen = {
      works: await all(shop.list()),
      ofRival: await all(shop.list({ team: "rival" })),
      workSets: await all(shop.workSets.list()),
      clusters: await all(shop.clusters.list()),
      applySets: await all(shop.applySets.list()),
      teams: await all(shop.teams.list()),
      status: await shop.status(),
      inputs: await shop.api.render.getRenderInputs({
        name: "new",
        ...everywhere,
        moreClusters: ["hidden-cluster"],
      }),
      run: await shop.api.applySets.getApplySet({ name: "new", allowMissing: true, withClusters: true }),
    };
    expect(text(seen)).not.toContain("hidden");
    expect(seen).toMatchObject({
      works: ["cart-failing", "web", "web"].map((name) => ({ name, team: "shop" })),
      ofRival: [],
      workSets: [{ name: "web", team: "shop", status: { counts: { total: 2 } } }],
      clusters: [{ status: { works: 2 } }, { status: { works: 1 } }],
      applySets: [{ name: "storefront", team: "shop" }],
      teams: [{ name: "shop", status: { clusters: 2, works: 3, workSets: 1 } }],
      status: {
        clusters: { total: 2 },
        works: { total: 3, failed: 1 },
        failures: [{ work: "cart-failing" }],
      },
      inputs: { clusters: [{}, {}] },
      run: { clusters: [{}, {}] },
    });
    expect((await admin.status()).works).toMatchObject({ total: 7, failed: 2 });
    expect(await all(admin.list({ team: "rival" }))).toHaveLength(3);
  });

  test("in watches, also when they resume", async () => {
    const { resumeToken } = await shop.api.works.listWorks({});
    const watches = [
      await watching((options) => shop.watch({}, options)),
      await watching((options) => shop.workSets.watch({}, options)),
      await watching((options) => shop.clusters.watch({}, options)),
    ];
    await other.apply(work("hidden-brief", "rival"), waiting);
    await other.delete({ cluster: "edge", name: "hidden-brief" }, waiting);
    await other.workSets.pause("hidden-set", waiting);
    await admin.clusters.label("hidden-cluster", { set: { last: "change" } });
    await shop.workSets.pause("web", { ...waiting, reason: "last-change" });
    await admin.clusters.label("edge", { set: { mark: "last-change" } });
    await eventually(() => watches.every((events) => text(events).includes("last-change")));

    const resumed = [];
    for await (const event of shop.api.works.watchWorks({ resumeToken }))
      if (resumed.push(event) && event.synced) break;
    expect(text(resumed)).toContain("last-change");
    expect(text([watches, resumed])).not.toContain("hidden");
    await Promise.all([shop.workSets.resume("web", waiting), other.workSets.resume("hidden-set", waiting)]);
  });

  test("in events", async () => {
    const eventsOf = async (client: Client) => text(await client.api.events.listEvents({}));
    await eventually(async () => expect(await eventsOf(admin)).toContain("hidden-failing"));
    await eventually(async () => expect(await eventsOf(shop)).toContain("cart-failing"));
    expect(await eventsOf(shop)).not.toContain("hidden");
  });

  test("in errors", async () => {
    const errorsFor = (name: string, cluster: string) =>
      Promise.all(
        [
          shop.get({ cluster: "edge", name }),
          shop.delete({ cluster: "edge", name }),
          shop.workSets.get(name),
          shop.workSets.render(name, "edge"),
          shop.clusters.get(cluster),
          shop.apply({ ...work("x", "shop"), cluster }),
        ].map((call) => call.then(expect.unreachable, ({ code, message }) => `${code} ${message}`)),
      );
    const [ofHidden, ofMissing] = [
      await errorsFor("hidden-set", "hidden-cluster"),
      await errorsFor("none", "none"),
    ];
    expect(ofHidden.map((each) => each.replace(/hidden-\w+/, "none"))).toEqual(ofMissing);

    await expect(shop.apply(work("hidden-set", "shop", { cluster: "edge-2" }))).rejects.toThrow(
      /^the name of work hidden-set on cluster edge-2 is taken outside team shop: choose another$/,
    );
    const dependingOn = (name: string) => ({ spec: { dependsOn: [{ name }] } });
    await other.apply(work("hidden-link", "rival", dependingOn("loop")));
    await other.apply(work("base", "rival", dependingOn("hidden-link")));
    await expect(shop.apply(work("loop", "shop", dependingOn("base")))).rejects.toThrow(
      "loop -> (a work outside the team) -> (a work outside the team) -> loop",
    );
  });

  test("in previews and renders", async () => {
    await admin.apply(
      work("clash", "shop", { from: workloadSource("1", () => [configMap("hidden-variant")]) }),
    );
    const input = {
      name: "clash",
      adopt: true,
      manifests: work("clash", "shop").manifests,
      spec: everywhere,
    };
    expect(await all(shop.workSets.preview(input))).toMatchObject([
      { cluster: "edge", result: { case: "failure", value: "a work clash outside team shop is in the way" } },
      { cluster: "edge-2", result: { case: "preview", value: { team: "shop" } } },
    ]);
    const relabelled = [{ name: "hidden-cluster", labels: { shop: "yes" } }];
    const { spec } = await shop.workSets.get("web", { showSecrets: true });
    const answers = await all(
      shop.api.fleet.previewWorkSet({ name: "web", spec, changedClusters: relabelled }),
    );
    expect(answers.map(({ cluster }) => cluster)).toEqual(["edge", "edge-2"]);
    expect(await shop.api.render.getRenderInputs({ name: "clash", ...everywhere })).toMatchObject({
      stored: [],
      clusters: [{ hasWork: false }, { hasWork: false }],
    });

    // An admin renders for every cluster that the selector matches.
    const from = workloadSource("2", ({ cluster }) => [inNamespace(configMap(cluster.name), "shop")], {
      references: ["cluster.name"],
    });
    await admin.workSets.apply({ name: "chart", from, spec: { ...everywhere, team: "shop" } });
    const { stored } = await shop.api.render.getRenderInputs({
      name: "chart",
      ...everywhere,
      sourceDigest: "2",
    });
    const objects = stored.flatMap(({ manifests }) =>
      manifests.map((bytes) => Buffer.from(bytes).toString()),
    );
    expect(objects.map((json) => JSON.parse(json).metadata.name).sort()).toEqual(["edge", "edge-2"]);
  });
});

describe("what belongs to a team", () => {
  test("a WorkSet adopts no work outside its team", async () => {
    await other.apply(work("contested", "rival"), waiting);
    const input = {
      name: "contested",
      adopt: true,
      manifests: work("c", "shop").manifests,
      spec: everywhere,
    };
    expect((await shop.workSets.apply(input)).warnings).toEqual([
      expect.stringContaining("outside team shop is in the way"),
    ]);
    await eventually(async () =>
      expect((await shop.workSets.get("contested")).status).toMatchObject({
        counts: { ready: 1, failed: 1 },
        failures: [{ reason: "NameTaken", clusters: ["edge"] }],
      }),
    );
    await shop.workSets.delete("contested", waiting);
    expect(await other.get({ cluster: "edge", name: "contested" })).toMatchObject({
      team: "rival",
      workSet: "",
      generation: 1,
    });
  });

  test("a delete's token gives the last state of a work that is already gone", async () => {
    const ref = { cluster: "edge", name: "brief" };
    await shop.apply(work(ref.name, "shop"), waiting);
    const { resumeToken } = await shop.api.works.deleteWork(ref);
    await shop.waitUntilDeleted(ref);
    const events = [];
    for await (const event of shop.api.works.watchWorks({ filter: ref, resumeToken }))
      if (events.push(event) && event.synced) break;
    expect(events).toMatchObject([{ removed: true, work: { ...ref, team: "shop" } }, { synced: true }]);
  });

  test("of two teams that create one name at once on two replicas, one gets it", async () => {
    for (let round = 0; round < 10; round++) {
      const name = `race-${round}`;
      const results = await Promise.allSettled([
        shop.apply(work(name, "shop")),
        other.apply(work(name, "rival")),
      ]);
      expect(results.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
      const team = results[0].status === "fulfilled" ? "shop" : "rival";
      expect(await admin.get({ cluster: "edge", name })).toMatchObject({ team, generation: 1 });
    }
  });

  test("an unlimited editor names the team, and a document without one leaves it", async () => {
    const ref = { cluster: "edge", name: "moving" };
    const applyAs = async (client: Client, team?: string, namespace = "shop") =>
      (await client.apply(work(ref.name, namespace, { spec: { team } }), waiting)).work;
    const first = await applyAs(admin);
    expect(await applyAs(admin, "shop")).toMatchObject({ team: "shop", generation: 1, digest: first.digest });
    expect((await shop.get(ref, { withSpec: true })).spec?.team).toBe("shop");
    expect((await applyAs(admin)).team).toBe("shop");
    await expect(applyAs(admin, undefined, "kube-system")).rejects.toThrow("is outside team shop");
    await expect(applyAs(admin, "typo")).rejects.toThrow("there is no team typo");
    for (const team of ["", "rival"])
      await expect(applyAs(shop, team)).rejects.toThrow("is limited to team shop");

    const events = await watching((options) => shop.watch(ref, options));
    expect((await applyAs(admin, "")).team).toBe("");
    await eventually(() => expect(events.at(-1)).toMatchObject({ type: "removed", value: { digest: "" } }));
    const { entries } = await admin.connection.stub(AdminService).listAuditEntries({ name: ref.name });
    expect(entries.map(({ detail }) => detail.includes("team=shop"))).toEqual([false, true, false]);
  });

  test("a WorkSet's works follow it into a team, without a generation and while it is paused", async () => {
    const input = { name: "joining", manifests: work("j", "shop").manifests };
    const spec = { clusterSelector: { matchLabels: { shop: "yes" } } };
    await admin.workSets.apply({ ...input, spec }, waiting);
    await admin.workSets.pause(input.name, waiting);
    const { outcome, workSet } = await admin.workSets.apply({ ...input, spec: { ...spec, team: "shop" } });
    expect([outcome, workSet.generation]).toEqual(["configured", 1]);
    await eventually(async () =>
      expect(await all(shop.list({ name: "joining" }))).toMatchObject([{ generation: 1 }, { generation: 1 }]),
    );
    expect((await shop.workSets.apply({ ...input, spec })).outcome).toBe("unchanged");
  });

  test("a WorkSet neither spreads by leaving its team, nor frees a work by adopting it", async () => {
    const leaving = {
      name: "web",
      manifests: work("web", "shop").manifests,
      spec: { ...everywhere, team: "" },
    };
    const request = { ...(await unrenderedWorkSet(leaving)), takeOver: true };
    await expect(admin.api.fleet.applyWorkSet(request)).rejects.toThrow(
      "would add 1 cluster (hidden-cluster)",
    );
    const adopting = admin.workSets.apply({
      ...leaving,
      name: "cart-failing",
      adopt: true,
      spec: everywhere,
    });
    await expect(adopting).rejects.toThrow("belongs to team shop: set spec.team");
  });

  test("a team's apply set holds only the team's, whoever runs it", async () => {
    await shop.applySets.apply({ name: "mixed", works: [work("member", "shop")] });
    await admin.applySets.apply({ name: "mixed", works: [work("member", "shop"), work("added", "shop")] });
    expect((await shop.get({ cluster: "edge", name: "added" })).team).toBe("shop");
    const foreign = admin.applySets.apply({ name: "mixed", works: [work("hidden-platform", "shop")] });
    await expect(foreign).rejects.toThrow("holds only what belongs to team shop");

    const request = await unrenderedWork(work("added", "shop", { spec: { team: "" } }));
    await admin.api.works.applyWork({ ...request, takeOver: true });
    expect((await shop.applySets.get("mixed")).memberCount).toBe(1);
  });

  test("a member's hold on pruning is for its own team", async () => {
    const isHeld = async (name: string) =>
      (await edge.link.caughtUp({ work: name, leaving: [], relatedWorks: [] }))?.pruningHeld;
    await shop.api.works.holdPruning({ id: "same", allClusters: true });
    await other.api.works.holdPruning({ id: "same", release: true });
    expect(await Promise.all(["cart-failing", "hidden-failing", "hidden-platform"].map(isHeld))).toEqual([
      true,
      false,
      false,
    ]);
    await shop.api.works.holdPruning({ id: "same", release: true });
  });

  test("a team that loses a cluster deletes nothing there", async () => {
    const team = await newTeam("shrinking", ["edge", "edge-2"]);
    const workSet = (value: string) => ({
      name: "spread",
      manifests: [inNamespace(configMap("spread", { value }), "shrinking")],
      spec: everywhere,
    });
    await team.workSets.apply(workSet("1"), waiting);
    await team.applySets.apply({ name: "single", works: [work("single", "shrinking")] });
    const events = await watching((options) => team.watch({ name: "spread" }, options));

    const clusterSelector = {
      matchLabels: { shrinking: "yes" },
      matchExpressions: [{ key: "rival", operator: "DoesNotExist" }],
    };
    await admin.teams.apply({ name: "shrinking", spec: { clusterSelector, namespaces: ["shrinking"] } });
    await eventually(() =>
      expect(events).toContainEqual({ type: "removed", value: expect.objectContaining({ cluster: "edge" }) }),
    );
    const { workSet: updated } = await team.workSets.apply(workSet("2"), { ...waiting, allowRemoval: true });
    expect(updated.status).toMatchObject({
      counts: { total: 1 },
      lagging: [{ reason: "OutsideTeam", clusters: ["edge"] }],
    });
    const { changes } = await team.applySets.apply({ name: "single" }, { prune: true, allowRemoval: true });
    expect(changes).toMatchObject([{ outcome: "released" }]);
    for (const name of ["spread", "single"])
      expect(edge.controller.works.get(name)?.head).toEqual(
        expect.objectContaining({ generation: 1, team: "shrinking" }),
      );
    expect(["spread", "single"].map((name) => edge.controller.works.get(name)?.gone)).toEqual([false, false]);

    await team.workSets.delete("spread", waiting);
    expect(edge.controller.works.get("spread")?.head.tombstone?.orphan).toBe(true);
  });

  test("an agent learns the limits of its own works' teams, and of no other", async () => {
    await newTeam("idle", ["edge"]);
    await admin.teams.apply({ name: "rival", spec: { ...everywhere, namespaces: ["rival", "more"] } });
    await eventually(() =>
      expect(edge.controller.teams.at(-1)).toMatchObject({ name: "rival", namespaces: ["rival", "more"] }),
    );
    expect(edge.controller.teams.map(({ name }) => name)).not.toContain("idle");
  });
});

describe("the command line", () => {
  const document = (namespaces: string) =>
    `{apiVersion: spokework.dev/v1, kind: Team, metadata: {name: docs}, spec: {clusterSelector: {}, namespaces: [${namespaces}]}}`;
  const itsWork = `{apiVersion: spokework.dev/v1, kind: ManifestWork, metadata: {name: site, namespace: edge}, spec: {team: docs, workload: {manifests: [${JSON.stringify(inNamespace(configMap("site"), "docs"))}]}}}`;
  const cli = (words: string, stdin?: string) => fleet.env.cli(words.split(" "), { stdin });

  test("applies a team with its first work, compares, prints and deletes it", async () => {
    expect(await cli("apply -f -", `${itsWork}\n---\n${document("docs")}`)).toMatchObject({
      code: 0,
      stdout: "team/docs created\nwork/site on edge created (generation 1)\n",
    });
    expect(await cli("diff -f -", document("docs, docs-*"))).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("docs-*"),
    });
    const { stdout } = await cli("get team docs -o yaml");
    expect((await cli("apply -f -", stdout)).stdout).toBe("team/docs unchanged\n");
    expect((await cli("apply -f - --applyset all", stdout)).stderr).toContain(
      "an apply set cannot hold the Team docs",
    );
    expect(await cli("delete team docs")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("1 work stay"),
    });
    expect((await admin.get({ cluster: "edge", name: "site" })).tombstone).toBeUndefined();
  });

  test.each([
    ["--team shop --role admin", "a viewer, a previewer or an editor"],
    ["--team typo", "there is no team typo"],
    ["--team=", "--team is empty"],
  ])("refuses a credential with %s", async (flags, message) => {
    expect(await cli(`credential create someone ${flags} --out -`)).toMatchObject({
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  });
});

test("a backup brings back the teams, and what belongs to them", async () => {
  const { env } = fleet;
  const backup = join(env.dir, "hub.backup");
  const state = async () => ({
    team: (await shop.teams.get("shop")).spec,
    works: (await all(shop.list())).map(({ cluster, name }) => `${cluster}/${name}`).sort(),
    applySets: (await all(shop.applySets.list())).map(({ name }) => name),
  });
  await other.apply(work("handed-over", "rival"), waiting);
  await admin.apply(work("confined", "shop"), waiting);
  const before = await state();
  expect(await env.cli(["backup", backup])).toMatchObject({ code: 0 });
  for (const name of ["handed-over", "confined"])
    await admin.apply(work(name, "shop", { spec: { team: "shop" } }), waiting);
  const late = { name: "late", manifests: work("late", "shop").manifests, spec: everywhere };
  await shop.workSets.apply(late, waiting);
  await env.hold("nats");
  await rm(join(env.dir, "nats"), { recursive: true });
  await env.release("nats");
  await eventually(async () => {
    for (const replica of fleet.clients)
      await expect(replica.teams.get("shop")).rejects.toMatchObject({ code: "NotFound" });
  });
  await expect(all(shop.list())).rejects.toThrow("there is no such team");

  const restore = ["restore", backup, "--keys", env.keysDir, "--nats-url", env.nats.urls[0]!];
  expect(await env.cli(restore)).toMatchObject({ code: 0 });
  // What changed hands after the backup stays with the team that its agent knows.
  const works = [...before.works, "edge/confined", "edge/handed-over", "edge/late", "edge-2/late"].sort();
  await eventually(async () => expect(await state()).toEqual({ ...before, works }));
  await expect(other.get({ cluster: "edge", name: "handed-over" })).rejects.toMatchObject({
    code: "NotFound",
  });
  await expect(admin.workSets.apply(late)).rejects.toThrow("belongs to team shop");
  await admin.delete({ cluster: "edge", name: "confined" }, waiting);
  expect(edge.controller.works.get("confined")).toMatchObject({ gone: true, head: { team: "shop" } });
});
