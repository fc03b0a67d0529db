import { expect, test } from "vitest";
import type { TestEnvironment } from "../../support/environment.js";
import { eventually } from "../../support/eventually.js";
import {
  annotated,
  asExecutor,
  binding,
  configMap,
  definition,
  forAll,
  inNamespace,
  namespace,
  role,
  secret,
  widget,
} from "../../support/objects.js";
import { scenario } from "../../support/scenario.js";

const anchor = configMap("anchor");
const uidOf = (live: any) => live.metadata.uid;
const hold = { metadata: { finalizers: ["example.com/hold"] } };
const letGo = { metadata: { finalizers: null } };

export function ownershipCases(env: () => TestEnvironment<"a">) {
  test("a dropped object is pruned only after the rest has applied", async () => {
    const s = await scenario(env());
    await s.apply([configMap("old")]);
    await s.submit([{ ...configMap("new"), typo: 1 }]);
    await s.waits(configMap("old"), "WaitingForApply");
    expect(await s.live(configMap("old"))).toBeDefined();
    await s.apply([configMap("new")]);
    expect(await s.live(configMap("old"))).toBeUndefined();
  });

  test("a new API version is the same object", async () => {
    const s = await scenario(env());
    const scaler = (version: string) => ({
      apiVersion: `autoscaling/${version}`,
      kind: "HorizontalPodAutoscaler",
      metadata: { name: "web" },
      spec: { maxReplicas: 3, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } },
    });
    await s.apply([scaler("v1")]);
    const before = await s.live(scaler("v1"));
    await s.apply([scaler("v2")]);
    expect(uidOf(await s.live(scaler("v2")))).toBe(uidOf(before));
    await s.remove();
    expect(await s.live(scaler("v2"))).toBeUndefined();
  });

  test("an object is pruned although its version is no longer served", async () => {
    const s = await scenario(env());
    const group = `${s.name}.example.com`;
    const crd = definition(group, ["v2", "v1"]);
    await s.create(crd);
    await s.apply([anchor, widget(group, "w")]);
    crd.spec.versions[1]!.served = false;
    await s.edit(crd, { spec: crd.spec });
    await s.vanishes(widget(group, "w"));
    await s.apply([anchor]);
    expect(await s.live({ ...widget(group, "w"), apiVersion: `${group}/v2` })).toBeUndefined();
  });

  test("an object that was there before is never deleted: letting go removes our marks and no field", async () => {
    const s = await scenario(env());
    await s.create(configMap("theirs", { a: "1" }));
    await s.apply([configMap("theirs", { a: "1", b: "2" })]);
    await s.remove();
    const { data, metadata } = await s.live(configMap("theirs"));
    expect(data).toEqual({ a: "1", b: "2" });
    expect(JSON.stringify(metadata)).not.toContain("spokework");
  });

  test("a copy of our object, marks and all, is neither reported nor pruned", async () => {
    const s = await scenario(env());
    await s.apply([anchor]);
    const { labels, annotations } = (await s.live(anchor)).metadata;
    const copy = await s.create({ ...anchor, metadata: { name: "copy", labels, annotations } });
    await s.reconcile();
    expect((await s.status()).resourceStatus.manifests).toHaveLength(1);
    await s.remove();
    expect(await s.live(copy)).toEqual(copy);
  });

  test("their object under our object's name stays, though it carries our marks", async () => {
    const s = await scenario(env());
    await s.apply([anchor]);
    await env().client.pause(s.ref, { wait: true });
    const { name, labels, annotations } = (await s.live(anchor)).metadata;
    await s.erase(anchor);
    const theirs = await s.create({ ...anchor, metadata: { name, labels, annotations } });
    await env().client.delete(s.ref);
    await env().client.resume(s.ref);
    await env().client.waitUntilDeleted(s.ref);
    expect(await s.live(anchor)).toEqual(theirs);
  });

  test("adopt takes over from kubectl apply: a dropped field goes, and so does the object", async () => {
    const s = await scenario(env());
    const made = await env().clusters.a.kubectl(
      ["apply", "-n", s.namespace, "-f", "-"],
      JSON.stringify(configMap("m", { a: "1", b: "1" })),
    );
    expect(made.code).toBe(0);
    await s.apply([configMap("m", { a: "2", b: "1" })], { adopt: true });
    await s.apply([configMap("m", { a: "2" })], { adopt: true });
    expect((await s.live(configMap("m"))).data).toEqual({ a: "2" });
    await s.edit(configMap("m"), { data: { a: "3" } }, "kubectl-client-side-apply");
    await s.fails(configMap("m"), "ApplyConflict");
    await s.remove();
    expect(await s.live(configMap("m"))).toBeUndefined();
  });

  test("two works share an object while they agree, and the last one out deletes it", async () => {
    const a = await scenario(env());
    const b = await a.sibling("b");
    await a.apply([configMap("m", { both: "1", a: "1" })]);
    const uid = uidOf(await a.live(configMap("m")));
    await b.apply([configMap("m", { both: "1", b: "1" })]);
    await a.remove();
    await eventually(async () => expect((await a.live(configMap("m"))).data).toEqual({ both: "1", b: "1" }));
    expect(uidOf(await a.live(configMap("m")))).toBe(uid);
    await b.remove();
    expect(await a.live(configMap("m"))).toBeUndefined();
  });

  test("works that drop a shared object at the same moment do not leave it behind", async () => {
    const first = await scenario(env());
    const works = [first, await first.sibling("b"), await first.sibling("c")];
    await Promise.all(works.map((work) => work.apply([anchor])));
    await Promise.all(works.map((work) => work.remove()));
    expect(await first.live(anchor)).toBeUndefined();
  });

  test("an object moves between works with its UID, and the later work is refused while they differ", async () => {
    const a = await scenario(env());
    const b = await a.sibling("b");
    await a.apply([anchor, configMap("m", { v: "1" })]);
    const uid = uidOf(await a.live(configMap("m")));
    await b.submit([configMap("m", { v: "2" })], forAll({ updateStrategy: { type: "Update" } }));
    expect(await b.fails(configMap("m"), "OwnedByOtherWork")).toMatchObject({
      work: a.name,
      fields: [".data.v"],
    });
    await a.apply([anchor]);
    await b.reaches("Applied", "True");
    expect(await b.live(configMap("m"))).toMatchObject({ metadata: { uid }, data: { v: "2" } });
  });

  test("failOnSharedResource refuses sharing before writing, whichever work has it", async () => {
    const a = await scenario(env());
    const [b, c] = [await a.sibling("b"), await a.sibling("c")];
    await a.apply([anchor]);
    await b.apply([configMap("own")], { failOnSharedResource: true });
    await b.submit([anchor, configMap("own")], { failOnSharedResource: true });
    expect(await b.fails(anchor, "OwnedByOtherWork")).toMatchObject({ work: a.name });
    await c.submit([configMap("own")]);
    expect(await c.fails(configMap("own"), "OwnedByOtherWork")).toMatchObject({ work: b.name });
    expect((await a.live(anchor)).metadata.managedFields).toHaveLength(1);
  });

  test("keep annotations hold where their own tools would", async () => {
    const s = await scenario(env());
    const marks: Record<string, any> = {
      ours: { "spokework.dev/prune": "false" },
      helm: { "helm.sh/resource-policy": "keep" },
      flux: { "kustomize.toolkit.fluxcd.io/prune": "disabled" },
      prune: { "argocd.argoproj.io/sync-options": "Replace=true,Prune=false" },
      delete: { "argocd.argoproj.io/sync-options": "Delete=false" },
      none: {},
    };
    const set = (prefix: string) =>
      Object.entries(marks).map(([name, annotations]) =>
        annotated(configMap(`${prefix}-${name}`), annotations),
      );
    const left = async (prefix: string) =>
      (await Promise.all(set(prefix).map(s.live))).filter(Boolean).map((live) => live.metadata.name);
    const labelled = { ...configMap("labelled"), metadata: { name: "labelled", labels: marks.flux } };
    await s.apply([...set("dropped"), ...set("last"), anchor, labelled]);
    await s.edit(anchor, { metadata: { annotations: marks.helm } });
    await s.apply(set("last"));
    await s.remove();
    expect(await left("dropped")).toEqual(["dropped-ours", "dropped-helm", "dropped-flux", "dropped-prune"]);
    expect(await left("last")).toEqual(["last-ours", "last-helm", "last-flux", "last-delete"]);
    expect(await s.live(labelled)).toBeDefined();
    expect(await s.live(anchor)).toBeDefined();
  });

  test.each([
    ["Orphan", { deleteOption: { propagationPolicy: "Orphan" } }, {}, ["x", "y"]],
    [
      "SelectivelyOrphan",
      {
        deleteOption: {
          propagationPolicy: "SelectivelyOrphan",
          selectivelyOrphans: { orphaningRules: [{ resource: "configmaps", name: "y" }] },
        },
      },
      {},
      ["y"],
    ],
    ["delete --orphan", {}, { orphan: true }, ["x", "y"]],
  ])("%s leaves objects whole and unmarked", async (_name, spec, options, names) => {
    const s = await scenario(env());
    await s.apply([configMap("x"), configMap("y")], spec);
    await s.remove(options);
    const left = (await Promise.all([s.live(configMap("x")), s.live(configMap("y"))])).filter(Boolean);
    expect(left.map(({ metadata, data }) => [metadata.name, data])).toEqual(
      names.map((name) => [name, { key: "value" }]),
    );
    expect(JSON.stringify(left)).not.toContain("spokework");
  });

  test("a finalizer is named and never stripped, and an object that returns while terminating exists in the end", async () => {
    const s = await scenario(env());
    await s.apply([anchor, configMap("x")]);
    const uid = uidOf(await s.edit(configMap("x"), hold));
    await s.submit([anchor]);
    expect((await s.fails(configMap("x"), "DeleteBlocked")).finalizers).toEqual(["example.com/hold"]);
    await s.submit([anchor, configMap("x")]);
    await s.waits(configMap("x"), "Terminating");
    await s.edit(configMap("x"), letGo);
    await s.reaches("Applied", "True");
    expect(uidOf(await s.live(configMap("x")))).not.toBe(uid);
  });

  test("applying a work that is being deleted brings it back", async () => {
    const s = await scenario(env());
    await s.apply([anchor, configMap("x")]);
    await s.edit(configMap("x"), hold);
    await env().client.delete(s.ref);
    await s.fails(configMap("x"), "DeleteBlocked");
    await s.submit([anchor, configMap("x")]);
    await s.appears(anchor);
    await s.edit(configMap("x"), letGo);
    await s.reaches("Applied", "True");
    expect((await s.live(configMap("x"))).metadata.deletionTimestamp).toBeUndefined();
  });

  test("an executor's rights bound the work, and a forbidden prune is reported until it is allowed", async () => {
    const s = await scenario(env());
    const spec = asExecutor(s.namespace, "deployer");
    await s.serverSideApply(role("deployer", ["get", "create", "patch"]));
    await s.create(binding("deployer", s.namespace));
    await s.apply([anchor, configMap("x")], spec);
    expect(s.writes(anchor).map((event) => event.impersonatedUser.username)).toContain(
      `system:serviceaccount:${s.namespace}:deployer`,
    );
    await s.submit([anchor], spec);
    expect(await s.fails(configMap("x"), "Forbidden")).toMatchObject({
      verb: "delete",
      resource: "configmaps",
    });
    await s.serverSideApply(role("deployer", ["get", "create", "patch", "delete"]));
    await s.vanishes(configMap("x"));

    await s.submit([anchor, secret("no", {})], spec);
    await s.fails(secret("no", {}), "Forbidden");
    await s.remove();
  });

  test("an executor learns nothing through feedback of an object that it may not read", async () => {
    const owner = await scenario(env());
    const spy = await owner.sibling("spy");
    await owner.apply([configMap("private", { key: "confidential" })]);
    const feedbackRules = [{ type: "JSONPaths", jsonPaths: [{ name: "key", path: ".data.key" }] }];
    await spy.submit([configMap("private")], {
      ...asExecutor(spy.namespace, "nobody"),
      ...forAll({ updateStrategy: { type: "ReadOnly" }, feedbackRules }),
    });
    await spy.fails(configMap("private"), "Forbidden");
    expect(JSON.stringify(await spy.status())).not.toContain("confidential");
  });

  test("a Namespace and a CRD that hold somebody's objects are kept, unless cascadeForeign", async () => {
    const s = await scenario(env());
    const group = `${s.name}.example.com`;
    const space = namespace(`${s.name}-x`);
    await s.apply([anchor, space, definition(group)]);
    const theirs = [
      await s.create(inNamespace(configMap("theirs"), space.metadata.name)),
      // A CRD is served a moment after it is applied.
      await eventually(() => s.create(widget(group, "theirs"))),
    ];
    await s.submit([anchor]);
    expect((await s.fails(space, "DeleteBlocked")).foreignObjects).toEqual([
      `ConfigMap ${space.metadata.name}/theirs`,
    ]);
    expect((await s.fails(definition(group), "DeleteBlocked")).foreignObjects).toEqual([
      `Widget ${s.namespace}/theirs`,
    ]);
    expect(await Promise.all(theirs.map(s.live))).toEqual(theirs);

    await s.edit(theirs[0], { metadata: { annotations: { "spokework.dev/actuation-mode": "Paused" } } });
    await s.submit([anchor], { deleteOption: { cascadeForeign: true } });
    await s.vanishes(definition(group));
    await s.fails(space, "DeleteBlocked");
    await s.edit(theirs[0], { metadata: { annotations: null } });
    await s.vanishes(space);
  });

  test("what Kubernetes puts in a Namespace, and dependents of our objects, do not keep it", async () => {
    const s = await scenario(env());
    const space = namespace(`${s.name}-x`);
    const inside = (object: any) => inNamespace(object, space.metadata.name);
    await s.apply([space, inside(anchor)]);
    const ownerReferences = [
      { apiVersion: "v1", kind: "ConfigMap", name: "anchor", uid: uidOf(await s.live(inside(anchor))) },
    ];
    await s.create(inside({ ...anchor, metadata: { name: "dependent", ownerReferences } }));
    await s.appears(inside(configMap("kube-root-ca.crt")));
    await s.appears(inside({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default" } }));
    await s.remove();
    expect(await s.live(space)).toBeUndefined();
  });

  test("a Namespace is not deleted from under an object that its work still wants", async () => {
    const s = await scenario(env());
    const space = namespace(`${s.name}-x`);
    const inside = inNamespace(anchor, space.metadata.name);
    await s.apply([space, inside]);
    await s.submit([inside], { deleteOption: { cascadeForeign: true } });
    await s.fails(space, "DeleteBlocked");
    expect((await s.live(space)).metadata.deletionTimestamp).toBeUndefined();
  });
}
