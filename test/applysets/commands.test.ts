import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { output } from "../../cli/local/run.js";
import { chartFiles, type Files, keptPassword, program, project } from "../render/project.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { configMap, finished, forAll, job, secret } from "../support/objects.js";
import { restartAgent, scenario } from "../support/scenario.js";
import { killedAt } from "./intercepted.js";

let env: TestEnvironment<"a">;
beforeAll(async () => {
  env = await startEnvironment({ clusters: ["a"], controllerManager: false });
  await env.client.clusters.label("a", { set: { tier: "edge" } });
  await program("helm");
});
afterAll(() => env?.stop());

const onEdge = { matchLabels: { tier: "edge" } };

/** A git checkout whose folder `fleet` is an apply set, with a namespace of the set's name. */
async function repository() {
  const s = await scenario(env);
  const { root, write } = project({ "fleet/README.md": "The fleet.\n" });
  const identity = [
    "-c",
    "user.name=Test",
    "-c",
    "user.email=test@example.com",
    "-c",
    "commit.gpgsign=false",
  ];
  const git = async (...args: string[]) => (await output("git", ["-C", root, ...identity, ...args])).trim();
  await git("init", "-q");
  const named = (name: string) => `${s.name}-${name}`;
  const template = (manifests: object[], more: object) => ({
    defaultNamespace: s.namespace,
    workload: { manifests },
    ...more,
  });
  async function cli(line: string, code = 0): Promise<string> {
    const result = await env.cli(line.split(" "), { cwd: root });
    expect(result.code, `${line}\n${result.stdout}${result.stderr}`).toBe(code);
    return result.stdout + result.stderr;
  }
  return {
    ...{ s, git, cli, named },
    work: (name: string, manifests: object[], more: object = {}) => ({
      apiVersion: "spokework.dev/v1",
      kind: "ManifestWork",
      metadata: { name: named(name), namespace: "a" },
      spec: template(manifests, more),
    }),
    workSet: (name: string, manifests: object[], more: object = {}) => ({
      apiVersion: "spokework.dev/v1",
      kind: "WorkSet",
      metadata: { name: named(name) },
      spec: { clusterSelector: onEdge, template: template(manifests, {}), ...more },
    }),
    /** Commits the files, without those named in `removed`, and returns the revision. */
    async commit(files: Files, ...removed: string[]): Promise<string> {
      for (const path of removed) rmSync(join(root, path));
      write(files);
      await git("add", "-A");
      await git("commit", "-qm", "change", "--allow-empty");
      return git("rev-parse", "HEAD");
    },
    apply: (more = "", code = 0) => cli(`apply -f fleet --applyset ${s.name} --prune ${more}`.trim(), code),
    gone: (name: string) => env.client.waitUntilDeleted({ cluster: "a", name: named(name) }),
    uidOf: async (object: object) => (await s.appears(object)).metadata.uid,
  };
}

test("apply, diff, get, describe and approve follow a repository", async () => {
  const { s, git, cli, work, named, commit, apply } = await repository();
  const maps = ["one", "two", "three"].map((name) => configMap(name));
  const files = Object.fromEntries(
    maps.map((map) => [`fleet/${map.metadata.name}.yaml`, work(map.metadata.name, [map])]),
  );
  const first = await commit(files);
  expect(await apply("--wait")).toContain(`applyset/${s.name} applied at ${first.slice(0, 12)}`);
  await cli(`diff -f fleet --applyset ${s.name} --prune`);

  const broken = await commit({ "fleet/two.yaml": "kind: [" }, "fleet/one.yaml");
  await apply("", 2);
  expect(await cli(`describe applyset ${s.name}`)).toMatch(
    new RegExp(`Last error:\\s+at ${broken}.*two.yaml`),
  );
  expect(await cli("get applysets")).toMatch(new RegExp(`${s.name} +Failed +${first.slice(0, 12)}`));

  const held = await commit(
    { "fleet/three.yaml": work("three", [configMap("three", { key: "new" })]) },
    "fleet/two.yaml",
  );
  const difference = await cli(`diff -f fleet --applyset ${s.name} --prune`, 1);
  expect(difference).toContain(`# held: prune work/${named("one")} on a (it would remove 2 of 3 members)`);
  expect(difference).toContain("+  key: new");
  await apply("--dry-run", 1);
  expect(await apply("", 1)).toContain(`approve applyset ${s.name} --revision ${held}`);
  await s.appears(maps[2], { data: { key: "new" } });
  expect(await s.live(maps[0])).toBeDefined();
  const { status } = JSON.parse(await cli(`get applyset ${s.name} -o json`));
  expect([status.revision, status.held.removals.length, status.lastError]).toEqual([held, 2, undefined]);
  await cli(`approve applyset ${s.name} --revision ${first}`, 1);
  await cli(`approve applyset ${s.name} --revision ${held.slice(0, 7)}`);
  await Promise.all([s.vanishes(maps[0]), s.vanishes(maps[1])]);

  await git("checkout", "-q", first);
  expect(await apply()).toContain("is older than its revision");
  await commit({ "fleet/four.yaml": work("four", [configMap("four")]) });
  expect(await apply("", 1)).toContain("does not descend from the set's revision");
  expect((await env.client.applySets.get(s.name)).memberCount).toBe(1);

  await git("checkout", "-q", held);
  await commit({}, "fleet/three.yaml");
  expect(await apply("", 1)).toContain("it would remove every member");
  await apply("--allow-removal");
  await s.vanishes(maps[2]);
  expect(await cli("apply -f fleet --prune", 2)).toContain("--prune has no effect without --applyset");
  expect(await cli("apply -f fleet --applyset mistyped --prune", 2)).toContain("no manifests found");
  await cli("get applyset mistyped", 1);
});

