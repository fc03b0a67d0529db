import { type Client, isTrue } from "../../client/index.js";
import { sleep } from "../../shared/base/backoff.js";
import { hasCode, messageOf } from "../../shared/base/errors.js";
import { manifestOf, type Objects, withHooks } from "./manifests.js";
import type { Random } from "./random.js";
import {
  type ClientRecord,
  closeSpans,
  hasNode,
  note,
  openSpan,
  stepLabel,
  subjectOf,
  type WorkRecord,
} from "./record.js";
import type { System } from "./system.js";

/** Writes to the hub, and keeps the record of them. Each method resolves once its write is acknowledged. */
export interface Operator {
  /** Sends until a hub answers. Undefined for a refusal, which is a violation unless the store was lost. */
  call<Result>(
    what: string,
    subject: string,
    send: (client: Client) => Promise<Result>,
  ): Promise<Result | undefined>;
  /** Applies these objects, or with none deletes the work. */
  put(work: WorkRecord, objects: Objects): Promise<void>;
  orphan(work: WorkRecord): Promise<void>;
  rollBack(work: WorkRecord, generation: number): Promise<void>;
  /** Of a work, or without one of the cluster. Resolves with whether the agent acknowledged it in time. */
  pause(cluster: string, work: WorkRecord | undefined, patience: AbortSignal): Promise<boolean>;
  resume(cluster: string, work?: WorkRecord): Promise<void>;
  describeClusters(): Promise<void>;
  /** While this is set, nothing is sent. */
  handsOff: boolean;
}

const givesUpMs = 150_000;

const setSpec = {
  clusterSelector: {},
  substitute: true,
  rollout: {
    stages: [{ name: "canary", clusterSelector: { matchLabels: { ring: "a" } } }, { name: "rest" }],
    maxFailures: 2,
  },
};

function unlessAbsent(error: unknown): void {
  if (!hasCode(error, "NotFound")) throw error;
}

export function createOperator(system: System, record: ClientRecord, random: Random): Operator {
  async function call<Result>(what: string, subject: string, send: (client: Client) => Promise<Result>) {
    note(record, what, subject);
    const began = Date.now();
    // A replica that may still act on a request gets the next try too, so no try lands after a later write.
    for (let hub = random.pick(system.hubs); !system.site.signal.aborted; await sleep(300)) {
      if (operator.handsOff) continue;
      try {
        const result = await send(hub.client);
        record.acknowledged++;
        note(record, `acknowledged by ${hub.name}: ${what}`, subject);
        return result;
      } catch (error) {
        const text = `${what} failed on ${hub.name}: ${messageOf(error)}`;
        if (record.timeline.at(-1)?.text !== text) note(record, text, subject);
        if (text.includes("ECONNREFUSED")) hub = random.pick(system.hubs);
        const passing = hasCode(error, "Unavailable", "DeadlineExceeded", "ResourceExhausted", "Cancelled");
        if (passing && Date.now() - began < givesUpMs && record.violations.length === 0) continue;
        if (passing || record.storeLosses === record.storeRecoveries)
          record.violations.push({ check: "converged", subject, text });
        break;
      }
    }
    return undefined;
  }

  function intend({ intents }: WorkRecord, objects: Objects, orphans = false): void {
    intents.push({
      at: Date.now(),
      objects,
      orphans,
      mayBeLost: record.storeLosses > record.storeRecoveries,
    });
  }

  async function remove(work: WorkRecord, orphan: boolean): Promise<void> {
    work.generations.clear();
    intend(work, new Map(), orphan);
    await call(orphan ? "delete --orphan" : "delete", subjectOf(work), (client) =>
      client.delete(work, { orphan }).catch(unlessAbsent),
    );
  }

  async function putSet(objects: Objects): Promise<void> {
    for (const work of record.works) if (work.name === "set") intend(work, objects);
    const manifests = [...objects].map(([name, version]) => {
      const manifest = manifestOf(name, version);
      manifest.metadata.namespace = "${{ cluster.values.home }}";
      return manifest;
    });
    await call(`roll out ${[...objects].join(" ") || "a delete"}`, "set", async ({ workSets }) =>
      objects.size > 0
        ? void (await workSets.apply({ name: "set", manifests, spec: setSpec }, { allowRemoval: true }))
        : workSets.delete("set").catch(unlessAbsent),
    );
  }

  async function newGeneration(
    work: WorkRecord,
    objects: Objects,
    what: string,
    send: (client: Client) => Promise<{ generation: number } | undefined>,
  ): Promise<void> {
    const { storeLosses } = record;
    intend(work, objects);
    const stored = await call(`${what} ${[...objects].join(" ")}`, subjectOf(work), send);
    if (stored && storeLosses === record.storeLosses) work.generations.set(stored.generation, objects);
  }

  const operator: Operator = {
    call,
    handsOff: false,

    async put(work, objects) {
      const { cluster, name, forced } = work;
      if (name === "set") return putSet(objects);
      if (objects.size === 0) return remove(work, false);
      const manifests = [...withHooks(objects)].map(([object, version]) =>
        manifestOf(object, version, forced),
      );
      const labels = hasNode(work) ? { [stepLabel]: String(work.intents.length) } : undefined;
      const input = { cluster, name, labels, manifests, spec: { defaultNamespace: cluster } };
      await newGeneration(work, objects, "apply", async (client) => (await client.apply(input)).work);
    },

    orphan: (work) => remove(work, true),

    rollBack: (work, toGeneration) =>
      newGeneration(
        work,
        work.generations.get(toGeneration)!,
        `roll back to ${toGeneration}:`,
        async (client) =>
          // A store that was lost meanwhile may know other content by that number.
          work.generations.has(toGeneration) ? client.rollback(work, { toGeneration }) : undefined,
      ),

    async pause(cluster, work, patience) {
      const subject = work ? subjectOf(work) : cluster;
      if (work) work.paused = true;
      const pause = (client: Client, options = {}): Promise<any> =>
        work ? client.pause(work, options) : client.clusters.pause(cluster, options);
      if (!(await call("pause", subject, pause))) return false;
      const { client } = random.pick(system.hubs);
      for (const options = { signal: patience }; !patience.aborted; await sleep(250, patience)) {
        const read: Promise<any> = work ? client.get(work, options) : client.clusters.get(cluster, options);
        const found = await read.catch(() => undefined);
        const { conditions, paused, pauseAcknowledged } = found?.status ?? {};
        if (!found?.pause || !(work ? isTrue(conditions, "Paused") : paused && pauseAcknowledged)) continue;
        note(record, "the agent has acknowledged the pause", subject);
        openSpan(record.pauses, { cluster, work: work?.name });
        return true;
      }
      return false;
    },

    async resume(cluster, work) {
      if (work) work.paused = false;
      closeSpans(record.pauses, { cluster, work: work?.name });
      await call("resume", work ? subjectOf(work) : cluster, async (client) => {
        await (work ? client.resume(work).catch(unlessAbsent) : client.clusters.resume(cluster));
      });
    },

    async describeClusters() {
      for (const { name } of system.spokes) {
        const cluster = { name, labels: { ring: name }, spec: { values: { home: name } } };
        await call("describe the cluster", name, (client) => client.clusters.apply(cluster));
      }
    },
  };
  return operator;
}
