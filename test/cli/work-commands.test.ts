import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import type { Command } from "commander";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createProgram } from "../../cli/commands/program.js";
import { guardedSpawn } from "../../cli/local/guarded-spawn.js";
import { reservePort } from "../../cli/local/ports.js";
import { findProgram } from "../../cli/local/programs.js";
import { output, run } from "../../cli/local/run.js";
import { childEnv, cliPath } from "../../cli/local/self.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { startSilentServer } from "../support/tcp.js";

let env: TestEnvironment<"a">;
beforeAll(async () => {
  env = await startEnvironment({ clusters: ["a"], controllerManager: false });
});
afterAll(() => env?.stop());

/** The words of a line are the arguments, and paths are relative to the environment's folder. */
function cli(line: string, stdin?: string) {
  return env.cli(line.split(" "), { stdin, cwd: env.dir });
}

async function ok(line: string, stdin?: string): Promise<string> {
  const { code, stdout, stderr } = await cli(line, stdin);
  expect(code, `${line}: ${stderr}`).toBe(0);
  return stdout;
}

function userEnv(): NodeJS.ProcessEnv {
  return childEnv({ SPOKEWORK_CONFIG: env.config, FORCE_COLOR: undefined });
}

function write(path: string, content: string): void {
  mkdirSync(dirname(join(env.dir, path)), { recursive: true });
  writeFileSync(join(env.dir, path), content);
}

const configMap = (name: string, value = "one") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { value },
});
const secret = (name: string, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});
const stream = (...documents: object[]) => documents.map((document) => JSON.stringify(document)).join("\n");
const applying = (name: string) => `apply -f - --name ${name} --cluster a --wait`;
const path = (name: string) => `/api/v1/namespaces/default/configmaps/${name}`;
const live = async (name: string) => (await env.clusters.a.request("GET", path(name))).body.data?.value;

function manifestWork(name: string, namespace = "a", labels = {}) {
  const spec = { workload: { manifests: [configMap(name)] } };
  return {
    apiVersion: "spokework.dev/v1",
    kind: "ManifestWork",
    metadata: { name, namespace, labels },
    spec,
  };
}

describe("bad input gets one line and stores nothing", () => {
  const good = stream(configMap("bad"));
  const huge = stream(configMap("bad", "x".repeat(4 << 20)));
  test.each<[string, string, string | undefined, RegExp]>([
    ["a syntax error", applying("bad"), "a: 1\nb: [\n", /stdin:\d+:\d+/],
    ["no kind", applying("bad"), "apiVersion: v1\nmetadata: {name: x}\n", /stdin:1.*kind/],
    ["no name", applying("bad"), "apiVersion: v1\nkind: ConfigMap\n", /stdin:1.*name/],
    ["only comments", applying("bad"), "# nothing\n", /no manifests/],
    ["an object past the limit", applying("bad"), huge, /3 MiB/],
    ["a missing file", "apply -f absent.yaml --name bad --cluster a", undefined, /absent\.yaml/],
    ["no --name", "apply -f - --cluster a", good, /--name/],
    ["an unknown cluster", "apply -f - --name bad --cluster nowhere", good, /nowhere/],
    [
      "one bad work of two",
      "apply -f -",
      stream(manifestWork("bad"), manifestWork("bad", "nowhere")),
      /nowhere/,
    ],
    ["a key that is none", `${applying("bad")} --sign config.yaml`, good, /Ed25519/],
    ["a bad duration", `${applying("bad")} --timeout soon`, good, /--timeout/],
    ["an unknown flag", "get works --bogus", undefined, /--bogus/],
    ["an unknown type", "get pods", undefined, /pods/],
    ["a list of an unknown cluster", "get works --cluster nowhere", undefined, /nowhere/],
    ["a flag of another type", "delete cluster a --orphan", undefined, /--orphan/],
    ["a missing config", "get works --config absent.yaml", undefined, /absent\.yaml/],
  ])("%s", async (_name, line, stdin, cause) => {
    const { code, stdout, stderr } = await cli(line, stdin);
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr.match(/^error: .*\n|^ +at /gm)).toEqual([expect.stringMatching(cause)]);
    await expect(env.client.get({ cluster: "a", name: "bad" })).rejects.toMatchObject({ code: "NotFound" });
  });

  test("an unreachable hub is named, with 1, or 2 from diff", async () => {
    const { port, release } = await reservePort();
    await release();
    write("down.yaml", readFileSync(env.config, "utf8").replace(/^hub: .*/m, `hub: 127.0.0.1:${port}`));
    const results = await Promise.all(
      ["apply", "diff"].map((verb) => cli(`${verb} -f - --name bad --cluster a --config down.yaml`, good)),
    );
    expect(results.map(({ code }) => code)).toEqual([1, 2]);
    for (const { stderr } of results)
      expect(stderr).toContain(`error: cannot reach the hub at 127.0.0.1:${port}`);
  });

  test("a hub that takes the connection and never answers is given up", async () => {
    const silent = await startSilentServer();
    const { address } = silent;
    write("silent.yaml", readFileSync(env.config, "utf8").replace(/^hub: .*/m, `hub: ${address}`));
    const lines = ["apply -f - --name bad --cluster a --wait", "get works", "get works --watch"];
    const results = await Promise.all(lines.map((line) => cli(`${line} --config silent.yaml`, good)));
    silent.stop();
    for (const { code, stderr } of results) {
      expect(code).toBe(1);
      expect(stderr).toContain(`error: cannot reach the hub at ${address}: no answer within 10s`);
    }
  });
});

