import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { findRoot } from "../../source/render/find-root.js";
import type { FromEntry } from "../../source/render/from.js";
import { chartFiles, cluster, configMap, type Files, project, writeFiles } from "./project.js";
import { serveFolder } from "./servers.js";

const shop = [{ helm: { chart: "shop" } }];
const chart = chartFiles("shop", { "templates/a.yaml": configMap("a") });
const dependingOn = (repository: string) =>
  chartFiles("shop", {}, { dependencies: [{ name: "lib", version: "1.0.0", repository }] });

describe("the root", () => {
  it("is the checkout, or else the folder that holds all that is named", () => {
    const { root, write } = project({
      "a/b/fleet/w.yaml": "",
      "a/b/values/x.yaml": "",
      "a/other/c.yaml": "",
    });
    const base = join(root, "a/b/fleet");
    const from = [
      { helm: { chart: "oci://r/c", valuesFiles: ["../values/${{ cluster.name }}/../../../x"] } },
    ];
    expect(findRoot(base, [], [])).toBe(base);
    expect(findRoot(base, from, [join(base, "w.yaml")])).toBe(join(root, "a/b"));
    expect(findRoot(base, from, [join(root, "a/other/c.yaml")])).toBe(join(root, "a"));
    write({ "a/b/.git": "gitdir: elsewhere" });
    expect(findRoot(base, [{ path: "/" }], [])).toBe(join(root, "a/b"));
  });

  it.each<[string, Files, Record<string, string>, FromEntry]>([
    ["a path", {}, {}, { path: "../private/a.yaml" }],
    [
      "a link among manifests",
      { "m/a.yaml": configMap("a") },
      { "m/b.yaml": "../../private/a.yaml" },
      { path: "m" },
    ],
    ["a link in a chart", chart, { "shop/file": "../../private/a.yaml" }, shop[0]!],
    ["a link to a folder in a chart", chart, { "shop/files": "../../private" }, shop[0]!],
    [
      "a linked values file",
      chart,
      { "v.yaml": "../private/a.yaml" },
      { helm: { chart: "shop", valuesFiles: ["v.yaml"] } },
    ],
    [
      "an optional values file",
      chart,
      {},
      { helm: { chart: "shop", valuesFiles: [{ path: "../none.yaml", optional: true }] } },
    ],
    ["a dependency", dependingOn("file://../../lib"), {}, shop[0]!],
    ["a base", { "o/kustomization.yaml": { resources: ["../../private"] } }, {}, { kustomize: "o" }],
    [
      "a linked base",
      { "o/kustomization.yaml": { bases: ["b"] } },
      { "o/b": "../../private" },
      { kustomize: "o" },
    ],
    [
      "a base in a local repository",
      { "o/kustomization.yaml": { resources: ["file://../../private"] } },
      {},
      { kustomize: "o" },
    ],
    ["a cluster's value", { "m/a.yaml": configMap("a") }, {}, { path: "m/${{ cluster.values.up }}/a.yaml" }],
  ])("is not left through %s", async (_name, files, links, entry) => {
    const { render, root, outside, runs } = project(files);
    writeFiles(outside, {
      "private/a.yaml": configMap("private"),
      "private/kustomization.yaml": { resources: ["a.yaml"] },
      ...chartFiles("lib", {}),
    });
    for (const [link, target] of Object.entries(links)) symlinkSync(target, join(root, link));
    await expect(render([entry], { cluster: cluster({ up: "../../private" }) })).rejects.toThrow(
      "outside the root",
    );
    expect(runs()).toEqual([]);
  });

  it("does not include .git, but includes what a link under it leads to", async () => {
    const template = configMap("a", `file: {{ .Files.Get "file" }}`);
    const { render, root } = project({
      ...chartFiles("shop", { "templates/a.yaml": template }),
      "shared.txt": "shared",
      ".git/config": "token",
    });
    symlinkSync("../shared.txt", join(root, "shop/file"));
    expect((await render(shop)).named("a").data).toEqual({ file: "shared" });
    symlinkSync("../.git/config", join(root, "shop/config"));
    await expect(render(shop)).rejects.toThrow(/shop\/config is a symbolic link that leads inside .git/);
  });
});

describe("a chart's schema", () => {
  const withSchema = ($ref: string) => ({ ...chart, "shop/values.schema.json": JSON.stringify({ $ref }) });

  it("is loaded from a URL, except in the restricted mode", async () => {
    const { render, write, outside } = project({});
    writeFiles(outside, { "web/schema.json": '{"required": ["host"]}' });
    const { url, requests } = await serveFolder(join(outside, "web"));
    write(withSchema(`${url}/schema.json`));
    const { warnings } = await render(shop, {}, { restricted: { repositories: [] } });
    expect(warnings).toEqual([expect.stringContaining("its values are not validated: values.schema.json")]);
    expect(requests).toEqual([]);
    await expect(render(shop)).rejects.toThrow(/missing property 'host'/);
  });

  it("is never loaded from a local file", async () => {
    const { render, write, outside } = project({});
    writeFiles(outside, { "schema.json": '{"required": ["host"]}' });
    write(withSchema(`file://${outside}/schema.json`));
    expect((await render(shop)).warnings).toEqual([expect.stringContaining("its values are not validated")]);
  });
});

describe("a program", () => {
  it("gets neither Spokework's credentials nor the user's cluster, and leaves no copy behind", async () => {
    const env = {
      PATH: process.env.PATH,
      SPOKEWORK_CONFIG: "/leaked",
      KUBECONFIG: "/leaked",
      CI_TOKEN: "leaked",
    };
    const { open, outside } = project(chart, { env });
    const source = await open(shop);
    await source.render();
    const seen = readFileSync(join(outside, "env"), "utf8");
    expect(seen).not.toContain("leaked");
    const copies = dirname(/^TMPDIR=(.*)/m.exec(seen)![1]!);
    expect(existsSync(copies)).toBe(true);
    source.workspace.close();
    expect(existsSync(copies)).toBe(false);
  });

  it("is stopped at its deadline", async () => {
    const endless = "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}";
    const { render } = project(chartFiles("shop", { "templates/a.yaml": endless }), { deadlineMs: 300 });
    await expect(render(shop)).rejects.toThrow(/shop: helm did not finish within the deadline of 0.3 s/);
  });

  it("is stopped when its output passes the limit", async () => {
    const { open, root } = project({ "o/kustomization.yaml": {} }, { findProgram: async () => "yes" });
    const { workspace } = await open([{ kustomize: "o" }]);
    await expect(workspace.run("kustomize", ["x".repeat(1000)], { cwd: root })).rejects.toThrow(
      "output is too large",
    );
  });

  it("is named when it is missing", async () => {
    const { render, outside } = project(chart);
    const options = { findProgram: undefined, env: { PATH: join(outside, "empty") } };
    await expect(render(shop, {}, options)).rejects.toThrow(/shop: helm cannot be run: it is not on PATH/);
  });

  it.each([
    [
      "unpacks past the limit",
      Buffer.concat(Array(97).fill(gzipSync(Buffer.alloc(2 ** 20)))),
      "it is too large",
    ],
    ["is none", Buffer.from("text"), "it is not a chart's archive"],
  ])("is not run on an archive that %s", async (_name, archive, message) => {
    await expect(project({ "c.tgz": archive }).open([{ helm: { chart: "c.tgz" } }])).rejects.toThrow(
      `c.tgz: ${message}`,
    );
  });
});
