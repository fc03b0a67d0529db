// Generations that block their own successor, unless the agent finds its way out alone.
import { sleep } from "../../shared/base/backoff.js";
import { type Fault, type FaultKinds, lengthMs, needs, reaches } from "./fault.js";
import { type Objects, serviceName, webhookName } from "./manifests.js";
import type { Random } from "./random.js";
import { nextVersion, type WorkRecord, wanted, workIn } from "./record.js";
import { apiServer } from "./system.js";
import type { Failing } from "./webhook.js";
import type { Run } from "./workload.js";

const landsWithinMs = 8000;

/** Applies the objects again where a lost store has taken the history. */
function goBack({ operator }: Run, work: WorkRecord, objects: Objects): Promise<void> {
  const [generation] = [...work.generations].find(([, each]) => each === objects) ?? [];
  return generation ? operator.rollBack(work, generation) : operator.put(work, objects);
}

/** Each generation also changes a ConfigMap, which the webhook refuses for as long as it exists. */
function shipWebhook(run: Run, random: Random, failing: Failing): Fault {
  const { system, record, operator } = run;
  const cluster = random.pick(system.spokes).name;
  const work = workIn(record, cluster, "gate");
  const hook = webhookName(work.name, cluster, system.webhookPorts[failing]);
  const generation = (...more: string[]): Objects =>
    new Map(["gate-config1", ...more].map((name) => [name, nextVersion(work)]));
  const ways = {
    "the next generation": () => operator.put(work, generation()),
    "a rollback": (good: Objects) => goBack(run, work, good),
    "a delete": () => operator.put(work, new Map()),
  };
  const [way, undo] = random.pick(Object.entries(ways));
  const ms = lengthMs(random) / 2;
  async function inject(): Promise<boolean> {
    const good = generation();
    await operator.put(work, good);
    await operator.put(work, generation(hook));
    const landed = await reaches(run, work, landsWithinMs);
    if (landed) await sleep(ms);
    await undo(good);
    return landed;
  }
  return { target: `${cluster}, undone by ${way}`, needs: [needs.inventory(cluster)], inject };
}

function renameService(run: Run, random: Random): Fault {
  const { system, record, operator } = run;
  const cluster = random.pick(system.spokes).name;
  const work = workIn(record, cluster, "port");
  const rollsBack = random.chance(0.5);
  const rename = (version = nextVersion(work)): Promise<void> =>
    operator.put(work, new Map([[serviceName(work.name, cluster, version), version]]));
  async function inject(): Promise<boolean> {
    if (wanted(work).size === 0) await rename();
    const [first, held] = [wanted(work), await reaches(run, work, landsWithinMs)];
    await rename();
    if (rollsBack && (await reaches(run, work, landsWithinMs))) await goBack(run, work, first);
    return held;
  }
  // An API server that is killed, or copied, between taking a port and storing its Service leaks it for minutes.
  return { target: cluster, needs: [needs.inventory(cluster), apiServer, needs.etcd], inject };
}

export const generationFaults: FaultKinds = {
  "shipped webhook that is down": (run, random) => shipWebhook(run, random, "down"),
  "shipped webhook that hangs": (run, random) => shipWebhook(run, random, "hung"),
  "renamed Service with a fixed node port": renameService,
};
