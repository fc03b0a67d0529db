import { expect, test } from "vitest";
import { imported } from "../import.fixture.js";

const workload = { manifests: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } }] };
const replicaSet = (rolloutStrategy?: object, name = "app", template = {}) => ({
  apiVersion: "work.open-cluster-management.io/v1alpha1",
  kind: "ManifestWorkReplicaSet",
  metadata: { name, namespace: "team" },
  spec: { placementRefs: [{ name: "p", rolloutStrategy }], manifestWorkTemplate: { workload, ...template } },
});
const ofClusters = (kind: string, metadata: object, spec: object) => ({
  apiVersion: "cluster.open-cluster-management.io/v1beta1",
  kind,
  metadata,
  spec,
});
const placement = (spec: object, namespace = "team") =>
  ofClusters("Placement", { name: "p", namespace }, spec);
const binding = (name: string) =>
  ofClusters("ManagedClusterSetBinding", { name, namespace: "team" }, { clusterSet: name });
const labelSet = ofClusters(
  "ManagedClusterSet",
  { name: "eu" },
  {
    clusterSelector: { selectorType: "LabelSelector", labelSelector: { matchLabels: { region: "eu" } } },
  },
);
const tier = (tier: string, more = {}) => ({
  requiredClusterSelector: { labelSelector: { matchLabels: { tier } }, ...more },
});
const set = "cluster.open-cluster-management.io/clusterset";
const byHand = { "import.spokework.dev/app": "true" };

test.each([
  [{ predicates: [tier("a", { claimSelector: {} })] }, [binding("global")], [{ tier: "a" }]],
  [{ predicates: [tier("a"), tier("b")] }, [binding("global")], [{ tier: "a" }, { tier: "b" }]],
  [{ predicates: [tier("a")], clusterSets: ["x"] }, [], [{ tier: "a", [set]: "x" }]],
  [{ predicates: [tier("a")] }, [binding("x")], [{ tier: "a", [set]: "x" }]],
  [{ clusterSets: ["x", "y"] }, [binding("y")], [{ [set]: "y" }]],
  [{ clusterSets: ["eu"] }, [labelSet], [{ region: "eu" }]],
  [{ clusterSets: ["global"] }, [], [undefined]],
  [{ predicates: [tier("a")] }, [], [{ tier: "a", ...byHand }]],
  [{ predicates: [tier("a")], numberOfClusters: 0 }, [binding("global")], [{ tier: "a", ...byHand }]],
  [
    { predicates: [tier("a", { claimSelector: { matchExpressions: [{ key: "k" }] } })] },
    [binding("global")],
    [{ tier: "a", ...byHand }],
  ],
])("the Placement %j with %j selects by %j", (spec, others, labels) => {
  const { documents } = imported(replicaSet(), placement(spec), ...others);
  expect(documents.map(({ spec }) => spec.clusterSelector.matchLabels)).toEqual(labels);
});

test("a Placement's limit narrows every WorkSet that uses it, and is named", () => {
  const limited = placement({ numberOfClusters: 1, clusterSets: ["global"] });
  const { documents, warnings } = imported(replicaSet(), replicaSet(undefined, "b"), limited);
  expect(documents.map(({ spec }) => spec.clusterSelector.matchLabels)).toEqual([
    byHand,
    { "import.spokework.dev/b": "true" },
  ]);
  expect(warnings).toContain('in.yaml:3: Placement "p": spec.numberOfClusters: has no counterpart');
});

const group = (name: string) => ({
  groupName: name,
  groupClusterSelector: { labelSelector: { matchLabels: { ring: name } } },
});
const stage = (name: string) => ({ name, clusterSelector: { matchLabels: { ring: name } } });
const grouped = placement({
  decisionStrategy: {
    groupStrategy: { decisionGroups: [group("a"), group("b")], clustersPerDecisionGroup: 5 },
  },
});
const mandatoryDecisionGroups = [{ groupName: "b" }];

test.each([
  [{ type: "All" }, undefined],
  [{ type: "Progressive" }, { maxConcurrent: 5 }],
  [
    {
      type: "Progressive",
      progressive: { maxConcurrency: "25%", maxFailures: "2", minSuccessTime: "5m", progressDeadline: "1h" },
    },
    { maxConcurrent: "25%", maxFailures: 2, soak: "5m", progressDeadline: "1h" },
  ],
  [
    { type: "Progressive", progressive: { mandatoryDecisionGroups, maxFailures: 2 } },
    { stages: [stage("b")], maxConcurrent: 5 },
  ],
  [
    { type: "ProgressivePerGroup", progressivePerGroup: { mandatoryDecisionGroups } },
    { stages: [stage("b"), stage("a")], maxConcurrent: 5 },
  ],
])("the strategy %j is the rollout %j", (strategy, rollout) => {
  expect(imported(replicaSet(strategy), grouped).documents[0].spec.rollout).toEqual(rollout);
});

test("the template is carried over, and a misspelt option holds it", () => {
  const deleteOption = { propagationPolicy: "Orphan" };
  const templateOf = (options: object) =>
    imported(replicaSet(undefined, "app", options), grouped).documents[0].spec.template;
  expect(templateOf({ deleteOption })).toEqual({ deleteOption, workload });
  expect(templateOf({ deleteOptions: deleteOption }).syncWindows).toMatchObject([{ kind: "deny" }]);
});

test("a Placement of another namespace does not count", () => {
  expect(imported(replicaSet(), placement({}, "other"))).toEqual({
    documents: [],
    failures: expect.stringContaining('the input has no Placement "p"'),
    warnings: expect.stringContaining('Placement "p": has no counterpart'),
  });
});
