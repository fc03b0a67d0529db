import { setMaxListeners } from "node:events";
import { sleep } from "../../shared/base/backoff.js";
import { deliverTogether } from "../support/agent-state.js";
import { hookedWork, manifestOf, type Objects, runsOnce, slotOf, slots } from "./manifests.js";
import { playNode } from "./node.js";
import type { Operator } from "./operator.js";
import { changeAnObject } from "./outsider.js";
import type { Random } from "./random.js";
import {
  type ClientRecord,
  hasNode,
  nextVersion,
  subjectOf,
  takesRandomSteps,
  type WorkRecord,
  wanted,
  workIn,
} from "./record.js";
import { leaderOf, type System } from "./system.js";

/** Everything that one seed runs with. */
export interface Run {
  system: System;
  record: ClientRecord;
  operator: Operator;
  /** A backup that is safe to restore: no agent has lost its state since. */
  backup?: string;
  /** Whatever the product showed that is in no file. */
  show(text: string): void;
}

/** A new Job in place of the last, under a name that no other life of the work has used. */
export function withNewJob(work: WorkRecord, objects: Objects): Objects {
  const version = nextVersion(work);
  const others = [...objects].filter(([name]) => !runsOnce(name));
  return new Map([...others, [`${work.name}-job-${version}`, version]]);
}

/** Changes one object or more, and adds and drops others. */
function nextObjects(work: WorkRecord, random: Random): Objects {
  const version = nextVersion(work);
  const names = slots
    .map((slot) => `${work.name}-${slot}`)
    .filter((name) => work.name !== "set" || slotOf(name) !== "app");
  const objects = new Map(
    [...wanted(work)].filter(([name]) => random.chance(slotOf(name) === "bulk" ? 0.3 : 0.8)),
  );
  for (const name of names) if (random.chance(0.3)) objects.set(name, version);
  objects.set(random.pick(names), version);
  if (work.name === "set") return objects;
  if (random.chance(0.1)) objects.set(random.pick(names), version + 1);
  if (random.chance(0.04)) objects.set(`${work.name}-bulk`, version);
  return random.chance(0.3) ? withNewJob(work, objects) : objects;
}

/** Marks an object to be kept and drops it at once, so that even a connected agent may see only the drop. */
async function markAndDrop({ operator }: Run, work: WorkRecord, random: Random): Promise<void> {
  const name = random.pick([...wanted(work).keys()].filter((each) => !runsOnce(each)));
  await operator.put(work, new Map([...wanted(work), [name, nextVersion(work) + 1]]));
  await operator.put(work, new Map([...wanted(work)].filter(([each]) => each !== name)));
}

/** Both waves change with each generation, so that no version has been healthy before. */
function nextWaves(work: WorkRecord, random: Random): Objects {
  const objects = new Map(["app", "late"].map((slot) => [`${work.name}-${slot}`, nextVersion(work)]));
  return random.chance(0.4) ? withNewJob(work, objects) : objects;
}

/** Every object changes with each generation, so that a version tells whose hooks it must wait for. */
export function nextHooked(work: WorkRecord, dropsOne = false): Objects {
  const names = dropsOne ? ["config1"] : ["config1", "config2"];
  return new Map(names.map((slot) => [`${work.name}-${slot}`, nextVersion(work)]));
}

function nextForNode(work: WorkRecord, random: Random): Objects {
  return work.name === hookedWork ? nextHooked(work, random.chance(0.4)) : nextWaves(work, random);
}

/** A write that only an agent which is in touch can carry out. */
export function putProbe({ record, operator }: Run, cluster: string): Promise<void> {
  const work = workIn(record, cluster, "probe");
  return operator.put(
    work,
    new Map(Object.entries({ "probe-config2": 0, "probe-config1": nextVersion(work) })),
  );
}

async function preview({ system, show }: Run, work: WorkRecord, random: Random, signal: AbortSignal) {
  const { cluster, name } = work;
  const manifests = [manifestOf(`${name}-secret`, 0)];
  const input = { cluster, name, manifests, spec: { defaultNamespace: cluster } };
  const { client } = random.pick(system.hubs);
  try {
    const { changes, error } = await client.preview(input, { signal, timeoutMs: 3000 });
    for (const { before, after, ...rest } of changes)
      show(`${Buffer.concat([before, after])} ${rest.error?.message}`);
    show(`${error?.message}`);
  } catch (error) {
    show(String(error));
  }
}

async function workStep(run: Run, work: WorkRecord, random: Random, over: AbortSignal): Promise<void> {
  const { operator } = run;
  const { cluster } = work;
  const draw = random.between(0, 99);
  const earlier = [...work.generations.keys()].slice(-4, -1);
  if (work.paused && draw < 30) return operator.resume(cluster, work);
  if (wanted(work).size === 0 || draw < 57) return operator.put(work, nextObjects(work, random));
  if (draw < 65) return operator.put(work, new Map());
  if (work.name === "set") return;
  if (draw < 68) return operator.orphan(work);
  if (draw < 74 && ![...wanted(work).keys()].every(runsOnce)) return markAndDrop(run, work, random);
  if (draw < 84 && earlier.length > 0) return operator.rollBack(work, random.pick(earlier));
  if (draw < 88) return preview(run, work, random, over);
  await operator.pause(cluster, work, AbortSignal.any([over, AbortSignal.timeout(8000)]));
}

async function pauseCluster({ operator }: Run, cluster: string, random: Random, over: AbortSignal) {
  if (!random.chance(0.05)) return;
  await operator.pause(cluster, undefined, AbortSignal.any([over, AbortSignal.timeout(8000)]));
  await sleep(random.between(1000, 4000), over);
  await operator.resume(cluster);
}

/** Creates each cluster's missing works at once and alike, so that their first saves coincide and share a Secret. */
export async function createTogether({ system, record, operator }: Run): Promise<void> {
  for (const spoke of system.spokes) {
    const missing = record.works.filter(
      (work) => work.cluster === spoke.name && takesRandomSteps(work) && wanted(work).size === 0,
    );
    if (missing.length < 2) continue;
    await deliverTogether(system.site, leaderOf(spoke).name, () =>
      Promise.all(
        missing.map((work) => operator.put(work, new Map([[`${work.name}-config1`, nextVersion(work)]]))),
      ),
    );
  }
}

/** Runs every actor until the signal aborts. Resolves once the last write is acknowledged. */
export async function runWorkload(run: Run, random: Random, over: AbortSignal, paceMs = 2000): Promise<void> {
  async function actor(name: string, step: (random: Random) => Promise<void>, slowness = 1): Promise<void> {
    const own = random.fork(name);
    const rest = (): Promise<void> =>
      sleep(own.chance(0.25) ? 0 : own.between(0, 2.5 * slowness * paceMs), over);
    for (await rest(); !over.aborted; await rest()) await step(own);
  }
  setMaxListeners(0, over);
  const { works } = run.record;
  const driven = [...works.filter(takesRandomSteps), works.find(({ name }) => name === "set")!];
  await Promise.all([
    ...driven.map((work) => actor(subjectOf(work), (own) => workStep(run, work, own, over))),
    ...works
      .filter(hasNode)
      .flatMap((work) => [
        actor(subjectOf(work), (own) => run.operator.put(work, nextForNode(work, own)), 2.5),
        actor(`node ${subjectOf(work)}`, (own) => playNode(run, work, own), 0.6),
      ]),
    ...run.system.spokes.flatMap(({ name }) => [
      actor(name, (own) => pauseCluster(run, name, own, over)),
      actor(`outsider ${name}`, (own) => changeAnObject(run, name, own, over)),
    ]),
  ]);
}
