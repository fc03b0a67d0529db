import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { guardedSpawn } from "../../cli/local/guarded-spawn.js";
import { output } from "../../cli/local/run.js";
import { childEnv, cliPath } from "../../cli/local/self.js";
import { packageRoot } from "../../shared/process/version.js";
import { openFrom } from "../../source/document/open-from.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { accepted, succeed } from "../support/succeed.js";
import { sopsKey } from "./encrypt.js";
import {
  chartFiles,
  configMap,
  type Files,
  keptPassword,
  loggingProgram,
  program,
  project,
  writeFiles,
} from "./project.js";
import { serveFolder } from "./servers.js";

type Name = "a" | "b";
let env: TestEnvironment<Name>;

beforeAll(async () => {
  env = await startEnvironment({ clusters: ["a", "b"], controllerManager: false });
  const clusters = [
    { metadata: { name: "a", labels: { tier: "edge", ring: "canary" } }, spec: { values: { size: 1 } } },
    { metadata: { name: "b", labels: { tier: "edge", ring: "stable" } }, spec: { values: { size: 2 } } },
  ].map((cluster) => JSON.stringify({ apiVersion: "spokework.dev/v1", kind: "Cluster", ...cluster }));
  expect(await env.cli(["apply", "-f", "-"], { stdin: clusters.join("\n") })).toMatchObject({ code: 0 });
  await eventually(async () => {
    const inputs = await env.client.api.render.getRenderInputs({ name: "any", clusterSelector: {} });
    expect(inputs.clusters.filter(({ capabilitiesDigest }) => capabilitiesDigest)).toHaveLength(2);
  });
});
afterAll(() => env?.stop());

/** A project in which `spokework` runs, with the real programs on PATH behind scripts that log their runs. */
async function checkout(files: Files, variables: NodeJS.ProcessEnv = {}) {
  const site = project(files);
  for (const name of ["helm", "kustomize", "sops"] as const) await loggingProgram(site.outside, name);
  const PATH = [site.outside, process.env.PATH].join(delimiter);
  async function cli(line: string, code = 0, stdin?: string): Promise<string> {
    const result = await env.cli(line.split(" "), { cwd: site.root, env: { PATH, ...variables }, stdin });
    expect(result.code, `${line}\n${result.stdout}${result.stderr}`).toBe(code);
    return result.stdout + result.stderr;
  }
  return { ...site, cli, renders: () => site.runs().filter((run) => /template|build/.test(run)).length };
}

const live = (cluster: Name, path: string): Promise<any> =>
  accepted(env.clusters[cluster].request("GET", `/api/v1/namespaces/${path}`));

const workSet = (name: string, from: object[], manifests: object[] = []) => ({
  apiVersion: "spokework.dev/v1",
  kind: "WorkSet",
  metadata: { name },
  spec: {
    clusterSelector: { matchLabels: { tier: "edge" } },
    template: { defaultNamespace: name, createNamespace: true, workload: { from, manifests } },
  },
});

