import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { badInput } from "../base/errors.js";

/** The names of the works that a work depends on. */
export type DependenciesOf = (work: string) => readonly string[];

export function dependenciesIn(spec: WorkSpec | undefined): string[] {
  return spec?.dependsOn.map(({ name }) => name) ?? [];
}

/** The shortest path of dependencies from one work to another, with both ends. It has at least one step. */
export function dependencyPath(
  from: string,
  to: string,
  dependenciesOf: DependenciesOf,
): string[] | undefined {
  const reachedFrom = new Map([[from, ""]]);
  for (const work of reachedFrom.keys()) {
    for (const next of dependenciesOf(work)) {
      if (next === to) {
        const path = [to];
        for (let at = work; at; at = reachedFrom.get(at) ?? "") path.unshift(at);
        return path;
      }
      if (!reachedFrom.has(next)) reachedFrom.set(next, work);
    }
  }
  return undefined;
}

/** Throws if the work depends on itself, directly or through others. */
export function refuseCycle(
  work: string,
  cluster: string,
  dependenciesOf: DependenciesOf,
  shownAs: (work: string) => string = String,
): void {
  const path = dependencyPath(work, work, dependenciesOf)?.map((each) => shownAs(each));
  if (!path) return;
  throw badInput(`dependsOn makes a cycle${cluster && ` on cluster ${cluster}`}: ${path.join(" -> ")}`);
}

/** The works in their given order, except that each comes after those that depend on it. */
export function dependentsFirst(works: readonly string[], dependenciesOf: DependenciesOf): string[] {
  const [ordered, visited] = [[] as string[], new Set<string>()];
  function visit(work: string): void {
    if (visited.has(work)) return;
    visited.add(work);
    works.filter((other) => dependenciesOf(other).includes(work)).forEach(visit);
    ordered.push(work);
  }
  works.forEach(visit);
  return ordered;
}
