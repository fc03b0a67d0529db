import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { output } from "../../cli/local/run.js";
import type { FromEntry } from "../../source/render/from.js";
import { chartFiles, cluster, configMap, type Files, program, project, writeFiles } from "./project.js";
import { serveFolder, startRegistry } from "./servers.js";

const versioned = { "templates/a.yaml": configMap("{{ .Chart.Name }}", "version: {{ .Chart.Version }}") };

/** A project, beside a chart repository that has `db` in two versions. */
async function withRepository(files: Files, login?: string) {
  const env: NodeJS.ProcessEnv = { PATH: process.env.PATH };
  const site = project(files, { env });
  env.HOME = join(site.outside, "home");
  const helm = async (...args: string[]) => output(await program("helm"), args, { cwd: site.outside, env });
  writeFiles(site.outside, chartFiles("db", versioned));
  for (const version of ["1.0.0", "1.1.0"])
    await helm("package", "db", "--version", version, "--destination", "served");
  await helm("repo", "index", "served");
  return { ...site, helm, ...(await serveFolder(join(site.outside, "served"), login)) };
}

const versionsIn = ({ objects }: { objects: any[] }) =>
  Object.fromEntries(objects.map(({ metadata, data }) => [metadata.name, data.version]));

describe("a chart", () => {
  it("comes from a repository, a URL, an archive or a registry, with the same digest", async () => {
    const { open, render, helm, url, outside } = await withRepository({});
    const registry = await startRegistry(outside);
    await helm("push", "--plain-http", "served/db-1.0.0.tgz", `oci://${registry}/charts`);
    await helm("package", "db", "--destination", "root");
    const charts = [
      { chart: "db", repo: url, version: "1.0.0" },
      { chart: `${url}/db-1.0.0.tgz` },
      { chart: "db-1.0.0.tgz" },
      { chart: `oci://${registry}/charts/db`, version: "1.0.0" },
    ];
    const sources = await Promise.all(charts.map((helm) => open([{ helm }])));
    expect(new Set(sources.map(({ digest }) => digest)).size).toBe(1);
    expect(sources[3]!.descriptions).toEqual(["helm db 1.0.0"]);
    expect(versionsIn(await sources[3]!.render())).toEqual({ db: "1.0.0" });

    const byCluster = [{ helm: { chart: "db", repo: url, version: "${{ cluster.values.db }}" } }];
    expect(versionsIn(await render(byCluster, { cluster: cluster({ db: "1.1.0" }) }))).toEqual({
      db: "1.1.0",
    });
    await expect(render(byCluster, { cluster: cluster({ db: "2.0.0" }) })).rejects.toThrow(
      /\/db: helm cannot pull it: .*2\.0\.0/,
    );
    await expect(open([{ helm: { chart: "db", repo: url } }])).rejects.toThrow("needs a version");
  });

  it("is pulled with the password of `helm repo add`, and no password is shown", async () => {
    const { open, helm, url } = await withRepository({}, "ann:opensesame");
    const from = (repo: string): FromEntry[] => [{ helm: { chart: "db", repo, version: "1.0.0" } }];
    const refusal = await open(from(url.replace("//", "//ann:wrongword@"))).catch((error) => error.message);
    expect(refusal).toMatch(/index cannot be read: .*401/);
    expect(refusal).not.toContain("wrongword");
    await helm("repo", "add", "private", url, "--username", "ann", "--password", "opensesame");
    expect((await open(from(url))).descriptions).toEqual(["helm db 1.0.0"]);
  });
});

describe("dependencies", () => {
  it("are those of the lock file, and leave the chart's folder as it is", async () => {
    const { render, write, root, url, requests } = await withRepository({});
    const chart = (range: string) =>
      chartFiles("shop", versioned, {
        dependencies: [
          { name: "db", repository: url, version: range },
          { name: "db", repository: url, version: "~1.1.0", alias: "cache" },
          { name: "common", repository: "file://../common", version: "1.0.0" },
        ],
      });
    const locked = [
      ["db", url, "1.0.0"],
      ["db", url, "1.1.0"],
      ["common", "file://../common", "1.0.0"],
    ];
    write({
      ...chart(">=1.0.0, <1.0.5"),
      "shop/Chart.lock": {
        dependencies: locked.map(([name, repository, version]) => ({ name, repository, version })),
      },
      ...chartFiles("common", versioned),
    });
    const shop = [{ helm: { chart: "shop" } }];
    expect(versionsIn(await render(shop))).toEqual({
      shop: "1.0.0",
      db: "1.0.0",
      cache: "1.1.0",
      common: "1.0.0",
    });
    expect(readdirSync(join(root, "shop"))).toEqual(["Chart.lock", "Chart.yaml", "templates"]);

    requests.length = 0;
    const restricted = { repositories: [`${url}/other`] };
    await expect(render(shop, {}, { restricted })).rejects.toThrow(
      "is not under a repository that the operator has listed",
    );
    expect(requests).toEqual([]);

    write(chartFiles("common", {}, { version: "2.0.0" }));
    await expect(render(shop)).rejects.toThrow(
      'the dependency "common" 1.0.0 is "common" 2.0.0 in its folder',
    );
    write(chart("^2.0.0"));
    await expect(render(shop)).rejects.toThrow(/shop: the lock file does not have the dependency "db"/);
  });

  it("are taken from charts/ if it has the locked version, and replaced if it has another", async () => {
    const { render, write, helm, url, requests } = await withRepository({});
    const lockAt = (version: string) => ({
      "shop/Chart.lock": { dependencies: [{ name: "db", repository: url, version }] },
    });
    write({
      ...chartFiles("shop", {}, { dependencies: [{ name: "db", repository: url, version: "1.x" }] }),
      ...lockAt("1.0.0"),
    });
    await helm("package", "db", "--destination", "root/shop/charts");
    const shop = [{ helm: { chart: "shop" } }];
    expect(versionsIn(await render(shop))).toEqual({ db: "1.0.0" });
    expect(requests).toEqual([]);
    write(lockAt("1.1.0"));
    const { objects } = await render(shop, {}, { restricted: { repositories: [url] } });
    expect(objects.map(({ data }) => data.version)).toEqual(["1.1.0"]);
  });
});
