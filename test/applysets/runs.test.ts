import { generateKeyPairSync } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { pendingRendersOf } from "../../cli/follow/pending-renders.js";
import { collect } from "../../cli/output/listing.js";
import { createClient, type History } from "../../client/index.js";
import { ClusterNotRenderable } from "../../client/render/assign-variants.js";
import { renderWorkSet } from "../../client/render/render.js";
import { unrenderedWorkSet } from "../../client/worksets/methods.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { documentTitle } from "../../shared/work/document-ref.js";
import { keyId } from "../../shared/work/signature.js";
import { eventually } from "../support/eventually.js";
import { TestRepository } from "../support/git.js";
import { configMap, type SimulatedFleet, startSimulatedFleet } from "../support/simulated-fleet.js";
import { succeed } from "../support/succeed.js";
import { workloadSource } from "../support/workload-source.js";
import { intercepted, killedAt } from "./intercepted.js";

let fleet: SimulatedFleet;
let client: SimulatedFleet["clients"][0];
beforeAll(async () => {
  fleet = await startSimulatedFleet();
  [client] = fleet.clients;
});
afterAll(() => fleet?.stop());

/** Revisions of one line of history: r2 descends from r1, and neither has to do with x1. */
function at(revision: string): History {
  return {
    uri: "https://git.example.com/fleet",
    revision,
    async relationTo(other) {
      if (other[0] !== revision[0]) return "unrelated";
      return Number(other.slice(1)) < Number(revision.slice(1)) ? "descendant" : "ancestor";
    },
  };
}

let count = 0;

/** An apply set, and a cluster of the same name. Its works are given as their value by their name. */
async function newSet() {
  const name = `set-${++count}`;
  await client.clusters.apply({ name, labels: { set: name } });
  const works = (values: Record<string, string>) =>
    Object.entries(values).map(([work, value]) => ({
      cluster: name,
      name: work,
      manifests: [configMap(work, value)],
    }));
  return {
    name,
    works,
    ref: (work: string) => ({ cluster: name, name: work }),
    apply: (
      revision: string,
      values: Record<string, string>,
      options: object = {},
      through = client.applySets,
    ) => through.apply({ name, works: works(values) }, { prune: true, history: at(revision), ...options }),
    /** What the hub has, without what is being deleted. */
    async stored(): Promise<Record<string, string>> {
      const listed = (await collect(client.list({ cluster: name }))).filter(({ tombstone }) => !tombstone);
      const whole = await Promise.all(listed.map((work) => client.get(work, { withSpec: true })));
      return Object.fromEntries(whole.map((work) => [work.name, (work.manifests[0] as any).data.value]));
    },
  };
}

const numbered = (from: number, to: number, value = "1") =>
  Object.fromEntries(Array.from({ length: to - from }, (_, index) => [`w${from + index}`, value]));

const heldOf = ({ held }: { held: { document?: any; cause: string }[] }) =>
  held.map(({ document, cause }) => `${cause} ${document.name}`).sort();

const audited = async (name: string) =>
  (await client.connection.stub(AdminService).listAuditEntries({ name, limit: 10_000 })).entries;

const storePosition = async () =>
  (await client.api.works.listWorks({ pageSize: 1 })).resumeToken.split(".")[1];

test("of 500 documents only the changed one is sent, and an idle run writes nothing", async () => {
  const set = await newSet();
  const values = numbered(0, 500);
  expect((await set.apply("r1", values)).changes).toHaveLength(500);
  const calls: string[] = [];
  const counting = intercepted(client, (method, _request, send) => {
    calls.push(method);
    return send();
  });

  const changed = { ...values, w7: "2" };
  const result = await set.apply("r2", changed, {}, counting);
  expect(result).toMatchObject({ outcome: "applied", unchanged: 499, changes: [{ generation: 2 }] });
  expect(calls.splice(0).join(" ")).toBe(
    "getApplySet planApplySet applyWork beginApplySet applyWork finishApplySet",
  );

  const before = [await storePosition(), (await audited("")).length];
  expect((await set.apply("r2", changed, {}, counting)).outcome).toBe("unchanged");
  expect(calls).toEqual(["getApplySet", "planApplySet"]);
  expect([await storePosition(), (await audited("")).length]).toEqual(before);
});