test("a WorkSet renders its sources for each cluster, and unchanged input renders and stores nothing", async () => {
  const overlay = (ring: string) => ({
    configMapGenerator: [
      { name: "ring", literals: [`ring=${ring}`], options: { disableNameSuffixHash: true } },
    ],
  });
  const { cli, renders, write } = await checkout({
    "fleet/shop.yaml": workSet(
      "shop",
      [
        { path: "../manifests" },
        { kustomize: "../overlays/${{ cluster.labels.ring }}" },
        {
          helm: {
            chart: "../charts/shop",
            valuesFiles: [{ path: "../values/${{ cluster.name }}.yaml", optional: true }],
            values: { size: "${{ cluster.values.size }}" },
          },
        },
      ],
      [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "inline" } }],
    ),
    "manifests/a.yaml": configMap("plain", "text: ${{ github.sha }}"),
    "overlays/canary/kustomization.yaml": overlay("canary"),
    "overlays/stable/kustomization.yaml": overlay("stable"),
    "values/b.yaml": { colour: "blue" },
    ...chartFiles("charts/shop", {
      "values.yaml": { colour: "red" },
      "templates/a.yaml": configMap(
        "chart",
        "colour: {{ .Values.colour }}",
        "more: {{ add1 .Values.size | quote }}",
      ),
    }),
  });
  expect(await cli("apply -f fleet --wait")).toContain("workset/shop created (generation 1)");
  const dataOn = (cluster: Name) =>
    Promise.all(
      ["inline", "plain", "ring", "chart"].map(
        async (name) => (await live(cluster, `shop/configmaps/${name}`)).data,
      ),
    );
  const plain = { text: "${{ github.sha }}" };
  expect(await dataOn("a")).toEqual([undefined, plain, { ring: "canary" }, { colour: "red", more: "2" }]);
  expect(await dataOn("b")).toEqual([undefined, plain, { ring: "stable" }, { colour: "blue", more: "3" }]);
  expect(renders()).toBe(4);

  expect(await cli("apply -f fleet")).toContain("workset/shop unchanged (generation 1)");
  expect(await cli("render -f fleet --cluster b")).toContain("colour: blue");
  expect(renders()).toBe(4);

  write({ "values/b.yaml": { colour: "green" } });
  expect(await cli("diff -f fleet", 1)).toMatch(
    /shop\/chart on b: update.*- {2}colour: blue\n\+ {2}colour: green/s,
  );
  expect(renders()).toBe(6);
});

test("--helm with --selector gives each cluster its own password, and keeps it", async () => {
  const { cli, renders, write } = await checkout({
    ...chartFiles("db", {
      "templates/db.yaml": keptPassword,
      "templates/a.yaml": configMap(
        "app",
        "release: {{ .Values.release | quote }}",
        "nonce: {{ randAlpha 9 }}",
      ),
    }),
    "prod.yaml": { release: 1 },
  });
  const input = "--helm db --values prod.yaml --name db -n db --create-namespace --selector tier=edge";
  const passwords = () =>
    Promise.all((["a", "b"] as const).map(async (name) => (await live(name, "db/secrets/db")).data.password));
  await cli(`apply ${input} --wait`);
  const first = await passwords();
  expect(new Set(first).size).toBe(2);
  const before = renders();
  expect(await cli(`apply ${input}`)).toContain("unchanged (generation 1)");
  expect(renders()).toBe(before);

  write({ "prod.yaml": { release: 2 } });
  const shown = await cli(`diff ${input}`, 1);
  expect(shown).toContain("# generated anew by the chart: .data.nonce");
  expect(shown).toContain("+  nonce: (generated)");
  expect(shown).not.toContain("Secret");
  await cli(`apply ${input} --wait`);
  expect((await live("b", "db/configmaps/app")).data.release).toBe("2");
  expect(await passwords()).toEqual(first);
});

test("--adopt keeps a password without Helm's record, and refuses to replace another release's", async () => {
  const { cli } = await checkout(chartFiles("db", { "templates/db.yaml": keptPassword }));
  const helmMarks = (namespace: string) => ({
    annotations: { "meta.helm.sh/release-name": "db", "meta.helm.sh/release-namespace": namespace },
  });
  const cases = [
    ["by-flux", helmMarks("by-flux"), true],
    ["by-argo", { labels: { "app.kubernetes.io/instance": "db" } }, true],
    ["elsewhere", helmMarks("another"), false],
    ["unmarked", {}, false],
  ] as const;
  for (const [namespace, marks, adopted] of cases) {
    const data = { password: btoa("in-use") };
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "db", namespace, ...marks }, data };
    await accepted(env.clusters.a.request("POST", "/api/v1/namespaces", { metadata: { name: namespace } }));
    await succeed(env.clusters.a.kubectl(["create", "-f", "-"], JSON.stringify(secret)));
    const apply = `apply --helm db --release-name db --name ${namespace} -n ${namespace} --cluster a`;
    // This stores a password that must never win over the live one.
    await cli(apply);
    const shown = await cli(`${apply} --adopt --wait`, adopted ? 0 : 2);
    expect(shown).toContain(
      adopted ? "is Applied" : `would generate new values for Secret "${namespace}/db"`,
    );
    expect((await live("a", `${namespace}/secrets/db`)).data).toEqual(data);
  }
});

