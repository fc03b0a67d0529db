import { expect, test } from "vitest";
import { application, imported, repoURL } from "../import.fixture.js";

const remote = { repoURL: "https://charts.example.com", chart: "db", targetRevision: "1.2.3" };
const chart = (helm: object) => ({ path: "chart", helm });
const withSource = (source: object) => imported(application({ source: { repoURL, ...source } }));
const parameters = (...pairs: [string, string][]) => pairs.map(([name, value]) => ({ name, value }));
const finalizers = ["resources-finalizer.argocd.argoproj.io"];

test("an Application becomes a ManifestWork", () => {
  const ignoreDifferences = [{ group: "apps", kind: "Deployment", jsonPointers: ["/spec/replicas"] }];
  const managedNamespaceMetadata = { labels: { a: "b" } };
  const syncOptions = ["CreateNamespace=true", "FailOnSharedResource=true", "ServerSideApply=true"];
  const syncPolicy = { automated: { prune: true }, syncOptions, managedNamespaceMetadata };
  const input = application(
    { ignoreDifferences, syncPolicy },
    { finalizers, labels: { team: "x" }, uid: "1" },
  );
  const { documents, warnings } = imported({ ...input, status: { health: {} } });
  expect(documents).toEqual([
    {
      apiVersion: "spokework.dev/v1",
      kind: "ManifestWork",
      metadata: { name: "app", namespace: "edge", labels: { team: "x" } },
      spec: {
        defaultNamespace: "shop",
        createNamespace: true,
        failOnSharedResource: true,
        managedNamespaceMetadata,
        ignoreDifferences,
        workload: { from: [{ path: "web" }] },
      },
    },
  ]);
  expect(warnings).toMatch(/^in.yaml:1: Application "app": spec.source.repoURL: has no counterpart.*$/);
});

test.each([
  [{ path: "overlay" }, { kustomize: "overlay" }],
  [{ path: "elsewhere", kustomize: {} }, { kustomize: "elsewhere" }],
  [{ path: "chart" }, { helm: { chart: "./chart" } }],
  [{ path: "tree", directory: { recurse: true, jsonnet: {} } }, { path: "tree" }],
  [remote, { helm: { chart: "db", repo: remote.repoURL, version: "1.2.3" } }],
  [
    { ...remote, repoURL: "https://me:pw@charts.example.com" },
    { helm: { chart: "db", repo: remote.repoURL, version: "1.2.3" } },
  ],
  [
    { ...remote, repoURL: "example.com/charts" },
    { helm: { chart: "oci://example.com/charts/db", version: "1.2.3" } },
  ],
  [
    { repoURL: "oci://example.com/db", path: ".", targetRevision: "1.2.3" },
    { helm: { chart: "oci://example.com/db", version: "1.2.3" } },
  ],
])("the source %j becomes %j", (source, entry) => {
  const [{ spec }] = withSource(source).documents;
  expect(spec.workload.from).toEqual([entry]);
  expect(spec.syncWindows).toBeUndefined();
});

test.each([
  [{ valueFiles: ["a.yaml", "../b.yaml", "/c.yaml"] }, { valuesFiles: ["chart/a.yaml", "b.yaml", "c.yaml"] }],
  [
    { valueFiles: ["a.yaml"], ignoreMissingValueFiles: true },
    { valuesFiles: [{ path: "chart/a.yaml", optional: true }] },
  ],
  [{ values: "a: 1", valuesObject: { b: 2 } }, { values: { b: 2 } }],
  [
    { values: "a: {b: yes, c: 1}", parameters: parameters(["a.c", "2"]) },
    { values: { a: { b: true, c: 2 } } },
  ],
  [
    { parameters: parameters(["a\\.b", "007"], ["c", "1.5"], ["d", "False"], ["e", "null"]) },
    { values: { "a.b": "007", c: "1.5", d: false, e: null } },
  ],
  [{ parameters: [{ name: "a", value: "1", forceString: true }] }, { values: { a: "1" } }],
  [{ valuesObject: { ci: "${{ github.sha }}" } }, { values: { ci: "$${{ github.sha }}" } }],
])("the Helm options %j become %j", (helm, expected) => {
  const [{ spec }] = withSource(chart(helm)).documents;
  expect(spec.workload.from).toEqual([{ helm: { chart: "./chart", ...expected } }]);
});

test("a remote chart takes its values from the source that it refers to", () => {
  const sources = [
    { ...remote, helm: { valueFiles: ["$values/db.yaml"] } },
    { repoURL, ref: "values" },
  ];
  const [{ spec }] = imported(application({ source: null, sources })).documents;
  expect(spec.workload.from).toMatchObject([{ helm: { valuesFiles: ["db.yaml"] } }]);
  expect(spec.syncWindows).toBeUndefined();
});

test("skipCrds is carried over", () => {
  const [{ spec }] = withSource(chart({ skipCrds: true })).documents;
  expect([spec.workload.from[0].helm.skipCrds, spec.syncWindows]).toEqual([true, undefined]);
});