test("one document that the hub refuses changes nothing", async () => {
  const set = await newSet();
  await set.apply("r1", numbered(0, 6));
  const works = [...set.works(numbered(0, 5, "2")), { ...set.works({ lost: "1" })[0]!, cluster: "unknown" }];
  const before = await storePosition();
  await expect(
    client.applySets.apply({ name: set.name, works }, { prune: true, history: at("r2") }),
  ).rejects.toThrow("unknown");
  expect(await storePosition()).toBe(before);
});

describe("pruning", () => {
  test("deletes only with prune, never a cluster, and is audited", async () => {
    const set = await newSet();
    const clusters = [{ name: set.name, labels: { set: set.name } }];
    await client.applySets.apply({ name: set.name, clusters, works: set.works({ kept: "1", dropped: "1" }) });
    await set.apply("r1", { kept: "1" }, { prune: false });
    expect(await set.stored()).toEqual({ kept: "1", dropped: "1" });
    const { changes } = await set.apply("r1", { kept: "1" });
    expect(changes.map(({ document, outcome }) => `${outcome} ${document.name}`)).toEqual([
      "pruned dropped",
      `released ${set.name}`,
    ]);
    expect(await set.stored()).toEqual({ kept: "1" });
    expect((await client.clusters.get(set.name)).memberOf).toBeUndefined();
    expect((await audited("dropped")).at(-1)).toMatchObject({
      action: "DeleteWork",
      detail: `pruned applyset=${set.name}`,
    });
  });

  test("of many is held while the set grows, and approval releases exactly what was listed", async () => {
    const set = await newSet();
    await set.apply("r1", numbered(0, 5));
    const grown = numbered(2, 30, "2");
    expect(heldOf(await set.apply("r2", grown))).toEqual(["Pruned w0", "Pruned w1"]);
    expect(await set.stored()).toEqual({ ...numbered(0, 2), ...grown });
    await set.apply("r2", grown, { prune: false });
    const before = await storePosition();
    expect((await set.apply("r2", grown)).outcome).toBe("held");
    expect(await storePosition()).toBe(before);

    await set.apply("r3", grown);
    await expect(client.applySets.approve(set.name, "r2")).rejects.toThrow("holds revision r3");
    const { pruned, applySet } = await client.applySets.approve(set.name, "r3");
    expect([pruned.map(({ name }) => name).sort(), applySet?.held]).toEqual([["w0", "w1"], undefined]);
    expect(await set.stored()).toEqual(grown);
    expect((await set.apply("r4", numbered(20, 30, "2"))).held).toHaveLength(18);
    expect(await set.stored()).toEqual(grown);
  });

  test("of signed members is signed, so it waits for a run that has the key", async () => {
    const set = await newSet();
    const { privateKey: sign, publicKey } = generateKeyPairSync("ed25519");
    await set.apply("r1", { web: "1" });
    expect((await set.apply("r1", { web: "1" }, { sign })).changes).toMatchObject([{ generation: 1 }]);
    await set.apply("r2", {}, { sign });
    expect((await client.applySets.approve(set.name, "r2")).pruned).toEqual([]);
    await set.apply("r2", {}, { sign });
    expect((await client.get(set.ref("web"))).tombstone?.signature?.keyId).toBe(keyId(publicKey));
  });

  test("that is held ends when the documents come back, and allowRemoval holds nothing", async () => {
    const set = await newSet();
    await set.apply("r1", numbered(0, 2));
    expect((await set.apply("r2", {})).outcome).toBe("held");
    expect((await set.apply("r3", numbered(0, 2))).applySet.held).toBeUndefined();
    await expect(client.applySets.approve(set.name, "r2")).rejects.toThrow("holds nothing");
    const { applySet } = await set.apply("r4", {}, { allowRemoval: true });
    expect([applySet.memberCount, applySet.held, await set.stored()]).toEqual([0, undefined, {}]);
  });
});

