import { expect, test } from "vitest";
import { toRequests } from "../../source/document/requests.js";
import { decodeJson, type JsonObject } from "../base/json.js";
import { hookOf } from "./hooks.js";

const manifest = (helm: string, argo = "", value = ""): JsonObject => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "h", annotations: { "helm.sh/hook": helm, "argocd.argoproj.io/hook": argo } },
  data: { value },
});

async function read(...values: JsonObject[]): Promise<{ manifests: unknown[]; warnings: string[] }> {
  const documents = values.map((value, index) => ({ value, place: `in.yaml:${index + 1}` }));
  const { works, warnings } = await toRequests(documents, { name: "w", cluster: "c" });
  return { manifests: works[0]?.spec?.workload?.manifests.map(decodeJson) ?? [], warnings };
}

const withAnnotations = (annotations: JsonObject): JsonObject => ({
  ...manifest(""),
  metadata: { name: "h", annotations },
});

test.each([
  ["", "", undefined],
  ["Pre-Install, pre-delete", "", "pre-apply install,pre-delete delete"],
  ["post-rollback,test", "", "post-apply rollback"],
  ["pre-install,unknown", "", ""],
  ["crd-install", "", undefined],
  ["", "Sync,PostDelete", "apply install,apply upgrade,post-delete delete"],
  ["", "SyncFail", "on-failure install,on-failure upgrade"],
  ["", "presync", ""],
  ["pre-install", "Skip", ""],
  ["test", "PreDelete", "pre-delete delete"],
  ["post-install", "unknown", "post-apply install"],
])("with Helm's %j and Argo CD's %j, it runs at %j", (helm, argo, events) => {
  expect(
    hookOf(manifest(helm, argo))
      ?.events.map(({ phase, on }) => `${phase} ${on}`)
      .join(),
  ).toBe(events);
});

test.each<[JsonObject, object]>([
  [{}, { weight: 0, deletePolicies: ["before-hook-creation"], deadlineMs: 600_000 }],
  [{ "helm.sh/hook-weight": "-5" }, { weight: -5 }],
  [{ "helm.sh/hook-weight": "heavy" }, { weight: 0 }],
  [{ "helm.sh/hook-weight": "1", "argocd.argoproj.io/sync-wave": "2" }, { weight: 2 }],
  [
    { "helm.sh/hook-delete-policy": "hook-failed, hook-succeeded" },
    { deletePolicies: ["hook-succeeded", "hook-failed"] },
  ],
  [
    { "helm.sh/hook-delete-policy": "hook-failed", "argocd.argoproj.io/hook-delete-policy": "HookSucceeded" },
    { deletePolicies: ["hook-succeeded"] },
  ],
  [
    { "spokework.dev/hook": "apply", "spokework.dev/hook-deadline": "1h" },
    { tool: "Spokework", deadlineMs: 3_600_000 },
  ],
  [{ "spokework.dev/hook-deadline": "0" }, { deadlineMs: Number.POSITIVE_INFINITY }],
])("a Helm hook with %j", (annotations, expected) => {
  expect(hookOf(withAnnotations({ "helm.sh/hook": "pre-install", ...annotations }))).toMatchObject(expected);
});

test.each(["hook", "hook-delete-policy", "hook-deadline"])(
  "a mistake in spokework.dev/%s is refused",
  async (name) => {
    await expect(read(withAnnotations({ [`spokework.dev/${name}`]: "PreSync" }))).rejects.toThrow(
      `spokework.dev/${name}: "PreSync" must be`,
    );
  },
);

test("a hook that never runs stays in the spec, so that its digest is the same as ever, and is named", async () => {
  const hook = manifest("", "Skip");
  expect(await read(hook)).toEqual({
    manifests: [hook],
    warnings: ["in.yaml:1: skipped ConfigMap h (Argo CD hook Skip)"],
  });
});

test("hooks may share a name with an ordinary manifest, and with each other unless they run at the same point", async () => {
  const all = [
    manifest("pre-install"),
    manifest("pre-upgrade", "", "other"),
    manifest(""),
    manifest("pre-delete"),
  ];
  expect((await read(manifest("", "Skip"), ...all, ...all)).manifests).toEqual(all);
  await expect(read(...all, manifest("", "PreSync"))).rejects.toThrow("duplicate that differs");
});

test("only a hook may have a generated name", async () => {
  const generated = (hook: string, value: string): JsonObject => ({
    ...manifest(hook, "", value),
    metadata: { generateName: "h-", annotations: { "helm.sh/hook": hook } },
  });
  expect((await read(generated("pre-install", "1"), generated("pre-install", "2"))).manifests).toHaveLength(
    2,
  );
  await expect(read(generated("", "1"))).rejects.toThrow("generateName");
});
