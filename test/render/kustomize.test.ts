import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { output } from "../../cli/local/run.js";
import { parseDocuments } from "../../source/manifest/read.js";
import { cluster, configMap, program, project, writeFiles } from "./project.js";
import { serveFolder } from "./servers.js";

const patch = (key: string) => configMap("app", `${key}: patched`);

const overlays = {
  "base/kustomization.yaml": { resources: ["app.yaml"] },
  "base/app.yaml": configMap("app", "ring: base"),
  "extra/kustomization.yaml": {
    apiVersion: "kustomize.config.k8s.io/v1alpha1",
    kind: "Component",
    patches: [{ path: "p.yaml" }],
  },
  "extra/p.yaml": patch("component"),
  "overlays/canary/kustomization.yaml": {
    namespace: "canary",
    resources: ["../../base"],
    components: ["../../extra"],
    labels: [{ pairs: { env: "prod", path: "x" }, fields: [{ path: "metadata/annotations", create: true }] }],
    images: [{ name: "web", newTag: "1.10" }],
    patchesStrategicMerge: ["merge.yaml", patch("inline")],
    patches: [{ target: { name: "app" }, patch: "- {op: replace, path: /data/ring, value: canary}" }],
    configMapGenerator: [
      { name: "files", files: ["conf/a.txt", "key=conf/a.txt"], envs: ["app.env"], literals: ["path=../x"] },
    ],
    transformers: [
      "plugin.yaml",
      "apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: l}\nlabels: {a: b}\nfieldSpecs: [{path: metadata/labels, create: true}]",
      'apiVersion: builtin\nkind: PatchJson6902Transformer\nmetadata: {name: j}\ntarget: {version: v1, kind: ConfigMap, name: app}\njsonOp: \'[{"op": "add", "path": "/data/op", "value": "added"}]\'',
    ],
  },
  "overlays/canary/merge.yaml": patch("merge"),
  "overlays/canary/conf/a.txt": "text\n",
  "overlays/canary/app.env": "A=1\n",
  "overlays/canary/plugin.yaml": {
    apiVersion: "builtin",
    kind: "PatchTransformer",
    metadata: { name: "p" },
    path: "conf/p.yaml",
    target: { name: "app" },
  },
  "overlays/canary/conf/p.yaml": patch("plugin"),
  "overlays/stable/kustomization.yaml": { resources: ["../../base"] },
};

describe("an overlay", () => {
  it("gives what `kustomize build` gives, for the folder that each cluster selects", async () => {
    const { open, root } = project(overlays);
    const source = await open([{ kustomize: "overlays/${{ cluster.labels.ring }}" }]);
    const on = async (ring: string) => (await source.render({ cluster: cluster({}, { ring }) })).objects;
    const built = await output(await program("kustomize"), ["build", join(root, "overlays/canary")]);
    expect(await on("canary")).toEqual(parseDocuments(built, "built").documents.map(({ value }) => value));
    expect(await on("stable")).toMatchObject([{ data: { ring: "base" } }]);
    await expect(on("other")).rejects.toThrow(/overlays\/other: cannot be read: no such file/);
  });

  it("has a digest that follows the files that it uses, and runs nothing for it", async () => {
    const { open, write, runs } = project(overlays);
    const digest = async () => (await open([{ kustomize: "overlays/canary" }])).digest;
    const first = await digest();
    write({ "overlays/canary/README.md": "unused", "base/unused.yaml": configMap("unused") });
    expect(await digest()).toBe(first);
    write({ "overlays/canary/conf/p.yaml": patch("changed") });
    expect(await digest()).not.toBe(first);
    expect(runs()).toEqual([]);
  });

  it("follows a link to a base under the root", async () => {
    const { render, root } = project({ ...overlays, "deep/er/kustomization.yaml": { resources: ["link"] } });
    symlinkSync("../../overlays/stable", join(root, "deep/er/link"));
    expect((await render([{ kustomize: "deep/er" }])).objects).toHaveLength(1);
  });

  it("names the user's file when a build fails", async () => {
    const { render, root } = project({ "o/kustomization.yaml": { resources: ["gone.yaml"] } });
    const message = await render([{ kustomize: "o" }]).catch((error) => error.message);
    expect(message).toContain(`${root}/o/gone.yaml`);
    expect(message).not.toContain("spokework-render");
  });

  it.each([
    { resources: ["nameless.yaml"] },
    { secretGenerator: [{ name: "s", literals: ["word=correct-horse", "broken"] }] },
  ])("keeps a Secret's value out of the error for %j", async (kustomization) => {
    const nameless = { apiVersion: "v1", kind: "Secret", stringData: { word: "correct-horse" } };
    const { render } = project({ "o/kustomization.yaml": kustomization, "o/nameless.yaml": nameless });
    const message = await render([{ kustomize: "o" }]).catch((error) => error.message);
    expect(message).toContain("kustomize failed");
    expect(message).not.toContain("correct-horse");
  });

  it("fetches a URL, but in the restricted mode only under a listed repository", async () => {
    const { open, render, write, outside } = project({});
    writeFiles(outside, { "web/app.yaml": configMap("remote") });
    const { url, requests } = await serveFolder(join(outside, "web"));
    const from = [{ kustomize: "o" }];
    const address = `${url}/app.yaml`;
    for (const kustomization of [
      { resources: [address] },
      { Resources: [address] },
      { patches: [{ path: address }] },
      { configMapGenerator: [{ name: "a", files: [`key=${address}`] }] },
      {
        transformers: [`apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npath: ${address}`],
      },
    ]) {
      write({ "o/kustomization.yaml": kustomization });
      await expect(open(from, { restricted: { repositories: [] } })).rejects.toThrow(
        "is not under a repository",
      );
    }
    expect(requests).toEqual([]);

    write({ "o/kustomization.yaml": { resources: [address] } });
    expect((await render(from, {}, { restricted: { repositories: [url] } })).named("remote")).toBeDefined();
    const { digest } = await open(from);
    writeFiles(outside, { "web/app.yaml": configMap("changed") });
    expect((await open(from)).digest).not.toBe(digest);
  });
});

describe("a path", () => {
  it("picks the files that -f does", async () => {
    const files = {
      "m/b.yml": configMap("b"),
      "m/a/x.json": '{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}',
      "m/.c.yaml": "[",
      "m/d.txt": "[",
    };
    const { objects } = await project(files).render([{ path: "m" }, { path: "m/b.yml" }]);
    expect(objects.map(({ metadata }) => metadata.name)).toEqual(["a", "b", "b"]);
  });

  it.each([
    [{ "m/a.yaml": "# Empty." }, /root\/m: no manifests found/],
    [{ "m/a.yaml": "a: [" }, /root\/m\/a.yaml:\d+:\d+: syntax error/],
    [{ "m/sub/Chart.yaml": "" }, /root\/m\/sub has a Chart.yaml; name it with "helm"/],
    [{ "m/a.yaml": "apiVersion: spokework.dev/v1\nkind: WorkSet" }, /a.yaml:1: this is a Spokework document/],
  ])("refuses %j", async (files, message) => {
    await expect(project(files).render([{ path: "m" }])).rejects.toThrow(message);
  });
});
