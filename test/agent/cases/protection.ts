import { expect, test } from "vitest";
import type { TestEnvironment } from "../../support/environment.js";
import { eventually } from "../../support/eventually.js";
import {
  annotated,
  configMap,
  definition,
  deployment,
  forAll,
  inNamespace,
  namespace,
  widget,
} from "../../support/objects.js";
import { scenario } from "../../support/scenario.js";

const anchor = configMap("anchor");
const keep = { "spokework.dev/prune": "false" };
const paused = { "spokework.dev/actuation-mode": "Paused" };
const cascade = { deleteOption: { cascadeForeign: true } };
const always = (kind: string) => ({ kind, schedule: "* * * * *", duration: "1h" });

/** What must not be deleted or overwritten, in the corners where rules meet. */
export function protectionCases(env: () => TestEnvironment<"a">) {
  test("an object is not pruned while another work lists it under a version that is not served yet", async () => {
    const from = await scenario(env());
    const to = await from.sibling("to");
    const group = `${from.name}.example.com`;
    const [old, moved] = [widget(group, "w"), { ...widget(group, "w"), apiVersion: `${group}/v2` }];
    await from.create(definition(group));
    await from.apply([anchor, old]);
    const { uid } = (await from.live(old)).metadata;
    await to.submit([moved]);
    await to.fails(moved, "KindNotServed");
    await from.submit([anchor]);
    expect((await from.waits(old, "WaitingForOtherWork")).message).toContain(to.name);
    await from.edit(definition(group), { spec: definition(group, ["v1", "v2"]).spec });
    await Promise.all([to.reaches("Applied", "True"), from.reaches("Applied", "True")]);
    expect((await to.live(moved)).metadata.uid).toBe(uid);
  });

  test("a paused object that was dropped as an orphan resumes once it is listed without the pause", async () => {
    const s = await scenario(env());
    const m = annotated(configMap("m"), keep);
    await s.apply([anchor, m]);
    await s.submit([anchor, annotated(m, paused)]);
    await s.submit([anchor]);
    await s.waits(m, "Paused");
    await s.apply([anchor, configMap("m", { added: "later", key: "value" })]);
    expect((await s.live(m)).data).toEqual({ added: "later", key: "value" });
  });

  test("a keep mark counts on a manifest whose version is not served", async () => {
    const s = await scenario(env());
    const role = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: s.name },
    };
    const objects = [configMap("m"), role];
    await s.apply(objects);
    await s.submit(
      objects.map((each) => annotated({ ...each, apiVersion: `${each.apiVersion}beta9` }, keep)),
    );
    await s.fails(objects[0], "KindNotServed");
    await s.remove();
    for (const object of objects) expect(await s.live(object)).toBeDefined();
  });

  test("cascadeForeign does not take an object whose keep mark was never written to it", async () => {
    const s = await scenario(env());
    const space = namespace(`${s.name}-x`);
    const data = annotated(inNamespace(configMap("data"), space.metadata.name), {
      "spokework.dev/update-strategy": "CreateOnly",
    });
    await s.apply([space, data]);
    await s.apply([space, annotated(data, keep)], cascade);
    await env().client.delete(s.ref);
    await s.fails(space, "DeleteBlocked");
    expect(await s.live(data)).toBeDefined();
  });

  test.each([
    [
      "keeps",
      (object: any) => annotated(object, { "argocd.argoproj.io/sync-options": "Delete=false" }),
      false,
    ],
    ["has paused", (object: any) => object, true],
  ])("cascadeForeign does not take an object that another work %s", async (_how, mark, pause) => {
    const [s, other] = [await scenario(env()), await scenario(env())];
    const space = namespace(`${s.name}-x`);
    const data = inNamespace(configMap("data"), space.metadata.name);
    const createOnly = forAll({ updateStrategy: { type: "CreateOnly" } });
    await s.apply([space], cascade);
    await other.apply([data], createOnly);
    await other.apply([mark(data)], createOnly);
    if (pause) await env().client.pause(other.ref, { wait: true });
    await env().client.delete(s.ref);
    await s.fails(space, "DeleteBlocked");
  });

  test("a CRD is not deleted over a paused instance, even one that the CRD owns", async () => {
    const s = await scenario(env());
    const group = `${s.name}.example.com`;
    await s.apply([definition(group)], cascade);
    const { apiVersion, kind, metadata } = await s.live(definition(group));
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
    const instance = { ...widget(group, "w"), metadata: { name: "w", annotations: paused, ownerReferences } };
    // A CRD is served a moment after it is applied.
    await eventually(() => s.create(instance));
    await env().client.delete(s.ref);
    await s.fails(definition(group), "DeleteBlocked");
  });

  test.each([
    ["is invalid", deployment("web", { replicas: -1 }), "Invalid"],
    ["meets a third manager", deployment("web", { minReadySeconds: 1 }), "ApplyConflict"],
  ])("an adoption whose manifest %s takes no field", async (_why, manifest, type) => {
    const s = await scenario(env());
    await s.serverSideApply(deployment("web", { revisionHistoryLimit: 3 }), "kubectl");
    await s.edit(manifest, { spec: { minReadySeconds: 9 } });
    await s.submit([manifest], { adopt: true });
    await s.fails(manifest, type);
    await s.apply([deployment("web")]);
    expect((await s.live(manifest)).spec.revisionHistoryLimit).toBe(3);
  });

  test("an empty selector is a value, and no placeholder", async () => {
    const s = await scenario(env());
    const denyAll = {
      apiVersion: "networking.k8s.io/v1",
      kind: "NetworkPolicy",
      metadata: { name: "deny" },
      spec: { podSelector: {}, ingress: [] },
    };
    await s.apply([denyAll]);
    await s.edit(denyAll, { spec: { podSelector: { matchLabels: { x: "y" } }, ingress: [{}] } });
    const { conflicts } = await s.fails(denyAll, "ApplyConflict");
    expect(conflicts.map(({ field }: any) => field).sort()).toEqual([".spec.ingress", ".spec.podSelector"]);
    await env().client.sync(s.ref, { forceConflicts: true, wait: true });
    expect((await s.live(denyAll)).spec).toEqual({ podSelector: {}, policyTypes: ["Ingress"] });
  });

  test("a work that was refused a field does not take it when someone removes it", async () => {
    const a = await scenario(env());
    const b = await a.sibling("b");
    await a.apply([configMap("m", { v: "1" })]);
    await b.submit([configMap("m", { v: "2" })]);
    await b.fails(configMap("m"), "OwnedByOtherWork");
    await env().client.pause(a.ref, { wait: true });
    await a.edit(configMap("m"), { data: { v: null } });
    await a.waits(configMap("m"), "Paused");
    await env().client.resume(a.ref);
    await a.reaches("Applied", "True");
    expect((await a.live(configMap("m"))).data).toEqual({ v: "1" });
  });

  test("an explicit Update takes another manager's field, and the first config that matches wins", async () => {
    const s = await scenario(env());
    const objects = [configMap("first"), configMap("second")];
    for (const { metadata } of objects) await s.create(configMap(metadata.name, { key: "theirs" }));
    const config = (name: string, type: string) => ({
      resourceIdentifier: { resource: "configmaps", namespace: s.namespace, name },
      updateStrategy: { type },
    });
    const manifestConfigs = [
      config("first", "ReadOnly"),
      config("*", "Update"),
      config("second", "CreateOnly"),
    ];
    await s.apply(objects, { manifestConfigs });
    expect((await Promise.all(objects.map(s.live))).map(({ data }) => data.key)).toEqual(["theirs", "value"]);
  });

  test("recreateOnImmutable does not re-create an object that is shared or kept", async () => {
    const s = await scenario(env());
    const other = await s.sibling("other");
    const frozen = (name: string, key: string) => ({ ...configMap(name, { key }), immutable: true });
    const objects = (key: string) => [frozen("shared", key), annotated(frozen("kept", key), keep)];
    await s.apply(objects("1"));
    await other.apply([{ ...configMap("shared", {}), immutable: true }]);
    await s.submit(objects("2"), { recreateOnImmutable: true });
    for (const object of objects("2")) {
      await s.fails(object, "ImmutableField");
      expect((await s.live(object)).data.key).toBe("1");
    }
  });

  test("a sync through a window that re-creates an object lasts until the object is back", async () => {
    const s = await scenario(env());
    const frozen = (key: string) => ({ ...configMap("m", { key }), immutable: true });
    await s.apply([frozen("1")]);
    await s.edit(frozen("1"), { metadata: { finalizers: ["example.com/hold"] } });
    const syncWindows = [{ ...always("deny"), manualSync: true }];
    await s.submit([frozen("2")], { recreateOnImmutable: true, syncWindows });
    await s.reconcile();
    await s.waits(frozen("2"), "Terminating");
    await s.edit(frozen("1"), { metadata: { finalizers: null } });
    await s.appears(frozen("2"), { data: { key: "2" } });
  });

  test.each([
    ["an active deny window", always("deny")],
    ["an allow window that is closed", { kind: "allow", schedule: "0 0 29 2 *", duration: "1s" }],
  ])("%s holds a prune and a delete", async (_which, window) => {
    const s = await scenario(env());
    await s.apply([anchor, configMap("dropped")]);
    await s.submit([anchor], { syncWindows: [window] });
    await s.waits(configMap("dropped"), "BlockedBySyncWindow");
    await env().client.delete(s.ref);
    await s.waits(anchor, "BlockedBySyncWindow");
    for (const object of [anchor, configMap("dropped")]) expect(await s.live(object)).toBeDefined();
  });

  test("an earlier wave is deleted only once the later one is gone", async () => {
    const s = await scenario(env());
    const late = annotated(configMap("late"), { "spokework.dev/wave": "1" });
    await s.apply([anchor, late]);
    await s.edit(late, { metadata: { finalizers: ["example.com/hold"] } });
    await env().client.delete(s.ref);
    await s.fails(late, "DeleteBlocked");
    await s.waits(anchor, "WaitingForDelete");
    await s.edit(late, { metadata: { finalizers: null } });
    await s.vanishes(anchor);
  });

  test("an object for a terminating namespace says so", async () => {
    const s = await scenario(env());
    await s.create({ ...anchor, metadata: { name: "holder", finalizers: ["example.com/hold"] } });
    await s.erase(namespace(s.namespace));
    await s.submit([anchor]);
    expect((await s.fails(anchor, "NamespaceUnavailable")).message).toMatch(/terminat/);
  });

  test("an instance of a CRD that is only observed, and absent, is not waited for", async () => {
    const s = await scenario(env());
    const group = `${s.name}.example.com`;
    const observed = annotated(definition(group), { "spokework.dev/update-strategy": "ReadOnly" });
    await s.submit([observed, widget(group, "w")]);
    await s.fails(widget(group, "w"), "KindNotServed");
    await eventually(async () => (await env().client.get(s.ref)).status?.settled === true);
  });
}
