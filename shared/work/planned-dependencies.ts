import { create } from "@bufbuild/protobuf";
import type { ApplyWorkSetRequest } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { type PlannedDependencies, PlannedDependenciesSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ApplyWorkRequest } from "../../proto/gen/spokework/v1/work_pb.js";
import { dependenciesIn, refuseCycle } from "./dependencies.js";

/** The hub checks one document at a time, so it would store a part of a cycle that lies within one input. */
export function refuseCyclesWithin(
  works: readonly ApplyWorkRequest[],
  workSets: readonly ApplyWorkSetRequest[],
): void {
  const ofSets = workSets.map(({ name, spec }) => [name, dependenciesIn(spec?.template)] as const);
  const dependent = works.filter(({ spec }) => spec?.dependsOn.length);
  // A WorkSet is taken to be on every cluster.
  for (const cluster of new Set(["", ...dependent.map((work) => work.cluster)])) {
    const here = dependent.filter((work) => work.cluster === cluster);
    const graph = new Map([
      ...ofSets,
      ...here.map(({ name, spec }) => [name, dependenciesIn(spec)] as const),
    ]);
    for (const name of graph.keys()) refuseCycle(name, cluster, (work) => graph.get(work) ?? []);
  }
}

/** Adds to each request what the input says of the works that it depends on, directly or through others. */
export function addPlannedDependencies(
  works: readonly ApplyWorkRequest[],
  workSets: readonly ApplyWorkSetRequest[],
): void {
  const documents = [
    ...works.map((request) => ({ request, cluster: request.cluster, spec: request.spec })),
    ...workSets.map((request) => ({ request, cluster: "", spec: request.spec?.template })),
  ];
  const byName = new Map<string, PlannedDependencies[]>();
  for (const {
    request: { name },
    cluster,
    spec,
  } of documents) {
    const planned = create(PlannedDependenciesSchema, { cluster, name, dependsOn: dependenciesIn(spec) });
    byName.set(name, [...(byName.get(name) ?? []), planned]);
  }
  for (const { request, cluster, spec } of documents) {
    const reached = new Set(dependenciesIn(spec));
    for (const name of reached)
      for (const each of byName.get(name) ?? []) {
        if (cluster && each.cluster && each.cluster !== cluster) continue;
        request.plannedDependencies.push(each);
        for (const next of each.dependsOn) reached.add(next);
      }
  }
}
