// "Ready means working": waves and statuses are held against what the harness, as the node, has made healthy.
import { isTrue, type Work } from "../../client/index.js";
import type { Write } from "./audit-log.js";
import { hasPods, inLaterWave, type Objects, withHooks, workOf } from "./manifests.js";
import {
  type ClientRecord,
  stepLabel,
  subjectOf,
  type Violation,
  type WorkRecord,
  workIn,
} from "./record.js";

const check = "ready means working";

export function wasHealthy(work: WorkRecord, object: string, version?: number, from = 0, to = Date.now()) {
  return work.healthy.some(
    (each) => each.object === object && each.version === version && from <= each.at && each.at <= to,
  );
}

function neverHealthy(work: WorkRecord, objects: Objects, from?: number, to?: number): string[] {
  return [...objects]
    .filter(([object, version]) => hasPods(object) && !wasHealthy(work, object, version, from, to))
    .map((entry) => entry.join(" "));
}

/** A repair does not wait for its wave, so it is enough that the earlier wave was once healthy on this cluster. */
export function checkWaves(record: ClientRecord, writes: readonly Write[]): Violation[] {
  return writes.flatMap(({ at, byAgent, cluster, object, version }) => {
    if (!byAgent || !inLaterWave(object) || version === undefined) return [];
    const work = workIn(record, cluster, workOf(object));
    const builtAt = record.rebuilds.findLast((time) => time < at);
    const lacking = work.intents
      .filter(({ objects }) => objects.get(object) === version)
      .map(({ objects }) => neverHealthy(work, objects, builtAt, at));
    if (lacking.some(({ length }) => length === 0)) return [];
    const text = `${object} ${version} was written before ${lacking[0]?.join(", ")} was healthy`;
    return { check, at, subject: subjectOf(work), text } as const;
  });
}

/** Checks one status at the moment at which a hub shows it. */
export function checkShownReady(record: ClientRecord, shown: Work): Violation[] {
  const step = shown.labels[stepLabel];
  if (!step || shown.status?.observedGeneration !== shown.generation) return [];
  if (!isTrue(shown.status.conditions, "Ready")) return [];
  const work = workIn(record, shown.cluster, shown.name);
  return neverHealthy(work, withHooks(work.intents[Number(step)]!.objects)).map((object) => ({
    check,
    at: Date.now(),
    subject: subjectOf(work),
    text: `generation ${shown.generation} is shown as Ready, and ${object} has never been healthy`,
  }));
}