test("a work is applied, shown in each format, and deleted", async () => {
  expect(await ok(`${applying("web")} --label app=web`, stream(configMap("web")))).toContain(
    "work/web on a created",
  );
  expect(JSON.parse(await ok("get work web --cluster a -o json"))).toMatchObject({
    kind: "ManifestWork",
    metadata: { name: "web", namespace: "a", generation: 1 },
    spec: { workload: { manifests: [configMap("web")] } },
    status: {
      observedGeneration: 1,
      resourceStatus: { manifests: [{ resourceMeta: { ordinal: 0, name: "web" } }] },
    },
  });
  expect(await ok("get manifestworks -l app=web -o wide")).toMatch(
    /^CLUSTER .*\na +web +1 +True +True +True +Ready .* 1\/1 .*app=web\n$/,
  );
  expect(await ok("get work/web -o name")).toBe("work/web\n");
  expect(JSON.parse(await ok("get works -l app=none -o json"))).toEqual({ items: [] });
  expect(await ok("get clusters")).toMatch(/\na +Connected /);
  expect(await ok("apply -f -", await ok("get work web --cluster a -o yaml"))).toContain("unchanged");

  await ok("delete work web --cluster a");
  await ok("wait work web --cluster a --for Deleted");
  expect(await live("web")).toBeUndefined();
  expect((await cli("get work web --cluster a")).code).toBe(1);
});

test("a conflict exits with 3, is found across the fleet, and ends by the command that describe gives", async () => {
  await ok(applying("fight"), stream(configMap("fight")));
  await env.clusters.a.request("PATCH", `${path("fight")}?fieldManager=editor`, {
    data: { value: "theirs" },
  });
  const next = stream(configMap("fight", "two"));
  expect(await cli("apply -f - --name fight --cluster a --dry-run", next)).toMatchObject({
    code: 3,
    stdout: expect.stringContaining(".data.value is held by editor"),
  });
  expect(await cli(applying("fight"), next)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("ApplyConflict"),
  });
  expect(await ok("get works --manager editor")).toMatch(
    /fight +ConfigMap default\/fight +False .*\.data\.value \(editor\)/,
  );

  const [, command] = /^ +spokework (sync .*)/m.exec(await ok("describe work fight --cluster a"))!;
  await ok(`${command} --wait`);
  expect(await live("fight")).toBe("two");
});

