import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { packageRoot } from "../../shared/process/version.js";
import { toRequests } from "../../source/document/requests.js";
import { parseDocuments } from "../../source/manifest/read.js";
import { removeScratch, scratchDir } from "../support/scratch.js";
import { spokework } from "../support/spokework.js";

const cwd = scratchDir();
afterAll(() => removeScratch(cwd));

const example = (name: string) => join(packageRoot, "examples", "import", name);
const run = (args: string[], stdin?: string) => spokework(["import", ...args], { cwd, stdin });
const application = (name: string, source: object) =>
  JSON.stringify({
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name },
    spec: { source: { repoURL: "r", ...source }, destination: { server: "https://kubernetes.default.svc" } },
  });

test("the Argo CD example prints what the manual shows, and names what it leaves out", async () => {
  const { code, stdout, stderr } = await run(["-f", example("argo-cd.yaml")]);
  expect(code, stderr).toBe(0);
  expect(readFileSync(join(packageRoot, "docs", "import.md"), "utf8")).toContain(
    `\`\`\`yaml\n${stdout}\`\`\``,
  );
  expect(stderr).toContain(
    'argo-cd.yaml:2: ApplicationSet "shop": spec.template.spec.project: has no counterpart',
  );
});

test("apply accepts the result of the OCM example, also when it is held", async () => {
  const text = readFileSync(example("ocm.yaml"), "utf8");
  const held = text.replace("    workload:", "    novel: true\n    workload:");
  for (const [input, windows] of [
    [text, 0],
    [held, 1],
  ] as const) {
    const { stdout } = await run(["-f", "-"], input);
    const { workSets } = await toRequests(parseDocuments(stdout, "stdout").documents);
    expect(workSets).toMatchObject([
      { name: "banner", spec: { clusterSelector: { matchLabels: { tier: "edge" } } } },
    ]);
    expect(workSets[0]?.spec?.template?.syncWindows).toHaveLength(windows);
  }
});

test("the checkout tells the tool, and a document that cannot be imported makes the exit status 1", async () => {
  mkdirSync(join(cwd, "repo", "db"), { recursive: true });
  writeFileSync(join(cwd, "repo", "db", "Chart.yaml"), "");
  const input = application("db", { path: "db" }) + application("odd", { path: "odd", plugin: {} });
  const { code, stdout, stderr } = await run(
    ["-f", "-", "--repo", "repo", "--destination", "in-cluster=eu"],
    input,
  );
  expect(code).toBe(1);
  expect(parseDocuments(stdout, "stdout").documents).toMatchObject([
    {
      value: {
        metadata: { namespace: "eu" },
        spec: { workload: { from: [{ helm: { chart: "./repo/db" } }] } },
      },
    },
  ]);
  expect(stderr).toContain('"odd" is not imported');
});

test.each([
  [["--destination", "eu"], "write NAME=CLUSTER"],
  [["--destination", "a=Eu"], '"Eu" must be'],
  [["--repo", "nowhere"], "is not a folder"],
  [["-f", "-"], "spec.source.path: expected a string, not a number"],
])("%j is refused, and nothing is printed", async (args, message) => {
  const result = await run(["-f", example("argo-cd.yaml"), ...args], application("a", { path: 1 }));
  expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});
