import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { shortDigest } from "../../../agent/kube/digest.js";
import { WorkStateSchema } from "../../../proto/gen/spokework/v1/agent_state_pb.js";
import { editRecord, storedRecord } from "../../support/agent-state.js";
import type { TestEnvironment } from "../../support/environment.js";
import { eventually } from "../../support/eventually.js";
import {
  annotated,
  configMap,
  definition,
  deployment,
  forAll,
  role,
  secret,
  widget,
} from "../../support/objects.js";
import { pathOf, restartAgent, scenario } from "../../support/scenario.js";

const forced = forAll({ updateStrategy: { type: "Update" } });
const newline = "Cg==";

/** A CRD with these versions and the fields of each one's spec. The last version is stored. */
function versioned(group: string, versions: Record<string, any>, conversion?: any) {
  const crd: any = definition(group, Object.keys(versions));
  for (const version of crd.spec.versions) {
    version.storage = version === crd.spec.versions.at(-1);
    version.schema.openAPIV3Schema.properties.spec = { type: "object", properties: versions[version.name] };
  }
  return conversion ? { ...crd, spec: { ...crd.spec, conversion } } : crd;
}

const networkPolicy = (spec: any) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name: "policy" },
  spec: { podSelector: {}, ...spec },
});

/** Changes a value and leaves its owners, as a restore of etcd does. */
async function rewind(s: Awaited<ReturnType<typeof scenario>>, object: any, patch: any) {
  const { managedFields } = (await s.live(object)).metadata;
  await s.edit(object, patch);
  await s.edit(object, { metadata: { managedFields } });
}

const size = { size: { type: "integer" } };
const widgetAt = (group: string, version: string, spec: any, name = "w") => ({
  ...widget(group, name, spec),
  apiVersion: `${group}/${version}`,
});