test.each([
  [{ path: "overlay", kustomize: { images: ["a=b"] } }, "kustomize.images"],
  [{ path: "web", directory: { exclude: "x.yaml" } }, "directory.exclude"],
  [{ path: "web", invented: 1 }, "invented"],
  [chart({ parameters: parameters(["hosts[0]", "a"]) }), "helm.parameters[0]"],
  [chart({ valueFiles: ["https://example.com/v.yaml"] }), "helm.valueFiles[0]"],
  [{ ...remote, helm: { valueFiles: ["inside.yaml"] } }, "helm.valueFiles[0]"],
])("the source %j would deploy something else, so its work is held", (source, path) => {
  const { documents, warnings } = withSource(source);
  expect(documents[0].spec.syncWindows).toMatchObject([{ kind: "deny" }]);
  expect(warnings).toContain(`spec.source.${path}: has no counterpart: the work is held`);
});

test("a second git repository holds the work", () => {
  const sources = [
    { repoURL, path: "web" },
    { repoURL: "https://other.example.com", path: "web" },
  ];
  expect(imported(application({ sources })).warnings).toContain(
    "sources[1].repoURL: has no counterpart: the work is held",
  );
});

test.each([
  [{ automated: { prune: true } }, finalizers, undefined],
  [{ automated: { prune: true } }, [], "Orphan"],
  [{ automated: {} }, finalizers, "Orphan"],
  [{}, finalizers, "Orphan"],
  [{ automated: { prune: true, enabled: false } }, finalizers, "Orphan"],
  [{ automated: { prune: true }, syncOptions: ["Prune=confirm"] }, finalizers, "Orphan"],
])(
  "the policy %j with the finalizers %j deletes no more than Argo CD",
  (syncPolicy, finalizers, expected) => {
    const [{ spec }] = imported(application({ syncPolicy }, { finalizers })).documents;
    expect(spec.deleteOption?.propagationPolicy).toBe(expected);
  },
);

test.each([
  ["https://kubernetes.default.svc", "in-cluster"],
  ["https://eu.example.com", "eu"],
  ["https://me:pw@us.example.com:6443", "us-example-com-6443"],
])("the server %s is the cluster %s", (server, cluster) => {
  expect(imported(application({ destination: { server } })).documents[0].metadata.namespace).toBe(cluster);
});

test("sync waves become dependencies within a cluster", () => {
  const inWave = (name: string, wave: string, cluster = "edge") =>
    application(
      { destination: { name: cluster } },
      { name, annotations: { "argocd.argoproj.io/sync-wave": wave } },
    );
  const { documents } = imported(
    inWave("c", "5"),
    application(),
    inWave("a", "-1"),
    inWave("d", "9", "other"),
  );
  expect(documents.map(({ spec }) => spec.dependsOn)).toEqual([
    [{ name: "app" }],
    [{ name: "a" }],
    undefined,
    undefined,
  ]);
});

test("a field that is added to any object of the input is named or carried over, and its value is not shown", () => {
  const source = { repoURL, ...chart({ parameters: parameters(["a", "b"]) }) };
  const input = application(
    { source, syncPolicy: { automated: {} }, ignoreDifferences: [{ kind: "A" }] },
    { labels: {} },
  );
  const objects = (value: any): any[] =>
    typeof value === "object"
      ? [...(Array.isArray(value) ? [] : [value]), ...Object.values(value).flatMap(objects)]
      : [];
  expect(objects(input).length).toBeGreaterThan(9);
  for (const object of objects(input)) {
    object.novel = "hunter2";
    const { documents, warnings } = imported(input);
    expect(JSON.stringify(documents) + warnings).toContain("novel");
    expect(warnings).not.toContain("hunter2");
    delete object.novel;
  }
});

test.each([
  [{ path: "web", plugin: { name: "x" } }, "spec.source.plugin"],
  [{ path: "tree" }, "spec.source.directory.recurse"],
])("the source %j is not imported, and the other documents are", (source, path) => {
  const result = imported(
    application({ source: { repoURL, ...source } }),
    application({}, { name: "other" }),
  );
  expect(result.documents).toMatchObject([{ metadata: { name: "other" } }]);
  expect(result.failures).toContain(path);
});

test.each([
  [[application({ source: { repoURL, path: "../up" } })], "spec.source.path: the path leads out"],
  [[application({ source: { repoURL, ...chart({ values: "- a" }) } })], "helm.values: expected one YAML map"],
  [
    [application({ syncPolicy: { automated: { prune: "true" } } })],
    "prune: expected true or false, not a string",
  ],
  [[application({ destination: [] })], "spec.destination: expected an object, not a list"],
  [[application({ destination: {} })], "expected either a name or a server"],
  [
    [application(), application()],
    'in.yaml:2: Application "app": the ManifestWork app on edge would be printed twice',
  ],
  [[{ apiVersion: "v1", kind: "Secret" }], "the input has no Application"],
])("bad input %# is refused", (inputs, message) => expect(() => imported(...inputs)).toThrow(message));