describe("a removal through a document", () => {
  async function withWorkSet(more: object = {}) {
    const set = await newSet();
    const content = (label: string, selected: string, values: Record<string, string>, size = "small") => ({
      name: set.name,
      clusters: [{ name: set.name, labels: { set: label }, spec: { values: { size } } }],
      works: set.works(values),
      workSets: [
        {
          name: set.name,
          manifests: [configMap("fleet", "fleet")],
          spec: { clusterSelector: { matchLabels: { set: selected } } },
          ...more,
        },
      ],
    });
    const apply = (revision: string, ...given: Parameters<typeof content>) =>
      client.applySets.apply(content(...given), { prune: true, history: at(revision) });
    await apply("r1", set.name, set.name, numbered(0, 6));
    await eventually(async () => set.name in (await set.stored()));
    return { ...set, apply };
  }

  test.each([
    ["Selector", (name: string) => [name, "other"]],
    ["Labels", (name: string) => ["relabelled", name]],
  ])("by %s is held with every prune, and the rest is applied", async (cause, change) => {
    const set = await withWorkSet();
    const [label, selected] = change(set.name) as [string, string];
    const result = await set.apply("r2", label, selected, numbered(1, 6, "2"));
    expect(heldOf(result)).toEqual([`${cause} ${set.name}`, "Pruned w0"].sort());
    expect(result.held[0]?.items).toEqual([`work/${set.name} on ${set.name}`]);
    expect(await set.stored()).toEqual({ [set.name]: "fleet", w0: "1", ...numbered(1, 6, "2") });

    expect((await client.applySets.approve(set.name, "r2")).pruned).toEqual([]);
    const { outcome, applySet } = await set.apply("r2", label, selected, numbered(1, 6, "2"));
    expect([outcome, applySet.held]).toEqual(["applied", undefined]);
    await eventually(async () => expect(await set.stored()).toEqual(numbered(1, 6, "2")));
  });

  test("is not approved for a cluster that has got the work since", async () => {
    const set = await withWorkSet();
    await set.apply("r2", set.name, "other", numbered(0, 6));
    await client.applySets.approve(set.name, "r2");
    const late = `${set.name}-late`;
    await client.clusters.apply({ name: late, labels: { set: set.name } });
    await eventually(() => client.get({ cluster: late, name: set.name }));
    expect((await set.apply("r2", set.name, "other", numbered(0, 6))).held).toMatchObject([{ itemCount: 2 }]);
  });

  test("that is held again takes the approval of the prunes back, as it may take their objects", async () => {
    const set = await withWorkSet();
    await set.apply("r2", set.name, "other", numbered(1, 6));
    await client.applySets.approve(set.name, "r2");
    const late = `${set.name}-late`;
    await client.clusters.apply({ name: late, labels: { set: set.name } });
    await eventually(() => client.get({ cluster: late, name: set.name }));
    const { held, applySet } = await set.apply("r2", set.name, "other", numbered(1, 6));
    expect([heldOf({ held }), applySet.held?.approvedBy]).toEqual([
      ["Pruned w0", `Selector ${set.name}`],
      "",
    ]);
    expect(await set.stored()).toHaveProperty("w0");
  });

  test("by values that take an object out of a chart is held", async () => {
    const from = workloadSource("sized", ({ cluster }) => [configMap(String(cluster.values.size))], {
      references: ["cluster.values.size"],
    });
    const set = await withWorkSet({ from });
    const large = () => set.apply("r2", set.name, set.name, numbered(0, 6), "large");
    const objects = async () =>
      (await client.get(set.ref(set.name), { withSpec: true })).manifests
        .map(({ metadata }: any) => metadata.name)
        .sort();
    expect((await large()).held).toMatchObject([
      { cause: "Labels", items: [expect.stringContaining("ConfigMap small")] },
    ]);
    expect(await objects()).toEqual(["fleet", "small"]);
    await client.applySets.approve(set.name, "r2");
    expect((await large()).outcome).toBe("applied");
    await eventually(async () => expect(await objects()).toEqual(["fleet", "large"]));
  });
});

