import { readdirSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { run } from "../../cli/local/run.js";
import { childEnv, cliPath } from "../../cli/local/self.js";
import { packageRoot } from "../../shared/process/version.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { type GuideCommand, guideSteps, missingLine } from "../support/guide.js";

const docs = join(packageRoot, "docs");
const guides = [
  ...readdirSync(join(docs, "guides")).map((name) => join("guides", name)),
  "coming-from-helm.md",
];
let env: TestEnvironment;
let terminal: NodeJS.ProcessEnv;

// The environment and the terminal that the first guide sets up.
beforeAll(async () => {
  env = await startEnvironment({ clusters: ["edge-1", "edge-2"], pods: true });
  const gitConfig = join(env.dir, "gitconfig");
  await writeFile(gitConfig, "[user]\nname = Reader\nemail = reader@example.test\n");
  terminal = childEnv({
    SPOKEWORK_CONFIG: env.config,
    KUBECONFIG: ["edge-1", "edge-2"].map((name) => env.planes.get(name)?.kubeconfig).join(delimiter),
    KUBECACHEDIR: join(env.dir, "kubectl-cache"),
    FORCE_COLOR: undefined,
    EXAMPLES: join(packageRoot, "examples"),
    GIT_CONFIG_GLOBAL: gitConfig,
    GUIDE_NODE: process.execPath,
    GUIDE_CLI: cliPath,
    GUIDE_KUBECTL: await env.site.program("kubectl"),
    GUIDE_HELM: await env.site.program("helm"),
  });
});
afterAll(() => env?.stop());
// A guide may not count on the labels or values that another gave the clusters.
afterEach(async () => {
  for (const name of env.planes.keys()) await env.client.clusters.apply({ name });
});

const prelude = `exec 2>&1
spokework() { "$GUIDE_NODE" "$GUIDE_CLI" "$@"; }
kubectl() { "$GUIDE_KUBECTL" "$@"; }
helm() { "$GUIDE_HELM" "$@"; }
`;

/** These only read, so they are repeated until the system has caught up. A reader types more slowly than a test. */
const readsStatus =
  /^(spokework (get|describe|history|rollout status)|kubectl (--context \S+ )?(-n \S+ )?get) /;

async function check({ command, shown, exitStatus }: GuideCommand, cwd: string): Promise<void> {
  const { code, stdout } = await run("sh", ["-c", prelude + command], { cwd, env: terminal });
  expect({ exitStatus: code, missing: missingLine(shown, stdout) }, `$ ${command}\n${stdout}`).toEqual({
    exitStatus,
  });
}

test.each(guides)("the commands of %s print what the guide shows", async (guide) => {
  const cwd = join(env.dir, guide);
  await mkdir(cwd, { recursive: true });
  const steps = guideSteps(await readFile(join(docs, guide), "utf8"));
  expect(steps).not.toEqual([]);
  for (const step of steps) {
    if ("text" in step) await writeFile(join(cwd, step.name), step.text);
    else if (readsStatus.test(step.command)) await eventually(() => check(step, cwd));
    else await check(step, cwd);
  }
});
