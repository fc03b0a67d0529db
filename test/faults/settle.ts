import { type Client, findCondition, type Work } from "../../client/index.js";
import { sleep } from "../../shared/base/backoff.js";
import { messageOf } from "../../shared/base/errors.js";
import { optionAnnotations } from "../../shared/work/annotations.js";
import { clusterGaps, type Live, statusGaps, whyUnowned } from "./compare.js";
import {
  clusterOf,
  collections,
  hooksOf,
  isHook,
  pathOf,
  versionLabel,
  versionOf,
  workOf,
} from "./manifests.js";
import { hasFailed, makeHealthy } from "./node.js";
import { erase, outsider, pauseObject, removeWebhooks, request } from "./outsider.js";
import {
  type Check,
  hasNode,
  note,
  openSpan,
  subjectOf,
  takesRandomSteps,
  type Violation,
  type WorkRecord,
  wanted,
} from "./record.js";
import { nextHooked, putProbe, type Run, withNewJob } from "./workload.js";

export interface Settling {
  /** Whether an apply-once object has been on the cluster since that was built. */
  ran(cluster: string, object: string): boolean;
  deadline: number;
}

const remedyEveryMs = 4000;

/** These works must converge with no help. */
const hadBadGeneration = ({ name }: WorkRecord): boolean => name === "gate" || name === "port";

async function liveObjects({ system }: Run): Promise<(work: WorkRecord) => Live> {
  const lists = await Promise.all(
    collections.map((path) => request(system, "GET", `/${path}?labelSelector=${versionLabel}`)),
  );
  const objects = lists.flatMap(({ body }) => {
    const type = { apiVersion: body.apiVersion, kind: body.kind?.replace(/List$/, "") };
    return body.items.map((item: any) => ({ ...type, ...item }));
  });
  return ({ cluster, name }) =>
    new Map(
      objects
        .filter(({ metadata }) => clusterOf(metadata) === cluster && workOf(metadata.name) === name)
        .map((object) => [object.metadata.name, object]),
    );
}

const ordinary = (live: Live): Live => new Map([...live].filter(([name]) => !isHook(name)));

async function shownWorks(client: Client): Promise<Map<string, Work>> {
  const { works } = await client.api.works.listWorks({}, { timeoutMs: 3000 });
  return new Map(works.map((work) => [subjectOf(work), work]));
}

async function sayAgain({ operator }: Run, work: WorkRecord): Promise<void> {
  await (work.intents.at(-1)!.orphans ? operator.orphan(work) : operator.put(work, wanted(work)));
  if (takesRandomSteps(work)) await operator.resume(work.cluster, work);
}

/** A hook that has failed, or that may have run and is gone, is followed by a new generation. */
function remedyForHook(
  { record, operator, system }: Run,
  work: WorkRecord,
  shown: Work | undefined,
  live: Live,
) {
  const failed = shown?.status?.resourceStatus?.hooks.find(({ state }) => state === "Failed");
  const cause = shown?.status?.error?.cause.case;
  if (!failed || (cause !== "hookFailed" && cause !== "applyOnceUncertain")) return undefined;
  const { name } = failed.resourceMeta!;
  const job = live.get(name);
  const isInTheWay = job && whyUnowned(record, work, job);
  if (versionOf(job) === hooksOf(wanted(work)).get(name) && !hasFailed(job) && !isInTheWay) return undefined;
  return async () => {
    note(record, `${name} is shown as failed: ${failed.message}`, subjectOf(work));
    if (isInTheWay) await erase(system, pathOf(work.cluster, name));
    await operator.put(work, nextHooked(work));
  };
}

/** What the manual tells an operator to do about this status, provided that the status is true. */
function remedyFor(
  run: Run,
  work: WorkRecord,
  shown: Work | undefined,
  live: Live,
): (() => Promise<unknown>) | undefined {
  const { record, operator } = run;
  const { cluster, name } = work;
  const reason = findCondition(shown?.status?.conditions, "Applied")?.reason;
  if (record.storeLosses > record.storeRecoveries && (reason === "Unclaimed" || reason === "HubBehind")) {
    if (name !== "set" || wanted(work).size > 0) return () => sayAgain(run, work);
    return () =>
      operator.call("delete what the WorkSet left", subjectOf(work), (client) => client.delete(work));
  }
  if (hadBadGeneration(work)) return;
  if (work.paused || wanted(work).size === 0 || shown?.status?.observedGeneration !== shown?.generation)
    return;
  for (const { error, resourceMeta } of shown?.status?.resourceStatus?.manifests ?? []) {
    const object = live.get(resourceMeta!.name);
    if (error?.cause.case === "applyOnceUncertain" && !object)
      return () => {
        note(record, `uncertain whether ${resourceMeta!.name} has run`, subjectOf(work));
        return operator.put(work, withNewJob(work, wanted(work)));
      };
    const edited = object?.metadata.managedFields?.some(({ manager }: any) => manager === outsider);
    if (
      error?.cause.case === "applyConflict" &&
      !work.forced &&
      object &&
      (edited || whyUnowned(record, work, object))
    )
      return () => {
        openSpan(record.forcings, { cluster, work: name });
        return operator.call("force", subjectOf(work), (client) =>
          client.sync(work, { forceConflicts: true }),
        );
      };
  }
  return remedyForHook(run, work, shown, live);
}