describe("a document that has not changed", () => {
  test("keeps a rollback and a pause, and changed content ends the rollback", async () => {
    const set = await newSet();
    await set.apply("r1", { web: "1", other: "1" });
    await set.apply("r2", { web: "2", other: "1" });
    await client.rollback(set.ref("web"));
    await client.pause(set.ref("web"));
    await set.apply("r3", { web: "2", other: "2" });
    expect(await set.stored()).toEqual({ web: "1", other: "2" });
    for (const words of [`work web --cluster ${set.name}`, `applyset ${set.name}`]) {
      const { stdout } = await fleet.env.cli(["describe", ...words.split(" ")]);
      expect(stdout).toMatch(/was rolled back, which holds until its document changes; (it )?is paused/);
    }
    await set.apply("r4", { web: "3", other: "2" });
    expect(await set.stored()).toEqual({ web: "3", other: "2" });
    expect(await client.get(set.ref("web"))).toMatchObject({
      memberOf: { pinned: "" },
      pause: { by: "admin" },
    });
  });

  test("renders only for a new cluster, and not even then once it is rolled back", async () => {
    const { name } = await newSet();
    const source = (version: string) =>
      workloadSource(version, ({ cluster }) => [configMap(cluster.name, version)], {
        references: ["cluster.name"],
      });
    const apply = (revision: string, from: ReturnType<typeof source>) =>
      client.applySets.apply(
        { name, workSets: [{ name, from, spec: { clusterSelector: { matchLabels: { set: name } } } }] },
        { history: at(revision) },
      );
    const [first, second] = [source("1"), source("2")];
    await apply("r1", first);
    expect((await apply("r2", first)).changes).toEqual([]);
    await client.clusters.apply({ name: `${name}-b`, labels: { set: name } });
    expect((await apply("r2", first)).changes).toMatchObject([{ generation: 1 }]);
    expect(first.renders).toEqual([name, `${name}-b`]);
    await eventually(() => client.get({ cluster: `${name}-b`, name }));

    await apply("r3", second);
    await client.workSets.rollback(name);
    await client.clusters.apply({ name: `${name}-c`, labels: { set: name } });
    expect((await apply("r4", second)).documents).toMatchObject([{ state: "RolledBack" }]);
    expect(await client.workSets.get(name)).toMatchObject({
      generation: 3,
      memberOf: { pinned: "RolledBack" },
    });
  });

  test("keeps a rollback when what it depends on gets other dependencies, and a dependency can be turned round", async () => {
    const { name, works } = await newSet();
    const dependsOn = (...names: string[]) => ({ dependsOn: names.map((each) => ({ name: each })) });
    const apply = (revision: string, value: string, ofFirst: string[], ofSecond: string[]) => {
      const [first, second] = works({ first: "1", second: "1" });
      const spec = { clusterSelector: { matchLabels: { set: name } }, template: dependsOn("first") };
      const content = {
        name,
        works: [
          { ...first!, spec: dependsOn(...ofFirst) },
          { ...second!, spec: dependsOn(...ofSecond) },
        ],
        workSets: [{ name, manifests: [configMap("fleet", value)], spec }],
      };
      return client.applySets.apply(content, { history: at(revision) });
    };
    await apply("r1", "good", ["second"], []);
    await apply("r2", "bad", ["second"], []);
    await client.workSets.rollback(name);
    const { documents, applySet } = await apply("r3", "bad", [], ["first"]);
    expect(documents.map(({ state }) => state)).toEqual(["Changed", "Changed", "RolledBack"]);
    expect(applySet.overriddenCount).toBe(1);
    await expect(apply("r4", "bad", ["second"], ["first"])).rejects.toThrow("makes a cycle");
  });

  test("writes nothing while a cluster cannot be rendered for, and is rendered once it can", async () => {
    const { name } = await newSet();
    let readable = false;
    const from = workloadSource("flaky", () => {
      if (!readable) throw new ClusterNotRenderable("its release cannot be read");
      return [configMap("fleet")];
    });
    const workSets = [{ name, from, spec: { clusterSelector: { matchLabels: { set: name } } } }];
    const apply = () => client.applySets.apply({ name, workSets }, { history: at("r1") });
    await apply();
    const written = async () => [await audited(name), await client.applySets.get(name)];
    const before = await written();
    expect((await apply()).outcome).toBe("unchanged");
    expect(await written()).toEqual(before);
    readable = true;
    expect((await apply()).changes).toMatchObject([{ outcome: "configured", generation: 1 }]);
  });

  test("keeps a label that was set by hand, also when the signing key changes", async () => {
    const { name } = await newSet();
    const content = { name, clusters: [{ name, labels: { set: name } }] };
    await client.applySets.apply(content);
    await client.clusters.label(name, { set: { drained: "yes" } });
    await client.applySets.apply(content, { sign: generateKeyPairSync("ed25519").privateKey });
    expect((await client.clusters.get(name)).labels).toEqual({ set: name, drained: "yes" });
  });

  test("is created again after someone has deleted it", async () => {
    const set = await newSet();
    await set.apply("r1", { web: "1" });
    await client.delete(set.ref("web"));
    await set.apply("r1", { web: "1" });
    expect(await set.stored()).toEqual({ web: "1" });
  });
});