export function fieldCases(env: () => TestEnvironment<"a">) {
  const certificate = () => readFileSync(join(env().keysDir, "ca.crt")).toString("base64");

  test("a value that changes under the work's own manager is repaired, also where two works share it", async () => {
    const s = await scenario(env());
    const other = await s.sibling("b");
    const [web, shared] = [deployment("web"), secret("shared", { data: { key: "b3Vycw==" } })];
    await s.apply([web, shared]);
    await other.apply([shared]);
    await Promise.all([s, other].map(({ ref }) => env().client.pause(ref, { wait: true })));
    await rewind(s, web, { spec: { replicas: 7 } });
    await rewind(s, shared, { data: { key: "b2xk" } });
    await Promise.all([s, other].map(({ ref }) => env().client.resume(ref)));
    await s.appears(web, { spec: { replicas: 1 } });
    await s.appears(shared, shared);
    await Promise.all([s, other].map((work) => work.reaches("Applied", "True")));
  });

  test("a status, and keys that others put into an empty map or list, cost no write", async () => {
    const s = await scenario(env());
    const [web, lock] = [deployment("web", {}, { env: [] }), configMap("lock", {})];
    await s.apply([web, lock]);
    await s.edit(lock, { data: { holder: "0" } });
    await s.reconcile();
    const writes = () => [web, lock].map((object) => s.writes(object).length);
    const before = writes();
    await s.setStatus(web, { collisionCount: 3 });
    await s.serverSideApply(deployment("web", {}, { env: [{ name: "THEIRS", value: "1" }] }));
    await s.edit(lock, { data: { holder: "1" } });
    await s.reconcile();
    expect(writes()).toEqual(before);
    expect((await s.live(lock)).data).toEqual({ holder: "1" });
  });

  test("an empty list, string or map is enforced like any value", async () => {
    const s = await scenario(env());
    const { rules } = role("", ["get"]);
    const edits: [any, any][] = [
      [{ ...role("none", []), rules: [] }, { rules }],
      [{ ...role("null", []), rules: null }, { rules }],
      [configMap("blank", { proxy: "" }), { data: { proxy: "theirs" } }],
      [networkPolicy({ ingress: null }), { spec: { ingress: [{}] } }],
    ];
    const objects = edits.map(([object]) => object);
    const contents = async () =>
      (await Promise.all(objects.map(s.live))).map(({ metadata: _, ...content }) => content);
    await s.apply(objects);
    const before = await contents();
    for (const [object, patch] of edits) await s.edit(object, patch);
    for (const object of objects) await s.fails(object, "ApplyConflict");
    await s.apply(objects, forced);
    expect(await contents()).toEqual(before);
  });

  test("a NetworkPolicy's egress rules count from the generation that adds them to the one that drops them", async () => {
    const s = await scenario(env());
    const typesWith = async (spec: any) => {
      await s.apply([networkPolicy(spec)]);
      return (await s.live(networkPolicy({}))).spec.policyTypes;
    };
    expect(await typesWith({})).toEqual(["Ingress"]);
    expect(await typesWith({ egress: [{ ports: [{ port: 53 }] }] })).toEqual(["Ingress", "Egress"]);
    expect(await typesWith({})).toEqual(["Ingress"]);
  });

  test("an empty value that another manager also sets is no conflict", async () => {
    const s = await scenario(env());
    const web = deployment("web", { paused: false }, { env: [{ name: "EMPTY", value: "" }], args: [] });
    await s.serverSideApply(web);
    await s.apply([web]);
  });

  test("placeholders yield to what is meant to fill them, even by force, and go with their webhook", async () => {
    const s = await scenario(env());
    const hook = (name: string, caBundle?: string) => ({
      name: `${name}.example.com`,
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { url: "https://127.0.0.1:1/", caBundle },
    });
    const hooks = (...webhooks: any[]) => ({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: s.name },
      webhooks,
    });
    const serving = secret("serving", { type: "kubernetes.io/tls", data: { "tls.crt": "", "tls.key": "" } });
    const filled = { data: { "tls.crt": certificate(), "tls.key": "a2V5" } };
    await s.apply([hooks(hook("a", newline), hook("b")), serving], forced);
    const injected = ["a", "b"].map((name) => ({
      name: hook(name).name,
      clientConfig: { caBundle: certificate() },
    }));
    await s.serverSideApply(hooks(...injected), "injector");
    await s.edit(serving, filled, "injector");
    await s.apply([hooks(hook("a", newline)), annotated(serving, { changed: "1" })], forced);
    expect((await s.live(hooks())).webhooks).toMatchObject([injected[0]]);
    expect(await s.live(serving)).toMatchObject(filled);
    await s.remove();
  });

  test("a pod with an empty nodeName stays Applied once it is bound", async () => {
    const s = await scenario(env());
    const spec = { nodeName: "", containers: [{ name: "c", image: "i" }] };
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "p" }, spec };
    await s.apply([pod]);
    const binding = { metadata: pod.metadata, target: { name: "node" } };
    await env().clusters.a.request("POST", `${pathOf(pod, s.namespace)}/binding`, binding);
    await s.appears(pod, { spec: { nodeName: "node" } });
    await s.reconcile();
    await s.reaches("Applied", "True");
  });

  test("a conversion webhook can be added with a placeholder, and dropped after its CA bundle was injected", async () => {
    const s = await scenario(env());
    const group = `${s.name}.example.com`;
    const clientConfig = { url: "https://127.0.0.1:1/", caBundle: newline };
    const conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
    const injection = { spec: { conversion: { webhook: { clientConfig: { caBundle: certificate() } } } } };
    await s.apply([versioned(group, { v1: size })]);
    await s.reaches("Ready", "True");
    for (const next of [undefined, { strategy: "None" }]) {
      await s.apply([versioned(group, { v1: size }, conversion)]);
      await s.edit(definition(group), injection, "injector");
      await s.apply([versioned(group, { v1: size }, next)]);
      expect((await s.live(definition(group))).spec.conversion).toEqual({ strategy: "None" });
    }
  });

  test("a custom resource follows its CRD to a version with a new default, and the old version can go", async () => {
    const s = await scenario(env());
    const group = `${s.name}.example.com`;
    const v1 = { ...size, mode: { type: "string", default: "auto" } };
    const theirs = (version: string) => widgetAt(group, version, { size: 9 }, "theirs");
    await s.apply([versioned(group, { v1beta1: size }), widgetAt(group, "v1beta1", { size: 1 })]);
    await s.edit(widgetAt(group, "v1beta1", {}), { metadata: { finalizers: ["example.com/keep"] } });
    await s.create(theirs("v1beta1"));
    for (const size of [2, 3])
      await s.apply([versioned(group, { v1beta1: { size: v1.size }, v1 }), widgetAt(group, "v1", { size })]);
    await s.apply([versioned(group, { v1 }), widgetAt(group, "v1", { size: 4 })]);
    expect((await s.live(definition(group))).status.storedVersions).toEqual(["v1"]);
    expect(await s.live(widgetAt(group, "v1", {}))).toMatchObject({
      metadata: { finalizers: ["example.com/keep"] },
      spec: { size: 4, mode: "auto" },
    });
    expect((await s.serverSideApply(theirs("v1"), "another")).spec.size).toBe(9);
  });

  test("a custom resource can be changed after a version that only its managers used has gone", async () => {
    const s = await scenario(env());
    const group = `${s.name}.example.com`;
    const old = widgetAt(group, "v1beta1", {});
    await s.apply([versioned(group, { v1beta1: size, v1: size }), widgetAt(group, "v1", { size: 1 })]);
    await s.edit(old, { metadata: { labels: { theirs: "1" } } });
    await s.apply([versioned(group, { v1: size }), widgetAt(group, "v1", { size: 1 })]);
    await s.vanishes(old);
    await s.apply([versioned(group, { v1: size }), widgetAt(group, "v1", { size: 2 })]);
    expect((await s.live(widgetAt(group, "v1", {}))).metadata.labels.theirs).toBe("1");
  });

  test.each([
    [
      "write to a paused object",
      { "spokework.dev/actuation-mode": "Paused" },
      {},
      "Unavailable",
      "is paused",
    ],
    ["lose a field", {}, { colour: "red" }, "Invalid", "would lose .spec.colour"],
  ])("a stored version stays while dropping it would %s", async (_, annotations, spec, type, cause) => {
    const s = await scenario(env());
    const group = `${s.name}.example.com`;
    const theirs = annotated(widgetAt(group, "v1beta1", { size: 1, ...spec }, "theirs"), annotations);
    await s.apply([versioned(group, { v1beta1: { ...size, colour: { type: "string" } } })]);
    const created = await eventually(() => s.create(theirs));
    await s.submit([versioned(group, { v1: size })]);
    expect((await s.fails(definition(group), type)).message).toContain(`theirs ${cause}`);
    expect(await s.live(theirs)).toEqual(created);
    await s.erase(theirs);
    await s.reaches("Applied", "True");
  });
}

export function valueUpgradeCases(env: () => TestEnvironment<"a">) {
  test("an agent that starts on such a state repairs a wrong value, and writes to nothing else", async () => {
    const s = await scenario(env());
    const normalised = deployment("normalised", {}, { resources: { requests: { cpu: "1000m" } } });
    const objects = [configMap("right"), normalised, configMap("wrong")];
    await s.apply(objects);
    await s.reconcile();
    await restartAgent(env(), async () => {
      const { keys } = await storedRecord(env().clusters.a, s.name);
      const state = fromBinary(WorkStateSchema, gunzipSync(keys.state!));
      for (const { lastApply } of state.inventory) lastApply!.ownedValues = "";
      const bytes = gzipSync(toBinary(WorkStateSchema, state));
      const index = `${keys.index}`.replace(/^state \w+/m, `state ${shortDigest(bytes)}`);
      await editRecord(env().clusters.a, s.name, { state: bytes, index: Buffer.from(index) });
      await rewind(s, configMap("wrong"), { data: { key: "other" } });
    });
    await s.appears(configMap("wrong"), configMap("wrong"));
    await s.reconcile();
    expect(objects.map((object) => s.writes(object).length)).toEqual([1, 1, 2]);
  });
}