test("what import prints is applied from the checkout, with each Application's release name", async () => {
  const argo = (kind: string, name: string, spec: object) => ({
    apiVersion: "argoproj.io/v1alpha1",
    kind,
    metadata: { name },
    spec,
  });
  const application = (source: object, destination: object) => ({
    source: { repoURL: "https://git.example.com/fleet.git", ...source },
    destination: { namespace: "imported", ...destination },
    syncPolicy: { syncOptions: ["CreateNamespace=true"] },
  });
  const helm = {
    valueFiles: ["values-{{metadata.labels.ring}}.yaml"],
    parameters: [{ name: "count", value: "3" }],
  };
  const { cli, root, write } = await checkout({
    "argo/set.yaml": argo("ApplicationSet", "guestbook", {
      generators: [{ clusters: { selector: { matchLabels: { tier: "edge" } } } }],
      template: {
        metadata: { name: "{{name}}-guestbook" },
        spec: application({ path: "repo/chart", helm }, { server: "{{server}}" }),
      },
    }),
    "argo/overlay.yaml": argo("Application", "overlay", application({ path: "repo/overlay" }, { name: "a" })),
    "argo/plain.yaml": argo("Application", "flat", application({ path: "repo/flat" }, { name: "b" })),
    ...chartFiles("repo/chart", {
      "values-canary.yaml": { ring: "early" },
      "values-stable.yaml": { ring: "late" },
      "templates/a.yaml": configMap(
        "{{ .Release.Name }}",
        "text: {{ .Values.ring }} {{ add1 .Values.count }}",
      ),
    }),
    "repo/overlay/kustomization.yaml": { resources: ["a.yaml"], namePrefix: "built-" },
    "repo/overlay/a.yaml": configMap("a", "text: built"),
    "repo/flat/a.yaml": configMap("flat", "text: flat"),
  });
  const { stdout } = await env.cli(["import", "-f", "../argo", "--repo", ".."], { cwd: join(root, "repo") });
  write({ "repo/fleet.yaml": stdout });
  await cli("apply -f repo --adopt --wait");
  const text = async (cluster: Name, name: string) =>
    (await live(cluster, `imported/configmaps/${name}`)).data.text;
  expect(
    await Promise.all([
      text("a", "a-guestbook"),
      text("b", "b-guestbook"),
      text("a", "built-a"),
      text("b", "flat"),
    ]),
  ).toEqual(["early 4", "late 4", "built", "flat"]);

  const ocm = await env.cli(["import", "-f", join(packageRoot, "examples/import/ocm.yaml")]);
  await cli("apply -f - --wait", 0, ocm.stdout);
  expect((await live("b", "default/configmaps/banner")).data).toEqual({ text: "Free shipping" });
});