describe("a release", () => {
  /** A chart that keeps its password by lookup. `input` stands for its values. */
  const chart = (release: string, input: string) =>
    workloadSource(
      `${release} ${input}`,
      async ({ objects }, random) => {
        const found: any = (await objects()).find(({ metadata }: any) => metadata.name === release);
        return [configMap(release, found?.data.value ?? random())];
      },
      { releases: [{ name: release, namespace: "shop" }] },
    );
  async function passwordOf(cluster: string, name: string): Promise<string> {
    const { manifests } = await eventually(() => client.get({ cluster, name }, { withSpec: true }));
    return (manifests.find(({ metadata }: any) => metadata.name === "shop") as any).data.value;
  }

  test("keeps each cluster's password when works of several names become one WorkSet", async () => {
    const { name } = await newSet();
    const clusters = [name, `${name}-b`];
    await client.clusters.apply({ name: clusters[1], labels: { set: name } });
    const works = clusters.map((cluster) => ({ cluster, name: `on-${cluster}`, from: chart("shop", "1") }));
    await client.applySets.apply({ name, works });
    const passwords = await Promise.all(works.map((work) => passwordOf(work.cluster, work.name)));
    const workSets = [
      { name, from: chart("shop", "2"), spec: { clusterSelector: { matchLabels: { set: name } } } },
    ];
    await client.applySets.apply({ name, workSets }, { prune: true, allowRemoval: true });
    expect(await Promise.all(clusters.map((cluster) => passwordOf(cluster, name)))).toEqual(passwords);
  });

  test.each([0, 1, 2])(
    "keeps its password when it moves to another member and the run is killed after %i of them",
    async (stored) => {
      const set = await newSet();
      const content = (holder: string, input: string) => ({
        name: set.name,
        works: set.works({ from: "1", to: "1" }).map((work) => ({
          ...work,
          from: work.name === holder ? chart("shop", input) : undefined,
        })),
      });
      await client.applySets.apply(content("from", "1"));
      const password = await passwordOf(set.name, "from");
      let writes = 0;
      const dying = killedAt(
        client,
        (method, { validateOnly }) => /applyWork|finish/.test(method) && !validateOnly && writes++ === stored,
      );
      await expect(dying.apply(content("to", "2"))).rejects.toThrow("killed");
      await client.applySets.apply(content("to", "2"));
      expect(await passwordOf(set.name, "to")).toBe(password);
    },
  );

  test("that has yet to be handed over on a cluster is rendered for it only by a run", async () => {
    const { name } = await newSet();
    await client.applySets.apply({ name, works: [{ cluster: name, name: "old", from: chart("shop", "1") }] });
    const password = await passwordOf(name, "old");
    const from = chart("shop", "2");
    const unreadable = { ...from, render: () => Promise.reject(new ClusterNotRenderable("not now")) };
    const workSet = { name, spec: { clusterSelector: { matchLabels: { set: name } } } };
    await client.applySets.apply({ name, workSets: [{ ...workSet, from: unreadable }] }, { prune: true });

    const { request } = await renderWorkSet(client.api, await unrenderedWorkSet({ ...workSet, from }), from);
    await expect(client.api.fleet.applyWorkSet({ ...request, variantsOnly: true })).rejects.toThrow(
      "has yet to hand the release shop over",
    );
    await client.applySets.apply({ name, workSets: [{ ...workSet, from }] }, { prune: true });
    expect(await passwordOf(name, name)).toBe(password);
  });

  test("that a WorkSet renames as it adopts the work is held", async () => {
    const { name } = await newSet();
    await client.applySets.apply({ name, works: [{ cluster: name, name, from: chart("shop", "1") }] });
    const workSets = [
      { name, from: chart(name, "1"), spec: { clusterSelector: { matchLabels: { set: name } } } },
    ];
    expect(heldOf(await client.applySets.apply({ name, workSets }, { prune: true }))).toEqual([
      `ReleaseName ${name}`,
    ]);
    await expect(client.workSets.get(name)).rejects.toMatchObject({ code: "NotFound" });
  });
});