async function markSettled(run: Run, liveOf: (work: WorkRecord) => Live): Promise<void> {
  const { record, system } = run;
  const now = Date.now();
  record.storeRecoveries = record.storeLosses;
  for (const span of record.forcings) span.to = Math.min(span.to, now);
  for (const work of record.works) {
    if (work.paused) {
      openSpan(record.pauses, { cluster: work.cluster, work: work.name });
      continue;
    }
    work.intents.at(-1)!.settledAt = now;
    for (const [name, object] of ordinary(liveOf(work))) {
      if (wanted(work).has(name)) continue;
      note(record, `left behind as ${whyUnowned(record, work, object)}: ${name}`, subjectOf(work));
      await erase(system, pathOf(work.cluster, name));
    }
  }
}

/** A restored etcd brings back the webhooks and the pauses that the outsider had since removed. */
async function endInterception(run: Run): Promise<void> {
  await removeWebhooks(run.system);
  const liveOf = await liveObjects(run);
  for (const work of run.record.works)
    for (const [name, { metadata }] of liveOf(work))
      if (metadata.annotations?.[optionAnnotations.actuationMode])
        await pauseObject(run.system, pathOf(work.cluster, name), false);
}

/** Waits until the clusters hold what was acknowledged and both hubs say so. Returns what is amiss at the deadline. */
export async function settle(run: Run, { ran, deadline }: Settling): Promise<Violation[]> {
  const { system, record, operator } = run;
  if (record.storeLosses > record.storeRecoveries) {
    await operator.describeClusters();
    for (const { name } of system.spokes) await operator.resume(name);
    await Promise.all(
      record.works.filter((work) => subjectOf(work) !== "b/set").map((work) => sayAgain(run, work)),
    );
  }
  if (record.restores.length > 0) await endInterception(run);
  // A write and a drift from after the faults, so that a link or a watch that is still dead cannot pass.
  for (const { name } of system.spokes) await erase(system, pathOf(name, "probe-config2"));
  await Promise.all(system.spokes.map(({ name }) => putProbe(run, name)));

  const remedied = new Map<WorkRecord, number>();
  let lastGaps = "";
  for (; ; await sleep(600)) {
    const gaps: Violation[] = [];
    const views = await Promise.all(
      system.hubs.map(({ name, client }) =>
        shownWorks(client).catch(
          (error) => void gaps.push({ check: "converged", text: `${name}: ${messageOf(error)}` }),
        ),
      ),
    );
    const liveOf = await liveObjects(run);
    for (const work of record.works) {
      const [subject, live] = [subjectOf(work), liveOf(work)];
      const onCluster = clusterGaps(record, work, ordinary(live), (object) => ran(work.cluster, object));
      const inStatus = views.flatMap((view) =>
        view ? statusGaps(record, work, view.get(subject), live) : [],
      );
      if (hasNode(work)) for (const object of live.values()) await makeHealthy(run, work, object);
      const text = [...new Set([...onCluster, ...inStatus])].join("; ");
      if (!text) continue;
      const unconverged: Check = hadBadGeneration(work) ? "can be undone" : "converged";
      gaps.push({ check: onCluster.length > 0 ? unconverged : "status is true", subject, text });
      const remedy = remedyFor(run, work, views[0]?.get(subject), live);
      if (!remedy || Date.now() - (remedied.get(work) ?? 0) < remedyEveryMs) continue;
      await remedy();
      remedied.set(work, Date.now());
    }
    const summary = `waiting for ${gaps.length}: ${gaps[0]?.subject} ${gaps[0]?.text}`;
    if (gaps.length > 0 && summary !== lastGaps) note(record, summary);
    lastGaps = summary;
    if (gaps.length === 0) await markSettled(run, liveOf);
    if (gaps.length === 0 || Date.now() > deadline) return gaps;
  }
}
