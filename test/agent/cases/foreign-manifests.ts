import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { WorkSpecSchema } from "../../../proto/gen/spokework/v1/spec_pb.js";
import type { TestEnvironment } from "../../support/environment.js";
import { eventually } from "../../support/eventually.js";
import { annotated, configMap, job } from "../../support/objects.js";
import { scenario } from "../../support/scenario.js";

const foreignUid = "0a1b2c3d-0000-4000-8000-000000000001";

/** Manifests that were written for other tools, or read from other clusters. */
export function foreignManifestCases(env: () => TestEnvironment<"a">): void {
  test("delete, test and Skip hooks do not run at an install, also from a raw call", async () => {
    const s = await scenario(env());
    const hooks = [
      annotated(job("uninstall"), { "helm.sh/hook": "pre-delete" }),
      annotated(job("check"), { "helm.sh/hook": "test" }),
      annotated(job("cleanup"), { "argocd.argoproj.io/hook": "PostDelete" }),
      annotated(job("skip"), { "argocd.argoproj.io/hook": "Skip", "helm.sh/hook": "pre-install" }),
    ];
    const install = annotated(configMap("install"), { "argocd.argoproj.io/hook": "PreSync" });
    const manifests = [...hooks, install].map((manifest) => Buffer.from(JSON.stringify(manifest)));
    const spec = create(WorkSpecSchema, { defaultNamespace: s.namespace, workload: { manifests } });
    await env().client.api.works.applyWork({ ...s.ref, spec });
    await s.reaches("Ready", "True");
    expect(await s.live(install)).toBeDefined();
    expect(hooks.flatMap(s.writes)).toEqual([]);
  });

  test("an object that has become a skipped hook is left as it is, until the work drops it", async () => {
    const s = await scenario(env());
    const [kept, other] = [configMap("kept"), configMap("other")];
    await s.apply([kept, other]);
    const before = await s.live(kept);
    const skipped = [
      annotated(configMap("kept", { key: "new" }), { "argocd.argoproj.io/hook": "Skip" }),
      other,
    ];
    const { changes } = await env().client.preview(s.input(skipped, {}));
    expect(changes.map(({ action }) => action)).toEqual(["unchanged"]);
    await s.apply(skipped);
    expect(await s.live(kept)).toEqual(before);
    await s.apply([other]);
    await s.vanishes(kept);
  });

  test("what was read from a cluster applies elsewhere, without its owner, selector and addresses", async () => {
    const [from, to] = [await scenario(env()), await scenario(env())];
    const service = {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: "web" },
      spec: { type: "NodePort", ports: [{ port: 80 }] },
    };
    const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "gone", uid: foreignUid }];
    const exported = await Promise.all(
      [service, job("migrate", "migrate:1", { suspend: true }), configMap("owned")].map(async (object) => {
        const live = await from.create(object);
        return { ...live, metadata: { ...live.metadata, namespace: to.namespace, ownerReferences } };
      }),
    );
    await to.apply(exported);
    const copies = await Promise.all(exported.map(to.live));
    expect(copies.map(({ metadata }) => metadata.ownerReferences)).toEqual([undefined, undefined, undefined]);
    expect(copies[0].spec.clusterIP).not.toBe(exported[0].spec.clusterIP);
    expect(Object.values(copies[1].spec.selector.matchLabels)).toEqual([copies[1].metadata.uid]);
  });

  test("an object that something keeps deleting is created again ever more slowly, and the status says so", async () => {
    const s = await scenario(env());
    const object = configMap("doomed");
    await s.apply([object]);
    let deletions = 0;
    const { message } = await eventually(async () => {
      while (deletions < 30 && (await s.live(object))) deletions += await s.erase(object).then(() => 1);
      const { Applied } = await s.statusOf(object);
      expect(Applied.reason).toBe("Contested");
      return Applied;
    });
    expect(message).toContain("keeps deleting");
    expect(deletions).toBeLessThan(16);
    await s.appears(object);
  });
}
