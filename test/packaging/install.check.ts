import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findProgram } from "../../cli/local/programs.js";
import { output } from "../../cli/local/run.js";
import { packageRoot } from "../../shared/process/version.js";
import { launchBrowser, openView, startUi } from "../support/browser.js";
import { startDev } from "../support/dev.js";
import { outsideNpm as env, followDockerfile, nodeOfImage } from "../support/dockerfile.js";
import type { Installation } from "../support/running-command.js";
import { removeScratch, scratchDir } from "../support/scratch.js";

const root = scratchDir();
const clone = join(root, "clone");

beforeAll(() => output("git", ["clone", "--quiet", packageRoot, clone]));
afterAll(() => removeScratch(root));

async function viewWith(installation: Installation, config: string): Promise<void> {
  const [ui, browser] = await Promise.all([startUi(config, [], installation), launchBrowser()]);
  try {
    const view = await openView(browser, ui, { path: "/works/a/packaged" });
    await view.page.getByRole("button", { name: "ConfigMap default/packaged" }).waitFor();
    await view.close();
  } finally {
    await Promise.all([browser.close(), ui.stop()]);
  }
}

/** Runs `dev`, applies an example whose options need the lazily loaded libraries, and opens it in the view. */
async function deliverWith(node: string, main: string, dir: string): Promise<void> {
  const dev = startDev(["--dir", dir, "--clusters", "a"], {}, [node, main]);
  const work = {
    apiVersion: "spokework.dev/v1",
    kind: "ManifestWork",
    metadata: { name: "packaged", namespace: "a" },
    spec: {
      workload: {
        manifests: [
          { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "packaged" }, data: { a: "1" } },
        ],
      },
      ignoreDifferences: [{ kind: "ConfigMap", jqPathExpressions: [".data.a"] }],
      syncWindows: [{ kind: "allow", schedule: "* * * * *", duration: "1h", timeZone: "Europe/Paris" }],
      manifestConfigs: [
        {
          resourceIdentifier: { resource: "configmaps", namespace: "*", name: "*" },
          conditionRules: [{ condition: "HasData", type: "CEL", celExpressions: ["has(object.data)"] }],
        },
      ],
    },
  };
  try {
    await dev.ready;
    const apply = [main, "--config", join(dir, "config.yaml"), "apply", "-f", "-", "--wait"];
    await output(node, apply, { env, stdin: JSON.stringify(work) });
    await viewWith([node, main], join(dir, "config.yaml"));
  } finally {
    await dev.stop();
  }
}

async function installAndUse(name: string, source: string): Promise<void> {
  const cwd = join(root, name);
  mkdirSync(cwd);
  writeFileSync(join(cwd, "package.json"), "{}");
  await output("npm", ["install", source], { cwd, env });
  const bin = join(cwd, "node_modules", ".bin", "spokework");
  expect(await output(bin, ["--help"], { env })).toContain("Usage: spokework");
  const load =
    'console.log(typeof (await import("spokework")).createClient, typeof (await import("spokework/render")).openFrom)';
  expect(await output(process.execPath, ["--input-type=module", "-e", load], { cwd, env })).toBe(
    "function function\n",
  );
  expect(existsSync(join(cwd, "node_modules/spokework/deploy/charts/spokework-agent/Chart.yaml"))).toBe(true);
  await deliverWith(process.execPath, bin, join(cwd, "dev"));
}

test("the package works when installed from a git URL", () =>
  installAndUse("git", `git+${pathToFileURL(clone)}`));

test("the package works when installed from its tarball", async () => {
  await output("npm", ["ci"], { cwd: clone, env });
  const packed = await output("npm", ["pack", "--silent"], { cwd: clone, env });
  await installAndUse("tarball", join(clone, packed.trim().split("\n").at(-1)!));
});

test("the Dockerfile's steps give a tree that works on Node 24 with production dependencies only", async () => {
  const context = join(root, "context");
  await output("git", ["clone", "--quiet", packageRoot, context]);
  const { root: image, config, packages } = await followDockerfile(context, join(root, "stages"));
  expect(packages).toEqual(["git", "openssh-client", "gpg"]);
  const cwd = join(image, config.WorkingDir);
  const { devDependencies } = JSON.parse(readFileSync(join(cwd, "package.json"), "utf8"));
  const tools = Object.keys(devDependencies).filter((name) => !name.startsWith("@types/"));
  expect(tools.filter((name) => existsSync(join(cwd, "node_modules", name)))).toEqual([]);
  await deliverWith(await nodeOfImage(), join(image, config.Entrypoint[1]!), join(root, "image-dev"));
  for (const name of ["helm", "kustomize", "sops"] as const) {
    const folder = join(image, "usr/local/bin");
    expect(await findProgram(name, { env: { PATH: folder, XDG_CACHE_HOME: root } })).toBe(join(folder, name));
  }
  expect(readFileSync(join(image, "etc/ssl/certs/ca-certificates.crt"), "utf8")).toContain(
    "BEGIN CERTIFICATE",
  );
});