test("a direct apply needs --take-over, and then holds until the document changes", async () => {
  const { s, cli, work, commit, apply } = await repository();
  const web = (key: string) => work("web", [configMap("web", { key })]);
  await commit({ "fleet/web.yaml": web("git"), "fix.yaml": web("by hand") });
  await apply();
  expect(await cli("apply -f fix.yaml", 1)).toContain(`belongs to the apply set ${s.name}`);
  await cli("apply -f fix.yaml --take-over --wait");
  await commit({});
  expect(await apply()).toContain("was taken over by a direct apply");
  expect(await apply("--wait", 1)).toContain("does not have its document's content");
  expect(await cli("get applysets")).toMatch(new RegExp(`${s.name} +Overridden`));
  expect((await s.live(configMap("web"))).data).toEqual({ key: "by hand" });
  const fixed = await commit({ "fleet/web.yaml": web("fixed") });
  await apply("--wait --source-revision v1.2");
  expect((await env.client.applySets.get(s.name)).revision).toBe(fixed);
  expect((await s.live(configMap("web"))).data).toEqual({ key: "fixed" });
  await cli("apply -f fix.yaml", 1);
});

test("a renamed document keeps its objects, as a work, as a WorkSet and back", async () => {
  const { work, workSet, commit, apply, gone, uidOf, named } = await repository();
  const data = configMap("data");
  await commit({
    "fleet/app.yaml": work("first", [data]),
    "fleet/other.yaml": work("other", [configMap("other")]),
  });
  await apply("--wait");
  const uid = await uidOf(data);
  for (const [document, former] of [
    [work("second", [data]), "first"],
    [workSet("second", [data]), undefined],
    [workSet("third", [data]), "second"],
    [work("fourth", [data]), "third"],
  ] as const) {
    await commit({ "fleet/app.yaml": document });
    await apply("--wait");
    if (former) await gone(former);
    else
      expect((await env.client.get({ cluster: "a", name: named("second") })).workSet).toBe(named("second"));
    expect(await uidOf(data), document.metadata.name).toBe(uid);
  }
});

test("the objects wait for a taker that a stage and then a dependency hold back", async () => {
  const { s, work, workSet, commit, apply, gone, uidOf, named } = await repository();
  const [data, own] = [configMap("data"), configMap("own")];
  await commit({
    "fleet/app.yaml": work("old", [data, own]),
    "fleet/other.yaml": work("other", [configMap("other")]),
  });
  await apply("--wait");
  const uid = await uidOf(data);
  // No agent ever joins as the canary, so its stage cannot pass.
  await env.client.clusters.apply({ name: "canary", labels: { tier: "edge", ring: "canary" } });
  const stages = [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } }];
  await commit({ "fleet/app.yaml": workSet("new", [data], { rollout: { stages } }) });
  await apply();
  await s.vanishes(own);
  await (await s.sibling("old")).waits(data, "WaitingForWorkSet");

  const waiting = workSet("new", [data]);
  Object.assign(waiting.spec.template, { dependsOn: [{ name: named("late") }] });
  await commit({ "fleet/app.yaml": waiting });
  await apply();
  await (await s.sibling("new")).reaches("Applied", "Unknown", "WaitingForDependency");
  await restartAgent(env);
  await (await s.sibling("other")).reconcile();
  expect(await uidOf(data)).toBe(uid);

  await env.client.clusters.delete("canary");
  await commit({ "fleet/late.yaml": work("late", [configMap("late")]) });
  await apply("--wait");
  await gone("old");
  expect(await uidOf(data)).toBe(uid);
});