describe("a document belongs to one set", () => {
  test("and another takes it only with takeOver, after which the first cannot prune it", async () => {
    const set = await newSet();
    await set.apply("r1", { web: "1", other: "1" });
    const content = { name: `${set.name}-other`, works: set.works({ web: "2" }) };
    await expect(client.applySets.apply(content)).rejects.toThrow(`belongs to the apply set ${set.name}`);
    await client.applySets.apply(content, { takeOver: true });
    await expect(set.apply("r2", { web: "1", other: "1" })).rejects.toThrow("--take-over");
    await set.apply("r3", { other: "1" });
    expect(await set.stored()).toEqual({ web: "2", other: "1" });
  });

  test("in whose run an operator who is limited to some clusters cannot take part", async () => {
    const set = await newSet();
    await set.apply("r1", { web: "1" });
    const config = join(fleet.env.dir, "limited.yaml");
    const words = ["credential", "create", "limited", "--role=editor", `--selector=set=${set.name}`];
    await succeed(fleet.env.cli([...words, "--out", config]));
    const limited = await createClient({ config });
    onTestFinished(() => limited.close());
    await expect(set.apply("r2", {}, {}, limited.applySets)).rejects.toMatchObject({
      code: "PermissionDenied",
    });
    const member = { applySet: set.name, run: 1n, fingerprint: { digest: "any" } };
    await expect(limited.api.works.applyWork({ ...set.ref("web"), spec: {}, member })).rejects.toThrow(
      "needs access to all clusters",
    );
  });

  test("which takes a directly applied work without a generation, and leaves it when it is deleted", async () => {
    const set = await newSet();
    const [web] = set.works({ web: "1" });
    await client.apply(web!);
    expect((await set.apply("r1", { web: "1" })).changes).toMatchObject([
      { outcome: "unchanged", generation: 1 },
    ]);
    await expect(client.apply(web!)).rejects.toThrow("--take-over");
    await client.applySets.delete(set.name);
    expect((await client.apply(web!)).work.memberOf).toBeUndefined();
    await expect(client.applySets.get(set.name)).rejects.toThrow("there is no applyset");
  });
});

describe("revisions", () => {
  test("an older one changes nothing, also while a newer one is half stored", async () => {
    const set = await newSet();
    await set.apply("r1", numbered(0, 6));
    const dying = killedAt(client, (method) => method === "finishApplySet");
    await expect(set.apply("r3", numbered(0, 7, "3"), {}, dying)).rejects.toThrow("killed");
    const before = await storePosition();
    expect((await set.apply("r2", numbered(0, 6, "2"))).outcome).toBe("older");
    expect(await storePosition()).toBe(before);
    expect(await client.applySets.get(set.name)).toMatchObject({ revision: "r1", unfinishedRevision: "r3" });
  });

  test("an unrelated one, or input without one, is held until that very one is approved", async () => {
    const set = await newSet();
    await set.apply("r1", numbered(0, 6));
    const rewritten = numbered(1, 6, "2");
    expect((await set.apply("x1", rewritten, { history: undefined })).unrelated).toBe(true);
    expect(heldOf(await set.apply("x1", rewritten))).toEqual(["Pruned w0"]);
    await client.applySets.approve(set.name, "x1");
    expect(await set.apply("y1", rewritten)).toMatchObject({ outcome: "held", unrelated: true });
    expect(await set.stored()).toEqual(numbered(0, 6));
    await client.applySets.approve(set.name, "y1");
    expect((await set.apply("y1", rewritten)).applySet).toMatchObject({ revision: "y1" });
    expect(await set.stored()).toEqual(rewritten);
  });

  test("the approval of an unrelated one covers no prune that it did not list", async () => {
    const set = await newSet();
    await set.apply("r1", numbered(0, 6));
    expect(await set.apply("x1", numbered(1, 6), { prune: false })).toMatchObject({
      unrelated: true,
      held: [],
    });
    await client.applySets.approve(set.name, "x1");
    expect(heldOf(await set.apply("x1", numbered(1, 6)))).toEqual(["Pruned w0"]);
    expect(await set.stored()).toEqual(numbered(0, 6));
  });

  test("an error is recorded once, and the next good run clears it", async () => {
    const set = await newSet();
    const error = { revision: "r1", message: "the signature is not of an allowed signer" };
    await client.applySets.recordError(set.name, error);
    await client.applySets.recordError(set.name, error);
    expect((await audited(set.name)).filter(({ action }) => action === "RecordApplySetError")).toHaveLength(
      1,
    );
    expect((await client.applySets.get(set.name)).lastError).toMatchObject(error);
    expect((await set.apply("r2", { web: "1" })).applySet.lastError).toBeUndefined();
  });
});

