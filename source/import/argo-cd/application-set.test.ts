import { expect, test } from "vitest";
import { application, imported, repoURL } from "../import.fixture.js";

function applicationSet(generator: object, inTemplate: object = {}, spec: object = {}, labels?: object) {
  const own = {
    destination: { name: "{{name}}" },
    syncPolicy: { automated: { prune: true } },
    ...inTemplate,
  };
  const template = { metadata: { name: "app", labels }, spec: application(own).spec };
  return { ...application(), kind: "ApplicationSet", spec: { generators: [generator], template, ...spec } };
}

const list = {
  list: {
    elements: [
      { name: "a", size: "s", note: "unused" },
      { name: "b", size: "l" },
    ],
  },
};
const clusters = {
  clusters: { selector: { matchLabels: { tier: "edge" } }, values: { size: "{{name}}-s" } },
};
const inFolder = (path: string) => ({ source: { repoURL, path, kustomize: {} } });
const steps = [
  { matchExpressions: [{ key: "env", operator: "In", values: ["dev"] }] },
  { matchExpressions: [{ key: "env", operator: "In", values: ["qa"] }], maxUpdate: "10%" },
  { matchExpressions: [{ key: "env", operator: "NotIn", values: ["qa"] }], maxUpdate: 0 },
];
const strategy = { type: "RollingSync", rollingSync: { steps } };

test("each element of a list becomes a work, and a key that the template does not use is named", () => {
  const { documents, warnings } = imported(applicationSet(list, inFolder("sizes/{{ size }}")));
  expect(documents.map(({ metadata, spec }) => [metadata.namespace, spec])).toEqual([
    ["a", { workload: { from: [{ kustomize: "sizes/s" }] } }],
    ["b", { workload: { from: [{ kustomize: "sizes/l" }] } }],
  ]);
  expect(warnings).toContain("spec.generators[0].list.elements[0].note: has no counterpart");
});

test.each([{ templatePatch: "spec: {}" }, { strategy }])("%j holds the work of every element", (spec) => {
  const { documents } = imported(applicationSet(list, {}, spec));
  expect(documents.map(({ spec }) => spec.syncWindows?.length)).toEqual([1, 1]);
});

test.each([
  [false, "{{nameNormalized}}", "${{ cluster.name }}"],
  [false, "{{metadata.labels.example.com/ring}}", "${{ cluster.labels.example.com/ring }}"],
  [false, "{{values.size}}", "${{ cluster.name }}-s"],
  [true, "{{ .metadata.labels.ring }}", "${{ cluster.labels.ring }}"],
  [true, '{{ index .metadata.labels "example.com/ring" }}', "${{ cluster.labels.example.com/ring }}"],
])("with goTemplate %s, the cluster generator's %s is %s", (goTemplate, path, kustomize) => {
  const destination = { server: goTemplate ? "{{.server}}" : "{{server}}" };
  const [{ kind, spec }] = imported(
    applicationSet(clusters, { ...inFolder(path), destination }, { goTemplate }),
  ).documents;
  expect(kind).toBe("WorkSet");
  expect(spec).toEqual({
    clusterSelector: { matchLabels: { tier: "edge" } },
    template: { workload: { from: [{ kustomize }] } },
  });
});

test("the Helm release keeps the Application's name", () => {
  const input = applicationSet(clusters, { source: { repoURL, path: "chart" } });
  input.spec.template.metadata.name = "{{name}}-db";
  expect(imported(input).documents[0].spec.template.workload.from[0].helm.releaseName).toBe(
    "${{ cluster.name }}-db",
  );
});

test.each([{ preserveResourcesOnDeletion: true }, { applicationsSync: "create-update" }])(
  "%j orphans",
  (syncPolicy) => {
    const [{ spec }] = imported(applicationSet(clusters, {}, { syncPolicy })).documents;
    expect(spec.template.deleteOption).toEqual({ propagationPolicy: "Orphan" });
  },
);

test.each([
  { clusters: { selector: { matchLabel: { tier: "edge" } } } },
  { clusters: {}, selector: { matchLabels: { name: "a" } } },
])("the generator %j selects only clusters that are picked by hand", (generator) => {
  const [{ spec }] = imported(applicationSet(generator)).documents;
  expect(spec.clusterSelector).toEqual({ matchLabels: { "import.spokework.dev/app": "true" } });
});

test("the steps of a rolling sync become stages", () => {
  const [{ spec }] = imported(
    applicationSet(clusters, {}, { strategy }, { env: "{{metadata.labels.ring}}" }),
  ).documents;
  const notQa = { matchExpressions: [{ key: "ring", operator: "NotIn", values: ["qa"] }] };
  expect(spec.template.syncWindows).toBeUndefined();
  expect(spec.rollout.stages).toEqual([
    { name: "step-1", clusterSelector: { matchLabels: { ring: "dev" } } },
    {
      name: "step-2",
      clusterSelector: { matchLabels: { ring: "qa" } },
      maxConcurrent: "10%",
      manualPromotion: true,
    },
    { name: "step-3", clusterSelector: notQa, manualPromotion: true },
  ]);
});

test.each([
  [applicationSet({ git: {} }), "spec.generators[0].git: has no counterpart"],
  [applicationSet({ ...list, selector: {} }), "generators[0].selector"],
  [applicationSet(list, inFolder("{{absent}}")), 'source.path: the expression "{{absent}}"'],
  [
    applicationSet(list, { destination: { name: "{{ .name | lower }}" } }, { goTemplate: true }),
    "the expression",
  ],
  [applicationSet(clusters, inFolder("{{metadata.annotations.a}}")), "the expression"],
  [applicationSet(clusters, { destination: { name: "one" } }), "is not the generated cluster"],
  [
    applicationSet(clusters, { destination: { name: "{{name}}", namespace: "{{name}}" } }),
    "only the source can vary",
  ],
  [applicationSet(clusters, {}, { strategy }), "does not copy from the cluster"],
])("case %# is not imported", (input, message) => {
  expect(imported(input)).toMatchObject({ documents: [], failures: expect.stringContaining(message) });
});
