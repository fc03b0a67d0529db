// The order and the number of a hook's runs, held against what the harness, as the node, let succeed.
import type { Write } from "./audit-log.js";
import { mayRunAgain } from "./history.js";
import { hookedWork, hooksOf, isHook, postApplyHook, preApplyHook, workOf } from "./manifests.js";
import { wasHealthy } from "./readiness.js";
import { type Check, type ClientRecord, subjectOf, type Violation, workIn } from "./record.js";

/** A hook keeps its name, and runs once for each version. */
export const runKey = (cluster: string, hook: string, version?: number): string =>
  `${cluster}/${hook} ${version}`;

/** A rebuilt cluster is a new one, on which the hooks run again. */
export function checkHooks(record: ClientRecord, writes: readonly Write[]): Violation[] {
  const violations: Violation[] = [];
  const ours = writes.filter(({ byAgent, object }) => byAgent && workOf(object) === hookedWork);
  for (const [index, { at, cluster, object, action, version }] of ours.entries()) {
    const work = workIn(record, cluster, hookedWork);
    const builtAt = record.rebuilds.findLast((time) => time < at) ?? 0;
    const earlier = ours.slice(0, index).filter((each) => each.cluster === cluster && each.at > builtAt);
    const writeOf = (name: string): Write | undefined =>
      earlier.findLast((each) => each.object === name && each.version === version);
    const mayChange = (generation?: number): boolean =>
      wasHealthy(work, preApplyHook, generation, builtAt, at);
    const fail = (check: Check, why: string): void =>
      void violations.push({ check, at, subject: subjectOf(work), text: `${action} of ${object}: ${why}` });

    if (isHook(object) && version !== undefined) {
      const first = writeOf(object);
      if (first && !mayRunAgain(record, runKey(cluster, object, version), first.at, at))
        fail("hook runs once", `it had run for version ${version} before`);
      const generation = work.intents.find(({ objects }) => hooksOf(objects).get(object) === version);
      const unwritten = [...(generation?.objects.keys() ?? [])].find((name) => !writeOf(name));
      if (object === postApplyHook && unwritten)
        fail("hooks keep order", `${unwritten} was not yet at version ${version}`);
    } else if (version !== undefined) {
      if (!mayChange(version))
        fail("hooks keep order", `the pre-apply hook of version ${version} had not succeeded`);
    } else if (action === "delete" && !isHook(object)) {
      const held = earlier.findLast((each) => each.object === object && each.version)?.version ?? 0;
      const dropping = work.intents
        .filter(({ objects }) => !objects.has(object))
        .map(({ objects }) => hooksOf(objects).get(preApplyHook) ?? 0);
      if (!dropping.some((generation) => generation > held && mayChange(generation)))
        fail("hooks keep order", "no generation that drops it had got past its pre-apply hook");
    }
  }
  return violations;
}