test("the objects wait for a taker that halts and is rolled back, which an unrelated commit does not undo", async () => {
  const { s, work, workSet, commit, apply, gone, uidOf, named } = await repository();
  const [data, own, name] = [configMap("data"), configMap("own"), named("new")];
  const rollout = { autoRollback: true };
  await commit({
    "fleet/old.yaml": work("old", [data, own]),
    "fleet/new.yaml": workSet("new", [configMap("first")], { rollout }),
  });
  await apply("--wait");
  await env.client.workSets.wait({ name }, { for: "Complete" });
  const uid = await uidOf(data);

  // The generation fails at its canary, and so never reaches the cluster.
  await env.client.clusters.apply({ name: "canary", labels: { tier: "edge", ring: "canary" } });
  const stages = [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } }];
  const taker = (more: object) => ({
    "fleet/new.yaml": workSet("new", [data], { rollout: { ...rollout, ...more } }),
  });
  await commit(taker({ stages, progressDeadline: "1s" }), "fleet/old.yaml");
  await apply();
  await eventually(async () => (await env.client.workSets.get(name)).status?.rollbackCause !== "");
  await s.vanishes(own);
  await commit({ "fleet/other.yaml": work("other", [configMap("other")]) });
  expect(await apply()).toContain(`workset/${name} was rolled back`);
  await restartAgent(env);
  await (await s.sibling("other")).reconcile();
  await (await s.sibling("old")).waits(data, "WaitingForWorkSet");

  await env.client.clusters.delete("canary");
  await commit(taker({}));
  await apply("--wait");
  await gone("old");
  expect(await uidOf(data)).toBe(uid);
});

test("an object that moves is not pruned after the run was killed between the two documents", async () => {
  const s = await scenario(env);
  const [from, to] = [await s.sibling("from"), await s.sibling("to")];
  const [moved, marker] = [configMap("moved"), configMap("marker")];
  await env.client.applySets.apply({ name: s.name, works: [from.input([moved], {})] });
  const { uid } = (await s.appears(moved)).metadata;
  const content = { name: s.name, works: [from.input([marker], {}), to.input([moved], {})] };
  const dying = killedAt(env.client, (_method, { name, validateOnly }) => name === to.name && !validateOnly);
  await expect(dying.apply(content)).rejects.toThrow("killed");
  await s.appears(marker);
  // A work outside the set, changed later, has pruned meanwhile.
  await s.apply([configMap("outside")]);
  await s.apply([configMap("later")]);
  await s.vanishes(configMap("outside"));
  expect((await s.live(moved))?.metadata.uid).toBe(uid);

  await env.client.applySets.apply(content);
  await Promise.all([from, to].map(({ ref }) => env.client.wait(ref)));
  expect((await s.live(moved)).metadata.uid).toBe(uid);
});

test("an object that moves to a held document stays until that is approved", async () => {
  const { s, cli, work, workSet, commit, apply, uidOf } = await repository();
  const [data, own, first] = [configMap("data"), configMap("own"), configMap("first")];
  await env.client.clusters.apply({ name: "spare", labels: { tier: "edge", spare: "yes" } });
  onTestFinished(() => env.client.clusters.delete("spare"));
  await commit({ "fleet/from.yaml": work("from", [data, own]), "fleet/to.yaml": workSet("to", [first]) });
  await apply();
  const uid = await uidOf(data);
  await eventually(() => env.client.get({ cluster: "spare", name: `${s.name}-to` }));

  const clusterSelector = { ...onEdge, matchExpressions: [{ key: "spare", operator: "DoesNotExist" }] };
  const revision = await commit({
    "fleet/from.yaml": work("from", [configMap("marker")]),
    "fleet/to.yaml": workSet("to", [first, data], { clusterSelector }),
  });
  await apply("", 1);
  const from = await s.sibling("from");
  await from.waits(data, "WaitingForApproval");
  await from.reaches("Applied", "True");

  await cli(`approve applyset ${s.name} --revision ${revision}`);
  await apply("--wait");
  await s.vanishes(own);
  expect(await uidOf(data)).toBe(uid);
});