test("diff shows changes on a paused work, masks Secrets, and changes nothing", async () => {
  const before = stream(
    configMap("kept"),
    configMap("dropped"),
    secret("login", { same: "first-value", changed: "second-value" }),
  );
  const after = stream(
    configMap("kept", "two"),
    configMap("added"),
    secret("login", { same: "first-value", changed: "third-value" }),
  );
  await ok(applying("shop"), before);
  expect(await cli("diff -f - --name shop --cluster a", before)).toMatchObject({ code: 0, stdout: "" });

  await ok("pause work shop --cluster a --reason testing --wait");
  const { code, stdout } = await cli("diff -f - --name shop --cluster a", after);
  expect(code).toBe(1);
  for (const part of [
    "kept on a: update",
    "-  value: one\n+  value: two",
    "added on a: create",
    "dropped on a: prune",
    "+  changed:",
  ]) {
    expect(stdout).toContain(part);
  }
  expect(stdout).not.toMatch(/^[+-] {2}same:/m);
  for (const value of ["first-value", "second-value", "third-value"]) {
    expect(stdout).not.toContain(value);
    expect(stdout).not.toContain(btoa(value));
  }
  expect(await ok("describe work shop --cluster a")).toMatch(
    /Paused: +by .*: testing.*spokework resume work shop --cluster a/s,
  );
  await ok("resume work shop --cluster a --wait");
  expect([await live("kept"), await live("added"), await live("dropped")]).toEqual(["one", undefined, "one"]);
});

test("Secret values are hidden unless asked for, and a document with hidden values is refused", async () => {
  await ok(applying("vault"), stream(secret("vault", { key: "planted-value" })));
  const hidden = await ok("get work vault --cluster a -o yaml");
  expect(hidden + (await ok("history work vault --cluster a --generation 1"))).not.toContain("planted-value");
  expect(await cli("apply -f -", hidden)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("hidden"),
  });
  expect(await ok("apply -f -", await ok("get work vault --cluster a -o yaml --show-secrets"))).toContain(
    "unchanged",
  );
});

test("history keeps each generation's source, and a rollback brings the old one back", async () => {
  const git = (line: string) =>
    output(
      "git",
      `-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false ${line}`.split(" "),
      { cwd: join(env.dir, "checkout") },
    );
  write("checkout/app.json", stream(configMap("story")));
  for (const line of [
    "init -q",
    "add .",
    "commit -qm Start",
    "remote add origin https://ci:token@git.example.com/app.git",
  ])
    await git(line);
  const first = { uri: "https://git.example.com/app.git", revision: (await git("rev-parse HEAD")).trim() };
  await ok("apply -f checkout --name story --cluster a --wait");
  await ok(
    `${applying("story")} --source-uri oci://example.com/app --source-revision v2`,
    stream(configMap("story", "two")),
  );

  expect(await cli("rollback work story --cluster a --to-generation 9")).toMatchObject({
    stdout: "",
    stderr: expect.stringContaining("9"),
  });
  await ok("rollback work story --cluster a --to-generation 1 --wait");
  expect(await live("story")).toBe("one");
  expect(JSON.parse(await ok("history work story --cluster a -o json")).items).toMatchObject([
    { generation: 1, source: first, outcome: "Applied" },
    { generation: 2, source: { uri: "oci://example.com/app", revision: "v2" } },
    { generation: 3, source: first, rollbackOf: 1 },
  ]);
});

test("the output of helm template applies, without its test hooks", async () => {
  const hook = (name: string, when: string) => ({
    ...configMap(name),
    metadata: { name, annotations: { "helm.sh/hook": when } },
  });
  write("chart/Chart.yaml", "apiVersion: v2\nname: demo\nversion: 1.0.0\n");
  write(
    "chart/templates/app.yaml",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: helmed}\ndata:\n  value: {{ .Release.Name }}\n",
  );
  write("chart/templates/empty.yaml", "{{- if false }}\nnothing\n{{- end }}\n");
  write("chart/templates/setup.yaml", stream(hook("setup", "pre-install")));
  write("chart/templates/smoke.yaml", stream(hook("smoke", "test")));
  const rendered = await output(await findProgram("helm"), ["template", "release", join(env.dir, "chart")]);
  expect(await cli(applying("helmed"), rendered)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("skipped ConfigMap smoke"),
  });
  expect([await live("helmed"), await live("setup"), await live("smoke")]).toEqual([
    "release",
    "one",
    undefined,
  ]);
});