test("an install and an upgrade leave the objects that Helm leaves", async () => {
  const crd = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`;
  const facts = configMap(
    "facts",
    "version: {{ .Capabilities.KubeVersion.Version }}",
    `apis: '{{ range list "autoscaling/v2/HorizontalPodAutoscaler" "policy/v1" "policy/v1beta1" "example.com/v1" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}'`,
    "release: {{ .Release.Name }} {{ .Release.Namespace }} {{ .Release.Service }}",
  );
  const ifOld = (text: string) => `{{ if not .Values.new }}\n${text}\n{{ end }}`;
  const { cli, root } = await checkout(
    chartFiles("app", {
      "crds/widget.yaml": crd,
      "templates/facts.yaml": facts,
      "templates/widget.yaml": "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}",
      "templates/dropped.yaml": ifOld(configMap("dropped")),
      "templates/kept.yaml": ifOld(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}",
      ),
      "templates/list.yaml":
        "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}]",
      ...chartFiles("charts/sub", {
        "templates/a.yaml": configMap("sub", "from: {{ .Values.global.from }}"),
      }),
    }),
  );
  const ours = (entries = {}) => Object.entries(entries).filter(([key]) => !key.startsWith("spokework.dev/"));
  async function objectsOn(cluster: Name) {
    const widgets = await accepted(
      env.clusters[cluster].request("GET", "/apis/example.com/v1/namespaces/app/widgets"),
    );
    return [...(await live(cluster, "app/configmaps")).items, ...widgets.items].map(({ metadata, data }) => ({
      ...{ name: metadata.name, data },
      ...{ labels: ours(metadata.labels), annotations: ours(metadata.annotations) },
    }));
  }
  // Helm does not wait for discovery to list a CRD that it has just created, so what its chart sees is a race.
  await succeed(env.clusters.a.kubectl(["create", "-f", "-"], crd));
  await eventually(async () =>
    (await succeed(env.clusters.a.kubectl(["api-versions"]))).includes("example.com/v1"),
  );
  for (const values of ["global.from=first", "global.from=second,new=true"]) {
    const flags = `-n app --create-namespace --set ${values}`;
    const helmEnv = { HOME: root, KUBECONFIG: env.clusters.a.kubeconfig };
    await output(await program("helm"), `upgrade --install app app ${flags}`.split(" "), {
      cwd: root,
      env: helmEnv,
    });
    await cli(`apply --helm app --name app --cluster b ${flags} --wait`);
    expect(await objectsOn("b")).toEqual(await objectsOn("a"));
  }
  expect((await objectsOn("b")).map(({ name }) => name)).toEqual(["facts", "kept", "listed", "sub", "w"]);
  await cli("delete work app --cluster b --wait");
  const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
  expect((await accepted(env.clusters.b.request("GET", path))).metadata.deletionTimestamp).toBeUndefined();
});

test("an error names the file, the cluster and the cause, and nothing is stored", async () => {
  const { cli, write, root, outside } = await checkout({
    ...chartFiles("c", {
      "templates/a.yaml": `${configMap("a")}{{ if eq (int .Values.size) 2 }}{{ fail "too big" }}{{ end }}`,
    }),
    "fleet/1.yaml": workSet("good", [{ path: "../a.yaml" }]),
    "fleet/2.yaml": workSet("bad", [
      { helm: { chart: "../c", values: { size: "${{ cluster.values.size }}" } } },
    ]),
    "a.yaml": configMap("a"),
  });
  expect(await cli("apply -f fleet", 2)).toMatch(
    /fleet\/2.yaml:1: on b: c: helm failed: .*c\/templates\/a.yaml:\d+.*too big/,
  );
  expect(await cli("apply --helm c --set size=${{cluster.values.none}} --name bad --cluster a", 2)).toContain(
    "work/bad: on a: cluster.values.none is not set",
  );
  write({ "fleet/2.yaml": workSet("bad", [{ path: "../../outside.yaml" }]) });
  writeFiles(outside, { "outside.yaml": configMap("a") });
  await output("git", ["init", "--quiet", root]);
  expect(await cli("apply -f fleet", 2)).toMatch(
    /fleet\/2.yaml:1: on every cluster: \S+outside.yaml is outside the root/,
  );
  symlinkSync("../outside.yaml", join(root, "link.yaml"));
  expect(await cli("diff --restricted -f link.yaml --name bad --cluster a", 2)).toContain(
    "leads outside the root",
  );
  await expect(env.client.workSets.get("good")).rejects.toMatchObject({ code: "NotFound" });
});

test("-k and -f take encrypted files, and -f with --selector makes a WorkSet", async () => {
  const key = await sopsKey();
  const secret = (name: string) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name },
    stringData: { word: "correct-horse" },
  });
  const { cli, root } = await checkout(
    {
      "base/kustomization.yaml": { resources: ["s.yaml"] },
      "base/s.yaml": secret("built"),
      "overlays/edge/kustomization.yaml": { resources: ["../../base"] },
      "plain.yaml": secret("plain"),
      "open.yaml": configMap("open", "word: correct-horse"),
    },
    key.env,
  );
  for (const file of ["base/s.yaml", "plain.yaml", "open.yaml"])
    await key.encrypt(root, file, "--encrypted-regex", "^(data|stringData)$");
  await cli("apply -k overlays/edge --name built --cluster a --wait");
  await cli("apply -f plain.yaml --name plain --selector ring=canary --wait");
  for (const name of ["built", "plain"])
    expect((await live("a", `default/secrets/${name}`)).data).toEqual({ word: btoa("correct-horse") });
  expect(await cli("apply -f open.yaml --name open --cluster a", 2)).toContain(
    'a decrypted value is in ConfigMap "open" at .data.word',
  );
});

test("--version is the chart's, and --values reads stdin", async () => {
  const { cli, root } = await checkout(
    chartFiles("web", { "templates/a.yaml": configMap("pulled", "a: {{ .Values.a }}") }),
  );
  const helm = async (line: string) => output(await program("helm"), line.split(" "), { cwd: root });
  await helm("package web --destination served");
  await helm("repo index served");
  const { url } = await serveFolder(join(root, "served"));
  await cli(
    `apply --helm web --repo ${url} --version 1.0.0 --values - --name pulled --cluster a --wait`,
    0,
    "a: piped",
  );
  expect((await live("a", "default/configmaps/pulled")).data).toEqual({ a: "piped" });
});

test("a long render shows progress, and an interrupt stops Helm and removes the private copy", async () => {
  const endless = "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}";
  const { root, outside } = project({
    ...chartFiles("slow", { "templates/a.yaml": endless }),
    "tmp/.keep": "",
  });
  const helm = await loggingProgram(outside, "helm");
  const variables = { SPOKEWORK_CONFIG: env.config, TEST_ASSET_HELM: helm, TMPDIR: join(root, "tmp") };
  const args = "apply --helm slow --name slow --selector tier=edge".split(" ");
  const child = guardedSpawn(process.execPath, [cliPath, ...args], { cwd: root, env: childEnv(variables) });
  let stderr = "";
  child.stderr!.on("data", (chunk) => {
    stderr += chunk;
  });
  const ended = new Promise((resolve) => child.once("close", resolve));
  try {
    await eventually(
      () =>
        stderr.includes("rendering workset/slow") &&
        readFileSync(join(outside, "runs"), "utf8").includes("template"),
    );
  } finally {
    child.kill("SIGINT");
  }
  expect(await ended).toBe(130);
  expect(stderr).toContain("interrupted: nothing was stored");
  expect(readdirSync(join(root, "tmp"))).toEqual([".keep"]);
  expect(() => process.kill(Number(readFileSync(join(outside, "pid"), "utf8")), 0)).toThrow("ESRCH");
});

test("the TypeScript client applies a chart", async () => {
  const { root } = project(
    chartFiles("lib", { "templates/a.yaml": configMap("typed", "a: {{ .Values.a }}") }),
  );
  const from = await openFrom([{ helm: { chart: "lib", values: { a: "${{ cluster.name }}" } } }], {
    name: "typed",
    base: root,
    findProgram: program,
  });
  await env.client.apply({ name: "typed", cluster: "b", from }, { wait: true }).finally(from.close);
  expect((await live("b", "default/configmaps/typed")).data).toEqual({ a: "b" });
});