test("a follower serves a new cluster from the commit of a generation that was rolled back to", async () => {
  const { env } = fleet;
  const { name } = await newSet();
  const repository = new TestRepository(join(env.dir, "remote"));
  const workload = { from: [{ path: "../clusters/${{ cluster.name }}.json" }] };
  const clusters = [name, `${name}-b`, `${name}-c`];
  const files = (value: string) =>
    Object.fromEntries(
      clusters.map((each) => [`clusters/${each}.json`, configMap("app", `${value} ${each}`)]),
    );
  const follow = () =>
    env.cli(["follow", "--once", `--repo=${repository.url}`, "--path=fleet", `--applyset=${name}`]);
  async function addCluster(cluster: string): Promise<void> {
    await client.clusters.apply({ name: cluster, labels: { set: name } });
    await eventually(async () => pendingRendersOf(await client.workSets.get(name)).includes(cluster));
  }
  const valueOn = async (cluster: string) =>
    ((await eventually(() => client.get({ cluster, name }, { withSpec: true }))).manifests[0] as any).data
      .value;
  repository.commit({
    ...files("good"),
    "fleet/app.json": {
      apiVersion: "spokework.dev/v1",
      kind: "WorkSet",
      metadata: { name },
      spec: { clusterSelector: { matchLabels: { set: name } }, template: { workload } },
    },
  });
  await succeed(follow());
  repository.commit(files("bad"));
  await succeed(follow());
  await client.workSets.rollback(name);

  await fleet.join(clusters[1]!);
  await addCluster(clusters[1]!);
  expect(await succeed(env.cli(["describe", "workset", name]))).toContain("revert its document");
  await succeed(follow());
  expect(await valueOn(clusters[1]!)).toBe(`good ${clusters[1]}`);

  repository.commit({ "fleet/broken.yaml": "kind: [" });
  await addCluster(clusters[2]!);
  expect((await follow()).stderr).toContain("broken.yaml");
  expect(await valueOn(clusters[2]!)).toBe(`good ${clusters[2]}`);
  expect(await client.workSets.get(name)).toMatchObject({
    generation: 3,
    memberOf: { pinned: "RolledBack" },
  });

  const other = {
    name,
    spec: {
      clusterSelector: {},
      template: { workload: { manifests: [Buffer.from(JSON.stringify(configMap("other")))] } },
    },
  };
  await expect(client.api.fleet.applyWorkSet({ ...other, variantsOnly: true })).rejects.toThrow("do not fit");
});

test("a run that is killed at any step neither loses a hold nor undoes a rollback", async () => {
  const next = { w2: "2", ...numbered(3, 5), ...numbered(10, 17) };
  for (let step = 0; ; step++) {
    const set = await newSet();
    await set.apply("r1", numbered(0, 5));
    let calls = 0;
    const dying = killedAt(client, (_method, request) => !request.validateOnly && calls++ === step);
    const survived = await set.apply("r2", next, {}, dying).then(Boolean, () => false);
    const rollsBack = (await set.stored()).w2 === "2";
    if (rollsBack) await client.rollback(set.ref("w2"));

    expect(heldOf(await set.apply("r2", next)), `step ${step}`).toEqual(["Pruned w0", "Pruned w1"]);
    expect(await set.stored()).toEqual({ ...numbered(0, 2), ...next, w2: rollsBack ? "1" : "2" });
    if (!survived) continue;
    expect(step).toBe(12);
    return;
  }
});