test("the output of kustomize build applies, into a namespace that the work creates", async () => {
  write("overlay/kustomization.yaml", "namePrefix: edge-\nresources: [app.yaml]\n");
  write("overlay/app.yaml", stream(configMap("app", "0644")));
  expect(await cli("apply -f overlay --name built --cluster a")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("kustomize build"),
  });
  const built = await output(await findProgram("kustomize"), ["build", join(env.dir, "overlay")]);
  await ok(`${applying("built")} -n edge --create-namespace`, built);
  expect(
    (await env.clusters.a.request("GET", "/api/v1/namespaces/edge/configmaps/edge-app")).body.data,
  ).toEqual({ value: "0644" });
});

test("many works and a new cluster in one input are stored and waited for together", async () => {
  const names = Array.from({ length: 40 }, (_, n) => `many-${n}`);
  const stdout = await ok(
    "apply -f - --wait --timeout 3m",
    stream(...names.map((name) => manifestWork(name))),
  );
  expect(stdout.match(/\S+(?= on a is Applied)/g)).toEqual(names.map((name) => `work/${name}`));

  const cluster = { apiVersion: "spokework.dev/v1", kind: "Cluster", metadata: { name: "b" } };
  expect(
    await cli("apply -f - --wait --timeout 1s", stream(manifestWork("later", "b"), cluster)),
  ).toMatchObject({
    code: 1,
    stdout: "cluster/b created\nwork/later on b created (generation 1)\n",
    stderr: expect.stringContaining("timed out after 1s"),
  });
  await ok("delete cluster b");
});

test("a watch prints each change as a line of JSON, and ends quietly when its reader does", async () => {
  const args = [cliPath, ..."get works -l watched --watch -o json".split(" ")];
  const child = guardedSpawn(process.execPath, args, { env: userEnv() });
  const [exited, stderr] = [once(child, "exit"), text(child.stderr!)];
  let seen = "";
  child.stdout!.on("data", (chunk) => (seen += chunk));
  await ok("apply -f - --wait", stream(manifestWork("watched", "a", { watched: "yes" })));
  await eventually(() => JSON.parse(seen.split("\n").at(-2)!).status.observedGeneration === 1);
  child.stdout!.destroy();
  await env.client.pause({ cluster: "a", name: "watched" });
  expect([await exited, await stderr]).toEqual([[0, null], ""]);
});

test("control sequences from others reach no output", async () => {
  const hostile = "\x1b]0;title\x07\x9b2J";
  await env.client.apply(
    { cluster: "a", name: "loud", manifests: [configMap("loud", hostile)] },
    { wait: true },
  );
  await env.client.pause({ cluster: "a", name: "loud" }, { reason: hostile });
  for (const line of [
    "describe work loud",
    "get work loud -o json",
    "get work loud -o yaml",
    "diff -f - --name loud",
  ]) {
    const { stdout } = await cli(`${line} --cluster a`, stream(configMap("loud")));
    expect(stdout).toContain("loud");
    expect(stdout).not.toMatch(/(?!\n)\p{Cc}/u);
  }
});

test("bash completes commands, flags, choices, and names from the hub", async () => {
  await env.client.apply({ cluster: "a", name: "tab-me", manifests: [configMap("tab-me")] });
  const script = `spokework() { "$NODE" "$CLI" "$@"; }
    source <(spokework completion bash)
    try() { COMP_WORDS=(spokework "$@"); COMP_CWORD=$#; _spokework; echo "\${COMPREPLY[*]}"; }
    try desc
    try sync work x --force
    try get works --output = ya
    try describe work x --cluster ''
    try describe work --cluster a tab-`;
  const { stdout } = await run("bash", ["-c", script], {
    env: { ...userEnv(), NODE: process.execPath, CLI: cliPath },
  });
  expect(stdout).toBe("describe\n--force-conflicts\nyaml\na\ntab-me\n");
});

test("every command's help has an example", () => {
  const lacking = (command: Command): string[] => {
    let help = "";
    command.configureOutput({ writeOut: (part) => (help += part) }).outputHelp();
    const subcommands = command.commands.filter((sub) => !sub.name().startsWith("__"));
    return [
      ...(subcommands.length > 0 || /Examples?:/.test(help) ? [] : [command.name()]),
      ...subcommands.flatMap(lacking),
    ];
  };
  expect(lacking(createProgram())).toEqual([]);
});