test("a dependency that is pruned with its dependent goes last, also if it was rolled back", async () => {
  const s = await scenario(env);
  const [base, app] = [await s.sibling("base"), await s.sibling("app")];
  const [below, above] = [configMap("below"), configMap("above")];
  const guarded = { ...above, metadata: { ...above.metadata, finalizers: ["example.com/slow"] } };
  const content = (key: string) => ({
    name: s.name,
    works: [
      base.input([configMap("below", { key })], {}),
      app.input([guarded], { dependsOn: [{ name: base.name }] }),
    ],
  });
  for (const key of ["1", "2"]) await env.client.applySets.apply(content(key));
  await env.client.rollback(base.ref, { wait: true });
  await s.appears(above);

  await env.client.applySets.apply({ name: s.name }, { prune: true, allowRemoval: true });
  await base.waits(below, "WaitingForDependent");
  await s.edit(above, { metadata: { finalizers: null } });
  await s.vanishes(below);
});

test("a work that a person deletes does not wait for a run that was killed", async () => {
  const s = await scenario(env);
  const dying = killedAt(env.client, (method) => method === "finishApplySet");
  await expect(dying.apply({ name: s.name, works: [s.input([configMap("data")], {})] })).rejects.toThrow(
    "killed",
  );
  await s.appears(configMap("data"));
  await s.remove();
  expect(await s.live(configMap("data"))).toBeUndefined();
});

test("a renamed chart in the applied folder keeps its generated password, and a renamed release is held", async () => {
  const { s, work, commit, apply, gone, named } = await repository();
  const shop = (name: string, helm: object) =>
    work(name, [], {
      workload: { from: [{ helm: { chart: "./shop", valuesFiles: ["shop-values.yaml"], ...helm } }] },
    });
  await commit({
    ...chartFiles("fleet/shop", { "templates/db.yaml": keptPassword, "values.yaml": { size: 1 } }),
    "fleet/shop-values.yaml": { size: 2 },
    "fleet/shop.yaml": shop("old", { releaseName: "shop" }),
    "fleet/other.yaml": work("other", [configMap("other")]),
  });
  await eventually(
    async () =>
      (await env.client.api.render.getRenderInputs({ name: "any", cluster: "a" })).clusters[0]!
        .capabilitiesDigest !== "",
  );
  await apply("--wait");
  const db = secret("db", {});
  const { data, metadata } = await s.live(db);
  await commit({ "fleet/shop.yaml": shop("new", { releaseName: "shop", values: { other: "input" } }) });
  await apply("--wait");
  await gone("old");
  expect(await s.live(db)).toMatchObject({ data, metadata: { uid: metadata.uid } });

  await commit({ "fleet/shop.yaml": shop("new", { releaseName: "store" }) });
  expect(await apply("", 1)).toContain(`remove release ${s.namespace}/shop`);
  await commit({ "fleet/shop.yaml": shop("newer", {}) });
  expect(await apply("", 1)).toContain("a release's name changes");
  await expect(env.client.get({ cluster: "a", name: named("newer") })).rejects.toThrow("there is no work");

  // Naming the old release ends the hold, with no approval.
  await commit({ "fleet/shop.yaml": shop("newer", { releaseName: "shop" }) });
  await apply("--wait");
  await gone("new");
  expect(await s.live(db)).toMatchObject({ data, metadata: { uid: metadata.uid } });

  // A values file that no document names any more is no document, while a chart may stay behind.
  await commit({}, "fleet/shop.yaml");
  expect(await apply("", 2)).toContain("shop-values.yaml");
  await commit({}, "fleet/shop-values.yaml");
  await apply();
  await s.vanishes(db);
});

test("a work that its TTL has removed is not created again", async () => {
  const { s, work, commit, apply, gone } = await repository();
  const migrate = job("migrate");
  const completes = forAll({ conditionRules: [{ condition: "Complete", type: "WellKnownConditions" }] });
  await commit({
    "fleet/job.yaml": work("job", [migrate], { ...completes, deleteOption: { ttlSecondsAfterFinished: 0 } }),
  });
  await apply();
  await s.appears(migrate);
  await s.setStatus(migrate, finished("Complete"));
  await gone("job");
  await commit({});
  expect(await apply()).toContain("was removed by its TTL");
});
