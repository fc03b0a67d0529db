import type { Write } from "./audit-log.js";
import { isHook, runsOnce, workOf } from "./manifests.js";
import { orphaningStep } from "./orphaning.js";
import { type Check, type ClientRecord, type Intent, spanOver, type Violation } from "./record.js";

const isDelete = (intent: Intent | undefined): boolean => intent?.objects.size === 0;

/** Only a restore excuses a second run, and only where it left no trace of the first with the agent or the hub. */
export function mayRunAgain(
  { restores, shownRun }: ClientRecord,
  key: string,
  firstAt: number,
  againAt: number,
): boolean {
  const knownAt = Math.min(againAt, shownRun.get(key) ?? againAt);
  return restores.some(
    ({ copiedAt, at, agentsForgot }) => agentsForgot && copiedAt <= firstAt && firstAt <= at && at < knownAt,
  );
}

/**
 * Holds each of the agent's writes against the client's record. An object's writes must be explained by
 * intents in the order in which they were sent, and by none from before the last convergence.
 */
export function checkHistory(record: ClientRecord, writes: readonly Write[]): Violation[] {
  const violations: Violation[] = [];
  const foreign = new Set(
    writes.filter((each) => !each.byAgent && each.action === "create").map(({ uid }) => uid),
  );
  const reached = new Map<string, number>();
  const written = new Map<string, number>();
  const ran = new Map<string, number>();
  /** By UID, the last step that can have created the object. */
  const createdBy = new Map<string | undefined, number>();
  let restores = 0;

  for (const { at, cluster, object, action, forced, version, uid } of writes.filter((each) => each.byAgent)) {
    // The objects themselves went back, to some time after the last convergence.
    for (; (record.restores[restores]?.at ?? at) < at; restores++)
      for (const steps of [reached, written]) steps.clear();
    const key = `${cluster}/${object}`;
    const work = record.works.find((each) => each.cluster === cluster && each.name === workOf(object));
    const fail = (check: Check, why: string): void =>
      void violations.push({
        check,
        at,
        subject: `${cluster}/${workOf(object)}`,
        text: `${action} of ${key}: ${why}`,
      });

    const pause = spanOver(record.pauses, cluster, object, at);
    if (pause) fail("pause holds", `${at - pause.from} ms after a pause was acknowledged`);
    if (forced && !work?.forced && !spanOver(record.forcings, cluster, object, at))
      fail("no takeover", "it was forced, and nobody had asked for that");
    if (runsOnce(object) && version !== undefined) {
      const first = ran.get(key);
      if (first && !mayRunAgain(record, key, first, at)) fail("once only", "it had been applied before");
      ran.set(key, at);
    }
    if (action === "delete" && foreign.has(uid)) fail("delete has a cause", "no work had created it");
    // Each generation replaces its hooks, which have checks of their own.
    if (isHook(object)) continue;
    // Letting go of an object sends no manifest.
    if (action !== "delete" && version === undefined) continue;

    const intents = work?.intents.filter((intent) => intent.at <= at) ?? [];
    const settled = intents.findLastIndex(({ settledAt = at }) => settledAt < at);
    // A WorkSet that is applied again while it is being deleted first puts back what an absent cluster had.
    const since = intents.slice(written.get(key));
    const undone =
      work?.name === "set" && since.some((each, index) => isDelete(since[index - 1]) && !isDelete(each));
    const least = Math.max((undone ? written : reached).get(key) ?? 1, settled);
    const explains = ({ objects }: Intent): boolean => objects.get(object) === version;
    const cause = intents.findIndex((intent, index) => index >= least && explains(intent));
    if (action === "create") createdBy.set(uid, intents.findLastIndex(explains));
    if (action === "delete") {
      const orphaning = orphaningStep(intents, object, createdBy.get(uid) ?? intents.length);
      if (orphaning >= 0 && orphaning <= cause) fail("kept stays", `step ${orphaning} had orphaned it`);
    }
    if (cause >= 0 && action !== "delete") written.set(key, cause);
    if (cause >= 0) reached.set(key, cause);
    else if (action === "delete") fail("delete has a cause", `every write from step ${least} on lists it`);
    else fail("never backwards", `no write from step ${least} on asks for version ${version}`);
  }
  return violations;
}