describe("two runs at once", () => {
  test.each(["beginApplySet", "applyWork", "finishApplySet"])(
    "the older one changes nothing when it goes on with %s after the newer has finished",
    async (stall) => {
      const set = await newSet();
      const values = numbered(0, 6);
      await set.apply("r1", values);
      let newer: Promise<unknown> | undefined;
      const slow = intercepted(client, async (method, request, send) => {
        // The newer commit reverts the older one.
        if (method === stall && !request.validateOnly)
          newer ??= set.apply("r3", values, {}, fleet.clients[1].applySets);
        await newer;
        return send();
      });
      expect((await set.apply("r2", { ...numbered(1, 6, "2"), extra: "2" }, {}, slow)).outcome).toBe("older");
      expect(await set.stored()).toEqual(values);
    },
  );

  test.each([1, 2, 3, 4, 5, 6])("on two replicas end at the newest revision (seed %i)", async (seed) => {
    const set = await newSet();
    await set.apply("r1", numbered(0, 10));
    let state = seed;
    const jittery = (replica: 0 | 1) =>
      intercepted(fleet.clients[replica], async (_method, _request, send) => {
        state = (state * 48_271) % 2_147_483_647;
        await delay(state % 15);
        return send();
      });
    const newest = { ...numbered(0, 5), ...numbered(5, 10, "3") };
    await Promise.all([
      set.apply("r2", numbered(1, 10, "2"), {}, jittery(0)),
      set.apply("r3", newest, {}, jittery(1)),
      set.apply("r3", newest, {}, jittery(0)),
    ]);
    expect(await set.stored()).toEqual(newest);
    const { revision, unfinishedRevision, members } = await client.applySets.get(set.name, {
      withMembers: true,
    });
    expect([revision, unfinishedRevision]).toEqual(["r3", ""]);
    expect(members.map(({ document }) => documentTitle(document))).toHaveLength(10);
  });
});

async function wipeStore(): Promise<void> {
  const { env } = fleet;
  const { name } = await newSet();
  await env.hold("nats");
  await rm(join(env.dir, "nats"), { recursive: true });
  await env.release("nats");
  await eventually(async () => {
    for (const replica of fleet.clients)
      await expect(replica.clusters.get(name)).rejects.toMatchObject({ code: "NotFound" });
  });
}

test("after a restore, nothing is applied or pruned on the backup's word alone", async () => {
  const { env } = fleet;
  const [set, rewritten] = [await newSet(), await newSet()];
  await set.apply("r1", numbered(0, 6));
  await set.apply("r2", numbered(2, 6));
  await rewritten.apply("r1", { web: "1" });
  await rewritten.apply("x1", { web: "2" });
  await client.applySets.approve(rewritten.name, "x1");
  const before = await client.applySets.get(set.name, { withMembers: true });
  const backup = join(env.dir, "hub.backup");
  await succeed(env.cli(["backup", backup]));
  await wipeStore();
  await succeed(env.cli(["restore", backup, "--keys", env.keysDir, "--nats-url", env.nats.urls[0]!]));
  const restored = await eventually(() => client.applySets.get(set.name, { withMembers: true }));
  expect(restored).toEqual({ ...before, held: undefined, restored: true });

  // A later commit may have brought the documents back, or someone may have rolled back what was approved.
  await expect(client.applySets.approve(set.name, "r2")).rejects.toThrow("holds nothing");
  expect((await rewritten.apply("x1", { web: "2" })).outcome).toBe("held");
  const { changes, applySet } = await set.apply("r3", numbered(2, 6, "2"));
  expect([changes, applySet.held?.storeLost, await set.stored()]).toEqual([[], true, numbered(0, 6)]);

  await client.applySets.approve(set.name, "r3");
  expect((await set.apply("r3", numbered(2, 6, "2"))).applySet).toMatchObject({ restored: false });
  expect(await set.stored()).toEqual(numbered(2, 6, "2"));
});

test("after a wipe, a run is held if an agent has its works, or if its caller knows of an earlier run", async () => {
  const set = await newSet();
  await fleet.join(set.name);
  await set.apply("r1", { web: "good" });
  await set.apply("r2", { web: "bad" });
  await client.rollback(set.ref("web"), { wait: true });
  await wipeStore();
  await eventually(async () => (await client.get(set.ref("web"))).unclaimed);
  expect((await set.apply("r2", { web: "bad" })).applySet.held).toMatchObject({ storeLost: true });
  expect((await client.get(set.ref("web"))).unclaimed).toBe(true);

  const away = await newSet();
  expect((await away.apply("r2", { web: "bad" }, { ranBefore: true })).outcome).toBe("held");
  expect((await away.apply("r3", { web: "fixed" })).outcome).toBe("held");
  await client.applySets.approve(away.name, "r3");
  await away.apply("r3", { web: "fixed" }, { ranBefore: true });
  expect(await away.stored()).toEqual({ web: "fixed" });
});
