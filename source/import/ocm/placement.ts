import { textAt } from "../../../shared/base/json.js";
import type { Field } from "../field.js";
import { narrowUnlessTranslated, pickedByHand, type Requirement, readSelector } from "../selector.js";

/** The input's documents of one of OCM's cluster kinds, in a namespace or, with "", outside any. */
export type FindDocuments = (kind: string, namespace: string) => Field[];

/** A cluster is selected if it meets every requirement of any one alternative. */
type Alternatives = Requirement[][];

export function findNamed(documents: Field[], name: string): Field | undefined {
  const found = documents.find(({ raw }) => textAt(raw, "metadata", "name") === name);
  for (const key of ["name", "namespace"]) found?.get("metadata", key).accept();
  return found;
}

/** Undefined where neither the Placement nor a binding in the input names any. */
function clusterSetNames(placement: Field, find: FindDocuments): string[] | undefined {
  const listed = placement
    .get("spec", "clusterSets")
    .items()
    .map((item) => item.text());
  const bound = find("ManagedClusterSetBinding", textAt(placement.raw, "metadata", "namespace")).map(
    (binding) => {
      binding.get("metadata").accept();
      return binding.get("spec", "clusterSet").text();
    },
  );
  if (bound.length === 0) return listed.length > 0 ? listed : undefined;
  return listed.length > 0 ? listed.filter((name) => bound.includes(name)) : bound;
}

function membersOf(names: string[], find: FindDocuments, workSet: string): Alternatives {
  const exclusive: string[] = [];
  const alternatives: Alternatives = [];
  for (const name of names) {
    const selector = findNamed(find("ManagedClusterSet", ""), name)?.get("spec", "clusterSelector");
    // OCM's own set `global` holds every cluster.
    if (!selector && name === "global") return [[]];
    if (selector?.get("selectorType").text() === "LabelSelector" && selector.get("labelSelector").present)
      alternatives.push([
        ...readSelector(selector.get("labelSelector")),
        ...narrowUnlessTranslated([selector], workSet),
      ]);
    else exclusive.push(name);
  }
  const key = "cluster.open-cluster-management.io/clusterset";
  return exclusive.length > 0
    ? [[{ key, operator: "In", values: exclusive }], ...alternatives]
    : alternatives;
}

function selectedSets(placement: Field, find: FindDocuments, workSet: string): Alternatives {
  const field = placement.get("spec", "clusterSets");
  const names = clusterSetNames(placement, find);
  if (names?.length === 0) throw field.unsupported("names no set that is bound to its namespace");
  if (names) return membersOf(names, find, workSet);
  // The Placement reaches only the sets that are bound to its namespace, and its labels alone may match other teams'.
  const { requirement, advice } = pickedByHand(workSet);
  field.note(`is not set, and the input lacks the namespace's ManagedClusterSetBindings, so ${advice}`);
  return [[requirement]];
}

/** The clusters that a Placement selects, or fewer. */
export function readPlacement(placement: Field, find: FindDocuments, workSet: string): Alternatives {
  const spec = placement.get("spec");
  const predicates = spec.get("predicates");
  const labels = predicates
    .items()
    .map((each) => readSelector(each.get("requiredClusterSelector", "labelSelector")));
  const sets = selectedSets(placement, find, workSet);

  spec.get("tolerations").omit("clusters have no taints, and one that is offline stays selected");
  spec.get("prioritizerPolicy").omit("clusters have no scores");
  // Groups only order a rollout. Any other unused field may be a limit, such as numberOfClusters or a claim.
  const limits = spec.entries().flatMap(([key, field]) => (key === "decisionStrategy" ? [] : [field]));
  const disabled = "cluster.open-cluster-management.io/experimental-scheduling-disable";
  const narrowed = narrowUnlessTranslated(
    [...limits, placement.get("metadata", "annotations", disabled)],
    workSet,
  );

  return (labels.length > 0 ? labels : [[]]).flatMap((predicate) =>
    sets.map((members) => [...predicate, ...members, ...narrowed]),
  );
}
